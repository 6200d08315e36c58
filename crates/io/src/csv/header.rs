//! Finds the separator and the header in the first rows of a CSV file.

use std::collections::BTreeMap;

use super::records::{Records, Row};
use crate::ReadOptions;
use crate::cell::{date, number};
use crate::error::{Cause, Result};
use crate::options::bad_option;

const SAMPLE_ROWS: usize = 200;

pub(super) struct Header {
    pub separator: u8,
    /// A column without a name has an empty one.
    pub names: Vec<String>,
    pub line: u64,
    pub first_data_line: u64,
    pub is_below_title: bool,
}

/// `head` is the start of the file, on line `first_line`.
pub(super) fn find(head: &[u8], first_line: u64, options: &ReadOptions) -> Result<Header> {
    // Excel may name the separator on a line of its own.
    let (declared, head, first_line) = match head {
        [b's', b'e', b'p', b'=', byte, b'\n', rest @ ..] => (Some(char::from(*byte)), rest, first_line + 1),
        _ => (None, head, first_line),
    };
    let separator = match options.separator.or(declared) {
        Some(given) if given.is_ascii() && !matches!(given, '"' | '\n' | '\r') => given as u8,
        Some(given) => return Err(bad_option("separator", &given.to_string(), "an ASCII character")),
        None => guess_separator(head),
    };
    let records = Records::parse(head, first_line, separator, SAMPLE_ROWS);
    let rows: Vec<&Row> = records.rows.iter().filter(|row| n_filled(&records, row) > 0).collect();
    if rows.is_empty() {
        return Err(records.open_quote.map_or(Cause::Empty.into(), |line| Cause::OpenQuote.at_line(line)));
    }

    let is_placed = options.skip_rows.is_some() || options.no_header;
    let position = if is_placed { 0 } else { count_titles(&records, &rows) };
    let row = rows[position];
    let mut names: Vec<String> = records.fields(row).map(str::to_owned).collect();
    let respelled = options.respell(names.clone());
    let is_expected = options.requested().any(|name| respelled.contains(name));
    if let Some(line) = records.open_quote.filter(|line| (row.line..row.next_line).contains(line)) {
        return Err(Cause::OpenQuote.at_line(line));
    } else if options.no_header {
        names = (1..=names.len()).map(default_name).collect();
    } else if records.is_damaged && names.iter().any(|name| name.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(Cause::Encoding.at_line(row.line));
    } else if !is_placed && !is_expected && looks_like_data(&records, row, &rows[position + 1..]) {
        return Err(match position.checked_sub(1).map(|above| rows[above]) {
            Some(above) if above.next_line == row.line && above.fields.len() < row.fields.len() => {
                ragged(row, above.fields.len(), separator).at_line(row.line)
            }
            _ => Cause::NoHeader { skip_rows: row.line - 1 }.at_line(row.line),
        });
    }
    let first_data_line = if options.no_header { row.line } else { row.next_line };
    Ok(Header { separator, names, line: row.line, first_data_line, is_below_title: position > 0 })
}

/// The name of a column that has none, by its position from 1.
pub(super) fn default_name(position: usize) -> String {
    format!("column_{position}")
}

pub(super) fn ragged(row: &Row, expected: usize, separator: u8) -> Cause {
    Cause::Ragged { found: row.fields.len(), expected, separator: separator.into() }
}

/// The separator that gives most rows one width. On a tie the comma loses, as it also stands in numbers.
fn guess_separator(head: &[u8]) -> u8 {
    let split = |separator| Records::parse(head, 1, separator, SAMPLE_ROWS);
    let score = |separator| {
        let records = split(separator);
        let (width, n_rows) = usual_width(records.rows.iter());
        // A header that splits outweighs one row that does not.
        let splits_first = records.rows.first().is_some_and(|row| row.fields.len() == width);
        (width > 1).then_some((n_rows + usize::from(splits_first), separator))
    };
    let best = [b',', b'|', b';', b'\t'].into_iter().filter_map(score).max_by_key(|&(score, _)| score);
    let is_spaced = || {
        let records = split(b' ');
        let has_number = |row: &Row| records.fields(row).any(|field| number::plain(field).is_some());
        usual_width(records.rows.iter()).1 == records.rows.len()
            && records.rows.last().is_some_and(|row| row.fields.len() > 1 && has_number(row))
    };
    best.map_or_else(|| if is_spaced() { b' ' } else { b',' }, |(_, separator)| separator)
}

/// The most common number of fields, and how many rows have it.
fn usual_width<'a>(rows: impl Iterator<Item = &'a Row>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.for_each(|row| *counts.entry(row.fields.len()).or_insert(0) += 1);
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((0, 0))
}

fn n_filled(records: &Records, row: &Row) -> usize {
    records.fields(row).filter(|field| !field.is_empty()).count()
}

/// The number of rows above the header: those that fill at most half of the table's width, comments, and
/// rows of another width that a blank line sets apart.
fn count_titles(records: &Records, rows: &[&Row]) -> usize {
    let (width, _) = usual_width(rows.iter().copied());
    let usual = rows.iter().filter(|row| row.fields.len() == width);
    let n_used = usual.map(|row| n_filled(records, row)).max().unwrap_or(0);
    let is_title = |pair: &[&Row]| {
        let (row, filled) = (pair[0], n_filled(records, pair[0]));
        let first = records.field(row.fields.start);
        let is_set_apart = pair[1].line > row.next_line || first.starts_with('#');
        let lacks_only_index = first.is_empty() && filled + 1 == n_used;
        !lacks_only_index && (filled * 2 <= n_used || (is_set_apart && filled != n_used))
    };
    rows.windows(2).take_while(|pair| is_title(pair)).count()
}

/// Whether the row has numbers or dates wherever the rows below do.
fn looks_like_data(records: &Records, row: &Row, below: &[&Row]) -> bool {
    let is_value = |field: &str| number::is_number(field) || date::is_date(field);
    let Some(next) = below.first() else { return false };
    let mut above_values = records.fields(row).zip(records.fields(next)).filter(|pair| is_value(pair.1));
    // Names that count up, such as 0, 1, 2 or years, are names all the same.
    let counters: Option<Vec<u32>> =
        records.fields(row).filter(|field| is_value(field)).map(|field| field.parse().ok()).collect();
    let counts_up = counters.is_some_and(|counters| {
        let is_long = counters.len() > 2 || counters.first().is_some_and(|&first| first == 0 || first > 1900);
        is_long
            && counters.len() > 1
            && counters.windows(2).all(|pair| pair[0].checked_add(1) == Some(pair[1]))
    });
    records.fields(row).any(is_value)
        && above_values.all(|(field, _)| field.is_empty() || is_value(field))
        && records.fields(next).any(is_value)
        && !counts_up
}
