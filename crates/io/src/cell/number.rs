//! Numbers as programs, spreadsheets and accountants write them.

use crate::Decimal;

const CURRENCIES: [char; 5] = ['$', '€', '£', '¥', '₹'];

/// A number as a program writes it, correctly rounded.
#[inline]
pub(crate) fn plain(cell: &str) -> Option<f64> {
    fast_float2::parse(cell).ok()
}

/// A number with this decimal mark. Where the mark is not known, only a number without marks.
#[inline(always)]
pub(crate) fn parse(cell: &str, decimal: Option<Decimal>, currency: Option<char>) -> Option<f64> {
    let has_marks = || cell.bytes().any(|byte| byte == b'.' || byte == b',');
    match decimal {
        Some(Decimal::Comma) if has_marks() => formatted(cell, ',', currency),
        None if has_marks() => None,
        _ => plain(cell).or_else(|| formatted(cell, '.', currency)),
    }
}

/// Whether the cell is a number in some style.
pub(crate) fn is_number(cell: &str) -> bool {
    [Decimal::Point, Decimal::Comma].into_iter().any(|mark| parse(cell, Some(mark), currency(cell)).is_some())
}

pub(crate) fn currency(cell: &str) -> Option<char> {
    cell.chars().find(|c| CURRENCIES.contains(c))
}

/// A number with thousands marks, a currency or percent sign, or a minus in an unusual form.
#[inline(never)]
fn formatted(cell: &str, mark: char, currency: Option<char>) -> Option<f64> {
    let is_currency = |c| Some(c) == currency;
    let signed = cell.trim_matches(is_currency).trim();
    let negated = (signed.strip_prefix(['-', '−']))
        .or_else(|| signed.strip_suffix('-'))
        .or_else(|| signed.strip_prefix('(')?.strip_suffix(')'));
    let unsigned = negated.or(signed.strip_prefix('+')).unwrap_or(signed).trim_matches(is_currency).trim();
    let percentage = unsigned.strip_suffix('%').map(str::trim_end);
    let digits = percentage.unwrap_or(unsigned);
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }

    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    let mut text = String::with_capacity(digits.len() + 4);
    push_ungrouped(whole, &mut text)?;
    text.push('.');
    text.push_str(fraction);
    if percentage.is_some() {
        // Unlike a division, this rounds once: 7.3% is exactly the number that 0.073 is.
        text.push_str("e-2");
    }
    plain(&text).map(|value| if negated.is_some() { -value } else { value })
}

/// Copies the digits without their thousands marks, if those stand where thousands marks do.
fn push_ungrouped(whole: &str, text: &mut String) -> Option<()> {
    let Some(mark) = whole.chars().find(|c| !c.is_ascii_digit()) else {
        text.push_str(whole);
        return Some(());
    };
    let (first, rest) = whole.split_once(mark)?;
    // India writes 12,34,567.
    let is_group = |(from_end, group): (usize, &str)| {
        group.len() == 3 || (from_end > 0 && group.len() == 2 && mark == ',')
    };
    let is_grouped = [',', '.', ' ', '\u{a0}', '\u{202f}', '\'', '’'].contains(&mark)
        && (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.rsplit(mark).enumerate().all(is_group);
    is_grouped.then(|| text.extend(whole.split(mark)))
}
