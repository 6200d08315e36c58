//! The search along a round's step for the first minimum of the true, penalised loss.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use lossmith_objective::{Constants, Order};
use serde::{Deserialize, Serialize};

use super::corner::Rounding;
use super::moves::Move;
use super::sweep::{Block, Sweeper};
use crate::error::Result;
use crate::learner::WAYS;
use crate::simd::first_eight;
use crate::threads::BLOCK;

const MOST_PASSES: usize = 10;
/// A slope this small, against the one at the start, marks the minimum.
const LEVEL: f64 = 0.1;
/// The search ends when the cells that are still open hold less than this share of the gain.
const NEGLIGIBLE: f64 = 0.03;
/// The share of a search's gain that a common length must achieve for searches to pause.
const GOOD_ENOUGH: f64 = 0.88;
const LONGEST_PAUSE: usize = 16;

/// What past searches found, so that the next one starts there or need not be made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Habit {
    /// The typical best length, as a multiple of the proposed step.
    pub length: f64,
    /// Rounds that are left without a search, and how many there were.
    pub rest: usize,
    pause: usize,
}

impl Habit {
    pub const NEW: Self = Self { length: 1.0, rest: 0, pause: 0 };

    fn learn(&mut self, cells: &[Bracket]) {
        let sum =
            |term: &dyn Fn(f64) -> f64| cells.iter().map(|cell| cell.gain * term(cell.result())).sum::<f64>();
        // On a parabola whose minimum is at `best`, a step of `length` gains `2·length - length²/best`.
        let habitual =
            sum(&|best| 2.0 * self.length - self.length * self.length / best.max(0.05 * self.length));
        let (searched, moved) = (sum(&|best| best), sum(&|best| f64::from(best > 0.0)));
        self.pause =
            if habitual > GOOD_ENOUGH * searched { (2 * self.pause).clamp(1, LONGEST_PAUSE) } else { 0 };
        self.rest = self.pause;
        if moved > 0.0 {
            self.length = searched / moved;
        }
    }
}

/// One cell's search. Lengths are multiples of the proposed step, and slopes are scaled to be -1 at length 0.
#[derive(Clone, Copy, Debug)]
struct Bracket {
    gain: f64,
    penalty: f64,
    longest: f64,
    /// A length and its slope, short of the minimum and past it. A wall has an infinite slope.
    low: (f64, f64),
    high: Option<(f64, f64)>,
    trial: f64,
    done: bool,
}

impl Bracket {
    fn new([slope, penalty]: [f64; 2], first: f64, longest: f64) -> Self {
        let (gain, done) = ((-slope).max(0.0), slope >= 0.0);
        Self {
            gain,
            penalty,
            longest,
            low: (0.0, -1.0),
            high: None,
            trial: if done { 0.0 } else { first.min(longest) },
            done,
        }
    }

    /// Takes the loss's slope at `trial`, which is not finite beyond a wall, and picks the next trial.
    fn see(&mut self, slope: f64) {
        let (at, last) = (self.trial, self.low);
        let slope = if slope.is_finite() { (slope + self.penalty * at) / self.gain } else { f64::INFINITY };
        let was_past = self.high.is_some();
        if slope < 0.0 {
            self.low = (at, slope);
        } else {
            self.high = Some((at, slope));
        }
        let (low, low_slope) = self.low;
        self.trial = match self.high {
            _ if slope.abs() <= LEVEL => {
                (at / (1.0 + slope)).clamp(low, self.high.map_or(f64::INFINITY, |high| high.0))
            }
            None if slope > last.1 => (at - slope * (at - last.0) / (slope - last.1)).min(4.0 * at),
            None => 4.0 * at,
            // Twice past the minimum with nothing short of it: it is very near 0, or on a kink there.
            Some((high, _)) if low == 0.0 && was_past => high / 8.0,
            Some((high, high_slope)) => {
                low + (high - low) * (low_slope / (low_slope - high_slope)).clamp(0.1, 0.95)
            }
        }
        .min(self.longest);
        self.done = slope.abs() <= LEVEL
            || low >= self.longest
            || self.high.is_some_and(|(high, _)| high - low < 0.2 * high);
    }

    fn result(&self) -> f64 {
        match self.high {
            Some((_, f64::INFINITY)) => self.low.0,
            _ if self.done => self.trial,
            Some(_) if self.low.0 > 0.0 => self.trial,
            _ => self.low.0,
        }
    }
}

/// The scores from which a search sets out.
pub(super) struct Ground<'g, 'a> {
    pub sweeper: &'g mut Sweeper<'a>,
    pub scores: &'g [f64],
    pub weigher: Weigher<'g>,
    pub constants: &'g Constants,
    /// The most that a proposed step may be lengthened.
    pub longest: f64,
}

