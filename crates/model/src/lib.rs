//! A trained lossmith model: what it holds, its file, and prediction. Nothing here trains.

mod classes;
mod compiled;
mod file;
mod flat;
mod linear;
mod model;
mod predict;
pub mod route;
mod serialize;
mod term;
mod tree;
pub mod unlinked;

pub use classes::likeliest;
pub use compiled::{Compiled, add_term};
pub use file::{FORMAT_VERSION, any_float, write_atomically, write_file};
pub use linear::{Effect, Linear};
pub use lossmith_base::{Error, Result};
pub use lossmith_data::{Classes, Column, FeatureInfo, FeatureKind, Features, Schema};
pub use model::{Bounds, Importance, Model, Opaque, Stored, clamp, link_of};
pub use predict::{Predictor, RowPredictor, Stages};
pub use term::Term;
pub use tree::{Branch, MAX_DEPTH, MAX_LEAVES, Node, Rule, Tree};
