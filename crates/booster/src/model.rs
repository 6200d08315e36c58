//! A trained model with the record of its training, and what takes more than prediction: scores and explanations.

use std::fmt::Display;
use std::ops::Deref;
use std::path::Path;

use lossmith_base::threads::{thread_count, with_threads};
use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Dataset, Features, Weighted};
use lossmith_model::{Opaque, Stored};
use lossmith_objective::Objective;
use ndarray::{Array2, Array3, Axis};
use serde::{Deserialize, Serialize, Serializer};

use crate::history::{FitWarning, History};
use crate::metric::{Metric, Outside, Scorer};
use crate::prepared::{Offset, Prepared};

/// A trained model. It holds its own loss and link, so it predicts and trains on without the code that made it.
///
/// It dereferences to the [`lossmith_model::Model`] that predicts and saves.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "lossmith_model::Model")]
pub struct Model {
    core: lossmith_model::Model,
    history: History,
    pub(crate) out_of_fold: Option<Array2<f64>>,
}

impl Deref for Model {
    type Target = lossmith_model::Model;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.core.serialize(serializer)
    }
}

impl TryFrom<lossmith_model::Model> for Model {
    type Error = Error;

    /// Reads the model's history.
    fn try_from(core: lossmith_model::Model) -> Result<Self> {
        let history: History = core.stored().history.read()?;
        if history.first_round > core.rounds() {
            return Err(Error::Model("its history does not match its rounds".into()));
        }
        Ok(Self { core, history, out_of_fold: None })
    }
}

impl Model {
    pub(crate) fn new(stored: Stored, history: History) -> Result<Self> {
        let core = lossmith_model::Model::new(Stored { history: Opaque::new(&history), ..stored })?;
        Ok(Self { core, history, out_of_fold: None })
    }

    /// Reads what `to_json` wrote.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        lossmith_model::Model::from_json(json)?.try_into()
    }

    /// Reads a model in either form: what `to_bytes` or `to_json` wrote.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        lossmith_model::Model::from_bytes(bytes)?.try_into()
    }

    /// Reads a model from a file, in either form.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        lossmith_model::Model::load(path)?.try_into()
    }

    /// Prediction, scoring and explanation with options, and with any number of columns.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { core: self.core.predictor(), n_jobs: 0 }
    }

    /// How training went.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// What an automatic fit chose.
    pub fn settings(&self) -> Option<&crate::Settings> {
        self.history.settings.as_ref()
    }

    /// After an automatic fit, each training row's predictions by trees that did not see it, or NaN where there are
    /// none. A model's file does not hold them.
    pub fn out_of_fold(&self) -> Option<&Array2<f64>> {
        self.out_of_fold.as_ref()
    }

    /// What the user must know of how training ended. There is nothing for a sound fit.
    pub fn warnings(&self) -> &[FitWarning] {
        &self.history.warnings
    }

    /// Whether [`Training::resume`](crate::Training::resume) can take this model up where it stopped.
    pub fn is_checkpoint(&self) -> bool {
        self.stored().checkpoint.is_some()
    }

    /// The weighted mean loss on a table.
    pub fn mean_loss(&self, data: &Dataset) -> Result<f64> {
        Ok(self.evaluate(data, &[Metric::Loss])?[0])
    }

    /// The value of each metric on a table. [`Predictor::evaluate`] has options.
    pub fn evaluate(&self, data: &Dataset, metrics: &[Metric]) -> Result<Vec<f64>> {
        self.predictor().evaluate(data, metrics)
    }

    /// Each row's SHAP value for each feature, then its base value. A row adds up to its raw score.
    /// For a model with several outputs, use [`Predictor::shap_values`].
    pub fn shap_values<'f>(&self, features: impl Into<Features<'f>>) -> Result<Array2<f64>> {
        match self.outputs() {
            1 => Ok(self.predictor().shap_values(&features.into())?.remove_axis(Axis(1))),
            outputs => Err(Error::SeveralOutputs {
                count: outputs,
                message: format!("the model has {outputs} outputs; `Model::predictor` explains them all"),
            }),
        }
    }

    /// See [`lossmith_explain::leaf_indices`].
    pub fn leaf_indices<'f>(&self, features: impl Into<Features<'f>>) -> Result<Array2<u32>> {
        self.predictor().leaf_indices(&features.into())
    }

    /// See [`lossmith_explain::partial_dependence`].
    pub fn partial_dependence(&self, output: usize, feature: usize, values: &[f64]) -> Vec<f64> {
        lossmith_explain::partial_dependence(self, output, feature, values)
    }

    /// See [`lossmith_explain::dump`].
    pub fn dump(&self) -> impl Display {
        lossmith_explain::dump(self)
    }
}

/// Predicts, scores and explains tables. It dereferences to the [`lossmith_model::Predictor`] that predicts.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'m> {
    core: lossmith_model::Predictor<'m>,
    n_jobs: i32,
}

impl<'m> Deref for Predictor<'m> {
    type Target = lossmith_model::Predictor<'m>;

    fn deref(&self) -> &Self::Target {
        &self.core
    }
}

impl Predictor<'_> {
    /// Uses only the first `rounds` rounds, or all if there are fewer.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self { core: self.core.rounds(rounds), ..self }
    }

    /// Uses at most this many threads, counted as in [`Params::n_jobs`](crate::Params::n_jobs).
    #[must_use]
    pub fn n_jobs(self, n_jobs: i32) -> Self {
        Self { core: self.core.n_jobs(n_jobs), n_jobs }
    }

    /// See [`lossmith_explain::shap_values`].
    pub fn shap_values(&self, features: &Features) -> Result<Array3<f64>> {
        lossmith_explain::shap_values(self, features)
    }

    /// See [`lossmith_explain::leaf_indices`].
    pub fn leaf_indices(&self, features: &Features) -> Result<Array2<u32>> {
        lossmith_explain::leaf_indices(self, features)
    }

    /// The value of each metric on a table.
    pub fn evaluate(&self, data: &Dataset, metrics: &[Metric]) -> Result<Vec<f64>> {
        let (model, cluster) = (self.model(), Cluster::default());
        let source = Weighted::new("evaluation", data)?;
        source.require_rows(&cluster)?;
        // Prediction takes a pool of its own, which within this one would double the threads.
        let scores = self.flat_scores(source.data().features()).map_err(|error| source.renumber(error))?;
        with_threads(thread_count(self.n_jobs), || {
            let objective = Objective::new(model.loss(), model.stored().shape())?;
            let mut data = Prepared::new(&source, &objective, model.classes(), &cluster)?;
            data.offset = Offset::Columns(model.stored().offset_outputs);
            match Scorer::new(&objective, model.link(), &data, metrics)?.score(model.stored(), &scores)? {
                (_, Some(Outside { first: Some(error), .. })) => Err(error),
                (values, _) => Ok(values),
            }
        })
    }
}
