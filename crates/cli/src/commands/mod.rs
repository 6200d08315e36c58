//! One file for each subcommand.

mod bench;
mod check;
mod coefficients;
mod cv;
mod demo;
mod derive;
mod diagnose;
mod dump;
mod effects;
mod evaluate;
mod explain;
mod export;
mod importance;
mod losses;
mod predict;
mod report;
mod train;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Train(Box<train::Train>),
    Predict(predict::Predict),
    Evaluate(evaluate::Evaluate),
    Cv(cv::Cv),
    Importance(importance::Importance),
    Explain(explain::Explain),
    Effects(effects::Effects),
    Coefficients(coefficients::Coefficients),
    Report(report::Report),
    Dump(dump::Dump),
    Export(export::Export),
    Losses(losses::Losses),
    Derive(derive::Derive),
    Diagnose(Box<diagnose::Diagnose>),
    Check(Box<check::Check>),
    Bench(bench::Bench),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(command) => command.run()?,
            Self::Train(command) => return command.run(),
            Self::Predict(command) => command.run()?,
            Self::Evaluate(command) => command.run()?,
            Self::Cv(command) => command.run()?,
            Self::Importance(command) => command.run()?,
            Self::Explain(command) => command.run()?,
            Self::Effects(command) => command.run()?,
            Self::Coefficients(command) => command.run()?,
            Self::Report(command) => command.run()?,
            Self::Dump(command) => command.run()?,
            Self::Export(command) => command.run()?,
            Self::Losses(command) => command.run()?,
            Self::Derive(command) => command.run()?,
            Self::Diagnose(command) => command.run()?,
            Self::Check(command) => return command.run(),
            Self::Bench(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
