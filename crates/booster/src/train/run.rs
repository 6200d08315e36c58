//! From a dataset to a model.

use lossmith_base::scheduler::keep_awake;
use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_data::{Classes, Schema, Weighted, require_levels};
use lossmith_losses::{Loss, Shape};
use lossmith_model::{Opaque, Stored, link_of};
use lossmith_objective::{Constants, Objective};
use lossmith_trees::{BinMatrix, Learner, TreeLearner};

use super::Training;
use super::class_link::with_class_link;
use super::earlier::require_same_link;
use super::monitor::{Monitor, Validation};
use super::monotone::require_monotone;
use super::review::{require_downhill, review};
use crate::batch::BatchEvaluator;
use crate::history::{History, Stop};
use crate::linear::LinearLearner;
use crate::model::Model;
use crate::params::{LearnerKind, Params, Step};
use crate::prepared::Prepared;
use crate::step::{Auto, Fitter, Newton, Origin, Start, State, StepRule, initialise};

impl Training<'_> {
    pub(super) fn train(mut self) -> Result<Model> {
        let mut callback = self.callback.take();
        let (params, cluster) = (self.params, &self.cluster);
        self.check()?;

        // The tables, checked against the loss.
        let source = Weighted::new("training", self.data)?;
        source.require_rows(cluster)?;
        let classes = self.classes(&source)?;
        let formula = with_class_link(&self.loss, classes.as_ref())?;
        let objective = self.objective(&formula, &source, classes.as_ref())?;
        let mut data = Prepared::new(&source, &objective, classes.as_ref(), cluster)?;
        require_levels(data.features(), objective.program(), cluster)?;
        let schema = self.schema(data.features())?;
        let constraints = params.constraints(&schema)?;
        let sources = self
            .validation
            .iter()
            .map(|(name, data)| Weighted::new(name, data))
            .collect::<Result<Vec<_>>>()?;
        let prepare = |source| {
            Weighted::require_rows(source, cluster)
                .and_then(|()| Prepared::new(source, &objective, classes.as_ref(), cluster))
        };
        let validation = sources.iter().map(prepare).collect::<Result<Vec<_>>>()?;

        // The start.
        let training_objective =
            objective.decouple(&mut data.rows, cluster)?.smooth_shared_kinks()?.precompute(&mut data.rows);
        let mut evaluator = BatchEvaluator::new(&training_objective, &data.rows, cluster)?;
        // Only the start can be left between two passes. A round is finished, so that its trees can be kept.
        evaluator.interrupt = self.interrupt;
        let origin = self.origin(&data, &objective)?;
        let constant_loss = match (self.inherited(), &origin.offset) {
            (Some((earlier, _)), Some(scores)) if earlier.loss().formula() != formula.formula() => {
                require_same_link(earlier, scores, &mut evaluator, &data)?
            }
            _ => f64::INFINITY,
        };
        let start = initialise(&mut evaluator, &data, origin)?;
        evaluator.interrupt = Interrupt::default();
        let mut model = self.empty_model(&formula, &data, schema.clone(), classes, &start);
        let mut state = State::new(evaluator, &data, start.scores, start.constants);
        require_downhill(&mut state)?;
        let uses_trees = self.learner.is_none() && params.learner == LearnerKind::Tree;
        let mut rule: Box<dyn StepRule> = match params.step {
            Step::Auto => Box::new(Auto::new(&mut state, start.sections, model.uses_offset || !uses_trees)?),
            step => Box::new(Newton::new(&mut state, step == Step::Gradient)?),
        };
        let mut monitor = Monitor::new(&self, self.empty_history());
        model.bounds = rule.bounds(&state)?;
        require_monotone(&constraints, (&model, &monitor.history), objective.program(), &data)?;
        let baseline = state.loss().min(constant_loss);
        self.interrupt.check()?;

        // The learner.
        let features = schema.align(data.features())?;
        let (weights, settings) = (data.rows.weights.as_deref(), params.bin_settings());
        let bin =
            || BinMatrix::new(&schema, features.clone(), weights, &data.shard, settings, self.interrupt);
        let matrix = uses_trees.then(bin).transpose()?;
        let trees =
            matrix.as_ref().map(|matrix| TreeLearner::new(matrix, params.tree_settings(), &constraints));
        let linear = LinearLearner::new(constraints.directions.clone());
        let learner: &dyn Learner =
            self.learner.or(trees.as_ref().map(|trees| trees as _)).unwrap_or(&linear);

        // What watches the rounds.
        let link = link_of(objective.program());
        if let Some(earlier) = self.earlier.filter(|_| self.resumes) {
            monitor.resume(earlier, &mut model, (&mut state, &mut *rule), &features)?;
        }
        let bins = matrix.as_ref().map(|matrix| &matrix.columns.bins[..]);
        let watch = |data| Validation::new(data, &objective, &link, &self.metrics, bins, &model);
        monitor.watch(validation.iter().map(watch).collect::<Result<_>>()?)?;
        self.interrupt.check()?;

        let mut fitter = Fitter {
            params,
            constraints: &constraints,
            learner,
            grows_trees: uses_trees,
            schema: &schema,
            features: &features,
            data: &data,
            round: 0,
            subsample: None,
        };
        let mut stop = Stop::Finished;
        for round in model.terms.len() / objective.outputs()
            ..monitor.history.first_round.saturating_add(params.n_estimators)
        {
            if monitor.is_out_of_patience(round) {
                stop = Stop::NoImprovement;
                break;
            }
            keep_awake(|| {
                fitter.begin(round);
                model.terms.extend(rule.round(&mut state, &fitter)?);
                monitor.record(&mut model, &state, &*rule)
            })?;
            let progress = monitor.round(&model, &*rule);
            if callback.as_mut().is_some_and(|callback| callback(&progress).is_break()) {
                stop = Stop::Callback;
                break;
            }
            if self.interrupt.is_raised() {
                return progress.checkpoint();
            }
        }
        require_monotone(&constraints, (&model, &monitor.history), objective.program(), &data)?;
        let warnings = review(&mut state, &fitter, &monitor.history.curves[0].values, baseline)?;
        monitor.history.warnings.extend(warnings);
        monitor.finish(model, stop)
    }

    fn check(&self) -> Result<()> {
        if self.params.early_stopping_rounds.is_some() && self.validation.is_empty() {
            return Err(Error::parameter("early_stopping_rounds", "needs a validation set"));
        }
        let table = self.data.features();
        if let Some(name) = self.loss.columns().iter().find(|name| table.matching(name).is_none()) {
            // It may as well be a misspelt name of the formula's own, so the formula is shown.
            return Err(self.loss.missing_column(name, table.all_names()).into());
        }
        if self.params.base_score.is_some() && self.earlier.is_some() && !self.resumes {
            return Err(Error::parameter(
                "base_score",
                "cannot be given with an earlier model, which has its own",
            ));
        }
        Ok(())
    }

    /// The earlier model with the number of its rounds that this fit starts from, if it starts from one.
    fn inherited(&self) -> Option<(&Model, usize)> {
        let earlier = self.earlier?;
        if self.resumes {
            Some((earlier, earlier.history().first_round)).filter(|&(_, rounds)| rounds > 0)
        } else {
            Some((earlier, earlier.rounds()))
        }
    }

    fn classes(&self, source: &Weighted) -> Result<Option<Classes>> {
        match self.earlier.and_then(|earlier| earlier.classes()) {
            Some(classes) => Ok(Some(classes.clone())),
            None => source.data().classes_for(&self.loss, self.classify, &self.cluster),
        }
    }

    fn objective(&self, loss: &Loss, source: &Weighted, classes: Option<&Classes>) -> Result<Objective> {
        let shape = Shape { labels: source.data().labels().len(), classes: classes.map(Classes::len) };
        let objective = Objective::new(loss, shape)?;
        if let Some(earlier) = self.earlier.filter(|earlier| earlier.outputs() != objective.outputs()) {
            let (had, has) = (earlier.outputs(), objective.outputs());
            return Err(Error::Data(format!("the earlier model has {had} outputs, but this loss has {has}")));
        }
        Ok(match self.derivatives.clone() {
            Some(derivatives) => objective.with_derivatives(derivatives)?,
            None => objective,
        })
    }

    fn origin(&self, data: &Prepared, objective: &Objective) -> Result<Origin> {
        let (offset, mut constants) = (data.offset(objective.outputs())?, objective.initial_constants());
        let Some((earlier, rounds)) = self.inherited() else {
            return Ok(Origin { offset, base_score: self.params.base_score, constants });
        };
        if earlier.loss().formula() == self.loss.formula() {
            constants = Constants { learned: earlier.constants().learned.clone(), ..constants };
        }
        let predictor = earlier.predictor().rounds(rounds).n_jobs(self.params.n_jobs);
        Ok(Origin {
            offset: Some(predictor.unbounded_scores(data.features())?),
            base_score: Some(0.0),
            constants,
        })
    }

    /// The model before this fit's first round.
    fn empty_model(
        &self,
        loss: &Loss,
        data: &Prepared,
        schema: Schema,
        classes: Option<Classes>,
        start: &Start,
    ) -> Stored {
        let inherited = self.inherited();
        Stored {
            loss: loss.formula().to_owned(),
            loss_name: self.loss.name().map(str::to_owned),
            labels: data.rows.labels.len(),
            classes,
            schema,
            roles: self.data.roles().clone(),
            uses_offset: data.features().has_offset(),
            base_scores: inherited
                .map_or(&start.base_scores[..], |(earlier, _)| earlier.base_scores())
                .to_vec(),
            bounds: Vec::new(),
            learned: start.constants.learned.clone(),
            statistics: start.constants.statistics.clone(),
            scoring_statistics: start.constants.statistics.clone(),
            jitter: start.jitter,
            terms: inherited.map_or_else(Vec::new, |(earlier, rounds)| {
                earlier.terms()[..rounds * earlier.outputs()].to_vec()
            }),
            history: Opaque::default(),
            checkpoint: None,
        }
    }

    fn empty_history(&self) -> History {
        History {
            params: Params { n_jobs: 0, ..self.params.clone() },
            first_round: self.inherited().map_or(0, |(_, rounds)| rounds),
            curves: Vec::new(),
            best_iteration: None,
            best_score: None,
            stop: Stop::Finished,
            warnings: Vec::new(),
        }
    }
}
