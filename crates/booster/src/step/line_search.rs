//! The searches along a round's step for the first minimum of the smoothed, penalised loss.

use std::ops::Range;

use fearless_simd::dispatch;
use lossmith_base::Result;
use lossmith_base::threads::{BLOCK, add_in_order};
use lossmith_objective::{CurveEvaluator, Order};
use lossmith_trees::WAYS;
use serde::{Deserialize, Serialize};

use super::direction::{Cell, Direction};
use super::minimise::{Bracket, Line, Tolerance, conjugate_gradients};
use super::smoothing::Smoothing;
use super::state::{State, stepped_scores};
use super::surrogate::{Stretch, Surrogate};
use crate::batch::{Block, sum_curves};
use crate::tuning;

/// The most passes along one direction of a joint search, and the most directions.
const MOST_PASSES: usize = 10;
const MOST_DIRECTIONS: usize = 5;

/// What past searches found, so that the next one starts there or need not be made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WarmStart {
    /// The typical best length, as a multiple of the proposed step.
    pub length: f64,
    /// Rounds that are left without a search, and how many there were.
    rest: usize,
    pause: usize,
}

impl WarmStart {
    pub const NEW: Self = Self { length: 1.0, rest: 0, pause: 0 };

    /// Counts a round, and says whether it goes without a search.
    pub fn rests(&mut self) -> bool {
        let rests = self.rest > 0;
        self.rest -= usize::from(rests);
        rests
    }

    /// Takes in each cell's slope and best length. Searches pause for as long as one length would have done.
    pub fn learn(&mut self, found: impl Iterator<Item = (f64, f64)> + Clone) {
        let sum =
            |term: &dyn Fn(f64) -> f64| found.clone().map(|(slope, best)| -slope * term(best)).sum::<f64>();
        // On a parabola whose minimum is at `best`, a step of `length` gains `2·length - length²/best`.
        let common =
            sum(&|best| 2.0 * self.length - self.length * self.length / best.max(0.05 * self.length));
        let (searched, moved) = (sum(&|best| best), sum(&|best| f64::from(best > 0.0)));
        self.pause = if common > tuning::GOOD_ENOUGH * searched {
            (2 * self.pause).clamp(1, tuning::LONGEST_PAUSE)
        } else {
            0
        };
        self.rest = self.pause;
        if moved > 0.0 {
            self.length = (searched / moved).max(0.01);
        }
    }
}

fn bracket(slope: f64, first: f64, longest: f64) -> Bracket {
    let tolerance =
        Tolerance { slope: tuning::SEARCH_LEVEL * slope.abs(), relative_width: 0.2, ..Tolerance::default() };
    Bracket::new(0.0, slope, first, longest, tolerance)
}

/// Whether some searches, which set out with these slopes, have enough left to find.
fn is_worth_a_pass(pass: usize, brackets: &[Bracket], slope: impl Fn(usize) -> f64) -> bool {
    let (open, gain) =
        (|| (0..brackets.len()).filter(|&at| !brackets[at].is_done), |at: usize| -slope(at).min(0.0));
    (pass < 3 && open().any(|at| brackets[at].low.at == 0.0))
        || open().map(gain).sum::<f64>()
            > tuning::SEARCH_OPEN_GAIN * (0..brackets.len()).map(gain).sum::<f64>()
}

/// Where each direction's cells lie in one list of them all.
fn places(directions: &[Direction]) -> Vec<Range<usize>> {
    let mut end = 0;
    let place = |direction: &Direction| {
        end += direction.cells.len();
        end - direction.cells.len()..end
    };
    directions.iter().map(place).collect()
}

fn all_cells(directions: &mut [Direction]) -> impl Iterator<Item = &mut Cell> {
    directions.iter_mut().flat_map(|direction| &mut direction.cells)
}

/// Each cell's slope along its step, from its [`WAYS`] sums of the rows' slopes.
fn along_steps(sums: &[f64], cells: &[Cell]) -> impl Iterator<Item = f64> {
    sums.chunks(WAYS).zip(cells).map(|(ways, cell)| cell.step * ways.iter().sum::<f64>())
}

