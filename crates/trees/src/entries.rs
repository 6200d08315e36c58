//! The rows that a tree is grown on, and their division between two children.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};
use lossmith_base::simd::{CACHED_ROWS, prefetch};
use lossmith_base::threads::pieces;
use lossmith_data::bins::BinColumn;
use lossmith_model::route::{BinRule, KernelRule, outside};

use crate::pack::pack;

/// Rows whose bins are fetched before any of them is moved.
const RUN: usize = 256;

/// A gradient and a curvature as fixed-point integers in one word, so that one addition adds both, and sums
/// do not depend on their order. Sums of magnitudes stay below 2³¹.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct GradientPair(pub u64);

impl GradientPair {
    #[inline(always)]
    pub fn new(gradient: i32, curvature: i32) -> Self {
        Self((i64::from(gradient) << 32).wrapping_add(curvature.into()) as u64)
    }

    pub fn whole_gradient(self) -> i64 {
        self.0.wrapping_add(1 << 31) as i64 >> 32
    }

    pub fn gradient(self) -> f64 {
        self.whole_gradient() as f64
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

/// Rows of the table with their pairs. They move together, so that a node reads its pairs in order.
#[derive(Default)]
pub(crate) struct Entries<'a> {
    pub rows: &'a mut [u32],
    pub pairs: &'a mut [u64],
}

impl Entries<'_> {
    fn split_at(self, at: usize) -> (Self, Self) {
        let (rows, pairs) = (self.rows.split_at_mut(at), self.pairs.split_at_mut(at));
        (Self { rows: rows.0, pairs: pairs.0 }, Self { rows: rows.1, pairs: pairs.1 })
    }
}

/// The sums over some entries that their noise is estimated from.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Moments {
    pub rows: u64,
    /// Of the squared gradients.
    pub squares: u64,
    /// Of the squared gradients over the curvatures.
    pub ratios: u64,
}

/// Which of the [`Moments`] a tree needs. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Needs {
    Rows,
    Squares,
    Ratios,
}

impl Moments {
    pub fn of(pairs: &[u64], needs: Needs) -> Self {
        let square = |pair: u64| i64::from(GradientPair(pair).whole_gradient() as i32).pow(2);
        // Adding 2⁵² rounds to a whole number in the low bits, so that the sum does not depend on its order.
        const WHOLE: f64 = (1u64 << 52) as f64;
        let ratio = |pair: u64| {
            (f64::from(GradientPair(pair).whole_gradient() as i32).powi(2)
                / GradientPair(pair).curvature().max(1.0))
            .min(1e12)
        };
        dispatch!(lossmith_base::simd::level(), _simd => Self {
            rows: pairs.len() as u64,
            squares: if needs >= Needs::Squares { pairs.iter().fold(0, |sum: u64, &pair| sum.wrapping_add(square(pair) as u64)) } else { 0 },
            ratios: if needs == Needs::Ratios { pairs.iter().fold(0, |sum: u64, &pair| sum.wrapping_add((ratio(pair) + WHOLE).to_bits() - WHOLE.to_bits())) } else { 0 },
        })
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            rows: self.rows + other.rows,
            squares: self.squares.wrapping_add(other.squares),
            ratios: self.ratios.wrapping_add(other.ratios),
        }
    }

    fn minus(self, other: Self) -> Self {
        Self {
            rows: self.rows - other.rows,
            squares: self.squares.wrapping_sub(other.squares),
            ratios: self.ratios.wrapping_sub(other.ratios),
        }
    }
}

/// The memory of [`Entries`].
#[derive(Default)]
pub(crate) struct EntryBuffer {
    pub rows: Vec<u32>,
    pub pairs: Vec<u64>,
}

impl EntryBuffer {
    /// The first `len` entries. The buffer grows if it has fewer, and never shrinks.
    pub fn first(&mut self, len: usize) -> Entries<'_> {
        if self.rows.len() < len {
            self.rows.resize(len, 0);
            self.pairs.resize(len, 0);
        }
        Entries { rows: &mut self.rows[..len], pairs: &mut self.pairs[..len] }
    }
}

/// The memory of a [`Segment`].
#[derive(Default)]
pub(crate) struct SegmentBuffer {
    pub entries: EntryBuffer,
    spare: EntryBuffer,
}

