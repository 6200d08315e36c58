//! The settings that race.

use super::tuning::env;
use crate::params::Params;
use crate::train::Problem;

/// A linear start has trees of this depth.
const LINEAR_DEPTH: usize = 8;
/// It takes a pass over the table for each output.
const MOST_LINEAR_OUTPUTS: usize = 4;
/// Past this many raw scores, memory is kept by racing only two variants.
const MANY_SCORES: usize = 5_000_000;

#[derive(Clone, PartialEq)]
pub(super) struct Variant {
    pub name: &'static str,
    /// The caller's parameters, with this variant's in place of those left out.
    pub params: Params,
    pub starts_linear: bool,
}

/// Whether a linear start keeps to what the caller has set.
pub(super) fn allow_linear_start(problem: &Problem) -> bool {
    let params = problem.spec.params;
    let limits_trees = (1..LINEAR_DEPTH).contains(&params.max_depth.unwrap_or(0))
        || params.max_leaves.is_some_and(|leaves| leaves > 0)
        || params.min_child_samples > 1
        || params.min_child_weight.is_some_and(|weight| weight > 0.0)
        || params.min_split_loss + params.reg_alpha + params.max_delta_step > 0.0;
    !limits_trees && problem.spec.cluster.is_local() && problem.objective.outputs() <= MOST_LINEAR_OUTPUTS
}

/// The variants that differ once the caller's settings are kept, from the most often useful.
pub(super) fn variants(problem: &Problem, rate: f64, has_linear_start: bool) -> Vec<Variant> {
    let given = problem.spec.params;
    let features = problem.features.len() as f64;
    let samples_features = given.colsample_bytree.or(given.colsample_bylevel).is_some();
    let variant = |name, depth: usize, share: f64, is_pruned: bool, subsample: f64, starts_linear: bool| {
        // A split has a choice of two features at least.
        let share = if samples_features { 1.0 } else { share.max(env("LEAST", 2.01) / features).min(1.0) };
        let params = Params {
            learning_rate: given.learning_rate.or(Some(rate)),
            max_depth: given.max_depth.or(Some(depth)),
            colsample_bynode: given.colsample_bynode.or(Some(share)),
            subsample: given.subsample.or(Some(subsample)),
            min_child_weight: given.min_child_weight.or((!is_pruned).then_some(0.0)),
            early_stopping_rounds: None,
            ..given.clone()
        };
        Variant { name, params, starts_linear: starts_linear && has_linear_start }
    };
    let text = std::env::var("V").unwrap_or("9,0.4,1,1,0;6,0.4,1,1,1;6,0.3,0,1,0;4,0.2,1,1,0".into());
    let all: Vec<Variant> = text
        .split(';')
        .map(|v| {
            let n: Vec<f64> = v.split(',').map(|x| x.parse().unwrap()).collect();
            let mut v =
                variant(String::leak(v.to_owned()), n[0] as usize, n[1], n[2] > 0.0, n[3], n[4] > 0.0);
            v.params.threshold_share = n.get(5).copied();
            v
        })
        .collect();
    let scores = problem.data.shard.total_rows * problem.objective.outputs();
    // On a cluster every round waits for the network, so runs cost more than they do on one machine.
    let most = if !problem.spec.cluster.is_local() {
        1
    } else if scores > MANY_SCORES {
        2
    } else {
        all.len()
    };
    let mut distinct: Vec<Variant> = Vec::new();
    for variant in all.into_iter().take(most) {
        if distinct
            .iter()
            .all(|known| (&known.params, known.starts_linear) != (&variant.params, variant.starts_linear))
        {
            distinct.push(variant);
        }
    }
    distinct
}
