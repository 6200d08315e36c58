//! Keeps a fit's history: the metrics after each round, and the best round.

use lossmith_base::{Error, Result};
use lossmith_model::{Bounds, Stored, any_float};
use serde::{Deserialize, Serialize};

use super::validation::Validation;
use super::{Metrics, Problem};
use crate::batch::bounded;
use crate::history::{Curve, FitWarning, History, WarningKind};
use crate::metric::{Metric, Outside, Scorer};

/// The best round so far, with the constants that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Best {
    round: usize,
    #[serde(with = "any_float")]
    score: f64,
    /// Where the score is infinite: the number of rows outside the loss's support, and the others' loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    outside: Option<(usize, f64)>,
    learned: Vec<f64>,
    statistics: Vec<f64>,
    bounds: Vec<Bounds>,
}

pub(crate) struct Monitor<'a> {
    pub tables: Vec<Validation<'a>>,
    scorers: Vec<Scorer<'a>>,
    metrics: &'a Metrics,
    pub history: History,
    pub(super) best: Option<Best>,
}

impl<'a> Monitor<'a> {
    /// Gives a blank `history` a curve for the training loss, and for each metric of each table.
    pub fn new(
        problem: &'a Problem<'a>,
        tables: Vec<Validation<'a>>,
        metrics: &'a Metrics,
        mut history: History,
    ) -> Result<Self> {
        let curve = |table: &str, metric: &Metric| Curve {
            table: table.to_owned(),
            metric: metric.to_string(),
            values: Vec::new(),
        };
        history.curves = vec![curve("train", &Metric::Loss)];
        let mut scorers = Vec::new();
        for table in tables.iter().filter(|_| !metrics.list.is_empty()) {
            history.curves.extend(metrics.list.iter().map(|metric| curve(table.name, metric)));
            scorers.push(
                Scorer::new(problem.objective, &problem.link, table.data, &metrics.list)?
                    .fitting_noise(&problem.noise),
            );
        }
        Ok(Self { tables, scorers, metrics, history, best: None })
    }

    /// Takes over the curves and the warnings of a checkpoint.
    pub(super) fn resume(&mut self, earlier: &History, best: Option<Best>) -> Result<()> {
        let metrics =
            |history: &History| history.curves.iter().map(|curve| curve.metric.clone()).collect::<Vec<_>>();
        if metrics(earlier) != metrics(&self.history) {
            return Err(Error::Checkpoint(
                "the checkpoint was made with other validation sets or metrics".into(),
            ));
        }
        self.history
            .curves
            .iter_mut()
            .zip(&earlier.curves)
            .for_each(|(curve, earlier)| curve.values.clone_from(&earlier.values));
        (self.history.warnings, self.best) = (earlier.warnings.clone(), best);
        Ok(())
    }

    /// Scores the tables, whose scores are those of `model`, after a round that left this training loss.
    pub fn record(&mut self, model: &Stored, training_loss: f64) -> Result<()> {
        let round = self.history.first_round + self.history.curves[0].values.len();
        let (mut values, mut outside) = (vec![training_loss], None);
        for (table, scorer) in self.tables.iter().zip(&mut self.scorers) {
            let (scored, found) = scorer.score(model, &bounded(&model.bounds, &table.scores))?;
            values.extend(scored);
            outside = found.as_ref().map(|found| (found.rows, found.rest));
            if let Some(found) = found.filter(|_| self.history.warnings.is_empty()) {
                // Workers must end with the same model, and only one of them knows the row.
                let first = found.first.as_ref().filter(|_| table.data.shard.cluster.is_local());
                self.history.warnings.push(outside_support(table.name, round, &found, first));
            }
        }
        self.history.curves.iter_mut().zip(&values).for_each(|(curve, value)| curve.values.push(*value));

        if self.history.params.early_stopping_rounds.is_some() && !self.scorers.is_empty() {
            let Metrics { list, watched } = self.metrics;
            let score = values[values.len() - list.len() + watched];
            let sign = if list[*watched].higher_is_better() { -1.0 } else { 1.0 };
            let outside = outside.filter(|_| score.is_infinite());
            if self
                .best
                .as_ref()
                .is_none_or(|best| (sign * score, outside) < (sign * best.score, best.outside))
            {
                self.best = Some(Best {
                    round,
                    score,
                    outside,
                    learned: model.learned.clone(),
                    statistics: model.statistics.clone(),
                    bounds: model.bounds.clone(),
                });
            }
        }
        Ok(())
    }

    /// Whether the fit has gone too long without improving.
    pub fn is_out_of_patience(&self) -> bool {
        let rounds = self.history.first_round + self.history.curves[0].values.len();
        let patience = self.history.params.early_stopping_rounds;
        self.best
            .as_ref()
            .zip(patience)
            .is_some_and(|(best, patience)| rounds.saturating_sub(best.round) > patience)
    }

    /// With early stopping, takes the model back to its best round.
    pub fn keep_best(&mut self, model: &mut Stored) {
        if let Some(best) = self.best.take() {
            model.terms.truncate(best.round.saturating_add(1).saturating_mul(model.base_scores.len()));
            (self.history.best_iteration, self.history.best_score) = (Some(best.round), Some(best.score));
            (model.learned, model.statistics, model.bounds) = (best.learned, best.statistics, best.bounds);
        }
    }
}

fn outside_support(table: &str, round: usize, found: &Outside, first: Option<&Error>) -> FitWarning {
    let message = format!(
        "from round {}, the loss of `{table}` is at times infinite: {} of its rows lay outside the loss's support{}. \
         Early stopping prefers the rounds with the fewest such rows. To rule them out, keep the scores that set the \
         support in a safe range with a link",
        round + 1,
        found.rows,
        first.map_or_else(String::new, |error| format!(" ({error})"))
    );
    FitWarning { kind: WarningKind::OutsideSupport, message }
}
