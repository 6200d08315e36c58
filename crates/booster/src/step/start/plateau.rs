//! Where to start when many constants are equally good.

use lossmith_base::Result;
use lossmith_data::Shard;
use lossmith_objective::Section;

use super::MOST_PASSES;
use super::constant::{ConstantFit, Scales};
use crate::step::minimise::{Bracket, Tolerance};
use crate::step::sample::Draw;
use crate::tuning;

impl ConstantFit<'_, '_> {
    /// Where a short interval of constants is as good, as with the median of an even count, goes to its middle.
    pub fn centre(&mut self, section: &Section, output: usize) -> Result<()> {
        let (from, length) = (self.point[output], self.scales[output].length);
        if self.evaluator.objective.is_coupled() {
            return Ok(());
        }
        let mut ends = [0.0; 2];
        for (end, side) in ends.iter_mut().zip([-1.0, 1.0]) {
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
    pub fn leave_plateau(&mut self, section: &Section, output: usize, shard: &Shard) -> Result<()> {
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
        let is_flat = |side: usize, excess: f64| rises[side] <= 1e-6 * excess * shard.total_weight;
        // The first look may have been from far off, where the excess is much larger than here.
        if !(0..2).any(|side| is_flat(side, self.scales[output].excess)) {
            return Ok(());
        }
        let sample = self.sample(section, output, &Draw::with_extremes(self.evaluator.rows, shard)?)?;
        let side = sample.mean(|row| sample.excess[row].copysign(sample.distance(row))).signum();
        let (behind, toll) =
            (usize::from(side < 0.0), tuning::PLATEAU_RETREAT * sample.mean_excess() * shard.total_weight);
        if !is_flat(behind, sample.mean_excess().min(self.scales[output].excess)) || rises[behind] < -toll {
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
}
