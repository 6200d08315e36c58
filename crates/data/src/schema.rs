//! The features that a model knows.

use std::fmt;

use lossmith_base::{Error, Result};
use lossmith_suggest::{did_you_mean, match_columns};
use serde::{Deserialize, Serialize};

/// The most bins of one feature, the missing bin included.
pub const MAX_BINS: usize = u16::MAX as usize;

/// A feature, by position or by name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a feature's position or name")]
pub enum FeatureRef {
    /// The position among the features, from 0.
    Index(usize),
    /// The column's name.
    Name(String),
}

impl From<usize> for FeatureRef {
    fn from(position: usize) -> Self {
        Self::Index(position)
    }
}

impl From<&str> for FeatureRef {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl fmt::Display for FeatureRef {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Index(position) => position.fmt(out),
            Self::Name(name) => name.fmt(out),
        }
    }
}

/// What a feature's values stand for. The model remembers it, so that new files are read the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FeatureKind {
    /// A number.
    Number,
    /// False or true, as 0 or 1.
    Boolean,
    /// Seconds since 1970, UTC.
    Time,
    /// A category.
    Category,
}

/// How a feature was stored, if not as plain numbers or text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Storage {
    /// In a sparse matrix, which leaves out zeros.
    Sparse {
        /// Whether it also held NaN.
        has_missing: bool,
    },
    /// As a data frame's categorical: each row's position in a list of levels.
    Dictionary {
        /// The type of the levels.
        level_type: LevelType,
        /// The list, with any levels that no row had.
        levels: Vec<String>,
    },
}

/// The type of a data frame's levels, by NumPy's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs)]
pub enum LevelType {
    Text,
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
}

/// One feature of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureInfo {
    /// The column's name, or `f0`, `f1`, … where the columns had none.
    pub name: String,
    /// What its values stand for.
    pub kind: FeatureKind,
    /// The categories that training knew. Trees refer to them by position.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub levels: Vec<String>,
    /// Whether the levels rise, so that trees split only between neighbours.
    #[serde(default, skip_serializing_if = "is_false")]
    pub ordered: bool,
    /// The kind of the column, if `categorical_features` made it a category.
    /// Its levels then spell numbers, and match by value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub levels_of: Option<FeatureKind>,
    /// How the training table stored it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub storage: Option<Storage>,
}

/// The features of a model, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The features.
    pub features: Vec<FeatureInfo>,
    /// Whether the training columns had names.
    pub named: bool,
    /// What unnamed training columns were [headed by](crate::Features::with_headers), if anything.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<String>,
    /// Whether a file's durations were read as seconds. Release 0.1.0 read the integers that store them.
    #[serde(default, skip_serializing_if = "is_false")]
    pub durations_in_seconds: bool,
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl FeatureInfo {
    /// What the values of the feature's column stand for.
    pub fn column_kind(&self) -> FeatureKind {
        self.levels_of.unwrap_or(self.kind)
    }
}

impl Schema {
    /// The features' names.
    pub fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.features.iter().map(|info| info.name.as_str())
    }

    /// The position of a feature that the parameter `parameter` refers to.
    pub fn resolve(&self, feature: &FeatureRef, parameter: &str) -> Result<usize> {
        let count = self.features.len();
        match feature {
            FeatureRef::Index(at) if *at < count => Ok(*at),
            FeatureRef::Index(at) => {
                Err(Error::parameter(parameter, format!("there is no feature {at}: the data has {count}")))
            }
            // The keys of a map are text, even where they are positions.
            FeatureRef::Name(name) if !self.named && name.parse::<usize>().is_ok() => {
                self.resolve(&FeatureRef::Index(name.parse().unwrap_or(count)), parameter)
            }
            FeatureRef::Name(name) => {
                let respelled = || match_columns(&[name], &self.names().collect::<Vec<_>>())[0];
                self.names().position(|other| other == name).or_else(respelled).ok_or_else(|| {
                    let nearest = did_you_mean(name, self.names());
                    Error::parameter(parameter, format!("there is no feature `{name}`{nearest}"))
                })
            }
        }
    }
}
