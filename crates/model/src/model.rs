//! What a model holds.

use std::ops::Deref;
use std::sync::OnceLock;

use lossmith_base::{Error, Result};
use lossmith_data::{Classes, OffsetOutputs, Roles, Schema};
use lossmith_losses::{Constants, Link, Loss, Program, Shape, Source};
use serde::{Deserialize, Serialize};

use crate::{Calibration, Opaque, Term, any_float, check, file, flat};

/// Everything that a model file holds. Both forms of the file name these fields, so a further one needs only a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    /// The loss's formula.
    pub loss: String,
    /// Its name, if it came from the catalogue.
    pub loss_name: Option<String>,
    /// The number of labels a row.
    pub labels: usize,
    /// A classifier's classes.
    pub classes: Option<Classes>,
    /// The features.
    #[serde(with = "file::schema")]
    pub schema: Schema,
    /// The columns that were no features.
    pub roles: Roles,
    /// Whether prediction needs an offset.
    pub uses_offset: bool,
    /// Where an offset of one column goes. In a file of version 1 it goes to every output.
    #[serde(default)]
    pub offset_outputs: OffsetOutputs,
    /// Each raw score before the first round.
    pub base_scores: Vec<f64>,
    /// The range of each raw score.
    pub bounds: Vec<Bounds>,
    /// The values of `learn(…)`.
    pub learned: Vec<f64>,
    /// The last round's statistics.
    pub statistics: Vec<f64>,
    /// The statistics before the first round.
    pub scoring_statistics: Vec<f64>,
    /// The size of the fixed noise that is added to scores before a loss is taken, where equal scores have none.
    pub jitter: f64,
    /// Round by round, one term for each output.
    #[serde(with = "file::terms")]
    pub terms: Vec<Term>,
    /// What held-out rows showed of the model's errors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    /// How training went.
    pub history: Opaque,
    /// What resuming needs. Only training reads it, so that it never keeps a file from opening.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Opaque>,
}

/// The range that one raw score is kept in, so that it stays in the loss's domain.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredPair", into = "StoredPair")]
pub struct Bounds {
    /// The least score, or minus infinity.
    pub low: f64,
    /// The greatest score, or infinity.
    pub high: f64,
}

