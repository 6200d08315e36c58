//! The metrics of a label's whole distribution: the one that the loss predicts, or the calibrated one.

use lossmith_base::Result;
use lossmith_losses::{Link, Loss, Shape};
use lossmith_model::{Compiled, Stored, link_of};
use lossmith_objective::{Constants, Objective, Order, Rows};

use super::centre::levels;
use super::scorer::unfit;
use super::{Metric, weighted_mean};
use crate::prepared::Prepared;

/// A standard distribution is tabulated at `sinh` of so many even steps to either side of 0, up to about 10¹⁰.
const STEPS: usize = 24_000;
const STEP: f64 = 1e-3;
/// A distribution that is known by its quantiles is scored at so many.
const SCORED_LEVELS: usize = 100;

/// What a loss's predictions say of a label's distribution.
pub(super) enum Family {
    /// They are a location and a scale of this one.
    LocationScale(Standard),
    /// Each of these is the quantile at a level, from the lowest.
    Quantiles(Vec<(usize, f64)>),
    Unknown,
}

/// A distribution with the location 0 and the scale 1.
pub(super) struct Standard {
    points: Vec<f64>,
    /// At each point, the chance of a value below it, and the score of a label there.
    below: Vec<f64>,
    crps: Vec<f64>,
}

impl Family {
    pub fn of(model: &Stored) -> Result<Self> {
        let objective = Objective::new(&Loss::from_formula(&model.loss)?, model.shape())?;
        let (link, constants) = (link_of(objective.program()), model.constants());
        if let Some(levels) = levels(objective.program(), &link, &constants, true) {
            return Ok(Self::Quantiles(levels));
        }
        Ok(Standard::of(&objective, &link, &constants).map_or(Self::Unknown, Self::LocationScale))
    }
}

impl Standard {
    /// The distribution, if the loss is a multiple of its negative log-likelihood and predicts its location and scale.
    fn of(objective: &Objective, link: &Link, constants: &Constants) -> Option<Self> {
        let program = objective.program();
        let is_plain =
            program.shape == Shape::default() && program.columns.is_empty() && program.aggregates.is_empty();
        if !is_plain || objective.outputs() != 2 || link.names().len() != 2 {
            return None;
        }
        // The scale that these scores predict, and their losses at labels so many scales from the location.
        let losses = |scores: [f64; 2], points: &[f64]| {
            let predicted = link.apply(&scores, &[], constants);
            let labels: Vec<f64> = points.iter().map(|point| predicted[0] + predicted[1] * point).collect();
            let (rows, scores) = (
                Rows { labels: vec![labels.into()], ..Rows::default() },
                scores.map(|score| vec![score; points.len()]),
            );
            (
                predicted[1],
                objective
                    .evaluator(Order::Value)
                    .evaluate(&rows, 0..points.len(), &scores.concat(), constants)
                    .value
                    .clone(),
            )
        };
        let probes = [0.0, -2.5, -0.7, 0.4, 3.0];
        let ((scale, first), (other_scale, second)) =
            (losses([0.3, 0.4], &probes), losses([1.1, 0.9], &probes));
        let multiple = (second[0] - first[0]) / (other_scale / scale).ln();
        let is_shifted = |(a, b): (&f64, &f64)| ((b - a) - (second[0] - first[0])).abs() < 1e-9 * multiple;
        if !(multiple > 0.0 && scale > 0.0 && first.iter().zip(&second).all(is_shifted)) {
            return None;
        }
        let steps = (0..=2 * STEPS).map(|at| (at as f64 - STEPS as f64) * STEP);
        let points: Vec<f64> = steps.clone().map(f64::sinh).collect();
        let density = |loss: &f64| {
            Some(((first[0] - loss) / multiple).exp()).filter(|density| !density.is_nan()).unwrap_or(0.0)
        };
        let running = |heights: Vec<f64>| {
            let (heights, mut sums): (Vec<f64>, _) = (
                heights.iter().zip(steps.clone()).map(|(height, step)| height * step.cosh()).collect(),
                vec![0.0],
            );
            heights
                .windows(2)
                .for_each(|pair| sums.push(sums[sums.len() - 1] + STEP * pair[0].midpoint(pair[1])));
            sums
        };
        let mut below = running(losses([0.3, 0.4], &points).1.iter().map(density).collect());
        let total = Some(below[2 * STEPS]).filter(|total| total.is_normal())?;
        below.iter_mut().for_each(|below| *below /= total);
        let left = running(below.iter().map(|below| below * below).collect());
        // The grid is symmetric, so this is summed from the far end, where it is small.
        let right = running(below.iter().rev().map(|below| (1.0 - below).powi(2)).collect());
        Some(Self {
            points,
            below,
            crps: left.iter().zip(right.iter().rev()).map(|(left, right)| left + right).collect(),
        })
    }
}

