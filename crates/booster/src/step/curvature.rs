//! The curvature that each row is given in place of its Hessian.

use fearless_simd::dispatch;

use super::corner::rounded;
use super::floor::{Floor, PerRow};
use super::sweep::Block;
use crate::simd::weighted_sum;
use crate::threads::BLOCK;

/// A Hessian counts for at most this many times what the row's gradient and the size of a step suggest.
const SPIKE: f64 = 64.0;
/// Where nothing is known of a row's least loss, it is taken to be this many bending lengths away.
const DISTANT: f64 = 8.0;

pub(super) enum Curvature {
    /// The exact Hessian.
    Exact,
    /// One for every row.
    Unit,
    /// The Hessian, or where that is smaller, the curvature of the parabola that has the row's slope and whose
    /// lowest point is the row's least loss. It equals the Hessian for a squared loss, and is `1/2|r|` for `|r|`.
    Safe(Option<Floor>),
}

/// What one output's curvature depends on besides the row itself.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scales {
    /// The distance over which the loss bends.
    pub length: f64,
    /// The typical step of the last round.
    pub reach: f64,
    /// The width over which the loss's corners are rounded.
    pub width: f64,
    /// The mean size of a gradient in the last round.
    pub gradient: f64,
    /// What a stored gradient of 1, and a stored curvature of 1, stand for.
    pub units: [f64; 2],
}

impl Curvature {
    pub fn floor(&self) -> Option<&Floor> {
        if let Self::Safe(floor) = self { floor.as_ref() } else { None }
    }

    /// Stores one output's gradients and curvatures, and returns the weighted sums of their magnitudes.
    pub fn store(&self, block: &Block, output: usize, scales: &Scales, out: [&mut [f32]; 2]) -> [f64; 2] {
        dispatch!(crate::simd::level(), _simd => self.store_block(block, output, scales, out))
    }

    #[inline(always)]
    fn store_block(&self, block: &Block, output: usize, scales: &Scales, out: [&mut [f32]; 2]) -> [f64; 2] {
        let (mut rounding, mut buffer);
        let (gradient, curvature) = match self {
            Self::Exact => (block.gradient(output), block.hessian(output)),
            Self::Unit => (block.gradient(output), &[1.0; BLOCK][..block.rows.len()]),
            Self::Safe(floor) => {
                (rounding, buffer) = ([0.0; BLOCK], [0.0; BLOCK]);
                let least = floor
                    .as_ref()
                    .map_or(&PerRow::Same(f64::NAN), |floor| &floor.loss)
                    .block(block.rows.clone(), &mut rounding);
                let slopes = block.gradient(output).iter().zip(block.hessian(output));
                for ((out, (value, least)), (&gradient, &hessian)) in
                    buffer.iter_mut().zip(block.value().iter().zip(least)).zip(slopes)
                {
                    *out = scales.safe(value - least, gradient, hessian);
                }
                (
                    rounded(block, output, floor.as_ref(), scales.width, &mut rounding),
                    &buffer[..block.rows.len()],
                )
            }
        };
        let [gradients, curvatures] = out;
        narrow(gradient, scales.units[0], gradients);
        narrow(curvature, scales.units[1], curvatures);
        [weighted_sum(gradient, block.weights, f64::abs), weighted_sum(curvature, block.weights, f64::abs)]
    }
}

#[inline(always)]
fn narrow(values: &[f64], unit: f64, out: &mut [f32]) {
    let factor = 1.0 / unit;
    for (out, value) in out.iter_mut().zip(values) {
        *out = (value * factor) as f32;
    }
}

impl Scales {
    /// `gap` is the row's loss above its least, or NaN where that is not known. There is no branch, and
    /// comparisons are written so that a NaN Hessian takes the other side.
    #[inline(always)]
    fn safe(&self, gap: f64, gradient: f64, hessian: f64) -> f64 {
        let greater = |a: f64, b: f64| if a > b { a } else { b };
        let slope = gradient.abs();
        // A row that sits on its kink has no slope, but resists a move as much as its neighbours do.
        let on_kink = (slope == 0.0) & !(hessian > 0.0) & !(gap > 0.0);
        let slope = if on_kink { self.gradient } else { slope };
        let (above, below) = if gap.is_nan() {
            (slope, DISTANT * self.length)
        } else {
            (slope * slope, 2.0 * greater(gap, 0.0) + slope * self.reach)
        };
        let parabola = if below > 0.0 { above / below } else { 0.0 };
        let cap = greater(slope, self.gradient) * (SPIKE / self.reach);
        let hessian = if self.width > 0.0 { 0.0 } else { hessian };
        greater(if hessian > cap { cap } else { hessian }, parabola)
    }
}
