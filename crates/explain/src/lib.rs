//! What a model does and why: SHAP values, partial dependence, leaf indices, and the trees as text.

#![forbid(unsafe_code)]

mod dependence;
mod dump;
mod leaves;
mod mean;
mod quadrature;
mod shap;
mod tree_shap;

use std::ops::Range;

pub use dependence::partial_dependence;
pub use dump::dump;
pub use leaves::leaf_indices;
use lossmith_base::threads::with_threads;
use lossmith_base::{Error, Result};
use lossmith_data::Aligned;
use lossmith_model::{Term, Tree};
use rayon::prelude::*;
pub use shap::shap_values;

/// Rows that are explained together. Their working values for a tree of depth 6 fit the first-level cache.
const BLOCK_ROWS: usize = 128;

/// The values of a block of rows, feature by feature.
struct Block {
    rows: Range<usize>,
    /// Empty for a feature that no term reads.
    columns: Vec<Vec<f64>>,
}

/// Makes a table of `width` values a row, which `fill` writes block by block. Each thread has its own `Scratch`.
fn fill_blocks<T: Clone + Default + Send, Scratch: Default>(
    terms: &[Term],
    features: &[Aligned],
    (rows, width): (usize, usize),
    threads: usize,
    fill: impl Fn(&mut Scratch, &Block, &mut [T]) + Sync,
) -> Result<Vec<T>> {
    let mut table = Vec::new();
    if table.try_reserve_exact(rows.saturating_mul(width)).is_err() {
        let problem =
            format!("{rows} rows of {width} values do not fit in memory; pass fewer rows at a time");
        return Err(Error::TooLarge(problem));
    }
    table.resize(rows * width, T::default());

    let mut used = vec![terms.iter().any(|term| term.as_tree().is_none()); features.len()];
    for branch in terms.iter().filter_map(Term::as_tree).flat_map(Tree::branches) {
        used[branch.feature] = true;
    }
    let block_rows = rows.div_ceil(threads).clamp(1, BLOCK_ROWS);
    let start = || (Scratch::default(), Block { rows: 0..0, columns: vec![Vec::new(); features.len()] });
    let fill_one = |(scratch, block): &mut (Scratch, Block), (at, out): (usize, &mut [T])| {
        block.rows = at * block_rows..rows.min((at + 1) * block_rows);
        for feature in (0..features.len()).filter(|&feature| used[feature]) {
            block.columns[feature].resize(block.rows.len(), 0.0);
            features[feature].read(block.rows.clone(), &mut block.columns[feature]);
        }
        fill(scratch, block, out);
    };
    let len = block_rows * width.max(1);
    if threads > 1 {
        with_threads(threads, || {
            table.par_chunks_mut(len).enumerate().for_each_init(start, fill_one);
            Ok(())
        })?;
    } else {
        let mut state = start();
        table.chunks_mut(len).enumerate().for_each(|piece| fill_one(&mut state, piece));
    }
    Ok(table)
}
