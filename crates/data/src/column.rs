use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use lossmith_base::threads::{BLOCK, pieces};
use ndarray::{ArrayBase, ArrayView1, Ix1, ViewRepr, s};

use crate::{Codes, ExternalColumn, SparseColumn};

/// Numbers that are borrowed at any stride, or owned. ndarray's `CowArray` is the same, but its lifetime cannot shrink.
#[derive(Clone, Debug)]
pub enum Numbers<'a, T> {
    /// An [`ArrayView1`], spelled out because that alias fixes the lifetime too.
    Borrowed(ArrayBase<ViewRepr<&'a T>, Ix1, T>),
    /// A list.
    Owned(Vec<T>),
}

impl<T> Numbers<'_, T> {
    /// The numbers.
    #[inline]
    pub fn view(&self) -> ArrayView1<'_, T> {
        match self {
            Self::Borrowed(view) => view.view(),
            Self::Owned(list) => list.into(),
        }
    }
}

/// One column of a table. Views of any stride are read in place. NaN is a missing number.
///
/// `into` makes one from a list of any [`Cell`](crate::Cell).
#[derive(Clone, Debug)]
pub enum Column<'a> {
    /// Single-precision numbers.
    F32(Numbers<'a, f32>),
    /// Double-precision numbers.
    F64(Numbers<'a, f64>),
    /// Integers of which some are too large for `f64` to tell apart, as hashes are. They can still name groups.
    #[non_exhaustive]
    LargeIntegers {
        /// The nearest numbers.
        values: Numbers<'a, f64>,
        /// Numbers that are equal where the integers are.
        identities: Cow<'a, [f64]>,
    },
    /// Categories.
    Text {
        /// Each row's position in `levels`. Any code past its end is missing.
        codes: Codes<'a>,
        /// The names.
        levels: Cow<'a, [String]>,
    },
    /// Numbers that are zero except in the listed rows; see [`Features::from_csr`](super::Features::from_csr).
    Sparse(SparseColumn<'a>),
    /// Numbers that are not in memory.
    External(ExternalColumn),
}

impl Column<'_> {
    /// Categories from each row's text. `None` is missing.
    pub fn from_text<S: AsRef<str>>(cells: impl IntoIterator<Item = Option<S>>) -> Column<'static> {
        let mut levels: Vec<String> = Vec::new();
        let mut known: HashMap<String, u32> = HashMap::new();
        let mut code = |text: &str| {
            known.get(text).copied().unwrap_or_else(|| {
                known.insert(text.to_owned(), levels.len() as u32);
                levels.push(text.to_owned());
                levels.len() as u32 - 1
            })
        };
        let codes: Vec<u32> =
            cells.into_iter().map(|cell| cell.map_or(u32::MAX, |text| code(text.as_ref()))).collect();
        Column::Text { codes: codes.into(), levels: levels.into() }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::F32(values) => values.view().len(),
            Self::F64(values) | Self::LargeIntegers { values, .. } => values.view().len(),
            Self::Text { codes, .. } => codes.len(),
            Self::Sparse(column) => column.len(),
            Self::External(column) => column.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the categories, if the column is text.
    pub fn levels(&self) -> Option<&[String]> {
        match self {
            Self::Text { levels, .. } => Some(levels),
            _ => None,
        }
    }

    /// Whether any row is not missing.
    pub fn has_value(&self) -> bool {
        let mut values = [0.0; BLOCK];
        pieces(0..self.len(), BLOCK).any(|rows| {
            let values = &mut values[..rows.len()];
            self.read(rows, values);
            values.iter().any(|value| !value.is_nan())
        })
    }

    /// The levels that occur, with the number of rows at each. Numbers have none.
    pub(crate) fn level_counts(&self) -> impl Iterator<Item = (&String, usize)> {
        let counts = match self {
            Self::Text { codes, levels } => codes.counts(levels.len()),
            _ => Vec::new(),
        };
        self.levels().unwrap_or_default().iter().zip(counts).filter(|(_, count)| *count > 0)
    }

    /// The same column, borrowed.
    pub fn view(&self) -> Column<'_> {
        match self {
            Self::F32(values) => values.view().into(),
            Self::F64(values) => values.view().into(),
            Self::LargeIntegers { values, identities } => Column::LargeIntegers {
                values: Numbers::Borrowed(values.view()),
                identities: identities[..].into(),
            },
            Self::Text { codes, levels } => Column::Text { codes: codes.view(), levels: levels[..].into() },
            Self::Sparse(column) => Column::Sparse(column.clone()),
            Self::External(column) => Column::External(column.clone()),
        }
    }

    /// One row's number, or the code of its category.
    pub fn get(&self, row: usize) -> f64 {
        match self {
            Self::F32(values) => values.view()[row].into(),
            Self::F64(values) | Self::LargeIntegers { values, .. } => values.view()[row],
            Self::Text { codes, levels } => codes.get(row, levels.len()),
            Self::Sparse(column) => column.get(row),
            Self::External(column) => {
                let mut value = [0.0];
                column.read(row, &mut value);
                value[0]
            }
        }
    }

    /// Writes the number, or code, of `row(i)` to `out[i]`.
    pub(crate) fn gather(&self, row: impl Fn(usize) -> usize, out: &mut [f64]) {
        fn pick<T: Copy + Into<f64>>(values: ArrayView1<T>, row: impl Fn(usize) -> usize, out: &mut [f64]) {
            out.iter_mut().enumerate().for_each(|(at, out)| *out = values[row(at)].into());
        }
        match self {
            Self::F32(values) => pick(values.view(), row, out),
            Self::F64(values) => pick(values.view(), row, out),
            Self::External(column) => column.gather(row, out),
            _ => out.iter_mut().enumerate().for_each(|(at, out)| *out = self.get(row(at))),
        }
    }

    /// Writes the numbers, or codes, of the rows in `range` to `out`.
    pub(crate) fn read(&self, range: Range<usize>, out: &mut [f64]) {
        fn widen<T: Copy + Into<f64>>(values: ArrayView1<T>, out: &mut [f64]) {
            ndarray::Zip::from(out).and(values).for_each(|out, &value| *out = value.into());
        }
        match self {
            Self::F32(values) => widen(values.view().slice_move(s![range]), out),
            Self::F64(values) | Self::LargeIntegers { values, .. } => {
                widen(values.view().slice_move(s![range]), out)
            }
            Self::Text { codes, levels } => codes.read(range, levels.len(), out),
            Self::External(column) => column.read(range.start, out),
            Self::Sparse(column) => {
                let (rows, values) = column.listed();
                out.fill(0.0);
                for at in Self::listed_within(rows, &range) {
                    out[rows[at] as usize - range.start] = values[at];
                }
            }
        }
    }

    /// All numbers, or codes, without a copy where they are contiguous `f64`.
    pub fn numbers(&self) -> Cow<'_, [f64]> {
        if let Self::F64(values) = self
            && let Some(slice) = values.view().to_slice()
        {
            return slice.into();
        }
        let mut all = vec![0.0; self.len()];
        self.read(0..self.len(), &mut all);
        all.into()
    }

    /// Numbers that are equal where the rows' values are.
    pub(crate) fn identities(&self) -> Cow<'_, [f64]> {
        if let Self::LargeIntegers { identities, .. } = self { identities[..].into() } else { self.numbers() }
    }

    /// The positions in a sparse column's lists of the rows in `range`.
    pub fn listed_within(rows: &[u32], range: &Range<usize>) -> Range<usize> {
        // Rows are mostly spread evenly, and a search that widens from there touches little memory.
        let per_row = rows.len() as f64 / rows.last().map_or(1.0, |&last| f64::from(last) + 1.0);
        let position = |bound: usize, guess: f64| {
            let is_before = |row: &u32| (*row as usize) < bound;
            let (guess, mut reach) = ((guess as usize).min(rows.len()), 8);
            loop {
                let (start, end) = (guess.saturating_sub(reach), rows.len().min(guess + reach));
                if rows[..start].last().is_none_or(is_before) && !rows.get(end).is_some_and(is_before) {
                    return start + rows[start..end].partition_point(is_before);
                }
                reach *= 2;
            }
        };
        let start = position(range.start, per_row * range.start as f64);
        start..position(range.end, start as f64 + per_row * range.len() as f64)
    }
}
