//! What a fit is asked to do. Rust, Python and the command line all leave these decisions to this file.

use lossmith_base::threads::{Interrupt, thread_count};
use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Classes, Dataset, Fold, Splitting, Weighted};
use lossmith_losses::Loss;
use lossmith_objective::HandWritten;
use lossmith_trees::Learner;
use ndarray::Array2;

use crate::metric::Metric;
use crate::model::Model;
use crate::params::{LearnerKind, MultiStrategy, Params, Step};

/// The name of the rows that are held out of the training table.
pub(crate) const HOLDOUT: &str = "holdout";
/// Cells of the table below which a further thread costs more than it saves.
const CELLS_PER_THREAD: usize = 6_000;

/// The metrics that are taken on validation sets.
#[derive(Clone, Debug, Default)]
pub(crate) struct Metrics {
    pub list: Vec<Metric>,
    /// The position of the one that stops training.
    pub watched: usize,
}

impl Metrics {
    /// Adds a metric unless it is there already, and returns its position.
    pub fn add(&mut self, metric: Metric) -> usize {
        self.list.iter().position(|known| known.to_string() == metric.to_string()).unwrap_or_else(|| {
            self.list.push(metric);
            self.list.len() - 1
        })
    }

    pub fn watch_last(&mut self, metrics: impl IntoIterator<Item = Metric>) {
        metrics.into_iter().for_each(|metric| self.watched = self.add(metric));
    }
}

/// Everything that the caller says about a fit, but for its loss.
#[derive(Clone)]
pub(crate) struct Spec<'a> {
    pub params: &'a Params,
    pub data: &'a Dataset<'a>,
    pub validation: Vec<(String, &'a Dataset<'a>)>,
    pub metrics: Metrics,
    pub classify: bool,
    pub derivatives: Option<HandWritten>,
    pub learner: Option<&'a dyn Learner>,
    /// The model to go on from: a checkpoint of this fit if it `resumes`.
    pub earlier: Option<&'a Model>,
    pub resumes: bool,
    pub cluster: Cluster,
    pub interrupt: Interrupt<'a>,
}

impl<'a> Spec<'a> {
    pub fn new(params: &'a Params, data: &'a Dataset<'a>) -> Self {
        Self {
            params,
            data,
            validation: Vec::new(),
            metrics: Metrics { list: vec![Metric::Loss], watched: 0 },
            classify: false,
            derivatives: None,
            learner: None,
            earlier: None,
            resumes: false,
            cluster: Cluster::default(),
            interrupt: Interrupt::default(),
        }
    }

    /// The loss that was `given`, or else the earlier model's, or else the one that suits the labels.
    pub fn loss(&self, given: Option<&Loss>) -> Result<Loss> {
        match given.or(self.earlier.map(|earlier| earlier.loss())) {
            Some(loss) => super::for_labels(loss, self.data.labels().len(), self.classify),
            None => self.data.default_loss(self.classify, &self.cluster),
        }
    }

    /// The classes, if the labels are any: an earlier model's, or else those of the rows that have weight.
    pub fn classes(&self, source: &Weighted, loss: &Loss) -> Result<Option<Classes>> {
        match self.earlier.and_then(|earlier| earlier.classes()) {
            Some(classes) => Ok(Some(classes.clone())),
            None => source.data().classes_for(loss, self.classify, &self.cluster),
        }
    }

