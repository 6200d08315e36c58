//! Derivatives by the learned constants, which pass straight through sums.

use std::collections::HashMap;

use lossmith_autodiff::NodeId;

use super::Reduction;
use crate::symbols::{Symbols, Variable};

/// `value`, its gradient by the learned constants, and if asked its Hessian, row-major.
pub(crate) fn learned_derivatives(
    symbols: &mut Symbols,
    value: NodeId,
    count: usize,
    with_hessian: bool,
) -> Vec<NodeId> {
    let mut forward = Forward { symbols, partials: HashMap::new(), tangents: HashMap::new() };
    let gradient: Vec<NodeId> = (0..count).map(|by| forward.derivative(value, by)).collect();
    let entries = (0..count).flat_map(|j| (0..count).map(move |k| (j.min(k), j.max(k))));
    let hessian: Vec<NodeId> =
        entries.filter(|_| with_hessian).map(|(j, k)| forward.derivative(gradient[j], k)).collect();
    [vec![value], gradient, hessian].concat()
}

struct Forward<'a> {
    symbols: &'a mut Symbols,
    /// One reverse sweep of a node serves all constants.
    partials: HashMap<NodeId, Vec<(u32, NodeId)>>,
    /// The derivative of an input by a constant.
    tangents: HashMap<(u32, usize), NodeId>,
}

impl Forward<'_> {
    /// Recurses once for each level of nested reductions.
    fn derivative(&mut self, node: NodeId, by: usize) -> NodeId {
        let partials =
            self.partials.entry(node).or_insert_with(|| self.symbols.partials(node, |reads| reads.learned));
        let mut sum = self.symbols.graph.constant(0.0);
        for (number, partial) in partials.clone() {
            let tangent = self.tangent(number, by);
            let share = self.symbols.mul(partial, tangent);
            sum = self.symbols.add(sum, share);
        }
        sum
    }

    fn tangent(&mut self, number: u32, by: usize) -> NodeId {
        if let Some(&known) = self.tangents.get(&(number, by)) {
            return known;
        }
        let tangent = match self.symbols.variable(number) {
            Variable::Other(number) => {
                let own = self.tangent(number, by);
                self.symbols.at_other(own)
            }
            Variable::Reduced(reduction @ (Reduction::Sum(..) | Reduction::Pairs(..)), operand) => {
                let operand = self.derivative(operand, by);
                self.symbols.reduce(reduction, operand)
            }
            variable => self.symbols.graph.constant(f64::from(variable == Variable::Learned(by))),
        };
        self.tangents.insert((number, by), tangent);
        tangent
    }
}
