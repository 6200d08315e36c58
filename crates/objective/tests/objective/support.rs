//! Small seeded tables, and comparisons.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Objective, Rows};

pub fn objective(formula: &str) -> Objective {
    Objective::new(&Loss::new(formula).unwrap(), Shape::default()).unwrap()
}

/// Numbers in [0, 1).
pub fn uniform(len: usize, seed: u64) -> Vec<f64> {
    let draw = |index: u64| {
        let mixed = (index + (seed << 32) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed ^ mixed >> 31).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 11) as f64 / (1u64 << 53) as f64
    };
    (0..len as u64).map(draw).collect()
}

/// Whole numbers below `count`.
pub fn levels(len: usize, count: usize, seed: u64) -> Vec<f64> {
    uniform(len, seed).iter().map(|u| (u * count as f64).floor()).collect()
}

pub fn scores(len: usize, seed: u64) -> Vec<f64> {
    uniform(len, seed).iter().map(|u| 3.0 * u - 1.5).collect()
}

pub fn labelled(labels: Vec<f64>) -> Rows<'static> {
    Rows { labels: vec![labels.into()], ..Rows::default() }
}

/// Labels 0 to 3, and columns by name: `group` has scattered rows, `region` holds whole groups, `event` is
/// mostly 1, `entry` is 1 to 3 below the label, and any other is 0 or 1.
/// The weights, if any, include zeros.
pub fn table(objective: &Objective, len: usize, seed: u64, weighted: bool) -> Rows<'static> {
    let groups = levels(len, 4, seed + 1);
    let column = |name: &String| match name.as_str() {
        "group" => groups.clone(),
        "region" => groups.iter().map(|group| group % 2.0).collect(),
        "event" => levels(len, 3, seed + 2).iter().map(|level| level.min(1.0)).collect(),
        "entry" => {
            levels(len, 4, seed).iter().zip(levels(len, 3, seed + 5)).map(|(y, gap)| y - gap - 1.0).collect()
        }
        _ => levels(len, 2, seed + 3),
    };
    Rows {
        columns: objective.program().columns.iter().map(|name| column(name).into()).collect(),
        weights: weighted.then(|| levels(len, 7, seed + 4).iter().map(|level| 0.3 * level).collect()),
        ..labelled(levels(len, 4, seed))
    }
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let close = (found - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(close, "{what}: entry {index} is {found}, not {expected}");
    }
}
