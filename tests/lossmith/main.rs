//! Tests of the crate as a Rust user meets it.

mod errors;
