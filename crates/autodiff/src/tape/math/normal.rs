//! The normal distribution and the error function. All start from [`normal_tail`], which they share.

use std::f64::consts::FRAC_2_SQRT_PI;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{exp, log1p, polynomial, splat};
use crate::special::LOG_SQRT_TAU;

/// A Chebyshev fit of `(t + 4) * normal_hazard_excess(-t)` in `(t - 4) / (t + 4)`, for all `t >= 0`.
const TAIL_SERIES: [f64; 28] = [
    1.8048571559157687,
    -1.1822045015192797,
    0.40195670380623516,
    0.06751792792283014,
    -0.13822449147914684,
    0.0337036676512472,
    0.0316565274896319,
    -0.020800454273858873,
    -0.004488589888986743,
    0.00796141079607631,
    -0.00037358598026898405,
    -0.0024857901680142395,
    0.0005948560376954562,
    0.0006654877420034621,
    -0.0002892919343453747,
    -0.0001503099414745899,
    0.00010488780723204895,
    2.5559015582861455e-05,
    -3.170894333965478e-05,
    -1.4060247434863265e-06,
    8.114491573713766e-06,
    -1.1708386948108753e-06,
    -1.6907513438144842e-06,
    5.856091601311411e-07,
    2.5575598560518874e-07,
    -1.4360935380845031e-07,
    -2.0720960346813525e-08,
    1.6032788795386732e-08,
];

/// The Taylor series of `erf(x) / x` in `x^2`.
const ERF_SERIES: [f64; 12] = {
    let (mut series, mut factor, mut k) = ([0.0; 12], FRAC_2_SQRT_PI, 0);
    while k < series.len() {
        series[k] = factor / (2 * k + 1) as f64;
        k += 1;
        factor /= -(k as f64);
    }
    series
};

/// `normal_hazard_excess(-|x|)`: the `tail` argument of the other functions.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn normal_tail<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let inverse = (x.abs() + 4.0).recip();
    polynomial(inverse.mul_add(-8.0, 1.0), &TAIL_SERIES) * inverse
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn log_density<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    (x * -0.5).mul_sub(x, LOG_SQRT_TAU)
}

/// The probability beyond `|x|`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn beyond<S: Simd>(x: f64x8<S>, tail: f64x8<S>) -> f64x8<S> {
    exp(log_density(x)) / (x.abs() + tail)
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn normal_cdf<S: Simd>(x: f64x8<S>, tail: f64x8<S>) -> f64x8<S> {
    let beyond = x.simd_eq(0.0).select(splat(x, 0.5), beyond(x, tail));
    x.simd_lt(0.0).select(beyond, splat(x, 1.0) - beyond)
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log_normal_cdf<S: Simd>(x: f64x8<S>, tail: f64x8<S>) -> f64x8<S> {
    let left = x.simd_lt(0.0);
    let logarithm = log1p(left.select(tail - x - 1.0, -beyond(x, tail)));
    left.select(log_density(x) - logarithm, logarithm)
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn normal_hazard<S: Simd>(x: f64x8<S>, tail: f64x8<S>) -> f64x8<S> {
    let (density, left_hazard) = (exp(log_density(x)), x.abs() + tail);
    x.simd_lt(0.0).select(left_hazard, density / (splat(x, 1.0) - density / left_hazard))
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn normal_hazard_excess<S: Simd>(x: f64x8<S>, tail: f64x8<S>, hazard: f64x8<S>) -> f64x8<S> {
    x.simd_lt(0.0).select(tail, hazard + x)
}

/// `erf(x)`, given `normal_cdf(x * sqrt(2))`, which loses its digits near 0.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn erf<S: Simd>(x: f64x8<S>, cdf: f64x8<S>) -> f64x8<S> {
    x.abs().simd_lt(0.5).select(polynomial(x * x, &ERF_SERIES) * x, cdf.mul_sub(2.0, 1.0))
}
