//! The one error type, to which those of all other crates convert.

use std::path::{Path, PathBuf};

use lossmith_autodiff::formula::FormulaError;
use lossmith_autodiff::{TooLarge, TraceError};
use lossmith_losses::LossError;
use lossmith_suggest::did_you_mean;

/// Everything that lossmith can refuse. A field named `message` holds the whole text.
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
    /// A table has no rows.
    #[error("the {}data has no rows", table.as_ref().map_or(String::new(), |name| format!("{name} ")))]
    NoRows {
        /// `training` or the name of a validation set, where a call has several tables.
        table: Option<String>,
    },
    /// A table has rows, but none with weight.
    #[error("every weight of the {table} data is zero")]
    NoWeight {
        /// `training`, or the name of a validation set.
        table: String,
    },
    /// No column is left to be a feature.
    #[error("there are no features to learn from")]
    NoFeatures,
    /// There is no column of labels, or every label is missing.
    #[error("{0}")]
    NoLabels(String),
    /// A classifier's labels are all the same.
    #[error("the labels have only one class, `{class}`")]
    OneClass {
        /// Its name.
        class: String,
    },
    /// A classifier's labels have too many distinct values.
    #[error("the labels have more than {limit} classes. If they are quantities, use a regression loss")]
    TooManyClasses {
        /// The most that it may have.
        limit: usize,
    },
    /// Two counts that must agree do not: of rows, features, labels, offsets or scores.
    #[error("{message}")]
    Length {
        /// How many are needed.
        expected: usize,
        /// How many there are.
        found: usize,
        /// What was counted.
        message: String,
    },
    /// A column holds text, numbers or dates where another kind is needed.
    #[error("{message}")]
    ColumnKind {
        /// Its name, or its role, such as `the label`.
        column: String,
        /// What it holds, and what it should.
        message: String,
    },
    /// Two columns have one name.
    #[error("two columns are named `{name}`")]
    DuplicateColumn {
        /// The name.
        name: String,
    },
    /// The loss compares a column with a level that the table lacks, or spells in another way.
    #[error("{message}")]
    UnknownLevel {
        /// The column's name.
        column: String,
        /// The level, and the nearest that there is.
        message: String,
    },
    /// A model that was trained with an offset was given none.
    #[error("the model was trained with an offset (base margin), so it needs one here too")]
    MissingOffset,
    /// Of the training data and a validation set, only one has an offset.
    #[error("the training data and `{table}` must both have an offset (base margin), or neither")]
    UnmatchedOffset {
        /// The validation set's name.
        table: String,
    },
    /// The rows cannot be divided into a holdout or folds as asked.
    #[error("{0}")]
    Split(String),
    /// A table or a result has too many rows.
    #[error("{0}")]
    TooLarge(String),
    /// The workers of a cluster have tables that do not fit together.
    #[error("{0}")]
    WorkersDiffer(String),
    /// The data cannot be used, for a reason that has no variant of its own. Later versions may give it one.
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
    /// The loss, its derivatives or a prediction is not finite. Where a training row is at fault, it is [`Error::Row`].
    #[error("{0}")]
    NotFinite(String),
    /// A text is neither the name of a metric nor a formula.
    #[error("{message}")]
    UnknownMetric {
        /// The text.
        name: String,
        /// The names that there are, and the fault in the formula.
        message: String,
    },
    /// A metric does not suit the model or the table, or its function failed.
    #[error("the metric `{metric}` cannot be taken here: {reason}")]
    Metric {
        /// Its name.
        metric: String,
        /// Why not.
        reason: String,
    },
    /// The model to resume from is no checkpoint, or is that of another fit.
    #[error("cannot resume: {0}")]
    Checkpoint(String),
    /// The model to start from does not suit this loss.
    #[error("{0}")]
    InitModel(String),
    /// Probabilities were asked of a model without classes.
    #[error("the model is not a classifier")]
    NotAClassifier,
    /// One value a row was asked of a model that gives several.
    #[error("{message}")]
    SeveralOutputs {
        /// How many it gives.
        count: usize,
        /// What to call instead.
        message: String,
    },
    /// The caller's interrupt flag was raised before there was a model to return.
    #[error("interrupted")]
    Interrupted,
    /// A model file is damaged, or is not lossmith's.
    #[error("not a usable lossmith model: {0}")]
    Model(String),
    /// A model file comes from a newer version of lossmith.
    #[error(
        "not a usable lossmith model: {}it has format version {version}, from a newer lossmith; this one reads up \
         to {newest}. Upgrade lossmith",
        path.as_ref().map_or(String::new(), |path| format!("{}: ", path.display()))
    )]
    NewerFormat {
        /// The file, if the model came from one.
        path: Option<PathBuf>,
        /// Its format's version.
        version: u32,
        /// The newest that this version reads.
        newest: u32,
    },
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
    /// The loss cannot be evaluated on this table: an `ObjectiveError`, or autodiff's `TooLarge`.
    #[error(transparent)]
    Objective(Cause),
    /// Derivatives could not be checked: a `CheckError`.
    #[error(transparent)]
    Check(Cause),
    /// A model cannot be exported: an `ExportError`.
    #[error(transparent)]
    Export(Cause),
    /// A file does not hold a usable table: an `io::Error` or a `files::Error` of lossmith.
    #[error(transparent)]
    Table(Cause),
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

    /// Names the file that a model was being read from.
    pub fn in_model_file(self, path: &Path) -> Self {
        match self {
            Self::Model(problem) => Self::Model(format!("{}: {problem}", path.display())),
            Self::NewerFormat { version, newest, .. } => {
                Self::NewerFormat { path: Some(path.into()), version, newest }
            }
            other => other,
        }
    }

    /// An [`Error::MissingColumn`] that suggests the nearest of the `known` names.
    pub fn missing_column<'a>(name: &str, reason: &str, known: impl Iterator<Item = &'a str>) -> Self {
        Self::MissingColumn {
            name: name.to_owned(),
            reason: format!("{reason}{}", did_you_mean(name, known)),
        }
    }
}

impl From<FormulaError> for Error {
    fn from(error: FormulaError) -> Self {
        Self::Loss(error.into())
    }
}

impl From<TraceError> for Error {
    fn from(error: TraceError) -> Self {
        Self::Loss(error.into())
    }
}

impl From<TooLarge> for Error {
    fn from(error: TooLarge) -> Self {
        Self::Objective(error.into())
    }
}
