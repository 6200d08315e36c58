//! The instruction set that kernels run on, and the pieces that several kernels use.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use fearless_simd::Level;
use fearless_simd::prelude::*;
use lossmith_autodiff::tape;

use crate::{Error, Result};

/// The position among [`all_levels`] of the one in use.
static CHOSEN: AtomicUsize = AtomicUsize::new(0);

/// The level that kernels run on: the best that this processor has, unless another was chosen.
#[inline]
pub fn level() -> Level {
    all_levels()[CHOSEN.load(Ordering::Relaxed)]
}

/// Has the whole process use the level at this position among [`all_levels`]. Only its speed depends on that: tapes,
/// which round differently without a fused multiply-add, stay on the best level.
pub fn choose_level(position: usize) {
    CHOSEN.store(position.min(all_levels().len() - 1), Ordering::Relaxed);
}

/// Every level that this processor has and `LOSSMITH_SIMD` allows, with the best first.
#[inline]
pub fn all_levels() -> &'static [Level] {
    static LEVELS: LazyLock<Vec<Level>> = LazyLock::new(|| {
        let best = tape::level::level();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let between = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
        let between = [None; 0];
        [best].into_iter().chain(between.into_iter().flatten()).chain([Level::baseline()]).collect()
    });
    &LEVELS
}

/// The best level that `LOSSMITH_SIMD` allows, or an error if it names none.
pub fn best_level() -> Result<Level> {
    tape::level::best_level().map_err(|problem| Error::parameter(tape::level::CEILING, problem))
}

/// Longer columns of bins are unlikely to be in the cache.
pub const CACHED_ROWS: usize = 1 << 16;

/// Asks for the cache line that holds `item`.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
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
pub fn prefetch_all<T>(items: &[T]) {
    items.iter().step_by(64 / size_of::<T>()).for_each(|item| prefetch(item));
}

/// The first `N` values, with zeros past the end.
#[inline(always)]
pub fn first_or_zero<T: Copy + Default, const N: usize>(values: &[T]) -> [T; N] {
    match values.first_chunk() {
        Some(chunk) => *chunk,
        None => std::array::from_fn(|at| values.get(at).copied().unwrap_or_default()),
    }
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

/// The least value and the greatest, of which NaN is neither. Of no values, they are infinity and minus infinity.
pub fn min_max(values: &[f64]) -> (f64, f64) {
    // The least is kept negated, so that both ends take one instruction.
    let widen = |[low, high]: [f64; 2], [other_low, other_high]: [f64; 2]| {
        [if other_low > low { other_low } else { low }, if other_high > high { other_high } else { high }]
    };
    let mut lanes = [[f64::NEG_INFINITY; 2]; 8];
    for group in values.chunks(8) {
        lanes.iter_mut().zip(group).for_each(|(lane, &value)| *lane = widen(*lane, [-value, value]));
    }
    let [negated_least, greatest] = lanes.into_iter().fold([f64::NEG_INFINITY; 2], widen);
    (-negated_least, greatest)
}

/// The sum of the products of two lists of one length.
pub fn dot(left: &[f64], right: &[f64]) -> f64 {
    fearless_simd::dispatch!(level(), _simd => lane_sum([left, right], |[left, right]| left * right))
}

/// The sum of `weight * term(value)`. Rows without weight do not count, whatever their value.
#[inline(always)]
pub fn weighted_sum(values: &[f64], weights: Option<&[f64]>, term: impl Fn(f64) -> f64) -> f64 {
    match weights {
        Some(weights) => lane_sum(
            [values, weights],
            |[value, weight]| if weight > 0.0 { weight * term(value) } else { 0.0 },
        ),
        None => lane_sum([values], |[value]| term(value)),
    }
}

/// Eight vectors of eight lanes, with lanes and vectors exchanged.
#[inline(always)]
pub fn transpose<S: Simd, V: SimdBase<S>>(mut square: [V; 8]) -> [V; 8] {
    const { assert!(V::LEN == 8) };
    for _ in 0..3 {
        let before = square;
        for half in 0..4 {
            (square[2 * half], square[2 * half + 1]) = before[half].interleave(before[half + 4]);
        }
    }
    square
}
