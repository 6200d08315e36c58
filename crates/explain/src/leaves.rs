//! The leaf that each row reaches in each tree.

use lossmith_base::{Error, Result};
use lossmith_data::Features;
use lossmith_model::{Predictor, Term, Tree};
use ndarray::Array2;

use crate::{Block, fill_blocks};

/// For each row and each of the model's terms, the position among [`Tree::nodes`] of the leaf that the row
/// reaches. [`dump`](crate::dump()) numbers nodes the same way.
pub fn leaf_indices(predictor: &Predictor, features: &Features) -> Result<Array2<u32>> {
    let terms = predictor.terms();
    let trees: Option<Vec<&Tree>> = terms.iter().map(Term::as_tree).collect();
    let trees =
        trees.ok_or_else(|| Error::Data("the model has linear terms, which have no leaves".into()))?;
    let columns = predictor.model().schema().align(features)?;
    let shape = (features.rows(), trees.len());
    let find = |(): &mut (), block: &Block, out: &mut [u32]| {
        for (at, tree) in trees.iter().enumerate() {
            for (row, leaves) in out.chunks_mut(trees.len()).enumerate() {
                leaves[at] = tree.leaf(|feature| block.columns[feature][row]) as u32;
            }
        }
    };
    let leaves = fill_blocks(terms, &columns, shape, predictor.threads(8 * shape.0 * shape.1), find)?;
    Ok(Array2::from_shape_vec(shape, leaves).expect("every row is filled"))
}
