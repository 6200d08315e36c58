//! Recognises the transforms from scores to predictions that formats have names for.

use lossmith_autodiff::{Binary, Graph, Node, NodeId, Unary};
use lossmith_losses::Source;
use lossmith_model::Model;

/// A transform of all of a row's scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standard {
    Identity,
    Sigmoid,
    Exp,
    Softmax,
}

/// From raw scores to what the exported model gives.
pub(crate) enum Transform {
    Standard(Standard),
    /// Each prediction in its numerically stable form, over the inputs of the model's program.
    Formula(Graph, Vec<NodeId>),
}

impl Transform {
    /// It goes by the form of the expression, since no number of trial values could prove two functions equal.
    pub fn of(model: &Model, raw: bool) -> Self {
        let program = model.program();
        if raw || model.link().is_identity() {
            return Self::Standard(Standard::Identity);
        }
        if !program.defines_predict {
            return Self::Standard(if model.outputs() == 1 { Standard::Sigmoid } else { Standard::Softmax });
        }
        let mut graph = program.graph.clone();
        let score = |output| program.input(Source::Score(output)).expect("every score has an input");
        let scores: Vec<NodeId> = (0..model.outputs()).map(|output| graph.input(score(output))).collect();
        let written: Vec<NodeId> = program.predictions.iter().map(|prediction| prediction.node).collect();
        if is_softmax(&graph, &written, &scores).is_some() {
            return Self::Standard(Standard::Softmax);
        }
        let roots = graph.stabilize(&written);
        let is_each =
            |op| roots.iter().map(|&root| graph.node(root)).eq(scores.iter().map(|&f| Node::Unary(op, f)));
        let found = [(Unary::Sigmoid, Standard::Sigmoid), (Unary::Exp, Standard::Exp)]
            .into_iter()
            .find(|(op, _)| is_each(*op));
        match found {
            Some((_, standard)) => Self::Standard(standard),
            None => Self::Formula(graph, roots),
        }
    }
}

/// Whether root `k` is `exp(f[k] - shift)` over the sum of all those, with one shift or none.
fn is_softmax(graph: &Graph, roots: &[NodeId], scores: &[NodeId]) -> Option<()> {
    let parts = |(&root, &score): (&NodeId, &NodeId)| {
        let Node::Binary(Binary::Div, term, total) = graph.node(root) else { return None };
        let Node::Unary(Unary::Exp, exponent) = graph.node(term) else { return None };
        match graph.node(exponent) {
            Node::Binary(Binary::Sub, shifted, shift) if shifted == score => {
                Some((term, (total, Some(shift))))
            }
            _ => (exponent == score).then_some((term, (total, None))),
        }
    };
    let (mut terms, common): (Vec<NodeId>, Vec<_>) =
        roots.iter().zip(scores).map(parts).collect::<Option<_>>()?;
    let (mut pending, mut added) = (vec![common.first()?.0], Vec::new());
    while let Some(node) = pending.pop().filter(|_| added.len() <= terms.len()) {
        match graph.node(node) {
            Node::Binary(Binary::Add, a, b) => pending.extend([a, b]),
            _ => added.push(node),
        }
    }
    terms.sort();
    added.sort();
    let whole = scores.len() > 1 && roots.len() == scores.len();
    (whole && added == terms && common.iter().all(|other| *other == common[0])).then_some(())
}
