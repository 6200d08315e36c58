//! Why a loss could not be made.

use std::path::PathBuf;

use lossmith_autodiff::TraceError;
use lossmith_autodiff::formula::FormulaError;

/// Why a loss could not be read, changed or fitted to a shape.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LossError {
    /// A fault at a place in the formula.
    #[error("in the loss at {0}")]
    Formula(#[from] FormulaError),
    /// A Rust function could not be recorded.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A Rust function gave a column or a parameter a name that its formula could not keep apart from another.
    #[error("the name `{name}` {problem}")]
    Name {
        /// The name.
        name: String,
        /// The rest of the message.
        problem: String,
    },
    /// A single word that is not in the catalogue.
    #[error("`{name}` is not in the catalogue of losses, and is no formula in `f` and `y`{hint}")]
    UnknownLoss {
        /// The word.
        name: String,
        /// The end of the message, which may suggest a name.
        hint: String,
    },
    /// A `.loss` file could not be read.
    #[error("cannot read {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The loss has no parameter of this name.
    #[error("the loss has no parameter `{name}`{hint}")]
    UnknownParameter {
        /// The name that was given.
        name: String,
        /// The end of the message, which suggests or lists names.
        hint: String,
    },
    /// A parameter's value is not usable.
    #[error("a parameter is a number or a list of numbers, not `{0}`")]
    ParameterValue(String),
}
