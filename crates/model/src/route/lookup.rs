//! Adds the value of each row's leaf to its score.

use fearless_simd::Level;
use lossmith_base::simd::first_or_zero;

/// `scores[i] += values[leaves[i]]`.
#[inline]
pub(crate) fn add_leaf_values(values: &[f64], leaves: &[u16], scores: &mut [f64]) {
    add_at(lossmith_base::simd::level(), values, leaves, None, scores);
}

/// `out[i] = scores[i] + values[leaves[i]]`.
#[inline]
pub fn plus_leaf_values(values: &[f64], leaves: &[u16], scores: &[f64], out: &mut [f64]) {
    add_at(lossmith_base::simd::level(), values, leaves, Some(scores), out);
}

/// Without `scores`, those in `out` are added to.
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn add_at(level: Level, values: &[f64], leaves: &[u16], scores: Option<&[f64]>, out: &mut [f64]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = level.as_avx512().filter(|_| values.len() <= 64) {
        return add_from_registers(avx512, values, leaves, scores, out);
    }
    let last = values.len().checked_sub(1).expect("a tree has a leaf");
    let add = |leaves: [u16; 8], scores: [f64; 8]| {
        std::array::from_fn(|at| scores[at] + values[usize::from(leaves[at]).min(last)])
    };
    by_eights(leaves, scores, out, add);
}

#[inline(always)]
fn by_eights(
    leaves: &[u16],
    scores: Option<&[f64]>,
    out: &mut [f64],
    add: impl Fn([u16; 8], [f64; 8]) -> [f64; 8],
) {
    let ((leaves, last_leaves), (out, last_out)) = (leaves[..out.len()].as_chunks(), out.as_chunks_mut());
    match scores {
        Some(scores) => {
            for ((out, leaves), scores) in out.iter_mut().zip(leaves).zip(scores.as_chunks().0) {
                *out = add(*leaves, *scores);
            }
        }
        None => {
            for (out, leaves) in out.iter_mut().zip(leaves) {
                *out = add(*leaves, *out);
            }
        }
    }
    if !last_out.is_empty() {
        let last_scores = first_or_zero(scores.map_or(&*last_out, |scores| &scores[8 * out.len()..]));
        last_out.copy_from_slice(&add(first_or_zero(last_leaves), last_scores)[..last_leaves.len()]);
    }
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Up to 64 values fit in eight registers, from which permutes pick eight at a time.
    fn add_from_registers(
        avx512: Avx512,
        values: &[f64],
        leaves: &[u16],
        scores: Option<&[f64]>,
        out: &mut [f64],
    ) {
        use std::arch::x86_64::*;
        let mut table = [0.0; 64];
        table[..values.len()].copy_from_slice(values);
        let table: [__m512d; 8] = bytemuck::cast(table);
        by_eights(leaves, scores, out, |leaves, scores| {
            let leaves = _mm512_cvtepu16_epi64(bytemuck::cast(leaves));
            let among = |pair: usize| _mm512_permutex2var_pd(table[2 * pair], leaves, table[2 * pair + 1]);
            let has = |bit: i64| _mm512_test_epi64_mask(leaves, _mm512_set1_epi64(bit));
            let low = _mm512_mask_blend_pd(has(16), among(0), among(1));
            let high = _mm512_mask_blend_pd(has(16), among(2), among(3));
            bytemuck::cast(_mm512_add_pd(bytemuck::cast(scores), _mm512_mask_blend_pd(has(32), low, high)))
        });
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_adds_the_right_value() {
        for count in [1, 17, 64, 65] {
            let values: Vec<f64> = (0..count).map(|leaf| 1000.0 * f64::from(leaf)).collect();
            let leaves: Vec<u16> = (0..203).map(|row| row * 11 % count).collect();
            for &level in lossmith_base::simd::all_levels() {
                let mut scores: Vec<f64> = (0..203).map(f64::from).collect();
                let mut apart = vec![0.0; 203];
                add_at(level, &values, &leaves, Some(&scores), &mut apart);
                add_at(level, &values, &leaves, None, &mut scores);
                assert_eq!(apart, scores);
                assert!(
                    scores.into_iter().eq(leaves
                        .iter()
                        .zip(0..)
                        .map(|(&leaf, row)| f64::from(1000 * u32::from(leaf) + row)))
                );
            }
        }
    }
}
