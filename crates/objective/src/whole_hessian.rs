//! The Hessian of a row's loss with its entries between outputs, for training.

use lossmith_autodiff::tape::Tape;
use lossmith_autodiff::{Curvature, NodeId};

use crate::Objective;
use crate::objective::compile_some;
use crate::symbols::Variable;

/// Up to this many outputs, the entries cost little beside growing a tree.
const FEW_OUTPUTS: usize = 16;
const MOST_OUTPUTS: usize = 64;

impl Objective {
    /// Whether [`Order::WholeHessian`](crate::Order::WholeHessian) can be asked for. It takes derived derivatives and
    /// rows that are not coupled. Many outputs have it only if the loss mixes them so thoroughly that its value costs
    /// as much. Where they meet in a few sums, as in a softmax, it would cost far more than the loss.
    pub fn has_whole_hessian(&self) -> bool {
        self.whole_hessian().is_some()
    }

    pub(crate) fn whole_hessian(&self) -> Option<&Tape> {
        let outputs = self.outputs();
        if self.is_coupled() || self.is_hand_written() || !(2..=MOST_OUTPUTS).contains(&outputs) {
            return None;
        }
        let derive = || {
            let (mut symbols, value) = (self.compiled.symbols.clone(), self.compiled.roots[0]);
            if outputs > FEW_OUTPUTS && symbols.graph.reachable(&[value]).len() < outputs * outputs {
                return None;
            }
            let scores: Vec<u32> = (0..outputs).map(|k| symbols.number(Variable::Score(k))).collect();
            let found = symbols.graph.derivatives(value, &scores, Curvature::Full).ok()?;
            let listed = |gradient: &[NodeId], hessian: &[NodeId]| -> Vec<NodeId> {
                let diagonal = hessian.iter().step_by(outputs + 1);
                let below = (1..outputs).flat_map(|row| &hessian[row * outputs..][..row]);
                [&found.value].into_iter().chain(gradient).chain(diagonal).chain(below).copied().collect()
            };
            let roots = listed(&found.gradient, &found.hessian);
            let between_kinks = found.between_kinks.as_ref().map_or_else(Vec::new, |cheap| {
                [listed(&cheap.gradient, &cheap.hessian), vec![cheap.on_kink]].concat()
            });
            Some(compile_some(&symbols, &roots, &between_kinks, 0..roots.len()))
        };
        self.compiled.whole_hessian.get_or_init(derive).as_ref()
    }
}
