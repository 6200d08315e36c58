//! The slope and the curvature that each row is given in place of its gradient and Hessian.
//!
//! The loops here have no branches, so that they become vector code. A comparison with NaN takes the safe side.

use std::ops::Range;

use fearless_simd::dispatch;
use lossmith_base::simd::weighted_sum;
use lossmith_base::threads::BLOCK;
use lossmith_model::{Bounds, clamp};
use lossmith_objective::{CurveEvaluator, Curves, PerRow};

use super::profile::Profile;
use super::smoothing::Smoothing;
use crate::batch::Block;
use crate::tuning;

/// One output's surrogate in one round.
#[derive(Clone, Copy)]
pub(crate) struct Surrogate<'p> {
    pub profile: &'p Profile,
    pub smoothing: Smoothing,
    /// How far each slope is turned into the secant to the row's minimum, where that is steeper.
    pub convexity: f64,
    /// The least distance that a row is taken to be from its minimum, where no smoothing sees to that.
    pub least_distance: f64,
    /// Whether the gradient has a part that the section's slope lacks.
    pub is_coupled: bool,
}

/// Some rows of one output.
pub(super) struct Stretch<'s> {
    pub rows: Range<usize>,
    pub curves: Curves<'s>,
    /// Before the bounds are applied.
    pub scores: &'s [f64],
}

