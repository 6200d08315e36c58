//! Binary search of many values at once, with all edges in AVX-512 registers.
//!
//! It runs in single precision, with edges and values both rounded down. That can change a comparison only where a
//! value that was rounded equals an edge, and the caller redoes those values.

use std::arch::x86_64::*;

/// Up to 255 edges in the order in which a search meets them: node `i` has the children `2i` and `2i + 1`.
#[derive(Clone, Debug)]
pub(super) struct Heap {
    nodes: Box<[[f32; 16]; 16]>,
    depth: u32,
}

impl Heap {
    pub fn new(edges: &[f64]) -> Self {
        let depth = (edges.len() + 1).next_power_of_two().ilog2();
        let mut heap = [[f32::INFINITY; 16]; 16];
        for (node, out) in heap.as_flattened_mut().iter_mut().enumerate().take(1 << depth).skip(1) {
            let level = node.ilog2();
            if let Some(&edge) = edges.get(((2 * (node - (1 << level)) + 1) << (depth - 1 - level)) - 1) {
                *out = if f64::from(edge as f32) > edge { (edge as f32).next_down() } else { edge as f32 };
            }
        }
        Self { nodes: Box::new(heap), depth }
    }
}

fearless_simd::kernel!(
    /// Bins whole groups of values, and calls `redo` for each value whose bin is in doubt.
    pub(super) fn search(
        avx512: Avx512,
        heap: &Heap,
        values: &[[f64; 64]],
        out: &mut [[u8; 64]],
        redo: impl Fn(f64) -> u8,
    ) {
        const DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;
        let edges: [__m512; 16] = bytemuck::cast(*heap.nodes);
        let (one, before_first) = (_mm512_set1_epi32(1), _mm512_set1_epi32((1 << heap.depth) - 1));
        for (values, out) in values.iter().zip(out) {
            // Each level waits for the last, so four vectors go down together.
            let mut keys = [_mm512_setzero_ps(); 4];
            for (keys, values) in keys.iter_mut().zip(values.as_chunks::<16>().0) {
                let [low, high]: [__m512d; 2] = bytemuck::cast(*values);
                let low = _mm512_castps256_ps512(_mm512_cvt_roundpd_ps::<DOWN>(low));
                *keys = _mm512_insertf32x8::<1>(low, _mm512_cvt_roundpd_ps::<DOWN>(high));
            }
            let (mut nodes, mut next_edges) = ([one; 4], [_mm512_set1_ps(f32::INFINITY); 4]);
            for level in 0..heap.depth {
                for at in 0..4 {
                    let node = nodes[at];
                    let among =
                        |pair: usize| _mm512_permutex2var_ps(edges[2 * pair], node, edges[2 * pair + 1]);
                    let has = |bit: i32| _mm512_test_epi32_mask(node, _mm512_set1_epi32(bit));
                    let either = |pair: usize| _mm512_mask_blend_ps(has(32), among(pair), among(pair + 1));
                    let edge = match level {
                        0..5 => among(0),
                        5 => among(1),
                        6 => either(2),
                        _ => _mm512_mask_blend_ps(has(64), either(4), either(6)),
                    };
                    let above = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(edge, keys[at]);
                    next_edges[at] = _mm512_mask_blend_ps(above, edge, next_edges[at]);
                    let left = _mm512_add_epi32(node, node);
                    nodes[at] = _mm512_mask_add_epi32(left, above, left, one);
                }
            }
            let mut on_edge = 0u64;
            for (at, out) in out.as_chunks_mut::<16>().0.iter_mut().enumerate() {
                let present = _mm512_cmp_ps_mask::<_CMP_ORD_Q>(keys[at], keys[at]);
                *out = bytemuck::cast(_mm512_cvtepi32_epi8(_mm512_maskz_sub_epi32(
                    present,
                    nodes[at],
                    before_first,
                )));
                on_edge |= u64::from(_mm512_cmp_ps_mask::<_CMP_EQ_OQ>(next_edges[at], keys[at])) << (16 * at);
            }
            while let Some(&value) = values.get(on_edge.trailing_zeros() as usize) {
                if f64::from(value as f32) != value {
                    out[on_edge.trailing_zeros() as usize] = redo(value);
                }
                on_edge &= on_edge - 1;
            }
        }
    }
);
