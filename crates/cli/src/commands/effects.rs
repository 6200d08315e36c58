use std::path::{Path, PathBuf};

use anyhow::Result;
use lossmith::io::write_records;
use lossmith::{Banding, Model};

use crate::input::{ReadArgs, RoleArgs, show_unseen_levels};
use crate::output::{Output, say};
use crate::text::number;

/// Write an additive model as a base and one table for each feature or pair, as CSV
#[derive(clap::Args)]
pub struct Effects {
    /// A model in which no path of a tree splits on more than two features
    model: PathBuf,
    /// Rows with labels, usually those of training. They add each band's weight, and allow banding
    data: Option<PathBuf>,
    /// Merge neighbouring steps until each feature has at most this many rows
    #[arg(long, value_name = "N", requires = "data")]
    max_rows: Option<usize>,
    /// Merge them for as long as the mean loss rises by no more than this
    #[arg(long, value_name = "LOSS", requires = "data", allow_negative_numbers = true)]
    max_cost: Option<f64>,
    /// Save the model that predicts by the merged tables
    #[arg(long, value_name = "FILE", requires = "data")]
    save: Option<PathBuf>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

impl Effects {
    pub fn run(self) -> Result<()> {
        let mut inputs: Vec<&Path> = [self.model.as_path()].into_iter().chain(self.data.as_deref()).collect();
        if let Some(path) = &self.save {
            anyhow::ensure!(
                matches!(Output::new(Some(path), &inputs)?, Output::File(_)),
                "--save needs a file"
            );
            inputs.push(path);
        }
        let output = Output::new(self.output.as_deref(), &inputs)?;
        let model = Model::load(&self.model)?;
        let effects = match &self.data {
            Some(path) => self.on_rows(&model, path)?,
            None => model.effects()?,
        };
        if let Some(path) = &self.save {
            effects.model.save(path)?;
        }
        output.write(|out| Ok(write_records(out, &effects.records())?))
    }

    fn on_rows(&self, model: &Model, path: &Path) -> Result<lossmith::Effects> {
        let layout = self.roles.layout(model, Vec::new());
        let rows = self.reading.labelled(path, &layout)?;
        self.roles.check_weight(&layout, &rows)?;
        let banding = Banding { max_rows: self.max_rows, max_cost: self.max_cost };
        let effects = model.effects_on(&rows.data, banding).map_err(|error| rows.lines.locate(error))?;
        show_unseen_levels(model, rows.data.features(), &rows.lines, &mut Vec::new());
        if let Some(loss) = effects.loss.filter(|_| banding != Banding::default()) {
            let [before, after, cost] = [loss - effects.cost, loss, effects.cost].map(number);
            say(format_args!("banding took the mean loss from {before} to {after}, at a cost of {cost}"));
        }
        Ok(effects)
    }
}
