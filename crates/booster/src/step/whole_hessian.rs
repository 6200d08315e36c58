//! A round on the whole Hessian: one tree, whose leaves each solve for a step in all outputs at once.
//!
//! Everything is measured by the table's mean Hessian, so the round is the same however the outputs are mixed.

use std::ops::Range;

use fearless_simd::dispatch;
use lossmith_base::Result;
use lossmith_base::memory::Slab;
use lossmith_base::scheduler::spread;
use lossmith_base::simd::{dot, weighted_sum};
use lossmith_base::threads::{BLOCK, by_span, pieces, span_len, spans};
use lossmith_objective::Order;
use lossmith_trees::{LeafSums, Leaves, WAYS};

use super::direction::Cell;
use super::eigen::eigen;
use super::penalties::DefaultPenalty;
use super::shared_tree::{SharedTree, Whitened, grow};
use super::surrogate::{Surrogate, project};
use super::{Fitter, State, solve_positive_definite};
use crate::batch::{Block, copy_of};
use crate::tuning;

/// A direction whose curvature is below this share of its outputs' own is one along which the loss does not change.
const FLAT: f64 = 1e-13;

pub(super) struct WholeHessian {
    outputs: usize,
    /// Flat arrays: each gradient, the Hessian's diagonal, and the entries below it. Outputs that nearly stand in for each
    /// other leave too few digits in single precision.
    derivatives: Slab<f64>,
    /// The whitened gradients, and last each row's one curvature.
    whitened: Slab<f32>,
    /// The mean Hessian at the start, if the loss saturates. It then falls towards 0, and the penalty must not.
    first_mean: Option<Vec<f64>>,
}

/// The row and column of each of a Hessian's arrays.
fn entries(outputs: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..outputs)
        .map(|at| (at, at))
        .chain((1..outputs).flat_map(|row| (0..row).map(move |column| (row, column))))
}

/// `uᵀHv` is the product of these with a Hessian's entries.
fn form(u: &[f64], v: &[f64]) -> Vec<f64> {
    entries(u.len()).map(|(j, k)| if j == k { u[j] * v[j] } else { u[j] * v[k] + u[k] * v[j] }).collect()
}

/// Steps in the outputs that each have a curvature of 1 under this Hessian, and none between them. Directions along
/// which the loss is flat are left out, such as that of all a softmax's scores together.
fn whitening_axes(hessian: &[f64], outputs: usize) -> Vec<Vec<f64>> {
    let scale = |entry: &f64| if entry.is_normal() { entry.abs().sqrt().recip() } else { 0.0 };
    let (scales, mut matrix): (Vec<f64>, _) =
        (hessian[..outputs].iter().map(scale).collect(), vec![0.0; outputs * outputs]);
    for ((j, k), entry) in entries(outputs).zip(hessian) {
        matrix[j * outputs + k] = entry * scales[j] * scales[k];
        matrix[k * outputs + j] = matrix[j * outputs + k];
    }
    let axis = |(value, vector): (f64, Vec<f64>)| {
        vector.iter().zip(&scales).map(|(part, scale)| part * scale / value.abs().sqrt()).collect()
    };
    let axes: Vec<Vec<f64>> =
        eigen(matrix, outputs).into_iter().filter(|(value, _)| value.abs() > FLAT).map(axis).collect();
    if axes.is_empty() { vec![vec![0.0; outputs]] } else { axes }
}

impl WholeHessian {
    pub fn new(state: &mut State, surrogates: &[Surrogate]) -> Result<Self> {
        let (outputs, rows) = (surrogates.len(), state.data.shard.rows);
        let mut own = Self {
            outputs,
            derivatives: Slab::zeroed((outputs + entries(outputs).count()) * rows),
            whitened: Slab::zeroed((outputs + 1) * rows),
            first_mean: None,
        };
        if surrogates.iter().all(|surrogate| surrogate.profile.saturates) {
            own.first_mean = Some(own.differentiate(state, surrogates)?);
        }
        Ok(own)
    }

