//! Whole training three ways: on a catalogue loss, on hand-written derivatives, and on a user's function.

use std::time::Instant;

use lossmith::synthetic::Random;
use lossmith::{Dataset, Expr, Loss, Model, Params, Real};
use lossmith_reference::single;
use ndarray::Array2;

/// The size of the training part of the California housing table.
const SHAPE: (usize, usize) = (16_512, 8);
const REPEATS: usize = 5;

pub const WAYS: [&str; 3] = ["catalogue", "by hand", "function"];
pub const LOSSES: [&str; 3] = ["squared", "logistic", "poisson"];

/// A table with labels for one of [`LOSSES`].
pub struct Problem {
    name: &'static str,
    features: Array2<f64>,
    labels: Vec<f64>,
}

impl Problem {
    pub fn new(name: &'static str) -> Self {
        let mut random = Random::new(1);
        let features = Array2::from_shape_simple_fn(SHAPE, || random.normal(0.0, 1.0));
        let labels = random.column(SHAPE.0, |random, row| {
            let x = features.row(row);
            let signal = (2.0 * x[0]).sin() + 0.3 * x[1] * x[2] + 0.5 * x[3].abs() + random.normal(-0.4, 0.5);
            match name {
                "logistic" => f64::from(random.chance(signal.sigmoid())),
                "poisson" => signal.exp().round(),
                _ => signal,
            }
        });
        Self { name, features, labels }
    }

    /// Fits 1000 trees of depth 6, in one of the [`WAYS`].
    pub fn fit(&self, way: &str) -> Model {
        let loss = match way {
            "function" => Loss::from_fn(|f: Expr, y: Expr| match self.name {
                "logistic" => (1.0 + f.exp()).ln() - y * f,
                "poisson" => f.exp() - y * f,
                _ => 0.5 * (f - y) * (f - y),
            }),
            _ => Loss::new(self.name),
        };
        let (loss, data) = (loss.unwrap(), Dataset::new(&self.features, &self.labels[..]));
        let params = Params::default().n_estimators(1000).max_depth(6).build().unwrap();
        let training = params.training(&loss, &data);
        let training = match (way, self.name) {
            ("by hand", "logistic") => training.derivatives(single::logistic),
            ("by hand", "poisson") => training.derivatives(single::poisson),
            ("by hand", _) => training.derivatives(single::squared),
            _ => training,
        };
        training.run().unwrap()
    }
}

/// Prints the best of a few times for each way, taken in turn.
pub fn print(wanted: impl Fn(&str) -> bool) {
    println!("Seconds for 1000 trees of depth 6 on {} rows of {} features\n", SHAPE.0, SHAPE.1);
    println!("| loss | {} | catalogue / by hand | function / by hand |", WAYS.join(" | "));
    println!("|---|{}", "---:|".repeat(5));
    for name in LOSSES.into_iter().filter(|name| wanted(name)) {
        let (problem, mut best) = (Problem::new(name), [f64::INFINITY; 3]);
        for way in (0..WAYS.len()).cycle().take(REPEATS * WAYS.len()) {
            let start = Instant::now();
            problem.fit(WAYS[way]);
            best[way] = best[way].min(start.elapsed().as_secs_f64());
        }
        let [catalogue, by_hand, function] = best;
        let ratios = format!("{:.2} | {:.2}", catalogue / by_hand, function / by_hand);
        println!("| {name} | {catalogue:.3} | {by_hand:.3} | {function:.3} | {ratios} |");
    }
}
