//! A libsvm file's indices as features. Some programs count them from 0 and others from 1, and the file does not say.

use std::collections::{BTreeSet, HashMap};

use super::convert::Named;
use crate::io::{ReadOptions, Sparse};
use crate::{FeatureKind, Features};

/// The columns in which the reader gives a libsvm file's labels, queries and weights.
pub const LABEL: &str = "label";
pub const GROUP: &str = "group";
pub const WEIGHT: &str = "weight";

/// Beyond this width, as with hashed features, an index that never occurs is no feature.
const MAX_FULL_WIDTH: usize = 1 << 16;

const ZERO_AGAINST_OPTION: &str =
    "the file has the index 0, so it does not count from 1 as --index-base says";

/// The index of a training file's first feature: as in scikit-learn, 1 unless 0 occurs. A very wide file may lack
/// any one index, so its lack of 0 says nothing.
pub fn training_base(sparse: &Sparse, options: &ReadOptions) -> Result<Option<u32>, String> {
    match (options.index_base, sparse.indices.contains(&0)) {
        (Some(1), true) => Err(ZERO_AGAINST_OPTION.into()),
        (Some(base), _) => Ok(Some(base)),
        (None, has_zero) if has_zero || options.drop.contains(&Sparse::name(0)) => Ok(Some(0)),
        (None, _) => Ok((sparse.n_columns <= MAX_FULL_WIDTH).then_some(1)),
    }
}

/// The indices of a training table that become features.
pub fn training_indices(sparse: &Sparse, base: Option<u32>) -> Vec<u32> {
    if sparse.n_columns <= MAX_FULL_WIDTH {
        return (base.unwrap_or(0)..sparse.n_columns as u32).collect();
    }
    sparse.indices.iter().copied().collect::<BTreeSet<u32>>().into_iter().collect()
}

/// How a model numbers its features.
pub struct Numbering {
    pub base: u32,
    pub features: usize,
    /// An array has no way of counting that a file would be likely to share.
    pub is_array: bool,
    /// An array whose first column is of no use was most likely loaded with a file's own indices, and without 0.
    pub uses_first: bool,
}

impl Numbering {
    /// Gives these rows the model's indices. `base` is the file's, as far as it is known, and is kept up to date.
    pub fn renumber(&self, sparse: &mut Sparse, base: &mut Option<u32>) -> Result<(), String> {
        let from = self.base_of(sparse, base)?;
        if from != self.base && !sparse.indices.is_empty() {
            sparse.indices.iter_mut().for_each(|index| *index = *index + self.base - from);
            sparse.n_columns = sparse.n_columns + self.base as usize - from as usize;
        }
        if self.is_array && sparse.n_columns > self.features {
            let (last, width) = (sparse.n_columns - 1 + from as usize, self.features);
            return Err(format!(
                "the file has the index {last}, but the model was trained on an array of {width} columns, counted from {from}"
            ));
        }
        Ok(())
    }

    fn base_of(&self, sparse: &Sparse, base: &mut Option<u32>) -> Result<u32, String> {
        let (has_zero, width) = (sparse.indices.contains(&0), self.features);
        match (*base, has_zero) {
            (Some(1), true) => Err(ZERO_AGAINST_OPTION.into()),
            (Some(base), _) => Ok(base),
            (None, true) if self.base == 0 => Ok(*base.insert(0)),
            (None, true) => Err("the file has the index 0, but the training file counted from 1. Pass --index-base 0 \
                 if this one counts from 0, or --drop f0 if that is only a feature that training never saw"
                .into()),
            (None, false) if self.base == 0 && sparse.n_columns == width + 1 => Err(format!(
                "the file has the index {width} and never 0, but the model has {width} features, counted from 0. Say \
                 which index the file counts from, with --index-base 1 or --index-base 0"
            )),
            (None, false) if self.is_array && self.uses_first && (1..=width).contains(&sparse.n_columns) => Err(
                "the index 0 does not occur, so the file may count its features from 1 or from 0; pass --index-base 1 \
                 or --index-base 0"
                    .into(),
            ),
            (None, false) => Ok(self.base),
        }
    }
}

/// The columns with these indices. One that the table never mentions is all zeros.
pub fn columns(sparse: Sparse, wanted: &[u32]) -> crate::Result<Vec<Named>> {
    // All other entries go to one spare column at the end.
    let positions: HashMap<u32, usize> = wanted.iter().copied().zip(0..).collect();
    let position = |index| positions.get(&index).copied().unwrap_or(wanted.len());
    let indices: Vec<usize> = sparse.indices.into_iter().map(position).collect();
    let matrix = Features::from_csr(wanted.len() + 1, &sparse.row_starts, &indices, &sparse.values)?;
    let name = |(column, &index)| Named {
        name: Sparse::name(index as usize),
        kind: FeatureKind::Number,
        column,
        order: None,
    };
    Ok(matrix.into_columns().into_iter().zip(wanted).map(name).collect())
}
