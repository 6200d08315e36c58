//! The rows that a tree is grown on, and their division between two children.

use std::hint::select_unpredictable;

use super::split::Test;
use crate::bins::BinColumn;

/// A gradient and a curvature as fixed-point integers in one word, so that one addition adds both, and sums
/// do not depend on their order. Sums of magnitudes stay below 2³¹.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Pair(pub u64);

impl Pair {
    #[inline(always)]
    pub fn new(gradient: i32, curvature: i32) -> Self {
        Self((i64::from(gradient) << 32).wrapping_add(curvature.into()) as u64)
    }

    pub fn gradient(self) -> f64 {
        (self.0.wrapping_add(1 << 31) as i64 >> 32) as f64
    }

    pub fn curvature(self) -> f64 {
        (self.0 as i32).into()
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

/// A row of the table with its sums. They move together, so that a node reads its pairs in order.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(4))]
pub(super) struct Entry {
    pub pair: Pair,
    pub row: u32,
}

/// A node's rows within one stretch of the table, and as much room again to divide them into.
pub(super) struct Segment<'a> {
    pub entries: &'a mut [Entry],
    pub spare: &'a mut [Entry],
}

impl<'a> Segment<'a> {
    /// The rows that go left and those that go right.
    pub fn divide(self, column: BinColumn, test: &Test) -> (Self, Self) {
        let Self { entries, spare } = self;
        let left = match *test {
            Test::Threshold { bin, missing_left } if !column.wide => {
                let shift = u8::from(!missing_left);
                let limit = bin as u8 - shift;
                partition(entries, spare, |row| column.bytes[row].wrapping_sub(shift) <= limit)
            }
            _ => partition(entries, spare, |row| test.goes_left(column.get(row))),
        };
        let ((left, right), (left_spare, right_spare)) =
            (spare.split_at_mut(left), entries.split_at_mut(left));
        (Self { entries: left, spare: left_spare }, Self { entries: right, spare: right_spare })
    }
}

/// Fills `out` from both ends without a branch. Each side stays in order of rows, rising or falling.
#[inline(always)]
fn partition(entries: &[Entry], out: &mut [Entry], goes_left: impl Fn(usize) -> bool) -> usize {
    let mut left = 0;
    for (entry, unplaced) in entries.iter().zip((0..entries.len()).rev()) {
        let goes_left = goes_left(entry.row as usize);
        out[left + select_unpredictable(goes_left, 0, unplaced)] = *entry;
        left += usize::from(goes_left);
    }
    left
}
