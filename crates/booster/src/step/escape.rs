//! Escape rounds, for rows that no slope leads to their minima: on a plateau, behind a jump, in a local minimum, or
//! held by other rows that tie on a kink.
//!
//! The tree is fitted to the signed rank of each row's distance from its minimum. Each leaf then tries steps of all
//! sizes on the true loss, and takes the best in full if its gain is more than chance.

use lossmith_base::Result;
use lossmith_base::random::Key;
use lossmith_base::simd::weighted_sum;
use lossmith_model::Bounds;
use lossmith_objective::{CurveEvaluator, Curves, Objective, Section};
use lossmith_trees::{Penalty, Pruning, Regularisation};

use super::direction::Direction;
use super::fitter::{Fitter, Target};
use super::minimise::scan;
use super::sample::{Draw, Sample, quantiles};
use super::state::{State, Units};
use crate::tuning;

/// The rows of a leaf on which its steps are compared. All its rows then judge the best.
const TRIAL_ROWS: usize = 384;
const QUANTILES: usize = 16;

const NO_PENALTY: Penalty =
    Penalty { lambda: 0.0, alpha: 0.0, min_child_weight: 0.0, min_gain: 0.0, max_step: f64::INFINITY };

/// Whether the loss's sections can be trusted far from where they were taken. With `fixed` or `rank` the gradient is
/// not that of the value, and an escape would run to wherever a frozen statistic lets rows off.
pub(crate) fn suits(objective: &Objective) -> bool {
    objective.is_conservative() && !objective.has_statistics()
}

/// Makes the state's directions those of an escape, for the outputs that have a section here. Returns what it is
/// expected to gain, less the `penalty` that the caller asks for.
pub(crate) fn propose(
    state: &mut State,
    fitter: &Fitter,
    sections: &[Option<&Section>],
    penalty: Option<Penalty>,
) -> Result<f64> {
    let mut gain = 0.0;
    for (output, section) in sections.iter().enumerate() {
        match section {
            Some(section) => {
                gain += propose_output(state, fitter, output, section, penalty.unwrap_or(NO_PENALTY))?
            }
            None => fit_ranks(&mut state.directions[output], fitter, output, &[], &[])?,
        }
    }
    Ok(gain)
}

/// How far an escape without penalties lowers the mean loss, if that is more than `needed`, which is given the rows'
/// mean loss above their least. The state's directions are lost.
pub(crate) fn attainable_gain(
    state: &mut State,
    fitter: &Fitter,
    needed: impl Fn(f64) -> f64,
) -> Result<Option<f64>> {
    let (shard, all) = (fitter.shard(), state.evaluator.objective.sections()?);
    let sections: Vec<Option<&Section>> =
        all.iter().map(|section| Some(section).filter(|section| !section.is_empty())).collect();
    let samples = state
        .samples(sections.iter().copied(), &Draw::spread(&state.data.rows, shard, tuning::SCOUT_ROWS))?;
    let excess: f64 = samples.iter().flatten().map(Sample::mean_excess).sum();
    let needed = needed(excess);
    if excess <= needed || propose(state, fitter, &sections, None)? <= needed * shard.total_weight {
        return Ok(None);
    }
    state.settle(fitter, 1.0);
    let gain = (state.totals.loss - state.evaluate(true, None)?.loss) / shard.total_weight;
    Ok(Some(gain).filter(|&gain| gain > needed))
}