    /// Makes the state's directions those of one tree.
    pub fn fit(
        &mut self,
        state: &mut State,
        fitter: &Fitter,
        surrogates: &[Surrogate],
        penalty: &DefaultPenalty,
    ) -> Result<()> {
        let (outputs, rows) = (self.outputs, state.data.shard.rows);
        let mut mean = self.differentiate(state, surrogates)?;
        mean.iter_mut()
            .zip(self.first_mean.iter().flatten())
            .for_each(|(mean, first)| *mean = mean.midpoint(*first));
        let axes = whitening_axes(&mean, outputs);
        self.whiten(&axes, rows);
        let unit = mean[..outputs].iter().map(|entry| entry.abs()).sum::<f64>() / outputs as f64;
        let whitened = Whitened {
            gradient: &self.whitened,
            gradient_factors: &vec![1.0; axes.len()],
            curvature: &self.whitened[outputs * rows..],
            curvature_factors: &[1.0],
            unit: if unit.is_normal() { unit } else { 1.0 },
        };
        let SharedTree { tree, leaves } = grow(fitter, &whitened, penalty, outputs)?;

        let sums = self.leaf_sums(fitter, &leaves)?;
        let total = |of: fn(&LeafSums) -> f64| leaves.sums.iter().map(of).sum::<f64>();
        let solver = LeafSolver {
            forms: axes.iter().flat_map(|u| axes.iter().map(|v| form(u, v))).collect(),
            axes,
            fitter,
            radius: tuning::DISTANT * total(|leaf| leaf.gradient) / total(|leaf| leaf.weight),
            row_weight: self
                .first_mean
                .is_some()
                .then(|| total(|leaf| leaf.weight) / total(|leaf| leaf.rows)),
        };
        let solve = |(at, leaf)| solver.cells(&sums.iter().map(|sums| sums[at]).collect::<Vec<f64>>(), leaf);
        let cells: Vec<Vec<Cell>> = leaves.sums.iter().enumerate().map(solve).collect();
        for (output, direction) in state.directions.iter_mut().enumerate() {
            direction.share(&tree, &leaves, cells.iter().map(|cells| cells[output]).collect());
        }
        Ok(())
    }

    /// Takes the derivatives at the state's scores, and returns the weighted mean of each of the Hessian's entries.
    fn differentiate(&mut self, state: &mut State, surrogates: &[Surrogate]) -> Result<Vec<f64>> {
        let (outputs, shard) = (self.outputs, &state.data.shard);
        let (span, is_smoothed) = (span_len(shard.rows), surrogates.iter().any(Surrogate::is_smoothed));
        let visit = |out: &mut Vec<&mut [f64]>, block: &mut Block, sums: &mut [f64]| {
            if is_smoothed {
                smooth(block, surrogates);
            }
            let (len, found) = (block.rows.len(), &mut *block.derivatives);
            for ((slopes, scores), surrogate) in
                found.gradient.chunks_mut(len).zip(block.scores.chunks(len)).zip(surrogates)
            {
                project(surrogate.profile.bounds, scores, slopes);
            }
            let arrays =
                [&found.gradient, &found.hessian, &found.cross].into_iter().flat_map(|flat| flat.chunks(len));
            dispatch!(lossmith_base::simd::level(), _simd => {
                for (at, (out, values)) in out.iter_mut().zip(arrays).enumerate() {
                    let out = &mut out[block.rows.start % span..][..len];
                    // A row on a cusp has no curvature to give.
                    out.iter_mut().zip(values).for_each(|(out, &value)| *out = if value.abs() < 1e150 { value } else { 0.0 });
                    if let Some(entry) = at.checked_sub(outputs) {
                        sums[entry] += weighted_sum(out, block.weights, |value| value);
                    }
                }
            });
        };
        let (what, fill) = ((Order::WholeHessian, &state.constants), copy_of(&state.scores, shard.rows));
        let spans = by_span(&mut self.derivatives, shard.rows);
        let sums = state.evaluator.pass(what, spans, fill, entries(outputs).count(), visit)?;
        Ok(sums.iter().map(|sum| sum / shard.total_weight).collect())
    }

