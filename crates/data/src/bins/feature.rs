//! From one feature's values to its bins.

use std::ops::Range;

use fearless_simd::Simd;
use lossmith_base::threads::pieces;

use super::search::SingleEdges;
use crate::{Aligned, Column};

/// Rows that are binned at a time: few enough for a row-major table's lines to stay cached between features.
pub(super) const STRETCH: usize = 256;

/// How one feature's values map to bins.
#[derive(Clone, Debug)]
pub struct FeatureBins {
    /// The edges, and then infinity. Empty for categories, whose bin is their level plus 1.
    table: Vec<f64>,
    count: usize,
    is_ordered: bool,
    singles: Option<SingleEdges>,
}

impl FeatureBins {
    /// A value belongs below an edge that it does not exceed.
    pub fn from_edges(mut edges: Vec<f64>) -> Self {
        let (count, singles) = (edges.len() + 2, SingleEdges::new(&edges));
        edges.push(f64::INFINITY);
        Self { table: edges, count, is_ordered: true, singles }
    }

    /// A bin for each of so many levels.
    pub fn levels(levels: usize) -> Self {
        Self { table: Vec::new(), count: levels + 1, is_ordered: false, singles: None }
    }

    /// The same, where the levels rise.
    pub fn ordered_levels(levels: usize) -> Self {
        Self { is_ordered: true, ..Self::levels(levels) }
    }

    pub(super) fn singles(&self) -> Option<&SingleEdges> {
        self.singles.as_ref()
    }

    /// The number of bins, the missing one included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether bins stand for levels.
    pub fn is_categorical(&self) -> bool {
        self.table.is_empty()
    }

    /// Whether splits are searched between neighbouring bins, and not among all sets of them.
    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    /// Whether a bin takes two bytes.
    pub fn is_wide(&self) -> bool {
        self.count > 256
    }

    /// The bytes that so many rows' bins take.
    pub fn bytes(&self, rows: usize) -> usize {
        rows << u8::from(self.is_wide())
    }

    /// The greatest value in a numeric bin.
    pub fn upper_edge(&self, bin: u16) -> f64 {
        self.table[usize::from(bin) - 1]
    }

    /// The bin of a number, or of a level's position.
    #[inline]
    pub fn bin(&self, value: f64) -> u16 {
        let below = if self.is_categorical() {
            value as usize
        } else {
            self.table.partition_point(|&edge| edge < value)
        };
        if value.is_nan() { 0 } else { below.saturating_add(1).min(self.count - 1) as u16 }
    }

    /// The same where a bin takes one byte. For most edges it is faster.
    #[inline(always)]
    pub fn narrow_bin<S: Simd>(&self, simd: S, value: f64) -> u8 {
        match &self.singles {
            Some(edges) => edges.bin(simd, value as f32),
            None => self.bin(value) as u8,
        }
    }

    /// Bins the rows in `range` into `out`, one by one. Every bin written is below [`FeatureBins::count`].
    pub fn fill(&self, column: &Aligned, range: Range<usize>, out: &mut [u8]) {
        let out = &mut out[..self.bytes(range.len())];
        if self.is_wide() {
            self.fill_with(column, range, out.as_chunks_mut().0, u16::to_le_bytes);
        } else {
            self.fill_with(column, range, out, |bin| bin as u8);
        }
    }

    fn fill_with<T: Copy>(
        &self,
        column: &Aligned,
        range: Range<usize>,
        out: &mut [T],
        store: impl Fn(u16) -> T,
    ) {
        if let Some((rows, values)) = column.sparse() {
            out.fill(store(self.bin(0.0)));
            for at in Column::listed_within(rows, &range) {
                out[rows[at] as usize - range.start] = store(self.bin(values[at]));
            }
            return;
        }
        let mut values = [0.0; STRETCH];
        for (range, out) in pieces(range, STRETCH).zip(out.chunks_mut(STRETCH)) {
            column.read(range, &mut values[..out.len()]);
            out.iter_mut().zip(&values).for_each(|(out, &value)| *out = store(self.bin(value)));
        }
    }
}

/// The greatest number that rounds to the same `f32` as `value`.
pub fn last_alike(value: f64) -> f64 {
    let single = value as f32;
    let tie = f64::from(single).midpoint(single.next_up().into());
    if tie as f32 == single { tie } else { tie.next_down() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edge_that_rounding_can_cross_keeps_double_precision() {
        let bins = FeatureBins::from_edges(vec![last_alike(1.0), 1e12 + 0.5]);
        assert!(bins.singles().is_none());
        assert_eq!([1e12, 1e12 + 1.0].map(|value| bins.bin(value)), [2, 3]);
    }
}
