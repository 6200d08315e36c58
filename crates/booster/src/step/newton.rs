//! XGBoost's rule, with no safeguards.

use lossmith_base::{Error, Result};
use lossmith_model::{Bounds, Term};
use lossmith_trees::Regularisation;

use super::{Fitter, State, StepRule};
use crate::batch::Block;

pub(crate) struct Newton {
    /// Whether every row's curvature is 1, and not its Hessian.
    unit_curvature: bool,
}

impl Newton {
    /// Gives the state its first gradients, and takes its bounds away.
    pub fn new(state: &mut State, unit_curvature: bool) -> Result<Self> {
        if !state.evaluator.objective.has_slope() {
            return Err(Error::NoSlope);
        }
        let rule = Self { unit_curvature };
        state.evaluator.bounds.fill(Bounds::NONE);
        // XGBoost's rule compares sums with whole numbers, which only a power of two leaves exact.
        state.begin(&rule, |unit| unit.log2().round().exp2())?;
        Ok(rule)
    }
}

impl StepRule for Newton {
    fn surrogate(&self, block: &mut Block, output: usize) -> f64 {
        if self.unit_curvature {
            let part = block.part(output);
            block.derivatives.hessian[part].fill(1.0);
        }
        0.0
    }

    fn round(&mut self, state: &mut State, fitter: &Fitter) -> Result<Vec<Term>> {
        let regularisation = Regularisation::from(fitter.params.penalty(1.0, 1.0));
        fitter.fit_gradients(state, &vec![regularisation; state.directions.len()])?;
        let terms = state.settle(fitter, fitter.params.learning_rate);
        let totals = state.try_step(self)?;
        state.accept(totals, &terms, fitter, self).map_err(|mut error| {
            if let Error::Row { problem, .. } | Error::NotFinite(problem) = &mut error {
                problem.push_str(". The step `auto` keeps scores where the loss is finite");
            }
            error
        })?;
        Ok(terms)
    }
}
