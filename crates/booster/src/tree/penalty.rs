use crate::params::Params;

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
    /// The parameters as they were given, with `defaults` for the two that follow the loss's scale.
    pub(crate) fn new(params: &Params, defaults: [f64; 2]) -> Self {
        Self {
            lambda: params.reg_lambda.unwrap_or(defaults[0]),
            alpha: params.reg_alpha,
            min_child_weight: params.min_child_weight.unwrap_or(defaults[1]),
            min_gain: params.min_split_loss,
            max_step: if params.max_delta_step > 0.0 { params.max_delta_step } else { f64::INFINITY },
        }
    }

    /// The same penalty for gradients and curvatures that are multiplied by these factors.
    pub(crate) fn scaled(&self, gradient: f64, curvature: f64) -> Self {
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
    pub(crate) fn gain(&self, gradient: f64, curvature: f64, step: f64) -> f64 {
        -(step * (2.0 * gradient + (curvature + self.lambda) * step) + 2.0 * self.alpha * step.abs())
    }
}
