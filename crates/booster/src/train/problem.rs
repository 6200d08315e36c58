//! What all fits of one loss on one table share, and the part of its rows that each has.

use std::sync::Arc;

use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_data::bins::BinColumns;
use lossmith_data::{Aligned, Classes, Fold, Weighted, require_levels};
use lossmith_losses::{Link, Loss, Shape};
use lossmith_model::{Bounds, Opaque, Stored, Term, link_of};
use lossmith_objective::Objective;
use lossmith_trees::{BinMatrix, Constraints};

use super::Spec;
use super::class_link::with_class_link;
use crate::history::{History, Stop};
use crate::params::Params;
use crate::prepared::Prepared;

/// A loss and its tables: checked, and binned once.
pub(crate) struct Problem<'a> {
    pub spec: &'a Spec<'a>,
    pub objective: &'a Objective,
    pub link: Link,
    pub data: &'a Prepared<'a>,
    pub features: Vec<Aligned<'a>>,
    /// `None` unless the learner is the one of trees.
    pub matrix: Option<BinMatrix<'a>>,
    pub validation: Vec<(&'a Prepared<'a>, BinColumns<'a>)>,
    pub constraints: Constraints,
    /// The model before it has a start or a round.
    pub blank: Stored,
    /// The rounds of the earlier model.
    pub inherited: Option<Head>,
}

/// Rounds that a fit does not make itself, but starts from.
pub(crate) struct Head {
    pub base_scores: Vec<f64>,
    pub terms: Vec<Term>,
    /// The learned constants, or `None` if the rounds were fitted to another loss.
    pub learned: Option<Vec<f64>>,
    /// The flat scores that they give in the whole training table, offset included.
    pub scores: Vec<f64>,
    /// What those scores were clipped to, before the loss saw them.
    pub bounds: Vec<Bounds>,
}

/// The rows that a fit learns from, and those that it leaves for scoring. Many fits can have the same.
pub(crate) struct Part<'a> {
    pub problem: &'a Problem<'a>,
    pub data: Prepared<'a>,
    /// The objective, rewritten for training on these rows.
    pub objective: Objective,
    pub features: Vec<Aligned<'a>>,
    pub held_out: Option<Prepared<'a>>,
}

impl<'a> Problem<'a> {
    /// Sets the problem up, and lends it to `solve`.
    pub fn solve<T>(spec: &Spec, loss: &Loss, solve: impl FnOnce(&Problem) -> Result<T>) -> Result<T> {
        let cluster = &spec.cluster;
        spec.check(loss)?;
        let source = Weighted::new("training", spec.data)?;
        source.require_rows(cluster)?;
        let classes = spec.classes(&source, loss)?;
        let formula = with_class_link(loss, classes.as_ref())?;
        let objective = objective(spec, &formula, classes.as_ref())?;
        let data = Prepared::new(&source, &objective, classes.as_ref(), cluster)?;
        require_levels(data.features(), objective.program(), cluster)?;
        let schema = spec.schema(loss, data.features())?;
        let constraints = spec.params.constraints(&schema, objective.outputs())?;

        let sources = spec
            .validation
            .iter()
            .map(|(name, data)| Weighted::new(name, data))
            .collect::<Result<Vec<_>>>()?;
        let prepare = |source| {
            Weighted::require_rows(source, cluster)?;
            Prepared::new(source, &objective, classes.as_ref(), cluster)
        };
        let validation = sources.iter().map(prepare).collect::<Result<Vec<_>>>()?;

        let features = schema.align(data.features())?;
        let (weights, settings) = (data.rows.weights.as_deref(), spec.params.bin_settings());
        let bin =
            || BinMatrix::new(&schema, features.clone(), weights, &data.shard, settings, spec.interrupt);
        let matrix = spec.grows_trees().then(bin).transpose()?;
        let mut binned = Vec::new();
        for table in &validation {
            let bins = matrix.as_ref().map_or_else(Vec::new, |matrix| matrix.columns.bins().to_vec());
            let features = schema.align(table.features())?;
            binned.push((table, BinColumns::new(table.shard.rows, bins, features, Interrupt::default())));
        }

        let inherit = |(earlier, rounds): (&crate::Model, usize)| {
            let is_same_loss = [loss, &formula].iter().any(|loss| loss.formula() == earlier.loss().formula());
            // A checkpoint's own constants have moved on since its fit began.
            let began_with = &earlier.history().first_learned;
            let is_kept = spec.resumes && began_with.len() == earlier.constants().learned.len();
            let learned = if is_kept { began_with } else { &earlier.constants().learned };
            let predictor = earlier.predictor().rounds(rounds).n_jobs(spec.params.n_jobs);
            Ok::<_, Error>(Head {
                base_scores: earlier.base_scores().to_vec(),
                terms: predictor.terms().to_vec(),
                learned: is_same_loss.then(|| learned.clone()),
                scores: predictor.unbounded_scores(data.features())?,
                bounds: earlier.stored().bounds.clone(),
            })
        };
        let blank = Stored {
            loss: formula.formula().to_owned(),
            loss_name: loss.name().map(str::to_owned),
            labels: data.rows.labels.len(),
            classes,
            schema,
            roles: spec.data.roles().clone(),
            uses_offset: data.features().has_offset(),
            base_scores: Vec::new(),
            bounds: Vec::new(),
            learned: Vec::new(),
            statistics: Vec::new(),
            scoring_statistics: Vec::new(),
            jitter: 0.0,
            terms: Vec::new(),
            history: Opaque::default(),
            checkpoint: None,
        };
        solve(&Problem {
            spec,
            objective: &objective,
            link: link_of(objective.program()),
            data: &data,
            features,
            matrix,
            validation: binned,
            constraints,
            blank,
            inherited: spec.inherited().map(inherit).transpose()?,
        })
    }

