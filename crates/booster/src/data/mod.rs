//! What the caller brings: columns, features, labels and weights.

mod align;
mod classes;
mod codes;
mod column;
mod dataset;
mod features;
pub(crate) mod indicator;
mod levels;
mod loss_inputs;
mod matching;
mod order;
mod place;
mod prepare;
mod schema;
mod selection;
mod storage;
mod unseen;

pub use align::Aligned;
pub use classes::{Classes, MAX_CLASSES};
pub use codes::Codes;
pub use column::{Column, Numbers};
pub use dataset::{Dataset, Roles};
pub use features::{FeatureKind, Features};
pub use order::LevelOrder;
pub use place::Partition;
pub(crate) use place::Place;
pub(crate) use prepare::{Prepared, Weighted, group_ids, loss_column, numeric, offset_scores};
pub use schema::{FeatureInfo, Schema};
pub use storage::{LevelType, Storage};
pub use unseen::UnseenLevels;