impl Ground<'_, '_> {
    /// The best length for each leaf of one output, with the other outputs left where they are.
    pub fn search_leaves(&mut self, output: usize, step: &Move, habit: &mut Habit) -> Result<Vec<f64>> {
        let (rows, scores, weigher) = (self.sweeper.rows.len(), self.scores, self.weigher);
        let cell = |(slopes, longest): (&[f64; 2], &f64)| {
            Bracket::new(*slopes, habit.length, longest.min(self.longest))
        };
        let cells = step.slopes.iter().zip(&step.longest).map(cell).collect();
        search(cells, habit, |lengths| {
            let values: Vec<f64> =
                step.proposed.iter().zip(lengths).map(|(step, length)| step * length).collect();
            let fill = |at: usize, range: Range<usize>, out: &mut [f64]| {
                let scores = &scores[at * rows..][range.clone()];
                if at == output { step.add(&values, range, scores, out) } else { out.copy_from_slice(scores) }
            };
            let visit = |block: &Block, sums: &mut [f64]| {
                weigher.add_to_leaves(block, output, &step.leaves.of_rows, sums)
            };
            let sums =
                self.sweeper.sum((Order::Gradient, self.constants), fill, WAYS * values.len(), visit)?;
            Ok(leaf_totals(&sums).zip(&step.proposed).map(|(slope, step)| slope * step).collect())
        })
    }

    /// The best common length for all outputs' steps, for losses whose leaves are not independent.
    pub fn search_whole(&mut self, steps: &[Move], habit: &mut Habit) -> Result<f64> {
        let (rows, scores, weigher) = (self.sweeper.rows.len(), self.scores, self.weigher);
        let slopes = steps
            .iter()
            .flat_map(|step| &step.slopes)
            .fold([0.0; 2], |sum, cell| [sum[0] + cell[0], sum[1] + cell[1]]);
        let lengths = search(vec![Bracket::new(slopes, habit.length, self.longest)], habit, |lengths| {
            let values: Vec<Vec<f64>> = steps
                .iter()
                .map(|step| step.proposed.iter().map(|step| step * lengths[0]).collect())
                .collect();
            let fill = |at: usize, range: Range<usize>, out: &mut [f64]| {
                steps[at].add(&values[at], range.clone(), &scores[at * rows..][range], out);
            };
            let visit = |block: &Block, sums: &mut [f64]| {
                let changes = &mut [0.0; BLOCK][..block.rows.len()];
                for (output, step) in steps.iter().enumerate() {
                    step.add(&step.proposed, block.rows.clone(), &[0.0; BLOCK][..changes.len()], changes);
                    sums[0] += weigher.along(block, output, changes);
                }
            };
            self.sweeper.sum((Order::Gradient, self.constants), fill, 1, visit)
        })?;
        Ok(lengths[0])
    }

    /// A step that is stopped after `length` may have met a kink that all rows share, such as that of
    /// `abs(mean(f - y))`. The shortest blend of the gradients on its two sides runs along the kink, so the leaves
    /// are turned to follow that. Returns whether they were.
    pub fn turn_along_kink(&mut self, steps: &mut [Move], length: f64) -> Result<bool> {
        let (rows, scores, weigher) = (self.sweeper.rows.len(), self.scores, self.weigher);
        let beyond = 1.3 * length + 1e-3;
        let values: Vec<Vec<f64>> =
            steps.iter().map(|step| step.proposed.iter().map(|step| step * beyond).collect()).collect();
        let most = values.iter().map(Vec::len).max().unwrap_or(0);
        let fill = |at: usize, range: Range<usize>, out: &mut [f64]| {
            steps[at].add(&values[at], range.clone(), &scores[at * rows..][range], out)
        };
        let visit = |block: &Block, sums: &mut [f64]| {
            for (output, (step, sums)) in steps.iter().zip(sums.chunks_mut(WAYS * most)).enumerate() {
                weigher.add_to_leaves(block, output, &step.leaves.of_rows, sums);
            }
        };
        let after =
            self.sweeper.sum((Order::Gradient, self.constants), fill, WAYS * most * steps.len(), visit)?;
        let after: Vec<f64> = leaf_totals(&after).collect();
        let leaves =
            || steps.iter().zip(after.chunks(most)).flat_map(|(step, after)| step.gradients().zip(after));
        let dot = |term: fn(f64, f64) -> f64| {
            leaves().map(|((before, softness), after)| -softness * term(before, after - before)).sum::<f64>()
        };
        let (whole, along, jump) =
            (dot(|before, _| before * before), dot(|before, jump| before * jump), dot(|_, jump| jump * jump));
        let share = -along / jump;
        if !(share > 0.0 && share < 1.0 && whole + share * along > 1e-6 * whole) {
            return Ok(false);
        }
        for (step, after) in steps.iter_mut().zip(after.chunks(most)) {
            let blended: Vec<f64> = step
                .gradients()
                .zip(after)
                .map(|((before, _), after)| before + share * (after - before))
                .collect();
            step.redirect(blended);
        }
        Ok(true)
    }
}

