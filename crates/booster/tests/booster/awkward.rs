//! Losses whose best constant, or whose lowest point, is not where training should be.

use lossmith_booster::{Column, Dataset, Metric};
use ndarray::Array1;

use crate::support::*;

/// The loss on new rows of a model trained on it, and of one trained on `proxy`.
fn against_proxy(text: &str, proxy: &str, label: impl Fn(f64, &mut Random) -> f64) -> [f64; 2] {
    let ((x, y), (x_new, y_new)) = (table(2000, 1, &label), table(2000, 2, &label));
    let measure = [Metric::Formula(loss(text))];
    [text, proxy].map(|text| fit(text, &x, &y).evaluate(&Dataset::new(&x_new, &y_new), &measure).unwrap()[0])
}

#[test]
fn a_ratio_stays_on_the_labels_side_of_its_pole() {
    for text in ["abs(r)/f", "max(f/y, y/f) - 1", "abs(r)/(f + y)", "r^2/f", "y/f + f/y - 2"] {
        let [own, proxy] = against_proxy(text, "absolute", |signal, random| {
            2e5 * (0.5 * signal + 0.2 * random.normal()).exp()
        });
        assert!(own > 0.0 && own < 1.1 * proxy, "{text}: {own}, against {proxy}");
    }
}

#[test]
fn a_loss_that_is_narrow_against_the_labels_still_learns() {
    let [own, proxy] =
        against_proxy("log(1 + r^2)", "absolute", |signal, random| 1e5 * (signal + 0.3 * random.normal()));
    assert!(own < proxy + 0.1, "{own}, against {proxy}");
    let [own, proxy] =
        against_proxy("min(r^2, 0.8)", "absolute", |signal, random| (signal + 0.3 * random.normal()).round());
    assert!(own < 1.1 * proxy, "{own}, against {proxy}");
}

#[test]
fn a_circular_loss_keeps_its_scores_near_the_circle() {
    let angle = |signal: f64, random: &mut Random| {
        (2.0 * signal + 0.2 * random.normal()).rem_euclid(std::f64::consts::TAU)
    };
    let (x, y) = table(2000, 3, angle);
    let model = fit("1 - cos(r)", &x, &y);
    assert!(raw(&model, &x).iter().all(|score| score.abs() < 30.0) && training_curve(&model)[99] < 0.4);
}

#[test]
fn a_bounded_loss_does_not_start_on_its_plateau() {
    let (x, y) = table(2000, 4, |signal, random| signal + 0.3 + 0.3 * random.normal());
    for (text, share_of_loss) in [("-tanh(f)*y", 1.0), ("-sigmoid(f)*y", 0.0), ("-clip(f, 0, 1)*y", 0.0)] {
        let ideal = y.mapv(|y| if y > 0.0 { y } else { -share_of_loss * y }).mean().unwrap();
        assert!(-training_curve(&fit(text, &x, &y))[99] > 0.93 * ideal, "{text}");
    }
}

#[test]
fn a_trimmed_loss_starts_among_the_labels() {
    let (x, y) = table(2000, 5, |signal, random| 100.0 * (signal + 0.3 * random.normal()).exp());
    let model = fit("s = r^2; where(s < quantile(s, 0.9), s, 0)", &x, &y);
    assert!((50.0..200.0).contains(&model.base_scores()[0]), "{:?}", model.base_scores());
}

#[test]
fn strongly_correlated_outputs_start_at_least_squares() {
    let (x, noise) = regression(500, 6);
    let dose = x.column(3).mapv(|x| 100.0 + x);
    let y = 3.0 * &dose + noise;
    let centred = &dose - dose.mean().unwrap();
    let slope = centred.dot(&y) / centred.dot(&centred);
    let model =
        fit_with(rounds(0), "(f[0] + f[1]*dose - y)^2", &Dataset::new(&x, &y).with_column("dose", &dose));
    assert_close(
        model.base_scores(),
        &[y.mean().unwrap() - slope * dose.mean().unwrap(), slope],
        1e-3,
        "start",
    );
    let from_saddle = fit("(f[0]*f[1] - y)^2", &x, &regression(500, 6).1);
    assert!(training_curve(&from_saddle)[99] < 0.6 * training_curve(&from_saddle)[0]);
}

