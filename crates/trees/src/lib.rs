//! Grows decision trees from histograms. It knows gradients, and nothing of the losses that they come from.
//!
//! A [`BinMatrix`] is a table, binned once. A [`TreeLearner`] fits a tree on it to each round's [`Slopes`].

mod categorical;
mod channels;
mod constraints;
mod entries;
mod expand;
mod grow;
mod histogram;
mod learner;
mod pack;
mod penalty;
mod rare_levels;
mod sample;
mod scan;
mod search;
mod settings;
mod split;
mod symmetric;
mod table;
mod temper;
mod tree_learner;
mod tuning;

pub use channels::MOST_CHANNELS;
pub use constraints::Constraints;
pub use learner::{LeafSums, Learner, Leaves, Slopes, WAYS};
pub use penalty::{Penalty, Pruning, Regularisation, RowPenalty};
pub use settings::{BinSettings, TreeSettings};
pub use table::BinMatrix;
pub use tree_learner::{TreeLearner, sum_by_leaf};
