//! Learned constants that the starting score or the trees can stand in for.

use lossmith_booster::{Dataset, Features, Model, Params};
use ndarray::{Array1, Array2};

use crate::support::*;

/// A table whose loss reads the column `t`. `row` makes that and the label from the signal.
fn with_column(
    rows: usize,
    row: impl Fn(f64, &mut Random) -> (f64, f64),
) -> (Array2<f64>, Vec<f64>, Array1<f64>) {
    let mut column = Vec::new();
    let (x, y) = table(rows, 5, |signal, random| {
        let (t, y) = row(signal, random);
        column.push(t);
        y
    });
    (x, column, y)
}

fn fit_on(params: Params, text: &str, (x, t, y): &(Array2<f64>, Vec<f64>, Array1<f64>)) -> Model {
    let features = ["a", "b", "c", "d"].into_iter().zip(x.columns().into_iter().map(Into::into));
    fit_with(params, text, &Dataset::new(Features::named(features.chain([("t", t.clone().into())])), y))
}

#[track_caller]
fn assert_learns(model: &Model, truth: f64, tolerance: f64) {
    assert_close(&model.constants().learned[..1], &[truth], tolerance, model.loss().formula());
}

#[test]
fn the_slope_on_a_column_far_from_zero_is_found() {
    let years = with_column(2000, |signal, random| {
        let year = 2015.0 + 3.0 * random.normal();
        (year, random.poisson((2.0 + 0.1 * (year - 2015.0) + 0.3 * signal).exp()) + 1.0)
    });
    for value in ["exp(z) - (y - 1)*z", "(z - log(y))^2", "abs(z - log(y))"] {
        assert_learns(&fit_on(rounds(30), &format!("z = f + learn(0)*t; {value}"), &years), 0.1, 0.02);
    }
}

#[test]
fn a_slope_takes_no_credit_for_what_the_features_predict() {
    let confounded = with_column(3000, |signal, random| {
        let dose = signal + 0.4 * random.normal();
        (dose, 2.0 * dose + 2.0 * signal + random.normal())
    });
    // Least squares without the features gives a slope of 3.7.
    assert_learns(&fit_on(Params::default(), "(y - f - learn(0)*t)^2", &confounded), 2.0, 0.25);
}

#[test]
fn a_box_cox_exponent_is_found() {
    let (x, y) =
        table(3000, 6, |signal, random| (1.0 + 0.5 * (3.5 + signal + 0.2 * random.normal())).powi(2));
    let text = "l = learn(1); s = learn(0); ((y^l - 1)/l - f)^2/(2*exp(2*s)) + s - (l - 1)*log(y)";
    assert_learns(&fit_with(Params::default(), text, &Dataset::new(&x, &y)), 0.5, 0.15);
}
