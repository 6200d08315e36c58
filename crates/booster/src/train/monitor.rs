//! Watches a fit: validation scores, the best round, and checkpoints.

use std::borrow::Cow;

use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_data::Aligned;
use lossmith_data::bins::{BinColumns, FeatureBins};
use lossmith_losses::Link;
use lossmith_model::{Bounds, Compiled, Opaque, Stored, add_term, any_float};
use lossmith_objective::{Constants, Objective};
use serde::{Deserialize, Serialize};

use super::Training;
use crate::batch::copy_of;
use crate::history::{Curve, FitWarning, History, Stop, WarningKind};
use crate::metric::{Metric, Outside, Scorer};
use crate::model::Model;
use crate::params::Params;
use crate::prepared::Prepared;
use crate::step::{State, StepRule};

/// What a model must hold, besides itself, for its fit to be taken up again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Checkpoint {
    /// The step rule's memory.
    step: serde_json::Value,
    best: Option<Best>,
}

/// The best round so far, with the constants that it had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Best {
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

/// A validation set, with its scores so far.
pub(super) struct Validation<'a> {
    name: String,
    columns: BinColumns<'a>,
    scores: Vec<f64>,
    scorer: Scorer<'a>,
}

impl<'a> Validation<'a> {
    /// `bins` are those of the training table, where the learner has any.
    pub fn new(
        data: &'a Prepared<'a>,
        objective: &'a Objective,
        link: &'a Link,
        metrics: &'a [Metric],
        bins: Option<&[FeatureBins]>,
        model: &Stored,
    ) -> Result<Self> {
        let (name, rows, outputs) = (data.source.name.clone(), data.shard.rows, objective.outputs());
        let offset = data.offset(outputs)?;
        if offset.is_some() != model.uses_offset {
            return Err(Error::Data(format!(
                "the training data and `{name}` must both have an offset (base margin), or neither"
            )));
        }
        let features = model.schema.align(data.features())?;
        let mut scores = offset.unwrap_or_else(|| vec![0.0; rows * outputs]);
        scores.iter_mut().enumerate().for_each(|(at, score)| *score += model.base_scores[at / rows]);
        add_terms_from(model, 0, &features, &mut scores);
        let columns =
            BinColumns::new(rows, bins.unwrap_or_default().to_vec(), features, Interrupt::default());
        Ok(Self { name, columns, scores, scorer: Scorer::new(objective, link, data, metrics)? })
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

/// Adds the model's terms from this round on to flat scores.
fn add_terms_from(model: &Stored, round: usize, features: &[Aligned], scores: &mut [f64]) {
    let outputs = model.base_scores.len();
    Compiled::new(&model.terms, &model.schema).add(
        &model.terms,
        round * outputs..model.terms.len(),
        features,
        scores,
        outputs,
        true,
    );
}

pub(super) struct Monitor<'a> {
    tables: Vec<Validation<'a>>,
    metrics: &'a [Metric],
    stopping_metric: usize,
    pub history: History,
    patience: Option<usize>,
    best: Option<Best>,
}

impl<'a> Monitor<'a> {
    pub fn new(training: &'a Training, history: History) -> Self {
        let (metrics, stopping_metric) = (&training.metrics, training.stopping_metric);
        Self {
            history,
            tables: Vec::new(),
            metrics,
            stopping_metric,
            patience: training.params.early_stopping_rounds,
            best: None,
        }
    }

    /// Brings a model that has no rounds of this fit yet, with its state and rule, to where `earlier` stopped.
    pub fn resume(
        &mut self,
        earlier: &Model,
        model: &mut Stored,
        (state, rule): (&mut State, &mut dyn StepRule),
        features: &[Aligned],
    ) -> Result<()> {
        let refuse = |problem: &str| Err(Error::Data(format!("cannot resume: {problem}")));
        let Some(checkpoint) = &earlier.stored().checkpoint else {
            return refuse("the model is finished, not a checkpoint");
        };
        let settings = |params: &Params| Params { n_estimators: 0, ..params.clone() };
        if settings(&earlier.history().params) != settings(&self.history.params)
            || earlier.stored().loss != model.loss
        {
            return refuse("the checkpoint was made with other parameters or another loss");
        }
        if earlier.schema() != &model.schema {
            return refuse("the checkpoint was made on other data");
        }
        let rows = state.data.shard.rows;
        for (at, score) in state.scores.iter_mut().enumerate() {
            // The release that wrote the checkpoint may have started elsewhere.
            *score += earlier.base_scores()[at / rows] - model.base_scores[at / rows];
        }
        let params = std::mem::take(&mut self.history.params);
        *model = Stored { checkpoint: None, ..earlier.stored().clone() };
        let checkpoint = checkpoint.read::<Checkpoint>().unwrap_or_default();
        (self.history, self.best) = (History { params, ..earlier.history().clone() }, checkpoint.best);
        add_terms_from(model, self.history.first_round, features, &mut state.scores);
        state.constants =
            Constants { widths: std::mem::take(&mut state.constants.widths), ..model.constants() };
        rule.restore(&checkpoint.step, state);

        // The last training loss shows whether the data are the same. That release may not have trained within bounds.
        let last =
            self.history.curves.first().and_then(|curve| curve.values.last().copied()).unwrap_or(f64::NAN);
        let bounds =
            std::mem::replace(&mut state.evaluator.bounds, vec![Bounds::NONE; model.base_scores.len()]);
        let unbounded = state.evaluator.total_loss(&model.constants(), copy_of(&state.scores, rows))?;
        state.evaluator.bounds = bounds;
        let bounded = state.evaluator.total_loss(&model.constants(), copy_of(&state.scores, rows))?;
        let is_last =
            |total: f64| (total / state.data.shard.total_weight - last).abs() <= 1e-6 * last.abs() + 1e-12;
        if !(is_last(bounded) || is_last(unbounded)) {
            return refuse("the checkpoint was made on other data");
        }
        state.refresh(rule)
    }

