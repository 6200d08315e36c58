//! One option for each of the booster's parameters.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use lossmith::{Booster, Params};
use serde_json::Value;

/// The parameters that were given, as text.
pub struct ParamArgs(Vec<(&'static str, String)>);

impl ParamArgs {
    /// Sets the given parameters on top of `params`, and lets reading use as many threads as training.
    pub fn build(&self, mut params: Params) -> anyhow::Result<Booster> {
        self.0.iter().try_for_each(|(name, text)| params.set_text(name, text))?;
        let booster = params.build()?;
        use_threads(booster.params().n_jobs)?;
        Ok(booster)
    }
}

/// Sizes the pool that reads and writes tables.
pub fn use_threads(n_jobs: i32) -> anyhow::Result<()> {
    Params::default().n_jobs(n_jobs).build()?;
    Ok(rayon::ThreadPoolBuilder::new().num_threads(lossmith::thread_count(n_jobs)).build_global()?)
}

/// Where an unknown option is another library's parameter, says what takes its place here.
pub fn with_advice(mut error: clap::Error) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument
        && let Some(ContextValue::String(option)) = error.get(ContextKind::InvalidArg)
        && let Some(advice) = Params::in_place_of(&option.trim_start_matches('-').replace('-', "_"))
    {
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![advice.into()]));
        error.remove(ContextKind::SuggestedArg);
    }
    error
}

impl Args for ParamArgs {
    fn augment_args(command: Command) -> Command {
        let defaults = serde_json::to_value(Params::default()).unwrap_or_default();
        command.args(Params::ALL.iter().map(|info| {
            let default = match &defaults[info.name] {
                Value::Null => String::new(),
                value => format!(" [default: {}]", value.to_string().trim_matches('"')),
            };
            Arg::new(info.name)
                .long(info.name.replace('_', "-"))
                .aliases(info.name.contains('_').then_some(info.name))
                .value_name("VALUE")
                .allow_negative_numbers(true)
                .help(format!("{}{default}", info.help.trim_end_matches('.')))
                .help_heading("Training parameters")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ParamArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| Some((name, matches.get_one::<String>(name)?.clone()));
        Ok(Self(Params::ALL.iter().filter_map(|info| given(info.name)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
