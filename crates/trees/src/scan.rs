//! The best threshold of each of a tile's eight features, two bins at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u64x8};
use lossmith_model::route::BinRule;

use crate::histogram::Line;
use crate::split::{SplitEvaluator, TileSums, Totals};
use crate::table::LANES;

/// One feature's best threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cut {
    /// In single precision and up to constants of the node: good only for ranking that node's thresholds.
    pub gain: f32,
    pub bin: u16,
    pub missing_left: bool,
}

impl Cut {
    pub const NONE: Self = Self { gain: f32::NEG_INFINITY, bin: 1, missing_left: false };

    #[inline(always)]
    pub fn keep_better(best: &mut [Self; LANES], others: [Self; LANES]) {
        for (best, other) in best.iter_mut().zip(others).filter(|(best, other)| other.gain > best.gain) {
            *best = other;
        }
    }
}

/// The best threshold so far of each feature, among its odd bins and among its even ones.
pub(crate) struct Leader<S: Simd> {
    gains: f32x16<S>,
    bins: i32x16<S>,
    /// The bins that are seen next.
    next: i32x16<S>,
    missing_left: bool,
}

impl<S: Simd> Leader<S> {
    #[inline(always)]
    pub fn new(simd: S, missing_left: bool) -> Self {
        let bins = i32x16::from_fn(simd, |lane| 1 + (lane / LANES) as i32);
        Self { gains: f32x16::splat(simd, f32::NEG_INFINITY), bins, next: bins, missing_left }
    }

    /// Takes the gains of the next two bins.
    #[inline(always)]
    pub fn see(&mut self, gains: f32x16<S>) {
        // Among equals, the bin nearest the side that missing values do not take, as in XGBoost.
        let better = if self.missing_left { gains.simd_ge(self.gains) } else { gains.simd_gt(self.gains) };
        // The next step waits for the maximum alone, and not for the comparison.
        (self.gains, self.bins) = (gains.max(self.gains), better.select(self.next, self.bins));
        self.next += 2;
    }

    #[inline(always)]
    pub fn cuts(self) -> [Cut; LANES] {
        let Self { gains, bins, missing_left, .. } = self;
        std::array::from_fn(|lane| {
            let other = lane + LANES;
            let tie_won = gains[other] == gains[lane] && (bins[other] > bins[lane]) == missing_left;
            let at = if gains[other] > gains[lane] || tie_won { other } else { lane };
            Cut { gain: gains[at], bin: bins[at] as u16, missing_left }
        })
    }
}

/// For each feature, the least curvature on either side of a threshold that may be used.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Window {
    pub left: [i32; LANES],
    pub right: [i32; LANES],
}

impl Window {
    /// The least curvature on the left and on the right, with `min_child_weight`, for two bins of each feature.
    #[inline(always)]
    pub fn least<S: Simd>(&self, simd: S, evaluator: &SplitEvaluator) -> (i32x16<S>, i32x16<S>) {
        let least = i32x16::splat(simd, evaluator.penalty.min_child_weight.ceil() as i32);
        (
            i32x16::from_fn(simd, |lane| self.left[lane % LANES]).max(least),
            i32x16::from_fn(simd, |lane| self.right[lane % LANES]).max(least),
        )
    }
}

/// `directions` holds each feature's monotone constraint, and is `None` if the model has none.
#[inline(always)]
pub(crate) fn best_cuts<S: Simd>(
    simd: S,
    tile: TileSums,
    evaluator: &SplitEvaluator,
    directions: Option<[f32; LANES]>,
    window: &Window,
) -> [Cut; LANES] {
    let penalty = &evaluator.penalty;
    let plain = directions.is_none()
        && penalty.alpha == 0.0
        && penalty.max_step.is_infinite()
        && evaluator.min_count == 0;
    let directions = directions.unwrap_or_default();
    let mut best = if plain {
        scan::<S, true, false>(simd, tile, evaluator, directions, window)
    } else {
        scan::<S, false, false>(simd, tile, evaluator, directions, window)
    };
    if tile.has_missing() {
        let others = if plain {
            scan::<S, true, true>(simd, tile, evaluator, directions, window)
        } else {
            scan::<S, false, true>(simd, tile, evaluator, directions, window)
        };
        Cut::keep_better(&mut best, others);
    }
    best
}

