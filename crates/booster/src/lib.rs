//! Gradient boosted trees that train on any loss.
//!
//! [`Params`] are checked once into a [`Booster`], which fits a loss to a [`Dataset`] and returns an immutable
//! [`Model`]. [`Booster::training`] adds validation sets, metrics and callbacks.
//!
//! ```
//! use lossmith_booster::{Dataset, Params};
//! use lossmith_losses::Loss;
//! use ndarray::Array2;
//!
//! let x = Array2::from_shape_fn((200, 1), |(row, _)| row as f64);
//! let y = x.column(0).mapv(|x| if x < 100.0 { 1.0 } else { 5.0 });
//! let model = Params::default().max_depth(2).build()?.fit(&Loss::new("abs(f - y)")?, &Dataset::new(&x, &y))?;
//! assert!((model.predict(&x)?[150] - 5.0).abs() < 0.1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod adapter;
mod automatic;
mod batch;
mod cv;
mod diagnose;
mod differentiated;
mod effects;
mod history;
mod linear;
mod log_link;
mod metric;
mod model;
mod params;
mod prepared;
mod stages;
mod step;
mod text;
mod train;
mod tuning;

pub use adapter::{HessianRule, ObjectiveAdapter};
pub use cv::{CrossValidation, FoldScores, Validated};
pub use diagnose::{Diagnosis, Estimate, Flat, ScoreShape, Sweep, diagnose};
pub use differentiated::Differentiated;
pub use effects::{Band, Banding, EffectTable, Effects};
pub use history::{Curve, FitWarning, History, Settings, Stop, VariantSettings, WarningKind};
pub use linear::{Coefficient, Coefficients, Covariance};
pub use lossmith_base::threads::{thread_count, with_threads};
pub use lossmith_base::{Error, Result};
pub use lossmith_data::{
    Aligned, Cell, Classes, Codes, Column, Dataset, ExternalColumn, FeatureInfo, FeatureKind, FeatureRef,
    Features, Fold, LevelOrder, LevelType, MAX_BINS, MAX_CLASSES, NumberSource, Numbers, Partition, Roles,
    Schema, SparseColumn, SparseValues, Splitting, Storage, UnseenLevels,
};
pub use lossmith_model::{
    Branch, Effect, FORMAT_VERSION, Importance, Linear, MAX_DEPTH, MAX_LEAVES, Node, RowPredictor, Rule,
    Stages, Term, Tree, write_atomically, write_file,
};
pub use lossmith_trees::{Learner, Penalty, Slopes};
pub use metric::{Metric, Predicted, Scored};
pub use model::{Model, Predictor};
pub use params::{LearnerKind, Monotone, MultiStrategy, ParamInfo, Params, SplitRows, Step};
pub use prepared::loss_inputs;
pub use train::{Booster, Round, Training};
