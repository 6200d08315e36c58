//! Writes files so that a failure leaves any earlier one as it was.

use std::io::Write;
use std::path::Path;

use lossmith_base::{Error, Result};

use crate::Model;

impl Model {
    /// Writes the model to a file: as JSON if the name ends in `.json`, and otherwise in the compact binary form.
    /// A failure leaves any earlier file as it was.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path.as_ref(), &self.to_bytes_for(&path))
    }

    /// What [`Model::save`] writes to a file of this name.
    pub fn to_bytes_for(&self, path: impl AsRef<Path>) -> Vec<u8> {
        let is_json = path.as_ref().to_string_lossy().to_ascii_lowercase().ends_with(".json");
        if is_json { self.to_json().into_bytes() } else { self.to_bytes() }
    }
}

/// Writes `bytes` to a file. A failure leaves any earlier file as it was.
pub fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |file| file.write_all(bytes))
        .map_err(|source| Error::File { path: path.into(), source })
}

/// Lets `write` fill a temporary file, which replaces `path` only once it is whole and on the disk.
/// A device or pipe, such as `/dev/stdout`, is written directly.
pub fn write_atomically<E: From<std::io::Error>>(
    path: &Path,
    write: impl FnOnce(&mut std::fs::File) -> Result<(), E>,
) -> Result<(), E> {
    let existing = std::fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&mut std::fs::OpenOptions::new().write(true).open(path)?);
    }
    // A link is followed, not replaced.
    let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let create = |temporary: &Path| std::fs::File::create_new(temporary);
    let mut file =
        tempfile::Builder::new().prefix(".lossmith").make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
