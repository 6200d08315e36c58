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

mod adapter;
mod batch;
mod bins;
mod cluster;
mod crew;
mod cv;
mod data;
mod diagnose;
mod differentiated;
mod error;
mod explain;
mod learner;
mod linear;
mod memory;
mod metric;
mod model;
mod other_names;
mod params;
mod random;
mod simd;
mod step;
mod text;
mod threads;
mod train;
mod tree;
mod tuning;

pub use adapter::{Guide, HessianRule};
pub use cv::{CrossValidation, Fold, FoldScores, Splitting, Validated};
pub use data::{
    Aligned, Classes, Codes, Column, Dataset, FeatureInfo, FeatureKind, Features, LevelOrder, MAX_CLASSES,
    Numbers, Partition, Roles, Schema, UnseenLevels,
};
pub use data::{LevelType, Storage};
pub use diagnose::{Diagnosis, Estimate, Flat, ScoreShape, Sweep, diagnose};
pub use differentiated::Differentiated;
pub use error::{Error, Result};
pub use learner::{Learner, Slopes};
pub use linear::{Effect, Linear};
pub use metric::{Metric, Predicted, Scored};
pub use model::{
    Curve, FORMAT_VERSION, FitWarning, History, Importance, Model, Predictor, RowPredictor, Stages, Stop,
    Term, WarningKind, write_atomically, write_file,
};
pub use params::{
    FeatureRef, LearnerKind, MAX_BINS, MAX_DEPTH, MAX_LEAVES, Monotone, ParamInfo, Params, SplitRows, Step,
};
pub use threads::{thread_count, with_threads};
pub use train::{Booster, Round, Training};
pub use tree::{Branch, Node, Penalty, Rule, Tree};
