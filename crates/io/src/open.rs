//! From a path or a stream to the format that reads it. The content decides, never the file's name.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::blocks::Blocks;
use crate::error::{Cause, Result};
use crate::options::bad_option;
#[cfg(feature = "parquet")]
use crate::parquet::open as open_parquet;
use crate::source::Opened;
use crate::{Format, ReadOptions, csv, libsvm};

pub(crate) type Stream = Box<dyn Read + Send>;

/// The first bytes of files that people mistake for tables that we read.
const OTHER_FORMATS: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "an Excel workbook or a zip archive"),
    (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd, not gzip"),
    (b"\xfd7zXZ", "compressed with xz, not gzip"),
    (b"BZh91AY", "compressed with bzip2, not gzip"),
    (b"ARROW1", "an Arrow or Feather file"),
    (b"SQLite format", "an SQLite database"),
    (b"%PDF-", "a PDF document"),
    (b"version https://git-lfs", "a Git LFS pointer, not the file that it stands for"),
    (b"```", "Markdown with a code fence"),
    (b"<!DOCTYPE", "HTML"),
    (b"<!doctype", "HTML"),
    (b"<html", "HTML"),
    (b"<?xml", "XML"),
    (b"{\"", "JSON"),
    (b"[{", "JSON"),
    (b"{\n", "JSON"),
    (b"[\n", "JSON"),
];

pub(crate) fn path(path: &Path, options: &ReadOptions) -> Result<Opened> {
    let mut file = File::open(path)?;
    // A path may name a pipe, which cannot seek.
    if file.metadata()?.is_file() {
        if is_parquet(&first_bytes(&mut file)?, options) {
            return open_parquet(file, options);
        }
        file.rewind()?;
    }
    stream(Box::new(file), Some(path), options)
}

pub(crate) fn stream(stream: Stream, path: Option<&Path>, options: &ReadOptions) -> Result<Opened> {
    let (mut start, mut stream) = peek(stream)?;
    if start.starts_with(b"\x1f\x8b") {
        (start, stream) = peek(Box::new(MultiGzDecoder::new(stream)))?;
    }
    if is_parquet(&start, options) {
        // Parquet keeps its index at the end, so it has to be somewhere that can seek.
        let mut file = tempfile::tempfile()?;
        io::copy(&mut stream, &mut file)?;
        return open_parquet(file, options);
    }
    let other_format = OTHER_FORMATS.iter().find(|(magic, _)| start.starts_with(magic));
    if let (Some((_, description)), None) = (other_format, options.format) {
        return Err(Cause::WrongFormat(description).into());
    }

    let mut blocks = Blocks::new(decode(stream, &start, options)?);
    let head = blocks.head()?;
    if head.trim_ascii().is_empty() {
        return Err(Cause::Empty.into());
    }
    if head.iter().take(4).any(|&byte| byte == 0) {
        return Err(Cause::WrongFormat("binary data, or UTF-16 that needs --encoding utf-16le").into());
    }
    if options.format.map_or_else(|| libsvm::recognise(head), |format| format == Format::Libsvm) {
        libsvm::open(blocks, path, options)
    } else {
        csv::open(blocks, options)
    }
}

#[cfg(not(feature = "parquet"))]
fn open_parquet(_: File, _: &ReadOptions) -> Result<Opened> {
    Err(Cause::Parquet("lossmith was built without its feature `parquet`".into()).into())
}

fn is_parquet(start: &[u8], options: &ReadOptions) -> bool {
    // A header may start with the same four letters, but goes on as text.
    let has_magic = start.starts_with(b"PAR1") && start.iter().any(|byte| matches!(byte, 0..9 | 14..32));
    options.format.map_or(has_magic, |format| format == Format::Parquet)
}

fn first_bytes(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    stream.take(32).read_to_end(&mut start)?;
    Ok(start)
}

/// The first bytes, and a stream that still has them.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let start = first_bytes(&mut stream)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(stream))))
}

/// The stream as UTF-8, given its first bytes.
fn decode(stream: Stream, start: &[u8], options: &ReadOptions) -> Result<Stream> {
    if options.encoding.is_none() && Encoding::for_bom(start).is_none() {
        return Ok(stream);
    }
    let by_label = |label: &str| {
        let choices = "a label such as utf-8, windows-1252 or shift_jis";
        Encoding::for_label(label.as_bytes()).ok_or_else(|| bad_option("encoding", label, choices))
    };
    let encoding = options.encoding.as_deref().map(by_label).transpose()?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    Ok(Box::new(
        decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true).build(stream),
    ))
}
