//! What training keeps in a model's file.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::bytes::Bytes;

/// JSON that training keeps in a model's file. Opening a model does not read it: in the binary form it may be any bytes.
#[derive(Clone)]
pub struct Opaque(Box<[u8]>);

impl Default for Opaque {
    fn default() -> Self {
        Self(Box::from(*b"null"))
    }
}

impl fmt::Debug for Opaque {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&String::from_utf8_lossy(&self.0))
    }
}

#[cfg(feature = "json")]
impl Opaque {
    /// Holds `value`, which must have only text for keys.
    pub fn new(value: &impl Serialize) -> Self {
        Self(serde_json::to_vec(value).expect("the value has only text for keys").into())
    }

    /// The value, or why it is no `T`.
    pub fn read<T: serde::de::DeserializeOwned>(&self) -> crate::Result<T> {
        serde_json::from_slice(&self.0).map_err(|cause| crate::Error::Model(cause.to_string()))
    }
}

impl Serialize for Opaque {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[cfg(feature = "json")]
        if serializer.is_human_readable() {
            return match serde_json::from_slice::<&serde_json::value::RawValue>(&self.0) {
                Ok(json) => json.serialize(serializer),
                // Bytes that are no JSON must not spoil the file around them.
                Err(_) => serializer.serialize_str(&String::from_utf8_lossy(&self.0)),
            };
        }
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Opaque {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[cfg(feature = "json")]
        if deserializer.is_human_readable() {
            let json = Box::<serde_json::value::RawValue>::deserialize(deserializer)?;
            return Ok(Self(json.get().as_bytes().into()));
        }
        Ok(Self(Bytes::deserialize(deserializer)?.0.into()))
    }
}
