//! What is found out about a loss on a table before the first round.

use lossmith_objective::{Constants, Objective, Order};

use super::FEW_OUTPUTS;
use super::corner::Corner;
use super::domain::{Edge, Lookout};
use super::floor::{Descender, Floor};
use super::line::ConstantScores;
use super::penalties::Role;
use super::reduced::Reduced;
use super::scale::{bending_lengths, find_spreads};
use super::start::Start;
use super::sweep::{Block, Sweeper};
use super::together::batches;
use crate::cluster::sum_one;
use crate::data::{Place, Prepared};
use crate::error::{Error, Result};
use crate::params::Step;
use crate::random::Key;

/// Rows that the rough search for a start looks at, for one output.
const SAMPLE: usize = 4096;
/// From this many rows, a start need not be exact to rounding.
const LARGE_TABLE: usize = 100_000;

/// Where training begins.
pub(crate) struct Origin {
    /// The fixed part of every score: the offset, and any earlier model.
    pub offset: Option<Vec<f64>>,
    /// The constant to add to it, or `None` to fit one.
    pub base_score: Option<f64>,
    pub constants: Constants,
}

pub(crate) struct Survey {
    pub base_scores: Vec<f64>,
    pub constants: Constants,
    /// The size of the fixed noise that a loss needs if it is undefined where all scores are equal, or 0.
    pub jitter: f64,
    pub(super) scores: Vec<f64>,
    pub(super) quadratic: bool,
    /// For each output, the distance over which the loss bends.
    pub(super) lengths: Vec<f64>,
    pub(super) floor: Option<Floor>,
    pub(super) corner: Corner,
    /// For each output, the two ends of its range.
    pub(super) edges: Vec<[Edge; 2]>,
    /// For each output, whether it is a spread.
    spreads: Vec<bool>,
    /// Whether the loss only approaches its least value, so that a search would always want to go further.
    pub(super) classifies: bool,
}

impl Survey {
    pub fn new(sweeper: &mut Sweeper, data: &Prepared, mut origin: Origin, step: Step) -> Result<Self> {
        let objective = sweeper.objective;
        if !objective.has_slope() {
            return Err(Error::NoSlope);
        }
        let outputs = objective.outputs();
        let mut start = Start::new(outputs, origin.constants.clone());
        let amplitude =
            if objective.is_coupled() { part_scores(sweeper, data, &mut origin, &mut start)? } else { 0.0 };
        let mut whole = ConstantScores { sweeper, offset: origin.offset.as_deref() };
        let fixed = origin.constants == Constants::default();
        let quadratic = fixed && objective.is_quadratic() && start.solve_quadratic(&mut whole)?;
        if !quadratic && !find_start(&mut start, &mut whole, &data.place)? {
            return Err(failure(&mut whole, data, &start));
        }
        if let Some(score) = origin.base_score {
            start.point.fill(score);
            start.constants.learned = origin.constants.learned;
        }
        start.refresh(&whole)?;
        require_slope_in_each_class(&mut whole, &start)?;
        let mut survey = Self {
            scores: whole.scores(&start.point),
            base_scores: start.point,
            constants: start.constants,
            edges: vec![[Edge::Open; 2]; outputs],
            spreads: vec![false; outputs],
            jitter: amplitude,
            quadratic,
            lengths: vec![1.0; outputs],
            floor: None,
            corner: Corner::default(),
            classifies: outputs > 1 && objective.program().shape.classes.is_some(),
        };
        if !quadratic && step == Step::Auto {
            survey.measure(&mut whole, &data.place)?;
        }
        Ok(survey)
    }

    pub(super) fn roles(&self) -> Vec<Role> {
        let role = |&is_spread: &bool| match self.spreads.len() {
            1 if self.classifies => Role::TwoClasses,
            _ if self.classifies => Role::OneOfManyClasses,
            _ if is_spread => Role::Spread,
            _ if self.spreads.contains(&true) => Role::BesideSpread,
            _ => Role::Quantity,
        };
        self.spreads.iter().map(role).collect()
    }

