//! The penalties that the caller leaves out. They are counted in rows, so no unit of weight, label or loss matters.

use lossmith_base::Result;
use lossmith_trees::{Pruning, Regularisation, RowPenalty};

use super::profile::Profile;
use super::sample::quantiles;
use super::state::{State, Units};
use crate::params::Params;
use crate::prepared::Prepared;
use crate::tuning;

/// The rows from which the curvatures of a light and a heavy row are estimated.
const SAMPLE_ROWS: usize = 128;

/// One output's `reg_lambda` and `min_child_weight`, in rows.
pub(super) struct DefaultPenalty {
    lambda: f64,
    min_child: f64,
    /// Whether rows are those of a node, and not of the table. Where a spread's rows have little curvature, that is
    /// because their residuals have been overfitted.
    is_local: bool,
    /// A row's weighted curvature at the start, where that is to be the unit. In classification curvature falls towards
    /// 0, and small tables would overfit if the penalty did too.
    fixed_curvature: Option<f64>,
}

impl DefaultPenalty {
    /// Where a few rows carry most of the gradient at the start, as with a rare class or rare claims, a leaf needs more
    /// rows before its mean can be trusted.
    pub fn new(state: &State, profiles: &[Profile], output: usize) -> Result<Self> {
        let (shard, profile) = (&state.data.shard, &profiles[output]);
        let mut sums = [0.0; 2];
        for (row, &gradient) in state.gradient[output * shard.rows..][..shard.rows].iter().enumerate() {
            let (size, weight) = (f64::from(gradient.abs()), state.data.rows.weight(row));
            sums = [sums[0] + weight * size, sums[1] + weight * size * size];
        }
        shard.cluster.sum(&mut sums)?;
        let concentration = (sums[1] * shard.total_weight / (sums[0] * sums[0])).max(1.0);
        let lambda = (tuning::LAMBDA_ROWS * concentration.powf(0.75)).min(tuning::MOST_LAMBDA_ROWS);
        let (lambda, min_child) = if profile.is_spread {
            // A spread is fitted to residuals that shrink as the mean overfits, and then weights those rows more.
            (tuning::SPREAD_ROWS, tuning::SPREAD_ROWS)
        } else if profile.interacts() && profiles.iter().any(|other| other.is_spread) {
            (tuning::BESIDE_SPREAD_ROWS, tuning::BESIDE_SPREAD_ROWS)
        } else if profile.saturates && profile.section.is_some() && !profile.interacts() {
            let most = (0.1 * shard.total_rows as f64).clamp(tuning::CHILD_ROWS, tuning::MOST_CHILD_ROWS);
            (lambda, (tuning::CHILD_ROWS * concentration).min(most))
        } else {
            (lambda, tuning::CHILD_ROWS)
        };
        let mean = state.totals.outputs[output].magnitudes.curvature / shard.total_rows as f64;
        Ok(Self {
            is_local: !(profile.saturates || profile.is_spread),
            lambda,
            min_child,
            fixed_curvature: (profile.saturates).then_some(mean),
        })
    }

    /// The penalty on the splits of a tree that all outputs share, if a row's weighted curvature is `unit` at the start.
    pub fn of_shared_tree(&self, unit: f64) -> Self {
        let saturates = self.fixed_curvature.is_some();
        let (lambda, min_child) =
            if saturates { tuning::SHARED_CLASS_ROWS } else { (tuning::LAMBDA_ROWS, tuning::CHILD_ROWS) };
        Self { lambda, min_child, is_local: !saturates, fixed_curvature: saturates.then_some(unit) }
    }

    /// Drops the guard against a leaf that was split off for the noise of a few rows in this one output.
    pub fn share_tree(&mut self) {
        self.lambda = tuning::LAMBDA_ROWS;
    }

    /// The weighted curvature that stands for one row, in a round in which rows have this one.
    pub fn unit(&self, curvature: RowCurvature) -> f64 {
        self.fixed_curvature.unwrap_or(curvature.typical)
    }

    /// The regularisation of a round in which a typical row has this weighted curvature.
    pub fn at(&self, params: &Params, curvature: RowCurvature) -> Regularisation {
        let unit = self.unit(curvature);
        let in_rows = RowPenalty {
            lambda: params.reg_lambda.is_none().then_some(self.lambda),
            min_child: params.min_child_weight.is_none().then_some(self.min_child),
            heavy_row: curvature.heavy,
            light_row: curvature.light,
        };
        Regularisation {
            penalty: params.penalty(self.lambda * unit, self.min_child * unit),
            in_rows: Some(in_rows).filter(|_| self.is_local),
            pruning: params.min_child_weight.is_none().then_some(Pruning {
                times_noise: tuning::SPLIT_NOISE,
                share_of_root: Some(tuning::SPLIT_SHARE),
            }),
            is_even: false,
            sample_odds: 1.0,
        }
    }
}

/// One row's weighted curvature.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowCurvature {
    /// That of a row which is lighter than most, and of one which is heavier. Neither is an outlier.
    light: f64,
    heavy: f64,
    /// The mean, unless outliers make it more than that.
    typical: f64,
}

/// The curvature of each output's rows, from flat gradients and curvatures, and each output's units and magnitudes.
pub(super) fn row_curvatures(
    data: &Prepared,
    slopes: [&[f32]; 2],
    scales: &[(Units, Units)],
) -> Result<Vec<RowCurvature>> {
    let (shard, table) = (&data.shard, &data.rows);
    let rows = shard.sample(SAMPLE_ROWS);
    let outputs = 0..scales.len();
    let of_row = |&row: &usize| {
        outputs.clone().map(move |output| {
            slopes.map(|all| table.weight(row) * f64::from(all[output * shard.rows + row]))
        })
    };
    let all = shard.cluster.gather(&rows.iter().flat_map(of_row).collect::<Vec<[f64; 2]>>())?.concat();
    let curvature = |output: usize| {
        let own = || all[output..].iter().step_by(outputs.len()).filter(|[_, curvature]| *curvature > 0.0);
        let (units, magnitudes) = scales[output];
        let mean = magnitudes.curvature / shard.total_rows as f64;
        let mut found = quantiles(
            own().map(|&[_, curvature]| (curvature, 1.0)),
            [tuning::LIGHT_QUANTILE, tuning::HEAVY_QUANTILE],
        );
        // A few rows that are lighter still may have most of what there is to gain.
        for gaining in
            quantiles(own().map(|&[slope, curvature]| (curvature, slope * slope / curvature)), [0.5])
        {
            found[0] = found[0].min(gaining);
        }
        let [light, heavy] = [0, 1].map(|at| found.get(at).map_or(mean, |found| found * units.curvature));
        RowCurvature { light, heavy, typical: mean.min(heavy) }
    };
    Ok(outputs.clone().map(curvature).collect())
}
