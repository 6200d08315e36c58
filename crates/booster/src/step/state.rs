//! The training scores, and the pass that takes the loss and the gradients at new ones.

use std::ops::Range;

use fearless_simd::dispatch;
use lossmith_base::memory::Slab;
use lossmith_base::scheduler::spread;
use lossmith_base::simd::{prefetch_all, weighted_sum};
use lossmith_base::threads::{BLOCK, by_span, pieces, span_len, spans};
use lossmith_base::{Error, Result};
use lossmith_model::Term;
use lossmith_objective::{Constants, Order, Section};

use super::direction::Direction;
use super::learned::improve_learned;
use super::sample::{Draw, Sample};
use super::{Fitter, StepRule};
use crate::batch::{BatchEvaluator, Block, Fill};
use crate::prepared::Prepared;

/// Past this many scores a pass streams from memory, and asks for each block while it works on the last.
const CACHED_SCORES: usize = 1 << 16;

/// A size of gradient and one of curvature.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Units {
    pub gradient: f64,
    pub curvature: f64,
}

/// Weighted sums over the table at some scores.
#[derive(Clone, Debug, Default)]
pub(crate) struct Totals {
    pub loss: f64,
    /// The sum of the losses' sizes, which says how much of a change in `loss` is rounding.
    pub loss_magnitude: f64,
    /// Empty if only the loss was taken.
    pub outputs: Vec<OutputTotals>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OutputTotals {
    pub magnitudes: Units,
    /// The loss above the rows' least, or 0 where that is not known.
    pub excess: f64,
}

impl Totals {
    pub(super) fn is_finite(&self) -> bool {
        let is_finite =
            |output: &OutputTotals| (output.magnitudes.gradient + output.magnitudes.curvature).is_finite();
        self.loss_magnitude.is_finite() && self.outputs.iter().all(is_finite)
    }
}

pub(crate) struct State<'a> {
    pub evaluator: BatchEvaluator<'a>,
    pub data: &'a Prepared<'a>,
    pub constants: Constants,
    /// The sums of the terms, before the bounds are applied.
    pub scores: Slab<f64>,
    /// The scores being tried. Coupled rows have enough arrays already, and add the step again when it is accepted.
    trial: Slab<f64>,
    /// What the learner fits, in `units`, which keep them near 1 so that single precision holds them.
    pub gradient: Slab<f32>,
    pub curvature: Slab<f32>,
    pub units: Vec<Units>,
    pub totals: Totals,
    pub directions: Vec<Direction>,
}

impl<'a> State<'a> {
    /// A state that has no gradients until [`State::begin`].
    pub fn new(
        evaluator: BatchEvaluator<'a>,
        data: &'a Prepared<'a>,
        scores: Vec<f64>,
        constants: Constants,
    ) -> Self {
        let (outputs, len) = (evaluator.objective.outputs(), scores.len());
        Self {
            trial: Slab::zeroed(if evaluator.objective.is_coupled() { 0 } else { len }),
            evaluator,
            data,
            constants,
            scores: scores.into(),
            gradient: Slab::zeroed(len),
            curvature: Slab::zeroed(len),
            units: vec![Units { gradient: 1.0, curvature: 1.0 }; outputs],
            totals: Totals::default(),
            directions: (0..outputs).map(|_| Direction::default()).collect(),
        }
    }

    /// Picks the units, which `round` may round, and takes the first gradients.
    pub fn begin(&mut self, rule: &dyn StepRule, round: fn(f64) -> f64) -> Result<()> {
        self.refresh(rule)?;
        let unit = |sum: f64| {
            Some(sum / self.data.shard.total_weight).filter(|mean| mean.is_normal()).map_or(1.0, round)
        };
        let units = |OutputTotals { magnitudes, .. }: &OutputTotals| Units {
            gradient: unit(magnitudes.gradient),
            curvature: unit(magnitudes.curvature),
        };
        self.units = self.totals.outputs.iter().map(units).collect();
        self.refresh(rule)
    }

    /// Takes the loss and the gradients at the current scores.
    pub fn refresh(&mut self, rule: &dyn StepRule) -> Result<()> {
        self.totals = self.evaluate(false, Some(rule))?;
        self.require_finite()
    }

    /// The weighted mean loss at the current scores.
    pub fn loss(&self) -> f64 {
        self.totals.loss / self.data.shard.total_weight
    }

