//! Losses and labels on which plain Newton steps stop far short: uneven curvature, caps, jumps and ties.

use lossmith_booster::{Dataset, Features};
use lossmith_losses::Loss;
use ndarray::Array1;

use crate::support::*;

/// On new rows, the share of the way from the best constant to the `known` scores that a default fit falls short.
fn regret(text: &str, label: impl Fn(f64, &mut Random) -> f64, known: impl Fn(f64) -> f64) -> f64 {
    let ((x, y), (x_new, y_new)) = (table(4000, 1, &label), table(4000, 2, &label));
    let known: Vec<f64> = x_new.rows().into_iter().map(|row| known(signal(row))).collect();
    let cost = |scores: &[f64]| mean_loss_at(text, scores, &y_new);
    let [constant, fitted] = [0, 100].map(|count| {
        cost(&fit_with(rounds(count), text, &Dataset::new(&x, &y)).predict_raw(&x_new).unwrap().to_vec())
    });
    (fitted - cost(&known)) / (constant - cost(&known))
}

#[track_caller]
fn assert_below(found: f64, most: f64, what: &str) {
    assert!(found < most, "{what}: {found}");
}

#[test]
fn rows_of_low_curvature_are_fitted() {
    let wide = |signal: f64, random: &mut Random| (8.0 + 2.0 * signal + 0.2 * random.normal()).exp();
    for text in ["squared_log", "(r/y)^2", "mape"] {
        assert_below(regret(text, wide, |signal| (8.0 + 2.0 * signal).exp()), 0.08, text);
    }
}

#[test]
fn one_tiny_label_does_not_hold_a_relative_error_still() {
    let (x, mut y) = table(2000, 3, |signal, random| (signal / 2.0 + 0.2 * random.normal()).exp());
    y[7] = 1e-6;
    assert_below(training_curve(&fit("mape", &x, &y))[99], 0.2, "mape, where the noise is 0.16");
}

#[test]
fn small_counts_beside_huge_ones_are_fitted() {
    let (mut x, small) = table(3000, 4, |signal, random| random.poisson(signal.exp()));
    x.column_mut(3).mapv_inplace(f64::round);
    let y = Array1::from_shape_fn(3000, |row| if x[[row, 3]] > 0.0 { 1e5 } else { small[row] });
    let model = fit_with(rounds(300), "poisson", &Dataset::new(&x, &y));
    assert_below(training_curve(&model)[299], 0.35, "half the deviance, where the noise is 0.27");
}

#[test]
fn caps_and_jumps_are_trained_on() {
    let label = |signal: f64, random: &mut Random| 100.0 * signal + 10.0 * random.normal();
    for (text, best_shift, most) in [
        ("min(abs(r), 20)", 0.0, 0.12),
        ("1 - exp(-(r/20)^2)", 0.0, 0.12),
        ("abs(r) > 20", 0.0, 0.12),
        ("100*(f < y) + max(r, 0)", 17.0, 0.12),
        ("tanh(abs(r)/20)", 0.0, 0.12),
    ] {
        assert_below(regret(text, label, |signal| 100.0 * signal + best_shift), most, text);
    }
}

#[test]
fn a_cost_of_decisions_is_trained_on() {
    let label = |signal: f64, random: &mut Random| f64::from(signal + 0.5 * random.normal() > 0.8);
    for text in ["min(1, max(0, 1 - (2*y - 1)*f))", "where(f > 0, 1 - y, y)"] {
        assert_below(regret(text, label, |signal| (signal - 0.8).signum()), 0.15, text);
    }
}

#[test]
fn labels_that_tie_at_zero_do_not_strand_a_link() {
    let label = |signal: f64, random: &mut Random| (10.0 * signal - 4.0 + 3.0 * random.normal()).max(0.0);
    let found = regret("abs(y - exp(f))", label, |signal| (10.0 * signal - 4.0).max(1e-9).ln());
    assert_below(found, 0.08, "a median under a log link");
}

