//! The operations that the elementary functions are made of.

use std::ops::{Add, Div, Mul, Sub};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

/// The bits of an `f64` below its exponent.
pub const MANTISSA_BITS: u32 = 52;

/// A vector of numbers: a real one, or one that records what is done with it for machine code. A function
/// written against this gives the same bits in both.
pub trait Lanewise:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
{
    /// `value` in every lane of a vector like this one.
    fn constant(self, value: f64) -> Self;
    /// `self * factor + term`, rounded once where the processor can.
    fn fma(self, factor: Self, term: Self) -> Self;
    /// `self * factor - term`, likewise.
    fn fms(self, factor: Self, term: Self) -> Self;
    /// The wrapping sum of the bits, as integers.
    fn add_bits(self, bits: u64) -> Self;
    /// The wrapping difference of the bits, as integers.
    fn sub_bits(self, other: Self) -> Self;
    /// Shifts the lowest bits up to the exponent's place.
    fn to_exponent(self) -> Self;
    /// Shifts the exponent down to the lowest bits.
    fn exponent(self) -> Self;
}

impl<S: Simd> Lanewise for f64x8<S> {
    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn fma(self, factor: Self, term: Self) -> Self {
        self.mul_add(factor, term)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn fms(self, factor: Self, term: Self) -> Self {
        self.mul_sub(factor, term)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn add_bits(self, bits: u64) -> Self {
        Self::from_bits(self.to_bits() + bits)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn sub_bits(self, other: Self) -> Self {
        Self::from_bits(self.to_bits() - other.to_bits())
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn to_exponent(self) -> Self {
        Self::from_bits(self.to_bits() << MANTISSA_BITS)
    }

    #[cfg_attr(not(target_family = "wasm"), inline(always))]
    fn exponent(self) -> Self {
        Self::from_bits(self.to_bits() >> MANTISSA_BITS)
    }
}