impl SegmentBuffer {
    /// The first `len` entries.
    pub fn segment(&mut self, len: usize, needs: Needs) -> Segment<'_> {
        let entries = self.entries.first(len);
        Segment { moments: Moments::of(entries.pairs, needs), entries, spare: self.spare.first(len) }
    }
}

/// A node's rows within one stretch of the table, rising, and as much room again to divide them into.
#[derive(Default)]
pub(crate) struct Segment<'a> {
    pub entries: Entries<'a>,
    pub spare: Entries<'a>,
    pub moments: Moments,
}

impl Segment<'_> {
    pub fn len(&self) -> usize {
        self.entries.rows.len()
    }

    /// The rows that go left and those that go right.
    pub fn divide(self, column: BinColumn, rule: &BinRule, needs: Needs) -> (Self, Self) {
        let all = self.moments;
        let (mut left, mut right) = self.divide_at(lossmith_base::simd::level(), column, rule);
        let (smaller, larger) =
            if left.len() <= right.len() { (&mut left, &mut right) } else { (&mut right, &mut left) };
        smaller.moments = Moments::of(smaller.entries.pairs, needs);
        larger.moments = all.minus(smaller.moments);
        (left, right)
    }

    fn divide_at(mut self, level: Level, column: BinColumn, rule: &BinRule) -> (Self, Self) {
        let left = dispatch!(level, simd => self.partition(simd, column, rule));
        let right = self.len() - left;
        let ((left, right_spare), (right, left_spare)) =
            (self.entries.split_at(left), self.spare.split_at(right));
        let side = |entries, spare| Self { entries, spare, moments: Moments::default() };
        (side(left, left_spare), side(right, right_spare))
    }

    /// Packs the left rows at the start of `entries` and the right ones at the start of `spare`, and counts the left.
    /// Neither side is ever ahead of the reading, so whole vectors can be stored.
    #[inline(always)]
    fn partition<S: Simd>(&mut self, simd: S, column: BinColumn, rule: &BinRule) -> usize {
        let (rows, pairs) = (&mut *self.entries.rows, &mut *self.entries.pairs);
        let (right_rows, right_pairs) = (&mut *self.spare.rows, &mut *self.spare.pairs);
        assert!([pairs.len(), right_rows.len(), right_pairs.len()] == [rows.len(); 3]);
        let (mut left, mut bytes) = (0, [0u8; RUN]);
        let is_far = column.bytes.len() > CACHED_ROWS;
        for run in pieces(0..rows.len(), RUN) {
            let ByteRule { shift, limit } = fetch(simd, column, rule, &rows[run.clone()], &mut bytes);
            let whole = run.len() / 16 * 16;
            for (at, bytes) in (run.start..).step_by(16).zip(bytes[..whole].as_chunks::<16>().0) {
                // The next run's bins arrive while this one's entries move.
                if let Some(ahead) = rows.get(at + RUN..at + RUN + 16).filter(|_| is_far) {
                    ahead
                        .iter()
                        .step_by(4)
                        .for_each(|&row| prefetch(column.bytes.as_ptr().wrapping_add(row as usize)));
                }
                let bits = (u8x16::load_array_ref(simd, bytes) - shift).simd_le(limit).to_bitmask();
                // SAFETY: all four arrays have 16 entries from `at`, and `left` counts some of those before it.
                unsafe {
                    divide_sixteen::<S, S::u32s>(simd, bits, at, left, rows, right_rows);
                    divide_sixteen::<S, S::u64s>(simd, bits, at, left, pairs, right_pairs);
                }
                left += bits.count_ones() as usize;
            }
            for (at, byte) in (run.start + whole..run.end).zip(&bytes[whole..]) {
                (right_rows[at - left], right_pairs[at - left]) = (rows[at], pairs[at]);
                (rows[left], pairs[left]) = (rows[at], pairs[at]);
                left += usize::from(byte.wrapping_sub(shift) <= limit);
            }
        }
        left
    }
}

/// A row goes left if its byte less `shift` is at most `limit`.
struct ByteRule {
    shift: u8,
    limit: u8,
}

impl ByteRule {
    const ZERO_GOES_LEFT: Self = Self { shift: 0, limit: 0 };
}

