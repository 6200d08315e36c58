//! Every loss of the catalogue comes near its known optimum on new rows.

use std::collections::BTreeSet;

use lossmith_booster::{Dataset, Metric, Model};
use lossmith_losses::catalogue;
use ndarray::Array2;

use crate::support::*;

/// A row's labels, given its signal.
type Labels = fn(f64, &mut Random) -> Vec<f64>;
/// The raw scores with the least expected loss, but for a constant on each.
type Optimum = fn(f64) -> Vec<f64>;

fn sigmoid(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

fn exponential(random: &mut Random) -> f64 {
    -random.uniform().ln()
}

fn class(score: f64, random: &mut Random) -> f64 {
    f64::from(random.uniform() < sigmoid(score))
}

fn gumbel(random: &mut Random) -> f64 {
    -exponential(random).ln()
}

/// Focal loss has no closed form, so this tries a grid.
fn least_focal(log_odds: f64) -> f64 {
    let cost = |score: f64| -sigmoid(-score).powi(2) * sigmoid(score).ln();
    let expected = |&score: &f64| sigmoid(log_odds) * cost(score) + sigmoid(-log_odds) * cost(-score);
    (-60..=60).map(|at| f64::from(at) / 20.0).min_by(|a, b| expected(a).total_cmp(&expected(b))).unwrap()
}

/// The losses, their labels and their optimum.
const CASES: &[(&str, Labels, Optimum)] = &[
    (
        "squared absolute quantile expectile huber adaptive_huber pseudo_huber log_cosh fair cauchy tukey \
         asymmetric_squared",
        |z, random| vec![3.0 * z + random.normal()],
        |z| vec![3.0 * z],
    ),
    ("mape", |z, random| vec![(5.0 + z + 0.3 * random.normal()).exp()], |z| vec![(5.0 + z - 0.09).exp()]),
    ("smape", |z, random| vec![(5.0 + z + 0.3 * random.normal()).exp()], |z| vec![(5.0 + z).exp()]),
    (
        "squared_log",
        |z, random| vec![(5.0 + z + 0.3 * random.normal()).exp_m1()],
        |z| vec![(5.0 + z).exp_m1()],
    ),
    ("poisson tweedie", |z, random| vec![random.poisson(z.exp())], |z| vec![z]),
    ("gamma", |z, random| vec![z.exp() * exponential(random)], |z| vec![z]),
    (
        "negative_binomial",
        |z, random| {
            let mean = (1.0 + z).exp() * (exponential(random) + exponential(random));
            vec![random.poisson(mean)]
        },
        |z| vec![z],
    ),
    ("logistic", |z, random| vec![class(2.0 * z, random)], |z| vec![2.0 * z]),
    (
        "multi_logistic",
        |z, random| {
            vec![class(2.0 * z, random), if random.uniform() < 0.3 { f64::NAN } else { class(-z, random) }]
        },
        |z| vec![2.0 * z, -z],
    ),
    ("exponential", |z, random| vec![class(1.5 * z, random)], |z| vec![0.75 * z]),
    ("hinge", |z, random| vec![class(2.0 * z, random)], |z| vec![z.signum()]),
    ("focal", |z, random| vec![class(2.0 * z, random)], |z| vec![least_focal(2.0 * z)]),
    (
        "softmax",
        |z, random| {
            let [a, b, c] = [2.0 * z, 0.0, -2.0 * z].map(|score| score + gumbel(random));
            vec![if a > b.max(c) { 0.0 } else { 1.0 + f64::from(c > b) }]
        },
        |z| vec![2.0 * z, 0.0, -2.0 * z],
    ),
    (
        "ordinal",
        |z, random| vec![(2.0 * z + gumbel(random) - gumbel(random)).clamp(-1.5, 1.5).floor() + 2.0],
        |z| vec![2.0 * z],
    ),
    (
        "multi_squared",
        |z, random| vec![3.0 * z + random.normal(), z * z + random.normal()],
        |z| vec![3.0 * z, z * z],
    ),
    (
        "multi_quantile",
        |z, random| vec![3.0 * z + (0.4 * z).exp() * random.normal()],
        |z| [-1.2816, 0.0, 1.2816].map(|level| 3.0 * z + (0.4 * z).exp() * level).to_vec(),
    ),
    (
        "normal student_t",
        |z, random| vec![3.0 * z + (0.4 * z).exp() * random.normal()],
        |z| vec![3.0 * z, 0.4 * z],
    ),
    (
        "zero_inflated_poisson",
        |z, random| vec![class(z, random) * random.poisson((1.5 + 0.7 * z).exp())],
        |z| vec![0.7 * z, -z],
    ),
    (
        "zero_inflated_lognormal",
        |z, random| vec![class(z, random) * (2.0 * z + (0.3 * z).exp() * random.normal()).exp()],
        |z| vec![2.0 * z, 0.3 * z, -z],
    ),
    (
        "aft",
        |z, random| {
            let time = (2.0 * z + random.normal()).exp();
            if time < 10.0 { vec![time, time] } else { vec![10.0, f64::INFINITY] }
        },
        |z| vec![2.0 * z],
    ),
    ("cox", |z, random| vec![(-z).exp() * exponential(random)], |z| vec![z]),
    ("cox_efron", |z, random| vec![(20.0 * (-z).exp() * exponential(random)).ceil()], |z| vec![z]),
    ("cox_entry cox_efron_entry", |z, random| vec![(-z).exp() * exponential(random)], |z| vec![z]),
    ("pairwise", |z, random| vec![z + gumbel(random)], |z| vec![z]),
    ("lambdarank", |z, random| vec![(2.0 + z + 0.7 * random.normal()).clamp(0.0, 4.0).floor()], |z| vec![z]),
];

/// Rows whose signal depends on two of three features, with or without the optimum as their offset.
fn rows(seed: u64, labels: Labels, optimum: Option<Optimum>) -> Dataset<'static> {
    const ROWS: usize = 6000;
    let mut random = Random(seed);
    let x = Array2::from_shape_fn((ROWS, 3), |(_, feature)| {
        ([4.0, 4.0, 2.0][feature] * random.uniform()).floor()
    });
    let signals: Vec<f64> = x
        .rows()
        .into_iter()
        .map(|row| 0.6 * (row[0] - 1.5) + (2.0 * row[1]).sin() * (0.5 + 0.3 * row[0]))
        .collect();
    let columns = |rows: Vec<Vec<f64>>| {
        (0..rows[0].len()).map(move |at| rows.iter().map(|row| row[at]).collect::<Vec<f64>>())
    };
    let mut labels = columns(signals.iter().map(|&z| labels(z, &mut random)).collect());
    let first = Dataset::new(&x, labels.next().unwrap()).with_column("entry", vec![0.0; ROWS]);
    let mut data = labels.fold(first, Dataset::with_label);
    if let Some(optimum) = optimum {
        data = columns(signals.iter().map(|&z| optimum(z)).collect()).fold(data, Dataset::with_offset);
    }
    data.with_column("event", vec![1.0; ROWS])
        .with_column("group", (0..ROWS).map(|row| (row / 10) as f64).collect::<Vec<_>>())
        .take(&(0..ROWS).collect::<Vec<_>>())
        .unwrap()
}

