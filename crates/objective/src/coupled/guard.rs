//! Finds the pairs that can be skipped in every round, because labels and columns make their term zero.

use std::collections::HashMap;

use lossmith_autodiff::{Binary, Node, NodeId, Unary};

use super::{Grouping, PairSet};
use crate::symbols::{Symbols, Variable};

/// The pairs of rows with weight where `operand` can differ from zero, and the operand simplified for them.
pub(crate) fn pair_set(symbols: &mut Symbols, grouping: Grouping, operand: NodeId) -> (PairSet, NodeId) {
    let mut conditions = conditions(symbols, operand);
    let one = symbols.graph.constant(1.0);
    let operand = symbols.substitute(operand, |symbols, id| {
        (conditions.contains(&id) && is_truth_value(symbols.graph.node(id))).then_some(one)
    });
    let weight = symbols.node(Variable::Weight);
    conditions.extend([weight, symbols.at_other(weight)]);
    (PairSet { grouping, guard: all(symbols, &conditions) }, operand)
}

fn all(symbols: &mut Symbols, conditions: &[NodeId]) -> NodeId {
    let one = symbols.graph.constant(1.0);
    conditions.iter().fold(one, |all, &condition| symbols.graph.binary(Binary::And, all, condition))
}

fn is_truth_value(node: Node) -> bool {
    use Binary::{And, Equal, Less, LessEqual, NotEqual, Or};
    matches!(
        node,
        Node::Unary(Unary::Not, _) | Node::Binary(Less | LessEqual | Equal | NotEqual | And | Or, ..)
    )
}

/// Expressions of labels and columns, none of which is zero unless `root` is.
fn conditions(symbols: &mut Symbols, root: NodeId) -> Vec<NodeId> {
    let mut found: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
    for id in symbols.graph.reachable(&[root]) {
        let mut conditions = match symbols.graph.node(id) {
            Node::Constant(_) => Vec::new(),
            _ if symbols.reads(id).only_data() => vec![id],
            Node::Unary(Unary::Neg | Unary::Abs | Unary::Fixed, a) | Node::Binary(Binary::Div, a, _) => {
                found[&a].clone()
            }
            Node::Binary(Binary::Mul | Binary::Scale | Binary::And, a, b) => {
                [&found[&a][..], &found[&b]].concat()
            }
            Node::Select(condition, a, b) if symbols.is_zero(b) => {
                [&found[&condition][..], &found[&a]].concat()
            }
            Node::Select(condition, a, b) if symbols.is_zero(a) && symbols.reads(condition).only_data() => {
                [&[symbols.graph.unary(Unary::Not, condition)], &found[&b][..]].concat()
            }
            Node::Binary(Binary::Add | Binary::Sub, a, b) | Node::Select(_, a, b) => {
                found[&a].iter().copied().filter(|condition| found[&b].contains(condition)).collect()
            }
            _ => Vec::new(),
        };
        conditions.sort_unstable();
        conditions.dedup();
        found.insert(id, conditions);
    }
    found.remove(&root).unwrap_or_default()
}
