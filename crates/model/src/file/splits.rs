//! A tree's splits in the binary form. Thresholds repeat from tree to tree, so they are listed once, by feature.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::bytes::{Bytes, Floats};
use crate::check::require;
use crate::{Branch, Node, Rule, Tree};

/// The features that a model's trees split on.
pub struct SplitFeatures(Vec<SplitFeature>);

struct SplitFeature {
    /// Its position in the schema.
    feature: usize,
    /// Each threshold that it is split at. There are none if it is split by sets of levels.
    thresholds: Vec<f64>,
}

/// [`SplitFeatures`] in the file: each one's position in the schema, and its thresholds.
pub type PackedFeatures<'a> = Vec<(usize, Floats<'a>)>;

/// What decides the leaf that a row reaches. The lists have the branches in the order of the nodes.
#[derive(Serialize, Deserialize)]
pub struct PackedSplits<'a> {
    /// A bit for each node, from the lowest, which is set for a branch.
    #[serde(rename = "b", borrow)]
    branches: Bytes<'a>,
    /// Twice each branch's position among the [`SplitFeatures`], plus 1 if missing values go left.
    #[serde(rename = "f")]
    features: Vec<u32>,
    /// For each branch that has a threshold, its position among its feature's.
    #[serde(rename = "t")]
    thresholds: Vec<u32>,
    /// For each other branch, the levels that go left, each as its distance from the one before.
    #[serde(rename = "l", default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<Vec<u32>>,
    /// For each branch, the `k` for which its children are the nodes `2k + 1` and `2k + 2`. It is empty if `k` counts
    /// up from 0, as in a tree that is numbered level by level.
    #[serde(rename = "k", default, skip_serializing_if = "Vec::is_empty")]
    children: Vec<u16>,
}

fn threshold(branch: &Branch) -> Option<f64> {
    if let Rule::AtMost(threshold) = branch.rule { Some(threshold) } else { None }
}

impl SplitFeatures {
    /// Features are sorted by position, and their thresholds by their bits.
    pub fn of<'t>(trees: impl Iterator<Item = &'t Tree>) -> Self {
        let mut found: BTreeMap<(usize, bool), BTreeSet<u64>> = BTreeMap::new();
        for branch in trees.flat_map(Tree::branches) {
            let bits = threshold(branch).map(f64::to_bits);
            found.entry((branch.feature, bits.is_none())).or_default().extend(bits);
        }
        let feature = |((feature, _), bits): (_, BTreeSet<u64>)| SplitFeature {
            feature,
            thresholds: bits.into_iter().map(f64::from_bits).collect(),
        };
        Self(found.into_iter().map(feature).collect())
    }

    pub fn packed(&self) -> PackedFeatures<'static> {
        self.0.iter().map(|each| (each.feature, Floats::new(each.thresholds.iter().copied()))).collect()
    }

    pub fn unpacked(packed: &PackedFeatures) -> Self {
        let feature = |(feature, thresholds): &(usize, Floats)| SplitFeature {
            feature: *feature,
            thresholds: thresholds.values().collect(),
        };
        Self(packed.iter().map(feature).collect())
    }

    /// The splits of one of the trees that these features were found in.
    pub fn pack(&self, tree: &Tree) -> PackedSplits<'static> {
        let byte =
            |nodes: &[Node]| nodes.iter().rfold(0, |bits, node| bits << 1 | u8::from(node.branch.is_some()));
        let mut packed = PackedSplits {
            branches: Bytes(tree.shape().chunks(8).map(byte).collect()),
            features: Vec::new(),
            thresholds: Vec::new(),
            levels: Vec::new(),
            children: tree.branches().map(|branch| (branch.left / 2) as u16).collect(),
        };
        if packed.children.iter().enumerate().all(|(at, &pair)| at == usize::from(pair)) {
            packed.children.clear();
        }
        for branch in tree.branches() {
            let key = (branch.feature, threshold(branch).is_none());
            let at = self.0.partition_point(|each| (each.feature, each.thresholds.is_empty()) < key);
            packed.features.push(2 * at as u32 + u32::from(branch.missing_left));
            match &branch.rule {
                Rule::AtMost(threshold) => {
                    let is_before = |other: &f64| other.to_bits() < threshold.to_bits();
                    packed.thresholds.push(self.0[at].thresholds.partition_point(is_before) as u32);
                }
                Rule::OneOf(levels) => {
                    let before = [0].iter().chain(levels);
                    packed
                        .levels
                        .push(levels.iter().zip(before).map(|(level, before)| level - before).collect());
                }
            }
        }
        packed
    }

    /// The nodes, with 0 for each gain, value and cover. Every child exists, but they need not form a tree.
    pub fn unpack(&self, packed: PackedSplits, positions: &mut Positions) -> Result<Vec<Node>, String> {
        const UNEVEN: &str = "the lists of a tree's splits do not match in length";
        let PackedSplits { branches: Bytes(bits), features, thresholds, levels, children } = packed;
        let (splits, count) = (features.len(), 2 * features.len() + 1);
        require(bits.len() == count.div_ceil(8) && [0, splits].contains(&children.len()), UNEVEN)?;
        positions.fill(count, |at| bits[at / 8] >> (at % 8) & 1 == 1);
        require(positions.branches.len() == splits && thresholds.len() + levels.len() == splits, UNEVEN)?;
        require(children.iter().all(|&pair| usize::from(pair) < splits), "a tree has a child out of range")?;
        let (mut thresholds, mut levels) = (thresholds.into_iter(), levels.into_iter());
        let mut nodes: Vec<_> = (0..count).map(|_| Node { branch: None, value: 0.0, cover: 0.0 }).collect();
        for (split, (&at, code)) in positions.branches.iter().zip(features).enumerate() {
            let of = self.0.get(code as usize / 2).ok_or("a tree has a feature out of range")?;
            let rule = if of.thresholds.is_empty() {
                let mut levels = levels.next().ok_or(UNEVEN)?;
                (1..levels.len()).for_each(|at| levels[at] = levels[at].saturating_add(levels[at - 1]));
                Rule::OneOf(levels)
            } else {
                let position = thresholds.next().ok_or(UNEVEN)? as usize;
                Rule::AtMost(*of.thresholds.get(position).ok_or("a tree has a threshold out of range")?)
            };
            let left = 2 * children.get(split).map_or(split, |&pair| pair.into()) + 1;
            nodes[at].branch =
                Some(Branch { feature: of.feature, rule, missing_left: code % 2 == 1, left, gain: 0.0 });
        }
        Ok(nodes)
    }
}

/// Which nodes of the tree that was last unpacked are branches, and which are leaves. Loops over these lists have no
/// test for the processor to guess.
#[derive(Default)]
pub struct Positions {
    pub branches: Vec<usize>,
    pub leaves: Vec<usize>,
}

impl Positions {
    fn fill(&mut self, nodes: usize, is_branch: impl Fn(usize) -> bool) {
        self.branches.resize(nodes, 0);
        self.leaves.resize(nodes, 0);
        let mut branches = 0;
        for at in 0..nodes {
            (self.branches[branches], self.leaves[at - branches]) = (at, at);
            branches += usize::from(is_branch(at));
        }
        self.branches.truncate(branches);
        self.leaves.truncate(nodes - branches);
    }
}
