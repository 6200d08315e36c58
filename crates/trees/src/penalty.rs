//! The penalties on a tree's splits and leaves.

/// The regularisation of one round, in the units of the gradients and curvatures that it goes with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Penalty {
    /// The L2 penalty, in units of curvature.
    pub lambda: f64,
    /// The L1 penalty, in units of gradient.
    pub alpha: f64,
    /// The least curvature in a leaf.
    pub min_child_weight: f64,
    /// The least gain of a split.
    pub min_gain: f64,
    /// The largest step, in units of gradient over curvature.
    pub max_step: f64,
}

impl Penalty {
    /// The same penalty for gradients and curvatures that are multiplied by these factors.
    pub fn scaled(&self, gradient: f64, curvature: f64) -> Self {
        Self {
            lambda: self.lambda * curvature,
            alpha: self.alpha * gradient,
            min_child_weight: self.min_child_weight * curvature,
            min_gain: self.min_gain * gradient * (gradient / curvature),
            max_step: self.max_step * (gradient / curvature),
        }
    }

    /// The step that minimises the penalised quadratic with these sums.
    pub fn step(&self, gradient: f64, curvature: f64) -> f64 {
        if curvature <= 0.0 {
            return 0.0;
        }
        let shrunk = gradient - gradient.clamp(-self.alpha, self.alpha);
        (-shrunk / (curvature + self.lambda)).clamp(-self.max_step, self.max_step)
    }

    /// Twice the fall of that quadratic at `step`, which is how XGBoost counts gain.
    pub fn gain(&self, gradient: f64, curvature: f64, step: f64) -> f64 {
        -(step * (2.0 * gradient + (curvature + self.lambda) * step) + 2.0 * self.alpha * step.abs())
    }
}

/// How a step rule wants one tree restrained.
#[derive(Clone, Copy, Debug)]
pub struct Regularisation {
    /// The penalty in units of curvature.
    pub penalty: Penalty,
    /// What takes the place of its left-out parts.
    pub in_rows: Option<RowPenalty>,
    /// Which splits are too weak to make.
    pub pruning: Option<Pruning>,
    /// Whether gradients are about equally large near a row's minimum and far from it.
    pub is_even: bool,
    /// It multiplies the odds that a row is in the sample that splits are searched on.
    pub sample_odds: f64,
}

/// Penalties as numbers of a node's own average rows, so that rows of low curvature are fitted as freely as others.
#[derive(Clone, Copy, Debug)]
pub struct RowPenalty {
    /// The L2 penalty. `None` where the caller has given one in units of curvature.
    pub lambda: Option<f64>,
    /// The least size of a leaf, likewise.
    pub min_child: Option<f64>,
    /// The weighted curvature of a row that is lighter than most, but no outlier.
    pub light_row: f64,
    /// That of a row which is heavier than most.
    pub heavy_row: f64,
}

/// A split must gain more than noise in its node's gradients would.
#[derive(Clone, Copy, Debug)]
pub struct Pruning {
    /// The least gain, as a multiple of what a split at random is expected to gain.
    pub times_noise: f64,
    /// If given, a split is made all the same if its multiple is this share of the root's, or if it gains more than the
    /// root's split. Weak splits are then put off while there are strong ones, and not refused for good.
    pub share_of_root: Option<f64>,
}

impl From<Penalty> for Regularisation {
    fn from(penalty: Penalty) -> Self {
        Self { penalty, in_rows: None, pruning: None, is_even: false, sample_odds: 1.0 }
    }
}

impl Regularisation {
    /// The same for gradients and curvatures that are multiplied by these factors.
    pub fn scaled(self, gradient: f64, curvature: f64) -> Self {
        let scaled = |rows: RowPenalty| RowPenalty {
            light_row: rows.light_row * curvature,
            heavy_row: rows.heavy_row * curvature,
            ..rows
        };
        Self { penalty: self.penalty.scaled(gradient, curvature), in_rows: self.in_rows.map(scaled), ..self }
    }

    /// The penalty of a leaf whose rows have this mean weighted curvature.
    pub(crate) fn of_leaf(&self, mean: f64) -> Penalty {
        let lambda = self.in_rows.and_then(|rows| Some(rows.lambda? * mean));
        Penalty { lambda: lambda.unwrap_or(self.penalty.lambda), ..self.penalty }
    }

    /// The penalty on the splits of a node whose rows have this mean weighted curvature. Rows of high curvature must
    /// not keep those of low curvature from being split off.
    pub(crate) fn of_node(&self, mean: f64) -> Penalty {
        let Some(RowPenalty { min_child, light_row, heavy_row, .. }) = self.in_rows else {
            return self.penalty;
        };
        let min_child_weight =
            min_child.map_or(self.penalty.min_child_weight, |rows| rows * mean.min(light_row));
        Penalty { min_child_weight, ..self.of_leaf(mean.min(heavy_row)) }
    }
}
