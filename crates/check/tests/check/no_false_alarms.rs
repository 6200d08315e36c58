//! Correct derivatives pass, as people write them.

use lossmith_check::Verdict;
use lossmith_check::strategy::probes;
use lossmith_losses::Loss;
use proptest::test_runner::{TestCaseError, TestError, TestRunner};

use crate::{assert_exact, check, checker};

#[test]
fn the_kind_of_label_follows_from_the_loss() {
    for (loss, gradient, hessian) in [
        ("p = sigmoid(f); -log(where(y == 1, p, 1 - p))", "p - y", "p*(1 - p)"),
        ("p = sigmoid(f); -log(where(y > 0, p, 1 - p))", "p - y", "p*(1 - p)"),
        ("p = sigmoid(f); -y*log(p) - (1 - y)*log(1 - p)", "where(y == 1, p - 1, p)", "p*(1 - p)"),
        ("softplus((1 - 2*y)*f)", "sigmoid(f) - y", "sigmoid(f)*sigmoid(-f)"),
        ("log(1 + exp(-y*f))", "-y/(1 + exp(y*f))", "sigmoid(f)*sigmoid(-f)"),
        ("exp(f) - y*f", "exp(f) - sqrt(y)^2", "exp(f)"),
        ("mu = exposure*exp(f); mu - y*log(mu)", "mu - y", "mu"),
    ] {
        assert_exact(loss, &check(loss, gradient, hessian));
    }
}

#[test]
fn special_functions_that_cancel_when_written_out() {
    let counts = "t = exp(f); lgamma(t) - lgamma(y + t) + t*log(1 + 3/t) + y*log(1 + t/3)";
    let slope = "t*(digamma(t) - digamma(y + t) + log(1 + 3/t) + (y - 3)/(t + 3))";
    assert!(checker(counts).formulas(slope, None).unwrap().ok);
    assert!(!checker(counts).formulas(&format!("1.0001*{slope}"), None).unwrap().ok);

    let probit = "s = 2*y - 1; h = exp(-f^2/2 - log(2*pi)/2 - log(normal_cdf(s*f))); -log(normal_cdf(s*f))";
    assert_exact(probit, &check(probit, "-s*h", "h*(h + s*f)"));
}

#[test]
fn any_convention_at_a_kink() {
    for gradient in ["sign(f - y)", "where(f > y, 1, -1)", "where(f >= y, 1, -1)", "(f - y)/abs(f - y)"] {
        assert_exact(gradient, &check("abs(f - y)", gradient, "0"));
    }
    assert_exact(
        "power",
        &check("abs(f - y)^1.5", "1.5*sign(f - y)*sqrt(abs(f - y))", "0.75/sqrt(abs(f - y))"),
    );
    assert!(check("abs(f - y)", "(f - y)/abs(f - y)", "0").notes[0].contains("not finite on a kink"));
}

#[test]
fn a_smooth_point_is_no_kink() {
    let loss = "max(f, 0) - y*f + log1p(exp(-abs(f)))";
    assert!(check(loss, "sigmoid(f) - y", "0.25").ok);
    assert!(!check(loss, "(f > 0) - y - sign(f)*sigmoid(-abs(f))", "0.25").ok);
}

/// Textbook derivatives, with their overflow and cancellation, in one floating-point type.
macro_rules! textbook {
    ($float:ty) => {{
        fn sigmoid(f: $float) -> $float {
            1.0 / (1.0 + (-f).exp())
        }
        let all: [(&str, fn($float, $float) -> ($float, $float)); 12] = [
            ("logistic", |f, y| (sigmoid(f) - y, sigmoid(f) * (1.0 - sigmoid(f)))),
            ("logistic", |f, y| (f.exp() / (1.0 + f.exp()) - y, f.exp() / (1.0 + f.exp()).powi(2))),
            ("logistic", |f, y| {
                let (p, q) = (sigmoid(f), 1.0 - sigmoid(f));
                let by_p = -y / p + (1.0 - y) / q;
                (by_p * p * q, (y / (p * p) + (1.0 - y) / (q * q)) * (p * q).powi(2) + by_p * p * q * (q - p))
            }),
            ("focal", |f, y| {
                let p = y * sigmoid(f) + (1.0 - y) * (1.0 - sigmoid(f));
                let q = 1.0 - p;
                (
                    (2.0 * y - 1.0) * q * q * (2.0 * p * p.ln() - q),
                    p * q * q * (q * (2.0 * p.ln() + 5.0) - 4.0 * p * p.ln()),
                )
            }),
            ("log_cosh", |f, y| ((f - y).sinh() / (f - y).cosh(), 1.0 - (f - y).tanh().powi(2))),
            ("pseudo_huber", |f, y| {
                let s = (1.0 + (f - y).powi(2)).sqrt();
                ((f - y) / s, 1.0 / s - (f - y).powi(2) / s.powi(3))
            }),
            ("huber", |f, y| if (f - y).abs() < 1.0 { (f - y, 1.0) } else { ((f - y).signum(), 0.0) }),
            ("poisson", |f, y| (f.exp() - y, f.exp())),
            ("gamma", |f, y| ((f.exp() - y) / f.exp(), y / f.exp())),
            ("tweedie", |f, y| (f.exp().sqrt() - y / f.exp().sqrt(), 0.5 * (f.exp() + y) / f.exp().sqrt())),
            ("squared_log", |f, y| {
                let r = (1.0 + f).ln() - (1.0 + y).ln();
                (r / (1.0 + f), (1.0 - r) / (1.0 + f).powi(2))
            }),
            ("cauchy", |f, y| {
                let d = 1.0 + (f - y) * (f - y);
                (f / d - y / d, 2.0 / (d * d) - 1.0 / d)
            }),
        ];
        for (loss, derivatives) in all {
            let times = |factor: f64| {
                checker(loss).function(|f, y| {
                    let (gradient, hessian) = derivatives(f as $float, y as $float);
                    (factor * gradient as f64, factor * hessian as f64)
                })
            };
            assert_exact(loss, &times(1.0).unwrap());
            let slightly_off = times(1.0001).unwrap();
            let verdicts = [slightly_off.gradient.verdict, slightly_off.hessian.unwrap().verdict];
            assert_eq!(verdicts, [Verdict::Wrong; 2], "{loss}");
        }
    }};
}

#[test]
fn rounding_in_double_precision() {
    textbook!(f64);
}

#[test]
fn rounding_in_single_precision() {
    textbook!(f32);
}

#[test]
fn the_strategy_passes_the_truth_and_shrinks_a_mistake() {
    let probes = probes(&Loss::new("huber").unwrap().with_parameter("delta", 500.0).unwrap()).unwrap();
    let run = |limit: f64| {
        TestRunner::deterministic()
            .run(&probes, |at| {
                let r = at.f - at.y;
                let accepted = at.accepts((r.clamp(-500.0, limit), f64::from(r.abs() < 500.0)));
                accepted.then_some(()).ok_or_else(|| TestCaseError::fail("not the derivatives"))
            })
            .err()
    };
    assert!(run(500.0).is_none());
    let Some(TestError::Fail(_, at)) = run(f64::INFINITY) else { panic!("the mistake was not found") };
    assert!(at.f - at.y > 500.0 && at.gradient() == 500.0 && at.hessian() == 0.0);
}
