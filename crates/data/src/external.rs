//! Columns of numbers that are not in memory. Trees need them only to make bins, and to predict.

use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

/// The most rows that are read in one go for the sake of some of them.
const WINDOW: usize = 4096;

/// Gives the numbers of an [`ExternalColumn`]. Each call may cost as much as reading a file does.
pub trait NumberSource: Debug + RefUnwindSafe + Send + Sync {
    /// Fills `out` with the numbers of the rows from `first` on.
    fn read(&self, first: usize, out: &mut [f64]);
}

/// Numbers that are fetched whenever they are needed.
#[derive(Clone, Debug)]
pub struct ExternalColumn {
    source: Arc<dyn NumberSource>,
    len: usize,
    /// The source's rows that the column has, if not all.
    rows: Option<Arc<[u32]>>,
}

impl ExternalColumn {
    /// The first `len` numbers of a source.
    pub fn new(source: impl NumberSource + 'static, len: usize) -> Self {
        Self { source: Arc::new(source), len, rows: None }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// The source's rows that the column has, if not all.
    pub(crate) fn rows(&self) -> Option<&Arc<[u32]>> {
        self.rows.as_ref()
    }

    pub(crate) fn source_row(&self, row: usize) -> usize {
        self.rows.as_ref().map_or(row, |rows| rows[row] as usize)
    }

    /// The column of these rows of the source.
    pub(crate) fn with_rows(&self, rows: Arc<[u32]>) -> Self {
        Self { source: self.source.clone(), len: rows.len(), rows: Some(rows) }
    }

    /// Fills `out` with the numbers of the rows from `first` on.
    pub(crate) fn read(&self, first: usize, out: &mut [f64]) {
        match self.rows {
            Some(_) => self.gather(|at| first + at, out),
            None => self.source.read(first, out),
        }
    }

    /// Writes the number of `row(i)` to `out[i]`. Rows that rise and lie close together take one read.
    pub(crate) fn gather(&self, row: impl Fn(usize) -> usize, out: &mut [f64]) {
        let (row, mut window, mut done) = (|at: usize| self.source_row(row(at)), Vec::new(), 0);
        while done < out.len() {
            let first = row(done);
            let is_near = |&at: &usize| (row(at - 1)..first + WINDOW).contains(&row(at));
            let end = (done + 1..out.len()).find(|at| !is_near(at)).unwrap_or(out.len());
            window.resize(row(end - 1) + 1 - first, 0.0);
            self.source.read(first, &mut window);
            (done..end).for_each(|at| out[at] = window[row(at) - first]);
            done = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;
    use crate::take::Chosen;

    #[derive(Debug)]
    struct RowNumbers;

    impl NumberSource for RowNumbers {
        fn read(&self, first: usize, out: &mut [f64]) {
            out.iter_mut().zip(first..).for_each(|(out, row)| *out = row as f64);
        }
    }

    #[test]
    fn rows_that_are_taken_twice_in_any_order_keep_their_numbers() {
        let whole = Column::External(ExternalColumn::new(RowNumbers, 20_000));
        let once = Chosen::new(&[0, 1, 1, 4095, 4096, 19_999, 7, 8, 3]).copy(&whole);
        assert_eq!(*once.numbers(), [0.0, 1.0, 1.0, 4095.0, 4096.0, 19_999.0, 7.0, 8.0, 3.0]);
        // The same rows of two columns that have different rows of their sources.
        let again = Chosen::new(&[8, 3, 5]);
        assert_eq!(*again.copy(&once).numbers(), [3.0, 4095.0, 19_999.0]);
        assert_eq!(*again.copy(&whole).numbers(), [8.0, 3.0, 5.0]);
        assert_eq!(once.get(4), 4096.0);
    }
}
