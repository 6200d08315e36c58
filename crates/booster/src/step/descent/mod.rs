//! The training scores, and how one round moves them.

mod evaluate;
mod limits;
mod propose;

use lossmith_objective::Constants;
use serde::{Deserialize, Serialize};

use super::corner::Corner;
use super::curvature::Curvature;
use super::domain::Edge;
use super::learned::improve_learned;
use super::moves::Move;
use super::penalties::{DefaultPenalty, Role};
use super::search::Habit;
use super::survey::Survey;
use super::sweep::Sweeper;
use crate::data::{Aligned, Prepared, Schema};
use crate::error::{Error, Result};
use crate::learner::Learner;
use crate::memory::Slab;
use crate::model::Term;
use crate::params::{Params, Step};
use crate::tree::Constraints;

/// How often a step that raises the loss is cut to a quarter, before it is dropped.
const RETREATS: i32 = 8;

/// All that one round hands to the next, besides the scores and the constants.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pace {
    /// For each output, the typical step and the mean size of a gradient in the last round.
    reaches: Vec<f64>,
    gradients: Vec<f64>,
    habits: Vec<Habit>,
    corner: Corner,
}

/// Weighted sums over the table at some scores.
#[derive(Clone, Debug, Default)]
struct Standing {
    loss: f64,
    /// The sum of the losses' magnitudes, which says how much of a change in `loss` is rounding.
    loss_magnitude: f64,
    /// For each output, the sums of the magnitudes of gradient and curvature.
    magnitudes: Vec<[f64; 2]>,
}

pub(crate) struct Descent<'a> {
    sweeper: Sweeper<'a>,
    data: &'a Prepared<'a>,
    params: &'a Params,
    constraints: &'a Constraints,
    pub constants: Constants,
    pub pace: Pace,
    scores: Slab<f64>,
    /// The scores being tried. They replace `scores` only if the loss did not rise. Of coupled rows, the sweeper has
    /// them instead.
    trial: Slab<f64>,
    gradient: Slab<f32>,
    curvature: Slab<f32>,
    rule: Curvature,
    lengths: Vec<f64>,
    edges: Vec<[Edge; 2]>,
    roles: Vec<Role>,
    units: Vec<[f64; 2]>,
    standing: Standing,
    /// Empty under XGBoost's rule, whose defaults are 1.
    penalties: Vec<DefaultPenalty>,
    searches: bool,
    conservative: bool,
    couples_gently: bool,
    longest: f64,
    /// The longest step that a leaf can need.
    furthest: f64,
    moves: Vec<Move>,
}

impl<'a> Descent<'a> {
    pub fn new(
        sweeper: Sweeper<'a>,
        data: &'a Prepared<'a>,
        params: &'a Params,
        constraints: &'a Constraints,
        survey: Survey,
    ) -> Result<Self> {
        let (outputs, len) = (survey.lengths.len(), survey.scores.len());
        let roles = survey.roles();
        let searches = params.step == Step::Auto && !survey.quadratic;
        let trial = Slab::zeroed(if sweeper.objective.is_coupled() { 0 } else { len });
        let mut descent = Self {
            conservative: sweeper.objective.is_conservative(),
            couples_gently: sweeper.objective.couples_gently(),
            sweeper,
            data,
            params,
            constraints,
            constants: survey.constants,
            pace: Pace {
                reaches: survey.lengths.clone(),
                gradients: vec![0.0; outputs],
                habits: vec![Habit::NEW; outputs],
                corner: survey.corner,
            },
            scores: survey.scores.into(),
            trial,
            gradient: Slab::zeroed(len),
            curvature: Slab::zeroed(len),
            rule: match params.step {
                Step::Gradient => Curvature::Unit,
                _ if searches => Curvature::Safe(survey.floor),
                _ => Curvature::Exact,
            },
            lengths: survey.lengths,
            edges: survey.edges,
            roles,
            units: vec![[1.0; 2]; outputs],
            standing: Standing::default(),
            penalties: Vec::new(),
            searches,
            longest: if survey.classifies { 1.0 } else { 1e12 },
            furthest: f64::INFINITY,
            moves: (0..outputs).map(|_| Move::default()).collect(),
        };
        descent.set_limits()?;
        descent.choose_units()?;
        descent.stand()?;
        if params.step == Step::Auto {
            let rows = data.place.rows;
            let penalty = |(output, curvature): (usize, f64)| {
                DefaultPenalty::new(
                    &descent.gradient[output * rows..][..rows],
                    curvature,
                    data,
                    descent.roles[output],
                )
            };
            descent.penalties =
                descent.means(1).into_iter().enumerate().map(penalty).collect::<Result<_>>()?;
        }
        Ok(descent)
    }

