//! The pass that takes the loss and the gradients at new scores.

use std::ops::Range;

use lossmith_objective::Order;

use super::{Descent, Standing};
use crate::error::{Error, Result};
use crate::params::Step;
use crate::simd::{prefetch_all, weighted_sum};
use crate::step::curvature::{Curvature, Scales};
use crate::step::sweep::Block;
use crate::threads::{BLOCK, by_span, span_len};

/// Past this many scores a pass streams from memory, and asks for each block while it works on the last.
const CACHED_SCORES: usize = 1 << 16;

impl Descent<'_> {
    /// Picks units in which the gradients and curvatures at the start are near 1, so that single precision holds
    /// them whatever the loss's own scale.
    pub(super) fn choose_units(&mut self) -> Result<()> {
        let (rows, outputs, scores) = (self.data.place.rows, self.moves.len(), &self.scores);
        let fill = |output: usize, range: Range<usize>, out: &mut [f64]| {
            out.copy_from_slice(&scores[output * rows..][range])
        };
        let visit = |block: &Block, sums: &mut [f64]| {
            for (output, sums) in sums.chunks_mut(2).enumerate() {
                sums[0] += weighted_sum(block.gradient(output), block.weights, f64::abs);
                sums[1] += weighted_sum(block.hessian(output), block.weights, f64::abs);
            }
        };
        let sums = self.sweeper.sum((Order::Hessian, &self.constants), fill, 2 * outputs, visit)?;
        for (output, sums) in sums.chunks(2).enumerate() {
            let [gradient, hessian] = [sums[0], sums[1]].map(|sum| sum / self.data.place.total_weight);
            let curvature = match self.rule {
                Curvature::Exact => hessian,
                Curvature::Unit => 1.0,
                Curvature::Safe(_) => gradient / self.lengths[output],
            };
            self.pace.gradients[output] = gradient;
            self.units[output] = [gradient, curvature].map(|mean| match self.params.step {
                _ if !mean.is_normal() => 1.0,
                Step::Auto => mean,
                // XGBoost's rule compares sums with whole numbers, which only a power of two leaves exact.
                _ => mean.log2().round().exp2(),
            });
        }
        Ok(())
    }

    /// Takes the loss and the gradients at the current scores.
    pub(super) fn stand(&mut self) -> Result<()> {
        self.standing = self.evaluate(false, true)?;
        self.require_finite()
    }

    pub(super) fn require_finite(&mut self) -> Result<()> {
        if self.standing.is_finite() {
            return Ok(());
        }
        let advice = if self.params.step == Step::Auto {
            ""
        } else {
            ". The step `auto` keeps scores where the loss is finite"
        };
        Err(match self.sweeper.first_failure(&self.scores, &self.constants)? {
            Some((row, problem)) => self.data.source.error(row, format!("{problem}{advice}")),
            None => Error::Data(format!("the training loss is not finite{advice}")),
        })
    }

    /// One pass that writes the trial scores, with the moves or without, and if asked the gradients there.
    pub(super) fn evaluate(&mut self, moved: bool, with_slopes: bool) -> Result<Standing> {
        type State<'s> = ((Vec<&'s mut [f64]>, Vec<&'s mut [f32]>), Vec<&'s mut [f32]>);
        let (rows, outputs) = (self.data.place.rows, if with_slopes { self.moves.len() } else { 0 });
        let scales = |output: usize| Scales {
            length: self.lengths[output],
            reach: self.pace.reaches[output].max(self.pace.corner.width),
            width: self.pace.corner.width,
            least_slope: self.sweeper.objective.is_coupled().into(),
            gradient: self.pace.gradients[output],
            units: self.units[output],
        };
        let scales: Vec<Scales> = (0..outputs).map(scales).collect();
        let (span, streams) = (span_len(rows), self.scores.len() > CACHED_SCORES);
        let within = |range: &Range<usize>| range.start % span..range.start % span + range.len();
        let fill = |((trial, _), _): &mut State, output: usize, range: Range<usize>, out: &mut [f64]| {
            let (step, scores) = (&self.moves[output], &self.scores[output * rows..][range.clone()]);
            if moved {
                step.add(&step.values, range.clone(), scores, out);
                let Some(trial) = trial.get_mut(output) else { return };
                trial[within(&range)].copy_from_slice(out);
                if streams {
                    prefetch_all(next_block(&self.scores, output * rows + range.end));
                    prefetch_all(next_block(trial, within(&range).end));
                }
            } else {
                out.copy_from_slice(scores);
            }
        };
        let visit = |((_, gradient), curvature): &mut State, block: &Block, sums: &mut [f64]| {
            fearless_simd::dispatch!(crate::simd::level(), _simd => add_losses(block, sums));
            for (output, (scales, sums)) in scales.iter().zip(sums[2..].chunks_mut(2)).enumerate() {
                if streams {
                    prefetch_all(next_block(&self.data.rows.labels[0], block.rows.end));
                    prefetch_all(next_block(gradient[output], within(&block.rows).end));
                    prefetch_all(next_block(curvature[output], within(&block.rows).end));
                }
                let out =
                    [&mut gradient[output][within(&block.rows)], &mut curvature[output][within(&block.rows)]];
                let magnitudes = self.rule.store(block, output, scales, out);
                (sums[0], sums[1]) = (sums[0] + magnitudes[0], sums[1] + magnitudes[1]);
            }
        };
        let order = match self.rule {
            _ if !with_slopes => Order::Value,
            Curvature::Unit => Order::Gradient,
            _ => Order::Hessian,
        };
        let states = by_span(&mut self.trial, rows)
            .into_iter()
            .zip(by_span(&mut self.gradient, rows))
            .zip(by_span(&mut self.curvature, rows));
        let sums =
            self.sweeper.sweep((order, &self.constants), states.collect(), fill, 2 + 2 * outputs, visit)?;
        Ok(Standing { loss: sums[0], loss_magnitude: sums[1], magnitudes: sums[2..].as_chunks().0.to_vec() })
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
