//! Sums of gradient and curvature for each bin of each feature. Most of a fit's time is spent here.

use bytemuck::{Pod, Zeroable};
use fearless_simd::dispatch;
use lossmith_base::memory::Spares;
use lossmith_base::simd::prefetch;

use crate::channels::Channels;
use crate::entries::Segment;
use crate::table::{BinMatrix, LANES, LOOKAHEAD, PartRows, Tile};

/// Rows that pass over one pair of tiles before the next pair's turn.
const RUN: usize = 4096;
/// What rows add where they are counted.
static ONES: [u64; RUN] = [1; RUN];

/// One bin of the eight features of a tile.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Line(pub [u64; LANES]);

impl Line {
    #[inline(always)]
    pub fn plus(self, other: &Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].wrapping_add(other.0[lane])))
    }

    #[inline(always)]
    pub fn minus(self, other: &Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].wrapping_sub(other.0[lane])))
    }
}

/// Builds the histograms of one table, a part at a time, and keeps their memory for reuse.
///
/// A part's buffer holds its lines of pairs and then, where rows are counted, as many lines of counts. For several
/// outputs, as many follow for each plane of channels.
pub(crate) struct Histograms<'a> {
    matrix: &'a BinMatrix<'a>,
    counts_rows: bool,
    /// By part.
    spares: Vec<Spares<Vec<Line>>>,
}

impl<'a> Histograms<'a> {
    pub fn new(matrix: &'a BinMatrix<'a>, counts_rows: bool) -> Self {
        Self { matrix, counts_rows, spares: matrix.layout().parts.iter().map(|_| Spares::new()).collect() }
    }

    pub fn recycle(&self, part: usize, buffer: Vec<Line>) {
        self.spares[part].put(buffer);
    }

    /// The sum of some buffers of one part.
    pub fn merge(&self, part: usize, mut pieces: Vec<Vec<Line>>) -> Vec<Line> {
        // This thread's own piece is in its cache, and the others are only read.
        let mut sum = pieces.remove(rayon::current_thread_index().unwrap_or(0) % pieces.len());
        for piece in pieces {
            dispatch!(lossmith_base::simd::level(), _simd => sum.iter_mut().zip(&piece).for_each(|(sum, line)| *sum = sum.plus(line)));
            self.recycle(part, piece);
        }
        sum
    }

    /// One part of the histogram of these rows.
    pub fn build(&self, index: usize, segments: &[Segment], channels: Channels) -> Vec<Line> {
        let (part, rows) = self.matrix.part(index);
        let mut buffer = self.spares[index].take();
        bytemuck::fill_zeroes(&mut buffer);
        let (own, planes) = (part.lines() << u8::from(self.counts_rows), channels.planes());
        buffer.resize(own + planes * part.lines(), Line::default());
        let (sums, further) = buffer.split_at_mut(own);
        let (sums, counts) = sums.split_at_mut(part.lines());
        let mut addends = Vec::new();
        for Segment { entries, .. } in segments {
            for (run, pairs) in entries.rows.chunks(RUN).zip(entries.pairs.chunks(RUN)) {
                accumulate(rows, run, pairs, sums);
                if self.counts_rows {
                    accumulate(rows, run, &ONES, counts);
                }
                for (plane, lines) in further.chunks_mut(part.lines()).enumerate() {
                    addends.clear();
                    addends.extend(run.iter().map(|&row| channels.words[row as usize * planes + plane]));
                    accumulate(rows, run, &addends, lines);
                }
            }
        }
        buffer
    }

    /// Fills in the commonest bin of a tile's listed features: it holds whatever the others do not.
    pub fn complete(&self, tile: &Tile, lines: &mut [Line], total: u64) {
        let listed = lines.iter().fold(Line::default(), Line::plus);
        for (lane, &feature) in tile.features.iter().enumerate() {
            let commonest = usize::from(self.matrix.layout().commonest_bins[feature]);
            lines[commonest].0[lane] = total.wrapping_sub(listed.0[lane]);
        }
    }
}

