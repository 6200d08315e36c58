//! Evaluates a list of metrics on one table, round after round.

use std::borrow::Cow;

use lossmith_base::simd::weighted_sum;
use lossmith_base::{Error, Result};
use lossmith_data::{group_ids, loss_column};
use lossmith_losses::{Link, Shape};
use lossmith_model::{Stored, likeliest};
use lossmith_objective::{Objective, Order, Rows};

use super::centre::centre;
use super::distribution::{self, Family};
use super::measure::{Measure, Predicted};
use super::{Metric, Scored, combine, expectation, ranking, several_labels, surprise, weighted_mean};
use crate::batch::{BatchEvaluator, Block, copy_of};
use crate::log_link::{exposure, rate};
use crate::prepared::Prepared;
use crate::step::{fit_noise, jitter};

pub(crate) struct Scorer<'a> {
    data: &'a Prepared<'a>,
    link: &'a Link,
    metrics: &'a [Metric],
    evaluator: BatchEvaluator<'a>,
    /// For each metric that is a formula, that formula and the columns that it reads.
    formulas: Vec<Option<(Measure, Rows<'a>)>>,
    /// The predictions that stand for a single label, each with its share.
    centre: Vec<(usize, f64)>,
    /// The learned constants that are fitted to this table before its loss is taken.
    noise: &'a [usize],
    /// Weights that take the place of the table's in the sum of its loss.
    loss_weights: Option<Vec<f64>>,
    /// The distribution that the loss predicts, and the learned constants that it was found at.
    family: Option<(Family, Vec<f64>)>,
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
        let cluster = &data.shard.cluster;
        let shape = objective.program().shape;
        let formula = |metric: &Metric| {
            if !cluster.is_local()
                && matches!(
                    metric,
                    Metric::Auc
                        | Metric::AucPr
                        | Metric::Gini
                        | Metric::NormalizedGini
                        | Metric::Ndcg(_)
                        | Metric::Custom { .. }
                )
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
            let column = |at| {
                loss_column(data.features(), formula.program(), at, !cluster.is_local())
                    .map(|all| data.pick(all))
            };
            let rows = Rows {
                labels: data.rows.labels.iter().map(|labels| Cow::Borrowed(&**labels)).collect(),
                columns: (0..formula.program().columns.len()).map(column).collect::<Result<_>>()?,
                weights: data.rows.weights.as_deref().map(Cow::Borrowed),
            };
            formula.require_guards(&rows).map_err(|error| unfit(metric, &data.locate(error).to_string()))?;
            Ok(Some((Measure { link: Link::new(formula.program(), false), objective: formula }, rows)))
        };
        if metrics.iter().any(|metric| !matches!(metric, Metric::Loss)) {
            data.require_whole_groups(link)?;
        }
        let formulas = metrics.iter().map(formula).collect::<Result<_>>()?;
        Ok(Self {
            data,
            link,
            metrics,
            evaluator: BatchEvaluator::new(objective, &data.rows, cluster)?,
            formulas,
            centre: centre(objective.program(), link, &objective.initial_constants()),
            noise: &[],
            loss_weights: None,
            family: None,
        })
    }

    /// Has these learned constants fitted to the table. Those of the training rows shrink as the rows are overfitted, and
    /// the loss would then rise while the predictions still improve.
    pub fn fitting_noise(self, noise: &'a [usize]) -> Self {
        Self { noise, ..self }
    }

    /// Has the loss summed with these weights, if any. Its divisor is still the table's own weight.
    pub fn weighing_loss(self, loss_weights: Option<Vec<f64>>) -> Self {
        Self { loss_weights, ..self }
    }

    /// The weight of the table's rows.
    pub fn total_weight(&self) -> f64 {
        self.data.shard.total_weight
    }

    /// Each metric at these flat scores, which must be within the model's bounds. The loss is infinite if some rows
    /// are outside its support.
    pub fn score(&mut self, model: &Stored, scores: &[f64]) -> Result<(Vec<f64>, Option<Outside>)> {
        let mut predictions = Cow::Borrowed(scores);
        if !self.link.is_identity() && self.metrics.iter().any(|metric| !matches!(metric, Metric::Loss)) {
            predictions =
                self.link.apply(scores, &self.data.link_columns(self.link), &model.constants()).into();
        }
        let needs_family =
            self.metrics.iter().any(|metric| matches!(metric, Metric::Crps | Metric::Coverage(_)));
        if needs_family && self.family.as_ref().is_none_or(|(_, learned)| *learned != model.learned) {
            self.family = Some((Family::of(model)?, model.learned.clone()));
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
            for (output, scores) in scores.to_mut().chunks_mut(self.data.shard.rows.max(1)).enumerate() {
                jitter(scores, model.jitter, &self.data.shard, output);
            }
        }
        // A statistic of the training rows shrinks as they are overfitted, so each table has its own.
        let (mut constants, BatchEvaluator { objective, rows, cluster, .. }) =
            (model.constants(), &self.evaluator);
        objective.refresh_statistics(rows, &scores, &mut constants, cluster)?;
        fit_noise(&mut self.evaluator.whole, &scores, &mut constants, self.noise)?;
        let (data, fill) = (self.data, || copy_of(&scores, self.data.shard.rows));
        let all_weights = self.loss_weights.as_deref().or(data.rows.weights.as_deref());
        let weights = |block: &Block| all_weights.map(|all| &all[block.rows.clone()]);
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), weights(block), |loss| loss);
        };
        let total = self.evaluator.sum((Order::Value, &constants), fill(), 1, visit)?[0];
        if total.is_finite() {
            return Ok((total / data.shard.total_weight, None));
        }
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), None, |loss| f64::from(!loss.is_finite()));
            sums[1] +=
                weighted_sum(block.value(), weights(block), |loss| if loss.is_finite() { loss } else { 0.0 });
        };
        let sums = self.evaluator.sum((Order::Value, &constants), fill(), 2, visit)?;
        let mut first = None;
        if let Some((row, problem)) = self.evaluator.first_failure(&scores, &constants)? {
            let own: Vec<f64> = scores[row..].iter().step_by(data.shard.rows).copied().collect();
            if self.evaluator.objective.fails_by_itself(&data.rows, row, &own, &constants) {
                return Err(data.error(row, problem));
            }
            first = Some(data.error(row, problem));
        }
        Ok((f64::INFINITY, Some(Outside { rows: sums[0] as usize, rest: sums[1], first })))
    }

    fn measure(&self, at: usize, model: &Stored, scores: &[f64], predictions: &[f64]) -> Result<f64> {
        let (metric, table) = (&self.metrics[at], &self.data.rows);
        if let Some(value) = several_labels::measure(metric, self.data, predictions, self.link.names().len())?
        {
            return Ok(value);
        }
        let (rows, columns, label) = (table.len(), self.link.names().len(), &*table.labels[0]);
        let mean = |term: &dyn Fn(usize) -> f64| weighted_mean(self.data, term);
        let classes = self.evaluator.objective.program().shape.classes;
        // Where one number a row is needed, the probabilities of classes stand for their mean.
        let single = || match columns {
            1 => Cow::Borrowed(predictions),
            _ if classes == Some(columns) => expectation(predictions, columns, |class| class as f64).into(),
            _ => combine(predictions, columns, self.centre.iter().copied()).into(),
        };
        let error = |size: fn(f64, f64) -> f64| {
            if let Some(classes) = model.classes.as_ref().filter(|classes| classes.len() == columns) {
                let expected = expectation(predictions, columns, |class| classes.value(class));
                return mean(&|row| size(expected[row], classes.value(label[row] as usize)));
            }
            let predictions = single();
            mean(&|row| size(predictions[row], label[row]))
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
            Metric::LogLoss => mean(&|row| match columns {
                1 => {
                    label[row] * surprise(predictions[row])
                        + (1.0 - label[row]) * surprise(1.0 - predictions[row])
                }
                _ => surprise(predictions[label[row] as usize * rows + row]),
            }),
            Metric::Accuracy | Metric::ErrorRate => mean(&|row| {
                let class = likeliest(predictions[row..].iter().step_by(rows).copied(), classes.unwrap_or(2));
                f64::from((class as f64 == label[row].round()) == matches!(metric, Metric::Accuracy))
            }),
            Metric::Auc | Metric::AucPr => self.area(metric, predictions),
            Metric::Crps | Metric::Coverage(_) => {
                let (family, _) = self.family.as_ref().expect("it was found for this metric");
                distribution::measure(metric, family, model, self.data, predictions)
            }
            Metric::Gini | Metric::NormalizedGini => self.gini(metric, model, &single()),
            Metric::Ndcg(places) => {
                let groups = group_ids(self.data.features().require("group", "which NDCG needs")?, "group")?;
                let groups = self.data.pick(groups);
                let [sum, weight] =
                    ranking::ndcg(&single(), label, &groups, |row| table.weight(row), *places);
                Ok(sum / weight)
            }
            Metric::Formula(loss) => {
                let (formula, table) = self.formulas[at].as_ref().expect("every formula was compiled");
                // One score may predict each class, as in `ordinal`, or a mean with more beside it.
                let wanted = formula.link.names().len();
                let reads_one = formula.objective.outputs() == 1 && (wanted == 1 || wanted != columns);
                let predictions = if reads_one { single() } else { predictions.into() };
                let own = (loss.formula() == model.loss).then(|| model.constants());
                let found =
                    formula.mean(self.data, table, Predicted { scores, predictions: &predictions }, own);
                found.map_err(|error| match error {
                    Error::Data(reason) => unfit(metric, &reason),
                    Error::Row { table, row, problem } => {
                        Error::Row { table, row, problem: format!("{problem}, in the metric `{metric}`") }
                    }
                    other => other,
                })
            }
            Metric::Custom { function, .. } => {
                let labels: Vec<&[f64]> = table.labels.iter().map(|labels| &**labels).collect();
                function(Scored { predictions, labels: &labels, weights: table.weights.as_deref() })
                    .map_err(|cause| unfit(metric, &cause))
            }
        }
    }

    fn gini(&self, metric: &Metric, model: &Stored, predictions: &[f64]) -> Result<f64> {
        let (table, outputs) = (&self.data.rows, model.base_scores.len());
        let (rows, label) = (table.len(), &*table.labels[0]);
        let columns: Vec<&[f64]> = self.link.columns().iter().map(|&at| &*table.columns[at]).collect();
        let exposure =
            exposure(self.link, &model.constants(), (rows, outputs), self.data.offset(outputs)?, &columns);
        let index_by = |values: &[f64]| match &exposure {
            Some(exposure) => {
                let rates: Vec<f64> = (0..rows).map(|row| rate(values[row], exposure[row])).collect();
                ranking::gini(&rates, |row| [label[row], exposure[row]].map(|of| of * table.weight(row)))
            }
            None => ranking::gini(values, |row| [label[row] * table.weight(row), table.weight(row)]),
        };
        let index =
            index_by(predictions).ok_or_else(|| unfit(metric, "the labels must add up to more than 0"))?;
        if matches!(metric, Metric::Gini) {
            return Ok(index);
        }
        let best = index_by(label).filter(|best| *best > 1e-12);
        Ok(index / best.ok_or_else(|| unfit(metric, "all rows have the same label for their exposure"))?)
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
}

pub(super) fn unfit(metric: &Metric, reason: &str) -> Error {
    Error::Metric { metric: metric.to_string(), reason: reason.to_owned() }
}
