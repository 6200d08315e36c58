//! Kinks that many rows share, such as that of a penalty `abs(mean(f - y))`.
//!
//! Nearly every step crosses such a kink at once, and so cannot lower the loss. Training follows a form in which each
//! is smoothed over a width of [`Constants::widths`](crate::Constants::widths). Where the widths are 0 or left out,
//! the loss is as it was written.

use std::collections::{HashMap, HashSet};

use lossmith_autodiff::{Binary, Node, NodeId, Unary};

use crate::coupled::Reduction;
use crate::objective::Compiled;
use crate::symbols::{Symbols, Variable};
use crate::{Objective, ObjectiveError};

impl Objective {
    /// The same objective, with a width for each shared kink.
    pub fn smooth_shared_kinks(&self) -> Result<Objective, ObjectiveError> {
        if !self.is_coupled() {
            return Ok(self.clone());
        }
        let Compiled { mut symbols, keys, roots, statistics, domain, columns, .. } =
            Compiled::clone(&self.compiled);
        let mut shared_kinks = Vec::new();
        let value = smooth(&mut symbols, roots[0], &mut shared_kinks);
        if shared_kinks.is_empty() {
            return Ok(self.clone());
        }
        let mut compiled = Compiled::new(symbols, keys, value, self.outputs(), columns)?;
        (compiled.statistics, compiled.domain, compiled.shared_kinks) = (statistics, domain, shared_kinks);
        Ok(self.with_compiled(compiled))
    }

    /// How many widths [`Objective::smooth_shared_kinks`] has made.
    pub fn shared_kinks(&self) -> usize {
        self.compiled.shared_kinks.len()
    }
}

/// Smooths the kinks that are added to `root` or to its sums. `distances` gets each one's distance from its kink.
fn smooth(symbols: &mut Symbols, root: NodeId, distances: &mut Vec<NodeId>) -> NodeId {
    let order = symbols.graph.reachable(&[root]);
    let mut added = HashSet::from([root]);
    for &id in order.iter().rev() {
        match symbols.graph.node(id) {
            _ if !added.contains(&id) => {}
            Node::Binary(Binary::Div, a, _) | Node::Unary(Unary::Neg, a) => _ = added.insert(a),
            Node::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Scale, a, b)
            | Node::Select(_, a, b) => {
                added.extend([a, b]);
            }
            _ => {}
        }
    }
    let mut replacements = HashMap::new();
    for id in order.into_iter().filter(|id| added.contains(id)) {
        let reads = symbols.reads(id);
        if !reads.scores || reads.own_score {
            continue;
        }
        let smoothed = match (symbols.as_variable(id), symbols.graph.node(id)) {
            (Some(Variable::Reduced(sum @ Reduction::Sum(..), operand)), _) => {
                let operand = smooth(symbols, operand, distances);
                Some(symbols.node(Variable::Reduced(sum, operand)))
            }
            // A root alone only rescales the loss.
            (_, Node::Unary(Unary::Sqrt, _)) if id == root && !reads.own => None,
            _ => smooth_node(symbols, id, distances),
        };
        replacements.extend(smoothed.map(|smoothed| (id, smoothed)));
    }
    symbols.substitute(root, |_, id| replacements.get(&id).copied())
}

/// Each kind of kink is `a + b*sqrt(square)`, and the square of the width is added under the root.
fn smooth_node(symbols: &mut Symbols, id: NodeId, distances: &mut Vec<NodeId>) -> Option<NodeId> {
    let node = symbols.graph.node(id);
    let width = symbols.node(Variable::Width(distances.len()));
    let graph = &mut symbols.graph;
    let distance = match node {
        Node::Unary(Unary::Abs, x) => x,
        Node::Unary(Unary::Sqrt, _) => id,
        Node::Binary(Binary::Min | Binary::Max, a, b) => graph.binary(Binary::Sub, a, b),
        _ => return None,
    };
    let square = match node {
        Node::Unary(Unary::Sqrt, square) => square,
        _ => graph.binary(Binary::Mul, distance, distance),
    };
    let padding = graph.binary(Binary::Mul, width, width);
    let padded = graph.binary(Binary::Add, square, padding);
    let mut smoothed = graph.unary(Unary::Sqrt, padded);
    if let Node::Binary(op, a, b) = node {
        let (sum, half) = (graph.binary(Binary::Add, a, b), graph.constant(0.5));
        let twice = graph.binary(if op == Binary::Max { Binary::Add } else { Binary::Sub }, sum, smoothed);
        smoothed = graph.binary(Binary::Mul, half, twice);
    }
    distances.push(distance);
    Some(graph.select(width, smoothed, id))
}
