//! One tree in XGBoost's parallel arrays.

use lossmith_model::{Branch, Rule, Tree};
use serde::Serialize;
use serde_json::{Value, json};

use super::categories::Coding;

/// The parent of the root.
const NO_PARENT: usize = i32::MAX as usize;

#[derive(Default, Serialize)]
pub(super) struct Arrays {
    id: usize,
    tree_param: Value,
    parents: Vec<usize>,
    left_children: Vec<i32>,
    right_children: Vec<i32>,
    split_indices: Vec<usize>,
    split_type: Vec<u8>,
    /// The threshold, or in a leaf its value.
    split_conditions: Vec<f32>,
    default_left: Vec<u8>,
    base_weights: Vec<f32>,
    loss_changes: Vec<f32>,
    /// XGBoost weighs paths by this in its SHAP values, so it holds the cover.
    sum_hessian: Vec<f32>,
    categories: Vec<u32>,
    categories_nodes: Vec<usize>,
    categories_segments: Vec<usize>,
    categories_sizes: Vec<usize>,
}

/// How XGBoost reads each feature.
pub(super) struct Reading<'a> {
    pub codings: &'a [Coding],
    pub missing_is_zero: &'a [bool],
}

/// A leaf's value becomes `sign * (value + start)`.
#[derive(Clone, Copy)]
pub(super) struct Leaves {
    pub start: f64,
    pub sign: f64,
}

/// A branch in XGBoost's terms: a value goes left if it is below `threshold`, or else if it is not in `levels`.
struct Split<'t> {
    threshold: f32,
    levels: &'t [u32],
    /// Whether XGBoost's left child is our right one.
    mirrored: bool,
}

impl<'t> Split<'t> {
    fn of(branch: &'t Branch) -> Self {
        match &branch.rule {
            // No number is below the least `f32`. That also stands for an empty set, which XGBoost does not take.
            Rule::OneOf(levels) => Self { threshold: f32::MIN, levels, mirrored: !levels.is_empty() },
            &Rule::AtMost(threshold) => match (threshold as f32).next_up() {
                // JSON has no infinity. All numbers go the other way from the least one instead.
                f32::INFINITY => Self { threshold: f32::MIN, levels: &[], mirrored: true },
                threshold => Self { threshold, levels: &[], mirrored: false },
            },
        }
    }
}

pub(super) fn convert(
    tree: &Tree,
    id: usize,
    reading: &Reading,
    Leaves { start, sign }: Leaves,
) -> Result<Arrays, String> {
    let nodes = tree.nodes();
    // XGBoost finds a right child just after the left one, so mirrored children change places.
    let mut order: Vec<usize> = (0..nodes.len()).collect();
    for branch in tree.branches().filter(|branch| Split::of(branch).mirrored) {
        order.swap(branch.left, branch.left + 1);
    }
    // Only ratios of covers matter, so a tree whose weights are beyond single precision is scaled.
    let cover_unit =
        Some(nodes[0].cover).filter(|&all| all > 0.0 && !(1e-10..1e30).contains(&all)).unwrap_or(1.0);
    let tree_param = json!({
        "num_deleted": "0",
        "num_feature": reading.codings.len().to_string(),
        "num_nodes": nodes.len().to_string(),
        "size_leaf_vector": "1",
    });
    let mut arrays = Arrays { id, tree_param, parents: vec![NO_PARENT; nodes.len()], ..Arrays::default() };
    for (place, node) in order.iter().map(|&at| &nodes[at]).enumerate() {
        // XGBoost divides by covers.
        arrays.sum_hessian.push(((node.cover / cover_unit) as f32).max(1e-30));
        match &node.branch {
            Some(branch) => arrays.push_branch(place, branch, reading),
            None => arrays.push_leaf(sign * (node.value + start)),
        }
    }
    let largest = tree.leaves().map(|at| (nodes[at].value + start).abs()).fold(0.0, f64::max);
    // Later trees may be as small as they like: they count for nothing beside the first.
    if (largest as f32).is_infinite() || (id == 0 && largest > 0.0 && largest < 1e-30) {
        return Err(format!(
            "tree {id} has a leaf of size {largest:e}, beyond XGBoost's single precision. ONNX can hold it"
        ));
    }
    Ok(arrays)
}

impl Arrays {
    fn push_leaf(&mut self, value: f64) {
        self.left_children.push(-1);
        self.right_children.push(-1);
        self.split_indices.push(0);
        self.split_type.push(0);
        self.split_conditions.push(value as f32);
        self.default_left.push(0);
        self.base_weights.push(value as f32);
        self.loss_changes.push(0.0);
    }

    fn push_branch(&mut self, place: usize, branch: &Branch, reading: &Reading) {
        let Split { threshold, levels, mirrored } = Split::of(branch);
        self.parents[branch.left..][..2].fill(place);
        self.left_children.push(branch.left as i32);
        self.right_children.push(branch.left as i32 + 1);
        self.split_indices.push(branch.feature);
        self.split_type.push(u8::from(!levels.is_empty()));
        self.split_conditions.push(threshold);
        let missing = if reading.missing_is_zero[branch.feature] { 0.0 } else { f64::NAN };
        self.default_left.push(u8::from((branch.child(missing) == branch.left) != mirrored));
        self.base_weights.push(0.0);
        self.loss_changes.push(if branch.gain.is_nan() {
            0.0
        } else {
            (branch.gain as f32).clamp(f32::MIN, f32::MAX)
        });
        if !levels.is_empty() {
            self.categories_nodes.push(place);
            self.categories_segments.push(self.categories.len());
            self.categories_sizes.push(levels.len());
            let (codes, first) = (&reading.codings[branch.feature].codes, self.categories.len());
            self.categories.extend(levels.iter().map(|&level| codes[level as usize]));
            self.categories[first..].sort_unstable();
        }
    }
}
