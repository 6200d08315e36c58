//! The meaning of one cell's text.

pub(crate) mod date;
pub(crate) mod number;
pub(crate) mod short;

use crate::{DateOrder, Decimal, Kind, ReadOptions};

/// How a column writes its values, as far as that is known.
#[derive(Clone, Copy, Default)]
pub(crate) struct Style {
    pub decimal: Option<Decimal>,
    pub currency: Option<char>,
    pub date_order: Option<DateOrder>,
}

/// The value of a cell, unless it is not of this kind or depends on a part of the style that is not known.
#[inline(always)]
pub(crate) fn parse(cell: &str, kind: Kind, style: Style) -> Option<f64> {
    match kind {
        Kind::Number => number::parse(cell, style.decimal, style.currency),
        Kind::Date => date::parse(cell, style.date_order),
        Kind::Boolean => boolean(cell).or_else(|| number::plain(cell).filter(|&x| x == 0.0 || x == 1.0)),
        Kind::Text | Kind::Ignore => None,
    }
}

/// Text for a value that the file stores as a number.
pub(crate) fn spell(value: f64, kind: Kind) -> String {
    match kind {
        Kind::Boolean => (value != 0.0).to_string(),
        Kind::Date => date::spell(value).unwrap_or_else(|| value.to_string()),
        _ => value.to_string(),
    }
}

/// 0 or 1 for the words that mean false and true.
pub(crate) fn boolean(cell: &str) -> Option<f64> {
    let is_true = is_any_of(cell, &["true", "yes", "t", "y"]);
    (is_true || is_any_of(cell, &["false", "no", "f", "n"])).then_some(f64::from(is_true))
}

/// The value of a class label that is a plain number or a boolean, by which two spellings are one class.
pub fn label_value(label: &str) -> Option<f64> {
    number::plain(label).or_else(|| boolean(label))
}

pub(crate) fn is_any_of(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// What programs write for a missing value. Case matters, because `Na` and `Nan` are names.
pub const MARKERS: &[&str] =
    &["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "\\N", "?"];

/// Words that mean nothing but "no value" among numbers, yet can be a category among other words.
const PLACEHOLDERS: &[&str] = &[
    "none", "nil", "missing", "n.a.", "-nan", "-", "--", "–", "—", ".", "..", "#DIV/0!", "#VALUE!", "#NUM!",
    "#NULL!", "#REF!", "#NAME?",
];

/// The spellings of a missing value.
#[derive(Default)]
pub(crate) struct Missing {
    added: Vec<String>,
    /// The numbers that those are, under either decimal mark.
    added_numbers: Vec<f64>,
    in_text: Vec<String>,
}

impl Missing {
    /// A format with nulls of its own needs no markers in text.
    pub fn new(options: &ReadOptions, has_nulls: bool) -> Self {
        let markers = MARKERS.iter().map(|&marker| marker.to_owned());
        let markers = markers.filter(|marker| !has_nulls && !options.not_missing.contains(marker));
        let added_numbers =
            options.missing.iter().filter_map(|added| number::plain(&added.replace(',', "."))).collect();
        Self {
            added: options.missing.clone(),
            added_numbers,
            in_text: markers.chain(options.missing.clone()).collect(),
        }
    }

    pub fn in_text(&self, cell: &str) -> bool {
        self.in_text.iter().any(|marker| marker == cell)
    }

    pub fn in_numbers(&self, cell: &str) -> bool {
        cell.is_empty() || self.is_added(cell) || is_any_of(cell, MARKERS) || is_any_of(cell, PLACEHOLDERS)
    }

    pub fn has_added(&self) -> bool {
        !self.added.is_empty()
    }

    /// Whether one of the caller's own spellings may be this number.
    #[inline]
    pub fn may_be_added(&self, number: f64) -> bool {
        self.added_numbers.contains(&number)
    }

    /// The caller's own spellings may be numbers too, such as `-999`.
    #[inline]
    pub fn is_added(&self, cell: &str) -> bool {
        self.added.iter().any(|added| added == cell)
    }
}