/// Writes a byte for each row, and returns the rule for those bytes.
#[inline(always)]
fn fetch<S: Simd>(
    simd: S,
    column: BinColumn,
    rule: &BinRule,
    rows: &[u32],
    bytes: &mut [u8; RUN],
) -> ByteRule {
    if column.wide {
        let goes_right = |row: u32| u8::from(!rule.goes_left(column.get(row as usize)));
        bytes.iter_mut().zip(rows).for_each(|(byte, &row)| *byte = goes_right(row));
        return ByteRule::ZERO_GOES_LEFT;
    }
    assert!((rows.iter().fold(0, |last, &row| row.max(last)) as usize) < column.bytes.len());
    // A volatile read stays one plain load, where the compiler would assemble vectors byte by byte, which is slower.
    let bin_of = |row: u32| {
        debug_assert!((row as usize) < column.bytes.len());
        // SAFETY: no row is past the greatest, which is in the column.
        unsafe { column.bytes.as_ptr().add(row as usize).read_volatile() }
    };
    bytes.iter_mut().zip(rows).for_each(|(byte, &row)| *byte = bin_of(row));
    match rule.kernel_form() {
        KernelRule::AtMost { shift, limit } => ByteRule { shift: shift as u8, limit: limit as u8 },
        KernelRule::Set { of_bytes: set, .. } => {
            for bytes in bytes[..rows.len().next_multiple_of(S::u8s::LEN)].chunks_exact_mut(S::u8s::LEN) {
                outside(simd, set, S::u8s::from_slice(simd, bytes)).store_slice(bytes);
            }
            ByteRule::ZERO_GOES_LEFT
        }
    }
}

/// Of the 16 items from `at`, moves those whose bit is set to `items[left..]`, and the others to `right[at - left..]`.
///
/// # Safety
///
/// Both arrays must have 16 items from `at`, and `left` must not exceed `at`.
#[inline(always)]
unsafe fn divide_sixteen<S: Simd, V: SimdInt<S, Element: Pod>>(
    simd: S,
    bits: u64,
    at: usize,
    mut left: usize,
    items: &mut [V::Element],
    right: &mut [V::Element],
) {
    for skip in (0..16).step_by(V::LEN) {
        let (at, bits) = (at + skip, bits >> skip & ((1 << V::LEN) - 1));
        debug_assert!(left <= at && at + V::LEN <= items.len().min(right.len()));
        // SAFETY: no vector starts after `at`, and the one that starts there is within the caller's 16 items.
        unsafe {
            let vector = V::from_slice(simd, items.get_unchecked(at..at + V::LEN));
            pack(simd, vector, bits).store_slice(items.get_unchecked_mut(left..left + V::LEN));
            pack(simd, vector, bits ^ ((1 << V::LEN) - 1))
                .store_slice(right.get_unchecked_mut(at - left..at - left + V::LEN));
        }
        left += bits.count_ones() as usize;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_divides_as_a_filter_does() {
        let bytes: Vec<u8> =
            (0..4000u32).map(|at| (at * at % 251 % 7) as u8 * u8::from(at % 2 == 0 || at % 3 == 0)).collect();
        let thresholds = [false, true].map(|missing_left| BinRule::Threshold { bin: 3, missing_left });
        for rule in thresholds.into_iter().chain([BinRule::set(2000, [1, 4, 258].into_iter())]) {
            for (wide, len) in [(false, 0), (false, 15), (false, 777), (true, 600)] {
                let (column, rows): (_, Vec<u32>) =
                    (BinColumn { bytes: &bytes, wide }, (0..len).map(|at| 2 * at + at % 2).collect());
                for &level in lossmith_base::simd::all_levels() {
                    let (mut buffer, mut spare) = (
                        EntryBuffer {
                            rows: rows.clone(),
                            pairs: rows.iter().map(|&row| !u64::from(row)).collect(),
                        },
                        EntryBuffer::default(),
                    );
                    let segment = Segment {
                        entries: buffer.first(rows.len()),
                        spare: spare.first(rows.len()),
                        ..Segment::default()
                    };
                    let (left, right) = segment.divide_at(level, column, &rule);
                    for (side, is_left) in [(left, true), (right, false)] {
                        let expected =
                            rows.iter().filter(|&&row| rule.goes_left(column.get(row as usize)) == is_left);
                        assert!(
                            side.entries.rows.iter().eq(expected.clone())
                                && side.spare.rows.len() == side.len()
                        );
                        assert!(side.entries.pairs.iter().copied().eq(expected.map(|&row| !u64::from(row))));
                    }
                }
            }
        }
    }
}
