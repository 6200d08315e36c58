//! Losses written as values, and a catalogue of them.
//!
//! A [`Loss`] comes from a catalogue name, a formula, a file or a Rust function. Whichever it was, the loss
//! is then formula text, which a model file can store. [`Loss::program`] unrolls it into a scalar graph.
//! There is not one derivative in this crate.
//!
//! ```
//! use lossmith_losses::{Loss, Real};
//!
//! fn pseudo_huber<T: Real>(f: T, y: T) -> T {
//!     let r = f - y;
//!     (r * r + 1.0).sqrt() - 1.0
//! }
//!
//! assert_eq!(Loss::from_fn(pseudo_huber)?.formula(), "sqrt((f - y)*(f - y) + 1) - 1");
//! Loss::new("quantile")?.with_parameter("alpha", 0.9)?;
//! Loss::new("abs(f - y)/y")?;
//! # Ok::<(), lossmith_losses::LossError>(())
//! ```

#![forbid(unsafe_code)]

mod binding;
pub mod catalogue;
mod context;
mod error;
mod link;
mod loss;
mod lower;
mod naming;
mod one_or_many;
mod outline;
mod parameter;
mod program;
mod serialize;

pub use binding::Binding;
pub use context::{Context, Rows};
pub use error::LossError;
pub use link::{Constants, Link, LinkScratch};
pub use loss::Loss;
pub use lossmith_autodiff::{Expr, Real};
pub use lower::MAX_OUTPUTS;
pub use one_or_many::OneOrMany;
pub use parameter::{Parameter, ParameterValue};
pub use program::{Aggregate, Learned, Level, Prediction, Program, Reduction, Shape, Source, Statistic};
