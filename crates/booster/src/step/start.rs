//! The constant scores that training starts from, or the reason why there are none.

use std::borrow::Cow;
use std::ops::Range;

use lossmith_objective::{Cluster, Constants, CurveEvaluator, Order, Rows, Section};

use super::domain::{Edge, edges};
use super::learned::improve_learned;
use super::minima::distinct;
use super::minimise::{Bracket, Tolerance, conjugate_gradients, scan};
use super::sample::{Draw, Sample, quantiles};
use super::surrogate::{bounded, project};
use crate::batch::{BatchEvaluator, Block, Fill, copy_of, sum_curves};
use crate::cluster::sum_one;
use crate::data::{Place, Prepared};
use crate::error::{Error, Result};
use crate::model::{Bounds, clamp};
use crate::random::Key;
use crate::simd::weighted_sum;
use crate::threads::BLOCK;
use crate::tuning;

const MOST_SWEEPS: usize = 30;
const MOST_PASSES: usize = 60;
/// The quantiles of the rows' minima that are tried as starts.
const QUANTILES: usize = 24;
/// Up to this many outputs that interact, all combinations of a few likely scores are tried.
const COMBINED_OUTPUTS: usize = 4;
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

pub(crate) struct Start {
    /// The constant scores with the least loss. Training starts elsewhere if they lie on a plateau.
    pub best_constant: Vec<f64>,
    pub base_scores: Vec<f64>,
    pub scores: Vec<f64>,
    pub constants: Constants,
    /// The size of the fixed noise that a loss needs if it is undefined where all scores are equal, or 0.
    pub jitter: f64,
    /// Each output's section, or `None` for a quadratic loss, which needs none.
    pub sections: Option<Vec<Section>>,
}

/// Finds the start. It leaves the evaluator with bounds that keep the loss finite.
pub(crate) fn initialise(
    evaluator: &mut BatchEvaluator,
    data: &Prepared,
    mut origin: Origin,
) -> Result<Start> {
    let (objective, place) = (evaluator.objective, &data.place);
    let jitter = if objective.is_coupled() { part_scores(evaluator, data, &mut origin)? } else { 0.0 };
    let mut whole = ConstantFit::new(evaluator, origin.offset.as_deref(), origin.constants.clone());
    let is_quadratic =
        origin.constants == Constants::default() && objective.is_quadratic() && whole.solve_quadratic()?;
    let sections = (!is_quadratic).then(|| objective.sections()).transpose()?;
    if let Some(sections) = &sections {
        let draw = Draw::with_extremes(&data.rows, place)?;
        let (precision, sweeps) =
            if place.total_rows < LARGE_TABLE { (1e-13, MOST_SWEEPS) } else { (1e-4, 3) };
        // A sample can lack the rows that give the loss its minimum, or those that make it undefined.
        let is_found = (!objective.is_coupled()
            && whole.search_sample(sections, &draw).unwrap_or(false)
            && whole.refine(sections, precision, sweeps)?)
            || (whole.search(sections, &draw)? && whole.refine(sections, precision, MOST_SWEEPS)?);
        if !is_found {
            let scores = whole.scores;
            return Err(match whole.evaluator.first_failure(&scores, &whole.constants)? {
                Some((row, problem)) => data.source.error(row, problem),
                None => {
                    Error::Data("the loss is not finite on the training data at any constant score".into())
                }
            });
        }
    }
    for (output, section) in sections.iter().flatten().enumerate().filter(|_| place.total_rows < LARGE_TABLE)
    {
        whole.centre(section, output)?;
    }
    let best_constant = whole.point.clone();
    for (output, section) in sections.iter().flatten().enumerate() {
        whole.leave_plateau(section, output, place)?;
    }
    if let Some(score) = origin.base_score {
        (0..objective.outputs()).for_each(|output| whole.set(output, score));
        whole.constants.learned = origin.constants.learned;
    }
    whole.refresh_statistics()?;
    let ConstantFit { point, constants, mut scores, .. } = whole;
    let fill = constant_scores(origin.offset.as_deref(), place.rows, &point);
    scores
        .chunks_mut(place.rows.max(1))
        .enumerate()
        .for_each(|(output, scores)| fill(output, 0..place.rows, scores));
    Ok(Start { best_constant, base_scores: point.clone(), scores, constants, jitter, sections })
}

