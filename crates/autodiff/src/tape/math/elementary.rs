//! Exponentials, logarithms and what follows from them, to a few units in the last place.

use std::f64::consts::LN_2;

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::ordinary::{
    self, EXP_LIMIT, EXP_SATURATES, EXPM1_SATURATES, LOG1P_LIMIT, ROUNDER, TANH_SATURATES,
};
use super::ordinary::{power_of_two, split_exponential};
use super::{or_scalar, splat};

/// `e^x`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    if x.abs().simd_lt(EXP_LIMIT).all_true() {
        return ordinary::exp(x);
    }
    // Two factors reach zero and infinity with one rounding.
    let (rounded, m) = split_exponential(x.max(-EXP_SATURATES).min(EXP_SATURATES));
    let half = (rounded - ROUNDER).mul_add(0.5, ROUNDER);
    x.is_nan().select(x, (m + 1.0) * power_of_two(half) * power_of_two(rounded - half + ROUNDER))
}

/// `e^x - 1`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn expm1<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    or_scalar(x.simd_lt(EXP_LIMIT), ordinary::expm1(x.max(EXPM1_SATURATES)), [x, x], &|x, _| x.exp_m1())
}

/// Replaces the lanes of `result` where `x` has no finite logarithm.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn with_log_limits<S: Simd>(x: f64x8<S>, result: f64x8<S>) -> f64x8<S> {
    let not_positive = x.simd_eq(0.0).select(splat(x, f64::NEG_INFINITY), splat(x, f64::NAN));
    x.simd_gt(0.0).select(x.simd_eq(f64::INFINITY).select(x, result), not_positive)
}

/// The natural logarithm.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let result = ordinary::log(x);
    if (x.simd_ge(f64::MIN_POSITIVE) & x.simd_le(f64::MAX)).all_true() {
        return result;
    }
    let subnormal = x.simd_gt(0.0) & x.simd_lt(f64::MIN_POSITIVE);
    or_scalar(!subnormal, with_log_limits(x, result), [x, x], &|x, _| x.ln())
}

/// `log(1 + x)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log1p<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let result = ordinary::log1p(x);
    if (x.simd_gt(-1.0) & x.simd_lt(LOG1P_LIMIT)).all_true() {
        return result;
    }
    or_scalar(!x.simd_ge(LOG1P_LIMIT), with_log_limits(x + 1.0, result), [x, x], &|x, _| x.ln_1p())
}

/// `a^b`, given `log(a)`, which all powers of `a` share. The error grows with `|b log(a)|`, to 2e-13.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn pow<S: Simd>(a: f64x8<S>, b: f64x8<S>, log_a: f64x8<S>) -> f64x8<S> {
    let exponent = b * log_a;
    let ordinary = !exponent.is_nan() & a.is_sign_positive();
    let undefined = a.simd_lt(0.0) & a.is_finite() & b.floor().simd_ne(b);
    or_scalar(ordinary | undefined, exp(exponent), [a, b], &f64::powf)
}

/// `tanh(x)`, given `m = expm1(min(|x|, 20))`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn tanh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    ordinary::tanh(m).copysign(x)
}

/// `log(cosh(x))`, given `m = expm1(min(|x|, 20))`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log_cosh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    x.abs().simd_lt(TANH_SATURATES).select(log1p(ordinary::cosh_minus_one(m)), x.abs() - LN_2)
}

/// `sinh(x)`, given `m = expm1(|x|)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn sinh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    or_scalar(m.is_finite(), ((m + m / (m + 1.0)) * 0.5).copysign(x), [x, x], &|x, _| x.sinh())
}

/// `cosh(x)`, given `m = expm1(|x|)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn cosh<S: Simd>(x: f64x8<S>, m: f64x8<S>) -> f64x8<S> {
    or_scalar(m.is_finite(), (m / (m + 1.0) * m).mul_add(0.5, 1.0), [x, x], &|x, _| x.cosh())
}
