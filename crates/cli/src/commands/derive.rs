use anyhow::Result;
use lossmith::check::derive;

use crate::input::{LossArgs, PlotArgs};
use crate::output::print;

/// Print a loss's gradient and Hessian as formulas
#[derive(clap::Args)]
pub struct Derive {
    #[command(flatten)]
    loss: LossArgs,
    #[command(flatten)]
    plot: PlotArgs,
}

impl Derive {
    pub fn run(self) -> Result<()> {
        let (loss, shape) = self.loss.shaped()?;
        self.plot.draw(&loss, shape, &self.loss.text)?;
        if self.plot.takes_stdout() {
            return Ok(());
        }
        print(derive(&loss, shape)?.join("\n"))
    }
}
