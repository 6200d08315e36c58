//! Held-out scores for a fit that had no folds: the same fit, made again on each half of the rows.

use std::sync::Arc;

use lossmith_base::{Error, Result};
use lossmith_data::Splitting;

use super::small_fit::Halves;
use crate::automatic::UNSCORED;
use crate::batch::bounded;
use crate::history::{History, VariantSettings};
use crate::params::Params;
use crate::train::{Fit, Head, HeldOut, Problem, Trained};
use crate::tuning;

/// With this many rows for each leaf of a full step, a fit's own residuals are within a few percent of new rows'.
const AMPLE_ROWS: f64 = 150.0;
/// Twice the rows lessen the errors by at most this share of the gap between new rows and fitted ones.
const MOST_SHARE: f64 = 0.25;

/// It gives the fit's own scores where those will do, or where the rows cannot be divided. An earlier model that has
/// taken `earlier_steps` on these rows has seen both halves, so each half takes those steps anew.
pub(super) fn cross_fit(
    problem: &Problem,
    trained: &Trained,
    earlier_steps: Option<f64>,
) -> Result<Vec<HeldOut>> {
    let (mut params, shard, fitted) =
        (repeat(problem, trained), &problem.data.shard, problem.scores_of(&trained.model, None)?);
    if let Some(steps) = earlier_steps {
        params.n_estimators = Some(params.rounds() + (steps / params.rate()).round() as usize);
    }
    let head = problem.inherited.as_ref().filter(|_| earlier_steps.is_none());
    let (outputs, own_rounds) = (problem.objective.outputs(), params.rounds().max(1));
    let trees = trained
        .model
        .terms
        .iter()
        .skip(trained.history.first_round * outputs)
        .filter_map(|term| term.as_tree());
    let (count, leaves) =
        trees.fold((0, 0), |(count, leaves), tree| (count + 1, leaves + tree.leaves().count()));
    let fitted_leaves = leaves as f64 / f64::from(count.max(1)) * own_rounds as f64 * params.rate().min(1.0);
    let mut halves = Vec::new();
    if (shard.total_rows as f64) < AMPLE_ROWS * fitted_leaves {
        match fit_halves(problem, head, &params, &fitted) {
            Ok(found) => halves = found,
            Err(error @ Error::Exchange(_)) => return Err(error),
            Err(_) => {}
        }
    }
    if halves.is_empty() {
        halves.push(HeldOut::new((0..shard.rows as u32).collect(), fitted, trained.model.constants()));
    }
    Ok(halves)
}

/// The earlier model's rounds times their learning rate, if it was trained on this table. Its training loss tells.
pub(super) fn steps_on_same_rows(problem: &Problem) -> Result<Option<f64>> {
    let Some(((earlier, rounds), head)) = problem.spec.inherited().zip(problem.inherited.as_ref()) else {
        return Ok(None);
    };
    let history = earlier.history();
    let last =
        rounds.checked_sub(history.first_round + 1).and_then(|at| history.curves.first()?.values.get(at));
    let Some(&last) = last.filter(|_| head.learned.is_some()) else { return Ok(None) };
    let mut table = problem.objective.table(&problem.data.rows, &problem.spec.cluster)?;
    let loss = table.mean_loss(&bounded(&head.bounds, &head.scores), earlier.constants())?;
    let steps = match leader(history) {
        Some(leader) => leader.n_estimators as f64 * leader.learning_rate,
        None => rounds as f64 * history.params.rate(),
    };
    Ok(((loss - last).abs() <= 1e-6 * last.abs()).then_some(steps))
}

/// The variant that has the greatest share of an automatic fit.
fn leader(history: &History) -> Option<&VariantSettings> {
    history.settings.as_ref()?.variants.iter().max_by(|a, b| a.weight.total_cmp(&b.weight))
}

/// The settings of the fit's own rounds, or of its leading variant.
fn repeat(problem: &Problem, trained: &Trained) -> Params {
    let params = Params { early_stopping_rounds: None, ..problem.spec.params.clone() };
    match leader(&trained.history) {
        Some(leader) => Params { min_child_weight: leader.min_child_weight, ..params }
            .n_estimators(leader.n_estimators)
            .learning_rate(leader.learning_rate)
            .max_depth(leader.max_depth)
            .symmetric(leader.symmetric)
            .colsample_bynode(leader.colsample_bynode)
            .threshold_share(leader.threshold_share),
        None => params.n_estimators(
            trained.model.terms.len() / problem.objective.outputs() - trained.history.first_round,
        ),
    }
}

fn fit_halves(
    problem: &Problem,
    head: Option<&Head>,
    params: &Params,
    fitted: &[f64],
) -> Result<Vec<HeldOut>> {
    let (splitting, shard) = (problem.splitting()?, &problem.data.shard);
    let fold = splitting.holdout_of_shard(problem.data.source.data(), shard, 0.5, params.random_state)?;
    let [first, second] =
        [fold.train, fold.test].map(|rows| rows.iter().map(|&row| row as u32).collect::<Arc<[u32]>>());
    let fit_rows = |train: &Arc<[u32]>, test: &Arc<[u32]>| {
        let part = problem.part(Some(train.clone()), Some(test.clone()))?;
        part.require_rows()?;
        let mut fit = Fit::new(&part, head, params, &UNSCORED, 0..0)?;
        (0..params.rounds()).try_for_each(|_| fit.step())?;
        let scores = bounded(&fit.model.bounds, &fit.monitor.tables[0].scores).into_owned();
        Result::Ok(HeldOut::new(test.clone(), scores, fit.model.constants()))
    };
    let later = fit_rows(&first, &second)?;
    // Forward in time, errors come from what has changed since, and more rows do not lessen those.
    if matches!(splitting, Splitting::Time(_)) {
        return Ok(vec![later]);
    }
    let Halves([quarter, _]) = Halves::of(problem, &[&first])?;
    let share = match fit_rows(&quarter, &second) {
        Ok(fewer) => share_gained(problem, &fewer, &later, fitted)?,
        Err(error @ Error::Exchange(_)) => return Err(error),
        Err(_) => 0.0,
    };
    let mut halves = vec![later, fit_rows(&second, &first)?];
    halves.iter_mut().for_each(|half| half.correct(fitted, shard.rows, share));
    Ok(halves)
}

/// How far a half's held-out scores must move towards the `fitted` ones to be as good as the whole fit's on new rows.
/// That is read off the learning curve: what the same rows gained from a `quarter` of the table to the `half`.
fn share_gained(problem: &Problem, quarter: &HeldOut, half: &HeldOut, fitted: &[f64]) -> Result<f64> {
    let (table, mut moved) = (problem.data.select(Some(half.rows.clone()))?, half.clone());
    moved.correct(fitted, problem.data.shard.rows, MOST_SHARE);
    let mut evaluator = problem.objective.table(&table.rows, &problem.spec.cluster)?;
    let mut loss = |held_out: &HeldOut| evaluator.mean_loss(&held_out.corrected, &half.constants);
    let (before, now, at_most) = (loss(quarter)?, loss(half)?, loss(&moved)?);
    let share = MOST_SHARE * tuning::NEXT_DOUBLING * (before - now) / (now - at_most);
    Ok(if share > 0.0 && now > at_most { share.min(MOST_SHARE) } else { 0.0 })
}
