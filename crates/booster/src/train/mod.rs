//! The training loop, and what a caller can attach to it.

mod class_link;
mod earlier;
mod features;
mod monitor;
mod monotone;
mod review;
mod run;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

pub(crate) use class_link::with_class_link;
use lossmith_base::threads::{Interrupt, thread_count, with_threads};
use lossmith_base::{Cluster, Result};
use lossmith_data::Dataset;
use lossmith_losses::{Loss, OneOrMany};
use lossmith_objective::HandWritten;
use lossmith_trees::Learner;
pub use monitor::Round;

use crate::metric::Metric;
use crate::model::Model;
use crate::params::Params;

/// Cells of the table below which a further thread costs more than it saves.
const CELLS_PER_THREAD: usize = 6_000;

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

    /// Prepares a fit that can be given validation sets, callbacks and more.
    pub fn training<'a>(&'a self, loss: &Loss, data: &'a Dataset<'a>) -> Training<'a> {
        Training {
            params: &self.params,
            loss: loss.for_labels(data.labels().len()),
            data,
            validation: Vec::new(),
            metrics: vec![Metric::Loss],
            stopping_metric: 0,
            classify: false,
            derivatives: None,
            learner: None,
            earlier: None,
            resumes: false,
            cluster: Cluster::default(),
            interrupt: Interrupt::default(),
            callback: None,
        }
    }
}

type Callback<'a> = Box<dyn FnMut(&Round) -> ControlFlow<()> + Send + 'a>;

/// One fit, before it is run.
#[must_use = "nothing is trained until `run` is called"]
pub struct Training<'a> {
    params: &'a Params,
    loss: Loss,
    data: &'a Dataset<'a>,
    validation: Vec<(String, &'a Dataset<'a>)>,
    metrics: Vec<Metric>,
    stopping_metric: usize,
    classify: bool,
    derivatives: Option<HandWritten>,
    learner: Option<&'a dyn Learner>,
    earlier: Option<&'a Model>,
    resumes: bool,
    cluster: Cluster,
    interrupt: Interrupt<'a>,
    callback: Option<Callback<'a>>,
}

impl std::fmt::Debug for Training<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Training")
            .field("params", &self.params)
            .field("loss", &self.loss)
            .field("rows", &self.data.rows())
            .field("metrics", &self.metrics)
            .finish_non_exhaustive()
    }
}

impl<'a> Training<'a> {
    /// Scores a table after every round. Early stopping watches the last one that is added.
    pub fn validation(mut self, name: impl Into<String>, data: &'a Dataset<'a>) -> Self {
        self.validation.push((name.into(), data));
        self
    }

    /// Records a metric on every validation set, beside the loss.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.add_metric(metric);
        self
    }

    /// Records a metric, and has early stopping watch it in place of the loss.
    pub fn stopping_metric(mut self, metric: Metric) -> Self {
        self.stopping_metric = self.add_metric(metric);
        self
    }

    fn add_metric(&mut self, metric: Metric) -> usize {
        self.metrics.iter().position(|known| known.to_string() == metric.to_string()).unwrap_or_else(|| {
            self.metrics.push(metric);
            self.metrics.len() - 1
        })
    }

    /// Reads the labels as classes even where they are numbers and the loss is a formula.
    pub fn classifier(self, classify: bool) -> Self {
        Self { classify, ..self }
    }

    /// Uses a hand-written gradient and Hessian, as a function of `f` and `y`. The loss still gives the value.
    pub fn derivatives(self, derivatives: impl Fn(f64, f64) -> (f64, f64) + Send + Sync + 'static) -> Self {
        Self { derivatives: Some(HandWritten::new(derivatives)), ..self }
    }

    /// As [`derivatives`](Self::derivatives), where the scores or the labels are an array. The gradient and the
    /// Hessian's diagonal have the type of the scores.
    pub fn array_derivatives<F, Y, const OUTPUTS: usize, const LABELS: usize>(
        self,
        derivatives: impl Fn(F, Y) -> (F, F) + Send + Sync + 'static,
    ) -> Self
    where
        F: OneOrMany<f64, OUTPUTS>,
        Y: OneOrMany<f64, LABELS>,
    {
        Self { derivatives: Some(HandWritten::from_arrays(derivatives)), ..self }
    }

    /// Boosts with a learner of the caller's, in place of the one that the parameters name.
    pub fn learner(self, learner: &'a dyn Learner) -> Self {
        Self { learner: Some(learner), ..self }
    }

    /// Adds `n_estimators` rounds to an earlier model, with its loss or another that has as many outputs and the same
    /// link. Named columns that it did not have become further features.
    pub fn init_model(self, model: &'a Model) -> Self {
        Self { earlier: Some(model), resumes: false, ..self }
    }

    /// Takes up the fit that made a [`Round::checkpoint`]. With the same data, loss and parameters, the result is
    /// the model that an unbroken run gives.
    pub fn resume(self, checkpoint: &'a Model) -> Self {
        Self { earlier: Some(checkpoint), resumes: true, ..self }
    }

    /// Trains as one of several workers, each with its own rows. All must run the same fit, and get the same model.
    pub fn cluster(self, cluster: Cluster) -> Self {
        Self { cluster, ..self }
    }

    /// Stops soon after `flag` is raised. The rounds so far are returned as a checkpoint, or
    /// [`Error::Interrupted`](crate::Error::Interrupted) if there are none.
    pub fn interrupt(self, flag: &'a AtomicBool) -> Self {
        Self { interrupt: Interrupt(Some(flag)), ..self }
    }

    /// Calls `callback` after every round, on one of the training threads. `Break` ends training.
    pub fn on_round(self, callback: impl FnMut(&Round) -> ControlFlow<()> + Send + 'a) -> Self {
        Self { callback: Some(Box::new(callback)), ..self }
    }

    /// Trains.
    pub fn run(self) -> Result<Model> {
        let cells = self.data.rows().saturating_mul(self.data.features().width() + 4);
        let threads = thread_count(self.params.n_jobs).min(1 + cells / CELLS_PER_THREAD);
        with_threads(threads, || self.train())
    }
}
