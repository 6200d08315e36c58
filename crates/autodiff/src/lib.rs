//! Scalar automatic differentiation with formulas and a SIMD tape.

mod gamma_difference;
mod graph;
mod primitive;
pub mod special;
pub mod tape;

pub use graph::{Graph, Node, NodeId};
pub use primitive::{Binary, Unary, select};
