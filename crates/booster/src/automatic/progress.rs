//! An automatic fit as its caller sees it: callbacks, the reasons to stop, and checkpoints.
//!
//! Its rounds are those of the race, in each of which every running variant grows its trees, and then those of the refit.

use std::time::Instant;

use lossmith_base::{Error, Result};
use lossmith_model::{Opaque, Stored, any_float};
use serde::{Deserialize, Serialize};

use super::race::{Race, SavedRace};
use super::refit::Refit;
use super::runs::Clock;
use crate::history::{Curve, History, Stop};

use crate::train::{Callback, HOLDOUT, Problem, Round, Trained, require_resumable};

/// What a checkpoint holds besides the best model so far.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    #[serde(with = "any_float::list")]
    pub progress: Vec<f64>,
    pub race: Option<SavedRace>,
    pub refit: Vec<(Stored, History)>,
}

impl Saved {
    /// What the problem's fit resumes. It starts afresh if there is nothing that this release can read.
    pub fn of(problem: &Problem) -> Result<Self> {
        let Some((model, history)) = problem.resumed else { return Ok(Self::default()) };
        let saved = require_resumable(problem, problem.spec.params, model, history)?;
        Ok(saved.read().unwrap_or_default())
    }
}

pub(super) struct Progress<'a, 'c> {
    pub clock: Clock<'a>,
    callback: Option<Callback<'c>>,
    /// The best held-out score that was known after each round.
    curve: Curve,
}

impl<'a, 'c> Progress<'a, 'c> {
    pub fn new(
        problem: &Problem<'a>,
        began: Instant,
        callback: Option<Callback<'c>>,
        race: &Race,
        values: Vec<f64>,
    ) -> Self {
        let table =
            race.folds.trials[0].given.map_or(HOLDOUT, |at| &problem.spec.validation[at].0).to_owned();
        let curve = Curve { table, metric: race.judge.metric.to_string(), values };
        Self { clock: Clock::new(problem.spec, began, race.folds.go_forward), callback, curve }
    }

    /// The round to train up to, on the way to `last`. A run that goes on without a pause stays in the cache.
    pub fn next_pause(&self, last: usize) -> usize {
        let is_watched = self.callback.is_some() || !self.clock.spec.cluster.is_local();
        if is_watched { last.min(self.curve.values.len() + 1) } else { last }
    }

    /// Tells the caller that so many rounds are `done`, and returns why the fit must stop, if it must.
    pub fn report(&mut self, done: usize, race: &Race, refit: Option<&Refit>) -> Result<Option<Stop>> {
        let spec = self.clock.spec;
        if spec.interrupt.is_raised() {
            return Ok(Some(Stop::Interrupted));
        }
        self.curve.values.resize(done, race.best_score());
        // A race is taken to go on for half as long again, and a refit to take twice the race's rounds.
        let racing = if race.is_over() { race.rounds() } else { 20 + done + done / 2 };
        let total = racing + refit.map_or(2 * racing * usize::from(race.folds.is_refitted), Refit::rounds);
        let curve = &self.curve;
        let round = Round {
            done,
            total,
            curves: std::slice::from_ref(curve),
            checkpoint: &|| {
                let Trained { model, history, .. } = checkpoint(curve, race, refit);
                race.folds.problem.checkpoint(model, history)
            },
        };
        if self.callback.as_mut().is_some_and(|callback| callback(&round).is_break()) {
            return Ok(Some(Stop::Callback));
        }
        if spec.interrupt.is_raised() {
            return Ok(Some(Stop::Interrupted));
        }
        Ok(self.clock.is_up_for_all()?.then_some(Stop::TimeLimit))
    }

    /// What an interrupted fit returns.
    pub fn interrupted(&self, race: &Race, refit: Option<&Refit>) -> Result<Trained> {
        if self.curve.values.is_empty() {
            Err(Error::Interrupted)
        } else {
            Ok(checkpoint(&self.curve, race, refit))
        }
    }
}

fn checkpoint(progress: &Curve, race: &Race, refit: Option<&Refit>) -> Trained {
    let saved = Saved {
        progress: progress.values.clone(),
        race: Some(race.save()),
        refit: refit.map(Refit::save).unwrap_or_default(),
    };
    let leader = race.leader();
    let model = Stored { checkpoint: Some(Opaque::new(&saved)), ..race.mean_model(&leader) };
    Trained::new(model, History { stop: Stop::Interrupted, ..race.history(&leader) })
}
