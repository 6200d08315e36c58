//! A table's rows, sorted into cells of equal keys.

use std::ops::Range;

use lossmith_base::order_key::to_key;
use rayon::prelude::*;

use super::rank::rows_before;
use crate::inputs::CHUNK;

/// Cells are numbered in the order of their keys.
#[derive(Clone, Debug)]
pub(super) struct Cells {
    /// The cell of each row.
    pub of_row: Vec<u32>,
    /// The rows, cell by cell, and in table order within a cell.
    pub rows: Vec<u32>,
    /// Where each cell starts in `rows`, and where the last ends.
    starts: Vec<u32>,
    /// The same for the cells that these were refined from, in cell numbers.
    parents: Vec<u32>,
}

impl Cells {
    /// One cell of all rows.
    pub fn whole(len: usize) -> Self {
        Self {
            of_row: vec![0; len],
            rows: (0..len as u32).collect(),
            starts: vec![0, len as u32],
            parents: vec![0, 1],
        }
    }

    /// Splits each cell by a further key.
    pub fn refine(&self, key: &[f64]) -> Self {
        let sorted = self.sort_within(|row| to_key(key[row]));
        let mut cells =
            Self { of_row: vec![0; key.len()], rows: Vec::new(), starts: Vec::new(), parents: Vec::new() };
        for parent in self.ranges() {
            cells.parents.push(cells.starts.len() as u32);
            for cell in sorted[parent].chunk_by(|a, b| a.0 == b.0) {
                cell.iter().for_each(|&(_, row)| cells.of_row[row as usize] = cells.starts.len() as u32);
                cells.starts.push(cells.rows.len() as u32);
                cells.rows.extend(cell.iter().map(|&(_, row)| row));
            }
        }
        cells.parents.push(cells.starts.len() as u32);
        cells.starts.push(cells.rows.len() as u32);
        cells
    }

    /// Each cell's part of `rows`.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(&self.starts)
    }

    /// The cells of each cell that these were refined from, by number.
    pub fn siblings(&self) -> impl Iterator<Item = Range<usize>> {
        ranges(&self.parents)
    }

    /// The part of `rows` that these cells take up.
    pub fn span(&self, cells: Range<usize>) -> Range<usize> {
        self.starts[cells.start] as usize..self.starts[cells.end] as usize
    }

    /// Whether each cell lies within one cell of `other`.
    pub fn lies_within(&self, other: &Self) -> bool {
        let same = |pair: &[u32]| other.of_row[pair[0] as usize] == other.of_row[pair[1] as usize];
        self.ranges().all(|cell| self.rows[cell].windows(2).all(same))
    }

    /// Replaces each row's value by the sum over its cell.
    pub fn sum(&self, values: &mut [f64]) {
        let mut sums = vec![0.0; self.starts.len() - 1];
        for (&cell, value) in self.of_row.iter().zip(values.iter()) {
            sums[cell as usize] += value;
        }
        let rows = values.par_iter_mut().zip(&self.of_row).with_min_len(4 * CHUNK);
        rows.for_each(|(value, &cell)| *value = sums[cell as usize]);
    }

    /// Replaces each row's value by its place in its cell, from 1. Rows of weight 0 take up no place.
    pub fn rank(&self, values: &mut [f64], weights: Option<&[f64]>) {
        let mut before = vec![0; values.len()];
        let cells = (self.starts.par_windows(2), self.split(&mut before)).into_par_iter();
        cells.for_each(|(bounds, before)| {
            rows_before(&self.rows[bounds[0] as usize..bounds[1] as usize], values, weights, before);
        });
        self.rows
            .iter()
            .zip(before)
            .for_each(|(&row, before)| values[row as usize] = f64::from(before) + 1.0);
    }

    /// Each cell's part of an array in the order of `rows`.
    fn split<'a, T>(&self, mut all: &'a mut [T]) -> Vec<&'a mut [T]> {
        self.ranges().filter_map(|cell| all.split_off_mut(..cell.len())).collect()
    }

    /// `rows` with their keys, and with each cell sorted by key and then by row.
    fn sort_within(&self, key: impl Fn(usize) -> u64 + Sync) -> Vec<(u64, u32)> {
        let mut keyed: Vec<_> =
            self.rows.par_iter().with_min_len(CHUNK).map(|&row| (key(row as usize), row)).collect();
        self.split(&mut keyed).into_par_iter().for_each(|cell| match cell.len() {
            0..CHUNK => cell.sort_unstable_by_key(|&(key, row)| u128::from(key) << 32 | u128::from(row)),
            _ => cell.par_sort_unstable(),
        });
        keyed
    }
}

fn ranges(starts: &[u32]) -> impl Iterator<Item = Range<usize>> {
    starts.windows(2).map(|bounds| bounds[0] as usize..bounds[1] as usize)
}
