//! Binary search of many values at once, with all edges in AVX-512 registers.

use std::arch::x86_64::*;

use fearless_simd::Avx512;

/// Up to 255 edges in the order in which a search meets them: node `i` has the children `2i` and `2i + 1`.
#[derive(Clone, Debug)]
pub(super) struct Heap {
    nodes: Vec<[__m512; 2]>,
    depth: u32,
}

impl Heap {
    pub fn new(edges: &[f32]) -> Self {
        let depth = (edges.len() + 1).next_power_of_two().ilog2();
        let node = |node: usize| {
            let level = node.checked_ilog2().filter(|&level| level < depth)?;
            edges.get(((2 * (node - (1 << level)) + 1) << (depth - 1 - level)) - 1).copied()
        };
        let pair = |pair: usize| {
            bytemuck::cast::<[f32; 32], _>(std::array::from_fn(|at| {
                node(32 * pair + at).unwrap_or(f32::INFINITY)
            }))
        };
        Self { nodes: (0..(1usize << depth).div_ceil(32)).map(pair).collect(), depth }
    }

    /// Bins whole groups of values.
    pub fn search(&self, avx512: Avx512, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        search(avx512, self, values, out);
    }
}

fearless_simd::kernel!(
    fn search(avx512: Avx512, heap: &Heap, values: &[[f32; 64]], out: &mut [[u8; 64]]) {
        let (one, before_first) = (_mm512_set1_epi32(1), _mm512_set1_epi32((1 << heap.depth) - 1));
        for (values, out) in values.iter().zip(out) {
            // Each level waits for the last, so four vectors go down together.
            let (keys, mut nodes) = (bytemuck::cast::<_, [__m512; 4]>(*values), [one; 4]);
            let mut descend = |edges: [__m512; 4]| {
                for ((node, edge), key) in nodes.iter_mut().zip(edges).zip(keys) {
                    let left = _mm512_add_epi32(*node, *node);
                    *node =
                        _mm512_mask_add_epi32(left, _mm512_cmp_ps_mask::<_CMP_LT_OQ>(edge, key), left, one);
                }
                nodes
            };
            let among =
                |pair: usize, node| _mm512_permutex2var_ps(heap.nodes[pair][0], node, heap.nodes[pair][1]);
            let has = |bit: i32, node| _mm512_test_epi32_mask(node, _mm512_set1_epi32(bit));
            let either = |pair: usize, node| {
                _mm512_mask_blend_ps(has(32, node), among(pair, node), among(pair + 1, node))
            };
            let mut now = [one; 4];
            for _ in 0..heap.depth.min(5) {
                now = descend([among(0, now[0]), among(0, now[1]), among(0, now[2]), among(0, now[3])]);
            }
            if heap.depth > 5 {
                now = descend([among(1, now[0]), among(1, now[1]), among(1, now[2]), among(1, now[3])]);
            }
            if heap.depth > 6 {
                now = descend([either(2, now[0]), either(2, now[1]), either(2, now[2]), either(2, now[3])]);
            }
            if heap.depth > 7 {
                let any = |node| _mm512_mask_blend_ps(has(64, node), either(4, node), either(6, node));
                now = descend([any(now[0]), any(now[1]), any(now[2]), any(now[3])]);
            }
            for ((out, node), key) in out.as_chunks_mut::<16>().0.iter_mut().zip(now).zip(keys) {
                let present = _mm512_cmp_ps_mask::<_CMP_ORD_Q>(key, key);
                *out =
                    bytemuck::cast(_mm512_cvtepi32_epi8(_mm512_maskz_sub_epi32(present, node, before_first)));
            }
        }
    }
);
