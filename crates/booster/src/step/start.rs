//! The constant scores that minimise the loss, or the reason why there are none.

use lossmith_objective::{Constants, Order};

use super::learned::improve_learned;
use super::line::{ConstantScores, Probe, refine};
use super::scan::Candidates;
use super::sweep::Block;
use super::together;
use crate::error::{Error, Result};
use crate::simd::weighted_sum;

const MOST_SWEEPS: usize = 40;

/// The search for a start, as it stands.
pub(super) struct Start {
    pub point: Vec<f64>,
    pub constants: Constants,
    /// A first step for refining each output, or `None` where it is to stay.
    steps: Vec<Option<f64>>,
}

impl Start {
    pub fn new(outputs: usize, constants: Constants) -> Self {
        Self { point: vec![0.0; outputs], constants, steps: vec![Some(1.0); outputs] }
    }

    /// Solves a quadratic loss in closed form. Returns false if some row curves downwards, or is not finite.
    pub fn solve_quadratic(&mut self, table: &mut ConstantScores) -> Result<bool> {
        // The second pass removes the first one's rounding, where labels are far from 0.
        for _ in 0..2 {
            let visit = |block: &Block, sums: &mut [f64]| {
                sums[0] += weighted_sum(block.gradient(0), block.weights, |gradient| gradient);
                sums[1] += weighted_sum(block.hessian(0), block.weights, |hessian| hessian);
                sums[2] += weighted_sum(block.hessian(0), None, |hessian| hessian.min(0.0));
                sums[3] += weighted_sum(block.value(), block.weights, |value| value);
            };
            let fill = ConstantScores::fill(table.offset, table.sweeper.rows.len(), &self.point);
            let sums = table.sweeper.sum((Order::Hessian, &self.constants), fill, 4, visit)?;
            if !(sums.iter().all(|sum| sum.is_finite()) && sums[1] > 0.0 && sums[2] == 0.0) {
                return Ok(false);
            }
            self.point[0] -= sums[0] / sums[1];
        }
        Ok(true)
    }

    /// Tries a wide range of scores for each output in turn, since a loss may be flat or undefined at 0.
    /// Returns false if the loss is finite at none.
    pub fn scan(&mut self, table: &mut ConstantScores) -> Result<bool> {
        let outputs = self.point.len();
        // Statistics need some value before the shape of the loss can be looked at.
        self.constants.statistics.fill(1.0);
        let mut candidates = Candidates::new(table, &self.constants)?;
        if !self.find_finite_point(table, &candidates.usual)? {
            return Ok(false);
        }
        if outputs > super::FEW_OUTPUTS {
            candidates.thin();
        }
        // Of many outputs only the first is scanned, which shows a reversed sign.
        let scanned = if together::are_many(outputs) { 1 } else { outputs };
        let mut has_slope = scanned < outputs;
        for output in 0..scanned {
            let name = if outputs == 1 { "f".to_owned() } else { format!("f[{output}]") };
            let first = self.point[output];
            let choice = candidates
                .choose((outputs > 1).then_some(first), &name, |at| self.probe_afresh(table, output, at))?;
            (self.point[output], self.steps[output]) =
                choice.as_ref().map_or((first, Some(1.0)), |choice| (choice.at, choice.step));
            has_slope |= choice.is_some_and(|choice| choice.has_slope);
        }
        if has_slope { Ok(true) } else { Err(Error::NoSlope) }
    }

    /// Moves one output, and takes the loss with the statistics that it has there.
    fn probe_afresh(&mut self, table: &mut ConstantScores, output: usize, at: f64) -> Result<Probe> {
        self.point[output] = at;
        let is_defined = self.refresh(table).is_ok();
        let probe = table.probe(&self.point, output, at, &self.constants)?;
        Ok(if is_defined { probe } else { Probe { loss: f64::NAN, ..probe } })
    }

