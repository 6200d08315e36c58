use std::path::PathBuf;

use anyhow::Result;
use lossmith::Importance::{Count, Cover, Gain};
use lossmith::Model;
use lossmith::io::{Cells, CsvWriter};

use crate::output::Output;

/// List each feature's total gain, number of splits and cover, as CSV
#[derive(clap::Args)]
pub struct Importance {
    /// A model file
    model: PathBuf,
    /// The column to sort by, largest first
    #[arg(long, default_value = "gain", value_parser = NAMES)]
    by: String,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

const NAMES: [&str; 3] = ["gain", "count", "cover"];

impl Importance {
    pub fn run(self) -> Result<()> {
        let model = Model::load(&self.model)?;
        let totals = [Gain, Count, Cover].map(|kind| model.importance(kind));
        let key = &totals[NAMES.iter().position(|&name| name == self.by).unwrap_or(0)];
        let mut order: Vec<u32> = (0..key.len() as u32).collect();
        order.sort_by(|&a, &b| key[b as usize].total_cmp(&key[a as usize]));
        let features: Vec<String> = model.schema().features.iter().map(|info| info.name.clone()).collect();
        let values: Vec<f64> =
            order.iter().flat_map(|&at| totals.iter().map(move |totals| totals[at as usize])).collect();
        Output::new(self.output.as_deref(), &[&self.model])?.write(|out| {
            let cells = [
                Cells::Text { codes: &order, levels: &features },
                Cells::Matrix { values: &values, width: NAMES.len() },
            ];
            Ok(CsvWriter::new(out, &[&["feature"][..], &NAMES].concat())?.write(&cells)?)
        })
    }
}
