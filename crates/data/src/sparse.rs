//! Sparse matrices. Training reads them by column, and prediction by row.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use lossmith_base::{Error, Result};

use crate::features::check_row_limit;
use crate::{Column, Features};

/// One column of a sparse matrix.
#[derive(Clone, Debug)]
pub struct SparseColumn<'a> {
    matrix: Arc<Matrix<'a>>,
    index: usize,
}

/// A matrix that has its rows, its columns, or both.
#[derive(Debug)]
struct Matrix<'a> {
    len: usize,
    by_row: Option<CompressedRows<'a>>,
    /// Made from the rows when a column is first asked for.
    by_column: OnceLock<Vec<Listed>>,
}

/// The listed rows of one column, rising, and their values.
type Listed = (Vec<u32>, Vec<f64>);

/// Compressed sparse rows, within each of which the columns rise.
#[derive(Debug)]
pub(crate) struct CompressedRows<'a> {
    pub width: usize,
    starts: Vec<usize>,
    pub indices: Cow<'a, [u32]>,
    pub values: SparseValues<'a>,
}

/// The listed values of a sparse matrix.
#[derive(Clone, Copy, Debug)]
pub enum SparseValues<'a> {
    /// In single precision.
    F32(&'a [f32]),
    /// In double precision.
    F64(&'a [f64]),
}

impl<'a> SparseColumn<'a> {
    /// A column of so many rows that is a matrix of its own.
    pub(crate) fn new(len: usize, listed: Listed) -> Self {
        Self { matrix: Arc::new(Matrix { len, by_row: None, by_column: vec![listed].into() }), index: 0 }
    }

    pub(crate) fn len(&self) -> usize {
        self.matrix.len
    }

    /// The listed rows, rising, and their values.
    pub fn listed(&self) -> (&[u32], &[f64]) {
        let transposed = || self.matrix.by_row.as_ref().and_then(|rows| rows.transposed().ok());
        let columns = self.matrix.by_column.get_or_init(|| transposed().expect("the rows have been checked"));
        (&columns[self.index].0, &columns[self.index].1)
    }

    /// The matrix by rows, and this column's position in it.
    pub(crate) fn in_rows(&self) -> Option<(&CompressedRows<'a>, usize)> {
        Some((self.matrix.by_row.as_ref()?, self.index))
    }

    /// One row's number. This alone does not make the matrix's columns.
    pub(crate) fn get(&self, row: usize) -> f64 {
        let Some(rows) = &self.matrix.by_row else {
            let (rows, values) = self.listed();
            return rows.binary_search(&(row as u32)).map_or(0.0, |at| values[at]);
        };
        let entries = rows.entries(row..row + 1);
        match (rows.indices[entries.clone()].binary_search(&(self.index as u32)), rows.values) {
            (Ok(at), SparseValues::F32(values)) => values[entries][at].into(),
            (Ok(at), SparseValues::F64(values)) => values[entries][at],
            (Err(_), _) => 0.0,
        }
    }
}

impl CompressedRows<'_> {
    /// The positions of these rows' entries.
    pub fn entries(&self, rows: Range<usize>) -> Range<usize> {
        self.starts[rows.start]..self.starts[rows.end]
    }

    /// Whether the rows share out all entries, and each row's columns rise and are in range.
    fn is_canonical(&self) -> bool {
        let (starts, indices) = (&self.starts, &self.indices[..]);
        let count = match self.values {
            SparseValues::F32(values) => values.len(),
            SparseValues::F64(values) => values.len(),
        };
        if !starts.is_sorted()
            || (starts.first(), starts.last(), indices.len()) != (Some(&0), Some(&count), count)
        {
            return false;
        }
        // Columns may fall only where a row begins. Counting the falls needs no loop for each row.
        let falls =
            indices.iter().zip(indices.iter().skip(1)).filter(|(before, next)| next <= before).count();
        let begins_with_fall =
            |row: &&[usize]| (1..row[1]).contains(&row[0]) && indices[row[0]] <= indices[row[0] - 1];
        falls == starts.windows(2).filter(begins_with_fall).count()
            && (indices.iter().fold(0, |most, &index| index.max(most)) as usize) < self.width
    }

    fn transposed(&self) -> Result<Vec<Listed>> {
        match self.values {
            SparseValues::F32(values) => transpose(self.width, &self.starts, &self.indices, values),
            SparseValues::F64(values) => transpose(self.width, &self.starts, &self.indices, values),
        }
    }
}

