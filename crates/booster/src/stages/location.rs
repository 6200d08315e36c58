//! The first of two stages: the loss with its noise held constant, as a problem of its own.

use lossmith_base::{Error, Result};
use lossmith_losses::Binding;
use lossmith_model::{Bounds, Opaque, Stored, Term, Tree, link_of};
use lossmith_objective::Objective;
use serde::{Deserialize, Serialize};

use super::mixing::Mixing;
use crate::history::History;
use crate::params::Monotone;
use crate::prepared::{Offset, Prepared};
use crate::train::{Head, Problem};

/// With fewer rows, held-out residuals tell nothing.
const FEWEST_ROWS: usize = 32;

/// How a loss is divided between the stages.
pub(crate) struct Plan<'p> {
    pub problem: &'p Problem<'p>,
    /// What each output is in the first stage.
    pub bindings: Vec<Binding>,
    /// The outputs that the second stage fits.
    pub second: Vec<usize>,
    objective: Objective,
    resumed: Option<Stored>,
    /// The way back from the problem's outputs to the caller's, where they differ.
    pub(super) mixing: Option<&'p Mixing>,
}

/// What a checkpoint of the first stage holds, besides the model that it predicts with.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    location: Stored,
}

/// Some outputs of flat values.
pub(super) fn select<T: Clone>(flat: &[T], outputs: usize, chosen: &[usize]) -> Vec<T> {
    let len = flat.len() / outputs;
    chosen.iter().flat_map(|&output| &flat[output * len..][..len]).cloned().collect()
}

impl<'p> Plan<'p> {
    /// Lends `work` the problem's plan, or `None` if its loss is fitted in one stage.
    pub fn with<T>(problem: &Problem, work: impl FnOnce(Option<Plan>) -> Result<T>) -> Result<T> {
        let mixing = Mixing::find(problem)?;
        let unmixed = mixing.as_ref().map(|mixing| mixing.problem(problem));
        work(Plan::of(unmixed.as_ref().unwrap_or(problem), mixing.as_ref())?)
    }

    fn of(problem: &'p Problem<'p>, mixing: Option<&'p Mixing>) -> Result<Option<Self>> {
        let (spec, roles, outputs) = (problem.spec, &problem.roles, problem.objective.outputs());
        // Levels of one label start from one score for all, which takes more rounds than a plain fit was given.
        let ties_levels = roles.are_levels
            && spec.is_automatic()
            && problem.inherited.is_none()
            && problem.data.features().offset_columns() <= 1
            && !matches!(spec.params.monotone_constraints, Some(Monotone::ByOutput(_)));
        let has_noise = ties_levels || !roles.spreads.is_empty() || !roles.noise_constants.is_empty();
        if !(has_noise && spec.allows_stages()) || problem.data.shard.total_rows < FEWEST_ROWS {
            return Ok(None);
        }
        let resumed =
            match problem.resumed.map(|(model, _)| model.checkpoint.as_ref().map(Opaque::read::<Checkpoint>))
            {
                Some(Some(Ok(checkpoint))) => Some(checkpoint.location),
                // A fit that was begun in one stage goes on so.
                Some(_) => return Ok(None),
                None => None,
            };
        let bind = |hold: &dyn Fn(f64) -> Binding| {
            let binding = |output: usize| match roles.spreads.binary_search(&output) {
                _ if ties_levels => Binding::Score(0),
                Ok(_) => hold(roles.start[output]),
                Err(spreads_before) => Binding::Score(output - spreads_before),
            };
            let bindings: Vec<Binding> = (0..outputs).map(binding).collect();
            Objective::of_program(problem.objective.program().bind(&bindings, &[]))
                .map(|objective| (bindings, objective))
        };
        // A parabola's minimum does not depend on its scale. Any other loss must follow the noise as the residuals shrink.
        let (bindings, objective) = match bind(&Binding::Constant)? {
            // Beside a given start of the location, the best constant noise may leave rows outside the loss's support.
            (_, objective) if !objective.is_quadratic() => {
                bind(&|best| Binding::Learned(spec.params.base_score.unwrap_or(best)))?
            }
            held => held,
        };
        let second = if ties_levels { (0..outputs).collect() } else { roles.spreads.clone() };
        Ok(Some(Self { problem, bindings, second, objective, resumed, mixing }))
    }

    /// For each score of the first stage, the first output that it stands for.
    fn first(&self) -> Vec<usize> {
        let output = |score| self.bindings.iter().position(|&binding| binding == Binding::Score(score));
        (0..self.objective.outputs()).filter_map(output).collect()
    }

