//! A candidate split, and the evaluator that gives its gain.

use std::cmp::Reverse;

use lossmith_model::Bounds;
use lossmith_model::route::BinRule;

use crate::Penalty;
use crate::entries::GradientPair;
use crate::histogram::Line;

/// The sums of a set of rows. Rows are counted only where `min_child_samples` asks for it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub pair: GradientPair,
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
pub(crate) struct TileSums<'a> {
    pub pairs: &'a [Line],
    pub counts: &'a [Line],
    /// For several outputs, the histogram from this tile's first line in the first plane of channels. Else empty.
    pub channels: &'a [Line],
    /// The lines from one plane to the next.
    pub plane_len: usize,
}

impl TileSums<'_> {
    /// Whether any of its features is missing in a row of the node.
    #[inline(always)]
    pub fn has_missing(&self) -> bool {
        self.pairs[0] != Line::default()
    }

    pub fn cell(&self, bin: usize, lane: usize) -> Totals {
        Totals {
            pair: GradientPair(self.pairs[bin].0[lane]),
            count: self.counts.get(bin).map_or(0, |line| line.0[lane]),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Split {
    pub feature: usize,
    pub rule: BinRule,
    pub left: Totals,
    pub gain: f64,
}

impl Split {
    /// Ties go to a threshold, and then to the first feature, whatever the layout.
    pub fn better(self, other: Self) -> Self {
        let rank = |split: &Self| {
            (split.gain, matches!(split.rule, BinRule::Threshold { .. }), Reverse(split.feature))
        };
        if rank(&other) > rank(&self) { other } else { self }
    }
}

/// What a split of one node must satisfy, and how its gain is counted. All in fixed-point units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SplitEvaluator {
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
    pub bounds: Bounds,
}

impl SplitEvaluator {
    pub fn step(&self, gradient: f64, curvature: f64) -> f64 {
        self.penalty.step(gradient, curvature).clamp(self.bounds.low, self.bounds.high)
    }

    fn leaf_gain(&self, gradient: f64, curvature: f64) -> f64 {
        self.penalty.gain(gradient, curvature, self.step(gradient, curvature))
    }

    /// The gain of leaving the node whole.
    pub fn parent_gain(&self) -> f64 {
        self.leaf_gain(self.totals.pair.gradient(), self.totals.pair.curvature())
    }

    /// The gain of two leaves, of which the left has these sums.
    #[inline]
    pub fn children_gain(&self, gradient: f64, curvature: f64) -> f64 {
        let total = self.totals.pair;
        self.leaf_gain(gradient, curvature)
            + self.leaf_gain(total.gradient() - gradient, total.curvature() - curvature)
    }

    /// The gain of a split whose left side has these sums.
    pub fn gain(&self, gradient: f64, curvature: f64) -> f64 {
        self.children_gain(gradient, curvature) - self.parent_gain()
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
    pub fn gains_enough(&self, gain: f64) -> bool {
        gain >= self.penalty.min_gain && gain > 1e-10 * self.parent_gain().abs()
    }
}
