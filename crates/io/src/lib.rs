//! Tables from CSV, Parquet and libsvm files, and a CSV writer for predictions.
//!
//! [`read`] gives a whole [`Table`], and a [`Reader`] gives the same rows batch by batch.
//!
//! ```
//! use lossmith_io::{Kind, ReadOptions, Reader};
//!
//! let file = "sold;price;city\n31.01.2024;1.234,5;Bonn\n";
//! let table = Reader::new(file.as_bytes(), &ReadOptions::default())?.read_all()?;
//! assert_eq!(table.column("sold")?.kind(), Kind::Date);
//! assert_eq!(table.column("price")?.numbers(), Some(&[1234.5][..]));
//! # Ok::<(), lossmith_io::Error>(())
//! ```
//!
//! Each format cuts its file into chunks of rows and parses them on the caller's rayon pool. Cells whose
//! meaning is still open wait in a dictionary until their column's kind and style are settled, so the file
//! is read once and never held in memory. The cuts depend on the file alone, not on the number of threads.

#![forbid(unsafe_code)]

mod advice;
mod blocks;
mod builder;
mod cell;
mod column;
mod csv;
mod dictionary;
mod error;
mod infer;
mod libsvm;
mod open;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod reader;
mod shell;
mod source;
mod spill;
mod table;
mod writer;

pub use cell::{MARKERS, label_value};
pub use column::{Column, LevelOrder, MAX_CLASSES, MISSING, Text, Values};
pub use error::{Cause, Error, Place};
pub use options::{DateOrder, Decimal, Format, Kind, ReadOptions};
pub use reader::{Reader, read};
pub use shell::shell_word;
pub use spill::Spilled;
pub use table::{Sparse, Table};
pub use writer::{Cells, CsvWriter, write_records};
