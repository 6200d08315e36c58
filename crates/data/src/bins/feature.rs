//! From one feature's values to its bins.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16};
use lossmith_base::threads::pieces;

use crate::{Aligned, Column};

/// Rows that are binned at a time: few enough for a row-major table's lines to stay cached between features.
pub(super) const STRETCH: usize = 256;
/// Up to this many edges, comparing a vector of values with each is faster than a search.
const FEW_EDGES: usize = 48;

/// How one feature's values map to bins.
#[derive(Clone, Debug)]
pub struct FeatureBins {
    /// The edges, and then infinity. Empty for categories, whose bin is their level plus 1.
    table: Vec<f64>,
    count: usize,
    is_ordered: bool,
    singles: Option<SingleEdges>,
}

/// The edges of one-byte bins, where rounding a value to single precision moves it across none of them.
#[derive(Clone, Debug)]
pub(super) struct SingleEdges {
    /// Filled up with infinity to whole groups.
    groups: Vec<[f32; 16]>,
    count: usize,
    #[cfg(target_arch = "x86_64")]
    heap: super::permuted::Heap,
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

impl SingleEdges {
    fn new(edges: &[f64]) -> Option<Self> {
        if edges.len() > 254 || !edges.iter().all(|&edge| is_between_singles(edge)) {
            return None;
        }
        let edges: Vec<f32> = edges.iter().map(|&edge| edge as f32).collect();
        let group =
            |group: usize| std::array::from_fn(|at| *edges.get(16 * group + at).unwrap_or(&f32::INFINITY));
        Some(Self {
            groups: (0..=edges.len() / 16).map(group).collect(),
            count: edges.len(),
            #[cfg(target_arch = "x86_64")]
            heap: super::permuted::Heap::new(&edges),
        })
    }

    /// Bins as many whole groups as `out` has.
    pub fn fill(&self, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        self.fill_at(lossmith_base::simd::level(), values, out);
    }

    fn fill_at(&self, level: Level, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = level.as_avx512() {
            return self.heap.search(avx512, values, out);
        }
        if self.count <= FEW_EDGES {
            dispatch!(level, _simd => compare_with_each(&self.groups.as_flattened()[..self.count], values, out));
        } else {
            dispatch!(level, simd => search(simd, &self.groups, values.as_flattened(), out.as_flattened_mut()));
        }
    }
}

/// The greatest number that rounds to the same `f32` as `value`.
pub fn last_alike(value: f64) -> f64 {
    let single = value as f32;
    let tie = f64::from(single).midpoint(single.next_up().into());
    if tie as f32 == single { tie } else { tie.next_down() }
}

/// Whether a number is at most `edge` exactly when its nearest `f32` is at most that of `edge`.
fn is_between_singles(edge: f64) -> bool {
    (edge as f32) < edge.next_up() as f32
}

#[inline(always)]
fn compare_with_each(edges: &[f32], values: &[[f32; 64]], out: &mut [[u8; 64]]) {
    for (out, values) in out.iter_mut().zip(values) {
        let mut bins = [0; 64];
        bins.iter_mut().zip(values).for_each(|(bin, value)| *bin = u32::from(!value.is_nan()));
        for edge in edges {
            bins.iter_mut().zip(values).for_each(|(bin, value)| *bin += u32::from(edge < value));
        }
        out.iter_mut().zip(bins).for_each(|(out, bin)| *out = bin as u8);
    }
}

/// Two steps of a 16-way search: among the groups' last edges, then within one group. The very last is infinite.
#[inline(always)]
fn search<S: Simd>(simd: S, groups: &[[f32; 16]], values: &[f32], out: &mut [u8]) {
    let lasts: [f32; 16] = std::array::from_fn(|at| groups.get(at).map_or(f32::INFINITY, |group| group[15]));
    for (out, &value) in out.iter_mut().zip(values) {
        let group = count_below(simd, &lasts, value);
        *out = (16 * group + count_below(simd, &groups[group], value)) as u8 + u8::from(!value.is_nan());
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, edges: &[f32; 16], value: f32) -> usize {
    f32x16::load_array_ref(simd, edges).simd_lt(value).to_bitmask().count_ones() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_counts_the_edges_below() {
        let edge = |at: i32| last_alike(at.into());
        let mut values = vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e300, -1e300, 1e-300, -1e-300];
        values.extend(
            (-2..260)
                .flat_map(|at| [edge(at).next_down(), edge(at), edge(at).next_up(), f64::from(at) + 0.5]),
        );
        values.resize(values.len().next_multiple_of(64), 0.0);
        let singles: Vec<f32> = values.iter().map(|&value| value as f32).collect();
        for count in [0, 1, 15, 16, 31, 32, 48, 49, 63, 64, 100, 128, 254] {
            let edges: Vec<f64> = (0..count).map(edge).collect();
            let expected = |value: &f64| {
                if value.is_nan() { 0 } else { 1 + edges.iter().filter(|&edge| edge < value).count() }
            };
            for &level in lossmith_base::simd::all_levels() {
                let mut out = vec![[0; 64]; values.len() / 64];
                SingleEdges::new(&edges).unwrap().fill_at(level, singles.as_chunks().0, &mut out);
                assert!(
                    out.concat().into_iter().map(usize::from).eq(values.iter().map(expected)),
                    "{count} edges"
                );
            }
        }
    }

    #[test]
    fn an_edge_that_rounding_can_cross_keeps_double_precision() {
        let bins = FeatureBins::from_edges(vec![last_alike(1.0), 1e12 + 0.5]);
        assert!(bins.singles().is_none());
        assert_eq!([1e12, 1e12 + 1.0].map(|value| bins.bin(value)), [2, 3]);
    }
}
