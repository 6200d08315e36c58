//! Evaluates a list of metrics on one table, round after round.

use std::borrow::Cow;

use lossmith_losses::Shape;
use lossmith_objective::{Link, Objective, Order, Rows};

use super::{Metric, Scored, likeliest, ranking, unlinked};
use crate::batch::{BatchEvaluator, Block, copy_of};
use crate::cluster::sum_one;
use crate::data::{Prepared, group_ids, loss_column};
use crate::error::{Error, Result};
use crate::model::Stored;
use crate::simd::weighted_sum;
use crate::step::jitter;

pub(crate) struct Scorer<'a> {
    data: &'a Prepared<'a>,
    link: &'a Link,
    metrics: &'a [Metric],
    evaluator: BatchEvaluator<'a>,
    /// For each metric that is a formula, its objective and the columns that it reads.
    formulas: Vec<Option<(Objective, Rows<'a>)>>,
}

/// Rows whose loss is not finite at a model's scores, as when they lie beyond a likelihood's support.
pub(crate) struct Outside {
    pub rows: usize,
    /// The weighted sum of the other rows' losses.
    pub rest: f64,
    /// What fails in the first of them, if this worker has any.
    pub first: Option<Error>,
}

impl<'a> Scorer<'a> {
    pub fn new(
        objective: &'a Objective,
        link: &'a Link,
        data: &'a Prepared<'a>,
        metrics: &'a [Metric],
    ) -> Result<Self> {
        let cluster = &data.place.cluster;
        let shape = objective.program().shape;
        let formula = |metric: &Metric| {
            if !cluster.is_local()
                && matches!(metric, Metric::Auc | Metric::AucPr | Metric::Ndcg(_) | Metric::Custom { .. })
            {
                return Err(unfit(
                    metric,
                    "it needs all rows in one place; on a cluster use `logloss`, `rmse` or a formula",
                ));
            }
            let Metric::Formula(loss) = metric else { return Ok(None) };
            let formula = Objective::new(
                loss,
                Shape { classes: shape.classes.filter(|_| loss.needs_classes()), ..shape },
            )?;
            if formula.outputs() > link.names().len() {
                return Err(unfit(
                    metric,
                    &format!(
                        "it reads {} predictions, but the model makes {}",
                        formula.outputs(),
                        link.names().len()
                    ),
                ));
            }
            let column = |at| loss_column(data.features(), formula.program(), at, !cluster.is_local());
            let rows = Rows {
                labels: data.rows.labels.iter().map(|labels| Cow::Borrowed(&**labels)).collect(),
                columns: (0..formula.program().columns.len()).map(column).collect::<Result<_>>()?,
                weights: data.rows.weights.as_deref().map(Cow::Borrowed),
            };
            Ok(Some((formula, rows)))
        };
        let formulas = metrics.iter().map(formula).collect::<Result<_>>()?;
        Ok(Self {
            data,
            link,
            metrics,
            evaluator: BatchEvaluator::new(objective, &data.rows, cluster)?,
            formulas,
        })
    }

    /// Each metric at these flat scores, which must be within the model's bounds. The loss is infinite if some rows
    /// are outside its support.
    pub fn score(&mut self, model: &Stored, scores: &[f64]) -> Result<(Vec<f64>, Option<Outside>)> {
        let mut predictions = Cow::Borrowed(scores);
        if !self.link.is_identity() && self.metrics.iter().any(|metric| !matches!(metric, Metric::Loss)) {
            let columns: Vec<&[f64]> =
                self.link.columns().iter().map(|&at| &*self.data.rows.columns[at]).collect();
            predictions = self.link.apply(scores, &columns, &model.constants()).into();
        }
        let (mut values, mut outside) = (Vec::new(), None);
        for (at, metric) in self.metrics.iter().enumerate() {
            if matches!(metric, Metric::Loss) {
                let loss;
                (loss, outside) = self.loss(model, scores)?;
                values.push(loss);
                continue;
            }
            let value = self.measure(at, model, scores, &predictions)?;
            if !value.is_finite() {
                return Err(unfit(metric, &format!("its value is {value}")));
            }
            values.push(value);
        }
        Ok((values, outside))
    }

