//! Finds the bins of single-precision values, a vector of them at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f32x16};

/// Up to this many edges, comparing a vector of values with each is faster than a search.
const FEW_EDGES: usize = 8;
/// The edges that a vector of values is searched among, and the number from one of those to the next if there are more.
const PIVOTS: usize = 31;
const GROUP: usize = 8;

/// The edges of one-byte bins, where rounding a value to single precision moves it across none of them.
#[derive(Clone, Debug)]
pub(super) struct SingleEdges {
    /// The edges, and then infinities: a group of them, or if the pivots are a group apart, enough for all groups.
    edges: Vec<f32>,
    count: usize,
    /// Pivot `8q + j` is `pivots[j][q]`, so that a shuffle picks it by the quarter that a value lies in.
    pivots: [[f32; 4]; 8],
    /// The number of edges from one pivot to the next: 1, or a group.
    stride: usize,
    #[cfg(target_arch = "x86_64")]
    heap: std::sync::OnceLock<super::permuted::Heap>,
}

impl SingleEdges {
    pub fn new(edges: &[f64]) -> Option<Self> {
        if edges.len() > 254 || !edges.iter().all(|&edge| is_between_singles(edge)) {
            return None;
        }
        let count = edges.len();
        let (stride, len) = if count > PIVOTS { (GROUP, (PIVOTS + 1) * GROUP) } else { (1, count + GROUP) };
        let edges: Vec<f32> =
            (0..len).map(|at| edges.get(at).map_or(f32::INFINITY, |&edge| edge as f32)).collect();
        let pivot = |at: usize| *edges.get((at + 1) * stride - 1).unwrap_or(&f32::INFINITY);
        Some(Self {
            pivots: std::array::from_fn(|j| std::array::from_fn(|quarter| pivot(8 * quarter + j))),
            edges,
            count,
            stride,
            #[cfg(target_arch = "x86_64")]
            heap: Default::default(),
        })
    }

    /// Bins as many whole groups as `out` has.
    pub fn fill(&self, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        self.fill_at(lossmith_base::simd::level(), values, out);
    }

    fn fill_at(&self, level: Level, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        let edges = &self.edges[..self.count];
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = level.as_avx512() {
            return self.heap.get_or_init(|| super::permuted::Heap::new(edges)).search(avx512, values, out);
        }
        if edges.len() <= FEW_EDGES {
            dispatch!(level, simd => compare_with_each(simd, edges, values, out));
        } else {
            dispatch!(level, simd => self.search(simd, values, out));
        }
    }

    /// The bin of one value, without a branch.
    #[inline(always)]
    pub fn bin<S: Simd>(&self, simd: S, value: f32) -> u8 {
        let [low, high] = bytemuck::cast_ref::<_, [[f32; 16]; 2]>(&self.pivots);
        let (low, high) = (f32x16::load_array_ref(simd, low), f32x16::load_array_ref(simd, high));
        let pivots =
            low.simd_lt(value).to_bitmask().count_ones() + high.simd_lt(value).to_bitmask().count_ones();
        let first = pivots as usize * self.stride;
        let group = self.edges[first..].first_chunk().expect("a group follows the last edge");
        first as u8 + count_below(simd, group, value) + u8::from(!value.is_nan())
    }

