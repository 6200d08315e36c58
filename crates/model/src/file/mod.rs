//! The model file. It has a compact binary form and a JSON form, which hold the same [`Stored`] and pass the same checks.

mod binary;
mod bytes;
#[cfg(feature = "json")]
mod json;
mod opaque;
#[cfg(feature = "save")]
pub mod save;
pub mod schema;
mod splits;
pub mod terms;

use std::path::Path;

use lossmith_base::{Error, Result};
pub use opaque::Opaque;

use crate::{Model, Stored};

/// The version of the model file that this release writes, in either form. It reads every version up to this one.
pub const FORMAT_VERSION: u32 = 2;

const FOREIGN: &str = "lossmith did not write this file";

impl Model {
    /// The model in the compact binary form. The same training gives the same bytes, at any number of threads.
    pub fn to_bytes(&self) -> Vec<u8> {
        binary::write(&self.stored)
    }

    /// Reads a model in either form. JSON needs the feature `json`.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        match bytes.as_ref() {
            bytes if binary::is_binary(bytes) => Self::from_file(binary::read(bytes)?),
            #[cfg(feature = "json")]
            bytes => Self::from_json(bytes),
            #[cfg(not(feature = "json"))]
            _ => Err(unusable(
                "it is not in the binary form. Reading JSON needs the feature `json` of lossmith-model",
            )),
        }
    }

    /// Reads a model from a file. The content decides the form, and the name does not matter.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(std::fs::read(path).map_err(|source| Error::File { path: path.into(), source })?)
            .map_err(|error| error.in_model_file(path))
    }

    fn from_file(stored: Stored) -> Result<Self> {
        Self::new(stored).map_err(|error| match error {
            Error::Loss(cause) => unusable(cause),
            other => other,
        })
    }
}

/// The version is read first, since a newer model may not have the shape of this one.
fn check_version(version: u32) -> Result<()> {
    match version {
        0 => Err(unusable("it has format version 0, which does not exist")),
        1..=FORMAT_VERSION => Ok(()),
        _ => Err(Error::NewerFormat { path: None, version, newest: FORMAT_VERSION }),
    }
}

fn unusable(problem: impl ToString) -> Error {
    Error::Model(problem.to_string())
}
