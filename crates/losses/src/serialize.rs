//! A loss in serde's formats: one string.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::catalogue;
use crate::loss::Loss;

/// Writes the [formula](Loss::formula), which holds the whole loss.
impl Serialize for Loss {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.formula())
    }
}

/// Reads a formula or a catalogue name. Unlike [`Loss::new`], it never opens a file.
impl<'de> Deserialize<'de> for Loss {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let loss = Loss::from_name_or_formula(&text).map_err(D::Error::custom)?;
        Ok(catalogue::entries().find_map(|entry| entry.recognise(&loss)).unwrap_or(loss))
    }
}
