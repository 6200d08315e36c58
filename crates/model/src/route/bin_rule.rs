//! A split's rule in terms of bins.

use lossmith_data::bins::FeatureBins;

use crate::{Branch, Rule};

/// A [`Rule`] in terms of bins.
#[derive(Clone, Debug, PartialEq)]
pub enum BinRule {
    /// Bins from 1 to `bin` go left.
    Threshold {
        /// The last bin on the left.
        bin: u16,
        /// Whether the missing bin goes left too.
        missing_left: bool,
    },
    /// The bins whose bit is set go left. There are at least 32 bytes, and a bit for every bin.
    Set(Box<[u8]>),
}

/// A [`BinRule`] without a case for missing values.
#[derive(Debug)]
pub enum KernelRule<'a> {
    /// A bin goes left if, less `shift`, it is at most `limit`. Subtracting 1 wraps the missing bin round to the right.
    AtMost {
        /// 1 if missing values go right, and else 0.
        shift: u16,
        /// The greatest shifted bin on the left.
        limit: u16,
    },
    /// A bin goes left if its bit is set.
    Set {
        /// A bit for each bin.
        bits: &'a [u8],
        /// Those that one-byte bins need.
        of_bytes: &'a [u8; 32],
    },
}

impl BinRule {
    /// Of so many bins, the `members` go left.
    pub fn set(bins: usize, members: impl Iterator<Item = usize>) -> Self {
        let mut bits = vec![0; bins.div_ceil(8).max(32)];
        members.for_each(|bin| bits[bin / 8] |= 1 << (bin % 8));
        Self::Set(bits.into())
    }

    /// The branch's threshold must be an edge of its feature's bins, and its levels among them.
    #[inline]
    pub(crate) fn of(branch: &Branch, bins: &[FeatureBins]) -> Self {
        let (bins, missing_left) = (&bins[branch.feature], branch.missing_left);
        match &branch.rule {
            Rule::AtMost(threshold) => Self::Threshold { bin: bins.bin(*threshold), missing_left },
            Rule::OneOf(levels) => Self::set(bins.count(), levels.iter().map(|&level| level as usize + 1)),
        }
    }

    /// The same rule in terms of values.
    pub fn to_rule(&self, bins: &FeatureBins) -> Rule {
        match self {
            Self::Threshold { bin, .. } => Rule::AtMost(bins.upper_edge(*bin)),
            Self::Set(_) => Rule::OneOf(
                (1..bins.count() as u32)
                    .filter(|&bin| self.goes_left(bin as u16))
                    .map(|bin| bin - 1)
                    .collect(),
            ),
        }
    }

    /// The same rule in the form that kernels use.
    pub fn kernel_form(&self) -> KernelRule<'_> {
        match self {
            Self::Threshold { bin, missing_left } => {
                let shift = u16::from(!missing_left);
                KernelRule::AtMost { shift, limit: bin - shift }
            }
            Self::Set(bits) => {
                KernelRule::Set { bits, of_bytes: bits.first_chunk().expect("a set has 32 bytes") }
            }
        }
    }

    /// Whether the rows in this bin go left.
    #[inline(always)]
    pub fn goes_left(&self, bin: u16) -> bool {
        match self {
            Self::Threshold { bin: last, missing_left } => (bin <= *last) & ((bin > 0) | missing_left),
            Self::Set(bits) => bits[usize::from(bin / 8)] >> (bin % 8) & 1 == 1,
        }
    }
}
