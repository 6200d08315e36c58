//! Reading and writing tables through the public interface.

mod cells;
mod errors;
mod large;
mod libsvm;
mod parquet;
mod saving;
mod writer;

use std::io::Cursor;

use lossmith_io::{Error, Kind, ReadOptions, Reader, Table, Values};

fn reader(file: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Reader, Error> {
    Reader::new(Cursor::new(file.as_ref().to_vec()), options)
}

fn read_with(file: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table, Error> {
    reader(file, options)?.read_all()
}

fn read(file: impl AsRef<[u8]>) -> Table {
    read_with(file, &ReadOptions::default()).unwrap_or_else(|error| panic!("{error}"))
}

fn refusal(file: impl AsRef<[u8]>) -> String {
    read_with(file, &ReadOptions::default()).unwrap_err().to_string()
}

fn strings(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

fn with_kinds(kinds: &[(&str, Kind)]) -> ReadOptions {
    let kinds = kinds.iter().map(|&(name, kind)| (name.to_owned(), kind)).collect();
    ReadOptions { kinds, ..ReadOptions::default() }
}

/// A column's values as text that tells any two numbers apart. A missing value is empty.
fn cells(table: &Table, name: &str) -> Vec<String> {
    match table.column(name).unwrap().values() {
        Values::Numbers(numbers) => {
            numbers.iter().map(|x| if x.is_nan() { String::new() } else { x.to_string() }).collect()
        }
        Values::Text(text) => (0..table.n_rows()).map(|row| text.get(row).unwrap_or("").to_owned()).collect(),
    }
}

/// Everything that a model can see of a table.
fn content(table: &Table) -> Vec<(String, Kind, Vec<String>)> {
    let columns = table.columns().iter();
    columns.map(|column| (column.name().to_owned(), column.kind(), cells(table, column.name()))).collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).unwrap();
    encoder.finish().unwrap()
}
