//! A gradient and Hessian that the user supplies in place of the derived ones.

use std::fmt;
use std::sync::Arc;

type RowLoop = dyn Fn(&[f64], &[f64], &mut [f64], &mut [f64]) + Send + Sync;

/// The gradient and Hessian of a loss with one output, as a function of the score and the label.
#[derive(Clone)]
pub struct HandWritten(Arc<RowLoop>);

impl HandWritten {
    /// Wraps `|f, y| (gradient, hessian)`. The function is compiled into the loop over rows.
    pub fn new(derivatives: impl Fn(f64, f64) -> (f64, f64) + Send + Sync + 'static) -> Self {
        Self(Arc::new(move |scores, labels, gradient, hessian| {
            for ((&f, &y), (g, h)) in scores.iter().zip(labels).zip(gradient.iter_mut().zip(hessian)) {
                (*g, *h) = derivatives(f, y);
            }
        }))
    }

    /// Writes the gradient and Hessian of each row.
    pub fn apply(&self, scores: &[f64], labels: &[f64], gradient: &mut [f64], hessian: &mut [f64]) {
        (self.0)(scores, labels, gradient, hessian);
    }
}

impl fmt::Debug for HandWritten {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("HandWritten")
    }
}
