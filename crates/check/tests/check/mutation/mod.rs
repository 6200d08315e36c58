//! Right derivatives pass, and the same with one slip do not.
//!
//! The usual run takes a share of the mutants. `cargo test -p lossmith-check mutant -- --ignored --nocapture`
//! takes all, and prints the counts and each mutant that was missed.

mod cases;
mod mutants;
mod oracle;

use std::collections::HashMap;

use lossmith_check::{Batch, Checker, Claim, Reads, Report, Verdict};
use lossmith_losses::Loss;

use crate::assert_exact;
use cases::cases;
use mutants::mutants;
use oracle::{Oracle, Sample, compile, values};

/// How derivatives are handed to the checker.
#[derive(Clone, Copy, Debug)]
enum Form {
    Formulas,
    /// The same formulas, out of the checker's sight.
    Callback,
}

fn check(loss: &Loss, form: Form, formulas: &[&str]) -> Report {
    if let Form::Formulas = form {
        return Checker::new(loss).formulas(formulas[0], formulas.get(1).copied()).unwrap();
    }
    let mut compiled = HashMap::new();
    let callback = |batch: &Batch| {
        let compiled: &mut Vec<_> = compiled.entry(format!("{:?}", batch.parameters)).or_insert_with(|| {
            let set = |loss: Loss, it: &lossmith_losses::Parameter| {
                loss.with_parameter(&it.name, it.value.clone()).unwrap()
            };
            let loss = batch.parameters.iter().fold(loss.clone(), set);
            formulas.iter().map(|formula| compile(&loss, formula).unwrap()).collect()
        });
        let [labels, columns] =
            [&batch.labels, &batch.columns].map(|all| all.iter().map(|it| it.clone().into()).collect());
        let scores = batch.scores.clone();
        let sample = Sample { rows: lossmith_objective::Rows { labels, columns, weights: None }, scores };
        let mut claims = compiled.iter().map(|formula| values(formula, &sample, 0.0));
        Ok(Claim { gradient: claims.next().unwrap(), hessian: claims.next() })
    };
    let parameters = loss.parameters().iter().map(|it| it.name.clone()).collect();
    Checker::new(loss).callback(&Reads { parameters, weights: false }, callback).unwrap()
}

#[test]
fn every_original_is_exact() {
    for case in cases() {
        for form in [Form::Formulas, Form::Callback] {
            assert_exact(case.loss, &check(&Loss::new(case.loss).unwrap(), form, &case.derivatives));
        }
    }
}

/// Checks one in `stride` of the mutants. One is caught if its verdict is not "exact", as under `assert_exact`.
fn assert_mutants_are_caught(form: Form, stride: usize) {
    let (mut seen, mut changed, mut surrogates, mut missed) = (0, 0, 0, Vec::new());
    for case in cases() {
        let (loss, oracle) = (Loss::new(case.loss).unwrap(), Oracle::new(&case));
        for (order, original) in case.derivatives.into_iter().enumerate() {
            for mutant in mutants(original) {
                seen += 1;
                if seen % stride != 0 || oracle.differ(original, &mutant) != Some(true) {
                    continue;
                }
                changed += 1;
                let report = check(&loss, form, &[&case.derivatives[..order], &[&mutant]].concat());
                match report.hessian.unwrap_or(report.gradient).verdict {
                    Verdict::Exact => missed.push(format!("{}\n    {mutant}", case.loss)),
                    Verdict::Surrogate => surrogates += 1,
                    Verdict::Wrong => {}
                }
            }
        }
    }
    let summary = format!(
        "{form:?}: of {changed} mutants that change the function, {surrogates} are called surrogates and {} exact\n{}",
        missed.len(),
        missed.join("\n")
    );
    println!("{summary}");
    assert!(changed > 2000 / stride && missed.len() * 100 <= changed, "{summary}");
}

#[test]
fn a_sample_of_mutants_is_caught() {
    assert_mutants_are_caught(Form::Formulas, 11);
}

#[test]
#[ignore = "takes minutes"]
fn all_mutants_are_caught_as_formulas() {
    assert_mutants_are_caught(Form::Formulas, 1);
}

#[test]
#[ignore = "takes minutes"]
fn all_mutants_are_caught_as_callbacks() {
    assert_mutants_are_caught(Form::Callback, 1);
}
