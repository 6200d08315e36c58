//! A linear learner that fits all coefficients at once, as a step of iteratively reweighted least squares does.

use lossmith_base::Result;
use lossmith_model::Term;
use lossmith_trees::{Learner, Slopes};

use super::design::KeptDesign;
use crate::step::solve_positive_definite;

/// Each coefficient is damped by this share of its own curvature, which moves no optimum. Collinear features then share
/// their effect. The intercept is not damped, so a category's effects average 0, which is what an unseen level gets.
const DAMPING: f64 = 1e-9;

#[derive(Default)]
pub(super) struct NewtonLearner(KeptDesign);

impl Learner for NewtonLearner {
    fn fit(&self, slopes: &Slopes) -> Result<Term> {
        let (design, Slopes { features, shard, .. }) = (self.0.get(slopes)?, slopes);
        let weighted = |values: &[f32]| -> Vec<f64> {
            let weight = |row: usize| slopes.weights.map_or(1.0, |weights| weights[row]);
            values.iter().enumerate().map(|(row, &value)| weight(row) * f64::from(value)).collect()
        };
        let gradient = design.project(features, shard, &weighted(slopes.gradient))?;
        let mut matrix = design.gram(features, shard, &weighted(slopes.curvature))?;
        for (at, own) in matrix.iter_mut().step_by(design.size + 1).enumerate() {
            *own = if *own > 0.0 { *own * (1.0 + DAMPING * f64::from(at > 0)) } else { f64::MAX };
        }
        let step = solve_positive_definite(matrix, &gradient).unwrap_or_else(|| vec![0.0; design.size]);
        let mut linear = design.linear(&step);
        linear.scale(-slopes.step_unit);
        Ok(Term::Linear(linear))
    }
}
