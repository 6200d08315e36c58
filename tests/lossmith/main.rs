//! Tests of the crate as a Rust user meets it.

mod columns;
mod errors;
mod linfa_traits;
mod plain_functions;
mod serialization;
