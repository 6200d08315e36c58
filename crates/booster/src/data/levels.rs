//! Matches text to what a model knows, whichever program wrote or read the table.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::FeatureKind;

/// Finds a model's levels by name.
pub(super) struct Levels<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, usize>,
    /// By [`plain_spelling`]. Most tables never need it.
    respelled: OnceCell<HashMap<&'a str, usize>>,
}

impl<'a> Levels<'a> {
    pub fn new(names: &'a [String]) -> Self {
        Self { names, exact: names.iter().map(String::as_str).zip(0..).collect(), respelled: OnceCell::new() }
    }

    /// The position of the level with this name, or else of one that is only spelled another way.
    pub fn position(&self, name: &str) -> Option<usize> {
        let respell = || self.names.iter().map(|name| plain_spelling(name)).zip(0..).collect();
        self.exact
            .get(name)
            .or_else(|| self.respelled.get_or_init(respell).get(plain_spelling(name)))
            .copied()
    }
}

/// Without what differs between programs: spaces around it, the `.0` of a whole number, and the case of a boolean.
fn plain_spelling(name: &str) -> &str {
    let name = name.trim();
    let whole = name.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    whole.or(["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(name))).unwrap_or(name)
}

/// The number that a level stands for in a feature that is no category. A file's `yes` is 1, and is text in a data frame.
pub(super) fn spelled_value(level: &str, kind: FeatureKind) -> Option<f64> {
    let level = level.trim();
    match (kind, level.to_lowercase().as_str()) {
        (FeatureKind::Time, _) => None,
        (FeatureKind::Boolean, "true" | "yes" | "t" | "y") => Some(1.0),
        (FeatureKind::Boolean, "false" | "no" | "f" | "n") => Some(0.0),
        _ => level.parse().ok(),
    }
}
