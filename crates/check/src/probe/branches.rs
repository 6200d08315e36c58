//! Where a formula branches, and the search for points on both sides.

use std::collections::HashSet;

use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};
use lossmith_losses::{Program, Source};

use super::{rounded, single, with};

/// At most this many branches of one formula are searched for.
const MOST_BRANCHES: usize = 64;
/// The search runs over this many powers of ten on each side of 1.
const DECADES: i32 = 30;

/// Two values whose order decides a branch.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub sides: [NodeId; 2],
    /// Whether the branch is on their being equal, not on their order.
    pub is_equality: bool,
    /// False for the base of a square, which only marks where a narrow branch may hide.
    pub is_real: bool,
    /// The numbers of the inputs that they read.
    pub inputs: Vec<u32>,
}

/// A formula's value and branches at single points.
#[derive(Debug)]
pub(crate) struct Landscape {
    pub outputs: usize,
    pub labels: usize,
    pub graph: Graph,
    pub value: NodeId,
    pub branches: Vec<Branch>,
    domain: Option<NodeId>,
    /// The inputs that follow those of a point: learned constants, and 1 for what comes from other rows.
    rest: Vec<f64>,
    coupled: bool,
}

impl Landscape {
    pub fn new(program: &Program, learned: &[f64]) -> Self {
        let mut graph = program.graph.clone();
        let value = graph.stabilize(&[program.value])[0];
        let zero = graph.constant(0.0);
        let branch = |id: NodeId| {
            let (sides, is_equality, is_real) = match graph.node(id) {
                Node::Unary(Unary::Abs | Unary::Sign, x) => ([x, zero], false, true),
                Node::Binary(Binary::Less | Binary::LessEqual | Binary::Min | Binary::Max, a, b) => {
                    ([a, b], false, true)
                }
                Node::Binary(Binary::Equal | Binary::NotEqual, a, b) => ([a, b], true, true),
                Node::Binary(Binary::Pow, x, two) if graph.as_constant(two) == Some(2.0) => {
                    ([x, zero], false, false)
                }
                _ => return None,
            };
            Some(Branch { sides, is_equality, is_real, inputs: graph.inputs_of(&sides) })
        };
        let branches =
            outside_fixed(&graph, value).into_iter().filter_map(branch).take(MOST_BRANCHES).collect();
        let rest = program.sources.iter().filter_map(|source| match *source {
            Source::Score(_) | Source::Label(_) | Source::Column(_) => None,
            Source::Learned(index) => {
                Some(learned.get(index).copied().unwrap_or(program.learned[index].start))
            }
            _ => Some(1.0),
        });
        Self {
            outputs: program.outputs(),
            labels: program.shape.labels,
            value,
            branches,
            domain: program.domain,
            rest: rest.collect(),
            coupled: !program.aggregates.is_empty(),
            graph,
        }
    }

    /// Every node's value at a point.
    pub fn evaluate(&self, point: &[f64]) -> Vec<f64> {
        self.graph.evaluate_all(&[point, &self.rest].concat())
    }

    /// The value at a point, or NaN outside the declared domain.
    pub fn value_at(&self, point: &[f64]) -> f64 {
        let values = self.evaluate(point);
        match self.domain {
            Some(domain) if values[domain.index()] == 0.0 => f64::NAN,
            _ if self.coupled => 0.0,
            _ => values[self.value.index()],
        }
    }

    pub fn is_finite(&self, point: &[f64]) -> bool {
        self.value_at(point).is_finite()
    }

    /// Values of one input on, beside and between the places where a branch changes, as the rest of `point`
    /// stays. For a label or column, branches that read a score are left to the search along that score.
    pub fn around_branches(&self, point: &[f64], input: usize) -> Vec<f64> {
        let relevant = |branch: &&Branch| {
            branch.inputs.contains(&(input as u32))
                && (input < self.outputs || branch.inputs[0] as usize >= self.outputs)
        };
        let branches: Vec<&Branch> = self.branches.iter().filter(relevant).collect();
        if !branches.iter().any(|branch| branch.is_real) {
            return Vec::new();
        }
        let at = |x: f64| (x, self.evaluate(&with(point, input, x)));
        let powers = (-DECADES..=DECADES).flat_map(|k| [1.0, -1.0].map(|sign| sign * 10_f64.powi(k)));
        let mut grid: Vec<(f64, Vec<f64>)> = powers.chain([0.0]).map(at).collect();
        let mut roots = Vec::new();
        // Inner branches come first, and their roots refine the grid for those that follow.
        for branch in branches {
            grid.sort_by(|a, b| a.0.total_cmp(&b.0));
            let order = |values: &[f64]| {
                values[branch.sides[0].index()].partial_cmp(&values[branch.sides[1].index()])
            };
            let changes = grid
                .windows(2)
                .filter(|pair| order(&pair[0].1).zip(order(&pair[1].1)).is_some_and(|(a, b)| a != b));
            let found: Vec<f64> =
                changes.take(8).map(|pair| bisect(pair[0].0, pair[1].0, |x| order(&at(x).1))).collect();
            grid.extend(found.iter().map(|&root| at(root)));
            roots.extend(found.into_iter().filter(|_| branch.is_real));
        }
        roots.sort_by(f64::total_cmp);
        let between: Vec<f64> = roots.windows(2).map(|pair| single(0.5 * (pair[0] + pair[1]))).collect();
        roots.into_iter().flat_map(beside).chain(between).collect()
    }
}

/// A place from `low` to `high` where `side` changes.
fn bisect<Side: PartialEq>(mut low: f64, mut high: f64, side: impl Fn(f64) -> Side) -> f64 {
    let first = side(low);
    for _ in 0..48 {
        let middle = 0.5 * (low + high);
        *(if side(middle) == first { &mut low } else { &mut high }) = middle;
    }
    if high.abs() < 1e-31 { 0.0 } else { single(high) }
}

/// A root, and round numbers at several distances on both sides of it.
fn beside(root: f64) -> impl Iterator<Item = f64> {
    let size = if root == 0.0 { 1.0 } else { root.abs() };
    let steps = [(1e-4, 6), (1e-2, 4), (0.2, 2), (0.9, 2), (3.0, 1)];
    let around = move |(share, digits): (f64, usize)| {
        [-share, share].map(|share| rounded(root + share * size, digits))
    };
    steps.into_iter().flat_map(around).chain([root])
}

/// The nodes that `root` needs, but for those within `fixed`, children first.
fn outside_fixed(graph: &Graph, root: NodeId) -> Vec<NodeId> {
    let (mut needed, mut order) = (HashSet::from([root]), graph.reachable(&[root]));
    for &id in order.iter().rev() {
        if needed.contains(&id) && !matches!(graph.node(id), Node::Unary(Unary::Fixed, _)) {
            needed.extend(graph.node(id).children());
        }
    }
    order.retain(|id| needed.contains(id));
    order
}
