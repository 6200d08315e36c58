//! The global search for the start, which needs no slope.

use std::borrow::Cow;

use lossmith_base::{Cluster, Error, Result};
use lossmith_model::Bounds;
use lossmith_objective::{Rows, Section};

use super::MOST_SWEEPS;
use super::constant::{ConstantFit, Scales};
use crate::batch::BatchEvaluator;
use crate::step::domain::{Edge, edges};
use crate::step::minima::distinct;
use crate::step::minimise::scan;
use crate::step::sample::{Draw, quantiles};

/// The quantiles of the rows' minima that are tried as starts.
const QUANTILES: usize = 24;
/// Up to this many outputs that interact, all combinations of a few likely scores are tried.
const COMBINED_OUTPUTS: usize = 4;
/// The factor between two magnitudes that are tried for a score, and the most that are tried on each side.
const RUNG: f64 = 100.0;
const MOST_RUNGS: i32 = 32;

impl ConstantFit<'_, '_> {
    /// Searches the drawn rows alone, and moves to their best point. `precision` is what the whole table will ask for.
    pub fn search_sample(&mut self, sections: &[Section], draw: &Draw, precision: f64) -> Result<bool> {
        let BatchEvaluator { objective, rows: table, cluster, .. } = *self.evaluator;
        let offsets = self
            .offset
            .into_iter()
            .flat_map(|offset| (0..self.point.len()).map(|output| &offset[output * table.len()..]));
        let columns = table.labels.iter().chain(&table.columns).map(|column| &**column).chain(offsets);
        let columns: Vec<Vec<f64>> =
            columns.map(|column| draw.gather(column, cluster)).collect::<Result<_>>()?;
        let (firsts, places) = distinct(columns[0].len(), columns.iter().map(Vec::as_slice));
        let weights = draw.merged_weights(&places, firsts.len(), cluster)?;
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
        // One row for each class stands for the table exactly, and leaves it nothing to refine.
        let classes = super::many_classes(objective);
        let precision = if classes.is_some_and(|classes| firsts.len() <= classes) { precision } else { 1e-5 };
        let is_found = fit.search(sections, &all)? && fit.refine(sections, precision, MOST_SWEEPS)?;
        (self.evaluator.bounds, self.constants, self.scales) =
            (fit.evaluator.bounds.clone(), fit.constants, fit.scales);
        self.set_all(&fit.point);
        Ok(is_found)
    }

    /// Moves each output in turn to the best of its rows' minima. Returns false if the loss is finite nowhere.
    pub fn search(&mut self, sections: &[Section], draw: &Draw) -> Result<bool> {
        self.evaluator.bounds.fill(Bounds::NONE);
        if !self.find_finite_point(sections, draw)? {
            return Ok(false);
        }
        (0..self.point.len()).try_for_each(|output| self.find_magnitude(output))?;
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
                bounds[output] = Bounds {
                    low: low.map_or(f64::NEG_INFINITY, |low| inside(low, length)),
                    high: high.map_or(f64::INFINITY, |high| inside(high, -length)),
                };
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
            let mut best = scan(from, places, 0.0, loss)?;
            if self.evaluator.objective.is_coupled() {
                // The section may lack the sums that draw the scores to the labels. Where all constants have one
                // loss, as under a concordance, the slopes still tell where training will get on.
                let centre = sample.mean_label() - sample.mean(|row| sample.scores[row] - from);
                let (here, there) =
                    (self.probe(section, output, best, true)?, self.probe(section, output, centre, true)?);
                let (gain, rounding) = (here.loss - there.loss, 1e-9 * here.loss.abs());
                let is_steeper = gain >= -rounding && there.magnitude > 2.0 * here.magnitude;
                if there.magnitude.is_finite() && (gain > rounding || is_steeper) {
                    best = centre;
                }
            }
            self.set(output, best);
            self.refresh_statistics()?;
        }
        if has_slope { Ok(true) } else { Err(Error::NoSlope) }
    }

    /// Moves an output to a minimum that is many orders of magnitude away, as a precision's is for labels in billions. To
    /// a search by added steps, the loss would seem to fall without end.
    fn find_magnitude(&mut self, output: usize) -> Result<()> {
        let from = self.point[output];
        if from == 0.0 {
            return Ok(());
        }
        let first = self.loss()?;
        for factor in [RUNG, RUNG.recip()] {
            let mut loss = |rung: i32| {
                self.set(output, from * factor.powi(rung));
                self.loss()
            };
            let (mut best, mut least) = (0, first);
            while best < MOST_RUNGS {
                match loss(best + 1)? {
                    next if next < least => (best, least) = (best + 1, next),
                    _ => break,
                }
            }
            // A loss that only levels off does not rise again.
            if best > 1 && loss(best + 2)? > least + 1e-3 * least.abs() {
                self.set(output, from * factor.powi(best));
                return self.refresh_statistics();
            }
        }
        self.set(output, from);
        self.refresh_statistics()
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
}
