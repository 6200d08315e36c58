//! Where a formula branches, and where it is defined.

use std::cmp::Ordering;
use std::collections::HashSet;

use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};
use lossmith_losses::{Program, Source};

/// At most this many branches of one formula are searched for.
const MOST_BRANCHES: usize = 128;

/// Two values whose order decides a branch.
#[derive(Clone, Debug)]
pub(crate) struct Branch {
    pub sides: [NodeId; 2],
    /// Whether the branch is on their being equal, not on their order.
    pub is_equality: bool,
    /// False for the base of a square, which only marks where a narrow branch may hide.
    pub is_real: bool,
    /// The numbers of the inputs that they read; never empty.
    pub inputs: Vec<u32>,
}

impl Branch {
    fn new(graph: &Graph, sides: [NodeId; 2]) -> Self {
        Self { sides, is_equality: false, is_real: true, inputs: graph.inputs_of(&sides) }
    }

    /// The order of the sides, given every node's value.
    pub fn order(&self, values: &[f64]) -> Option<Ordering> {
        values[self.sides[0].index()].partial_cmp(&values[self.sides[1].index()])
    }
}

/// A formula's value and branches at single points.
#[derive(Debug)]
pub(crate) struct Landscape {
    pub outputs: usize,
    pub labels: usize,
    pub graph: Graph,
    pub value: NodeId,
    pub branches: Vec<Branch>,
    /// The branches as they are written, with those that the present parameters make idle.
    pub written: Vec<Branch>,
    /// The bounds that the `domain` states.
    pub bounds: Vec<Branch>,
    /// Where the argument of a logarithm or a root changes sign.
    pub poles: Vec<Branch>,
    domain: Option<NodeId>,
    /// The inputs that follow those of a point: learned constants, and 1 for what comes from other rows.
    rest: Vec<f64>,
    /// For each node, whether it reads other rows through a sum.
    is_coupled: Vec<bool>,
    /// The value, and what each sum over rows adds up.
    roots: Vec<NodeId>,
}

impl Landscape {
    pub fn new(program: &Program, learned: &[f64]) -> Self {
        let mut graph = program.graph.clone();
        let written: Vec<NodeId> =
            [program.value].into_iter().chain(program.aggregates.iter().map(|it| it.operand)).collect();
        let roots = graph.stabilize(&written);
        let zero = graph.constant(0.0);
        let mut is_coupled: Vec<bool> = Vec::new();
        for node in graph.nodes() {
            is_coupled.push(match *node {
                Node::Input(number) => {
                    matches!(program.sources[number as usize], Source::Aggregate(_) | Source::Other(_))
                }
                _ => node.children().any(|child| is_coupled[child.index()]),
            });
        }
        let (mut nodes, (outside, within)) =
            (split_at_fixed(&graph, &roots).0, split_at_fixed(&graph, &written));
        // An `abs` that the stable form does without is still a kink to derivatives that follow the written one.
        let kept: HashSet<NodeId> = nodes.iter().copied().collect();
        nodes.extend(
            outside
                .iter()
                .filter(|id| matches!(graph.node(**id), Node::Unary(Unary::Abs, _)) && !kept.contains(id)),
        );
        // What is fixed branches too, but the `max` that a softmax takes off changes no value.
        nodes.extend(within.iter().filter(|id| !matches!(graph.node(**id), Node::Binary(Binary::Max, ..))));
        let collect = |nodes: &[NodeId], find: fn(&Graph, Node, NodeId) -> Option<Branch>| -> Vec<Branch> {
            let is_own =
                |it: &Branch| !it.inputs.is_empty() && !it.sides.iter().any(|id| is_coupled[id.index()]);
            nodes
                .iter()
                .filter_map(|&id| find(&graph, graph.node(id), zero))
                .filter(is_own)
                .take(MOST_BRANCHES)
                .collect()
        };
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
            value: roots[0],
            branches: collect(&nodes, branch),
            written: collect(&graph.reachable(&written), branch),
            bounds: collect(&graph.reachable(program.domain.as_slice()), bound),
            poles: collect(&graph.reachable(&written), pole),
            domain: program.domain,
            rest: rest.collect(),
            is_coupled,
            roots,
            graph,
        }
    }

    /// Every node's value at a point.
    pub fn evaluate(&self, point: &[f64]) -> Vec<f64> {
        self.graph.evaluate_all(&[point, &self.rest].concat())
    }

    /// Whether the `domain` holds, given every node's value.
    pub fn admits(&self, values: &[f64]) -> bool {
        self.domain.is_none_or(|domain| values[domain.index()] != 0.0)
    }

    /// The value at a point, or NaN outside the declared domain. Of coupled rows, one alone tells only whether
    /// it is sure to spoil the total, so the value is then NaN or 0.
    pub fn value_at(&self, point: &[f64]) -> f64 {
        let values = self.evaluate(point);
        match self.roots.len() {
            _ if !self.admits(&values) => f64::NAN,
            1 => values[self.value.index()],
            _ if self.spoils_total(&values) => f64::NAN,
            _ => 0.0,
        }
    }

    /// Whether a part that reads only this row is not finite, and is a term or a factor of the loss.
    fn spoils_total(&self, values: &[f64]) -> bool {
        let mut spoils: Vec<bool> = Vec::with_capacity(values.len());
        for (index, node) in self.graph.nodes().iter().enumerate() {
            spoils.push(match *node {
                _ if !self.is_coupled[index] => !values[index].is_finite(),
                Node::Select(condition, a, b) if !self.is_coupled[condition.index()] => {
                    spoils[if values[condition.index()] != 0.0 { a } else { b }.index()]
                }
                Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..) => {
                    node.children().any(|child| spoils[child.index()])
                }
                _ => false,
            });
        }
        self.roots.iter().any(|root| spoils[root.index()])
    }

    pub fn is_finite(&self, point: &[f64]) -> bool {
        self.value_at(point).is_finite()
    }

    /// Whether these values of one input, as the rest of `point` stays, take every branch that it alone decides.
    pub fn is_covered_by(&self, point: &[f64], input: usize, values: &[f64]) -> bool {
        let is_decided = |id: NodeId| self.graph.inputs_of(&[id]) == [input as u32];
        let all: Vec<Vec<f64>> =
            values.iter().map(|&it| self.evaluate(&super::with(point, input, it))).collect();
        let mut reached = HashSet::new();
        for values in &all {
            let (mut seen, mut pending) = (HashSet::new(), self.roots.clone());
            while let Some(id) = pending.pop() {
                match self.graph.node(id) {
                    _ if !seen.insert(id) => {}
                    Node::Select(condition, a, b) if is_decided(condition) => {
                        pending.extend([condition, if values[condition.index()] != 0.0 { a } else { b }]);
                    }
                    node => pending.extend(node.children()),
                }
            }
            reached.extend(seen);
        }
        // An index that is out of range ends in NaN, which is no case to probe.
        let is_missing = |id: &NodeId| self.graph.as_constant(*id).is_some_and(f64::is_nan);
        let mut own = self.branches.iter().filter(|it| it.is_real && it.inputs == [input as u32]);
        own.all(|branch| all.iter().any(|values| branch.order(values) != branch.order(&all[0])))
            && self.graph.reachable(&self.roots).iter().all(|id| reached.contains(id) || is_missing(id))
    }
}

