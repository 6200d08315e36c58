//! What can go wrong when a loss meets a table.

use lossmith_base::{Error, ExchangeError};

/// Why a loss cannot be evaluated on some rows.
///
/// A `row` field is an index from 0. Messages count rows from 1.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectiveError {
    /// The loss does not fit the number of labels or classes.
    #[error(transparent)]
    Loss(#[from] lossmith_losses::LossError),
    /// The loss's derivatives would be too large.
    #[error(transparent)]
    TooLarge(#[from] lossmith_autodiff::TooLarge),
    /// The arrays are not as many or as long as the loss needs.
    #[error("expected {expected} {what}, but got {found}")]
    Size {
        /// What was counted.
        what: String,
        /// How many are needed.
        expected: usize,
        /// How many there are.
        found: usize,
    },
    /// A row has values that the loss cannot take.
    #[error("row {row} (counting from 0) has {values}: {problem}")]
    BadRow {
        /// The row's index.
        row: usize,
        /// Its labels and columns, such as `y = -1`.
        values: String,
        /// What is wrong with them.
        problem: String,
    },
    /// The groups of `pairs(…)` are too large.
    #[error(
        "pairs(…) would compare {pairs} pairs of rows in every round, and the limit is {limit}; \
         divide the rows into smaller groups with `by=`"
    )]
    TooManyPairs {
        /// The sum of the squares of the groups' sizes.
        pairs: u64,
        /// The most that is allowed.
        limit: u64,
    },
    /// The loss cannot be used in this way.
    #[error("{0}")]
    Unsupported(String),
    /// The workers of a cluster could not exchange their sums.
    #[error(transparent)]
    Exchange(#[from] ExchangeError),
}

impl From<ObjectiveError> for Error {
    fn from(error: ObjectiveError) -> Self {
        match error {
            ObjectiveError::Loss(cause) => cause.into(),
            ObjectiveError::Exchange(cause) => cause.into(),
            other => Self::Objective(other.into()),
        }
    }
}
