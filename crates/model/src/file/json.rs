//! The JSON form, for people and other programs to read.

use lossmith_base::{Error, Result};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::{FOREIGN, FORMAT_VERSION, binary, check_version, unusable};
use crate::{Model, Stored};

const FORMAT: &str = "lossmith";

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
        Self::from_file(read(json.as_ref())?)
    }
}

fn read(json: &[u8]) -> Result<Stored> {
    if binary::is_binary(json) {
        return Err(unusable("it is binary, not JSON; `from_bytes` reads both forms"));
    }
    let whole = serde_json::from_slice::<File<Stored>>(json);
    if let Ok(file) = &whole {
        check_header(file)?;
    } else {
        // The fault may be that the file is another program's, or a later release's.
        check_header(&read_header(json)?)?;
    }
    Ok(whole.map_err(damaged)?.model)
}

fn read_header(json: &[u8]) -> Result<File<Option<IgnoredAny>>> {
    serde_json::from_slice(json).map_err(|cause| {
        if cause.is_data() || cause.column() == 1 { unusable(FOREIGN) } else { damaged(cause) }
    })
}

fn check_header<M>(file: &File<M>) -> Result<()> {
    if file.format != FORMAT {
        return Err(unusable(format!("its format is `{}`, version {}", file.format, file.version)));
    }
    check_version(file.version)
}

fn damaged(cause: serde_json::Error) -> Error {
    if cause.is_eof() { unusable(format!("the file is cut short: {cause}")) } else { unusable(cause) }
}
