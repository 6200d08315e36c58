//! Numbers in messages.

/// A number to four significant digits, without trailing zeros.
pub(crate) fn number(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    let is_plain = rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs());
    if is_plain { (rounded + 0.0).to_string() } else { format!("{rounded:e}") }
}

/// A number with the fewest digits that read back exactly.
pub(crate) fn exact(value: f64) -> String {
    let is_plain = value == 0.0 || (1e-5..1e16).contains(&value.abs());
    if is_plain { (value + 0.0).to_string() } else { format!("{value:e}") }
}

/// A share in percent, to one decimal at most.
pub(crate) fn percent(share: f64) -> String {
    format!("{}%", (1000.0 * share).round() / 10.0)
}
