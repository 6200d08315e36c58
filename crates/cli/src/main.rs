//! The `lossmith` command.

#![forbid(unsafe_code)]

mod commands;
mod input;
mod interrupt;
mod output;
mod params;
mod progress;
mod text;

use std::process::ExitCode;

use clap::Parser;

/// A short run otherwise spends a fifth of its time on having memory mapped and unmapped.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BAD_USAGE_OR_INPUT: u8 = 2;

/// Gradient boosting on any loss that you can write as a value
#[derive(Parser)]
#[command(name = "lossmith", version, after_help = "Try it: lossmith demo")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    interrupt::survive_file_size_limit();
    let cli = Cli::try_parse().unwrap_or_else(|error| params::with_advice(error).exit());
    match cli.command.run() {
        Ok(status) => status,
        // A reader such as `head` has all that it wants.
        Err(error) if error.is::<output::PipeClosed>() => ExitCode::SUCCESS,
        Err(error) => {
            output::say(format_args!("error: {error}"));
            let interrupted = matches!(
                error.downcast_ref(),
                Some(lossmith::files::Error::Booster(lossmith::Error::Interrupted))
            );
            ExitCode::from(if interrupted { interrupt::STATUS } else { BAD_USAGE_OR_INPUT })
        }
    }
}
