//! Writes predictions as CSV.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use crate::cell::number;

/// The cells that one task formats.
const TASK_CELLS: usize = 1 << 12;
/// The tasks whose text is held at once.
const WAVE: usize = 128;

/// One or more adjacent columns to write.
#[derive(Clone, Copy, Debug)]
pub enum Cells<'a> {
    /// One column of numbers.
    Numbers(&'a [f64]),
    /// Several columns of numbers.
    Matrix {
        /// The values, row by row.
        values: &'a [f64],
        /// The number of columns.
        width: usize,
    },
    /// One column of text.
    Text {
        /// Each row's index into `levels`. Any other code gives an empty cell.
        codes: &'a [u32],
        /// The distinct values.
        levels: &'a [String],
    },
}

impl Cells<'_> {
    /// The number of cells and of columns.
    fn shape(&self) -> (usize, usize) {
        match *self {
            Self::Numbers(values) => (values.len(), 1),
            Self::Matrix { values, width } => (values.len(), width),
            Self::Text { codes, .. } => (codes.len(), 1),
        }
    }
}

/// Writes a header and then batches of rows. It needs no buffered output, and holds nothing back.
///
/// Numbers have the fewest digits that read back exactly. Text that a spreadsheet would run as a formula
/// gets an apostrophe in front.
///
/// ```
/// use lossmith_io::{Cells, CsvWriter};
///
/// let mut writer = CsvWriter::new(Vec::new(), &["prediction", "=1+1"])?;
/// writer.write(&[Cells::Matrix { values: &[0.1, 2.0], width: 2 }])?;
/// assert_eq!(writer.finish()?, b"prediction,'=1+1\n0.1,2\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct CsvWriter<W> {
    output: W,
    width: usize,
}

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(mut output: W, names: &[impl AsRef<str>]) -> io::Result<Self> {
        let fields: Vec<_> = names.iter().map(|name| field(name.as_ref())).collect();
        output.write_all((fields.join(",") + "\n").as_bytes())?;
        Ok(Self { output, width: names.len() })
    }

    /// Writes rows. The columns must have one length, and together the width of the header.
    pub fn write(&mut self, columns: &[Cells]) -> io::Result<()> {
        let shapes = || columns.iter().map(Cells::shape);
        let n_rows = shapes().find_map(|(n_cells, width)| n_cells.checked_div(width)).unwrap_or(0);
        if shapes().map(|shape| shape.1).sum::<usize>() != self.width
            || shapes().any(|(n_cells, width)| n_cells != n_rows * width)
        {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "the columns do not fit the header"));
        }
        let fields: Vec<Vec<Cow<str>>> = (columns.iter())
            .map(|cells| match cells {
                Cells::Text { levels, .. } => levels.iter().map(|level| field(level)).collect(),
                _ => Vec::new(),
            })
            .collect();

        let task_rows = (TASK_CELLS / self.width.max(1)).max(1);
        let starts: Vec<usize> = (0..n_rows).step_by(task_rows).collect();
        for wave in starts.chunks(WAVE) {
            let format = |&start: &usize| format_rows(columns, &fields, start..n_rows.min(start + task_rows));
            for text in wave.par_iter().map(format).collect::<Vec<_>>() {
                self.output.write_all(text.as_bytes())?;
            }
        }
        Ok(())
    }

    /// Flushes the output and gives it back.
    pub fn finish(mut self) -> io::Result<W> {
        self.output.flush()?;
        Ok(self.output)
    }
}

/// Writes rows of text, the header among them, which stays text as with [`CsvWriter`]. Empty text is an empty cell.
pub fn write_records(output: impl Write, records: &[Vec<String>]) -> io::Result<()> {
    let mut output = io::BufWriter::new(output);
    for record in records {
        let fields: Vec<_> =
            record.iter().map(|text| if text.is_empty() { "".into() } else { field(text) }).collect();
        writeln!(output, "{}", fields.join(","))?;
    }
    output.flush()
}

fn format_rows(columns: &[Cells], fields: &[Vec<Cow<str>>], rows: Range<usize>) -> String {
    let (mut text, mut digits) = (String::with_capacity(20 * TASK_CELLS), zmij::Buffer::new());
    for row in rows {
        for (cells, fields) in columns.iter().zip(fields) {
            let numbers = match *cells {
                Cells::Numbers(values) => &values[row..=row],
                Cells::Matrix { values, width } => &values[row * width..][..width],
                Cells::Text { codes, .. } => {
                    // Quotes keep a row with one empty cell from being a blank line.
                    text.push_str(fields.get(codes[row] as usize).map_or("\"\"", |field| field));
                    text.push(',');
                    continue;
                }
            };
            for &value in numbers {
                let digits = digits.format(value);
                text.push_str(digits.strip_suffix(".0").unwrap_or(digits));
                text.push(',');
            }
        }
        text.pop();
        text.push('\n');
    }
    text
}

/// Text as a CSV field that stays text in a spreadsheet. A signed number or a bare sign is no formula.
fn field(text: &str) -> Cow<'_, str> {
    let is_formula = (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']))
        && !matches!(text, "+" | "-")
        && !number::plain(text).is_some_and(f64::is_finite);
    let text = if is_formula { Cow::Owned(format!("'{text}")) } else { Cow::Borrowed(text) };
    // Spreadsheets in many countries also split at semicolons and tabs.
    if text.is_empty() || text.contains([',', ';', '\t', '"', '\n', '\r']) {
        return Cow::Owned(format!("\"{}\"", text.replace('"', "\"\"")));
    }
    text
}
