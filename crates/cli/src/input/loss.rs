//! Losses and metrics.

use anyhow::Result;
use lossmith::losses::{ParameterValue, Shape};
use lossmith::{Loss, Metric};

use crate::output::say;

/// The loss of a command that needs no table.
#[derive(clap::Args)]
pub struct LossArgs {
    /// A catalogue name, a formula or a .loss file
    #[arg(value_name = "LOSS", allow_hyphen_values = true)]
    pub text: String,
    #[command(flatten)]
    settings: LossSettings,
    /// The number of classes, for a loss that depends on it [default: 3]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..))]
    classes: Option<u16>,
    /// The number of labels [default: the fewest that the loss takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    labels: Option<u16>,
}

impl LossArgs {
    /// The loss with its settings.
    pub fn read(&self) -> Result<Loss> {
        self.settings.loss(&self.text)
    }

    /// The form of the loss for the numbers of labels and classes, and its shape.
    pub fn shaped(&self) -> Result<(Loss, Shape)> {
        let loss = self.read()?.for_labels(self.labels.map_or(1, usize::from));
        let shape = loss.example_shape(self.labels.map(usize::from), self.classes.map(usize::from));
        if let Some(classes) = shape.classes.filter(|_| self.classes.is_none()) {
            say(format_args!("for {classes} classes; change that with --classes"));
        }
        Ok((loss, shape))
    }
}

#[derive(clap::Args)]
pub struct LossSettings {
    /// Give a parameter of the loss another value, as in gamma=2 or alpha=0.1,0.9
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
    /// loss, rmse, rmsle, mae, logloss, auc, aucpr, gini, normalized_gini, accuracy, error, ndcg@K, crps,
    /// coverage@LEVEL, a catalogue name, or a formula in the prediction f and y; may be repeated
    #[arg(long = "metric", alias = "eval-metric", value_name = "METRIC", allow_hyphen_values = true)]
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
