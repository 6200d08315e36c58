//! Several outputs, learned constants and coupled rows.

use lossmith_booster::{Column, Dataset, Metric, Model};
use ndarray::{Array1, Array2};

use crate::support::*;

fn predictions(model: &Model, x: &Array2<f64>) -> Array2<f64> {
    model.predictor().predict(&x.into()).unwrap()
}

#[test]
fn each_output_has_its_own_start() {
    let (x, y) = table(300, 1, |signal, random| 40.0 + signal + random.normal());
    let model = fit_with(rounds(3), "total((f - y)^2)", &Dataset::new(&x, &y).with_label((-&y).to_vec()));
    assert_close(model.base_scores(), &[y.mean().unwrap(), -y.mean().unwrap()], 1e-9, "start");
}

#[test]
fn a_normal_likelihood_finds_the_spread_in_any_units() {
    let (x, noise) = table(3000, 2, |_, random| random.normal());
    let spread = x.column(3).mapv(|x| if x < 0.5 { 0.2 } else { 1.0 });
    let y = x.rows().into_iter().map(signal).collect::<Array1<f64>>() + noise * &spread;
    let predict = |factor: f64| {
        predictions(&fit_with(rounds(60).max_depth(3), "normal", &Dataset::new(&x, &(&y * factor))), &x)
            / factor
    };
    let plain = predict(1.0);
    assert!(mean_absolute_error(&plain.column(1).to_owned(), &spread) < 0.08);
    for factor in [1e6, 1e-6] {
        assert_close(&predict(factor), &plain, 1e-4, &format!("times {factor}"));
    }
}

#[test]
fn a_class_of_three_rows_has_finite_leaves_without_a_penalty() {
    let (x, y) = table(600, 3, |signal, _| f64::from(signal > 0.0));
    let labels = Column::from_text(
        y.iter()
            .enumerate()
            .map(|(row, &y)| Some(if row < 3 { "rare" } else { ["low", "high"][y as usize] })),
    );
    let data = Dataset::new(&x, labels);
    let model = fit_with(rounds(100).reg_lambda(0.0).min_child_weight(0.0), "softmax", &data);
    assert!(raw(&model, &x).iter().all(|score| score.abs() < 100.0));
    assert_eq!(model.evaluate(&data, &[Metric::Accuracy]).unwrap(), [1.0]);
    assert_eq!(model.classes().unwrap().name(model.likeliest_classes(&predictions(&model, &x))[0]), "rare");
    assert_never_rises(&model, "softmax");
}

#[test]
fn quantiles_cover_their_shares_and_never_cross() {
    for factor in [1.0, 1e5, 1e-5] {
        let label = |signal: f64, random: &mut Random| factor * (signal + 0.5 * random.normal());
        let ((x, y), (x_new, y_new)) = (table(4000, 4, label), table(4000, 5, label));
        let found =
            predictions(&fit_with(rounds(80).max_depth(3), "multi_quantile", &Dataset::new(&x, &y)), &x_new);
        assert!(found.rows().into_iter().all(|row| row[0] <= row[1] && row[1] <= row[2]));
        let below: Vec<f64> = found
            .columns()
            .into_iter()
            .map(|column| (&column - &y_new).mapv(|gap| f64::from(gap > 0.0)).mean().unwrap())
            .collect();
        assert_close(&below, &[0.1, 0.5, 0.9], 0.035, "coverage");
        assert!(
            (&found.column(2) - &found.column(0)).mean().unwrap() < 1.5 * factor,
            "the true width is 1.28"
        );
    }
}

#[test]
fn ordinal_thresholds_are_learned_ordered_and_saved() {
    let logistic = |random: &mut Random| (1.0 / random.uniform() - 1.0).ln();
    let (x, y) = table(5000, 6, |signal, random| {
        let latent = 2.0 * signal + logistic(random);
        [-2.0, 0.0, 1.0].iter().filter(|&&cut| latent > cut).count() as f64
    });
    let model =
        Model::from_json(fit_with(rounds(80).max_depth(2), "ordinal", &Dataset::new(&x, &y)).to_json())
            .unwrap();
    let odds = |row: ndarray::ArrayView1<f64>, classes: usize| {
        let below: f64 = row.iter().take(classes).sum();
        (below / (1.0 - below)).ln()
    };
    let cuts: Vec<f64> = model
        .fitted_constants()
        .iter()
        .filter(|(name, _)| name.starts_with("cuts"))
        .map(|cut| cut.1)
        .collect();
    assert_close(&[cuts[1] - cuts[0], cuts[2] - cuts[1]], &[2.0, 1.0], 0.2, "thresholds");
    let probabilities = predictions(&model, &x);
    let row = probabilities.row(0);
    assert_close(
        &[odds(row, 2) - odds(row, 1), odds(row, 3) - odds(row, 2)],
        &[2.0, 1.0],
        0.2,
        "gaps between thresholds",
    );
}

#[test]
fn a_learned_scale_approaches_the_noise() {
    let (x, y) = regression(5000, 7);
    let model =
        fit_with(rounds(150).max_depth(3), "s = learn(1.0); (r/s)^2/2 + log(s)", &Dataset::new(&x, &y));
    assert_close(&model.constants().learned, &[0.3], 0.03, "scale");
    assert_never_rises(&model, "learned scale");
}

fn correlation(a: &Array1<f64>, b: &Array1<f64>) -> f64 {
    let (a, b) = (a - a.mean().unwrap(), b - b.mean().unwrap());
    a.dot(&b) / (a.dot(&a) * b.dot(&b)).sqrt()
}

#[test]
fn coupled_losses_learn_the_signal() {
    let (x, y) = regression(2000, 8);
    let (x_new, truth) = table(1000, 9, |signal, _| signal);
    let (grades, flags, times) = (
        y.mapv(|y| (y + 1.5).clamp(0.0, 3.0).floor()),
        y.mapv(|y| f64::from(y > 0.0)),
        y.mapv(|y| (3.0 * (-y).exp()).ceil()),
    );
    let within_groups = "a = f - mean(f, by=group); b = y - mean(y, by=group); \
        -mean(a*b, by=group)/sqrt(mean(a^2, by=group)*mean(b^2, by=group))";
    let cases = [
        (within_groups, &y, 0.95),
        ("-y*(f - log(sum(exp(f), by=group)))", &grades, 0.85),
        ("pairwise", &grades, 0.9),
        ("lambdarank", &grades, 0.85),
        ("cox", &times, 0.9),
        ("p = sigmoid(f); 1 - 2*sum(p*y)/(sum(p) + sum(y))", &flags, 0.75),
        ("softplus(f) - y*f + 5*(sum(f*side)/sum(side) - mean(f))^2", &flags, 0.85),
        ("(sum(f, by=group) - sum(y, by=group))^2", &y, 0.4),
    ];
    for (text, labels, least) in cases {
        // A group's rows are spread over the table.
        let column = |value: fn(usize) -> usize| (0..2000).map(|row| value(row) as f64).collect::<Vec<_>>();
        let data = Dataset::new(&x, labels).with_column("group", column(|row| row % 200));
        let data = data
            .with_column("event", column(|row| usize::from(row % 5 > 0)))
            .with_column("side", column(|row| row % 2));
        let model = fit_with(rounds(50).max_depth(4), text, &data);
        let found = correlation(&model.predict_raw(&x_new).unwrap(), &truth);
        assert!(found > least, "{text}: {found}");
        assert!(model.mean_loss(&data).unwrap().is_finite());
        if text != "lambdarank" {
            assert_never_rises(&model, text);
        }
    }
}
