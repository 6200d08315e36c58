//! The places of a group's rows in the order of their values.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x8};
use lossmith_autodiff::tape::math::LANES;
use lossmith_base::order_key::to_key;
use rayon::prelude::*;

use crate::inputs::CHUNK;

/// Up to this many rows, comparing all with all in vectors is faster than sorting.
const MOST_COUNTED: usize = 64;

/// Writes how many of `rows` come before each of them, by value and then by position. Rows of weight 0
/// come before none.
pub(super) fn rows_before(rows: &[u32], values: &[f64], weights: Option<&[f64]>, before: &mut [u32]) {
    let key = |row: u32| to_key(values[row as usize]);
    let counts = |at: usize| weights.is_none_or(|weights| weights[rows[at] as usize] != 0.0);
    if rows.len() <= MOST_COUNTED {
        let mut keys = [0; MOST_COUNTED];
        keys.iter_mut().zip(rows).for_each(|(slot, &row)| *slot = key(row));
        return dispatch!(lossmith_base::simd::level(), simd => by_counting(simd, &keys, counts, before));
    }
    let mut sorted: Vec<u128> =
        rows.iter().zip(0..).map(|(&row, at)| u128::from(key(row)) << 32 | at).collect();
    match rows.len() {
        0..CHUNK => sorted.sort_unstable(),
        _ => sorted.par_sort_unstable(),
    }
    let mut passed = 0;
    for at in sorted.into_iter().map(|entry| entry as u32 as usize) {
        before[at] = passed;
        passed += u32::from(counts(at));
    }
}

#[inline(always)]
fn by_counting<S: Simd>(
    simd: S,
    keys: &[u64; MOST_COUNTED],
    counts: impl Fn(usize) -> bool,
    before: &mut [u32],
) {
    let others = &keys[..before.len()];
    for (index, (&own, before)) in
        keys.as_chunks::<LANES>().0.iter().zip(before.chunks_mut(LANES)).enumerate()
    {
        let own = u64x8::load_array(simd, own);
        let positions = u64x8::load_array(simd, std::array::from_fn(|lane| (index * LANES + lane) as u64));
        let mut passed = u64x8::splat(simd, 0);
        for (at, &other) in others.iter().enumerate() {
            if counts(at) {
                let ahead = own.simd_gt(other) | (own.simd_eq(other) & positions.simd_gt(at as u64));
                passed = ahead.select(passed + 1, passed);
            }
        }
        before.iter_mut().zip(*passed).for_each(|(before, passed)| *before = passed as u32);
    }
}
