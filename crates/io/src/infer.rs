//! A column's kind and style, judged from its distinct values.

use crate::cell::{self, date, number};
use crate::{DateOrder, Decimal, Kind};

/// A column with more distinct numbers than this measures something. With fewer, they may be codes.
const FEW_LEVELS: usize = 20;

/// The kind that the values are meant to be, given each with its number of rows.
///
/// Numbers or dates with a few stray words are still numbers or dates. The words then become errors
/// instead of silently turning a measurement into thousands of categories.
pub(crate) fn kind(values: &[(&str, usize)]) -> Kind {
    if are_booleans(values) {
        Kind::Boolean
    } else if are_mostly(values, number::is_number) || are_measurements(values) {
        Kind::Number
    } else if are_mostly(values, |value| date::is_date(value) && !number::is_number(value)) {
        Kind::Date
    } else {
        Kind::Text
    }
}

/// A lone `F` or `N` is more likely an initial, so single letters count only where both answers occur.
fn are_booleans(values: &[(&str, usize)]) -> bool {
    let occurs = |answer| values.iter().any(|(value, _)| cell::boolean(value) == Some(answer));
    values.iter().all(|(value, _)| cell::boolean(value).is_some())
        && (values.iter().any(|(value, _)| value.len() > 1) || (occurs(0.0) && occurs(1.0)))
}

fn are_mostly(values: &[(&str, usize)], fits: impl Fn(&str) -> bool) -> bool {
    let all_rows: usize = values.iter().map(|(_, rows)| rows).sum();
    let (mut stray_levels, mut stray_rows) = (0, 0);
    for (_, rows) in values.iter().filter(|(value, _)| !fits(value)) {
        stray_levels += 1;
        stray_rows += rows;
        if stray_levels > 3 && stray_rows * 10 > all_rows {
            return false;
        }
    }
    let is_varied = values.len() - stray_levels > FEW_LEVELS;
    is_varied || stray_rows * 100 <= all_rows || (stray_rows == 1 && all_rows > 2)
}

/// Whether the values are numbers with a unit, such as `12.5 kg`, and not a few levels such as `36 months`.
fn are_measurements(values: &[(&str, usize)]) -> bool {
    let unit = values.first().and_then(|(value, _)| value.rfind(' ').map(|space| &value[space..]));
    let Some(unit) = unit.filter(|unit| !unit.contains(|c: char| c.is_ascii_digit())) else { return false };
    values.iter().all(|(value, _)| value.strip_suffix(unit).is_some_and(number::is_number))
        && (values.len() > FEW_LEVELS || values.iter().any(|(value, _)| value.contains(['.', ','])))
}

/// The decimal mark under which more of the values are numbers.
pub(crate) fn decimal(values: &[&str], currency: Option<char>) -> Option<Decimal> {
    let (mut only_point, mut only_comma, mut either_with_point) = (0, 0, 0);
    for value in values {
        let fits = |mark| number::parse(value, Some(mark), currency).is_some();
        match (fits(Decimal::Point), fits(Decimal::Comma)) {
            (true, false) => only_point += 1,
            (false, true) => only_comma += 1,
            (true, true) if value.contains('.') => either_with_point += 1,
            _ => {}
        }
    }
    if only_point > only_comma {
        Some(Decimal::Point)
    } else {
        // One mistyped 1,5 must not turn a column of values like 1.234 into thousands.
        (only_comma > only_point && only_comma * 2 > either_with_point).then_some(Decimal::Comma)
    }
}

/// The one order under which most of the values are dates.
pub(crate) fn date_order(values: &[&str]) -> Option<DateOrder> {
    let open: Vec<&str> = values.iter().copied().filter(|value| date::parse(value, None).is_none()).collect();
    let mut scores = [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd]
        .map(|order| (open.iter().filter(|value| date::is_date_in(value, order)).count(), order));
    scores.sort_by_key(|&(score, _)| score);
    let [_, (second, _), (best, order)] = scores;
    (best > second).then_some(order)
}
