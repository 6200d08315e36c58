//! One boosting run, a round at a time.

use std::ops::Range;

use lossmith_base::scheduler::keep_awake;
use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_model::{Bounds, Opaque, Stored};
use lossmith_objective::Constants;
use lossmith_trees::{Learner, TreeLearner};
use serde::{Deserialize, Serialize};

use super::earlier::require_same_link;
use super::monitor::{Best, Monitor};
use super::monotone::require_monotone;
use super::problem::Head;
use super::review::{require_downhill, review};
use super::validation::{Validation, add_terms};
use super::{Metrics, Part, Trained};
use crate::batch::{BatchEvaluator, bounded, copy_of};
use crate::history::{FitWarning, History, Stop};

use crate::linear;
use crate::params::{MultiStrategy, Params, Step};
use crate::prepared::Offset;
use crate::step::{Auto, Fitter, Newton, Origin, State, StepRule, initialise};

/// What a model must hold, besides itself, for its fit to be taken up again.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Checkpoint {
    /// The step rule's memory.
    step: serde_json::Value,
    best: Option<Best>,
}

pub(crate) struct Fit<'a> {
    pub part: &'a Part<'a>,
    pub head: Option<&'a Head>,
    /// The model so far. Its terms are this fit's own, without those of the head.
    pub model: Stored,
    pub monitor: Monitor<'a>,
    pub state: State<'a>,
    pub rule: Box<dyn StepRule>,
    /// The learner, unless the caller brings one.
    learner: Box<dyn Learner + Send + 'a>,
    /// The mean loss to beat.
    pub baseline: f64,
}

impl<'a> Fit<'a> {
    /// Finds the start. After each round, `metrics` are taken on the part's held-out rows, or if it has none, on the
    /// `given` ones of the problem's validation sets.
    pub fn new(
        part: &'a Part<'a>,
        head: Option<&'a Head>,
        params: &Params,
        metrics: &'a Metrics,
        given: Range<usize>,
    ) -> Result<Self> {
        let (problem, data, spec) = (part.problem, &part.data, part.problem.spec);
        let mut evaluator = BatchEvaluator::new(&part.objective, &data.rows, &spec.cluster)?;
        // Only the start can be left between two passes. A round is finished, so that its trees can be kept.
        evaluator.interrupt = spec.interrupt;
        let origin = origin(part, head, params)?;
        let constant_loss = match (spec.inherited(), head, &origin.offset) {
            (Some((earlier, _)), Some(Head { learned: None, .. }), Some(scores)) => {
                require_same_link(earlier, scores, &mut evaluator, data)?
            }
            _ => f64::INFINITY,
        };
        let start = initialise(&mut evaluator, data, origin)?;
        evaluator.interrupt = Interrupt::default();
        let mut model = Stored {
            base_scores: head.map_or(start.base_scores, |head| head.base_scores.clone()),
            learned: start.constants.learned.clone(),
            statistics: start.constants.statistics.clone(),
            scoring_statistics: start.constants.statistics.clone(),
            jitter: start.jitter,
            ..problem.blank.clone()
        };

        let mut state = State::new(evaluator, data, start.scores, start.constants);
        require_downhill(&mut state)?;
        let rule: Box<dyn StepRule> = match params.step {
            Step::Auto => {
                let extrapolates =
                    model.uses_offset || matches!(data.offset, Offset::Scores(_)) || !spec.grows_trees();
                // The search for a shared tree's splits knows nothing of a monotone constraint.
                let may_share = spec.grows_trees() && problem.constraints.directions.is_none();
                let strategy =
                    params.multi_strategy.or((!may_share).then_some(MultiStrategy::OneOutputPerTree));
                Box::new(Auto::new(&mut state, start.sections, extrapolates, start.jitter > 0.0, strategy)?)
            }
            step => Box::new(Newton::new(&mut state, step == Step::Gradient)?),
        };
        if let Some(head) = head.filter(|head| head.bounds.iter().any(Bounds::is_finite)) {
            // The start saw clipped scores, but new terms add to the head's own sums.
            state.scores.copy_from_slice(&data.pick(head.scores[..].into()));
            state.refresh(&*rule)?;
        }
        model.bounds = rule.bounds(&state)?;
        spec.interrupt.check()?;

        let learner: Box<dyn Learner + Send> = match problem.matrix {
            Some(matrix) => Box::new(TreeLearner::new(
                matrix,
                data.chosen.as_deref(),
                params.tree_settings(),
                &problem.constraints,
            )),
            None => linear::learner(problem, params),
        };
        let tables = match &part.held_out {
            Some(held_out) => vec![Validation::held_out(problem, held_out, &model.base_scores, head)?],
            None => given
                .map(|at| Validation::given(problem, at, &model.base_scores, head))
                .collect::<Result<_>>()?,
        };
        let monitor = Monitor::new(problem, tables, metrics, problem.blank_history(&params.plain(), head))?;
        Ok(Self {
            part,
            head,
            model,
            monitor,
            baseline: state.loss().min(constant_loss),
            state,
            rule,
            learner,
        })
    }