fn branch(graph: &Graph, node: Node, zero: NodeId) -> Option<Branch> {
    use Binary::{And, Equal, Less, LessEqual, Max, Min, NotEqual, Or, Pow};
    let is_number = |id: NodeId| {
        !matches!(
            graph.node(id),
            Node::Binary(Less | LessEqual | Equal | NotEqual | And | Or, ..)
                | Node::Unary(Unary::Not | Unary::Fixed, _)
        )
    };
    let equality = |sides| Branch { is_equality: true, ..Branch::new(graph, sides) };
    Some(match node {
        Node::Unary(Unary::Abs | Unary::Sign, x) => Branch::new(graph, [x, zero]),
        Node::Binary(Less | LessEqual | Min | Max, a, b) => Branch::new(graph, [a, b]),
        Node::Binary(Equal | NotEqual, a, b) => equality([a, b]),
        Node::Select(x, ..) | Node::Unary(Unary::Not, x) if is_number(x) => equality([x, zero]),
        Node::Binary(Pow, x, two) if graph.as_constant(two) == Some(2.0) => {
            Branch { is_real: false, ..Branch::new(graph, [x, zero]) }
        }
        _ => return None,
    })
}

fn bound(graph: &Graph, node: Node, _zero: NodeId) -> Option<Branch> {
    let Node::Binary(Binary::Less | Binary::LessEqual, a, b) = node else { return None };
    Some(Branch::new(graph, [a, b]))
}

fn pole(graph: &Graph, node: Node, zero: NodeId) -> Option<Branch> {
    let (Node::Unary(Unary::Log | Unary::Sqrt | Unary::Lgamma, x) | Node::Binary(Binary::Pow, x, _)) = node
    else {
        return None;
    };
    Some(Branch::new(graph, [x, zero]))
}

/// The nodes that `roots` need, children first: those outside `fixed`, and those only within it.
fn split_at_fixed(graph: &Graph, roots: &[NodeId]) -> (Vec<NodeId>, Vec<NodeId>) {
    let (mut outside, order): (HashSet<NodeId>, _) =
        (roots.iter().copied().collect(), graph.reachable(roots));
    for &id in order.iter().rev() {
        if outside.contains(&id) && !matches!(graph.node(id), Node::Unary(Unary::Fixed, _)) {
            outside.extend(graph.node(id).children());
        }
    }
    order.into_iter().partition(|id| outside.contains(id))
}
