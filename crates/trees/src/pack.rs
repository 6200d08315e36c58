//! Moves the chosen lanes of a vector to its front.

use bytemuck::Pod;
use fearless_simd::prelude::*;

/// The lanes whose bit is set, in their order, and then any.
#[inline(always)]
pub(crate) fn pack<S: Simd, V: SimdInt<S, Element: Pod>>(simd: S, vector: V, bits: u64) -> V {
    // The portable form turns the bits into a mask and back, and clears the other lanes, which takes most of its time.
    #[cfg(target_arch = "x86_64")]
    if let (Some(avx2), 32) = (simd.level().as_avx2(), size_of_val(vector.as_slice())) {
        let order = if V::LEN == 8 {
            &avx2::SINGLES[bits as usize % 256]
        } else {
            &avx2::DOUBLES[bits as usize % 16]
        };
        let words =
            avx2::permute(avx2, bytemuck::pod_read_unaligned(bytemuck::cast_slice(vector.as_slice())), order);
        return V::from_slice(simd, bytemuck::cast_slice(&words));
    }
    vector.compress(V::Mask::from_bitmask(simd, bits))
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    /// Where each of a vector's eight words comes from.
    #[derive(Clone, Copy)]
    #[repr(align(32))]
    pub struct Order([u32; 8]);

    /// By their bits, for lanes of one word and of two.
    pub static SINGLES: [Order; 256] = orders(1);
    pub static DOUBLES: [Order; 16] = orders(2);

    const fn orders<const N: usize>(words_per_lane: usize) -> [Order; N] {
        let (mut orders, mut bits) = ([Order([0; 8]); N], 0);
        while bits < N {
            let (mut word, mut kept) = (0, 0);
            while word < 8 {
                orders[bits].0[kept] = word as u32;
                kept += bits >> (word / words_per_lane) & 1;
                word += 1;
            }
            bits += 1;
        }
        orders
    }

    fearless_simd::kernel!(
        #[inline(always)]
        pub fn permute(_avx2: Avx2, words: [u64; 4], order: &Order) -> [u64; 4] {
            use bytemuck::cast;
            cast(std::arch::x86_64::_mm256_permutevar8x32_epi32(cast(words), cast(order.0)))
        }
    );
}
