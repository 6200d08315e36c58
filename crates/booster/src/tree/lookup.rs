//! Adds the value of each row's leaf to its score.

use fearless_simd::Level;

/// `leaves` are positions in `values`.
#[inline]
pub(crate) fn add_leaf_values(values: &[f64], leaves: &[u16], scores: &mut [f64]) {
    add_at(crate::simd::level(), values, &leaves[..scores.len()], scores);
}

#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn add_at(level: Level, values: &[f64], leaves: &[u16], scores: &mut [f64]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = level.as_avx512().filter(|_| values.len() <= 64) {
        let ((leaves, last_leaves), (scores, last_scores)) = (leaves.as_chunks(), scores.as_chunks_mut());
        add_from_registers(avx512, values, leaves, scores);
        return add_one_by_one(values, last_leaves, last_scores);
    }
    add_one_by_one(values, leaves, scores);
}

fn add_one_by_one(values: &[f64], leaves: &[u16], scores: &mut [f64]) {
    let last = values.len().checked_sub(1).expect("a tree has a leaf");
    let value = |leaf: u16| values[usize::from(leaf).min(last)];
    let ((fours, last_leaves), (scores, last_scores)) =
        (leaves.as_chunks::<4>(), scores.as_chunks_mut::<4>());
    for (scores, leaves) in scores.iter_mut().zip(fours) {
        *scores = std::array::from_fn(|at| scores[at] + value(leaves[at]));
    }
    last_scores.iter_mut().zip(last_leaves).for_each(|(score, &leaf)| *score += value(leaf));
}

#[cfg(target_arch = "x86_64")]
fearless_simd::kernel!(
    /// Up to 64 values fit in eight registers, from which permutes pick eight at a time.
    fn add_from_registers(avx512: Avx512, values: &[f64], leaves: &[[u16; 8]], scores: &mut [[f64; 8]]) {
        use std::arch::x86_64::*;
        let mut table = [0.0; 64];
        table[..values.len()].copy_from_slice(values);
        let table: [__m512d; 8] = bytemuck::cast(table);
        for (leaves, scores) in leaves.iter().zip(scores) {
            let leaves = _mm512_cvtepu16_epi64(bytemuck::cast(*leaves));
            let among = |pair: usize| _mm512_permutex2var_pd(table[2 * pair], leaves, table[2 * pair + 1]);
            let has = |bit: i64| _mm512_test_epi64_mask(leaves, _mm512_set1_epi64(bit));
            let low = _mm512_mask_blend_pd(has(16), among(0), among(1));
            let high = _mm512_mask_blend_pd(has(16), among(2), among(3));
            *scores = bytemuck::cast(_mm512_add_pd(
                bytemuck::cast(*scores),
                _mm512_mask_blend_pd(has(32), low, high),
            ));
        }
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
            for level in crate::simd::all_levels() {
                let mut scores: Vec<f64> = (0..203).map(f64::from).collect();
                add_at(level, &values, &leaves, &mut scores);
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
