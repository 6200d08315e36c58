//! The leaf that each row reaches in each tree.

use ndarray::Array2;

use super::{Block, fill_blocks};
use crate::data::Features;
use crate::error::{Error, Result};
use crate::model::{Model, Predictor, Term};
use crate::tree::Tree;

impl Model {
    /// See [`Predictor::leaf_indices`].
    pub fn leaf_indices<'f>(&self, features: impl Into<Features<'f>>) -> Result<Array2<u32>> {
        self.predictor().leaf_indices(&features.into())
    }
}

impl Predictor<'_> {
    /// For each row and each of [`Model::terms`], the position among [`Tree::nodes`] of the leaf that the row
    /// reaches. [`Model::dump`] numbers nodes the same way.
    pub fn leaf_indices(&self, features: &Features) -> Result<Array2<u32>> {
        let terms = &self.model.terms()[..self.rounds * self.model.outputs()];
        let trees: Option<Vec<&Tree>> = terms.iter().map(Term::as_tree).collect();
        let trees =
            trees.ok_or_else(|| Error::Data("the model has linear terms, which have no leaves".into()))?;
        let columns = self.model.schema().align(features)?;
        let shape = (features.rows(), trees.len());
        let find = |(): &mut (), block: &Block, out: &mut [u32]| {
            for (at, tree) in trees.iter().enumerate() {
                for (row, leaves) in out.chunks_mut(trees.len()).enumerate() {
                    leaves[at] = tree.leaf(|feature| block.columns[feature][row]) as u32;
                }
            }
        };
        let leaves = fill_blocks(terms, &columns, shape, self.threads(8 * shape.0 * shape.1), find)?;
        Ok(Array2::from_shape_vec(shape, leaves).expect("every row is filled"))
    }
}