#[test]
fn a_ninth_quantile_does_not_harm_the_other_eight() {
    let label = |signal: f64, random: &mut Random| 100.0 * (signal + 0.1 * random.normal()).exp();
    let ((x, y), (x_new, y_new)) = (table(1500, 5, label), table(1500, 6, label));
    let [eight, nine] = [8, 9].map(|count| {
        let levels: Vec<f64> = (1..=count).map(|level| f64::from(level) / 10.0).collect();
        let loss = Loss::new("multi_quantile").unwrap().with_parameter("alpha", levels).unwrap();
        let model = rounds(60).build().unwrap().fit(&loss, &Dataset::new(&x, &y)).unwrap();
        mean_absolute_error(&raw(&model, &x_new).column(4).to_owned(), &y_new)
    });
    assert_close(&[nine / eight], &[1.0], 0.02, "the median's error");
}

#[test]
fn a_column_of_meaningless_levels_does_little_harm() {
    let ((x, y), (x_new, truth)) = (regression(3000, 7), table(3000, 8, |signal, _| signal));
    for text in ["squared", "absolute"] {
        let model = fit_with(rounds(100), text, &Dataset::new(with_meaningless_levels(&x, 500, 1), &y));
        let error =
            mean_absolute_error(&model.predict(with_meaningless_levels(&x_new, 500, 2)).unwrap(), &truth);
        assert_below(
            error / mean_absolute_error(&fit(text, &x, &y).predict(&x_new).unwrap(), &truth),
            1.2,
            text,
        );
    }
}

#[test]
fn with_an_offset_predictions_go_below_the_least_label() {
    let (x, y) = table(1000, 9, |signal, random| 100.0 + 10.0 * signal + random.normal());
    let model =
        fit_with(rounds(20), "(log(f) - log(y))^2", &Dataset::new(&x, &y).with_offset(vec![50.0; 1000]));
    let lower = model.predict(Features::from(&x).with_offset(vec![0.0; 1000])).unwrap();
    assert_close(&[lower.mean().unwrap()], &[y.mean().unwrap() - 50.0], 1.0, "the mean without the offset");
}

#[test]
fn the_start_of_an_extreme_value_likelihood_follows_the_units() {
    let text = "s = exp(f[1]); t = 1 + f[2]*(y - f[0])/s; log(s) + (1 + 1/f[2])*log(t) + t^(-1/f[2])";
    let (x, y) = table(4000, 10, |_, random| 30.0 + 3.0 * ((-random.uniform().ln()).powf(-0.1) - 1.0) / 0.1);
    for unit in [1.0, 10.0, 1000.0] {
        let model = fit_with(rounds(0), text, &Dataset::new(&x, &(&y * unit)));
        let start = model.base_scores();
        assert_close(
            &[start[0] / unit / 30.0, start[1].exp() / unit / 3.0, start[2]],
            &[1.0, 1.0, 0.1],
            0.04,
            "start",
        );
    }
}

#[test]
fn a_learned_constant_that_the_start_cannot_tell_comes_back() {
    // Before the signal is fitted, the residuals look normal, and the degrees of freedom would run off.
    let label = |signal: f64, random: &mut Random| {
        let variance = (0..3).map(|_| random.normal().powi(2)).sum::<f64>() / 3.0;
        10.0 * signal + random.normal() / variance.sqrt()
    };
    let text = "nu = exp(learn(1.0)); s = exp(learn(0.0)); \
        (nu + 1)/2*log1p((r/s)^2/nu) + log(s) + lgamma(nu/2) - lgamma((nu + 1)/2) + log(nu)/2";
    for (x, y) in (11..15).map(|seed| table(3000, seed, label)) {
        let freedom = fit(text, &x, &y).constants().learned[0].exp();
        // The noise has 3. With the location's errors added, new rows have about 3.7.
        assert!((2.5..5.0).contains(&freedom), "{freedom} degrees of freedom");
    }
}

