//! Checks that fail a test.

use lossmith_losses::{Loss, OneOrMany};

use crate::checker::Checker;
use crate::error::CheckError;
use crate::report::Report;

/// Panics, with the report, unless the gradient is exact and the Hessian is exact or a surrogate.
///
/// ```
/// use lossmith_losses::Loss;
///
/// lossmith_check::assert_derivatives(&Loss::new("poisson")?, |f, y| (f.exp() - y, f.exp()));
/// # Ok::<(), lossmith_losses::LossError>(())
/// ```
#[track_caller]
pub fn assert_derivatives(loss: &Loss, derivatives: impl Fn(f64, f64) -> (f64, f64)) {
    assert_ok(Checker::new(loss).function(derivatives));
}

/// Panics, with the report, unless both derivatives are exact. No surrogate passes.
///
/// ```
/// use lossmith_losses::Loss;
///
/// lossmith_check::assert_exact(&Loss::new("poisson")?, |f, y| (f.exp() - y, f.exp()));
/// # Ok::<(), lossmith_losses::LossError>(())
/// ```
#[track_caller]
pub fn assert_exact(loss: &Loss, derivatives: impl Fn(f64, f64) -> (f64, f64)) {
    assert_ok(Checker::new(loss).exact().function(derivatives));
}

/// As [`assert_derivatives`], where the scores or the labels are an array. See [`Checker::arrays`].
#[track_caller]
pub fn assert_derivatives_arrays<F, Y, const OUTPUTS: usize, const LABELS: usize>(
    loss: &Loss,
    derivatives: impl Fn(F, Y) -> (F, F),
) where
    F: OneOrMany<f64, OUTPUTS>,
    Y: OneOrMany<f64, LABELS>,
{
    assert_ok(Checker::new(loss).arrays(derivatives));
}

/// As [`assert_exact`], where the scores or the labels are an array. See [`Checker::arrays`].
#[track_caller]
pub fn assert_exact_arrays<F, Y, const OUTPUTS: usize, const LABELS: usize>(
    loss: &Loss,
    derivatives: impl Fn(F, Y) -> (F, F),
) where
    F: OneOrMany<f64, OUTPUTS>,
    Y: OneOrMany<f64, LABELS>,
{
    assert_ok(Checker::new(loss).exact().arrays(derivatives));
}

#[track_caller]
fn assert_ok(result: Result<Report, CheckError>) {
    match result {
        Ok(report) => assert!(report.ok, "{report}"),
        Err(error) => panic!("the derivatives could not be checked: {error}"),
    }
}
