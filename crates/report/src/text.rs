//! Numbers and names, made short enough to read at a glance.

/// A number to four significant digits, without trailing zeros.
pub(crate) fn number(value: f64) -> String {
    significant(value, 4)
}

/// A number to `digits` significant digits, in exponent form where it is very large or small.
pub(crate) fn significant(value: f64, digits: usize) -> String {
    let rounded: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    let plain = rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs());
    let text = if plain { (rounded + 0.0).to_string() } else { format!("{rounded:e}") };
    text.replace('-', "−")
}

/// A count with commas between thousands.
pub(crate) fn count(value: usize) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// At most `limit` characters of a name, from both ends, since long names often share one. Control characters,
/// which XML cannot hold, become spaces.
pub(crate) fn shortened(name: &str, limit: usize) -> String {
    let mut visible: Vec<char> = name.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
    if visible.len() > limit {
        visible.splice((limit - 1) / 2..visible.len() - limit / 2, ['…']);
    }
    visible.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_four_digits() {
        let shown = [0.1 + 0.2, -0.0, 123456.0, -1.23456e-7, 2e9, f64::INFINITY].map(number);
        assert_eq!(shown, ["0.3", "0", "123500", "−1.235e−7", "2e9", "inf"]);
    }

    #[test]
    fn names_are_cut_between_characters() {
        assert_eq!([shortened("größer", 4), shortened("a\nb", 4)], ["g…er", "a b"]);
    }
}
