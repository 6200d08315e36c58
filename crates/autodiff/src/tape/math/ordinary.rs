//! Exponentials and logarithms of ordinary arguments, without a branch. Callers see to the others.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::lanewise::Lanewise;
use super::polynomial;

/// [`exp`] and [`expm1`] hold below this magnitude.
pub const EXP_LIMIT: f64 = 700.0;
/// Beyond this magnitude `e^x` is zero or infinite.
pub const EXP_SATURATES: f64 = 750.0;
/// Below this `e^x - 1` is -1.
pub const EXPM1_SATURATES: f64 = -50.0;
/// [`log1p`] holds between -1 and this.
pub const LOG1P_LIMIT: f64 = 1e300;
/// From this magnitude `tanh(x)` is 1 and `log(cosh(x))` is a line.
pub const TANH_SATURATES: f64 = 20.0;

/// `log 2` in two parts. The first has so few bits that its product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);
const LN_2_LOW: f64 = 4.7493250390316726e-07;

/// Adding this rounds to a whole number, and leaves that number in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;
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
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn split_exponential<V: Lanewise>(x: V) -> (V, V) {
    let rounded = x.fma(x.constant(LOG2_E), x.constant(ROUNDER));
    let k = rounded - ROUNDER;
    let r = k.fma(x.constant(-LN_2_LOW), k.fma(x.constant(-LN_2_HIGH), x));
    (rounded, polynomial(r, &EXP_SERIES).fma(r * r, r))
}

/// `2^k`, given `k + ROUNDER`, for `|k| <= 1022`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn power_of_two<V: Lanewise>(rounded: V) -> V {
    rounded.to_exponent().add_bits(ONE_BITS)
}

/// `e^x`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn exp<V: Lanewise>(x: V) -> V {
    let (rounded, m) = split_exponential(x);
    (m + 1.0) * power_of_two(rounded)
}

/// `e^x - 1`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn expm1<V: Lanewise>(x: V) -> V {
    let (rounded, m) = split_exponential(x);
    let scale = power_of_two(rounded);
    m.fma(scale, scale - 1.0)
}

/// The exponent `k` that brings a positive normal `x / 2^k` nearest to 1: as a number, and in place in
/// the exponent's bits.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn split_exponent<V: Lanewise>(x: V) -> (V, V) {
    let biased = x.add_bits(ONE_BITS - FRAC_1_SQRT_2.to_bits()).exponent();
    let k = biased.add_bits(ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    (k, biased.to_exponent().sub_bits(x.constant(1.0)))
}

/// `log(2^k * (1 + f))`, for `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn join_logarithm<V: Lanewise>(k: V, f: V) -> V {
    let s = f / (f + 2.0);
    let square = s * s;
    k.fma(k.constant(LN_2), s.fma(polynomial(square, &LOG_SERIES).fms(square, f), f))
}

/// The natural logarithm of a positive normal number.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log<V: Lanewise>(x: V) -> V {
    let (k, exponent) = split_exponent(x);
    join_logarithm(k, x.sub_bits(exponent) - 1.0)
}

/// `log(1 + x)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn log1p<V: Lanewise>(x: V) -> V {
    let (k, exponent) = split_exponent(x + 1.0);
    let inverse_scale = x.constant(1.0).sub_bits(exponent);
    join_logarithm(k, x.fma(inverse_scale, inverse_scale - 1.0))
}

/// `tanh(|x|)`, given `m = expm1(|x|)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn tanh<V: Lanewise>(m: V) -> V {
    let doubled = m * (m + 2.0);
    doubled / (doubled + 2.0)
}

/// `cosh(x) - 1`, given `m = expm1(|x|)`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub fn cosh_minus_one<V: Lanewise>(m: V) -> V {
    m * m / m.fma(m.constant(2.0), m.constant(2.0))
}
