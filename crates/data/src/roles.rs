//! The columns of a table that are no features.

use serde::{Deserialize, Serialize};

/// The names of the columns of one table that are not features, and how it was read. The model remembers them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    /// The labels.
    pub targets: Vec<String>,
    /// The sample weight.
    pub weight: Option<String>,
    /// The offset, one column for each output. `log(exposure)` is the logarithm of the column `exposure`.
    pub offsets: Vec<String>,
    /// The column that the loss knows as `group`.
    pub group: Option<String>,
    /// Further spellings of a missing value that the file was read with, such as `-999`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// The columns that the file was read without. Further rounds leave them out too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dropped: Vec<String>,
    /// Whether a libsvm file counted its features from 0 or from 1, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_base: Option<u32>,
}

impl Roles {
    /// The columns that the offset may be read from.
    pub fn offset_columns(&self) -> impl Iterator<Item = &str> {
        self.offsets.iter().flat_map(|name| [name.as_str()].into_iter().chain(within_log(name)))
    }

    /// The columns that have a role, and so are no features.
    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.targets
            .iter()
            .chain(&self.weight)
            .chain(&self.group)
            .map(String::as_str)
            .chain(self.offset_columns())
    }
}

pub(crate) fn within_log(name: &str) -> Option<&str> {
    name.strip_prefix("log(")?.strip_suffix(')')
}
