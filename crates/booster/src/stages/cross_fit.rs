//! Held-out scores for a fit that had no folds: the same fit, made again on each half of the rows.

use std::sync::Arc;

use lossmith_base::{Error, Result};
use lossmith_data::Splitting;

use crate::automatic::UNSCORED;
use crate::batch::bounded;
use crate::params::Params;
use crate::train::{Fit, HeldOut, Problem, Trained};

/// With this many rows for each leaf of a full step, a fit's own residuals are within a few percent of new rows'.
const AMPLE_ROWS: f64 = 150.0;

/// It gives the fit's own scores where those will do, or where the rows cannot be divided.
pub(super) fn cross_fit(problem: &Problem, trained: &Trained) -> Result<Vec<HeldOut>> {
    let (params, shard, fitted) =
        (repeat(problem, trained), &problem.data.shard, problem.scores_of(&trained.model, None)?);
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
        match fit_halves(problem, &params, &fitted) {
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

/// The settings of the fit's own rounds, or of its leading variant.
fn repeat(problem: &Problem, trained: &Trained) -> Params {
    let params = Params { early_stopping_rounds: None, ..problem.spec.params.clone() };
    let variants = trained.history.settings.iter().flat_map(|settings| &settings.variants);
    match variants.max_by(|a, b| a.weight.total_cmp(&b.weight)) {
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

fn fit_halves(problem: &Problem, params: &Params, fitted: &[f64]) -> Result<Vec<HeldOut>> {
    let (splitting, shard) = (problem.splitting()?, &problem.data.shard);
    let fold = splitting.holdout_of_shard(problem.data.source.data(), shard, 0.5, params.random_state)?;
    let [first, second] =
        [fold.train, fold.test].map(|rows| rows.iter().map(|&row| row as u32).collect::<Arc<[u32]>>());
    let goes_forward = matches!(splitting, Splitting::Time(_));
    let fit_half = |(train, test): (&Arc<[u32]>, &Arc<[u32]>)| {
        let part = problem.part(Some(train.clone()), Some(test.clone()))?;
        part.require_rows()?;
        let mut fit = Fit::new(&part, problem.inherited.as_ref(), params, &UNSCORED, 0..0)?;
        (0..params.rounds()).try_for_each(|_| fit.step())?;
        let scores = bounded(&fit.model.bounds, &fit.monitor.tables[0].scores).into_owned();
        let mut half = HeldOut::new(test.clone(), scores, fit.model.constants());
        if !goes_forward {
            half.correct(fitted, shard.rows, 0.5);
        }
        Ok(half)
    };
    [(&first, &second), (&second, &first)]
        .into_iter()
        .take(if goes_forward { 1 } else { 2 })
        .map(fit_half)
        .collect()
}
