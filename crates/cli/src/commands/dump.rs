use std::io::{BufWriter, Write};
use std::path::PathBuf;

use anyhow::Result;
use lossmith::Model;

use crate::output::Output;

/// Print a model's trees as text
#[derive(clap::Args)]
pub struct Dump {
    /// A model file
    model: PathBuf,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Dump {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        Output::new(self.output.as_deref(), &[&self.model])?.write(|out| {
            let mut out = BufWriter::new(out);
            write!(out, "{}", model.dump())?;
            Ok(out.flush()?)
        })
    }
}
