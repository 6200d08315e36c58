//! A surrogate must be near enough to the true Hessian for Newton's rule to work.

use lossmith_check::Verdict::{Surrogate, Wrong};
use lossmith_check::assert_exact;
use lossmith_losses::Loss;

use crate::{assert_finds, checker, hessian};

#[test]
fn one_that_would_crawl_or_diverge_is_wrong() {
    for (loss, claim, fate) in [
        ("logistic", "predict*(1 + predict)", "crawl"),
        ("logistic", "predict", "crawl"),
        ("softmax", "predict*(1 + predict)", "crawl"),
        ("logistic", "13.8*predict*(1 - predict)", "crawl"),
        ("logistic", "max(13.8*predict*(1 - predict), 1e-6)", "crawl"),
        ("poisson", "13.8*mu", "crawl"),
        ("poisson", "mu + 1000", "crawl"),
        ("squared", "13.8", "crawl"),
        ("huber", "100", "crawl"),
        ("absolute", "1e9", "crawl"),
        ("pairwise", "1e9", "crawl"),
        ("squared", "1e-9", "diverge"),
        ("squared", "0.05", "diverge"),
        ("logistic", "1e-9", "diverge"),
        ("poisson", "1e-9", "diverge"),
        ("huber", "1e-9", "diverge"),
        ("quantile", "1e-9", "diverge"),
        ("hinge", "1e-9", "diverge"),
        ("normal", "1e-9", "diverge"),
        ("cox", "1e-9", "diverge"),
        ("50*(f - y)^2", "1", "diverge"),
    ] {
        let finding = hessian(loss, claim);
        let is_named = finding.diagnosis.ends_with(&format!("Newton's rule would {fate}"));
        assert!(
            finding.verdict == Wrong && is_named && finding.counterexample.is_some(),
            "{loss}: {claim}: {finding:?}"
        );
    }
}

#[test]
fn the_usual_ones_stand() {
    for loss in lossmith_losses::catalogue::names() {
        assert_ne!(hessian(loss, "1").verdict, Wrong, "{loss}: {}", hessian(loss, "1").diagnosis);
    }
    for (loss, claim) in [
        ("logistic", "predict*(1 - predict) + 1"),
        ("logistic", "tanh(max(abs(f), 1e-4)/2)/(2*max(abs(f), 1e-4))"),
        ("poisson", "10*mu"),
        ("poisson", "max(mu, y)"),
        ("absolute", "1/max(abs(f - y), 1e-6)"),
        ("absolute", "0.01"),
        ("pseudo_huber", "1/sqrt(1 + ((f - y)/delta)^2)"),
        ("asymmetric_squared", "max(under, over)"),
        ("(sigmoid(f) - y)^2", "1"),
        ("log(1 + (f - y - 500)^2)", "1"),
        ("1e-9*(f - y)^2", "3e-9"),
    ] {
        let finding = hessian(loss, claim);
        assert_eq!(finding.verdict, Surrogate, "{loss}: {claim}: {}", finding.diagnosis);
    }
}

#[test]
fn an_exact_check_names_a_surrogate_and_fails() {
    let report = checker("poisson").exact().formulas("mu - y", Some("2*mu")).unwrap();
    assert_finds(report.hessian.as_ref().unwrap(), Surrogate, "2 times");
    assert!(!report.ok && report.to_string().contains("a surrogate does not pass"));
    assert!(checker("poisson").exact().formulas("mu - y", Some("mu")).unwrap().ok);
}

#[test]
#[should_panic(expected = "a surrogate does not pass")]
fn the_exact_assertion_fails_on_a_surrogate() {
    assert_exact(&Loss::new("poisson").unwrap(), |f, y| (f.exp() - y, (f + 0.7).exp()));
}
