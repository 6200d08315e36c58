//! What the caller brings: columns, features, labels and weights, and how they become a model's numbers and bins.

mod align;
pub mod bins;
mod classes;
mod codes;
mod column;
mod dataset;
mod features;
mod gather;
mod indicator;
mod levels;
mod loss_columns;
mod matching;
mod order;
mod schema;
mod selection;
mod shard;
mod split;
mod storage;
mod unseen;
mod weighted;

pub use align::Aligned;
pub use classes::{Classes, MAX_CLASSES};
pub use codes::Codes;
pub use column::{Column, Numbers};
pub use dataset::{Dataset, Roles};
pub use features::{FeatureKind, Features};
pub use indicator::require_levels;
pub use loss_columns::{group_ids, loss_column, numeric, offset_scores};
pub use order::LevelOrder;
pub use schema::{FeatureInfo, FeatureRef, MAX_BINS, Schema};
pub use shard::{Partition, Shard};
pub use split::{Fold, Splitting};
pub use storage::{LevelType, Storage};
pub use unseen::UnseenLevels;
pub use weighted::Weighted;
