//! A loss as a measure of what some model predicts, whichever loss or library that model was trained with.

use std::borrow::Cow;

use lossmith_base::threads::{thread_count, with_threads};
use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Dataset, Weighted};
use lossmith_losses::{Link, Loss, Program, Shape, Source};
use lossmith_model::{link_of, unlinked};
use lossmith_objective::{Constants, Objective, Rows};

use super::{expectation, surprise, weighted_mean};
use crate::batch::{BatchEvaluator, copy_of};
use crate::prepared::Prepared;
use crate::step::improve_learned;
use crate::train::{for_labels, with_class_link};

const MOST_NEWTON_STEPS: usize = 100;

/// What a model gives for a table. Arrays are flat: value `k` of row `i` is at `k * rows + i`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Predicted<'a> {
    /// Its raw scores, or nothing if they are not known.
    pub scores: &'a [f64],
    /// Its predictions, which for classes are their probabilities. Without any, a loss is taken at the scores.
    pub predictions: &'a [f64],
}

impl Predicted<'_> {
    /// The weighted mean of `loss` at the scores from which it predicts the same. Where `data` has classes, a loss
    /// without `predict` has the link that a classifier would give it. Learned constants are fitted to these rows.
    pub fn mean_loss(&self, loss: &Loss, data: &Dataset, n_jobs: i32) -> Result<f64> {
        let (source, cluster) = (Weighted::new("scored", data)?, Cluster::default());
        source.require_rows(&cluster)?;
        let (rows, classes) = (data.rows(), data.classes());
        let lengths = [self.scores.len(), self.predictions.len()];
        if let Some(found) = lengths.into_iter().find(|len| !len.is_multiple_of(rows)) {
            return Err(Error::Length {
                expected: rows,
                found,
                message: format!("the predictions are not of the {rows} rows that have labels"),
            });
        }
        let loss = for_labels(loss, data.labels().len(), classes.is_some())?;
        let classes = classes.filter(|_| data.labels().len() == 1);
        let loss = with_class_link(&loss, classes)?;
        let shape = Shape { labels: data.labels().len(), classes: classes.map(|classes| classes.len()) };
        let objective = Objective::new(&loss, shape)?;
        let measure = Measure { link: link_of(objective.program()), objective };

        let weights = data.weights().map(|weights| weights.numbers());
        let counts = |at: &usize| weights.as_ref().is_none_or(|weights| weights[at % rows] > 0.0);
        let [scores, mut predictions] = [self.scores, self.predictions]
            .map(|flat| (0..flat.len()).filter(counts).map(|at| flat[at]).collect::<Vec<f64>>());
        let (columns, wanted) = (self.predictions.len() / rows, measure.link.names().len());
        if shape.classes == Some(columns) && wanted == 1 {
            predictions = expectation(&predictions, columns, |class| class as f64);
        } else if columns > 0 && columns != wanted {
            return Err(Error::Length {
                expected: wanted,
                found: columns,
                message: format!("the loss reads {wanted} predictions, but the model makes {columns}"),
            });
        }
        with_threads(thread_count(n_jobs), || {
            let data = Prepared::new(&source, &measure.objective, classes, &cluster)?;
            measure.mean(&data, &data.rows, Predicted { scores: &scores, predictions: &predictions }, None)
        })
    }
}

/// A loss, and the link through which it reads predictions.
pub(super) struct Measure {
    pub objective: Objective,
    pub link: Link,
}

impl Measure {
    /// `rows` are those of `data`, with this loss's columns. `own` are the model's constants, if this is its loss.
    pub fn mean(
        &self,
        data: &Prepared,
        rows: &Rows,
        model: Predicted,
        own: Option<Constants>,
    ) -> Result<f64> {
        let (objective, cluster, is_own) = (&self.objective, &data.shard.cluster, own.is_some());
        let mut constants = own.unwrap_or_else(|| objective.initial_constants());
        let columns: Vec<&[f64]> = self.link.columns().iter().map(|&at| &*rows.columns[at]).collect();
        let link = |scores: &[f64], constants: &Constants| self.link.apply(scores, &columns, constants);

        let by_class = objective.program().shape.classes == Some(self.link.names().len());
        let has_each = model.predictions.len() == self.link.names().len() * rows.len();
        if by_class && has_each && !is_own && is_log_loss(objective.program()) {
            // No score of this loss need give the model's probabilities, and none is needed.
            let of_label = |row: usize| model.predictions[rows.labels[0][row] as usize * rows.len() + row];
            return weighted_mean(data, |row| surprise(of_label(row)));
        }
        let len = rows.len() * objective.outputs();
        let scores = match model.predictions {
            [] => Some(model.scores).filter(|scores| scores.len() == len).map(Cow::Borrowed),
            predictions if self.link.is_identity() => predictions.get(..len).map(Cow::Borrowed),
            predictions => {
                unlinked::scores(|scores| link(scores, &constants), len, model.scores, predictions)
            }
        };
        let no_score = || {
            Error::Data(
                "the loss's `predict` does not give this model's predictions at any known score".into(),
            )
        };
        let scores = scores.ok_or_else(no_score)?;

        objective.refresh_statistics(rows, &scores, &mut constants, cluster)?;
        let mut evaluator = BatchEvaluator::new(objective, rows, cluster)?;
        let mean = |constants: &Constants, evaluator: &mut BatchEvaluator| {
            Ok::<_, Error>(
                evaluator.total_loss(constants, copy_of(&scores, rows.len()))? / data.shard.total_weight,
            )
        };
        let mut value = mean(&constants, &mut evaluator)?;
        if !is_own && !constants.learned.is_empty() && value.is_finite() {
            let before = link(&scores, &constants);
            for _ in 0..MOST_NEWTON_STEPS {
                if improve_learned(&mut evaluator.whole, &scores, &mut constants, 1e-3 * value.abs())? == 0.0
                {
                    break;
                }
                value = mean(&constants, &mut evaluator)?;
            }
            if !unlinked::agree(&link(&scores, &constants), &before) {
                return Err(no_score());
            }
        }
        if !value.is_finite()
            && let Some((row, problem)) = evaluator.first_failure(&scores, &constants)?
        {
            return Err(data.error(row, problem));
        }
        Ok(value)
    }
}

/// Whether a loss that predicts each class's probability is minus the logarithm of the label's.
fn is_log_loss(program: &Program) -> bool {
    let is_plain =
        |source: &Source| matches!(source, Source::Score(_) | Source::Label(_) | Source::Learned(_));
    let holds = |(class, spread): (usize, f64)| {
        let input = |(at, source): (usize, &Source)| match source {
            Source::Label(_) => class as f64,
            _ => spread * ((at + class) as f64 + 1.0).sin(),
        };
        let inputs: Vec<f64> = program.sources.iter().enumerate().map(input).collect();
        let found = program.graph.evaluate(&[program.value, program.predictions[class].node], &inputs);
        (found[0] + found[1].ln()).abs() < 1e-9
    };
    let mut trials = (0..program.predictions.len()).flat_map(|class| [(class, 0.5), (class, -4.0)]);
    program.sources.iter().all(is_plain) && trials.all(holds)
}
