//! Keeps one freak row from choosing the settings for all others.
//!
//! Under a relative error, a label of 1e-6 has a million times the slope of its neighbours. Whatever lowers its
//! prediction would then win the race, such as making no rounds at all.

use lossmith_base::Result;
use lossmith_objective::{Constants, Objective, Order};

use crate::prepared::Prepared;

/// Rows are no freaks if this many are nearly as steep, as those of a rare class are.
const COMPANY: usize = 4;
/// Nearly as steep is within this factor.
const NEARLY: f64 = 4.0;

/// The table's weights with those of its freak rows lowered, if it has any at these flat scores.
///
/// Chance moves a sum of n rows by about √n of them, so a row keeps at most that many times the mean slope.
pub(super) fn capped_weights(
    objective: &Objective,
    table: &Prepared,
    scores: &[f64],
    constants: &Constants,
) -> Result<Option<Vec<f64>>> {
    let (shard, cluster) = (&table.shard, &table.shard.cluster);
    if objective.is_coupled() {
        return Ok(None);
    }
    let mut evaluator = objective.table(&table.rows, cluster)?;
    let gradient = &evaluator.evaluate(scores, constants, Order::Gradient)?.gradient;
    let slope = |row: usize| {
        let finite = gradient[row..].iter().step_by(shard.rows).filter(|slope| slope.is_finite());
        table.rows.weight(row) * finite.map(|slope| slope.abs()).sum::<f64>()
    };
    let slopes: Vec<f64> = (0..shard.rows).map(slope).collect();
    let steepest = largest(cluster.gather(&largest(slopes.clone()))?.concat());
    let ordinary = steepest.iter().copied().fold(f64::INFINITY, f64::min);
    let sum = cluster.sum_one(slopes.iter().map(|slope| slope.min(ordinary)).sum())?;
    let cap = (sum / (shard.total_rows as f64).sqrt()).max(NEARLY * ordinary);
    let has_freaks = cap > 0.0 && steepest.iter().any(|&slope| slope > cap);
    let weight = |(row, slope): (usize, &f64)| table.rows.weight(row) * (cap / slope).min(1.0);
    Ok(has_freaks.then(|| slopes.iter().enumerate().map(weight).collect()))
}

/// The [`COMPANY`] largest values, in any order.
fn largest(mut values: Vec<f64>) -> Vec<f64> {
    if values.len() > COMPANY {
        values.select_nth_unstable_by(COMPANY, |a, b| b.total_cmp(a));
        values.truncate(COMPANY);
    }
    values
}
