//! Threads, early stopping, stages, callbacks and checkpoints.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use lossmith_booster::{Dataset, Features, LearnerKind, Metric, Model, Params, Stop};
use ndarray::Array1;

use crate::support::*;

#[test]
fn the_model_is_the_same_at_any_number_of_threads() {
    lossmith_base::threads::allow_more_threads_than_cores();
    let (x, y) = table(30_000, 1, |signal, random| (signal + random.normal()).abs().floor().min(4.0));
    let data = Dataset::new(&x, &y)
        .with_column("group", Array1::from_shape_fn(30_000, |row| (row % 3000) as f64).to_vec());
    let cases = [
        ("squared", rounds(6)),
        ("absolute", rounds(6).max_leaves(40).max_depth(0).subsample(0.7).colsample_bynode(0.8)),
        ("adaptive_huber", rounds(4).min_child_samples(30).max_depth(10)),
        ("softmax", rounds(3)),
        ("pairwise", rounds(3)),
        ("poisson", rounds(3).learner(LearnerKind::Linear)),
        ("poisson", Params::default().learner(LearnerKind::Linear)),
    ];
    for (name, params) in cases {
        let json = |threads| fit_with(params.clone().n_jobs(threads), name, &data).to_json();
        let one = json(1);
        assert!([2, 3, 8].into_iter().all(|threads| json(threads) == one), "{name}");
    }
}

#[test]
fn early_stopping_returns_the_best_model() {
    let ((x, y), (x_valid, y_valid)) = (regression(150, 2), regression(500, 3));
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid));
    let booster = rounds(1000).early_stopping_rounds(10).build().unwrap();
    let model = booster.training(&loss("squared"), &data).validation("valid", &valid).run().unwrap();
    let (history, best) = (model.history(), model.history().best_iteration.unwrap());
    let curve = &history.curves[1].values;
    assert_eq!((history.stop, model.rounds(), curve.len()), (Stop::NoImprovement, best + 1, best + 11));
    assert!(curve.iter().all(|&score| score >= curve[best]));
    assert_eq!(model.mean_loss(&valid).unwrap(), curve[best]);
}

#[test]
fn metrics_equal_their_definitions_and_can_decide_the_stop() {
    let (x, y) = table(400, 4, |signal, random| f64::from(signal + random.normal() > 0.0));
    let data = Dataset::new(&x, &y);
    let model = fit_with(rounds(5), "logistic", &data);
    let p = model.predict(&x).unwrap();
    let mean =
        |term: &dyn Fn(f64, f64) -> f64| p.iter().zip(&y).map(|(&p, &y)| term(p, y)).sum::<f64>() / 400.0;
    let won = mean(&|p, y| y * mean(&|q, z| (1.0 - z) * (f64::from(p > q) + f64::from(p == q) / 2.0)));
    let expected = [
        mean(&|p, y| (p - y).powi(2)).sqrt(),
        mean(&|p, y| (p - y).abs()),
        mean(&|p, y| -(y * p + (1.0 - y) * (1.0 - p)).ln()),
        won / (mean(&|_, y| y) * mean(&|_, y| 1.0 - y)),
        mean(&|p, y| f64::from((p > 0.5) == (y == 1.0))),
        mean(&|p, y| (p - y).powi(4)),
    ];
    let metrics = ["rmse", "mae", "logloss", "auc", "accuracy", "(f - y)^4"]
        .map(|name| name.parse::<Metric>().unwrap());
    assert_close(&model.evaluate(&data, &metrics).unwrap(), &expected, 1e-12, "metrics");

    let booster = rounds(30).early_stopping_rounds(5).build().unwrap();
    let model = booster
        .training(&loss("logistic"), &data)
        .validation("again", &data)
        .stopping_metric(Metric::Auc)
        .run()
        .unwrap();
    assert_eq!(model.history().best_score, model.history().curves[2].values.iter().copied().reduce(f64::max));
}

#[test]
fn stages_first_rounds_and_single_rows_agree_with_shorter_fits() {
    let (mut x, y) = table(300, 5, |signal, random| random.poisson(signal.exp()));
    x[[3, 0]] = f64::NAN;
    let (features, data) = (Features::from(&x), Dataset::new(&x, &y));
    let model = fit_with(rounds(6), "poisson", &data);
    for (done, stage) in (1..).zip(model.predictor().stages(&features, false).unwrap()) {
        let shorter = fit_with(rounds(done), "poisson", &data).predictor().predict(&features).unwrap();
        assert_eq!(
            (stage.unwrap(), model.predictor().rounds(done).predict(&features).unwrap()),
            (shorter.clone(), shorter)
        );
    }
    let mut single = model.row_predictor();
    let one_by_one: Array1<f64> =
        x.rows().into_iter().map(|row| single.predict(row.as_slice().unwrap()).unwrap()[0]).collect();
    assert_eq!(one_by_one, model.predict(&x).unwrap());
}

#[test]
fn a_resumed_fit_gives_the_model_of_an_unbroken_one() {
    let ((x, y), (x_valid, y_valid)) = (
        table(12_000, 6, |signal, random| random.poisson(signal.exp())),
        table(300, 7, |s, r| r.poisson(s.exp())),
    );
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid));
    let params = rounds(12).early_stopping_rounds(4).subsample(0.9);
    let cases = [
        ("absolute", params.clone()),
        ("adaptive_huber", params.clone()),
        ("normal", params.clone()),
        ("zero_inflated_poisson", params.clone()),
        ("scale = learn(1.0); log(cosh((f - y)/scale)) + log(scale)", params.clone()),
        ("poisson", params.learner(LearnerKind::Linear)),
    ];
    for (text, params) in cases {
        let (booster, loss, flag) = (params.build().unwrap(), loss(text), AtomicBool::new(false));
        let training = || booster.training(&loss, &data).validation("valid", &valid);
        let raise = |round: &lossmith_booster::Round| {
            flag.store(round.done() == 4, Ordering::Relaxed);
            ControlFlow::Continue(())
        };
        let checkpoint =
            Model::from_json(training().interrupt(&flag).on_round(raise).run().unwrap().to_json()).unwrap();
        assert_eq!((checkpoint.rounds(), checkpoint.history().stop), (4, Stop::Interrupted));
        assert!(
            training().resume(&checkpoint).run().unwrap().to_json() == training().run().unwrap().to_json(),
            "{text}"
        );
        let other = booster.training(&loss, &valid).validation("valid", &valid).resume(&checkpoint).run();
        assert_mentions(&other.unwrap_err().to_string(), &["other data"]);
    }
}

#[test]
fn a_callback_can_stop_the_fit() {
    let (x, y) = regression(100, 8);
    let stop_at_three = |round: &lossmith_booster::Round| {
        if round.done() == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let booster = Params::default().n_estimators(100).build().unwrap();
    let model =
        booster.training(&loss("squared"), &Dataset::new(&x, &y)).on_round(stop_at_three).run().unwrap();
    assert_eq!((model.rounds(), model.history().stop), (3, Stop::Callback));
}
