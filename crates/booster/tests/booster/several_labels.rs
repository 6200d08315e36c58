//! Several labels a row: those that are missing, and those that are classes.

use lossmith_booster::{Dataset, Metric, Model, Params, diagnose};
use ndarray::{Array1, Array2, Axis};

use crate::support::{
    Random, assert_close, assert_mentions, fit_with, loss, raw, refusal, regression, rounds,
};

const GUARDED: &str = "total(where(y == y, (f - y)^2, 0))";

/// Two labels, each of which is missing in a third of the rows.
fn with_holes(rows: usize, seed: u64) -> (Array2<f64>, [Array1<f64>; 2]) {
    let ((x, y), mut random) = (regression(rows, seed), Random(seed + 100));
    let second = 10.0 - &y + 3.0 * &x.column(3);
    (x, [y, second].map(|y| y.mapv(|y| if random.uniform() < 0.33 { f64::NAN } else { y })))
}

fn dataset<'a>(x: &'a Array2<f64>, y: &'a [Array1<f64>; 2]) -> Dataset<'a> {
    Dataset::new(x, &y[0]).with_label(&y[1])
}

fn yes_or_no(y: &[Array1<f64>; 2]) -> [Array1<f64>; 2] {
    [0, 1].map(|k| y[k].mapv(|y| if y.is_nan() { y } else { f64::from(y > [0.0, 11.5][k]) }))
}

/// The prediction and the label of each cell that has a label.
fn known(predictions: &Array2<f64>, y: &[Array1<f64>; 2], k: usize) -> Vec<(f64, f64)> {
    predictions.column(k).iter().zip(&y[k]).filter(|(_, y)| !y.is_nan()).map(|(&f, &y)| (f, y)).collect()
}

#[test]
fn each_output_starts_at_the_best_constant_of_the_labels_that_it_has() {
    let (x, y) = with_holes(301, 1);
    let present = y.clone().map(|y| y.into_iter().filter(|y| !y.is_nan()).collect::<Array1<f64>>());
    let means = present.clone().map(|y| y.mean().unwrap());
    for text in [
        GUARDED,
        "total(where(y != y, 0, (f - y)^2))",
        "total(where(abs(y) < inf, (f - y)^2, 0))",
        "e = (f - y)^2; total(where(e != e, 0, e))",
        "total(scale(y == y, (f - y)^2))",
        "total(where(y == y and y > -100, (f - y)^2, 0))",
        "total((y == y)*(f - where(y == y, y, 0))^2)",
    ] {
        let model = fit_with(rounds(0), text, &dataset(&x, &y));
        assert_close(model.base_scores(), &means, 1e-7, text);
    }
}

#[test]
fn an_output_fits_as_well_as_a_model_of_its_own_rows() {
    let ((x, y), (new_x, new_y)) = (with_holes(1500, 2), with_holes(1500, 3));
    for (each, size) in [("(f - y)^2", 2), ("abs(f - y)", 1)] {
        let model = fit_with(rounds(60), &format!("total(where(y == y, {each}, 0))"), &dataset(&x, &y));
        assert_eq!(model.warnings(), []);
        for k in 0..2 {
            let rows: Vec<usize> = (0..x.nrows()).filter(|&row| !y[k][row].is_nan()).collect();
            let (own_x, own_y) = (x.select(Axis(0), &rows), y[k].select(Axis(0), &rows));
            let own = raw(&fit_with(rounds(60), each, &Dataset::new(&own_x, &own_y)), &new_x);
            let error = |f: &Array2<f64>| {
                known(f, &new_y, k).iter().map(|(f, y)| (f - y).abs().powi(size)).sum::<f64>()
            };
            let ratio = error(&raw(&model, &new_x)) / error(&own.broadcast((1500, 2)).unwrap().to_owned());
            assert!(ratio < 1.08, "{each}, label {k}: {ratio}");
        }
    }
}

#[test]
fn a_loss_that_reads_a_missing_label_is_refused_even_where_it_is_finite() {
    let x = Array2::from_shape_fn((4, 1), |(row, _)| row as f64);
    let y = [Array1::from(vec![1.0, 0.0, 1.0, 0.0]), Array1::from(vec![1.0, 0.0, f64::NAN, 1.0])];
    for text in [
        "multi_squared",
        "total(where(y > 0.5, softplus(-f), softplus(f)))",
        "total((y == y)*(f - y)^2)",
        "total(where(y[0] == y[0], (f - y)^2, 0))",
        "total(where(f > 100, y, f^2))",
        "total(where(y == y, (f - y)^2, 0)) + mean(y[1] > 0)",
        "total(where(y == y, (f - y)^2, 0)) + mean(f[0], by=y[1])^2",
        "total(f^2) + pairs(where(y[1] == y[1], (y[1] > other(y[1]))*f[0], 0))",
    ] {
        assert_mentions(&refusal(text, &dataset(&x, &y)), &["row 2", "`y[1]` is missing", "where(y == y"]);
    }
    // Another column may say which labels there are, but it must tell the truth.
    let by_column = "(f[0] - y[0])^2 + where(seen, (f[1] - y[1])^2, 0)";
    let seen = |seen: [f64; 4]| dataset(&x, &y).with_column("seen", seen.to_vec());
    let model = fit_with(rounds(0), by_column, &seen([1.0, 1.0, 0.0, 1.0]));
    assert_close(model.base_scores(), &[0.5, 2.0 / 3.0], 1e-9, by_column);
    assert_mentions(&refusal(by_column, &seen([1.0, 0.0, 1.0, 1.0])), &["row 2", "`y[1]` is missing"]);
    assert_mentions(&refusal("where(y == y, (f - y)^2, 0)", &Dataset::new(&x, &y[1])), &["row 2", "missing"]);
}

