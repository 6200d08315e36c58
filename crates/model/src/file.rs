//! The model file: versioned JSON, checked whole when it is read.

use std::io::Write;
use std::path::Path;

use lossmith_base::{Error, Result};
use lossmith_data::{MAX_BINS, MAX_CLASSES};
use lossmith_losses::{MAX_OUTPUTS, Program};
use serde::{Deserialize, Serialize};

use crate::{Bounds, Model, Stored};

const FORMAT: &str = "lossmith";
/// The version of the model file that this release writes. It reads every version up to this one.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct File<M> {
    format: String,
    version: u32,
    model: M,
}

impl Model {
    /// The model as JSON. The same training gives the same bytes, at any number of threads.
    pub fn to_json(&self) -> String {
        let file = File { format: FORMAT.into(), version: FORMAT_VERSION, model: &self.stored };
        serde_json::to_string(&file).expect("a model has only string keys") + "\n"
    }

    /// Reads what [`Model::to_json`] wrote.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let damaged = |cause: serde_json::Error| match cause.is_eof() {
            true => Error::Model(format!("the file is cut short: {cause}")),
            false => Error::Model(cause.to_string()),
        };
        // The version is read first, since a newer model may not have the shape of this one.
        let header: File<Option<serde::de::IgnoredAny>> =
            serde_json::from_slice(json.as_ref()).map_err(|cause| {
                match cause.is_data() || cause.column() == 1 {
                    true => Error::Model("lossmith did not write this file".into()),
                    false => damaged(cause),
                }
            })?;
        if header.format != FORMAT || header.version == 0 {
            return Err(Error::Model(format!(
                "its format is `{}`, version {}",
                header.format, header.version
            )));
        }
        if header.version > FORMAT_VERSION {
            return Err(Error::NewerFormat { path: None, version: header.version, newest: FORMAT_VERSION });
        }
        let stored = serde_json::from_slice::<File<Stored>>(json.as_ref()).map_err(damaged)?.model;
        Self::new(stored).map_err(|error| match error {
            Error::Loss(cause) => Error::Model(cause.to_string()),
            other => other,
        })
    }

    /// Writes the model to a file. A failure leaves any earlier file as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), self.to_json().as_bytes())
    }

    /// Reads a model from a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(std::fs::read(path).map_err(|source| Error::File { path: path.into(), source })?)
            .map_err(|error| error.in_model_file(path))
    }
}

/// Writes `bytes` to a file. A failure leaves any earlier file as it was.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |file| file.write_all(bytes))
        .map_err(|source| Error::File { path: path.into(), source })
}

/// Lets `write` fill a temporary file, which replaces `path` only once it is whole and on the disk.
/// A device or pipe, such as `/dev/stdout`, is written directly.
pub fn write_atomically<E: From<std::io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut std::fs::File) -> Result<(), E>,
) -> Result<(), E> {
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut std::fs::OpenOptions::new().write(true).open(path)?);
    }
    // A link is followed, not replaced.
    let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file =
        tempfile::Builder::new().prefix(".lossmith").make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}

fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// The limits that must hold before the loss is lowered for this model.
pub(crate) fn check_sizes(stored: &Stored) -> Result<(), String> {
    require((1..=MAX_OUTPUTS).contains(&stored.labels), "its number of labels is out of range")?;
    let classes = stored.classes.as_ref().map_or(2, |classes| classes.len());
    require((2..=MAX_CLASSES).contains(&classes), "its number of classes is out of range")?;
    require(
        stored.schema.features.iter().all(|info| info.levels.len() < MAX_BINS),
        "a feature has too many levels",
    )
}

pub(crate) fn check_against(stored: &Stored, program: &Program) -> Result<(), String> {
    let outputs = program.outputs();
    require(
        [stored.base_scores.len(), stored.bounds.len()] == [outputs; 2],
        "its starting scores do not match its loss",
    )?;
    require(stored.bounds.iter().all(|Bounds { low, high }| low <= high), "its bounds are out of order")?;
    require(stored.terms.len().is_multiple_of(outputs), "its last round is not whole")?;
    let statistics =
        [stored.statistics.len(), stored.scoring_statistics.len()] == [program.statistics.len(); 2];
    require(
        statistics && stored.learned.len() == program.learned.len(),
        "its constants do not match its loss",
    )?;
    // JSON would write any of these as `null`, and the file would not open again.
    let numbers = [&stored.base_scores, &stored.learned, &stored.statistics, &stored.scoring_statistics];
    require(
        numbers.into_iter().flatten().all(|number| number.is_finite()),
        "one of its constants is not finite",
    )?;
    let check = |(at, term): (usize, &super::Term)| {
        term.check(&stored.schema).map_err(|problem| format!("term {at}: {problem}"))
    };
    stored.terms.iter().enumerate().try_for_each(check)
}

/// A number that may be infinite, which JSON has no form for: it is written as `"inf"` or `"-inf"`.
#[expect(missing_docs, reason = "serde names these functions")]
pub mod any_float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    struct AnyFloat(#[serde(with = "self")] f64);

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number")]
    enum Written {
        Number(f64),
        Text(String),
    }

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        if value.is_finite() { serializer.serialize_f64(*value) } else { serializer.collect_str(value) }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        match Written::deserialize(deserializer)? {
            Written::Number(value) => Ok(value),
            Written::Text(text) => text.parse().map_err(serde::de::Error::custom),
        }
    }

    /// The same for a list.
    pub mod list {
        use super::{AnyFloat, Deserialize, Deserializer, Serializer};

        pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(values.iter().map(|&value| AnyFloat(value)))
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
            Ok(Vec::<AnyFloat>::deserialize(deserializer)?.into_iter().map(|value| value.0).collect())
        }
    }

    /// The same for a number that may be absent.
    pub mod optional {
        use super::{AnyFloat, Deserialize, Deserializer, Serialize, Serializer};

        pub fn serialize<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
            value.map(AnyFloat).serialize(serializer)
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
            Ok(Option::<AnyFloat>::deserialize(deserializer)?.map(|value| value.0))
        }
    }
}