/// Running sums over two lines: the low and the high halves of both, side by side.
#[inline(always)]
pub(crate) fn advance<S: Simd>(simd: S, sum: &mut u64x8<S>, lines: &[Line; 2]) -> (i32x16<S>, i32x16<S>) {
    let first = *sum + u64x8::load_array_ref(simd, &lines[0].0);
    *sum = first + u64x8::load_array_ref(simd, &lines[1].0);
    let (even, odd) = first.bitcast::<i32x16<S>>().deinterleave(sum.bitcast::<i32x16<S>>());
    if cfg!(target_endian = "little") { (even, odd) } else { (odd, even) }
}

#[inline(always)]
fn scan<S: Simd, const PLAIN: bool, const MISSING_LEFT: bool>(
    simd: S,
    tile: TileSums,
    evaluator: &SplitEvaluator,
    directions: [f32; LANES],
    window: &Window,
) -> [Cut; LANES] {
    let (penalty, total) = (&evaluator.penalty, evaluator.totals.pair);
    let lambda = penalty.lambda.min(1e18) as f32;
    let (least_left, least_right) = window.least(simd, evaluator);
    let (all_gradient, all_curvature) =
        (i32x16::splat(simd, total.gradient() as i32), i32x16::splat(simd, total.curvature() as i32));
    let mean = (total.gradient() / (total.curvature() + 2.0 * f64::from(lambda))) as f32;
    let directions = f32x16::from_fn(simd, |lane| directions[lane % LANES]);
    let start = |lines: &[Line]| {
        u64x8::load_array(simd, lines.first().filter(|_| MISSING_LEFT).map_or([0; LANES], |line| line.0))
    };
    let (mut pair_sum, mut count_sum) = (start(tile.pairs), start(tile.counts));
    let counts = tile.counts.get(1..).unwrap_or_default().as_chunks::<2>().0;

    let nothing = f32x16::splat(simd, f32::NEG_INFINITY);
    let mut leader = Leader::new(simd, MISSING_LEFT);
    for (at, lines) in tile.pairs[1..].as_chunks::<2>().0.iter().enumerate() {
        let (curvature, gradient) = advance(simd, &mut pair_sum, lines);
        let other_curvature = all_curvature - curvature;
        let mut valid = curvature.simd_ge(least_left) & other_curvature.simd_ge(least_right);
        let left_gradient = gradient.to_float::<f32x16<S>>();
        let left_curvature = curvature.to_float::<f32x16<S>>() + lambda;
        let right_curvature = other_curvature.to_float::<f32x16<S>>() + lambda;
        let gain = if PLAIN {
            // The gain up to constants, written about the node's mean so that single precision is enough.
            let excess = left_gradient - left_curvature * mean;
            excess * excess / (left_curvature * right_curvature)
        } else {
            if let Some(lines) = counts.get(at) {
                let count = advance(simd, &mut count_sum, lines).0;
                let fewer = count.min(i32x16::splat(simd, evaluator.totals.count as i32) - count);
                valid &= fewer.simd_ge(evaluator.min_count as i32);
            }
            let (left_step, left_gain) = leaf_gain(evaluator, left_gradient, left_curvature);
            let (right_step, right_gain) =
                leaf_gain(evaluator, (all_gradient - gradient).to_float(), right_curvature);
            valid &= ((right_step - left_step) * directions).simd_ge(0.0);
            left_gain + right_gain
        };
        leader.see(valid.select(gain, nothing));
    }
    leader.cuts()
}

/// The vector twin of [`SplitEvaluator::step`] and its gain. `curvature` includes the L2 penalty.
#[inline(always)]
fn leaf_gain<S: Simd>(
    evaluator: &SplitEvaluator,
    gradient: f32x16<S>,
    curvature: f32x16<S>,
) -> (f32x16<S>, f32x16<S>) {
    let (alpha, most) = (evaluator.penalty.alpha as f32, evaluator.penalty.max_step);
    let free = (gradient.max(-alpha).min(alpha) - gradient) / curvature;
    let step = free.max(evaluator.bounds.low.max(-most) as f32).min(evaluator.bounds.high.min(most) as f32);
    (step, -(step * (gradient + gradient + curvature * step) + step.abs() * (2.0 * alpha)))
}

