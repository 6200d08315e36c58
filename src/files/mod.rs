//! Tables in files, as datasets and features.
//!
//! [`read`] takes a training file as it is. A [`Layout`] reads further files to match that one or a model: by
//! column name, and with the same kinds.

mod convert;
mod extend;
mod layout;
mod libsvm;
mod lines;
mod training;

use std::path::Path;

pub use layout::{Batch, Layout};
pub use lines::Lines;
pub use training::{ColumnSummary, Labelled, TrainingFile};

use crate::io::ReadOptions;
use crate::{Dataset, Roles};

/// Why a file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file cannot be read as a table.
    #[error(transparent)]
    Read(#[from] crate::io::Error),
    /// The table does not suit the loss or the model.
    #[error(transparent)]
    Booster(#[from] crate::Error),
    /// The file's columns, or one of its rows, cannot be used.
    #[error("{place}: {problem}")]
    Unfit {
        /// The file, and the line if one is at fault.
        place: String,
        /// What is wrong.
        problem: String,
    },
}

impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Read(cause) => cause.into(),
            Error::Booster(cause) => cause,
            unfit => Self::Table(unfit.into()),
        }
    }
}

/// Reads a CSV, Parquet or libsvm file with default options. Every column but `target` is a feature.
pub fn read(path: impl AsRef<Path>, target: &str) -> Result<Dataset<'static>, Error> {
    let roles = Roles { targets: vec![target.into()], ..Roles::default() };
    Ok(TrainingFile::read(path, &ReadOptions::default(), &roles, false)?.rows.data)
}
