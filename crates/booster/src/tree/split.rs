//! A candidate split, and the rules by which one is judged.

use std::cmp::Reverse;

use super::entries::Pair;
use super::histogram::Line;
use super::{Penalty, Rule};
use crate::bins::FeatureBins;

/// A rule in terms of bins.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    /// Bins from 1 to `bin` go left.
    Threshold { bin: u16, missing_left: bool },
    /// The bins whose bit is set go left. There are at least 32 bytes, and a bit for every bin.
    Set(Box<[u8]>),
}

/// A [`Test`] without a case for missing values.
pub(super) enum KernelTest<'a> {
    /// A bin goes left if, less `shift`, it is at most `limit`. Subtracting 1 wraps the missing bin round to the right.
    AtMost { shift: u16, limit: u16 },
    /// The bits of the bins that go left, and those of them that one-byte bins need.
    Set { bits: &'a [u8], of_bytes: &'a [u8; 32] },
}

impl Test {
    pub fn set(bins: usize, members: impl Iterator<Item = usize>) -> Self {
        let mut bits = vec![0; bins.div_ceil(8).max(32)];
        members.for_each(|bin| bits[bin / 8] |= 1 << (bin % 8));
        Self::Set(bits.into())
    }

    /// The rule's threshold must be an edge of `bins`, and its levels among them.
    pub fn from_rule(rule: &Rule, missing_left: bool, bins: &FeatureBins) -> Self {
        match rule {
            Rule::AtMost(threshold) => Self::Threshold { bin: bins.bin(*threshold), missing_left },
            Rule::OneOf(levels) => Self::set(bins.count(), levels.iter().map(|&level| level as usize + 1)),
        }
    }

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

    /// The test in the form that kernels use.
    pub fn kernel_form(&self) -> KernelTest<'_> {
        match self {
            Self::Threshold { bin, missing_left } => {
                let shift = u16::from(!missing_left);
                KernelTest::AtMost { shift, limit: bin - shift }
            }
            Self::Set(bits) => {
                KernelTest::Set { bits, of_bytes: bits.first_chunk().expect("a set has 32 bytes") }
            }
        }
    }

    #[inline(always)]
    pub fn goes_left(&self, bin: u16) -> bool {
        match self {
            Self::Threshold { bin: last, missing_left } => (bin <= *last) & ((bin > 0) | missing_left),
            Self::Set(bits) => bits[usize::from(bin / 8)] >> (bin % 8) & 1 == 1,
        }
    }
}

/// The sums of a set of rows. Rows are counted only where `min_child_samples` asks for it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub pair: Pair,
    pub count: u64,
}

impl Totals {
    pub fn plus(self, other: Self) -> Self {
        Self { pair: self.pair.plus(other.pair), count: self.count + other.count }
    }

    pub fn minus(self, other: Self) -> Self {
        Self { pair: self.pair.minus(other.pair), count: self.count.saturating_sub(other.count) }
    }
}

/// One tile of a node's histogram. `counts` is empty where rows are not counted.
#[derive(Clone, Copy)]
pub(super) struct TileSums<'a> {
    pub pairs: &'a [Line],
    pub counts: &'a [Line],
}

impl TileSums<'_> {
    pub fn cell(&self, bin: usize, lane: usize) -> Totals {
        Totals {
            pair: Pair(self.pairs[bin].0[lane]),
            count: self.counts.get(bin).map_or(0, |line| line.0[lane]),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Split {
    pub feature: usize,
    pub test: Test,
    pub left: Totals,
    pub gain: f64,
}

impl Split {
    /// Ties go to a threshold, and then to the first feature, whatever the layout.
    pub fn better(self, other: Self) -> Self {
        let rank =
            |split: &Self| (split.gain, matches!(split.test, Test::Threshold { .. }), Reverse(split.feature));
        if rank(&other) > rank(&self) { other } else { self }
    }
}

/// What a split of one node must satisfy, and what it is worth. All in fixed-point units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Judge {
    pub penalty: Penalty,
    /// Zero where rows are not counted.
    pub min_count: u64,
    /// The variance of a sum of gradients that is pure noise, for each unit of curvature.
    pub noise: f64,
    /// Up to one row's curvature, by how far the rows' squared gradients are from being in proportion to their
    /// curvatures. Under an absolute loss, a level of a few rows far from their labels has little curvature by chance.
    pub unevenness: f64,
    pub totals: Totals,
    /// The range of steps that monotone constraints leave this node.
    pub bounds: (f64, f64),
}

impl Judge {
    pub fn step(&self, gradient: f64, curvature: f64) -> f64 {
        self.penalty.step(gradient, curvature).clamp(self.bounds.0, self.bounds.1)
    }

    fn worth(&self, gradient: f64, curvature: f64) -> f64 {
        self.penalty.gain(gradient, curvature, self.step(gradient, curvature))
    }

    /// The gain of leaving the node whole.
    pub fn own_worth(&self) -> f64 {
        self.worth(self.totals.pair.gradient(), self.totals.pair.curvature())
    }

    /// The gain of two leaves, of which the left has these sums.
    #[inline]
    pub fn worth_apart(&self, gradient: f64, curvature: f64) -> f64 {
        let total = self.totals.pair;
        self.worth(gradient, curvature)
            + self.worth(total.gradient() - gradient, total.curvature() - curvature)
    }

    /// The gain of a split whose left side has these sums.
    pub fn gain(&self, gradient: f64, curvature: f64) -> f64 {
        self.worth_apart(gradient, curvature) - self.own_worth()
    }

    pub fn admits(&self, left: Totals) -> bool {
        let large_enough = |side: Totals| {
            side.pair.curvature() >= self.penalty.min_child_weight && side.count >= self.min_count
        };
        large_enough(left) && large_enough(self.totals.minus(left))
    }

    pub fn can_split(&self) -> bool {
        self.totals.pair.curvature() >= 2.0 * self.penalty.min_child_weight
            && self.totals.count >= 2 * self.min_count
    }

    /// Whether a gain is above the user's threshold, and above rounding.
    pub fn is_worthwhile(&self, gain: f64) -> bool {
        gain >= self.penalty.min_gain && gain > 1e-10 * self.own_worth().abs()
    }
}