impl Cut {
    /// The rule and the exact sums of its left side. With `centre`, where the node's rows leave a choice, the
    /// threshold moves to the middle of the empty bins and missing values follow the larger side.
    pub fn resolve(
        self,
        tile: TileSums,
        lane: usize,
        evaluator: &SplitEvaluator,
        bins: usize,
        centre: bool,
    ) -> (BinRule, Totals) {
        let (mut bin, mut missing_left) = (usize::from(self.bin), self.missing_left);
        let left = (usize::from(!missing_left)..=bin)
            .fold(Totals::default(), |sum, at| sum.plus(tile.cell(at, lane)));
        let occupied = |bin: &usize| tile.cell(*bin, lane).pair.0 != 0;
        if centre {
            if let Some((below, above)) = (1..=bin).rfind(occupied).zip((bin + 1..bins).find(occupied)) {
                bin = below.midpoint(above - 1);
            }
            if !occupied(&0) && tile.cell(0, lane).count == 0 {
                missing_left = 2.0 * left.pair.curvature() > evaluator.totals.pair.curvature();
            }
        }
        (BinRule::Threshold { bin: bin.min(bins - 1) as u16, missing_left }, left)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use lossmith_base::random::Key;
    use lossmith_base::simd::all_levels;
    use lossmith_model::Bounds;

    use super::*;
    use crate::Penalty;
    use crate::entries::GradientPair;

    #[test]
    fn every_instruction_set_finds_the_gain_of_an_exhaustive_search() {
        for seed in 0..60u64 {
            let draw =
                |a: usize, b: usize, most: u64| (Key(seed).with(a as u64).with(b as u64).0 % most) as i32;
            let (mut pairs, mut counts, mut totals) =
                (vec![Line::default(); 21], vec![Line::default(); 21], Totals::default());
            for row in 0..200 {
                let pair = GradientPair::new(draw(row, 8, 2000) - 900, 1 + draw(row, 9, 1000));
                totals = totals.plus(Totals { pair, count: 1 });
                for lane in 0..LANES {
                    let bin = draw(row, lane, 21).max((seed % 2) as i32) as usize;
                    pairs[bin].0[lane] = pairs[bin].0[lane].wrapping_add(pair.0);
                    counts[bin].0[lane] += 1;
                }
            }
            let plain = seed % 3 == 0;
            let (alpha, max_step, min_count) = if plain { (0.0, f64::INFINITY, 0) } else { (500.0, 0.4, 30) };
            let penalty = Penalty { lambda: 700.0, alpha, min_child_weight: 4000.0, min_gain: 0.0, max_step };
            let evaluator = SplitEvaluator {
                penalty,
                min_count,
                noise: 0.0,
                unevenness: 0.0,
                totals,
                bounds: Bounds::NONE,
            };
            let tile = TileSums { pairs: &pairs, counts: &counts, channels: &[], plane_len: 0 };
            let gain = |lane: usize, cut: Cut| {
                let left = cut.resolve(tile, lane, &evaluator, 21, false).1;
                if evaluator.admits(left) {
                    evaluator.gain(left.pair.gradient(), left.pair.curvature())
                } else {
                    f64::MIN
                }
            };
            for &level in all_levels() {
                let cuts =
                    dispatch!(level, simd => best_cuts(simd, tile, &evaluator, None, &Window::default()));
                for (lane, cut) in cuts.into_iter().enumerate() {
                    let all = (1..21).flat_map(|bin| {
                        [false, true].map(|missing_left| Cut { gain: 0.0, bin, missing_left })
                    });
                    let best = all.map(|cut| gain(lane, cut)).fold(f64::MIN, f64::max);
                    assert!((gain(lane, cut) - best).abs() <= 1e-4 * best.abs(), "seed {seed}, lane {lane}");
                }
            }
        }
    }
}
