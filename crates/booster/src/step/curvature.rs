//! The curvature that each row is given in place of its Hessian.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, f64x8};

use super::corner::rounded;
use super::floor::{Floor, PerRow};
use super::sweep::Block;
use crate::threads::BLOCK;

/// A Hessian counts for at most this many times what the row's gradient and the size of a step suggest.
const SPIKE: f32 = 64.0;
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
    /// The least slope that a row is taken to have, as a share of that mean. Coupled rows can all share one large
    /// slope, and curvatures in proportion to it would hide their differences.
    pub least_slope: f32,
    /// What a stored gradient of 1, and a stored curvature of 1, stand for.
    pub units: [f64; 2],
}

impl Curvature {
    pub fn floor(&self) -> Option<&Floor> {
        if let Self::Safe(floor) = self { floor.as_ref() } else { None }
    }

    /// Stores one output's gradients and curvatures, and returns the weighted sums of their magnitudes.
    pub fn store(&self, block: &Block, output: usize, scales: &Scales, out: [&mut [f32]; 2]) -> [f64; 2] {
        dispatch!(crate::simd::level(), simd => {
            let [gradients, curvatures] = out;
            narrow(block.gradient(output), scales.units[0], gradients);
            match self {
                Self::Exact => narrow(block.hessian(output), scales.units[1], curvatures),
                Self::Unit => curvatures.fill((1.0 / scales.units[1]) as f32),
                Self::Safe(floor) => {
                    store_safe(simd, block, output, floor.as_ref(), scales, curvatures);
                    if scales.width > 0.0 {
                        narrow(rounded(block, output, floor.as_ref(), scales.width, &mut [0.0; BLOCK]), scales.units[0], gradients);
                    }
                }
            }
            [magnitude(gradients, block.weights) * scales.units[0], magnitude(curvatures, block.weights) * scales.units[1]]
        })
    }
}

#[inline(always)]
fn narrow(values: &[f64], unit: f64, out: &mut [f32]) {
    let factor = 1.0 / unit;
    for (out, value) in out.iter_mut().zip(values) {
        *out = (value * factor) as f32;
    }
}

/// The weighted sum of the sizes of `values`.
#[inline(always)]
fn magnitude(values: &[f32], weights: Option<&[f64]>) -> f64 {
    let (groups, rest) = values.as_chunks::<16>();
    let mut sums = [0.0; 16];
    let mut add = |values: &[f32], weights: &[f64]| {
        for ((sum, value), weight) in sums.iter_mut().zip(values).zip(weights) {
            *sum += f64::from(value.abs()) * weight;
        }
    };
    match weights.map(<[f64]>::as_chunks::<16>) {
        Some((weights, last)) => {
            groups.iter().zip(weights).for_each(|(values, weights)| add(values, weights));
            add(rest, last);
        }
        None => {
            groups.iter().for_each(|values| add(values, &[1.0; 16]));
            add(rest, &[1.0; 16]);
        }
    }
    sums.iter().sum()
}

/// Works in the stored units, in which single precision is enough. There is no branch, and comparisons are
/// written so that a NaN Hessian takes the other side.
#[inline(always)]
fn store_safe<S: Simd>(
    simd: S,
    block: &Block,
    output: usize,
    floor: Option<&Floor>,
    scales: &Scales,
    out: &mut [f32],
) {
    let [gradient_unit, curvature_unit] = scales.units;
    let step_unit = gradient_unit / curvature_unit;
    let (reach, distant) =
        ((scales.reach / step_unit) as f32, (step_unit / (DISTANT * scales.length)) as f32);
    let (typical, zero) =
        (f32x16::splat(simd, (scales.gradient / gradient_unit) as f32), f32x16::splat(simd, 0.0));
    // A rounded corner's Hessian is the rounding's, not the loss's.
    let spike = if scales.width > 0.0 { 0.0 } else { SPIKE / reach };
    let (gradients, hessians, values) = (block.gradient(output), block.hessian(output), block.value());
    let floor = floor.map_or(&PerRow::Same(f64::NAN), |floor| &floor.loss);
    let factors = [1.0 / gradient_unit, 1.0 / curvature_unit, 1.0 / (gradient_unit * step_unit)];
    for (out, at) in out.chunks_mut(16).zip((0..).step_by(16)) {
        let least = match floor {
            PerRow::Same(least) => [f64x8::splat(simd, *least); 2],
            PerRow::Each(least) => load(simd, &least[block.rows.start + at..]),
        };
        let value = load(simd, &values[at..]);
        let gap = scaled([value[0] - least[0], value[1] - least[1]], factors[2]);
        let slope = scaled(load(simd, &gradients[at..]), factors[0]).abs();
        let hessian = scaled(load(simd, &hessians[at..]), factors[1]);

        // A row that sits on its kink has no slope, but resists a move as much as its neighbours do.
        let on_kink = slope.simd_eq(0.0) & !hessian.simd_gt(0.0) & !gap.simd_gt(0.0);
        let slope = on_kink.select(typical, slope.max(typical * scales.least_slope));
        let span = gap.simd_gt(0.0).select(gap + gap, zero) + slope * reach;
        let parabola = slope
            * gap.is_nan().select(f32x16::splat(simd, distant), span.simd_gt(0.0).select(slope / span, zero));
        let cap = slope.max(typical) * spike;
        let hessian = hessian.simd_gt(cap).select(cap, hessian);
        let safe = hessian.simd_gt(parabola).select(hessian, parabola);
        match out.first_chunk_mut() {
            Some(out) => safe.store_array(out),
            None => out.copy_from_slice(&safe.as_slice()[..out.len()]),
        }
    }
}

/// The first sixteen values, with zeros past the end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> [f64x8<S>; 2] {
    let values = crate::simd::first_sixteen(values);
    [f64x8::from_slice(simd, &values[..8]), f64x8::from_slice(simd, &values[8..])]
}

#[inline(always)]
fn scaled<S: Simd>([low, high]: [f64x8<S>; 2], factor: f64) -> f32x16<S> {
    (low * factor).narrow(high * factor)
}
