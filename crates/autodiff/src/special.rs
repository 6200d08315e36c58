//! Special functions that the derivatives of `lgamma` and `log(normal_cdf)` need.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

/// The Bernoulli numbers B₂, B₄, … of the asymptotic series of the gamma family.
pub(crate) const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// `log(sqrt(2π))`.
pub(crate) const LOG_SQRT_TAU: f64 = 0.918_938_533_204_672_8;

/// Below this, the normal tail comes from a continued fraction and not from `erfc`, which underflows.
const NORMAL_TAIL: f64 = -6.0;

/// The factorial of any higher order overflows.
const HIGHEST_ORDER: u32 = 170;

/// The derivative of order `n + 1` of `lgamma`: digamma for `n = 0`, trigamma for `n = 1`.
///
/// At the poles 0, −1, −2, … it is infinite where both sides agree (odd `n`), and otherwise NaN, except
/// that 0 is approached from the right. Orders above 170 give NaN.
pub(crate) fn polygamma(n: u32, x: f64) -> f64 {
    if x.is_nan() || n > HIGHEST_ORDER {
        return f64::NAN;
    }
    if x >= 0.0 {
        return polygamma_of_positive(n, x.abs());
    }
    let odd = n % 2 == 1;
    let fraction = x - x.round();
    if fraction == 0.0 {
        return if odd { f64::INFINITY } else { f64::NAN };
    }
    let mirrored = polygamma_of_positive(n, 1.0 - x);
    (if odd { -mirrored } else { mirrored }) - PI.powi(n as i32 + 1) * cotangent_derivative(n, PI * fraction)
}

/// Steps `x` up by the recurrence until the asymptotic series is exact to rounding.
fn polygamma_of_positive(n: u32, mut x: f64) -> f64 {
    let order = f64::from(n);
    let mut steps = 0.0;
    while x < 12.0 + 2.0 * order {
        steps += x.recip().powi(n as i32 + 1);
        x += 1.0;
    }
    let inverse_square = (x * x).recip();
    let mut series = 0.5 / x;
    // Term k has the factor (2k + n − 1)! / (n! (2k)! x^2k).
    let mut factor = 0.5 * (order + 1.0) * inverse_square;
    for (bernoulli, k) in BERNOULLI.iter().zip(1..) {
        series += bernoulli * factor;
        let even = f64::from(2 * k);
        factor *= (even + order) * (even + order + 1.0) / ((even + 1.0) * (even + 2.0)) * inverse_square;
    }
    if n == 0 {
        return x.ln() - series - steps;
    }
    let factorial: f64 = (1..=n).map(f64::from).product();
    let magnitude = factorial * (steps + (order.recip() + series) * x.recip().powi(n as i32));
    if n % 2 == 1 { magnitude } else { -magnitude }
}

/// The derivative of order `n` of `cot`, which is a polynomial in `cot` itself.
fn cotangent_derivative(n: u32, angle: f64) -> f64 {
    let mut polynomial = vec![0.0, 1.0];
    for _ in 0..n {
        let mut next = vec![0.0; polynomial.len() + 1];
        for (power, coefficient) in polynomial.iter().enumerate().skip(1) {
            next[power - 1] -= power as f64 * coefficient;
            next[power + 1] -= power as f64 * coefficient;
        }
        polynomial = next;
    }
    let cotangent = angle.tan().recip();
    polynomial.iter().rev().fold(0.0, |sum, coefficient| sum * cotangent + coefficient)
}

/// The logarithm of the standard normal distribution function, accurate in both tails.
pub(crate) fn log_normal_cdf(x: f64) -> f64 {
    if x < NORMAL_TAIL {
        -0.5 * x * x - LOG_SQRT_TAU - normal_hazard(x).ln()
    } else if x < 0.0 {
        (0.5 * libm::erfc(-x * FRAC_1_SQRT_2)).ln()
    } else {
        (-0.5 * libm::erfc(x * FRAC_1_SQRT_2)).ln_1p()
    }
}