fn constant_scores(offset: Option<&[f64]>, rows: usize, point: &[f64]) -> impl Fill {
    move |output: usize, range: Range<usize>, out: &mut [f64]| match offset {
        Some(offset) => out
            .iter_mut()
            .zip(&offset[output * rows..][range])
            .for_each(|(out, offset)| *out = offset + point[output]),
        None => out.fill(point[output]),
    }
}

/// Weighted sums over a table, along one output.
#[derive(Clone, Copy, Debug)]
struct Probe {
    loss: f64,
    slope: f64,
    /// The sum of the slopes' sizes, against which a slope is small or not.
    magnitude: f64,
}

/// What a first look has shown of one output.
#[derive(Clone, Copy)]
struct Scales {
    length: f64,
    /// The rows' mean loss above their least.
    excess: f64,
}

/// A table whose scores are one constant for each output, plus an offset.
struct ConstantFit<'e, 'a> {
    evaluator: &'e mut BatchEvaluator<'a>,
    offset: Option<&'e [f64]>,
    point: Vec<f64>,
    /// The scores at `point`, within the evaluator's bounds.
    scores: Vec<f64>,
    constants: Constants,
    scales: Vec<Scales>,
}

impl<'e, 'a> ConstantFit<'e, 'a> {
    fn new(evaluator: &'e mut BatchEvaluator<'a>, offset: Option<&'e [f64]>, constants: Constants) -> Self {
        let outputs = evaluator.objective.outputs();
        let scores = offset.map_or_else(|| vec![0.0; outputs * evaluator.rows.len()], <[f64]>::to_vec);
        let scales = vec![Scales { length: 1.0, excess: 0.0 }; outputs];
        Self { evaluator, offset, point: vec![0.0; outputs], scores, constants, scales }
    }

    fn set(&mut self, output: usize, at: f64) {
        self.point[output] = at;
        let rows = self.evaluator.rows.len();
        let scores = &mut self.scores[output * rows..][..rows];
        constant_scores(self.offset, rows, &self.point)(output, 0..rows, scores);
        clamp(&self.evaluator.bounds[output..=output], scores);
    }

    fn set_all(&mut self, point: &[f64]) {
        point.iter().enumerate().for_each(|(output, &at)| self.set(output, at));
    }

    fn refresh_statistics(&mut self) -> Result<()> {
        let BatchEvaluator { objective, rows, cluster, .. } = self.evaluator;
        Ok(objective.refresh_statistics(rows, &self.scores, &mut self.constants, cluster)?)
    }

    /// The loss, and the sums of each output's slopes, their sizes and their Hessians, if `order` has them.
    fn sums(&mut self, order: Order) -> Result<(f64, Vec<[f64; 3]>)> {
        let bounds = self.evaluator.bounds.clone();
        let visit = |block: &mut Block, sums: &mut [f64]| {
            sums[0] += weighted_sum(block.value(), block.weights, |value| value);
            for (output, [slope, magnitude, hessian]) in sums[1..].as_chunks_mut().0.iter_mut().enumerate() {
                let part = block.part(output);
                project(bounds[output], &block.scores[part.clone()], &mut block.derivatives.gradient[part]);
                *slope += weighted_sum(block.gradient(output), block.weights, |slope| slope);
                *magnitude += weighted_sum(block.gradient(output), block.weights, f64::abs);
                if order == Order::Hessian {
                    *hessian += weighted_sum(block.hessian(output), block.weights, |h| {
                        if h >= 0.0 { h } else { f64::NAN }
                    });
                }
            }
        };
        let fill = copy_of(&self.scores, self.evaluator.rows.len());
        let sums = self.evaluator.sum((order, &self.constants), fill, 1 + 3 * self.point.len(), visit)?;
        Ok((sums[0], sums[1..].as_chunks().0.to_vec()))
    }

    /// The loss with fresh statistics, or NaN if it or a slope is not finite.
    fn loss(&mut self) -> Result<f64> {
        self.refresh_statistics()?;
        let (loss, sums) = self.sums(Order::Gradient)?;
        Ok(if loss.is_finite() && sums.iter().all(|sums| sums[1].is_finite()) { loss } else { f64::NAN })
    }

