//! Bins a sparse matrix from its rows, so that prediction never turns it into columns.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::FeatureBins;
use crate::sparse::CompressedRows;
use crate::{Aligned, SparseValues};

/// Some features that are the columns of one matrix at their own positions, and have one-byte bins.
pub(super) struct SparseRows<'s> {
    matrix: &'s CompressedRows<'s>,
    bins: &'s [FeatureBins],
    features: &'s [usize],
}

/// A listed value of one of the features.
#[derive(Clone, Copy, Default)]
struct Entry {
    row: u32,
    /// Its position in the matrix's lists.
    at: usize,
}

impl<'s> SparseRows<'s> {
    /// `None` if the features are not such.
    pub fn find(features: &'s [usize], bins: &'s [FeatureBins], sources: &'s [Aligned]) -> Option<Self> {
        let (matrix, _) = sources[*features.first()?].in_sparse_rows()?;
        let fits = |&at: &usize| {
            !bins[at].is_wide()
                && sources[at]
                    .in_sparse_rows()
                    .is_some_and(|(own, index)| std::ptr::eq(own, matrix) && index == at)
        };
        (matrix.width <= bins.len() && features.iter().all(fits)).then_some(Self { matrix, bins, features })
    }

    /// Bins the rows in `range`. Column `i` is `bytes[starts[i]..starts[i + 1]]`, and empty unless it is a feature.
    pub fn fill(&self, range: Range<usize>, starts: &[usize], bytes: &mut [u8]) {
        let level = lossmith_base::simd::level();
        match self.matrix.values {
            SparseValues::F32(values) => {
                dispatch!(level, simd => self.fill_from(simd, values, range, starts, bytes))
            }
            SparseValues::F64(values) => {
                dispatch!(level, simd => self.fill_from(simd, values, range, starts, bytes))
            }
        }
    }

    #[inline(always)]
    fn fill_from<S: Simd, T: Copy + Into<f64>>(
        &self,
        simd: S,
        values: &[T],
        range: Range<usize>,
        starts: &[usize],
        bytes: &mut [u8],
    ) {
        for &feature in self.features {
            bytes[starts[feature]..][..range.len()].fill(self.bins[feature].narrow_bin(simd, 0.0));
        }
        for Entry { row, at } in self.entries(range, starts) {
            let feature = self.matrix.indices[at] as usize;
            bytes[starts[feature] + row as usize] = self.bins[feature].narrow_bin(simd, values[at].into());
        }
    }

    /// They are picked out without a branch, since the processor cannot guess which columns a model reads.
    fn entries(&self, range: Range<usize>, starts: &[usize]) -> Vec<Entry> {
        let (mut entries, mut count) = (vec![Entry::default(); self.matrix.entries(range.clone()).len()], 0);
        for (row, number) in range.zip(0..) {
            let listed = self.matrix.entries(row..row + 1);
            for (&column, at) in self.matrix.indices[listed.clone()].iter().zip(listed) {
                entries[count] = Entry { row: number, at };
                count += usize::from(starts[column as usize + 1] > starts[column as usize]);
            }
        }
        entries.truncate(count);
        entries
    }
}