#[test]
fn every_loss_comes_near_its_optimum_without_a_warning() {
    let mut misses = Vec::new();
    for &(names, labels, optimum) in CASES {
        let [train, new] = [1, 2].map(|seed| rows(seed, labels, None));
        let [known, known_new] = [1, 2].map(|seed| rows(seed, labels, Some(optimum)));
        for name in names.split_whitespace() {
            // The value of `lambdarank` is not what it lowers, and that of `adaptive_huber` follows its model.
            let metric: Metric = match name {
                "lambdarank" => "ndcg@10".parse().unwrap(),
                "adaptive_huber" => Metric::Mae,
                _ => Metric::Loss,
            };
            let score = |model: &Model, data| model.evaluate(data, std::slice::from_ref(&metric)).unwrap()[0];
            let model = fit_with(rounds(100), name, &train);
            let best = score(&fit_with(rounds(0), name, &known), &known_new);
            let constant = score(&fit_with(rounds(0), name, &train), &new);
            // 0 is the optimum, and 1 is having learned nothing. Far below 0, the optimum would be wrong.
            let regret = (score(&model, &new) - best) / (constant - best);
            if !(-0.01..0.05).contains(&regret) || !model.warnings().is_empty() {
                misses.push(format!("{name}: regret {regret:.3}, {:?}", model.warnings()));
            }
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn no_loss_of_the_catalogue_is_missing() {
    let tested: BTreeSet<&str> = CASES.iter().flat_map(|case| case.0.split_whitespace()).collect();
    assert_eq!(tested, catalogue::names().collect());
}
