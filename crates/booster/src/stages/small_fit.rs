//! A small model of the noise, fitted to held-out rows. Two halves of them say how many rounds it should have.

use std::sync::Arc;

use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_data::{Splitting, shared_group_ids};
use lossmith_model::Stored;

use crate::automatic::UNSCORED;
use crate::batch::bounded;
use crate::metric::{Metric, Scorer};
use crate::params::Params;
use crate::step::sample::range;
use crate::train::{Fit, Problem};
use crate::tuning;

/// The most rounds between two looks at the held-out loss.
const LONGEST_STRIDE: usize = 4;

/// Rows in two lists, which rise.
pub(super) struct Halves(pub [Arc<[u32]>; 2]);

impl Halves {
    /// Divides the rows of some folds, which keep groups and times together, or else those of a single one.
    pub fn of(problem: &Problem, folds: &[&[u32]]) -> Result<Self> {
        let (shard, mut halves) = (&problem.data.shard, [Vec::new(), Vec::new()]);
        if let [rows] = folds {
            let groups = problem
                .data
                .features()
                .require("group", "")
                .ok()
                .filter(|_| problem.splitting().ok() == Some(Splitting::Grouped));
            let groups = groups.map(|column| shared_group_ids(column, "group")).transpose()?;
            for &row in *rows {
                let id = groups
                    .as_ref()
                    .map_or(shard.number_of(row as usize) as u64, |ids| ids[row as usize].to_bits());
                halves[usize::from(Key(!problem.spec.params.random_state).with(id).with(1).uniform() < 0.5)]
                    .push(row);
            }
        } else {
            folds.iter().enumerate().for_each(|(at, rows)| halves[at % 2].extend(*rows));
            halves.iter_mut().for_each(|half| half.sort_unstable());
        }
        Ok(Self(halves.map(Arc::from)))
    }

    pub fn all(&self) -> Arc<[u32]> {
        let mut all = self.0.concat();
        all.sort();
        all.into()
    }
}

pub(super) struct SmallFit {
    pub model: Stored,
    /// The whole table's flat scores. A row of the halves has those of trees that did not see it.
    pub scores: Vec<f64>,
    /// Each output's least and greatest score in the rows that the model was fitted to.
    pub ranges: Vec<[f64; 2]>,
}

/// Fits `params`, but with as many of their rounds as help.
pub(super) fn small_fit(problem: &Problem, halves: &Halves, params: &Params) -> Result<SmallFit> {
    let (rounds, held_out) = match best_rounds(problem, halves, params) {
        Err(error @ Error::Exchange(_)) => return Err(error),
        // A half may be too small to have a minimum.
        found => found.unwrap_or_default(),
    };
    let part = problem.part(Some(halves.all()), None)?;
    let mut fit = Fit::new(&part, None, params, &UNSCORED, 0..0)?;
    let rounds = ((rounds as f64 * tuning::NOISE_STRETCH) as usize).min(params.rounds());
    (0..rounds).try_for_each(|_| fit.step())?;
    let (mut scores, rows) = (problem.data.starting_scores(&fit.model.base_scores)?, problem.data.shard.rows);
    for (half, found) in halves.0.iter().zip(held_out) {
        for (scores, found) in scores.chunks_mut(rows.max(1)).zip(found.chunks(half.len().max(1))) {
            half.iter().zip(found).for_each(|(&row, &score)| scores[row as usize] = score);
        }
    }
    let own_range = |output| range(fit.state.own_scores(output), &problem.data.shard.cluster);
    let ranges = (0..problem.objective.outputs()).map(own_range).collect::<Result<_>>()?;
    Ok(SmallFit { model: fit.model, scores, ranges })
}

/// The rounds after which each half's fit does best on the other, and each half's scores then.
fn best_rounds(
    problem: &Problem,
    Halves(halves): &Halves,
    params: &Params,
) -> Result<(usize, Vec<Vec<f64>>)> {
    let part = |test: usize| problem.part(Some(halves[1 - test].clone()), Some(halves[test].clone()));
    let (parts, mut runs) = ([part(0)?, part(1)?], Vec::new());
    for part in &parts {
        part.require_rows()?;
        let fit = Fit::new(part, None, params, &UNSCORED, 0..0)?;
        runs.push((
            Scorer::new(problem.objective, &problem.link, fit.monitor.tables[0].data, &[Metric::Loss])?,
            fit,
        ));
    }
    let (mut least, mut best, mut rounds) = (f64::INFINITY, (0, Vec::new()), 0);
    // At any learning rate, there are two looks past the best round.
    let patience = ((tuning::NOISE_PATIENCE / params.rate()) as usize).max(2);
    let stride = LONGEST_STRIDE.min(patience / 2);
    while rounds <= params.rounds() && rounds - best.0 <= patience {
        let (mut loss, mut scores) = (0.0, Vec::new());
        for (scorer, fit) in &mut runs {
            (fit.rounds()..rounds).try_for_each(|_| fit.step())?;
            scores.push(bounded(&fit.model.bounds, &fit.monitor.tables[0].scores).into_owned());
            loss += scorer.score(&fit.model, &scores[scores.len() - 1])?.0[0] * scorer.total_weight();
        }
        if loss < least || rounds == 0 {
            (least, best) = (loss, (rounds, scores));
        }
        rounds += stride;
    }
    Ok(best)
}
