//! Maps keyed by nodes. Building a derivative is mostly look-ups, in which the standard hasher took half the time.

use std::hash::{BuildHasher, Hasher, RandomState};
use std::sync::LazyLock;

pub(crate) type HashMap<K, V> = std::collections::HashMap<K, V, Folded>;
pub(crate) type HashSet<K> = std::collections::HashSet<K, Folded>;

/// Multiplies by a constant and folds the product's halves together. It starts from a random number, since a
/// formula, and so its keys, may come from a file.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Folded(u64);

impl Default for Folded {
    fn default() -> Self {
        static SEED: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));
        Self(*SEED)
    }
}

impl BuildHasher for Folded {
    type Hasher = Self;

    fn build_hasher(&self) -> Self {
        *self
    }
}

impl Hasher for Folded {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            let product = u128::from(self.0 ^ u64::from_le_bytes(word)) * 0x9e37_79b9_7f4a_7c15;
            self.0 = product as u64 ^ (product >> 64) as u64;
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