    /// Finds the lengths, the floor and the edges.
    fn measure(&mut self, whole: &mut ConstantScores, place: &Place) -> Result<()> {
        let (objective, rows) = (whole.sweeper.objective, whole.sweeper.rows);
        with_stand_in(whole, place, |table, _| {
            let scores = table.scores(&self.base_scores);
            for batch in batches(self.lengths.len()) {
                let lengths = bending_lengths(table.sweeper, &scores, place, &batch, &self.constants)?;
                batch.iter().zip(lengths).for_each(|(&output, length)| self.lengths[output] = length);
            }
            if objective.is_coupled() {
                return Ok(());
            }
            let mean_score = |output: usize| {
                let mean_offset =
                    table.offset.map(|_| self.scores[output * place.rows..][..place.rows].iter().sum());
                mean_offset.map_or(Ok(self.base_scores[output]), |sum| {
                    Ok(sum_one(&place.cluster, sum)? / place.total_rows as f64)
                })
            };
            let centre = (0..self.lengths.len()).map(mean_score).collect::<Result<Vec<f64>>>()?;
            let mut minima = Vec::new();
            if centre.len() == 1 && self.constants == Constants::default() {
                let descender = Descender {
                    objective,
                    constants: &self.constants,
                    start: centre[0],
                    length: self.lengths[0],
                };
                let mut floor = descender.floor(rows);
                place.cluster.max(bytemuck::cast_slice_mut(std::slice::from_mut(&mut floor.extremes)))?;
                floor.total = sum_one(&place.cluster, floor.total)?;
                minima = descender.minima(table.sweeper.rows);
                if let Some((corner, distance)) =
                    Corner::find(table.sweeper, &scores, &minima, &self.constants)?
                {
                    (self.corner, self.lengths[0]) = (corner, distance);
                }
                (self.classifies, self.floor) = (floor.extremes.attained == 0.0, Some(floor));
            } else if (2..=FEW_OUTPUTS).contains(&centre.len()) && !self.classifies {
                self.spreads = find_spreads(table.sweeper, &scores, &self.lengths, &self.constants)?;
            }
            let floor = self.floor.as_ref().map(|floor| (floor, &minima[..]));
            let mut lookout =
                Lookout { sweeper: table.sweeper, point: &centre, constants: &self.constants, floor };
            for batch in batches(centre.len()) {
                for (side, sign) in [-1.0, 1.0].into_iter().enumerate() {
                    let lengths: Vec<_> =
                        batch.iter().map(|&output| (output, sign * self.lengths[output])).collect();
                    if batch.len() == 1 || lookout.may_end(&lengths)? {
                        for (output, length) in lengths {
                            self.edges[output][side] = lookout.edge(output, length)?;
                        }
                    }
                }
            }
            Ok(())
        })
    }
}

/// A formula for labels of -1 and 1 has no slope for class 0, which it then ignores.
fn require_slope_in_each_class(whole: &mut ConstantScores, start: &Start) -> Result<()> {
    let objective = whole.sweeper.objective;
    if objective.program().shape.classes != Some(2) || objective.outputs() > 1 || objective.is_coupled() {
        return Ok(());
    }
    let labels = &whole.sweeper.rows.labels[0];
    let visit = |block: &Block, sums: &mut [f64]| {
        for (gradient, &label) in block.gradient(0).iter().zip(&labels[block.rows.clone()]) {
            sums[2 * label as usize] += 1.0;
            sums[2 * label as usize + 1] += gradient.abs();
        }
    };
    let mut silent = [true; 2];
    for at in [start.point[0], -4.0, 4.0, 0.3, -100.0, 100.0] {
        let sums =
            whole.sweeper.sum((Order::Gradient, &start.constants), |_, _, out| out.fill(at), 4, visit)?;
        silent = [0, 1].map(|class| silent[class] && sums[2 * class] > 0.0 && sums[2 * class + 1] == 0.0);
        if silent == [false; 2] {
            return Ok(());
        }
    }
    Err(Error::Data(format!(
        "the loss has no slope for any row with y = {}. It sees the two classes as y = 0 and y = 1, whatever \
         their labels: for -1 and 1, write `(2*y - 1)` in place of `y`",
        usize::from(silent[1])
    )))
}

/// Runs `work` on a small table that the loss can hardly tell from the whole, and says whether it cannot at all.
fn with_stand_in<T>(
    whole: &mut ConstantScores,
    place: &Place,
    work: impl FnOnce(&mut ConstantScores, bool) -> Result<T>,
) -> Result<T> {
    let (objective, rows): (&Objective, _) = (whole.sweeper.objective, whole.sweeper.rows);
    if objective.is_coupled() {
        return work(whole, true);
    }
    let merged = Reduced::merged(rows).filter(|_| whole.offset.is_none());
    let mergeable = sum_one(&place.cluster, f64::from(merged.is_none()))? == 0.0;
    let size = (SAMPLE / objective.outputs().div_ceil(4)).max(256);
    let (reduced, exact) = match merged {
        Some((merged, _)) if mergeable => (merged, true),
        _ if place.total_rows <= size => return work(whole, true),
        _ => (Reduced::sample(rows, whole.offset, place, size), false),
    };
    let mut sweeper = Sweeper::new(objective, &reduced.rows, &place.cluster)?;
    work(&mut ConstantScores { sweeper: &mut sweeper, offset: reduced.offset.as_deref() }, exact)
}