impl Surrogate<'_> {
    /// Replaces one output's gradient, and its Hessian if the block has one. Returns the weighted sum of the excess
    /// loss, where a smoothing is to follow that.
    pub fn apply(&self, block: &mut Block, output: usize) -> f64 {
        dispatch!(lossmith_base::simd::level(), _simd => self.apply_inlined(block, output))
    }

    #[inline(always)]
    fn apply_inlined(&self, block: &mut Block, output: usize) -> f64 {
        let (part, profile, len) = (block.part(output), self.profile, block.rows.len());
        let Block { derivatives, evaluators, .. } = block;
        let (scores, gradient) = (&block.scores[part.clone()], &mut derivatives.gradient[part.clone()]);
        let hessian = derivatives.hessian.get_mut(part).unwrap_or_default();
        let is_smoothed = self.is_smoothed();
        let Some(section) = profile
            .section
            .as_ref()
            .filter(|_| is_smoothed || (profile.floor.is_some() && !hessian.is_empty()))
        else {
            let distant = self.distant();
            hessian
                .iter_mut()
                .zip(&*gradient)
                .for_each(|(hessian, slope)| raise(hessian, slope.abs() * distant));
            project(profile.bounds, scores, gradient);
            return 0.0;
        };
        let stretch = Stretch {
            rows: block.rows.clone(),
            curves: block.frozen.curves(section, block.rows.clone()),
            scores,
        };
        let (evaluator, excess) = (&mut evaluators[output], &mut [0.0; BLOCK][..len]);
        if self.is_coupled {
            let own = &mut [0.0; BLOCK][..len];
            let found = evaluator.slopes(&stretch.curves, bounded(profile.bounds, scores, &mut [0.0; BLOCK]));
            own.copy_from_slice(&found.gradient);
            self.excess(&stretch.rows, &found.value, excess);
            gradient.iter_mut().zip(&*own).for_each(|(gradient, own)| *gradient -= own);
            self.smooth(&stretch, evaluator, excess, own, hessian);
            // The part of a gradient that its section lacks has no known floor.
            let distant = self.distant();
            for ((hessian, lacking), own) in hessian.iter_mut().zip(&*gradient).zip(&*own) {
                raise(hessian, lacking.abs().min((lacking + own).abs()) * distant);
            }
            gradient.iter_mut().zip(&*own).for_each(|(gradient, own)| *gradient += own);
        } else {
            let losses = match section.is_whole() {
                true => &derivatives.value,
                false => {
                    &*evaluator.values(&stretch.curves, bounded(profile.bounds, scores, &mut [0.0; BLOCK]))
                }
            };
            self.excess(&stretch.rows, losses, excess);
            self.smooth(&stretch, evaluator, excess, gradient, hessian);
        }
        if is_smoothed {
            weighted_sum(excess, block.weights, |excess| if excess.is_nan() { 0.0 } else { excess })
        } else {
            0.0
        }
    }

    /// Writes the smoothed slopes of the section alone. They are NaN where its loss is not finite.
    #[inline(always)]
    pub(super) fn section_slopes(
        &self,
        stretch: &Stretch,
        evaluator: &mut CurveEvaluator,
        slopes: &mut [f64],
    ) {
        if let (Smoothing::Jumps { width }, None) = (self.smoothing, self.targets()) {
            return self.differences(stretch, evaluator, width, slopes);
        }
        let bounds = self.profile.bounds;
        let found = match bounds.is_finite() {
            true => evaluator.slopes(&stretch.curves, bounded(bounds, stretch.scores, &mut [0.0; BLOCK])),
            false => evaluator.slopes(&stretch.curves, stretch.scores),
        };
        for ((slope, gradient), value) in slopes.iter_mut().zip(&found.gradient).zip(&found.value) {
            *slope = gradient + 0.0 * value;
        }
        if !self.is_smoothed() {
            return project(bounds, stretch.scores, slopes);
        }
        let excess = &mut [0.0; BLOCK][..slopes.len()];
        self.excess(&stretch.rows, &found.value, excess);
        self.smooth(stretch, evaluator, excess, slopes, &mut []);
    }

    fn targets(&self) -> Option<&[f64]> {
        self.profile.targets.as_deref().filter(|_| self.convexity > 0.0)
    }

    pub(super) fn is_smoothed(&self) -> bool {
        self.smoothing != Smoothing::None || self.targets().is_some()
    }

    /// The curvature for each unit of slope, of a row whose least loss is not known.
    fn distant(&self) -> f64 {
        (tuning::DISTANT * self.profile.length).recip()
    }

    fn trifle(&self) -> f64 {
        1e-9 * self.profile.excess
    }

    /// Each row's loss above its least, and a trifle more. It is NaN where that is not known.
    #[inline(always)]
    fn excess(&self, rows: &Range<usize>, losses: &[f64], excess: &mut [f64]) {
        let (trifle, pairs) = (self.trifle(), excess.iter_mut().zip(losses));
        match &self.profile.floor {
            Some(PerRow::Same(least)) => {
                pairs.for_each(|(excess, loss)| *excess = (loss - least).abs() + trifle)
            }
            Some(PerRow::Each(least)) => {
                pairs
                    .zip(&least[rows.clone()])
                    .for_each(|((excess, loss), least)| *excess = (loss - least).abs() + trifle);
            }
            None => excess.fill(f64::NAN),
        }
    }

    /// Smooths the section's slopes, and raises each curvature to that of the parabola which has the row's slope and
    /// bottoms out at its least loss, as in iteratively reweighted least squares. That is the Hessian of a squared loss,
    /// and `1/(2|r|)` for `|r|`.
    #[inline(always)]
    fn smooth(
        &self,
        stretch: &Stretch,
        evaluator: &mut CurveEvaluator,
        excess: &[f64],
        slopes: &mut [f64],
        hessian: &mut [f64],
    ) {
        let (mut least_distance, distant) = (self.least_distance, self.distant());
        if let Smoothing::Jumps { width } = self.smoothing {
            self.differences(stretch, evaluator, width, slopes);
            least_distance = width;
        }
        // Graduated non-convexity (Blake and Zisserman, 1987): a row beyond a cap is drawn in along its secant.
        if let Some(targets) = self.targets() {
            let (near, inverses) = (least_distance.max(1e-3 * self.profile.length), &mut [0.0; BLOCK]);
            let rows = stretch.scores.iter().zip(&targets[stretch.rows.clone()]).zip(excess);
            for ((slope, inverse), ((score, target), excess)) in
                slopes.iter_mut().zip(&mut *inverses).zip(rows)
            {
                let distance = score - target;
                let stranded = excess - *slope * distance;
                *inverse = distance / (distance * distance + near * near);
                // A slope that leads away may lead to as good a minimum, as on a circle.
                *slope += if (stranded > 0.0) & (*slope * distance >= 0.0) {
                    self.convexity * stranded * *inverse
                } else {
                    0.0
                };
            }
            for ((hessian, slope), inverse) in hessian.iter_mut().zip(&*slopes).zip(&*inverses) {
                raise(hessian, (slope * inverse).abs());
            }
        }
        for ((hessian, slope), &excess) in hessian.iter_mut().zip(&*slopes).zip(excess) {
            let size = slope.abs();
            raise(
                hessian,
                size * if excess > 0.0 { size / (2.0 * excess + size * least_distance) } else { distant },
            );
        }
        if let Smoothing::Corner { depth, exponent } = self.smoothing {
            let (shares, inverse) = (&mut [0.0; BLOCK][..slopes.len()], depth.recip());
            for (share, excess) in shares.iter_mut().zip(excess) {
                // A row that misses its minimum by rounding counts as one that is on it.
                let part = (excess - 2.0 * self.trifle()) * inverse;
                *share = if part < 0.0 {
                    0.0
                } else if part < 1.0 {
                    part
                } else {
                    1.0
                };
            }
            // The exponent is a power of two.
            for _ in 0..exponent.log2().abs() as usize {
                shares
                    .iter_mut()
                    .for_each(|share| *share = if exponent > 1.0 { *share * *share } else { share.sqrt() });
            }
            slopes.iter_mut().zip(&*shares).for_each(|(slope, share)| *slope *= share);
            // Rows that tie on their minimum must count, or no split could part them from those that pull.
            let resting = self.profile.slope.powi(2) / (2.0 * depth);
            for (curvature, &share) in hessian.iter_mut().zip(&*shares) {
                *curvature = if share == 0.0 { resting } else { *curvature * share };
            }
        }
        if !matches!(self.smoothing, Smoothing::Jumps { .. }) {
            project(self.profile.bounds, stretch.scores, slopes);
        }
    }

    /// Central differences of the loss within its bounds.
    #[inline(always)]
    fn differences(&self, stretch: &Stretch, evaluator: &mut CurveEvaluator, width: f64, slopes: &mut [f64]) {
        let at = &mut [0.0; BLOCK][..slopes.len()];
        slopes.fill(0.0);
        for shift in [-width, width] {
            at.iter_mut().zip(stretch.scores).for_each(|(at, score)| *at = score + shift);
            clamp(&[self.profile.bounds], at);
            let (losses, factor) = (evaluator.values(&stretch.curves, at), 0.5 / shift);
            slopes.iter_mut().zip(&*losses).for_each(|(slope, loss)| *slope += factor * loss);
        }
        slopes.iter_mut().for_each(|slope| *slope = if slope.is_finite() { *slope } else { 0.0 });
    }
}

