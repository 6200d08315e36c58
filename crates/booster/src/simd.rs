//! The instruction set that kernels run on.

use fearless_simd::prelude::*;
use fearless_simd::{Level, f64x8};

/// The best level that this processor has.
pub(crate) fn level() -> Level {
    Level::new()
}

/// Every level that this processor has, for tests that compare kernels with their scalar twins.
#[cfg(test)]
pub(crate) fn all_levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels
        .extend([best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)].into_iter().flatten());
    levels
}

/// Asks for the cache line that holds `item`.
#[inline(always)]
pub(crate) fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which reads nothing and is valid for any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(item.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}

/// Asks for all of `items`, which will be read a block from now.
#[inline(always)]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    items.iter().step_by(64 / size_of::<T>()).for_each(|item| prefetch(item));
}

/// The first `N` values, with zeros past the end.
#[inline(always)]
pub(crate) fn first_or_zero<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    match values.first_chunk() {
        Some(chunk) => *chunk,
        None => std::array::from_fn(|at| values.get(at).copied().unwrap_or_default()),
    }
}

/// The first eight values as a vector, with zeros past the end.
#[inline(always)]
pub(crate) fn first_eight<S: Simd>(simd: S, values: &[f64]) -> f64x8<S> {
    f64x8::load_array(simd, first_or_zero(values))
}

/// The sum of `term(i)` for `i` below `len`, in eight running sums that a compiler can keep in one vector.
/// The order of additions is fixed, so the result is the same on every instruction set.
#[inline(always)]
fn lane_sum<const N: usize>(columns: [&[f64]; N], term: impl Fn([f64; N]) -> f64) -> f64 {
    let len = columns[0].len();
    let groups = columns.map(|column| &column.as_chunks::<8>().0[..len / 8]);
    let mut sums = [0.0; 8];
    for group in (0..len / 8).map(|at| groups.map(|column| &column[at])) {
        for (lane, sum) in sums.iter_mut().enumerate() {
            *sum += term(group.map(|column| column[lane]));
        }
    }
    sums.iter().sum::<f64>()
        + (len / 8 * 8..len).map(|at| term(columns.map(|column| column[at]))).sum::<f64>()
}

/// The sum of `weight * term(value)`. Rows without weight do not count, whatever their value.
#[inline(always)]
pub(crate) fn weighted_sum(values: &[f64], weights: Option<&[f64]>, term: impl Fn(f64) -> f64) -> f64 {
    match weights {
        Some(weights) => lane_sum(
            [values, weights],
            |[value, weight]| if weight > 0.0 { weight * term(value) } else { 0.0 },
        ),
        None => lane_sum([values], |[value]| term(value)),
    }
}
