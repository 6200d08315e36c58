//! The length over which the loss bends along each score, and how the scores act on each other.

use lossmith_objective::{Constants, Order};

use super::sweep::{Block, Sweeper};
use crate::data::Place;
use crate::error::Result;
use crate::random::Key;
use crate::simd::weighted_sum;

/// The shares by which gradients are to change: odd ones, which a count of rows cannot hit exactly. The later ones are
/// for losses that never bend that much.
const SHARES: [f64; 3] = [0.487_123, 0.121_234, 0.020_123];

/// For each of the rising `outputs`, the distance over which its gradients change by about half their size. It has
/// the units of the score, whatever those of the loss: half the mean residual for a squared loss, about 1 for log-loss.
pub(super) fn bending_lengths(
    sweeper: &mut Sweeper,
    scores: &[f64],
    place: &Place,
    outputs: &[usize],
    constants: &Constants,
) -> Result<Vec<f64>> {
    let (rows, coupled) = (sweeper.rows.len(), sweeper.objective.is_coupled());
    let mut base = if coupled { Vec::new() } else { smooth_gradients(sweeper, scores, outputs, constants)? };
    // Much beyond the size of the labels and scores, the loss's constants drown in rounding.
    let values = sweeper.rows.labels.iter().flat_map(|labels| labels.iter()).chain(scores);
    let mut size = [values.filter(|value| value.is_finite()).fold(1.0, |size, value| value.abs().max(size))];
    sweeper.cluster.max(&mut size)?;
    let furthest = size[0].log2().ceil() + 24.0;

    // A lone output's exponent is found down to rounding, so that labels in other units give exactly the
    // corresponding length.
    let precision = if coupled || outputs.len() > 1 { 0.5 } else { 1e-11 };
    let mut brackets = vec![Bracket::default(); outputs.len()];
    let mut distances = vec![0.0; sweeper.objective.outputs()];
    while !brackets.iter().all(|bracket| bracket.is_within(precision)) {
        for (&output, bracket) in outputs.iter().zip(&brackets) {
            distances[output] = (bracket.near + bracket.stride).exp2();
        }
        // Coupled losses often ignore a common shift, so their rows move apart.
        let shifted = |output: usize, row: usize, factor: f64| {
            let apart =
                if coupled && Key(1).with(place.number_of(row) as u64).0 & 1 == 1 { -1.0 } else { 1.0 };
            scores[output * rows + row] + apart * factor * distances[output]
        };
        if coupled {
            // They can also start on a kink that all rows share, so they are compared with a point just off it.
            let near: Vec<f64> =
                (0..scores.len()).map(|at| shifted(at / rows, at % rows, 1.0 / 16.0)).collect();
            base = sweeper.all_rows(&near, constants, Order::Gradient)?.gradient;
        }
        let mut sums = vec![0.0; 2 * outputs.len()];
        for sign in [1.0, -1.0].into_iter().take(if coupled { 1 } else { 2 }) {
            let fill = |output: usize, range: std::ops::Range<usize>, out: &mut [f64]| {
                out.iter_mut().zip(range).for_each(|(score, row)| *score = shifted(output, row, sign));
            };
            let visit = |block: &Block, sums: &mut [f64]| {
                for (&output, sums) in outputs.iter().zip(sums.chunks_mut(2)) {
                    add_changes(
                        &base[output * rows..][block.rows.clone()],
                        block.gradient(output),
                        block.weights,
                        sums,
                    );
                }
            };
            let side = sweeper.sum((Order::Gradient, constants), fill, sums.len(), visit)?;
            sums.iter_mut().zip(side).for_each(|(sum, side)| *sum += side);
        }
        for (bracket, sums) in brackets.iter_mut().zip(sums.chunks(2)) {
            if !bracket.is_within(precision) {
                bracket.record(sums[0] > SHARES[bracket.share] * sums[1], furthest);
            }
        }
    }
    Ok(brackets.iter().map(|bracket| bracket.near.exp2()).collect())
}

