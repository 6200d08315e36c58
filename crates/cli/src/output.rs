//! Results go to standard output or a file, and messages to standard error. Neither can panic.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

/// The reader of a result has gone away.
#[derive(Debug)]
pub struct PipeClosed;

impl Display for PipeClosed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the pipe was closed")
    }
}

impl std::error::Error for PipeClosed {}

/// Writes a line to standard error. Work goes on if nobody is listening.
pub fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a result, and a line end, to standard output.
pub fn print(result: impl Display) -> Result<()> {
    Output::Stdout.write(|out| Ok(writeln!(out, "{result}")?))
}

/// Where a result goes.
pub enum Output {
    Stdout,
    File(PathBuf),
}

impl Output {
    /// The file at `path`, or standard output for `-` or no path. It is checked now, before any long work: it
    /// must be writable, and none of the command's `inputs`.
    pub fn new(path: Option<&Path>, inputs: &[&Path]) -> Result<Self> {
        let Some(path) = path.filter(|&path| path != Path::new("-")) else { return Ok(Self::Stdout) };
        let clobbers = inputs.iter().any(|input| same_file(input, path));
        ensure!(
            !clobbers,
            "cannot write {}: this command also uses that file for something else",
            path.display()
        );
        let output = Self::File(path.into());
        probe(path).map_err(|cause| output.failure(cause))?;
        Ok(output)
    }

    /// Lets `write` produce the result. A file is replaced only once the new one is whole and on the disk.
    pub fn write(&self, write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>) -> Result<()> {
        let written = match self {
            Self::Stdout => write(&mut io::stdout()).and_then(|()| Ok(io::stdout().flush()?)),
            Self::File(path) => lossmith_booster::write_atomically(path, |file| write(file)),
        };
        written.map_err(|error| error.downcast().map_or_else(|other| other, |cause| self.failure(cause)))
    }

    fn failure(&self, cause: io::Error) -> anyhow::Error {
        match cause.kind() {
            ErrorKind::BrokenPipe => PipeClosed.into(),
            _ => anyhow!("cannot write {self}: {cause}"),
        }
    }
}

impl Display for Output {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stdout => out.write_str("standard output"),
            Self::File(path) => path.display().fmt(out),
        }
    }
}

/// Whether a drawing is wanted as an HTML page, and not as SVG.
pub fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("html"))
}

fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

fn same_file(a: &Path, b: &Path) -> bool {
    matches!((resolved(a), resolved(b)), (Ok(a), Ok(b)) if a == b)
}

/// Tries what writing will need, and leaves nothing behind.
fn probe(path: &Path) -> io::Result<()> {
    match path.metadata() {
        Ok(existing) if existing.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Ok(existing) if !existing.is_file() => return Ok(()),
        Ok(existing) if existing.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
        _ => {}
    }
    if path.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(ErrorKind::IsADirectory.into());
    }
    let path = resolved(path)?;
    tempfile::tempfile_in(path.parent().unwrap_or(&path)).map(drop)
}
