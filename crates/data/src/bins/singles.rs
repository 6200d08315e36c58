//! Reads columns in single precision, which is all that most edges need.
//!
//! In a row-major table, eight neighbouring columns are read in one pass and turned round in registers.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x4};
use lossmith_base::simd::prefetch;
use ndarray::ArrayView1;

use super::feature::STRETCH;
use crate::{Aligned, Column};

const NEIGHBOURS: usize = 8;
/// How many bytes further along each row are asked for.
const AHEAD: usize = 128;

/// One stretch of rows of the columns that were read last.
#[repr(align(64))]
pub(super) struct Singles {
    values: [[f32; STRETCH]; NEIGHBOURS],
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Singles {
    pub fn new() -> Self {
        Self { values: [[0.0; STRETCH]; NEIGHBOURS], rows: 0..0, columns: 0..0 }
    }

    /// The values of `sources[at]` in `rows`, followed by any numbers. Every call must be given the same `sources`.
    pub fn read(&mut self, sources: &[Aligned], at: usize, rows: Range<usize>) -> &[f32; STRETCH] {
        if self.rows != rows || !self.columns.contains(&at) {
            self.read_at(lossmith_base::simd::level(), sources, at, rows.clone());
        }
        if self.columns.len() == NEIGHBOURS {
            prefetch_share::<f32>(&sources[at], at, &rows);
            prefetch_share::<f64>(&sources[at], at, &rows);
        }
        &self.values[at - self.columns.start]
    }

    fn read_at(&mut self, level: Level, sources: &[Aligned], at: usize, rows: Range<usize>) {
        let first = at.min(sources.len().saturating_sub(NEIGHBOURS));
        (self.rows, self.columns) = (rows.clone(), first..first + NEIGHBOURS);
        let out = &mut self.values;
        if let Some(views) = neighbours::<f32>(&sources[first..]) {
            dispatch!(level, simd => turn(simd, &views, rows, out));
        } else if let Some(views) = neighbours::<f64>(&sources[first..]) {
            dispatch!(level, simd => turn(simd, &views, rows, out));
        } else {
            self.columns = at..at + 1;
            dispatch!(level, _simd => read_one(&sources[at], rows, &mut out[0]));
        }
    }
}

trait Float: Copy {
    fn view<'a>(source: &'a Aligned) -> Option<ArrayView1<'a, Self>>;
    fn single(self) -> f32;
}

macro_rules! floats {
    ($($number:ty => $variant:ident),*) => {$(
        impl Float for $number {
            fn view<'a>(source: &'a Aligned) -> Option<ArrayView1<'a, Self>> {
                if let Column::$variant(values) = source.as_given()? { Some(values.view()) } else { None }
            }

            #[inline(always)]
            fn single(self) -> f32 {
                self as f32
            }
        }
    )*};
}

floats!(f32 => F32, f64 => F64);

/// The first of eight columns whose values lie side by side in every row.
struct Neighbours<'a, T>(ArrayView1<'a, T>);

fn neighbours<'a, T: Float>(sources: &'a [Aligned]) -> Option<Neighbours<'a, T>> {
    let first = T::view(sources.first()?)
        .filter(|first| first.len() > 1 && first.strides()[0] >= NEIGHBOURS as isize)?;
    let follows = |(place, source): (usize, &Aligned)| {
        T::view(source).is_some_and(|view| {
            view.as_ptr() == first.as_ptr().wrapping_add(place)
                && (view.len(), view.strides()) == (first.len(), first.strides())
        })
    };
    sources.get(..NEIGHBOURS)?.iter().enumerate().all(follows).then_some(Neighbours(first))
}

/// Passes stride through the rows, which memory is slow at. So each column asks for its share of the rows after these,
/// in the order of the addresses, and they arrive while the caller works on it.
fn prefetch_share<T: Float>(source: &Aligned, position: usize, rows: &Range<usize>) {
    let Some(column) = T::view(source) else { return };
    let next_row =
        column.as_ptr().wrapping_sub(position).wrapping_add(rows.end * column.strides()[0] as usize);
    let share = next_row.wrapping_add(position * rows.len());
    (0..rows.len()).step_by(64 / size_of::<T>()).for_each(|cell| prefetch(share.wrapping_add(cell)));
}

