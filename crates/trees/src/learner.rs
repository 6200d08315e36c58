//! What boosting asks of a base learner.

use bytemuck::{Pod, Zeroable};
use lossmith_base::Result;
use lossmith_data::{Aligned, Schema, Shard};
use lossmith_model::Term;

use crate::{Penalty, Regularisation};

/// Fits one term of the model to one output's gradients.
///
/// The booster does the rest: it searches the term's length on the true loss, shrinks it by the learning rate,
/// and adds it to the model. Outputs may be fitted on several threads at once.
pub trait Learner: Sync {
    /// The term `t` that makes `Σ weight·(gradient·t + curvature·t²/2)` small, times [`Slopes::step_unit`].
    fn fit(&self, slopes: &Slopes) -> Result<Term>;

    /// As `fit`. The built-in tree learner also says where it sent each row, so that leaves are searched singly.
    #[doc(hidden)]
    fn fit_with_leaves(&self, slopes: &Slopes, _leaves: &mut Leaves) -> Result<Term> {
        self.fit(slopes)
    }
}

/// One output's gradients in one round. They are scaled to be near 1, whatever the loss's own units.
#[derive(Clone, Copy, Debug)]
pub struct Slopes<'a> {
    /// The round, from 0.
    pub round: usize,
    /// Which raw score the term is for.
    pub output: usize,
    /// The features' names and kinds.
    pub schema: &'a Schema,
    /// The features' values.
    pub features: &'a [Aligned<'a>],
    /// Each row's gradient, not multiplied by its weight.
    pub gradient: &'a [f32],
    /// Each row's curvature, not multiplied by its weight. Under the `auto` step it is never negative.
    pub curvature: &'a [f32],
    /// For a tree that several outputs share, the direction of each row's gradient: an array for each of at most
    /// [`MOST_CHANNELS`](crate::MOST_CHANNELS) channels, whose squares add up to 1. `gradient` is then its length.
    /// Only the built-in learner gets any.
    #[doc(hidden)]
    pub channels: &'a [f32],
    /// The number of those channels, or 0.
    #[doc(hidden)]
    pub channel_count: usize,
    /// Each row's weight in this round.
    pub weights: Option<&'a [f64]>,
    /// The regularisation, in the units of `gradient` and `curvature`.
    pub penalty: Penalty,
    /// The change of the raw score for which a gradient over a curvature of 1 stands.
    pub step_unit: f64,
    /// The penalty, with the rules by which a tree adapts it to each node.
    pub regularisation: Regularisation,
    /// The weights before rows were sampled for this round.
    pub table_weights: Option<&'a [f64]>,
    /// What a gradient of 1 is in the loss's own units.
    pub gradient_unit: f64,
    /// The weighted sum of the gradients' sizes, over all workers.
    pub gradient_magnitude: f64,
    /// The same of the curvatures.
    pub curvature_magnitude: f64,
    /// Where these rows lie among those of all workers.
    pub shard: &'a Shard,
    /// Whether the learner should use several threads itself.
    pub parallel: bool,
}

impl Slopes<'_> {
    /// The penalised Newton step of a leaf, in units of the raw score.
    #[doc(hidden)]
    pub fn step(&self, leaf: &LeafSums) -> f64 {
        self.regularisation.of_leaf(leaf.curvature / leaf.rows).step(leaf.gradient, leaf.curvature)
            * self.step_unit
    }
}

/// The leaf of each training row, and each leaf's sums. Empty where the learner did not say.
#[derive(Clone, Debug, Default)]
pub struct Leaves {
    /// Each row's leaf, by its number.
    pub of_rows: Vec<u16>,
    /// The same for every row of the binned table, where the fit has only some of them.
    pub of_matrix: Vec<u16>,
    /// Each leaf's sums.
    pub sums: Vec<LeafSums>,
}

/// The sums that rows take turns to add to, so that neighbours in one leaf do not wait for each other.
pub const WAYS: usize = 4;

/// Weighted sums over one leaf's rows, as one vector.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct LeafSums {
    /// Of the gradients.
    pub gradient: f64,
    /// Of the curvatures.
    pub curvature: f64,
    /// Of 1.
    pub weight: f64,
    /// The number of rows that have weight.
    pub rows: f64,
}

impl LeafSums {
    /// The sums over the rows of both.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        let (gradient, curvature) = (self.gradient + other.gradient, self.curvature + other.curvature);
        Self { gradient, curvature, weight: self.weight + other.weight, rows: self.rows + other.rows }
    }
}
