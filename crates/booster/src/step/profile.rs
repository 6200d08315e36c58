//! What is found out about each output before the first round, from its section of the loss.

use std::cell::LazyCell;
use std::ops::Range;

use lossmith_base::simd::weighted_sum;
use lossmith_base::threads::{BLOCK, pieces};
use lossmith_base::{Error, Result};
use lossmith_data::Shard;
use lossmith_model::Bounds;
use lossmith_objective::{CurveEvaluator, Curves, Moving, Objective, Order, PerRow, Section};
use rayon::prelude::*;

use super::bounds::{Hull, Reason, Side};
use super::domain::{Edge, edges};
use super::minima::{Minimum, minima, restrict};
use super::sample::{Draw, Sample};
use super::smoothing::Smoothing;
use super::start::jitter;
use super::state::State;
use crate::batch::{Block, copy_of};
use crate::tuning;

/// The usual links are all but straight over this distance.
const SHORTEST_UNDER_LINK: f64 = 0.25;

pub(crate) struct Profile {
    /// `None` where it would tell nothing that the Hessian does not.
    pub section: Option<Section>,
    /// The length scale of the score.
    pub length: f64,
    /// Each row's least loss, if that stays put while the other outputs and the constants move.
    pub floor: Option<PerRow<'static>>,
    /// Each row's best score, if that stays put and slopes do not lead the rows there.
    pub targets: Option<Vec<f64>>,
    /// The rows' mean loss above their least, at the start.
    pub excess: f64,
    /// The size of a typical row's slope there.
    pub slope: f64,
    pub smoothing: Smoothing,
    pub bounds: Bounds,
    /// Whether a model is to stop new rows at the furthest training score on each side, well short of its wall.
    pub tightens: [bool; 2],
    /// Whether no row's loss rises on both sides, as in classification, so that a search would always go further.
    pub saturates: bool,
    /// Whether it scales the slopes of another output, as a likelihood's spread does those of its mean.
    pub is_spread: bool,
}

impl Profile {
    /// The profile of an output whose Hessian is all that is known.
    pub fn plain(saturates: bool) -> Self {
        Self {
            section: None,
            length: 1.0,
            floor: None,
            targets: None,
            excess: 0.0,
            slope: 0.0,
            smoothing: Smoothing::None,
            bounds: Bounds::NONE,
            tightens: [false; 2],
            saturates,
            is_spread: false,
        }
    }

    /// The trust radius: the longest step of a leaf. Where residuals vanish, a spread's search would go on for ever.
    pub fn radius(&self) -> f64 {
        if self.is_spread { tuning::SPREAD_RADIUS * self.length } else { f64::INFINITY }
    }

    pub fn interacts(&self) -> bool {
        self.section.as_ref().is_some_and(Section::interacts)
    }
}

/// Profiles every output at the state's scores. If the model `extrapolates`, by an offset or a linear term, new rows
/// may rightly lie beyond all of these rows' minima.
pub(crate) fn profiles(
    state: &mut State,
    sections: Vec<Section>,
    extrapolates: bool,
    has_jitter: bool,
) -> Result<Vec<Profile>> {
    let (objective, shard) = (state.evaluator.objective, &state.data.shard);
    let has_classes = objective.program().shape.classes.is_some();
    let mut profiles: Vec<Profile> = (0..objective.outputs()).map(|_| Profile::plain(has_classes)).collect();
    if sections.iter().all(Section::is_empty) {
        return Ok(profiles);
    }
    let draw = Draw::with_extremes(&state.data.rows, shard)?;
    let samples: Vec<Sample> =
        state.samples(sections.iter().map(Some), &draw)?.into_iter().flatten().collect();
    let lengths: Vec<f64> = samples.iter().map(Sample::length).collect();
    if !objective.is_coupled() {
        require_slopes(&samples, objective.program().shape.classes == Some(2))?;
    }
    let magnitudes = objective.is_coupled().then(|| mean_slopes(state)).transpose()?;
    if has_jitter {
        for (output, _) in sections.iter().enumerate().filter(|(_, section)| !section.is_empty()) {
            let length = length_under_link(state, output, samples[output].label_spread())?;
            profiles[output] = Profile { length, ..Profile::plain(false) };
        }
        return Ok(profiles);
    }
    let scores = state.evaluator.bounded(&state.scores);
    let frozen = state.evaluator.whole.frozen(&scores, &state.constants)?;
    for (output, section) in sections.iter().enumerate().filter(|(_, section)| !section.is_empty()) {
        // While the scores are all but equal, a correlation's section is flat or has no minimum. The labels then
        // give the scale.
        let sample = &samples[output];
        let tells_nothing = |gradient: f64| {
            let (excess, trifle) = (sample.mean_excess(), 1e-3 * gradient);
            let is_flat = sample.mean(|row| sample.slopes[row].abs()) < trifle
                && excess < trifle * sample.label_spread();
            is_flat || (excess == 0.0 && edges(sample) == [None; 2])
        };
        if magnitudes.as_ref().is_some_and(|all| tells_nothing(all[output])) {
            profiles[output] = Profile { length: sample.label_spread(), ..Profile::plain(false) };
            continue;
        }
        let table = Table {
            curves: frozen.curves(section, 0..shard.rows),
            scores: &scores[output * shard.rows..][..shard.rows],
            shard,
        };
        let profile = measure(sample, &table, &lengths, objective, extrapolates)?;
        let is_spread = section.interacts()
            && !profile.saturates
            && samples.iter().any(|other| scales_slopes(other, output, lengths[output]));
        profiles[output] = Profile { section: Some(section.clone()), is_spread, ..profile };
    }
    Ok(profiles)
}

