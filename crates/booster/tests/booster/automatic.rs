//! Fits that choose their own settings.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use lossmith_booster::{
    Column, Dataset, Error, Features, Metric, Model, Monotone, Params, Splitting, Step, Stop, Term,
};
use ndarray::{Array1, Array2};

use crate::support::{
    Random, assert_close, fit_with, loss, regression, rounds, signal, table, training_curve,
};

fn automatic() -> Params {
    Params::default()
}

fn rmse(predictions: &Array1<f64>, truth: impl Iterator<Item = f64>) -> f64 {
    (predictions.iter().zip(truth).map(|(found, truth)| (found - truth).powi(2)).sum::<f64>()
        / predictions.len() as f64)
        .sqrt()
}

fn depth(term: &Term) -> usize {
    let nodes = term.as_tree().unwrap().nodes();
    let mut depths = vec![0; nodes.len()];
    for (at, branch) in nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.branch.as_ref()?))) {
        (depths[branch.left], depths[branch.left + 1]) = (depths[at] + 1, depths[at] + 1);
    }
    depths.into_iter().max().unwrap()
}

#[test]
fn it_comes_nearer_the_truth_than_a_plain_fit_under_any_loss() {
    let ((x, y), (x_new, _)) =
        (table(1000, 1, |signal, random| signal + random.normal()), regression(3000, 2));
    for name in ["squared", "absolute", "log(cosh(r))"] {
        let error = |params| {
            let predictions = fit_with(params, name, &Dataset::new(&x, &y)).predict(&x_new).unwrap();
            rmse(&predictions, x_new.rows().into_iter().map(signal))
        };
        let (own, plain) = (error(automatic()), error(rounds(100)));
        assert!(own < 0.9 * plain, "{name}: {own} against {plain}");
    }
}

#[test]
fn a_linear_start_finds_a_sum_of_correlated_numbers_and_the_effects_of_many_levels() {
    let mut random = Random(3);
    let (rows, effects) = (2000, Array1::from_shape_simple_fn(150, || random.normal()));
    let common = Array1::from_shape_simple_fn(rows, || random.normal());
    let x = Array2::from_shape_fn((rows, 6), |(row, _)| common[row] + 0.3 * random.normal());
    let truth = Array1::from_shape_fn(rows, |row| {
        x.row(row).iter().zip([5.0, -5.0, 4.0, -4.0, 3.0, -3.0]).map(|(x, slope)| x * slope).sum::<f64>()
            + effects[row % 150]
    });
    let y = truth.mapv(|truth| truth + 0.5 * random.normal());
    let mut columns: Vec<Column> = x.columns().into_iter().map(Column::from).collect();
    columns.push(Column::from_text((0..rows).map(|row| Some(format!("shop {}", row % 150)))));
    let all = Dataset::new(Features::from_columns(rows, columns), &y);
    let (train, test) =
        (all.take(&Vec::from_iter(0..1500)).unwrap(), all.take(&Vec::from_iter(1500..rows)).unwrap());

    let model = fit_with(automatic(), "squared", &train);
    assert!(model.settings().unwrap().variants[0].linear_start);
    // The noise in the means of ten rows alone is 0.16.
    let error = rmse(&model.predict(test.features()).unwrap(), truth.iter().skip(1500).copied());
    assert!(error < 0.25, "{error}");
    let sums = model.shap_values(test.features()).unwrap().sum_axis(ndarray::Axis(1));
    assert_close(&sums.to_vec(), &model.predict(test.features()).unwrap().to_vec(), 1e-9, "SHAP");
}

#[test]
fn the_model_is_the_same_on_any_threads_and_with_a_callback() {
    lossmith_base::threads::allow_more_threads_than_cores();
    let (x, y) = regression(400, 4);
    let data = Dataset::new(&x, &y);
    let one = fit_with(automatic().n_jobs(1), "huber", &data).to_json();
    assert_eq!(one, fit_with(automatic().n_jobs(3), "huber", &data).to_json());
    let mut seen = Vec::new();
    let watch = |round: &lossmith_booster::Round| {
        seen.push((round.done(), round.total()));
        ControlFlow::Continue(())
    };
    let booster = automatic().build().unwrap();
    assert_eq!(one, booster.training(&loss("huber"), &data).on_round(watch).run().unwrap().to_json());
    assert!(seen.iter().zip(1..).all(|(&(done, total), expected)| done == expected && done <= total));
    assert_eq!(seen.last(), Some(&(seen.len(), seen.len())));
}

