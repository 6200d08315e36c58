//! Trains the chosen variants again, on all rows and in shorter steps.

use std::cmp::Reverse;

use lossmith_base::Result;
use lossmith_base::threads::add_in_order;
use lossmith_model::Stored;

use super::assemble::{Member, mean_model};
use super::blend::Blend;
use super::judge::Snapshot;
use super::race::Race;
use super::runs::{Clock, each_run, resume_run, start_run};
use super::tuning;
use crate::batch::bounded;
use crate::history::{FitWarning, History, Stop};
use crate::metric::{Metric, Scorer};
use crate::train::{Fit, Head, Part, Trained};

pub(super) struct Refit<'a> {
    blend: Blend,
    /// A run for each pick of the blend.
    fits: Vec<Fit<'a>>,
}

impl<'a> Refit<'a> {
    pub fn new(whole: &'a Part<'a>, linear: Option<&'a Head>, race: &Race, blend: Blend) -> Result<Self> {
        let start = |(at, &pick): (usize, &usize)| {
            let (variant, best) = (&race.candidates[pick].variant, &race.candidates[pick].standing.best[0]);
            let (distance, rate) = tuning::refit_plan(best.rounds as f64 * variant.params.rate());
            let rate = whole.problem.spec.params.learning_rate.unwrap_or(rate);
            let params =
                variant.params.clone().learning_rate(rate).n_estimators((distance / rate).ceil() as usize);
            start_run(whole, linear.filter(|_| variant.starts_linear), &params, super::MOST_RUNS + at, None)
        };
        let fits = each_run(whole.problem, blend.picks.iter().enumerate().collect(), start)?;
        Ok(Self { blend, fits })
    }

    /// The rounds of the longest run.
    pub fn rounds(&self) -> usize {
        self.fits.iter().map(planned_rounds).max().unwrap_or(0)
    }

    pub fn is_over(&self) -> bool {
        self.fits.iter().all(|fit| fit.rounds() >= planned_rounds(fit))
    }

    /// Trains the longest run up to so many `rounds` and the others in proportion, as far as the `clock` allows.
    pub fn advance(&mut self, clock: &Clock, rounds: usize) -> Result<()> {
        let (problem, longest) = (self.fits[0].part.problem, self.rounds());
        let mut fits: Vec<&mut Fit> = self.fits.iter_mut().collect();
        fits.sort_by_key(|fit| {
            Reverse(planned_rounds(fit) * fit.monitor.history.params.tree_settings().max_depth)
        });
        each_run(problem, fits, |fit| clock.train(fit, (planned_rounds(fit) * rounds).div_ceil(longest)))
            .map(drop)
    }

    pub fn save(&self) -> Vec<(Stored, History)> {
        self.fits.iter().map(Fit::checkpoint).collect()
    }

    pub fn resume(&mut self, saved: &[(Stored, History)]) -> Result<()> {
        self.fits
            .iter_mut()
            .zip(saved)
            .try_for_each(|(fit, (model, history))| resume_run(fit, model, history))
    }

    /// The mean of the runs, unless it has turned out much worse than the folds did.
    ///
    /// On a loss that is not convex, runs can lie in different valleys with a ridge between them, or miss a valley that
    /// the folds found. Then the best run alone, the mean of the folds or one fold takes its place.
    pub fn into_model(mut self, race: &Race, stop: Stop) -> Result<Trained> {
        let (warnings, problem) = (self.fits[0].warnings()?, race.folds.problem);
        let mut scorer = Scorer::new(problem.objective, &problem.link, problem.data, &[Metric::Loss])?;
        let mut training_loss = |trained: &Trained, scores: &[f64]| -> Result<f64> {
            Ok(scorer.score(&trained.model, &bounded(&trained.model.bounds, scores))?.0[0])
        };
        let mean = self.model(race, &self.blend, &self.fits, stop, warnings.clone());
        let mut best = (training_loss(&mean, &mean_scores(&self.fits))?, mean);
        if best.0 <= race.worst_expected_loss(&self.blend) {
            return Ok(best.1);
        }
        let by_loss =
            |a: &usize, b: &usize| self.fits[*a].state.loss().total_cmp(&self.fits[*b].state.loss());
        let run = (0..self.fits.len()).min_by(by_loss).unwrap_or_default();
        let alone = self.model(
            race,
            &race.alone(self.blend.picks[run]),
            &self.fits[run..=run],
            stop,
            warnings.clone(),
        );
        let mut others = vec![alone];
        if !race.folds.go_forward {
            others.extend(race.fold_models(stop, &warnings));
            others.push(race.model(&self.blend, stop, warnings));
        }
        for other in others {
            let loss = training_loss(&other, &problem.scores_of(&other.model, None)?)?;
            if loss < best.0 {
                best = (loss, other);
            }
        }
        Ok(best.1)
    }

    /// The best model so far: the refit if it has come most of the way, and else the folds' mean.
    pub fn cut_short(&self, race: &Race, stop: Stop) -> Trained {
        match self.fits.iter().all(|fit| 3 * fit.rounds() >= 2 * planned_rounds(fit)) {
            true => self.model(race, &self.blend, &self.fits, stop, Vec::new()),
            false => race.model(&self.blend, stop, Vec::new()),
        }
    }

    fn model(
        &self,
        race: &Race,
        blend: &Blend,
        fits: &[Fit],
        stop: Stop,
        warnings: Vec<FitWarning>,
    ) -> Trained {
        let mut history = History { stop, warnings, ..race.history(blend) };
        if let Some(settings) = &mut history.settings {
            settings.refitted = true;
            for (fit, &pick) in fits.iter().zip(&blend.picks) {
                let variant = &mut settings.variants[pick];
                (variant.n_estimators, variant.learning_rate) =
                    (fit.rounds(), fit.monitor.history.params.rate());
            }
        }
        let snapshots: Vec<Snapshot> = fits.iter().map(Snapshot::of).collect();
        let members: Vec<Member> =
            fits.iter().zip(&snapshots).map(|(fit, snapshot)| Member { fit, snapshot }).collect();
        let (model, mut held_out) = (mean_model(fits[0].part.problem, &members), race.held_out(blend));
        // Forward in time, errors come from what has changed since, and more rows do not lessen those.
        if !race.folds.go_forward {
            let (mut fitted, shard) = (mean_scores(fits), &fits[0].part.data.shard);
            model.clamp(&mut fitted);
            let lacked = race.folds.trials[0].held_out().shard.total_rows as f64 / shard.total_rows as f64;
            let share = crate::tuning::GAIN_FROM_MORE_ROWS * lacked;
            held_out.iter_mut().for_each(|fold| fold.correct(&fitted, shard.rows, share));
        }
        Trained { model, history, held_out }
    }
}

fn planned_rounds(fit: &Fit) -> usize {
    fit.monitor.history.params.rounds()
}

/// The training scores of the runs' mean.
fn mean_scores(fits: &[Fit]) -> Vec<f64> {
    let mut mean = add_in_order(fits[0].state.scores.len(), fits.iter().map(|fit| &fit.state.scores[..]));
    mean.iter_mut().for_each(|score| *score /= fits.len() as f64);
    mean
}