    /// Whether the directions are those of one tree for several outputs.
    pub(super) fn share_leaves(&self) -> bool {
        matches!(&self.directions[..], [first, second, ..] if std::sync::Arc::ptr_eq(&first.leaves, &second.leaves))
    }

    pub fn own_scores(&self, output: usize) -> &[f64] {
        &self.scores[output * self.data.shard.rows..][..self.data.shard.rows]
    }

    /// The drawn rows' curves along each output that has a section here.
    pub fn samples<'s>(
        &mut self,
        sections: impl Iterator<Item = Option<&'s Section>>,
        draw: &Draw,
    ) -> Result<Vec<Option<Sample>>> {
        let (shard, scores) = (&self.data.shard, self.evaluator.bounded(&self.scores));
        let frozen = self.evaluator.whole.frozen(&scores, &self.constants)?;
        let sample = |output: usize, section| {
            Sample::new(
                &frozen.curves(section, 0..shard.rows),
                &scores[output * shard.rows..],
                draw,
                &shard.cluster,
            )
        };
        sections
            .enumerate()
            .map(|(output, section)| section.map(|section| sample(output, section)).transpose())
            .collect()
    }

    /// Fixes the step that is to be tried, as this share of each cell's, and returns the terms that it stands for.
    pub fn settle(&mut self, fitter: &Fitter, rate: f64) -> Vec<Term> {
        let constraints = |output| fitter.constraints.of_output(Some(output));
        self.directions
            .iter_mut()
            .enumerate()
            .map(|(output, direction)| direction.settle(rate, constraints(output)))
            .collect()
    }

    /// Evaluates the step. Where constants are about to change, the gradients would be of no use yet.
    pub fn try_step(&mut self, rule: &dyn StepRule) -> Result<Totals> {
        self.evaluate(true, Some(rule).filter(|rule| rule.reads_gradients() && !self.has_constants()))
    }

    fn has_constants(&self) -> bool {
        !(self.constants.learned.is_empty() && self.constants.statistics.is_empty())
    }

    /// Moves to the scores that were tried last, and brings the constants and statistics up to date.
    pub(super) fn accept(
        &mut self,
        totals: Totals,
        terms: &[Term],
        fitter: &Fitter,
        rule: &dyn StepRule,
    ) -> Result<()> {
        self.totals = totals;
        if !self.directions.iter().all(Direction::has_leaves) {
            self.directions
                .iter_mut()
                .zip(terms)
                .for_each(|(direction, term)| direction.follow_exactly(term, fitter.features));
            self.totals = self.try_step(rule)?;
        }
        if self.evaluator.objective.is_coupled() {
            self.add_step();
        } else {
            std::mem::swap(&mut self.scores, &mut self.trial);
        }
        self.require_finite()?;
        if !self.has_constants() {
            return Ok(());
        }
        // About what a step of the first round could gain in one row.
        let scale = self.units.iter().map(|units| units.gradient * units.gradient / units.curvature).sum();
        let (scores, evaluator) = (self.evaluator.bounded(&self.scores), &mut self.evaluator);
        improve_learned(&mut evaluator.whole, &scores, &mut self.constants, scale)?;
        evaluator.objective.refresh_statistics(
            evaluator.rows,
            &scores,
            &mut self.constants,
            evaluator.cluster,
        )?;
        self.totals = self.evaluate(false, Some(rule).filter(|rule| rule.reads_gradients()))?;
        self.require_finite()
    }
    fn add_step(&mut self) {
        let (rows, directions) = (self.data.shard.rows, &self.directions);
        spread(spans(rows).into_iter().zip(by_span(&mut self.scores, rows)).collect(), |(span, scores)| {
            for (direction, scores) in directions.iter().zip(scores) {
                for (block, scores) in pieces(span.clone(), BLOCK).zip(scores.chunks_mut(BLOCK)) {
                    let before = &mut [0.0; BLOCK][..scores.len()];
                    before.copy_from_slice(scores);
                    direction.add(&direction.values, block, before, scores);
                }
            }
        });
    }

    fn require_finite(&mut self) -> Result<()> {
        if self.totals.is_finite() {
            return Ok(());
        }
        let scores = self.evaluator.bounded(&self.scores);
        Err(match self.evaluator.first_failure(&scores, &self.constants)? {
            Some((row, problem)) => self.data.error(row, problem),
            None => Error::NotFinite("the training loss is not finite".into()),
        })
    }

    /// One pass, at the current scores or after the step. With a rule it stores the gradients too.
    pub(super) fn evaluate(&mut self, stepped: bool, rule: Option<&dyn StepRule>) -> Result<Totals> {
        type Span<'s> = ((Vec<&'s mut [f64]>, Vec<&'s mut [f32]>), Vec<&'s mut [f32]>);
        let (rows, outputs) = (self.data.shard.rows, rule.map_or(0, |_| self.directions.len()));
        let (span, streams) = (span_len(rows), self.scores.len() > CACHED_SCORES);
        let values: Vec<&[f64]> =
            self.directions.iter().map(|direction| &direction.values[..]).filter(|_| stepped).collect();
        let fill = stepped_scores(&self.scores, &self.directions, &values);
        let visit = |((trial, gradient), curvature): &mut Span, block: &mut Block, sums: &mut [f64]| {
            let within = block.rows.start % span..block.rows.start % span + block.rows.len();
            for (output, trial) in trial.iter_mut().enumerate().filter(|_| stepped) {
                trial[within.clone()].copy_from_slice(&block.scores[block.part(output)]);
                if streams {
                    prefetch_all(next_block(&self.scores, output * rows + block.rows.end));
                    prefetch_all(next_block(trial, within.end));
                }
            }
            dispatch!(lossmith_base::simd::level(), _simd => add_losses(block, sums));
            let Some(rule) = rule else { return };
            for (output, sums) in sums[2..].chunks_mut(3).enumerate() {
                if streams {
                    prefetch_all(next_block(&self.data.rows.labels[0], block.rows.end));
                    prefetch_all(next_block(gradient[output], within.end));
                    prefetch_all(next_block(curvature[output], within.end));
                }
                sums[2] += rule.surrogate(block, output);
                let units = self.units[output];
                dispatch!(lossmith_base::simd::level(), _simd => {
                    sums[0] += narrow(block.gradient(output), units.gradient, block.weights, &mut gradient[output][within.clone()]);
                    sums[1] += narrow(block.hessian(output), units.curvature, block.weights, &mut curvature[output][within.clone()]);
                });
            }
        };
        let order = if rule.is_some() { Order::Hessian } else { Order::Value };
        let spans = by_span(&mut self.trial, rows)
            .into_iter()
            .zip(by_span(&mut self.gradient, rows))
            .zip(by_span(&mut self.curvature, rows));
        let mut sums =
            self.evaluator.pass((order, &self.constants), spans.collect(), &fill, 2 + 3 * outputs, visit)?;
        if !self.constants.widths.is_empty() {
            // The gradients are those of the smoothed loss, but the true one judges the step.
            let exact = Constants { widths: Vec::new(), ..self.constants.clone() };
            sums[0] = self.evaluator.total_loss(&exact, &fill)?;
        }
        let output = |sums: &[f64]| OutputTotals {
            magnitudes: Units { gradient: sums[0], curvature: sums[1] },
            excess: sums[2],
        };
        Ok(Totals {
            loss: sums[0],
            loss_magnitude: sums[1],
            outputs: sums[2..].chunks(3).map(output).collect(),
        })
    }
}

