//! Starting, training and resuming the runs of an automatic fit.

use std::time::Instant;

use lossmith_base::random::Key;
use lossmith_base::scheduler::{side_by_side, threads};
use lossmith_base::{Error, Result};
use lossmith_model::Stored;

use super::UNSCORED;
use crate::history::History;

use crate::params::Params;
use crate::train::{Fit, Head, Part, Problem, Spec};

/// With this many rows for each thread, one run keeps all threads busy.
const ROWS_PER_THREAD: usize = 40_000;
/// The share of `time_limit` that training has. The rest is for making the model and its curves.
const TRAINING_SHARE: f64 = 0.85;

/// Does `task` for each of some runs: side by side where they are small, and else in turn on all threads.
pub(super) fn each_run<T: Send, U: Send>(
    problem: &Problem,
    runs: Vec<T>,
    task: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    // Workers must make their exchanges in one order.
    if runs.len() > 1
        && problem.spec.cluster.is_local()
        && problem.data.shard.rows < ROWS_PER_THREAD * threads()
    {
        side_by_side(runs, task).into_iter().collect()
    } else {
        runs.into_iter().map(task).collect()
    }
}

/// A fit of this part with the caller's own settings, before its first round.
pub(super) fn first_start<'a>(part: &'a Part<'a>) -> Result<Fit<'a>> {
    Fit::new(part, part.problem.inherited.as_ref(), part.problem.spec.params, &UNSCORED, 0..0)
}

/// Starts a run with random draws of its own `number`. It follows the `linear` start, unless the loss cannot be
/// trained from there. It keeps the scores of the validation set that is `given`.
pub(super) fn start_run<'a>(
    part: &'a Part<'a>,
    linear: Option<&'a Head>,
    params: &Params,
    number: usize,
    given: Option<usize>,
) -> Result<Fit<'a>> {
    let params = params.clone().random_state(Key(params.random_state).with(number as u64).0);
    let start = |head| Fit::new(part, head, &params, &UNSCORED, given.map_or(0..0, |at| at..at + 1));
    linear.and_then(|_| start(linear).ok()).map_or_else(|| start(part.problem.inherited.as_ref()), Ok)
}

/// Takes up a run from the model that a checkpoint holds of it, which opening the file has not checked.
pub(super) fn resume_run(fit: &mut Fit, model: &Stored, history: &History) -> Result<()> {
    let checked = fit.part.problem.checkpoint(model.clone(), history.clone())?;
    if history.first_round != fit.monitor.history.first_round || history.first_round > checked.rounds() {
        return Err(Error::Checkpoint("the checkpoint was made on other data".into()));
    }
    fit.resume(model, history)
}

/// Says when training must pause.
pub(super) struct Clock<'a> {
    pub spec: &'a Spec<'a>,
    began: Instant,
    /// The share of `time_limit` at which it is out of time.
    share: f64,
}

impl<'a> Clock<'a> {
    /// With `must_refit`, half of the time is kept for that.
    pub fn new(spec: &'a Spec<'a>, began: Instant, must_refit: bool) -> Self {
        Self { spec, began, share: if must_refit { TRAINING_SHARE / 2.0 } else { TRAINING_SHARE } }
    }

    /// What comes before the race must leave it most of the time.
    pub fn for_profiling(spec: &'a Spec<'a>, began: Instant) -> Self {
        Self { spec, began, share: TRAINING_SHARE / 4.0 }
    }

    pub fn begin_refit(&mut self) {
        self.share = TRAINING_SHARE;
    }

    fn is_out_of_time(&self) -> bool {
        self.spec
            .params
            .time_limit
            .is_some_and(|limit| self.began.elapsed().as_secs_f64() > self.share * limit)
    }

    /// Whether any worker is out of time.
    pub fn is_up_for_all(&self) -> Result<bool> {
        let mut is_late = [f64::from(self.is_out_of_time())];
        if self.spec.params.time_limit.is_some() {
            self.spec.cluster.max(&mut is_late)?;
        }
        Ok(is_late[0] > 0.0)
    }

    /// Trains up to so many rounds. Workers, whose clocks differ, make them all.
    pub fn train(&self, fit: &mut Fit, rounds: usize) -> Result<()> {
        let is_late = |fit: &Fit| fit.rounds() > 0 && self.spec.cluster.is_local() && self.is_out_of_time();
        while fit.rounds() < rounds && !self.spec.interrupt.is_raised() && !is_late(fit) {
            fit.step()?;
        }
        Ok(())
    }
}
