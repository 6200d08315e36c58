//! The gradient and Hessian of each loss with one score `f` and one label `y`. `r` is `f - y`.

use std::f64::consts::LN_2;

use crate::STATISTIC;

/// The thresholds around four ordered classes, before any are learned.
pub const ORDINAL_CUTS: [f64; 5] = [f64::NEG_INFINITY, 0.0, LN_2, 2.0 * LN_2, f64::INFINITY];

#[inline]
fn sign(x: f64) -> f64 {
    if x == 0.0 { 0.0 } else { 1f64.copysign(x) }
}

#[inline]
pub(crate) fn sigmoid(x: f64) -> f64 {
    (1.0 + (-x).exp()).recip()
}

#[inline]
pub(crate) fn pinball_slope(r: f64, alpha: f64) -> f64 {
    0.5 * (1.0 + sign(r)) - alpha
}

#[inline]
fn two_parabolas(r: f64, below: f64, above: f64) -> (f64, f64) {
    let curvature = if r < 0.0 { below } else { above };
    (curvature * r, curvature)
}

#[inline]
fn huber_within(r: f64, delta: f64) -> (f64, f64) {
    (r.clamp(-delta, delta), f64::from(r.abs() <= delta))
}

/// `(f - y)^2 / 2`.
#[inline]
pub fn squared(f: f64, y: f64) -> (f64, f64) {
    (f - y, 1.0)
}

/// `|f - y|`.
#[inline]
pub fn absolute(f: f64, y: f64) -> (f64, f64) {
    (sign(f - y), 0.0)
}

/// The pinball loss at 0.5.
#[inline]
pub fn quantile(f: f64, y: f64) -> (f64, f64) {
    (pinball_slope(f - y, 0.5), 0.0)
}

/// The expectile 0.5.
#[inline]
pub fn expectile(f: f64, y: f64) -> (f64, f64) {
    two_parabolas(f - y, 1.0, 1.0)
}

/// Huber's loss with `delta = 1`.
#[inline]
pub fn huber(f: f64, y: f64) -> (f64, f64) {
    huber_within(f - y, 1.0)
}

/// Huber's loss with `delta` at [`STATISTIC`].
#[inline]
pub fn adaptive_huber(f: f64, y: f64) -> (f64, f64) {
    huber_within(f - y, STATISTIC)
}

/// `sqrt(1 + r^2) - 1`.
#[inline]
pub fn pseudo_huber(f: f64, y: f64) -> (f64, f64) {
    let r = f - y;
    let inverse = (1.0 + r * r).sqrt().recip();
    (r * inverse, inverse * inverse * inverse)
}

/// `log(cosh(r))`.
#[inline]
pub fn log_cosh(f: f64, y: f64) -> (f64, f64) {
    let slope = (f - y).tanh();
    (slope, 1.0 - slope * slope)
}

/// `|r| - log(1 + |r|)`.
#[inline]
pub fn fair(f: f64, y: f64) -> (f64, f64) {
    let inverse = (1.0 + (f - y).abs()).recip();
    ((f - y) * inverse, inverse * inverse)
}

/// `log(1 + r^2) / 2`.
#[inline]
pub fn cauchy(f: f64, y: f64) -> (f64, f64) {
    let r = f - y;
    let inverse = (1.0 + r * r).recip();
    (r * inverse, (1.0 - r * r) * inverse * inverse)
}

/// The biweight with `c = 4.685`.
#[inline]
pub fn tukey(f: f64, y: f64) -> (f64, f64) {
    let r = f - y;
    let z = (r / 4.685).powi(2).min(1.0);
    (r * (1.0 - z) * (1.0 - z), (1.0 - z) * (1.0 - 5.0 * z))
}

/// `r^2` below the label and `r^2 / 2` above it.
#[inline]
pub fn asymmetric_squared(f: f64, y: f64) -> (f64, f64) {
    two_parabolas(f - y, 2.0, 1.0)
}

/// `|r| / |y|`.
#[inline]
pub fn mape(f: f64, y: f64) -> (f64, f64) {
    (sign(f - y) / y.abs(), 0.0)
}

/// `2 |r| / (|f| + |y|)`.
#[inline]
pub fn smape(f: f64, y: f64) -> (f64, f64) {
    let inverse = (f.abs() + y.abs()).recip();
    let slope = 2.0 * (sign(f - y) - (f - y).abs() * sign(f) * inverse) * inverse;
    (slope, -2.0 * sign(f) * slope * inverse)
}

/// `(log(1 + f) - log(1 + y))^2 / 2`.
#[inline]
pub fn squared_log(f: f64, y: f64) -> (f64, f64) {
    let (r, inverse) = (((1.0 + f) / (1.0 + y)).ln(), (1.0 + f).recip());
    (r * inverse, (1.0 - r) * inverse * inverse)
}

/// `exp(f) - y f`.
#[inline]
pub fn poisson(f: f64, y: f64) -> (f64, f64) {
    let mu = f.exp();
    (mu - y, mu)
}

/// `y exp(-f) + f`.
#[inline]
pub fn gamma(f: f64, y: f64) -> (f64, f64) {
    let ratio = y * (-f).exp();
    (1.0 - ratio, ratio)
}

/// The Tweedie deviance with `power = 1.5`.
#[inline]
pub fn tweedie(f: f64, y: f64) -> (f64, f64) {
    let (up, down) = ((0.5 * f).exp(), y * (-0.5 * f).exp());
    (up - down, 0.5 * (up + down))
}

/// `softplus(f) - y f`.
#[inline]
pub fn logistic(f: f64, y: f64) -> (f64, f64) {
    let p = sigmoid(f);
    (p - y, p * (1.0 - p))
}

/// `-(1 - p)^2 log(p)`, where `p` is the probability of the label.
#[inline]
pub fn focal(f: f64, y: f64) -> (f64, f64) {
    let side = 2.0 * y - 1.0;
    let p = sigmoid(side * f);
    let (q, log_p) = (1.0 - p, p.ln());
    (side * q * q * (2.0 * p * log_p - q), p * q * q * (2.0 * (q - 2.0 * p) * log_p + 5.0 * q))
}

/// `max(0, 1 - margin)`.
#[inline]
pub fn hinge(f: f64, y: f64) -> (f64, f64) {
    let side = 2.0 * y - 1.0;
    (-side * 0.5 * (1.0 + sign(1.0 - side * f)), 0.0)
}

/// `exp(-margin)`.
#[inline]
pub fn exponential(f: f64, y: f64) -> (f64, f64) {
    let side = 2.0 * y - 1.0;
    let loss = (-side * f).exp();
    (-side * loss, loss)
}

/// The negative binomial likelihood with a dispersion of 1.
#[inline]
pub fn negative_binomial(f: f64, y: f64) -> (f64, f64) {
    let p = sigmoid(f);
    ((1.0 + y) * p - y, (1.0 + y) * p * (1.0 - p))
}

/// The cumulative logit likelihood with [`ORDINAL_CUTS`].
#[inline]
pub fn ordinal(f: f64, y: f64) -> (f64, f64) {
    let (lower, upper) = (sigmoid(ORDINAL_CUTS[y as usize] - f), sigmoid(ORDINAL_CUTS[y as usize + 1] - f));
    (1.0 - lower - upper, lower * (1.0 - lower) + upper * (1.0 - upper))
}
