//! A round's terms as the learner fits them, and how far each should be followed.

use rayon::prelude::*;

use super::Descent;
use crate::data::{Aligned, Schema};
use crate::error::{Error, Result};
use crate::learner::{Learner, Slopes};
use crate::model::Term;
use crate::random::Key;
use crate::step::FEW_OUTPUTS;
use crate::step::corner::Rounding;
use crate::step::moves::Move;
use crate::step::penalties::Role;
use crate::step::search::{Ground, Habit, Weigher};
use crate::tree::Penalty;

/// The longest step of a spread, in bending lengths. Where residuals vanish, its search would go on for ever.
const SPREAD_REACH: f64 = 2.0;

impl Descent<'_> {
    /// The weights with the rows that are out of this round set to 0.
    pub(super) fn subsample(&self, round: usize) -> Option<Vec<f64>> {
        let (share, place, key) =
            (self.params.subsample, &self.data.place, Key(!self.params.random_state).with(round as u64));
        let weight = |row: usize| {
            self.data.rows.weight(row) * f64::from(key.with(place.number_of(row) as u64).uniform() < share)
        };
        (share < 1.0).then(|| (0..place.rows).into_par_iter().with_min_len(4096).map(weight).collect())
    }

    pub(super) fn propose(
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
                even: self.pace.corner.width > 0.0,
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
            step.limit(if self.roles[output] == Role::Spread {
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
    pub(super) fn lengths_to_go(&mut self, weights: Option<&[f64]>, insist: bool) -> Result<Vec<Vec<f64>>> {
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
        let coupled = self.sweeper.objective.is_coupled();
        let separate = (!coupled || (self.couples_gently && !insist))
            && !several_classes
            && self.moves.len() <= FEW_OUTPUTS;
        let mut ground = Ground {
            sweeper: &mut self.sweeper,
            scores: &self.scores,
            weigher: Weigher {
                weights,
                rounding: Rounding::new(self.rule.floor(), self.pace.corner.width).filter(|_| !insist),
            },
            constants: &self.constants,
            longest: self.longest,
        };
        if separate && self.moves.iter().all(Move::has_leaves) {
            let all_rest = self.pace.habits.iter().all(|habit| habit.rest > 0);
            let search = |(output, (step, habit)): (usize, (&Move, &mut Habit))| {
                if rests(habit) {
                    Ok(common(step, habit.length))
                } else {
                    ground.search_leaves(output, step, habit)
                }
            };
            let lengths: Vec<_> = self
                .moves
                .iter()
                .zip(&mut self.pace.habits)
                .enumerate()
                .map(search)
                .collect::<Result<_>>()?;
            if !coupled || all_rest {
                return Ok(lengths);
            }
            // Each leaf was searched as if the others did not matter, so their steps are searched again as one.
            self.moves.iter_mut().zip(&lengths).for_each(|(step, lengths)| step.lengthen(lengths));
            let length = ground.search_whole(&self.moves, &mut { Habit::NEW })?;
            return Ok(self.moves.iter().map(|step| common(step, length)).collect());
        }
        let habit = &mut self.pace.habits[0];
        let expected = habit.length;
        let mut length = if rests(habit) { expected } else { ground.search_whole(&self.moves, habit)? };
        if coupled && length < 0.3 * expected.max(1.0) && self.moves.iter().all(Move::has_leaves) {
            // A step is also short where each row has a kink of its own. A turn then gains little, and is undone.
            let fall = |steps: &[Move]| {
                -steps.iter().flat_map(|step| &step.slopes).map(|[slope, _]| slope).sum::<f64>()
            };
            let (gain, straight) =
                (length * fall(&self.moves), self.moves.iter().map(Move::course).collect::<Vec<_>>());
            if ground.turn_along_kink(&mut self.moves, length)? {
                let mut fresh = Habit::NEW;
                let turned = ground.search_whole(&self.moves, &mut fresh)?;
                if insist || turned * fall(&self.moves) >= 2.0 * gain {
                    (length, *habit) = (turned, fresh);
                    habit.rest = 0;
                } else {
                    self.moves.iter_mut().zip(straight).for_each(|(step, course)| step.return_to(course));
                }
            }
        }
        Ok(self.moves.iter().map(|step| common(step, length)).collect())
    }
}
