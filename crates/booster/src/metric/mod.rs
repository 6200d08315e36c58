//! Scores of a model on a table: its own loss, and measures of its predictions.

mod centre;
mod distribution;
mod measure;
mod ranking;
mod scorer;
mod several_labels;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub(crate) use centre::centre;
use lossmith_base::{Error, Result};
use lossmith_losses::Loss;
pub use measure::Predicted;
pub(crate) use scorer::{Outside, Scorer};

use crate::prepared::Prepared;

const USUAL_LEVEL: f64 = 0.9;

/// What a custom metric sees. With several columns, arrays are flat: value `k` of row `i` is at `k * rows + i`.
#[derive(Clone, Copy, Debug)]
pub struct Scored<'a> {
    /// What the model predicts.
    pub predictions: &'a [f64],
    /// The labels, one slice for each. Classes are numbered from 0.
    pub labels: &'a [&'a [f64]],
    /// The weights, if any. Rows of weight 0 are left out of all arrays.
    pub weights: Option<&'a [f64]>,
}

type MetricFn = dyn Fn(Scored) -> Result<f64, String> + Send + Sync;

/// A measure of a model on a table. All are weighted.
#[derive(Clone)]
#[non_exhaustive]
pub enum Metric {
    /// The model's own loss.
    Loss,
    /// The root of the mean squared error.
    Rmse,
    /// The same of the logarithms of one more than the prediction and the label.
    Rmsle,
    /// The mean absolute error.
    Mae,
    /// The negative log-likelihood of the predicted probabilities.
    LogLoss,
    /// The area under the ROC curve; with more than two classes, the mean over each against the rest.
    Auc,
    /// The area under the precision-recall curve, as average precision; for several classes as [`Metric::Auc`].
    AucPr,
    /// Twice the area between the diagonal and the Lorenz curve, which is the share of the labels against the share of
    /// the exposure, from the lowest predicted rate up. A row's exposure is its weight, times any
    /// [`Model::exposure`](crate::Model::exposure).
    Gini,
    /// The same, over that of a model that predicts every label. For two classes it is `2 * auc - 1`.
    NormalizedGini,
    /// The share of rows whose most likely class is right.
    Accuracy,
    /// The share of rows whose most likely class is wrong.
    ErrorRate,
    /// Normalised discounted cumulative gain within the column `group`, over so many top places.
    Ndcg(usize),
    /// The continuous ranked probability score: of the distribution or the quantiles that the loss predicts, or else of
    /// the model's calibrated intervals.
    Crps,
    /// The share of labels within the intervals of this level: the model's calibrated ones, or else those of the
    /// distribution or the quantiles that the loss predicts.
    Coverage(f64),
    /// The mean of a formula. In it `f` is the prediction, not the raw score, so that different losses compare.
    /// One with a `predict`, such as `poisson`, is taken at the `f` from which it predicts the same. Its learned
    /// constants are the model's if this is its loss, and are otherwise fitted to the table.
    Formula(Loss),
    /// A function of the predictions.
    Custom {
        /// Its name in the history.
        name: String,
        /// Whether early stopping looks for its greatest value.
        higher_is_better: bool,
        /// The function. An error ends training.
        function: Arc<MetricFn>,
    },
}

impl Metric {
    /// Whether larger values are better.
    pub fn higher_is_better(&self) -> bool {
        matches!(
            self,
            Self::Auc
                | Self::AucPr
                | Self::Gini
                | Self::NormalizedGini
                | Self::Accuracy
                | Self::Ndcg(_)
                | Self::Custom { higher_is_better: true, .. }
        )
    }
}

impl FromStr for Metric {
    type Err = Error;

