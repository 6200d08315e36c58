//! The one error type of training and prediction.

use std::path::PathBuf;

use lossmith_losses::LossError;
use lossmith_suggest::did_you_mean;

/// Everything that training, prediction and model files can refuse.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A training parameter is unknown, or its value is out of range.
    #[error("parameter `{name}`: {problem}")]
    Parameter {
        /// The parameter's name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The table as a whole cannot be used: its shape, or a column's type.
    #[error("{0}")]
    Data(String),
    /// A column that the loss or the model needs is not there.
    #[error("the data has no column `{name}`, {reason}")]
    MissingColumn {
        /// The column's name.
        name: String,
        /// Who needs it, and the nearest name if there is one.
        reason: String,
    },
    /// One row cannot be used.
    #[error("{table} row {row} (counting from 0): {problem}")]
    Row {
        /// `training`, or the name of a validation set.
        table: String,
        /// The row's index in that table.
        row: usize,
        /// The row's values, and what fails on them.
        problem: String,
    },
    /// The loss has neither a slope nor a jump that the step can follow.
    #[error(
        "the loss has no slope: its derivative in `f` is zero everywhere. It must depend on `f`. Only the \
         step `auto` follows jumps, and only those of a row's own loss; otherwise, in place of `f > 0.5`, \
         write `sigmoid((f - 0.5)/0.1)`"
    )]
    NoSlope,
    /// Following a hand-written gradient would raise the loss.
    #[error(
        "the hand-written gradient points uphill. It must be the derivative of the loss by `f`, not its \
         negative, which is the residual. `check` names the mistake"
    )]
    Uphill,
    /// The loss falls without end.
    #[error(
        "the loss has no minimum: it keeps falling as {score} {direction}. Training minimises the loss: \
         is its sign reversed, or is an `abs` or a square missing?"
    )]
    NoMinimum {
        /// The score's name in the formula.
        score: String,
        /// `rises` or `falls`.
        direction: &'static str,
    },
    /// The caller's interrupt flag was raised before there was a model to return.
    #[error("interrupted")]
    Interrupted,
    /// A model file is damaged, or comes from a newer version.
    #[error("not a usable lossmith model: {0}")]
    Model(String),
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: std::io::Error,
    },
    /// The system would not start the threads.
    #[cfg(feature = "tables")]
    #[error("cannot start threads: {0}")]
    Threads(#[from] rayon::ThreadPoolBuildError),
    /// The loss does not parse, or does not fit the labels.
    #[error(transparent)]
    Loss(#[from] LossError),
    /// The loss cannot be evaluated on this table.
    #[error(transparent)]
    Objective(Cause),
    /// The workers of a cluster could not exchange their sums.
    #[cfg(feature = "tables")]
    #[error(transparent)]
    Exchange(#[from] crate::ExchangeError),
}

/// The error of a crate that builds on this one. `downcast_ref` gives its own type.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The result of anything that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An [`Error::Parameter`].
    pub fn parameter(name: &str, problem: impl Into<String>) -> Self {
        Self::Parameter { name: name.to_owned(), problem: problem.into() }
    }

    /// An [`Error::MissingColumn`] that suggests the nearest of the `known` names.
    pub fn missing_column<'a>(name: &str, reason: &str, known: impl Iterator<Item = &'a str>) -> Self {
        Self::MissingColumn {
            name: name.to_owned(),
            reason: format!("{reason}{}", did_you_mean(name, known)),
        }
    }
}