/// The standard normal density over its distribution function: the derivative of [`log_normal_cdf`].
pub(crate) fn normal_hazard(x: f64) -> f64 {
    if x < NORMAL_TAIL {
        tail_excess(-x) - x
    } else {
        (-0.5 * x * x - LOG_SQRT_TAU).exp() / (0.5 * libm::erfc(-x * FRAC_1_SQRT_2))
    }
}

/// `normal_hazard(x) + x`, without the cancellation of that sum in the left tail.
///
/// The derivative of [`normal_hazard`] is `-normal_hazard(x) * normal_hazard_excess(x)`.
pub(crate) fn normal_hazard_excess(x: f64) -> f64 {
    if x < NORMAL_TAIL { tail_excess(-x) } else { normal_hazard(x) + x }
}

/// Laplace's continued fraction 1 / (t + 2 / (t + 3 / …)).
fn tail_excess(t: f64) -> f64 {
    (1..=24).rev().fold(0.0, |rest, k| f64::from(k) / (t + rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        assert!((actual - expected).abs() <= 2e-13 * expected.abs(), "{actual} is not {expected}");
    }

    // The expected values in these tests were computed with 60 digits.
    #[test]
    fn polygamma_matches_precise_values() {
        for (n, x, expected) in [
            (0, 1e-08, -100000000.57721564),
            (0, 0.7, -1.2200235536979347),
            (0, 11.5, 2.3982391295357814),
            (0, 1000000000000.0, 27.63102111592805),
            (0, -20.3, 5.317549924239749),
            (1, 1e-08, 1.0000000000000002e16),
            (1, 0.7, 2.834049156694611),
            (1, 11.5, 0.09084666127454623),
            (1, 1000000000000.0, 1.0000000000005e-12),
            (1, -20.3, 15.03134603262623),
            (2, 1e-08, -2e24),
            (2, 0.7, -6.4349928741909235),
            (2, 11.5, -0.008247469050652217),
            (2, 1000000000000.0, -1.000000000001e-24),
            (2, -20.3, 68.8352336578373),
            (5, 1e-08, 1.1999999999999999e50),
            (5, 0.7, 1025.3283541434719),
            (5, 11.5, 0.0001475020274804632),
            (5, 1000000000000.0, 2.400000000006e-59),
            (5, -20.3, 165660.17444721743),
        ] {
            assert_close(polygamma(n, x), expected);
        }
    }

    #[test]
    fn normal_tails_match_precise_values() {
        for (x, log_cdf, hazard, excess) in [
            (-100000000.0, -5000000000000019.0, 100000000.00000001, 9.999999999999999e-09),
            (-40.0, -804.6084420137538, 40.02496884720726, 0.024968847207263722),
            (-6.1, -21.357498419215556, 6.256118131711161, 0.15611813171116115),
            (-5.9, -20.125799580203175, 6.060916625635347, 0.16091662563534617),
            (-1.0, -1.8410216450092636, 1.525135276160981, 0.5251352761609812),
            (2.0, -0.02301290932896349, 0.055247862678989956, 2.05524786267899),
            (20.0, -2.7536241186062337e-89, 5.520948362159764e-88, 20.0),
        ] {
            assert_close(log_normal_cdf(x), log_cdf);
            assert_close(normal_hazard(x), hazard);
            assert_close(normal_hazard_excess(x), excess);
        }
    }

    #[test]
    fn poles_and_infinities_have_their_limits() {
        assert_eq!(polygamma(0, 0.0), f64::NEG_INFINITY);
        assert_eq!(polygamma(1, -3.0), f64::INFINITY);
        assert!(polygamma(0, -1e300).is_nan() && polygamma(0, f64::NEG_INFINITY).is_nan());
        assert_eq!((polygamma(0, f64::INFINITY), polygamma(1, f64::INFINITY)), (f64::INFINITY, 0.0));
        assert_eq!(log_normal_cdf(f64::NEG_INFINITY), f64::NEG_INFINITY);
        assert_eq!((log_normal_cdf(f64::INFINITY), normal_hazard(f64::INFINITY)), (0.0, 0.0));
    }
}
