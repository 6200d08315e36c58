//! The penalties that follow the loss's own scale when the caller leaves them out.

use crate::data::Prepared;
use crate::error::Result;

/// The default `reg_lambda`, in average rows' curvature, where all gradients are equally large, and at the most.
const LAMBDA_ROWS: (f64, f64) = (2.0, 16.0);
/// The default `min_child_weight`, in the same unit.
const CHILD_ROWS: f64 = 4.0;

/// A spread is fitted to residuals that shrink as the mean overfits, and then weights those very rows more. So
/// both get at least these penalties: the spread, and the other outputs.
pub(super) const SPREAD_ROWS: [f64; 2] = [100.0, 30.0];

/// One output's default `reg_lambda` and `min_child_weight`.
pub(super) struct DefaultPenalty {
    rows: [f64; 2],
    /// In classification the mean curvature falls towards 0, and small tables would overfit if the penalty did too.
    fixed_curvature: Option<f64>,
}

impl DefaultPenalty {
    /// Where a few rows carry most of the gradient, as with a rare class or rare claims, a leaf needs more rows
    /// before its mean can be trusted.
    pub fn new(
        gradient: &[f32],
        data: &Prepared,
        fixed_curvature: Option<f64>,
        least_rows: f64,
    ) -> Result<Self> {
        let mut sums = [0.0; 2];
        for (row, &gradient) in gradient.iter().enumerate() {
            let (size, weight) = (f64::from(gradient.abs()), data.rows.weight(row));
            sums = [sums[0] + weight * size, sums[1] + weight * size * size];
        }
        data.place.cluster.sum(&mut sums)?;
        let concentration = (sums[1] * data.place.total_weight / (sums[0] * sums[0])).max(1.0);
        let lambda = (LAMBDA_ROWS.0 * concentration.powf(0.75)).min(LAMBDA_ROWS.1);
        let child = if fixed_curvature.is_some() { lambda.max(CHILD_ROWS) } else { CHILD_ROWS };
        Ok(Self {
            rows: [lambda, child].map(|rows| rows.max(least_rows) * data.place.row_weight),
            fixed_curvature,
        })
    }

    /// The two penalties in a round whose mean curvature is this.
    pub fn at(&self, curvature: f64) -> [f64; 2] {
        self.rows.map(|rows| rows * self.fixed_curvature.unwrap_or(curvature))
    }
}
