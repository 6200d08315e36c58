//! The gradient and Hessian diagonal of each loss with several scores, labels or columns.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use crate::single::{logistic, pinball_slope, sigmoid};

/// `logsumexp(f) - f[y]`.
#[inline]
pub fn softmax<const K: usize>(f: [f64; K], [y]: [f64; 1]) -> [(f64, f64); K] {
    let largest = f.into_iter().fold(f64::NEG_INFINITY, f64::max);
    let terms = f.map(|score| (score - largest).exp());
    let inverse = terms.iter().sum::<f64>().recip();
    std::array::from_fn(|k| {
        let p = terms[k] * inverse;
        (p - f64::from(y == k as f64), p * (1.0 - p))
    })
}

/// Half the squared error of each label.
#[inline]
pub fn multi_squared<const K: usize>(f: [f64; K], y: [f64; K]) -> [(f64, f64); K] {
    std::array::from_fn(|k| (f[k] - y[k], 1.0))
}

/// The log-loss of each label.
#[inline]
pub fn multi_logistic<const K: usize>(f: [f64; K], y: [f64; K]) -> [(f64, f64); K] {
    std::array::from_fn(|k| logistic(f[k], y[k]))
}

/// The pinball losses at 0.1, 0.5 and 0.9.
#[inline]
pub fn multi_quantile(f: [f64; 3], [y]: [f64; 1]) -> [(f64, f64); 3] {
    std::array::from_fn(|k| (pinball_slope(f[k] - y, [0.1, 0.5, 0.9][k]), 0.0))
}

/// The normal likelihood.
#[inline]
pub fn normal([mu, log_sigma]: [f64; 2], [y]: [f64; 1]) -> [(f64, f64); 2] {
    let precision = (-2.0 * log_sigma).exp();
    let z_squared = (mu - y) * (mu - y) * precision;
    [((mu - y) * precision, precision), (1.0 - z_squared, 2.0 * z_squared)]
}

/// The likelihood of Student's t with four degrees of freedom.
#[inline]
pub fn student_t([mu, log_sigma]: [f64; 2], [y]: [f64; 1]) -> [(f64, f64); 2] {
    let (r, spread) = (mu - y, 4.0 * (2.0 * log_sigma).exp());
    let inverse = (spread + r * r).recip();
    let (pull, bend) = (5.0 * r * inverse, 5.0 * inverse * inverse);
    [(pull, (spread - r * r) * bend), (1.0 - r * pull, 2.0 * r * r * spread * bend)]
}

/// The likelihood of a count that is zero with probability `sigmoid(odds)`, and otherwise Poisson.
#[inline]
pub fn zero_inflated_poisson([log_rate, odds]: [f64; 2], [y]: [f64; 1]) -> [(f64, f64); 2] {
    let (rate, zero) = (log_rate.exp(), sigmoid(odds));
    if y != 0.0 {
        return [(rate - y, rate), (zero, zero * (1.0 - zero))];
    }
    // How likely it is that this zero is an extra one.
    let extra = sigmoid(odds + rate);
    let slope = rate * (1.0 - extra);
    [(slope, slope * (1.0 - rate * extra)), (zero - extra, zero * (1.0 - zero) - extra * (1.0 - extra))]
}

/// The likelihood of an amount that is zero with probability `sigmoid(odds)`, and otherwise log-normal.
#[inline]
pub fn zero_inflated_lognormal([mu, log_sigma, odds]: [f64; 3], [y]: [f64; 1]) -> [(f64, f64); 3] {
    let zero = sigmoid(odds);
    let [centre, scale] = if y == 0.0 { [(0.0, 0.0); 2] } else { normal([mu, log_sigma], [y.ln()]) };
    [centre, scale, (zero - f64::from(y == 0.0), zero * (1.0 - zero))]
}

/// The likelihood of a log-normal survival time with a deviation of 1, censored unless `event` is 1.
#[inline]
pub fn aft([f]: [f64; 1], [time, event]: [f64; 2]) -> [(f64, f64); 1] {
    let z = time.ln() - f;
    if event != 0.0 {
        return [(-z, 1.0)];
    }
    let hazard = (-0.5 * z * z).exp() / (TAU.sqrt() * 0.5 * libm::erfc(z * FRAC_1_SQRT_2));
    [(-hazard, hazard * (hazard - z))]
}
