//! Two lengths along a score: over which the loss bends, and beyond which it is undefined.

use lossmith_objective::{Constants, Order};

use super::sweep::{Block, Sweeper};
use crate::error::Result;
use crate::random::Key;
use crate::simd::weighted_sum;

/// How many bending lengths from the start an edge of the domain is looked for. Further out, what looks like one is
/// usually overflow, and no score will get there.
const WALL_RANGE: f64 = 300.0;

/// The distance over which the gradients of one output change by about half their size. It has the units of the
/// score, whatever those of the loss: half the mean residual for a squared loss, and about 1 for log-loss.
pub(super) fn bending_length(
    sweeper: &mut Sweeper,
    scores: &[f64],
    output: usize,
    constants: &Constants,
) -> Result<f64> {
    let (rows, coupled) = (sweeper.rows.len(), sweeper.objective.is_coupled());
    let base = smooth_gradients(sweeper, scores, output, constants)?;
    let mut too_far = |distance: f64| -> Result<bool> {
        let mut sums = [0.0; 2];
        for sign in [1.0, -1.0].into_iter().take(if coupled { 1 } else { 2 }) {
            let fill = |at: usize, range: std::ops::Range<usize>, out: &mut [f64]| {
                out.copy_from_slice(&scores[at * rows..][range.clone()]);
                if at == output {
                    // Coupled losses often ignore a common shift, so their rows move apart.
                    let direction =
                        |row: usize| if coupled && Key(1).with(row as u64).0 & 1 == 1 { -sign } else { sign };
                    out.iter_mut().zip(range).for_each(|(score, row)| *score += distance * direction(row));
                }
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
        // An odd threshold, which a count of rows cannot hit exactly.
        Ok(sums[0] > 0.487_123 * sums[1])
    };

    // The exponent is bracketed in growing strides, then halved down to rounding, so that labels in other units
    // give exactly the corresponding length.
    let starts_too_far = too_far(1.0)?;
    let (mut near, mut stride) = (0.0, if starts_too_far { -1.0 } else { 1.0 });
    while too_far(f64::exp2(near + stride))? == starts_too_far {
        (near, stride) = (near + stride, 2.0 * stride);
        if near.abs() > 250.0 {
            return Ok(1.0);
        }
    }
    while stride.abs() > if coupled { 0.5 } else { 1e-11 } {
        stride /= 2.0;
        if too_far(f64::exp2(near + stride))? == starts_too_far {
            near += stride;
        }
    }
    Ok(near.exp2())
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

/// The score, on one side of `point`, past which the loss of every row is undefined.
pub(super) fn wall(
    sweeper: &mut Sweeper,
    point: &[f64],
    output: usize,
    step: f64,
    constants: &Constants,
) -> Result<Option<f64>> {
    let mut is_outside = |at: f64| -> Result<bool> {
        let fill =
            |other: usize, _, out: &mut [f64]| out.fill(if other == output { at } else { point[other] });
        let visit = |block: &Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), None, |value| f64::from(!value.is_nan()))
        };
        Ok(sweeper.sum((Order::Value, constants), fill, 1, visit)?[0] == 0.0)
    };
    let (mut inside, mut outside) = (point[output], point[output] + WALL_RANGE * step);
    if !is_outside(outside)? || is_outside(inside)? {
        return Ok(None);
    }
    for _ in 0..48 {
        let middle = inside.midpoint(outside);
        *(if is_outside(middle)? { &mut outside } else { &mut inside }) = middle;
    }
    Ok(Some(inside))
}
