//! Variants train side by side on every fold, until each has stopped improving or has fallen behind.

use lossmith_base::{Error, Result};
use lossmith_model::Stored;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::assemble::{Member, finished, mean_model};
use super::folds::Folds;
use super::judge::{Cost, Judge, Snapshot};
use super::runs::{Clock, each_run, resume_run, start_run};
use super::tuning;
use super::variants::{Variant, variants};
use crate::batch::bounded;
use crate::history::{FitWarning, History, Settings, Stop, VariantSettings};
use crate::metric::Metric;
use crate::model::Model;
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
    fn cost(&self) -> Cost {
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
    fits: Vec<Fit<'a>>,
    pub standing: Standing,
}

/// Some candidates by their positions. Each has the same share, and one may be there several times. The first is the best alone.
pub(super) struct Blend {
    pub picks: Vec<usize>,
    cost: Cost,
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
    opening: Cost,
    /// The rounds when the candidates were last judged.
    rounds: usize,
}

impl<'a> Race<'a> {
    pub fn new(folds: &'a Folds<'a>) -> Result<Self> {
        let (problem, trials) = (folds.problem, &folds.trials);
        let rate = if folds.is_refitted {
            tuning::RACE_RATE
        } else if problem.data.shard.total_rows < tuning::MANY_ROWS {
            tuning::FINAL_RATE
        } else {
            tuning::LARGE_TABLE_RATE
        };
        let variants = variants(problem, rate, trials.iter().any(|trial| trial.linear.is_some()));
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

    fn leading_cost(&self) -> Cost {
        let costs = self.candidates.iter().map(|candidate| candidate.standing.cost());
        costs.reduce(|least, cost| if cost < least { cost } else { least }).unwrap_or_default()
    }

    /// The leading candidate alone. Finding it takes no exchange, so any one worker may ask.
    pub fn leader(&self) -> Blend {
        let cost = self.leading_cost();
        let at = self.candidates.iter().position(|candidate| candidate.standing.cost() == cost);
        self.alone(at.unwrap_or_default())
    }

    pub fn alone(&self, candidate: usize) -> Blend {
        Blend { picks: vec![candidate], cost: self.candidates[candidate].standing.cost() }
    }

    /// A training loss that a refit of this blend should not exceed: halfway from the folds' to their held-out loss,
    /// and a little of what they gained. It is infinite if the judge is another metric.
    pub fn worst_expected_loss(&self, blend: &Blend) -> f64 {
        if !matches!(self.judge.metric, Metric::Loss) {
            return f64::INFINITY;
        }
        let (held_out, runs) = (self.judge.score(blend.cost), self.members(blend));
        let at_best = |run: &Member| {
            run.fit.monitor.history.curves[0]
                .values
                .get(run.snapshot.rounds.wrapping_sub(1))
                .copied()
                .unwrap_or(held_out)
        };
        let training = runs.iter().map(at_best).sum::<f64>() / runs.len() as f64;
        training.midpoint(held_out.max(training)) + 0.02 * (self.judge.score(self.opening) - held_out).abs()
    }

    /// Adds the candidate that helps most, a few times over (Caruana's ensemble selection).
    pub fn blend(&self) -> Result<Blend> {
        let mut blend = Blend { picks: Vec::new(), cost: Cost::default() };
        for _ in 0..tuning::PICKS {
            let with = |next: usize| {
                let picks = [&blend.picks[..], &[next]].concat();
                let means: Vec<Snapshot> =
                    (0..self.folds.trials.len()).map(|trial| self.mean(&picks, trial)).collect();
                Ok(Blend { cost: self.judge.cost(&means)?, picks })
            };
            let tried = (0..self.candidates.len()).map(with).collect::<Result<Vec<Blend>>>()?;
            let better = |best: Blend, other: Blend| if other.cost < best.cost { other } else { best };
            blend = tried.into_iter().reduce(better).expect("a race has a candidate");
        }
        Ok(blend)
    }

    fn mean(&self, picks: &[usize], trial: usize) -> Snapshot {
        Snapshot::mean(
            &picks.iter().map(|&pick| &self.candidates[pick].standing.best[trial]).collect::<Vec<_>>(),
        )
    }

    pub fn chose_linear_start(&self, blend: &Blend) -> bool {
        blend.picks.iter().any(|&pick| self.candidates[pick].variant.starts_linear)
    }

    /// The blend's runs on all folds, each as it was at its best. Forward in time, only the last fold is up to date.
    fn members(&self, blend: &Blend) -> Vec<Member<'_>> {
        let of_pick = |&pick: &usize| {
            let Candidate { fits, standing, .. } = &self.candidates[pick];
            fits.iter()
                .zip(&standing.best)
                .skip(if self.folds.go_forward { fits.len() - 1 } else { 0 })
                .map(|(fit, snapshot)| Member { fit, snapshot })
        };
        blend.picks.iter().flat_map(of_pick).collect()
    }

