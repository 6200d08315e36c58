use std::path::{Path, PathBuf};

use anyhow::Result;
use lossmith::files::{Batch, Layout};
use lossmith::{Dataset, Model, report};

use crate::input::{ReadArgs, RoleArgs, show_notes, show_unseen_levels};
use crate::output::{Output, say};

/// Write one self-contained HTML page about a model
#[derive(clap::Args)]
pub struct Report {
    /// A model file
    model: PathBuf,
    /// Rows for SHAP values and, if they have labels, for calibration and residuals
    data: Option<PathBuf>,
    /// The page's heading
    #[arg(long)]
    title: Option<String>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let inputs: Vec<&Path> = [self.model.as_path()].into_iter().chain(self.data.as_deref()).collect();
        let output = Output::new(Some(&self.output), &inputs)?;
        let model = Model::load(&self.model)?;
        let page = match &self.data {
            Some(path) => self.with_rows(&model, path)?,
            None => self.of(&model).page()?,
        };
        output.write(|out| Ok(out.write_all(page.as_bytes())?))
    }

    fn of<'a>(&self, model: &'a Model) -> report::Report<'a> {
        self.title.iter().fold(report::Report::new(model), report::Report::title)
    }

    fn with_rows(&self, model: &Model, path: &Path) -> Result<String> {
        let (given, options) = (self.roles.roles(), self.reading.options());
        let (Batch { features, lines }, mut roles) =
            Layout::of(model).with_roles(&given).read_whole(path, &options)?;
        show_notes(&lines);
        show_unseen_levels(model, &features, &lines, &mut Vec::new());
        // A role that was asked for must be there.
        roles.weight = given.weight.or(roles.weight);
        let page =
            if given.targets.is_empty() && roles.targets.iter().all(|name| features.column(name).is_none()) {
                say(format_args!(
                    "note: {} has no labels, so the report has no calibration; see --target",
                    lines.file()
                ));
                roles.assign(features).and_then(|features| self.of(model).features(&features).page())
            } else {
                Dataset::from_table(features, &roles).and_then(|data| self.of(model).data(&data).page())
            };
        Ok(page.map_err(|error| lines.locate(error))?)
    }
}