#[test]
fn metrics_leave_missing_labels_out() {
    let (x, quantities) = with_holes(400, 4);
    let y = yes_or_no(&quantities);
    let model = fit_with(rounds(2), "multi_logistic", &dataset(&x, &y));
    let p = model.predictor().predict(&(&x).into()).unwrap();
    let cells = [known(&p, &y, 0), known(&p, &y, 1)];
    let mean = |term: fn(f64, f64) -> f64| {
        cells.concat().iter().map(|&(p, y)| term(p, y)).sum::<f64>() / cells.concat().len() as f64
    };
    let auc = |cells: &Vec<(f64, f64)>| {
        let pairs =
            cells.iter().flat_map(|a| cells.iter().filter(move |b| a.1 > b.1).map(move |b| a.0 - b.0));
        pairs
            .map(|lead| if lead == 0.0 { 0.5 } else { f64::from(lead > 0.0) })
            .collect::<Array1<f64>>()
            .mean()
    };
    let expected = [
        mean(|p, y| (p - y).powi(2)).sqrt(),
        mean(|p, y| -(if y == 1.0 { p } else { 1.0 - p }).ln()),
        mean(|p, y| f64::from(p.round() == y)),
        cells.iter().filter_map(auc).sum::<f64>() / 2.0,
    ];
    let found =
        model.evaluate(&dataset(&x, &y), &[Metric::Rmse, Metric::LogLoss, Metric::Accuracy, Metric::Auc]);
    assert_close(&found.unwrap(), &expected, 1e-12, "metrics");
    let unguarded = model.evaluate(&dataset(&x, &y), &["total(f > y)".parse().unwrap()]).unwrap_err();
    assert_mentions(&unguarded.to_string(), &["total(f > y)", "is missing"]);
}

#[test]
fn an_automatic_fit_is_not_judged_on_its_own_table() {
    let (x, y) = with_holes(300, 5);
    let (data, booster) = (dataset(&x, &y), Params::default().max_depth(2).build().unwrap());
    let model = booster.training(&loss(GUARDED), &data).validation("same", &data).run().unwrap();
    assert!(model.out_of_fold().unwrap().iter().all(|value| value.is_finite()));
}

#[test]
fn a_diagnosis_goes_by_the_labels_that_there_are() {
    let (x, y) = with_holes(300, 6);
    let found = diagnose(&loss(GUARDED), &dataset(&x, &y)).unwrap();
    assert_eq!(found.predictions.iter().map(|it| &it.estimates[..]).collect::<Vec<_>>(), ["the mean"; 2]);
}

#[test]
fn a_classifier_of_several_labels_gives_each_its_probability() {
    let (x, quantities) = with_holes(300, 7);
    let (y, booster) = (yes_or_no(&quantities), rounds(0).build().unwrap());
    let shares =
        y.clone().map(|y| y.into_iter().filter(|y| !y.is_nan()).collect::<Array1<f64>>().mean().unwrap());
    let data = dataset(&x, &y);
    for given in [None, Some(loss("total(where(y == y, softplus(f) - y*f, 0))")), Some(loss(GUARDED))] {
        let model = booster.training(given.as_ref(), &data).classifier(true).run().unwrap();
        let model = Model::from_bytes(model.to_bytes()).unwrap();
        assert!(model.is_multilabel());
        let p = model.probabilities(model.predictor().predict(&(&x).into()).unwrap()).unwrap();
        assert_close(p.row(0), &shares, 1e-7, model.loss().formula());
    }
    let refused = |text, data: &Dataset| {
        booster.training(&loss(text), data).classifier(true).run().unwrap_err().to_string()
    };
    assert_mentions(&refused(GUARDED, &dataset(&x, &quantities)), &["`y[0]` must be 0 or 1"]);
    assert_mentions(&refused("(f[0] - y[0])^2", &data), &["2 labels needs a prediction for each"]);
    assert_mentions(&refused("softmax", &data), &["one label a row", "multi_logistic"]);
}
