//! Text with a header and separated fields.

mod header;
pub(crate) mod quotes;
mod records;

use std::iter::repeat_n;
use std::mem::take;

use crate::blocks::{Block, Blocks};
use crate::builder::{ColumnBuilder, Context};
use crate::cell::Missing;
use crate::error::{Cause, Result, excerpt};
use crate::source::{Chunk, Opened, Source};
use crate::table::Places;
use crate::{Place, ReadOptions};
use records::{Records, Row};

struct Csv {
    blocks: Blocks,
    layout: Layout,
    /// Rows of bare separators that are kept only if a row with a value follows.
    held_back: Places,
}

struct Layout {
    separator: u8,
    /// The fields that a row must have.
    width: usize,
    /// The fields of the header, trailing empty ones included. Any further ones must be empty.
    n_names: usize,
    /// The position of each column that is read.
    positions: Vec<usize>,
    /// The positions without a name, which must be empty.
    unnamed: Vec<usize>,
    keep_empty_rows: bool,
}

pub(crate) fn open(mut blocks: Blocks, options: &ReadOptions) -> Result<Opened> {
    blocks.skip_to(options.skip_rows.unwrap_or(0).saturating_add(1))?;
    let first_line = blocks.line;
    let header = header::find(blocks.head()?, first_line, options)?;
    blocks.skip_to(header.first_data_line)?;
    blocks.expect_csv(header.separator, header.names.len());

    let mut notes = Vec::new();
    if header.is_below_title {
        notes.push(format!("took line {} as the header; --skip-rows overrides that", header.line));
    }
    let name = |(index, name): (usize, &String)| match name.as_str() {
        "" => header::default_name(index + 1),
        name => name.to_owned(),
    };
    let names = options.respell(header.names.iter().enumerate().map(name).collect());
    let selected = options.select(&names.iter().map(String::as_str).collect::<Vec<_>>(), |_| false)?;
    let is_named = |&at: &usize| !header.names[at].is_empty() || options.requested().any(|n| *n == names[at]);
    let (positions, mut unnamed): (Vec<usize>, Vec<usize>) = selected.into_iter().partition(is_named);
    if unnamed.first() == Some(&0) {
        // pandas and R write their row numbers this way.
        notes.push("left out the first column, which has no name; --kind column_1=KIND reads it".to_owned());
        unnamed.remove(0);
    }

    let last_named = header.names.iter().rposition(|name| !name.is_empty());
    let width = last_named.max(positions.last().copied()).map_or(0, |last| last + 1);
    let columns = positions.iter().map(|&at| ColumnBuilder::new(&names[at], options)).collect();
    let (separator, keep_empty_rows) = (header.separator, options.keep_empty_rows);
    let layout = Layout { separator, width, n_names: names.len(), positions, unnamed, keep_empty_rows };
    // Semicolons are the mark of countries that write 1.234 for a thousand and more.
    let presume_point = separator != b';';
    let context = Context { missing: Missing::new(options, false), presume_point, is_typed: false };
    let source = Box::new(Csv { blocks, layout, held_back: Places::default() });
    Ok(Opened { source, columns, context, is_sparse: false, notes })
}

impl Source for Csv {
    fn next_chunks(&mut self, columns: &[ColumnBuilder], context: &Context) -> Result<Vec<Chunk>> {
        let parsed = self.blocks.map(|block| self.layout.parse(&block, columns, &context.missing))?;
        let mut chunks = Vec::new();
        if parsed.is_empty() && self.held_back.n_rows > 0 {
            chunks.push(Chunk { n_empty_rows: take(&mut self.held_back).n_rows, ..Chunk::default() });
        }
        for (chunk, trailing) in parsed {
            if chunk.places.n_rows > 0 && self.held_back.n_rows > 0 {
                let places = take(&mut self.held_back);
                let empty =
                    |column: &ColumnBuilder| column.parse(repeat_n("", places.n_rows), &context.missing);
                let pieces = columns.iter().map(empty).collect();
                chunks.push(Chunk { pieces, n_kept_empty_rows: places.n_rows, places, ..Chunk::default() });
            }
            self.held_back.append(&trailing);
            chunks.push(chunk);
        }
        Ok(chunks)
    }
}

impl Layout {
    /// The block's rows, but for the bare separators at its end, of which it gives the places.
    fn parse(&self, block: &Block, columns: &[ColumnBuilder], missing: &Missing) -> Result<(Chunk, Places)> {
        let records = Records::split(&block.bytes, block.first_line, self.separator);
        if let Some(line) = records.open_quote {
            return Err(Cause::OpenQuote.at_line(line));
        }
        let has_no_value = |row: &Row| {
            let is_ruler = |field: &str| row.fields.len() > 1 && field.bytes().all(|byte| byte == b'-');
            records.fields(row).all(|field| field.is_empty() || is_ruler(field))
        };
        // In a file of one column, `""` is a value that was written on purpose.
        let is_filler = |row: &Row| self.width > 1 && has_no_value(row);
        let end = records.rows.iter().rposition(|row| !is_filler(row)).map_or(0, |last| last + 1);
        let (mut chunk, mut trailing) = (Chunk::default(), Places::default());
        let mut starts = Vec::with_capacity(end);
        for (at, row) in records.rows.iter().enumerate() {
            if has_no_value(row) {
                let is_whole = row.fields.len() >= self.width && records.fields(row).all(str::is_empty);
                if !(self.keep_empty_rows && is_whole) {
                    chunk.n_empty_rows += 1;
                    continue;
                }
                if at >= end {
                    trailing.push(Place::Line(row.line), 1);
                    continue;
                }
                chunk.n_kept_empty_rows += 1;
            }
            self.check_shape(&records, row).map_err(|cause| cause.at_line(row.line))?;
            starts.push(row.fields.start);
            chunk.places.push(Place::Line(row.line), 1);
        }
        for (column, &position) in columns.iter().zip(&self.positions) {
            let fields = starts.iter().map(move |start| start + position);
            let cells = fields.clone().map(|index| records.field(index));
            if records.is_damaged
                && let Some(row) = cells.clone().position(|cell| cell.contains(char::REPLACEMENT_CHARACTER))
            {
                return Err(Cause::Encoding.at(chunk.places.get(row)).in_column(&column.name));
            }
            let (spans, cell) = (records.spans(fields), |row| records.field(starts[row] + position));
            let numbers = column.parse_numbers(records.text(), spans, cell, missing);
            chunk.pieces.push(numbers.unwrap_or_else(|| column.parse(cells, missing)));
        }
        Ok((chunk, trailing))
    }

    fn check_shape(&self, records: &Records, row: &Row) -> Result<(), Cause> {
        let n_fields = row.fields.len();
        let field = |position: usize| records.field(row.fields.start + position);
        if n_fields < self.width || (self.n_names..n_fields).any(|position| !field(position).is_empty()) {
            return Err(header::ragged(row, self.width, self.separator));
        }
        match self.unnamed.iter().find(|&&position| position < n_fields && !field(position).is_empty()) {
            Some(&at) => Err(Cause::EmptyName { position: at + 1, value: excerpt(field(at)) }),
            None => Ok(()),
        }
    }
}
