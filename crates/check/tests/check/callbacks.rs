//! Callbacks over many rows: weights, layout and parameters.

use lossmith_check::Verdict::{Exact, Surrogate, Wrong};
use lossmith_check::{Batch, CheckError, Checker, Claim, Reads, Report};
use lossmith_losses::{Loss, Shape};
use lossmith_objective::Objective;

use crate::{assert_exact, assert_finds, checker};

fn weighted(loss: &str, row: impl Fn(f64, f64, f64) -> (f64, f64)) -> Report {
    let callback = |batch: &Batch| {
        let rows = batch.scores.iter().zip(&batch.labels[0]).zip(&batch.weights);
        let (gradient, hessian) = rows.map(|((&f, &y), &w)| row(f, y, w)).unzip();
        Ok(Claim { gradient, hessian: Some(hessian) })
    };
    checker(loss).callback(&Reads { weights: true, ..Reads::default() }, callback).unwrap()
}

#[test]
fn weights_must_be_applied() {
    assert_exact("weights", &weighted("poisson", |f, y, w| (w * (f.exp() - y), w * f.exp())));
    let ignored = weighted("poisson", |f, y, _| (f.exp() - y, f.exp()));
    assert_finds(&ignored.gradient, Wrong, "weights are ignored");
    let point = ignored.gradient.counterexample.unwrap();
    assert_eq!(point.expected, point.weight * point.actual);

    let squared = weighted("poisson", |f, y, w| (w * w * (f.exp() - y), w * f.exp()));
    assert_finds(&squared.gradient, Wrong, "does not apply them");
}

#[test]
fn a_surrogate_needs_its_weights_too() {
    assert_finds(
        &weighted("absolute", |f, y, w| (w * (f - y).signum(), w)).hessian.unwrap(),
        Surrogate,
        "constant",
    );
    let half_done = weighted("absolute", |f, y, w| (w * (f - y).signum(), 1.0));
    assert_finds(&half_done.gradient, Exact, "");
    assert_finds(&half_done.hessian.unwrap(), Wrong, "weights are ignored");
    assert!(weighted("poisson", |f, y, w| (w * (f.exp() - y), (w * f.exp()).max(1e-3))).ok);
}

/// The index of a row and a class, given the numbers of both.
type Place = fn(usize, usize, usize, usize) -> usize;
const BY_ROW: Place = |row, class, _, classes| row * classes + class;
const BY_CLASS: Place = |row, class, rows, _| class * rows + row;

/// Softmax's derivatives in `f32`, which reads the scores in one layout and writes in another.
fn softmax(checker: &Checker, read: Place, write: Place) -> Report {
    let callback = |batch: &Batch| {
        let (rows, classes) = (batch.weights.len(), batch.outputs);
        let (mut gradient, mut hessian) = (batch.scores.clone(), batch.scores.clone());
        for row in 0..rows {
            let odds = |class| (batch.scores[read(row, class, rows, classes)] as f32).exp();
            let sum: f32 = (0..classes).map(odds).sum();
            for class in 0..classes {
                let (p, at) = (odds(class) / sum, write(row, class, rows, classes));
                gradient[at] = f64::from(p) - f64::from(batch.labels[0][row] == class as f64);
                hessian[at] = f64::from(p * (1.0 - p));
            }
        }
        Ok(Claim { gradient, hessian: Some(hessian) })
    };
    checker.callback(&Reads::default(), callback).unwrap()
}

#[test]
fn a_transposed_result_is_named() {
    for classes in [2, 3, 12] {
        let checker = checker("softmax").classes(classes);
        for (checker, right, wrong, words) in [
            (checker.clone(), BY_CLASS, BY_ROW, "laid out row by row"),
            (checker.row_major(), BY_ROW, BY_CLASS, "laid out as classes × rows"),
        ] {
            assert_exact("softmax", &softmax(&checker, right, right));
            let report = softmax(&checker, right, wrong);
            assert_finds(&report.gradient, Wrong, words);
            assert_finds(&report.hessian.unwrap(), Wrong, words);
        }
    }
}

#[test]
fn an_objective_takes_and_gives_the_arrays_of_the_checker() {
    let objective = Objective::new(&Loss::new("normal").unwrap(), Shape::default()).unwrap();
    let (own_scores, mut saw_own_row) = (vec![0.11, 0.22, 0.33, 0.44], false);
    let callback = |batch: &Batch| {
        let (rows, mut gradient, mut hessian) = (batch.rows(), batch.scores.clone(), batch.scores.clone());
        let (means, spreads) = batch.scores.split_at(rows.len());
        saw_own_row |=
            (0..rows.len()).any(|row| [means[row], spreads[row], rows.labels[0][row]] == [0.22, 0.44, 6.0]);
        let constants = objective.initial_constants();
        objective.slope_evaluator().evaluate(&rows, &batch.scores, &constants, [&mut gradient, &mut hessian]);
        Ok(Claim { gradient, hessian: Some(hessian) })
    };
    let checker = checker("normal").rows(vec![vec![5.0, 6.0]], Vec::new(), Some(own_scores));
    assert_exact("normal", &checker.callback(&Reads::default(), callback).unwrap());
    assert!(saw_own_row);
}

#[test]
fn parameters_vary_only_where_the_callback_reads_them() {
    let forgets_delta = |batch: &Batch| {
        let slope = |(f, y): (&f64, &f64)| (f - y).clamp(-1.0, 1.0);
        Ok(Claim { gradient: batch.scores.iter().zip(&batch.labels[0]).map(slope).collect(), hessian: None })
    };
    assert!(checker("huber").callback(&Reads::default(), forgets_delta).unwrap().ok);
    let reads = Reads { parameters: vec!["delta".into()], ..Reads::default() };
    assert_finds(
        &checker("huber").callback(&reads, forgets_delta).unwrap().gradient,
        Wrong,
        "only for delta = 1",
    );
}

#[test]
fn a_quantile_may_be_interpolated_in_any_way() {
    for round in [f64::floor, f64::ceil] {
        let callback = |batch: &Batch| {
            let residuals: Vec<f64> = batch.scores.iter().zip(&batch.labels[0]).map(|(f, y)| f - y).collect();
            let mut sizes: Vec<f64> = residuals.iter().map(|r| r.abs()).collect();
            sizes.sort_by(f64::total_cmp);
            let delta = sizes[round(0.9 * (sizes.len() - 1) as f64) as usize];
            Ok(Claim { gradient: residuals.iter().map(|r| r.clamp(-delta, delta)).collect(), hessian: None })
        };
        assert!(checker("adaptive_huber").callback(&Reads::default(), callback).unwrap().ok);
    }
}

#[test]
fn a_result_of_the_wrong_length_is_an_error() {
    let result = checker("squared").callback(&Reads::default(), |_| Ok(Claim::default()));
    assert!(matches!(result, Err(CheckError::Shape(_))));
}
