//! The rows that judge an automatic fit.

use std::sync::Arc;

use lossmith_base::{Error, Result};
use lossmith_data::{Fold, Splitting};

use super::linear_start::linear_start;
use super::runs::{each_run, first_start};
use super::tuning::FOLDS;
use super::variants;
use crate::batch::bounded;
use crate::metric::Scorer;
use crate::prepared::Prepared;
use crate::train::{Head, Part, Problem};

/// With fewer rows than this, held-out ones tell nothing.
const FEWEST_ROWS: f64 = 15.5;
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
    /// The validation set that judges, where the part holds no rows out.
    pub given: Option<usize>,
}

impl<'a> Trial<'a> {
    pub fn held_out(&self) -> &Prepared<'a> {
        let given = || Some(self.part.problem.validation[self.given?].0);
        self.part.held_out.as_ref().or_else(given).expect("a trial has rows to be judged on")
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
    /// At most so many folds, or `None` if the table cannot be divided.
    pub fn new(problem: &'a Problem<'a>, most_folds: usize) -> Result<Option<Self>> {
        Ok(Self::divide(problem, most_folds)?.filter(|folds| !folds.trials.is_empty()))
    }

    fn divide(problem: &'a Problem<'a>, most_folds: usize) -> Result<Option<Self>> {
        let (spec, shard) = (problem.spec, &problem.data.shard);
        if let Some(at) = problem.judging_set()? {
            return Ok(Some(Self {
                problem,
                trials: trials(vec![problem.whole()?], Some(at))?,
                is_refitted: false,
                go_forward: false,
                description: spec.validation[at].0.clone(),
            }));
        }
        if effective_rows(problem.data)? < FEWEST_ROWS {
            return Ok(None);
        }
        let data = problem.data.source.data().view().with_classes(problem.blank.classes.clone());
        let splitting = problem.splitting()?;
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
                .map(|folds| enough(folds, problem, most_folds))
        };
        let folds = match folds {
            Err(Error::Split(_)) => return Ok(None),
            found => found.map_err(|error| problem.data.source.renumber(error))?,
        };

        let rows = |rows: &[usize]| Some(rows.iter().map(|&row| row as u32).collect::<Arc<[u32]>>());
        let mut parts = folds
            .iter()
            .map(|fold| problem.part(rows(&fold.train), rows(&fold.test)))
            .collect::<Result<Vec<_>>>()?;
        parts.retain(|part| part.require_rows().is_ok());
        let trials = trials(parts, None)?;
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
fn enough(mut folds: Vec<Fold>, problem: &Problem, most: usize) -> Vec<Fold> {
    let each = folds[0].test.len() * problem.objective.outputs().div_ceil(4);
    let wanted = ENOUGH_SCORES.div_ceil(each).min(most);
    folds.split_off(folds.len().saturating_sub(wanted))
}

/// The number of equal weights that would give a mean as precise as these do (Kish).
fn effective_rows(data: &Prepared) -> Result<f64> {
    let share = |row: usize| data.rows.weight(row) / data.shard.total_weight;
    Ok(1.0 / data.shard.cluster.sum_one((0..data.shard.rows).map(|row| share(row).powi(2)).sum())?)
}

/// The parts that can be trained and judged. One may lack the rows that give the loss a minimum or the metric a value,
/// such as a rare class's.
fn trials(parts: Vec<Part>, given: Option<usize>) -> Result<Vec<Trial>> {
    let Some(problem) = parts.first().map(|part| part.problem) else { return Ok(Vec::new()) };
    let start = |part: &Part| {
        let fit = first_start(part)?;
        if let Some(table) = fit.monitor.tables.first() {
            let mut scorer = Scorer::new(problem.objective, &problem.link, table.data, problem.spec.judge())?;
            scorer.score(&fit.model, &bounded(&fit.model.bounds, &table.scores))?;
        }
        if variants::allow_linear_start(problem) { linear_start(fit) } else { Ok(None) }
    };
    let starts = each_run(problem, parts.iter().collect(), |part| Ok(start(part)))?;
    let (mut trials, mut unjudged) = (Vec::new(), None);
    for (part, start) in parts.into_iter().zip(starts) {
        match start {
            Ok(linear) => trials.push(Trial { part, linear, given }),
            Err(error @ (Error::Interrupted | Error::Exchange(_))) => return Err(error),
            Err(error @ Error::Metric { .. }) => unjudged = Some(error),
            Err(_) => {}
        }
    }
    unjudged.filter(|_| trials.is_empty()).map_or(Ok(trials), Err)
}
