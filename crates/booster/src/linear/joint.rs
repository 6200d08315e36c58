//! A Newton step on all coefficients and learned constants at once, by preconditioned conjugate gradients (Nocedal and
//! Wright, *Numerical Optimization*, section 7.1).
//!
//! An ordinary round moves one output at a time, or in a wide table one feature, and then the constants. That crawls
//! where they stand in for each other.

use lossmith_base::Result;
use lossmith_model::Term;
use lossmith_objective::{Constants, Order};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::MOST_JOINT_COEFFICIENTS;
use super::design::Design;
use super::inverse::Inverse;
use crate::train::Fit;

/// The search for the step ends after so many iterations, or when this share of the gradient's square is left.
const MOST_ITERATIONS: usize = 100;
const TOLERANCE: f64 = 1e-8;
/// The step of a central difference, as a share of a typical step of the first round.
const NUDGE: f64 = 1e-4;
/// It makes the preconditioner of collinear features invertible.
const DAMPING: f64 = 1e-7;
const MOST_HALVINGS: i32 = 20;

/// Moves the fit by the step and returns its terms, unless it does not lower the loss.
pub(super) fn joint_round(fit: &mut Fit) -> Result<Option<Vec<Term>>> {
    let mut joint = Joint::new(fit)?;
    let step = joint.newton_step()?;
    let before = joint.loss(&joint.at(&Array1::zeros(step.len())))?;
    for halvings in 0..MOST_HALVINGS {
        let step = &step * 0.5f64.powi(halvings);
        let point = joint.at(&step);
        if joint.loss(&point)? < before {
            let (terms, state) = (joint.terms(&step), &mut fit.state);
            state.scores.copy_from_slice(&point.scores);
            state.constants.learned = point.constants.learned;
            state.refresh(&*fit.rule)?;
            return Ok(Some(terms));
        }
    }
    Ok(None)
}

/// The loss as a function of a step, which has each output's columns of the design and then the learned constants.
struct Joint<'f, 'a> {
    fit: &'f mut Fit<'a>,
    design: Design,
}

struct Point {
    scores: Vec<f64>,
    constants: Constants,
}

/// The inverse curvature of some consecutive parameters, without what they share with the others.
enum Preconditioner {
    Dense(Array2<f64>),
    Diagonal(Array1<f64>),
}

impl Preconditioner {
    fn of_diagonal(curvatures: impl Iterator<Item = f64>) -> Self {
        Self::Diagonal(curvatures.map(|own| if own.is_normal() { own.abs().recip() } else { 0.0 }).collect())
    }

    fn apply(&self, gradient: ArrayView1<f64>) -> Array1<f64> {
        match self {
            Self::Dense(inverse) => inverse.dot(&gradient),
            Self::Diagonal(inverse) => inverse * &gradient,
        }
    }
}

impl<'f, 'a> Joint<'f, 'a> {
    fn new(fit: &'f mut Fit<'a>) -> Result<Self> {
        let (part, data) = (fit.part, &fit.part.data);
        let design =
            Design::new(&fit.model.schema, &part.features, data.rows.weights.as_deref(), &data.shard)?;
        Ok(Self { fit, design })
    }

    /// The number of parameters before the learned constants.
    fn columns(&self) -> usize {
        self.fit.state.units.len() * self.design.size
    }

    fn terms(&self, step: &Array1<f64>) -> Vec<Term> {
        let of_outputs = step.to_vec();
        of_outputs[..self.columns()]
            .chunks(self.design.size)
            .map(|own| Term::Linear(self.design.linear(own)))
            .collect()
    }

    /// What a step adds to the flat scores.
    fn changes(&self, step: &Array1<f64>) -> Vec<f64> {
        let part = self.fit.part;
        self.terms(step).iter().flat_map(|term| term.values(&part.features, part.data.shard.rows)).collect()
    }

    fn at(&self, step: &Array1<f64>) -> Point {
        self.along(step, &self.changes(step), 1.0)
    }

    fn along(&self, step: &Array1<f64>, changes: &[f64], length: f64) -> Point {
        let (state, moved) = (&self.fit.state, |(value, change): (&f64, &f64)| value + length * change);
        let learned =
            state.constants.learned.iter().zip(step.iter().skip(self.columns())).map(moved).collect();
        Point {
            scores: state.scores.iter().zip(changes).map(moved).collect(),
            constants: Constants { learned, widths: Vec::new(), ..state.constants.clone() },
        }
    }

    fn loss(&mut self, point: &Point) -> Result<f64> {
        let evaluator = &mut self.fit.state.evaluator;
        let scores = evaluator.bounded(&point.scores);
        Ok(evaluator.whole.mean_loss(&scores, &point.constants)?)
    }

    /// Each row's value, times its share of the weight.
    fn weighted(&self, of_rows: impl Iterator<Item = f64>) -> Vec<f64> {
        let data = &self.fit.part.data;
        of_rows
            .enumerate()
            .map(|(row, value)| value * data.rows.weight(row) / data.shard.total_weight)
            .collect()
    }

