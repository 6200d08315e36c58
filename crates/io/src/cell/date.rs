//! Dates and times as seconds since 1970 UTC. Other forms are rewritten as ISO 8601, which jiff reads.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;

use crate::DateOrder;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// A date, a date with a time, or a time of day. Without an order, only a date that shows its own.
pub(crate) fn parse(cell: &str, order: Option<DateOrder>) -> Option<f64> {
    if let Some(seconds) = fixed_width(cell.as_bytes()) {
        return Some(seconds);
    }
    let may_be_iso = cell.len() >= 8 && cell.bytes().take(4).all(|byte| byte.is_ascii_digit());
    may_be_iso.then(|| iso(cell)).flatten().or_else(|| iso(&rewrite(cell, order)?))
}

/// Whether the cell is a date in some order.
pub(crate) fn is_date(cell: &str) -> bool {
    [DateOrder::Dmy, DateOrder::Mdy, DateOrder::Ymd].into_iter().any(|order| is_date_in(cell, order))
}

/// Whether the cell can be a date in this order. Unless told, a short year comes first only with hyphens.
pub(crate) fn is_date_in(cell: &str, order: DateOrder) -> bool {
    let is_unusual = order == DateOrder::Ymd && cell.as_bytes().get(2) != Some(&b'-');
    parse(cell, (!is_unusual).then_some(order)).is_some()
}

/// Seconds from a count of ticks, rounded as the same time written as text is.
#[cfg(feature = "parquet")]
pub(crate) fn from_ticks(ticks: i128, per_second: i128) -> f64 {
    ticks.div_euclid(per_second) as f64 + ticks.rem_euclid(per_second) as f64 / per_second as f64
}

#[cfg(feature = "parquet")]
pub(crate) fn midnight(date: Date) -> f64 {
    seconds(date, Time::midnight(), 0)
}

pub(crate) fn spell(seconds: f64) -> Option<String> {
    let moment = EPOCH.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?;
    Some(if moment.time() == Time::midnight() { moment.date().to_string() } else { moment.to_string() })
}

/// `2024-01-31` or `2024-01-31 13:30:00`, which most large files hold, faster than the general parser.
fn fixed_width(cell: &[u8]) -> Option<f64> {
    let pair = |at: usize| {
        let (tens, ones) = (cell[at].wrapping_sub(b'0'), cell[at + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| (tens * 10 + ones) as i8)
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _, clock @ ..] = cell else { return None };
    let time = match clock {
        [] => Time::midnight(),
        [b' ' | b'T', _, _, b':', _, _, b':', _, _] => Time::new(pair(11)?, pair(14)?, pair(17)?, 0).ok()?,
        _ => return None,
    };
    let year = i16::from(pair(0)?) * 100 + i16::from(pair(2)?);
    Some(seconds(Date::new(year, pair(5)?, pair(8)?).ok()?, time, 0))
}

fn iso(text: &str) -> Option<f64> {
    let pieces = Pieces::parse(text).ok()?;
    let offset = pieces.to_numeric_offset().map_or(0, |offset| offset.seconds());
    Some(seconds(pieces.date(), pieces.time().unwrap_or(Time::midnight()), offset))
}

#[inline]
fn seconds(date: Date, time: Time, offset: i32) -> f64 {
    let clock = i32::from(time.hour()) * 3600 + i32::from(time.minute()) * 60 + i32::from(time.second());
    let whole = date.duration_since(EPOCH.date()).as_secs() + i64::from(clock - offset);
    whole as f64 + f64::from(time.subsec_nanosecond()) / 1e9
}

fn rewrite(cell: &str, order: Option<DateOrder>) -> Option<String> {
    // SAS writes 31JAN2024:13:30:00, and Stata the date alone.
    if let (Some(day), Some(month), Some(rest)) = (cell.get(..2), cell.get(2..5), cell.get(5..))
        && month_by_name(month).is_some()
        && rest.starts_with(|c: char| c.is_ascii_digit())
    {
        let (year, clock) = rest.split_once([':', ' ']).unwrap_or((rest, ""));
        return rewrite_parts(&format!("{day} {month} {year}"), clock, order);
    }
    let clock_start = match cell.find(':') {
        Some(colon) => cell[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len(),
        None => cell.len(),
    };
    let (date, clock) = cell.split_at(clock_start);
    rewrite_parts(date, clock, order)
}

fn rewrite_parts(date: &str, clock: &str, order: Option<DateOrder>) -> Option<String> {
    let (year, month, day) = match date.trim_end_matches([' ', ',', 'T']) {
        "" if !clock.is_empty() => (1970, 1, 1),
        date => calendar_date(date, order)?,
    };
    let clock = if clock.is_empty() { String::new() } else { iso_clock(clock)? };
    Some(format!("{year:04}-{month:02}-{day:02}{clock}"))
}

/// `1:30 PM UTC` as `T13:30`.
fn iso_clock(clock: &str) -> Option<String> {
    let (hour, rest) = clock.split_once(':')?;
    let mut hour: u8 = hour.parse().ok()?;
    let mut rest = rest.to_ascii_uppercase();
    rest.retain(|c| !c.is_whitespace());
    for (half, start) in [("AM", 0), ("PM", 12)] {
        if rest.contains(half) && (1..=12).contains(&hour) {
            (hour, rest) = (hour % 12 + start, rest.replacen(half, "", 1));
        }
    }
    Some(format!("T{hour:02}:{}", rest.trim_end_matches("UTC").trim_end_matches("GMT")))
}

/// Year, month and day.
fn calendar_date(date: &str, order: Option<DateOrder>) -> Option<(u16, u16, u16)> {
    let parts: Vec<&str> = date.split(['/', '-', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let parts = match parts.split_first()? {
        (first, rest) if is_weekday(first) => rest,
        _ => &parts[..],
    };
    let is_name = |part| month_by_name(part).is_some();
    let (year, month, day) = match *parts {
        [month, year] if is_name(month) && year.len() == 4 => (year, month, "1"),
        [year, month] if year.len() == 4 && month.len() == 2 && date.contains('-') => (year, month, "1"),
        [year, month, day] if year.len() == 4 => (year, month, day),
        [day, month, year] if is_name(month) => (year, month, day),
        [month, day, year] if is_name(month) => (year, month, day),
        // Versions such as 1.2.10 and scores such as 3-1-12 are no dates.
        [_, _, year] if year.len() == 2 && !date.contains('/') && date.len() != 8 => return None,
        [first, second, last] => match order {
            Some(DateOrder::Dmy) => (last, second, first),
            Some(DateOrder::Mdy) => (last, first, second),
            Some(DateOrder::Ymd) if last.len() == 2 => (first, second, last),
            _ if first == second && last.len() == 4 => (last, first, second),
            _ => return None,
        },
        _ => return None,
    };
    let year = match (year.len(), year.parse().ok()?) {
        (4, year @ 1000..) => year,
        // The POSIX rule for a short year.
        (2, year @ 69..) => 1900 + year,
        (2, year) => 2000 + year,
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    Some((year, month_by_name(month).or_else(|| month.parse().ok())?, day.parse().ok()?))
}

fn month_by_name(part: &str) -> Option<u16> {
    MONTHS.iter().position(|month| abbreviates(part, month)).map(|index| index as u16 + 1)
}

fn is_weekday(part: &str) -> bool {
    let days = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
    days.iter().any(|day| abbreviates(part, day))
}

fn abbreviates(part: &str, name: &str) -> bool {
    part.len() >= 3 && name.get(..part.len()).is_some_and(|start| start.eq_ignore_ascii_case(part))
}
