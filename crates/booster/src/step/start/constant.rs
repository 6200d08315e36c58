//! The loss of a table at constant scores.

use std::ops::Range;

use lossmith_base::simd::weighted_sum;
use lossmith_base::threads::BLOCK;
use lossmith_base::{Error, Result};
use lossmith_model::clamp;
use lossmith_objective::{Constants, CurveEvaluator, Order, Section};

use crate::batch::{BatchEvaluator, Block, Fill, copy_of, sum_curves};
use crate::step::sample::{Draw, Sample};
use crate::step::surrogate::{bounded, project};

pub(super) fn constant_scores(offset: Option<&[f64]>, rows: usize, point: &[f64]) -> impl Fill {
    move |output: usize, range: Range<usize>, out: &mut [f64]| match offset {
        Some(offset) => out
            .iter_mut()
            .zip(&offset[output * rows..][range])
            .for_each(|(out, offset)| *out = offset + point[output]),
        None => out.fill(point[output]),
    }
}

/// Weighted sums over a table, along one output.
#[derive(Clone, Copy, Debug)]
pub(super) struct Probe {
    pub loss: f64,
    pub slope: f64,
    /// The sum of the slopes' sizes, against which a slope is small or not.
    pub magnitude: f64,
}

/// What a first look has shown of one output.
#[derive(Clone, Copy)]
pub(super) struct Scales {
    pub length: f64,
    /// The rows' mean loss above their least.
    pub excess: f64,
}

/// A table whose scores are one constant for each output, plus an offset.
pub(super) struct ConstantFit<'e, 'a> {
    pub evaluator: &'e mut BatchEvaluator<'a>,
    pub offset: Option<&'e [f64]>,
    pub point: Vec<f64>,
    /// The scores at `point`, within the evaluator's bounds.
    pub scores: Vec<f64>,
    pub constants: Constants,
    pub scales: Vec<Scales>,
    /// Whether the scores differ by a jitter. Where a link flattens that into rounding, the loss can seem to fall for ever.
    pub has_jitter: bool,
}

impl<'e, 'a> ConstantFit<'e, 'a> {
    pub fn new(
        evaluator: &'e mut BatchEvaluator<'a>,
        offset: Option<&'e [f64]>,
        constants: Constants,
    ) -> Self {
        let outputs = evaluator.objective.outputs();
        let scores = offset.map_or_else(|| vec![0.0; outputs * evaluator.rows.len()], <[f64]>::to_vec);
        let scales = vec![Scales { length: 1.0, excess: 0.0 }; outputs];
        Self { evaluator, offset, point: vec![0.0; outputs], scores, constants, scales, has_jitter: false }
    }

    pub fn set(&mut self, output: usize, at: f64) {
        self.point[output] = at;
        let rows = self.evaluator.rows.len();
        let scores = &mut self.scores[output * rows..][..rows];
        constant_scores(self.offset, rows, &self.point)(output, 0..rows, scores);
        clamp(&self.evaluator.bounds[output..=output], scores);
    }

    pub fn set_all(&mut self, point: &[f64]) {
        point.iter().enumerate().for_each(|(output, &at)| self.set(output, at));
    }

    pub fn refresh_statistics(&mut self) -> Result<()> {
        let BatchEvaluator { objective, rows, cluster, .. } = self.evaluator;
        Ok(objective.refresh_statistics(rows, &self.scores, &mut self.constants, cluster)?)
    }

