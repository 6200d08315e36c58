//! A model in serde's formats. It goes by way of the model file, and so passes the same checks.

use std::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_transcode::transcode;

use crate::Model;

/// A text format gets the fields of the JSON file. A binary one gets the binary file's bytes, since such a format may not
/// be able to leave a field out or to say what type it has.
impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            transcode(&mut serde_json::Deserializer::from_str(&self.to_json()), serializer)
        } else {
            serializer.serialize_bytes(&self.to_bytes())
        }
    }
}

impl<'de> Deserialize<'de> for Model {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            let mut json = Vec::new();
            transcode(deserializer, &mut serde_json::Serializer::new(&mut json))
                .map_err(de::Error::custom)?;
            FileBytes.visit_bytes(&json)
        } else {
            deserializer.deserialize_byte_buf(FileBytes)
        }
    }
}

struct FileBytes;

impl Visitor<'_> for FileBytes {
    type Value = Model;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the bytes of a lossmith model")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Model, E> {
        Model::from_bytes(bytes).map_err(E::custom)
    }
}
