//! Which of a loss's outputs and learned constants say where the label lies, and which say how noisy it is.
//!
//! Names and links do not matter. A location has a best value in each row. What measures noise changes how much it
//! costs to miss that value, and leaves the value where it is.

use lossmith_base::{Error, Result};
use lossmith_data::OffsetOutputs;
use lossmith_objective::{Constants, Moving, Objective, Section};

use super::sample::{Draw, Sample};
use super::start::{Origin, initialise};
use crate::batch::BatchEvaluator;
use crate::prepared::Prepared;

/// A change of the cost below this share is rounding, and so is a movement below this share of a length.
const TRIFLE: f64 = 1e-4;
/// A location counts as staying if it moves, in lengths, by less than this share of the change in its cost. The mode of
/// a skewed distribution shifts a little with its spread.
const STAYS: f64 = 0.25;

#[derive(Clone, Debug, Default)]
pub(crate) struct OutputRoles {
    /// The outputs whose best value in a row depends on no other output, but for those that measure noise.
    locations: Vec<usize>,
    /// The outputs that measure noise.
    pub spreads: Vec<usize>,
    /// The learned constants that do.
    pub noise_constants: Vec<usize>,
    /// Whether every output is best at the same place in a row, as several quantiles of one label are.
    pub are_levels: bool,
    /// Whether one output's slope depends on another output.
    pub interact: bool,
    /// Whether each output has a label and a loss of its own.
    are_separate: bool,
    /// The constant scores with the least loss.
    pub start: Vec<f64>,
}

/// What moving something else does to the rows that have a best value in one output.
#[derive(Clone, Copy)]
struct Influence {
    /// How far that value moves, in lengths.
    movement: f64,
    /// How much the cost of missing it changes, as a share.
    scaling: f64,
}

impl Influence {
    fn of(before: &Sample, after: &Sample) -> Self {
        let both = |row: usize| before.minima[row].is_attained() && after.minima[row].is_attained();
        let mean =
            |term: &dyn Fn(usize) -> f64| before.mean(|row| if both(row) { term(row) } else { f64::NAN });
        Self {
            movement: mean(&|row| (after.minima[row].at - before.minima[row].at).abs()) / before.length(),
            scaling: mean(&|row| (after.excess[row] - before.excess[row]).abs())
                / mean(&|row| before.excess[row]),
        }
    }

    fn is_of_noise(self) -> bool {
        self.scaling > TRIFLE && self.movement < STAYS * self.scaling
    }
}

impl OutputRoles {
    /// A loss that cannot be started has no roles. Its fit will say why.
    pub fn find(objective: &Objective, data: &Prepared) -> Result<Self> {
        let program = objective.program();
        if program.shape.classes.is_some() || (objective.outputs() == 1 && program.learned.is_empty()) {
            return Ok(Self::default());
        }
        match Self::probe(objective, data) {
            Err(error @ Error::Exchange(_)) => Err(error),
            found => Ok(found.unwrap_or_default()),
        }
    }

