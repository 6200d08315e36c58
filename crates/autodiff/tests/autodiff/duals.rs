//! Dual numbers, and recording functions.

use lossmith_autodiff::{Dual, Expr, Graph, TraceError, derivative, second_derivative};
use num_traits::{Float, Zero};

/// Generic code that knows nothing of this crate.
fn ordinary<F: Float>(x: F) -> F {
    let half = F::from(0.5).unwrap();
    let trigonometry = x.tan() + x.asin() * x.acos() + x.atan2(half + x * x) + x.sin_cos().1;
    let hyperbolic = x.asinh() + (x + x.exp()).acosh() + x.atanh() + x.hypot(half * x + half);
    let powers = x.cbrt() + x.exp2() + x.log2() * x.log10() + x.log(x + F::one()) + x.powi(3) + x.powf(x);
    let pieces = (x + x).fract() * x.max(half) + x.mul_add(x, x) % half + x.min(F::nan());
    if x < half { trigonometry * hyperbolic } else { powers * pieces }
}

#[test]
fn code_written_for_float_differentiates() {
    for x in [0.1, 0.3, 0.6, 0.9] {
        let slope = (ordinary(x + 1e-6) - ordinary(x - 1e-6)) / 2e-6;
        let curvature = (derivative(ordinary, x + 1e-6) - derivative(ordinary, x - 1e-6)) / 2e-6;
        assert!((ordinary(Dual::variable(x)).value - ordinary(x)).abs() < 1e-14);
        assert!((derivative(ordinary, x) - slope).abs() < 1e-6, "{x}");
        assert!((second_derivative(ordinary, x) - curvature).abs() < 1e-5, "{x}");
    }
}

#[test]
fn duals_are_right_where_kinks_cancel() {
    use lossmith_autodiff::Real;
    fn log_loss<T: Real>(f: T) -> T {
        f.max(0.0) - f + (-f.abs()).exp().ln_1p()
    }
    assert_eq!((derivative(log_loss, 0.0), second_derivative(log_loss, 0.0)), (-0.5, 0.25));
    assert_eq!(derivative(Real::abs, 0.0), 0.0);
}

#[test]
fn a_trace_refuses_to_freeze_a_branch() {
    let result = Graph::trace(1, |x| [if x[0].is_zero() { x[0] } else { -x[0] }]);
    assert_eq!(result.unwrap_err(), TraceError::ValueDependentBranch);
}

#[test]
fn a_trace_refuses_an_expression_from_another() {
    let mut kept = Expr::from(0.0);
    Graph::trace(1, |x| [std::mem::replace(&mut kept, x[0])]).unwrap();
    assert_eq!(Graph::trace(1, |x| [x[0] + kept]).unwrap_err(), TraceError::ForeignExpression);
    let stray = kept * 2.0;
    assert_eq!(Graph::trace(0, |_| [stray]).unwrap_err(), TraceError::ForeignExpression);
}

#[test]
fn a_trace_has_a_size_limit() {
    let result = Graph::trace(1, |x| [(0..1_000_001).fold(x[0], |sum, _| sum + x[0])]);
    assert_eq!(result.unwrap_err(), TraceError::TooLarge);
}

#[test]
fn duals_stay_finite_past_an_overflow_and_beside_a_still_root() {
    use lossmith_autodiff::{Dual2, Real};
    fn function<T: Real>(x: T) -> T {
        let (never, zero) = (T::from(f64::INFINITY), T::zero());
        let overflows = 1.0 / (1.0 + (800.0 * x).exp()) + x / (1.0 + (800.0 * x).exp());
        overflows + (-never * x).exp() + (zero.ln() * x).exp() + zero.xlogy(zero) + (x + zero.sqrt()).square()
    }
    let (first, second) = (function(Dual::variable(3.0)), function(Dual2::variable(3.0)));
    assert_eq!([first.value, first.tangent, second_derivative(function, 3.0)], [9.0, 6.0, 2.0]);
    assert_eq!([second.value, second.first, second.second], [9.0, 6.0, 2.0]);
}