impl<'a> Features<'a> {
    /// A sparse matrix in compressed rows. Entries that are not listed are zero, and repeated ones add up.
    pub fn from_csr<I, T>(width: usize, starts: &[I], indices: &[I], values: &[T]) -> Result<Self>
    where
        I: Copy + TryInto<usize>,
        T: Copy + Into<f64>,
    {
        let len = starts.len().saturating_sub(1);
        check_row_limit(len)?;
        let by_column = transpose(width, starts, indices, values)?.into();
        Ok(Self::from_matrix(width, Matrix { len, by_row: None, by_column }))
    }

    /// The same without a copy, where each row's columns rise. Prediction then reads the rows as they are, which is
    /// several times as fast.
    pub fn from_csr_in_place<I: Copy + TryInto<usize>>(
        width: usize,
        starts: &[I],
        indices: impl Into<Cow<'a, [u32]>>,
        values: SparseValues<'a>,
    ) -> Result<Self> {
        let len = starts.len().saturating_sub(1);
        check_row_limit(len)?;
        let starts = starts.iter().map(|&start| start.try_into().unwrap_or(usize::MAX)).collect();
        let rows = CompressedRows { width, starts, indices: indices.into(), values };
        let matrix = match rows.is_canonical() {
            true => Matrix { len, by_row: Some(rows), by_column: OnceLock::new() },
            false => Matrix { len, by_row: None, by_column: rows.transposed()?.into() },
        };
        Ok(Self::from_matrix(width, matrix))
    }

    fn from_matrix(width: usize, matrix: Matrix<'a>) -> Self {
        let matrix = Arc::new(matrix);
        let column = |index| Column::Sparse(SparseColumn { matrix: matrix.clone(), index });
        Self::from_columns(matrix.len, (0..width).map(column).collect())
    }
}

fn transpose<T: Copy + Into<f64>>(
    width: usize,
    starts: &[impl Copy + TryInto<usize>],
    indices: &[impl Copy + TryInto<usize>],
    values: &[T],
) -> Result<Vec<Listed>> {
    let mut counts = vec![0; width];
    for &column in indices {
        *counts.get_mut(position(column)?).ok_or_else(broken)? += 1;
    }
    let mut lists: Vec<Listed> =
        counts.into_iter().map(|count| (Vec::with_capacity(count), Vec::with_capacity(count))).collect();
    for (row, ends) in starts.windows(2).enumerate() {
        let range = position(ends[0])?..position(ends[1])?;
        let (indices, values) = indices.get(range.clone()).zip(values.get(range)).ok_or_else(broken)?;
        let mut unseen_from = 0;
        for (&column, &value) in indices.iter().zip(values) {
            let column = position(column)?;
            let (rows, values) = lists.get_mut(column).ok_or_else(broken)?;
            // While a row's columns rise, none can be a repeat, and the lists need not be read.
            if column < unseen_from && rows.last() == Some(&(row as u32)) {
                values[rows.len() - 1] += value.into();
            } else {
                rows.push(row as u32);
                values.push(value.into());
            }
            unseen_from = unseen_from.max(column + 1);
        }
    }
    Ok(lists)
}

fn position(index: impl TryInto<usize>) -> Result<usize> {
    index.try_into().map_err(|_| broken())
}

fn broken() -> Error {
    Error::Data("the sparse matrix has an index out of range".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells(features: Result<Features>) -> Option<Vec<Vec<f64>>> {
        let both_ways = |column: &Column| {
            let by_row: Vec<f64> = (0..column.len()).map(|row| column.get(row)).collect();
            assert_eq!(by_row, *column.numbers());
            by_row
        };
        Some(features.ok()?.into_columns().iter().map(both_ways).collect())
    }

    #[test]
    fn a_matrix_in_place_has_the_cells_or_the_error_of_a_copied_one() {
        let values = [1.0, 2.0, 4.0, 8.0];
        let all_starts: [&[u32]; 7] =
            [&[0, 2, 2, 4], &[0, 1, 4, 4], &[0, 0, 4], &[1, 2, 3], &[0, 3, 2, 4], &[0, 2, 5], &[]];
        for starts in all_starts {
            for digits in 0..256 {
                let indices = [0, 2, 4, 6].map(|shift| digits >> shift & 3);
                let in_place = Features::from_csr_in_place(3, starts, &indices, SparseValues::F64(&values));
                assert_eq!(cells(in_place), cells(Features::from_csr(3, starts, &indices, &values)));
            }
        }
    }
}
