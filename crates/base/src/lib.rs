//! What the crates that train and predict have in common. Nothing here knows a table, a tree or a derivative.

mod cluster;
mod error;
pub mod memory;
pub mod order_key;
pub mod random;
pub mod scheduler;
pub mod simd;
pub mod threads;

pub use cluster::{Cluster, Exchange, ExchangeError};
pub use error::{Cause, Error, Result};
