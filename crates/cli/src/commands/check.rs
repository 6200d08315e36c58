use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use lossmith::check::Checker;
use lossmith::files::TrainingFile;

use crate::input::{LossArgs, ReadArgs, RoleArgs};
use crate::output::print;

const WRONG_DERIVATIVE: u8 = 1;

/// Judge a hand-written gradient and Hessian: exact, a deliberate surrogate, or wrong
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    loss: LossArgs,
    /// The gradient; it may use the names that the loss defines, and is a vector for several outputs
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    gradient: String,
    /// The Hessian, or its diagonal for several outputs
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    hessian: Option<String>,
    /// Check only the parameter values that the loss has, not others too
    #[arg(long)]
    keep_parameters: bool,
    /// Fail on a surrogate Hessian too
    #[arg(long)]
    exact: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Also probe the labels and columns of this table
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    #[command(flatten)]
    roles: RoleArgs,
    #[command(flatten)]
    reading: ReadArgs,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let checker = self.checker()?;
        let checker = if self.keep_parameters { checker.keep_parameters() } else { checker };
        let checker = if self.exact { checker.exact() } else { checker };
        let report = checker.formulas(&self.gradient, self.hessian.as_deref())?;
        if self.json { print(serde_json::to_string(&report)?) } else { print(&report) }?;
        Ok(if report.ok { ExitCode::SUCCESS } else { ExitCode::from(WRONG_DERIVATIVE) })
    }

    fn checker(&self) -> Result<Checker> {
        let Some(path) = &self.data else {
            let (loss, shape) = self.loss.shaped()?;
            let checker = Checker::new(&loss).labels(shape.labels);
            return Ok(shape.classes.into_iter().fold(checker, Checker::classes));
        };
        let loss = self.loss.read()?;
        let rows = TrainingFile::read(path, &self.reading.options(), &self.roles.roles(), false)?.rows;
        let [labels, columns] =
            lossmith_booster::loss_inputs(&rows.data, &loss).map_err(|error| rows.lines.locate(error))?;
        Ok(Checker::new(&loss).rows(labels, columns, None))
    }
}