/// Adds how much gradients changed to the first sum, and their size to the second.
fn add_changes(before: &[f64], after: &[f64], weights: Option<&[f64]>, sums: &mut [f64]) {
    for (at, (before, after)) in before.iter().zip(after).enumerate().filter(|(_, both)| both.0.is_finite()) {
        let weight = weights.map_or(1.0, |weights| weights[at]);
        // Leaving the domain counts as a full reversal.
        sums[0] += weight * if after.is_finite() { (after - before).abs() } else { 2.0 * before.abs() };
        sums[1] += weight * before.abs();
    }
}

/// The search for a length's exponent: from 0 in growing strides until it is passed, then in shrinking ones.
#[derive(Clone, Default)]
struct Bracket {
    /// A position in [`SHARES`].
    share: usize,
    starts_too_far: Option<bool>,
    near: f64,
    stride: f64,
    passed: bool,
}

impl Bracket {
    fn is_within(&self, precision: f64) -> bool {
        self.share == SHARES.len() || (self.passed && 2.0 * self.stride.abs() <= precision)
    }

    /// Takes the verdict on `near + stride`.
    fn record(&mut self, too_far: bool, furthest: f64) {
        let Some(starts_too_far) = self.starts_too_far else {
            (self.starts_too_far, self.stride) = (Some(too_far), if too_far { -1.0 } else { 1.0 });
            return;
        };
        if too_far == starts_too_far {
            self.near += self.stride;
        } else {
            self.passed = true;
        }
        if self.passed {
            self.stride /= 2.0;
        } else if self.near < -250.0 || self.near >= furthest {
            *self = Self { share: self.share + 1, ..Self::default() };
        } else {
            self.stride = (2.0 * self.stride).min(furthest - self.near);
        }
    }
}

/// Flat gradients, with NaN where a row sits on a kink of `outputs`: any move changes its own, so it shows no length.
fn smooth_gradients(
    sweeper: &mut Sweeper,
    scores: &[f64],
    outputs: &[usize],
    constants: &Constants,
) -> Result<Vec<f64>> {
    let rows = sweeper.rows.len();
    let mut beside = |sign: f64| {
        let mut moved = scores.to_vec();
        for output in outputs {
            moved[output * rows..][..rows]
                .iter_mut()
                .for_each(|score| *score = super::line::beside(*score, sign));
        }
        sweeper.all_rows(&moved, constants, Order::Gradient).map(|found| found.gradient)
    };
    let smooth = |(below, above): (f64, f64)| {
        if (above - below).abs() <= 0.01 * above.abs() { above } else { f64::NAN }
    };
    Ok(beside(-1.0)?.into_iter().zip(beside(1.0)?).map(smooth).collect())
}

/// For each output, whether it scales the gradients of another, as a likelihood's spread does those of its mean.
pub(super) fn find_spreads(
    sweeper: &mut Sweeper,
    scores: &[f64],
    lengths: &[f64],
    constants: &Constants,
) -> Result<Vec<bool>> {
    let (rows, outputs) = (sweeper.rows.len(), lengths.len());
    let mut magnitudes = |moved: usize, shift: f64| {
        let fill = |output: usize, range: std::ops::Range<usize>, out: &mut [f64]| {
            let shift = if output == moved { shift } else { 0.0 };
            out.iter_mut().zip(&scores[output * rows..][range]).for_each(|(out, score)| *out = score + shift);
        };
        let visit = |block: &Block, sums: &mut [f64]| {
            for (output, sum) in sums.iter_mut().enumerate() {
                *sum += weighted_sum(block.gradient(output), block.weights, f64::abs);
            }
        };
        sweeper.sum((Order::Gradient, constants), fill, outputs, visit)
    };
    let is_spread = |(output, length): (usize, &f64)| {
        let (below, above) = (magnitudes(output, -length / 4.0)?, magnitudes(output, length / 4.0)?);
        Ok((0..outputs).any(|other| {
            other != output && (above[other] - below[other]).abs() > 0.04 * (above[other] + below[other])
        }))
    };
    lengths.iter().enumerate().map(is_spread).collect()
}
