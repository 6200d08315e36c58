//! `lgamma` and its first two derivatives, by Stirling's series after eight steps of the recurrence.
//!
//! `ORDER` is the order of the derivative. Arguments that are not positive, or extreme, go to the scalar
//! functions.

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::{log, log1p, or_scalar, polynomial, splat};
use crate::primitive::{Binary, Unary};
use crate::special::{BERNOULLI, LOG_SQRT_TAU};

/// From here up the series is exact to rounding.
const SHIFT: f64 = 8.0;

const fn series_coefficients(order: u8) -> [f64; BERNOULLI.len()] {
    let mut coefficients = BERNOULLI;
    let mut k = 0;
    while k < coefficients.len() {
        let even = 2.0 * (k + 1) as f64;
        coefficients[k] /= [even * (even - 1.0), -even, 1.0][order as usize];
        k += 1;
    }
    coefficients
}

/// The terms of the series that hold Bernoulli numbers, given `1 / z`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn series<S: Simd, const ORDER: u8>(inverse: f64x8<S>) -> f64x8<S> {
    let square = inverse * inverse;
    let lowest_power = [inverse, square, square * inverse][ORDER as usize];
    polynomial(square, &const { series_coefficients(ORDER) }) * lowest_power
}

/// The product `x (x + 1) … (x + 7)` for order 0, and that derivative of its logarithm for the others.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn recurrence<S: Simd, const ORDER: u8>(x: f64x8<S>) -> f64x8<S> {
    // The factors pair up as (x + i)(x + 7 - i) = q + i (7 - i).
    let q = x * (x + 7.0);
    let (outer, inner) = (q * (q + 6.0), (q + 10.0) * (q + 12.0));
    if ORDER == 0 {
        return outer * inner;
    }
    let inverse = (outer * inner).recip();
    let (over_outer, over_inner) = (inner * inverse, outer * inverse);
    let [a, b, c, d] =
        [(q + 6.0) * over_outer, q * over_outer, (q + 12.0) * over_inner, (q + 10.0) * over_inner];
    let (slope, sum) = (x.mul_add(2.0, 7.0), (a + b) + (c + d));
    if ORDER == 1 { slope * sum } else { sum * 2.0 - slope * slope * ((a * a + b * b) + (c * c + d * d)) }
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn in_range<S: Simd>(x: f64x8<S>) -> mask64x8<S> {
    x.simd_gt(1e-30) & x.simd_lt(1e30)
}

/// The derivative of `lgamma` of order `ORDER`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log_gamma<S: Simd, const ORDER: u8>(x: f64x8<S>) -> f64x8<S> {
    let (small, zero) = (x.simd_lt(SHIFT), splat(x, 0.0));
    let z = small.select(x + SHIFT, x);
    let inverse = z.recip();
    let (leading, steps) = match ORDER {
        0 => ((z - 0.5).mul_sub(log(z), z) + LOG_SQRT_TAU, log(recurrence::<S, 0>(x))),
        1 => (inverse.mul_add(-0.5, log(z)), recurrence::<S, 1>(x)),
        _ => (inverse.mul_add(0.5, 1.0) * inverse, recurrence::<S, 2>(x)),
    };
    let mut result = leading + series::<S, ORDER>(inverse) - small.select(steps, zero);
    if ORDER == 0 {
        result = (x.simd_eq(1.0) | x.simd_eq(2.0)).select(zero, result);
    }
    let scalar = |x, _| ORDER.checked_sub(1).map_or(Unary::Lgamma, Unary::Polygamma).apply(x);
    or_scalar(in_range(x), result, [x, x], &scalar)
}

/// [`log_gamma`] at `a + b` less that at `a`, with the leading terms subtracted by hand.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn gamma_difference<S: Simd, const ORDER: u8>(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
    let small = a.min(a + b).simd_lt(SHIFT);
    let z = small.select(a + SHIFT, a);
    let (from, to) = (z.recip(), (z + b).recip());
    let change = -b * from * to;
    let (steps_from, steps_to) = (recurrence::<S, ORDER>(a), recurrence::<S, ORDER>(a + b));
    let (leading, steps) = match ORDER {
        0 => (b.mul_add(log(z + b), (z - 0.5).mul_sub(log1p(b * from), b)), log(steps_to / steps_from)),
        1 => (change.mul_add(-0.5, log1p(b * from)), steps_to - steps_from),
        _ => ((from + to).mul_add(0.5, 1.0) * change, steps_to - steps_from),
    };
    let result =
        leading + (series::<S, ORDER>(to) - series::<S, ORDER>(from)) - small.select(steps, splat(a, 0.0));
    let scalar =
        |a, b| ORDER.checked_sub(1).map_or(Binary::LgammaDifference, Binary::PolygammaDifference).apply(a, b);
    or_scalar(in_range(a) & in_range(a + b) & b.simd_ge(a * -0.5), result, [a, b], &scalar)
}
