//! The candidates of a race that together do best, and the model that they make.

use lossmith_base::Result;
use lossmith_model::Stored;

use super::assemble::{Member, mean_model};
use super::judge::{Cost, Snapshot};
use super::race::{Candidate, Race};
use super::tuning;
use crate::batch::bounded;
use crate::history::{FitWarning, History, Settings, Stop, VariantSettings};
use crate::metric::Metric;
use crate::params::MultiStrategy;
use crate::train::{HeldOut, Trained};

/// Some candidates by their positions. Each has the same share, and one may be there several times. The first is the best alone.
pub(super) struct Blend {
    pub picks: Vec<usize>,
    cost: Cost,
}

impl Race<'_> {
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

    /// The mean of the folds' runs.
    pub fn model(&self, blend: &Blend, stop: Stop, warnings: Vec<FitWarning>) -> Trained {
        let history = History { stop, warnings, ..self.history(blend) };
        Trained { model: self.mean_model(blend), history, held_out: self.held_out(blend) }
    }

    /// The leader's run on each fold, alone.
    pub fn fold_models(&self, stop: Stop, warnings: &[FitWarning]) -> Vec<Trained> {
        let leader = self.leader();
        let alone = |member| Trained {
            model: mean_model(self.folds.problem, &[member]),
            history: History { stop, warnings: warnings.to_vec(), ..self.history(&leader) },
            held_out: self.held_out(&leader),
        };
        self.members(&leader).into_iter().map(alone).collect()
    }

    /// The model of a race that has run to its end, and is not trained again.
    pub fn into_model(mut self, blend: &Blend) -> Result<Trained> {
        let warnings = self.candidates[blend.picks[0]].fits[0].warnings()?;
        Ok(self.model(blend, Stop::Finished, warnings))
    }

    /// The blend's scores of the training rows that each fold held out.
    pub fn held_out(&self, blend: &Blend) -> Vec<HeldOut> {
        let of_trial = |at: usize| {
            let mean = self.mean(&blend.picks, at);
            Some(HeldOut::new(
                self.folds.trials[at].held_out().chosen.clone()?,
                bounded(&mean.bounds, &mean.scores).into_owned(),
                mean.constants(),
            ))
        };
        (0..self.folds.trials.len()).filter_map(of_trial).collect()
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
                multi_output_tree: variant.params.multi_strategy == Some(MultiStrategy::MultiOutputTree),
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
}