/// Makes a Hessian at least `parabola`, and finite.
#[inline(always)]
fn raise(hessian: &mut f64, parabola: f64) {
    // Infinity becomes NaN. A test for it would compile to masked stores, which are very slow on AMD's AVX2.
    let finite = *hessian + 0.0 * *hessian;
    *hessian = if finite > parabola { finite } else { parabola };
}

/// `scores` within the bounds, in `room` if there are any.
#[inline(always)]
pub(super) fn bounded<'s>(bounds: Bounds, scores: &'s [f64], room: &'s mut [f64; BLOCK]) -> &'s [f64] {
    if !bounds.is_finite() {
        return scores;
    }
    let room = &mut room[..scores.len()];
    room.copy_from_slice(scores);
    clamp(&[bounds], room);
    room
}

/// A row on a bound or beyond it may pull inwards, but gains nothing by going further out.
#[inline(always)]
pub(super) fn project(bounds: Bounds, scores: &[f64], slopes: &mut [f64]) {
    if bounds.is_finite() {
        for (slope, &score) in slopes.iter_mut().zip(scores) {
            let is_held =
                ((score <= bounds.low) & (*slope > 0.0)) | ((score >= bounds.high) & (*slope < 0.0));
            *slope = if is_held { 0.0 } else { *slope };
        }
    }
}
