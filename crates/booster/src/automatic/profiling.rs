//! Profile likelihood, for the learned constants that the trees can stand in for.
//!
//! The slope on a column that the features predict is such a constant. Boosting starts it where it does best beside a
//! constant score, so it takes credit for what the trees have yet to learn, and they stop long before they have won that
//! back. So it is held at a few values in turn, while small fits adapt to each, and is then held where their held-out
//! loss is least.

use std::collections::btree_map::{BTreeMap, Entry};
use std::time::Instant;

use lossmith_base::{Error, Result};
use lossmith_data::Shard;
use lossmith_objective::Order;

use super::folds::{Folds, Trial};
use super::judge::Snapshot;
use super::race::Race;
use super::runs::Clock;
use super::tuning::{FOLDS, PROFILE_ERRORS, STAND_IN_SHARE};
use crate::batch::bounded;
use crate::step::{fit_noise, replaceable};
use crate::train::Problem;

/// The most steps that are tried for a constant, without fits and with them.
const MOST_GUESSES: usize = 40;
const MOST_TRIALS: usize = 8;
/// The most steps that a constant is moved by.
const MOST_STEPS: usize = 8;

/// The places of the constants that the fit is to hold, with their values.
pub(super) fn held_constants(problem: &Problem, began: Instant) -> Result<Vec<(usize, f64)>> {
    let (mut places, mut held) = (replaceable(problem.objective), Vec::new());
    places.retain(|place| !problem.noise.contains(place));
    if !places.is_empty() && problem.inherited.is_none() {
        // A constant is estimated from the training rows, even where others judge the fit.
        let problem = Problem { validation: Vec::new(), ..problem.clone() };
        let profiler = Profiler { problem: &problem, clock: Clock::for_profiling(problem.spec, began) };
        // Out of time, or without rows that can be divided, the other constants stay free.
        if let Err(error @ (Error::Interrupted | Error::Exchange(_))) = profiler.settle(&places, &mut held) {
            return Err(error);
        }
    }
    Ok(held)
}

struct Profiler<'a> {
    problem: &'a Problem<'a>,
    clock: Clock<'a>,
}

/// The held-out loss a step to each side of a constant's value, less that at the value.
#[derive(Clone, Copy)]
struct Parabola {
    /// Half of the difference between the sides, and their mean.
    slope: f64,
    rise: f64,
    /// The standard error of one side.
    error: f64,
}

impl Parabola {
    /// Its lowest point, in steps.
    fn vertex(self) -> f64 {
        -self.slope / (2.0 * self.rise)
    }
}

