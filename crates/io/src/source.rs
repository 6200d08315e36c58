//! What the reader needs from a format.

use crate::Sparse;
use crate::builder::{ColumnBuilder, Context, Piece};
use crate::error::Result;
use crate::table::Places;

/// Consecutive rows, with one piece for each column that is read.
#[derive(Default)]
pub(crate) struct Chunk {
    pub places: Places,
    pub pieces: Vec<Piece>,
    pub sparse: Option<Sparse>,
    pub n_empty_rows: usize,
    pub n_kept_empty_rows: usize,
}

pub(crate) trait Source: Send {
    /// Parses the next few chunks in parallel. There are none at the end of the file.
    fn next_chunks(&mut self, columns: &[ColumnBuilder], context: &Context) -> Result<Vec<Chunk>>;
}

/// A file whose header has been read.
pub(crate) struct Opened {
    pub source: Box<dyn Source>,
    pub columns: Vec<ColumnBuilder>,
    pub context: Context,
    pub is_sparse: bool,
    pub notes: Vec<String>,
}
