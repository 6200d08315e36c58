use std::path::PathBuf;

use anyhow::Result;
use lossmith::Model;
use lossmith::export::{ExportOptions, Format};

use crate::output::{Output, say};

/// Write a model as XGBoost's JSON or as ONNX
#[derive(clap::Args)]
pub struct Export {
    /// A model file
    model: PathBuf,
    /// xgboost or onnx
    #[arg(long)]
    format: Format,
    /// Give raw scores, without the loss's `predict`
    #[arg(long)]
    raw: bool,
    /// Leave out the bounds that keep scores in the loss's domain
    #[arg(long)]
    unbounded: bool,
    /// In ONNX, take and give doubles even where floats would do
    #[arg(long)]
    double: bool,
    /// In XGBoost, send missing values where 0 goes [default: if the model was trained on a sparse table]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    sparse: Option<bool>,
    /// In XGBoost, leave out the names of levels, as treelite needs
    #[arg(long)]
    codes: bool,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let output = Output::new(Some(&self.output), &[&self.model])?;
        let Self { raw, unbounded, double, sparse, codes, .. } = self;
        let options = ExportOptions { raw, unbounded, double, sparse, codes };
        let exported = self.format.export(&Model::load(&self.model)?, options)?;
        output.write(|out| Ok(out.write_all(&exported.bytes)?))?;
        exported.notes.iter().for_each(|note| say(format_args!("note: {note}")));
        Ok(())
    }
}
