//! What a model does and why: SHAP values, partial dependence, leaf indices, and the trees as text.

mod dependence;
mod dump;
mod leaves;
mod quadrature;
mod shap;
mod tree_shap;

use std::ops::Range;

use rayon::prelude::*;

use crate::data::Aligned;
use crate::error::{Error, Result};
use crate::model::Term;
use crate::threads::with_threads;
use crate::tree::{Branch, Tree};

/// Rows that are explained together. Their working values for a tree of depth 6 fit the first-level cache.
const BLOCK_ROWS: usize = 128;

impl Tree {
    /// The shares of a branch's training weight that went left and right. Without any, each side has half.
    fn shares(&self, branch: &Branch) -> [f64; 2] {
        let [left, right] = [0, 1].map(|side| self.nodes()[branch.left + side].cover / 2.0);
        if left + right > 0.0 { [left / (left + right), right / (left + right)] } else { [0.5; 2] }
    }

    /// The mean value below a node. A split on a feature that `known` gives no value for is averaged over.
    fn expected(&self, at: usize, known: &impl Fn(usize) -> Option<f64>) -> f64 {
        let node = &self.nodes()[at];
        let Some(branch) = &node.branch else { return node.value };
        if let Some(value) = known(branch.feature) {
            return self.expected(branch.child(value), known);
        }
        let [left, right] = self.shares(branch);
        left * self.expected(branch.left, known) + right * self.expected(branch.left + 1, known)
    }
}

impl Term {
    /// The term's mean value, given only the features that `known` has a value for.
    fn expected(&self, known: impl Fn(usize) -> Option<f64>) -> f64 {
        match self {
            Self::Tree(tree) => tree.expected(0, &known),
            Self::Linear(linear) => linear.value(|feature| known(feature).unwrap_or(f64::NAN)),
        }
    }
}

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
        return Err(Error::Data(problem));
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
