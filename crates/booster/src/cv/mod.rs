//! Cross-validation of one loss, or of several on the same folds and metrics.

mod scores;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicBool;

use lossmith_base::threads::{Interrupt, with_threads};
use lossmith_base::{Error, Result};
use lossmith_data::{Dataset, Fold, Splitting};
use lossmith_losses::Loss;
pub use scores::{FoldScores, Validated};

use crate::history::FitWarning;
use crate::metric::Metric;
use crate::params::Params;
use crate::train::{Booster, Fit, Metrics, Part, Problem, Spec};

impl Booster {
    /// Prepares a cross-validation with five folds.
    ///
    /// A column that any of the losses reads is a feature for none. With `early_stopping_rounds`, all folds stop
    /// at the round where the last metric's mean is best.
    pub fn cross_validation<'a>(&'a self, losses: &'a [Loss], data: &'a Dataset<'a>) -> CrossValidation<'a> {
        CrossValidation {
            params: self.params(),
            losses,
            data,
            folds: 5,
            splitting: None,
            metrics: Metrics::default(),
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
    metrics: Metrics,
    classify: bool,
    interrupt: Option<&'a AtomicBool>,
    on_round: Option<&'a (dyn Fn() + Sync)>,
}

impl<'a> CrossValidation<'a> {
    /// The number of folds.
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// How rows are divided, in place of the parameter `split`. The seed is `random_state`.
    pub fn splitting(self, splitting: Splitting) -> Self {
        Self { splitting: Some(splitting), ..self }
    }

    /// Adds a metric. Without any, one loss is scored by itself, and several by log-loss for classes or else RMSE.
    pub fn metric(mut self, metric: Metric) -> Self {
        self.metrics.watch_last([metric]);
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
        let params = Params { early_stopping_rounds: None, ..self.params.clone() };
        let spec = Spec {
            classify: self.classify,
            interrupt: Interrupt(self.interrupt),
            ..Spec::new(&params, &data)
        };
        let tables = self.losses.iter().map(|loss| spec.classified(loss)).collect::<Result<Vec<_>>>()?;
        let typical = tables.iter().find(|table| table.classes().is_some()).unwrap_or(&tables[0]);
        let splitting = self.splitting.clone().unwrap_or_else(|| spec.splitting(typical, first));
        let folds = splitting.folds(&data, self.folds, params.random_state)?;
        let mut metrics = self.metrics.clone();
        match (&metrics.list[..], self.losses) {
            ([], [_]) => metrics.watch_last([Metric::Loss]),
            ([], _) if tables.iter().all(|table| table.classes().is_some()) => {
                metrics.watch_last([Metric::LogLoss])
            }
            ([], _) => metrics.watch_last([Metric::Rmse]),
            _ => {}
        }
        let validate = |(loss, data): (&Loss, _)| {
            let spec = Spec { data, metrics: metrics.clone(), ..spec.clone() };
            Problem::solve(&spec, &spec.loss(Some(loss))?, |problem| {
                self.validate(problem, &folds, &splitting)
            })
        };
        with_threads(spec.threads(), || self.losses.iter().zip(&tables).map(validate).collect())
    }

    /// Folds that must stop together are trained side by side. Otherwise only one is held at a time.
    fn validate(&self, problem: &Problem, folds: &[Fold], splitting: &Splitting) -> Result<Validated> {
        let metrics = &problem.spec.metrics.list;
        let scores = metrics.iter().map(|metric| FoldScores { metric: metric.clone(), curves: Vec::new() });
        let mut result = Validated {
            splitting: splitting.clone(),
            rounds: 0,
            scores: scores.collect(),
            warnings: Vec::new(),
        };
        let together = if self.params.early_stopping_rounds.is_some() { folds.len() } else { 1 };
        for folds in folds.chunks(together) {
            let parts = folds.iter().map(|fold| problem.fold(fold)).collect::<Result<Vec<Part>>>()?;
            let start = |part| Fit::new(part, None, problem.spec.params, &problem.spec.metrics, 0);
            let mut fits = parts.iter().map(start).collect::<Result<Vec<_>>>()?;
            fits[0].require_monotone()?;
            result.rounds = self.train(&mut fits, problem.spec)?;
            for fit in &mut fits {
                for (scores, curve) in result.scores.iter_mut().zip(&fit.monitor.history.curves[1..]) {
                    scores.curves.push(curve.values[..result.rounds].to_vec());
                }
                let is_new = |new: &FitWarning| result.warnings.iter().all(|known| known.kind != new.kind);
                let new: Vec<FitWarning> = fit.warnings()?.into_iter().filter(is_new).collect();
                result.warnings.extend(new);
            }
        }
        Ok(result)
    }

    /// Trains the folds in step. Returns their rounds: with early stopping, those with the best mean score.
    fn train(&self, fits: &mut [Fit], spec: &Spec) -> Result<usize> {
        let Metrics { list, watched } = &spec.metrics;
        let sign = if list[*watched].higher_is_better() { -1.0 } else { 1.0 };
        let (mut best_rounds, mut least) = (1, f64::INFINITY);
        for rounds in 1..=self.params.n_estimators {
            for fit in &mut *fits {
                fit.step()?;
                self.on_round.inspect(|callback| callback());
                spec.interrupt.check()?;
            }
            let score = |fit: &Fit| fit.monitor.history.curves[1 + watched].values[rounds - 1];
            let cost = sign * fits.iter().map(score).sum::<f64>();
            match self.params.early_stopping_rounds {
                Some(patience) if cost >= least && rounds - best_rounds >= patience => break,
                Some(_) if cost >= least => {}
                _ => (best_rounds, least) = (rounds, cost),
            }
        }
        Ok(best_rounds)
    }
}