    fn probe(objective: &Objective, data: &Prepared) -> Result<Self> {
        let (outputs, shard, sections) = (objective.outputs(), &data.shard, objective.sections()?);
        let interact = sections.is_empty() || sections.iter().any(Section::interacts);
        let are_separate = !interact && objective.program().shape.labels == outputs;
        if sections.is_empty() || (are_separate && objective.program().learned.is_empty()) {
            return Ok(Self { are_separate, ..Self::default() });
        }
        let mut evaluator = BatchEvaluator::new(objective, &data.rows, &shard.cluster)?;
        // Where a single column belongs is still to be found.
        let offset =
            data.offset(outputs).ok().flatten().filter(|_| data.features().offset_columns() == outputs);
        let start = initialise(
            &mut evaluator,
            data,
            Origin { offset, base_score: None, constants: objective.initial_constants() },
        )?;
        let (scores, draw) = (evaluator.bounded(&start.scores), Draw::with_extremes(&data.rows, shard)?);
        let mut sample_all = |scores: &[f64], constants: &Constants| {
            let frozen = evaluator.whole.frozen(scores, constants)?;
            let sample = |(output, section)| {
                Sample::new(
                    &frozen.curves(section, 0..shard.rows),
                    &scores[output * shard.rows..],
                    &draw,
                    &shard.cluster,
                )
            };
            sections.iter().enumerate().map(sample).collect::<Result<Vec<Sample>>>()
        };
        let samples = sample_all(&scores, &start.constants)?;
        let has_best: Vec<usize> = (0..outputs)
            .filter(|&output| samples[output].minima.iter().any(|minimum| minimum.is_attained()))
            .collect();

        let influence = |mover: usize, output: usize| {
            let (own, step) = (&samples[output], 0.125 * samples[mover].length());
            let shift = |part, value| if part == Moving::Output(mover) { value + step } else { value };
            let curves =
                own.curves.moved(shift).filter(|_| mover != output && sections[output].interacts())?;
            Some(Influence::of(own, &Sample::of(curves, own.scores.clone(), own.weights.clone())))
        };
        let stays = |output: usize, movers: &[usize]| {
            movers.iter().all(|&mover| influence(mover, output).is_none_or(|found| found.movement <= TRIFLE))
        };
        // A location also changes what it costs to miss a shape, but its own best value depends on nothing.
        let is_spread = |&mover: &usize| {
            has_best.iter().any(|&output| influence(mover, output).is_some_and(Influence::is_of_noise))
                && !stays(mover, &has_best)
        };
        let mut spreads: Vec<usize> = has_best.iter().copied().filter(is_spread).collect();
        if spreads.len() == has_best.len() {
            spreads.clear();
        }
        let others: Vec<usize> = (0..outputs).filter(|output| !spreads.contains(output)).collect();
        let is_location = |output: &usize| has_best.contains(output) && stays(*output, &others);
        let locations: Vec<usize> = others.iter().copied().filter(is_location).collect();

        let mut noise_constants = Vec::new();
        for (at, declared) in objective.initial_constants().learned.into_iter().enumerate() {
            let fitted = start.constants.learned[at];
            // Beside a constant location, one may have gone to where the loss is level, as degrees of freedom do.
            for value in [fitted + 0.05 * fitted.abs().max(0.2), declared] {
                let mut moved = start.constants.clone();
                moved.learned[at] = value;
                let after = sample_all(&scores, &moved)?;
                // Rows merge by their frozen parts, and sums over rows may have moved apart.
                let alike = others.iter().filter(|&&output| after[output].len() == samples[output].len());
                let found: Vec<Influence> =
                    alike.map(|&output| Influence::of(&samples[output], &after[output])).collect();
                if found.iter().any(|found| found.movement.max(found.scaling) > TRIFLE) {
                    noise_constants.extend(found.into_iter().any(Influence::is_of_noise).then_some(at));
                    break;
                }
            }
        }

        let is_as_first = |own: &Sample| {
            let first = &samples[0];
            own.len() == first.len()
                && own.mean(|row| (own.minima[row].at - first.minima[row].at).abs())
                    <= TRIFLE * first.length()
        };
        let are_levels =
            outputs > 1 && !interact && locations.len() == outputs && samples.iter().all(is_as_first);
        Ok(Self {
            locations,
            spreads,
            noise_constants,
            are_levels,
            interact: interact && outputs > 1,
            are_separate,
            start: start.base_scores,
        })
    }

    /// Where an offset of one column goes.
    pub fn offset_outputs(&self, outputs: usize) -> OffsetOutputs {
        match self.locations[..] {
            _ if outputs == 1 || self.are_separate || self.locations.len() == outputs => OffsetOutputs::All,
            [location] => OffsetOutputs::Only(location),
            _ => OffsetOutputs::Unclear,
        }
    }
}