/// Searches each cell of these outputs on its own, with everything else frozen. The outputs share each pass.
///
/// It goes by the true slopes where a loss has kinks, so that a leaf whose rows tie stays on theirs. Cusps stay smoothed,
/// or each row would be a local minimum.
pub(super) fn search_cells(
    state: &mut State,
    surrogates: &[(usize, Surrogate)],
    weights: Option<&[f64]>,
) -> Result<()> {
    let (objective, shard, places) =
        (state.evaluator.objective, &state.data.shard, places(&state.directions));
    let cells: Vec<Cell> = all_cells(&mut state.directions).map(|cell| *cell).collect();
    let at = state.evaluator.bounded(&state.scores);
    let (frozen, scores, directions) =
        (state.evaluator.whole.frozen(&at, &state.constants)?, &state.scores, &state.directions);
    let slopes_at = |lengths: &dyn Fn(usize) -> f64, smooths_corners: bool| -> Result<Vec<f64>> {
        let steps: Vec<f64> = cells.iter().enumerate().map(|(at, cell)| cell.step * lengths(at)).collect();
        let visit = |evaluators: &mut [CurveEvaluator], rows: Range<usize>, sums: &mut [f64]| {
            let [moved, slopes] = &mut [[0.0; BLOCK]; 2];
            let (moved, slopes) = (&mut moved[..rows.len()], &mut slopes[..rows.len()]);
            for &(output, mut surrogate) in surrogates {
                if !smooths_corners
                    && matches!(surrogate.smoothing, Smoothing::Corner { exponent, .. } if exponent <= 1.0)
                {
                    surrogate.smoothing = Smoothing::None;
                }
                let (direction, own) = (&directions[output], places[output].clone());
                direction.add(
                    &steps[own.clone()],
                    rows.clone(),
                    &scores[output * shard.rows..][rows.clone()],
                    moved,
                );
                let section =
                    surrogate.profile.section.as_ref().expect("only outputs with sections are searched");
                let stretch = Stretch {
                    rows: rows.clone(),
                    curves: frozen.curves(section, rows.clone()),
                    scores: moved,
                };
                dispatch!(lossmith_base::simd::level(), _simd => {
                    surrogate.section_slopes(&stretch, &mut evaluators[output], slopes);
                    direction.add_to_cells(rows.clone(), slopes, weights, &mut sums[WAYS * own.start..WAYS * own.end]);
                });
            }
        };
        let sums = sum_curves((shard.rows, directions.len()), &shard.cluster, WAYS * cells.len(), visit)?;
        Ok(along_steps(&sums, &cells).collect())
    };

    // What a section's slope lacks of the gradient is taken to stay as it is.
    let mut lacking = vec![0.0; cells.len()];
    if objective.is_coupled() || objective.is_hand_written() {
        lacking = cells.iter().zip(slopes_at(&|_| 0.0, true)?).map(|(cell, own)| cell.slope - own).collect();
    }
    let searched = || surrogates.iter().map(|(output, _)| places[*output].clone());
    let mut brackets = vec![bracket(0.0, 0.0, 0.0); cells.len()];
    searched()
        .flatten()
        .for_each(|at| brackets[at] = bracket(cells[at].slope, cells[at].length, cells[at].longest));
    for pass in 0..tuning::SEARCH_PASSES {
        if !searched()
            .any(|own| is_worth_a_pass(pass, &brackets[own.clone()], |at| cells[own.start + at].slope))
        {
            break;
        }
        for (at, slope) in slopes_at(&|at| brackets[at].trial, false)?.into_iter().enumerate() {
            let penalty = cells[at].penalty * brackets[at].trial;
            brackets[at].see(0.0, slope + lacking[at] + penalty);
        }
    }
    for &(output, _) in surrogates {
        let own = state.directions[output].cells.iter_mut().zip(&brackets[places[output].clone()]);
        own.for_each(|(cell, bracket)| cell.length = bracket.estimate());
    }
    Ok(())
}

/// The slope of the penalised loss along each of all outputs' `cells`, when they have these lengths.
fn joint_slopes(
    state: &mut State,
    surrogates: &[Surrogate],
    weights: Option<&[f64]>,
    cells: &[Cell],
    lengths: &[f64],
) -> Result<Vec<f64>> {
    let (directions, places) = (&state.directions, places(&state.directions));
    let steps = |own: &Range<usize>| own.clone().map(|at| cells[at].step * lengths[at]).collect();
    let steps: Vec<Vec<f64>> = places.iter().map(steps).collect();
    let visit = |block: &mut Block, sums: &mut [f64]| {
        for (output, (direction, own)) in directions.iter().zip(&places).enumerate() {
            surrogates[output].apply(block, output);
            let part = block.part(output);
            let slopes = &mut block.derivatives.gradient[part];
            dispatch!(lossmith_base::simd::level(), _simd => {
                slopes.iter_mut().zip(&block.derivatives.value).for_each(|(slope, loss)| *slope += 0.0 * loss);
                direction.add_to_cells(block.rows.clone(), slopes, weights, &mut sums[WAYS * own.start..WAYS * own.end]);
            });
        }
    };
    let fill = stepped_scores(&state.scores, directions, &steps);
    let sums = state.evaluator.sum((Order::Gradient, &state.constants), fill, WAYS * cells.len(), visit)?;
    let penalties = cells.iter().zip(lengths).map(|(cell, length)| cell.penalty * length);
    Ok(along_steps(&sums, cells).zip(penalties).map(|(slope, penalty)| slope + penalty).collect())
}

