//! How far each round goes. `docs/step.md` has the method as pseudocode.
//!
//! [`initialise`] finds the start. A [`State`] holds the training scores, and a [`StepRule`] moves them.

mod auto;
mod bounds;
mod direction;
pub(crate) mod domain;
mod eigen;
pub(crate) mod escape;
mod fitter;
mod learned;
mod line_search;
pub(crate) mod minima;
mod minimise;
mod newton;
mod noise;
mod penalties;
pub(crate) mod profile;
mod roles;
pub(crate) mod sample;
mod shared_tree;
pub(crate) mod smoothing;
mod start;
mod state;
pub(crate) mod surrogate;
mod whole_hessian;

pub(crate) use auto::Auto;
pub(crate) use direction::Direction;
pub(crate) use fitter::Fitter;
pub(crate) use learned::{improve_learned, replaceable, solve_positive_definite};
use lossmith_base::Result;
use lossmith_model::{Bounds, Term};
pub(crate) use newton::Newton;
pub(crate) use noise::fit_noise;
pub(crate) use roles::OutputRoles;
pub(crate) use start::{Origin, initialise, jitter};
pub(crate) use state::{State, Units};

use crate::batch::Block;

/// A way to turn a loss's derivatives into a round's terms.
pub(crate) trait StepRule: Send + Sync {
    /// Replaces one output's gradient and Hessian by what the learner is to fit. Returns the weighted sum of the
    /// rows' losses above their least, or 0 if that is not known.
    fn surrogate(&self, block: &mut Block, output: usize) -> f64;

    /// Fits a term to each output, decides how far to follow them, and moves the state there.
    fn round(&mut self, state: &mut State, fitter: &Fitter) -> Result<Vec<Term>>;

    /// Whether a round needs the state's gradients, and does not take its own.
    fn reads_gradients(&self) -> bool {
        true
    }

    /// The bounds of a model that has these training scores.
    fn bounds(&self, state: &State) -> Result<Vec<Bounds>> {
        Ok(state.evaluator.bounds.clone())
    }

    /// What the rule carries from one round to the next, for a checkpoint.
    fn memory(&self) -> serde_json::Value {
        serde_json::Value::Null
    }

    /// Takes up a [`StepRule::memory`]. One from another release is passed over, and the rule starts afresh.
    fn restore(&mut self, _memory: &serde_json::Value, _state: &mut State) {}
}
