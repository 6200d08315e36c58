//! Cross-validation of one loss, or of several on the same folds and metrics.

mod scores;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;

use lossmith_base::{Error, Result};
use lossmith_data::{Dataset, Fold, Splitting};
use lossmith_losses::Loss;
pub use scores::{FoldScores, Validated};

use crate::history::{FitWarning, Stop};
use crate::metric::Metric;
use crate::model::Model;
use crate::params::Params;
use crate::train::Booster;

const HELD_OUT: &str = "held-out";
/// With early stopping, the fewest rounds that a fold trains before the folds are compared.
const FIRST_STRETCH: usize = 50;

impl Booster {
    /// Prepares a cross-validation with five folds.
    ///
    /// A column that any of the losses reads is a feature for none. With `early_stopping_rounds`, all folds stop
    /// at the round where the first metric's mean is best.
    pub fn cross_validation<'a>(&'a self, losses: &'a [Loss], data: &'a Dataset<'a>) -> CrossValidation<'a> {
        CrossValidation {
            params: self.params(),
            losses,
            data,
            folds: 5,
            splitting: None,
            metrics: Vec::new(),
            classify: false,
            interrupt: None,
            on_round: None,
        }
    }
}

/// One cross-validation, before it is run.
#[must_use = "nothing is trained until `run` is called"]
pub struct CrossValidation<'a> {
    params: &'a Params,
    losses: &'a [Loss],
    data: &'a Dataset<'a>,
    folds: usize,
    splitting: Option<Splitting>,
    metrics: Vec<Metric>,
    classify: bool,
    interrupt: Option<&'a AtomicBool>,
    on_round: Option<&'a (dyn Fn() + Sync)>,
}

impl std::fmt::Debug for CrossValidation<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("CrossValidation")
            .field("params", &self.params)
            .field("losses", &self.losses)
            .field("folds", &self.folds)
            .field("splitting", &self.splitting)
            .field("metrics", &self.metrics)
            .finish_non_exhaustive()
    }
}

impl<'a> CrossValidation<'a> {
    /// The number of folds.
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// How rows are divided, in place of [`Splitting::suited_to`]. The seed is `random_state`.
    pub fn splitting(self, splitting: Splitting) -> Self {
        Self { splitting: Some(splitting), ..self }
    }