    /// The table with its classes settled, so that a part of its rows keeps those that it lacks.
    pub fn classified(&self, loss: &Loss) -> Result<Dataset<'a>> {
        Ok(self.data.view().with_classes(self.classes(&Weighted::new("training", self.data)?, loss)?))
    }

    /// How the rows of `data`, whose classes are settled, are divided.
    pub fn splitting(&self, data: &Dataset, loss: &Loss) -> Splitting {
        self.params.split.clone().unwrap_or_else(|| Splitting::suited_to(data, loss))
    }

    pub fn holdout(&self, data: &Dataset, loss: &Loss) -> Result<Option<Fold>> {
        let divide = |share| self.splitting(data, loss).holdout(data, share, self.params.random_state);
        self.params.validation_fraction.map(divide).transpose()
    }

    /// Gives `work` the fit in which the rows that `validation_fraction` holds out are the last validation set.
    pub fn with_holdout(&self, loss: &Loss, work: impl FnOnce(&Spec) -> Result<Model>) -> Result<Model> {
        if self.params.validation_fraction.is_none() {
            return work(self);
        }
        if !self.cluster.is_local() {
            return Err(Error::parameter("validation_fraction", "is for one machine: give a validation set"));
        }
        let data = self.classified(loss)?;
        let Some(fold) = self.holdout(&data, loss)? else { return work(self) };
        let (kept, held_out) = (data.take(&fold.train)?, data.take(&fold.test)?);
        let mut spec = Spec { data: &kept, ..self.clone() };
        spec.validation.push((HOLDOUT.to_owned(), &held_out));
        let mut model = work(&spec).map_err(|error| match error {
            Error::Row { table, row, problem } if self.validation.iter().all(|(name, _)| *name != table) => {
                let rows = if table == HOLDOUT { &fold.test } else { &fold.train };
                Error::Row { table: "training".into(), row: rows[row], problem }
            }
            other => other,
        })?;
        if let Some(of_kept) = model.out_of_fold.take() {
            let mut all = Array2::from_elem((self.data.rows(), of_kept.ncols()), f64::NAN);
            // Rows without weight are not checked, and so may have no prediction.
            if let Ok(predicted) = model.predictor().n_jobs(self.params.n_jobs).predict(held_out.features()) {
                fold.test
                    .iter()
                    .zip(predicted.rows())
                    .for_each(|(&row, predicted)| all.row_mut(row).assign(&predicted));
            }
            model.out_of_fold = Some(all);
        }
        Ok(model)
    }

    /// The earlier model with the number of its rounds that this fit starts from, if it starts from one.
    pub fn inherited(&self) -> Option<(&'a Model, usize)> {
        let earlier = self.earlier?;
        if self.resumes {
            Some((earlier, earlier.history().first_round)).filter(|&(_, rounds)| rounds > 0)
        } else {
            Some((earlier, earlier.rounds()))
        }
    }

    /// The checkpoint that this fit takes up.
    pub fn resumed(&self) -> Option<&'a Model> {
        self.earlier.filter(|_| self.resumes)
    }

    /// Whether the fit chooses its own settings. One that takes up a plain run goes on with it.
    pub fn is_automatic(&self) -> bool {
        let has_rounds = |params: &Params| params.n_estimators.is_some();
        let is_plain = has_rounds(self.params)
            || self.resumed().is_some_and(|earlier| has_rounds(&earlier.history().params));
        !is_plain && self.params.step == Step::Auto && self.grows_trees()
    }

    /// What an automatic fit is judged by, as a list of one: the loss, unless early stopping on a metric was asked for.
    pub fn judge(&self) -> &[Metric] {
        let at = self.params.early_stopping_rounds.map_or(0, |_| self.metrics.watched);
        &self.metrics.list[at..=at]
    }

    /// Whether held-out rows say where the fit stops.
    pub fn stops_early(&self) -> bool {
        self.is_automatic() || self.params.early_stopping_rounds.is_some()
    }

    /// Whether a loss's location and its noise may be fitted in turn.
    pub fn allows_stages(&self) -> bool {
        self.params.step == Step::Auto && self.grows_trees() && self.derivatives.is_none()
    }

    pub fn grows_trees(&self) -> bool {
        self.learner.is_none() && self.params.learner == LearnerKind::Tree
    }

    pub fn threads(&self) -> usize {
        let cells = self.data.rows().saturating_mul(self.data.features().width() + 4);
        let most = if self.is_automatic() { crate::automatic::MOST_RUNS } else { 1 };
        thread_count(self.params.n_jobs).min(most + cells / CELLS_PER_THREAD)
    }

    pub fn check(&self, loss: &Loss) -> Result<()> {
        let table = self.data.features();
        if let Some(name) = loss.columns().iter().find(|name| table.matching(name).is_none()) {
            // It may as well be a misspelt name of the formula's own, so the formula is shown.
            return Err(loss.missing_column(name, table.all_names()).into());
        }
        if self.params.time_limit.is_some() && !self.is_automatic() {
            let problem = "is for an automatic fit: leave out `n_estimators`, `step` and `learner`";
            return Err(Error::parameter("time_limit", problem));
        }
        let is_shared = self.params.multi_strategy == Some(MultiStrategy::MultiOutputTree);
        if is_shared && !(self.grows_trees() && self.params.step == Step::Auto) {
            return Err(Error::parameter(
                "multi_strategy",
                "a tree for all outputs needs the step `auto` and the learner `tree`",
            ));
        }
        if matches!(self.metrics.list[self.metrics.watched], Metric::Coverage(_))
            && self.params.early_stopping_rounds.is_some()
        {
            let reason =
                "neither more nor less of it is better, so it cannot stop training. Put another metric last"
                    .into();
            return Err(Error::Metric {
                metric: self.metrics.list[self.metrics.watched].to_string(),
                reason,
            });
        }
        if self.params.base_score.is_some() && self.earlier.is_some() && !self.resumes {
            return Err(Error::parameter(
                "base_score",
                "cannot be given with an earlier model, which has its own",
            ));
        }
        Ok(())
    }
}
