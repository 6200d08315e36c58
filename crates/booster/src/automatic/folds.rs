//! The rows that judge an automatic fit.

use std::sync::Arc;

use lossmith_base::{Error, Result};
use lossmith_data::{Fold, Splitting};
use lossmith_losses::Loss;

use super::linear_start::linear_start;
use super::runs::each_run;
use super::tuning::FOLDS;
use super::{UNSCORED, variants};
use crate::prepared::Prepared;
use crate::train::{Fit, Head, Part, Problem};

/// With fewer rows than this, held-out ones tell nothing.
const FEWEST_ROWS: usize = 16;
/// Forward in time, the rows are cut into one part more than this, and the last parts are held out in turn.
const TIME_FOLDS: usize = 9;
/// Folds are added until they hold out this many raw scores.
const ENOUGH_SCORES: usize = 20_000;
/// From this many rows a holdout is so small a share that training again on all rows gains little.
const LARGE_TABLE: usize = 200_000;
/// The share and the most rows of that holdout.
const LARGE_SHARE: f64 = 0.1;
const MOST_HELD_OUT: f64 = 100_000.0;
/// The share that is held out of a smaller table on a cluster.
const CLUSTER_SHARE: f64 = 0.2;

/// One division of the rows.
pub(super) struct Trial<'a> {
    pub part: Part<'a>,
    /// The linear model of the part's training rows, if there is one.
    pub linear: Option<Head>,
}

impl<'a> Trial<'a> {
    pub fn held_out(&self) -> &Prepared<'a> {
        let last_set = || self.part.problem.validation.last().map(|(table, _)| *table);
        self.part.held_out.as_ref().or_else(last_set).expect("a trial has rows to be judged on")
    }
}

pub(super) struct Folds<'a> {
    pub problem: &'a Problem<'a>,
    pub trials: Vec<Trial<'a>>,
    /// Whether the folds only choose, and the model is then trained on all rows.
    pub is_refitted: bool,
    /// Whether each fold learns from earlier rows than it is judged on.
    pub go_forward: bool,
    pub description: String,
}

impl<'a> Folds<'a> {
    /// `None` if the table cannot be divided.
    pub fn new(problem: &'a Problem<'a>) -> Result<Option<Self>> {
        Ok(Self::divide(problem)?.filter(|folds| !folds.trials.is_empty()))
    }

    fn divide(problem: &'a Problem<'a>) -> Result<Option<Self>> {
        let (spec, shard) = (problem.spec, &problem.data.shard);
        if let Some((name, _)) = spec.validation.last() {
            return Ok(Some(Self {
                problem,
                trials: trials(vec![problem.whole()?])?,
                is_refitted: false,
                go_forward: false,
                description: name.clone(),
            }));
        }
        if shard.total_rows < FEWEST_ROWS {
            return Ok(None);
        }
        let data = problem.data.source.data().view().with_classes(problem.blank.classes.clone());
        let splitting = spec.splitting(&data, &Loss::from_formula(&problem.blank.loss)?);
        let (is_time, seed) = (matches!(splitting, Splitting::Time(_)), spec.params.random_state);
        let is_large = shard.total_rows >= LARGE_TABLE;
        let share =
            if is_large { LARGE_SHARE.min(MOST_HELD_OUT / shard.total_rows as f64) } else { CLUSTER_SHARE };
        let folds = if !spec.cluster.is_local() {
            splitting.holdout_of_shard(&data, shard, share, seed).map(|fold| vec![fold])
        } else if is_large {
            splitting.holdout(&data, share, seed).map(|fold| vec![fold])
        } else {
            let most = if is_time { TIME_FOLDS } else { FOLDS };
            let fewer = |found: Result<_>, count| found.or_else(|_| splitting.folds(&data, count, seed));
            (2..most)
                .rev()
                .fold(splitting.folds(&data, most, seed), fewer)
                .map(|folds| enough(folds, problem))
        };
        let folds = match folds {
            Err(Error::Split(_)) if spec.params.split.is_none() => return Ok(None),
            found => found.map_err(|error| problem.data.source.renumber(error))?,
        };

        let rows = |rows: &[usize]| Some(rows.iter().map(|&row| row as u32).collect::<Arc<[u32]>>());
        let mut parts = folds
            .iter()
            .map(|fold| problem.part(rows(&fold.train), rows(&fold.test)))
            .collect::<Result<Vec<_>>>()?;
        parts.retain(|part| part.held_out.iter().chain([&part.data]).all(|side| side.shard.total_rows > 0));
        let trials = trials(parts)?;
        let description = match trials.len() {
            1 => format!("a {splitting} holdout"),
            count => format!("{count} {splitting} folds"),
        };
        // Forward in time, no fold has learned from the latest rows.
        Ok(Some(Self {
            problem,
            trials,
            is_refitted: is_time || !is_large,
            go_forward: is_time,
            description,
        }))
    }
}

/// The last folds, as many as hold out enough.
fn enough(mut folds: Vec<Fold>, problem: &Problem) -> Vec<Fold> {
    let each = folds[0].test.len() * problem.objective.outputs().div_ceil(4);
    let wanted = ENOUGH_SCORES.div_ceil(each).min(FOLDS);
    folds.split_off(folds.len().saturating_sub(wanted))
}

/// The parts that training can start on. One may lack the rows that give the loss a minimum, such as a rare class's.
fn trials(parts: Vec<Part>) -> Result<Vec<Trial>> {
    let Some(problem) = parts.first().map(|part| part.problem) else { return Ok(Vec::new()) };
    let start = |part| match Fit::new(part, problem.inherited.as_ref(), problem.spec.params, &UNSCORED, 0) {
        Ok(fit) if variants::allow_linear_start(problem) => linear_start(fit).map(Some),
        Ok(_) => Ok(Some(None)),
        Err(error @ (Error::Interrupted | Error::Exchange(_))) => Err(error),
        Err(_) => Ok(None),
    };
    let starts = each_run(problem, parts.iter().collect(), start)?;
    Ok(parts
        .into_iter()
        .zip(starts)
        .filter_map(|(part, linear)| Some(Trial { part, linear: linear? }))
        .collect())
}
