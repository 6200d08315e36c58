//! The files that LightGBM and XGBoost keep beside a libsvm file: its queries and its weights.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{GROUP, WEIGHT, rows};
use crate::builder::{ColumnBuilder, Piece};
use crate::cell::{Missing, number};
use crate::error::{Cause, Error, Result, excerpt};

/// A file that gives one more column.
pub(super) struct Companion {
    pub column: &'static str,
    extension: &'static str,
    path: PathBuf,
}

/// What a companion says of the rows.
pub(super) struct Contents {
    extension: &'static str,
    values: Values,
}

enum Values {
    /// The row after each query.
    QueryEnds(Vec<usize>),
    Weights(Vec<f64>),
}

/// `NAME.EXTENSION`, if it lies beside `NAME` or `NAME.gz`.
fn beside(path: &Path, extension: &str) -> Option<PathBuf> {
    let is_gzipped = path.extension().is_some_and(|extension| extension == "gz");
    let stems = [is_gzipped.then(|| path.with_extension("")), Some(path.to_owned())];
    let named = |stem: PathBuf| {
        let mut name = OsString::from(stem);
        name.push(format!(".{extension}"));
        PathBuf::from(name)
    };
    let exists = |path: &PathBuf| !path.metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    stems.into_iter().flatten().map(named).find(exists)
}

/// A note on a file of starting scores, which a model would then need for every prediction.
pub(super) fn unread_offsets(path: &Path) -> Option<String> {
    let found = ["init", "base_margin"].into_iter().find_map(|extension| beside(path, extension))?;
    Some(format!(
        "the starting scores in {} are not read; an offset needs a CSV or Parquet file",
        found.display()
    ))
}

impl Companion {
    pub fn queries(path: &Path) -> Option<Self> {
        Self::find(path, GROUP, "query").or_else(|| Self::find(path, GROUP, "group"))
    }

    pub fn weights(path: &Path) -> Option<Self> {
        Self::find(path, WEIGHT, "weight")
    }

    fn find(path: &Path, column: &'static str, extension: &'static str) -> Option<Self> {
        Some(Self { column, extension, path: beside(path, extension)? })
    }

    pub fn read(&self) -> Result<Contents> {
        let values = self.values().map_err(|error| Error { path: Some(self.path.clone()), ..error })?;
        Ok(Contents { extension: self.extension, values })
    }

    fn values(&self) -> Result<Values> {
        let text = std::fs::read_to_string(&self.path)?;
        let lines = rows(text.trim_start_matches('\u{feff}'));
        let fault = |offset: u64, line: &str, what: &str| {
            Cause::Libsvm(format!("{:?} is not {what}", excerpt(line))).at_line(offset + 1)
        };
        if self.column == WEIGHT {
            let weight = |(offset, line)| number::plain(line).ok_or_else(|| fault(offset, line, "a weight"));
            return lines.map(weight).collect::<Result<_>>().map(Values::Weights);
        }
        let mut end = 0_usize;
        let next_end = |(offset, line): (u64, &str)| {
            end = end.saturating_add(line.parse().map_err(|_| fault(offset, line, "the size of a query"))?);
            Ok(end)
        };
        lines.map(next_end).collect::<Result<_>>().map(Values::QueryEnds)
    }
}

impl Contents {
    /// Refuses more rows than are listed, and at the end of the libsvm file, fewer.
    pub fn check_rows(&self, found: usize, is_end: bool) -> Result<()> {
        let expected = match &self.values {
            Values::QueryEnds(ends) => ends.last().copied().unwrap_or(0),
            Values::Weights(weights) => weights.len(),
        };
        if found == expected || (found < expected && !is_end) {
            return Ok(());
        }
        let found = if found > expected { "more".to_owned() } else { found.to_string() };
        let extension = self.extension;
        Err(Cause::Libsvm(format!("its .{extension} file counts {expected} rows, but it has {found}")).into())
    }

    /// The values of these rows, which have been checked.
    pub fn piece(&self, rows: Range<usize>, column: &ColumnBuilder, missing: &Missing) -> Piece {
        let cell = |row: usize| match &self.values {
            Values::QueryEnds(ends) => ends.partition_point(|&end| end <= row).to_string(),
            Values::Weights(weights) => weights[row].to_string(),
        };
        let cells: Vec<String> = rows.map(cell).collect();
        column.parse(cells.iter().map(String::as_str), missing)
    }
}
