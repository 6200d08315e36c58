//! Turning a square of numbers round in registers.

use fearless_simd::prelude::*;

/// Eight vectors of eight lanes, with lanes and vectors exchanged.
#[inline(always)]
pub fn transpose<S: Simd, V: SimdBase<S>>(mut square: [V; 8]) -> [V; 8] {
    const { assert!(V::LEN == 8) };
    for _ in 0..3 {
        let before = square;
        for half in 0..4 {
            (square[2 * half], square[2 * half + 1]) = before[half].interleave(before[half + 4]);
        }
    }
    square
}
