//! The default step: a surrogate for the learner, a search on the loss, backtracking, and now and then an escape.

use lossmith_base::{Error, Result};
use lossmith_model::{Bounds, Term};
use lossmith_objective::Section;
use lossmith_trees::Regularisation;
use serde::{Deserialize, Serialize};

use super::line_search::{WarmStart, search_cells, search_leaves, search_together};
use super::penalties::{DefaultPenalty, RowCurvature, row_curvatures};
use super::profile::{Profile, profiles};
use super::sample::{Draw, Sample, range};
use super::smoothing::{Smoothing, shared_widths};
use super::state::Totals;
use super::surrogate::Surrogate;
use super::whole_hessian::WholeHessian;
use super::{Fitter, State, StepRule, escape, shared_tree};
use crate::batch::Block;
use crate::params::MultiStrategy;
use crate::tuning;

/// How often a step that raises the loss is cut to a quarter, before it is dropped.
const BACKTRACKS: i32 = 8;

pub(crate) struct Auto {
    profiles: Vec<Profile>,
    penalties: Vec<DefaultPenalty>,
    curvatures: Vec<RowCurvature>,
    /// The rows that show whether an escape is worth trying, if the loss allows one.
    scouts: Option<Draw>,
    /// Whether each row's loss is a parabola, so that Newton's step is exact.
    is_quadratic: bool,
    is_coupled: bool,
    /// Whether the gradient is that of the value. With `fixed` or `rank` it is not, and the value may rise.
    is_conservative: bool,
    /// Whether the scores differ only by their jitter. The Hessian then has its scale, and would keep every step as small.
    is_at_jitter: bool,
    sharing: Sharing,
    memory: Memory,
}

/// What the outputs have in common in a round.
enum Sharing {
    /// Each has a tree of its own.
    Nothing,
    /// They have one tree, and each takes its own step in a leaf.
    Splits,
    /// As `Splits`, unless the first round shows that the outputs have little in common.
    SplitsOnTrial,
    /// They have one tree, and a leaf's steps are solved for together.
    Hessian(WholeHessian),
}

/// All that one round hands to the next, besides the scores and the constants.
#[derive(Clone, Serialize, Deserialize)]
struct Memory {
    outputs: Vec<OutputMemory>,
    together: WarmStart,
    shared_widths: Vec<f64>,
    /// How far the loss fell in the last round that followed the gradient.
    gain: f64,
    /// The rounds until an escape is next tried, and the wait after that.
    escape_in: usize,
    escape_wait: usize,
    /// The verdict on [`Sharing::SplitsOnTrial`].
    is_worth_sharing: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize)]
struct OutputMemory {
    smoothing: Smoothing,
    convexity: f64,
    /// The excess loss in the last round, which the smoothing follows.
    excess: f64,
    /// How far a corner has been narrowed beyond that.
    narrowed: f64,
    warm_start: WarmStart,
}

impl Memory {
    fn surrogates<'p>(&self, profiles: &'p [Profile], is_coupled: bool) -> Vec<Surrogate<'p>> {
        self.outputs.iter().zip(profiles).map(|(own, profile)| own.surrogate(profile, is_coupled)).collect()
    }
}

impl OutputMemory {
    fn surrogate<'p>(&self, profile: &'p Profile, is_coupled: bool) -> Surrogate<'p> {
        Surrogate {
            profile,
            smoothing: self.smoothing,
            convexity: self.convexity,
            least_distance: 0.0,
            is_coupled,
        }
    }

    fn narrow(&mut self) {
        let factor = tuning::NARROWING.max(tuning::NARROWEST / self.narrowed);
        self.smoothing.narrow_corner(factor);
        self.narrowed *= factor;
        self.convexity *= tuning::NARROWING;
    }
}

