//! Functions that ONNX lacks, or that ONNX Runtime has only for floats or without relative accuracy in the tails,
//! in terms of arithmetic, `exp`, `log` and `sin`. An expansion may use another, but none leads back to itself.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, PI, TAU};

use lossmith_autodiff::{Binary, Real, Unary};

/// Below this, `erf` comes from its series; above, `erfc` from its continued fraction.
const ERF_TAIL: f64 = 2.5;

/// Below this, Bessel functions come from their power series; above, from the asymptotic one.
const BESSEL_TAIL: f64 = 15.0;

pub(super) fn unary<T: Real>(op: Unary, x: T) -> Option<T> {
    let one = T::from(1.0);
    Some(match op {
        Unary::Fixed => x,
        Unary::Not => x.equal(0.0),
        Unary::Expm1 => x.abs().less(1e-4).select(x * (x * (x / 6.0 + 0.5) + 1.0), x.exp() - 1.0),
        Unary::Log1p => x.abs().less(1e-4).select(x * (x * (x / 3.0 - 0.5) + 1.0), (x + 1.0).ln()),
        Unary::Cos => (x + FRAC_PI_2).sin(),
        Unary::Sinh => (x.exp_m1() - (-x).exp_m1()) * 0.5,
        Unary::Cosh => (x.exp() + (-x).exp()) * 0.5,
        Unary::Tanh => {
            let shrunk = (x.abs() * -2.0).exp_m1();
            -x.sign() * shrunk / (shrunk + 2.0)
        }
        Unary::Sigmoid => one / ((-x).exp() + 1.0),
        Unary::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
        Unary::LogCosh => x
            .abs()
            .less(1.0)
            .select(((x * 0.5).sinh().square() * 2.0).ln_1p(), x.abs() + (x.abs() * -2.0).softplus() - LN_2),
        Unary::Log1mExp => x.less(-LN_2).select((-x.exp()).ln_1p(), (-x.exp_m1()).ln()),
        Unary::Lgamma => {
            let mirrored = x.less(0.5);
            let value = lgamma_of_positive(mirrored.select(one - x, x));
            mirrored.select((T::from(PI) / (x * PI).sin().abs()).ln() - value, value)
        }
        Unary::Erf => {
            x.abs().less(ERF_TAIL).select(erf_series(x), x.sign() * (one - log_erfc_tail(x.abs()).exp()))
        }
        Unary::Erfc => x.less(ERF_TAIL).select(one - x.erf(), log_erfc_tail(x.abs()).exp()),
        Unary::NormalCdf => (x * -FRAC_1_SQRT_2).erfc() * 0.5,
        Unary::LogNormalCdf => {
            let z = x.abs() * FRAC_1_SQRT_2;
            let smaller = z.erfc() * 0.5;
            x.less(0.0)
                .select(z.less(ERF_TAIL).select(smaller.ln(), log_erfc_tail(z) - LN_2), (-smaller).ln_1p())
        }
        Unary::LogI0 => {
            let far = x.abs() + x.abs().unary(Unary::LogI0Excess);
            x.abs()
                .less(BESSEL_TAIL)
                .select(bessel_series(0, x).ln_1p(), x.abs().equal(f64::INFINITY).select(x.abs(), far))
        }
        Unary::LogI0Excess => {
            let far = bessel_tail(0, x.abs()).ln() - (x.abs() * TAU).ln() * 0.5 + x.min(0.0) * -2.0;
            x.abs().less(BESSEL_TAIL).select(bessel_series(0, x).ln_1p() - x, far)
        }
        Unary::BesselRatio(0) => {
            let near = x * 0.5 * (bessel_series(1, x) + 1.0) / (bessel_series(0, x) + 1.0);
            x.abs()
                .less(BESSEL_TAIL)
                .select(near, x.sign() * bessel_tail(1, x.abs()) / bessel_tail(0, x.abs()))
        }
        _ => return None,
    })
}

pub(super) fn binary<T: Real>(op: Binary, a: T, b: T) -> Option<T> {
    Some(match op {
        Binary::Scale => a.select(a * b, 0.0),
        Binary::NotEqual => a.equal(b).select(0.0, 1.0),
        Binary::And => a.select(b.select(1.0, 0.0), 0.0),
        Binary::Or => a.select(1.0, b.select(1.0, 0.0)),
        Binary::LogAddExp => a.max(b) + a.equal(b).select(LN_2, (-(a - b).abs()).softplus()),
        Binary::Atan2 => {
            let half_turn = a.less(0.0).select(-PI, PI);
            let flat = a.select((a / b).atan(), 0.0) + b.less(0.0).select(half_turn, 0.0);
            b.abs().less(a.abs()).select(half_turn * 0.5 - (b / a).atan(), flat)
        }
        // Stirling's formula for both, where `a` is so large that their difference would lose its digits.
        Binary::LgammaDifference => {
            let far = (a + b - 0.5) * (b / a).ln_1p() + b * (a.ln() - 1.0) + stirling_rest(a + b)
                - stirling_rest(a);
            a.min(a + b).less(100.0).select((a + b).lgamma() - a.lgamma(), far)
        }
        _ => return None,
    })
}

