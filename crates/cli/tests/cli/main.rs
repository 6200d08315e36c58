//! The command line, run as users run it.

mod check;
mod classes;
mod columns;
mod cv;
mod diagnose;
mod effects;
mod errors;
mod explaining;
mod formulas;
#[cfg(unix)]
mod interruptions;
mod libsvm;
mod predict;
mod saved_models;
#[cfg(unix)]
mod snippets;
mod support;
mod train;
