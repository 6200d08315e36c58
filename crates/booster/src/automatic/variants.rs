//! The settings that race.

use super::folds::Folds;
use crate::params::{MultiStrategy, Params};
use crate::train::Problem;
use crate::tuning::MANY_OUTPUTS;

/// A linear start has trees of this depth.
const LINEAR_DEPTH: usize = 8;
/// It takes a pass over the table for each output.
const MOST_LINEAR_OUTPUTS: usize = 4;
/// Past this many raw scores, memory is kept by racing only two variants.
const MANY_SCORES: usize = 5_000_000;

/// What a variant takes for the settings that the caller leaves out.
struct Recipe {
    name: &'static str,
    depth: usize,
    colsample_bynode: f64,
    threshold_share: f64,
    /// Whether splits that noise could explain are refused.
    is_pruned: bool,
    is_symmetric: bool,
    starts_linear: bool,
    /// From this many classes, and from this many outputs of another kind, one tree serves them all.
    classes_share_from: usize,
    others_share_from: usize,
    /// Past this many outputs, it is not worth its time.
    most_outputs: usize,
}

/// From the most often useful. They differ in kind, so that their errors differ and a blend gains.
const RECIPES: [Recipe; 6] = [
    Recipe { name: "deep", depth: 9, threshold_share: 0.05, classes_share_from: MANY_OUTPUTS, ..BASE },
    Recipe { name: "symmetric", is_symmetric: true, classes_share_from: 2, ..BASE },
    Recipe { name: "linear", colsample_bynode: 0.6, threshold_share: 0.2, starts_linear: true, ..BASE },
    Recipe { name: "plain", others_share_from: usize::MAX, most_outputs: MANY_OUTPUTS, ..BASE },
    Recipe { name: "narrow", colsample_bynode: 0.3, is_pruned: false, most_outputs: MANY_OUTPUTS, ..BASE },
    Recipe {
        name: "random",
        colsample_bynode: 0.5,
        threshold_share: 0.05,
        is_pruned: false,
        others_share_from: usize::MAX,
        ..BASE
    },
];

const BASE: Recipe = Recipe {
    name: "",
    depth: 6,
    colsample_bynode: 1.0,
    threshold_share: 1.0,
    is_pruned: true,
    is_symmetric: false,
    starts_linear: false,
    classes_share_from: 6,
    others_share_from: 2,
    most_outputs: usize::MAX,
};
pub(super) const MOST_VARIANTS: usize = RECIPES.len();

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
        || params.reg_lambda.unwrap_or(0.0)
            + params.min_split_loss
            + params.reg_alpha
            + params.max_delta_step
            > 0.0;
    !limits_trees && problem.spec.cluster.is_local() && problem.objective.outputs() <= MOST_LINEAR_OUTPUTS
}

/// The variants that differ once the caller's settings are kept, from the most often useful.
pub(super) fn variants(folds: &Folds, rate: f64) -> Vec<Variant> {
    let (problem, given) = (folds.problem, folds.problem.spec.params);
    let has_linear_start = folds.trials.iter().any(|trial| trial.linear.is_some());
    let features = problem.features.len() as f64;
    let samples_features = given.colsample_bytree.or(given.colsample_bylevel).is_some();
    let (outputs, classes) = (problem.objective.outputs(), problem.objective.program().shape.classes);
    let shares_tree = |recipe: &Recipe| {
        let from =
            if classes == Some(outputs) { recipe.classes_share_from } else { recipe.others_share_from };
        outputs >= from && problem.constraints.directions.is_none()
    };
    let variant = |recipe: &Recipe| {
        // A split has a choice of two features at least.
        let share =
            if samples_features { 1.0 } else { recipe.colsample_bynode.max(2.01 / features).min(1.0) };
        let strategy = match shares_tree(recipe) {
            _ if outputs == 1 => None,
            true => Some(MultiStrategy::MultiOutputTree),
            false => Some(MultiStrategy::OneOutputPerTree),
        };
        let params = Params {
            learning_rate: given.learning_rate.or(Some(rate)),
            max_depth: given.max_depth.or(Some(recipe.depth)),
            colsample_bynode: given.colsample_bynode.or(Some(share)),
            threshold_share: given.threshold_share.or(Some(recipe.threshold_share)),
            min_child_weight: given.min_child_weight.or((!recipe.is_pruned).then_some(0.0)),
            symmetric: given.symmetric.or(Some(recipe.is_symmetric)),
            multi_strategy: given.multi_strategy.or(strategy),
            early_stopping_rounds: None,
            ..given.clone()
        };
        let starts_linear = recipe.starts_linear && has_linear_start;
        let name = if recipe.starts_linear == starts_linear { recipe.name } else { "medium" };
        Variant { name, params, starts_linear }
    };
    let scores = problem.data.shard.total_rows * problem.objective.outputs();
    // On a cluster every round waits for the network, so runs cost more than they do on one machine.
    let most = if !problem.spec.cluster.is_local() {
        1
    } else if scores > MANY_SCORES {
        2
    } else {
        MOST_VARIANTS
    };
    let mut distinct: Vec<Variant> = Vec::new();
    let is_possible = |recipe: &&Recipe| {
        (!recipe.is_symmetric || given.symmetric.unwrap_or(given.has_levels()))
            && outputs <= recipe.most_outputs
    };
    for variant in RECIPES.iter().filter(is_possible).take(most).map(variant) {
        if distinct
            .iter()
            .all(|known| (&known.params, known.starts_linear) != (&variant.params, variant.starts_linear))
        {
            distinct.push(variant);
        }
    }
    distinct
}
