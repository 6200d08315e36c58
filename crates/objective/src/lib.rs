//! The value, gradient and Hessian of a loss over the rows of a table.
//!
//! An [`Objective`] stabilises a loss, differentiates it and compiles it to SIMD tapes. An [`Evaluator`] runs
//! those on a range of rows, and a [`TableEvaluator`] on a whole table, whose rows may be coupled.
//!
//! Arrays with several outputs are flat and output-major: `scores[k * len + i]`. Scores include the offset.
//! Values and derivatives are never multiplied by the row's own weight.
//!
//! ```
//! use lossmith_losses::{Loss, Shape};
//! use lossmith_objective::{Objective, Order, Rows};
//!
//! let objective = Objective::new(&Loss::new("(f - y)^2")?, Shape::default())?;
//! let rows = Rows { labels: vec![vec![1.0, 5.0].into()], ..Rows::default() };
//! let mut evaluator = objective.evaluator(Order::Hessian);
//! let derivatives = evaluator.evaluate(&rows, 0..2, &[2.0, 2.0], &objective.initial_constants());
//! assert_eq!(derivatives.gradient, [2.0, -6.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod coupled;
mod curves;
mod data;
mod decouple;
mod error;
mod evaluator;
mod explain;
mod formulas;
mod hand_written;
mod import;
mod inputs;
mod lookups;
mod missing;
mod objective;
mod overhead;
mod precompute;
mod section;
mod shared_kinks;
mod statistics;
mod symbols;
mod table;
mod validate;
mod whole_hessian;

pub use coupled::MOST_PAIRS;
pub use curves::{CurveEvaluator, Curves, Frozen, Moving, PerRow};
pub use data::{Derivatives, Order, Rows, SharedDerivatives};
pub use error::ObjectiveError;
pub use evaluator::{Evaluator, SlopeEvaluator};
pub use hand_written::HandWritten;
pub use lossmith_base::Cluster;
pub use lossmith_losses::Constants;
pub use objective::Objective;
pub use overhead::{Overhead, compare_times, nanoseconds_per_row};
pub use section::Section;
pub use table::{BlockEvaluator, Blocks, TableEvaluator};
