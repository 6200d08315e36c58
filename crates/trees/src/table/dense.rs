//! One-byte bins by row, and the kernel that adds rows to a histogram without checking each bin.
//!
//! The bound that makes this safe is established and used in this file alone.

use std::ops::Range;

use lossmith_base::memory::Slab;
use lossmith_base::simd::prefetch;
use lossmith_base::threads::{BLOCK, pieces, span_len, spans};
use rayon::prelude::*;

use super::LANES;
use crate::histogram::Line;

/// How many rows ahead their bins are asked for.
pub(crate) const LOOKAHEAD: usize = 32;

/// The bins of some features, row by row.
///
/// Byte `j` of every row is below the number of lines in `tiles[j / 8]`. [`DenseRows::new`] checks that of each byte
/// that it stores, and nothing changes afterwards.
pub(crate) struct DenseRows {
    /// `stride` bytes a row: one for each feature, and zero in spare ones. After the last row come eight zeros.
    bytes: Slab<u8>,
    features: usize,
    /// Even, and at least the number of features.
    stride: usize,
    /// For each eight features, their lines in a histogram. None is empty.
    tiles: Vec<Range<usize>>,
}

impl DenseRows {
    /// Transposes the first `rows` of `columns`.
    ///
    /// # Panics
    ///
    /// If a bin has no line in its tile.
    pub fn new(rows: usize, columns: &[&[u8]], tiles: Vec<Range<usize>>) -> Self {
        let features = columns.len();
        assert!(tiles.len() == features.div_ceil(LANES) && tiles.iter().all(|lines| !lines.is_empty()));
        // Rows of a power of two never straddle cache lines, which repays a few spare bytes.
        let rounded = features.next_power_of_two().max(2);
        let stride = if rounded - features <= 6 { rounded } else { features.next_multiple_of(2) };
        let mut bytes = Slab::zeroed(rows * stride + LANES);
        let spans = spans(rows).into_par_iter().zip(bytes.par_chunks_mut(span_len(rows) * stride));
        spans.for_each(|(span, out)| {
            for (range, out) in pieces(span, BLOCK).zip(out.chunks_mut(BLOCK * stride)) {
                for (at, column) in columns.iter().enumerate() {
                    let bins = &column[range.clone()];
                    let greatest = bins.iter().fold(0, |greatest, &bin| bin.max(greatest));
                    assert!(usize::from(greatest) < tiles[at / LANES].len(), "a bin is outside its tile");
                    out.chunks_exact_mut(stride).zip(bins).for_each(|(row, &bin)| row[at] = bin);
                }
            }
        });
        Self { bytes, features, stride, tiles }
    }

    /// Adds each row's addend to its cell of every feature.
    pub fn add(&self, rows: &[u32], addends: &[u64], lines: &mut [Line]) {
        // Two tiles fit the first-level cache, and the rows stay in the second for the next two.
        for first in (0..self.features).step_by(2 * LANES) {
            let add = match (self.features - first).div_ceil(2) {
                1 => Self::add_features::<2>,
                2 => Self::add_features::<4>,
                3 => Self::add_features::<6>,
                4 => Self::add_features::<8>,
                5 => Self::add_features::<10>,
                6 => Self::add_features::<12>,
                7 => Self::add_features::<14>,
                _ => Self::add_features::<16>,
            };
            add(self, first, rows, addends, lines);
        }
    }

    /// The same for `WIDTH` bytes of each row, from byte `first`.
    #[inline(never)]
    fn add_features<const WIDTH: usize>(
        &self,
        first: usize,
        rows: &[u32],
        addends: &[u64],
        lines: &mut [Line],
    ) {
        let (bytes, stride) = (&self.bytes[first..], self.stride);
        let tiles = [0, (WIDTH - 1) / LANES].map(|tile| &self.tiles[first / LANES + tile]);
        assert!(first.is_multiple_of(LANES) && first + WIDTH <= stride);
        assert!(tiles.iter().all(|tile| tile.end <= lines.len()));
        let lines = lines.as_mut_ptr();
        let starts = tiles.map(|tile| lines.wrapping_add(tile.start));
        for (at, (&row, &addend)) in rows.iter().zip(addends).enumerate() {
            if let Some(&ahead) = rows.get(at + LOOKAHEAD) {
                prefetch(bytes.as_ptr().wrapping_add(ahead as usize * stride + WIDTH - 1));
            }
            // Eight bins in one load, which then need not wait behind the stores.
            let words =
                bytes[row as usize * stride..][..WIDTH.next_multiple_of(LANES)].as_chunks::<LANES>().0;
            for (tile, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
                for lane in 0..LANES.min(WIDTH - tile * LANES) {
                    let bin = usize::from((word >> (8 * lane)) as u8);
                    debug_assert!(bin < tiles[tile].len());
                    // SAFETY: by this type's invariant the bin is within its tile, and the tile is within `lines`.
                    let cell = unsafe { &mut (*starts[tile].add(bin)).0[lane] };
                    *cell = cell.wrapping_add(addend);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nine features in tiles of 5 and 3 lines, of which the last has `bin` in its last row.
    fn with_last_bin(bin: u8) -> DenseRows {
        let (tall, last) = ([4, 0, 4], [0, 1, bin]);
        let columns: Vec<&[u8]> = std::iter::repeat_n(&tall[..], LANES).chain([&last[..]]).collect();
        DenseRows::new(3, &columns, vec![0..5, 5..8])
    }

    #[test]
    fn the_greatest_bin_reaches_the_last_line() {
        let mut lines = [Line::default(); 8];
        with_last_bin(2).add(&[0, 2], &[1, 10], &mut lines);
        assert_eq!(lines.map(|line| line.0[0]), [0, 0, 0, 0, 11, 1, 0, 10]);
    }

    #[test]
    #[should_panic(expected = "a bin is outside its tile")]
    fn a_bin_past_its_own_tile_is_refused() {
        with_last_bin(3);
    }

    #[test]
    #[should_panic(expected = "tile.end <= lines.len()")]
    fn a_histogram_that_is_too_short_is_refused() {
        with_last_bin(2).add(&[2], &[1], &mut [Line::default(); 7]);
    }
}
