//! Copies some rows of a column.

use std::cell::OnceCell;
use std::sync::Arc;

use crate::{Column, ExternalColumn, Numbers, SparseColumn};

/// The rows to copy, in any order and with any repeats. They must be in range.
pub(crate) struct Chosen<'r> {
    pub rows: &'r [usize],
    /// The places in `rows`, in the order of the rows. All sparse columns of a table share it.
    places_by_row: OnceCell<Vec<u32>>,
    /// The first external column, and its copy. The others of a table share that copy's list of rows.
    first_external: OnceCell<[ExternalColumn; 2]>,
}

impl<'r> Chosen<'r> {
    pub fn new(rows: &'r [usize]) -> Self {
        Self { rows, places_by_row: OnceCell::new(), first_external: OnceCell::new() }
    }

    pub fn copy(&self, column: &Column) -> Column<'static> {
        match column {
            Column::F32(values) => self.numbers(values).into(),
            Column::F64(values) => self.numbers(values).into(),
            Column::LargeIntegers { values, identities } => Column::LargeIntegers {
                values: Numbers::Owned(self.numbers(values)),
                identities: self.rows.iter().map(|&row| identities[row]).collect(),
            },
            Column::Text { codes, levels } => {
                Column::Text { codes: codes.take(self.rows), levels: levels.to_vec().into() }
            }
            Column::External(column) => Column::External(self.external(column)),
            Column::Sparse(column) => {
                let (rows, values) = column.listed();
                let copies = |(&row, &value): (&u32, &f64)| {
                    self.places_of(row as usize).map(move |place| (place, value))
                };
                let mut entries: Vec<(u32, f64)> = rows.iter().zip(values.iter()).flat_map(copies).collect();
                entries.sort_unstable_by_key(|&(place, _)| place);
                Column::Sparse(SparseColumn::new(self.rows.len(), entries.into_iter().unzip()))
            }
        }
    }

    fn numbers<T: Copy>(&self, values: &Numbers<T>) -> Vec<T> {
        let values = values.view();
        self.rows.iter().map(|&row| values[row]).collect()
    }

    /// The numbers stay where they are.
    fn external(&self, column: &ExternalColumn) -> ExternalColumn {
        let copy = || column.with_rows(self.rows.iter().map(|&row| column.source_row(row) as u32).collect());
        let [first, first_copy] = self.first_external.get_or_init(|| [column.clone(), copy()]);
        match first_copy.rows().filter(|_| first.rows().map(Arc::as_ptr) == column.rows().map(Arc::as_ptr)) {
            Some(rows) => column.with_rows(rows.clone()),
            None => copy(),
        }
    }

    /// Where the copies of a row go.
    fn places_of(&self, row: usize) -> impl Iterator<Item = u32> {
        let row_at = |place: u32| self.rows[place as usize];
        let places = self.places_by_row.get_or_init(|| {
            let mut places: Vec<u32> = (0..self.rows.len() as u32).collect();
            places.sort_unstable_by_key(|&place| row_at(place));
            places
        });
        let first = places.partition_point(|&place| row_at(place) < row);
        places[first..].iter().copied().take_while(move |&place| row_at(place) == row)
    }
}
