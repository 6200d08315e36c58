//! A table, its sparse features, and the places of its rows.

use crate::Column;
use crate::error::{Cause, Place, Result};

/// Named columns of equal length, in file order.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) columns: Vec<Column>,
    pub(crate) sparse: Option<Sparse>,
    pub(crate) places: Places,
    pub(crate) notes: Vec<String>,
}

impl Table {
    /// The number of rows.
    pub fn n_rows(&self) -> usize {
        self.places.n_rows
    }

    /// The dense columns. Those of a libsvm file are `label` and, if it has them, `group` and `weight`.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// The column of this name, or an error that suggests the nearest name.
    pub fn column(&self, name: &str) -> Result<&Column> {
        Ok(&self.columns[self.position(name)?])
    }

    /// Takes a column out of the table, without a copy.
    pub fn remove(&mut self, name: &str) -> Result<Column> {
        Ok(self.columns.remove(self.position(name)?))
    }

    /// Takes all dense columns out of the table, which still knows the places of its rows.
    pub fn take_columns(&mut self) -> Vec<Column> {
        std::mem::take(&mut self.columns)
    }

    /// The features of a libsvm file.
    pub fn sparse(&self) -> Option<&Sparse> {
        self.sparse.as_ref()
    }

    /// Takes the features of a libsvm file out of the table.
    pub fn take_sparse(&mut self) -> Option<Sparse> {
        self.sparse.take()
    }

    /// Where the row of this index stands in the file, for messages.
    pub fn place(&self, row: usize) -> Place {
        self.places.get(row)
    }

    /// What the reader decided that a user should see, such as a skipped title.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn position(&self, name: &str) -> Result<usize> {
        let names = || self.columns.iter().map(Column::name);
        let position = names().position(|other| other == name);
        position.ok_or_else(|| Cause::no_such_column(name, &names().collect::<Vec<_>>()).into())
    }
}

/// Features as compressed sparse rows. Indices are those of the file, whether it counts from 0 or from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Sparse {
    /// Row `i` has the entries `row_starts[i]..row_starts[i + 1]`.
    pub row_starts: Vec<usize>,
    /// The column of each entry, increasing within a row.
    pub indices: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<f64>,
    /// One more than the largest index in these rows.
    pub n_columns: usize,
}

impl Default for Sparse {
    fn default() -> Self {
        Self { row_starts: vec![0], indices: Vec::new(), values: Vec::new(), n_columns: 0 }
    }
}

impl Sparse {
    /// The name that options use for the feature of this index, such as `f12`.
    pub fn name(index: usize) -> String {
        format!("f{index}")
    }

    /// The index of the feature with such a name.
    pub fn index(name: &str) -> Option<u32> {
        name.strip_prefix('f')?.parse().ok()
    }

    pub(crate) fn append(&mut self, other: &Self) {
        let offset = self.values.len();
        self.row_starts.extend(other.row_starts[1..].iter().map(|start| offset + start));
        self.indices.extend(&other.indices);
        self.values.extend(&other.values);
        self.n_columns = self.n_columns.max(other.n_columns);
    }
}

/// The line of each row. Runs of rows on consecutive lines take one entry.
#[derive(Clone, Debug, Default)]
pub(crate) struct Places {
    runs: Vec<(usize, Place)>,
    pub n_rows: usize,
}

impl Places {
    /// Adds `n_rows` consecutive rows that start at `place`.
    pub fn push(&mut self, place: Place, n_rows: usize) {
        if self.runs.last().is_none_or(|&(row, start)| advance(start, self.n_rows - row) != place) {
            self.runs.push((self.n_rows, place));
        }
        self.n_rows += n_rows;
    }

    pub fn append(&mut self, other: &Self) {
        self.runs.extend(other.runs.iter().map(|&(row, place)| (self.n_rows + row, place)));
        self.n_rows += other.n_rows;
    }

    pub fn get(&self, row: usize) -> Place {
        match self.runs[..self.runs.partition_point(|run| run.0 <= row)].last() {
            Some(&(first_row, start)) => advance(start, row - first_row),
            None => Place::Row(row as u64 + 1),
        }
    }
}

fn advance(place: Place, by: usize) -> Place {
    match place {
        Place::Line(line) => Place::Line(line + by as u64),
        Place::Row(row) => Place::Row(row + by as u64),
    }
}
