//! Bins stored by column, which is how rows are sent down a tree.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};
use lossmith_base::memory::Slab;
use lossmith_base::threads::{Interrupt, by_piece, pieces, span_len, spans};
use rayon::prelude::*;

use super::FeatureBins;
use super::feature::STRETCH;
use super::singles::Singles;
use super::sparse_rows::SparseRows;
use crate::Aligned;

/// Sparse columns that are kept expanded: enough for a usual tree, and more if they fit in so many bytes.
const EXPANDED_COLUMNS: usize = 96;
const EXPANDED_BYTES: usize = 16 << 20;

/// One feature's bins, in one or two bytes each.
#[derive(Clone, Copy, Debug)]
pub struct BinColumn<'a> {
    /// The bins, and then at least [`BinColumn::PADDING`] bytes.
    pub bytes: &'a [u8],
    /// Whether a bin takes two bytes.
    pub wide: bool,
}

impl BinColumn<'_> {
    /// Bytes that can be read past the last row, so that kernels need no remainder loop.
    pub const PADDING: usize = 512;

    /// One row's bin.
    #[inline(always)]
    pub fn get(&self, row: usize) -> u16 {
        let at = row << u8::from(self.wide);
        let both = u16::from_le_bytes([self.bytes[at], self.bytes[at + 1]]);
        both & if self.wide { 0xFFFF } else { 0xFF }
    }

    /// A bit for each of the 64 rows from `first` whose bin is not `bin`.
    pub fn differences(&self, first: usize, bin: u16) -> u64 {
        if self.wide {
            return (0..64).fold(0, |bits, at| bits | u64::from(self.get(first + at) != bin) << at);
        }
        let bytes = &self.bytes[first..][..64];
        dispatch!(lossmith_base::simd::level(), simd => u8x64::from_slice(simd, bytes).simd_ne(bin as u8).to_bitmask())
    }
}

/// The columns of some features, in one array.
#[derive(Debug)]
pub struct ColumnStore {
    bytes: Slab<u8>,
    features: Vec<usize>,
    /// Where each feature's column starts, and then where the last one ends.
    starts: Vec<usize>,
}

impl ColumnStore {
    /// Room for so many rows of `features`, which rise.
    pub fn new(rows: usize, bins: &[FeatureBins], features: Vec<usize>) -> Self {
        let mut starts = vec![0; bins.len() + 1];
        // An odd number of cache lines, so that the columns' same rows do not compete for one place in the cache.
        features.iter().for_each(|&at| starts[at + 1] = (bins[at].bytes(rows).div_ceil(64) | 1) * 64);
        (0..bins.len()).for_each(|at| starts[at + 1] += starts[at]);
        Self { bytes: Slab::zeroed(starts[bins.len()] + BinColumn::PADDING), features, starts }
    }

    /// One of the store's columns.
    pub fn column(&self, bins: &[FeatureBins], feature: usize) -> BinColumn<'_> {
        BinColumn { bytes: &self.bytes[self.starts[feature]..], wide: bins[feature].is_wide() }
    }

    fn columns_mut(&mut self) -> (&[usize], Vec<&mut [u8]>) {
        let mut rest = &mut *self.bytes;
        let next =
            |&at: &usize| rest.split_off_mut(..self.starts[at + 1] - self.starts[at]).unwrap_or_default();
        (&self.features, self.features.iter().map(next).collect())
    }

    /// Bins the rows in `range` of `sources` into the first rows of the store.
    pub fn fill(&mut self, bins: &[FeatureBins], sources: &[Aligned], range: Range<usize>) {
        if let Some(rows) = SparseRows::find(&self.features, bins, sources) {
            return rows.fill(range, &self.starts, &mut self.bytes);
        }
        let (features, outputs) = self.columns_mut();
        fill(features, bins, sources, range, outputs);
    }
}

