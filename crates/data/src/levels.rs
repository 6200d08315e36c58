//! Matches text and numbers to what a model knows, whichever program wrote or read the table.

use std::cell::OnceCell;
use std::collections::HashMap;

use jiff::civil::{DateTime, Time};
use jiff::fmt::temporal::Pieces;
use rustc_hash::FxHashMap;

use crate::FeatureKind;

/// Finds a model's levels by name.
pub(crate) struct Levels<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, usize>,
    /// By [`plain_spelling`], and by value. Most tables never need these.
    respelled: OnceCell<HashMap<&'a str, usize>>,
    numbers: OnceCell<NumberLevels>,
}

impl<'a> Levels<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let exact = names.iter().map(String::as_str).zip(0..).collect();
        Self { names, exact, respelled: OnceCell::new(), numbers: OnceCell::new() }
    }

    /// The position of the level with this name, or else of one that is only spelled another way.
    pub fn position(&self, name: &str) -> Option<usize> {
        let respell = || self.names.iter().map(|name| plain_spelling(name)).zip(0..).collect();
        let found =
            self.exact.get(name).or_else(|| self.respelled.get_or_init(respell).get(plain_spelling(name)));
        found.copied().or_else(|| self.same_float(name))
    }

    /// The level that is the same float, in another width or with an exponent. `1.10` and `1.1` stay two codes.
    fn same_float(&self, name: &str) -> Option<usize> {
        let value: f64 = name.trim().parse().ok()?;
        let at = self.numbers.get_or_init(|| NumberLevels::new(self.names)).position(value)?;
        let level = &self.names[at];
        let has_exponent = |name: &str| name.contains("e-") || name.contains("e+");
        (level.parse() != Ok(value) || has_exponent(name) || has_exponent(level)).then_some(at)
    }
}

/// Finds the levels that spell numbers, by value.
#[derive(Clone, Debug, Default)]
pub(crate) struct NumberLevels {
    exact: FxHashMap<u64, usize>,
    /// Those with a fraction and their positions, by the `f32` that they round to. `None` where several do.
    rounded: FxHashMap<u32, Option<(f64, usize)>>,
}

impl NumberLevels {
    pub fn new(names: &[String]) -> Self {
        let mut levels = Self::default();
        for (at, name) in names.iter().enumerate() {
            let Some(value) = name.parse::<f64>().ok().filter(|value| !value.is_nan()) else { continue };
            levels.exact.insert((value + 0.0).to_bits(), at);
            if value.fract() != 0.0 {
                let entry = levels.rounded.entry((value as f32).to_bits());
                entry.and_modify(|level| *level = None).or_insert(Some((value, at)));
            }
        }
        levels
    }

    pub fn is_empty(&self) -> bool {
        self.exact.is_empty()
    }

    /// The level with this value, or else the only one that is this value in the other precision. Whole numbers
    /// must be equal, since large identifiers round to each other.
    #[inline]
    pub fn position(&self, value: f64) -> Option<usize> {
        self.exact.get(&(value + 0.0).to_bits()).copied().or_else(|| {
            let single = value as f32;
            let (level, at) = (*self.rounded.get(&single.to_bits())?)?;
            (value.fract() != 0.0 && [value, level].contains(&single.into())).then_some(at)
        })
    }
}

/// Without what differs between programs: spaces around it, the `.0` of a whole number, and the case of a boolean.
fn plain_spelling(name: &str) -> &str {
    let name = name.trim();
    let whole = name.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok());
    whole.or(["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(name))).unwrap_or(name)
}

/// The number that a level stands for in a feature that is no category. A file's `yes` is 1, and is text in a data frame.
pub(crate) fn spelled_value(level: &str, kind: FeatureKind) -> Option<f64> {
    let level = level.trim();
    match (kind, level.to_lowercase().as_str()) {
        (FeatureKind::Time, "" | "nat" | "nan") => Some(f64::NAN),
        (FeatureKind::Time, _) => iso_seconds(level),
        (FeatureKind::Boolean, "true" | "yes" | "t" | "y") => Some(1.0),
        (FeatureKind::Boolean, "false" | "no" | "f" | "n") => Some(0.0),
        _ => level.parse().ok(),
    }
}

/// Seconds since 1970 from a date or a time of day in ISO 8601. Bare digits could be any count, and are neither.
fn iso_seconds(text: &str) -> Option<f64> {
    let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    let (moment, offset) = match text.as_bytes() {
        [_, _, b':', ..] => (epoch.date().to_datetime(text.parse().ok()?), 0),
        [_, _, _, _, b'-', ..] => {
            let pieces = Pieces::parse(text).ok()?;
            let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
            (pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight())), offset)
        }
        _ => return None,
    };
    Some(moment.duration_since(epoch).as_secs_f64() - f64::from(offset))
}
