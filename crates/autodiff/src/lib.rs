//! Scalar automatic differentiation with formulas and a SIMD tape.

pub mod special;
