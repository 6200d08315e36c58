//! From a row of a dataset back to its line in a file.

use std::path::Path;
use std::sync::Arc;

use super::Error;
use crate::io::{Column, Spilled, Table};

/// Where a dataset's rows stand in their file, so that an error can name the line.
#[derive(Clone, Debug)]
pub struct Lines {
    file: String,
    /// The table without its values.
    places: Arc<Table>,
    /// Each row's index in that table, where the dataset is a part of it.
    part: Option<Vec<usize>>,
    /// A column that is in a temporary file, if any is.
    spilled: Option<Arc<Spilled>>,
}

impl Lines {
    /// `table` has had its `columns` taken out.
    pub(super) fn new(path: &Path, table: Table, columns: &[Column]) -> Self {
        let file = if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
        let spilled = columns.iter().find_map(Column::spilled).cloned().map(Arc::new);
        Self { file, places: Arc::new(table), part: None, spilled }
    }

    /// The file's name.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// What the reader decided that a user should see, such as a skipped title.
    pub fn notes(&self) -> &[String] {
        self.places.notes()
    }

    /// Names the file and line in an error about these rows. Any other error stays as it is.
    pub fn locate(&self, error: crate::Error) -> Error {
        match error {
            crate::Error::Row { row, problem, .. } => Error::Unfit {
                place: format!("{}, {}", self.file, self.places.place(self.index(row))),
                problem,
            },
            crate::Error::MissingColumn { .. } => self.unfit(error.to_string()),
            other => other.into(),
        }
    }

    /// Refuses rows whose numbers were in a temporary file that has failed to give some back. Ask after using them.
    pub fn check_spilled(&self) -> Result<(), Error> {
        let failure = self.spilled.as_ref().and_then(|spilled| spilled.failure());
        failure.map_or(Ok(()), |problem| Err(self.unfit(problem.into())))
    }

    pub(super) fn unfit(&self, problem: String) -> Error {
        Error::Unfit { place: self.file.clone(), problem }
    }

    pub(super) fn take(&self, rows: &[usize]) -> Self {
        let part = Some(rows.iter().map(|&row| self.index(row)).collect());
        Self { file: self.file.clone(), places: self.places.clone(), part, spilled: self.spilled.clone() }
    }

    fn index(&self, row: usize) -> usize {
        self.part.as_ref().and_then(|part| part.get(row).copied()).unwrap_or(row)
    }
}