fn propose_output(
    state: &mut State,
    fitter: &Fitter,
    output: usize,
    section: &Section,
    penalty: Penalty,
) -> Result<f64> {
    let (shard, bounds) = (fitter.shard(), state.evaluator.bounds[output]);
    let (cluster, draw) = (&shard.cluster, Draw::spread(&state.data.rows, shard, tuning::ESCAPE_ROWS));
    let bounded = state.evaluator.bounded(&state.scores);
    let curves = state
        .evaluator
        .whole
        .frozen(&bounded, &state.constants)?
        .curves(section, 0..shard.rows)
        .take(&draw.rows);
    let own =
        |scores: &[f64]| draw.rows.iter().map(|&row| scores[output * shard.rows + row]).collect::<Vec<f64>>();
    let (mine, scores) = (Sample::of(curves, own(&bounded), draw.weights).within(bounds), own(&state.scores));
    let distance = |row: usize| if mine.is_at_minimum(row) { 0.0 } else { mine.minima[row].at - scores[row] };
    let distances: Vec<f64> = (0..mine.len()).map(distance).collect();
    let direction = &mut state.directions[output];
    let pulls: Vec<Option<f64>> = mine
        .ties()
        .into_iter()
        .zip(&distances)
        .map(|(is_tied, &distance)| (!is_tied).then_some(distance))
        .collect();
    fit_ranks(direction, fitter, output, &draw.rows, &pulls)?;

    // Every worker searches every leaf, with the rows in one random order.
    let key =
        |&row: &usize| [u64::from(direction.leaves.of_rows[row]), Key(1).with(shard.number_of(row) as u64).0];
    let keys = cluster.gather(&draw.rows.iter().map(key).collect::<Vec<_>>())?.concat();
    let row = |row: usize| [scores[row], mine.weights[row], distances[row], mine.reach(row)];
    let rows = cluster.gather(&(0..mine.len()).map(row).collect::<Vec<_>>())?.concat();
    let (curves, mut order) = (mine.curves.gather(cluster)?, (0..keys.len()).collect::<Vec<usize>>());
    order.sort_unstable_by_key(|&row| keys[row]);

    let scale = shard.total_weight / rows.iter().map(|row| row[1]).sum::<f64>();
    let curvature = state.totals.outputs[output].magnitudes.curvature / shard.total_weight;
    direction.cells.iter_mut().for_each(|cell| cell.length = 0.0);
    let mut total = 0.0;
    for members in order.chunk_by(|&a, &b| keys[a][0] == keys[b][0]) {
        let [scores, weights, distances, reaches] =
            [0, 1, 2, 3].map(|at| members.iter().map(|&row| rows[row][at]).collect());
        let leaf = Leaf { curves: curves.take(members), scores, weights, distances, reaches, bounds };
        let step = leaf.best_step(penalty.max_step)?;
        let (gain, error) = leaf.gain(step);
        let net = scale * gain - step.abs() * (penalty.alpha + penalty.lambda * step.abs() / 2.0);
        let is_heavy_enough =
            scale * leaf.weights.iter().sum::<f64>() * curvature >= penalty.min_child_weight;
        if gain > tuning::ESCAPE_ERRORS * error && 2.0 * net > penalty.min_gain && is_heavy_enough {
            let cell = &mut direction.cells[keys[members[0]][0] as usize];
            (cell.step, cell.length, cell.longest) = (step, 1.0, 1.0);
            total += net;
        }
    }
    Ok(total)
}

/// Grows a tree by least squares on the signed ranks of some rows' distances. Without rows it is one leaf of 0.
///
/// A row that ties on a corner has no distance, and resists the others' pull as much as a typical row pulls. If it
/// counted for nothing, a leaf that such rows hold fast would look as promising as one that can move.
fn fit_ranks(
    direction: &mut Direction,
    fitter: &Fitter,
    output: usize,
    rows: &[usize],
    distances: &[Option<f64>],
) -> Result<()> {
    let (shard, table) = (fitter.shard(), &fitter.data.rows);
    let mut sizes =
        shard.cluster.gather(&distances.iter().flatten().copied().collect::<Vec<f64>>())?.concat();
    let pull: f64 = sizes.iter().map(|&distance| f64::from(distance > 0.0) - f64::from(distance < 0.0)).sum();
    sizes.iter_mut().for_each(|size| *size = size.abs());
    sizes.sort_unstable_by(f64::total_cmp);
    // Coarse ranks do as well, and are quick to look up.
    let steps: Vec<f64> = sizes.iter().copied().step_by(sizes.len().div_ceil(64).max(1)).collect();
    // A few huge weights would pass for noise that drowns every split.
    let weights =
        shard.cluster.gather(&rows.iter().map(|&row| table.weight(row)).collect::<Vec<f64>>())?.concat();
    let drawn = weights.len();
    let heaviest = quantiles(weights.into_iter().map(|weight| (weight, 1.0)), [tuning::HEAVY_QUANTILE])
        .pop()
        .unwrap_or(1.0);
    let signed_rank = |distance: f64| {
        // Equal distances share their middle rank.
        let rank = steps.partition_point(|&size| size < distance.abs())
            + steps.partition_point(|&size| size <= distance.abs());
        if distance == 0.0 { 0.0 } else { (rank as f64 / (2 * steps.len()) as f64).copysign(distance) }
    };
    let (mut gradient, mut curvature, mut sums) = (vec![0.0; shard.rows], vec![0.0; shard.rows], [0.0; 2]);
    for (&row, &distance) in rows.iter().zip(distances) {
        let rank = distance.map_or(-0.5f64.copysign(pull), signed_rank);
        let weight = table.weight(row).min(heaviest);
        let share = weight / table.weight(row);
        (gradient[row], curvature[row]) = ((-share * rank) as f32, share as f32);
        sums = [sums[0] + weight * rank.abs(), sums[1] + weight];
    }
    shard.cluster.sum(&mut sums)?;
    let least_rows = tuning::ESCAPE_LEAF_ROWS.min(drawn as f64 / 8.0);
    let penalty = Penalty { min_child_weight: least_rows * sums[1] / drawn.max(1) as f64, ..NO_PENALTY };
    let pruning = Some(Pruning { times_noise: tuning::ESCAPE_SPLIT, share_of_root: None });
    let target = Target {
        output,
        gradient: &gradient,
        curvature: &curvature,
        weights: table.weights.as_deref(),
        units: Units { gradient: 1.0, curvature: 1.0 },
        magnitudes: Units { gradient: sums[0], curvature: sums[1] },
        regularisation: Regularisation { pruning, ..penalty.into() },
    };
    fitter.fit(direction, &target, true)
}