impl Auto {
    /// Profiles the loss at the state's scores, and gives the state its bounds and first gradients. A quadratic loss
    /// has no `sections`. With no `strategy`, outputs share a tree if they stand in for each other.
    pub fn new(
        state: &mut State,
        sections: Option<Vec<Section>>,
        extrapolates: bool,
        has_jitter: bool,
        strategy: Option<MultiStrategy>,
    ) -> Result<Self> {
        let (objective, is_quadratic) = (state.evaluator.objective, sections.is_none());
        let profiles = sections.map_or_else(
            || Ok(vec![Profile::plain(false)]),
            |sections| profiles(state, sections, extrapolates, has_jitter),
        )?;
        if !objective.has_slope()
            && !profiles.iter().any(|profile| matches!(profile.smoothing, Smoothing::Jumps { .. }))
        {
            return Err(Error::NoSlope);
        }
        state.evaluator.bounds = profiles.iter().map(|profile| profile.bounds).collect();
        state.constants.widths = shared_widths(state, &profiles)?;
        let output = |profile: &Profile| OutputMemory {
            smoothing: profile.smoothing,
            convexity: tuning::CONVEXITY,
            excess: 0.0,
            narrowed: 1.0,
            warm_start: WarmStart::NEW,
        };
        let memory = Memory {
            outputs: profiles.iter().map(output).collect(),
            together: WarmStart::NEW,
            shared_widths: state.constants.widths.clone(),
            gain: 0.0,
            escape_in: 1,
            escape_wait: 1,
            is_worth_sharing: None,
        };
        let may_escape = escape::suits(objective) && profiles.iter().any(|profile| profile.section.is_some());
        let mut rule = Self {
            scouts: may_escape.then(|| Draw::spread(&state.data.rows, &state.data.shard, tuning::SCOUT_ROWS)),
            profiles,
            penalties: Vec::new(),
            curvatures: Vec::new(),
            is_quadratic,
            is_coupled: objective.is_coupled(),
            is_conservative: objective.is_conservative(),
            is_at_jitter: has_jitter,
            sharing: Sharing::Nothing,
            memory,
        };
        state.begin(&rule, |unit| unit)?;
        rule.penalties = (0..objective.outputs())
            .map(|output| DefaultPenalty::new(state, &rule.profiles, output))
            .collect::<Result<_>>()?;
        rule.sharing = rule.choose_sharing(state, strategy)?;
        if matches!(rule.sharing, Sharing::Splits) {
            rule.penalties.iter_mut().for_each(DefaultPenalty::share_tree);
        }
        if !rule.reads_gradients() {
            // An escape moves one output at a time, which is of no use where each stands in for others.
            rule.scouts = None;
        }
        Ok(rule)
    }

    fn choose_sharing(&self, state: &mut State, strategy: Option<MultiStrategy>) -> Result<Sharing> {
        let objective = state.evaluator.objective;
        if objective.outputs() == 1 || strategy == Some(MultiStrategy::OneOutputPerTree) {
            return Ok(Sharing::Nothing);
        }
        // A class's score has rows of its own to follow, though it competes with the others.
        let are_classes = objective.program().shape.classes == Some(objective.outputs());
        let interact = self.profiles.iter().any(|profile| profile.section.is_none() || profile.interacts());
        Ok(match strategy {
            _ if interact && !are_classes && objective.has_whole_hessian() => {
                Sharing::Hessian(WholeHessian::new(state, &self.surrogates())?)
            }
            Some(_) => Sharing::Splits,
            None if objective.outputs() < tuning::MANY_OUTPUTS => Sharing::Nothing,
            None if are_classes => Sharing::Splits,
            None => Sharing::SplitsOnTrial,
        })
    }

