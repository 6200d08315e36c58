use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use lossmith::report::DiagnosisView;
use lossmith::{Params, diagnose};

use crate::input::{LossSettings, TrainingArgs};
use crate::output::{Output, print, say};

/// Tell what a loss does on a table's labels: what it estimates, its best constant and its shape
#[derive(clap::Args)]
pub struct Diagnose {
    /// A catalogue name, a formula or a .loss file
    #[arg(value_name = "LOSS", allow_hyphen_values = true)]
    loss: String,
    #[command(flatten)]
    table: TrainingArgs,
    #[command(flatten)]
    settings: LossSettings,
    /// Draw the loss in the labels' units: as a page if FILE ends in .html, else as SVG
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "diagnosis.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Diagnose {
    pub fn run(self) -> Result<()> {
        let inputs = [&*self.table.data, Path::new(&self.loss)];
        let output = self.plot.as_deref().map(|path| Output::new(Some(path), &inputs)).transpose()?;
        let takes_stdout = matches!(output, Some(Output::Stdout));
        ensure!(!(takes_stdout && self.json), "--json and --plot cannot both go to standard output");
        let loss = self.settings.loss(&self.loss)?;
        let rows = self.table.read(std::slice::from_ref(&loss), &Params::default())?.rows;
        let found = rows.data.view().with_classes_for(&loss, self.table.classify);
        let found =
            found.and_then(|data| diagnose(&loss, &data)).map_err(|error| rows.lines.locate(error))?;
        match (takes_stdout, self.json) {
            (true, _) => say(&found),
            (false, true) => print(serde_json::to_string(&found)?)?,
            (false, false) => print(&found)?,
        }
        if let Some((output, path)) = output.zip(self.plot) {
            let view = DiagnosisView(&found);
            let drawing = if crate::output::is_page(&path) { view.page() } else { view.svg() };
            output.write(|out| Ok(out.write_all(drawing.as_bytes())?))?;
            say(format_args!("drew the loss to {output}"));
        }
        Ok(())
    }
}
