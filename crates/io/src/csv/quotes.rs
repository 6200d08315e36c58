//! Finds quoted fields without parsing the rest, so that a file can be cut between rows.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

/// The quoted fields, quotes included. One that is not closed ends past the text.
///
/// As in the parser, a quote opens a field only at its start: `5" disk` is plain text.
fn fields(text: &[u8], separator: u8) -> impl Iterator<Item = Range<usize>> {
    let mut quotes = memchr_iter(b'"', text);
    std::iter::from_fn(move || {
        let start = quotes.find(|&at| is_at_edge(text[..at].iter().rev(), separator))?;
        while let Some(at) = quotes.next() {
            if text.get(at + 1) != Some(&b'"') {
                return Some(start..at + 1);
            }
            quotes.next();
        }
        Some(start..text.len() + 1)
    })
}

fn is_padding(byte: u8, separator: u8) -> bool {
    byte != separator && (byte == b' ' || byte == b'\t')
}

/// Whether only padding comes before the edge of the field.
fn is_at_edge<'a>(mut bytes: impl Iterator<Item = &'a u8>, separator: u8) -> bool {
    bytes.find(|&&byte| !is_padding(byte, separator)).is_none_or(|&byte| byte == separator || byte == b'\n')
}

/// The last line end outside quotes, in text that starts with a row.
pub(crate) fn last_row_end(text: &[u8], separator: u8) -> Option<usize> {
    // A quote between a letter and a separator closes a field or is plain text. Either way what follows is
    // outside quotes, so a scan from there spares one of the whole block.
    let lines = &text[..=memrchr(b'\n', text)?];
    let closes = |&at: &usize| {
        let follows_letter = at > 0 && lines[at - 1].is_ascii_alphanumeric() && lines[at - 1] != separator;
        follows_letter && [separator, b'\n'].contains(&lines[at + 1])
    };
    let start = memchr_iter(b'"', lines).rev().find(closes).map_or(0, |at| at + 1);
    let late = scan_for_row_end(&lines[start..], separator).map(|end| start + end);
    late.or_else(|| scan_for_row_end(lines, separator))
}

fn scan_for_row_end(text: &[u8], separator: u8) -> Option<usize> {
    let mut end = memrchr(b'\n', text)?;
    for field in fields(text, separator).collect::<Vec<_>>().iter().rev() {
        if field.contains(&end) {
            end = memrchr(b'\n', &text[..field.start])?;
        }
    }
    Some(end)
}

/// The text without padding before opening quotes, which the parser would take for the start of a plain
/// field, and the position of the first quote that swallows the rows after it.
pub(super) fn tidy(text: &[u8], separator: u8) -> (Cow<'_, [u8]>, Option<usize>) {
    let (mut tidied, mut from, mut runaway) = (Vec::new(), 0, None);
    for Range { start, end } in fields(text, separator) {
        let n_padding = text[..start].iter().rev().take_while(|&&byte| is_padding(byte, separator)).count();
        if n_padding > 0 {
            tidied.extend(&text[from..start - n_padding]);
            from = start;
        }
        let is_runaway = end > text.len()
            || (!is_at_edge(text[end..].iter(), separator) && memchr(b'\n', &text[start..end]).is_some());
        runaway = runaway.or(is_runaway.then_some(start));
    }
    if from == 0 {
        return (Cow::Borrowed(text), runaway);
    }
    tidied.extend(&text[from..]);
    (Cow::Owned(tidied), runaway)
}