/// The length scale of an output whose sections have only the scale of their jitter. Without a link it is the labels'
/// `spread`. Under one, scores that vary so much may leave nearly all of the gradient to a few rows, so it is halved
/// until they do not.
fn length_under_link(state: &mut State, output: usize, spread: f64) -> Result<f64> {
    let shard = &state.data.shard;
    let mut concentration = |length: f64| -> Result<f64> {
        let mut scores = state.scores.to_vec();
        jitter(&mut scores[output * shard.rows..][..shard.rows], 4.0 * length, shard, output);
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.gradient(output), block.weights, f64::abs);
            sums[1] += weighted_sum(block.gradient(output), block.weights, |slope| slope * slope);
        };
        let sums = state.evaluator.sum(
            (Order::Gradient, &state.constants),
            copy_of(&scores, shard.rows),
            2,
            visit,
        )?;
        Ok(sums[1] / (sums[0] * sums[0]))
    };
    let (at_start, mut length) = (concentration(0.0)?, spread);
    while length > SHORTEST_UNDER_LINK && !(0.0..=2.0 * at_start).contains(&concentration(length)?) {
        length /= 2.0;
    }
    Ok(length)
}

/// The mean size of each output's gradient.
fn mean_slopes(state: &mut State) -> Result<Vec<f64>> {
    let (shard, outputs) = (&state.data.shard, state.evaluator.objective.outputs());
    let visit = |block: &mut Block, sums: &mut [f64]| {
        for (output, sum) in sums.iter_mut().enumerate() {
            *sum += weighted_sum(block.gradient(output), block.weights, f64::abs) / shard.total_weight;
        }
    };
    state.evaluator.sum(
        (Order::Gradient, &state.constants),
        copy_of(&state.scores, shard.rows),
        outputs,
        visit,
    )
}

/// All of this worker's rows along one output. They are searched only where a sample will not do.
struct Table<'t> {
    curves: Curves<'t>,
    scores: &'t [f64],
    shard: &'t Shard,
}

impl Table<'_> {
    /// Each row's minimum within the bounds.
    fn minima(&self, bounds: Bounds) -> Vec<Minimum> {
        let search = |block: Range<usize>| {
            let curves = self.curves.take(&block.clone().collect::<Vec<_>>());
            let mut found = minima(&curves, &self.scores[block]);
            restrict(&mut found, &curves, bounds);
            found
        };
        let blocks: Vec<_> = pieces(0..self.scores.len(), 4 * BLOCK).collect();
        blocks.into_par_iter().flat_map_iter(search).collect()
    }
}

/// One output's profile, but for what depends on the others.
fn measure(
    sample: &Sample,
    table: &Table,
    lengths: &[f64],
    objective: &Objective,
    extrapolates: bool,
) -> Result<Profile> {
    let steady = Steady::of(sample, lengths, objective.has_statistics());
    let is_endless = [0, 1]
        .map(|side| !objective.is_coupled() && sample.minima.iter().any(|minimum| minimum.is_endless(side)));
    let needs_hull = steady.minima && (is_endless != [false; 2] || steady.edges != [None; 2]);
    let hull =
        needs_hull.then(|| Hull::of(&table.minima(Bounds::NONE)).of_all(&table.shard.cluster)).transpose()?;
    let [low, high] = [0, 1].map(|side| {
        Side {
            side,
            sample,
            edge: steady.edges[side],
            hull,
            is_endless: is_endless[side],
            extrapolates,
            rows: table.shard.total_rows,
        }
        .bound()
    });
    let bounds = if low.0 < high.0 { Bounds { low: low.0, high: high.0 } } else { Bounds::NONE };

    let sample = &sample.clone().within(bounds);
    let all = LazyCell::new(|| table.minima(bounds));
    let floor = match common_floor(sample) {
        _ if !(steady.floor && sample.minima.iter().any(|minimum| minimum.loss.is_finite())) => None,
        Some(least) => Some(PerRow::Same(least)),
        None => Some(PerRow::Each(all.iter().map(|minimum| minimum.loss).collect())),
    };
    let strands = sample.stranded_excess() > tuning::STRANDED_SHARE * sample.mean_excess();
    let targets = (strands && floor.is_some() && steady.minima && !objective.is_hand_written())
        .then(|| all.iter().map(|minimum| minimum.at).collect());
    // A hand-written gradient is the caller's own smoothing. A minimum on a bound only looks like a corner.
    let jumps = Smoothing::jumps(sample).filter(|_| steady.shape && !objective.is_hand_written());
    let may_have_corner = floor.is_some() && low.1 != Reason::Pressed && high.1 != Reason::Pressed;
    let smoothing =
        jumps.or_else(|| may_have_corner.then(|| Smoothing::corner(sample))?).unwrap_or(Smoothing::None);
    Ok(Profile {
        section: None,
        length: sample.length(),
        floor,
        targets,
        excess: sample.mean_excess(),
        slope: sample.typical_slope(),
        smoothing,
        bounds,
        tightens: [low, high].map(|(_, reason)| reason == Reason::Wall && !extrapolates),
        saturates: smoothing == Smoothing::None && !sample.minima.iter().any(Minimum::is_attained),
        is_spread: false,
    })
}