/// Searches each leaf of a shared tree along its step in all outputs. No row is in two leaves, so they do not interact.
pub(super) fn search_leaves(
    state: &mut State,
    surrogates: &[Surrogate],
    weights: Option<&[f64]>,
    warm_start: &mut WarmStart,
) -> Result<()> {
    let cells: Vec<Cell> = all_cells(&mut state.directions).map(|cell| *cell).collect();
    let leaves = state.directions[0].cells.len();
    let by_leaf = |slopes: &[f64]| add_in_order(leaves, slopes.chunks(leaves));
    let first = by_leaf(&cells.iter().map(|cell| cell.slope).collect::<Vec<_>>());
    let mut brackets: Vec<Bracket> =
        first.iter().zip(&cells).map(|(&slope, cell)| bracket(slope, cell.length, cell.longest)).collect();
    for pass in 0..tuning::SEARCH_PASSES {
        if !is_worth_a_pass(pass, &brackets, |leaf| first[leaf]) {
            break;
        }
        let lengths: Vec<f64> = (0..cells.len()).map(|at| brackets[at % leaves].trial).collect();
        let slopes = by_leaf(&joint_slopes(state, surrogates, weights, &cells, &lengths)?);
        brackets.iter_mut().zip(slopes).for_each(|(bracket, slope)| bracket.see(0.0, slope));
    }
    all_cells(&mut state.directions)
        .zip(brackets.iter().cycle())
        .for_each(|(cell, bracket)| cell.length = bracket.estimate());
    warm_start.learn(first.iter().copied().zip(brackets.iter().map(Bracket::estimate)));
    Ok(())
}

/// Searches all cells of all outputs together, for a loss in which they are not independent. One common length usually
/// does. If that is short, the rows share a stiff direction, and conjugate gradients turn the step to run along it.
pub(super) fn search_together(
    state: &mut State,
    surrogates: &[Surrogate],
    weights: Option<&[f64]>,
    warm_start: &mut WarmStart,
) -> Result<()> {
    let cells: Vec<Cell> = all_cells(&mut state.directions).map(|cell| *cell).collect();
    let evaluate = |lengths: &[f64]| Ok((0.0, joint_slopes(state, surrogates, weights, &cells, lengths)?));
    // The first direction is the step as it stands.
    let softness: Vec<f64> =
        cells.iter().map(|cell| if cell.slope < 0.0 { cell.length / -cell.slope } else { 0.0 }).collect();
    let longest = cells
        .iter()
        .filter(|cell| cell.slope < 0.0)
        .map(|cell| cell.longest / cell.length)
        .fold(1.0, f64::max);
    let (mut lengths, mut lines) = (vec![0.0; cells.len()], Vec::new());
    let first = std::cell::Cell::new(warm_start.length);
    let begin = |_, slope| bracket(slope, first.get(), longest);
    let goes_on = |line: &Line| {
        lines.push((line.bracket.estimate(), line.gain));
        first.set((4.0 * line.bracket.estimate()).clamp(0.05, 1.0));
        let is_worth_it = lines.len() == 1 || line.gain > 0.2 * lines[0].1;
        line.bracket.estimate() < tuning::STIFF && lines.len() < MOST_DIRECTIONS && is_worth_it
    };
    let here = (0.0, cells.iter().map(|cell| cell.slope).collect());
    conjugate_gradients(&mut lengths, here, &softness, MOST_PASSES, evaluate, begin, goes_on)?;
    warm_start.learn([(-1.0, lines[0].0)].into_iter());
    if lines[1..].iter().map(|line| line.1).sum::<f64>() > lines[0].1 {
        // No common length will do for a step that had to turn.
        (warm_start.rest, warm_start.pause) = (0, 0);
    }
    all_cells(&mut state.directions).zip(lengths).for_each(|(cell, length)| cell.length = length);
    Ok(())
}
