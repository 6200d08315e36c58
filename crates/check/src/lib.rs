//! Checks a hand-written gradient and Hessian against the loss that they belong to.
//!
//! Each is judged exact, a deliberate surrogate, or wrong. A wrong one comes with a simple counterexample,
//! the likely mistake and the right formula.
//!
//! ```
//! use lossmith_check::{Checker, Verdict};
//! use lossmith_losses::Loss;
//!
//! let loss = Loss::new("(f - y)^2")?;
//! let report = Checker::new(&loss).function(|f, y| (f - y, 2.0))?;
//! assert_eq!(report.gradient.verdict, Verdict::Wrong);
//! assert_eq!(report.gradient.diagnosis, "it is half the true value: a constant factor of 2 is missing");
//! # Ok::<(), lossmith_check::CheckError>(())
//! ```
//!
//! The stages are: `parameters` and `probe` choose points, a `Setting` gives the true derivatives there, a
//! `Candidate` gives the claimed ones, `verdict` compares them, `newton` weighs a surrogate, and `diagnose` explains
//! a difference.

#![forbid(unsafe_code)]

mod batch;
mod candidate;
mod checker;
mod comparison;
mod derive;
mod diagnose;
mod error;
mod findings;
mod flags;
mod newton;
mod parameters;
mod probe;
mod report;
mod setting;
#[cfg(feature = "proptest")]
pub mod strategy;
mod trial;
mod truth;
mod verdict;
mod weights;
mod witness;

pub use batch::{Batch, Claim, Reads};
pub use checker::{Checker, assert_derivatives, assert_exact};
pub use derive::derive;
pub use error::CheckError;
pub use report::{Counterexample, Finding, Report, Values, Verdict, Witness};
