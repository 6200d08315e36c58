//! Groups of options that several subcommands share.

mod loss;
mod plot;
mod reading;
mod training;

pub use loss::{LossArgs, LossSettings, MetricArgs};
pub use plot::PlotArgs;
pub use reading::{ReadArgs, RoleArgs, RowsArgs, show_notes, show_unseen_levels};
pub use training::TrainingArgs;

/// Reads `NAME=VALUE`. The name may itself hold `=`.
fn assignment<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.rsplit_once('=').ok_or("expected a name, `=` and a value")?;
    Ok((name.trim().into(), value.trim().parse().map_err(|cause: T::Err| cause.to_string())?))
}