/// Refuses a loss that is flat in every row, or in every row of one of two classes.
fn require_slopes(samples: &[Sample], has_two_classes: bool) -> Result<()> {
    let is_flat = |wanted: &dyn Fn(f64) -> bool| {
        samples.iter().all(|sample| {
            let labels = sample.labels();
            let mut rows = (0..sample.len()).filter(|&row| wanted(labels[row])).peekable();
            rows.peek().is_some()
                && rows.all(|row| {
                    sample.minima[row].open == [true; 2]
                        && sample.slopes[row] == 0.0
                        && sample.excess[row] == 0.0
                })
        })
    };
    match [0.0, 1.0].into_iter().find(|&class| has_two_classes && is_flat(&|label| label == class)) {
        Some(class) if !is_flat(&|_| true) => Err(Error::Data(format!(
            "the loss has no slope for any row with y = {class}. It sees the two classes as y = 0 and y = 1, whatever \
             their labels: for -1 and 1, write `(2*y - 1)` in place of `y`"
        ))),
        _ => Ok(()),
    }
}

/// What stays put when the frozen parts of a section move.
struct Steady {
    /// False if a threshold follows the rows, as a statistic or a learned width does. They then gain nothing by crossing
    /// a jump there, and steps that aim at the floor would pile them up on it.
    shape: bool,
    floor: bool,
    minima: bool,
    edges: [Option<Edge>; 2],
}

impl Steady {
    /// Moves all that is frozen, and looks again.
    fn of(sample: &Sample, lengths: &[f64], has_statistics: bool) -> Self {
        let shake = |part, value: f64| match part {
            Moving::Output(other) => value + lengths[other] / (2.0 + other as f64).sqrt(),
            Moving::Shared => 0.8 * value + if value == 0.0 { 0.2 } else { 0.0 },
        };
        let found = edges(sample);
        let Some(curves) = sample.curves.moved(shake) else {
            return Self { shape: true, floor: true, minima: true, edges: found };
        };
        let (shaken, tolerance) =
            (Sample::of(curves, sample.scores.clone(), sample.weights.clone()), 1e-3 * sample.length());
        let change = |of: fn(&Minimum) -> f64| {
            sample.mean(|row| (of(&shaken.minima[row]) - of(&sample.minima[row])).abs())
        };
        let others = if found == [None; 2] { found } else { edges(&shaken) };
        let stays = |side: usize| {
            found[side]
                .filter(|edge| others[side].is_some_and(|other| (other.at() - edge.at()).abs() <= tolerance))
        };
        let moved = sample.mean(|row| (shaken.excess[row] - sample.excess[row]).abs());
        let crossed = sample.mean(|row| f64::from(shaken.is_at_minimum(row) != sample.is_at_minimum(row)));
        let shape = crossed < 0.005 && (!has_statistics || moved <= 1e-3 * sample.mean_excess());
        Self {
            shape,
            floor: shape && change(|minimum| minimum.loss) <= 1e-3 * sample.mean_excess(),
            minima: change(|minimum| if minimum.is_attained() { minimum.at } else { 0.0 }) <= tolerance,
            edges: [0, 1].map(stays),
        }
    }
}

/// Whether moving `output` changes the size of the slopes of another's `sample`.
fn scales_slopes(sample: &Sample, output: usize, length: f64) -> bool {
    let [below, above] = [-0.125, 0.125].map(|share| {
        let shift = |part, value| if part == Moving::Output(output) { value + share * length } else { value };
        let slopes = sample
            .curves
            .moved(shift)
            .map(|curves| std::mem::take(CurveEvaluator::default().slopes(&curves, &sample.scores)));
        slopes.map_or(0.0, |slopes| sample.mean(|row| slopes.gradient[row].abs()))
    });
    (above - below).abs() > 0.04 * (above + below)
}

/// The least loss, if it is the same for all rows.
fn common_floor(sample: &Sample) -> Option<f64> {
    let least = sample.minima.iter().map(|minimum| minimum.loss).fold(f64::INFINITY, f64::min);
    let tolerance = 1e-6 * sample.mean_excess();
    let is_near = |row: usize| {
        let own = if sample.excess[row] > 0.0 { 1e-3 * sample.excess[row] } else { tolerance };
        sample.minima[row].loss - least <= tolerance.min(own)
    };
    (0..sample.len()).all(is_near).then_some(least)
}
