//! Runs of bytes and of numbers in the binary form. They are read in place.

use std::borrow::Cow;
use std::fmt;

use lossmith_base::simd::first_or_zero;
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Bytes that serde writes as one value, and not as a list of integers.
#[derive(Clone)]
pub struct Bytes<'a>(pub Cow<'a, [u8]>);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Bytes<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(BytesVisitor)
    }
}

struct BytesVisitor;

impl<'de> Visitor<'de> for BytesVisitor {
    type Value = Bytes<'de>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("bytes")
    }

    fn visit_borrowed_bytes<E: de::Error>(self, bytes: &'de [u8]) -> Result<Self::Value, E> {
        Ok(Bytes(bytes.into()))
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self::Value, E> {
        Ok(Bytes(bytes.to_vec().into()))
    }
}

/// Doubles, exactly, without the low bytes that are zero in all of them. A count of rows then takes two to four bytes.
///
/// The first byte is the width, from 1 to 8. Each number follows as that many of its big-endian bytes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Bytes<'a>", bound(deserialize = "'de: 'a"))]
pub struct Floats<'a>(Bytes<'a>);

impl<'a> TryFrom<Bytes<'a>> for Floats<'a> {
    type Error = &'static str;

    fn try_from(bytes: Bytes<'a>) -> Result<Self, Self::Error> {
        match bytes.0.split_first() {
            Some((&width @ 1..=8, rest)) if rest.len().is_multiple_of(width.into()) => Ok(Self(bytes)),
            _ => Err("a list of numbers does not have the width that it states"),
        }
    }
}

impl Floats<'_> {
    pub fn new(values: impl Iterator<Item = f64> + Clone) -> Self {
        let used = values.clone().fold(0, |used, value| used | value.to_bits());
        let width = (8 - used.trailing_zeros() as usize / 8).max(1);
        let mut bytes = vec![width as u8];
        values.for_each(|value| bytes.extend_from_slice(&value.to_be_bytes()[..width]));
        Self(Bytes(bytes.into()))
    }

    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> {
        let (width, bytes) = (usize::from(self.0.0[0]), &self.0.0[1..]);
        let mask = u64::MAX << (64 - 8 * width);
        (0..bytes.len() / width)
            .map(move |at| f64::from_bits(u64::from_be_bytes(first_or_zero(&bytes[at * width..])) & mask))
    }
}
