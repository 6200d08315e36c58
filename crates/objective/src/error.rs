//! What can go wrong when a loss meets a table.

/// Why a loss cannot be evaluated on some rows.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ObjectiveError {
    /// The workers of a cluster could not exchange their sums.
    #[error("the workers could not exchange their sums: {0}")]
    Exchange(String),
}