/// Fills with flat `scores` plus each direction's step, whose cells' values are in `values`. Without any it copies.
pub(super) fn stepped_scores<V: AsRef<[f64]> + Sync>(
    scores: &[f64],
    directions: &[Direction],
    values: &[V],
) -> impl Fill {
    let rows = scores.len() / directions.len();
    move |output: usize, range: Range<usize>, out: &mut [f64]| {
        let scores = &scores[output * rows..][range.clone()];
        match values.get(output) {
            Some(values) => directions[output].add(values.as_ref(), range, scores, out),
            None => out.copy_from_slice(scores),
        }
    }
}

fn next_block<T>(values: &[T], start: usize) -> &[T] {
    &values[start..values.len().min(start + BLOCK)]
}

#[inline(always)]
fn add_losses(block: &Block, sums: &mut [f64]) {
    sums[0] += weighted_sum(block.value(), block.weights, |value| value);
    sums[1] += weighted_sum(block.value(), block.weights, f64::abs);
}

/// Stores values as multiples of `unit`, and returns the weighted sum of their sizes.
#[inline(always)]
fn narrow(values: &[f64], unit: f64, weights: Option<&[f64]>, out: &mut [f32]) -> f64 {
    let inverse = unit.recip();
    out.iter_mut().zip(values).for_each(|(out, value)| *out = (value * inverse).clamp(-1e30, 1e30) as f32);
    weighted_sum(values, weights, f64::abs)
}
