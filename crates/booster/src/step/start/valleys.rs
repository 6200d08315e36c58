//! Learned constants that do much what the starting score does, as the slope on a column of years does.
//!
//! The loss then has a narrow valley. Moving the score and the constant in turn would creep along it, and stop far short.

use lossmith_base::{Error, Result};
use lossmith_objective::{Order, Section};

use super::MOST_PASSES;
use super::constant::ConstantFit;
use crate::batch::copy_of;
use crate::step::learned::replaceable;
use crate::step::minimise::{Bracket, Tolerance};
use crate::tuning;

/// The most steps that are tried in search of one that raises the loss clearly.
const MOST_STEPS: usize = 16;

/// A step of one constant, and the steps of the scores that make up for it.
pub(super) struct Valley {
    place: usize,
    step: f64,
    shifts: Vec<f64>,
}

impl ConstantFit<'_, '_> {
    /// Moves each constant a little, and keeps the move if the scores can undo most of its cost. They must be at their best.
    pub fn valleys(&mut self, sections: &[Section], precision: f64, scale: f64) -> Result<Vec<Valley>> {
        let (objective, mut valleys) = (self.evaluator.objective, Vec::new());
        let (point, learned) = (self.point.clone(), self.constants.learned.clone());
        let places = replaceable(objective);
        if places.is_empty() {
            return Ok(valleys);
        }
        let here = self.value()?;
        for place in places {
            let (mut step, mut rise) = (1e-4 * learned[place].abs().max(1.0), 0.0);
            for _ in 0..MOST_STEPS {
                self.constants.learned[place] = learned[place] + step;
                rise = (self.value()? - here) / scale;
                if (0.01..1.0).contains(&rise) {
                    break;
                }
                step *= if rise < 0.01 { (0.1 / rise.abs()).sqrt().clamp(2.0, 30.0) } else { 0.2 };
            }
            let is_followed = (0.01..1.0).contains(&rise) && self.settle_scores(sections, precision)?;
            if is_followed && (self.value()? - here) / scale < 0.5 * rise {
                let shifts = self.point.iter().zip(&point).map(|(now, before)| now - before).collect();
                valleys.push(Valley { place, step, shifts });
            }
            self.constants.learned[place] = learned[place];
            self.set_all(&point);
        }
        Ok(valleys)
    }

    /// Moves each score to its best. Returns false if one has none.
    fn settle_scores(&mut self, sections: &[Section], precision: f64) -> Result<bool> {
        for (output, section) in sections.iter().enumerate() {
            match self.refine_output(section, output, precision) {
                Err(Error::NoMinimum { .. }) => return Ok(false),
                found => found?,
            };
        }
        Ok(true)
    }

    fn value(&mut self) -> Result<f64> {
        self.evaluator.total_loss(&self.constants, copy_of(&self.scores, self.evaluator.rows.len()))
    }

    /// Goes to the first minimum along a valley, and returns how far the loss fell. The table has this `weight`.
    pub fn follow(&mut self, valley: &Valley, weight: f64, scale: f64) -> Result<f64> {
        let (point, from) = (self.point.clone(), self.constants.learned[valley.place]);
        let mut go = |length: f64| -> Result<(f64, f64)> {
            let moved = point.iter().zip(&valley.shifts).map(|(at, shift)| at + length * shift);
            self.set_all(&moved.collect::<Vec<f64>>());
            self.constants.learned[valley.place] = from + length * valley.step;
            let (loss, sums) = self.sums(Order::Gradient)?;
            let shared =
                self.evaluator.whole.shared_derivatives(&self.scores, &self.constants, Order::Gradient)?;
            let of_scores: f64 = sums.iter().zip(&valley.shifts).map(|(sums, shift)| sums[0] * shift).sum();
            Ok((loss, of_scores + weight * valley.step * shared.gradient[valley.place]))
        };
        let (loss, slope) = go(0.0)?;
        let side = -slope.signum();
        let tolerance = Tolerance { slope: 1e-3 * slope.abs(), relative_width: 1e-3, ..Tolerance::default() };
        let search = Bracket::new(loss, -slope.abs(), 1.0, f64::INFINITY, tolerance)
            .run(MOST_PASSES / 2, |length| go(side * length).map(|(loss, slope)| (loss, side * slope)))?;
        let gain = loss - search.best().value;
        let moves = gain > tuning::LEARNED_GAIN * scale && !search.is_endless();
        go(if moves { side * search.best().at } else { 0.0 })?;
        Ok(if moves { gain } else { 0.0 })
    }
}
