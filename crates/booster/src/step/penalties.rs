//! The penalties that follow the loss's own scale when the caller leaves them out.

use crate::data::Prepared;
use crate::error::Result;

/// The default `reg_lambda`, in average rows' curvature, where all gradients are equally large, and at the most.
const LAMBDA_ROWS: (f64, f64) = (2.0, 16.0);
/// The default `min_child_weight`, in the same unit, and the most that a rare class raises it to.
const CHILD_ROWS: (f64, f64) = (4.0, 64.0);

/// What an output stands for, as far as the shape of the loss shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Quantity,
    /// The only score of a loss that approaches its least value but never reaches it.
    TwoClasses,
    OneOfManyClasses,
    /// It scales the gradients of another output.
    Spread,
    BesideSpread,
}

/// One output's default `reg_lambda` and `min_child_weight`.
pub(super) struct DefaultPenalty {
    rows: [f64; 2],
    /// In classification the mean curvature falls towards 0, and small tables would overfit if the penalty did too.
    fixed_curvature: Option<f64>,
}

impl DefaultPenalty {
    /// `gradient` and `curvature` are one output's at the start. Where a few rows carry most of the gradient, as
    /// with a rare class or rare claims, a leaf needs more rows before its mean can be trusted.
    pub fn new(gradient: &[f32], curvature: f64, data: &Prepared, role: Role) -> Result<Self> {
        let (mut sums, place) = ([0.0; 2], &data.place);
        for (row, &gradient) in gradient.iter().enumerate() {
            let (size, weight) = (f64::from(gradient.abs()), data.rows.weight(row));
            sums = [sums[0] + weight * size, sums[1] + weight * size * size];
        }
        place.cluster.sum(&mut sums)?;
        let concentration = (sums[1] * place.total_weight / (sums[0] * sums[0])).max(1.0);
        let lambda = (LAMBDA_ROWS.0 * concentration.powf(0.75)).min(LAMBDA_ROWS.1);
        let rows = match role {
            Role::Quantity | Role::OneOfManyClasses => [lambda, CHILD_ROWS.0],
            Role::TwoClasses => {
                let most = (0.1 * place.total_weight / place.row_weight).clamp(CHILD_ROWS.0, CHILD_ROWS.1);
                [lambda, (CHILD_ROWS.0 * concentration).min(most)]
            }
            // A spread is fitted to residuals that shrink as the mean overfits, and then weights those rows more.
            Role::Spread => [100.0; 2],
            Role::BesideSpread => [30.0; 2],
        };
        let fixed_curvature = matches!(role, Role::TwoClasses | Role::OneOfManyClasses).then_some(curvature);
        Ok(Self { rows: rows.map(|rows| rows * place.row_weight), fixed_curvature })
    }

    /// The two penalties in a round whose mean curvature is this.
    pub fn at(&self, curvature: f64) -> [f64; 2] {
        self.rows.map(|rows| rows * self.fixed_curvature.unwrap_or(curvature))
    }
}
