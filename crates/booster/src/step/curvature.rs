//! The curvature that each row is given in place of its Hessian.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, f64x8};

use super::corner::Rounding;
use super::floor::{Floor, PerRow};
use super::sweep::Block;
use crate::simd::{first_eight, first_or_zero};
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
            let narrowing = Narrowing { simd, block, output, scales };
            match self {
                Self::Exact => narrowing.plain(gradients, curvatures, block.hessian(output)),
                Self::Unit => narrowing.plain(gradients, curvatures, &[1.0; BLOCK]),
                Self::Safe(floor) => narrowing.safe(gradients, curvatures, floor.as_ref()),
            }
            let sums = magnitudes(simd, gradients, curvatures, block.weights);
            [sums[0] * scales.units[0], sums[1] * scales.units[1]]
        })
    }
}

/// The weighted sums of the sizes of the gradients and of the curvatures.
#[inline(always)]
fn magnitudes<S: Simd>(simd: S, gradients: &[f32], curvatures: &[f32], weights: Option<&[f64]>) -> [f64; 2] {
    let mut sums = [[f64x8::splat(simd, 0.0); 2]; 2];
    for at in (0..gradients.len()).step_by(16) {
        for (sums, values) in sums.iter_mut().zip([gradients, curvatures]) {
            let (mut low, mut high) = f32x16::load_array(simd, first_or_zero(&values[at..])).abs().widen();
            if let Some(weights) = weights {
                let weights = load(simd, &weights[at..]);
                (low, high) = (low * weights[0], high * weights[1]);
            }
            *sums = [sums[0] + low, sums[1] + high];
        }
    }
    sums.map(|[low, high]| low.as_slice().iter().chain(high.as_slice()).sum())
}

/// One output of a block, on its way to single precision.
struct Narrowing<'a, S> {
    simd: S,
    block: &'a Block<'a>,
    output: usize,
    scales: &'a Scales,
}

impl<S: Simd> Narrowing<'_, S> {
    #[inline(always)]
    fn plain(&self, gradients: &mut [f32], curvatures: &mut [f32], given: &[f64]) {
        let pairs = [(gradients, self.block.gradient(self.output)), (curvatures, given)];
        for ((out, values), unit) in pairs.into_iter().zip(self.scales.units) {
            for (out, values) in out.chunks_mut(16).zip(values.chunks(16)) {
                put(scaled(load(self.simd, values), 1.0 / unit), out);
            }
        }
    }

    /// Works in the stored units, in which single precision is enough. There is no branch, and comparisons are
    /// written so that a NaN Hessian takes the other side.
    #[inline(always)]
    fn safe(&self, gradients: &mut [f32], curvatures: &mut [f32], floor: Option<&Floor>) {
        let Self { simd, block, output, scales } = *self;
        let [gradient_unit, curvature_unit] = scales.units;
        let step_unit = gradient_unit / curvature_unit;
        let (reach, distant) =
            ((scales.reach / step_unit) as f32, (step_unit / (DISTANT * scales.length)) as f32);
        let (typical, zero) =
            (f32x16::splat(simd, (scales.gradient / gradient_unit) as f32), f32x16::splat(simd, 0.0));
        // A rounded corner's Hessian is the rounding's, not the loss's.
        let spike = if scales.width > 0.0 { 0.0 } else { SPIKE / reach };
        let rounding = Rounding::new(floor, scales.width);
        let floor = floor.map_or(&PerRow::Same(f64::NAN), |floor| &floor.loss);
        let factors = [1.0 / gradient_unit, 1.0 / curvature_unit, 1.0 / (gradient_unit * step_unit)];
        let given = [block.value(), block.gradient(output), block.hessian(output)];
        for (at, (gradients, curvatures)) in
            (0..).step_by(16).zip(gradients.chunks_mut(16).zip(curvatures.chunks_mut(16)))
        {
            let (value, gradient, row) =
                (load(simd, &given[0][at..]), load(simd, &given[1][at..]), block.rows.start + at);
            let gap = scaled(
                [value[0] - floor.eight(simd, row), value[1] - floor.eight(simd, row + 8)],
                factors[2],
            );
            let (signed, hessian) =
                (scaled(gradient, factors[0]), scaled(load(simd, &given[2][at..]), factors[1]));
            match rounding {
                Some(rounding) => {
                    let low = rounding.apply(simd, row, value[0], gradient[0]);
                    put(
                        scaled([low, rounding.apply(simd, row + 8, value[1], gradient[1])], factors[0]),
                        gradients,
                    );
                }
                None => put(signed, gradients),
            }

            // A row that sits on its kink has no slope, but resists a move as much as its neighbours do.
            let on_kink = signed.simd_eq(0.0) & !hessian.simd_gt(0.0) & !gap.simd_gt(0.0);
            let slope = on_kink.select(typical, signed.abs().max(typical * scales.least_slope));
            let span = gap.simd_gt(0.0).select(gap + gap, zero) + slope * reach;
            let parabola = slope
                * gap
                    .is_nan()
                    .select(f32x16::splat(simd, distant), span.simd_gt(0.0).select(slope / span, zero));
            let cap = slope.max(typical) * spike;
            let hessian = hessian.simd_gt(cap).select(cap, hessian);
            put(hessian.simd_gt(parabola).select(hessian, parabola), curvatures);
        }
    }
}

/// The first sixteen values, with zeros past the end.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> [f64x8<S>; 2] {
    let values: [f64; 16] = first_or_zero(values);
    [first_eight(simd, &values), first_eight(simd, &values[8..])]
}

/// Stores as many of the values as `out` has room for.
#[inline(always)]
fn put<S: Simd>(values: f32x16<S>, out: &mut [f32]) {
    match out.first_chunk_mut() {
        Some(out) => values.store_array(out),
        None => out.copy_from_slice(&values.as_slice()[..out.len()]),
    }
}

#[inline(always)]
fn scaled<S: Simd>([low, high]: [f64x8<S>; 2], factor: f64) -> f32x16<S> {
    (low * factor).narrow(high * factor)
}
