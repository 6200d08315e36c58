//! A trained model: what it holds, its file, and prediction.

mod classes;
mod compiled;
mod file;
mod flat;
mod history;
mod predict;
mod term;

use std::sync::OnceLock;

use lossmith_losses::{Loss, Program, Shape, Source};
use lossmith_objective::{Cluster, Constants, Link, Objective};
use serde::{Deserialize, Serialize};

pub(crate) use compiled::{Compiled, add_term};
pub(crate) use file::any_float;
pub use file::{FORMAT_VERSION, write_atomically, write_file};
pub use history::{Curve, FitWarning, History, Stop, WarningKind};
pub use predict::{Predictor, RowPredictor, Stages};
pub use term::Term;

use crate::data::{Classes, Dataset, Features, Prepared, Roles, Schema, UnseenLevels, Weighted};
use crate::error::{Error, Result};
use crate::metric::{Metric, Outside, Scorer};
use crate::threads::{thread_count, with_threads};

/// Everything that a model file holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub loss: String,
    pub loss_name: Option<String>,
    pub labels: usize,
    pub classes: Option<Classes>,
    pub schema: Schema,
    pub roles: Roles,
    pub uses_offset: bool,
    pub base_scores: Vec<f64>,
    pub bounds: Vec<Bounds>,
    pub learned: Vec<f64>,
    pub statistics: Vec<f64>,
    /// The statistics before the first round.
    pub scoring_statistics: Vec<f64>,
    /// The size of the fixed noise that is added to scores before a loss is taken, where equal scores have none.
    pub jitter: f64,
    /// Round by round, one term for each output.
    pub terms: Vec<Term>,
    pub history: History,
    /// What resuming needs. Only training reads it, so that it never keeps a file from opening.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<serde_json::Value>,
}

/// The range that one raw score is kept in, so that it stays in the loss's domain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bounds(#[serde(with = "any_float")] pub f64, #[serde(with = "any_float")] pub f64);

impl Stored {
    pub fn constants(&self) -> Constants {
        Constants { statistics: self.statistics.clone(), learned: self.learned.clone(), widths: Vec::new() }
    }

    pub fn shape(&self) -> Shape {
        Shape { labels: self.labels, classes: self.classes.as_ref().map(Classes::len) }
    }

    /// Keeps flat scores within the bounds.
    pub fn clamp(&self, scores: &mut [f64]) {
        clamp(&self.bounds, scores);
    }
}

impl Bounds {
    pub const NONE: Self = Self(f64::NEG_INFINITY, f64::INFINITY);

    /// Whether either end is.
    pub fn is_finite(&self) -> bool {
        self.0.is_finite() || self.1.is_finite()
    }
}

/// Keeps flat scores within their outputs' bounds.
#[inline(always)]
pub(crate) fn clamp(bounds: &[Bounds], scores: &mut [f64]) {
    let rows = (scores.len() / bounds.len()).max(1);
    for (scores, &Bounds(low, high)) in
        scores.chunks_mut(rows).zip(bounds).filter(|(_, bounds)| bounds.is_finite())
    {
        // Unlike `f64::clamp`, this cannot panic, so it becomes vector code. NaN stays NaN.
        scores.iter_mut().for_each(|score| {
            *score = if *score < low {
                low
            } else if *score > high {
                high
            } else {
                *score
            }
        });
    }
}

/// The link of a loss. A classifier whose loss defines no `predict` gives probabilities.
pub(crate) fn link_of(program: &Program) -> Link {
    let (outputs, classes) = (program.outputs(), program.shape.classes);
    Link::new(program, classes == Some(outputs) || (classes, outputs) == (Some(2), 1))
}

/// A trained model. It holds its own loss and link, so it predicts and trains on without the code that made it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) stored: Stored,
    loss: Loss,
    program: Program,
    link: Link,
    constants: Constants,
    compiled: OnceLock<Compiled>,
    flat: OnceLock<flat::Flat>,
}

/// How a feature's importance is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Importance {
    /// The total gain of its splits.
    #[serde(alias = "total_gain")]
    Gain,
    /// The number of its splits.
    #[serde(alias = "weight", alias = "split")]
    Count,
    /// The total weight of the rows that its splits divide.
    #[serde(alias = "total_cover")]
    Cover,
}

impl Model {
    /// Checks every index and length, so that nothing later needs to.
    pub(crate) fn new(stored: Stored) -> Result<Self> {
        let loss = Loss::from_formula(&stored.loss)?;
        file::check_sizes(&stored).map_err(Error::Model)?;
        let program = loss.program(stored.shape())?;
        file::check_against(&stored, &program).map_err(Error::Model)?;
        let constants = stored.constants();
        Ok(Self {
            link: link_of(&program),
            stored,
            loss,
            program,
            constants,
            compiled: OnceLock::new(),
            flat: OnceLock::new(),
        })
    }

