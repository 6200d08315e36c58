//! What the caller brings: columns, features, labels and weights, and how they become a model's numbers and bins.

#[cfg(feature = "tables")]
mod align;
#[cfg(feature = "tables")]
pub mod bins;
#[cfg(feature = "tables")]
mod cell;
mod classes;
#[cfg(feature = "tables")]
mod codes;
#[cfg(feature = "tables")]
mod column;
#[cfg(feature = "tables")]
mod dataset;
#[cfg(feature = "tables")]
mod external;
#[cfg(feature = "tables")]
mod features;
#[cfg(feature = "tables")]
mod gather;
#[cfg(feature = "tables")]
mod indicator;
#[cfg(feature = "tables")]
mod labels;
#[cfg(feature = "tables")]
mod levels;
#[cfg(feature = "tables")]
mod loss_columns;
#[cfg(feature = "tables")]
mod matching;
mod offset;
#[cfg(feature = "tables")]
mod order;
mod roles;
mod schema;
#[cfg(feature = "tables")]
mod selection;
#[cfg(feature = "tables")]
mod shard;
#[cfg(feature = "tables")]
mod sparse;
#[cfg(feature = "tables")]
mod split;
#[cfg(feature = "tables")]
mod storage;
#[cfg(feature = "tables")]
mod take;
#[cfg(feature = "tables")]
mod unseen;
#[cfg(feature = "tables")]
mod weighted;

#[cfg(feature = "tables")]
pub use align::Aligned;
#[cfg(feature = "tables")]
pub use cell::Cell;
pub use classes::{Classes, MAX_CLASSES};
#[cfg(feature = "tables")]
pub use codes::Codes;
#[cfg(feature = "tables")]
pub use column::{Column, Numbers};
#[cfg(feature = "tables")]
pub use dataset::Dataset;
#[cfg(feature = "tables")]
pub use external::{ExternalColumn, NumberSource};
#[cfg(feature = "tables")]
pub use features::Features;
#[cfg(feature = "tables")]
pub use indicator::require_levels;
#[cfg(feature = "tables")]
pub use loss_columns::{group_ids, loss_column, numeric, offset_scores, shared_group_ids};
pub use offset::OffsetOutputs;
#[cfg(feature = "tables")]
pub use order::LevelOrder;
pub use roles::Roles;
pub use schema::{FeatureInfo, FeatureKind, FeatureRef, LevelType, MAX_BINS, Schema, Storage};
#[cfg(feature = "tables")]
pub use shard::{Partition, Shard};
#[cfg(feature = "tables")]
pub use sparse::{SparseColumn, SparseValues};
#[cfg(feature = "tables")]
pub use split::{Fold, Splitting};
#[cfg(feature = "tables")]
pub use unseen::UnseenLevels;
#[cfg(feature = "tables")]
pub use weighted::Weighted;