    /// Moves all outputs together to the first candidate at which the loss is finite and, if possible, has a slope.
    fn find_finite_point(&mut self, table: &mut ConstantScores, candidates: &[f64]) -> Result<bool> {
        let (several, mut flat) = (self.point.len() > 1, None);
        for at in several.then_some(0.0).into_iter().chain(candidates.iter().copied()) {
            self.point.fill(at);
            let probe = self.probe_afresh(table, 0, at)?;
            if probe.is_finite() && (probe.magnitude > 0.0 || !several) {
                return Ok(true);
            }
            flat = flat.or(probe.is_finite().then_some(at));
        }
        self.point.fill(flat.unwrap_or(candidates[0]));
        Ok(flat.is_some())
    }

    /// Goes on along the line from `earlier` through the current point. Where outputs are strongly correlated,
    /// sweeps creep along a valley, and this line runs down it.
    fn follow_valley(&mut self, table: &mut ConstantScores, earlier: &[f64], tolerance: f64) -> Result<()> {
        let rates: Vec<(usize, f64)> =
            self.point.iter().zip(earlier).map(|(now, then)| now - then).enumerate().collect();
        let point = |at: f64| {
            self.point.iter().zip(&rates).map(|(now, (_, rate))| now + at * rate).collect::<Vec<f64>>()
        };
        let mut probe = |at| table.probe_at(&point(at), &rates, at, &self.constants);
        self.point = point(refine(probe(0.0)?, 1.0, tolerance.max(1e-9), probe)?.at);
        Ok(())
    }

    /// Refines the outputs, with the learned constants and statistics in between, until nothing moves.
    /// Returns false if the loss is not finite on this table.
    pub fn refine(&mut self, table: &mut ConstantScores, tolerance: f64, most_sweeps: usize) -> Result<bool> {
        let objective = table.sweeper.objective;
        let alone = self.point.len() == 1 && self.constants.learned.is_empty() && !objective.has_statistics();
        let mut last_gain = f64::INFINITY;
        for sweep in 0..if alone { 1 } else { most_sweeps.min(MOST_SWEEPS) } {
            self.refresh(table)?;
            let earlier = self.point.clone();
            let found = match together::are_many(self.point.len()) {
                true => together::descend(table, &mut self.point, &self.constants, tolerance)?,
                false => self.refine_each(table, tolerance)?,
            };
            let Some((gain, loss)) = found else { return Ok(false) };
            // Two sweeps in a row end on the valley's floor, so every other one gives its direction.
            if sweep % 2 == 1 && self.point.len() > 1 && gain > 1e-12 * loss.abs() {
                self.follow_valley(table, &earlier, tolerance)?;
            }
            let mut constants_moved = false;
            if !self.constants.learned.is_empty() {
                let scores = table.scores(&self.point);
                for _ in 0..4 {
                    constants_moved |=
                        improve_learned(&mut table.sweeper.whole, &scores, &mut self.constants)?;
                }
            }
            // A statistic can keep the scores wandering, so it gets a few sweeps only.
            let settled = gain <= 1e-15 * loss.abs() && !constants_moved;
            if settled || (objective.has_statistics() && sweep >= 4 && gain >= last_gain) {
                break;
            }
            last_gain = gain;
        }
        Ok(true)
    }

    /// One sweep over the outputs. Returns the gain and the loss, or `None` if that is not finite.
    fn refine_each(&mut self, table: &mut ConstantScores, tolerance: f64) -> Result<Option<(f64, f64)>> {
        let (mut gain, mut loss) = (0.0, 0.0);
        for output in 0..self.point.len() {
            let mut probe = |at| table.probe(&self.point, output, at, &self.constants);
            let from = probe(self.point[output])?;
            if !from.is_finite() {
                return Ok(None);
            }
            let best = self.steps[output].map_or(Ok(from), |step| refine(from, step, tolerance, probe))?;
            if best.at != from.at {
                self.steps[output] = Some((best.at - from.at).abs());
            }
            (self.point[output], gain, loss) = (best.at, gain + from.loss - best.loss, best.loss);
        }
        Ok(Some((gain, loss)))
    }

    pub fn refresh(&mut self, table: &ConstantScores) -> Result<()> {
        let sweeper = &table.sweeper;
        if sweeper.objective.has_statistics() {
            sweeper.objective.refresh_statistics(
                sweeper.rows,
                &table.scores(&self.point),
                &mut self.constants,
                sweeper.cluster,
            )?;
        }
        Ok(())
    }
}
