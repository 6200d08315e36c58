//! Losses and metrics.

use anyhow::Result;
use lossmith::losses::ParameterValue;
use lossmith::{Loss, Metric};

#[derive(clap::Args)]
pub struct LossSettings {
    /// Give a parameter of the loss another value, as in gamma=2 or alphas=0.1,0.9
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = super::assignment::<ParameterValue>)]
    values: Vec<(String, ParameterValue)>,
}

impl LossSettings {
    /// A catalogue name, a formula or the path of a `.loss` file, with the settings.
    pub fn loss(&self, text: &str) -> Result<Loss> {
        self.apply(Loss::new(text)?)
    }

    pub fn apply(&self, loss: Loss) -> Result<Loss> {
        Ok(self
            .values
            .iter()
            .try_fold(loss, |loss, (name, value)| loss.with_parameter(name, value.clone()))?)
    }

    /// Gives each setting to those of the losses that have the parameter. One of them must.
    pub fn apply_to_each(&self, mut losses: Vec<Loss>) -> Result<Vec<Loss>> {
        for (name, value) in &self.values {
            let changed: Vec<_> =
                losses.iter().map(|loss| loss.with_parameter(name, value.clone())).collect();
            if changed.iter().all(Result::is_err) {
                return Ok(changed.into_iter().collect::<Result<_, _>>()?);
            }
            losses = losses.into_iter().zip(changed).map(|(old, new)| new.unwrap_or(old)).collect();
        }
        Ok(losses)
    }
}

#[derive(clap::Args)]
pub struct MetricArgs {
    /// loss, rmse, mae, logloss, auc, accuracy, ndcg@K, or a formula in the prediction f and y; may be repeated
    #[arg(long = "metric", value_name = "METRIC", allow_hyphen_values = true)]
    pub list: Vec<Metric>,
}

impl MetricArgs {
    /// The loss, then the metrics that were asked for.
    pub fn after_loss(&self) -> Vec<Metric> {
        let others = self.list.iter().filter(|metric| !matches!(metric, Metric::Loss));
        [Metric::Loss].into_iter().chain(others.cloned()).collect()
    }

    /// The columns that the metrics read.
    pub fn columns(&self) -> Vec<String> {
        let of_metric = |metric: &Metric| {
            if let Metric::Formula(formula) = metric { formula.columns().to_vec() } else { Vec::new() }
        };
        self.list.iter().flat_map(of_metric).collect()
    }
}
