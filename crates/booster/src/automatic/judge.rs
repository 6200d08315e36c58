//! Scores runs, and blends of them, on the held-out rows.

use std::sync::{Mutex, PoisonError};

use lossmith_base::Result;
use lossmith_model::{Bounds, Stored};
use lossmith_objective::Constants;
use serde::{Deserialize, Serialize};

use super::folds::Folds;
use super::influence::capped_weights;
use crate::batch::bounded;
use crate::metric::{Metric, Scorer};
use crate::train::Fit;

/// A held-out score, of which less is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(super) struct Cost {
    /// The rows that lie outside the loss's support.
    pub outside: usize,
    /// The score of the others, with its sign turned if greater scores are better.
    pub value: f64,
}

/// A run as it was after some round.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub rounds: usize,
    pub learned: Vec<f64>,
    pub statistics: Vec<f64>,
    pub bounds: Vec<Bounds>,
    /// The flat scores of the held-out rows, if any.
    #[serde(skip)]
    pub scores: Vec<f64>,
}

impl Snapshot {
    pub fn of(fit: &Fit) -> Self {
        let Stored { learned, statistics, bounds, .. } = &fit.model;
        let scores = fit.monitor.tables.last().map_or_else(Vec::new, |table| table.scores.clone());
        Self {
            rounds: fit.rounds(),
            learned: learned.clone(),
            statistics: statistics.clone(),
            bounds: bounds.clone(),
            scores,
        }
    }

    /// Refuses a checkpoint's snapshot that cannot be of this run.
    pub fn require_of(&self, fit: &Fit) -> Result<()> {
        let sizes =
            |snapshot: &Self| [snapshot.learned.len(), snapshot.statistics.len(), snapshot.bounds.len()];
        if self.rounds <= fit.rounds() && sizes(self) == sizes(&Self::of(fit)) {
            return Ok(());
        }
        Err(lossmith_base::Error::Checkpoint("the checkpoint is damaged".into()))
    }

    /// The mean of some snapshots, within the bounds of all.
    pub fn mean(all: &[&Self]) -> Self {
        let mean = |values: fn(&Self) -> &[f64]| {
            let mut sums = vec![0.0; values(all[0]).len()];
            for snapshot in all {
                sums.iter_mut()
                    .zip(values(snapshot))
                    .for_each(|(sum, value)| *sum += value / all.len() as f64);
            }
            sums
        };
        let common = |common: Bounds, other: Bounds| {
            let both = Bounds { low: common.low.max(other.low), high: common.high.min(other.high) };
            if both.low <= both.high { both } else { common }
        };
        let bounds =
            |output: usize| all.iter().map(|snapshot| snapshot.bounds[output]).fold(Bounds::NONE, common);
        Self {
            rounds: 0,
            learned: mean(|snapshot| &snapshot.learned),
            statistics: mean(|snapshot| &snapshot.statistics),
            bounds: (0..all[0].bounds.len()).map(bounds).collect(),
            scores: mean(|snapshot| &snapshot.scores),
        }
    }

    pub fn constants(&self) -> Constants {
        Constants { learned: self.learned.clone(), statistics: self.statistics.clone(), widths: Vec::new() }
    }

    /// Gives a model these constants and bounds.
    pub fn apply_to(&self, model: &mut Stored) {
        model.learned.clone_from(&self.learned);
        model.statistics.clone_from(&self.statistics);
        model.bounds.clone_from(&self.bounds);
    }
}

pub(super) struct Judge<'a> {
    pub metric: &'a Metric,
    /// For each trial: its scorer, a model without terms to hold a run's constants, and its share of the held-out weight.
    trials: Vec<(Mutex<(Scorer<'a>, Stored)>, f64)>,
}

impl<'a> Judge<'a> {
    /// `starts` has a run of each trial.
    pub fn new(folds: &'a Folds<'a>, starts: &[Fit]) -> Result<Self> {
        let (problem, metric) = (folds.problem, folds.problem.spec.judge());
        let total: f64 = folds.trials.iter().map(|trial| trial.held_out().shard.total_weight).sum();
        let mut trials = Vec::new();
        for (trial, start) in folds.trials.iter().zip(starts) {
            let (table, first) = (trial.held_out(), Snapshot::of(start));
            let scores = bounded(&first.bounds, &first.scores);
            let mut scorer =
                Scorer::new(problem.objective, &problem.link, table, metric)?.fitting_noise(&problem.noise);
            if matches!(metric[0], Metric::Loss) {
                scorer = scorer.weighing_loss(capped_weights(
                    problem.objective,
                    table,
                    &scores,
                    &first.constants(),
                )?);
            }
            trials.push((Mutex::new((scorer, start.model.clone())), table.shard.total_weight / total));
        }
        Ok(Self { metric: &metric[0], trials })
    }

    fn sign(&self) -> f64 {
        if self.metric.higher_is_better() { -1.0 } else { 1.0 }
    }

    /// The cost of a snapshot of each trial.
    pub fn cost(&self, snapshots: &[Snapshot]) -> Result<Cost> {
        snapshots.iter().enumerate().map(|(trial, snapshot)| self.part(trial, snapshot)).sum()
    }

    /// One trial's part of that.
    pub fn part(&self, trial: usize, snapshot: &Snapshot) -> Result<Cost> {
        let (scoring, share) = &self.trials[trial];
        let (scorer, model) = &mut *scoring.lock().unwrap_or_else(PoisonError::into_inner);
        snapshot.apply_to(model);
        let (outside, value) = match scorer.score(model, &bounded(&snapshot.bounds, &snapshot.scores))? {
            (_, Some(outside)) => (outside.rows, outside.rest / scorer.total_weight()),
            (values, None) => (0, self.sign() * values[0]),
        };
        Ok(Cost { outside, value: (share * value).clamp(-f64::MAX / 64.0, f64::MAX / 64.0) })
    }

    /// The metric's value at this cost.
    pub fn score(&self, cost: Cost) -> f64 {
        if cost.outside > 0 { f64::INFINITY } else { self.sign() * cost.value }
    }
}

impl std::iter::Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            outside: sum.outside + part.outside,
            value: sum.value + part.value,
        })
    }
}