    /// Adds a metric. Without any, one loss is scored by itself, and several by log-loss for classes or else RMSE.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metrics.push(metric);
        self
    }

    /// See [`Training::classifier`](crate::Training::classifier).
    pub fn classifier(self, classify: bool) -> Self {
        Self { classify, ..self }
    }

    /// Ends with [`Error::Interrupted`] soon after `flag` is raised.
    pub fn interrupt(self, flag: &'a AtomicBool) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// Calls `callback` after every round of every fold.
    pub fn on_round(self, callback: &'a (dyn Fn() + Sync)) -> Self {
        Self { on_round: Some(callback), ..self }
    }

    /// Trains on every fold, and returns the scores of each loss in turn.
    pub fn run(self) -> Result<Vec<Validated>> {
        let first =
            self.losses.first().ok_or_else(|| Error::Data("there is no loss to cross-validate".into()))?;
        if self.params.n_estimators == 0 {
            return Err(Error::parameter("n_estimators", "must be at least 1 to cross-validate"));
        }
        self.data.check()?;
        let mut data = self.data.view();
        for loss in self.losses {
            loss.for_labels(data.labels().len()).columns().iter().for_each(|name| data.set_aside(name));
        }
        let classified = |loss| data.view().with_classes_for(loss, self.classify);
        let tables = self.losses.iter().map(classified).collect::<Result<Vec<_>>>()?;
        let typical = tables.iter().find(|table| table.classes().is_some()).unwrap_or(&tables[0]);
        let splitting = self.splitting.clone().unwrap_or_else(|| Splitting::suited_to(typical, first));
        let folds = splitting.folds(&data, self.folds, self.params.random_state)?;
        let metrics = match (&self.metrics[..], self.losses) {
            ([], [_]) => vec![Metric::Loss],
            ([], _) if tables.iter().all(|table| table.classes().is_some()) => vec![Metric::LogLoss],
            ([], _) => vec![Metric::Rmse],
            (metrics, _) => metrics.to_vec(),
        };
        let validate = |(loss, data)| {
            let mut warnings = Vec::new();
            let (scores, rounds) = self.validate(loss, data, &folds, &metrics, &mut warnings)?;
            Ok(Validated { splitting: splitting.clone(), rounds, scores, warnings })
        };
        self.losses.iter().zip(&tables).map(validate).collect()
    }

    /// Trains all folds in stretches, each taken up from a checkpoint, so that they can stop together while only
    /// one fold's rows are held at a time.
    fn validate(
        &self,
        loss: &Loss,
        data: &Dataset,
        folds: &[Fold],
        metrics: &[Metric],
        warnings: &mut Vec<FitWarning>,
    ) -> Result<(Vec<FoldScores>, usize)> {
        let (most, patience) = (self.params.n_estimators, self.params.early_stopping_rounds);
        let mut models: Vec<Option<Model>> = vec![None; folds.len()];
        let mut rounds =
            patience.map_or(most, |patience| patience.saturating_mul(2).max(FIRST_STRETCH).min(most));
        loop {
            warnings.clear();
            for (fold, model) in folds.iter().zip(&mut models) {
                let (checkpoint, mut found) =
                    self.train(loss, data, fold, metrics, model.as_ref(), rounds)?;
                found.retain(|new| warnings.iter().all(|known| known.kind != new.kind));
                warnings.extend(found);
                *model = Some(checkpoint);
            }
            let gather = |metric| FoldScores::gather(metric, models.iter().flatten(), HELD_OUT);
            let mut scores: Vec<FoldScores> = metrics.iter().map(gather).collect();
            let Some(patience) = patience else { return Ok((scores, rounds)) };
            let best = scores[0].best_rounds(patience);
            let needed = best.saturating_add(patience).min(most);
            if needed <= rounds {
                scores
                    .iter_mut()
                    .flat_map(|scores| &mut scores.curves)
                    .for_each(|curve| curve.truncate(best));
                return Ok((scores, best));
            }
            rounds = needed.max(rounds + rounds / 2).min(most);
        }
    }

    /// One fold's checkpoint after so many rounds, and its warnings.
    fn train(
        &self,
        loss: &Loss,
        data: &Dataset,
        fold: &Fold,
        metrics: &[Metric],
        earlier: Option<&Model>,
        rounds: usize,
    ) -> Result<(Model, Vec<FitWarning>)> {
        let booster = Params { early_stopping_rounds: None, ..self.params.clone() }.build()?;
        let (train, test) = (data.take(&fold.train)?, data.take(&fold.test)?);
        let mut checkpoint = None;
        let mut training = booster.training(loss, &train).validation(HELD_OUT, &test);
        training = metrics.iter().cloned().fold(training, |training, metric| training.metric(metric));
        if let Some(earlier) = earlier {
            training = training.resume(earlier);
        }
        if let Some(flag) = self.interrupt {
            training = training.interrupt(flag);
        }
        let training = training.on_round(|round| {
            self.on_round.inspect(|callback| callback());
            if round.done() < rounds {
                return ControlFlow::Continue(());
            }
            checkpoint = Some(round.checkpoint());
            ControlFlow::Break(())
        });
        let model = training.run().map_err(|error| match error {
            Error::Row { table, row, problem } => {
                let rows = if table == HELD_OUT { &fold.test } else { &fold.train };
                Error::Row { table: "data".into(), row: rows[row], problem }
            }
            other => other,
        })?;
        if model.history().stop == Stop::Interrupted {
            return Err(Error::Interrupted);
        }
        let warnings = model.warnings().to_vec();
        Ok((checkpoint.unwrap_or(Ok(model))?, warnings))
    }
}
