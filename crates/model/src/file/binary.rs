//! The binary form: a header, then [`Stored`] as a MessagePack map.
//!
//! The header is the signature, the version, and the length and checksum of the rest. Most bytes of a model are
//! numbers, so without the checksum a damaged file would often open and predict something else.

use std::cmp::Ordering;

use lossmith_base::Result;
use serde::Deserialize;
use twox_hash::XxHash64;

use super::{FOREIGN, FORMAT_VERSION, check_version, unusable};
use crate::Stored;

/// No text starts with its first byte, and a transfer that changes line ends breaks its last.
const SIGNATURE: &[u8] = b"\x89lossmith\r\n\n";
/// Twice the nesting of any field. At each level, serde sets aside up to 1 MiB for a length that a file only claims.
const MAX_NESTING: usize = 16;

/// Whether the bytes claim to be in this form.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == SIGNATURE.first()
}

fn checksum(body: &[u8]) -> [u8; 8] {
    XxHash64::oneshot(0, body).to_le_bytes()
}

pub fn write(stored: &Stored) -> Vec<u8> {
    let body = rmp_serde::to_vec_named(stored).expect("MessagePack can hold any model");
    let length = body.len() as u64;
    [SIGNATURE, &FORMAT_VERSION.to_le_bytes(), &length.to_le_bytes(), &checksum(&body), &body].concat()
}

pub fn read(bytes: &[u8]) -> Result<Stored> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(body(bytes)?);
    reader.set_max_depth(MAX_NESTING);
    Stored::deserialize(&mut reader).map_err(unusable)
}

/// What follows the header, if the header vouches for it.
fn body(bytes: &[u8]) -> Result<&[u8]> {
    let cut_short = || unusable("the file is cut short, within its header");
    let rest = match bytes.strip_prefix(SIGNATURE) {
        Some(rest) => rest,
        None if SIGNATURE.starts_with(bytes) => return Err(cut_short()),
        None if bytes.starts_with(SIGNATURE.trim_ascii_end()) => {
            return Err(unusable(
                "its line ends were changed, as happens to a binary file that is copied as text",
            ));
        }
        None => return Err(unusable(FOREIGN)),
    };
    let (version, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    check_version(u32::from_le_bytes(*version))?;
    let (length, rest) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (expected, body) = rest.split_first_chunk().ok_or_else(cut_short)?;
    let (found, length) = (body.len() as u64, u64::from_le_bytes(*length));
    match found.cmp(&length) {
        Ordering::Less => {
            Err(unusable(format!("the file is cut short: {} bytes are missing", length - found)))
        }
        Ordering::Greater => Err(unusable(format!("the file has {} bytes after its end", found - length))),
        Ordering::Equal if checksum(body) == *expected => Ok(body),
        Ordering::Equal => Err(unusable("the file is damaged: its checksum is wrong")),
    }
}