    /// The gradient of the mean loss.
    fn gradient(&mut self, point: &Point) -> Result<Array1<f64>> {
        let (part, evaluator) = (self.fit.part, &mut self.fit.state.evaluator);
        let (scores, rows, mut all) = (evaluator.bounded(&point.scores), part.data.shard.rows, Vec::new());
        let mut by_scores =
            evaluator.whole.evaluate(&scores, &point.constants, Order::Gradient)?.gradient.clone();
        // Beyond a bound the loss is flat. A slope there, with no curvature, would ask for an endless step.
        let rows_slopes = by_scores.iter_mut().zip(scores.iter().zip(&point.scores));
        rows_slopes.filter(|(_, (bounded, score))| bounded != score).for_each(|(slope, _)| *slope = 0.0);
        let by_constants = match point.constants.learned.is_empty() {
            true => Vec::new(),
            false => evaluator.whole.shared_derivatives(&scores, &point.constants, Order::Gradient)?.gradient,
        };
        for output in 0..self.fit.state.units.len() {
            let of_rows = self.weighted(by_scores[output * rows..][..rows].iter().copied());
            all.extend(self.design.project(&part.features, &part.data.shard, &of_rows)?);
        }
        Ok(all.into_iter().chain(by_constants).collect())
    }

    /// The Hessian times `direction`. A difference of gradients gives that for any loss, even one of coupled rows.
    fn hessian_times(&mut self, direction: &Array1<f64>) -> Result<Array1<f64>> {
        let (changes, state) = (self.changes(direction), &self.fit.state);
        let of_scores =
            changes.chunks(state.data.shard.rows.max(1)).zip(&state.units).flat_map(|(own, units)| {
                own.iter().map(move |change| change.abs() * units.curvature / units.gradient)
            });
        let of_constants = direction.iter().skip(self.columns()).zip(&state.constants.learned);
        let of_constants = of_constants.map(|(change, value)| change.abs() / value.abs().max(1.0));
        let mut longest = [of_scores.chain(of_constants).fold(f64::MIN_POSITIVE, f64::max)];
        state.data.shard.cluster.max(&mut longest)?;
        let nudge = NUDGE / longest[0];
        let [up, down] = [nudge, -nudge].map(|length| self.along(direction, &changes, length));
        Ok((self.gradient(&up)? - self.gradient(&down)?) / (2.0 * nudge))
    }

    /// One for each output, and a last one for the learned constants.
    fn preconditioners(&mut self, here: &Point) -> Result<Vec<Preconditioner>> {
        let (part, size, mut all) = (self.fit.part, self.design.size, Vec::new());
        let (state, shard) = (&self.fit.state, &part.data.shard);
        for (output, units) in state.units.iter().enumerate() {
            let own = state.curvature[output * shard.rows..][..shard.rows].iter();
            let curvatures = self.weighted(own.map(|&curvature| f64::from(curvature) * units.curvature));
            let diagonal = Array1::from(self.design.gram_diagonal(&part.features, shard, &curvatures)?);
            let mut dense = None;
            if size <= MOST_JOINT_COEFFICIENTS {
                let gram = Array1::from(self.design.gram(&part.features, shard, &curvatures)?);
                let mut gram = gram.into_shape_with_order((size, size)).expect("it is square");
                gram.diag_mut().iter_mut().skip(1).for_each(|own| *own *= 1.0 + DAMPING);
                dense = Inverse::new(&gram, &diagonal).map(|inverse| Preconditioner::Dense(inverse.matrix));
            }
            all.push(dense.unwrap_or_else(|| Preconditioner::of_diagonal(diagonal.into_iter())));
        }
        let (evaluator, count) = (&mut self.fit.state.evaluator, here.constants.learned.len());
        let scores = evaluator.bounded(&here.scores);
        let hessian = evaluator.whole.shared_derivatives(&scores, &here.constants, Order::Hessian)?.hessian;
        all.push(Preconditioner::of_diagonal(hessian.into_iter().step_by(count + 1)));
        Ok(all)
    }

    fn newton_step(&mut self) -> Result<Array1<f64>> {
        let (size, columns) = (self.design.size, self.columns());
        let mut step = Array1::zeros(columns + self.fit.state.constants.learned.len());
        let here = self.at(&step);
        let (mut residual, preconditioners) = (-self.gradient(&here)?, self.preconditioners(&here)?);
        let precondition = |residual: &Array1<f64>| -> Array1<f64> {
            let (of_outputs, of_constants) = residual.view().split_at(Axis(0), columns);
            let parts = of_outputs.exact_chunks(size).into_iter().chain([of_constants]);
            parts.zip(&preconditioners).flat_map(|(part, own)| own.apply(part)).collect()
        };
        let mut direction = precondition(&residual);
        let first = residual.dot(&direction);
        let mut left = first;
        for _ in 0..MOST_ITERATIONS {
            let bent = self.hessian_times(&direction)?;
            // Where the loss is straight or curves downwards, the step so far is the best that can be trusted.
            let length = left / direction.dot(&bent);
            if !(length > 0.0 && length.is_finite()) {
                break;
            }
            step.scaled_add(length, &direction);
            residual.scaled_add(-length, &bent);
            let steepest = precondition(&residual);
            let before = std::mem::replace(&mut left, residual.dot(&steepest));
            if left <= TOLERANCE * first {
                break;
            }
            direction = steepest + direction * (left / before);
        }
        Ok(step)
    }
}
