//! One option for each of the booster's parameters.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use lossmith::{Booster, Params};
use serde_json::Value;

/// The parameters that were given, as text.
pub struct ParamArgs(Vec<(&'static str, Vec<String>)>);

impl ParamArgs {
    /// Sets the given parameters on top of `params`, and lets reading use as many threads as training.
    pub fn build(&self, mut params: Params) -> anyhow::Result<Booster> {
        for (name, texts) in &self.0 {
            match &texts[..] {
                [text] => params.set_text(name, text)?,
                texts => params.set_columns(name, texts)?,
            }
        }
        let booster = params.build()?;
        use_threads(booster.params().n_jobs)?;
        Ok(booster)
    }
}

#[derive(clap::Args)]
pub struct ThreadArgs {
    /// The number of threads [default: one for each core, but at most OMP_NUM_THREADS]
    #[arg(
        long,
        value_name = "N",
        default_value_t = 0,
        hide_default_value = true,
        allow_negative_numbers = true
    )]
    pub n_jobs: i32,
}

impl ThreadArgs {
    pub fn start(&self) -> anyhow::Result<()> {
        use_threads(self.n_jobs)
    }
}

/// Sizes the pool that reads and writes tables.
fn use_threads(n_jobs: i32) -> anyhow::Result<()> {
    Params::default().n_jobs(n_jobs).build()?;
    Ok(rayon::ThreadPoolBuilder::new().num_threads(lossmith_booster::thread_count(n_jobs)).build_global()?)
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
            let (long, help) = (info.name.replace('_', "-"), info.help.trim_end_matches('.'));
            let option = Arg::new(info.name)
                .aliases(info.name.contains('_').then_some(info.name))
                .aliases((info.name == "validation_fraction").then_some("valid-fraction"))
                .allow_negative_numbers(true)
                .help_heading("Training parameters");
            if !Params::COLUMN_LISTS.contains(&info.name) {
                return option.long(long).value_name("VALUE").help(format!("{help}{default}"));
            }
            let option = option
                .long(long.trim_end_matches('s').to_owned())
                .visible_alias(long)
                .action(ArgAction::Append);
            option.value_name("COLUMN").help(format!("{help}; may be repeated"))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for ParamArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |name| Some((name, matches.get_many::<String>(name)?.cloned().collect()));
        Ok(Self(Params::ALL.iter().filter_map(|info| given(info.name)).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
