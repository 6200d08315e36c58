//! The options of `derive` that draw the loss.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use lossmith::Loss;
use lossmith::losses::Shape;
use lossmith::report::LossView;

use crate::output::{Output, is_page, say};

#[derive(clap::Args)]
pub struct PlotArgs {
    /// Draw the value, gradient and Hessian: as a page if FILE ends in .html, else as SVG
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "loss.svg")]
    plot: Option<PathBuf>,
    /// A label to draw the loss for; may be repeated
    #[arg(long, value_name = "Y", requires = "plot", allow_negative_numbers = true)]
    at: Vec<f64>,
    /// The raw scores to draw
    #[arg(long, num_args = 2, value_names = ["LOW", "HIGH"], requires = "plot", allow_negative_numbers = true)]
    range: Vec<f64>,
}

impl PlotArgs {
    /// Whether the plot goes to standard output, which then has no room for formulas.
    pub fn takes_stdout(&self) -> bool {
        self.plot.as_deref() == Some(Path::new("-"))
    }

    /// `source` is the loss as it was given, which may be a file.
    pub fn draw(&self, loss: &Loss, shape: Shape, source: &str) -> Result<()> {
        let Some(path) = &self.plot else { return Ok(()) };
        let output = Output::new(Some(path), &[Path::new(source)])?;
        let mut view = LossView::new(loss, shape)?.labels(self.at.iter().copied());
        if let [.., low, high] = self.range[..] {
            ensure!(
                low < high && (high - low).is_finite(),
                "--range needs two finite numbers, the lower first"
            );
            view = view.range(low, high);
        }
        let drawing = if is_page(path) { view.page()? } else { view.svg()? };
        output.write(|out| Ok(out.write_all(drawing.as_bytes())?))?;
        say(format_args!("drew the loss to {output}"));
        Ok(())
    }
}
