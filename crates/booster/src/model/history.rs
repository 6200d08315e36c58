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
    /// Its value after each round.
    pub values: Vec<f64>,
}

/// How a model was trained.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The parameters, without `n_jobs`, which does not change the model.
    pub params: Params,
    /// The rounds that came from an earlier model. The curves start after them.
    pub first_round: usize,
    /// The training loss, then each metric of each validation set. They go on past the best round.
    pub curves: Vec<Curve>,
    /// With early stopping, the last round that the model keeps, counted from 0.
    pub best_iteration: Option<usize>,
    /// The validation score of that round.
    pub best_score: Option<f64>,
    /// Why training ended.
    pub stop: Stop,
}
