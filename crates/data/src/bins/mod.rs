//! Feature values as small integers. Bin 0 is always the missing value.

mod columns;
mod feature;
#[cfg(target_arch = "x86_64")]
mod permuted;
mod search;
mod singles;
mod sparse_rows;

pub use columns::{BinColumn, BinColumns, ColumnStore};
pub use feature::{FeatureBins, last_alike};
