//! A row-wise loss on a range of rows, on the calling thread.

use std::ops::Range;

use lossmith_autodiff::tape::Runner;

use crate::inputs::Inputs;
use crate::{Constants, Derivatives, Objective, Order, Rows};

/// Evaluates a loss whose rows are not coupled, and owns the memory for that. See [`Objective::evaluator`].
#[derive(Debug)]
pub struct Evaluator {
    objective: Objective,
    order: Order,
    runner: Runner,
    derivatives: Derivatives,
}

impl Objective {
    /// An evaluator for one thread. Coupled rows need [`Objective::table`] instead.
    pub fn evaluator(&self, order: Order) -> Evaluator {
        let runner = self.tape(order).runner();
        Evaluator { objective: self.clone(), order, runner, derivatives: Derivatives::default() }
    }
}

impl Evaluator {
    /// Evaluates the rows in `range`. `scores` holds those rows only, output-major.
    ///
    /// # Panics
    /// If the loss couples rows, or an array is too short.
    pub fn evaluate(
        &mut self,
        rows: &Rows,
        range: Range<usize>,
        scores: &[f64],
        constants: &Constants,
    ) -> &mut Derivatives {
        let Self { objective, order, runner, derivatives } = self;
        assert!(!objective.is_coupled(), "coupled rows are evaluated as a whole table");
        let inputs = Inputs::new(&objective.compiled.symbols.variables, rows, scores, constants);
        let inputs = Inputs { first: range.start, len: range.len(), ..inputs };
        if let Some(by_hand) = objective.by_hand(*order) {
            derivatives.resize(range.len(), 1, Order::Hessian);
            let Derivatives { value, gradient, hessian } = derivatives;
            by_hand.apply(scores, &rows.labels[0][range.clone()], gradient, hessian);
            inputs.run(runner, range.clone(), [&mut value[..]]);
            derivatives.resize(range.len(), 1, *order);
        } else {
            derivatives.resize(range.len(), objective.outputs(), *order);
            inputs.run(runner, range, derivatives.arrays());
        }
        derivatives
    }
}