fn fill(
    features: &[usize],
    bins: &[FeatureBins],
    sources: &[Aligned],
    range: Range<usize>,
    mut outputs: Vec<&mut [u8]>,
) {
    let mut singles = Singles::new();
    for rows in pieces(range.clone(), STRETCH) {
        for (&at, out) in features.iter().zip(&mut outputs) {
            let out = &mut out[bins[at].bytes(rows.start - range.start)..];
            match (sources[at].sparse(), bins[at].singles()) {
                (None, Some(edges)) => {
                    // Columns and spans end on a multiple of 64 rows.
                    let out = &mut out.as_chunks_mut().0[..rows.len().div_ceil(64)];
                    edges.fill(singles.read(sources, at, rows.clone()).as_chunks().0, out);
                }
                (None, None) => bins[at].fill(&sources[at], rows.clone(), out),
                (Some(_), _) if rows.start == range.start => bins[at].fill(&sources[at], range.clone(), out),
                (Some(_), _) => {}
            }
        }
    }
}

/// All of a table's columns. Sparse ones are expanded only when a tree asks for them.
#[derive(Debug)]
pub struct BinColumns<'a> {
    rows: usize,
    bins: Vec<FeatureBins>,
    sources: Vec<Aligned<'a>>,
    dense: ColumnStore,
    expanded: Mutex<HashMap<usize, Arc<Vec<u8>>>>,
}

impl<'a> BinColumns<'a> {
    /// After an interrupt, some rows are left in the missing bin.
    pub fn new(rows: usize, bins: Vec<FeatureBins>, sources: Vec<Aligned<'a>>, interrupt: Interrupt) -> Self {
        let mut dense = ColumnStore::new(
            rows,
            &bins,
            (0..bins.len()).filter(|&at| sources[at].sparse().is_none()).collect(),
        );
        let (spans, (features, columns)) = (spans(rows), dense.columns_mut());
        let lengths = features.iter().map(|&at| bins[at].bytes(span_len(rows)));
        let outputs = by_piece(columns.into_iter().zip(lengths), spans.len());
        spans
            .into_par_iter()
            .zip(outputs)
            .filter(|_| !interrupt.is_raised())
            .for_each(|(span, outputs)| fill(features, &bins, &sources, span, outputs));
        Self { rows, bins, sources, dense, expanded: Mutex::default() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Each feature's bins.
    #[inline]
    pub fn bins(&self) -> &[FeatureBins] {
        &self.bins
    }

    /// The values that were binned.
    pub fn sources(&self) -> &[Aligned<'a>] {
        &self.sources
    }

    /// Lends `work` the columns of some features.
    pub fn with_columns<T>(&self, features: &[usize], work: impl FnOnce(&[BinColumn]) -> T) -> T {
        let expanded: Vec<_> = features.iter().map(|&feature| self.expanded(feature)).collect();
        let columns = features.iter().zip(&expanded).map(|(&feature, expanded)| match expanded {
            Some(bytes) => BinColumn { bytes, wide: self.bins[feature].is_wide() },
            None => self.dense.column(&self.bins, feature),
        });
        work(&columns.collect::<Vec<_>>())
    }

    /// The bins of a feature in every row, if it is sparse.
    fn expanded(&self, feature: usize) -> Option<Arc<Vec<u8>>> {
        self.sources[feature].sparse()?;
        let cache = || self.expanded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(expanded) = cache().get(&feature) {
            return Some(Arc::clone(expanded));
        }
        let mut bytes = vec![0; self.bins[feature].bytes(self.rows) + BinColumn::PADDING];
        self.bins[feature].fill(&self.sources[feature], 0..self.rows, &mut bytes);
        let mut cache = cache();
        if cache.len() > EXPANDED_COLUMNS && cache.len() * self.rows > EXPANDED_BYTES {
            cache.clear();
        }
        Some(Arc::clone(cache.entry(feature).or_insert(Arc::new(bytes))))
    }
}