impl Profiler<'_> {
    fn settle(&self, places: &[usize], held: &mut Vec<(usize, f64)>) -> Result<()> {
        let (Some(one), Some(all)) = (Folds::new(self.problem, 1)?, Folds::new(self.problem, FOLDS)?) else {
            return Ok(());
        };
        let Some(free) = self.fit(&one, &[])? else { return Ok(()) };
        let mut values: Vec<(usize, f64)> = places.iter().map(|&at| (at, free[0].learned[at])).collect();
        let Some(middle) = self.fit(&one, &values)? else { return Ok(()) };
        let step = |which| self.step_of_stand_in(&one, (&values, which), &middle[0]);
        let steps = (0..values.len()).map(step).collect::<Result<Vec<_>>>()?;
        for (which, step) in steps.into_iter().enumerate() {
            let Some(step) = step else { continue };
            // More rows show as much over a shorter step.
            let step = step / (all.trials.len() as f64).sqrt();
            if let Some(shift) = self.best_shift(&all, (&values, which), step)? {
                values[which].1 += shift;
                held.push(values[which]);
            }
        }
        Ok(())
    }

    /// A step over which a constant clearly raises one fold's loss, if the trees win back a good share of its cost.
    fn step_of_stand_in(&self, fold: &Folds, moving: Moving, middle: &Snapshot) -> Result<Option<f64>> {
        let (place, value) = moving.0[moving.1];
        let at_middle = self.losses(fold, std::slice::from_ref(middle))?;
        let around = |sides: &[Snapshot; 2]| {
            let [below, above] = sides.each_ref().map(|side| self.losses(fold, std::slice::from_ref(side)));
            self.parabola([&below?, &at_middle, &above?])
        };
        let unfitted = |shift: f64| {
            let mut moved = middle.clone();
            moved.learned[place] += shift;
            moved
        };
        let first = 1e-3 * value.abs().max(1.0);
        let Some((guess, ..)) =
            clear_step(first, MOST_GUESSES, |step| Ok(Some((around(&[-step, step].map(unfitted))?, ()))))?
        else {
            return Ok(None);
        };
        let refit = |step: f64| {
            let [below, above] = [-step, step].map(|shift| self.fit(fold, &moved(moving, shift)));
            let Some((mut below, mut above)) = below?.zip(above?) else { return Ok(None) };
            let sides = [below.remove(0), above.remove(0)];
            Ok(Some((around(&sides)?, sides)))
        };
        let Some((step, refitted, mut sides)) = clear_step(guess, MOST_TRIALS, refit)? else {
            return Ok(None);
        };
        // What a new starting score wins back needs no trees.
        for side in &mut sides {
            side.scores = shifted_to_mean_of(&middle.scores, &side.scores, &fold.trials[0].held_out().shard)?;
        }
        let share = 1.0 - refitted.rise / around(&sides)?.rise;
        Ok((share > STAND_IN_SHARE).then_some(step))
    }

    /// How far a constant must move for the least held-out loss. If the search breaks off, it is the way so far.
    fn best_shift(&self, folds: &Folds, moving: Moving, step: f64) -> Result<Option<f64>> {
        let (mut known, mut centre) = (BTreeMap::new(), 0i32);
        for _ in 0..MOST_STEPS {
            let points = [centre - 1, centre, centre + 1];
            for point in points {
                if let Entry::Vacant(entry) = known.entry(point) {
                    let Some(runs) = self.fit(folds, &moved(moving, f64::from(point) * step))? else {
                        return Ok((centre != 0).then_some(f64::from(centre) * step));
                    };
                    entry.insert(self.losses(folds, &runs)?);
                }
            }
            let parabola = self.parabola(points.map(|point| &known[&point][..]))?;
            if parabola.rise > 0.0 && parabola.vertex().abs() <= 0.75 {
                return Ok(Some((f64::from(centre) + parabola.vertex()) * step));
            }
            if parabola.slope.is_nan() {
                break;
            }
            centre -= parabola.slope.signum() as i32;
        }
        Ok((centre != 0).then_some(f64::from(centre) * step))
    }

    /// One variant's best run on each of these folds, with some constants held. `None` if the loss cannot be trained so.
    fn fit(&self, like: &Folds, held: &[(usize, f64)]) -> Result<Option<Vec<Snapshot>>> {
        if self.clock.is_up_for_all()? {
            return Ok(None);
        }
        let objective = self.problem.objective.holding(held);
        let problem = Problem { objective: &objective, ..self.problem.clone() };
        let run = || {
            let Some(folds) = Folds::new(&problem, like.trials.len())? else { return Ok(None) };
            let is_same = |(own, other): (&Trial, &Trial)| own.held_out().chosen == other.held_out().chosen;
            if folds.trials.len() != like.trials.len() || !folds.trials.iter().zip(&like.trials).all(is_same)
            {
                return Ok(None);
            }
            let mut race = Race::solo(&folds)?;
            while !race.is_over() {
                race.advance(&self.clock, race.next_judging())?;
                problem.spec.interrupt.check()?;
                if self.clock.is_up_for_all()? {
                    return Ok(None);
                }
                race.judge()?;
            }
            Ok(Some(race.candidates.remove(0).standing.best))
        };
        match run() {
            Err(error @ (Error::Interrupted | Error::Exchange(_))) => Err(error),
            found => Ok(found.unwrap_or_default()),
        }
    }

    /// The weighted loss of each held-out row, given a run on each fold.
    fn losses(&self, folds: &Folds, runs: &[Snapshot]) -> Result<Vec<f64>> {
        let mut losses = Vec::new();
        for (trial, run) in folds.trials.iter().zip(runs) {
            let (rows, scores) = (&trial.held_out().rows, bounded(&run.bounds, &run.scores));
            let mut table = self.problem.objective.table(rows, &self.problem.spec.cluster)?;
            let mut constants = run.constants();
            fit_noise(&mut table, &scores, &mut constants, &self.problem.noise)?;
            let values = &table.evaluate(&scores, &constants, Order::Value)?.value;
            losses.extend(values.iter().enumerate().map(|(row, loss)| rows.weight(row) * loss));
        }
        Ok(losses)
    }

    /// Rows whose loss is not finite in the middle do not count.
    fn parabola(&self, [below, middle, above]: [&[f64]; 3]) -> Result<Parabola> {
        let mut sums = [0.0; 4];
        for row in (0..middle.len()).filter(|&row| middle[row].is_finite()) {
            let (down, up) = (below[row] - middle[row], above[row] - middle[row]);
            sums = [sums[0] + down, sums[1] + up, sums[2] + down * down + up * up, sums[3] + 1.0];
        }
        self.problem.spec.cluster.sum(&mut sums)?;
        let [down, up, squares, rows] = sums;
        let error = ((squares - (down * down + up * up) / rows) / 2.0).sqrt();
        Ok(Parabola { slope: (up - down) / 2.0, rise: (up + down) / 2.0, error })
    }
}

/// The constants that are held, and which of them moves.
type Moving<'v> = (&'v [(usize, f64)], usize);

fn moved((values, which): Moving, shift: f64) -> Vec<(usize, f64)> {
    let mut values = values.to_vec();
    values[which].1 += shift;
    values
}

/// Flat scores, with each output shifted to its mean in the `others`.
fn shifted_to_mean_of(scores: &[f64], others: &[f64], shard: &Shard) -> Result<Vec<f64>> {
    let mut shifted = scores.to_vec();
    for (scores, others) in shifted.chunks_mut(shard.rows.max(1)).zip(others.chunks(shard.rows.max(1))) {
        let gap = shard.cluster.sum_one(others.iter().zip(&*scores).map(|(other, own)| other - own).sum())?;
        scores.iter_mut().for_each(|score| *score += gap / shard.total_rows as f64);
    }
    Ok(shifted)
}

/// Looks for a step over which the loss rises by about [`PROFILE_ERRORS`] standard errors. Over a shorter one, chance in
/// the fits would move the vertex, and over a longer one the loss is no parabola.
fn clear_step<T>(
    mut step: f64,
    tries: usize,
    attempt: impl Fn(f64) -> Result<Option<(Parabola, T)>>,
) -> Result<Option<(f64, Parabola, T)>> {
    let mut leeway = 1.5;
    for _ in 0..tries {
        let Some((parabola, more)) = attempt(step)?.filter(|(parabola, _)| parabola.rise.is_finite()) else {
            step /= 4.0;
            continue;
        };
        let factor = PROFILE_ERRORS * parabola.error / parabola.rise;
        if (0.4..=leeway).contains(&factor) {
            return Ok(Some((step, parabola, more)));
        }
        // Where a few rows carry the loss, its error grows as fast as it does, and no step is that clear.
        leeway += if factor < PROFILE_ERRORS { 0.5 } else { 0.0 };
        step *= if factor > 0.0 { factor.clamp(0.125, 6.0) } else { 6.0 };
    }
    Ok(None)
}
