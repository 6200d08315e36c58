use std::path::{Path, PathBuf};

use anyhow::Result;
use lossmith::io::write_records;
use lossmith::{Covariance, Model};

use crate::input::{ReadArgs, RoleArgs};
use crate::output::{Output, say};
use crate::text::number;

/// Write a linear model's coefficients and their standard errors, as CSV
#[derive(clap::Args)]
pub struct Coefficients {
    /// A model that was trained with --learner linear
    model: PathBuf,
    /// Its training rows, which add the standard errors
    data: Option<PathBuf>,
    /// sandwich for any smooth loss, hessian for a negative log-likelihood, or dispersion for a GLM's deviance
    #[arg(long, value_name = "KIND", default_value = "sandwich", requires = "data")]
    covariance: Covariance,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

impl Coefficients {
    pub fn run(self) -> Result<()> {
        let inputs: Vec<&Path> = [self.model.as_path()].into_iter().chain(self.data.as_deref()).collect();
        let output = Output::new(self.output.as_deref(), &inputs)?;
        let model = Model::load(&self.model)?;
        let found = match &self.data {
            Some(path) => {
                let layout = self.roles.layout(&model, Vec::new());
                let rows = self.reading.labelled(path, &layout)?;
                self.roles.check_weight(&layout, &rows)?;
                model
                    .coefficients_on(&rows.data, self.covariance)
                    .map_err(|error| rows.lines.locate(error))?
            }
            None => model.coefficients()?,
        };
        if let Some(dispersion) = found.dispersion {
            say(format_args!("the dispersion is {}", number(dispersion)));
        }
        output.write(|out| Ok(write_records(out, &found.records())?))
    }
}