    fn loss(&mut self, model: &Stored, scores: &[f64]) -> Result<(f64, Option<Outside>)> {
        let mut scores = Cow::Borrowed(scores);
        if model.jitter > 0.0 {
            for (output, scores) in scores.to_mut().chunks_mut(self.data.place.rows.max(1)).enumerate() {
                jitter(scores, model.jitter, &self.data.place, output);
            }
        }
        // A statistic of the training rows shrinks as they are overfitted, so each table has its own.
        let (mut constants, BatchEvaluator { objective, rows, cluster, .. }) =
            (model.constants(), &self.evaluator);
        objective.refresh_statistics(rows, &scores, &mut constants, cluster)?;
        let (data, fill) = (self.data, || copy_of(&scores, self.data.place.rows));
        let total = self.evaluator.total_loss(&constants, fill())?;
        if total.is_finite() {
            return Ok((total / data.place.total_weight, None));
        }
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), None, |loss| f64::from(!loss.is_finite()));
            sums[1] +=
                weighted_sum(block.value(), block.weights, |loss| if loss.is_finite() { loss } else { 0.0 });
        };
        let sums = self.evaluator.sum((Order::Value, &constants), fill(), 2, visit)?;
        let mut first = None;
        if let Some((row, problem)) = self.evaluator.first_failure(&scores, &constants)? {
            let own: Vec<f64> = scores[row..].iter().step_by(data.place.rows).copied().collect();
            if self.evaluator.objective.fails_by_itself(&data.rows, row, &own, &constants) {
                return Err(data.source.error(row, problem));
            }
            first = Some(data.source.error(row, problem));
        }
        Ok((f64::INFINITY, Some(Outside { rows: sums[0] as usize, rest: sums[1], first })))
    }

    fn measure(&self, at: usize, model: &Stored, scores: &[f64], predictions: &[f64]) -> Result<f64> {
        let (metric, table, place) = (&self.metrics[at], &self.data.rows, &self.data.place);
        let (rows, columns, label) = (table.len(), self.link.names().len(), &*table.labels[0]);
        let mean = |term: &dyn Fn(usize) -> f64| {
            Ok::<_, Error>(
                sum_one(&place.cluster, (0..rows).map(|row| table.weight(row) * term(row)).sum())?
                    / place.total_weight,
            )
        };
        let classes = self.evaluator.objective.program().shape.classes;
        // Where one number a row is needed, the probabilities of classes stand for their mean.
        let expected = |value: &dyn Fn(usize) -> f64, row: usize| -> f64 {
            (0..columns).map(|class| predictions[class * rows + row] * value(class)).sum()
        };
        let single = || match classes == Some(columns) {
            true => Cow::Owned((0..rows).map(|row| expected(&|class| class as f64, row)).collect()),
            false => Cow::Borrowed(predictions),
        };
        // Several labels are compared with as many predictions; one label with the first, such as a mean.
        let error = |size: fn(f64, f64) -> f64| {
            if let Some(classes) = model.classes.as_ref().filter(|classes| classes.len() == columns) {
                let value = |class| classes.value(class);
                return mean(&|row| size(expected(&value, row), value(label[row] as usize)));
            }
            let pairs = table.labels.len().min(columns);
            mean(&|row| {
                (0..pairs).map(|k| size(predictions[k * rows + row], table.labels[k][row])).sum::<f64>()
                    / pairs as f64
            })
        };
        let counts_classes = matches!(metric, Metric::Accuracy | Metric::ErrorRate);
        if counts_classes || matches!(metric, Metric::LogLoss | Metric::Auc | Metric::AucPr) {
            let binary = columns == 1 && label.iter().all(|label| (0.0..=1.0).contains(label));
            if !(binary || classes == Some(columns) || (classes.is_some() && counts_classes)) {
                return Err(unfit(metric, "it needs classes, and a prediction for each"));
            }
        }
        match metric {
            Metric::Loss => unreachable!("the loss is taken on raw scores"),
            Metric::Rmse => Ok(error(|f, y| (f - y).powi(2))?.sqrt()),
            Metric::Rmsle => Ok(error(|f, y| (f.ln_1p() - y.ln_1p()).powi(2))?.sqrt()),
            Metric::Mae => error(|f, y| (f - y).abs()),
            Metric::LogLoss => {
                let surprise = |probability: f64| -probability.clamp(f64::EPSILON, 1.0).ln();
                mean(&|row| match columns {
                    1 => {
                        label[row] * surprise(predictions[row])
                            + (1.0 - label[row]) * surprise(1.0 - predictions[row])
                    }
                    _ => surprise(predictions[label[row] as usize * rows + row]),
                })
            }
            Metric::Accuracy | Metric::ErrorRate => mean(&|row| {
                let class = likeliest(predictions[row..].iter().step_by(rows).copied(), classes.unwrap_or(2));
                f64::from((class as f64 == label[row].round()) == matches!(metric, Metric::Accuracy))
            }),
            Metric::Auc | Metric::AucPr => self.area(metric, predictions),
            Metric::Ndcg(places) => {
                let groups = group_ids(self.data.features().require("group", "which NDCG needs")?, "group")?;
                let [sum, weight] =
                    ranking::ndcg(&single()[..rows], label, &groups, |row| table.weight(row), *places);
                Ok(sum / weight)
            }
            Metric::Formula(_) => {
                let reads_one = self.formulas[at].as_ref().is_some_and(|(formula, _)| formula.outputs() == 1);
                self.formula(at, scores, &if reads_one { single() } else { predictions.into() })
            }
            Metric::Custom { function, .. } => {
                let labels: Vec<&[f64]> = table.labels.iter().map(|labels| &**labels).collect();
                function(Scored { predictions, labels: &labels, weights: table.weights.as_deref() })
                    .map_err(|cause| unfit(metric, &cause))
            }
        }
    }

    /// The area under a curve; with more than two classes, the mean over each against the rest.
    fn area(&self, metric: &Metric, predictions: &[f64]) -> Result<f64> {
        let (table, columns) = (&self.data.rows, self.link.names().len());
        let label = &*table.labels[0];
        let against_rest = |(class, predictions)| {
            let positive = |row: usize| {
                if columns == 1 { label[row] } else { f64::from(label[row] as usize == class) }
            };
            let ties = ranking::ties(predictions, positive, |row| table.weight(row));
            if matches!(metric, Metric::Auc) {
                ranking::auc(&ties)
            } else {
                ranking::average_precision(&ties)
            }
        };
        let areas: Vec<f64> = predictions.chunks(table.len()).enumerate().filter_map(against_rest).collect();
        if areas.is_empty() {
            Err(unfit(metric, "the table has only one class"))
        } else {
            Ok(areas.iter().sum::<f64>() / areas.len() as f64)
        }
    }

    fn formula(&self, at: usize, scores: &[f64], predictions: &[f64]) -> Result<f64> {
        let (metric, cluster) = (&self.metrics[at], &self.data.place.cluster);
        let (formula, table) = self.formulas[at].as_ref().expect("every formula was compiled");
        let mut constants = formula.initial_constants();
        let scores = unlinked::scores(formula, table, scores, predictions)
            .ok_or_else(|| unfit(metric, unlinked::NO_SCORE))?;
        formula.refresh_statistics(table, &scores, &mut constants, cluster)?;
        let mut evaluator = BatchEvaluator::new(formula, table, cluster)?;
        let total = evaluator.total_loss(&constants, copy_of(&scores, table.len()))?;
        if !total.is_finite()
            && let Some((row, problem)) = evaluator.first_failure(&scores, &constants)?
        {
            return Err(self.data.source.error(row, format!("{problem}, in the metric `{metric}`")));
        }
        Ok(total / self.data.place.total_weight)
    }
}

fn unfit(metric: &Metric, reason: &str) -> Error {
    Error::Data(format!("the metric `{metric}` cannot be taken here: {reason}"))
}
