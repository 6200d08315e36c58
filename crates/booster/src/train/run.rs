//! A plain fit from start to end, and what a callback sees of any fit.

use lossmith_base::{Error, Result};

use super::{Callback, Fit, Problem, Trained};
use crate::history::{Curve, Stop};
use crate::model::Model;
use crate::params::Params;

/// One run of `n_estimators` rounds on all rows.
pub(crate) fn plain(problem: &Problem, mut callback: Option<Callback>) -> Result<Trained> {
    let spec = problem.spec;
    let resumed = spec.resumed().filter(|_| spec.params.n_estimators.is_none());
    let planned = resumed.map_or(spec.params, |earlier| &earlier.history().params);
    let total = planned.rounds();
    if spec.params.early_stopping_rounds.is_some() && spec.validation.is_empty() && !spec.is_automatic() {
        return Err(Error::parameter(
            "early_stopping_rounds",
            "needs a validation set, or `validation_fraction`",
        ));
    }
    if spec.resumed().is_some_and(|earlier| earlier.settings().is_some()) {
        return Err(Error::Checkpoint("the checkpoint is of an automatic fit, and this one is plain".into()));
    }
    let (part, params) =
        (problem.whole()?, Params { n_estimators: planned.plain().n_estimators, ..spec.params.clone() });
    let mut fit =
        Fit::new(&part, problem.inherited.as_ref(), &params, &spec.metrics, 0..problem.validation.len())?;
    fit.require_monotone()?;
    if let Some((model, history)) = problem.resumed {
        fit.resume(model, history)?;
    }
    spec.interrupt.check()?;
    while fit.rounds() < total && !crate::linear::has_converged(&fit) {
        if fit.monitor.is_out_of_patience() {
            return fit.finish(Stop::NoImprovement);
        }
        fit.step()?;
        let checkpoint = || {
            let (model, history) = fit.checkpoint();
            problem.checkpoint(model, history)
        };
        let round =
            Round { done: fit.rounds(), total, curves: &fit.monitor.history.curves, checkpoint: &checkpoint };
        if callback.as_mut().is_some_and(|callback| callback(&round).is_break()) {
            return fit.finish(Stop::Callback);
        }
        if spec.interrupt.is_raised() {
            let (model, history) = fit.checkpoint();
            return Ok(Trained::new(model, history));
        }
    }
    fit.finish(Stop::Finished)
}

/// A fit just after one of its rounds, as a callback sees it.
pub struct Round<'r> {
    pub(crate) done: usize,
    pub(crate) total: usize,
    pub(crate) curves: &'r [Curve],
    pub(crate) checkpoint: &'r dyn Fn() -> Result<Model>,
}

impl std::fmt::Debug for Round<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Round")
            .field("done", &self.done)
            .field("total", &self.total)
            .field("curves", &self.curves)
            .finish_non_exhaustive()
    }
}

impl Round<'_> {
    /// The rounds that this fit has made, not counting an earlier model's. In a round of an automatic fit, each
    /// of its runs makes one.
    pub fn done(&self) -> usize {
        self.done
    }

    /// Those that it is to make. An automatic fit can only estimate them.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The training loss, then each metric of each validation set, up to this round. An automatic fit has one
    /// curve: its best held-out score so far.
    pub fn curves(&self) -> &[Curve] {
        self.curves
    }

    /// The model so far. It predicts like any other, and [`Training::resume`](crate::Training::resume) goes on from it.
    pub fn checkpoint(&self) -> Result<Model> {
        (self.checkpoint)()
    }
}
