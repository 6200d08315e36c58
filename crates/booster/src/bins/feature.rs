//! From one feature's values to its bins.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};

use crate::data::{Aligned, Column};
use crate::threads::pieces;

/// Rows that are binned at a time: few enough for a row-major table's lines to stay cached between features.
pub(super) const STRETCH: usize = 256;
/// Up to this many edges, comparing a vector of values with each is faster than a search.
const FEW_EDGES: usize = 12;

/// How one feature's values map to bins.
#[derive(Clone, Debug)]
pub(crate) struct FeatureBins {
    /// The edges, filled up with infinity to whole groups of 16. Empty for categories, whose bin is their level plus 1.
    table: Vec<f64>,
    count: usize,
    #[cfg(target_arch = "x86_64")]
    heap: Option<super::permuted::Heap>,
}

impl FeatureBins {
    /// A value belongs below an edge that it does not exceed.
    pub fn from_edges(mut edges: Vec<f64>) -> Self {
        let count = edges.len() + 2;
        edges.resize((edges.len() + 1).next_multiple_of(16), f64::INFINITY);
        Self {
            #[cfg(target_arch = "x86_64")]
            heap: (count <= 256).then(|| super::permuted::Heap::new(&edges[..count - 2])),
            table: edges,
            count,
        }
    }

    pub fn levels(levels: usize) -> Self {
        Self {
            table: Vec::new(),
            count: levels + 1,
            #[cfg(target_arch = "x86_64")]
            heap: None,
        }
    }

    /// The number of bins, the missing one included.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_categorical(&self) -> bool {
        self.table.is_empty()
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

    #[inline]
    pub fn bin(&self, value: f64) -> u16 {
        let below = if self.is_categorical() {
            value as usize
        } else {
            self.table.partition_point(|&edge| edge < value)
        };
        if value.is_nan() { 0 } else { below.saturating_add(1).min(self.count - 1) as u16 }
    }

    /// Bins the rows in `range` into `out`. Every bin written is below [`FeatureBins::count`].
    pub fn fill(&self, column: &Aligned, range: Range<usize>, out: &mut [u8]) {
        if let Some((rows, values)) = column.sparse() {
            let width = self.bytes(1);
            let (zero, out) = (self.bin(0.0).to_le_bytes(), &mut out[..self.bytes(range.len())]);
            if self.is_wide() {
                out.as_chunks_mut().0.fill(zero)
            } else {
                out.fill(zero[0])
            }
            for at in Column::listed_within(rows, &range) {
                let bin = self.bin(values[at]).to_le_bytes();
                out[(rows[at] as usize - range.start) * width..]
                    .iter_mut()
                    .zip(bin)
                    .take(width)
                    .for_each(|(out, byte)| *out = byte);
            }
            return;
        }
        let mut values = [0.0; STRETCH];
        for (range, out) in pieces(range, STRETCH).zip(out.chunks_mut(self.bytes(STRETCH))) {
            let values = &mut values[..range.len()];
            column.read(range, values);
            self.fill_at(crate::simd::level(), values, out);
        }
    }

    fn fill_at(&self, level: Level, values: &[f64], out: &mut [u8]) {
        #[cfg(target_arch = "x86_64")]
        if let Some((avx512, heap)) = level.as_avx512().zip(self.heap.as_ref()) {
            let ((groups, rest), (out, out_rest)) = (values.as_chunks(), out[..values.len()].as_chunks_mut());
            super::permuted::search(avx512, heap, groups, out, |value| self.bin(value) as u8);
            return out_rest.iter_mut().zip(rest).for_each(|(out, &value)| *out = self.bin(value) as u8);
        }
        if self.is_wide() {
            out.as_chunks_mut()
                .0
                .iter_mut()
                .zip(values)
                .for_each(|(out, &value)| *out = self.bin(value).to_le_bytes());
        } else if self.is_categorical() {
            out.iter_mut().zip(values).for_each(|(out, &value)| *out = self.bin(value) as u8);
        } else if self.count - 2 <= FEW_EDGES {
            dispatch!(level, _simd => compare_with_each(&self.table[..self.count - 2], values, out));
        } else {
            dispatch!(level, simd => search(simd, self.table.as_chunks().0, values, out));
        }
    }
}

#[inline(always)]
fn compare_with_each(edges: &[f64], values: &[f64], out: &mut [u8]) {
    for (out, value) in out.iter_mut().zip(values) {
        *out = u8::from(!value.is_nan());
    }
    for edge in edges {
        for (out, value) in out.iter_mut().zip(values) {
            *out += u8::from(edge < value);
        }
    }
}

/// Two steps of a 16-way search: among the groups' last edges, then within one group. The very last is infinite.
#[inline(always)]
fn search<S: Simd>(simd: S, groups: &[[f64; 16]], values: &[f64], out: &mut [u8]) {
    let lasts: [f64; 16] = std::array::from_fn(|at| groups.get(at).map_or(f64::INFINITY, |group| group[15]));
    for (out, &value) in out.iter_mut().zip(values) {
        let group = count_below(simd, &lasts, value);
        *out = (16 * group + count_below(simd, &groups[group], value)) as u8 + u8::from(!value.is_nan());
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, edges: &[f64; 16], value: f64) -> usize {
    let low = f64x8::from_slice(simd, &edges[..8]).simd_lt(value).to_bitmask();
    let high = f64x8::from_slice(simd, &edges[8..]).simd_lt(value).to_bitmask();
    (low | high << 8).count_ones() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_counts_the_edges_below() {
        let mut values: Vec<f64> = (-4..520).map(|half| f64::from(half) / 2.0).collect();
        values.splice(0..0, [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, -1e300, 1e-300, -1e-300]);
        values.extend((0..260).flat_map(|edge| [f64::from(edge).next_down(), f64::from(edge).next_up()]));
        for edges in [0, 1, 12, 13, 15, 16, 17, 100, 254] {
            // Every third edge is between two single-precision numbers.
            let edges: Vec<f64> =
                (0..edges).map(|edge| f64::from(edge) - f64::from(edge % 3 == 1) * 1e-12).collect();
            let bins = FeatureBins::from_edges(edges.clone());
            let expected = |value: &f64| {
                if value.is_nan() { 0 } else { 1 + edges.iter().filter(|&edge| edge < value).count() }
            };
            for level in crate::simd::all_levels() {
                let mut out = vec![0; values.len()];
                bins.fill_at(level, &values, &mut out);
                assert!(
                    out.into_iter().map(usize::from).eq(values.iter().map(expected)),
                    "{} edges",
                    edges.len()
                );
            }
        }
    }
}
