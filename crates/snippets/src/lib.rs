//! The Rust blocks of the README and of every page under `docs/`, as doctests.

#![forbid(unsafe_code)]

#[cfg(doctest)]
include!(concat!(env!("OUT_DIR"), "/pages.rs"));
