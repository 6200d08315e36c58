//! Spreads, constants that measure noise, and intervals, each against the truth of a generated table.

use lossmith_booster::{Dataset, Metric, Model, Params, Splitting};
use ndarray::{Array1, Array2};

use crate::support::*;

/// The noise's deviation rises with the last feature, which the signal does not use.
fn uneven(rows: usize, seed: u64) -> (Array2<f64>, Array1<f64>, Array1<f64>) {
    let (x, noise) = table(rows, seed, |_, random| random.normal());
    let spread = x.column(3).mapv(|x| 0.1 + 0.6 * x);
    let y = x.rows().into_iter().map(signal).collect::<Array1<f64>>() + noise * &spread;
    (x, y, spread)
}

fn predictions(model: &Model, x: &Array2<f64>) -> Array2<f64> {
    model.predictor().predict(&x.into()).unwrap()
}

fn share(holds: impl Iterator<Item = bool>) -> f64 {
    holds.map(f64::from).collect::<Array1<f64>>().mean().unwrap()
}

fn covered(intervals: &Array2<f64>, y: &Array1<f64>, is_counted: impl Fn(usize) -> bool) -> f64 {
    let rows = (0..y.len()).filter(|&row| is_counted(row));
    share(rows.map(|row| (intervals[[row, 0]]..=intervals[[row, 1]]).contains(&y[row])))
}

#[test]
fn a_spread_is_honest_under_any_link_and_leaves_the_location_alone() {
    let ((x, y, _), (x_new, y_new, truth)) = (uneven(2500, 1), uneven(4000, 2));
    // Deep trees, whose own residuals are far too small.
    let (data, params) = (Dataset::new(&x, &y), rounds(150).max_depth(8));
    let squared = fit_with(params.clone(), "squared", &data).predict(&x_new).unwrap();
    for text in [
        "normal",
        "m = f[1]; s = softplus(f[0]); predict = [m, s]; ((y - m)/s)^2/2 + log(s)",
        "m = f[0]; precision = exp(f[1]); predict = [m, precision^-0.5]; precision*(y - m)^2 - log(precision)",
    ] {
        let found = predictions(&fit_with(params.clone(), text, &data), &x_new);
        assert_close(found.column(0), &squared, 1e-3, text);
        let within =
            share((0..4000).map(|row| (y_new[row] - found[[row, 0]]).abs() < 1.645 * found[[row, 1]]));
        assert!((0.86..0.94).contains(&within), "{text}: {within}");
        assert!(mean_absolute_error(&found.column(1).to_owned(), &truth) < 0.13, "{text}");
    }
}

#[test]
fn a_scale_starts_at_its_optimum_however_far_that_is_from_zero() {
    let (x, y) = table(500, 10, |_, random| 1e7 * random.normal());
    let model = fit_with(rounds(1), "(y/exp(f))^2/2 + f", &Dataset::new(&x, &y));
    assert_close(model.base_scores(), &[(y.dot(&y) / 500.0).ln() / 2.0], 1e-9, "start");
}

#[test]
fn a_tobit_finds_its_sigma() {
    let (x, y) = table(4000, 3, |signal, random| (signal + random.normal()).max(0.0));
    let text =
        "sigma = exp(learn(0.0)); where(y > 0, (r/sigma)^2/2 + log(sigma), -log(normal_cdf(-f/sigma)))";
    // The last fit overfits, so its errors on new rows are 6% larger than the noise.
    for (params, best) in [(Params::default(), 1.0), (rounds(100), 1.0), (rounds(300).max_depth(5), 1.06)] {
        let sigma = fit_with(params.clone(), text, &Dataset::new(&x, &y)).constants().learned[0].exp();
        assert!((0.9..1.1).contains(&(sigma / best)), "{sigma} in {:?} rounds", params.n_estimators);
    }
}

#[test]
fn automatic_quantiles_are_near_the_true_ones() {
    let ((x, y, _), (x_new, y_new, spread)) = (uneven(2500, 4), uneven(4000, 5));
    let found = predictions(&fit_with(Params::default(), "multi_quantile", &Dataset::new(&x, &y)), &x_new);
    let centre: Array1<f64> = x_new.rows().into_iter().map(signal).collect();
    for (column, (level, z)) in found.columns().into_iter().zip([(0.1, -1.2816), (0.5, 0.0), (0.9, 1.2816)]) {
        assert_close(
            &[share(column.iter().zip(&y_new).map(|(quantile, y)| y < quantile))],
            &[level],
            0.03,
            "share",
        );
        assert!(mean_absolute_error(&column.to_owned(), &(&centre + z * &spread)) < 0.1);
    }
}

#[test]
fn intervals_cover_quiet_rows_and_noisy_ones_under_any_loss() {
    let ((x, y, _), (x_new, y_new, spread)) = (uneven(3000, 6), uneven(6000, 7));
    let (y, y_new) = (y + 10.0, y_new + 10.0);
    for (text, params) in [
        ("squared", Params::default()),
        ("gamma", rounds(100).validation_fraction(0.4)),
        ("max(4*(y - f), f - y)", Params::default().max_depth(3)),
    ] {
        let model = Model::from_bytes(fit_with(params, text, &Dataset::new(&x, &y)).to_bytes()).unwrap();
        let intervals = model.predict_interval(&x_new, 0.9).unwrap();
        let (all, halves) = (
            covered(&intervals, &y_new, |_| true),
            [false, true].map(|is_noisy| covered(&intervals, &y_new, |row| (spread[row] > 0.4) == is_noisy)),
        );
        assert_close(&[all], &[0.9], 0.03, text);
        // One width for all rows would cover 0.98 and 0.82.
        assert_close(&halves, &[0.9; 2], 0.05, text);
        let scored = model.evaluate(&Dataset::new(&x_new, &y_new), &[Metric::Coverage(0.9)]).unwrap();
        assert_close(&scored, &[all], 1e-12, "the metric");
    }
}

#[test]
fn by_time_intervals_allow_for_a_drift_that_shuffled_rows_hide() {
    let (mut x, mut y) = regression(4400, 8);
    for row in 0..4400 {
        x[[row, 3]] = row as f64;
        y[row] += row as f64 / 400.0;
    }
    let (data, later) = (Dataset::new(&x, &y).take(&Vec::from_iter(0..4000)).unwrap(), |row| row >= 4000);
    let cover = |split: Splitting| {
        let model = fit_with(Params::default().max_depth(4).split(split), "squared", &data);
        covered(&model.predict_interval(&x, 0.9).unwrap(), &y, later)
    };
    let (by_time, shuffled) = (cover(Splitting::Time(None)), cover(Splitting::Shuffled));
    assert!((0.84..0.96).contains(&by_time) && shuffled < 0.6, "{by_time} and {shuffled}");
}

#[test]
fn intervals_are_refused_where_nothing_calibrates_them() {
    let (x, y) = regression(200, 9);
    let (plain, automatic) =
        (fit("squared", &x, &y), fit_with(Params::default(), "squared", &Dataset::new(&x, &y)));
    assert_mentions(
        &plain.predict_interval(&x, 0.9).unwrap_err().to_string(),
        &["no intervals", "n_estimators"],
    );
    assert_mentions(
        &automatic.predict_interval(&x, 90.0).unwrap_err().to_string(),
        &["level", "between 0 and 1"],
    );
    assert_mentions(&automatic.predict_interval(&x, 0.999).unwrap_err().to_string(), &["200 held-out rows"]);
}
