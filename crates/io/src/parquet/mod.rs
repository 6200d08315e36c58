//! Parquet files, a few thousand rows of every column at a time.

mod file;
mod metadata;
mod period;
mod values;

use std::fs::File;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::column::reader::ColumnReader;
use parquet::file::reader::{FileReader, SerializedFileReader};
use rayon::prelude::*;

use crate::builder::{ColumnBuilder, Context, Piece};
use crate::cell::Missing;
use crate::error::{Cause, Error, Result};
use crate::source::{Chunk, Opened, Source};
use crate::{Decimal, Kind, Place, ReadOptions, shell_word};
use file::SharedFile;
use values::{Meaning, fault};

/// The cells in a chunk, which stay in the cache, and those in one from which a column's kind is still to be judged.
const CHUNK_CELLS: usize = 1 << 18;
const SAMPLE_CELLS: usize = 1 << 20;

struct Parquet {
    file: SerializedFileReader<SharedFile>,
    /// The index in the file and the meaning of each column that is read.
    leaves: Vec<(usize, Meaning)>,
    /// The columns of the current row group.
    readers: Vec<ColumnReader>,
    /// The numbers that the caller says stand for no value.
    sentinels: Vec<f64>,
    next_group: usize,
    rows_left: usize,
    rows_read: u64,
}

pub(crate) fn open(file: File, options: &ReadOptions) -> Result<Opened> {
    let file = SharedFile::new(file)?;
    let file = guard(|| SerializedFileReader::new(file).map_err(fault))?;
    let schema = file.metadata().file_metadata().schema_descr_ptr();
    let fields = schema.root_schema().get_fields();
    let names = options.respell(fields.iter().map(|field| field.name().to_owned()).collect());
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut leaf_of = vec![None; names.len()];
    for (leaf, column) in schema.columns().iter().enumerate() {
        let is_flat = column.path().parts().len() == 1 && column.max_rep_level() == 0;
        leaf_of[schema.get_column_root_idx(leaf)] = is_flat.then_some(leaf);
    }

    let (mut leaves, mut columns, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let mut all_hints = metadata::hints(file.metadata().file_metadata(), &mut notes);
    for position in options.select(&names, |_| false)? {
        let (name, hints) = (names[position], all_hints.remove(fields[position].name()).unwrap_or_default());
        // pandas stores the row numbers of a filtered or shuffled frame under this name.
        let is_row_numbers = name.starts_with("__index_level_");
        if (hints.is_index || is_row_numbers) && !options.wants(name) {
            if !is_row_numbers {
                let option = shell_word(&format!("{name}=KIND"));
                notes
                    .push(format!("left out {name:?}, which is the frame's index; --kind {option} reads it"));
            }
            continue;
        }
        let nested = || Error::from(fault("the column is a list or a struct; leave it out with --drop"));
        let leaf = leaf_of[position].ok_or_else(|| nested().in_column(name))?;
        let meaning = match Meaning::of(&schema.column(leaf)) {
            Meaning::Number if !options.raw_durations => hints.integers.unwrap_or(Meaning::Number),
            meaning => meaning,
        };
        let mut column = ColumnBuilder::new(name, options);
        // Codes such as postcodes are categories, as in the frame. Labels stay numbers, and so do ordered codes.
        let is_code = hints.is_categorical && !hints.is_ordered && !column.keeps_spellings;
        let is_code = is_code && matches!(meaning, Meaning::Number | Meaning::Unsigned);
        column.kind = column.kind.or(is_code.then_some(Kind::Text)).or(meaning.kind());
        if meaning == Meaning::Text {
            column.kind = column.kind.or(hints.is_categorical.then_some(Kind::Text));
            column.order = guard(|| hints.order(&file, leaf)).map_err(|error| error.in_column(name))?;
        } else {
            column.style.decimal = Some(Decimal::Point);
        }
        if let Some(frequency) = hints.unknown_period {
            notes.push(format!("column {name:?} counts periods of {frequency}, and is not read as dates"));
        }
        if (column.kind, meaning.kind()) == (Some(Kind::Number), Some(Kind::Date)) {
            notes.push(format!("column {name:?} holds dates, but is read as numbers: seconds since 1970"));
        }
        leaves.push((leaf, meaning));
        columns.push(column);
    }
    let sentinels = options.missing.iter().filter_map(|spelling| spelling.parse().ok()).collect();
    let source =
        Parquet { file, leaves, readers: Vec::new(), sentinels, next_group: 0, rows_left: 0, rows_read: 0 };
    let context = Context { missing: Missing::new(options, true), presume_point: true, is_typed: true };
    Ok(Opened { source: Box::new(source), columns, context, is_sparse: false, notes })
}

/// The library asserts some of what it reads, and a damaged file must end as an error.
fn guard<T>(read: impl FnOnce() -> Result<T, Cause>) -> Result<T> {
    Ok(catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(fault("the file is damaged")))?)
}

impl Parquet {
    fn start_group(&mut self) -> Result<(), Cause> {
        let group = self.file.get_row_group(self.next_group).map_err(fault)?;
        let readers = self.leaves.iter().map(|&(leaf, _)| group.get_column_reader(leaf).map_err(fault));
        self.readers = readers.collect::<Result<_, _>>()?;
        self.rows_left = group.metadata().num_rows().try_into().map_err(fault)?;
        self.next_group += 1;
        Ok(())
    }
}

impl Source for Parquet {
    fn next_chunks(&mut self, columns: &[ColumnBuilder], _: &Context) -> Result<Vec<Chunk>> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(Vec::new());
            }
            guard(|| self.start_group())?;
        }
        let n_cells =
            if columns.iter().all(|column| column.kind.is_some()) { CHUNK_CELLS } else { SAMPLE_CELLS };
        let n_rows = self.rows_left.min((n_cells / columns.len().max(1)).clamp(256, 1 << 16));
        let read =
            |(reader, &(_, meaning), column): (&mut ColumnReader, &(usize, Meaning), &ColumnBuilder)| {
                // Values of another kind than was asked for go through text, and so meet the checks of CSV.
                let is_other_kind = column.kind != meaning.kind() && column.kind != Some(Kind::Number);
                // Long integers that name classes have more digits than a float.
                let is_long = matches!(reader, ColumnReader::Int64ColumnReader(_))
                    && meaning.kind() == Some(Kind::Number);
                let is_label = column.keeps_spellings && is_long;
                let mut piece = guard(|| meaning.read(reader, n_rows, is_other_kind || is_label))
                    .map_err(|error| error.in_column(&column.name))?;
                if let Piece::Numbers(numbers) = &mut piece
                    && !self.sentinels.is_empty()
                {
                    numbers.iter_mut().filter(|x| self.sentinels.contains(x)).for_each(|x| *x = f64::NAN);
                }
                Ok(piece)
            };
        let pieces: Vec<Result<Piece>> =
            (&mut self.readers, &self.leaves, columns).into_par_iter().map(read).collect();

        let mut chunk = Chunk { pieces: pieces.into_iter().collect::<Result<_>>()?, ..Chunk::default() };
        chunk.places.push(Place::Row(self.rows_read + 1), n_rows);
        self.rows_left -= n_rows;
        self.rows_read += n_rows as u64;
        Ok(vec![chunk])
    }
}
