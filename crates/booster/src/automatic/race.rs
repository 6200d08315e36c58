//! Variants train side by side on every fold, until each has stopped improving or has fallen behind.

use lossmith_base::{Error, Result};
use lossmith_model::Stored;

use serde::{Deserialize, Serialize};

use super::folds::Folds;
use super::judge::{Cost, Judge, Snapshot};
use super::runs::{Clock, each_run, resume_run, start_run};
use super::tuning;
use super::variants::{Variant, variants};
use crate::history::History;
use crate::train::Fit;

/// How one variant has done so far.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Standing {
    is_running: bool,
    /// Each round after which it was judged, and its least cost until then.
    costs: Vec<(usize, Cost)>,
    /// Its run on each fold, as it was at that cost.
    pub best: Vec<Snapshot>,
}

impl Standing {
    pub fn cost(&self) -> Cost {
        self.costs.last().map_or(Cost { outside: usize::MAX, value: 0.0 }, |(_, cost)| *cost)
    }

    /// How far the cost has fallen in the second half of so many rounds.
    fn progress(&self, rounds: usize) -> f64 {
        let halfway = self.costs.iter().rfind(|(then, _)| 2 * then <= rounds);
        halfway.map_or(f64::INFINITY, |(_, cost)| cost.value - self.cost().value)
    }
}

pub(super) struct Candidate<'a> {
    pub variant: Variant,
    /// One for each fold.
    pub fits: Vec<Fit<'a>>,
    pub standing: Standing,
}

/// What a checkpoint holds of a race.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedRace {
    rounds: usize,
    standings: Vec<Standing>,
    fits: Vec<(Stored, History)>,
}

pub(super) struct Race<'a> {
    pub folds: &'a Folds<'a>,
    pub candidates: Vec<Candidate<'a>>,
    pub judge: Judge<'a>,
    /// The cost before the first round.
    pub opening: Cost,
    /// The rounds when the candidates were last judged.
    rounds: usize,
}

impl<'a> Race<'a> {
    pub fn new(folds: &'a Folds<'a>) -> Result<Self> {
        let rate = if folds.is_refitted {
            tuning::RACE_RATE
        } else if folds.problem.data.shard.total_rows < tuning::MANY_ROWS {
            tuning::FINAL_RATE
        } else {
            tuning::LARGE_TABLE_RATE
        };
        Self::among(folds, variants(folds, rate))
    }

    /// A quick race of the one variant that does best on a smooth signal.
    pub fn solo(folds: &'a Folds<'a>) -> Result<Self> {
        let mut all = variants(folds, tuning::RACE_RATE);
        let at = all.iter().position(|variant| variant.starts_linear).unwrap_or(0);
        Self::among(folds, vec![all.swap_remove(at)])
    }

    fn among(folds: &'a Folds<'a>, variants: Vec<Variant>) -> Result<Self> {
        let (problem, trials) = (folds.problem, &folds.trials);
        let runs =
            variants.iter().flat_map(|variant| trials.iter().enumerate().map(move |trial| (variant, trial)));
        let mut fits = each_run(problem, runs.collect(), |(variant, (at, trial))| {
            start_run(
                &trial.part,
                trial.linear.as_ref().filter(|_| variant.starts_linear),
                &variant.params,
                at,
                trial.given,
            )
        })?;
        let judge = Judge::new(folds, &fits)?;
        let candidate = |variant| {
            let fits: Vec<Fit> = fits.drain(..trials.len()).collect();
            let standing = Standing {
                is_running: true,
                costs: Vec::new(),
                best: fits.iter().map(Snapshot::of).collect(),
            };
            Candidate { variant, fits, standing }
        };
        let candidates: Vec<Candidate> = variants.into_iter().map(candidate).collect();
        let opening = judge.cost(&candidates[0].standing.best)?;
        Ok(Self { folds, candidates, judge, opening, rounds: 0 })
    }

    pub fn rounds(&self) -> usize {
        self.rounds
    }

    pub fn is_over(&self) -> bool {
        self.candidates.iter().all(|candidate| !candidate.standing.is_running)
    }

    /// The round after which the candidates are next judged. The gaps grow, since a late round matters less than an early one.
    pub fn next_judging(&self) -> usize {
        self.rounds + 4 + self.rounds / 10
    }

    /// Trains the running candidates up to so many rounds, as far as the `clock` allows.
    pub fn advance(&mut self, clock: &Clock, rounds: usize) -> Result<()> {
        let running = self.candidates.iter_mut().filter(|candidate| candidate.standing.is_running);
        let fits = running.flat_map(|candidate| &mut candidate.fits).collect();
        each_run(self.folds.problem, fits, |fit| clock.train(fit, rounds)).map(drop)
    }

