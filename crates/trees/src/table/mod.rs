//! A training table, binned: where its features are cut, and how its bins lie in memory.

mod dense;
mod distinct;
mod edges;
mod layout;
mod matrix;

use dense::DenseRows;
pub(crate) use dense::LOOKAHEAD;
use edges::{BinPlan, plan_bins};
pub(crate) use layout::{FeatureSlot, LANES, Layout, Part, Tile};
pub use matrix::BinMatrix;
pub(crate) use matrix::PartRows;
