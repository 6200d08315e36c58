//! The finished model and the checkpoints. An unfinished model never replaces a finished one.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use lossmith::io::shell_word;
use lossmith::{Model, Round};

use crate::output::{Output, say};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct SavingArgs {
    /// The model file to write: JSON if its name ends in .json or is -, and else the compact binary form
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Save the model so far to this file every 30 seconds, for --resume
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Save the checkpoint every so many rounds instead
    #[arg(long, value_name = "ROUNDS", requires = "checkpoint", value_parser = clap::value_parser!(u32).range(1..))]
    checkpoint_every: Option<u32>,
}

pub struct Saver<'a> {
    args: &'a SavingArgs,
    pub output: Output,
    checkpoint: Option<Output>,
    last_saved: Instant,
}

impl<'a> Saver<'a> {
    /// Checks that both files can be written.
    pub fn new(args: &'a SavingArgs, inputs: &[&Path]) -> Result<Self> {
        let output = Output::new(Some(&args.output), inputs)?;
        let checkpoint = args.checkpoint.as_deref().map(|path| {
            ensure!(
                is_free(path),
                "{} exists and is no checkpoint; name another file for --checkpoint",
                path.display()
            );
            Output::new(Some(path), &[&args.output])
        });
        Ok(Self { args, output, checkpoint: checkpoint.transpose()?, last_saved: Instant::now() })
    }

    pub fn has_checkpoints(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Saves a checkpoint if one is due.
    pub fn after(&mut self, round: &Round) -> Result<()> {
        let is_due = match self.args.checkpoint_every {
            Some(rounds) => round.done().is_multiple_of(rounds as usize),
            None => self.last_saved.elapsed() >= CHECKPOINT_INTERVAL,
        };
        let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| is_due) else { return Ok(()) };
        let saved = write(checkpoint, &round.checkpoint()?);
        self.last_saved = Instant::now();
        saved
    }

    pub fn finish(&self, model: &Model) -> Result<()> {
        write_or_rescue(&self.output, model)
    }

    /// Saves the rounds of an interrupted fit: as the checkpoint, or else beside the model file.
    pub fn keep_unfinished(self, model: &Model) -> Result<()> {
        let model_path = name(&self.output);
        let beside =
            |copies: usize| model_path.with_extension("partial.".repeat(copies) + &ending(model_path));
        let free = (1..).map(beside).find(|path| is_free(path)).unwrap_or_default();
        let file = self.checkpoint.unwrap_or(Output::File(free));
        write_or_rescue(&file, model)?;
        let (rounds, word) = (model.rounds(), shell_word(&file.to_string()));
        say(format_args!(
            "interrupted; the {rounds} rounds so far are in {file}. To go on, add --resume {word}"
        ));
        Ok(())
    }
}

/// Whether a checkpoint may be written here.
fn is_free(path: &Path) -> bool {
    !path.exists() || (path.is_file() && Model::load(path).is_ok_and(|model| model.is_checkpoint()))
}

/// The name that decides a model's form. Standard output gets JSON, since it may be a terminal.
fn name(output: &Output) -> &Path {
    if let Output::File(path) = output { path } else { Path::new("model.json") }
}

/// The extension of a file that stands in for this one, and so has its form.
fn ending(path: &Path) -> String {
    path.extension().map_or("lossmith".into(), |ending| ending.to_string_lossy().into())
}

fn write(output: &Output, model: &Model) -> Result<()> {
    output.write(|file| Ok(file.write_all(&model.to_bytes_for(name(output)))?))
}

/// Where the disk has filled up during the fit, the temporary folder may still take the model.
fn write_or_rescue(output: &Output, model: &Model) -> Result<()> {
    let rescue = || -> Result<PathBuf> {
        let suffix = format!(".{}", ending(name(output)));
        let mut file = tempfile::Builder::new().prefix("lossmith-").suffix(&suffix).tempfile()?;
        file.write_all(&model.to_bytes_for(suffix))?;
        Ok(file.keep()?.1)
    };
    write(output, model).map_err(|error| match rescue() {
        Ok(path) => anyhow!("{error}; the model is in {} instead", path.display()),
        Err(_) => error,
    })
}