#[test]
fn a_spread_does_not_collapse_on_a_small_table() {
    let ((x, y), (x_new, y_new)) = (regression(1500, 7), regression(1500, 8));
    for text in ["normal", "log(f[1]) + ((y - f[0])/f[1])^2/2 + 0.919"] {
        let found = fit(text, &x, &y).mean_loss(&Dataset::new(&x_new, &y_new)).unwrap();
        assert!(found < 0.6, "{text}: {found}, where the truth has 0.21 and the start 1.4");
    }
}

#[test]
fn training_goes_on_along_a_kink_that_all_rows_share() {
    let (x, y) = regression(1500, 9);
    let (flags, side) = (y.mapv(|y| f64::from(y > 0.0)), x.column(0).mapv(|x| f64::from(x > 0.5)));
    let fair = "p = sigmoid(f); softplus(f) - y*f + abs(mean(p*side)/mean(side) - mean(p))*3";
    for (text, labels, most) in [(fair, &flags, 0.6), ("abs(r) + 5*abs(mean(r))", &y, 0.5)] {
        let model = fit_with(rounds(100), text, &Dataset::new(&x, labels).with_column("side", &side));
        assert_never_rises(&model, text);
        assert!(training_curve(&model)[99] < most, "{text}: {}", training_curve(&model)[99]);
    }
}

#[test]
fn a_sum_over_rows_does_not_stall_a_loss_with_corners() {
    let (x, y) = table(2000, 11, |signal, random| 100.0 * (signal + 0.1 * random.normal()).exp());
    let error = |text| mean_absolute_error(&fit(text, &x, &y).predict(&x).unwrap(), &y);
    for text in ["sum(abs(r))/sum(y)", "abs(r)/mean(y)", "1 - mean(1 - abs(r))"] {
        assert!(error(text) < 1.05 * error("abs(r)"), "{text}: {}, against {}", error(text), error("abs(r)"));
    }
    for text in ["abs(r) + 0.01*mean(r)^2", "sqrt(mean(abs(r)))"] {
        assert!(error(text) < 1.1 * error("abs(r)"), "{text}: {}, against {}", error(text), error("abs(r)"));
    }
}

#[test]
fn a_scale_without_a_log_link_does_not_vanish_on_new_rows() {
    let (x, y) = table(1500, 5, |signal, random| 1e5 * (signal + 0.3 * signal.exp() * random.normal()));
    let model = fit("s = softplus(f[1]); abs(y - f[0])/s + log(s)", &x, &y);
    let least =
        model.predictor().raw(&(&x).into()).unwrap().column(1).fold(f64::INFINITY, |least, &f| f.min(least));
    assert_eq!(model.bounds(1), (least, f64::INFINITY));
    assert_eq!(fit("abs(y - f[0])*exp(-f[1]) + f[1]", &x, &y).bounds(1).0, f64::NEG_INFINITY);
}

#[test]
fn two_classes_under_a_regression_loss_or_one_for_signs() {
    let (x, y) = regression(400, 10);
    let data =
        Dataset::new(&x, Column::from_text(y.iter().map(|&y| Some(if y > 0.0 { "yes" } else { "no" }))));
    let model = fit_with(rounds(50), "squared", &data);
    assert!(model.evaluate(&data, &[Metric::Accuracy]).unwrap()[0] > 0.95);
    let scores: Array1<f64> = model.predict_raw(&x).unwrap();
    assert_eq!(model.predict(&x).unwrap(), scores.mapv(|score| score.clamp(0.0, 1.0)));
    assert_mentions(&refusal("log(1 + exp(-y*f))", &data), &["y = 0", "2*y - 1"]);
}
