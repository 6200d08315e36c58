//! The length over which the loss bends along each score, and how the scores act on each other.

use lossmith_objective::{Constants, Order};

use super::sweep::{Block, Sweeper};
use crate::data::Place;
use crate::error::Result;
use crate::random::Key;
use crate::simd::weighted_sum;

/// The distance over which the gradients of one output change by about half their size. It has the units of the
/// score, whatever those of the loss: half the mean residual for a squared loss, and about 1 for log-loss.
pub(super) fn bending_length(
    sweeper: &mut Sweeper,
    scores: &[f64],
    place: &Place,
    output: usize,
    constants: &Constants,
) -> Result<f64> {
    let (rows, coupled) = (sweeper.rows.len(), sweeper.objective.is_coupled());
    let mut base = if coupled { Vec::new() } else { smooth_gradients(sweeper, scores, output, constants)? };
    // Much beyond the size of the labels and scores, the loss's constants drown in rounding.
    let values = sweeper.rows.labels.iter().flat_map(|labels| labels.iter()).chain(scores);
    let mut size = [values.filter(|value| value.is_finite()).fold(1.0, |size, value| value.abs().max(size))];
    sweeper.cluster.max(&mut size)?;
    let furthest = size[0].log2().ceil() + 24.0;
    let mut too_far = |distance: f64, share: f64| -> Result<bool> {
        // Coupled losses often ignore a common shift, so their rows move apart.
        let shifted = |at: usize, row: usize, shift: f64| {
            let apart =
                if coupled && Key(1).with(place.number_of(row) as u64).0 & 1 == 1 { -1.0 } else { 1.0 };
            scores[at * rows + row] + if at == output { apart * shift } else { 0.0 }
        };
        if coupled {
            // They can also start on a kink that all rows share, so they are compared with a point just off it.
            let near: Vec<f64> =
                (0..scores.len()).map(|at| shifted(at / rows, at % rows, distance / 16.0)).collect();
            base = sweeper.whole.evaluate(&near, constants, Order::Gradient)?.gradient[output * rows..]
                [..rows]
                .to_vec();
        }
        let mut sums = [0.0; 2];
        for sign in [1.0, -1.0].into_iter().take(if coupled { 1 } else { 2 }) {
            let fill = |at: usize, range: std::ops::Range<usize>, out: &mut [f64]| {
                out.iter_mut().zip(range).for_each(|(score, row)| *score = shifted(at, row, sign * distance));
            };
            let visit = |block: &Block, sums: &mut [f64]| {
                for (at, (&before, after)) in
                    base[block.rows.clone()].iter().zip(block.gradient(output)).enumerate()
                {
                    let weight = if before.is_finite() {
                        block.weights.map_or(1.0, |weights| weights[at])
                    } else {
                        continue;
                    };
                    // Leaving the domain counts as a full reversal.
                    sums[0] +=
                        weight * if after.is_finite() { (after - before).abs() } else { 2.0 * before.abs() };
                    sums[1] += weight * before.abs();
                }
            };
            let side = sweeper.sum((Order::Gradient, constants), fill, 2, visit)?;
            sums = [sums[0] + side[0], sums[1] + side[1]];
        }
        Ok(sums[0] > share * sums[1])
    };

    // Odd shares, which a count of rows cannot hit exactly. The later ones are for losses that never bend that much.
    'shares: for share in [0.487_123, 0.121_234, 0.020_123] {
        // The exponent is bracketed in growing strides, then halved down to rounding, so that labels in other units
        // give exactly the corresponding length.
        let starts_too_far = too_far(1.0, share)?;
        let (mut near, mut stride) = (0.0, if starts_too_far { -1.0 } else { 1.0 });
        while too_far(f64::exp2(near + stride), share)? == starts_too_far {
            near += stride;
            stride = (2.0 * stride).min(furthest - near);
            if near < -250.0 || near >= furthest {
                continue 'shares;
            }
        }
        while stride.abs() > if coupled { 0.5 } else { 1e-11 } {
            stride /= 2.0;
            if too_far(f64::exp2(near + stride), share)? == starts_too_far {
                near += stride;
            }
        }
        return Ok(near.exp2());
    }
    Ok(1.0)
}

/// One output's gradients, with NaN in the rows that sit on a kink: any move changes theirs, so they show no length.
fn smooth_gradients(
    sweeper: &mut Sweeper,
    scores: &[f64],
    output: usize,
    constants: &Constants,
) -> Result<Vec<f64>> {
    let own = output * sweeper.rows.len()..(output + 1) * sweeper.rows.len();
    let mut beside = |sign: f64| {
        let mut moved = scores.to_vec();
        moved[own.clone()].iter_mut().for_each(|score| *score = super::line::beside(*score, sign));
        sweeper
            .whole
            .evaluate(&moved, constants, Order::Gradient)
            .map(|found| found.gradient[own.clone()].to_vec())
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