    fn surrogates(&self) -> Vec<Surrogate<'_>> {
        self.memory.surrogates(&self.profiles, self.is_coupled)
    }

    fn surrogate_of(&self, output: usize) -> Surrogate<'_> {
        self.memory.outputs[output].surrogate(&self.profiles[output], self.is_coupled)
    }

    /// Makes the state's directions those that the learner fits to the gradients.
    fn fit_directions(&mut self, state: &mut State, fitter: &Fitter) -> Result<()> {
        if let Sharing::Hessian(whole) = &mut self.sharing {
            let surrogates = self.memory.surrogates(&self.profiles, self.is_coupled);
            let penalty = self.penalties.iter().zip(&self.profiles).find(|(_, profile)| !profile.saturates);
            return whole.fit(
                state,
                fitter,
                &surrogates,
                penalty.map_or(&self.penalties[0], |(penalty, _)| penalty),
            );
        }
        let are_steady = self.is_quadratic || self.profiles.iter().all(|profile| profile.saturates);
        if self.curvatures.is_empty() || !are_steady {
            let scales: Vec<_> = state
                .units
                .iter()
                .zip(&state.totals.outputs)
                .map(|(&units, totals)| (units, totals.magnitudes))
                .collect();
            self.curvatures = row_curvatures(state.data, [&state.gradient, &state.curvature], &scales)?;
        }
        let regularisation = |(output, &curvature): (usize, _)| Regularisation {
            is_even: self.profiles[output].smoothing != Smoothing::None,
            sample_odds: fitter.sample_odds(state, output),
            ..self.penalties[output].at(fitter.params, curvature)
        };
        let regularisation: Vec<_> = self.curvatures.iter().enumerate().map(regularisation).collect();
        if matches!(self.sharing, Sharing::Nothing) || self.memory.is_worth_sharing == Some(false) {
            return fitter.fit_gradients(state, &regularisation);
        }
        let row_weight = state.data.shard.total_weight / state.data.shard.total_rows as f64;
        let scale = |(penalty, &curvature): (&DefaultPenalty, _)| penalty.unit(curvature) / row_weight;
        let scales: Vec<f64> = self.penalties.iter().zip(&self.curvatures).map(scale).collect();
        shared_tree::fit_diagonal(state, fitter, &regularisation, &self.penalties[0], &scales)?;
        if matches!(self.sharing, Sharing::SplitsOnTrial) && self.memory.is_worth_sharing.is_none() {
            self.memory.is_worth_sharing =
                Some(shared_tree::is_worth_sharing(state, fitter, &regularisation)?);
            return self.fit_directions(state, fitter);
        }
        Ok(())
    }

    fn gradient_round(&mut self, state: &mut State, fitter: &Fitter) -> Result<Vec<Term>> {
        self.fit_directions(state, fitter)?;
        self.is_at_jitter = false;
        let mut has_rested = self.search(state, fitter, false)?;
        self.follow_excess(state, fitter.params.rate());
        let mut backtracks = 0;
        loop {
            let share = if backtracks < BACKTRACKS { 0.25f64.powi(backtracks) } else { 0.0 };
            let terms = state.settle(fitter, share * fitter.params.rate());
            // Once a step has failed, the next is likely to, and its gradients would be wasted.
            if backtracks > 0 && share > 0.0 {
                let totals = state.evaluate(true, None)?;
                if !self.is_no_worse(&state.totals, &totals) {
                    backtracks += 1;
                    continue;
                }
            }
            let totals = state.try_step(self)?;
            if share == 0.0 || self.is_no_worse(&state.totals, &totals) {
                self.memory.gain = state.totals.loss - totals.loss;
                return state.accept(totals, &terms, fitter, self).map(|()| terms);
            }
            if has_rested {
                has_rested = self.search(state, fitter, true)?;
                continue;
            }
            if backtracks == 0 {
                // The smoothing may have misled the step.
                self.memory.outputs.iter_mut().for_each(OutputMemory::narrow);
                self.memory.shared_widths.iter_mut().for_each(|width| *width *= tuning::NARROWING);
                state.constants.widths.clone_from(&self.memory.shared_widths);
            }
            backtracks += 1;
        }
    }

    /// Finds the length of each cell's step. Unless it must `insist`, it goes by the last searches where they show that
    /// a common length will do. Returns whether it did so.
    fn search(&mut self, state: &mut State, fitter: &Fitter, insist: bool) -> Result<bool> {
        if self.is_quadratic {
            return Ok(false);
        }
        let outputs_interact =
            self.profiles.iter().any(|profile| profile.section.is_none() || profile.interacts());
        if outputs_interact && !self.is_coupled && state.share_leaves() {
            let saturates = self.profiles.iter().all(|profile| profile.saturates);
            let (mut warm_start, longest) =
                (self.memory.together, if saturates { 1.0 } else { f64::INFINITY });
            state
                .directions
                .iter_mut()
                .for_each(|direction| direction.prepare_search(warm_start.length, f64::INFINITY, longest));
            let rests = !insist && warm_start.rests();
            if !rests {
                search_leaves(state, &self.surrogates(), fitter.weights(), &mut warm_start)?;
            }
            self.memory.together = warm_start;
            return Ok(rests);
        }
        let (mut memory, mut searched, mut has_rested) = (self.memory.clone(), Vec::new(), false);
        for (output, (profile, direction)) in self.profiles.iter().zip(&mut state.directions).enumerate() {
            let warm_start = &mut memory.outputs[output].warm_start;
            direction.prepare_search(
                warm_start.length,
                profile.radius(),
                if profile.saturates { 1.0 } else { f64::INFINITY },
            );
            // Classes compete for each row, so that a search of one alone would mislead.
            if profile.section.is_some() && !(profile.saturates && profile.interacts()) {
                let rests = !insist && warm_start.rests();
                searched.extend((!rests).then_some((output, self.surrogate_of(output))));
                has_rested |= rests;
            }
        }
        if !searched.is_empty() {
            search_cells(state, &searched, fitter.weights())?;
            for (output, _) in searched {
                memory.outputs[output]
                    .warm_start
                    .learn(state.directions[output].cells.iter().map(|cell| (cell.slope, cell.length)));
            }
        }
        if self.is_coupled || outputs_interact {
            if !insist && memory.together.rests() {
                state.directions.iter_mut().for_each(|direction| direction.stretch(memory.together.length));
                has_rested = true;
            } else {
                search_together(state, &self.surrogates(), fitter.weights(), &mut memory.together)?;
            }
        }
        self.memory = memory;
        Ok(has_rested)
    }

    /// Narrows each smoothing in step with its output's excess loss, and faster when that hardly falls.
    fn follow_excess(&mut self, state: &State, rate: f64) {
        for (memory, totals) in self.memory.outputs.iter_mut().zip(&state.totals.outputs) {
            if totals.excess > 0.0 && memory.excess > 0.0 {
                let ratio = (totals.excess / memory.excess).min(1.0);
                if 1.0 - ratio < tuning::STALLED * rate {
                    memory.narrow()
                } else {
                    memory.smoothing.follow(ratio)
                }
            }
            memory.excess = totals.excess;
        }
    }

    fn is_no_worse(&self, old: &Totals, new: &Totals) -> bool {
        new.is_finite()
            && (!self.is_conservative || new.loss <= old.loss + 4.0 * f64::EPSILON * old.loss_magnitude)
    }

    /// Takes an escape round if one is due, and if it gains more than a full step along the gradient would. It is
    /// not shrunk, which costs accuracy wherever gradient rounds are doing well.
    fn escape_round(&mut self, state: &mut State, fitter: &Fitter) -> Result<Option<Vec<Term>>> {
        let Some(scouts) = self.scouts.as_ref().filter(|_| fitter.grows_trees) else { return Ok(None) };
        if self.memory.escape_in > 0 {
            self.memory.escape_in -= 1;
            return Ok(None);
        }
        (self.memory.escape_in, self.memory.escape_wait) =
            (self.memory.escape_wait, self.memory.escape_wait.saturating_mul(2));
        // Slopes that seem slow at first often gather pace, and make a smoother model.
        let rate = fitter.params.rate().min(1.0);
        let early = tuning::ESCAPE_EARLY * (-rate * fitter.round as f64).exp();
        let needed = (1.0 + early) * self.memory.gain / rate;
        let (mut sections, mut at_stake) = (Vec::new(), 0.0);
        for (profile, sample) in self
            .profiles
            .iter()
            .zip(state.samples(self.profiles.iter().map(|profile| profile.section.as_ref()), scouts)?)
        {
            let stake = |sample: Sample| match profile.smoothing {
                Smoothing::Jumps { .. } => sample.mean_excess(),
                // Rows that tie on a corner hold their leaves still.
                Smoothing::Corner { .. } if sample.tied_share() > tuning::TIED_SHARE => sample.mean_excess(),
                _ => sample.stranded_excess(),
            };
            let excess = sample.map_or(0.0, |sample| stake(sample.within(profile.bounds)));
            sections.push(profile.section.as_ref().filter(|_| excess > 1e-3 * profile.excess));
            at_stake +=
                sections.last().copied().flatten().map_or(0.0, |_| excess * state.data.shard.total_weight);
        }
        let penalty = Some(fitter.params.penalty(0.0, 0.0));
        if at_stake <= needed.max(0.0)
            || escape::propose(state, fitter, &sections, penalty)? <= needed.max(0.0)
        {
            return Ok(None);
        }
        let terms = state.settle(fitter, 1.0);
        let totals = state.try_step(self)?;
        if !(totals.is_finite()
            && state.totals.loss - totals.loss > needed.max(tuning::ESCAPE_LEAST * at_stake))
        {
            // The trial has overwritten the gradients.
            return state.refresh(self).map(|()| None);
        }
        (self.memory.escape_in, self.memory.escape_wait) = (0, 1);
        state.accept(totals, &terms, fitter, self).map(|()| Some(terms))
    }
}

