//! What the crates that train and predict have in common. Nothing here knows a table, a tree or a derivative.

#[cfg(feature = "tables")]
mod cluster;
mod error;
#[cfg(feature = "tables")]
pub mod memory;
pub mod order_key;
pub mod random;
#[cfg(feature = "tables")]
pub mod scheduler;
pub mod simd;
#[cfg(feature = "tables")]
pub mod threads;

#[cfg(feature = "tables")]
pub use cluster::{Cluster, Exchange, ExchangeError};
pub use error::{Cause, Error, Result};
