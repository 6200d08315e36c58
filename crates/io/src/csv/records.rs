//! Splits a block of CSV into rows of fields.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use memchr::memchr_iter;

use super::quotes;
use crate::blocks::count_lines;

/// The rows of a block, without its blank lines.
#[derive(Default)]
pub(super) struct Records<'a> {
    text: Cow<'a, str>,
    /// Whether `text` is the block itself, with its quotes and separators, or the bare fields end to end.
    is_in_place: bool,
    /// Field `i` is in `text[bounds[i]..bounds[i + 1]]`.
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

impl<'a> Records<'a> {
    /// Splits all rows of text that ends with a line end.
    pub fn split(bytes: &'a [u8], first_line: u64, separator: u8) -> Self {
        let in_place =
            str::from_utf8(bytes).ok().and_then(|text| Self::in_place(text, first_line, separator));
        in_place.unwrap_or_else(|| Self::parse(bytes, first_line, separator, usize::MAX))
    }

    /// Cuts at every separator and line end, which is right unless quotes hide one. Most blocks pass, and
    /// take a third of the parser's time.
    fn in_place(text: &'a str, first_line: u64, separator: u8) -> Option<Self> {
        let bytes = text.as_bytes();
        let (mut bounds, mut rows) = (Vec::with_capacity(bytes.len() / 4), Vec::new());
        let (mut first_field, mut line) = (0, first_line);
        bounds.push(0);
        for (word, chunk) in bytes.chunks(64).enumerate() {
            let line_ends = positions(chunk, b'\n');
            let mut ends = positions(chunk, separator) | line_ends;
            while ends != 0 {
                let bit = ends.trailing_zeros();
                let next = word * 64 + bit as usize + 1;
                bounds.push(next);
                ends &= ends - 1;
                if line_ends >> bit & 1 == 1 {
                    let fields = first_field..bounds.len() - 1;
                    if fields.len() > 1 || !bytes[bounds[first_field]..next].trim_ascii().is_empty() {
                        rows.push(Row { fields, line, next_line: line + 1 });
                    }
                    (first_field, line) = (bounds.len() - 1, line + 1);
                }
            }
        }
        let n_quotes = memchr_iter(b'"', bytes).count();
        let is_quoted = |pair: &&[usize]| matches!(bytes[pair[0]..pair[1]], [b'"', .., b'"', _]);
        let quotes_only_wrap = n_quotes == 0 || n_quotes == 2 * bounds.windows(2).filter(is_quoted).count();
        quotes_only_wrap.then(|| Self {
            text: text.into(),
            is_in_place: true,
            bounds,
            rows,
            ..Self::default()
        })
    }

    /// Parses up to `max_rows` rows of any text that ends with a line end.
    pub fn parse(bytes: &[u8], first_line: u64, separator: u8, max_rows: usize) -> Self {
        let valid = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let (tidied, runaway) = quotes::tidy(valid.as_bytes(), separator);
        let mut parser = ReaderBuilder::new().delimiter(separator).terminator(Terminator::Any(b'\n')).build();
        parser.set_line(first_line);

        let mut input = &tidied[..];
        let mut text = vec![0; input.len() + 1];
        let mut bounds = vec![0; memchr_iter(separator, input).count() + count_lines(input) as usize + 2];
        let (mut n_bytes, mut n_fields, mut rows) = (0, 0, Vec::new());
        while !input.is_empty() && rows.len() < max_rows {
            let line = parser.line() + input.iter().take_while(|&&byte| byte == b'\n').count() as u64;
            let ends = &mut bounds[n_fields + 1..];
            let (result, n_read, n_written, n_ends) = parser.read_record(input, &mut text[n_bytes..], ends);
            if result != ReadRecordResult::Record {
                break;
            }
            ends[..n_ends].iter_mut().for_each(|end| *end += n_bytes);
            if n_ends > 1 || !input[..n_read].trim_ascii().is_empty() {
                rows.push(Row { fields: n_fields..n_fields + n_ends, line, next_line: parser.line() });
            }
            (input, n_bytes, n_fields) = (&input[n_read..], n_bytes + n_written, n_fields + n_ends);
        }
        text.truncate(n_bytes);
        Self {
            text: String::from_utf8(text).expect("taking ASCII marks out of UTF-8 leaves UTF-8").into(),
            is_in_place: false,
            bounds,
            rows,
            open_quote: runaway.map(|at| first_line + count_lines(&valid.as_bytes()[..at])),
            is_damaged: matches!(valid, Cow::Owned(_)),
        }
    }

    /// A field without its quotes and padding.
    #[inline(always)]
    pub fn field(&self, index: usize) -> &str {
        let mut field =
            &self.text[self.bounds[index]..self.bounds[index + 1] - usize::from(self.is_in_place)];
        if self.is_in_place && field.starts_with('"') {
            field = &field[1..field.len() - 1];
        }
        let is_bare = |byte: Option<&u8>| byte.is_none_or(u8::is_ascii_graphic);
        if is_bare(field.as_bytes().first()) && is_bare(field.as_bytes().last()) {
            field
        } else {
            unpad(field)
        }
    }

    pub fn fields(&self, row: &Row) -> impl Iterator<Item = &str> {
        row.fields.clone().map(|index| self.field(index))
    }
}

fn unpad(field: &str) -> &str {
    field.trim_matches(|c: char| c.is_whitespace() || c == '\0')
}

/// Bit `i` says whether `chunk[i]` is `byte`. The comparisons compile to vector instructions.
#[inline]
fn positions(chunk: &[u8], byte: u8) -> u64 {
    let mut flags = [0; 64];
    flags.iter_mut().zip(chunk).for_each(|(flag, &other)| *flag = u8::from(other == byte));
    // The product gathers the low bits of eight bytes in its top byte.
    let pack = |flags: &[u8; 8]| (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u64::from_le_bytes(std::array::from_fn(|i| pack(&flags.as_chunks().0[i])))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn content(records: &Records) -> Vec<(u64, Vec<String>)> {
        records.rows.iter().map(|row| (row.line, records.fields(row).map(str::to_owned).collect())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn cutting_in_place_agrees_with_the_parser(text in "(([aé ]{0,9}|\"[a ]{0,9}\")[,\n]){0,20}[\",a\n]{0,5}\n") {
            let parsed = Records::parse(text.as_bytes(), 1, b',', usize::MAX);
            let split = Records::split(text.as_bytes(), 1, b',');
            prop_assert_eq!((content(&split), split.open_quote), (content(&parsed), parsed.open_quote));
        }

        #[test]
        fn blocks_end_where_the_parser_ends_a_row(text in "[\",a \n]{0,30}\n") {
            // A row that is not blank follows each line end, so that the parser shows where rows start.
            let starts_row = |&end: &usize| {
                let probe = format!("{}x\n", &text[..=end]);
                let records = Records::parse(probe.as_bytes(), 0, b',', usize::MAX);
                records.rows.last().is_some_and(|row| row.line == count_lines(&text.as_bytes()[..=end]))
            };
            let expected = memchr_iter(b'\n', text.as_bytes()).rev().find(starts_row);
            prop_assert_eq!(quotes::last_row_end(text.as_bytes(), b','), expected);
        }
    }
}