    /// A name such as `rmse`, `auc` or `ndcg@10`; anything else is a catalogue name or a formula.
    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_lowercase();
        Ok(match name.as_str() {
            "loss" => Self::Loss,
            "rmse" => Self::Rmse,
            "rmsle" => Self::Rmsle,
            "mae" => Self::Mae,
            "logloss" | "log_loss" | "log-loss" | "mlogloss" => Self::LogLoss,
            "auc" => Self::Auc,
            "aucpr" | "average_precision" => Self::AucPr,
            "gini" => Self::Gini,
            "normalized_gini" | "normalised_gini" => Self::NormalizedGini,
            "accuracy" => Self::Accuracy,
            "error" | "merror" => Self::ErrorRate,
            "ndcg" => Self::Ndcg(usize::MAX),
            "crps" => Self::Crps,
            "coverage" => Self::Coverage(USUAL_LEVEL),
            _ if name.starts_with("coverage@") => match name["coverage@".len()..].parse() {
                Ok(level) if level > 0.0 && level < 1.0 => Self::Coverage(level),
                _ => {
                    let message = format!(
                        "the level of the metric `{text}` must be between 0 and 1, as in `coverage@0.8`"
                    );
                    return Err(Error::UnknownMetric { name: text.to_owned(), message });
                }
            },
            _ => match name.strip_prefix("ndcg@").map(str::parse) {
                Some(Ok(places @ 1..)) => Self::Ndcg(places),
                _ => {
                    let unknown = |cause: &dyn fmt::Display| {
                        let names = "loss, rmse, rmsle, mae, logloss, auc, aucpr, gini, normalized_gini, accuracy, error, ndcg@K, crps, coverage@LEVEL";
                        Error::UnknownMetric {
                            name: text.to_owned(),
                            message: format!(
                                "the metric `{text}` is none of {names}, nor a formula in `f` and `y`: {cause}"
                            ),
                        }
                    };
                    // XGBoost's `gamma-deviance` would read as a difference of two columns.
                    if let Some((loss, "nloglik" | "deviance")) =
                        name.split('@').next().and_then(|name| name.split_once('-'))
                    {
                        return Err(unknown(&format_args!("the catalogue's `{loss}` takes its place")));
                    }
                    Self::Formula(Loss::new(text).map_err(|cause| unknown(&cause))?)
                }
            },
        })
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Loss => out.write_str("loss"),
            Self::Rmse => out.write_str("rmse"),
            Self::Rmsle => out.write_str("rmsle"),
            Self::Mae => out.write_str("mae"),
            Self::LogLoss => out.write_str("logloss"),
            Self::Auc => out.write_str("auc"),
            Self::AucPr => out.write_str("aucpr"),
            Self::Gini => out.write_str("gini"),
            Self::NormalizedGini => out.write_str("normalized_gini"),
            Self::Accuracy => out.write_str("accuracy"),
            Self::ErrorRate => out.write_str("error"),
            Self::Crps => out.write_str("crps"),
            Self::Coverage(USUAL_LEVEL) => out.write_str("coverage"),
            Self::Coverage(level) => write!(out, "coverage@{level}"),
            Self::Ndcg(usize::MAX) => out.write_str("ndcg"),
            Self::Ndcg(places) => write!(out, "ndcg@{places}"),
            Self::Formula(loss) => match loss.name() {
                Some(name) => out.write_str(name),
                None => out.write_str(&loss.formula().trim().replace('\n', "; ")),
            },
            Self::Custom { name, .. } => out.write_str(name),
        }
    }
}

impl fmt::Debug for Metric {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "Metric({self})")
    }
}

/// Each row's mean of a value of the class, under flat probabilities of so many classes.
fn expectation(probabilities: &[f64], classes: usize, value: impl Fn(usize) -> f64) -> Vec<f64> {
    combine(probabilities, classes, (0..classes).map(|class| (class, value(class))))
}

/// Each row's sum of some of so many flat columns, each times a factor.
fn combine(flat: &[f64], columns: usize, factors: impl IntoIterator<Item = (usize, f64)>) -> Vec<f64> {
    let rows = flat.len() / columns;
    let mut sums = vec![0.0; rows];
    for (column, factor) in factors {
        sums.iter_mut().zip(&flat[column * rows..]).for_each(|(sum, value)| *sum += factor * value);
    }
    sums
}

fn surprise(probability: f64) -> f64 {
    -probability.clamp(f64::EPSILON, 1.0).ln()
}

/// Over the rows of all workers.
fn weighted_mean(data: &Prepared, term: impl Fn(usize) -> f64) -> Result<f64> {
    let mine = (0..data.rows.len()).map(|row| data.rows.weight(row) * term(row)).sum();
    Ok(data.shard.cluster.sum_one(mine)? / data.shard.total_weight)
}
