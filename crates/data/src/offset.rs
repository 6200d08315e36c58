//! Where an offset of one column goes, in a model with several outputs.

use lossmith_base::{Error, Result};
use serde::{Deserialize, Serialize};

/// The outputs that an offset of one column is added to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OffsetOutputs {
    /// Every one.
    #[default]
    All,
    /// This one, which is the loss's location.
    Only(usize),
    /// The loss does not say, so the offset must have a column for each.
    Unclear,
}

impl OffsetOutputs {
    /// Whether this output gets it.
    pub fn includes(self, output: usize) -> bool {
        self == Self::All || self == Self::Only(output)
    }

    /// Refuses an offset of so many columns, if it cannot serve so many outputs.
    pub fn check(self, columns: usize, outputs: usize) -> Result<()> {
        if columns == outputs || (columns == 1 && self != Self::Unclear) {
            return Ok(());
        }
        let message = match columns {
            1 => format!(
                "the offset has one column, but the loss has {outputs} outputs and no single one is its location. Give a \
                 column for each output, with zeros for those that have no offset"
            ),
            _ => format!("the offset has {columns} columns, but the loss has {outputs} outputs"),
        };
        Err(Error::Length { expected: outputs, found: columns, message })
    }
}