    /// Their mean.
    pub fn mean_model(&self, blend: &Blend) -> Stored {
        mean_model(self.folds.problem, &self.members(blend))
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

    /// The mean of the folds' runs, as a finished model.
    pub fn model(&self, blend: &Blend, stop: Stop, warnings: Vec<FitWarning>) -> Result<Model> {
        self.finish(self.mean_model(blend), blend, History { stop, warnings, ..self.history(blend) })
    }

    /// The model of a race that has run to its end, and is not trained again.
    pub fn into_model(mut self, blend: &Blend) -> Result<Model> {
        let warnings = self.candidates[blend.picks[0]].fits[0].warnings()?;
        self.model(blend, Stop::Finished, warnings)
    }

    /// Gives a model of this blend its curves and the blend's held-out predictions.
    pub fn finish(&self, model: Stored, blend: &Blend, history: History) -> Result<Model> {
        let mut model = finished(self.folds.problem, model, history)?;
        // An earlier model may have seen the held-out rows.
        let problem = self.folds.problem;
        model.out_of_fold = (problem.spec.cluster.is_local() && problem.inherited.is_none())
            .then(|| self.out_of_fold(blend, &model));
        Ok(model)
    }

    fn out_of_fold(&self, blend: &Blend, model: &Model) -> Array2<f64> {
        let (problem, mut constants) = (self.folds.problem, model.constants().clone());
        let mut all = Array2::from_elem((problem.spec.data.rows(), problem.link.names().len()), f64::NAN);
        for (at, trial) in self.folds.trials.iter().enumerate() {
            let (table, mean) = (trial.held_out(), self.mean(&blend.picks, at));
            let Some(rows) = &table.chosen else { continue };
            (constants.learned, constants.statistics) = (mean.learned, mean.statistics);
            let scores = bounded(&mean.bounds, &mean.scores);
            let predictions = table.predict_part(problem.data, &problem.link, &scores, &constants);
            for (mut column, predictions) in all.columns_mut().into_iter().zip(predictions.chunks(rows.len()))
            {
                rows.iter()
                    .zip(predictions)
                    .for_each(|(&row, &value)| column[table.source.given_row(row as usize)] = value);
            }
        }
        all
    }

    /// The history of a model of this blend, as yet without curves. Its variants are in the order of the candidates.
    pub fn history(&self, blend: &Blend) -> History {
        let describe = |(at, Candidate { variant, standing, .. }): (usize, &Candidate)| {
            let trees = variant.params.tree_settings();
            VariantSettings {
                name: variant.name.to_owned(),
                weight: blend.picks.iter().filter(|&&pick| pick == at).count() as f64
                    / blend.picks.len() as f64,
                held_out_score: self.judge.score(standing.cost()),
                linear_start: variant.starts_linear,
                n_estimators: standing.best[0].rounds,
                learning_rate: variant.params.rate(),
                max_depth: variant.params.max_depth.unwrap_or_default(),
                symmetric: trees.is_symmetric,
                colsample_bynode: trees.colsample_bynode,
                threshold_share: trees.threshold_share,
                min_child_weight: variant.params.min_child_weight,
            }
        };
        let settings = Settings {
            judged_on: self.folds.description.clone(),
            metric: self.judge.metric.to_string(),
            held_out_score: self.judge.score(blend.cost),
            refitted: false,
            variants: self.candidates.iter().enumerate().map(describe).collect(),
        };
        let problem = self.folds.problem;
        History {
            settings: Some(settings),
            ..problem.blank_history(problem.spec.params, problem.inherited.as_ref())
        }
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
