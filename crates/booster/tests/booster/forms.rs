//! Ways to write one loss, and units to give its rows in, that must not change the fit.

use lossmith_booster::{Dataset, Model};
use ndarray::{Array1, Array2};

use crate::support::*;

/// Smooth, kinked, lopsided, redescending, capped, relative and linked losses of positive labels.
const LOSSES: [&str; 8] = [
    "(f - y)^2",
    "abs(f - y)",
    "max(0.8*(y - f), 0.2*(f - y))",
    "log(1 + ((f - y)/5)^2)",
    "min(abs(f - y), 20)",
    "abs(f - y)/(abs(f) + abs(y))",
    "(log(f) - log(y))^2",
    "exp(f) - y*f",
];

fn amounts(rows: usize, seed: u64) -> (Array2<f64>, Array1<f64>) {
    table(rows, seed, |signal, random| 30.0 * (0.5 * signal + 0.15 * random.normal()).exp())
}

/// The share of the plain loss's gain on new rows that a model of `copies` labels gets by `form`.
fn share_of_gain(text: &str, form: &str, copies: usize) -> f64 {
    let ((x, y), (x_new, y_new)) = (amounts(1500, 1), amounts(3000, 2));
    let data = Dataset::new(&x, &y);
    let cost = |model: Model| mean_loss_at(text, &raw(&model, &x_new).column(0).to_vec(), &y_new);
    let copied = (1..copies).fold(data.view(), |data, _| data.with_label(&y));
    let [constant, plain] = [0, 50].map(|count| cost(fit_with(rounds(count), text, &data)));
    (constant - cost(fit_with(rounds(50), form, &copied))) / (constant - plain)
}

#[test]
fn a_negligible_term_changes_little() {
    for text in LOSSES {
        for term in ["learn(1.0)^2", "sigmoid(mean(f))", "quantile(abs(f), 0.5)"] {
            let form = format!("({text})*(1 + 1e-12*{term})");
            assert_close(&[share_of_gain(text, &form, 1)], &[1.0], 0.02, &form);
        }
    }
}

#[test]
fn copies_of_a_loss_train_as_one() {
    for text in LOSSES {
        for copies in [2, 9] {
            let share = share_of_gain(text, &format!("total({text})"), copies);
            assert_close(&[share], &[1.0], 0.02, &format!("{copies} copies of {text}"));
        }
    }
}

#[test]
fn the_units_of_weights_do_not_matter() {
    let (x, y) = amounts(800, 3);
    let features = with_meaningless_levels(&x, 90, 1);
    let weights = Array1::from_shape_fn(800, |row| 0.1 + (row % 10) as f64 / 10.0);
    for text in LOSSES {
        let predict = |unit: f64| {
            let data = Dataset::new(features.view(), &y).with_weights((&weights * unit).to_vec());
            fit_with(rounds(15), text, &data).predictor().raw(&features).unwrap()
        };
        for unit in [512.0, 1.0 / 4096.0] {
            assert_close(&predict(unit), &predict(1.0), 1e-3, &format!("{text}, with weights times {unit}"));
        }
    }
}

#[test]
fn the_units_of_labels_and_loss_do_not_matter() {
    let (x, y) = amounts(800, 4);
    for text in &LOSSES[..7] {
        let plain = raw(&fit_with(rounds(15), text, &Dataset::new(&x, &y)), &x);
        for unit in [1048576.0, 1.0 / 1048576.0] {
            let scaled = format!("{unit:e}*({})", text.replace('f', "a").replace('y', "b"));
            let scaled = format!("a = f/{unit:e}; b = y/{unit:e}; {scaled}");
            let model = fit_with(rounds(15), &scaled, &Dataset::new(&x, &(&y * unit)));
            assert_close(&(raw(&model, &x) / unit), &plain, 1e-3, &scaled);
        }
    }
}

#[test]
fn the_last_training_loss_is_that_of_the_saved_model() {
    let (x, counts) = table(1500, 5, |signal, random| random.poisson((signal - 1.0).exp()));
    let (flags, amounts) = (counts.mapv(|count| count.min(1.0)), amounts(1500, 5).1);
    let bounded = [
        ("-where(y == 1, log(f), log(1 - f))", &flags),
        ("-xlogy(y, f) - xlogy(1 - y, 1 - f)", &flags),
        ("-log(1 + f*(2*y - 1))", &flags),
        ("f - xlogy(y, f)", &counts),
        ("smape", &counts),
        ("normal", &amounts),
        ("negative_binomial", &counts),
        ("adaptive_huber", &amounts),
    ];
    for (text, labels) in LOSSES.map(|text| (text, &amounts)).into_iter().chain(bounded) {
        let data = Dataset::new(&x, labels);
        let model = fit_with(rounds(60), text, &data);
        let (curve, saved) = (training_curve(&model), Model::from_json(model.to_json()).unwrap());
        assert!(curve[59] < curve[0], "{text}");
        assert_close(&[saved.mean_loss(&data).unwrap()], &[curve[59]], 1e-9 * curve[59].abs(), text);
    }
}

#[test]
fn a_negligible_sum_over_rows_leaves_the_bounds() {
    let (x, y) = table(1500, 6, |signal, random| f64::from(signal + random.normal() > 1.5));
    let text = "-xlogy(y, f) - xlogy(1 - y, 1 - f)";
    let [plain, coupled] =
        [text, &format!("({text})*(1 + 1e-12*sigmoid(mean(f)))")].map(|text| fit(text, &x, &y));
    let ((low, high), (plain_low, plain_high)) = (coupled.bounds(0), plain.bounds(0));
    assert_close(&[low, high], &[plain_low, plain_high], 0.01, "the bounds");
    assert_close(&[training_curve(&coupled)[99]], &[training_curve(&plain)[99]], 0.03, "the last loss");
}
