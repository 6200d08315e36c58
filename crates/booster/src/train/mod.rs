//! The training loop, and what a caller can attach to it.

mod class_link;
mod earlier;
mod features;
mod fit;
mod monitor;
mod monotone;
mod problem;
mod review;
mod run;
mod spec;
mod trained;
mod validation;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

pub(crate) use class_link::{for_labels, with_class_link};
pub(crate) use fit::{Fit, after, require_resumable};
use lossmith_base::threads::{Interrupt, with_threads};
use lossmith_base::{Cluster, Result};
use lossmith_data::{Dataset, Fold, Splitting};
use lossmith_losses::{Loss, OneOrMany};
use lossmith_objective::HandWritten;
use lossmith_trees::Learner;
pub(crate) use monitor::Monitor;
pub(crate) use problem::{Head, Part, Problem};
pub use run::Round;
pub(crate) use run::plain;
pub(crate) use spec::{HOLDOUT, Metrics, Spec};
pub(crate) use trained::{HeldOut, Trained};
pub(crate) use validation::{Validation, add_terms};

use crate::metric::Metric;
use crate::model::Model;
use crate::params::Params;

impl Params {
    /// Checks the parameters.
    pub fn build(self) -> Result<Booster> {
        self.check()?;
        Ok(Booster { params: self })
    }
}

/// Parameters that have been checked. It trains any number of models.
#[derive(Clone, Debug, Default)]
pub struct Booster {
    params: Params,
}

impl Booster {
    /// The parameters.
    pub fn params(&self) -> &Params {
        &self.params
    }

    /// Trains a model.
    pub fn fit(&self, loss: &Loss, data: &Dataset) -> Result<Model> {
        self.training(loss, data).run()
    }

    /// Prepares a fit that can be given validation sets, callbacks and more. With `None` for the loss, it is that of
    /// any earlier model, or else `squared`, or for classes `logistic` or `softmax`.
    pub fn training<'a, 'l>(
        &'a self,
        loss: impl Into<Option<&'l Loss>>,
        data: &'a Dataset<'a>,
    ) -> Training<'a> {
        Training { spec: Spec::new(&self.params, data), loss: loss.into().cloned(), callback: None }
    }
}

pub(crate) type Callback<'a> = Box<dyn FnMut(&Round) -> ControlFlow<()> + Send + 'a>;

/// One fit, before it is run.
#[must_use = "nothing is trained until `run` is called"]
pub struct Training<'a> {
    spec: Spec<'a>,
    loss: Option<Loss>,
    callback: Option<Callback<'a>>,
}

impl std::fmt::Debug for Training<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Training")
            .field("params", &self.spec.params)
            .field("loss", &self.loss)
            .field("rows", &self.spec.data.rows())
            .finish_non_exhaustive()
    }
}

impl<'a> Training<'a> {
    /// Scores a table after every round. Early stopping watches the last one that is added, unless
    /// `validation_fraction` holds rows out.
    pub fn validation(mut self, name: impl Into<String>, data: &'a Dataset<'a>) -> Self {
        self.spec.validation.push((name.into(), data));
        self
    }

    /// Records a metric on every validation set, beside the loss.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.spec.metrics.add(metric);
        self
    }

    /// Records these metrics. As in XGBoost, early stopping watches the last of them, in place of the loss.
    pub fn metrics(mut self, metrics: impl IntoIterator<Item = Metric>) -> Self {
        self.spec.metrics.watch_last(metrics);
        self
    }

    /// Records a metric, and has early stopping watch it in place of the loss.
    pub fn stopping_metric(self, metric: Metric) -> Self {
        self.metrics([metric])
    }

    /// Reads the labels as classes even where they are numbers and the loss is a formula. Several labels are each
    /// 0 or 1, and the model predicts each one's probability.
    pub fn classifier(mut self, classify: bool) -> Self {
        self.spec.classify = classify;
        self
    }

    /// Uses a hand-written gradient and Hessian, as a function of `f` and `y`. The loss still gives the value.
    pub fn derivatives(
        mut self,
        derivatives: impl Fn(f64, f64) -> (f64, f64) + Send + Sync + 'static,
    ) -> Self {
        self.spec.derivatives = Some(HandWritten::new(derivatives));
        self
    }

    /// As [`derivatives`](Self::derivatives), where the scores or the labels are an array. The gradient and the
    /// Hessian's diagonal have the type of the scores.
    pub fn array_derivatives<F, Y, const OUTPUTS: usize, const LABELS: usize>(
        mut self,
        derivatives: impl Fn(F, Y) -> (F, F) + Send + Sync + 'static,
    ) -> Self
    where
        F: OneOrMany<f64, OUTPUTS>,
        Y: OneOrMany<f64, LABELS>,
    {
        self.spec.derivatives = Some(HandWritten::from_arrays(derivatives));
        self
    }

    /// Boosts with a learner of the caller's, in place of the one that the parameters name.
    pub fn learner(mut self, learner: &'a dyn Learner) -> Self {
        self.spec.learner = Some(learner);
        self
    }

    /// Adds `n_estimators` rounds to an earlier model, with its loss or another that has as many outputs and the same
    /// link. Named columns that it did not have become further features.
    pub fn init_model(mut self, model: &'a Model) -> Self {
        self.spec.earlier = Some(model);
        self.spec.resumes = false;
        self
    }

    /// Takes up the fit that made a [`Round::checkpoint`]. With the same data, loss and parameters, the result is
    /// the model that an unbroken run gives.
    pub fn resume(mut self, checkpoint: &'a Model) -> Self {
        self.spec.earlier = Some(checkpoint);
        self.spec.resumes = true;
        self
    }

    /// Trains as one of several workers, each with its own rows. All must run the same fit, and get the same model.
    pub fn cluster(mut self, cluster: Cluster) -> Self {
        self.spec.cluster = cluster;
        self
    }

    /// Stops soon after `flag` is raised. The rounds so far are returned as a checkpoint, or
    /// [`Error::Interrupted`](crate::Error::Interrupted) if there are none.
    pub fn interrupt(mut self, flag: &'a AtomicBool) -> Self {
        self.spec.interrupt = Interrupt(Some(flag));
        self
    }

    /// Calls `callback` after every round, on one of the training threads. `Break` ends training.
    pub fn on_round(self, callback: impl FnMut(&Round) -> ControlFlow<()> + Send + 'a) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    /// The loss that this fit trains on. On a cluster, all workers must ask.
    pub fn loss(&self) -> Result<Loss> {
        self.spec.loss(self.loss.as_ref())
    }

    /// The rows that `validation_fraction` holds out, and how they are chosen.
    pub fn holdout(&self) -> Result<Option<(Fold, Splitting)>> {
        if self.spec.params.validation_fraction.is_none() {
            return Ok(None);
        }
        let loss = self.loss()?;
        let data = self.spec.classified(&loss)?;
        Ok(self.spec.holdout(&data, &loss)?.map(|fold| (fold, self.spec.splitting(&data, &loss))))
    }

    /// Trains.
    pub fn run(self) -> Result<Model> {
        let (Self { spec, loss, callback }, began) = (self, std::time::Instant::now());
        with_threads(spec.threads(), || {
            let loss = spec.loss(loss.as_ref())?;
            spec.with_holdout(&loss, |spec| {
                Problem::solve(spec, &loss, |problem| crate::stages::fit(problem, began, callback))
            })
        })
    }
}
