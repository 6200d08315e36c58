//! A linear learner that fits one coefficient after another.

use std::ops::Range;

use lossmith_base::Result;
use lossmith_base::threads::{BLOCK, add_in_order, pieces, span_len, spans};
use lossmith_data::Aligned;
use lossmith_model::{Effect, Linear, Term};
use lossmith_trees::{Constraints, Learner, Slopes};
use rayon::prelude::*;

use super::design::KeptDesign;

/// One sweep of coordinate descent a round. Numeric features are standardised, so that the penalties treat them
/// alike; as with trees, the penalties act on each round's step.
pub(super) struct SweepLearner {
    directions: Option<Vec<i8>>,
    design: KeptDesign,
}

impl SweepLearner {
    pub fn new(directions: Option<Vec<i8>>) -> Self {
        Self { directions, design: KeptDesign::default() }
    }
}

impl Learner for SweepLearner {
    fn fit(&self, slopes: &Slopes) -> Result<Term> {
        let design = self.design.get(slopes)?;
        // Each row's gradient under the quadratic model, after the coordinates so far.
        let mut gradient: Vec<f64> = slopes.gradient.iter().map(|&gradient| gradient.into()).collect();
        let sums = pass(slopes, &slopes.features[0], &mut gradient, 2, |sums, _, row| row.add_to(sums, 1.0))?;
        let intercept = if sums[1] > 0.0 { -sums[0] / sums[1] } else { 0.0 };
        gradient
            .iter_mut()
            .zip(slopes.curvature)
            .for_each(|(gradient, &curvature)| *gradient += intercept * f64::from(curvature));

        let mut effects = Vec::new();
        for (feature, (info, column)) in slopes.schema.features.iter().zip(slopes.features).enumerate() {
            let direction = self.directions.as_ref().map_or(0.0, |directions| directions[feature].into());
            let effect = if let Some(standard) = design.regressors[feature].standard {
                let sums = pass(slopes, column, &mut gradient, 2, |sums, value, row| {
                    row.add_to(sums, standard.of(value))
                })?;
                let slope = slopes.penalty.step(sums[0], sums[1]) * standard.unit;
                Effect::Line {
                    slope: if slope * direction < 0.0 { 0.0 } else { slope },
                    centre: standard.centre,
                }
            } else {
                let sums = pass(slopes, column, &mut gradient, 2 * info.levels.len(), |sums, level, row| {
                    if !level.is_nan() {
                        row.add_to(&mut sums[2 * level as usize..], 1.0);
                    }
                })?;
                Effect::Levels(Constraints::level_steps(&sums, direction, &slopes.penalty))
            };
            pass(slopes, column, &mut gradient, 0, |_, value, row| {
                *row.gradient += row.curvature * effect.of(value)
            })?;
            effects.push(effect);
        }
        let mut linear = Linear { intercept, effects };
        linear.scale(slopes.step_unit);
        Ok(Term::Linear(linear))
    }
}

struct Row<'a> {
    weight: f64,
    gradient: &'a mut f64,
    curvature: f64,
}

impl Row<'_> {
    /// Adds the row's gradient and curvature along a coordinate that has this value here.
    fn add_to(&self, sums: &mut [f64], value: f64) {
        sums[0] += self.weight * *self.gradient * value;
        sums[1] += self.weight * self.curvature * value * value;
    }
}

/// Visits every row with its value in `column`, and adds up `len` sums over all threads and workers.
fn pass(
    slopes: &Slopes,
    column: &Aligned,
    gradient: &mut [f64],
    len: usize,
    visit: impl Fn(&mut [f64], f64, Row) + Sync,
) -> Result<Vec<f64>> {
    let rows = gradient.len();
    let visit_span = |(span, gradient): (Range<usize>, &mut [f64])| {
        let (mut sums, mut values) = (vec![0.0; len], [0.0; BLOCK]);
        for (block, gradient) in pieces(span, BLOCK).zip(gradient.chunks_mut(BLOCK)) {
            column.read(block.clone(), &mut values[..block.len()]);
            for ((row, gradient), &value) in block.zip(gradient).zip(&values) {
                let weight = slopes.weights.map_or(1.0, |weights| weights[row]);
                visit(&mut sums, value, Row { weight, gradient, curvature: slopes.curvature[row].into() });
            }
        }
        sums
    };
    let parts: Vec<Vec<f64>> =
        spans(rows).into_par_iter().zip(gradient.par_chunks_mut(span_len(rows))).map(visit_span).collect();
    let mut sums = add_in_order(len, parts.iter().map(Vec::as_slice));
    if len > 0 {
        slopes.shard.cluster.sum(&mut sums)?;
    }
    Ok(sums)
}
