//! Splits a block of CSV into rows of fields.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use super::quotes;
use crate::blocks::count_lines;

/// The rows of a block, without its blank lines.
pub(super) struct Records {
    /// All fields, unquoted, end to end.
    text: String,
    /// Field `i` is `text[bounds[i]..bounds[i + 1]]`.
    bounds: Vec<usize>,
    pub rows: Vec<Row>,
    /// The line of the first quote that is not closed.
    pub open_quote: Option<u64>,
    /// Whether bytes that are not UTF-8 were replaced.
    pub is_damaged: bool,
}

pub(super) struct Row {
    pub fields: Range<usize>,
    pub line: u64,
    pub next_line: u64,
}

impl Records {
    /// Splits up to `max_rows` rows from text that ends with a line end.
    pub fn split(bytes: &[u8], first_line: u64, separator: u8, max_rows: usize) -> Self {
        let valid = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let (tidied, runaway) = quotes::tidy(valid.as_bytes(), separator);
        let mut parser = ReaderBuilder::new().delimiter(separator).terminator(Terminator::Any(b'\n')).build();
        parser.set_line(first_line);

        let mut input = &tidied[..];
        let mut text = vec![0; input.len() + 1];
        let mut bounds =
            vec![0; memchr::memchr_iter(separator, input).count() + count_lines(input) as usize + 2];
        let (mut n_bytes, mut n_fields, mut rows) = (0, 0, Vec::new());
        while !input.is_empty() && rows.len() < max_rows {
            let line = parser.line() + input.iter().take_while(|&&byte| byte == b'\n').count() as u64;
            let ends = &mut bounds[n_fields + 1..];
            let (result, n_read, n_written, n_ends) = parser.read_record(input, &mut text[n_bytes..], ends);
            if result != ReadRecordResult::Record {
                break;
            }
            ends[..n_ends].iter_mut().for_each(|end| *end += n_bytes);
            let is_blank = n_ends == 1 && input[..n_read].trim_ascii().is_empty();
            if !is_blank {
                rows.push(Row { fields: n_fields..n_fields + n_ends, line, next_line: parser.line() });
            }
            (input, n_bytes, n_fields) = (&input[n_read..], n_bytes + n_written, n_fields + n_ends);
        }
        text.truncate(n_bytes);
        Self {
            text: String::from_utf8(text).expect("taking ASCII marks out of UTF-8 leaves UTF-8"),
            bounds,
            rows,
            open_quote: runaway.map(|at| first_line + count_lines(&valid.as_bytes()[..at])),
            is_damaged: matches!(valid, Cow::Owned(_)),
        }
    }

    /// A field without its padding.
    #[inline]
    pub fn field(&self, index: usize) -> &str {
        let field = &self.text[self.bounds[index]..self.bounds[index + 1]];
        let is_bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if is_bare(field.as_bytes().first()) && is_bare(field.as_bytes().last()) {
            field
        } else {
            field.trim_matches(|c: char| c.is_whitespace() || c == '\0')
        }
    }

    pub fn fields(&self, row: &Row) -> impl Iterator<Item = &str> {
        row.fields.clone().map(|index| self.field(index))
    }
}
