//! The start, weights, offsets and links.

use lossmith_booster::{Dataset, Features, Model};
use ndarray::{Array1, Array2, Axis, array};

use crate::support::*;

#[test]
fn a_squared_loss_starts_at_the_weighted_mean_and_equals_the_catalogue() {
    let (x, y) = table(500, 1, |signal, random| 100.0 + signal + random.normal());
    let weights = x.column(0).mapv(|x| 1.0 + 3.0 * x);
    let data = Dataset::new(&x, &y).with_weights(&weights);
    let typed = fit_with(rounds(5), "r^2/2", &data);
    assert_close(typed.base_scores(), &[y.dot(&weights) / weights.sum()], 1e-11, "start");
    assert_close(&raw(&typed, &x), &raw(&fit_with(rounds(5), "squared", &data), &x), 1e-9, "catalogue");
}

#[test]
fn weight_zero_is_no_row_and_equal_weights_are_none() {
    let (x, y) = regression(300, 2);
    for text in ["r^2", "abs(r)", "log(cosh(r))"] {
        let kept: Vec<usize> = (0..300).filter(|row| row % 7 > 0).collect();
        let weights = Array1::from_shape_fn(300, |row| f64::from(row % 7 > 0));
        let mut spoiled = y.clone();
        spoiled[0] = f64::NAN;
        let weighted = fit_with(rounds(20), text, &Dataset::new(&x, &spoiled).with_weights(&weights));
        let without =
            fit_with(rounds(20), text, &Dataset::new(x.select(Axis(0), &kept), y.select(Axis(0), &kept)));
        assert_close(&raw(&weighted, &x), &raw(&without, &x), 1e-7, text);

        let shares = fit_with(rounds(20), text, &Dataset::new(&x, &y).with_weights(vec![1.0 / 300.0; 300]));
        assert_close(
            &raw(&shares, &x),
            &raw(&fit_with(rounds(20), text, &Dataset::new(&x, &y)), &x),
            1e-6,
            text,
        );
    }
}

#[test]
fn the_validation_loss_is_weighted() {
    let ((x, y), (x_valid, y_valid)) = (regression(300, 3), regression(100, 4));
    let weights = x_valid.column(1).mapv(|x| (5.0 * x).floor());
    let (data, valid) = (Dataset::new(&x, &y), Dataset::new(&x_valid, &y_valid).with_weights(&weights));
    let model = rounds(10)
        .build()
        .unwrap()
        .training(&loss("abs(r)"), &data)
        .validation("valid", &valid)
        .run()
        .unwrap();
    let expected = (model.predict(&x_valid).unwrap() - &y_valid).abs().dot(&weights) / weights.sum();
    assert_close(
        &[model.history().curves[1].values[9], model.mean_loss(&valid).unwrap()],
        &[expected; 2],
        1e-12,
        "loss",
    );
}

#[test]
fn one_huge_weight_does_not_hide_an_obvious_split() {
    let (x, _) = regression(2000, 5);
    let y = x.column(0).mapv(|x| if x < 0.5 { 0.0 } else { 10.0 });
    for huge in [1e6, 1e8] {
        let weights = Array1::from_shape_fn(2000, |row| if row == 17 { huge } else { 1.0 });
        for text in ["r^2", "abs(r)", "huber"] {
            let model = fit_with(rounds(100), text, &Dataset::new(&x, &y).with_weights(&weights));
            assert!(mean_absolute_error(&model.predict(&x).unwrap(), &y) < 0.1, "{text}, weight {huge}");
        }
    }
}

