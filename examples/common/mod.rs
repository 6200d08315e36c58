//! The table that an example runs on.

use lossmith::{Dataset, files};

/// The table that the arguments `FILE TARGET` name, or without arguments a generated one.
pub fn table(generate: impl FnOnce() -> Dataset<'static>) -> anyhow::Result<Dataset<'static>> {
    match &std::env::args().collect::<Vec<_>>()[1..] {
        [] => Ok(generate()),
        [file, target] => Ok(files::read(file, target)?),
        _ => anyhow::bail!("give no arguments, or a file and its target column"),
    }
}
