//! All trees, as one `TreeEnsemble` operator.

use lossmith_model::{Model, Rule, Tree};

use super::builder::{Builder, ML_DOMAIN, Value};
use super::proto::{Attribute, Tensor};

const AT_MOST: i32 = 0;
const BELOW: i32 = 1;
const MEMBER: i32 = 6;

/// The operator numbers branches and leaves separately, across all trees.
#[derive(Default)]
struct Ensemble {
    roots: Vec<i64>,
    features: Vec<i64>,
    modes: Vec<i32>,
    thresholds: Vec<f64>,
    missing_true: Vec<i64>,
    /// The child if the test is true and if it is false, and whether each is a leaf.
    children: [Vec<i64>; 2],
    child_is_leaf: [Vec<i64>; 2],
    /// The levels of each `MEMBER` test, each list ended by NaN. They count from 1, since ONNX's reference
    /// implementation ends a list at 0 too.
    members: Vec<f64>,
    leaf_outputs: Vec<i64>,
    leaf_values: Vec<f64>,
}

/// The sum of the trees for each output, unless there are none.
pub(super) fn emit(builder: &mut Builder, model: &Model, mut features: Value) -> Option<Value> {
    // ONNX Runtime 1.21 to 1.23 takes a root for a leaf if its children have equal numbers, though one be a branch
    // (onnxruntime#24679). Such a branch has the number after the root's; two unused leaves put every leaf past it.
    let mut all = Ensemble { leaf_outputs: vec![0; 2], leaf_values: vec![0.0; 2], ..Ensemble::default() };
    for (at, term) in model.terms().iter().enumerate() {
        if let Some(tree) = term.as_tree() {
            all.push_tree(tree, at % model.outputs());
        }
    }
    if all.roots.is_empty() {
        return None;
    }
    let ([if_true, if_false], [true_is_leaf, false_is_leaf]) = (all.children, all.child_is_leaf);
    let mut attributes = vec![
        Attribute::int("n_targets", model.outputs() as i64),
        Attribute::ints("tree_roots", all.roots),
        Attribute::ints("nodes_featureids", all.features),
        Attribute::tensor("nodes_modes", Tensor::bytes(all.modes)),
        Attribute::tensor("nodes_splits", Tensor::doubles(all.thresholds)),
        Attribute::ints("nodes_missing_value_tracks_true", all.missing_true),
        Attribute::ints("nodes_truenodeids", if_true),
        Attribute::ints("nodes_trueleafs", true_is_leaf),
        Attribute::ints("nodes_falsenodeids", if_false),
        Attribute::ints("nodes_falseleafs", false_is_leaf),
        Attribute::ints("leaf_targetids", all.leaf_outputs),
        Attribute::tensor("leaf_weights", Tensor::doubles(all.leaf_values)),
    ];
    if !all.members.is_empty() {
        attributes.push(Attribute::tensor("membership_values", Tensor::doubles(all.members)));
        let shifts = model.schema().features.iter().map(|info| f64::from(!info.levels.is_empty()));
        let shifts = builder.constant(Tensor::doubles(shifts.collect()));
        features = builder.op("Add", &[features, shifts]);
    }
    Some(builder.op_with(ML_DOMAIN, "TreeEnsemble", &[features], attributes))
}

impl Ensemble {
    fn push_tree(&mut self, tree: &Tree, output: usize) {
        self.roots.push(self.modes.len() as i64);
        if tree.nodes().len() > 1 {
            self.push_node(tree, 0, output);
            return;
        }
        // A root must be a branch, so a lone leaf stands on both sides of one.
        let at = self.push_test(0, &Rule::AtMost(0.0), false);
        for side in 0..2 {
            (self.children[side][at], self.child_is_leaf[side][at]) = self.push_node(tree, 0, output);
        }
    }

    /// Adds a node and all below it, depth first. Returns its number, and 1 if it is a leaf.
    fn push_node(&mut self, tree: &Tree, at: usize, output: usize) -> (i64, i64) {
        let node = &tree.nodes()[at];
        let Some(branch) = &node.branch else {
            self.leaf_outputs.push(output as i64);
            self.leaf_values.push(node.value);
            return (self.leaf_values.len() as i64 - 1, 1);
        };
        let at = self.push_test(branch.feature, &branch.rule, branch.missing_left);
        for side in 0..2 {
            (self.children[side][at], self.child_is_leaf[side][at]) =
                self.push_node(tree, branch.left + side, output);
        }
        (at as i64, 0)
    }

    fn push_test(&mut self, feature: usize, rule: &Rule, missing_left: bool) -> usize {
        let (mode, threshold) = match rule {
            Rule::AtMost(threshold) => (AT_MOST, *threshold),
            Rule::OneOf(levels) if levels.is_empty() => (BELOW, f64::NEG_INFINITY),
            Rule::OneOf(levels) => {
                self.members.extend(levels.iter().map(|&level| f64::from(level + 1)).chain([f64::NAN]));
                (MEMBER, 0.0)
            }
        };
        self.features.push(feature as i64);
        self.modes.push(mode);
        self.thresholds.push(threshold);
        self.missing_true.push(missing_left.into());
        self.children.iter_mut().chain(&mut self.child_is_leaf).for_each(|list| list.push(0));
        self.modes.len() - 1
    }
}
