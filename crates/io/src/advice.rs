//! Notes on text columns that were read as written, but perhaps not as meant.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use crate::cell::Missing;
use crate::dictionary::Dictionary;
use crate::error::excerpt;

/// Beyond this many levels, near twins are to be expected and slow to find.
const MAX_COMPARED_LEVELS: usize = 10_000;

/// Says which built-in spellings of missing occur, since `NA` may be a real category.
pub(crate) fn on_markers(name: &str, text: &Dictionary, missing: &Missing) -> Option<String> {
    let markers: Vec<_> =
        text.levels().filter(|level| missing.in_text(level) && !missing.is_added(level)).collect();
    let note = || format!("read {markers:?} as missing in {name:?}; --not-missing keeps a category");
    (!markers.is_empty()).then(note)
}

/// Points out a column of identifiers, or two levels that look like one.
pub(crate) fn on_levels(name: &str, text: &Dictionary, missing: &Missing) -> Option<String> {
    let n_levels = text.n_levels();
    if n_levels > 100 && n_levels * 2 > text.codes.len() {
        return Some(format!(
            "{name:?} is text with {n_levels} distinct values; --drop it if it is an identifier"
        ));
    }
    let mut by_look = HashMap::new();
    text.levels().filter(|level| !missing.in_text(level)).take(MAX_COMPARED_LEVELS).find_map(|level| {
        let look: String = level.trim_end_matches('.').nfkc().flat_map(char::to_lowercase).collect();
        let (first, second) = (excerpt(by_look.insert(look, level)?), excerpt(level));
        Some(format!("{first:?} and {second:?} look alike, but are two categories of {name:?}"))
    })
}
