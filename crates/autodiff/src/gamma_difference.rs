//! Differences of `lgamma` and its derivatives at `a + b` and `a`.
//!
//! For large `a` the two terms agree in most of their digits, so Stirling's series is subtracted term by
//! term instead.

use crate::special::polygamma;

/// From here up, the terms in [`BERNOULLI`] give full precision.
const SERIES_FROM: f64 = 30.0;
/// The Bernoulli numbers B2, B4, ….
const BERNOULLI: [f64; 6] = [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0];

fn series_applies(a: f64, b: f64) -> bool {
    a >= SERIES_FROM && a + b >= SERIES_FROM && (a + b).is_finite()
}

/// `(a + b)^-m - a^-m`, given `growth = log(1 + b/a)`.
fn power_difference(a: f64, growth: f64, m: u32) -> f64 {
    a.powi(-(m as i32)) * (-f64::from(m) * growth).exp_m1()
}

fn factorial(n: u32) -> f64 {
    (2..=n).map(f64::from).product()
}

/// `lgamma(a + b) - lgamma(a)`.
pub(crate) fn lgamma_difference(a: f64, b: f64) -> f64 {
    if !series_applies(a, b) {
        return libm::lgamma(a + b) - libm::lgamma(a);
    }
    let growth = (b / a).ln_1p();
    let tail = |x: f64| {
        let term = |k: usize| BERNOULLI[k] / ((2 * k + 2) * (2 * k + 1)) as f64;
        (0..BERNOULLI.len()).rev().fold(0.0, |sum, k| sum / (x * x) + term(k)) / x
    };
    ((a - 0.5) * growth - b) + b * (a + b).ln() + (tail(a + b) - tail(a))
}

/// `polygamma(n, a + b) - polygamma(n, a)`.
pub(crate) fn polygamma_difference(n: u32, a: f64, b: f64) -> f64 {
    if !series_applies(a, b) || n > 8 {
        return polygamma(n, a + b) - polygamma(n, a);
    }
    let growth = (b / a).ln_1p();
    let mut sum = if n == 0 { -growth } else { factorial(n - 1) * power_difference(a, growth, n) };
    sum += 0.5 * factorial(n) * power_difference(a, growth, n + 1);
    for (bernoulli, k) in BERNOULLI.iter().zip((2..).step_by(2)) {
        sum += bernoulli * factorial(k + n - 1) / factorial(k) * power_difference(a, growth, k + n);
    }
    if n.is_multiple_of(2) { -sum } else { sum }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_steps_match_the_recurrence() {
        for a in [0.5, 7.0, 30.0, 1e3, 1e12] {
            let steps = || (0..5).map(|i| a + f64::from(i));
            let pairs = [
                (lgamma_difference(a, 5.0), steps().map(f64::ln).sum::<f64>()),
                (polygamma_difference(0, a, 5.0), steps().map(f64::recip).sum()),
                (polygamma_difference(1, a, 5.0), steps().map(|x| -x.powi(-2)).sum()),
                (polygamma_difference(2, a, 5.0), steps().map(|x| 2.0 * x.powi(-3)).sum()),
            ];
            for (found, expected) in pairs {
                assert!((found / expected - 1.0).abs() < 1e-13, "a = {a}: {found} for {expected}");
            }
        }
    }
}