/// Adds each row's addend to its cells.
fn accumulate(table: &PartRows, rows: &[u32], addends: &[u64], lines: &mut [Line]) {
    match table {
        PartRows::Dense(dense) => dense.add(rows, addends, lines),
        PartRows::Listed { starts, cells } => {
            add_listed(starts, cells, rows, addends, bytemuck::cast_slice_mut(lines))
        }
    }
}

fn add_listed(starts: &[usize], cells: &[u32], rows: &[u32], addends: &[u64], sums: &mut [u64]) {
    let row_ahead = |at: usize| rows[at.min(rows.len() - 1)] as usize;
    for (at, (&row, &addend)) in rows.iter().zip(addends).enumerate() {
        prefetch(starts.as_ptr().wrapping_add(row_ahead(at + LOOKAHEAD)));
        let soon = cells.as_ptr().wrapping_add(starts[row_ahead(at + LOOKAHEAD / 3)]);
        prefetch(soon);
        prefetch(soon.wrapping_add(16));
        for &cell in &cells[starts[row as usize]..starts[row as usize + 1]] {
            sums[cell as usize] = sums[cell as usize].wrapping_add(addend);
        }
    }
}

#[cfg(test)]
mod tests {
    use lossmith_base::random::Key;
    use lossmith_base::threads::Interrupt;
    use lossmith_data::{Features, Schema, Shard};
    use ndarray::Array2;

    use super::*;
    use crate::entries::{Entries, GradientPair};

    /// Every width of a dense part, with listed and two-byte features beside them, against a plain loop.
    #[test]
    fn kernels_equal_a_plain_loop() {
        let rows = 700;
        for (dense, mostly_zero, max_bin) in
            (1..=70).map(|dense| (dense, dense % 3 * 20, 256 + dense % 4 / 3 * 200))
        {
            let table = Array2::from_shape_fn((rows, dense + mostly_zero), |(row, column)| {
                let draw = Key(row as u64).with(column as u64).uniform();
                let value = (draw * (3 + column * column) as f64 * 7.0).floor();
                if draw < 0.03 {
                    f64::NAN
                } else if column >= dense && draw < 0.95 {
                    0.0
                } else {
                    value
                }
            });
            let features = Features::from(&table);
            let schema = Schema::select(&features, &[], &[]);
            let sources = schema.align(&features).unwrap();
            let settings = crate::BinSettings { max_bin, thins_sparse_columns: true };
            let matrix =
                BinMatrix::new(&schema, sources, None, &Shard::alone(rows), settings, Interrupt::default())
                    .unwrap();
            let histograms = Histograms::new(&matrix, true);
            let chosen: Vec<u32> = (0..rows as u32).filter(|row| row % 3 > 0).collect();
            let pairs: Vec<u64> =
                chosen.iter().map(|&row| GradientPair::new(300 - row as i32, row as i32 % 7).0).collect();
            let totals = [pairs.iter().fold(0, |sum, pair| pair.wrapping_add(sum)), chosen.len() as u64];
            for (index, part) in matrix.layout().parts.iter().enumerate() {
                let segments = [Segment {
                    entries: Entries { rows: &mut chosen.clone(), pairs: &mut pairs.clone() },
                    ..Segment::default()
                }];
                let mut built = histograms.build(index, &segments, Channels { count: 0, words: &[] });
                for (counting, lines) in built.chunks_mut(part.lines()).enumerate() {
                    for tile in &part.tiles {
                        let lines = &mut lines[tile.lines.clone()];
                        if part.listed {
                            histograms.complete(tile, lines, totals[counting]);
                        }
                        for (lane, &feature) in tile.features.iter().enumerate() {
                            let bin =
                                |row| matrix.columns.with_columns(&[feature], |column| column[0].get(row));
                            let mut expected = vec![0u64; lines.len()];
                            for (&row, &pair) in chosen.iter().zip(&pairs) {
                                let cell = &mut expected[usize::from(bin(row as usize))];
                                *cell = cell.wrapping_add([pair, 1][counting]);
                            }
                            assert!(lines.iter().map(|line| line.0[lane]).eq(expected), "{dense} features");
                        }
                    }
                }
            }
        }
    }
}
