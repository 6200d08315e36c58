//! Chunks of rows in, tables out.

use std::io::Read;
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::builder::{ColumnBuilder, Piece};
use crate::cell::{self, Style};
use crate::error::{Cause, Error, Result};
use crate::source::{Chunk, Opened};
use crate::spill::SpillFile;
use crate::table::Places;
use crate::{Column, ReadOptions, Sparse, Table, open};

/// A batch grows to about this many cells while it waits for a row that settles a column's meaning.
const MAX_WAITING_CELLS: usize = 1 << 23;

/// A table of up to this many cells is not worth a temporary file.
const MAX_UNSPILLED_CELLS: usize = 1 << 20;

/// Reads a whole file. The path `-` is standard input.
pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Table> {
    Reader::open(path, options)?.read_all()
}

/// Reads a file in constant memory, as an iterator over tables of consecutive rows.
///
/// There is at least one batch, which is empty if the file has only a header. All batches have the same
/// columns and kinds, but each has its own text levels. The first batch settles any kind that is not given.
pub struct Reader {
    file: Opened,
    path: Option<PathBuf>,
    places: Places,
    sparse: Sparse,
    n_empty_rows: usize,
    n_kept_empty_rows: usize,
    is_started: bool,
    is_done: bool,
    /// Where numbers go, once there are many.
    spill: Option<Arc<SpillFile>>,
}

impl std::fmt::Debug for Reader {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Reader")
            .field("path", &self.path)
            .field("is_done", &self.is_done)
            .finish_non_exhaustive()
    }
}

impl Reader {
    /// Opens a file and reads its header. The path `-` is standard input.
    pub fn open(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::new(std::io::stdin(), options);
        }
        match open::path(path, options) {
            Ok(file) => Ok(Self::start(file, Some(path.to_owned()))),
            Err(error) => Err(Error { path: error.path.or(Some(path.to_owned())), ..error }),
        }
    }

    /// Reads the header of a stream in any format.
    pub fn new(stream: impl Read + Send + 'static, options: &ReadOptions) -> Result<Self> {
        Ok(Self::start(open::stream(Box::new(stream), None, options)?, None))
    }

    fn start(file: Opened, path: Option<PathBuf>) -> Self {
        let (places, sparse) = Default::default();
        Self {
            file,
            path,
            places,
            sparse,
            n_empty_rows: 0,
            n_kept_empty_rows: 0,
            is_started: false,
            is_done: false,
            spill: None,
        }
    }

    /// Reads all remaining rows as one table.
    pub fn read_all(mut self) -> Result<Table> {
        self.spill = self.file.columns.iter().any(|column| column.may_spill).then(SpillFile::new).flatten();
        let mut table = self.read_until(|_| false).and_then(refuse_totals);
        if let Some(cause) = self.spill.as_ref().and_then(|file| file.failure()) {
            table = Err(std::io::Error::other(cause).into());
        }
        table.map_err(|error| Error { path: self.path, ..error })
    }

    fn read_until(&mut self, is_enough: impl Fn(&Self) -> bool) -> Result<Table> {
        while !self.is_done && !is_enough(self) {
            let chunks = self.file.source.next_chunks(&self.file.columns, &self.file.context)?;
            self.is_done = chunks.is_empty();
            self.append(chunks);
            self.settle(false)?;
            let n_cells = self.places.n_rows * self.file.columns.len();
            if let Some(file) = self.spill.as_ref().filter(|_| n_cells > MAX_UNSPILLED_CELLS) {
                self.file.columns.par_iter_mut().for_each(|column| column.spill(file));
            }
        }
        self.settle(true)?;

        let Opened { columns, context, notes, is_sparse, .. } = &mut self.file;
        if self.n_empty_rows > 0 {
            notes.push(format!("skipped {} row(s) without any value", take(&mut self.n_empty_rows)));
        }
        if let count @ 1.. = take(&mut self.n_kept_empty_rows) {
            notes.push(format!("kept {count} row(s) without any value; --skip-empty-rows leaves them out"));
        }
        Ok(Table {
            columns: columns.iter_mut().map(|column| column.take(&context.missing, notes)).collect(),
            sparse: is_sparse.then(|| take(&mut self.sparse)),
            places: take(&mut self.places),
            notes: take(notes),
        })
    }

    fn append(&mut self, chunks: Vec<Chunk>) {
        let mut by_column: Vec<Vec<Piece>> = self.file.columns.iter().map(|_| Vec::new()).collect();
        for chunk in chunks {
            self.places.append(&chunk.places);
            self.n_empty_rows += chunk.n_empty_rows;
            self.n_kept_empty_rows += chunk.n_kept_empty_rows;
            chunk.sparse.iter().for_each(|sparse| self.sparse.append(sparse));
            by_column.iter_mut().zip(chunk.pieces).for_each(|(pieces, piece)| pieces.push(piece));
        }
        (self.file.columns.par_iter_mut().zip(by_column)).for_each(|(column, pieces)| {
            column.reserve(&pieces);
            pieces.into_iter().for_each(|piece| column.push(piece));
        });
    }

    fn settle(&mut self, is_last: bool) -> Result<()> {
        let Opened { columns, context, .. } = &mut self.file;
        columns.par_iter_mut().for_each(|column| column.learn(context, is_last));
        let shared = Style {
            decimal: unanimous(columns.iter().filter_map(|column| column.style.decimal)),
            date_order: unanimous(columns.iter().filter_map(|column| column.style.date_order)),
            currency: None,
        };
        let convert = |column: &mut ColumnBuilder| column.convert(context, shared, &self.places, is_last);
        // Collected first, so that the error is the leftmost column's at any thread count.
        columns.par_iter_mut().map(convert).collect::<Vec<_>>().into_iter().collect()
    }

    fn has_batch(&self) -> bool {
        let (n_rows, columns) = (self.places.n_rows, &self.file.columns);
        let is_settled = !columns.iter().any(ColumnBuilder::needs_more_rows);
        n_rows > 0 && (is_settled || n_rows * columns.len() >= MAX_WAITING_CELLS)
    }
}