    fn sample(&mut self, section: &Section, output: usize, draw: &Draw) -> Result<Sample> {
        let BatchEvaluator { rows, cluster, whole, .. } = self.evaluator;
        let curves = whole.frozen(&self.scores, &self.constants)?.curves(section, 0..rows.len());
        Sample::new(&curves, &self.scores[output * rows.len()..], draw, cluster)
    }

    /// Solves a quadratic loss in closed form. Returns false if some row curves downwards, or is not finite.
    fn solve_quadratic(&mut self) -> Result<bool> {
        // The second pass removes the first one's rounding, where labels are far from 0.
        for _ in 0..2 {
            let (loss, sums) = self.sums(Order::Hessian)?;
            let [slope, _, hessian] = sums[0];
            if !((loss + slope + hessian).is_finite() && hessian > 0.0) {
                return Ok(false);
            }
            self.set(0, self.point[0] - slope / hessian);
        }
        Ok(true)
    }

    /// The sums of one output's section at `at`, with all else frozen.
    fn probe_section(&mut self, section: &Section, output: usize, at: f64) -> Result<Probe> {
        let BatchEvaluator { rows, cluster, bounds, whole, interrupt, .. } = self.evaluator;
        interrupt.check()?;
        let (frozen, offset) = (
            whole.frozen(&self.scores, &self.constants)?,
            self.offset.map(|all| &all[output * rows.len()..]),
        );
        let visit = |evaluators: &mut [CurveEvaluator], range: Range<usize>, sums: &mut [f64]| {
            let [scores, room] = &mut [[0.0; BLOCK]; 2];
            let (scores, weights) =
                (&mut scores[..range.len()], rows.weights.as_ref().map(|all| &all[range.clone()]));
            constant_scores(offset, 0, &[at])(0, range.clone(), scores);
            let found =
                evaluators[0].slopes(&frozen.curves(section, range), bounded(bounds[output], scores, room));
            project(bounds[output], scores, &mut found.gradient);
            sums[0] += weighted_sum(&found.value, weights, |value| value);
            sums[1] += weighted_sum(&found.gradient, weights, |slope| slope);
            sums[2] += weighted_sum(&found.gradient, weights, f64::abs);
        };
        let sums = sum_curves((rows.len(), 1), cluster, 3, visit)?;
        Ok(Probe { loss: sums[0], slope: sums[1], magnitude: sums[2] })
    }

    /// The loss along one output. Its section costs least, but knows nothing of sums and statistics that move with it.
    fn probe(&mut self, section: &Section, output: usize, at: f64, fresh: bool) -> Result<Probe> {
        let objective = self.evaluator.objective;
        if !(objective.is_coupled() || (fresh && objective.has_statistics())) {
            return self.probe_section(section, output, at);
        }
        self.set(output, at);
        if fresh {
            self.refresh_statistics()?;
        }
        let (loss, sums) = self.sums(Order::Gradient)?;
        Ok(Probe { loss, slope: sums[output][0], magnitude: sums[output][1] })
    }

    /// Searches the drawn rows alone, and moves to their best point.
    fn search_sample(&mut self, sections: &[Section], draw: &Draw) -> Result<bool> {
        let BatchEvaluator { objective, rows: table, cluster, .. } = *self.evaluator;
        let offsets = self.offset.into_iter().flat_map(|offset| {
            (0..sections.len().max(self.point.len())).map(|output| &offset[output * table.len()..])
        });
        let columns = table.labels.iter().chain(&table.columns).map(|column| &**column).chain(offsets);
        let columns: Vec<Vec<f64>> =
            columns.map(|column| draw.gather(column, cluster)).collect::<Result<_>>()?;
        let (firsts, places) = distinct(columns[0].len(), columns.iter().map(Vec::as_slice));
        let mut weights = vec![0.0; firsts.len()];
        cluster
            .gather(&draw.weights)?
            .concat()
            .iter()
            .zip(places)
            .for_each(|(weight, place)| weights[place] += weight);
        let mut merged =
            columns.iter().map(|column| firsts.iter().map(|&row| column[row]).collect::<Cow<[f64]>>());
        let rows = Rows {
            labels: merged.by_ref().take(table.labels.len()).collect(),
            columns: merged.by_ref().take(table.columns.len()).collect(),
            weights: Some(weights.clone().into()),
        };
        let (offset, alone) = (merged.flat_map(Cow::into_owned).collect::<Vec<f64>>(), Cluster::default());
        let mut evaluator = BatchEvaluator::new(objective, &rows, &alone)?;
        let mut fit =
            ConstantFit::new(&mut evaluator, self.offset.map(|_| &offset[..]), self.constants.clone());
        let all = Draw { rows: (0..weights.len()).collect(), weights };
        let is_found = fit.search(sections, &all)? && fit.refine(sections, 1e-5, MOST_SWEEPS)?;
        (self.evaluator.bounds, self.constants, self.scales) =
            (fit.evaluator.bounds.clone(), fit.constants, fit.scales);
        self.set_all(&fit.point);
        Ok(is_found)
    }

