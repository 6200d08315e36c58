//! A classifier's classes.

use serde::{Deserialize, Serialize};

/// The most classes of one model.
pub const MAX_CLASSES: usize = 1000;

/// The distinct labels of a classifier, sorted or in a given order. The loss sees their positions as `y`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Classes {
    /// Labels that were given as numbers.
    Numbers(Vec<f64>),
    /// Labels that were given as text.
    Text(Vec<String>),
}

impl Classes {
    /// The number of classes.
    pub fn len(&self) -> usize {
        match self {
            Self::Numbers(values) => values.len(),
            Self::Text(names) => names.len(),
        }
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every class as text.
    pub fn names(&self) -> Vec<String> {
        (0..self.len()).map(|class| self.name(class)).collect()
    }

    /// One class as text.
    pub fn name(&self, class: usize) -> String {
        match self {
            Self::Numbers(values) => values[class].to_string(),
            Self::Text(names) => names[class].clone(),
        }
    }

    /// One class as a quantity: its number, or else its position.
    pub fn value(&self, class: usize) -> f64 {
        match self {
            Self::Numbers(values) => values[class],
            Self::Text(_) => class as f64,
        }
    }
}
