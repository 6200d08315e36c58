//! Losses whose Hessian is zero, negative, vanishing or spiking, in any units.

use lossmith_booster::{Dataset, Params};
use ndarray::{Array1, Array2};

use crate::support::*;

/// The mean distance from the noise-free labels, on new rows.
fn distance_from_truth(text: &str, label: impl Fn(f64, f64) -> f64) -> f64 {
    let (x, y) = table(3000, 1, |signal, random| label(signal, random.normal()));
    let (x_new, truth) = table(1000, 2, |signal, _| label(signal, 0.0));
    let model = fit(text, &x, &y);
    assert_never_rises(&model, text);
    mean_absolute_error(&model.predict(&x_new).unwrap(), &truth)
}

#[test]
fn awkward_losses_learn_about_as_well_as_the_squared_one() {
    let label = |signal: f64, noise: f64| 100.0 + 10.0 * signal + 3.0 * noise;
    let squared = distance_from_truth("r^2", label);
    let awkward = [
        "abs(r)",
        "abs(r)/y",
        "sqrt(r^2)",
        "abs(r)^1.3",
        "log(1 + (r/5)^2)",
        "tukey_c = 15; where(abs(r) < tukey_c, 1 - (1 - (r/tukey_c)^2)^3, 1)",
        "abs(r)/(abs(f) + abs(y))",
        "max(abs(r) - 1, 0)",
        "1 - exp(-(r/8)^2)",
        "cosh(r/3)",
        "log(f) + y/f",
        "adaptive_huber",
    ];
    for text in awkward {
        let distance = distance_from_truth(text, label);
        assert!(distance < 1.2 * squared, "{text}: {distance}, against {squared}");
    }
    // Even at its optimum, the fourth power has 1.29 times the error of the square.
    assert!(distance_from_truth("r^4", label) < 1.29 * squared);
}

#[test]
fn losses_that_are_far_from_convex_never_rise() {
    let (x, y) = table(1000, 3, |signal, random| 3.0 * signal + 0.3 * random.normal() / random.uniform());
    for text in ["log(1 + r^2)", "tukey", "sqrt(abs(r))", "min(r^2, 4)", "r^2/100 - cos(r)"] {
        for rate in [0.1, 1.0, 1.9] {
            let model = fit_with(rounds(40).learning_rate(rate), text, &Dataset::new(&x, &y));
            assert_never_rises(&model, text);
            let start =
                fit_with(rounds(0), text, &Dataset::new(&x, &y)).mean_loss(&Dataset::new(&x, &y)).unwrap();
            assert!(training_curve(&model)[39] < start - 0.3, "{text} at rate {rate}");
        }
    }
}

#[test]
fn the_scale_and_level_of_a_loss_do_not_matter() {
    for rows in [600, 12_000] {
        let (x, y) = regression(rows, 4);
        for text in ["r^2", "abs(r)", "log(1 + r^2)", "exp(f) - exp(y)*f"] {
            let predict = |text: &str| raw(&fit_with(rounds(15), text, &Dataset::new(&x, &y)), &x);
            let plain = predict(text);
            for changed in [format!("1e6*({text})"), format!("1e-6*({text})"), format!("{text} + 100")] {
                assert_close(&predict(&changed), &plain, 1e-5, &changed);
            }
        }
    }
}

#[test]
fn predictions_scale_and_shift_with_the_labels() {
    for rows in [600, 601] {
        let (x, y) = regression(rows, 5);
        // Labels that 1e9 can be added to exactly.
        let y = y.mapv(|y| (y * 4096.0).round() / 4096.0);
        for text in ["r^2", "abs(r)"] {
            let predict =
                |y: Array1<f64>| fit_with(rounds(15), text, &Dataset::new(&x, &y)).predict(&x).unwrap();
            let plain = predict(y.clone());
            for factor in [1e9, 1e-9, 1e60, 1e-60] {
                assert_close(
                    &(predict(&y * factor) / factor),
                    &plain,
                    1e-6,
                    &format!("{text}, times {factor}"),
                );
            }
            assert_close(&(predict(&y + 1e9) - 1e9), &plain, 1e-3, &format!("{text}, shifted"));
        }
    }
}

#[test]
fn a_squared_log_loss_in_dollars_matches_a_squared_loss_on_logs_and_stays_in_its_domain() {
    let dollars = |signal: f64, random: &mut Random| 2e5 * (signal + 0.3 * random.normal()).exp();
    let ((x, y), (x_new, y_new)) = (table(4000, 6, dollars), table(4000, 7, dollars));
    let direct = fit("(log1p(f) - log1p(y))^2", &x, &y);
    let on_logs = fit("r^2", &x, &y.mapv(f64::ln_1p)).predict(&x_new).unwrap();
    let expected = (on_logs - y_new.mapv(f64::ln_1p)).pow2().mean().unwrap();
    let found = direct.mean_loss(&Dataset::new(&x_new, &y_new)).unwrap();
    assert!(found < 1.05 * expected, "{found}, against {expected}");
    assert!(direct.bounds(0).0 > -1.0 && direct.bounds(0).1 == f64::INFINITY);
}

#[test]
fn an_unseen_combination_of_features_stays_in_the_domain() {
    // Each flag alone takes off 60, and no training row has both.
    let x = Array2::from_shape_fn((300, 2), |(row, flag)| f64::from(row % 3 == flag));
    let y = Array1::from_shape_fn(300, |row| if row % 3 == 2 { 100.0 } else { 40.0 });
    for text in ["(log(f) - log(y))^2", "f - y*log(f)", "(sqrt(f) - sqrt(y))^2"] {
        let model = fit_with(Params::default().max_depth(1).n_estimators(300), text, &Dataset::new(&x, &y));
        assert!(model.predict(Array2::<f64>::ones((1, 2))).unwrap()[0] > 0.0, "{text}");
        assert_close(&model.predict(&x).unwrap(), &y, 5.0, text);
    }
}

#[test]
fn the_one_region_with_labels_other_than_zero_is_found() {
    let (x, noise) = table(2000, 8, |_, random| random.uniform());
    let y = Array1::from_shape_fn(2000, |row| if x[[row, 1]] > 0.8 { 50.0 + 10.0 * noise[row] } else { 0.0 });
    for text in [
        "abs(r)",
        "sqrt(r^2)",
        "max(0.7*(y - f), 0.3*(f - y))",
        "max(0.3*(y - f), 0.7*(f - y))",
        "max(0.9*(y - f), 0.1*(f - y))",
    ] {
        let error = mean_absolute_error(&fit(text, &x, &y).predict(&x).unwrap(), &y);
        assert!(error < 1.3, "{text}: {error}, where always 0 gives 11");
    }
}

#[test]
fn early_stopping_is_not_fooled_by_a_shrinking_statistic() {
    let noise = |_, random: &mut Random| random.normal();
    let ((x, y), (x_valid, y_valid)) = (table(400, 9, noise), table(2000, 10, noise));
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid));
    let booster = rounds(300).early_stopping_rounds(20).build().unwrap();
    let model = booster.training(&loss("adaptive_huber"), &data).validation("valid", &valid).run().unwrap();
    assert!(model.rounds() < 10, "pure noise was fitted for {} rounds", model.rounds());
    assert_close(&[model.mean_loss(&valid).unwrap()], &model.history().best_score, 1e-12, "best score");
}
