//! A gradient and Hessian that the user supplies in place of the derived ones.

use std::array::from_fn;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use fearless_simd::dispatch;
use lossmith_losses::OneOrMany;

use crate::inputs::split;
use crate::{Constants, Objective, ObjectiveError, Overhead, Rows};

/// Takes the array of each score and then of each label, and fills that of each gradient and then of each Hessian.
type RowLoop = dyn for<'i, 'o> Fn(&mut dyn Iterator<Item = &'i [f64]>, &mut dyn Iterator<Item = &'o mut [f64]>)
    + Send
    + Sync;

/// The gradient and the Hessian's diagonal, as a function of one row's scores and labels.
#[derive(Clone)]
pub struct HandWritten {
    outputs: usize,
    labels: usize,
    row_loop: Arc<RowLoop>,
}

impl HandWritten {
    /// Wraps `|f, y| (gradient, hessian)`. The function is compiled into the loop over rows, for each instruction set.
    pub fn new(derivatives: impl Fn(f64, f64) -> (f64, f64) + Send + Sync + 'static) -> Self {
        Self::from_arrays(derivatives)
    }

    /// As [`new`](Self::new), where the scores or the labels are an array. The gradient and the Hessian's diagonal
    /// have the type of the scores.
    pub fn from_arrays<F, Y, const OUTPUTS: usize, const LABELS: usize>(
        derivatives: impl Fn(F, Y) -> (F, F) + Send + Sync + 'static,
    ) -> Self
    where
        F: OneOrMany<f64, OUTPUTS>,
        Y: OneOrMany<f64, LABELS>,
    {
        const MISSING: &str = "the shape has been checked";
        let level = lossmith_base::simd::level();
        let row_loop: Arc<RowLoop> = Arc::new(move |inputs, results| {
            let scores: [_; OUTPUTS] = from_fn(|_| inputs.next().expect(MISSING));
            let labels: [_; LABELS] = from_fn(|_| inputs.next().expect(MISSING));
            let [gradient, hessian] = from_fn(|_| from_fn(|_| results.next().expect(MISSING)));
            dispatch!(level, _simd => each_row(&derivatives, scores, labels, gradient, hessian));
        });
        Self { outputs: OUTPUTS, labels: LABELS, row_loop }
    }

    /// Writes the gradient and Hessian of each row. All arrays are flat, one output or label after another.
    ///
    /// # Panics
    /// If an array has the wrong length.
    pub fn apply(&self, scores: &[f64], labels: &[f64], gradient: &mut [f64], hessian: &mut [f64]) {
        let len = scores.len() / self.outputs;
        let lengths = [scores.len(), labels.len(), gradient.len(), hessian.len()];
        assert_eq!(lengths, [self.outputs, self.labels, self.outputs, self.outputs].map(|count| count * len));
        if len > 0 {
            let results = &mut split(gradient, len).chain(split(hessian, len));
            (self.row_loop)(&mut scores.chunks(len).chain(labels.chunks(len)), results);
        }
    }

    /// Fills `results` for the rows in `range`. `scores` has the array of each output in those rows.
    pub(crate) fn fill<'i, 'o>(
        &self,
        rows: &'i Rows,
        range: Range<usize>,
        scores: impl Iterator<Item = &'i [f64]>,
        mut results: impl Iterator<Item = &'o mut [f64]>,
    ) {
        if !range.is_empty() {
            let labels = rows.labels.iter().map(|label| &label[range.clone()]);
            (self.row_loop)(&mut scores.take(self.outputs).chain(labels), &mut results);
        }
    }

    /// Refuses a loss that these cannot be the derivatives of.
    pub(crate) fn check(&self, objective: &Objective) -> Result<(), ObjectiveError> {
        let (outputs, labels) = (objective.outputs(), objective.program().shape.labels);
        let count = |count: usize, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
        let shape = |outputs, labels| format!("{} and {}", count(outputs, "score"), count(labels, "label"));
        let problem = if objective.is_coupled() {
            "hand-written derivatives see one row, so they need a loss with no coupled rows".into()
        } else if (self.outputs, self.labels) != (outputs, labels) {
            let (taken, given) = (shape(self.outputs, self.labels), shape(outputs, labels));
            format!("the hand-written derivatives take {taken}, but a row has {given}")
        } else {
            return Ok(());
        };
        Err(ObjectiveError::Unsupported(problem))
    }
}

#[inline(always)]
fn each_row<F, Y, const OUTPUTS: usize, const LABELS: usize>(
    derivatives: &impl Fn(F, Y) -> (F, F),
    scores: [&[f64]; OUTPUTS],
    labels: [&[f64]; LABELS],
    gradient: [&mut [f64]; OUTPUTS],
    hessian: [&mut [f64]; OUTPUTS],
) where
    F: OneOrMany<f64, OUTPUTS>,
    Y: OneOrMany<f64, LABELS>,
{
    // With one known length the loop has no bounds to check, and can be vectorised.
    let len = scores[0].len();
    let (scores, labels) = (scores.map(|all| &all[..len]), labels.map(|all| &all[..len]));
    let (gradient, hessian) = (gradient.map(|all| &mut all[..len]), hessian.map(|all| &mut all[..len]));
    for row in 0..len {
        let (f, y) = (F::from_array(from_fn(|k| scores[k][row])), Y::from_array(from_fn(|k| labels[k][row])));
        let (first, second) = derivatives(f, y);
        let (first, second) = (first.into_array(), second.into_array());
        for k in 0..OUTPUTS {
            (gradient[k][row], hessian[k][row]) = (first[k], second[k]);
        }
    }
}

impl fmt::Debug for HandWritten {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { outputs, labels, .. } = self;
        formatter.debug_struct("HandWritten").field("outputs", outputs).field("labels", labels).finish()
    }
}

impl Objective {
    /// [`overhead`](Self::overhead) against a function of one row.
    pub fn overhead_of(
        &self,
        by_hand: &HandWritten,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
    ) -> Result<Overhead, ObjectiveError> {
        by_hand.check(self)?;
        let labels = rows.labels.concat();
        self.overhead(rows, scores, constants, |gradient, hessian| {
            by_hand.apply(scores, &labels, gradient, hessian)
        })
    }
}