    /// Writes each row's gradient along the axes, and the size of its mean curvature along them.
    fn whiten(&mut self, axes: &[Vec<f64>], rows: usize) {
        let mut trace = vec![0.0; entries(self.outputs).count()];
        for axis in axes {
            trace
                .iter_mut()
                .zip(form(axis, axis))
                .for_each(|(sum, factor)| *sum += factor / axes.len() as f64);
        }
        let (gradient, hessian) = self.derivatives.split_at(self.outputs * rows);
        let combine = |flat: &[f64], factors: &[f64], span: &Range<usize>, out: &mut [f32]| {
            for (block, out) in pieces(span.clone(), BLOCK).zip(out.chunks_mut(BLOCK)) {
                dispatch!(lossmith_base::simd::level(), _simd => {
                    let sums = &mut [0.0; BLOCK][..block.len()];
                    for (values, factor) in flat.chunks(rows).zip(factors) {
                        sums.iter_mut().zip(&values[block.clone()]).for_each(|(sum, value)| *sum += factor * value);
                    }
                    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum.clamp(-1e18, 1e18) as f32);
                });
            }
        };
        spread(
            spans(rows).into_iter().zip(by_span(&mut self.whitened, rows)).collect(),
            |(span, mut out)| {
                let curvature = out.pop().expect("the curvature is last");
                combine(hessian, &trace, &span, curvature);
                curvature.iter_mut().for_each(|curvature| *curvature = curvature.abs());
                out.into_iter().zip(axes).for_each(|(out, axis)| combine(gradient, axis, &span, out));
            },
        );
    }

    /// For each array of derivatives, its weighted sum in each leaf.
    fn leaf_sums(&self, fitter: &Fitter, leaves: &Leaves) -> Result<Vec<Vec<f64>>> {
        let (rows, weights, count) = (fitter.shard().rows, fitter.weights(), leaves.sums.len());
        let add_up = |array: usize| {
            let mut sums = vec![[0.0; WAYS]; count];
            for (row, (value, &leaf)) in
                self.derivatives[array * rows..][..rows].iter().zip(&leaves.of_rows).enumerate()
            {
                sums[usize::from(leaf)][row % WAYS] += weights.map_or(*value, |weights| weights[row] * value);
            }
            sums.iter().map(|ways| ways.iter().sum()).collect::<Vec<f64>>()
        };
        let mut sums = spread((0..self.outputs + entries(self.outputs).count()).collect(), add_up).concat();
        fitter.shard().cluster.sum(&mut sums)?;
        Ok(sums.chunks(count).map(<[f64]>::to_vec).collect())
    }
}

/// Gives each output its surrogate, for a loss with corners or jumps. The curvature that they add is taken to lie along
/// the row's gradient, which is exact where the loss is one of a single residual, as `abs(y - f[0] - f[1]*price)` is.
fn smooth(block: &mut Block, surrogates: &[Surrogate]) {
    let (len, before) = (block.rows.len(), block.derivatives.clone());
    surrogates.iter().enumerate().for_each(|(output, surrogate)| _ = surrogate.apply(block, output));
    let found = &mut *block.derivatives;
    let added = |at: usize| {
        let slope = if before.gradient[at] == 0.0 { found.gradient[at] } else { before.gradient[at] };
        (found.hessian[at] - before.hessian[at]).max(0.0).sqrt()
            * if slope == 0.0 { 0.0 } else { slope.signum() }
    };
    let added: Vec<f64> = (0..found.hessian.len()).map(added).collect();
    for ((j, k), cross) in entries(surrogates.len()).skip(surrogates.len()).zip(found.cross.chunks_mut(len)) {
        for (row, cross) in cross.iter_mut().enumerate() {
            let most = (found.hessian[j * len + row] * found.hessian[k * len + row]).sqrt();
            *cross = (*cross + added[j * len + row] * added[k * len + row]).min(most).max(-most);
        }
    }
}

