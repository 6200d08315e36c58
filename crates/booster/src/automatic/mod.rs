//! A fit that chooses its own settings. `docs/automatic.md` has the method, and what each choice buys.
//!
//! A few variants race on folds of one binned table. Those that together do best on the held-out rows are trained again
//! on all rows, and the model is their mean.

mod assemble;
mod blend;
mod effect_tree;
mod folds;
mod influence;
mod judge;
mod linear_start;
mod profiling;
mod progress;
mod race;
mod refit;
mod runs;
mod tuning;
mod variants;

use std::time::Instant;

use lossmith_base::Result;

use self::folds::Folds;
use self::linear_start::linear_start;
use self::progress::{Progress, Saved};
use self::race::Race;
use self::refit::Refit;
use self::runs::first_start;
use crate::history::Stop;

use crate::train::{Callback, Metrics, Part, Problem, Trained, plain};

/// The most runs that train side by side.
pub(crate) const MOST_RUNS: usize = variants::MOST_VARIANTS * tuning::FOLDS;
/// Runs are scored now and then, and not after every round.
pub(crate) static UNSCORED: Metrics = Metrics { list: Vec::new(), watched: 0 };

pub(crate) fn fit(problem: &Problem, began: Instant, callback: Option<Callback>) -> Result<Trained> {
    // What is wrong with the loss or the table shows on all rows, and is not blamed on a fold.
    let whole = problem.whole()?;
    first_start(&whole)?.require_monotone()?;
    let held = profiling::held_constants(problem, began)?;
    if held.is_empty() {
        return choose(&whole, began, callback);
    }
    let problem = Problem { objective: &problem.objective.holding(&held), ..problem.clone() };
    choose(&problem.whole()?, began, callback)
}

fn choose(whole: &Part, began: Instant, callback: Option<Callback>) -> Result<Trained> {
    let (problem, spec) = (whole.problem, whole.problem.spec);
    let Some(folds) = Folds::new(problem, tuning::FOLDS)? else { return plain(problem, callback) };
    let mut race = Race::new(&folds)?;
    let saved = Saved::of(problem)?;
    saved.race.map(|saved| race.resume(saved)).transpose()?;
    let mut progress = Progress::new(problem, began, callback, &race, saved.progress);

    let mut stop = Stop::Finished;
    while !race.is_over() {
        let rounds = progress.next_pause(race.next_judging());
        race.advance(&progress.clock, rounds)?;
        if rounds == race.next_judging() && !spec.interrupt.is_raised() {
            race.judge()?;
        }
        match progress.report(rounds, &race, None)? {
            Some(Stop::Interrupted) => return progress.interrupted(&race, None),
            Some(reason) => {
                stop = reason;
                race.call_off()?;
            }
            None => {}
        }
    }
    let blend = race.blend()?;
    match stop {
        Stop::Finished if !folds.is_refitted => return race.into_model(&blend),
        Stop::Finished => {}
        // Time was kept for the refit, since no fold has the latest rows.
        Stop::TimeLimit if folds.go_forward => {}
        _ => return Ok(race.model(&blend, stop, Vec::new())),
    }
    progress.clock.begin_refit();

    let linear = match race.chose_linear_start(&blend) {
        true => linear_start(first_start(whole)?)?,
        false => None,
    };
    let mut refit = Refit::new(whole, linear.as_ref(), &race, blend)?;
    refit.resume(&saved.refit)?;
    while !refit.is_over() {
        let rounds = progress.next_pause(race.rounds() + refit.rounds());
        refit.advance(&progress.clock, rounds.saturating_sub(race.rounds()))?;
        match progress.report(rounds, &race, Some(&refit))?.filter(|_| !refit.is_over()) {
            Some(Stop::Interrupted) => return progress.interrupted(&race, Some(&refit)),
            Some(reason) => return Ok(refit.cut_short(&race, reason)),
            None => {}
        }
    }
    refit.into_model(&race, stop)
}
