//! Lines of `label [qid:query] index:value … [# comment]`.

mod companions;

use std::collections::HashSet;
use std::path::Path;

use crate::blocks::{Block, Blocks};
use crate::builder::{ColumnBuilder, Context, Piece};
use crate::cell::{Missing, number};
use crate::error::{Cause, Result, excerpt};
use crate::options::bad_option;
use crate::source::{Chunk, Opened, Source};
use crate::{Decimal, Place, ReadOptions, Sparse};
use companions::{Companion, Contents};

/// Indices stay below this, so that one mistyped index cannot ask a caller for billions of columns.
const MAX_FEATURES: u32 = 1 << 26;
const LABEL: &str = "label";
const GROUP: &str = "group";
const WEIGHT: &str = "weight";

struct Libsvm {
    blocks: Blocks,
    has_qid: bool,
    dropped: HashSet<u32>,
    /// The columns that come from other files, which are the last ones.
    companions: Vec<Contents>,
    n_rows: usize,
}

/// The lines that hold a row, without comments, each with its offset from the first line.
fn rows(text: &str) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.lines().map(|line| line.split_once('#').map_or(line, |(row, _)| row).trim());
    (0..).zip(lines).filter(|(_, row)| !row.is_empty())
}

pub(crate) fn recognise(head: &[u8]) -> bool {
    let is_entry = |token: &str| {
        token.split_once(':').is_some_and(|(index, _)| index == "qid" || index.parse::<u64>().is_ok())
    };
    // A row may have a label alone, so the first row with more decides.
    for (_, row) in rows(&String::from_utf8_lossy(head)) {
        let mut tokens = row.split_ascii_whitespace();
        if tokens.next().and_then(number::plain).is_none() {
            return false;
        }
        if let Some(token) = tokens.next() {
            return is_entry(token);
        }
    }
    false
}

pub(crate) fn open(mut blocks: Blocks, path: Option<&Path>, options: &ReadOptions) -> Result<Opened> {
    let head = String::from_utf8_lossy(blocks.head()?);
    let has_qid = rows(&head).next().is_some_and(|(_, row)| row.contains("qid:"));
    if let Some(base @ 2..) = options.index_base {
        return Err(bad_option("index base", &base.to_string(), "0 or 1"));
    }
    let queries = path.filter(|_| !has_qid).and_then(Companion::queries);
    let companions: Vec<_> = queries.into_iter().chain(path.and_then(Companion::weights)).collect();

    let own = if has_qid { &[LABEL, GROUP][..] } else { &[LABEL] };
    let names: Vec<&str> = own.iter().copied().chain(companions.iter().map(|file| file.column)).collect();
    // Weights come with the labels. A caller that asked for them by name would get a CSV file's `weight` too.
    let mut options = options.clone();
    options.optional.extend(options.wants(LABEL).then(|| WEIGHT.to_owned()));
    let options = &options;
    let positions = options.select(&names, |name| Sparse::index(name).is_some())?;
    let mut columns: Vec<_> = positions.iter().map(|&at| ColumnBuilder::new(names[at], options)).collect();
    columns.iter_mut().for_each(|column| column.style.decimal = Some(Decimal::Point));
    let is_read = |file: &&Companion| columns.iter().any(|column| column.name == file.column);
    let companions = companions.iter().filter(is_read).map(Companion::read).collect::<Result<_>>()?;
    let dropped = options.dropped().filter_map(|name| Sparse::index(name)).collect();
    Ok(Opened {
        source: Box::new(Libsvm { blocks, has_qid, dropped, companions, n_rows: 0 }),
        columns,
        context: Context { missing: Missing::new(options, false), presume_point: true, is_typed: false },
        is_sparse: true,
        notes: path.and_then(companions::unread_offsets).into_iter().collect(),
    })
}

impl Source for Libsvm {
    fn next_chunks(&mut self, columns: &[ColumnBuilder], context: &Context) -> Result<Vec<Chunk>> {
        let Self { blocks, has_qid, dropped, companions, n_rows } = self;
        let (own, others) = columns.split_at(columns.len() - companions.len());
        let mut chunks = blocks.map(|block| parse(&block, *has_qid, dropped, own, &context.missing))?;
        for chunk in &mut chunks {
            let rows = *n_rows..*n_rows + chunk.places.n_rows;
            *n_rows = rows.end;
            for (companion, column) in companions.iter().zip(others) {
                companion.check_rows(rows.end, false)?;
                chunk.pieces.push(companion.piece(rows.clone(), column, &context.missing));
            }
        }
        companions.iter().try_for_each(|companion| companion.check_rows(*n_rows, chunks.is_empty()))?;
        Ok(chunks)
    }
}

fn parse(
    block: &Block,
    has_qid: bool,
    dropped: &HashSet<u32>,
    columns: &[ColumnBuilder],
    missing: &Missing,
) -> Result<Chunk> {
    let text = String::from_utf8_lossy(&block.bytes);
    let (mut chunk, mut sparse) = (Chunk::default(), Sparse::default());
    let (mut labels, mut queries, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for (offset, row) in rows(&text) {
        let line = block.first_line + offset;
        let fault = |fault: String| Cause::Libsvm(fault).at_line(line);
        let mut tokens = row.split_ascii_whitespace().peekable();
        let label = tokens.next().unwrap_or_default();
        if number::plain(label).is_none() {
            return Err(fault(format!("the label {:?} is not a number", excerpt(label))));
        }
        let query = tokens.next_if(|token| token.starts_with("qid:")).map(|token| &token["qid:".len()..]);
        if query.is_some() != has_qid {
            return Err(fault("either every row has a qid, or none".to_owned()));
        }
        parse_entries(tokens, &mut entries).map_err(fault)?;
        for &(index, value) in entries.iter().filter(|(index, _)| !dropped.contains(index)) {
            sparse.indices.push(index);
            sparse.values.push(value);
        }
        sparse.row_starts.push(sparse.values.len());
        sparse.n_columns = sparse.n_columns.max(entries.last().map_or(0, |entry| entry.0 as usize + 1));
        labels.push(label);
        queries.extend(query);
        chunk.places.push(Place::Line(line), 1);
    }
    let piece = |column: &ColumnBuilder| -> Piece {
        column.parse(if column.name == LABEL { &labels } else { &queries }.iter().copied(), missing)
    };
    chunk.pieces = columns.iter().map(piece).collect();
    Ok(Chunk { sparse: Some(sparse), ..chunk })
}

/// Replaces `entries` with those of one row, in order of index.
fn parse_entries<'a>(
    tokens: impl Iterator<Item = &'a str>,
    entries: &mut Vec<(u32, f64)>,
) -> Result<(), String> {
    entries.clear();
    for token in tokens {
        let entry = token.split_once(':');
        match entry.and_then(|(index, value)| Some((index.parse::<u64>().ok()?, number::plain(value)?))) {
            Some((index, value)) if index < MAX_FEATURES.into() => entries.push((index as u32, value)),
            Some((index, _)) => return Err(format!("the index {index} is not below {MAX_FEATURES}")),
            None => return Err(format!("{:?} is not index:value", excerpt(token))),
        }
    }
    entries.sort_unstable_by_key(|entry| entry.0);
    match entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(format!("the index {} occurs twice", pair[0].0)),
        None => Ok(()),
    }
}
