//! Why a check could not be made.

use lossmith_losses::LossError;
use lossmith_objective::ObjectiveError;

/// Why a check could not be made. A wrong derivative is no error, but a [`Verdict`](crate::Verdict).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The loss is not valid.
    #[error(transparent)]
    Loss(#[from] LossError),
    /// The loss cannot be evaluated on the given rows.
    #[error(transparent)]
    Objective(#[from] ObjectiveError),
    /// A formula to check is not valid.
    #[error("in the {which} at {cause}")]
    Formula {
        /// `gradient` or `hessian`.
        which: &'static str,
        /// The fault and its place.
        cause: lossmith_autodiff::formula::FormulaError,
    },
    /// What was given does not have the shape that the loss needs.
    #[error("{0}")]
    Shape(String),
    /// No point was found at which the loss and its derivatives are finite.
    #[error("found no point at which the loss is finite; give some rows of real data")]
    NoPoints,
    /// The callback failed.
    #[error("{0}")]
    Callback(Box<dyn std::error::Error + Send + Sync>),
}

impl From<CheckError> for lossmith_base::Error {
    fn from(error: CheckError) -> Self {
        match error {
            CheckError::Loss(cause) => cause.into(),
            CheckError::Objective(cause) => cause.into(),
            other => Self::Check(other.into()),
        }
    }
}