    /// Moves each output in turn to the best of its rows' minima. Returns false if the loss is finite nowhere.
    fn search(&mut self, sections: &[Section], draw: &Draw) -> Result<bool> {
        self.evaluator.bounds.fill(Bounds::NONE);
        if !self.find_finite_point(sections, draw)? {
            return Ok(false);
        }
        let mut has_slope = sections.is_empty() || self.evaluator.objective.is_coupled();
        for (output, section) in sections.iter().enumerate().filter(|(_, section)| !section.is_empty()) {
            let sample = self.sample(section, output, draw)?;
            let BatchEvaluator { objective, bounds, .. } = self.evaluator;
            let falls = |side: usize| sample.minima.iter().all(|minimum| minimum.is_endless(side));
            if let Some(side) =
                (0..2).find(|&side| falls(side) && !objective.is_coupled() && !section.interacts())
            {
                return Err(self.no_minimum(output, side == 1));
            }
            has_slope |= (0..sample.len())
                .any(|row| sample.slopes[row] != 0.0 || sample.minima[row].open != [true; 2]);
            let length = sample.length();
            self.scales[output] = Scales { length, excess: sample.mean_excess() };
            if !section.interacts() {
                let [low, high] = edges(&sample);
                let inside = |edge: Edge, inwards: f64| {
                    edge.at() + if matches!(edge, Edge::Wall(_)) { 1e-9 * inwards } else { 0.0 }
                };
                bounds[output] = Bounds(
                    low.map_or(f64::NEG_INFINITY, |low| inside(low, length)),
                    high.map_or(f64::INFINITY, |high| inside(high, -length)),
                );
            }

            let from = self.point[output];
            let wanted = (0..sample.len()).filter(|&row| sample.minima[row].loss.is_finite());
            let wanted =
                wanted.map(|row| (sample.minima[row].at - (sample.scores[row] - from), sample.weights[row]));
            let places = quantiles(wanted, (0..=QUANTILES).map(|at| at as f64 / QUANTILES as f64));
            let loss = |at| {
                self.probe(section, output, at, true).map(|there| {
                    if (there.loss + there.magnitude).is_finite() { there.loss } else { f64::NAN }
                })
            };
            let best = scan(from, places, 0.0, loss)?;
            self.set(output, best);
            self.refresh_statistics()?;
        }
        if has_slope { Ok(true) } else { Err(Error::NoSlope) }
    }

