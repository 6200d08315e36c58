//! Exponentials, logarithms and what follows from them, to a few units in the last place.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, u64x8};

use super::{or_scalar, polynomial, splat};

/// `log 2` in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = 4.7493250390316726e-07;

/// Adding this rounds to a whole number, and leaves that number in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;
const MANTISSA_BITS: u32 = 52;
const ONE_BITS: u64 = 1f64.to_bits();

/// A Chebyshev fit of `(e^r - 1 - r) / r^2` for `|r| <= log(2) / 2`.
const EXP_SERIES: [f64; 10] = [
    0.5000000000000001,
    0.16666666666666669,
    0.041666666666624136,
    0.008333333333330063,
    0.001388888891720967,
    0.00019841269863050506,
    2.4801521302241082e-05,
    2.7557268464831627e-06,
    2.7620085455018414e-07,
    2.510038319586702e-08,
];

/// A Chebyshev fit of `(2 atanh(s) / s - 2) / s^2` in `s^2`, for `|s| <= 3 - sqrt(8)`.
const LOG_SERIES: [f64; 7] = [
    0.666666666666667,
    0.3999999999989945,
    0.28571428626001427,
    0.22222211130560726,
    0.18182889433757515,
    0.15331711346672997,
    0.14616576421644387,
];

/// Splits `e^x` into `2^k * (1 + m)`, and returns `k + ROUNDER` and `m`.
#[inline(always)]
fn split_exponential<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let k = rounded - ROUNDER;
    let r = k.mul_add(-LN_2_LOW, k.mul_add(-LN_2_HIGH, x));
    (rounded, polynomial(r, &EXP_SERIES).mul_add(r * r, r))
}

/// `2^k`, given `k + ROUNDER`, for `|k| <= 1022`.
#[inline(always)]
fn power_of_two<S: Simd>(rounded: f64x8<S>) -> f64x8<S> {
    f64x8::from_bits((rounded.to_bits() << MANTISSA_BITS) + ONE_BITS)
}

/// `e^x`.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    if x.abs().simd_lt(700.0).all_true() {
        let (rounded, m) = split_exponential(x);
        return (m + 1.0) * power_of_two(rounded);
    }
    // Two factors reach zero and infinity with one rounding.
    let (rounded, m) = split_exponential(x.max(-750.0).min(750.0));
    let half = (rounded - ROUNDER).mul_add(0.5, ROUNDER);
    x.is_nan().select(x, (m + 1.0) * power_of_two(half) * power_of_two(rounded - half + ROUNDER))
}

/// `e^x - 1`.
#[inline(always)]
pub fn expm1<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (rounded, m) = split_exponential(x.max(-50.0));
    let scale = power_of_two(rounded);
    or_scalar(x.simd_lt(700.0), m.mul_add(scale, scale - 1.0), [x, x], &|x, _| x.exp_m1())
}

/// The exponent `k` that brings a positive normal `x / 2^k` nearest to 1: as a number, and in place in
/// the exponent's bits.
#[inline(always)]
fn split_exponent<S: Simd>(x: f64x8<S>) -> (f64x8<S>, u64x8<S>) {
    let biased = (x.to_bits() + (ONE_BITS - FRAC_1_SQRT_2.to_bits())) >> MANTISSA_BITS;
    let k = f64x8::from_bits(biased | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    (k, (biased << MANTISSA_BITS) - ONE_BITS)
}

/// `log(2^k * (1 + f))`, for `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
#[inline(always)]
fn join_logarithm<S: Simd>(k: f64x8<S>, f: f64x8<S>) -> f64x8<S> {
    let s = f / (f + 2.0);
    let square = s * s;
    k.mul_add(LN_2, s.mul_add(polynomial(square, &LOG_SERIES).mul_sub(square, f), f))
}

/// Replaces the lanes of `result` where `x` has no finite logarithm.
#[inline(always)]
fn with_log_limits<S: Simd>(x: f64x8<S>, result: f64x8<S>) -> f64x8<S> {
    let not_positive = x.simd_eq(0.0).select(splat(x, f64::NEG_INFINITY), splat(x, f64::NAN));
    x.simd_gt(0.0).select(x.simd_eq(f64::INFINITY).select(x, result), not_positive)
}

/// The natural logarithm.
#[inline(always)]
pub fn log<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (k, exponent) = split_exponent(x);
    let result = join_logarithm(k, f64x8::from_bits(x.to_bits() - exponent) - 1.0);
    if (x.simd_ge(f64::MIN_POSITIVE) & x.simd_le(f64::MAX)).all_true() {
        return result;
    }
    let subnormal = x.simd_gt(0.0) & x.simd_lt(f64::MIN_POSITIVE);
    or_scalar(!subnormal, with_log_limits(x, result), [x, x], &|x, _| x.ln())
}

/// `log(1 + x)`.
#[inline(always)]
pub fn log1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (k, exponent) = split_exponent(x + 1.0);
    let inverse_scale = f64x8::from_bits(splat(x, 1.0).to_bits() - exponent);
    let result = join_logarithm(k, x.mul_add(inverse_scale, inverse_scale - 1.0));
    if (x.simd_gt(-1.0) & x.simd_lt(1e300)).all_true() {
        return result;
    }
    or_scalar(!x.simd_ge(1e300), with_log_limits(x + 1.0, result), [x, x], &|x, _| x.ln_1p())
}

/// `a^b`, given `log(a)`, which all powers of `a` share. The error grows with `|b log(a)|`, to 2e-13.
#[inline(always)]
pub fn pow<S: Simd>(a: f64x8<S>, b: f64x8<S>, log_a: f64x8<S>) -> f64x8<S> {
    let exponent = b * log_a;
    let ordinary = !exponent.is_nan() & a.is_sign_positive();
    let undefined = a.simd_lt(0.0) & a.is_finite() & b.floor().simd_ne(b);
    or_scalar(ordinary | undefined, exp(exponent), [a, b], &f64::powf)
}

/// `tanh(x)`, given `m = expm1(min(|x|, 20))`.
#[inline(always)]
pub fn tanh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    let doubled = m * (m + 2.0);
    (doubled / (doubled + 2.0)).copysign(x)
}

/// `log(cosh(x))`, given `m = expm1(min(|x|, 20))`.
#[inline(always)]
pub fn log_cosh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    x.abs().simd_lt(20.0).select(log1p(m * m / m.mul_add(2.0, 2.0)), x.abs() - LN_2)
}

/// `sinh(x)`, given `m = expm1(|x|)`.
#[inline(always)]
pub fn sinh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    or_scalar(m.is_finite(), ((m + m / (m + 1.0)) * 0.5).copysign(x), [x, x], &|x, _| x.sinh())
}

/// `cosh(x)`, given `m = expm1(|x|)`.
#[inline(always)]
pub fn cosh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    or_scalar(m.is_finite(), (m / (m + 1.0) * m).mul_add(0.5, 1.0), [x, x], &|x, _| x.cosh())
}
