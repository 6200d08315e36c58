//! Whether `w` in `w*a + (1 - w)*b` is meant as a flag or as a share.
//!
//! The loss does not say. It is probed as a share, unless the derivatives under test branch on it where the
//! loss does not, as `where(w == 1, …)` does, or make the sign `2*y - 1` of a label. They are then plainly written
//! for 0 and 1 alone.

use lossmith_objective::Order;

use crate::batch::{Point, Table};
use crate::candidate::Candidate;
use crate::error::CheckError;
use crate::probe::{DataRows, Kind, guess, untied};
use crate::setting::Setting;

const ROWS: usize = 8;
const NUDGE: f64 = 1.0 / 4096.0;
/// Values for the even and the odd rows: the two ends both ways round, a nudge inside them, and both sides of a half.
const PATTERNS: [[f64; 2]; 5] =
    [[1.0, 0.0], [0.0, 1.0], [1.0 - NUDGE, NUDGE], [0.5 + NUDGE, 0.5 - NUDGE], [0.5 - NUDGE, 0.5 + NUDGE]];
/// A nudge that brings more than this share of the whole change from 0 to 1 has crossed a jump.
const JUMP: f64 = 0.2;

/// The inputs that are used as `1 - w`, and that the candidate reads as flags.
pub(crate) fn flags(setting: &Setting, candidate: &mut Candidate) -> Result<Vec<usize>, CheckError> {
    let data = DataRows::new(&setting.loss, setting.program(), &[&setting.landscape], &[]);
    let rows: Vec<Point> = data.rows.iter().take(ROWS / 2).cycle().take(ROWS).cloned().collect();
    let (rows, mut found) = (untied(&rows, setting.outputs()), Vec::new());
    for input in
        (0..data.kinds.len()).filter(|&at| data.kinds[at] == Kind::Share).map(|at| setting.outputs() + at)
    {
        let (mut claimed, mut truths) = (Vec::new(), Vec::new());
        for pattern in PATTERNS {
            let mut table = Table::new(rows.clone());
            table.points.iter_mut().enumerate().for_each(|(row, point)| point[input] = pattern[row % 2]);
            let claim = candidate.claim(0, setting, &table)?;
            claimed.push([claim.gradient, claim.hessian.unwrap_or_default()].concat());
            let constants = setting.constants(&setting.objective, &table)?;
            truths.push(setting.evaluate(&setting.objective, &table, &constants, Order::Gradient)?.gradient);
        }
        let is_label = input < setting.outputs() + setting.landscape.labels;
        let is_class = is_label && candidate.programs(0).any(|formula| guess(formula, input) == Kind::flag());
        found.extend((is_class || jumps(&claimed) && !jumps(&truths)).then_some(input));
    }
    Ok(found)
}

/// Whether any result jumps, given the results for each of [`PATTERNS`].
fn jumps(results: &[Vec<f64>]) -> bool {
    let count = results.iter().map(Vec::len).min().unwrap_or(0);
    (0..count).any(|at| {
        let gap = |a: usize, b: usize| (results[a][at] - results[b][at]).abs();
        // Between equal ends, as of `w*(1 - w)`, a nudge is no jump.
        let whole = gap(0, 1).max(gap(0, 3));
        whole > 1e-3 * results[0][at].abs() && gap(0, 2).max(gap(3, 4)) > JUMP * whole
    })
}
