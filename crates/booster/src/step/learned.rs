//! Fits the constants that a loss declares with `learn(…)`.

use lossmith_base::Result;
use lossmith_objective::{Constants, Objective, Order, TableEvaluator};

use super::minimise::{Bracket, Tolerance};
use crate::tuning;

const MOST_PASSES: usize = 16;

/// Searches along a damped Newton direction, and returns how far the mean loss fell.
///
/// A constant that has next to nothing to gain is held still. One towards which the loss only levels off, such as the
/// degrees of freedom of normal noise, so stays where it has a slope to come back by.
pub(crate) fn improve_learned(
    table: &mut TableEvaluator,
    scores: &[f64],
    constants: &mut Constants,
    scale: f64,
) -> Result<f64> {
    let (count, objective) = (constants.learned.len(), table.objective());
    if (0..count).all(|at| objective.held(at).is_some()) {
        return Ok(0.0);
    }
    let exact = Constants { widths: Vec::new(), ..constants.clone() };
    let mut here = table.shared_derivatives(scores, &exact, Order::Hessian)?;
    let least_gain = tuning::LEARNED_GAIN * scale;
    for at in 0..count {
        // Many constants that each have little to gain can have much together.
        let is_settled =
            here.gradient[at].powi(2) <= least_gain / count as f64 * here.hessian[at * count + at];
        if is_settled || objective.held(at).is_some() {
            (here.gradient[at], here.hessian[at * count + at]) = (0.0, 1.0);
            for other in (0..count).filter(|&other| other != at) {
                (here.hessian[at * count + other], here.hessian[other * count + at]) = (0.0, 0.0);
            }
        }
    }
    // Damping in proportion to each constant's own curvature keeps the step free of units (Marquardt). Where there is
    // none, it limits the step to about the constant's size.
    let size = |at: usize| exact.learned[at].abs().max(1.0);
    let stiffness =
        |at: usize| here.hessian[at * count + at].abs().max(here.gradient[at].abs() / size(at)).max(1e-300);
    let damped = |damping: f64| {
        let mut matrix = here.hessian.clone();
        (0..count).for_each(|at| matrix[at * count + at] += damping * stiffness(at));
        solve_positive_definite(matrix, &here.gradient).map(|step| (step, damping))
    };
    let Some((step, damping)) = [1e-6, 0.1, 2.0, 16.0, 1e3].into_iter().find_map(damped) else {
        return Ok(0.0);
    };
    let slope = -step.iter().zip(&here.gradient).map(|(step, slope)| step * slope).sum::<f64>();
    // Where the loss curves downwards, a slight slope can lead to a large gain.
    if slope == 0.0 || (-slope <= least_gain && damping < 1.0) {
        return Ok(0.0);
    }

    let at = |length: f64| {
        let learned = exact.learned.iter().zip(&step).map(|(value, step)| value - length * step).collect();
        Constants { learned, ..exact.clone() }
    };
    let first = (0..count).map(|at| 2.0 * size(at) / step[at].abs()).fold(1.0, f64::min);
    let tolerance = Tolerance { slope: -0.4 * slope, relative_width: 0.1, ..Tolerance::default() };
    let search =
        Bracket::new(here.value, slope, first, f64::INFINITY, tolerance).run(MOST_PASSES, |length| {
            // The slope of a parabola through the two values will do, and costs nothing.
            let value = table.shared_derivatives(scores, &at(length), Order::Value)?.value;
            Ok((value, 2.0 * (value - here.value) / length - slope))
        })?;
    let gain = here.value - search.best().value;
    if gain <= least_gain / 4.0 {
        return Ok(0.0);
    }
    constants.learned = at(search.best().at).learned;
    Ok(gain)
}

/// The places of the free constants that the scores might stand in for, if they are few enough to be tried one by one.
pub(crate) fn replaceable(objective: &Objective) -> Vec<usize> {
    let program = objective.program();
    // With classes and no columns, they only turn scores into probabilities, as `ordinal`'s thresholds do.
    let only_calibrate = program.shape.classes.is_some() && program.columns.is_empty();
    if only_calibrate || program.learned.len() > tuning::FEW_LEARNED || !objective.is_conservative() {
        return Vec::new();
    }
    (0..program.learned.len()).filter(|&place| objective.held(place).is_none()).collect()
}

/// Gaussian elimination without pivoting, which succeeds exactly when the matrix is positive definite.
pub(crate) fn solve_positive_definite(mut matrix: Vec<f64>, right: &[f64]) -> Option<Vec<f64>> {
    let (size, mut solution) = (right.len(), right.to_vec());
    for pivot in 0..size {
        let diagonal = Some(matrix[pivot * size + pivot]).filter(|diagonal| *diagonal > 0.0)?;
        let (above, below) = matrix.split_at_mut((pivot + 1) * size);
        for (row, entries) in (pivot + 1..).zip(below.chunks_mut(size)) {
            let factor = entries[pivot] / diagonal;
            let pairs = entries[pivot..].iter_mut().zip(&above[pivot * size + pivot..]);
            pairs.for_each(|(entry, above)| *entry -= factor * above);
            solution[row] -= factor * solution[pivot];
        }
    }
    for row in (0..size).rev() {
        let known: f64 = (row + 1..size).map(|column| matrix[row * size + column] * solution[column]).sum();
        solution[row] = (solution[row] - known) / matrix[row * size + row];
    }
    solution.iter().all(|value| value.is_finite()).then_some(solution)
}
