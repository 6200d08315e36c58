//! A row-wise loss on a range of rows, on the calling thread.

use std::ops::Range;

use lossmith_autodiff::tape::Runner;

use crate::inputs::{Inputs, split};
use crate::objective::{Compiled, compile_some};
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

    /// An evaluator of the derived gradient and Hessian alone, for one thread.
    pub fn slope_evaluator(&self) -> SlopeEvaluator {
        let Compiled { symbols, roots, between_kinks, .. } = &*self.compiled;
        let runner = compile_some(symbols, roots, between_kinks, 1..roots.len()).runner();
        SlopeEvaluator { objective: self.clone(), runner }
    }

    /// The same with the value, which is the first array that it writes.
    pub fn full_evaluator(&self) -> SlopeEvaluator {
        SlopeEvaluator {
            objective: self.clone(),
            runner: self.compiled.tapes[Order::Hessian as usize].runner(),
        }
    }

    /// Writes the derived value, gradient and Hessian of the rows in `range` straight to `outputs`, on the
    /// calling thread. `scores` holds all rows. `outputs` has an array for the value, then one for each
    /// gradient and one for each Hessian.
    ///
    /// # Panics
    /// If the loss couples rows, or an array has the wrong length.
    pub fn evaluate_into<'o>(
        &self,
        rows: &Rows,
        range: Range<usize>,
        scores: &[f64],
        constants: &Constants,
        outputs: impl IntoIterator<Item = &'o mut [f64]>,
    ) {
        let mut runner = self.compiled.tapes[Order::Hessian as usize].runner();
        self.row_inputs(rows, scores, constants).run(&mut runner, range, outputs);
    }

    #[inline]
    fn row_inputs<'a>(
        &'a self,
        rows: &'a Rows<'a>,
        scores: &'a [f64],
        constants: &'a Constants,
    ) -> Inputs<'a> {
        assert!(!self.is_coupled(), "coupled rows are evaluated as a whole table");
        Inputs::new(&self.compiled.symbols.variables, rows, scores, constants)
    }
}

/// Does the work of a hand-written objective, into the caller's arrays. See [`Objective::slope_evaluator`].
#[derive(Debug)]
pub struct SlopeEvaluator {
    objective: Objective,
    runner: Runner,
}

impl SlopeEvaluator {
    /// Writes the gradient and the Hessian's diagonal of all rows, output-major.
    ///
    /// # Panics
    /// If the loss couples rows, or an array has the wrong length.
    pub fn evaluate<const N: usize>(
        &mut self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        out: [&mut [f64]; N],
    ) {
        let outputs = out.into_iter().flat_map(|flat| split(flat, rows.len()));
        self.objective.row_inputs(rows, scores, constants).run(&mut self.runner, 0..rows.len(), outputs);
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
        let inputs = objective.row_inputs(rows, scores, constants);
        let inputs = Inputs { first: range.start, len: range.len(), ..inputs };
        if let Some(by_hand) = objective.by_hand(*order) {
            derivatives.resize(range.len(), objective.outputs(), Order::Hessian);
            by_hand.fill(
                rows,
                range.clone(),
                scores.chunks(range.len().max(1)),
                derivatives.arrays().skip(1),
            );
            inputs.run(runner, range.clone(), [&mut derivatives.value[..]]);
            derivatives.resize(range.len(), objective.outputs(), *order);
        } else {
            derivatives.resize(range.len(), objective.outputs(), *order);
            inputs.run(runner, range, derivatives.arrays());
        }
        derivatives
    }
}
