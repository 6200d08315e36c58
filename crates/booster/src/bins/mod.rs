//! Feature values become small integers, once a fit. Bin 0 is always the missing value.

mod columns;
mod edges;
mod feature;
mod layout;
mod masses;
mod matrix;
#[cfg(target_arch = "x86_64")]
mod permuted;
mod singles;

pub(crate) use columns::{BinColumn, BinColumns, ColumnStore};
pub(crate) use edges::{BinPlan, plan_bins};
pub(crate) use feature::FeatureBins;
pub(crate) use layout::{LANES, Layout, Part, Tile};
pub(crate) use matrix::{BinMatrix, PartRows};
