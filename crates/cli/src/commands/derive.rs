use anyhow::Result;
use lossmith::objective::Objective;

use crate::input::{LossSettings, PlotArgs};
use crate::output::{print, say};

/// Print a loss's gradient and Hessian as formulas
#[derive(clap::Args)]
pub struct Derive {
    /// A catalogue name, a formula or a .loss file
    #[arg(allow_hyphen_values = true)]
    loss: String,
    #[command(flatten)]
    settings: LossSettings,
    /// The number of classes, for a loss that depends on it [default: 3]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..))]
    classes: Option<u16>,
    /// The number of labels [default: the fewest that the loss takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    labels: Option<u16>,
    #[command(flatten)]
    plot: PlotArgs,
}

impl Derive {
    pub fn run(self) -> Result<()> {
        let loss = self.settings.loss(&self.loss)?.for_labels(self.labels.map_or(1, usize::from));
        let shape = loss.example_shape(self.labels.map(usize::from), self.classes.map(usize::from));
        if let Some(classes) = shape.classes.filter(|_| self.classes.is_none()) {
            say(format_args!("for {classes} classes; change that with --classes"));
        }
        self.plot.draw(&loss, shape, &self.loss)?;
        if self.plot.takes_stdout() {
            return Ok(());
        }
        print(Objective::new(&loss, shape)?.derivative_formulas().join("\n"))
    }
}