/// Solves for a leaf's step along the whitening axes.
struct LeafSolver<'s> {
    axes: Vec<Vec<f64>>,
    /// The [`form`] of each pair of axes, row by row.
    forms: Vec<Vec<f64>>,
    fitter: &'s Fitter<'s>,
    /// The trust radius.
    radius: f64,
    /// The mean weight of a row, where the penalty counts the table's rows and not the leaf's own.
    row_weight: Option<f64>,
}

impl LeafSolver<'_> {
    /// Each output's cell, from a leaf's sums of the derivatives.
    fn cells(&self, sums: &[f64], leaf: &LeafSums) -> Vec<Cell> {
        let (size, params) = (self.axes.len(), self.fitter.params);
        let (gradient, hessian) = sums.split_at(self.axes[0].len());
        let shrunk: Vec<f64> =
            gradient.iter().map(|sum| sum - sum.clamp(-params.reg_alpha, params.reg_alpha)).collect();
        let pull: Vec<f64> = self.axes.iter().map(|axis| -dot(axis, &shrunk)).collect();
        let curvature = upward(self.forms.iter().map(|form| dot(form, hessian)).collect(), size);
        let rows = tuning::WHOLE_LAMBDA_ROWS * self.row_weight.unwrap_or(leaf.curvature / leaf.rows.max(1.0));
        let penalty = |at: usize| match params.reg_lambda {
            Some(lambda) => lambda * dot(&self.axes[at / size], &self.axes[at % size]),
            None => rows * f64::from(at / size == at % size),
        };
        let solve = |damping: f64| {
            let entry = |at: usize| curvature[at] + penalty(at) + damping * f64::from(at / size == at % size);
            solve_positive_definite((0..size * size).map(entry).collect(), &pull)
        };
        let length = |vector: &[f64]| dot(vector, vector).sqrt();
        // Where the loss is all but straight, Newton's step is far too long (Levenberg and Marquardt).
        let along = solve(1e-9 * leaf.curvature)
            .filter(|step| length(step) <= self.radius)
            .or_else(|| solve(length(&pull) / self.radius))
            .unwrap_or_else(|| vec![0.0; size]);
        let step = |output: usize| {
            self.axes.iter().zip(&along).map(|(axis, along)| axis[output] * along).sum::<f64>()
        };
        let steps: Vec<f64> = (0..gradient.len()).map(step).collect();
        let penalty_slope =
            (0..size * size).map(|at| penalty(at) * along[at / size] * along[at % size]).sum::<f64>()
                + params.reg_alpha * steps.iter().map(|step| step.abs()).sum::<f64>();
        let longest =
            steps.iter().map(|step| params.penalty(0.0, 0.0).max_step / step.abs()).fold(f64::MAX, f64::min);
        let cell = |(output, &step): (usize, &f64)| Cell {
            step,
            slope: gradient[output] * step,
            penalty: penalty_slope / steps.len() as f64,
            length: 1.0,
            longest,
            curvature: hessian[output].abs(),
        };
        steps.iter().enumerate().map(cell).collect()
    }
}

/// A symmetric matrix with the sizes of its eigenvalues, so that a step goes downhill even where the loss curves down.
fn upward(matrix: Vec<f64>, size: usize) -> Vec<f64> {
    if solve_positive_definite(matrix.clone(), &vec![0.0; size]).is_some() {
        return matrix;
    }
    let found = eigen(matrix, size);
    let entry = |at: usize| {
        found.iter().map(|(value, vector)| value.abs() * vector[at / size] * vector[at % size]).sum()
    };
    (0..size * size).map(entry).collect()
}
