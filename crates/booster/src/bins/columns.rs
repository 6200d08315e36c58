//! Bins stored by column, which is how rows are sent down a tree.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::data::Aligned;
use crate::threads::{by_piece, pieces, span_len, spans};

/// Rows that are binned at a time: few enough for a row-major table's lines to stay cached between features.
const STRETCH: usize = 256;
/// Bytes of sparse columns that are kept expanded.
const EXPANDED_BYTES: usize = 256 << 20;

/// How one feature's values map to bins.
#[derive(Clone, Debug)]
pub(crate) struct FeatureBins {
    /// The edges, filled up with infinity to a power of two. Empty for categories, whose bin is their level plus one.
    table: Vec<f64>,
    count: usize,
}

impl FeatureBins {
    pub fn from_edges(mut edges: Vec<f64>) -> Self {
        let count = edges.len() + 2;
        edges.resize((edges.len() + 1).next_power_of_two(), f64::INFINITY);
        Self { table: edges, count }
    }

    pub fn levels(levels: usize) -> Self {
        Self { table: Vec::new(), count: levels + 1 }
    }

    /// The number of bins, the missing one included.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn is_categorical(&self) -> bool {
        self.table.is_empty()
    }

    /// Whether a bin takes two bytes.
    pub fn is_wide(&self) -> bool {
        self.count > 256
    }

    /// The greatest value in a numeric bin.
    pub fn upper_edge(&self, bin: u16) -> f64 {
        self.table[usize::from(bin) - 1]
    }

    pub fn bin(&self, value: f64) -> u16 {
        self.bins([value])[0]
    }

    /// Several searches in step, so that each one's loads hide the others' latency.
    #[inline(always)]
    fn bins<const N: usize>(&self, values: [f64; N]) -> [u16; N] {
        let mut below = [0usize; N];
        if let Some(mask) = self.table.len().checked_sub(1) {
            let mut step = self.table.len() / 2;
            while step > 0 {
                for (below, value) in below.iter_mut().zip(values) {
                    let edge = self.table[(*below + step - 1) & mask];
                    *below = std::hint::select_unpredictable(edge < value, *below + step, *below);
                }
                step /= 2;
            }
        } else {
            below = values.map(|level| (level as usize).min(self.count.saturating_sub(2)));
        }
        let present = self.count > 1;
        std::array::from_fn(|at| (below[at] as u16 + 1) * u16::from(present & !values[at].is_nan()))
    }

    /// Bins the rows in `range` into `out`. Every bin written is below [`FeatureBins::count`].
    pub fn fill(&self, column: &Aligned, range: Range<usize>, out: &mut [u8]) {
        let (mut values, mut bins) = ([0.0; STRETCH], [0u16; STRETCH]);
        for (range, out) in pieces(range, STRETCH).zip(out.chunks_mut(STRETCH << u8::from(self.is_wide()))) {
            let len = range.len();
            column.read(range, &mut values[..len]);
            let groups = values[..len.next_multiple_of(8)].as_chunks::<8>().0;
            for (bins, values) in bins.as_chunks_mut::<8>().0.iter_mut().zip(groups) {
                *bins = self.bins(*values);
            }
            if self.is_wide() {
                out.as_chunks_mut()
                    .0
                    .iter_mut()
                    .zip(&bins[..len])
                    .for_each(|(out, bin)| *out = bin.to_le_bytes());
            } else {
                out.iter_mut().zip(&bins[..len]).for_each(|(out, &bin)| *out = bin as u8);
            }
        }
    }

    /// The bytes that `rows` bins take, with room for vector loads to run past the end.
    pub fn padded_len(&self, rows: usize) -> usize {
        (rows << u8::from(self.is_wide())) + BinColumn::PADDING
    }
}

/// One feature's bins, in one or two bytes each.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BinColumn<'a> {
    pub bytes: &'a [u8],
    pub wide: bool,
}

impl BinColumn<'_> {
    pub const PADDING: usize = 256;

    #[inline(always)]
    pub fn get(&self, row: usize) -> u16 {
        let at = row << u8::from(self.wide);
        let both = u16::from_le_bytes([self.bytes[at], self.bytes[at + 1]]);
        both & if self.wide { 0xFFFF } else { 0xFF }
    }
}

/// All of a table's columns. Sparse ones are expanded only when a tree asks for them.
pub(crate) struct BinColumns<'a> {
    pub rows: usize,
    pub bins: Vec<FeatureBins>,
    pub sources: Vec<Aligned<'a>>,
    stored: Vec<Option<Arc<Vec<u8>>>>,
    expanded: Mutex<HashMap<usize, Arc<Vec<u8>>>>,
}

impl<'a> BinColumns<'a> {
    pub fn new(rows: usize, bins: Vec<FeatureBins>, sources: Vec<Aligned<'a>>) -> Self {
        let dense: Vec<usize> = (0..bins.len()).filter(|&at| sources[at].sparse().is_none()).collect();
        let mut buffers: Vec<Vec<u8>> = dense.iter().map(|&at| vec![0; bins[at].padded_len(rows)]).collect();
        let spans = spans(rows);
        let lengths = dense.iter().map(|&at| span_len(rows) << u8::from(bins[at].is_wide()));
        let outputs = by_piece(buffers.iter_mut().map(Vec::as_mut_slice).zip(lengths), spans.len());
        spans.into_par_iter().zip(outputs).for_each(|(span, mut outputs)| {
            for range in pieces(span.clone(), STRETCH) {
                for (&at, out) in dense.iter().zip(&mut outputs) {
                    let skip = (range.start - span.start) << u8::from(bins[at].is_wide());
                    bins[at].fill(&sources[at], range.clone(), &mut out[skip..]);
                }
            }
        });
        let mut stored = vec![None; bins.len()];
        dense.into_iter().zip(buffers).for_each(|(at, buffer)| stored[at] = Some(Arc::new(buffer)));
        Self { rows, bins, sources, stored, expanded: Mutex::default() }
    }

    /// Lends `work` the columns of some features.
    pub fn with_columns<T>(&self, features: &[usize], work: impl FnOnce(&[BinColumn]) -> T) -> T {
        let held: Vec<_> =
            features.iter().map(|&feature| (self.bytes(feature), self.bins[feature].is_wide())).collect();
        work(&held.iter().map(|(bytes, wide)| BinColumn { bytes, wide: *wide }).collect::<Vec<_>>())
    }

    /// The bytes of one feature's column.
    pub fn bytes(&self, feature: usize) -> Arc<Vec<u8>> {
        if let Some(stored) = &self.stored[feature] {
            return Arc::clone(stored);
        }
        let cache = || self.expanded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(expanded) = cache().get(&feature) {
            return Arc::clone(expanded);
        }
        let expanded = Arc::new(self.expand(feature));
        let mut cache = cache();
        if cache.len() * self.rows > EXPANDED_BYTES {
            cache.clear();
        }
        cache.insert(feature, Arc::clone(&expanded));
        expanded
    }

    /// A sparse feature's bins in every row.
    fn expand(&self, feature: usize) -> Vec<u8> {
        let bins = &self.bins[feature];
        let width = 1 + usize::from(bins.is_wide());
        let mut bytes = bins.bin(0.0).to_le_bytes()[..width].repeat(self.rows + BinColumn::PADDING);
        let (rows, values) = self.sources[feature].sparse().unwrap_or_default();
        for (&row, &value) in rows.iter().zip(values) {
            bytes[row as usize * width..][..width].copy_from_slice(&bins.bin(value).to_le_bytes()[..width]);
        }
        bytes
    }
}
