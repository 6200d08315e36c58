//! Has the learner fit a round's terms.

use std::sync::Arc;

use lossmith_base::random::Key;
use lossmith_base::scheduler::threads;
use lossmith_base::{Error, Result};
use lossmith_data::{Aligned, Schema, Shard};
use lossmith_trees::{Constraints, Learner, Regularisation, Slopes};
use rayon::prelude::*;

use super::direction::Direction;
use super::state::{State, Units};
use crate::params::Params;
use crate::prepared::Prepared;
use crate::tuning;

/// The learner, and all that it needs in one round besides the gradients.
pub(crate) struct Fitter<'a> {
    pub params: &'a Params,
    pub constraints: &'a Constraints,
    pub learner: &'a dyn Learner,
    /// Whether the learner is the built-in one of trees.
    pub grows_trees: bool,
    pub schema: &'a Schema,
    pub features: &'a [Aligned<'a>],
    pub data: &'a Prepared<'a>,
    pub round: usize,
    /// With `subsample`, the weights with the rows that are out of this round set to 0.
    pub subsample: Option<Vec<f64>>,
}

/// What one term is fitted to.
pub(super) struct Target<'t> {
    pub output: usize,
    pub gradient: &'t [f32],
    pub curvature: &'t [f32],
    pub weights: Option<&'t [f64]>,
    pub units: Units,
    /// The weighted sums of the sizes of gradient and curvature, in the loss's own units.
    pub magnitudes: Units,
    pub regularisation: Regularisation,
}

impl Fitter<'_> {
    /// Goes to this round, and draws its rows.
    pub fn begin(&mut self, round: usize) {
        let (share, shard, key) = (
            self.params.subsample.unwrap_or(1.0),
            self.shard(),
            Key(!self.params.random_state).with(round as u64),
        );
        let weight = |row: usize| {
            self.data.rows.weight(row) * f64::from(key.with(shard.number_of(row) as u64).uniform() < share)
        };
        let subsample =
            (share < 1.0).then(|| (0..shard.rows).into_par_iter().with_min_len(4096).map(weight).collect());
        (self.round, self.subsample) = (round, subsample);
    }

    pub(super) fn shard(&self) -> &Shard {
        &self.data.shard
    }

    /// The rows' weights in this round.
    pub(super) fn weights(&self) -> Option<&[f64]> {
        self.subsample.as_deref().or(self.data.rows.weights.as_deref())
    }

    /// How much likelier than usual a row should be to join the sample for an output's splits. What a sample costs is
    /// lost in the noise while residuals are nearly as large as at the start, and shows once they are small.
    pub(super) fn sample_odds(&self, state: &State, output: usize) -> f64 {
        let (now, first) = (state.totals.outputs[output].magnitudes, state.units[output]);
        let mean_gradient = now.gradient / self.shard().total_weight;
        // Under log-loss the slopes shrink as the fit gains, and under absolute loss the curvatures grow.
        let left = (mean_gradient / first.gradient)
            .min((now.gradient / now.curvature) / (first.gradient / first.curvature));
        let trees = self.params.tree_settings();
        let leaves = trees.max_leaves.unwrap_or(usize::MAX).min(1 << trees.max_depth.min(20));
        // Large residuals are not yet noise in the first rounds, and small ones are no sign of clean labels where the
        // trees are many enough to have fitted the noise.
        let progress = self.round as f64 * self.params.rate();
        let is_overfitted = (self.shard().total_rows as f64) < tuning::CLEAN_ROWS * leaves as f64 * progress;
        let least = if progress < tuning::NOISY_FROM { 1.0 } else { tuning::LEAST_SAMPLE_ODDS };
        let usual = left.clamp(tuning::CLEAN_RESIDUAL, tuning::NOISY_RESIDUAL);
        (usual / left).powi(3).max(least).min(if is_overfitted { 1.0 } else { f64::MAX })
    }

    /// Fits each output's direction to the state's gradients.
    pub(super) fn fit_gradients(&self, state: &mut State, regularisation: &[Regularisation]) -> Result<()> {
        // With enough outputs, each thread takes whole trees. Workers must make their exchanges in one order.
        let side_by_side =
            threads() > 1 && self.shard().cluster.is_local() && regularisation.len() >= 2 * threads();
        let mut directions = std::mem::take(&mut state.directions);
        let fit = |(output, direction): (usize, &mut Direction)| {
            self.fit(direction, &self.target(state, output, regularisation[output]), !side_by_side)
        };
        let fitted = if side_by_side {
            directions.par_iter_mut().enumerate().with_max_len(1).try_for_each(fit)
        } else {
            directions.iter_mut().enumerate().try_for_each(fit)
        };
        state.directions = directions;
        fitted
    }

    /// One output's gradients in the state.
    pub(super) fn target<'t>(
        &'t self,
        state: &'t State,
        output: usize,
        regularisation: Regularisation,
    ) -> Target<'t> {
        let rows = self.shard().rows;
        Target {
            output,
            gradient: &state.gradient[output * rows..][..rows],
            curvature: &state.curvature[output * rows..][..rows],
            weights: self.weights(),
            units: state.units[output],
            magnitudes: state.totals.outputs[output].magnitudes,
            regularisation,
        }
    }

    pub(super) fn slopes<'t>(&'t self, target: &Target<'t>, parallel: bool) -> Slopes<'t> {
        let Target { units, magnitudes, .. } = *target;
        let regularisation = target.regularisation.scaled(1.0 / units.gradient, 1.0 / units.curvature);
        Slopes {
            round: self.round,
            output: target.output,
            schema: self.schema,
            features: self.features,
            gradient: target.gradient,
            curvature: target.curvature,
            channels: &[],
            channel_count: 0,
            weights: target.weights,
            penalty: regularisation.penalty,
            step_unit: units.gradient / units.curvature,
            regularisation,
            table_weights: self.data.rows.weights.as_deref(),
            gradient_unit: units.gradient,
            gradient_magnitude: magnitudes.gradient / units.gradient,
            curvature_magnitude: magnitudes.curvature / units.curvature,
            shard: self.shard(),
            parallel,
        }
    }

    pub(super) fn fit(&self, direction: &mut Direction, target: &Target, parallel: bool) -> Result<()> {
        let (slopes, leaves) = (self.slopes(target, parallel), Arc::make_mut(&mut direction.leaves));
        leaves.sums.clear();
        let term = self.learner.fit_with_leaves(&slopes, leaves)?;
        if !direction.has_leaves() {
            let faulty = |problem| Error::Data(format!("the learner gave a faulty term: {problem}"));
            term.check(self.schema).map_err(faulty)?;
        }
        direction.propose(term, &slopes)
    }
}
