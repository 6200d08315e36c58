//! The `linear` learner, and the coefficients of the models that it makes.

mod coefficients;
mod convergence;
mod covariance;
mod design;
mod inverse;
mod joint;
mod newton;
mod sweep;

pub use coefficients::{Coefficient, Coefficients};
pub(crate) use convergence::{MOST_ROUNDS, has_converged, refine_constants, rescue_round, warning};
pub use covariance::Covariance;
use lossmith_trees::Learner;

use self::design::Design;
use self::newton::NewtonLearner;
use self::sweep::SweepLearner;
use crate::params::{LearnerKind, Params, Step};
use crate::train::Problem;

/// A joint step takes time in proportion to the square of an output's coefficients, and a sweep to their number.
const MOST_JOINT_COEFFICIENTS: usize = 512;

pub(crate) fn learner(problem: &Problem, params: &Params) -> Box<dyn Learner + Send> {
    if params.takes_whole_linear_steps() && Design::size_for(&problem.blank.schema) <= MOST_JOINT_COEFFICIENTS
    {
        return Box::new(NewtonLearner::default());
    }
    Box::new(SweepLearner::new(problem.constraints.directions.clone()))
}

impl Params {
    /// Whether a linear fit goes on until it has reached the optimum, which is so unless the caller holds it back.
    pub(crate) fn runs_to_optimum(&self) -> bool {
        self.n_estimators.is_none() && self.takes_whole_linear_steps()
    }

    /// Whether the learner is linear, and no setting asks for its steps to be shrunk.
    fn takes_whole_linear_steps(&self) -> bool {
        let is_whole = self.learning_rate.map_or(self.n_estimators.is_none(), |rate| rate == 1.0);
        (self.learner, self.step) == (LearnerKind::Linear, Step::Auto)
            && is_whole
            && self.reg_lambda.unwrap_or(0.0) + self.reg_alpha + self.max_delta_step == 0.0
            && self.subsample.unwrap_or(1.0) == 1.0
            && self.early_stopping_rounds.is_none()
            // A constraint binds each step, so a whole one that went too far could not be taken back.
            && self.monotone_constraints.is_none()
    }
}