    /// The loss that the model was trained on.
    pub fn loss(&self) -> &Loss {
        &self.loss
    }

    /// The loss's name, if it came from the catalogue.
    pub fn loss_name(&self) -> Option<&str> {
        self.stored.loss_name.as_deref()
    }

    /// The loss, lowered for the model's labels and classes.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The transform from raw scores to predictions.
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// The learned constants, and the last round's statistics.
    pub fn constants(&self) -> &Constants {
        &self.constants
    }

    /// The loss's names that depend on learned constants alone, such as a dispersion or thresholds, with their values.
    pub fn fitted_constants(&self) -> Vec<(&str, f64)> {
        let input = |source: &Source| {
            if let Source::Learned(at) = source { self.constants.learned[*at] } else { f64::NAN }
        };
        let values =
            self.program.graph.evaluate_all(&self.program.sources.iter().map(input).collect::<Vec<_>>());
        self.program.fitted.iter().map(|fitted| (fitted.name.as_str(), values[fitted.node.index()])).collect()
    }

    /// The features.
    pub fn schema(&self) -> &Schema {
        &self.stored.schema
    }

    /// The names that the target, weight, offset and group had in the training table.
    pub fn roles(&self) -> &Roles {
        &self.stored.roles
    }

    /// The classes, if the model is a classifier.
    pub fn classes(&self) -> Option<&Classes> {
        self.stored.classes.as_ref()
    }

    /// Whether the model was trained with an offset, and so needs one to predict.
    pub fn uses_offset(&self) -> bool {
        self.stored.uses_offset
    }

    /// The number of raw scores of a row.
    pub fn outputs(&self) -> usize {
        self.stored.base_scores.len()
    }

    /// Each raw score before the first round.
    pub fn base_scores(&self) -> &[f64] {
        &self.stored.base_scores
    }

    /// The least and the greatest value of one raw score. They are finite where the loss is undefined beyond them.
    pub fn bounds(&self, output: usize) -> (f64, f64) {
        (self.stored.bounds[output].0, self.stored.bounds[output].1)
    }

    /// The terms, round by round: term `i` adds to output `i % outputs`.
    pub fn terms(&self) -> &[Term] {
        &self.stored.terms
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.stored.terms.len() / self.outputs()
    }

    /// How training went.
    pub fn history(&self) -> &History {
        &self.stored.history
    }

    /// What the user must know of how training ended. There is nothing for a sound fit.
    pub fn warnings(&self) -> &[FitWarning] {
        &self.stored.history.warnings
    }

    /// Whether [`Training::resume`](crate::Training::resume) can take this model up where it stopped.
    pub fn is_checkpoint(&self) -> bool {
        self.stored.checkpoint.is_some()
    }

    /// Each feature's importance in the trees.
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        let mut totals = vec![0.0; self.schema().features.len()];
        for node in self.terms().iter().filter_map(Term::as_tree).flat_map(|tree| tree.nodes()) {
            if let Some(branch) = &node.branch {
                totals[branch.feature] += match kind {
                    Importance::Gain => branch.gain,
                    Importance::Count => 1.0,
                    Importance::Cover => node.cover,
                };
            }
        }
        totals
    }

    /// The weighted mean loss on a table.
    pub fn mean_loss(&self, data: &Dataset) -> Result<f64> {
        Ok(self.evaluate(data, &[Metric::Loss])?[0])
    }

    /// The value of each metric on a table. [`Predictor::evaluate`] has options.
    pub fn evaluate(&self, data: &Dataset, metrics: &[Metric]) -> Result<Vec<f64>> {
        self.predictor().evaluate(data, metrics)
    }

    /// The features in which many of a table's rows have a level that training never saw, and so count as missing.
    pub fn unseen_levels(&self, features: &Features) -> Result<Vec<UnseenLevels>> {
        self.schema().unseen_levels(features)
    }
}

impl Predictor<'_> {
    /// The value of each metric on a table.
    pub fn evaluate(&self, data: &Dataset, metrics: &[Metric]) -> Result<Vec<f64>> {
        let (model, cluster) = (self.model, Cluster::default());
        let source = Weighted::new("evaluation", data)?;
        source.require_rows(&cluster)?;
        // Prediction takes a pool of its own, which within this one would double the threads.
        let scores = self.flat_scores(source.data().features()).map_err(|error| source.renumber(error))?;
        with_threads(thread_count(self.n_jobs), || {
            let objective = Objective::new(&model.loss, model.stored.shape())?;
            let data = Prepared::new(&source, &objective, model.classes(), &cluster)?;
            match Scorer::new(&objective, &model.link, &data, metrics)?.score(&model.stored, &scores)? {
                (_, Some(Outside { first: Some(error), .. })) => Err(error),
                (values, _) => Ok(values),
            }
        })
    }
}
