//! Fits the constants that a loss declares with `learn(…)`.

use lossmith_objective::{Constants, TableEvaluator};

use crate::error::Result;

/// Takes one damped Newton step that lowers the loss, if there is one. Returns whether it gained more than rounding.
pub(super) fn improve_learned(
    table: &mut TableEvaluator,
    scores: &[f64],
    constants: &mut Constants,
) -> Result<bool> {
    let here = table.shared_derivatives(scores, constants)?;
    let count = constants.learned.len();
    // Damping in proportion to each constant's own curvature keeps the step free of units. Where there is none,
    // it limits the step to about the constant's size.
    let stiffness: Vec<f64> = (0..count)
        .map(|at| {
            here.hessian[at * count + at]
                .abs()
                .max(here.gradient[at].abs() / constants.learned[at].abs().max(1.0))
                .max(1e-300)
        })
        .collect();
    for damping in [1e-6, 0.1, 1.0, 4.0, 16.0, 256.0, 1e4] {
        let mut matrix = here.hessian.clone();
        (0..count).for_each(|at| matrix[at * count + at] += damping * stiffness[at]);
        let Some(step) = solve_positive_definite(matrix, &here.gradient) else { continue };
        let expected: f64 = step.iter().zip(&here.gradient).map(|(step, gradient)| step * gradient).sum();
        if expected <= 1e-14 * here.value.abs() {
            break;
        }
        // A direction in which the loss levels off must not be followed to infinity in one go.
        let reach = |(value, step): (&f64, &f64)| step.abs() / (2.0 * value.abs().max(1.0));
        let shrink = constants.learned.iter().zip(&step).map(reach).fold(1.0, f64::max);
        let learned =
            constants.learned.iter().zip(&step).map(|(value, step)| value - step / shrink).collect();
        let trial = Constants { learned, statistics: constants.statistics.clone() };
        let loss = table.mean_loss(scores, &trial)?;
        if loss.is_finite() && loss < here.value {
            *constants = trial;
            return Ok(here.value - loss > 1e-12 * loss.abs());
        }
    }
    Ok(false)
}

/// Gaussian elimination without pivoting, which succeeds exactly when the matrix is positive definite.
fn solve_positive_definite(mut matrix: Vec<f64>, right: &[f64]) -> Option<Vec<f64>> {
    let (size, mut solution) = (right.len(), right.to_vec());
    for pivot in 0..size {
        let diagonal = Some(matrix[pivot * size + pivot]).filter(|diagonal| *diagonal > 0.0)?;
        for row in pivot + 1..size {
            let factor = matrix[row * size + pivot] / diagonal;
            (pivot..size)
                .for_each(|column| matrix[row * size + column] -= factor * matrix[pivot * size + column]);
            solution[row] -= factor * solution[pivot];
        }
    }
    for row in (0..size).rev() {
        let known: f64 = (row + 1..size).map(|column| matrix[row * size + column] * solution[column]).sum();
        solution[row] = (solution[row] - known) / matrix[row * size + row];
    }
    solution.iter().all(|value| value.is_finite()).then_some(solution)
}
