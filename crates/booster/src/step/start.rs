//! The constant scores that minimise the loss, or the reason why there are none.

use lossmith_objective::{Cluster, Constants, Order};

use super::learned::improve_learned;
use super::line::{ConstantScores, refine, scan};
use super::sweep::Block;
use crate::error::{Error, Result};
use crate::simd::weighted_sum;

/// Quantiles of the labels that are tried as starts.
const QUANTILES: usize = 24;
const MOST_SWEEPS: usize = 40;

/// The search for a start, as it stands.
pub(super) struct Start {
    pub point: Vec<f64>,
    pub constants: Constants,
    /// A first step for refining each output.
    steps: Vec<f64>,
}

impl Start {
    pub fn new(outputs: usize, constants: Constants) -> Self {
        Self { point: vec![0.0; outputs], constants, steps: vec![1.0; outputs] }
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
        let candidates = candidates(table)?;
        if !self.find_finite_point(table, &candidates)? {
            return Ok(false);
        }
        let mut has_slope = false;
        // With many outputs the range is thinned, and each is refined from there.
        let thinned = candidates
            .iter()
            .copied()
            .enumerate()
            .filter(|&(at, _)| outputs <= 8 || at % 4 == 0 || at + 2 >= candidates.len());
        let candidates: Vec<f64> = thinned.map(|(_, candidate)| candidate).collect();
        for output in 0..outputs {
            let name = if outputs == 1 { "f".to_owned() } else { format!("f[{output}]") };
            let mut ordered = candidates.clone();
            if outputs > 1 {
                ordered.retain(|&candidate| candidate != self.point[output]);
                ordered.insert(0, self.point[output]);
            }
            let found = scan(&ordered, &name, |at| {
                let probe = table.probe(&self.point, output, at, &self.constants)?;
                has_slope |= probe.magnitude > 0.0;
                Ok(probe)
            })?;
            if let Some((best, step)) = found {
                (self.point[output], self.steps[output]) = (best.at, step);
            }
        }
        if has_slope { Ok(true) } else { Err(Error::NoSlope) }
    }

    /// Moves all outputs together to the first candidate at which the loss is finite, taking statistics there.
    fn find_finite_point(&mut self, table: &mut ConstantScores, candidates: &[f64]) -> Result<bool> {
        let origin = (self.point.len() > 1).then_some(0.0);
        for at in origin.into_iter().chain(candidates.iter().copied()) {
            self.point.fill(at);
            if self.refresh(table).is_ok() && table.probe(&self.point, 0, at, &self.constants)?.is_finite() {
                return Ok(true);
            }
        }
        self.point.fill(candidates[0]);
        Ok(false)
    }

    /// Refines one output at a time, with the learned constants and statistics in between, until nothing moves.
    /// Returns false if the loss is not finite on this table.
    pub fn refine(&mut self, table: &mut ConstantScores, tolerance: f64, most_sweeps: usize) -> Result<bool> {
        let objective = table.sweeper.objective;
        let alone = self.point.len() == 1 && self.constants.learned.is_empty() && !objective.has_statistics();
        let mut last_gain = f64::INFINITY;
        for sweep in 0..if alone { 1 } else { most_sweeps.min(MOST_SWEEPS) } {
            self.refresh(table)?;
            let (mut gain, mut loss) = (0.0, 0.0);
            for output in 0..self.point.len() {
                let mut probe = |at| table.probe(&self.point, output, at, &self.constants);
                let from = probe(self.point[output])?;
                if !from.is_finite() {
                    return Ok(false);
                }
                let best = refine(from, self.steps[output], tolerance, probe)?;
                if best.at != from.at {
                    self.steps[output] = (best.at - from.at).abs();
                }
                (self.point[output], gain, loss) = (best.at, gain + from.loss - best.loss, best.loss);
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

/// Scores to try, likeliest first: the labels' quantiles, their logarithms, and a ladder of raw scores that ends
/// far out on both sides. An offset's mean is taken off.
fn candidates(table: &ConstantScores) -> Result<Vec<f64>> {
    let (rows, cluster) = (table.sweeper.rows, table.sweeper.cluster);
    let stride = rows.len().div_ceil(1 << 14).max(1);
    let labels = rows
        .labels
        .iter()
        .flat_map(|labels| (0..rows.len()).step_by(stride).map(|row| [labels[row], rows.weight(row)]));
    let outwards = (0..=QUANTILES / 2)
        .map(|away| away as f64 / QUANTILES as f64)
        .flat_map(|away| [0.5 - away, 0.5 + away]);
    let quantiles =
        weighted_quantiles(labels.filter(|[label, _]| label.is_finite()).collect(), outwards, cluster)?;
    let mut offsets = table.offset.map_or([0.0; 2], |offset| [offset.iter().sum(), offset.len() as f64]);
    cluster.sum(&mut offsets)?;
    let shift = offsets[0] / offsets[1].max(1.0);

    let mut candidates: Vec<f64> = quantiles.iter().map(|quantile| quantile - shift).collect();
    candidates.push(0.0);
    let logarithms = quantiles.iter().step_by(3).map(|quantile| quantile.abs().ln() - shift);
    candidates.extend(logarithms.filter(|logarithm| logarithm.is_finite()));
    let size = quantiles.iter().fold(0.0, |size, quantile| quantile.abs().max(size));
    let ladder = [0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 256.0, 1e4, 1e8, 1e-3, 1e-6];
    let beyond = [4.0, 1e3, 1e12, 1e40].map(|factor| factor * size.max(1e8));
    let near_labels = [2.0, 16.0].map(|factor| factor * size);
    candidates.extend(ladder.into_iter().chain(near_labels).chain(beyond).flat_map(|rung| [rung, -rung]));
    let mut seen = std::collections::HashSet::new();
    candidates.retain(|candidate| seen.insert((candidate + 0.0).to_bits()));
    Ok(candidates)
}

/// Quantiles of `[value, weight]` pairs from all workers. There are none if there are no pairs.
pub(super) fn weighted_quantiles(
    mine: Vec<[f64; 2]>,
    shares: impl IntoIterator<Item = f64>,
    cluster: &Cluster,
) -> Result<Vec<f64>> {
    let mut all = cluster.gather(&mine)?.concat();
    all.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let mut total = 0.0;
    for pair in &mut all {
        total += pair[1];
        pair[1] = total;
    }
    // Just short of the exact share, so that rounding in the weights cannot decide.
    let quantile = |share: f64| all.get(all.partition_point(|pair| pair[1] < total * share * (1.0 - 1e-9)));
    Ok(shares.into_iter().filter_map(quantile).map(|pair| pair[0]).collect())
}