    /// Goes on from a checkpoint, whose further terms `replay` adds to the starting scores.
    pub fn resume(
        &mut self,
        pace: Pace,
        constants: Constants,
        replay: impl FnOnce(&mut [f64]),
    ) -> Result<()> {
        if [pace.reaches.len(), pace.gradients.len(), pace.habits.len()] != [self.moves.len(); 3] {
            return Err(Error::Model("its checkpoint does not match its number of outputs".into()));
        }
        replay(&mut self.scores);
        (self.pace, self.constants) = (pace, constants);
        self.stand()
    }

    /// The weighted mean loss at the current scores.
    pub fn loss(&self) -> f64 {
        self.standing.loss / self.data.place.total_weight
    }

    /// Whether the last term of this output came from the binned table.
    pub fn used_bins(&self, output: usize) -> bool {
        self.moves[output].has_leaves()
    }

    /// One round: fits a term to each output, finds how far to follow them, and moves the scores there.
    pub fn round(
        &mut self,
        round: usize,
        learner: &dyn Learner,
        schema: &Schema,
        features: &[Aligned],
    ) -> Result<Vec<Term>> {
        let subsample = self.subsample(round);
        let weights = subsample.as_deref().or(self.data.rows.weights.as_deref());
        let proposed = self.propose(round, learner, schema, features, weights)?;
        self.pace.gradients = self.means(0);

        let mut lengths = self.lengths_to_go(weights, false)?;
        let excess = self.rule.floor().map_or(0.0, |floor| self.standing.loss - floor.total);
        self.pace.corner.follow(excess, self.params.learning_rate);
        let mut searched = false;
        for retreat in 0..=RETREATS {
            let shrink = if retreat == RETREATS { 0.0 } else { 0.25f64.powi(retreat) };
            loop {
                let terms = self.settle(&proposed, &lengths, shrink);
                let standing = self.try_moves()?;
                if self.params.step != Step::Auto || shrink == 0.0 || self.is_no_worse(&standing) {
                    self.accept(standing, &terms, features)?;
                    return Ok(terms);
                }
                if std::mem::replace(&mut searched, true) || !self.searches {
                    break;
                }
                self.pace.corner.narrow();
                lengths = self.lengths_to_go(weights, true)?;
            }
        }
        unreachable!("the last retreat is a step of zero, which is always taken")
    }

    /// Sets the moves to these lengths, and returns the terms that they stand for.
    fn settle(&mut self, proposed: &[Term], lengths: &[Vec<f64>], shrink: f64) -> Vec<Term> {
        let settle = |(output, step): (usize, &mut Move)| {
            step.stretch(|cell| lengths[output][cell]);
            let leaves = step.leaves.sums.iter().zip(&step.values);
            let (square, weight) = leaves.fold((0.0, 0.0), |sum, (leaf, value)| {
                (sum.0 + leaf.weight * value * value, sum.1 + leaf.weight)
            });
            if square > 0.0 && self.rule.floor().is_some() {
                self.pace.reaches[output] =
                    (square / weight).sqrt().clamp(1e-4 * self.lengths[output], 4.0 * self.lengths[output]);
            }
            step.settle(&proposed[output], self.params.learning_rate * shrink, self.constraints)
        };
        self.moves.iter_mut().enumerate().map(settle).collect()
    }

    fn is_no_worse(&self, new: &Standing) -> bool {
        // The gradient of a loss with `fixed` or `rank` is not that of its value, which may then rise.
        new.is_finite()
            && (!self.conservative
                || new.loss <= self.standing.loss + 4.0 * f64::EPSILON * self.standing.loss_magnitude)
    }

    /// Evaluates the moves. Where constants are about to change, the gradients would be of no use yet.
    fn try_moves(&mut self) -> Result<Standing> {
        self.evaluate(true, self.constants == Constants::default())
    }

    fn accept(&mut self, standing: Standing, terms: &[Term], features: &[Aligned]) -> Result<()> {
        let inexact = self
            .moves
            .iter_mut()
            .zip(terms)
            .fold(false, |any, (step, term)| any | step.follow_exactly(term, features));
        self.standing = if inexact { self.try_moves()? } else { standing };
        let trial =
            if self.sweeper.objective.is_coupled() { &mut self.sweeper.scores } else { &mut self.trial };
        std::mem::swap(&mut self.scores, trial);
        self.require_finite()?;
        if self.constants == Constants::default() {
            return Ok(());
        }
        if !self.constants.learned.is_empty() {
            improve_learned(&mut self.sweeper.whole, &self.scores, &mut self.constants)?;
        }
        self.sweeper.objective.refresh_statistics(
            &self.data.rows,
            &self.scores,
            &mut self.constants,
            self.sweeper.cluster,
        )?;
        self.stand()
    }

    /// For each output, the mean magnitude of the gradient (0) or of the curvature (1).
    fn means(&self, which: usize) -> Vec<f64> {
        self.standing.magnitudes.iter().map(|sums| sums[which] / self.data.place.total_weight).collect()
    }
}

impl Standing {
    fn is_finite(&self) -> bool {
        self.loss_magnitude.is_finite() && self.magnitudes.as_flattened().iter().all(|sum| sum.is_finite())
    }
}
