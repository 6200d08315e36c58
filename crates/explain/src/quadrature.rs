//! Gauss–Legendre quadrature on the unit interval.

use std::f64::consts::PI;
use std::sync::LazyLock;

use lossmith_model::MAX_DEPTH;

/// Where an integrand is evaluated, and what that value counts for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub t: f64,
    pub weight: f64,
}

/// The fewest points that integrate a product of up to `factors` linear factors exactly.
pub(crate) fn exact_for(factors: usize) -> &'static [Point] {
    static RULES: LazyLock<Vec<Vec<Point>>> = LazyLock::new(|| {
        (1..=MAX_DEPTH / 2 + 1).map(|count| (0..count).map(|at| point(count, at)).collect()).collect()
    });
    &RULES[factors / 2]
}

/// The points are the roots of a Legendre polynomial, which Newton's method finds from those of a cosine.
fn point(count: usize, at: usize) -> Point {
    let guess = (PI * (at as f64 + 0.75) / (count as f64 + 0.5)).cos();
    let root = (0..6).fold(guess, |x, _| {
        let (value, slope) = legendre(count, x);
        x - value / slope
    });
    let slope = legendre(count, root).1;
    Point { t: (1.0 - root) / 2.0, weight: 1.0 / ((1.0 - root * root) * slope * slope) }
}

/// The value and the slope of the Legendre polynomial of this degree.
fn legendre(degree: usize, x: f64) -> (f64, f64) {
    let (before, value) = (1..degree)
        .map(|n| n as f64)
        .fold((1.0, x), |(before, value), n| (value, ((2.0 * n + 1.0) * x * value - n * before) / (n + 1.0)));
    (value, degree as f64 * (x * value - before) / (x * x - 1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_are_integrated_exactly() {
        for power in 0..=MAX_DEPTH {
            let sum: f64 =
                exact_for(power).iter().map(|point| point.weight * point.t.powi(power as i32)).sum();
            assert!((sum * (power + 1) as f64 - 1.0).abs() < 1e-13, "t^{power} gave {sum}");
        }
    }
}
