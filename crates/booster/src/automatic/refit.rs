//! Trains the chosen variants again, on all rows and in shorter steps.

use std::cmp::Reverse;

use lossmith_base::Result;
use lossmith_model::Stored;

use super::assemble::{Member, mean_model};
use super::judge::Snapshot;
use super::race::{Blend, Race};
use super::runs::{Clock, each_run, resume_run, start_run};
use super::tuning;
use crate::history::{FitWarning, History, Stop};
use crate::model::Model;
use crate::train::{Fit, Head, Part};

pub(super) struct Refit<'a> {
    blend: Blend,
    /// A run for each pick of the blend.
    fits: Vec<Fit<'a>>,
}

impl<'a> Refit<'a> {
    pub fn new(whole: &'a Part<'a>, linear: Option<&'a Head>, race: &Race, blend: Blend) -> Result<Self> {
        let start = |(at, &pick): (usize, &usize)| {
            let (variant, best) = (&race.candidates[pick].variant, &race.candidates[pick].standing.best[0]);
            let (distance, rate) =
                tuning::refit_plan(best.rounds as f64 * variant.params.rate() / variant.pace);
            let (distance, rate) = (distance * variant.pace, rate * variant.pace);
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
    /// the folds found. Then the best run alone, or the mean of the folds, takes its place.
    pub fn into_model(mut self, race: &Race, stop: Stop) -> Result<Model> {
        let warnings = self.fits[0].warnings()?;
        let training_loss =
            |model: &Model| model.history().curves[0].values.last().copied().unwrap_or(f64::INFINITY);
        let mean = self.model(race, &self.blend, &self.fits, stop, warnings.clone())?;
        if training_loss(&mean) <= race.worst_expected_loss(&self.blend) {
            return Ok(mean);
        }
        let by_loss =
            |a: &usize, b: &usize| self.fits[*a].state.loss().total_cmp(&self.fits[*b].state.loss());
        let best = (0..self.fits.len()).min_by(by_loss).unwrap_or_default();
        let alone = self.model(
            race,
            &race.alone(self.blend.picks[best]),
            &self.fits[best..=best],
            stop,
            warnings.clone(),
        )?;
        let of_folds =
            (!race.folds.go_forward).then(|| race.model(&self.blend, stop, warnings)).transpose()?;
        let better = |best: Model, other: Model| {
            if training_loss(&other) < training_loss(&best) { other } else { best }
        };
        Ok([alone].into_iter().chain(of_folds).fold(mean, better))
    }

    /// The best model so far: the refit if it has come most of the way, and else the folds' mean.
    pub fn cut_short(&self, race: &Race, stop: Stop) -> Result<Model> {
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
    ) -> Result<Model> {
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
        race.finish(mean_model(fits[0].part.problem, &members), blend, history)
    }
}

fn planned_rounds(fit: &Fit) -> usize {
    fit.monitor.history.params.rounds()
}
