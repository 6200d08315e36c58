//! The start of a loss with many outputs. Every pass over the table evaluates all of them, so a search for each in
//! turn would take time in the square of their number.

use lossmith_objective::{Constants, Order};

use super::line::ConstantScores;
use super::sweep::Block;
use crate::error::Result;
use crate::simd::weighted_sum;

/// From this many outputs, they are searched and measured together.
const MANY_OUTPUTS: usize = 33;
/// The batches that they are measured in. Most must stay still, or a softmax would not notice the move.
const BATCHES: usize = 8;
const MOST_PASSES: usize = 300;

pub(super) fn are_many(outputs: usize) -> bool {
    outputs >= MANY_OUTPUTS
}

/// The sets of outputs that are moved at once to measure the loss.
pub(super) fn batches(outputs: usize) -> impl Iterator<Item = Vec<usize>> {
    let count = if are_many(outputs) { BATCHES } else { outputs };
    (0..count).map(move |first| (first..outputs).step_by(count).collect())
}

/// Moves all outputs downhill at once, each by its Newton step within a reach of its own. The reach grows while the
/// slope keeps its sign and shrinks when it turns, which finds a kink too.
///
/// Returns the gain and the loss at the best point, or `None` if the loss is not finite at the first.
pub(super) fn descend(
    table: &mut ConstantScores,
    best: &mut [f64],
    constants: &Constants,
    tolerance: f64,
) -> Result<Option<(f64, f64)>> {
    let Some((first, mut slopes)) = measure(table, best, constants)? else { return Ok(None) };
    let (mut point, mut least) = (best.to_vec(), first);
    let mut reaches: Vec<f64> = point.iter().map(|at| at.abs().max(1.0)).collect();
    let mut turned = vec![false; point.len()];
    for _ in 0..MOST_PASSES {
        let step = |(&[slope, curvature, magnitude], &reach): (&[f64; 3], &f64)| match slope.abs() {
            size if size <= tolerance.max(1e-9) * magnitude => 0.0,
            size if size < curvature * reach => -slope / curvature,
            _ => -reach.copysign(slope),
        };
        let steps: Vec<f64> = slopes.iter().zip(&reaches).map(step).collect();
        let trial: Vec<f64> = point.iter().zip(&steps).map(|(at, step)| at + step).collect();
        if trial == point {
            break;
        }
        let Some((loss, new_slopes)) = measure(table, &trial, constants)? else {
            reaches
                .iter_mut()
                .zip(&steps)
                .for_each(|(reach, step)| *reach = step.abs().max(*reach / 64.0) / 2.0);
            continue;
        };
        for (output, step) in steps.iter().enumerate().filter(|(_, step)| **step != 0.0) {
            if new_slopes[output][0] * step > 0.0 {
                (reaches[output], turned[output]) = (step.abs() / 2.0, true);
            } else if step.abs() == reaches[output] {
                reaches[output] *= if turned[output] { 1.2 } else { 2.0 };
            }
        }
        (point, slopes) = (trial, new_slopes);
        // One output's gain can be lost in the rounding of another's loss.
        if loss <= least + 1e-12 * least.abs() {
            best.copy_from_slice(&point);
            least = least.min(loss);
        }
    }
    Ok(Some((first - least, least)))
}

/// The loss, and each output's slope, curvature and magnitude of gradients. `None` outside the loss's domain.
fn measure(
    table: &mut ConstantScores,
    point: &[f64],
    constants: &Constants,
) -> Result<Option<(f64, Vec<[f64; 3]>)>> {
    let visit = |block: &Block, sums: &mut [f64]| {
        sums[0] += weighted_sum(block.value(), block.weights, |value| value);
        for (output, [slope, curvature, magnitude]) in sums[1..].as_chunks_mut().0.iter_mut().enumerate() {
            *slope += weighted_sum(block.gradient(output), block.weights, |gradient| gradient);
            *curvature +=
                weighted_sum(block.hessian(output), block.weights, |h| if h.is_finite() { h } else { 0.0 });
            *magnitude += weighted_sum(block.gradient(output), block.weights, f64::abs);
        }
    };
    let fill = ConstantScores::fill(table.offset, table.sweeper.rows.len(), point);
    let sums = table.sweeper.sum((Order::Hessian, constants), fill, 1 + 3 * point.len(), visit)?;
    Ok(sums.iter().all(|sum| sum.is_finite()).then(|| (sums[0], sums[1..].as_chunks().0.to_vec())))
}