#[test]
fn a_kink_that_rows_share_costs_little() {
    let (x, y) = regression(2000, 12);
    let data = Dataset::new(&x, &y)
        .with_column("day", (0..2000).map(|row| f64::from(row / 100)).collect::<Vec<_>>());
    for text in ["r^2 + 100*abs(mean(r))", "r^2 + sqrt(mean(mean(r, by=day)^2))"] {
        let errors = fit_with(rounds(100), text, &data).predict(&x).unwrap() - &y;
        assert_below(errors.pow2().mean().unwrap(), 0.12, text);
    }
}

#[test]
fn a_threshold_that_follows_the_fit_does_not_trap_it() {
    let ((x, y), (x_new, truth)) = (regression(3000, 13), table(3000, 14, |signal, _| signal));
    for text in ["e = abs(r); relu(e - quantile(e, 0.9))", "e = r^2; where(e < quantile(e, 0.8), e, 0)"] {
        let error = mean_absolute_error(&fit(text, &x, &y).predict(&x_new).unwrap(), &truth);
        assert_below(error, 0.3, &format!("{text}, where a constant is 0.7 off"));
    }
}

#[test]
fn a_loss_that_is_flat_in_each_row_at_the_start_is_trained() {
    let (x, y) = table(2000, 15, |signal, random| 1e5 + 1e4 * (signal + 0.3 * random.normal()));
    // Pearson's correlation with an epsilon, and Lin's concordance. The signal itself has 0.945.
    for ratio in
        ["sum(u*v)/sqrt(sum(u*u)*sum(v*v) + 1e-9)", "2*mean(u*v)/(mean(u*u) + mean(v*v) + mean(r)^2)"]
    {
        let model = fit(&format!("u = f - mean(f); v = y - mean(y); 1 - {ratio}"), &x, &y);
        assert_below(training_curve(&model)[99], 0.06, ratio);
    }
}

#[test]
fn a_small_region_beside_zeros_is_fitted_under_a_relative_loss() {
    let (x, amounts) =
        table(10_000, 16, |signal, random| 100.0 * (signal / 2.0 + 0.2 * random.normal()).exp());
    let y = Array1::from_shape_fn(10_000, |row| if x[[row, 3]] > 0.97 { amounts[row] } else { 0.0 });
    let model = fit_with(rounds(300), "squared_log", &Dataset::new(&x, &y));
    assert_below(training_curve(&model)[299], 0.02, "squared_log, where the start has 0.3");
}

#[test]
fn a_learned_threshold_does_not_trap_the_fit() {
    let ((x, y), (x_new, truth)) = (regression(3000, 17), table(3000, 18, |signal, _| signal));
    // The mean of the worst tenth, and an interval as its centre and the logarithm of its width.
    for text in ["a = learn(0.0); a + 10*max(r^2 - a, 0)", "w = exp(f[1]); w + 10*max(abs(y - f[0]) - w, 0)"]
    {
        let error = mean_absolute_error(&raw(&fit(text, &x, &y), &x_new).column(0).to_owned(), &truth);
        assert_below(error, 0.15, &format!("{text}, where a constant is 0.7 off"));
    }
}

#[test]
fn a_hinge_finds_the_one_cell_where_a_rare_class_is_likelier() {
    let (mut x, _) = table(8000, 7, |_, _| 0.0);
    x.mapv_inplace(|value| (4.0 * value).floor());
    let chance = |row: usize| match x[[row, 0]] + x[[row, 1]] {
        6.0 => 0.58,
        sum => [0.01, 0.02, 0.3, 0.05, 0.1, 0.25][sum as usize],
    };
    let mut random = Random(8);
    let y = Array1::from_shape_fn(8000, |row| f64::from(random.uniform() < chance(row)));
    let text = "max(1 - (2*y - 1)*f, 0)";
    let [constant, best] = [-1.0, 1.0].map(|there| {
        mean_loss_at(
            text,
            &(0..8000).map(|row| if chance(row) > 0.5 { there } else { -1.0 }).collect::<Vec<_>>(),
            &y,
        )
    });
    assert_below((training_curve(&fit(text, &x, &y))[99] - best) / (constant - best), 0.05, text);
}
