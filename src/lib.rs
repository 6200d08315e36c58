//! Gradient boosting on any loss that you can write as a value.
//!
//! A loss is a plain function, a formula or a catalogue name. Its gradient and Hessian are derived.
//!
//! ```
//! use lossmith::{Dataset, Loss, Params, Real};
//! use lossmith::ndarray::Array2;
//!
//! fn pseudo_huber<T: Real>(f: T, y: T) -> T {
//!     let r = f - y;
//!     (r * r + 1.0).sqrt() - 1.0
//! }
//!
//! let x = Array2::from_shape_fn((200, 1), |(row, _)| row as f64);
//! let y = x.column(0).mapv(|x| if x < 100.0 { 1.0 } else { 5.0 });
//! let model = Params::default().build()?.fit(&Loss::from_fn(pseudo_huber)?, &Dataset::new(&x, &y))?;
//! assert!((model.predict(&x)?[150] - 5.0).abs() < 0.1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every error of these crates converts to [`Error`]. The features `files`, `parquet`, `export` and `report` are on by
//! default; without them the crate still trains, predicts and explains. `files` reads tables as the command line does.
//! The feature `linfa` adds estimators for that library.

#![forbid(unsafe_code)]

#[cfg(feature = "files")]
pub mod files;
#[cfg(feature = "linfa")]
pub mod linfa;
pub mod synthetic;

// Losses.
pub use lossmith_autodiff::{Expr, Real};
pub use lossmith_losses::{Context, Loss, LossError, OneOrMany, Rows};

// Tables.
pub use lossmith_booster::{
    Cell, Classes, Codes, Column, Dataset, ExternalColumn, FeatureInfo, FeatureKind, FeatureRef, Features,
    LevelOrder, LevelType, MAX_CLASSES, NumberSource, Numbers, Partition, Roles, Schema, SparseColumn,
    SparseValues, Storage, UnseenLevels,
};

// Settings.
pub use lossmith_booster::{
    LearnerKind, MAX_BINS, MAX_DEPTH, MAX_LEAVES, Monotone, MultiStrategy, ParamInfo, Params, SplitRows, Step,
};

// Training, and what it records.
pub use lossmith_booster::{
    Booster, Curve, Error, FitWarning, History, Result, Round, Settings, Stop, Training, VariantSettings,
    WarningKind,
};

// Metrics and cross-validation.
pub use lossmith_booster::{CrossValidation, Fold, FoldScores, Metric, Scored, Splitting, Validated};

// Models.
pub use lossmith_booster::{
    Branch, Effect, FORMAT_VERSION, Importance, Linear, Model, Node, Predictor, RowPredictor, Rule, Stages,
    Term, Tree,
};

// A model as tables, or as coefficients.
pub use lossmith_booster::{Band, Banding, Coefficient, Coefficients, Covariance, EffectTable, Effects};

// What a loss does on some labels.
pub use lossmith_booster::{Diagnosis, Estimate, Flat, ScoreShape, Sweep, diagnose};

// A learner of your own, and a loss's derivatives for other libraries.
pub use lossmith_booster::{
    Aligned, Differentiated, HessianRule, Learner, ObjectiveAdapter, Penalty, Slopes,
};

#[cfg(feature = "report")]
pub use {lossmith_report as report, lossmith_report::Report};

#[cfg(feature = "export")]
pub use lossmith_export as export;

#[cfg(feature = "files")]
pub use lossmith_io as io;

pub use {
    lossmith_autodiff as autodiff, lossmith_check as check, lossmith_losses as losses,
    lossmith_objective as objective, ndarray,
};
