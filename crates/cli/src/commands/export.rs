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
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let output = Output::new(Some(&self.output), &[&self.model])?;
        let options = ExportOptions { raw: self.raw, unbounded: self.unbounded, double: self.double };
        let exported = self.format.export(&Model::load(&self.model)?, options)?;
        output.write(|out| Ok(out.write_all(&exported.bytes)?))?;
        exported.notes.iter().for_each(|note| say(format_args!("note: {note}")));
        Ok(())
    }
}