    /// The rounds that this fit has made.
    pub fn rounds(&self) -> usize {
        self.model.terms.len() / self.model.base_scores.len()
    }

    /// Makes one round, and scores it.
    pub fn step(&mut self) -> Result<()> {
        keep_awake(|| {
            linear::refine_constants(self)?;
            let terms = match linear::rescue_round(self)? {
                Some(terms) => terms,
                None => {
                    let fitter = fitter(self.part, &self.monitor.history, &*self.learner, self.rounds());
                    self.rule.round(&mut self.state, &fitter)?
                }
            };
            self.monitor.tables.iter_mut().for_each(|table| table.add_round(&terms, &self.state.directions));
            self.model.terms.extend(terms);
            self.model.learned.clone_from(&self.state.constants.learned);
            self.model.statistics.clone_from(&self.state.constants.statistics);
            self.model.bounds = self.rule.bounds(&self.state)?;
            self.monitor.record(&self.model, self.state.loss())
        })
    }

    /// Refuses a model that breaks its monotone constraints.
    pub fn require_monotone(&self) -> Result<()> {
        let problem = self.part.problem;
        if problem.constraints.directions.is_none() {
            return Ok(());
        }
        let model = (&after(self.head, self.model.clone()), &self.monitor.history);
        require_monotone(&problem.constraints, model, problem.objective.program(), problem.data)
    }

    /// What the user must know of the fit as it now stands. It makes no further round after this.
    pub fn warnings(&mut self) -> Result<Vec<FitWarning>> {
        if !self.rule.reads_gradients() {
            self.state.refresh(&*self.rule)?;
        }
        let history = &self.monitor.history;
        let fitter = fitter(self.part, history, &*self.learner, self.rounds().saturating_sub(1));
        let found = review(&mut self.state, &fitter, &history.curves[0].values, self.baseline)?;
        Ok(history.warnings.iter().cloned().chain(found).chain(linear::warning(self)?).collect())
    }

    /// The final model: with early stopping, as it was in its best round.
    pub fn finish(mut self, stop: Stop) -> Result<Trained> {
        self.require_monotone()?;
        let warnings = self.warnings()?;
        let mut model = after(self.head, self.model);
        self.monitor.keep_best(&mut model);
        Ok(Trained::new(model, History { stop, warnings, ..self.monitor.history }))
    }

    /// The model so far, with what [`Fit::resume`] needs.
    pub fn checkpoint(&self) -> (Stored, History) {
        let checkpoint = Checkpoint { step: self.rule.memory(), best: self.monitor.best.clone() };
        let model =
            Stored { checkpoint: Some(Opaque::new(&checkpoint)), ..after(self.head, self.model.clone()) };
        (model, History { stop: Stop::Interrupted, ..self.monitor.history.clone() })
    }