    /// Finds some point at which the loss is finite. Outputs that interact need a good one, or their search may diverge.
    fn find_finite_point(&mut self, sections: &[Section], draw: &Draw) -> Result<bool> {
        let BatchEvaluator { objective, rows, cluster, .. } = *self.evaluator;
        let label = |row: usize| rows.labels[0][row] - self.offset.map_or(0.0, |offset| offset[row]);
        let labels = cluster
            .gather(
                &draw
                    .rows
                    .iter()
                    .zip(&draw.weights)
                    .map(|(&row, &weight)| [label(row), weight])
                    .collect::<Vec<_>>(),
            )?
            .concat();
        let mut found =
            quantiles(labels.iter().map(|&[label, weight]| (label, weight)), [0.5, 0.25, 0.75, 0.0]);
        found.resize(4, 0.0);
        let (median, least, greatest) = (
            found[0],
            found[3],
            labels.iter().map(|label| label[0]).filter(|label| label.is_finite()).fold(found[0], f64::max),
        );
        let spread = Some(found[2] - found[1]).filter(|&spread| spread > 0.0).unwrap_or(1.0);
        let (outputs, likely) = (self.point.len(), [0.0, median, spread.ln(), spread, 0.1]);
        let has_combinations = sections.iter().any(Section::interacts)
            && outputs <= COMBINED_OUTPUTS
            && objective.program().shape.classes.is_none();
        let mut best = (vec![0.0; outputs], f64::INFINITY);
        for number in (0..likely.len().pow(outputs.min(COMBINED_OUTPUTS) as u32)).filter(|_| has_combinations)
        {
            let point: Vec<f64> = (0..outputs as u32)
                .map(|output| likely[number / likely.len().pow(output) % likely.len()])
                .collect();
            self.set_all(&point);
            best = Some((point, self.loss()?)).filter(|new| new.1 < best.1).unwrap_or(best);
        }
        if best.1.is_finite() {
            self.set_all(&best.0);
            return self.loss().map(f64::is_finite);
        }
        let span = (greatest - least).max(1.0);
        let ladder =
            [0.5, 1.0, 0.1, 2.0, 1e-3, 16.0, 256.0, 1e4, 1e8].into_iter().flat_map(|rung| [rung, -rung]);
        let others =
            [median.abs().ln(), greatest, least, greatest + span, least - span].into_iter().chain(ladder);
        // The last is the point at which a failure is reported.
        for at in [0.0, median].into_iter().chain(others).chain([median]).filter(|at| at.is_finite()) {
            self.set_all(&vec![at; outputs]);
            if self.loss()?.is_finite() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Minimises along each output, then along all together, then the learned constants, until nothing moves. Returns
    /// false if the loss is not finite.
    fn refine(&mut self, sections: &[Section], precision: f64, most_sweeps: usize) -> Result<bool> {
        let objective = self.evaluator.objective;
        let outputs_interact = self.point.len() > 1
            && (sections.is_empty() || objective.is_coupled() || sections.iter().any(Section::interacts));
        let is_simple = !outputs_interact && self.constants.learned.is_empty() && !objective.has_statistics();
        for _ in 0..if is_simple { 1 } else { most_sweeps } {
            if !is_simple && self.loss()?.is_nan() {
                return Ok(false);
            }
            let (before, mut scale) = (self.point.clone(), 0.0);
            for (output, section) in sections.iter().enumerate() {
                let Some(magnitude) = self.refine_output(section, output, precision)? else {
                    return Ok(false);
                };
                scale += magnitude * self.scales[output].length;
            }
            if outputs_interact {
                self.refine_together(precision)?;
            }
            let mut gain = 0.0;
            if !self.constants.learned.is_empty() {
                let weight = sum_one(
                    self.evaluator.cluster,
                    (0..self.evaluator.rows.len()).map(|row| self.evaluator.rows.weight(row)).sum(),
                )?;
                for _ in 0..4 {
                    gain += improve_learned(
                        &mut self.evaluator.whole,
                        &self.scores,
                        &mut self.constants,
                        scale / weight,
                    )?;
                }
            }
            let is_still = |output: usize| {
                (self.point[output] - before[output]).abs()
                    <= precision.max(1e-9) * self.scales[output].length
            };
            if gain == 0.0 && (0..before.len()).all(is_still) {
                break;
            }
        }
        Ok(true)
    }

    /// Goes downhill along one output to the first minimum. Returns the size of the slopes, or `None` if not finite.
    fn refine_output(&mut self, section: &Section, output: usize, precision: f64) -> Result<Option<f64>> {
        let (from, length) = (self.point[output], self.scales[output].length);
        let here = self.probe(section, output, from, false)?;
        if !(here.loss + here.magnitude).is_finite() {
            return Ok(None);
        }
        // With `fixed` or `rank` the value does not fall as the slope says.
        let (side, by_value) = (-here.slope.signum(), f64::from(self.evaluator.objective.is_conservative()));
        let tolerance =
            Tolerance { slope: precision * here.magnitude, width: 1e-13 * length, ..Tolerance::default() };
        let first = length * (here.slope.abs() / here.magnitude).max(1e-3);
        let search = Bracket::new(by_value * here.loss, -here.slope.abs(), first, f64::INFINITY, tolerance)
            .run(MOST_PASSES, |distance| {
            self.probe(section, output, from + side * distance, false)
                .map(|there| (by_value * there.loss, side * there.slope))
        })?;
        if search.is_endless() && !section.interacts() {
            return Err(self.no_minimum(output, side > 0.0));
        }
        // On a plateau, the search can go far for nothing.
        let is_level = by_value * here.loss - search.best().value <= 1e-13 * here.loss.abs()
            && search.best().at > length;
        let stays = search.is_endless() || (is_level && by_value > 0.0);
        self.set(output, from + if stays { 0.0 } else { side * search.best().at });
        Ok(Some(here.magnitude))
    }

    /// Conjugate gradients run down the valleys along which one output at a time would creep.
    fn refine_together(&mut self, precision: f64) -> Result<()> {
        let by_value = f64::from(self.evaluator.objective.is_conservative());
        let (loss, sums) = self.sums(Order::Hessian)?;
        let softness = |(&[_, magnitude, hessian], scales): (&[f64; 3], &Scales)| {
            Some(hessian.max(magnitude / scales.length / 4.0).recip())
                .filter(|softness| softness.is_finite())
                .unwrap_or(0.0)
        };
        let softness: Vec<f64> = sums.iter().zip(&self.scales).map(softness).collect();
        let least_gain = precision.powi(2)
            * sums.iter().zip(&softness).map(|(sums, softness)| sums[1] * sums[1] * softness).sum::<f64>();
        let slopes = |sums: Vec<[f64; 3]>| sums.into_iter().map(|sums| sums[0]).collect();
        let (mut point, mut lines, mut is_endless) = (self.point.clone(), 0, false);
        let evaluate = |point: &[f64]| {
            self.set_all(point);
            self.sums(Order::Gradient).map(|(loss, sums)| (by_value * loss, slopes(sums)))
        };
        let begin = |loss, slope: f64| {
            let tolerance =
                Tolerance { slope: 1e-3 * slope.abs(), relative_width: 1e-3, ..Tolerance::default() };
            Bracket::new(loss, if -slope > least_gain { slope } else { 0.0 }, 1.0, f64::INFINITY, tolerance)
        };
        conjugate_gradients(
            &mut point,
            (by_value * loss, slopes(sums)),
            &softness,
            MOST_PASSES / 2,
            evaluate,
            begin,
            |line| {
                (lines, is_endless) = (lines + 1, line.bracket.is_endless());
                lines < 8 && !is_endless
            },
        )?;
        if is_endless {
            let furthest =
                (0..point.len()).max_by(|&a, &b| point[a].abs().total_cmp(&point[b].abs())).unwrap_or(0);
            return Err(self.no_minimum(furthest, point[furthest] > 0.0));
        }
        self.set_all(&point);
        Ok(())
    }

    /// Where a short interval of constants is as good, as with the median of an even count, goes to its middle.
    fn centre(&mut self, section: &Section, output: usize) -> Result<()> {
        let (from, length) = (self.point[output], self.scales[output].length);
        let mut ends = [0.0; 2];
        for (end, side) in ends
            .iter_mut()
            .zip([-1.0, 1.0])
            .filter(|_| !self.evaluator.objective.is_coupled())
            .collect::<Vec<_>>()
        {
            let near = self.probe_section(section, output, from + side * 1e-6 * length)?;
            // A slight tilt makes the end of the interval a minimum.
            let tilt = 1e-7 * near.magnitude;
            if near.slope.abs() < 1e-3 * tilt {
                let tolerance = Tolerance { width: 1e-12 * length, ..Tolerance::default() };
                let search = Bracket::new(0.0, -tilt, 0.01 * length, 2.0 * length, tolerance).run(
                    MOST_PASSES,
                    |distance| {
                        Ok((
                            0.0,
                            side * self.probe_section(section, output, from + side * distance)?.slope - tilt,
                        ))
                    },
                )?;
                *end = search.high.map_or(f64::NAN, |_| search.low.at);
            }
        }
        if ends[0] + ends[1] > 0.0 {
            let (middle, before) =
                (from + (ends[1] - ends[0]) / 2.0, self.probe_section(section, output, from)?.loss);
            if self.probe_section(section, output, middle)?.loss <= before + 1e-12 * before.abs() {
                self.set(output, middle);
            }
        }
        Ok(())
    }

    /// If the loss is as low far to one side, the start is on a plateau or down a link's flat end, where rows have no
    /// slope. It then goes back the other way, until it has given up a little of what the rows have to gain.
    fn leave_plateau(&mut self, section: &Section, output: usize, place: &Place) -> Result<()> {
        let (from, Scales { length, .. }) = (self.point[output], self.scales[output]);
        if section.is_empty() || self.evaluator.objective.has_statistics() {
            return Ok(());
        }
        let here = self.probe_section(section, output, from)?.loss;
        let mut rises = [0.0; 2];
        for (rise, side) in rises.iter_mut().zip([-1.0, 1.0]) {
            *rise =
                self.probe_section(section, output, from + side * tuning::EDGE_RANGE * length)?.loss - here;
        }
        let is_flat = rises.map(|rise| rise <= 1e-6 * self.scales[output].excess * place.total_weight);
        if is_flat == [false; 2] {
            return Ok(());
        }
        let sample = self.sample(section, output, &Draw::with_extremes(self.evaluator.rows, place)?)?;
        let side = sample.mean(|row| sample.excess[row].copysign(sample.distance(row))).signum();
        let (behind, toll) =
            (usize::from(side < 0.0), tuning::PLATEAU_RETREAT * sample.mean_excess() * place.total_weight);
        if !is_flat[behind] || rises[behind] < -toll {
            return Ok(());
        }
        // As a slope, what is left of the toll has its root where the search is to end.
        let tolerance = Tolerance { slope: 0.01 * toll, width: 1e-6 * length, ..Tolerance::default() };
        let search = Bracket::new(0.0, -toll, length, 16.0 * tuning::EDGE_RANGE * length, tolerance).run(
            MOST_PASSES,
            |distance| {
                Ok((0.0, self.probe_section(section, output, from + side * distance)?.loss - here - toll))
            },
        )?;
        if search.high.is_some() || search.low.slope > -toll / 2.0 {
            self.set(
                output,
                from + side
                    * search.low.at.max(if search.low.slope < -toll / 2.0 { 0.0 } else { search.best().at }),
            );
        }
        Ok(())
    }

    fn no_minimum(&self, output: usize, rises: bool) -> Error {
        let score = if self.point.len() == 1 { "`f`".to_owned() } else { format!("`f[{output}]`") };
        Error::NoMinimum { score, direction: if rises { "rises" } else { "falls" } }
    }
}

/// A loss such as a correlation exists only once the scores differ. If that is so here, this adds a little noise to
/// the offset, and returns its size.
fn part_scores(evaluator: &mut BatchEvaluator, data: &Prepared, origin: &mut Origin) -> Result<f64> {
    let (place, labels) = (&data.place, &data.rows.labels[0]);
    let mut fit = ConstantFit::new(evaluator, origin.offset.as_deref(), origin.constants.clone());
    let mut is_defined_equal = false;
    for at in [0.0, 1.0, 0.5] {
        fit.set_all(&vec![at; fit.point.len()]);
        is_defined_equal = is_defined_equal || fit.loss()?.is_finite();
    }
    if is_defined_equal {
        return Ok(0.0);
    }
    let mean = |sum: f64| sum_one(&place.cluster, sum).map(|sum| sum / place.total_rows as f64);
    let centre = mean(labels.iter().sum())?;
    let spread = mean(labels.iter().map(|label| (label - centre).powi(2)).sum())?.sqrt();
    let amplitude = 0.01 * if spread > 0.0 { spread.min(1.0) } else { 1.0 };
    fit.set_all(&vec![0.0; fit.point.len()]);
    fit.scores
        .chunks_mut(place.rows.max(1))
        .enumerate()
        .for_each(|(output, scores)| jitter(scores, amplitude, place, output));
    if fit.loss()?.is_nan() {
        return Ok(0.0);
    }
    origin.offset = Some(fit.scores);
    Ok(amplitude)
}

/// Adds fixed noise of this size to one output's scores. Each `stream` has its own.
pub(crate) fn jitter(scores: &mut [f64], amplitude: f64, place: &Place, stream: usize) {
    for (row, score) in scores.iter_mut().enumerate() {
        *score += amplitude * (Key(stream as u64).with(place.number_of(row) as u64).uniform() - 0.5);
    }
}
