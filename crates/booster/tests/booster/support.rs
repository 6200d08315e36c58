//! Seeded tables, and short ways to fit and compare.

use lossmith_booster::{Column, Dataset, Features, Model, Params};
use lossmith_losses::Loss;
use lossmith_objective::{Cluster, Objective, Rows};
use ndarray::{Array1, Array2, ArrayView1};

pub struct Random(pub u64);

impl Random {
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        let mixed = (self.0 ^ (self.0 >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        ((mixed >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    pub fn poisson(&mut self, mean: f64) -> f64 {
        let mut time = 0.0;
        (0..)
            .take_while(|_| {
                time -= self.uniform().ln();
                time < mean
            })
            .count() as f64
    }
}

/// Four features from 0 to 1, and labels that `label` makes from a signal of about unit spread.
pub fn table(
    rows: usize,
    seed: u64,
    mut label: impl FnMut(f64, &mut Random) -> f64,
) -> (Array2<f64>, Array1<f64>) {
    let mut random = Random(seed);
    let x = Array2::from_shape_simple_fn((rows, 4), || random.uniform());
    let y = x.rows().into_iter().map(|row| label(signal(row), &mut random)).collect();
    (x, y)
}

pub fn signal(row: ArrayView1<f64>) -> f64 {
    2.0 * (row[0] - 0.5) + (6.0 * row[1]).sin() + f64::from(row[2] > 0.6) * (row[0] - 0.3)
}

pub fn regression(rows: usize, seed: u64) -> (Array2<f64>, Array1<f64>) {
    table(rows, seed, |signal, random| signal + 0.3 * random.normal())
}

/// The features, and a text column drawn at random from so many levels.
pub fn with_meaningless_levels(x: &Array2<f64>, levels: usize, seed: u64) -> Features<'static> {
    let mut random = Random(seed);
    let level = |_| Some(format!("level {:.0}", levels as f64 * random.uniform()));
    let mut columns: Vec<Column> = x.columns().into_iter().map(|column| column.to_vec().into()).collect();
    columns.push(Column::from_text((0..x.nrows()).map(level)));
    Features::from_columns(x.nrows(), columns)
}

/// `r` stands for `f - y`.
pub fn loss(text: &str) -> Loss {
    let uses_residual = text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == "r");
    Loss::new(&if uses_residual { format!("r = f - y; {text}") } else { text.to_owned() }).unwrap()
}

pub fn rounds(rounds: usize) -> Params {
    Params::default().n_estimators(rounds)
}

pub fn fit_with(params: Params, text: &str, data: &Dataset) -> Model {
    params.build().unwrap().fit(&loss(text), data).unwrap_or_else(|error| panic!("{text}: {error}"))
}

pub fn fit(text: &str, x: &Array2<f64>, y: &Array1<f64>) -> Model {
    fit_with(rounds(100), text, &Dataset::new(x, y))
}

pub fn refusal(text: &str, data: &Dataset) -> String {
    match rounds(3).build().unwrap().fit(&loss(text), data) {
        Ok(_) => panic!("`{text}` was not refused"),
        Err(error) => error.to_string(),
    }
}

pub fn raw(model: &Model, x: &Array2<f64>) -> Array2<f64> {
    model.predictor().raw(&x.into()).unwrap()
}

pub fn training_curve(model: &Model) -> &[f64] {
    &model.history().curves[0].values
}

#[track_caller]
pub fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
    tolerance: f64,
    what: &str,
) {
    let (found, expected): (Vec<_>, Vec<_>) = (found.into_iter().collect(), expected.into_iter().collect());
    assert_eq!(found.len(), expected.len(), "{what}");
    for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance, "{what}: entry {at} is {found}, not {expected}");
    }
}

#[track_caller]
pub fn assert_never_rises(model: &Model, what: &str) {
    for (round, pair) in training_curve(model).windows(2).enumerate() {
        assert!(
            pair[1] <= pair[0] + 1e-13 * pair[0].abs(),
            "{what}: the loss rose after round {round}: {pair:?}"
        );
    }
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

pub fn mean_absolute_error(predictions: &Array1<f64>, y: &Array1<f64>) -> f64 {
    (predictions - y).abs().mean().unwrap()
}

pub fn mean_loss_at(text: &str, scores: &[f64], y: &Array1<f64>) -> f64 {
    let (objective, alone) = (Objective::new(&loss(text), Default::default()).unwrap(), Cluster::default());
    let rows = Rows { labels: vec![y.to_vec().into()], columns: Vec::new(), weights: None };
    objective.table(&rows, &alone).unwrap().mean_loss(scores, &objective.initial_constants()).unwrap()
}