    /// Every row, to learn from.
    pub fn whole(&'a self) -> Result<Part<'a>> {
        self.part(None, None)
    }

    /// The rows of a fold of the table as it was given. Those without weight are left out.
    pub fn fold(&'a self, fold: &Fold) -> Result<Part<'a>> {
        let [train, test] = [&fold.train, &fold.test].map(|rows| self.data.source.positions(rows));
        if train.is_empty() || test.is_empty() {
            return Err(Error::Split("every weight on one side of a fold is zero".into()));
        }
        self.part(Some(train.into()), Some(test.into()))
    }

    pub fn part(&'a self, train: Option<Arc<[u32]>>, test: Option<Arc<[u32]>>) -> Result<Part<'a>> {
        let mut data = self.data.select(train)?;
        let objective = self.objective.decouple(&mut data.rows, &self.spec.cluster)?;
        Ok(Part {
            problem: self,
            objective: objective.smooth_shared_kinks()?.precompute(&mut data.rows),
            features: data.pick_features(&self.features),
            held_out: test.map(|rows| self.data.select(Some(rows))).transpose()?,
            data,
        })
    }

    /// The history of a fit that has no rounds of its own yet.
    pub fn blank_history(&self, params: &Params, head: Option<&Head>) -> History {
        History {
            params: Params { n_jobs: 0, ..params.clone() },
            first_round: head.map_or(0, |head| head.terms.len() / self.objective.outputs()),
            first_learned: head.map_or_else(Vec::new, |head| {
                head.learned.clone().unwrap_or_else(|| self.objective.initial_constants().learned)
            }),
            curves: Vec::new(),
            best_iteration: None,
            best_score: None,
            stop: Stop::Finished,
            warnings: Vec::new(),
            settings: None,
        }
    }
}

fn objective(spec: &Spec, loss: &Loss, classes: Option<&Classes>) -> Result<Objective> {
    let shape = Shape { labels: spec.data.labels().len(), classes: classes.map(Classes::len) };
    let objective = Objective::new(loss, shape)?;
    if let Some(earlier) = spec.earlier.filter(|earlier| earlier.outputs() != objective.outputs()) {
        let (had, has) = (earlier.outputs(), objective.outputs());
        return Err(Error::InitModel(format!(
            "the earlier model has {had} outputs, but this loss has {has}"
        )));
    }
    Ok(match spec.derivatives.clone() {
        Some(derivatives) => objective.with_derivatives(derivatives)?,
        None => objective,
    })
}
