//! Tables for the catalogue's coupled losses.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Objective, Rows};

pub const NAMES: [&str; 3] = ["cox", "pairwise", "lambdarank"];

/// The rows in a query of a ranking loss.
const GROUP: usize = 25;

/// The loss, its rows and their scores. Times have few ties; relevance has five levels.
pub fn problem(name: &str, len: usize) -> (Objective, Rows<'static>, Vec<f64>) {
    let noise = |row: usize, seed: f64| ((row as f64 + seed).sin() * 1e4).rem_euclid(1.0);
    let row = |row| match name {
        "cox" => ((noise(row, 0.1) * len as f64).floor(), f64::from(noise(row, 0.2) < 0.7)),
        _ => ((noise(row, 0.1) * 5.0).floor(), (row / GROUP) as f64),
    };
    let (labels, column): (Vec<f64>, Vec<f64>) = (0..len).map(row).unzip();
    let objective = Objective::new(&Loss::new(name).unwrap(), Shape::default()).unwrap();
    let rows = Rows { labels: vec![labels.into()], columns: vec![column.into()], weights: None };
    (objective, rows, (0..len).map(|row| noise(row, 0.3)).collect())
}