    /// Lends the first stage's problem to `work`. Held-out rows may say where it `stops`.
    pub fn with_location<T>(&self, stops: bool, work: impl FnOnce(&Problem) -> Result<T>) -> Result<T> {
        let (problem, first, outputs) = (self.problem, self.first(), self.bindings.len());
        let narrow = |table: &'p Prepared<'p>| {
            let mut own = table.select(None)?;
            if let Some(offset) = table.offset(outputs)? {
                own.offset = Offset::Scores(select(&offset, outputs, &first).into());
            }
            Ok(own)
        };
        let data = narrow(problem.data)?;
        let tables = problem.validation.iter().map(|(table, _)| narrow(table)).collect::<Result<Vec<_>>>()?;
        let (known, starts) =
            (problem.objective.program().learned.len(), self.objective.initial_constants().learned);
        let inherit = |head: &Head| Head {
            base_scores: select(&head.base_scores, outputs, &first),
            terms: head.terms.chunks(outputs).flat_map(|round| select(round, outputs, &first)).collect(),
            learned: head.learned.as_ref().map(|learned| [learned, &starts[known..]].concat()),
            scores: select(&head.scores, outputs, &first),
            bounds: select(&head.bounds, outputs, &first),
        };

        work(&Problem {
            objective: &self.objective,
            link: link_of(self.objective.program()),
            data: &data,
            validation: tables
                .iter()
                .zip(&problem.validation)
                .map(|(table, (_, columns))| (table, *columns))
                .collect(),
            constraints: problem.constraints.select(&first),
            inherited: problem.inherited.as_ref().map(inherit),
            resumed: self.resumed.as_ref().zip(problem.resumed.map(|(_, history)| history)),
            noise: problem
                .roles
                .noise_constants
                .iter()
                .copied()
                .chain(known..starts.len())
                .filter(|_| stops)
                .collect(),
            widen: Some(&|model, history| self.checkpoint(model, history)),
            ..problem.clone()
        })
    }

    /// A checkpoint of the whole loss, from one of the first stage.
    pub fn checkpoint(&self, location: Stored, history: &History) -> Result<Stored> {
        let outputs = self.objective.outputs();
        let is_sound = [location.base_scores.len(), location.bounds.len()] == [outputs; 2]
            && location.learned.len() == self.objective.program().learned.len()
            && location.terms.len().is_multiple_of(outputs)
            && history.first_round <= location.terms.len() / outputs;
        if !is_sound {
            return Err(Error::Checkpoint("the checkpoint is damaged".into()));
        }
        let mut model = self.widen(&location);
        self.mixing.iter().for_each(|mixing| mixing.restore_model(&mut model));
        Ok(Stored { checkpoint: Some(Opaque::new(&Checkpoint { location })), ..model })
    }

    /// A model of the first stage as one of the whole loss, whose noise is the same in every row.
    pub fn widen(&self, location: &Stored) -> Stored {
        let (problem, known) = (self.problem, self.problem.objective.program().learned.len());
        let (head, mut held) = (problem.inherited.as_ref(), location.learned[known..].iter());
        let start = |(output, binding): (usize, &Binding)| match (*binding, head) {
            (Binding::Score(score), _) => (location.base_scores[score], location.bounds[score]),
            (_, Some(head)) => (head.base_scores[output], head.bounds[output]),
            _ => (held.next().copied().unwrap_or(problem.roles.start[output]), Bounds::NONE),
        };
        let (base_scores, bounds) = self.bindings.iter().enumerate().map(start).unzip();
        let mut terms = head.map_or_else(Vec::new, |head| head.terms.clone());
        for round in location.terms.chunks(self.objective.outputs()).skip(terms.len() / self.bindings.len()) {
            terms.extend(self.bindings.iter().map(|binding| match binding {
                Binding::Score(score) => round[*score].clone(),
                _ => self.stump(0.0),
            }));
        }
        Stored {
            base_scores,
            bounds,
            terms,
            learned: location.learned[..known].to_vec(),
            statistics: location.statistics.clone(),
            scoring_statistics: location.scoring_statistics.clone(),
            jitter: location.jitter,
            ..problem.blank.clone()
        }
    }

    /// A term that adds the same to every row.
    pub fn stump(&self, value: f64) -> Term {
        Term::Tree(Tree::stump(value, self.problem.data.shard.total_weight))
    }
}
