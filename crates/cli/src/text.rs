//! Numbers and tables for people to read.

use lossmith::Loss;

/// A number with six significant digits.
pub fn number(value: f64) -> String {
    match value.abs().log10().floor() {
        exponent @ -4.0..=8.0 => format!("{value:.*}", (5.0 - exponent).max(0.0) as usize),
        exponent if exponent.is_finite() => format!("{value:.5e}"),
        _ => value.to_string(),
    }
}

/// A loss on one line: its catalogue name, or its formula.
pub fn loss_title(loss: &Loss) -> String {
    let lines =
        loss.formula().lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    loss.name().map_or_else(|| lines.collect::<Vec<_>>().join("; "), String::from)
}

/// Rows in aligned columns. Control characters from a file are shown as escapes, not sent to the terminal.
pub fn table(rows: &[Vec<String>]) -> String {
    let show = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| cell.chars().map(show).collect()).collect()).collect();
    let width =
        |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let padded = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        padded.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