/// Stirling's series at `x + 8`, brought back by the recurrence.
fn lgamma_of_positive<T: Real>(x: T) -> T {
    let z = x + 8.0;
    let steps = (0..8).fold(T::from(1.0), |product, k| product * ((x + f64::from(k)) / z));
    (x - 0.5) * z.ln() - z + 0.5 * TAU.ln() + stirling_rest(z) - steps.ln()
}

fn stirling_rest<T: Real>(z: T) -> T {
    let coefficients = [1.0 / 1188.0, -1.0 / 1680.0, 1.0 / 1260.0, -1.0 / 360.0, 1.0 / 12.0];
    coefficients.into_iter().fold(T::from(0.0), |sum, coefficient| sum / (z * z) + coefficient) / z
}

/// The series whose terms are all positive.
fn erf_series<T: Real>(x: T) -> T {
    let square = x * x;
    let sum = (1..36).rev().fold(T::from(1.0), |sum, n| sum * square * (2.0 / f64::from(2 * n + 1)) + 1.0);
    sum * x * (-square).exp() * FRAC_2_SQRT_PI
}

/// Laplace's continued fraction.
fn log_erfc_tail<T: Real>(x: T) -> T {
    let fraction = (1..30).rev().fold(x, |rest, n| x + T::from(f64::from(n) / 2.0) / rest);
    -(x * x) - (fraction * PI.sqrt()).ln()
}

/// The power series of `I(order, x) / (x/2)^order`, without its leading 1.
fn bessel_series<T: Real>(order: u32, x: T) -> T {
    (1..32).rev().fold(T::from(0.0), |sum, m| (sum + 1.0) * (x * x) / f64::from(4 * m * (m + order)))
}

/// Hankel's asymptotic series of `I(order, x) * exp(-x) * sqrt(2*pi*x)`.
fn bessel_tail<T: Real>(order: u32, x: T) -> T {
    let factor = |k: u32| f64::from((2 * k - 1).pow(2)) - f64::from(4 * order * order);
    (1..18).rev().fold(T::from(1.0), |sum, k| sum * (factor(k) / f64::from(8 * k)) / x + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments() -> impl Iterator<Item = f64> + Clone {
        let sizes = [
            1e-30,
            1e-9,
            9e-5,
            2e-4,
            0.3,
            0.7,
            1.4,
            2.49,
            2.51,
            3.6,
            9.2,
            14.9,
            15.1,
            24.5,
            300.25,
            1e9 + 0.5,
        ];
        sizes.into_iter().flat_map(|size| [size, -size])
    }

    fn is_close(found: f64, expected: f64) -> bool {
        found == expected
            || (found - expected).abs() <= 1e-9 * expected.abs()
            || (found.is_nan() && expected.is_nan())
    }

    #[test]
    fn functions_of_one_number_keep_nine_digits() {
        use Unary::*;
        let all =
            [Fixed, Not, Expm1, Log1p, Cos, Sinh, Cosh, Tanh, Sigmoid, Softplus, LogCosh, Log1mExp, Lgamma];
        for op in
            all.into_iter().chain([Erf, Erfc, NormalCdf, LogNormalCdf, LogI0, LogI0Excess, BesselRatio(0)])
        {
            for x in arguments().chain([0.0]).filter(|x| op != Cos || x.abs() < 1e6) {
                let (found, expected) = (unary(op, x).unwrap(), op.apply(x));
                assert!(is_close(found, expected), "{op:?}({x}) is {expected}, not {found}");
            }
        }
    }

    #[test]
    fn functions_of_two_numbers_keep_nine_digits() {
        use Binary::*;
        for (a, b) in arguments().chain([0.0]).flat_map(|a| arguments().chain([0.0]).map(move |b| (a, b))) {
            let gamma = (a > 0.0 && b > 0.1).then_some(LgammaDifference);
            for op in [Scale, NotEqual, And, Or, LogAddExp, Atan2].into_iter().chain(gamma) {
                let (found, expected) = (binary(op, a, b).unwrap(), op.apply(a, b));
                assert!(is_close(found, expected), "{op:?}({a}, {b}) is {expected}, not {found}");
            }
        }
    }
}