/// The line through the two entries of a table whose rising `keys` are around `key`, or at the nearer end.
fn look_up(keys: &[f64], values: &[f64], key: f64) -> f64 {
    let at = keys.partition_point(|&known| known < key).clamp(1, keys.len() - 1);
    let share = if keys[at] > keys[at - 1] { (key - keys[at - 1]) / (keys[at] - keys[at - 1]) } else { 0.0 };
    values[at - 1] + share * (values[at] - values[at - 1])
}

fn scored_levels() -> impl Iterator<Item = f64> {
    (0..SCORED_LEVELS).map(|at| (at as f64 + 0.5) / SCORED_LEVELS as f64)
}

fn pinball(level: f64, error: f64) -> f64 {
    (level * error).max((level - 1.0) * error)
}

/// `crps` or `coverage` at these flat predictions.
pub(super) fn measure(
    metric: &Metric,
    family: &Family,
    model: &Stored,
    data: &Prepared,
    predictions: &[f64],
) -> Result<f64> {
    let (rows, labels) = (data.rows.len(), &*data.rows.labels[0]);
    let (at, mean) = (
        |column: usize, row: usize| predictions[column * rows + row],
        |term: &dyn Fn(usize) -> f64| weighted_mean(data, term),
    );
    let calibration = model
        .calibration
        .as_ref()
        .filter(|_| matches!(metric, Metric::Coverage(_)) || matches!(family, Family::Unknown));
    if let Some(calibration) = calibration {
        let (trees, features) =
            (Compiled::new(&calibration.trees, &model.schema), model.schema.align(data.features())?);
        let found = calibration.distributions(&trees, &data.pick_features(&features), predictions, rows);
        let mut scores = vec![0.0; rows];
        if let &Metric::Coverage(level) = metric {
            scores = found
                .intervals(level)?
                .zip(labels)
                .map(|([low, high], label)| f64::from((low..=high).contains(label)))
                .collect();
        }
        for level in scored_levels().filter(|_| matches!(metric, Metric::Crps)) {
            for ((score, quantile), label) in scores.iter_mut().zip(found.quantiles(level)).zip(labels) {
                *score += 2.0 * pinball(level, label - quantile) / SCORED_LEVELS as f64;
            }
        }
        return mean(&|row| scores[row]);
    }
    match (family, metric) {
        (Family::LocationScale(Standard { points, below, crps }), _) => {
            let standardised = |row: usize| (labels[row] - at(0, row)) / at(1, row);
            let &Metric::Coverage(level) = metric else {
                return mean(&|row| at(1, row) * look_up(points, crps, standardised(row)));
            };
            let [low, high] = [1.0 - level, 1.0 + level].map(|twice| look_up(below, points, twice / 2.0));
            mean(&|row| f64::from((low..=high).contains(&standardised(row))))
        }
        (Family::Quantiles(known), &Metric::Coverage(level)) => {
            let column = |wanted: f64| {
                let found =
                    known.iter().find(|(_, level)| (level - wanted).abs() < 1e-4).map(|(column, _)| *column);
                found.ok_or_else(|| {
                    unfit(
                        metric,
                        &format!("the loss predicts no quantile at {}", crate::text::number(wanted)),
                    )
                })
            };
            let (low, high) = (column((1.0 - level) / 2.0)?, column((1.0 + level) / 2.0)?);
            mean(&|row| f64::from((at(low, row)..=at(high, row)).contains(&labels[row])))
        }
        (Family::Quantiles(known), _) => {
            // The pinball loss at the known levels alone would flatter a model that has few of them.
            let log_odds = |level: f64| (level / (1.0 - level)).ln();
            let keys: Vec<f64> = known.iter().map(|&(_, level)| log_odds(level)).collect();
            let wanted: Vec<(f64, f64)> = scored_levels().map(|level| (level, log_odds(level))).collect();
            mean(&|row| {
                let quantiles: Vec<f64> = known.iter().map(|&(column, _)| at(column, row)).collect();
                let term = |&(level, key): &(f64, f64)| {
                    pinball(level, labels[row] - look_up(&keys, &quantiles, key))
                };
                2.0 * wanted.iter().map(term).sum::<f64>() / SCORED_LEVELS as f64
            })
        }
        (Family::Unknown, _) => Err(unfit(
            metric,
            "it needs a loss that predicts a location and a scale, or several quantiles, or else a finished model that has intervals",
        )),
    }
}
