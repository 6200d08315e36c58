//! A plain fit from start to end, and what a callback sees of any fit.

use std::ops::ControlFlow;

use lossmith_base::{Error, Result};

use super::{Fit, Problem};
use crate::history::{Curve, Stop};
use crate::model::Model;

/// One run of `n_estimators` rounds on all rows.
pub(super) fn plain(problem: &Problem, callback: &mut dyn FnMut(&Round) -> ControlFlow<()>) -> Result<Model> {
    let (spec, total) = (problem.spec, problem.spec.params.n_estimators);
    if spec.params.early_stopping_rounds.is_some() && spec.validation.is_empty() {
        return Err(Error::parameter(
            "early_stopping_rounds",
            "needs a validation set, or `validation_fraction`",
        ));
    }
    let part = problem.whole()?;
    let mut fit = Fit::new(&part, problem.inherited.as_ref(), spec.params, &spec.metrics, 0)?;
    fit.require_monotone()?;
    if let Some(earlier) = spec.earlier.filter(|_| spec.resumes) {
        fit.resume(earlier.stored(), earlier.history())?;
    }
    spec.interrupt.check()?;
    while fit.rounds() < total {
        if fit.monitor.is_out_of_patience() {
            return fit.finish(Stop::NoImprovement);
        }
        fit.step()?;
        let checkpoint = || {
            let (model, history) = fit.checkpoint();
            Model::new(model, history)
        };
        let round =
            Round { done: fit.rounds(), total, curves: &fit.monitor.history.curves, checkpoint: &checkpoint };
        if callback(&round).is_break() {
            return fit.finish(Stop::Callback);
        }
        if spec.interrupt.is_raised() {
            return checkpoint();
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

impl Round<'_> {
    /// The rounds that this fit has made, not counting an earlier model's.
    pub fn done(&self) -> usize {
        self.done
    }

    /// The rounds that it is to make.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The training loss, then each metric of each validation set, up to this round.
    pub fn curves(&self) -> &[Curve] {
        self.curves
    }

    /// The model so far. It predicts like any other, and [`Training::resume`](crate::Training::resume) goes on from it.
    pub fn checkpoint(&self) -> Result<Model> {
        (self.checkpoint)()
    }
}