#[test]
fn a_checkpoint_of_any_round_predicts_and_resumes_to_the_same_model() {
    let (x, y) = table(300, 5, |signal, random| signal + random.normal());
    let (data, booster, loss) = (Dataset::new(&x, &y), automatic().build().unwrap(), loss("quantile"));
    let mut checkpoints = Vec::new();
    let keep = |round: &lossmith_booster::Round| {
        if [1, 4, 15].contains(&round.done()) || round.done() + 3 == round.total() {
            checkpoints.push(Model::from_json(round.checkpoint().unwrap().to_json()).unwrap());
        }
        ControlFlow::Continue(())
    };
    let whole = booster.training(&loss, &data).on_round(keep).run().unwrap();
    let flag = AtomicBool::new(false);
    let raise = |round: &lossmith_booster::Round| {
        flag.store(round.done() == 10, Ordering::Relaxed);
        ControlFlow::Continue(())
    };
    checkpoints.push(booster.training(&loss, &data).interrupt(&flag).on_round(raise).run().unwrap());
    assert_eq!(checkpoints.len(), 5);
    for checkpoint in &checkpoints {
        assert!(checkpoint.is_checkpoint() && checkpoint.predict(&x).is_ok());
        let mut first = None;
        let note = |round: &lossmith_booster::Round| {
            first.get_or_insert(round.done());
            ControlFlow::Continue(())
        };
        let resumed = booster.training(&loss, &data).resume(checkpoint).on_round(note).run().unwrap();
        assert_eq!((resumed.to_json(), resumed.out_of_fold()), (whole.to_json(), whole.out_of_fold()));
        assert!(first > Some(1), "the fit began again");
    }
    let other = y.mapv(|y| y + 1.0);
    let refused = booster.training(&loss, &Dataset::new(&x, &other)).resume(&checkpoints[2]).run();
    assert!(matches!(refused, Err(Error::Checkpoint(_))));
}

#[test]
fn held_out_predictions_have_not_seen_their_rows_or_groups() {
    // Each group has a value of its own and a label of its own, which nothing else tells.
    let mut random = Random(6);
    let draws = Array2::from_shape_simple_fn((100, 2), || random.normal());
    let x = Array2::from_shape_fn((800, 1), |(row, _)| draws[[row / 8, 0]]);
    let (y, group) = (
        Array1::from_shape_fn(800, |row| draws[[row / 8, 1]]),
        Vec::from_iter((0..800).map(|row| f64::from(row / 8))),
    );
    let error = |data: &Dataset| {
        let model = fit_with(automatic(), "squared", data);
        rmse(&model.out_of_fold().unwrap().column(0).to_owned(), y.iter().copied()) / y.std(0.0)
    };
    assert!(error(&Dataset::new(&x, &y)) < 0.3);
    assert!(error(&Dataset::new(&x, &y).with_column("group", group)) > 0.95);
}

#[test]
fn forward_in_time_the_latest_rows_judge_and_are_then_learned_from() {
    let mut random = Random(7);
    let x = Array2::from_shape_fn(
        (1000, 2),
        |(row, column)| if column == 0 { row as f64 } else { random.uniform() },
    );
    let y =
        Array1::from_shape_fn(1000, |row| 3.0 * f64::from(x[[row, 1]] > 0.5) + 5.0 * f64::from(row >= 950));
    let model = fit_with(automatic().split(Splitting::Time(None)), "squared", &Dataset::new(&x, &y));
    let held_out = model.out_of_fold().unwrap().column(0);
    assert!(held_out.iter().enumerate().all(|(row, value)| value.is_nan() == (row < 600)));
    assert!(y[990] - held_out[990] > 4.0 && (y[990] - model.predict(&x).unwrap()[990]).abs() < 1.0);
}

#[test]
fn a_validation_set_takes_the_place_of_folds_and_has_the_model_s_curves() {
    let ((x, y), (x_valid, y_valid)) = (regression(500, 8), regression(300, 9));
    let (data, valid, booster) =
        (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid), automatic().build().unwrap());
    let model = booster
        .training(&loss("squared"), &data)
        .validation("valid", &valid)
        .metric(Metric::Mae)
        .run()
        .unwrap();
    let settings = model.settings().unwrap();
    assert_eq!((settings.judged_on.as_str(), settings.refitted), ("valid", false));
    assert_close(&[settings.held_out_score], &[model.mean_loss(&valid).unwrap()], 1e-12, "score");
    for rounds in [1, 20, model.rounds()] {
        let predictor = model.predictor().rounds(rounds);
        let mut expected = predictor.evaluate(&data, &[Metric::Loss]).unwrap();
        expected.extend(predictor.evaluate(&valid, &[Metric::Loss, Metric::Mae]).unwrap());
        let found: Vec<f64> = model.history().curves.iter().map(|curve| curve.values[rounds - 1]).collect();
        assert_close(&found, &expected, 1e-12, "curves");
    }
}

