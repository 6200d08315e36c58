//! Branches and kinks in a parameter.

use lossmith_check::Verdict::{Exact, Wrong};
use lossmith_check::{Batch, Claim, Reads, Values};

use crate::{assert_finds, checker, gradient};

#[track_caller]
fn wrong_at(loss: &str, claim: &str, parameter: &str) -> Values {
    let finding = gradient(loss, claim);
    assert_eq!(finding.verdict, Wrong, "{loss}: {claim}");
    assert!(checker(loss).keep_parameters().formulas(claim, None).unwrap().ok);
    finding.counterexample.unwrap().parameters[parameter].clone()
}

#[test]
fn a_case_in_the_claim_or_in_the_loss() {
    let loss = "a = 0.5; r = f - y; (1 + a^2)*r^2/2";
    for (condition, value) in
        [("a == 0", 0.0), ("a == 0.1", 0.1), ("3*a == 1", 1.0 / 3.0), ("not a - 7e5", 7e5)]
    {
        assert_eq!(
            wrong_at(loss, &format!("where({condition}, 12345, (1 + a^2)*r)"), "a"),
            Values::One(value)
        );
        let with_case = format!("a = 0.5; r = f - y; where({condition}, r^4, r^2/2)");
        assert_eq!(wrong_at(&with_case, "r", "a"), Values::One(value));
    }
    let finding = gradient(loss, "where(a == 0, 12345, (1 + a^2)*r)");
    assert_finds(&finding, Wrong, "right for a = 0.5 and some other values, but wrong for a = 0");
}

#[test]
fn both_sides_of_a_kink() {
    for (loss, claim, beyond) in [
        ("a = 0.5; abs(a - 2)*(f - y)^2/2", "(2 - a)*(f - y)", 2.0..9.0),
        ("a = 0.5; abs((a - 2)*(f - y))", "(2 - a)*sign(f - y)", 2.0..9.0),
        ("a = 0.5; fixed(abs(a))*(f - y)^2/2", "a*(f - y)", -9.0..0.0),
        ("a = 1; min(a, 400)*(f - y)^2/2", "a*(f - y)", 400.0..900.0),
        ("a = 1; where(abs(a - 77) < 0.01, 2, 1)*(f - y)^2/2", "f - y", 76.98..77.02),
        ("a = 1; where(a > 10, 2, 1)*(f - y)^2/2", "where(a > 10.001, 2, 1)*(f - y)", 10.0..10.002),
        ("a = 1; (f - y)^2/2 + mean(max(a, 5)*f)", "f - y + 5", 5.0..9.0),
        ("a = 0.2; d = quantile(abs(f - y), a); where(a > 0.9, 2, 1)*d*(f - y)^2/2", "d*(f - y)", 0.9..1.1),
    ] {
        assert!(matches!(wrong_at(loss, claim, "a"), Values::One(a) if beyond.contains(&a)), "{loss}");
    }
}

#[test]
fn one_element_of_a_list_and_two_parameters_together() {
    let Values::Many(costs) = wrong_at("c = [1, 2]; total(min(c, [inf, 50])*(f - y)^2)/2", "c*(f - y)", "c")
    else {
        panic!("a list has several values");
    };
    assert!(costs[0] == 1.0 && costs[1] > 50.0);
    for condition in ["a > 9 and b == 0", "where(b == 0, a > 9, 0)"] {
        let loss = format!("a = 1; b = 1; where({condition}, 2, 1)*(f - y)^2/2");
        assert_eq!(wrong_at(&loss, "f - y", "b"), Values::One(0.0));
    }
}

#[test]
fn values_that_the_loss_is_not_meant_for_are_left_out() {
    for (loss, claim) in [
        ("a = 0.5; domain = a < 2; abs(a - 2)*(f - y)^2/2", "(2 - a)*(f - y)"),
        ("quantile", "where(alpha == 0, 12345, (f > y) - alpha)"),
        ("c = 1; abs((f - y)/c)", "sign(f - y)/c"),
        ("a = 0.5; where(f < y, a, 1 - a)*(f - y)^2", "2*abs(a - (f > y))*(f - y)"),
    ] {
        assert_finds(&gradient(loss, claim), Exact, "");
    }
}

#[test]
fn a_callback_meets_the_branches_of_the_loss_and_the_usual_cases() {
    let is_ok = |loss: &str, factor: fn(f64) -> f64| {
        let callback = |batch: &Batch| {
            let factor = factor(batch.parameters[0].value.as_slice()[0]);
            let gradient = batch.scores.iter().zip(&batch.labels[0]).map(|(f, y)| factor * (f - y)).collect();
            Ok(Claim { gradient, hessian: None })
        };
        checker(loss).callback(&Reads { parameters: vec!["a".into()], weights: false }, callback).unwrap().ok
    };
    let loss = "a = 0.5; abs(a - 7)*(f - y)^2/2";
    assert!(is_ok(loss, |a| (a - 7.0).abs()));
    assert!(!is_ok(loss, |a| 7.0 - a));
    assert!(!is_ok(loss, |a| if a == 0.0 { 12345.0 } else { (a - 7.0).abs() }));
}
