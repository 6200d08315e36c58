//! Random trees, and models made of them.

use lossmith_base::random::Key;
use lossmith_model::{
    Bounds, Branch, FeatureInfo, FeatureKind, Model, Node, Opaque, Roles, Rule, Schema, Stored, Term, Tree,
};

/// Features 0 to 2 are numbers, and the last is a category.
pub const FEATURES: usize = 4;
pub const LEVELS: u32 = 300;

pub fn feature(name: &str, levels: u32) -> FeatureInfo {
    FeatureInfo {
        name: name.into(),
        kind: if levels > 0 { FeatureKind::Category } else { FeatureKind::Number },
        levels: (0..levels).map(|level| format!("level {level}")).collect(),
        ordered: false,
        levels_of: None,
        storage: None,
    }
}

pub fn stored(outputs: usize, terms: Vec<Term>) -> Stored {
    let features = vec![feature("f0", 0), feature("f1", 0), feature("area", 0), feature("shop", LEVELS)];
    Stored {
        calibration: None,
        offset_outputs: Default::default(),
        loss: if outputs == 1 { "(f - y)^2" } else { "total((f - y)^2)" }.into(),
        loss_name: None,
        labels: outputs,
        classes: None,
        schema: Schema { features, named: false, headers: Vec::new(), durations_in_seconds: false },
        roles: Roles::default(),
        uses_offset: false,
        base_scores: vec![0.25; outputs],
        bounds: vec![Bounds::NONE; outputs],
        learned: Vec::new(),
        statistics: Vec::new(),
        scoring_statistics: Vec::new(),
        jitter: 0.0,
        terms,
        history: Opaque::default(),
        checkpoint: None,
    }
}

pub fn model(outputs: usize, trees: impl IntoIterator<Item = Tree>) -> Model {
    Model::new(stored(outputs, trees.into_iter().map(Term::Tree).collect())).unwrap()
}

pub fn below(key: Key, count: usize) -> usize {
    (key.uniform() * count as f64) as usize
}

/// A tree that is grown by splitting leaves in any order. Its gains, values and covers use all their bits.
pub fn tree(key: Key, splits: usize) -> Tree {
    let leaf = Node { branch: None, value: 0.0, cover: 0.0 };
    let (mut nodes, mut leaves) = (vec![leaf.clone()], vec![0]);
    for key in (0..splits as u64).map(|split| key.with(split)) {
        let (feature, left) = (below(key.with(0), FEATURES), nodes.len());
        let rule = match (feature, below(key.with(1), 40)) {
            (3, _) => {
                Rule::OneOf((0..LEVELS).filter(|&at| key.with(2).with(at.into()).uniform() < 0.05).collect())
            }
            (_, 0) => Rule::AtMost(f64::INFINITY),
            (_, 1) => Rule::AtMost(-0.0),
            (_, edge) => Rule::AtMost((edge - 2) as f64 / 37.0),
        };
        let missing_left = feature < 3 && key.with(3).uniform() < 0.5;
        let at = leaves.swap_remove(below(key.with(4), leaves.len()));
        nodes[at].branch =
            Some(Branch { feature, rule, missing_left, left, gain: key.with(5).uniform().ln_1p() });
        nodes.extend([leaf.clone(), leaf.clone()]);
        leaves.extend([left, left + 1]);
    }
    let mut tree = Tree::try_from(nodes).unwrap();
    tree.set_leaf_covers((0..).map(|leaf| key.with(leaf).with(6).uniform().exp()));
    with_values(&tree, key)
}

/// The same splits, with other values in the leaves.
pub fn with_values(tree: &Tree, key: Key) -> Tree {
    let mut tree = tree.clone();
    let value = |leaf| (key.with(leaf as u64).with(7).uniform() - 0.5).sinh();
    tree.set_leaf_values(&tree.leaves().map(value).collect::<Vec<_>>());
    tree
}

pub fn changed(tree: &Tree, change: impl FnMut(&mut Node)) -> Tree {
    let mut nodes = tree.nodes().to_vec();
    nodes.iter_mut().for_each(change);
    nodes.try_into().unwrap()
}

/// Trees of any size, from single leaves on. Most have the splits of the one before, within a round or across two.
pub fn mixed_trees(key: Key, count: usize) -> Vec<Tree> {
    let mut trees: Vec<Tree> = Vec::new();
    for key in (0..count as u64).map(|at| key.with(at)) {
        trees.push(match trees.last().filter(|_| key.uniform() < 0.6) {
            Some(before) => with_values(before, key),
            None => tree(key, [0, 0, 1, 2, 7, 30, 300][below(key.with(99), 7)]),
        });
    }
    trees
}