/// A loss such as a correlation exists only once the scores differ. If that is so here, this adds a little noise to
/// the offset, and returns its size.
fn part_scores(
    sweeper: &mut Sweeper,
    data: &Prepared,
    origin: &mut Origin,
    start: &mut Start,
) -> Result<f64> {
    let outputs = start.point.len();
    let mut is_defined = |offset: Option<&[f64]>| {
        let mut table = ConstantScores { sweeper: &mut *sweeper, offset };
        Ok::<_, Error>(
            start.refresh(&table).is_ok() && table.probe(&start.point, 0, 0.0, &start.constants)?.is_finite(),
        )
    };
    if is_defined(origin.offset.as_deref())? {
        return Ok(0.0);
    }
    let amplitude = 0.01 * label_spread(data)?.min(1.0);
    let mut parted = origin.offset.clone().unwrap_or_else(|| vec![0.0; data.place.rows * outputs]);
    jitter(&mut parted, amplitude, &data.place);
    if !is_defined(Some(&parted))? {
        return Ok(0.0);
    }
    origin.offset = Some(parted);
    Ok(amplitude)
}

/// Returns false if the loss is finite nowhere.
fn find_start(start: &mut Start, whole: &mut ConstantScores, place: &Place) -> Result<bool> {
    if whole.sweeper.objective.is_coupled() && ignores_shift(start, whole)? {
        return Ok(true);
    }
    let tolerance = if place.total_rows < LARGE_TABLE { 1e-13 } else { 1e-7 };
    let mut was_exact = false;
    let rough = with_stand_in(whole, place, |table, exact| {
        was_exact = exact;
        Ok(start.scan(table)? && start.refine(table, if exact { tolerance } else { 1e-4 }, usize::MAX)?)
    });
    if was_exact {
        return rough;
    }
    // A sample can lack the rows that give the loss its minimum, or those that make it undefined.
    Ok((rough.unwrap_or(false) && start.refine(whole, tolerance, 3)?)
        || (start.scan(whole)? && start.refine(whole, tolerance, 3)?))
}

/// Whether a loss on coupled rows depends only on differences of scores, as ranking does. It then starts at 0.
fn ignores_shift(start: &mut Start, table: &mut ConstantScores) -> Result<bool> {
    start.point.fill(0.0);
    start.refresh(table)?;
    let mut level = start.point.len() == 1 && start.constants.learned.is_empty();
    for at in [0.0, 1.0] {
        let probe = table.probe(&start.point, 0, at, &start.constants)?;
        level &= probe.is_finite() && probe.slope.abs() < 1e-7 * probe.magnitude;
    }
    Ok(level)
}

/// The error for a loss that is finite at no constant score: a row that fails at the best one tried.
fn failure(whole: &mut ConstantScores, data: &Prepared, start: &Start) -> Error {
    match whole.sweeper.first_failure(&whole.scores(&start.point), &start.constants) {
        Ok(Some((row, problem))) => data.source.error(row, problem),
        Ok(None) => Error::Data("the loss is not finite on the training data at any constant score".into()),
        Err(error) => error,
    }
}

/// The standard deviation of the first label, or 1 if it has none.
fn label_spread(data: &Prepared) -> Result<f64> {
    let (labels, place) = (&data.rows.labels[0], &data.place);
    let mean = |sum: f64| sum_one(&place.cluster, sum).map(|sum| sum / place.total_rows as f64);
    let centre = mean(labels.iter().sum())?;
    let spread = mean(labels.iter().map(|label| (label - centre).powi(2)).sum())?.sqrt();
    Ok(if spread > 0.0 && spread.is_finite() { spread } else { 1.0 })
}

/// Adds fixed noise of this size to every score.
pub(crate) fn jitter(scores: &mut [f64], amplitude: f64, place: &Place) {
    for (output, scores) in scores.chunks_mut(place.rows.max(1)).enumerate() {
        for (row, score) in scores.iter_mut().enumerate() {
            *score += amplitude * (Key(output as u64).with(place.number_of(row) as u64).uniform() - 0.5);
        }
    }
}
