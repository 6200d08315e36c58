//! Training on hand-written derivatives of several scores and labels.

use std::array::from_fn;

use lossmith_booster::{Dataset, Error, Step};
use lossmith_losses::Real;

use crate::support::*;

const STEPS: [Step; 3] = [Step::Auto, Step::Newton, Step::Gradient];

fn normal([mu, log_sigma]: [f64; 2], y: f64) -> ([f64; 2], [f64; 2]) {
    let (r, precision) = (mu - y, (-2.0 * log_sigma).exp());
    ([r * precision, 1.0 - r * r * precision], [precision, 2.0 * r * r * precision])
}

fn softmax<const K: usize>(f: [f64; K], y: f64) -> ([f64; K], [f64; K]) {
    let p = Real::softmax(f);
    (from_fn(|k| p[k] - f64::from(y == k as f64)), p.map(|p| p * (1.0 - p)))
}

#[test]
fn the_true_derivatives_train_the_same_model() {
    let (x, y) = regression(600, 3);
    let (one, two) = (Dataset::new(&x, &y), Dataset::new(&x, &y).with_label(x.column(1)));
    let classes = |count: f64| Dataset::new(&x, y.mapv(|y| (2.0 * y).floor().rem_euclid(count)));
    let (three, twelve) = (classes(3.0), Dataset::new(&x, (0..600).map(|row| row % 12).collect::<Vec<_>>()));
    for step in STEPS {
        // The whole Hessian needs derivatives that a hand-written function does not give.
        let apart =
            rounds(8).multi_strategy(lossmith_booster::MultiStrategy::OneOutputPerTree).base_score(0.0);
        let booster = apart.step(step).build().unwrap();
        let training = |text, data| booster.training(&loss(text), data);
        macro_rules! compare {
            ($text:expr, $data:expr, $derivatives:expr) => {
                let written = training($text, $data).array_derivatives($derivatives).run().unwrap();
                let derived = training($text, $data).run().unwrap();
                assert_close(&raw(&written, &x), &raw(&derived, &x), 1e-6, &format!("{} by {step:?}", $text));
            };
        }
        // Under `auto`, derived derivatives fit a spread in two stages.
        if step != Step::Auto {
            compare!("normal", &one, normal);
        }
        compare!("softmax", &three, softmax::<3>);
        compare!("softmax", &twelve, softmax::<12>);
        compare!("multi_squared", &two, |f: [f64; 2], y: [f64; 2]| ([f[0] - y[0], f[1] - y[1]], [1.0; 2]));
        compare!("exp(f - y[0]) + (f - y[1])^2", &two, |f: f64, [a, b]: [f64; 2]| {
            ((f - a).exp() + 2.0 * (f - b), (f - a).exp() + 2.0)
        });
    }
}

#[test]
fn each_output_follows_its_own_gradient() {
    let (x, y) = regression(200, 4);
    let data = Dataset::new(&x, &y).with_label(&y);
    let booster = rounds(1).step(Step::Gradient).build().unwrap();
    let fit = |factor: f64| {
        let derivatives = move |f: [f64; 2], y: [f64; 2]| ([f[0] - y[0], factor * (f[1] - y[1])], [1.0; 2]);
        booster.training(&loss("multi_squared"), &data).array_derivatives(derivatives).run()
    };
    let model = fit(2.0).unwrap();
    let moves = raw(&model, &x) - model.base_scores()[0];
    assert_close(moves.column(1), &(2.0 * &moves.column(0)), 1e-9, "twice the gradient");
    // The first output's agreement must not hide that the second points uphill.
    assert!(matches!(fit(-0.01), Err(Error::Uphill)));
}

#[test]
fn derivatives_of_another_shape_are_refused() {
    let (x, y) = regression(50, 5);
    let (booster, data) = (rounds(1).build().unwrap(), Dataset::new(&x, &y));
    let error = booster.training(&loss("squared"), &data).array_derivatives(normal).run().unwrap_err();
    assert_mentions(&error.to_string(), &["take 2 scores and 1 label", "a row has 1 score"]);
}