#[test]
fn what_the_caller_sets_is_kept() {
    let (x, y) = regression(400, 10);
    let data = Dataset::new(&x, &y);
    let model = fit_with(automatic().max_depth(2).learning_rate(0.3), "squared", &data);
    assert_eq!(model.terms().iter().map(depth).max(), Some(2));
    assert!(model.settings().unwrap().variants.iter().all(|variant| variant.learning_rate == 0.3));

    let model =
        fit_with(automatic().monotone_constraints(Monotone::ByPosition(vec![0, 1, 0, 0])), "squared", &data);
    let along =
        Array2::from_shape_fn((200, 4), |(row, column)| if column == 1 { row as f64 / 200.0 } else { 0.4 });
    assert!(model.predict(&along).unwrap().iter().is_sorted());

    for plain in [automatic().step(Step::Newton), rounds(100)] {
        let model = fit_with(plain, "squared", &data);
        assert_eq!(
            (model.rounds(), model.settings(), model.history().params.max_depth),
            (100, None, Some(6))
        );
    }
}

#[test]
fn it_goes_on_from_an_earlier_model_with_weights_and_an_offset() {
    let (x, y) = table(600, 11, |signal, random| random.poisson(signal.exp()));
    let weights = Vec::from_iter((0..600).map(|row| f64::from(row % 3)));
    let data = Dataset::new(&x, &y).with_weights(weights).with_offset(vec![0.5; 600]);
    let (first, booster) = (fit_with(rounds(3), "poisson", &data), automatic().build().unwrap());
    let model = booster.training(None, &data).init_model(&first).run().unwrap();
    assert_eq!((&model.terms()[..3], model.base_scores()), (first.terms(), first.base_scores()));
    let last = training_curve(&model)[model.rounds() - 4];
    assert_close(&[model.mean_loss(&data).unwrap()], &[last], 1e-12, "loss");
    assert!(last < first.mean_loss(&data).unwrap());
    assert!(model.out_of_fold().is_none(), "the earlier model has seen the held-out rows");
    let model = fit_with(automatic(), "poisson", &data);
    assert!(
        model.out_of_fold().unwrap().iter().enumerate().all(|(row, value)| value.is_nan() == (row % 3 == 0))
    );
}

#[test]
fn few_rows_and_a_class_of_one_row_still_fit() {
    for rows in [2, 5, 16, 17, 40] {
        let x = Array2::from_shape_fn((rows, 1), |(row, _)| row as f64);
        let y = x.column(0).to_owned();
        assert!(
            fit_with(automatic(), "squared", &Dataset::new(&x, &y)).mean_loss(&Dataset::new(&x, &y)).unwrap()
                <= y.var(0.0)
        );
        for (name, classes) in [("logistic", 1), ("softmax", 2)] {
            let labels =
                Array1::from_shape_fn(rows, |row| if row == 1 { classes } else { row % classes } as f64);
            let model = fit_with(automatic(), name, &Dataset::new(&x, &labels));
            assert!(model.mean_loss(&Dataset::new(&x, &labels)).unwrap().is_finite());
        }
    }
}

