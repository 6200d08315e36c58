//! What a plain generic function may write.

use lossmith_autodiff::{Dual, Expr, Graph, Real, derivative, second_derivative};
use num_traits::Float;

use crate::close;

/// Uses every operator with a constant on each side, beside arithmetic on plain numbers.
fn operators<T: Real>(x: T) -> T {
    let weights = [0.5, 1.5];
    let (total, half): (f64, f32) = (weights.iter().map(|weight| 2.0 * weight).sum(), 1.0 / 2.0);
    let mut sum = (1.0 - x).square() + (2.0 + x) * (total * x) + 6.0 / x + 7.0 % x + x % 2.0;
    sum += 1.0;
    sum -= f64::from(half) * (total - 2.0);
    sum *= 3.0;
    sum /= 1.5;
    let terms = [x, 2.0 * x];
    sum + terms.iter().sum::<T>() + terms.into_iter().product::<T>() + terms[..0].iter().product::<T>()
}

#[test]
fn constants_stand_on_either_side_in_generic_code() {
    // Near 3 this is 2*((1 - x)^2 + 4*x*(2 + x) + 6/x + 7 - 2*x + x - 2) + 3*x + 2*x^2 + 1.
    assert_eq!(operators(3.0), 164.0);
    assert!(close(derivative(operators, 3.0), 85.0 - 4.0 / 3.0));
    assert!(close(second_derivative(operators, 3.0), 24.0 + 8.0 / 9.0));
    let (graph, roots) = Graph::trace(1, |x| [operators(x[0])]).unwrap();
    assert_eq!(graph.evaluate(&roots, &[3.0]), [164.0]);
}

#[test]
fn no_call_is_ambiguous_beside_float() {
    macro_rules! every_shared_method {
        ($x:ident) => {
            $x.abs()
                + $x.floor()
                + $x.ceil()
                + $x.recip()
                + $x.sqrt()
                + $x.exp()
                + $x.exp_m1()
                + $x.ln()
                + $x.ln_1p()
                + $x.log2()
                + $x.log10()
                + $x.sin()
                + $x.cos()
                + $x.tan()
                + $x.atan()
                + $x.sinh()
                + $x.cosh()
                + $x.tanh()
                + $x.asinh()
                + $x.powi(3)
                + $x.powf($x)
                + $x.min($x * $x)
                + $x.max($x * $x)
                + $x.atan2($x * $x)
                + $x.hypot($x * $x)
        };
    }
    fn by_real<T: Real>(x: T) -> T {
        every_shared_method!(x)
    }
    fn by_float<T: Float>(x: T) -> T {
        every_shared_method!(x)
    }
    let x: f64 = 0.7;
    let (first, second) = (derivative(by_float, x), second_derivative(by_float, x));
    assert!(close(every_shared_method!(x), by_real(x)));
    assert!(close(derivative(by_real, x), first) && close(derivative(|x| every_shared_method!(x), x), first));
    assert!(close(second_derivative(|x| every_shared_method!(x), x), second));
    assert!(Dual::variable(x).max(1.0) < 1.5.into());
}

#[test]
fn every_function_of_formulas_is_a_method() {
    macro_rules! by_name {
        ($($name:ident)*; $($binary:ident)*) => {
            [$((concat!(stringify!($name), "(x)"), (|x, _| Real::$name(x)) as Method),)*
            $((concat!(stringify!($binary), "(x, y)"), |x, y| Real::$binary(x, y)),)*]
        };
    }
    type Method = fn(Expr, Expr) -> Expr;
    let same_name = by_name!(
        abs sign floor ceil relu sqrt square exp log2 log10 sin cos tan atan sinh cosh tanh asinh log_cosh
        sigmoid log_sigmoid logit softplus log1mexp erf erfc normal_pdf normal_cdf log_normal_cdf normal_hazard
        normal_hazard_excess lgamma digamma trigamma i0 i1 i0e i1e log_i0 log_i0_excess bessel_ratio
        bessel_ratio_excess fixed ln;
        min max hypot atan2 logaddexp lgamma_difference xlogy xlog1py scale
    );
    let others: [(&str, Method); 9] = [
        ("expm1(x)", |x, _| x.exp_m1()),
        ("log1p(x)", |x, _| x.ln_1p()),
        ("pow(x, y)", |x, y| x.powf(y)),
        ("mod(x, y)", |x, y| x.modulo(y)),
        ("clip(x, y, 2)", |x, y| x.clip(y, 2.0)),
        ("where(x, y, 2)", |x, y| x.select(y, 2.0)),
        ("polygamma(3, x)", |x, _| x.polygamma(3)),
        ("polygamma_difference(2, x, y)", |x, y| x.polygamma_difference(2, y)),
        ("bessel_ratio_derivative(2, x)", |x, _| x.bessel_ratio_derivative(2)),
    ];
    for (formula, method) in same_name.into_iter().chain(others) {
        let (parsed, call) = Graph::parse(formula, &["x", "y"]).unwrap();
        let (traced, roots) = Graph::trace(2, |x| [method(x[0], x[1])]).unwrap();
        assert_eq!(traced.print(roots[0], &["x", "y"]), parsed.print(call, &["x", "y"]), "{formula}");
    }
}

#[test]
fn asinh_is_smooth_at_zero_though_it_is_written_with_kinks() {
    assert_eq!((derivative(Real::asinh, 0.0), second_derivative(Real::asinh, 0.0)), (1.0, 0.0));
}
