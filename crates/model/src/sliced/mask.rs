//! A bit for each row of a stretch, and the way between such bits and a byte for each row.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::u8x64;

/// The rows of a stretch.
pub const ROWS: usize = 512;

/// Row `64j + i` is bit `j` of byte `i`. In that order, no bit changes its lane on the way to or from bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Mask([u8; 64]);

impl Mask {
    pub const NONE: Self = Self([0; 64]);
    pub const ALL: Self = Self([u8::MAX; 64]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> u8x64<S> {
        u8x64::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, bits: u8x64<S>) {
        bits.store_array(&mut self.0);
    }

    /// The rows whose item passes a test.
    #[inline(always)]
    pub fn of<T: Copy>(items: &[T; ROWS], test: impl Fn(T) -> bool) -> Self {
        let mut mask = Self::NONE;
        for (bit, items) in items.as_chunks::<64>().0.iter().enumerate() {
            for (byte, &item) in mask.0.iter_mut().zip(items) {
                *byte |= if test(item) { 1 << bit } else { 0 };
            }
        }
        mask
    }
}

/// Mask `b` has bit `b` of each row's byte.
#[inline(always)]
pub fn to_planes<S: Simd>(simd: S, bytes: &[u8; ROWS]) -> [Mask; 8] {
    let mut planes = [Mask::NONE; 8];
    transpose(simd, bytes, bytemuck::cast_mut(&mut planes));
    planes
}

/// The reverse of [`to_planes`].
#[inline(always)]
pub fn from_planes<S: Simd>(simd: S, planes: &[Mask; 8], bytes: &mut [u8; ROWS]) {
    transpose(simd, bytemuck::cast_ref(planes), bytes);
}

/// Transposes the 8 × 8 bits that eight lines have at each of their 64 bytes, by three rounds of delta swaps.
#[inline(always)]
fn transpose<S: Simd>(simd: S, from: &[u8; ROWS], to: &mut [u8; ROWS]) {
    let len = S::u8s::LEN;
    for skip in (0..64).step_by(len) {
        let mut lines = [S::u32s::splat(simd, 0); 8];
        for (at, line) in lines.iter_mut().enumerate() {
            *line = S::u8s::from_slice(simd, &from[64 * at + skip..][..len]).bitcast();
        }
        swap_bits::<S, 1>(&mut lines, [0, 2, 4, 6], 0x5555_5555);
        swap_bits::<S, 2>(&mut lines, [0, 1, 4, 5], 0x3333_3333);
        swap_bits::<S, 4>(&mut lines, [0, 1, 2, 3], 0x0F0F_0F0F);
        for (at, line) in lines.iter().enumerate() {
            line.to_bytes().store_slice(&mut to[64 * at + skip..][..len]);
        }
    }
}

/// Exchanges the higher bits of each of the `firsts` with the `lower` ones of the line that is `APART` further on.
#[inline(always)]
fn swap_bits<S: Simd, const APART: usize>(lines: &mut [S::u32s; 8], firsts: [usize; 4], lower: u32) {
    for first in firsts {
        let differ = ((lines[first] >> APART as u32) ^ lines[first + APART]) & lower;
        lines[first + APART] ^= differ;
        lines[first] ^= differ << APART as u32;
    }
}