#[test]
fn a_time_limit_or_a_callback_gives_the_best_model_so_far() {
    let (x, y) = regression(500, 12);
    let (data, booster) = (Dataset::new(&x, &y), automatic().build().unwrap());
    let hurried = fit_with(automatic().time_limit(1e-9), "squared", &data);
    let stop = |round: &lossmith_booster::Round| {
        if round.done() == 10 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let stopped = booster.training(&loss("squared"), &data).on_round(stop).run().unwrap();
    assert_eq!([&hurried, &stopped].map(|model| model.history().stop), [Stop::TimeLimit, Stop::Callback]);
    let losses = [stopped, hurried, fit_with(rounds(0), "squared", &data)]
        .map(|model| model.mean_loss(&data).unwrap());
    assert!(losses.is_sorted_by(|a, b| a < b), "{losses:?}");
    let refused = rounds(5).time_limit(1.0).build().unwrap().fit(&loss("squared"), &data);
    assert!(matches!(refused, Err(Error::Parameter { .. })));
}

#[test]
fn cross_validation_scores_whole_automatic_fits() {
    let (x, y) = regression(200, 13);
    let (data, booster, losses) = (Dataset::new(&x, &y), automatic().build().unwrap(), [loss("squared")]);
    let result = booster.cross_validation(&losses, &data).folds(2).run().unwrap().remove(0);
    let by_hand = Splitting::Shuffled.folds(&data, 2, 0).unwrap().into_iter().map(|fold| {
        let model = booster.fit(&losses[0], &data.take(&fold.train).unwrap()).unwrap();
        model.mean_loss(&data.take(&fold.test).unwrap()).unwrap()
    });
    assert_eq!(result.scores[0].folds(), by_hand.collect::<Vec<_>>());
}

#[test]
fn forward_in_time_a_fit_that_is_stopped_late_has_learned_from_the_latest_rows() {
    let mut random = Random(14);
    let x = Array2::from_shape_fn((1000, 1), |(row, _)| row as f64);
    let y = x.column(0).mapv(|time| time / 100.0 + 0.1 * random.normal());
    let stop = |round: &lossmith_booster::Round| {
        if round.done() + 2 == round.total() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let booster = automatic().split(Splitting::Time(None)).build().unwrap();
    let model = booster.training(&loss("squared"), &Dataset::new(&x, &y)).on_round(stop).run().unwrap();
    assert_eq!(model.history().stop, Stop::Callback);
    assert!((model.predict(&x).unwrap()[990] - 9.9).abs() < 0.2);
}

#[test]
fn effects_that_cancel_are_not_important() {
    let mut random = Random(15);
    let mut x = Array2::from_shape_simple_fn((1500, 3), || random.normal());
    x.rows_mut().into_iter().for_each(|mut row| row[1] = row[0] + 0.1 * row[1]);
    // The last feature explains four fifths of the variance.
    let y: Array1<f64> = x
        .rows()
        .into_iter()
        .map(|row| 10.0 * (row[0] - row[1]) + 2.0 * row[2] + 0.3 * random.normal())
        .collect();
    let model = fit_with(automatic(), "squared", &Dataset::new(&x, &y));
    let gains = model.importance(lossmith_booster::Importance::Gain);
    assert!(model.settings().unwrap().variants[0].linear_start);
    assert!((gains[2] / gains.iter().sum::<f64>() - 0.8).abs() < 0.1, "{gains:?}");
}

#[test]
fn rows_that_cannot_judge_do_not() {
    let (x, y) = regression(200, 16);
    let (data, booster) = (Dataset::new(&x, &y), automatic().build().unwrap());
    let model = booster.training(&loss("squared"), &data).validation("itself", &data).run().unwrap();
    assert_eq!(model.settings().unwrap().judged_on, "4 shuffled folds");

    let one_heavy =
        data.clone().with_weights(Vec::from_iter((0..200).map(|row| if row == 0 { 1e4 } else { 1.0 })));
    assert_eq!(fit_with(automatic(), "squared", &one_heavy).settings(), None);
    let one_group = data.clone().with_column("group", vec![1.0; 200]);
    assert_eq!(fit_with(automatic().split(Splitting::Grouped), "squared", &one_group).settings(), None);

    let three = Array1::from_shape_fn(200, |row| f64::from(row < 3));
    let (data, booster) = (Dataset::new(&x, &three), automatic().early_stopping_rounds(5).build().unwrap());
    let model = booster.training(&loss("logistic"), &data).stopping_metric(Metric::Auc).run().unwrap();
    assert_eq!(model.settings().unwrap().judged_on, "3 stratified folds");
}

#[test]
fn a_fit_after_an_earlier_model_resumes_with_the_constants_that_it_began_with() {
    let (x, y) = table(300, 17, |signal, random| {
        let mean = (signal + random.normal()).exp();
        random.poisson(mean)
    });
    let (data, loss) = (Dataset::new(&x, &y), loss("negative_binomial"));
    let first = fit_with(rounds(3), "negative_binomial", &data);
    for booster in [automatic(), rounds(20)].map(|params| params.build().unwrap()) {
        let mut checkpoint = None;
        let keep = |round: &lossmith_booster::Round| {
            checkpoint = checkpoint.take().or((round.done() == 9).then(|| round.checkpoint().unwrap()));
            ControlFlow::Continue(())
        };
        let whole = booster.training(&loss, &data).init_model(&first).on_round(keep).run().unwrap();
        let resumed = booster.training(&loss, &data).resume(&checkpoint.unwrap()).run().unwrap();
        assert_eq!(resumed.terms(), whole.terms());
    }
}

#[test]
fn one_freak_row_does_not_choose_the_settings() {
    let label = |signal: f64, random: &mut Random| (signal / 2.0 + 0.2 * random.normal()).exp();
    let ((x, mut y), (x_new, y_new)) = (table(2000, 18, label), table(2000, 19, label));
    let error = |y: &Array1<f64>| {
        let found = fit_with(automatic(), "mape", &Dataset::new(&x, y)).predict(&x_new).unwrap();
        (found / &y_new - 1.0).abs().mean().unwrap()
    };
    let clean = error(&y);
    for tiny in [1e-3, 1e-6] {
        y[7] = tiny;
        let found = error(&y);
        assert!(found < 1.1 * clean, "{found} with a label of {tiny}, and {clean} without");
    }
}
