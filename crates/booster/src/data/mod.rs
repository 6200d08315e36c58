//! What the caller brings: columns, features, labels and weights.

mod classes;
mod column;
mod dataset;
mod features;
mod prepare;
mod schema;

pub use classes::{Classes, MAX_CLASSES};
pub use column::{Column, Numbers};
pub use dataset::{Dataset, Roles};
pub use features::{FeatureKind, Features};
pub(crate) use prepare::{Place, Prepared, Weighted, loss_column, numeric, offset_scores};
pub use schema::{Aligned, FeatureInfo, Schema};