    /// Takes the validation sets, and gives the model a curve for each of their metrics.
    pub fn watch(&mut self, tables: Vec<Validation<'a>>) -> Result<()> {
        let curve = |table: &str, metric: &Metric| Curve {
            table: table.to_owned(),
            metric: metric.to_string(),
            values: Vec::new(),
        };
        let mut curves = vec![curve("train", &Metric::Loss)];
        curves.extend(
            tables.iter().flat_map(|table| self.metrics.iter().map(|metric| curve(&table.name, metric))),
        );
        self.tables = tables;
        let names = |curves: &[Curve]| {
            curves.iter().map(|curve| (curve.table.clone(), curve.metric.clone())).collect::<Vec<_>>()
        };
        if self.history.curves.is_empty() {
            self.history.curves = curves;
        } else if names(&self.history.curves) != names(&curves) {
            return Err(Error::Data(
                "cannot resume: the checkpoint was made with other validation sets or metrics".into(),
            ));
        }
        Ok(())
    }

    /// Scores the model's last round.
    pub fn record(&mut self, model: &mut Stored, state: &State, rule: &dyn StepRule) -> Result<()> {
        let outputs = model.base_scores.len();
        let round = model.terms.len() / outputs - 1;
        model.learned.clone_from(&state.constants.learned);
        model.statistics.clone_from(&state.constants.statistics);
        model.bounds = rule.bounds(state)?;
        let (mut values, mut outside) = (vec![state.loss()], None);
        for table in &mut self.tables {
            for (output, scores) in table.scores.chunks_mut(table.columns.rows.max(1)).enumerate() {
                add_term(
                    &table.columns,
                    &model.terms[round * outputs + output],
                    state.directions[output].has_leaves(),
                    scores,
                );
            }
            let mut scores = Cow::Borrowed(&table.scores[..]);
            if model.bounds.iter().any(Bounds::is_finite) {
                model.clamp(scores.to_mut());
            }
            let (scored, found) = table.scorer.score(model, &scores)?;
            values.extend(scored);
            outside = found.as_ref().map(|found| (found.rows, found.rest));
            if let Some(found) = found.filter(|_| self.history.warnings.is_empty()) {
                // Workers must end with the same model, and only one of them knows the row.
                let first = found.first.as_ref().filter(|_| state.data.shard.cluster.is_local());
                self.history.warnings.push(outside_support(&table.name, round, &found, first));
            }
        }
        self.history.curves.iter_mut().zip(&values).for_each(|(curve, value)| curve.values.push(*value));

        if self.patience.is_some() {
            let score = values[values.len() - self.metrics.len() + self.stopping_metric];
            let sign = if self.metrics[self.stopping_metric].higher_is_better() { -1.0 } else { 1.0 };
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

    /// Whether a model of so many rounds has gone too long without improving.
    pub fn is_out_of_patience(&self, rounds: usize) -> bool {
        self.best
            .as_ref()
            .zip(self.patience)
            .is_some_and(|(best, patience)| rounds.saturating_sub(best.round) > patience)
    }

    /// The final model: with early stopping, as it was in its best round.
    pub fn finish(mut self, mut model: Stored, stop: Stop) -> Result<Model> {
        self.history.stop = stop;
        if let Some(best) = self.best.clone() {
            model.terms.truncate(best.round.saturating_add(1).saturating_mul(model.base_scores.len()));
            (self.history.best_iteration, self.history.best_score) = (Some(best.round), Some(best.score));
            (model.learned, model.statistics, model.bounds) = (best.learned, best.statistics, best.bounds);
        }
        Model::new(model, self.history)
    }

    pub fn round<'r>(&'r self, model: &'r Stored, rule: &'r dyn StepRule) -> Round<'r> {
        Round { model, history: &self.history, rule, best: &self.best }
    }
}

/// A fit just after one of its rounds, as a callback sees it.
pub struct Round<'r> {
    model: &'r Stored,
    history: &'r History,
    rule: &'r dyn StepRule,
    best: &'r Option<Best>,
}

impl std::fmt::Debug for Round<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Round")
            .field("done", &self.done())
            .field("curves", &self.curves())
            .finish_non_exhaustive()
    }
}

impl Round<'_> {
    /// The rounds that this fit has made, not counting an earlier model's.
    pub fn done(&self) -> usize {
        self.model.terms.len() / self.model.base_scores.len() - self.history.first_round
    }

    /// The training loss, then each metric of each validation set, up to this round.
    pub fn curves(&self) -> &[Curve] {
        &self.history.curves
    }

    /// The model so far. It predicts like any other, and [`Training::resume`] goes on from it.
    pub fn checkpoint(&self) -> Result<Model> {
        let checkpoint = Checkpoint { step: self.rule.memory(), best: self.best.clone() };
        let model = Stored { checkpoint: Some(Opaque::new(&checkpoint)), ..self.model.clone() };
        Model::new(model, History { stop: Stop::Interrupted, ..self.history.clone() })
    }
}
