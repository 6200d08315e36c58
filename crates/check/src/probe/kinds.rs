//! What the way that a loss uses a label or column suggests about its values.

use lossmith_autodiff::{Binary, Node, NodeId, Unary};
use lossmith_losses::{Loss, Program};

use super::some_of;

/// The values that one label or column takes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Any,
    /// Any too, but it is used as `1 - w`, so it may as well be meant as a flag as a share.
    Share,
    /// The loss says that it has these values.
    Declared(Vec<f64>),
    /// It looks as if it has only these values.
    Guessed(Vec<f64>),
}

impl Kind {
    pub fn flag() -> Self {
        Self::Guessed(vec![1.0, 0.0])
    }

    /// The kind of a label or, counting on after the labels, of a column.
    pub fn of(loss: &Loss, program: &Program, index: usize) -> Self {
        let (labels, input) = (program.shape.labels, program.outputs() + index);
        match program.shape.classes {
            _ if index >= labels && program.level(index - labels).is_some() => Self::Declared(vec![1.0, 0.0]),
            _ if index >= labels => guess(program, input),
            _ if loss.takes_fractions() => Self::Declared(vec![1.0, 0.0, 0.25, 0.75]),
            Some(classes) => Self::Declared(some_of(classes).map(|class| class as f64).collect()),
            None if loss.is_classification() && program.outputs() == 1 => Self::Declared(vec![1.0, 0.0]),
            None => guess(program, input),
        }
    }

    /// Its values, if there are only so many.
    pub fn values(&self) -> Option<&[f64]> {
        match self {
            Self::Any | Self::Share => None,
            Self::Declared(values) | Self::Guessed(values) => Some(values),
        }
    }
}

/// The kind of a label or column, from the operations that read it.
pub(crate) fn guess(program: &Program, input: usize) -> Kind {
    let graph = &program.graph;
    let operands =
        program.aggregates.iter().map(|it| it.operand).chain(program.statistics.iter().map(|it| it.operand));
    let roots: Vec<NodeId> = operands.chain([program.value]).chain(program.domain).collect();
    let nodes = graph.reachable(&roots);
    let users = |of: NodeId| {
        nodes.iter().copied().filter(move |&id| graph.node(id).children().any(|child| child == of))
    };
    let Some(own) = graph.find(Node::Input(input as u32)) else { return Kind::Any };
    let constant = |id| graph.as_constant(id);
    let is = |id, value: f64| constant(id) == Some(value);
    let beside = |a, b| if a == own { b } else { a };
    let mut equal_to = Vec::new();
    let [mut is_number, mut is_share, mut is_sign, mut is_condition] = [false; 4];
    for user in users(own) {
        match graph.node(user) {
            Node::Binary(Binary::Equal | Binary::NotEqual, a, b) if constant(beside(a, b)).is_some() => {
                equal_to.extend(constant(beside(a, b)));
            }
            Node::Binary(Binary::Less | Binary::LessEqual, a, b) if is(beside(a, b), 0.5) => {
                equal_to.push(0.0)
            }
            Node::Binary(Binary::Less, zero, _) if is(zero, 0.0) => equal_to.push(0.0),
            Node::Select(condition, ..) | Node::Unary(Unary::Not, condition) if condition == own => {
                equal_to.push(0.0);
                is_condition = true;
            }
            Node::Binary(Binary::Sub, one, _) if is(one, 1.0) => [is_share, is_number] = [true; 2],
            Node::Binary(Binary::Mul, a, b) if is(beside(a, b), 2.0) => {
                let shifted = |id| matches!(graph.node(id), Node::Binary(Binary::Sub, a, b) if is(a, 1.0) || is(b, 1.0));
                is_sign |= users(user).any(shifted);
                is_number = true;
            }
            _ => is_number = true,
        }
    }
    equal_to.sort_by(f64::total_cmp);
    equal_to.dedup();
    match equal_to[..] {
        [-1.0] => Kind::Guessed(vec![1.0, -1.0]),
        [1.0] => Kind::flag(),
        [_, _, ..] if !is_number || equal_to.contains(&1.0) => Kind::Guessed(equal_to),
        [0.0] if !is_number || is_condition && is_share => Kind::flag(),
        _ if is_sign => Kind::flag(),
        _ if is_share => Kind::Share,
        _ if is_margin(program, own, &nodes) => Kind::Guessed(vec![1.0, -1.0]),
        _ => Kind::Any,
    }
}

/// Whether the score and the label occur only in their product, which is how labels of ±1 are used.
fn is_margin(program: &Program, label: NodeId, nodes: &[NodeId]) -> bool {
    let graph = &program.graph;
    let unsigned = |id| if let Node::Unary(Unary::Neg, inner) = graph.node(id) { inner } else { id };
    let is_factor = |id| unsigned(id) == label || graph.node(unsigned(id)) == Node::Input(0);
    let mut users = nodes.iter().map(|&id| graph.node(id)).filter(|node| node.children().any(is_factor));
    let in_margin = |node| match node {
        Node::Binary(Binary::Mul, a, b) => is_factor(a) && is_factor(b) && unsigned(a) != unsigned(b),
        _ => matches!(node, Node::Unary(Unary::Neg, _)),
    };
    program.outputs() == 1 && nodes.contains(&label) && users.all(in_margin)
}
