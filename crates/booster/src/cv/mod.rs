//! Cross-validation of one loss, or of several on the same folds and metrics.

mod scores;

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use lossmith_base::threads::{Interrupt, with_threads};
use lossmith_base::{Error, Result};
use lossmith_data::{Dataset, Fold, Splitting};
use lossmith_losses::Loss;
pub use scores::{FoldScores, Validated};

use crate::metric::Metric;
use crate::params::Params;
use crate::stages::Plan;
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
            on_progress: None,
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
    on_progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

impl std::fmt::Debug for CrossValidation<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("CrossValidation")
            .field("params", &self.params)
            .field("losses", &self.losses)
            .field("folds", &self.folds)
            .field("splitting", &self.splitting)
            .field("metrics", &self.metrics.list)
            .finish_non_exhaustive()
    }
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

    /// Calls `callback` now and then, with the share of one loss's work that has been done since.
    pub fn on_progress(self, callback: &'a (dyn Fn(f64) + Sync)) -> Self {
        Self { on_progress: Some(callback), ..self }
    }

    /// Trains on every fold, and returns the scores of each loss in turn.
    pub fn run(self) -> Result<Vec<Validated>> {
        let first =
            self.losses.first().ok_or_else(|| Error::Data("there is no loss to cross-validate".into()))?;
        if self.params.n_estimators == Some(0) {
            return Err(Error::parameter("n_estimators", "must be at least 1 to cross-validate"));
        }
        if self.params.validation_fraction.is_some() {
            return Err(Error::parameter(
                "validation_fraction",
                "is for one fit: here the folds hold rows out",
            ));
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
        let classifies = |(loss, table): (&Loss, &Dataset)| {
            let is_multilabel = table.labels().len() > 1 && (self.classify || loss.is_classification());
            table.classes().is_some() || is_multilabel
        };
        match (&metrics.list[..], self.losses) {
            ([], [_]) => metrics.watch_last([Metric::Loss]),
            ([], _) if self.losses.iter().zip(&tables).all(classifies) => {
                metrics.watch_last([Metric::LogLoss])
            }
            ([], _) => metrics.watch_last([Metric::Rmse]),
            _ => {}
        }
        let validate = |(loss, data): (&Loss, _)| {
            let spec = Spec { data, metrics: metrics.clone(), ..spec.clone() };
            if spec.is_automatic() {
                return self.validate_whole(&spec, loss, &folds, &splitting, None);
            }
            Problem::solve(&spec, &spec.loss(Some(loss))?, |problem| {
                Plan::with(problem, |plan| {
                    let Some(plan) = plan else {
                        return self.validate(problem, &folds, &splitting);
                    };
                    let rounds = match self.params.early_stopping_rounds {
                        Some(_) => {
                            plan.with_location(true, |location| self.validate(location, &folds, &splitting))?
                                .rounds
                        }
                        None => self.params.rounds(),
                    };
                    self.validate_whole(&spec, loss, &folds, &splitting, Some(rounds))
                })
            })
        };
        with_threads(spec.threads(), || self.losses.iter().zip(&tables).map(validate).collect())
    }

    /// Each fold is a whole fit of several runs, which never learns from the rows that it is scored on. It is automatic, or
    /// has two stages and so many `rounds`.
    fn validate_whole(
        &self,
        spec: &Spec,
        loss: &Loss,
        folds: &[Fold],
        splitting: &Splitting,
        rounds: Option<usize>,
    ) -> Result<Validated> {
        let mut result = Validated::new(splitting, &spec.metrics.list);
        let inner = self.splitting.clone().filter(|splitting| !matches!(splitting, Splitting::Given(_)));
        let params = Params {
            split: inner.or(self.params.split.clone()),
            n_estimators: rounds,
            early_stopping_rounds: self.params.early_stopping_rounds.filter(|_| rounds.is_none()),
            ..self.params.clone()
        };
        let in_table = |rows: &[usize], error| match error {
            Error::Row { row, problem, .. } => Error::Row { table: "data".into(), row: rows[row], problem },
            other => other,
        };
        for fold in folds {
            let (train, test) = (spec.data.take(&fold.train)?, spec.data.take(&fold.test)?);
            let mut own =
                Spec { classify: spec.classify, interrupt: spec.interrupt, ..Spec::new(&params, &train) };
            own.metrics.watch_last([spec.metrics.list[spec.metrics.watched].clone()]);
            if rounds.is_some() {
                (own.metrics, own.validation) = (spec.metrics.clone(), vec![("data".into(), &test)]);
            }
            let fit = |problem: &Problem| crate::stages::fit(problem, Instant::now(), None);
            let model = Problem::solve(&own, &own.loss(Some(loss))?, fit)
                .map_err(|error| in_table(&fold.train, error))?;
            spec.interrupt.check()?;
            let score = |rounds: usize| {
                let scores = model
                    .predictor()
                    .rounds(rounds)
                    .n_jobs(params.n_jobs)
                    .evaluate(&test, &spec.metrics.list);
                scores.map_err(|error| in_table(&fold.test, error))
            };
            let curves: Vec<Vec<f64>> = match rounds {
                Some(rounds) => {
                    model.history().curves[1..].iter().map(|curve| thin(&curve.values, rounds)).collect()
                }
                None => score(usize::MAX)?.into_iter().map(|score| vec![score]).collect(),
            };
            result.add_fold(curves, model.warnings().to_vec());
            result.rounds += rounds.unwrap_or(model.rounds());
            self.on_progress.inspect(|callback| callback(1.0 / folds.len() as f64));
        }
        Ok(Validated { rounds: result.rounds / folds.len(), ..result })
    }

    /// Folds that must stop together are trained side by side. Otherwise only one is held at a time.
    fn validate(&self, problem: &Problem, folds: &[Fold], splitting: &Splitting) -> Result<Validated> {
        let mut result = Validated::new(splitting, &problem.spec.metrics.list);
        let share = 1.0 / (folds.len() as f64 * self.params.rounds() as f64);
        let stops = self.params.early_stopping_rounds.is_some() || self.params.runs_to_optimum();
        let together = if stops { folds.len() } else { 1 };
        for folds in folds.chunks(together) {
            let parts = folds.iter().map(|fold| problem.fold(fold)).collect::<Result<Vec<Part>>>()?;
            let start = |part| Fit::new(part, None, problem.spec.params, &problem.spec.metrics, 0..0);
            let mut fits = parts.iter().map(start).collect::<Result<Vec<_>>>()?;
            fits[0].require_monotone()?;
            result.rounds = self.train(&mut fits, problem.spec, share)?;
            for fit in &mut fits {
                let warnings = fit.warnings()?;
                let curves: Vec<_> = fit.monitor.history.curves[1..]
                    .iter()
                    .map(|curve| curve.values[..result.rounds].to_vec())
                    .collect();
                result.add_fold(curves, warnings);
            }
        }
        Ok(result)
    }

    /// Trains the folds in step. Returns their rounds: with early stopping, those with the best mean score.
    fn train(&self, fits: &mut [Fit], spec: &Spec, share: f64) -> Result<usize> {
        let Metrics { list, watched } = &spec.metrics;
        let sign = if list[*watched].higher_is_better() { -1.0 } else { 1.0 };
        let (mut best_rounds, mut least) = (1, f64::INFINITY);
        for rounds in 1..=self.params.rounds() {
            for fit in &mut *fits {
                fit.step()?;
                self.on_progress.inspect(|callback| callback(share));
                spec.interrupt.check()?;
            }
            let score = |fit: &Fit| fit.monitor.history.curves[1 + watched].values[rounds - 1];
            let cost = sign * fits.iter().map(score).sum::<f64>();
            match self.params.early_stopping_rounds {
                Some(patience) if cost >= least && rounds - best_rounds >= patience => break,
                Some(_) if cost >= least => {}
                _ => (best_rounds, least) = (rounds, cost),
            }
            if fits.iter().all(crate::linear::has_converged) {
                break;
            }
        }
        Ok(best_rounds)
    }
}

/// So many evenly spaced values of a curve, up to its last. A spread that moves all outputs adds rounds of its own to a
/// model, and not as many in every fold.
fn thin(curve: &[f64], count: usize) -> Vec<f64> {
    (1..=count).map(|at| curve[(at * curve.len()).div_ceil(count) - 1]).collect()
}
