//! Common mistakes are found and named, and surrogates are told from them.

use lossmith_check::Verdict::{Exact, Surrogate, Wrong};
use lossmith_check::{Values, assert_derivatives};
use lossmith_losses::Loss;

use crate::{assert_finds, check, checker, gradient, hessian};

const FOCAL: &str = "gamma = 2; p = sigmoid(f); pt = where(y == 1, p, 1 - p); -(1 - pt)^gamma*log(pt)";

#[test]
fn signs_factors_and_offsets() {
    assert_finds(&gradient("(f - y)^2/2", "y - f"), Wrong, "sign is reversed");
    assert_finds(&gradient("r = f - y; r^2", "r"), Wrong, "half the true value");
    assert_finds(&gradient("poisson", "3*(y - mu)"), Wrong, "constant factor of 3");
    assert_finds(&gradient("gamma", "-y/mu"), Wrong, "off by the constant -1");
    assert_finds(&gradient("squared", "(f - y)/sum(1)"), Wrong, "number of rows");
}

#[test]
fn a_missing_link() {
    assert_finds(&gradient("tweedie", "mu^(1 - power) - y*mu^-power"), Wrong, "derivative by `mu = exp(f)`");
    let by_p = "(2*y - 1)*(gamma*(1 - pt)^(gamma - 1)*log(pt) - (1 - pt)^gamma/pt)";
    assert_finds(&gradient(FOCAL, by_p), Wrong, "the link's factor is missing");
    assert_finds(&hessian("poisson", "y/mu^2"), Wrong, "the link's factor is missing");
    assert_finds(&hessian("poisson", "y"), Wrong, "second derivative of the link");
}

#[test]
fn one_class_or_one_parameter_value() {
    let for_class_one = gradient(FOCAL, "(1 - p)^gamma*(gamma*p*log(p) + p - 1)");
    assert_finds(&for_class_one, Wrong, "only, where y = 0");
    assert_eq!(for_class_one.counterexample.unwrap().y, Values::One(0.0));

    let loss = FOCAL.replace("gamma = 2", "gamma = 0");
    let for_gamma_zero = gradient(&loss, "p - y");
    assert_finds(&for_gamma_zero, Wrong, "right only for gamma = 0");
    assert_ne!(for_gamma_zero.counterexample.unwrap().parameters["gamma"], Values::One(0.0));
    assert!(checker(&loss).keep_parameters().formulas("p - y", None).unwrap().ok);
}

#[test]
fn a_branch_however_far_out() {
    for (loss, claim, region) in [
        ("r = f - y; where(r > 3e7, 2*r^2, r^2)", "2*r", "r > 30000000"),
        ("r = f - y; where(y > 4.5e9, 5, 1)*r^2", "2*r", "y > 4500000000"),
        ("r = f - y; where(abs(r - 777) < 0.5, 0, r^2)", "2*r", "< 0.5"),
        ("r = f - y; where(y > 5000 and f < -7e4, 3, 1)*r^2", "2*r", "one branch only"),
        ("r = f - y; where(age > 65, 3, 1)*r^2", "2*r", "age > 65"),
        ("softplus(f) - y*f + max(f - 1234, 0)", "sigmoid(f) - y", "f - 1234 > 0"),
        ("huber", "where(r <= delta, f - y, delta)", "f - y < 0"),
    ] {
        assert_finds(&gradient(loss, claim), Wrong, &region.replace("r >", "f - y >"));
    }
    assert_eq!(gradient("squared", "where(abs(f - 5e4) < 10, 0, f - y)").verdict, Wrong);
}

#[test]
fn clipping_shows_in_the_tails() {
    assert_finds(&gradient("poisson", "exp(min(f, 30)) - y"), Wrong, "only in the tails");
}

#[test]
fn an_infinity_in_the_loss_is_no_excuse_at_ordinary_scores() {
    for (loss, claim) in [
        ("poisson", "where(y == 0, 0, mu - y)"),
        ("poisson", "y*(mu/y - 1)"),
        ("ordinal", "0"),
        ("1e13*(f - y)^2", "where(y == 1, 0, 2e13*(f - y))"),
    ] {
        assert_eq!(gradient(loss, claim).verdict, Wrong, "{loss}: {claim}");
    }
}

#[test]
fn the_report_shows_both_values_and_the_right_formula() {
    let report = checker("squared_log").formulas("(log1p(f) - log1p(y))/(1 + y)", None).unwrap();
    let text = report.to_string();
    let expected = "at f = 0, y = 1: yours is -0.346574, the true value is -0.693147 (finite differences give -0.693147)";
    assert!(text.contains(expected) && text.contains("gradient = t1/(1 + f)"), "{text}");
    assert!(report.finite_differences.compared > 10);

    let json = serde_json::to_value(&report).unwrap();
    assert_eq!(json["gradient"]["verdict"], "wrong");
    assert_eq!(json["gradient"]["counterexample"]["expected"], -std::f64::consts::LN_2);
    assert!(json["hessian"].is_null());
}

