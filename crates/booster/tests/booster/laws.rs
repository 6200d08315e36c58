//! What holds for every single-output loss of the catalogue.

use lossmith_booster::{Dataset, Model, Step};
use lossmith_losses::Loss;
use ndarray::{Array1, Array2, Axis};

use crate::support::*;

const REAL: &[&str] = &[
    "squared",
    "absolute",
    "quantile",
    "expectile",
    "huber",
    "adaptive_huber",
    "pseudo_huber",
    "log_cosh",
    "fair",
    "cauchy",
    "tukey",
    "asymmetric_squared",
];
const POSITIVE: &[&str] = &["mape", "smape", "squared_log", "gamma"];
const COUNTS: &[&str] = &["poisson", "tweedie"];
const BINARY: &[&str] = &["logistic", "focal", "hinge", "exponential"];

/// Runs `law` for each loss, with labels from its domain.
fn for_each_loss(rows: usize, mut law: impl FnMut(&str, &Array2<f64>, &Array1<f64>)) {
    type Label = fn(f64, &mut Random) -> f64;
    let kinds: [(&[&str], Label); 4] = [
        (REAL, |signal, random| signal + 0.3 * random.normal()),
        (POSITIVE, |signal, random| 5.0 * (signal + 0.3 * random.normal()).exp()),
        (COUNTS, |signal, random| random.poisson(2.0 * signal.exp())),
        (BINARY, |signal, random| f64::from(signal + 0.5 * random.normal() > 0.2)),
    ];
    for (names, label) in kinds {
        let (x, y) = table(rows, 1, label);
        names.iter().for_each(|name| law(name, &x, &y));
    }
}

#[test]
fn under_newton_a_weight_is_a_repetition() {
    for_each_loss(400, |name, x, y| {
        let weights = Array1::from_shape_fn(400, |row| [1.0, 1.0, 2.0, 1.0, 3.0, 0.0, 1.0][row % 7]);
        let repeated: Vec<usize> = (0..400).flat_map(|row| vec![row; weights[row] as usize]).collect();
        // The gradient step has the same rule for weights, and suits the losses that lack a Hessian.
        let has_hessian = ["squared", "expectile", "gamma", "poisson", "tweedie", "logistic"].contains(&name);
        let params = rounds(12).step(if has_hessian { Step::Newton } else { Step::Gradient });
        let weighted = fit_with(params.clone(), name, &Dataset::new(x, y).with_weights(&weights));
        let expected =
            fit_with(params, name, &Dataset::new(x.select(Axis(0), &repeated), y.select(Axis(0), &repeated)));
        assert_close(&raw(&weighted, x), &raw(&expected, x), 1e-6, name);
    });
}

#[test]
fn the_start_is_the_best_constant() {
    for rows in [301, 6000] {
        for_each_loss(rows, |name, x, y| {
            let data = Dataset::new(x, y);
            let start = fit_with(rounds(0), name, &data);
            let least = start.mean_loss(&data).unwrap();
            for shift in [-3.0, -0.3, -1e-3, 1e-3, 0.3, 3.0] {
                // A statistic follows the scores, and the start is the best only for its own.
                if !start.constants().statistics.is_empty() && f64::abs(shift) < 1.0 {
                    continue;
                }
                let moved = start.mean_loss(&data.clone().with_offset(vec![shift; rows]));
                assert!(moved.unwrap() >= least - 1e-9, "{name}, moved by {shift}");
            }
        });
    }
}

#[test]
fn training_lowers_the_loss_and_the_saved_model_is_the_same() {
    for_each_loss(500, |name, x, y| {
        let data = Dataset::new(x, y);
        let model = fit_with(rounds(30), name, &data);
        assert_never_rises(&model, name);
        let loaded = Model::from_json(model.to_json()).unwrap();
        assert_eq!(
            (loaded.to_json(), loaded.predict(x).unwrap()),
            (model.to_json(), model.predict(x).unwrap()),
            "{name}"
        );
        assert!(
            model.mean_loss(&data).unwrap() < fit_with(rounds(5), name, &data).mean_loss(&data).unwrap(),
            "{name}"
        );
    });
}

#[test]
fn the_printed_formula_trains_the_same_model() {
    for_each_loss(200, |name, x, y| {
        let printed = Loss::from_formula(Loss::new(name).unwrap().formula()).unwrap();
        let model = rounds(5).build().unwrap().fit(&printed, &Dataset::new(x, y)).unwrap();
        assert_eq!(raw(&model, x), raw(&fit_with(rounds(5), name, &Dataset::new(x, y)), x), "{name}");
    });
}

#[test]
fn hand_written_derivatives_train_the_same_model() {
    type Derivatives = fn(f64, f64) -> (f64, f64);
    let by_hand: [(&str, Derivatives); 4] = [
        ("(f - y)^2/2", |f, y| (f - y, 1.0)),
        ("exp(f) - y*f", |f, y| (f.exp() - y, f.exp())),
        ("log(cosh(f - y))", |f, y| ((f - y).tanh(), (f - y).cosh().powi(-2))),
        ("log(1 + exp(f)) - y*f", |f, y| {
            (1.0 / (1.0 + (-f).exp()) - y, (-f).exp() / (1.0 + (-f).exp()).powi(2))
        }),
    ];
    let (x, y) = table(500, 2, |signal, random| {
        f64::from(signal + random.normal() > 0.0) * (0.5 + 0.5 * random.uniform())
    });
    for (text, derivatives) in by_hand {
        for step in [Step::Auto, Step::Newton, Step::Gradient] {
            let (booster, data) = (rounds(20).step(step).build().unwrap(), Dataset::new(&x, &y));
            let written = booster.training(&loss(text), &data).derivatives(derivatives).run().unwrap();
            assert_close(&raw(&written, &x), &raw(&booster.fit(&loss(text), &data).unwrap(), &x), 1e-7, text);
        }
    }
    // They are what is used: twice the gradient goes twice as far.
    let (booster, data) = (rounds(1).step(Step::Gradient).build().unwrap(), Dataset::new(&x, &y));
    let [once, twice] = [1.0, 2.0].map(|factor| {
        let training = booster.training(&loss("r^2/2"), &data);
        let model = training.derivatives(move |f, y| (factor * (f - y), 1.0)).run().unwrap();
        raw(&model, &x) - model.base_scores()[0]
    });
    assert_close(&twice, &(2.0 * once), 1e-9, "twice the gradient");
}
