use std::io::Write;

use anyhow::Result;
use lossmith::io::{Cells, CsvWriter};
use lossmith::{Features, Model};

use crate::input::RowsArgs;

/// Write each row's SHAP values, which add up to its raw score, as CSV
#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    rows: RowsArgs,
    /// Write the leaf that each row reaches in each tree instead, numbered as `dump` does
    #[arg(long)]
    leaves: bool,
}

/// A batch is explained in pieces of about this many values, since a row may have very many.
const PIECE_VALUES: usize = 1 << 22;

impl Explain {
    pub fn run(self) -> Result<()> {
        self.rows.threads.start()?;
        let model = Model::load(&self.rows.model)?;
        self.rows.output()?.write(|out| self.stream(&model, out))
    }

    fn stream(&self, model: &Model, out: &mut (dyn Write + Send)) -> Result<()> {
        let names = self.header(model);
        let (width, piece_rows) = (names.len(), (PIECE_VALUES / names.len().max(1)).max(1));
        // The header waits for the first values, so that a file that is refused leaves no output.
        let (mut out, mut writer) = (Some(out), None);
        self.rows.for_each_batch(model, |batch| {
            let rows = batch.features.rows();
            for first in (0..rows.max(1)).step_by(piece_rows) {
                let piece = batch.features.slice(first..first + piece_rows)?;
                let values = self.values(model, &piece).map_err(|mut error| {
                    if let lossmith::Error::Row { row, .. } = &mut error {
                        *row += first;
                    }
                    batch.lines.locate(error)
                })?;
                if let Some(out) = out.take() {
                    writer = Some(CsvWriter::new(out, &names)?);
                }
                writer
                    .iter_mut()
                    .try_for_each(|writer| writer.write(&[Cells::Matrix { values: &values, width }]))?;
            }
            Ok(())
        })
    }

    fn header(&self, model: &Model) -> Vec<String> {
        if self.leaves {
            return (0..model.terms().len()).map(|tree| format!("tree_{tree}")).collect();
        }
        let mut names: Vec<String> = model.schema().features.iter().map(|info| info.name.clone()).collect();
        let mut base = "base_value".to_owned();
        while names.contains(&base) {
            base.push('_');
        }
        names.push(base);
        match &model.output_names()[..] {
            [_] => names,
            outputs => outputs
                .iter()
                .flat_map(|output| names.iter().map(move |name| format!("{output}:{name}")))
                .collect(),
        }
    }

    /// Row by row.
    fn values(&self, model: &Model, features: &Features) -> lossmith::Result<Vec<f64>> {
        let predictor = model.predictor().n_jobs(self.rows.threads.n_jobs);
        if self.leaves {
            return Ok(predictor.leaf_indices(features)?.into_iter().map(f64::from).collect());
        }
        Ok(predictor.shap_values(features)?.into_raw_vec_and_offset().0)
    }
}
