//! Randomness as a function of a key, so that no draw depends on the order of the others.

/// A seed that is derived from a chain of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(pub u64);

impl Key {
    /// The key of one branch below this one, by the SplitMix64 finaliser.
    pub fn with(self, branch: u64) -> Self {
        let mut z = self.0.wrapping_add(branch.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        Self(z ^ (z >> 31))
    }

    /// A number from 0 up to 1.
    pub fn uniform(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// About `wanted` rows spread over a whole table of `total`, of which this worker has `first..first + rows`.
/// One row is drawn from each stretch, so that neither sorted nor periodic tables mislead.
pub fn spread_sample(first: usize, rows: usize, total: usize, wanted: usize) -> Vec<usize> {
    let stretch = total.div_ceil(wanted).max(1);
    (first / stretch..(first + rows).div_ceil(stretch))
        .map(|index| index * stretch + (Key(0).with(index as u64).0 % stretch as u64) as usize)
        .filter(|row| (first..first + rows).contains(row))
        .map(|row| row - first)
        .collect()
}
