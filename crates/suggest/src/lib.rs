//! The nearest known name, for error messages about functions, losses, parameters and columns.
//!
//! ```
//! use lossmith_suggest::{did_you_mean, nearest};
//!
//! let known = ["log", "reg_lambda", "Price"];
//! assert_eq!(nearest("lgo", known), Some("log"));
//! assert_eq!(nearest("lambda", known), Some("reg_lambda"));
//! assert_eq!(nearest("price_usd", known), Some("Price"));
//! assert_eq!(nearest("logistic", known), None);
//! assert_eq!(did_you_mean("price", known), "; did you mean `Price`?");
//! assert_eq!(did_you_mean("area", known), "");
//! ```

#![forbid(unsafe_code)]

mod columns;

pub use columns::match_columns;

/// Comparing takes the square of the length, so a longer name gets no suggestion.
const LONGEST_NAME: usize = 256;

/// The one of `known` that is fewest edits from `name`, whatever the case. It must be within a slip of the
/// keys, or one of the two must be a part of the other and at least half of it.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let slips = (name.chars().count() / 3).clamp(1, 4);
    let edits = |other: &str| {
        let other = other.to_lowercase();
        let (short, long) = if name.len() <= other.len() { (&name, &other) } else { (&other, &name) };
        let is_part = short.len() >= 3 && 2 * short.len() >= long.len() && long.contains(short);
        let edits = (long.len() <= LONGEST_NAME).then(|| strsim::osa_distance(short, long));
        edits.filter(|&edits| edits <= slips || is_part)
    };
    known.into_iter().filter_map(|other| Some((edits(other)?, other))).min().map(|(_, other)| other)
}

/// The end of a message that suggests the [`nearest`] of `known`, or nothing if none is near.
pub fn did_you_mean<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(name, known).map_or_else(String::new, |nearest| format!("; did you mean `{nearest}`?"))
}