    /// Brings a fit that has made no round to where a checkpoint of it stopped.
    pub fn resume(&mut self, earlier: &Stored, history: &History) -> Result<()> {
        let checkpoint: Checkpoint =
            require_resumable(self.part.problem, &self.monitor.history.params, earlier, history)?
                .read()
                .unwrap_or_default();
        let (state, rows, outputs) = (&mut self.state, self.part.data.shard.rows, earlier.base_scores.len());
        // The release that wrote the checkpoint may have started elsewhere.
        for (at, score) in state.scores.iter_mut().enumerate() {
            *score += earlier.base_scores[at / rows] - self.model.base_scores[at / rows];
        }
        let terms = &earlier.terms[history.first_round * outputs..];
        add_terms(earlier, terms, &self.part.features, &mut state.scores, rows);
        for table in &mut self.monitor.tables {
            table.restart(&earlier.base_scores, self.head)?;
            table.add_terms(earlier, terms);
        }
        self.model = Stored { terms: terms.to_vec(), checkpoint: None, ..earlier.clone() };
        let constants = self.model.constants();
        state.constants =
            Constants { widths: std::mem::take(&mut state.constants.widths), ..constants.clone() };
        self.rule.restore(&checkpoint.step, state);

        // The last training loss shows whether the data are the same. That release may not have trained within bounds.
        if let Some(&last) = history.curves.first().and_then(|curve| curve.values.last()) {
            let bounds = std::mem::replace(&mut state.evaluator.bounds, vec![Bounds::NONE; outputs]);
            let unbounded = state.evaluator.total_loss(&constants, copy_of(&state.scores, rows))?;
            state.evaluator.bounds = bounds;
            let bounded = state.evaluator.total_loss(&constants, copy_of(&state.scores, rows))?;
            let is_last = |total: f64| {
                (total / state.data.shard.total_weight - last).abs() <= 1e-6 * last.abs() + 1e-12
            };
            if !(is_last(bounded) || is_last(unbounded)) {
                return Err(cannot_resume("the checkpoint was made on other data"));
            }
        }
        self.monitor.resume(history, checkpoint.best)?;
        state.refresh(&*self.rule)
    }
}

fn cannot_resume(problem: &str) -> Error {
    Error::Checkpoint(problem.to_owned())
}

/// What `earlier` holds for resuming, if it is a checkpoint of a fit like this one.
pub(crate) fn require_resumable<'m>(
    problem: &super::Problem,
    params: &Params,
    earlier: &'m Stored,
    history: &History,
) -> Result<&'m Opaque> {
    let checkpoint = earlier
        .checkpoint
        .as_ref()
        .ok_or_else(|| cannot_resume("the model is finished, not a checkpoint"))?;
    // Other held-out rows are other data.
    let settings = |params: &Params| Params {
        n_estimators: None,
        time_limit: None,
        n_jobs: 0,
        validation_fraction: None,
        split: None,
        ..params.plain()
    };
    if settings(&history.params) != settings(params) || earlier.loss != problem.blank.loss {
        return Err(cannot_resume("the checkpoint was made with other parameters or another loss"));
    }
    if earlier.schema != problem.blank.schema {
        return Err(cannot_resume("the checkpoint was made on other data"));
    }
    Ok(checkpoint)
}

/// `model`, with the head's rounds before its own.
pub(crate) fn after(head: Option<&Head>, mut model: Stored) -> Stored {
    model.terms.splice(..0, head.iter().flat_map(|head| head.terms.iter().cloned()));
    model
}

fn origin(part: &Part, head: Option<&Head>, params: &Params) -> Result<Origin> {
    let mut constants = part.problem.objective.initial_constants();
    let Some(head) = head else {
        let offset = part.data.offset(part.objective.outputs())?;
        return Ok(Origin { offset, base_score: params.base_score, constants });
    };
    constants.learned = head.learned.clone().unwrap_or(constants.learned);
    // Unclipped, a score may lie beyond a pole of the loss, and the bounds would be found on the wrong side of it.
    let offset = part.data.pick(bounded(&head.bounds, &head.scores)).into_owned();
    Ok(Origin { offset: Some(offset), base_score: Some(0.0), constants })
}

/// What the step needs for the round that follows so many of the fit's own.
fn fitter<'f>(part: &'f Part, history: &'f History, learner: &'f dyn Learner, rounds: usize) -> Fitter<'f> {
    let problem = part.problem;
    let mut fitter = Fitter {
        params: &history.params,
        constraints: &problem.constraints,
        learner: problem.spec.learner.unwrap_or(learner),
        grows_trees: problem.spec.grows_trees(),
        schema: &problem.blank.schema,
        features: &part.features,
        data: &part.data,
        round: 0,
        subsample: None,
    };
    fitter.begin(history.first_round + rounds);
    fitter
}