    /// Scores the candidates, and stops those that it is not worth going on with.
    pub fn judge(&mut self) -> Result<()> {
        self.rounds = self.next_judging();
        let (problem, rounds) = (self.folds.problem, self.rounds);
        let running = self.candidates.iter().filter(|candidate| candidate.standing.is_running);
        let runs = running.flat_map(|candidate| candidate.fits.iter().enumerate()).collect();
        let mut scored = each_run(problem, runs, |(trial, fit)| {
            let now = Snapshot::of(fit);
            Ok((self.judge.part(trial, &now)?, now))
        })?;
        for candidate in self.candidates.iter_mut().filter(|candidate| candidate.standing.is_running) {
            let (parts, now): (Vec<Cost>, Vec<Snapshot>) = scored.drain(..candidate.fits.len()).unzip();
            let cost: Cost = parts.into_iter().sum();
            let standing = &mut candidate.standing;
            let is_better = cost < standing.cost();
            standing.costs.push((rounds, if is_better { cost } else { standing.cost() }));
            if is_better {
                standing.best = now;
            }
            let (rate, best) = (candidate.variant.params.rate(), standing.best[0].rounds);
            let patience = problem.spec.params.early_stopping_rounds.unwrap_or(
                (tuning::PATIENCE / rate) as usize + (best as f64 * tuning::PATIENCE_SHARE) as usize,
            );
            standing.is_running = rounds - best < patience
                && (rounds as f64) < (tuning::FURTHEST / rate).min(tuning::MOST_ROUNDS);
        }
        let leading = self.leading_cost();
        for Candidate { standing, variant, .. } in &mut self.candidates {
            let is_early = (rounds as f64) * variant.params.rate() < tuning::DROP_FROM;
            let gap = standing.cost().value - leading.value;
            let is_behind = standing.cost().outside == leading.outside
                && gap > tuning::DROP_GAP * standing.progress(rounds);
            standing.is_running &= is_early || !is_behind;
        }
        Ok(())
    }

    /// The best held-out score of any one candidate.
    pub fn best_score(&self) -> f64 {
        self.judge.score(if self.rounds == 0 { self.opening } else { self.leading_cost() })
    }

    pub fn leading_cost(&self) -> Cost {
        let costs = self.candidates.iter().map(|candidate| candidate.standing.cost());
        costs.reduce(|least, cost| if cost < least { cost } else { least }).unwrap_or_default()
    }

    /// Ends the race where it stands.
    pub fn call_off(&mut self) -> Result<()> {
        let is_unjudged =
            |candidate: &Candidate| candidate.standing.is_running && candidate.fits[0].rounds() > self.rounds;
        if self.candidates.iter().any(is_unjudged) {
            self.judge()?;
        }
        self.candidates.iter_mut().for_each(|candidate| candidate.standing.is_running = false);
        Ok(())
    }

    pub fn save(&self) -> SavedRace {
        SavedRace {
            rounds: self.rounds,
            standings: self.candidates.iter().map(|candidate| candidate.standing.clone()).collect(),
            fits: self.candidates.iter().flat_map(|candidate| &candidate.fits).map(Fit::checkpoint).collect(),
        }
    }

    /// Goes to where a checkpoint stopped.
    pub fn resume(&mut self, saved: SavedRace) -> Result<()> {
        let (candidates, trials) = (self.candidates.len(), self.folds.trials.len());
        if (saved.standings.len(), saved.fits.len()) != (candidates, candidates * trials)
            || saved.standings.iter().any(|standing| standing.best.len() != trials)
        {
            return Err(Error::Checkpoint(
                "the checkpoint was made with other held-out rows, or by another release".into(),
            ));
        }
        self.rounds = saved.rounds;
        for ((candidate, mut standing), models) in
            self.candidates.iter_mut().zip(saved.standings).zip(saved.fits.chunks(trials))
        {
            for ((fit, best), (model, history)) in
                candidate.fits.iter_mut().zip(&mut standing.best).zip(models)
            {
                let mut table = fit.monitor.tables[0].clone();
                resume_run(fit, model, history)?;
                best.require_of(fit)?;
                table.add_terms(&fit.model, &fit.model.terms[..best.rounds * fit.model.base_scores.len()]);
                best.scores = table.scores;
            }
            candidate.standing = standing;
        }
        Ok(())
    }
}
