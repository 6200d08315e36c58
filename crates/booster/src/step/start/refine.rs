//! The local search for the start, which follows slopes.

use lossmith_base::Result;
use lossmith_objective::{Order, Section};

use super::MOST_PASSES;
use super::constant::{ConstantFit, Scales};
use crate::step::learned::improve_learned;
use crate::step::minimise::{Bracket, Tolerance, conjugate_gradients};

impl ConstantFit<'_, '_> {
    /// Minimises along each output, then along all together, then the learned constants, until nothing moves. Returns
    /// false if the loss is not finite.
    pub fn refine(&mut self, sections: &[Section], precision: f64, most_sweeps: usize) -> Result<bool> {
        let objective = self.evaluator.objective;
        let outputs_interact = self.point.len() > 1
            && (sections.is_empty() || objective.is_coupled() || sections.iter().any(Section::interacts));
        let is_simple = !outputs_interact && self.constants.learned.is_empty() && !objective.has_statistics();
        let mut valleys = Vec::new();
        for sweep in 0..if is_simple { 1 } else { most_sweeps } {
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
                let weight = self.evaluator.cluster.sum_one(
                    (0..self.evaluator.rows.len()).map(|row| self.evaluator.rows.weight(row)).sum(),
                )?;
                if sweep == 0 {
                    valleys = self.valleys(sections, precision, scale)?;
                }
                for valley in &valleys {
                    gain += self.follow(valley, weight, scale)?;
                }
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
    pub fn refine_output(&mut self, section: &Section, output: usize, precision: f64) -> Result<Option<f64>> {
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
        if search.is_endless() && !section.interacts() && !self.has_jitter {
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
            // With much more of its slope left, a long and shallow valley would look endless.
            let tolerance =
                Tolerance { slope: 1e-4 * slope.abs(), relative_width: 1e-3, ..Tolerance::default() };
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
}
