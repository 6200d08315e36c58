//! Decision trees, as a model holds them.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// The most leaves in one tree.
pub const MAX_LEAVES: usize = 1 << 16;
/// The greatest depth of a tree.
pub const MAX_DEPTH: usize = 64;

/// The condition on which a row that has a value goes left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// The value does not exceed this threshold.
    AtMost(#[serde(with = "crate::any_float")] f64),
    /// The level is one of these, which rise. Missing and unseen levels always go right.
    OneOf(Vec<u32>),
}

/// A node that sends each row to one of two children.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    /// The feature's position in the model's schema.
    pub feature: usize,
    /// Which values go left.
    pub rule: Rule,
    /// Whether a missing value goes left.
    pub missing_left: bool,
    /// The left child's position among the nodes. The right child follows it.
    pub left: usize,
    /// The split's gain, as XGBoost counts it.
    #[serde(with = "crate::any_float")]
    pub gain: f64,
}

impl Branch {
    /// The child that a value goes to. A category's value is its level's position; NaN is missing.
    #[inline]
    pub fn child(&self, value: f64) -> usize {
        let goes_left = match &self.rule {
            Rule::AtMost(threshold) => (value <= *threshold) | (value.is_nan() & self.missing_left),
            Rule::OneOf(levels) => value >= 0.0 && levels.binary_search(&(value as u32)).is_ok(),
        };
        self.left + usize::from(!goes_left)
    }
}

/// One node of a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// How rows go on from here, or `None` in a leaf.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<Branch>,
    /// What a leaf adds to the raw score, learning rate included. Zero in other nodes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub value: f64,
    /// The total weight of the training rows that came here.
    pub cover: f64,
}

fn is_zero(value: &f64) -> bool {
    value.to_bits() == 0
}

/// A binary tree. The root is node 0, and children come after their parent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<Node>", into = "Vec<Node>")]
pub struct Tree {
    /// The trees of several outputs may share these.
    shape: Arc<Vec<Node>>,
    /// What takes the place of their values.
    own: Option<Box<OwnValues>>,
}

/// The values of a tree that shares its nodes. They take a ninth of the memory.
#[derive(Clone, Debug)]
struct OwnValues {
    /// One for each node.
    values: Vec<f64>,
    /// The nodes with these values, made only if they are asked for.
    nodes: OnceLock<Vec<Node>>,
}

impl PartialEq for Tree {
    fn eq(&self, other: &Self) -> bool {
        self.copy_nodes() == other.copy_nodes()
    }
}

impl TryFrom<Vec<Node>> for Tree {
    type Error = String;

    /// Checks that the nodes form one tree, within the limits on depth and leaves.
    fn try_from(nodes: Vec<Node>) -> Result<Self, String> {
        if !(1..2 * MAX_LEAVES).contains(&nodes.len()) {
            return Err(format!("a tree has {} nodes; it may have 1 to {}", nodes.len(), 2 * MAX_LEAVES - 1));
        }
        let is_in_range = |node: &Node| node.value.is_finite() & (0.0..f64::INFINITY).contains(&node.cover);
        if let Some(at) = nodes.iter().position(|node| !is_in_range(node)) {
            return Err(format!("node {at} of a tree has a value or cover that is out of range"));
        }
        let orphan = |at: usize| format!("node {at} of a tree has no parent");
        let mut depths: Vec<Option<u8>> = vec![None; nodes.len()];
        depths[0] = Some(0);
        for (at, branch) in numbered_branches(&nodes) {
            let depth = depths[at].ok_or_else(|| orphan(at))?;
            if branch.left <= at || branch.left >= nodes.len() - 1 {
                return Err(format!("node {at} of a tree has a child out of range, or in a cycle"));
            }
            if usize::from(depth) == MAX_DEPTH {
                return Err(format!("a tree is deeper than {MAX_DEPTH}"));
            }
            if depths[branch.left..][..2].iter_mut().any(|child| child.replace(depth + 1).is_some()) {
                return Err(format!("node {at} of a tree shares a child with another"));
            }
            let sound = match &branch.rule {
                Rule::AtMost(threshold) => !threshold.is_nan(),
                Rule::OneOf(levels) => !branch.missing_left && levels.is_sorted(),
            };
            if !sound {
                return Err(format!("node {at} of a tree has a malformed rule"));
            }
        }
        depths
            .iter()
            .position(Option::is_none)
            .map_or(Ok(Self { shape: nodes.into(), own: None }), |at| Err(orphan(at)))
    }
}

/// The branches and their positions.
fn numbered_branches(nodes: &[Node]) -> impl Iterator<Item = (usize, &Branch)> {
    positions(nodes, true).filter_map(|at| Some((at, nodes[at].branch.as_ref()?)))
}

/// The positions of the branches, or else of the leaves. They are picked out of a bit mask, since the processor cannot
/// guess which a node is, and its wrong guesses would take most of the time of opening a model.
fn positions(nodes: &[Node], of_branches: bool) -> impl Iterator<Item = usize> {
    let (mut chunks, mut first, mut mask) = (nodes.chunks(64).enumerate(), 0, 0u64);
    std::iter::from_fn(move || {
        while mask == 0 {
            let (number, chunk) = chunks.next()?;
            first = 64 * number;
            mask = chunk
                .iter()
                .rfold(0, |mask, node| mask << 1 | u64::from(node.branch.is_some() == of_branches));
        }
        let at = first + mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(at)
    })
}

