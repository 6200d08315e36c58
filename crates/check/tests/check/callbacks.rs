//! Callbacks over many rows: weights, layout and parameters.

use lossmith_check::Verdict::{Exact, Surrogate, Wrong};
use lossmith_check::{Batch, CheckError, Claim, Reads, Report};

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

/// Softmax's derivatives in `f32`, laid out by `place(row, class, rows)`.
fn softmax(classes: usize, place: impl Fn(usize, usize, usize) -> usize) -> Report {
    let callback = |batch: &Batch| {
        let (mut gradient, mut hessian) = (batch.scores.clone(), batch.scores.clone());
        for (row, scores) in batch.scores.chunks(classes).enumerate() {
            let sum: f32 = scores.iter().map(|&f| (f as f32).exp()).sum();
            for (class, &f) in scores.iter().enumerate() {
                let (p, at) = ((f as f32).exp() / sum, place(row, class, batch.weights.len()));
                gradient[at] = f64::from(p) - f64::from(batch.labels[0][row] == class as f64);
                hessian[at] = f64::from(p * (1.0 - p));
            }
        }
        Ok(Claim { gradient, hessian: Some(hessian) })
    };
    checker("softmax").classes(classes).callback(&Reads::default(), callback).unwrap()
}

#[test]
fn a_transposed_result_is_named() {
    for classes in [2, 3, 12] {
        assert_exact("softmax", &softmax(classes, |row, class, _| row * classes + class));
        let report = softmax(classes, |row, class, rows| class * rows + row);
        assert_finds(&report.gradient, Wrong, "classes × rows");
        assert_finds(&report.hessian.unwrap(), Wrong, "classes × rows");
    }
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
