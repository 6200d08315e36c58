//! Splits a block of CSV into rows of fields.

use std::borrow::Cow;
use std::ops::Range;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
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
    bounds: Vec<u32>,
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
        let (bounds, rows) =
            dispatch!(lossmith_base::simd::level(), simd => cut(simd, bytes, first_line, separator));
        let n_quotes = memchr_iter(b'"', bytes).count();
        let is_quoted =
            |pair: &&[u32]| matches!(bytes[pair[0] as usize..pair[1] as usize], [b'"', .., b'"', _]);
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
            bounds: bounds.into_iter().map(|bound| bound as u32).collect(),
            rows,
            open_quote: runaway.map(|at| first_line + count_lines(&valid.as_bytes()[..at])),
            is_damaged: matches!(valid, Cow::Owned(_)),
        }
    }

    /// The text that the fields are in.
    pub fn text(&self) -> &[u8] {
        self.text.as_bytes()
    }

    /// Where in that text each of these fields is, with any quotes and padding.
    #[inline(always)]
    pub fn spans(
        &self,
        indices: impl ExactSizeIterator<Item = usize>,
    ) -> impl ExactSizeIterator<Item = Range<usize>> {
        let (bounds, separator) = (&self.bounds[..], usize::from(self.is_in_place));
        indices.map(move |index| bounds[index] as usize..bounds[index + 1] as usize - separator)
    }

    /// A field without its quotes and padding.
    #[inline(always)]
    pub fn field(&self, index: usize) -> &str {
        let mut field = &self.text
            [self.bounds[index] as usize..self.bounds[index + 1] as usize - usize::from(self.is_in_place)];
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

/// The start of each field and then the text's end, and the rows that are not blank.
#[inline(always)]
fn cut<S: Simd>(simd: S, bytes: &[u8], first_line: u64, separator: u8) -> (Vec<u32>, Vec<Row>) {
    let (mut bounds, mut rows) = (Vec::with_capacity(bytes.len() / 4), Vec::new());
    let (mut first_field, mut line) = (0, first_line);
    bounds.push(0);
    let (chunks, tail) = bytes.as_chunks::<64>();
    // No separator is beyond ASCII.
    let last = std::array::from_fn(|at| *tail.get(at).unwrap_or(&u8::MAX));
    for (chunk, start) in chunks.iter().chain([&last]).zip((0u32..).step_by(64)) {
        let chunk = u8x64::load_array_ref(simd, chunk);
        let mut line_ends = chunk.simd_eq(b'\n').to_bitmask();
        let (ends, before) = (chunk.simd_eq(separator).to_bitmask() | line_ends, bounds.len());
        push_positions(ends, start + 1, &mut bounds);
        while line_ends != 0 {
            let next_field = before + (ends & (line_ends - 1) & !line_ends).count_ones() as usize;
            let whole = bounds[first_field] as usize..bounds[next_field] as usize;
            if next_field - first_field > 1 || !bytes[whole].trim_ascii().is_empty() {
                rows.push(Row { fields: first_field..next_field, line, next_line: line + 1 });
            }
            (first_field, line) = (next_field, line + 1);
            line_ends &= line_ends - 1;
        }
    }
    (bounds, rows)
}

/// Adds `first` plus the position of each bit that is set. Writing eight at a time, and dropping those that were too
/// many, spares a loop whose length the processor cannot guess.
#[inline(always)]
fn push_positions(mut bits: u64, first: u32, positions: &mut Vec<u32>) {
    let len = positions.len() + bits.count_ones() as usize;
    while bits != 0 {
        positions.extend((0..8).map(|_| {
            let position = first + bits.trailing_zeros();
            bits &= bits.wrapping_sub(1);
            position
        }));
    }
    positions.truncate(len);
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
