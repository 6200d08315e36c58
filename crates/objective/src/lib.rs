//! The value, gradient and Hessian of a loss over the rows of a table.

mod cluster;
mod data;
mod error;

pub use cluster::{Cluster, Exchange};
pub use data::{Constants, Derivatives, Order, Rows, SharedDerivatives};
pub use error::ObjectiveError;