    /// The loss, and the sums of each output's slopes, their sizes and their Hessians, if `order` has them.
    pub fn sums(&mut self, order: Order) -> Result<(f64, Vec<[f64; 3]>)> {
        let bounds = self.evaluator.bounds.clone();
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), block.weights, |value| value);
            for (output, [slope, magnitude, hessian]) in sums[1..].as_chunks_mut().0.iter_mut().enumerate() {
                let part = block.part(output);
                project(bounds[output], &block.scores[part.clone()], &mut block.derivatives.gradient[part]);
                *slope += weighted_sum(block.gradient(output), block.weights, |slope| slope);
                *magnitude += weighted_sum(block.gradient(output), block.weights, f64::abs);
                if order == Order::Hessian {
                    *hessian += weighted_sum(block.hessian(output), block.weights, |h| {
                        if h >= 0.0 { h } else { f64::NAN }
                    });
                }
            }
        };
        let fill = copy_of(&self.scores, self.evaluator.rows.len());
        let sums = self.evaluator.sum((order, &self.constants), fill, 1 + 3 * self.point.len(), visit)?;
        Ok((sums[0], sums[1..].as_chunks().0.to_vec()))
    }

    /// The loss with fresh statistics, or NaN if it or a slope is not finite.
    pub fn loss(&mut self) -> Result<f64> {
        self.refresh_statistics()?;
        let (loss, sums) = self.sums(Order::Gradient)?;
        Ok(if loss.is_finite() && sums.iter().all(|sums| sums[1].is_finite()) { loss } else { f64::NAN })
    }

    pub fn sample(&mut self, section: &Section, output: usize, draw: &Draw) -> Result<Sample> {
        let BatchEvaluator { rows, cluster, whole, .. } = self.evaluator;
        let curves = whole.frozen(&self.scores, &self.constants)?.curves(section, 0..rows.len());
        Sample::new(&curves, &self.scores[output * rows.len()..], draw, cluster)
    }

    /// Solves a quadratic loss in closed form. Returns false if some row curves downwards, or is not finite.
    pub fn solve_quadratic(&mut self) -> Result<bool> {
        // The second pass removes the first one's rounding, where labels are far from 0.
        for _ in 0..2 {
            let (loss, sums) = self.sums(Order::Hessian)?;
            let [slope, _, hessian] = sums[0];
            if !((loss + slope + hessian).is_finite() && hessian > 0.0) {
                return Ok(false);
            }
            self.set(0, self.point[0] - slope / hessian);
        }
        Ok(true)
    }

    /// The sums of one output's section at `at`, with all else frozen.
    pub fn probe_section(&mut self, section: &Section, output: usize, at: f64) -> Result<Probe> {
        let BatchEvaluator { rows, cluster, bounds, whole, interrupt, .. } = self.evaluator;
        interrupt.check()?;
        let (frozen, offset) = (
            whole.frozen(&self.scores, &self.constants)?,
            self.offset.map(|all| &all[output * rows.len()..]),
        );
        let visit = |evaluators: &mut [CurveEvaluator], range: Range<usize>, sums: &mut [f64]| {
            let [scores, room] = &mut [[0.0; BLOCK]; 2];
            let (scores, weights) =
                (&mut scores[..range.len()], rows.weights.as_ref().map(|all| &all[range.clone()]));
            constant_scores(offset, 0, &[at])(0, range.clone(), scores);
            let found =
                evaluators[0].slopes(&frozen.curves(section, range), bounded(bounds[output], scores, room));
            project(bounds[output], scores, &mut found.gradient);
            sums[0] += weighted_sum(&found.value, weights, |value| value);
            sums[1] += weighted_sum(&found.gradient, weights, |slope| slope);
            sums[2] += weighted_sum(&found.gradient, weights, f64::abs);
        };
        let sums = sum_curves((rows.len(), 1), cluster, 3, visit)?;
        Ok(Probe { loss: sums[0], slope: sums[1], magnitude: sums[2] })
    }

    /// The loss along one output. Its section costs least, but knows nothing of sums and statistics that move with it.
    pub fn probe(&mut self, section: &Section, output: usize, at: f64, fresh: bool) -> Result<Probe> {
        let objective = self.evaluator.objective;
        if !(objective.is_coupled() || (fresh && objective.has_statistics())) {
            return self.probe_section(section, output, at);
        }
        self.set(output, at);
        if fresh {
            self.refresh_statistics()?;
        }
        let (loss, sums) = self.sums(Order::Gradient)?;
        Ok(Probe { loss, slope: sums[output][0], magnitude: sums[output][1] })
    }

    pub fn no_minimum(&self, output: usize, rises: bool) -> Error {
        let score = if self.point.len() == 1 { "`f`".to_owned() } else { format!("`f[{output}]`") };
        Error::NoMinimum { score, direction: if rises { "rises" } else { "falls" } }
    }
}
