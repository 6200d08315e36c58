use anyhow::Result;
use lossmith::check::derive;

use crate::input::{LossSettings, PlotArgs, ShapeArgs};
use crate::output::print;

/// Print a loss's gradient and Hessian as formulas
#[derive(clap::Args)]
pub struct Derive {
    /// A catalogue name, a formula or a .loss file
    #[arg(allow_hyphen_values = true)]
    loss: String,
    #[command(flatten)]
    settings: LossSettings,
    #[command(flatten)]
    shape: ShapeArgs,
    #[command(flatten)]
    plot: PlotArgs,
}

impl Derive {
    pub fn run(self) -> Result<()> {
        let (loss, shape) = self.shape.fit(&self.settings.loss(&self.loss)?);
        self.plot.draw(&loss, shape, &self.loss)?;
        if self.plot.takes_stdout() {
            return Ok(());
        }
        print(derive(&loss, shape)?.join("\n"))
    }
}