/// Files hold [`Bounds`] as a pair.
#[derive(Serialize, Deserialize)]
struct StoredPair(#[serde(with = "any_float")] f64, #[serde(with = "any_float")] f64);

impl From<StoredPair> for Bounds {
    fn from(StoredPair(low, high): StoredPair) -> Self {
        Self { low, high }
    }
}

impl From<Bounds> for StoredPair {
    fn from(Bounds { low, high }: Bounds) -> Self {
        Self(low, high)
    }
}

impl Stored {
    /// The learned constants and the statistics.
    pub fn constants(&self) -> Constants {
        Constants { statistics: self.statistics.clone(), learned: self.learned.clone(), widths: Vec::new() }
    }

    /// The numbers of labels and classes.
    pub fn shape(&self) -> Shape {
        Shape { labels: self.labels, classes: self.classes.as_ref().map(Classes::len) }
    }

    /// Keeps flat scores within the bounds.
    pub fn clamp(&self, scores: &mut [f64]) {
        clamp(&self.bounds, scores);
    }
}

impl Bounds {
    /// Every number.
    pub const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    /// Whether either end is finite.
    pub fn is_finite(&self) -> bool {
        self.low.is_finite() || self.high.is_finite()
    }
}

/// Keeps flat scores within their outputs' bounds.
#[inline(always)]
pub fn clamp(bounds: &[Bounds], scores: &mut [f64]) {
    let rows = (scores.len() / bounds.len()).max(1);
    for (scores, &Bounds { low, high }) in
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
pub fn link_of(program: &Program) -> Link {
    let (outputs, classes) = (program.outputs(), program.shape.classes);
    Link::new(program, classes == Some(outputs) || (classes, outputs) == (Some(2), 1))
}

/// A trained model. It holds its own loss and link, so it predicts and trains on without the code that made it.
#[derive(Clone, Debug)]
pub struct Model {
    pub(crate) stored: Stored,
    pub(crate) loss: Loss,
    pub(crate) program: Program,
    pub(crate) link: Link,
    pub(crate) constants: Constants,
    #[cfg(feature = "tables")]
    pub(crate) compiled: OnceLock<crate::Compiled>,
    /// The calibration's trees.
    #[cfg(feature = "tables")]
    pub(crate) compiled_scale: OnceLock<crate::Compiled>,
    pub(crate) flat: OnceLock<flat::Flat>,
    /// The features that are categories or times.
    #[cfg(feature = "tables")]
    pub(crate) converted: OnceLock<Vec<usize>>,
}

/// A [`Model`], or anything that dereferences to one in any number of steps, as a model that training returns does.
pub trait AsModel {
    /// The model.
    fn as_model(&self) -> &Model;
}

impl AsModel for Model {
    fn as_model(&self) -> &Model {
        self
    }
}

impl<T: Deref<Target: AsModel>> AsModel for T {
    fn as_model(&self) -> &Model {
        self.deref().as_model()
    }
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
    pub fn new(stored: Stored) -> Result<Self> {
        let loss = Loss::from_formula(&stored.loss)?;
        check::check_sizes(&stored).map_err(Error::Model)?;
        let program = loss.program(stored.shape())?;
        check::check_against(&stored, &program).map_err(Error::Model)?;
        let constants = stored.constants();
        Ok(Self {
            link: link_of(&program),
            stored,
            loss,
            program,
            constants,
            #[cfg(feature = "tables")]
            compiled: OnceLock::new(),
            #[cfg(feature = "tables")]
            compiled_scale: OnceLock::new(),
            flat: OnceLock::new(),
            #[cfg(feature = "tables")]
            converted: OnceLock::new(),
        })
    }

    /// All that the model's file holds.
    pub fn stored(&self) -> &Stored {
        &self.stored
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

    /// Whether the model classifies each of several labels as 0 or 1. It then has no [classes](Self::classes), and
    /// predicts each label's probability.
    pub fn is_multilabel(&self) -> bool {
        self.program.is_multilabel()
    }

    /// Whether the model was trained with an offset, and so needs one to predict.
    pub fn uses_offset(&self) -> bool {
        self.stored.uses_offset
    }

    /// The number of raw scores of a row.
    pub fn outputs(&self) -> usize {
        self.stored.base_scores.len()
    }

    /// A name for each raw score: its class where each has one, else `f`, or `f[0]`, `f[1]`, …
    pub fn output_names(&self) -> Vec<String> {
        let classes = self.classes().filter(|classes| classes.len() == self.outputs());
        let name = |output| match classes {
            Some(classes) => classes.name(output),
            None if self.outputs() == 1 => "f".to_owned(),
            None => format!("f[{output}]"),
        };
        (0..self.outputs()).map(name).collect()
    }

    /// Each raw score before the first round.
    pub fn base_scores(&self) -> &[f64] {
        &self.stored.base_scores
    }

    /// The least and the greatest value of one raw score. They are finite where the loss is undefined beyond them.
    pub fn bounds(&self, output: usize) -> (f64, f64) {
        (self.stored.bounds[output].low, self.stored.bounds[output].high)
    }

    /// The terms, round by round: term `i` adds to output `i % outputs`.
    pub fn terms(&self) -> &[Term] {
        &self.stored.terms
    }

    /// The number of rounds.
    pub fn rounds(&self) -> usize {
        self.stored.terms.len() / self.outputs()
    }

    /// Each feature's importance in the trees.
    pub fn importance(&self, kind: Importance) -> Vec<f64> {
        let mut totals = vec![0.0; self.schema().features.len()];
        for node in self.terms().iter().filter_map(Term::as_tree).flat_map(|tree| tree.shape()) {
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
}
