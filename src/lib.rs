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
//! [`files`] reads CSV, Parquet and libsvm files as the command line does.

pub mod files;
#[cfg(feature = "linfa")]
pub mod linfa;
pub mod synthetic;

pub use lossmith_autodiff::{Expr, Real};
pub use lossmith_booster::*;
pub use lossmith_losses::{Context, Loss, LossError, Rows};
pub use lossmith_report::Report;
pub use {
    lossmith_autodiff as autodiff, lossmith_check as check, lossmith_export as export, lossmith_io as io,
    lossmith_losses as losses, lossmith_objective as objective, lossmith_report as report, ndarray,
};
