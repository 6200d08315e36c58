//! What went wrong, where, and how to fix it.

use std::fmt;
use std::path::PathBuf;

use crate::{Kind, shell_word};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Where a row stands in its file, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The line of a text file on which the row starts.
    Line(u64),
    /// A row of a file that has no lines.
    Row(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line(line) => write!(f, "line {line}"),
            Self::Row(row) => write!(f, "row {row}"),
        }
    }
}

/// A failure to read a table. It displays as `file, line, column: cause and fix`.
#[derive(Debug)]
pub struct Error {
    /// The file, unless the table came from a stream.
    pub path: Option<PathBuf>,
    /// The row at fault, if there is one.
    pub place: Option<Place>,
    /// The column at fault, if there is one.
    pub column: Option<String>,
    /// What is wrong.
    pub cause: Box<Cause>,
}

/// What is wrong with an input. Fixes name [`ReadOptions`](crate::ReadOptions) as the command line does.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Cause {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("this is {0}; save the table as CSV, Parquet or libsvm")]
    WrongFormat(&'static str),
    #[error("{value:?} is no {option}; use {choices}")]
    BadOption { option: &'static str, value: String, choices: &'static str },
    #[error("the text is not UTF-8; name its encoding, as in --encoding windows-1252")]
    Encoding,
    #[error(
        "this row holds values where the column names should be; if the file has no header, pass \
         --no-header, and if these are names, pass --skip-rows {skip_rows}"
    )]
    NoHeader { skip_rows: u64 },
    #[error("columns {first} and {second} are both named {name:?}; rename one, or --drop both")]
    DuplicateName { name: String, first: usize, second: usize },
    #[error(
        "column {position} holds {value:?} but has no name in the header; name it, pass --drop \
         column_{position}, or pass over the lines above the real header with --skip-rows"
    )]
    EmptyName { position: usize, value: String },
    #[error("there is no column {name:?}; {hint}")]
    NoSuchColumn { name: String, hint: String },
    #[error(
        "the row has {found} field(s) where the header has {expected}, with {separator:?} as the \
         separator; quote values that hold the separator, or check --separator and --skip-rows"
    )]
    Ragged { found: usize, expected: usize, separator: char },
    #[error("a quote opens here and is not closed; write a quote inside a quoted value as \"\"")]
    OpenQuote,
    #[error("the row is longer than {0} MiB; look for a quote that is not closed")]
    LongRow(usize),
    #[error(
        "{value:?} is not a {kind}; correct it, pass --missing {} if it stands for no value, or \
         read the column as categories with --kind {}", shell_word(value), shell_word(&format!("{column}=text"))
    )]
    Stray { value: String, kind: Kind, column: String },
    #[error("{0:?} could have a decimal mark or a thousands mark; pass --decimal point or --decimal comma")]
    AmbiguousNumber(String),
    #[error("the order of day and month in {0:?} is ambiguous; pass --date-order dmy, mdy or ymd")]
    AmbiguousDate(String),
    #[error("this row holds the totals of the rows above it; remove it")]
    TotalsRow,
    #[error("there are more than {} distinct values, too many for classes", crate::MAX_CLASSES)]
    TooManyClasses,
    #[error("not valid libsvm: {0}")]
    Libsvm(String),
    #[error("cannot read this Parquet file: {0}")]
    Parquet(String),
}

impl Cause {
    /// The error for a name that is none of `names`, with the nearest of them.
    pub(crate) fn no_such_column(name: &str, names: &[&str]) -> Self {
        const LISTED: usize = 20;
        let hint = match lossmith_suggest::nearest(name, names.iter().copied()) {
            Some(nearest) => format!("did you mean {nearest:?}?"),
            _ if names.len() > LISTED => format!("the first columns are {:?}", &names[..LISTED]),
            _ => format!("the columns are {names:?}"),
        };
        Self::NoSuchColumn { name: name.to_owned(), hint }
    }

    pub(crate) fn at(self, place: Place) -> Error {
        Error { place: Some(place), ..self.into() }
    }

    pub(crate) fn at_line(self, line: u64) -> Error {
        self.at(Place::Line(line))
    }
}

impl Error {
    pub(crate) fn in_column(self, name: &str) -> Self {
        Self { column: Some(name.to_owned()), ..self }
    }
}

impl<C: Into<Cause>> From<C> for Error {
    fn from(cause: C) -> Self {
        Self { path: None, place: None, column: None, cause: Box::new(cause.into()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.path.as_ref().map(|path| path.display().to_string()),
            self.place.map(|place| place.to_string()),
            self.column.as_ref().map(|name| format!("column {name:?}")),
        ];
        let parts: Vec<String> = parts.into_iter().flatten().collect();
        if !parts.is_empty() {
            write!(f, "{}: ", parts.join(", "))?;
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<Error> for lossmith_base::Error {
    fn from(error: Error) -> Self {
        Self::Table(error.into())
    }
}

/// The start of a value, short enough to quote in a message.
pub(crate) fn excerpt(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.to_owned(),
    }
}