/// How each row's slope counts in a search.
#[derive(Clone, Copy)]
pub(super) struct Weigher<'g> {
    /// The weights of this round.
    pub weights: Option<&'g [f64]>,
    pub rounding: Option<Rounding<'g>>,
}

impl Weigher<'_> {
    /// Lends `work` each row's gradient times its weight, or NaN where its loss is not finite, even if it is out of
    /// this round. They come eight rows at a time, with the first one's place in the block.
    #[inline(always)]
    fn slopes<S: Simd>(&self, simd: S, block: &Block, output: usize, mut work: impl FnMut(usize, &[f64])) {
        let (values, gradients) = (block.value(), block.gradient(output));
        for at in (0..values.len()).step_by(8) {
            let (value, mut gradient) =
                (first_eight(simd, &values[at..]), first_eight(simd, &gradients[at..]));
            if let Some(rounding) = self.rounding {
                gradient = rounding.apply(simd, block.rows.start + at, value, gradient);
            }
            let mut slopes = gradient + value * 0.0;
            if let Some(weights) = self.weights {
                slopes *= first_eight(simd, &weights[block.rows.start + at..]);
            }
            match values.len() - at {
                8.. => work(at, slopes.as_slice()),
                rest => work(at, &slopes.as_slice()[..rest]),
            }
        }
    }

    /// Adds the slopes to their leaves. Each has [`WAYS`] sums.
    fn add_to_leaves(&self, block: &Block, output: usize, leaves: &[u16], sums: &mut [f64]) {
        let (leaves, sums) = (&leaves[block.rows.clone()], sums.as_chunks_mut::<WAYS>().0);
        dispatch!(crate::simd::level(), simd => self.slopes(simd, block, output, #[inline(always)] |at, slopes| {
            for (way, (slope, &leaf)) in slopes.iter().zip(&leaves[at..at + slopes.len()]).enumerate() {
                sums[usize::from(leaf)][way % WAYS] += slope;
            }
        }));
    }

    /// The sum of the slopes, each times its row's change.
    fn along(&self, block: &Block, output: usize, changes: &[f64]) -> f64 {
        dispatch!(crate::simd::level(), simd => {
            let mut sums = [0.0; 8];
            self.slopes(simd, block, output, #[inline(always)] |at, slopes| {
                for ((sum, slope), change) in sums.iter_mut().zip(slopes).zip(&changes[at..at + slopes.len()]) {
                    *sum += slope * change;
                }
            });
            sums.iter().sum()
        })
    }
}

fn leaf_totals(sums: &[f64]) -> impl Iterator<Item = f64> {
    sums.chunks(WAYS).map(|ways| ways.iter().sum())
}

/// Searches all cells in step, with one pass over the rows for each call of `slopes_at`.
fn search(
    mut cells: Vec<Bracket>,
    habit: &mut Habit,
    mut slopes_at: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let gain: f64 = cells.iter().map(|cell| cell.gain).sum();
    for pass in 0..MOST_PASSES {
        let open = cells.iter().filter(|cell| !cell.done);
        let nowhere_yet = pass < 3 && open.clone().any(|cell| cell.low.0 == 0.0);
        if !nowhere_yet && open.map(|cell| cell.gain).sum::<f64>() <= NEGLIGIBLE * gain {
            break;
        }
        let slopes = slopes_at(&cells.iter().map(|cell| cell.trial).collect::<Vec<_>>())?;
        cells.iter_mut().zip(slopes).filter(|(cell, _)| !cell.done).for_each(|(cell, slope)| cell.see(slope));
    }
    habit.learn(&cells);
    Ok(cells.iter().map(Bracket::result).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_length(slope: impl Fn(f64) -> f64) -> f64 {
        let cells = vec![Bracket::new([-1.0, 0.0], 1.0, f64::INFINITY)];
        search(cells, &mut { Habit::NEW }, |lengths| Ok(vec![slope(lengths[0])])).unwrap()[0]
    }

    #[test]
    fn finds_minima_near_and_far() {
        for best in [1e-3, 0.3, 1.0, 7.0, 900.0] {
            assert!((best_length(|at| at / best - 1.0) / best - 1.0).abs() < 0.11, "parabola at {best}");
        }
        assert!((best_length(|at| if at < 3.0 { -1.0 } else { 1.0 }) / 3.0 - 1.0).abs() < 0.2);
    }

    #[test]
    fn stays_on_a_kink_and_short_of_a_wall() {
        assert_eq!(best_length(|_| 0.8), 0.0);
        assert!((0.1..0.4).contains(&best_length(|at| if at < 0.4 { -1.0 } else { f64::NAN })));
    }
}
