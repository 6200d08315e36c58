//! The instruction set that kernels run on.

use fearless_simd::Level;

/// The best level that this processor has.
pub(crate) fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = tests::FORCED.get() {
        return level;
    }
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

/// Minus the least value, and the greatest. NaN does not count.
pub(crate) fn furthest(values: &[f64]) -> [f64; 2] {
    let widen = |[low, high]: [f64; 2], [other_low, other_high]: [f64; 2]| {
        [if other_low > low { other_low } else { low }, if other_high > high { other_high } else { high }]
    };
    let mut lanes = [[f64::NEG_INFINITY; 2]; 8];
    for group in values.chunks(8) {
        lanes.iter_mut().zip(group).for_each(|(lane, &value)| *lane = widen(*lane, [-value, value]));
    }
    lanes.into_iter().fold([f64::NEG_INFINITY; 2], widen)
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

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use lossmith_losses::Loss;
    use ndarray::Array1;

    use super::*;
    use crate::random::Key;
    use crate::threads::with_threads;
    use crate::{Column, Dataset, Features, Params};

    thread_local! {
        pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    #[test]
    fn every_instruction_set_trains_the_same_model() {
        // Enough rows for splits to be searched on a sample.
        let draws = |column: u64| Array1::from_shape_fn(11_003, |row| Key(column).with(row as u64).uniform());
        let (a, b, weights) = (draws(0), draws(1).mapv(|b| if b < 0.1 { f64::NAN } else { b }), draws(2));
        let city = Column::from_text(draws(3).iter().map(|draw| Some(format!("{:.0}", 40.0 * draw))));
        let y = (&a * &draws(3) * 4.0 + draws(4)).floor();
        let features = Features::named([("a", (&a).into()), ("b", (&b).into()), ("city", city)]);
        let data = Dataset::new(&features, &y).with_weights(&weights);
        for (loss, depth) in [("squared", 10), ("poisson", 4), ("quantile", 4)] {
            let booster = Params::default().n_estimators(3).max_depth(depth).n_jobs(1).build().unwrap();
            let fit = |level: Level| {
                // A fit on one thread runs on that of the caller's last pool.
                let force = || {
                    FORCED.set(Some(level));
                    Ok(())
                };
                with_threads(1, force).unwrap();
                let check = |_: &crate::Round| {
                    assert!(FORCED.get().is_some());
                    std::ops::ControlFlow::Continue(())
                };
                booster.training(&Loss::new(loss).unwrap(), &data).on_round(check).run().unwrap().to_json()
            };
            let models: Vec<String> = all_levels().into_iter().map(fit).collect();
            assert!(models.iter().all(|model| *model == models[0]), "{loss}");
        }
    }
}