#[test]
fn a_saved_model_keeps_its_link_and_trains_on() {
    let (x, y) = table(500, 6, |signal, random| f64::from(signal + random.normal() > 0.0));
    let data = Dataset::new(&x, &y);
    let model = fit_with(rounds(10), "predict = sigmoid(f); softplus(f) - y*f", &data);
    let loaded = Model::from_json(model.to_json()).unwrap();
    let probabilities = loaded.predict(&x).unwrap();
    assert_eq!(probabilities, model.predict(&x).unwrap());
    assert_close(
        &probabilities,
        &model.predict_raw(&x).unwrap().mapv(|f| 1.0 / (1.0 + (-f).exp())),
        1e-14,
        "link",
    );
    let longer =
        rounds(10).build().unwrap().training(loaded.loss(), &data).init_model(&loaded).run().unwrap();
    assert!(
        longer.rounds() == 20 && longer.mean_loss(&data).unwrap() < 0.95 * model.mean_loss(&data).unwrap()
    );
}

#[test]
fn double_exposure_gives_exactly_double() {
    let (x, y) = table(500, 7, |signal, random| random.poisson(signal.exp()));
    let exposure = x.column(3).mapv(|x| 0.5 + x);
    let data = Dataset::new(&x, &y).with_column("exposure", &exposure);
    let model = fit_with(rounds(20), "mu = exposure*exp(f); predict = mu; mu - y*log(mu)", &data);
    assert_close(model.base_scores(), &[(y.sum() / exposure.sum()).ln()], 1e-10, "start");
    let predict =
        |exposure: &Array1<f64>| model.predict(Features::from(&x).with_column("exposure", exposure)).unwrap();
    assert_eq!(predict(&(2.0 * &exposure)), 2.0 * predict(&exposure));
    assert_mentions(&model.predict(&x).unwrap_err().to_string(), &["`exposure`"]);
}

#[test]
fn an_offset_is_part_of_the_score_and_is_needed_again() {
    let (x, y) = regression(400, 8);
    let offset = x.column(3).mapv(|x| 50.0 * x);
    for text in ["r^2", "log(cosh(r))"] {
        let model = fit_with(rounds(20), text, &Dataset::new(&x, &(&y + &offset)).with_offset(&offset));
        let plain = fit_with(rounds(20), text, &Dataset::new(&x, &y)).predict(&x).unwrap();
        assert_close(
            &model.predict(Features::from(&x).with_offset(&offset)).unwrap(),
            &(plain + &offset),
            1e-3,
            text,
        );
        assert_mentions(&model.predict(&x).unwrap_err().to_string(), &["offset"]);
    }
}

#[test]
fn a_nearly_absolute_loss_on_a_constant_feature_predicts_the_middle() {
    let x = Array2::ones((3, 1));
    assert_close(
        &fit("sqrt(1 + r^2) - 1", &x, &array![100.0, 300.0, 1000.0]).predict(&x).unwrap(),
        &[300.0; 3],
        1e-2,
        "prediction",
    );
}

#[test]
fn labels_that_are_all_alike_are_predicted() {
    let (x, _) = regression(50, 9);
    for (text, label) in [
        ("squared", 7.0),
        ("absolute", 0.0),
        ("quantile", -3.0),
        ("poisson", 0.0),
        ("gamma", 2.0),
        ("huber", 1e9),
    ] {
        let y = Array1::from_elem(50, label);
        assert_close(&fit(text, &x, &y).predict(&x).unwrap(), &y, 1e-6, text);
    }
}

#[test]
fn many_classes_start_at_their_shares_though_a_sample_lacks_some() {
    const CLASSES: usize = 257;
    let (x, y) = table(3000, 1, |_, random| (CLASSES as f64 * random.uniform()).floor());
    let shares: Vec<f64> =
        (0..CLASSES).map(|class| y.iter().filter(|&&y| y == class as f64).count() as f64 / 3000.0).collect();
    for (name, tolerance) in [("softmax", 1e-10), ("ordinal", 2e-4)] {
        let model = fit_with(rounds(0), name, &Dataset::new(&x, &y));
        assert_close(model.predictor().predict(&(&x).into()).unwrap().row(0), &shares, tolerance, name);
    }
}
