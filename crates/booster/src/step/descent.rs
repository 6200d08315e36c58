//! The training scores, and how one round moves them.

use std::ops::Range;

use lossmith_objective::{Constants, Order};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::FEW_OUTPUTS;
use super::corner::Corner;
use super::curvature::{Curvature, Scales};
use super::domain::Edge;
use super::learned::improve_learned;
use super::moves::Move;
use super::penalties::{DefaultPenalty, SPREAD_ROWS};
use super::search::{Ground, Habit, Weigher};
use super::survey::Survey;
use super::sweep::{Block, Sweeper};
use crate::data::{Aligned, Prepared, Schema};
use crate::error::{Error, Result};
use crate::learner::{Learner, Slopes};
use crate::memory::Slab;
use crate::model::{Bounds, Term};
use crate::params::{Params, Step};
use crate::random::Key;
use crate::simd::{prefetch_all, weighted_sum};
use crate::threads::{BLOCK, by_span, span_len};
use crate::tree::{Constraints, Penalty};

/// How often a step that raises the loss is cut to a quarter, before it is dropped.
const RETREATS: i32 = 8;

/// Past this many scores a pass streams from memory, and asks for each block while it works on the last.
const CACHED_SCORES: usize = 1 << 16;

/// The longest step of a spread, in bending lengths. Where residuals vanish, its search would go on for ever.
const SPREAD_REACH: f64 = 2.0;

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
    /// The scores being tried. They replace `scores` only if the loss did not rise.
    trial: Slab<f64>,
    gradient: Slab<f32>,
    curvature: Slab<f32>,
    rule: Curvature,
    lengths: Vec<f64>,
    edges: Vec<[Edge; 2]>,
    spreads: Vec<bool>,
    units: Vec<[f64; 2]>,
    standing: Standing,
    /// Empty under XGBoost's rule, whose defaults are 1.
    penalties: Vec<DefaultPenalty>,
    searches: bool,
    conservative: bool,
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
        let searches = params.step == Step::Auto && !survey.quadratic;
        let mut descent = Self {
            conservative: sweeper.objective.is_conservative(),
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
            trial: Slab::zeroed(len),
            gradient: Slab::zeroed(len),
            curvature: Slab::zeroed(len),
            rule: match params.step {
                Step::Gradient => Curvature::Unit,
                _ if searches => Curvature::Safe(survey.floor),
                _ => Curvature::Exact,
            },
            lengths: survey.lengths,
            edges: survey.edges,
            spreads: survey.spreads,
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
                    data,
                    survey.classifies.then_some(curvature),
                    if descent.spreads.contains(&true) {
                        SPREAD_ROWS[usize::from(!descent.spreads[output])]
                    } else {
                        0.0
                    },
                )
            };
            descent.penalties =
                descent.means(1).into_iter().enumerate().map(penalty).collect::<Result<_>>()?;
        }
        Ok(descent)
    }

    /// Keeps a step within the span of the scores and the rows' minima, which matters where a loss repeats. Keeps
    /// training on the near side of a pole, or no further beyond it than it starts.
    fn set_limits(&mut self) -> Result<()> {
        let Some(minima) = self.rule.floor().map(|floor| floor.extremes.furthest) else { return Ok(()) };
        let [low, high] = self.score_range(0)?;
        self.furthest = 2.0 * (high.max(minima[1]) + minima[0].max(-low)) + 8.0 * self.lengths[0];
        let walls =
            self.edges[0].map(|edge| if let Edge::Pole { wall, .. } = edge { Some(wall) } else { None });
        if walls != [None; 2] {
            self.sweeper.walls = Some([
                walls[0].unwrap_or(f64::NEG_INFINITY).min(low),
                walls[1].unwrap_or(f64::INFINITY).max(high),
            ]);
        }
        Ok(())
    }

    fn score_range(&self, output: usize) -> Result<[f64; 2]> {
        let scores = &self.scores[output * self.data.place.rows..][..self.data.place.rows];
        let mut furthest = scores
            .iter()
            .fold([f64::NEG_INFINITY; 2], |[low, high], score| [low.max(-score), high.max(*score)]);
        self.data.place.cluster.max(&mut furthest)?;
        Ok([-furthest[0], furthest[1]])
    }

    /// For each output, the range that the model as it now stands keeps new rows' scores in.
    pub fn bounds(&self) -> Result<Vec<Bounds>> {
        let bound = |output: usize, side: usize| match self.edges[output][side] {
            Edge::Open => Ok([f64::NEG_INFINITY, f64::INFINITY][side]),
            Edge::Bound(bound) | Edge::Pole { bound, .. } => Ok(bound),
            Edge::Furthest => self.score_range(output).map(|range| range[side]),
        };
        (0..self.edges.len()).map(|output| Ok(Bounds(bound(output, 0)?, bound(output, 1)?))).collect()
    }

    /// Picks units in which the gradients and curvatures at the start are near 1, so that single precision holds
    /// them whatever the loss's own scale.
    fn choose_units(&mut self) -> Result<()> {
        let (rows, outputs, scores) = (self.data.place.rows, self.moves.len(), &self.scores);
        let fill = |output: usize, range: Range<usize>, out: &mut [f64]| {
            out.copy_from_slice(&scores[output * rows..][range])
        };
        let visit = |block: &Block, sums: &mut [f64]| {
            for (output, sums) in sums.chunks_mut(2).enumerate() {
                sums[0] += weighted_sum(block.gradient(output), block.weights, f64::abs);
                sums[1] += weighted_sum(block.hessian(output), block.weights, f64::abs);
            }
        };
        let sums = self.sweeper.sum((Order::Hessian, &self.constants), fill, 2 * outputs, visit)?;
        for (output, sums) in sums.chunks(2).enumerate() {
            let [gradient, hessian] = [sums[0], sums[1]].map(|sum| sum / self.data.place.total_weight);
            let curvature = match self.rule {
                Curvature::Exact => hessian,
                Curvature::Unit => 1.0,
                Curvature::Safe(_) => gradient / self.lengths[output],
            };
            self.pace.gradients[output] = gradient;
            self.units[output] = [gradient, curvature].map(|mean| match self.params.step {
                _ if !mean.is_normal() => 1.0,
                Step::Auto => mean,
                // XGBoost's rule compares sums with whole numbers, which only a power of two leaves exact.
                _ => mean.log2().round().exp2(),
            });
        }
        Ok(())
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

    fn propose(
        &mut self,
        round: usize,
        learner: &dyn Learner,
        schema: &Schema,
        features: &[Aligned],
        weights: Option<&[f64]>,
    ) -> Result<Vec<Term>> {
        let (place, rows) = (&self.data.place, self.data.place.rows);
        // With enough outputs, each thread takes whole trees. Workers must make their exchanges in one order.
        let side_by_side = place.cluster.is_local() && self.moves.len() >= 2 * rayon::current_num_threads();
        let curvatures = self.means(1);
        let fit = |(output, step): (usize, &mut Move)| {
            let ([gradient_unit, curvature_unit], magnitudes) =
                (self.units[output], self.standing.magnitudes[output]);
            let default =
                self.penalties.get(output).map_or([1.0; 2], |penalty| penalty.at(curvatures[output]));
            let slopes = Slopes {
                round,
                output,
                schema,
                features,
                gradient: &self.gradient[output * rows..][..rows],
                curvature: &self.curvature[output * rows..][..rows],
                weights,
                penalty: Penalty::new(self.params, default).scaled(1.0 / gradient_unit, 1.0 / curvature_unit),
                step_unit: gradient_unit / curvature_unit,
                table_weights: self.data.rows.weights.as_deref(),
                gradient_unit,
                gradient_magnitude: magnitudes[0] / gradient_unit,
                curvature_magnitude: magnitudes[1] / curvature_unit,
                place,
                parallel: !side_by_side,
            };
            step.leaves.sums.clear();
            let term = learner.fit_with_leaves(&slopes, &mut step.leaves)?;
            if !step.has_leaves() {
                term.check(schema)
                    .map_err(|problem| Error::Data(format!("the learner gave a faulty term: {problem}")))?;
            }
            step.propose(&term, &slopes)?;
            step.limit(if self.spreads[output] {
                SPREAD_REACH * self.lengths[output]
            } else {
                self.furthest
            });
            Ok(term)
        };
        if side_by_side {
            self.moves.par_iter_mut().enumerate().with_max_len(1).map(fit).collect()
        } else {
            self.moves.iter_mut().enumerate().map(fit).collect()
        }
    }

    /// The length of each cell's step: searched, unless the last searches show that a common one will do.
    fn lengths_to_go(&mut self, weights: Option<&[f64]>, insist: bool) -> Result<Vec<Vec<f64>>> {
        let common = |step: &Move, length: f64| vec![length; step.proposed.len()];
        if !self.searches {
            return Ok(self.moves.iter().map(|step| common(step, 1.0)).collect());
        }
        let rests = |habit: &mut Habit| {
            let rests = habit.rest > 0 && !insist;
            habit.rest -= usize::from(rests);
            rests
        };
        let several_classes = self.moves.len() > 1 && self.longest == 1.0;
        let separate =
            !self.sweeper.objective.is_coupled() && !several_classes && self.moves.len() <= FEW_OUTPUTS;
        let mut ground = Ground {
            sweeper: &mut self.sweeper,
            scores: &self.scores,
            weigher: Weigher {
                weights,
                floor: self.rule.floor(),
                width: if insist { 0.0 } else { self.pace.corner.width },
            },
            constants: &self.constants,
            longest: self.longest,
        };
        if separate && self.moves.iter().all(Move::has_leaves) {
            let search = |(output, (step, habit)): (usize, (&Move, &mut Habit))| {
                if rests(habit) {
                    Ok(common(step, habit.length))
                } else {
                    ground.search_leaves(output, step, habit)
                }
            };
            return self.moves.iter().zip(&mut self.pace.habits).enumerate().map(search).collect();
        }
        let habit = &mut self.pace.habits[0];
        let expected = habit.length;
        let mut length = if rests(habit) { expected } else { ground.search_whole(&self.moves, habit)? };
        let coupled = ground.sweeper.objective.is_coupled();
        if coupled
            && length < 0.3 * expected.max(1.0)
            && self.moves.iter().all(Move::has_leaves)
            && ground.turn_along_kink(&mut self.moves, length)?
        {
            *habit = Habit::NEW;
            length = ground.search_whole(&self.moves, habit)?;
            habit.rest = 0;
        }
        Ok(self.moves.iter().map(|step| common(step, length)).collect())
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
        std::mem::swap(&mut self.scores, &mut self.trial);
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

    /// Takes the loss and the gradients at the current scores.
    fn stand(&mut self) -> Result<()> {
        self.standing = self.evaluate(false, true)?;
        self.require_finite()
    }

    fn require_finite(&mut self) -> Result<()> {
        if self.standing.is_finite() {
            return Ok(());
        }
        let advice = if self.params.step == Step::Auto {
            ""
        } else {
            ". The step `auto` keeps scores where the loss is finite"
        };
        Err(match self.sweeper.first_failure(&self.scores, &self.constants)? {
            Some((row, problem)) => self.data.source.error(row, format!("{problem}{advice}")),
            None => Error::Data(format!("the training loss is not finite{advice}")),
        })
    }

    /// One pass that writes the trial scores, with the moves or without, and if asked the gradients there.
    fn evaluate(&mut self, moved: bool, with_slopes: bool) -> Result<Standing> {
        type State<'s> = ((Vec<&'s mut [f64]>, Vec<&'s mut [f32]>), Vec<&'s mut [f32]>);
        let (rows, outputs) = (self.data.place.rows, if with_slopes { self.moves.len() } else { 0 });
        let scales = |output: usize| Scales {
            length: self.lengths[output],
            reach: self.pace.reaches[output].max(self.pace.corner.width),
            width: self.pace.corner.width,
            least_slope: self.sweeper.objective.is_coupled().into(),
            gradient: self.pace.gradients[output],
            units: self.units[output],
        };
        let scales: Vec<Scales> = (0..outputs).map(scales).collect();
        let (span, streams) = (span_len(rows), self.scores.len() > CACHED_SCORES);
        let within = |range: &Range<usize>| range.start % span..range.start % span + range.len();
        let fill = |((trial, _), _): &mut State, output: usize, range: Range<usize>, out: &mut [f64]| {
            let (step, scores) = (&self.moves[output], &self.scores[output * rows..][range.clone()]);
            if moved {
                step.add(&step.values, range.clone(), scores, out);
                trial[output][within(&range)].copy_from_slice(out);
                if streams {
                    prefetch_all(next_block(&self.scores, output * rows + range.end));
                    prefetch_all(next_block(trial[output], within(&range).end));
                }
            } else {
                out.copy_from_slice(scores);
            }
        };
        let visit = |((_, gradient), curvature): &mut State, block: &Block, sums: &mut [f64]| {
            fearless_simd::dispatch!(crate::simd::level(), _simd => add_losses(block, sums));
            for (output, (scales, sums)) in scales.iter().zip(sums[2..].chunks_mut(2)).enumerate() {
                if streams {
                    prefetch_all(next_block(&self.data.rows.labels[0], block.rows.end));
                    prefetch_all(next_block(gradient[output], within(&block.rows).end));
                    prefetch_all(next_block(curvature[output], within(&block.rows).end));
                }
                let out =
                    [&mut gradient[output][within(&block.rows)], &mut curvature[output][within(&block.rows)]];
                let magnitudes = self.rule.store(block, output, scales, out);
                (sums[0], sums[1]) = (sums[0] + magnitudes[0], sums[1] + magnitudes[1]);
            }
        };
        let order = match self.rule {
            _ if !with_slopes => Order::Value,
            Curvature::Unit => Order::Gradient,
            _ => Order::Hessian,
        };
        let states = by_span(&mut self.trial, rows)
            .into_iter()
            .zip(by_span(&mut self.gradient, rows))
            .zip(by_span(&mut self.curvature, rows));
        let sums =
            self.sweeper.sweep((order, &self.constants), states.collect(), fill, 2 + 2 * outputs, visit)?;
        Ok(Standing { loss: sums[0], loss_magnitude: sums[1], magnitudes: sums[2..].as_chunks().0.to_vec() })
    }

    /// For each output, the mean magnitude of the gradient (0) or of the curvature (1).
    fn means(&self, which: usize) -> Vec<f64> {
        self.standing.magnitudes.iter().map(|sums| sums[which] / self.data.place.total_weight).collect()
    }

    /// The weights with the rows that are out of this round set to 0.
    fn subsample(&self, round: usize) -> Option<Vec<f64>> {
        let (share, place, key) =
            (self.params.subsample, &self.data.place, Key(!self.params.random_state).with(round as u64));
        let weight = |row: usize| {
            self.data.rows.weight(row) * f64::from(key.with(place.number_of(row) as u64).uniform() < share)
        };
        (share < 1.0).then(|| (0..place.rows).into_par_iter().with_min_len(4096).map(weight).collect())
    }
}

fn next_block<T>(values: &[T], start: usize) -> &[T] {
    &values[start..values.len().min(start + BLOCK)]
}

#[inline(always)]
fn add_losses(block: &Block, sums: &mut [f64]) {
    sums[0] += weighted_sum(block.value(), block.weights, |value| value);
    sums[1] += weighted_sum(block.value(), block.weights, f64::abs);
}

impl Standing {
    fn is_finite(&self) -> bool {
        self.loss_magnitude.is_finite() && self.magnitudes.as_flattened().iter().all(|sum| sum.is_finite())
    }
}