#[test]
fn softmax_away_from_equal_scores() {
    assert_finds(&hessian("softmax", "predict*2/3"), Wrong, "no surrogate");
    let at = "total(abs(f - [2, 1, 0])) == 0";
    let only_there =
        hessian("softmax", &format!("where({at}, 0.2, predict*(1 - predict))")).counterexample.unwrap();
    assert!(only_there.output == 0 && (only_there.expected - 0.222695).abs() < 1e-6, "{only_there}");
}

#[test]
fn surrogates_are_named() {
    let cauchy = "(1 - (f - y)^2)/(1 + (f - y)^2)^2";
    for (loss, claim, kind) in [
        ("abs(f - y)", "1", "constant 1"),
        ("(f - y)^2", "1", "constant 1"),
        ("softmax", "2*predict*(1 - predict)", "multiple of the true Hessian, 2 times"),
        ("softmax", "max(2*predict*(1 - predict), 1e-6)", "upper bound"),
        ("poisson", "exp(f + 0.7)", "2.01375 times"),
        ("poisson", "1.01*mu", "1.01 times"),
        ("logistic", "max(predict*(1 - predict), 1e-6)", "floor of 1e-6"),
        ("logistic", "0.25", "constant 0.25"),
        ("log(1 + (f - y)^2)/2", &format!("abs({cauchy})"), "absolute value"),
        ("log(1 + (f - y)^2)/2", &format!("max({cauchy}, 0.01)"), "floor of 0.01"),
        ("log(1 + (f - y)^2)/2", "1/(1 + (f - y)^2)", "upper bound"),
        ("huber", "min(1, delta/r)", "upper bound"),
    ] {
        assert_finds(&hessian(loss, claim), Surrogate, kind);
    }
}

#[test]
fn other_hessians_are_wrong() {
    for (loss, claim) in [
        ("poisson", "mu/2"),
        ("poisson", "1.005*mu"),
        ("squared", "0"),
        ("absolute", "-1"),
        ("huber", "1/(r <= delta)"),
        ("log(1 + (f - y)^2)/2", "2*(1 - (f - y)^2)/(1 + (f - y)^2)^2"),
        ("logistic", "predict^2*(1 - predict)"),
    ] {
        assert_eq!(hessian(loss, claim).verdict, Wrong, "{loss}: {claim}");
    }
    assert_eq!(gradient("poisson", "2*(mu - y)").verdict, Wrong);
}

#[test]
fn coupled_rows() {
    let loss = "p = sigmoid(f); gap = mean(p*s)/mean(s) - mean(p); softplus(f) - y*f + gap^2";
    assert_finds(&gradient(loss, "p - y + 2*gap*(s/mean(s) - 1)*p*(1 - p)"), Exact, "");
    let wrong = gradient(loss, "p - y");
    assert!(wrong.verdict == Wrong && wrong.counterexample.unwrap().table["f"].len() <= 4);
}

#[test]
fn own_rows_reach_what_probes_do_not() {
    let wrong_at_one_label = |f: f64, y: f64| (if y == 4321.5 { 0.0 } else { f - y }, 1.0);
    assert!(checker("squared").function(wrong_at_one_label).unwrap().ok);
    let report =
        checker("squared").rows(vec![vec![1.0, 4321.5]], vec![], None).function(wrong_at_one_label).unwrap();
    assert_eq!(report.gradient.counterexample.unwrap().y, Values::One(4321.5));
}

#[test]
fn bad_formulas_are_errors() {
    let error = |loss, claim| checker(loss).formulas(claim, None).unwrap_err().to_string();
    assert!(
        error("huber", "1 + delto")
            .starts_with("in the gradient at line 1, column 5: `delto` is not defined")
    );
    assert!(error("huber", "1 + delto").contains("did you mean `delta`?"));
    assert!(error("huber", "f +").starts_with("in the gradient at line 1, column 4"));
    assert!(error("normal", "[1, 2, 3]").contains("one number for each of the 2 outputs"));
    assert!(!check("squared", "log(-1 - f^2)", "1").ok);
}

#[test]
#[should_panic(expected = "its sign is reversed")]
fn the_assertion_fails_with_the_report() {
    assert_derivatives(&Loss::new("squared").unwrap(), |f, y| (y - f, 1.0));
}
