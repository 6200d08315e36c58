//! A trained lossmith model: what it holds, its file, and prediction. Nothing here trains.
//!
//! ```
//! use lossmith_model::{Model, Result};
//!
//! fn price(file: &[u8], area: f64, age: f64) -> Result<f64> {
//!     let model = Model::from_bytes(file)?;
//!     Ok(model.row_predictor().predict(&[area, age])?[0])
//! }
//! ```
//!
//! That much needs no feature. All three features are on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `json` | The JSON form of the file |
//! | `save` | `Model::save` |
//! | `tables` | Prediction of whole tables, on several threads |

pub mod any_float;
mod calibration;
mod check;
mod classes;
#[cfg(feature = "tables")]
mod compiled;
mod file;
mod flat;
#[cfg(feature = "tables")]
mod interval;
mod linear;
mod model;
#[cfg(feature = "tables")]
mod packs;
#[cfg(feature = "tables")]
mod predict;
#[cfg(feature = "tables")]
mod probabilities;
#[cfg(feature = "tables")]
mod round;
#[cfg(feature = "tables")]
pub mod route;
mod row;
#[cfg(feature = "json")]
mod serialize;
#[cfg(feature = "tables")]
mod sliced;
mod term;
mod tree;
pub mod unlinked;

pub use calibration::{Calibration, Knot, Ties};
pub use classes::{is_positive, likeliest};
#[cfg(feature = "save")]
pub use file::save::{write_atomically, write_file};
pub use file::{FORMAT_VERSION, Opaque};
pub use linear::{Effect, Linear};
pub use lossmith_base::{Error, Result};
pub use lossmith_data::{
    Classes, FeatureInfo, FeatureKind, LevelType, OffsetOutputs, Roles, Schema, Storage,
};
pub use model::{AsModel, Bounds, Importance, Model, Stored, clamp, link_of};
pub use row::RowPredictor;
pub use term::Term;
pub use tree::{Branch, MAX_DEPTH, MAX_LEAVES, Node, Rule, Tree};
#[cfg(feature = "tables")]
pub use {
    compiled::Compiled,
    interval::Distributions,
    lossmith_data::{Column, Features},
    predict::{Predictor, Stages},
    round::{add_round, add_term},
};