    /// Vectors of values find their pivots. Where those are a group apart, each value then searches its group.
    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        let groups = self.edges.as_chunks::<GROUP>().0.first_chunk::<{ PIVOTS + 1 }>();
        for (values, out) in values.iter().zip(out) {
            let mut counts = [0; 64];
            for (values, counts) in
                values.chunks_exact(S::f32s::LEN).zip(counts.chunks_exact_mut(S::f32s::LEN))
            {
                self.pivots_below(simd, S::f32s::from_slice(simd, values)).store_slice(counts);
            }
            if let Some(groups) = groups {
                for (count, &value) in counts.iter_mut().zip(values) {
                    *count = GROUP as i32 * *count
                        + i32::from(count_below(simd, &groups[*count as usize % groups.len()], value));
                }
            }
            store_bins(simd, &counts, values, out);
        }
    }

    /// A binary search of five steps. The first two find the quarter, and so what the others shuffle.
    #[inline(always)]
    fn pivots_below<S: Simd>(&self, simd: S, values: S::f32s) -> S::i32s {
        let [first, middle, last, _] = self.pivots[7];
        let past_16 = values.simd_gt(middle);
        let past_8 = values.simd_gt(past_16.select(S::f32s::splat(simd, last), S::f32s::splat(simd, first)));
        let (past_16_ones, past_8_ones) = (past_16.to_vector(), past_8.to_vector());
        let bytes = (past_16_ones & 0x0808_0808 | past_8_ones & 0x0404_0404 | 0x0302_0100).to_bytes();
        macro_rules! pivot {
            ($j:literal) => {
                S::f32s::block_splat(SimdBase::from_slice(simd, &self.pivots[$j]))
                    .swizzle_dyn_within_blocks(bytes)
            };
        }
        let past_4 = values.simd_gt(pivot!(3));
        let past_2 = values.simd_gt(past_4.select(pivot!(5), pivot!(1)));
        let past_1 = values
            .simd_gt(past_2.select(past_4.select(pivot!(6), pivot!(2)), past_4.select(pivot!(4), pivot!(0))));
        // A true lane is -1.
        let mut negated = past_16_ones;
        for step in [past_8, past_4, past_2, past_1] {
            negated = negated + negated + step.to_vector();
        }
        -negated
    }
}

/// Whether a number is at most `edge` exactly when its nearest `f32` is at most that of `edge`.
fn is_between_singles(edge: f64) -> bool {
    (edge as f32) < edge.next_up() as f32
}

#[inline(always)]
fn compare_with_each<S: Simd>(simd: S, edges: &[f32], values: &[[f32; 64]], out: &mut [[u8; 64]]) {
    for (out, values) in out.iter_mut().zip(values) {
        let mut counts = [0; 64];
        for edge in edges {
            counts.iter_mut().zip(values).for_each(|(count, value)| *count += i32::from(edge < value));
        }
        store_bins(simd, &counts, values, out);
    }
}

/// Bins from the number of edges below each value, which for NaN is 0.
#[inline(always)]
fn store_bins<S: Simd>(simd: S, counts: &[i32; 64], values: &[f32; 64], out: &mut [u8; 64]) {
    let len = S::i32s::LEN;
    for (first, out) in (0..64).step_by(4 * len).zip(out.chunks_exact_mut(4 * len)) {
        let mut bins = [S::i32s::splat(simd, 0); 4];
        for (at, bins) in (first..).step_by(len).zip(&mut bins) {
            let values = S::f32s::from_slice(simd, &values[at..][..len]);
            *bins = S::i32s::from_slice(simd, &counts[at..][..len]) - values.simd_eq(values).to_vector();
        }
        let [low, high]: [S::u16s; 2] =
            [bins[0].relaxed_narrow(bins[1]).bitcast(), bins[2].relaxed_narrow(bins[3]).bitcast()];
        low.relaxed_narrow(high).store_slice(out);
    }
}

#[inline(always)]
fn count_below<S: Simd>(simd: S, edges: &[f32; GROUP], value: f32) -> u8 {
    f32x8::load_array_ref(simd, edges).simd_lt(value).to_bitmask().count_ones() as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bins::last_alike;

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
        for count in [0, 1, 8, 9, 15, 16, 31, 32, 48, 49, 63, 64, 100, 128, 247, 248, 254] {
            let edges: Vec<f64> = (0..count).map(edge).collect();
            let expected = |value: &f64| {
                if value.is_nan() { 0 } else { 1 + edges.iter().filter(|&edge| edge < value).count() as u8 }
            };
            let (expected, edges): (Vec<u8>, _) =
                (values.iter().map(expected).collect(), SingleEdges::new(&edges).unwrap());
            for &level in lossmith_base::simd::all_levels() {
                let mut out = vec![[0; 64]; values.len() / 64];
                edges.fill_at(level, singles.as_chunks().0, &mut out);
                assert_eq!(out.concat(), expected, "{count} edges");
                let one_by_one =
                    singles.iter().map(|&value| dispatch!(level, simd => edges.bin(simd, value)));
                assert_eq!(one_by_one.collect::<Vec<_>>(), expected, "{count} edges");
            }
        }
    }
}
