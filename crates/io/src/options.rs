//! What a caller can say about a file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::str::FromStr;

use lossmith_suggest::match_columns;

use crate::error::{Cause, Error, Result};

/// How to read a file. The default works everything out from the file's content.
///
/// A column that these options name must be in the file, unless it is [`optional`](Self::optional). The file's name
/// for it may differ in case or surrounding spaces. The table then has the name that was asked for.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The file's format. Compression with gzip is always recognised.
    pub format: Option<Format>,
    /// The ASCII character between the fields of a CSV file.
    pub separator: Option<char>,
    /// The decimal mark of numbers.
    pub decimal: Option<Decimal>,
    /// The order of day, month and year in dates such as `01/02/2024`.
    pub date_order: Option<DateOrder>,
    /// The encoding of text without a byte-order mark, such as `windows-1252`. The default is UTF-8.
    pub encoding: Option<String>,
    /// The exact number of lines above a CSV file's header.
    pub skip_rows: Option<u64>,
    /// The CSV file has no header. Its columns are named `column_1`, `column_2` and so on.
    pub no_header: bool,
    /// Read a row of bare separators as missing values, so that it gets a prediction, instead of skipping it.
    /// Those after the last row with a value are skipped all the same.
    pub keep_empty_rows: bool,
    /// Whether a libsvm file's first feature has the index 0 or 1. A [`Sparse`](crate::Sparse) keeps the file's
    /// indices either way.
    pub index_base: Option<u32>,
    /// Read Parquet's durations and periods as the integers that store them, not as seconds.
    pub raw_durations: bool,
    /// More spellings of a missing value, in any column.
    pub missing: Vec<String>,
    /// Spellings such as `NA` that are ordinary categories in this file's text columns.
    pub not_missing: Vec<String>,
    /// The kinds of columns, by name. To predict, pass the kinds that the model was trained with.
    pub kinds: BTreeMap<String, Kind>,
    /// Read only these columns, the targets and the optional ones. The table has them in file order.
    pub keep: Option<Vec<String>>,
    /// Columns to leave out. They are not parsed, so nothing in them is an error.
    pub drop: Vec<String>,
    /// Columns whose values [`Column::classes`](crate::Column::classes) names exactly as the file does.
    pub targets: Vec<String>,
    /// Columns that the file need not have.
    pub optional: Vec<String>,
    /// When a large table is read whole, move its numbers to a temporary file as they arrive; see
    /// [`Column::spilled`](crate::Column::spilled). The targets' stay in memory, and so do all if there is no room.
    pub spill: bool,
}

impl ReadOptions {
    /// The columns that the caller leaves out by name.
    pub fn dropped(&self) -> impl Iterator<Item = &String> {
        let ignored = self.kinds.iter().filter(|(_, kind)| **kind == Kind::Ignore);
        self.drop.iter().chain(ignored.map(|(name, _)| name))
    }

    /// The columns that the caller asks for by name.
    pub(crate) fn requested(&self) -> impl Iterator<Item = &String> {
        self.keep.iter().flatten().chain(&self.targets).chain(self.kinds.keys())
    }

    /// Whether the caller asks for this column, if only in case that the file has it.
    pub(crate) fn wants(&self, name: &str) -> bool {
        self.requested().chain(&self.optional).any(|wanted| wanted == name)
    }

    /// A file's column names, as these options spell them.
    pub(crate) fn respell(&self, mut names: Vec<String>) -> Vec<String> {
        let wanted: Vec<&String> = self.requested().chain(&self.drop).chain(&self.optional).collect();
        for (name, found) in wanted.iter().zip(match_columns(&wanted, &names)) {
            if let Some(at) = found {
                names[at].clone_from(name);
            }
        }
        names
    }

    /// The positions of the columns to read. `elsewhere` says which other names the file answers to.
    pub(crate) fn select(&self, names: &[&str], elsewhere: impl Fn(&str) -> bool) -> Result<Vec<usize>> {
        let present: HashSet<&str> = names.iter().copied().collect();
        let is_absent = |name: &&String| {
            !present.contains(name.as_str()) && !self.optional.contains(name) && !elsewhere(name)
        };
        if let Some(name) = self.requested().chain(&self.drop).find(is_absent) {
            return Err(Cause::no_such_column(name, names).into());
        }

        let dropped: HashSet<&str> = self.dropped().map(String::as_str).collect();
        let kept: Option<HashSet<&str>> = (self.keep.as_ref())
            .map(|keep| keep.iter().chain(&self.targets).chain(&self.optional).map(String::as_str).collect());
        let mut seen = HashMap::new();
        let mut positions = Vec::new();
        for (position, &name) in names.iter().enumerate() {
            if dropped.contains(name) || kept.as_ref().is_some_and(|kept| !kept.contains(name)) {
                continue;
            }
            if let Some(first) = seen.insert(name, position + 1) {
                return Err(Cause::DuplicateName { name: name.into(), first, second: position + 1 }.into());
            }
            positions.push(position);
        }
        Ok(positions)
    }
}

/// What a column holds. It displays as, and parses from, its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Numbers, infinities included.
    Number,
    /// Categories.
    Text,
    /// False and true, held as 0 and 1.
    Boolean,
    /// Dates and times, held as seconds since 1970 UTC.
    Date,
    /// As an option, the same as dropping the column. No column of a table has this kind.
    Ignore,
}

/// The layout of a file. Parses from `csv` (or `tsv`), `parquet` and `libsvm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Text with any separator.
    Csv,
    /// Apache Parquet.
    Parquet,
    /// Lines of `label index:value …`.
    Libsvm,
}

/// The mark before a number's fraction. Parses from `point` or `.`, and `comma` or `,`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decimal {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

/// The order of a date's parts where it does not show. Parses from `dmy`, `mdy` and `ymd`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// `31/01/2024`
    Dmy,
    /// `01/31/2024`
    Mdy,
    /// `24-01-31`
    Ymd,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Number => "number",
            Self::Text => "text",
            Self::Boolean => "boolean",
            Self::Date => "date",
            Self::Ignore => "ignore",
        })
    }
}

pub(crate) fn bad_option(option: &'static str, value: &str, choices: &'static str) -> Error {
    Cause::BadOption { option, value: value.to_owned(), choices }.into()
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let kinds = [Self::Number, Self::Text, Self::Boolean, Self::Date, Self::Ignore];
        let kind = kinds.into_iter().find(|kind| kind.to_string() == name);
        kind.ok_or_else(|| bad_option("kind of column", name, "number, text, boolean, date or ignore"))
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "csv" | "tsv" => Ok(Self::Csv),
            "parquet" => Ok(Self::Parquet),
            "libsvm" => Ok(Self::Libsvm),
            _ => Err(bad_option("format", name, "csv, parquet or libsvm")),
        }
    }
}

impl FromStr for Decimal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err(bad_option("decimal mark", name, "point or comma")),
        }
    }
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            "ymd" => Ok(Self::Ymd),
            _ => Err(bad_option("date order", name, "dmy, mdy or ymd")),
        }
    }
}
