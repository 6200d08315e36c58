//! Tests of the checker as its users see it.

mod callbacks;
mod catalogue;
mod functions;
mod labels;
mod mistakes;
mod mutation;
mod no_false_alarms;
mod parameters;
mod surrogates;

use lossmith_check::{Checker, Finding, Report, Verdict};
use lossmith_losses::Loss;

fn checker(loss: &str) -> Checker {
    Checker::new(&Loss::new(loss).unwrap())
}

fn check(loss: &str, gradient: &str, hessian: &str) -> Report {
    checker(loss).formulas(gradient, Some(hessian)).unwrap()
}

fn gradient(loss: &str, gradient: &str) -> Finding {
    checker(loss).formulas(gradient, None).unwrap().gradient
}

fn hessian(loss: &str, hessian: &str) -> Finding {
    check(loss, "0", hessian).hessian.unwrap()
}

#[track_caller]
fn assert_finds(finding: &Finding, verdict: Verdict, words: &str) {
    assert!(finding.verdict == verdict && finding.diagnosis.contains(words), "{finding:#?}");
}

#[track_caller]
fn assert_exact(what: &str, report: &Report) {
    let verdicts = [report.gradient.verdict, report.hessian.as_ref().unwrap().verdict];
    assert!(
        verdicts == [Verdict::Exact; 2] && report.finite_differences.disagreements == 0,
        "{what}\n{report}"
    );
}