/// The drawn rows of one leaf, in random order.
struct Leaf {
    curves: Curves<'static>,
    scores: Vec<f64>,
    weights: Vec<f64>,
    distances: Vec<f64>,
    reaches: Vec<f64>,
    bounds: Bounds,
}

impl Leaf {
    /// The losses of the first rows, whose `curves` these are, after a step.
    fn losses<'e>(&self, curves: &Curves, evaluator: &'e mut CurveEvaluator, step: f64) -> &'e [f64] {
        let moved = |score: &f64| (score + step).clamp(self.bounds.low, self.bounds.high);
        evaluator.values(curves, &self.scores[..curves.len()].iter().map(moved).collect::<Vec<f64>>())
    }

    /// The best of the steps that would bring some row to its minimum, and of a ladder of others.
    fn best_step(&self, longest: f64) -> Result<f64> {
        let curves = self.curves.take(&(0..self.scores.len().min(TRIAL_ROWS)).collect::<Vec<_>>());
        let weighted = |values: &[f64]| {
            values
                .iter()
                .copied()
                .zip(self.weights.iter().copied())
                .take(TRIAL_ROWS)
                .collect::<Vec<_>>()
                .into_iter()
        };
        let mut steps =
            quantiles(weighted(&self.distances), (0..=QUANTILES).map(|at| at as f64 / QUANTILES as f64));
        for length in quantiles(weighted(&self.reaches).filter(|(reach, _)| *reach > 0.0), [0.5]) {
            steps.extend((-2..=2).flat_map(|rung| [-length, length].map(|length| length * 2f64.powi(rung))));
        }
        steps.retain(|step| step.abs() <= longest);
        let mut evaluator = CurveEvaluator::default();
        let weights = Some(&self.weights[..curves.len()]);
        scan(0.0, steps, 0.01, |step| {
            Ok(weighted_sum(self.losses(&curves, &mut evaluator, step), weights, |loss| loss))
        })
    }

    /// The fall of the weighted loss by a step, and its standard error.
    fn gain(&self, step: f64) -> (f64, f64) {
        let mut evaluator = CurveEvaluator::default();
        let before = self.losses(&self.curves, &mut evaluator, 0.0).to_vec();
        let after = self.losses(&self.curves, &mut evaluator, step);
        let gains = || {
            before
                .iter()
                .zip(after)
                .zip(&self.weights)
                .map(|((before, after), weight)| weight * (before - after))
        };
        let (sum, count) = (gains().sum::<f64>(), before.len() as f64);
        (sum, gains().map(|gain| (gain - sum / count).powi(2)).sum::<f64>().sqrt())
    }
}