impl From<Tree> for Vec<Node> {
    fn from(tree: Tree) -> Self {
        tree.copy_nodes()
    }
}

impl Tree {
    /// The nodes.
    pub fn nodes(&self) -> &[Node] {
        self.own.as_ref().map_or(&self.shape, |own| own.nodes.get_or_init(|| self.copy_nodes()))
    }

    /// The nodes, but for their values, which may be another tree's. Unlike [`Tree::nodes`], it never copies them.
    pub fn shape(&self) -> &[Node] {
        &self.shape
    }

    /// The value of the node at this position.
    #[inline]
    pub fn value_at(&self, at: usize) -> f64 {
        self.own.as_ref().map_or_else(|| self.shape[at].value, |own| own.values[at])
    }

    fn copy_nodes(&self) -> Vec<Node> {
        self.shape
            .iter()
            .enumerate()
            .map(|(at, node)| Node { value: self.value_at(at), ..node.clone() })
            .collect()
    }

    /// A tree that shares this one's splits, gains and covers, and has these values in its leaves.
    #[must_use]
    pub fn with_leaf_values(&self, leaf_values: &[f64]) -> Self {
        let mut values = vec![0.0; self.shape.len()];
        self.leaves().zip(leaf_values).for_each(|(at, value)| values[at] = *value);
        Self { shape: self.shape.clone(), own: Some(Box::new(OwnValues { values, nodes: OnceLock::new() })) }
    }

    /// Whether both trees have one shape in memory.
    pub fn shares_shape_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shape, &other.shape)
    }

    /// The nodes, once they are this tree's alone.
    fn nodes_mut(&mut self) -> &mut Vec<Node> {
        if self.own.is_some() {
            *self = Self { shape: self.copy_nodes().into(), own: None };
        }
        Arc::make_mut(&mut self.shape)
    }

    /// A tree of one leaf, which rows of this weight reach.
    pub fn stump(value: f64, cover: f64) -> Self {
        Self { shape: vec![Node { branch: None, value, cover }].into(), own: None }
    }

    /// The nodes that split.
    pub fn branches(&self) -> impl Iterator<Item = &Branch> {
        self.numbered_branches().map(|(_, branch)| branch)
    }

    /// The same, with their positions.
    pub(crate) fn numbered_branches(&self) -> impl Iterator<Item = (usize, &Branch)> {
        numbered_branches(&self.shape)
    }

    /// Whether both trees have the same splits at the same nodes, so that any row reaches the same leaf in both.
    pub fn has_splits_of(&self, other: &Self) -> bool {
        let same = |a: &Branch, b: &Branch| {
            (a.feature, a.missing_left, a.left) == (b.feature, b.missing_left, b.left)
                && match (&a.rule, &b.rule) {
                    (Rule::AtMost(a), Rule::AtMost(b)) => a.to_bits() == b.to_bits(),
                    (a, b) => a == b,
                }
        };
        let same_node = |(a, b): (&Node, &Node)| match (&a.branch, &b.branch) {
            (Some(a), Some(b)) => same(a, b),
            (a, b) => a.is_none() && b.is_none(),
        };
        self.shares_shape_with(other)
            || (self.shape.len() == other.shape.len() && self.shape.iter().zip(other.shape()).all(same_node))
    }

    /// The position of the leaf that a row reaches, given its value of each feature.
    #[inline]
    pub fn leaf(&self, value: impl Fn(usize) -> f64) -> usize {
        let mut at = 0;
        while let Some(branch) = &self.shape[at].branch {
            at = branch.child(value(branch.feature));
        }
        at
    }

    /// The positions of the leaves among the nodes. A leaf's number is its place in this list.
    pub fn leaves(&self) -> impl Iterator<Item = usize> {
        positions(&self.shape, false)
    }

    /// The leaves' values, by their numbers.
    pub fn leaf_values(&self) -> Vec<f64> {
        self.leaves().map(|at| self.value_at(at)).collect()
    }

    /// Replaces the leaves' values.
    pub fn set_leaf_values(&mut self, values: &[f64]) {
        if self.own.is_some() {
            *self = self.with_leaf_values(values);
            return;
        }
        let leaves = self.nodes_mut().iter_mut().filter(|node| node.branch.is_none());
        leaves.zip(values).for_each(|(leaf, value)| leaf.value = *value);
    }

    /// Multiplies the gain of every split.
    pub fn scale_gains(&mut self, factor: f64) {
        self.nodes_mut()
            .iter_mut()
            .filter_map(|node| node.branch.as_mut())
            .for_each(|branch| branch.gain *= factor);
    }

    /// Replaces the leaves' covers, and gives each branch the sum of its children's.
    pub fn set_leaf_covers(&mut self, covers: impl Iterator<Item = f64>) {
        let nodes = self.nodes_mut();
        nodes
            .iter_mut()
            .filter(|node| node.branch.is_none())
            .zip(covers)
            .for_each(|(leaf, cover)| leaf.cover = cover);
        for at in (0..nodes.len()).rev() {
            if let Some(branch) = &nodes[at].branch {
                nodes[at].cover = nodes[branch.left].cover + nodes[branch.left + 1].cover;
            }
        }
    }
}
