//! The constant that minimises the loss along one output, with the others held.

use lossmith_objective::{Constants, Order};

use super::sweep::{Block, Sweeper};
use crate::error::Result;
use crate::simd::weighted_sum;

/// A table whose scores are one constant for each output, plus an offset.
pub(super) struct ConstantScores<'s, 'a> {
    pub sweeper: &'s mut Sweeper<'a>,
    pub offset: Option<&'s [f64]>,
}

/// Weighted sums over the table at one point.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub at: f64,
    pub loss: f64,
    pub slope: f64,
    /// The sum of the gradient's magnitudes, against which a slope is small or not.
    pub magnitude: f64,
}

impl Probe {
    pub fn is_finite(&self) -> bool {
        self.loss.is_finite() && self.magnitude.is_finite()
    }
}

impl ConstantScores<'_, '_> {
    pub fn fill(
        offset: Option<&[f64]>,
        rows: usize,
        point: &[f64],
    ) -> impl Fn(usize, std::ops::Range<usize>, &mut [f64]) + Sync {
        move |output, range, out| match offset {
            Some(offset) => out
                .iter_mut()
                .zip(&offset[output * rows..][range])
                .for_each(|(out, offset)| *out = offset + point[output]),
            None => out.fill(point[output]),
        }
    }

    /// All scores, flat.
    pub fn scores(&self, point: &[f64]) -> Vec<f64> {
        let rows = self.sweeper.rows.len();
        let mut scores = vec![0.0; rows * point.len()];
        let fill = Self::fill(self.offset, rows, point);
        scores.chunks_mut(rows.max(1)).enumerate().for_each(|(output, out)| fill(output, 0..rows, out));
        scores
    }

    /// The loss with one output moved to `at`.
    pub fn probe(&mut self, point: &[f64], output: usize, at: f64, constants: &Constants) -> Result<Probe> {
        let mut point = point.to_vec();
        point[output] = at;
        self.probe_at(&point, &[(output, 1.0)], at, constants)
    }

    /// The loss at `point`, which is at `at` along a line that moves these outputs at these rates.
    pub fn probe_at(
        &mut self,
        point: &[f64],
        rates: &[(usize, f64)],
        at: f64,
        constants: &Constants,
    ) -> Result<Probe> {
        let visit = |block: &Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), block.weights, |value| value);
            for &(output, rate) in rates {
                sums[1] += rate * weighted_sum(block.gradient(output), block.weights, |gradient| gradient);
                sums[2] += rate.abs() * weighted_sum(block.gradient(output), block.weights, f64::abs);
            }
        };
        let fill = Self::fill(self.offset, self.sweeper.rows.len(), point);
        let sums = self.sweeper.sum((Order::Gradient, constants), fill, 3, visit)?;
        Ok(Probe { at, loss: sums[0], slope: sums[1], magnitude: sums[2] })
    }
}

/// The nearest score on one side whose distance can still be squared.
pub(super) fn beside(at: f64, sign: f64) -> f64 {
    at + sign * (at.abs() * f64::EPSILON).max(1e-150)
}

/// Goes downhill from `from` to the first minimum, with a first step of `step`. Stops at a slope below `tolerance`
/// times the gradient's magnitude, or else exactly on the kink: rows that tie there must see that they do.
pub(super) fn refine(
    from: Probe,
    mut step: f64,
    tolerance: f64,
    mut probe: impl FnMut(f64) -> Result<Probe>,
) -> Result<Probe> {
    let is_level = |probe: &Probe| probe.slope.abs() <= tolerance * probe.magnitude;
    if is_level(&from) {
        return Ok(from);
    }
    let sign = -from.slope.signum();
    let descends = |probe: &Probe, last: &Probe| {
        probe.is_finite() && probe.slope * sign < 0.0 && probe.loss <= last.loss + 1e-12 * last.loss.abs()
    };
    let past = probe(beside(from.at, sign))?;
    if !descends(&past, &from) || is_level(&past) {
        return Ok(from);
    }

    let mut near = Probe { at: from.at, ..past };
    let mut far = near;
    for _ in 0..16 {
        far = probe(near.at + sign * step)?;
        if !descends(&far, &near) {
            break;
        }
        // A loss that only approaches its least value has been followed far enough.
        if near.loss - far.loss <= 1e-13 * near.loss.abs().max(far.loss.abs())
            && far.magnitude < near.magnitude / 2.0
        {
            return Ok(near);
        }
        (near, step) = (far, 4.0 * step);
    }
    // Secant steps close in fast on a smooth minimum; halving whenever they stall guarantees progress on a kink.
    let mut stalled = false;
    for _ in 0..200 {
        if let Some(level) = [near, far]
            .into_iter()
            .find(|end| end.is_finite() && is_level(end) && end.loss <= near.loss + 1e-12 * near.loss.abs())
        {
            return Ok(level);
        }
        let (width, middle) = (far.at - near.at, near.at.midpoint(far.at));
        if middle == near.at || middle == far.at {
            break;
        }
        let share = near.slope / (near.slope - far.slope);
        let secant = near.at + share * width;
        let usable = !stalled
            && far.is_finite()
            && share > 0.0
            && share < 1.0
            && secant != near.at
            && secant != far.at;
        let next = probe(if usable { secant } else { middle })?;
        let replaced = std::mem::replace(if descends(&next, &near) { &mut near } else { &mut far }, next);
        stalled = usable && next.slope.abs() > replaced.slope.abs() / 4.0;
    }
    if !far.is_finite() {
        // The minimum is on the edge of the domain, where nothing could move.
        return probe(near.at + 1e-3 * (from.at - near.at));
    }
    let jump = |end: &Probe, outside: Probe| (end.slope - outside.slope).abs();
    let far_is_kink = jump(&far, probe(beside(far.at, sign))?) > jump(&near, probe(beside(near.at, -sign))?);
    Ok(if far_is_kink && far.loss <= near.loss + 1e-12 * near.loss.abs() { far } else { near })
}
