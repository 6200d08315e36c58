//! Seeded scores and labels.

/// A kind of number to draw.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Draw {
    /// From −3 to 3.
    Real,
    /// From 0.1 to 6.1.
    Positive,
    /// Whole numbers from 0 to 5.
    Count,
    /// Whole numbers below this.
    Classes(usize),
}

impl Draw {
    pub fn take(self, len: usize, state: &mut u64) -> Vec<f64> {
        let draw = |_| {
            // A linear congruential generator, of which only the high bits are used.
            *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            let uniform = (*state >> 11) as f64 / (1u64 << 53) as f64;
            match self {
                Self::Real => 6.0 * uniform - 3.0,
                Self::Positive => 6.0 * uniform + 0.1,
                Self::Count => (6.0 * uniform).floor(),
                Self::Classes(count) => (count as f64 * uniform).floor(),
            }
        };
        (0..len).map(draw).collect()
    }
}