impl Iterator for Reader {
    type Item = Result<Table>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        let is_first = !std::mem::replace(&mut self.is_started, true);
        match self.read_until(Self::has_batch) {
            Ok(table) => (is_first || table.n_rows() > 0).then_some(Ok(table)),
            Err(error) => {
                self.is_done = true;
                Some(Err(Error { path: self.path.clone(), ..error }))
            }
        }
    }
}

fn unanimous<T: PartialEq>(mut votes: impl Iterator<Item = T>) -> Option<T> {
    let first = votes.next()?;
    votes.all(|vote| vote == first).then_some(first)
}

/// A last row that says "Total" and adds up a column would be trained on as a huge outlier.
fn refuse_totals(table: Table) -> Result<Table> {
    let Some(last) = table.n_rows().checked_sub(1).filter(|&last| last >= 2) else { return Ok(table) };
    let words = ["total", "totals", "grand total", "sum"];
    let says_total = |label: &str| cell::is_any_of(label.trim_end_matches(':'), &words);
    let adds_up = |numbers: &[f64]| {
        let sum: f64 = numbers[..last].iter().filter(|x| !x.is_nan()).sum();
        (sum - numbers[last]).abs() < 1e-4 * sum.abs()
    };
    let has_total = |column: &Column| match column.spilled() {
        Some(spilled) => adds_up(&spilled.to_vec()),
        None => column.numbers().is_some_and(adds_up),
    };
    let columns = || table.columns.iter();
    if columns().filter_map(|column| column.text()?.get(last)).any(says_total) && columns().any(has_total) {
        return Err(Cause::TotalsRow.at(table.place(last)));
    }
    Ok(table)
}
