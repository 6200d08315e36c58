//! The record of a fit.

use std::fmt;

use lossmith_model::any_float;
use serde::{Deserialize, Serialize};

use crate::params::Params;

/// Why training ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// All rounds were made.
    Finished,
    /// The validation score stopped improving.
    NoImprovement,
    /// A callback asked to stop.
    Callback,
    /// An automatic fit reached its `time_limit`.
    TimeLimit,
    /// The interrupt flag was raised, or the model is a checkpoint.
    Interrupted,
}

/// One metric on one table, round by round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// `train`, or the name of a validation set.
    pub table: String,
    /// The metric's name; `loss` is the loss itself.
    pub metric: String,
    /// Its value after each round. A validation loss is infinite while a row lies outside the loss's support.
    #[serde(with = "any_float::list")]
    pub values: Vec<f64>,
}

/// How a model was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The parameters, without `n_jobs`, which does not change the model.
    #[serde(deserialize_with = "Params::deserialize_known")]
    pub params: Params,
    /// The rounds that came from an earlier model. The curves start after them.
    pub first_round: usize,
    /// The learned constants that the fit began with after those rounds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub first_learned: Vec<f64>,
    /// The training loss, then each metric of each validation set. They go on past the best round, unless the
    /// fit had two stages.
    pub curves: Vec<Curve>,
    /// With early stopping, the last round that the model keeps, counted from 0.
    pub best_iteration: Option<usize>,
    /// The validation score of that round.
    #[serde(with = "any_float::optional")]
    pub best_score: Option<f64>,
    /// Why training ended.
    pub stop: Stop,
    /// What the user must know of how it ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<FitWarning>,
    /// What an automatic fit chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settings: Option<Settings>,
}

/// What an automatic fit tried, and what it chose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The rows that judged, such as `4 stratified folds`.
    pub judged_on: String,
    /// The metric that they were scored by.
    pub metric: String,
    /// Its value for the chosen blend, with the noise that a second stage has fitted.
    #[serde(with = "any_float")]
    pub held_out_score: f64,
    /// Whether the chosen variants were trained again on all rows.
    pub refitted: bool,
    /// The variants, from the greatest share of the model.
    pub variants: Vec<VariantSettings>,
}

/// One of the variants that an automatic fit tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VariantSettings {
    /// What it is called.
    pub name: String,
    /// Its share of the model, which is 0 if it was not chosen.
    pub weight: f64,
    /// The metric's value for this variant alone, before any second stage.
    #[serde(with = "any_float")]
    pub held_out_score: f64,
    /// Whether its trees went on from a linear model.
    pub linear_start: bool,
    /// The rounds of one run of it.
    pub n_estimators: usize,
    /// The learning rate of that run.
    pub learning_rate: f64,
    /// The greatest depth of its trees.
    pub max_depth: usize,
    /// Whether they were symmetric.
    pub symmetric: bool,
    /// Whether one tree served all of several outputs.
    #[serde(default)]
    pub multi_output_tree: bool,
    /// The share of the features that a split could use.
    pub colsample_bynode: f64,
    /// The share of their thresholds that it could use.
    pub threshold_share: f64,
    /// The least curvature of a leaf, if it did not follow the loss's scale.
    pub min_child_weight: Option<f64>,
}

/// A fit ended in a state that its user must know of. It prints as its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FitWarning {
    /// What happened.
    pub kind: WarningKind,
    /// The cause and the remedy.
    pub message: String,
}

/// What a [`FitWarning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// The training loss stopped falling well short of what its rows could reach.
    Stalled,
    /// The training loss ended above that of the start, or of a constant.
    Worse,
    /// Many scores sit on a bound.
    OnBound,
    /// A validation row had no finite loss in some round.
    OutsideSupport,
}

impl fmt::Display for FitWarning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.message)
    }
}