impl StepRule for Auto {
    fn surrogate(&self, block: &mut Block, output: usize) -> f64 {
        if self.is_at_jitter {
            let part = block.part(output);
            block.derivatives.hessian.get_mut(part).unwrap_or_default().fill(0.0);
        }
        if self.is_quadratic { 0.0 } else { self.surrogate_of(output).apply(block, output) }
    }

    fn round(&mut self, state: &mut State, fitter: &Fitter) -> Result<Vec<Term>> {
        self.escape_round(state, fitter)?.map_or_else(|| self.gradient_round(state, fitter), Ok)
    }

    fn reads_gradients(&self) -> bool {
        // Smoothing follows the excess loss, which comes with the gradients.
        !matches!(self.sharing, Sharing::Hessian(_)) || self.surrogates().iter().any(Surrogate::is_smoothed)
    }

    fn bounds(&self, state: &State) -> Result<Vec<Bounds>> {
        let bounds = |(output, profile): (usize, &Profile)| {
            let Bounds { low, high } = profile.bounds;
            if profile.tightens == [false; 2] {
                return Ok(profile.bounds);
            }
            let [least, greatest] = range(state.own_scores(output), &state.data.shard.cluster)?
                .map(|score| score.clamp(low, high));
            Ok(Bounds {
                low: if profile.tightens[0] { least } else { low },
                high: if profile.tightens[1] { greatest } else { high },
            })
        };
        self.profiles.iter().enumerate().map(bounds).collect()
    }

    fn memory(&self) -> serde_json::Value {
        serde_json::to_value(&self.memory).expect("the memory has only string keys")
    }

    fn restore(&mut self, memory: &serde_json::Value, state: &mut State) {
        self.is_at_jitter = false;
        let fits = |memory: &Memory| {
            memory.outputs.len() == self.profiles.len()
                && memory.shared_widths.len() == self.memory.shared_widths.len()
                && memory
                    .outputs
                    .iter()
                    .zip(&self.profiles)
                    .all(|(own, profile)| own.smoothing.is_like(profile.smoothing))
        };
        if let Some(memory) = Memory::deserialize(memory).ok().filter(fits) {
            state.constants.widths.clone_from(&memory.shared_widths);
            self.memory = memory;
        }
    }
}
