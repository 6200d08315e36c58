//! Jacobians and Hessians as lists of the entries that may not be zero, at a cost in proportion to those.

use std::collections::BTreeMap;

use num_traits::Zero;

use super::cusps::as_cusp;
use super::kinks::{Kinks, Side};
use super::sweep::{Edge, adjoints, edges, reverse};
use super::{finish, variables};
use crate::graph::{Graph, Node, NodeId};
use crate::hash::{HashMap, HashSet};
use crate::real::Real;
use crate::rules::Slope;
use crate::stabilize::stabilize;
use crate::term::{Term, reachable};

/// The entries of a matrix, by row and column.
type Matrix = BTreeMap<(usize, usize), Term>;

/// What to take of some roots.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Wanted {
    #[cfg_attr(not(feature = "compiled"), expect(dead_code))]
    Values,
    /// The values, and their derivatives.
    Jacobian,
    /// The lower triangle of the first root's Hessian.
    Hessian,
}

/// The nodes of what was wanted, in the form that is fastest to evaluate.
pub(crate) struct Sparse {
    /// The row and column of each derivative, in order.
    pub places: Vec<(usize, usize)>,
    /// The values if they are wanted, and then the derivatives.
    pub nodes: Vec<NodeId>,
    /// Cheaper nodes that hold where a further one is 0.
    #[cfg_attr(not(feature = "compiled"), expect(dead_code))]
    pub between_kinks: Option<(Vec<NodeId>, NodeId)>,
}

impl Sparse {
    fn entries(self) -> Vec<(usize, usize, NodeId)> {
        let derivatives = &self.nodes[self.nodes.len() - self.places.len()..];
        self.places.iter().zip(derivatives).map(|(&(row, column), &node)| (row, column, node)).collect()
    }
}

impl Graph {
    /// The row, column and node of each entry of the Jacobian that may not be zero, row by row.
    pub fn sparse_jacobian(&mut self, roots: &[NodeId], inputs: &[u32]) -> Vec<(usize, usize, NodeId)> {
        self.sparse(roots, inputs, Wanted::Jacobian).entries()
    }

    /// The same of the Hessian's lower triangle, which includes the diagonal.
    pub fn sparse_hessian(&mut self, root: NodeId, inputs: &[u32]) -> Vec<(usize, usize, NodeId)> {
        self.sparse(&[root], inputs, Wanted::Hessian).entries()
    }

    pub(crate) fn sparse(&mut self, roots: &[NodeId], inputs: &[u32], wanted: Wanted) -> Sparse {
        let (mut places, mut count) = (Vec::new(), 0);
        let mut nodes = self.transform(roots, inputs, |roots| {
            let (roots, variables) = (stabilize(roots), variables(inputs));
            let derive = |smooth: &[Term]| match wanted {
                Wanted::Hessian => forward(&reverse(&[(smooth[0], 1.0.into())], &variables), &variables)
                    .into_iter()
                    .filter(|((row, column), _)| column <= row)
                    .collect(),
                _ if smooth.len() < variables.len() => by_rows(smooth, &variables),
                _ => forward(smooth, &variables),
            };
            let values = if matches!(wanted, Wanted::Hessian) { &[] } else { &roots[..] };
            if matches!(wanted, Wanted::Values) {
                count = values.len();
                return finish::for_evaluation(values, values);
            }
            let mut kinks = Kinks::new(&roots, &variables);
            let sides: Vec<Matrix> = kinks.sides().iter().map(|side| derive(side)).collect();
            let cheap = kinks.on_kink().map(|on_kink| (derive(&kinks.decide(Side::Neither)), on_kink));
            places.extend(sides.iter().chain(cheap.iter().map(|cheap| &cheap.0)).flat_map(Matrix::keys));
            places.sort_unstable();
            places.dedup();
            let listed = |matrix: &Matrix| -> Vec<Term> {
                places.iter().map(|place| matrix.get(place).copied().unwrap_or_else(Term::zero)).collect()
            };
            let mut all = [values, &kinks.mean_of(sides.iter().map(listed).collect())].concat();
            count = all.len();
            if let Some((matrix, on_kink)) = &cheap {
                all.extend([values, &listed(matrix), &[*on_kink]].concat());
            }
            finish::for_evaluation(&kinks.restore(&all), &roots)
        });
        let between_kinks =
            nodes.split_off(count).split_last().map(|(&on_kink, cheap)| (cheap.to_vec(), on_kink));
        Sparse { places, nodes, between_kinks }
    }
}

/// One reverse sweep for each root.
fn by_rows(roots: &[Term], variables: &[Term]) -> Matrix {
    let columns: HashMap<Term, usize> = variables.iter().copied().zip(0..).collect();
    let mut matrix = Matrix::new();
    for (row, &root) in roots.iter().enumerate() {
        let read: Vec<Term> =
            reachable(&[root]).into_iter().filter(|term| columns.contains_key(term)).collect();
        let adjoints = adjoints(&[(root, 1.0.into())], &read);
        let entry = |variable| Some(((row, columns[variable]), *adjoints.get(variable)?));
        matrix.extend(read.iter().filter_map(entry).filter(|(_, slope)| !slope.is_zero()));
    }
    matrix
}

/// One forward sweep, in which each term carries its derivatives by the variables that it reads.
fn forward(roots: &[Term], variables: &[Term]) -> Matrix {
    let order = reachable(roots);
    let mut readers: HashMap<Term, usize> = HashMap::default();
    for term in order.iter().flat_map(|term| term.node().children()).chain(roots.iter().copied()) {
        *readers.entry(term).or_default() += 1;
    }
    let unit = |(&variable, column)| (variable, BTreeMap::from([(column, Term::from(1.0))]));
    let mut tangents: HashMap<Term, BTreeMap<usize, Term>> = variables.iter().zip(0..).map(unit).collect();
    // Above a cusp a tangent may be infinite.
    let mut steep: HashSet<Term> = HashSet::default();
    for term in order {
        let mut edges = edges(term, |operand| tangents.contains_key(&operand));
        edges.sort_by_key(|(operand, _)| tangents[operand].len());
        if edges.iter().any(|(operand, _)| as_cusp(term).is_some() || steep.contains(operand)) {
            steep.insert(term);
        }
        let mut sum = BTreeMap::new();
        // A long sum hands its derivatives on, where copying them would take the square of its length.
        if let Some(&(operand, Edge::Slope(Slope::Of(factor)))) = edges.last()
            && factor.as_constant() == Some(1.0)
            && readers[&operand] == 1
        {
            sum = tangents.remove(&operand).unwrap_or_default();
            edges.pop();
        }
        for (operand, edge) in edges {
            for (&column, &tangent) in &tangents[&operand] {
                let rate = edge.forward(tangent);
                *sum.entry(column).or_insert_with(Term::zero) +=
                    if steep.contains(&operand) { edge.absorbing(tangent, rate) } else { rate };
            }
        }
        for operand in term.node().children() {
            readers.entry(operand).and_modify(|count| *count -= 1);
            if readers[&operand] == 0 {
                tangents.remove(&operand);
            }
        }
        if !sum.is_empty() && !matches!(term.node(), Node::Input(_)) {
            tangents.insert(term, sum);
        }
    }
    let row = |(row, root)| {
        tangents.get(root).into_iter().flatten().map(move |(&column, &slope)| ((row, column), slope))
    };
    roots.iter().enumerate().flat_map(row).filter(|(_, slope)| !slope.is_zero()).collect()
}