#[inline(always)]
fn turn<S: Simd, T: Float>(
    simd: S,
    Neighbours(first): &Neighbours<T>,
    rows: Range<usize>,
    out: &mut [[f32; STRETCH]; NEIGHBOURS],
) {
    assert!(rows.end <= first.len() && rows.len() <= STRETCH);
    let stride = first.strides()[0] as usize;
    for at in (0..rows.len()).step_by(4) {
        // Squares of four need no shuffle across the halves of a vector, which most processors are slow at.
        let [mut lefts, mut rights] = [[f32x4::splat(simd, 0.0); 4]; 2];
        for line in 0..4 {
            let row = (rows.start + at + line).min(rows.end - 1);
            let start = first.as_ptr().wrapping_add(row * stride);
            debug_assert!(first.get(row).is_some_and(|value| std::ptr::eq(value, start)));
            prefetch(start.wrapping_byte_add(AHEAD));
            // SAFETY: these are one row's values of the eight borrowed columns. They interleave, and so lie in one
            // allocation.
            let [left, right] = unsafe { &*start.cast::<[[T; 4]; 2]>() };
            (lefts[line], rights[line]) =
                (f32x4::load_array(simd, left.map(T::single)), f32x4::load_array(simd, right.map(T::single)));
        }
        for ([a, b, c, d], out) in [lefts, rights].into_iter().zip(out.as_chunks_mut::<4>().0) {
            let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
            let ((first, second), (third, fourth)) = (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
            for (column, out) in [first, second, third, fourth].iter().zip(out) {
                column.store_slice(&mut out[at..][..4]);
            }
        }
    }
}

#[inline(always)]
fn read_one(source: &Aligned, rows: Range<usize>, out: &mut [f32; STRETCH]) {
    #[inline(always)]
    fn narrow<T: Float>(values: ArrayView1<T>, rows: Range<usize>, out: &mut [f32]) {
        match values.as_slice() {
            Some(values) => out.iter_mut().zip(&values[rows]).for_each(|(out, value)| *out = value.single()),
            None => out.iter_mut().zip(rows).for_each(|(out, row)| *out = values[row].single()),
        }
    }
    if let Some(values) = f32::view(source) {
        narrow(values, rows, out);
    } else if let Some(values) = f64::view(source) {
        narrow(values, rows, out);
    } else {
        let values = &mut [0.0; STRETCH][..rows.len()];
        source.read(rows, values);
        narrow(ArrayView1::from(&*values), 0..values.len(), out);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, ArrayView2, s};

    use super::*;
    use crate::{Cell, Features, Schema};

    fn check<T: Float + Cell>(table: ArrayView2<T>) {
        let features = Features::from(table);
        let sources = Schema::select(&features, &[], &[]).align(&features).unwrap();
        for (level, at) in lossmith_base::simd::all_levels()
            .iter()
            .flat_map(|level| (0..table.ncols()).map(move |at| (level, at)))
        {
            for rows in [0..1, 3..3 + STRETCH.min(table.nrows() - 3), table.nrows() - 13..table.nrows()] {
                let mut singles = Singles::new();
                singles.read_at(*level, &sources, at, rows.clone());
                let expected: Vec<f32> = rows.clone().map(|row| table[[row, at]].single()).collect();
                assert_eq!(singles.read(&sources, at, rows)[..expected.len()], expected);
            }
        }
    }

    #[test]
    fn every_layout_and_instruction_set_reads_the_right_values() {
        let doubles = Array2::from_shape_fn((300, 21), |(row, column)| (100 * row + column) as f64 + 0.1);
        let singles = doubles.mapv(|value| value as f32);
        for part in [
            s![.., ..],
            s![.., ..7],
            s![.., 2..10],
            s![..;2, 1..],
            s![..;-1, ..],
            s![.., ..;2],
            s![.., ..;-1],
        ] {
            check(doubles.slice(part));
            check(singles.slice(part));
        }
        check(singles.t());
    }
}
