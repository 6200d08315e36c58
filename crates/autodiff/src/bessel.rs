//! The logarithm of the modified Bessel function `I0`, and its derivatives.
//!
//! `i0`, `i1`, `i0e` and `i1e` are all written in these, so that their logarithms and ratios never overflow.

use std::f64::consts::TAU;

/// The highest derivative of `I1/I0` that is computed. Each order loses about a digit.
pub(crate) const HIGHEST_ORDER: u8 = 8;

/// From here up the asymptotic series is exact to rounding. Below, the power series is used.
const ASYMPTOTIC_FROM: f64 = 20.0;

/// The power series of `I0` in `x^2`: `1 / (4^m m!^2)`.
const POWER_SERIES: [f64; 44] = {
    let (mut series, mut m) = ([1.0; 44], 1);
    while m < series.len() {
        series[m] = series[m - 1] / (4 * m * m) as f64;
        m += 1;
    }
    series
};

/// The asymptotic series of `A = I1/I0` in `1/x`, from Riccati's equation `A' = 1 - A/x - A^2`.
const RATIO_SERIES: [f64; 36] = {
    let (mut series, mut k) = ([1.0; 36], 1);
    while k < series.len() {
        let (mut twice, mut i) = ((k as f64 - 2.0) * series[k - 1], 1);
        while i < k {
            twice -= series[i] * series[k - i];
            i += 1;
        }
        series[k] = twice / 2.0;
        k += 1;
    }
    series
};

/// `log(I0(x))`.
pub(crate) fn log_i0(x: f64) -> f64 {
    match x.abs() {
        f64::INFINITY => f64::INFINITY,
        size if size < ASYMPTOTIC_FROM => taylor_coefficient(0, size),
        size => size + log_i0_excess(size),
    }
}

/// `log(I0(x)) - x`, without the cancellation of that difference at large `x`.
pub(crate) fn log_i0_excess(x: f64) -> f64 {
    if x < ASYMPTOTIC_FROM {
        return log_i0(x) - x;
    }
    let integral =
        (2..RATIO_SERIES.len()).rev().fold(0.0, |sum, k| (sum + RATIO_SERIES[k] / (1.0 - k as f64)) / x);
    integral - 0.5 * (TAU.ln() + x.ln())
}

/// The derivative of order `n` of `I1(x)/I0(x)`, which is itself the slope of [`log_i0`].
pub(crate) fn ratio(n: u8, x: f64) -> f64 {
    let (order, size) = (usize::from(n), x.abs());
    let value = if n > HIGHEST_ORDER {
        f64::NAN
    } else if size < ASYMPTOTIC_FROM {
        (1..=order + 1).fold(taylor_coefficient(order + 1, size), |product, k| product * k as f64)
    } else {
        f64::from(n == 0) + asymptotic_rest(order, size)
    };
    if n.is_multiple_of(2) && x < 0.0 { -value } else { value }
}

/// `I1(x)/I0(x) - 1`, without the cancellation of that difference at large `x`.
pub(crate) fn ratio_excess(x: f64) -> f64 {
    if x < ASYMPTOTIC_FROM { ratio(0, x) - 1.0 } else { asymptotic_rest(0, x) }
}

/// The derivative of this order of [`RATIO_SERIES`] without its leading 1.
fn asymptotic_rest(order: usize, x: f64) -> f64 {
    let inverse = x.recip();
    let term = |k: usize| (k..k + order).fold(RATIO_SERIES[k], |product, power| product * -(power as f64));
    (1..RATIO_SERIES.len()).rev().fold(0.0, |sum, k| (sum + term(k)) * inverse) * inverse.powi(order as i32)
}

/// The coefficient of `t^order` in `log(I0(x + t))`, for `x >= 0`.
fn taylor_coefficient(order: usize, x: f64) -> f64 {
    const LENGTH: usize = HIGHEST_ORDER as usize + 2;
    // Horner's rule in `(x + t)^2` gives the series of `I0(x + t) - 1`, from terms that are all positive.
    let mut series = [0.0; LENGTH];
    let terms = (11 + order + (1.2 * x) as usize).min(POWER_SERIES.len());
    for coefficient in POWER_SERIES[1..terms].iter().rev() {
        series[0] += coefficient;
        for k in (0..=order).rev() {
            let below = |step: usize| k.checked_sub(step).map_or(0.0, |lower| series[lower]);
            series[k] = series[k] * (x * x) + below(1) * (2.0 * x) + below(2);
        }
    }
    if order == 0 {
        return series[0].ln_1p();
    }
    // The logarithm of a series, from `I0' = I0 * log(I0)'`.
    let mut logarithm = [0.0; LENGTH];
    for k in 1..=order {
        let known: f64 = (1..k).map(|j| j as f64 * logarithm[j] * series[k - j]).sum();
        logarithm[k] = (series[k] - known / k as f64) / (1.0 + series[0]);
    }
    logarithm[order]
}
