//! A term's mean value where only some features are known.

use lossmith_model::{Branch, Term, Tree};

/// The shares of a branch's training weight that went left and right. Without any, each side has half.
pub(crate) fn shares(tree: &Tree, branch: &Branch) -> [f64; 2] {
    let [left, right] = [0, 1].map(|side| tree.shape()[branch.left + side].cover / 2.0);
    if left + right > 0.0 { [left / (left + right), right / (left + right)] } else { [0.5; 2] }
}

/// The mean value below a node. A split on a feature that `known` gives no value for is averaged over.
pub(crate) fn mean_below(tree: &Tree, at: usize, known: &impl Fn(usize) -> Option<f64>) -> f64 {
    let Some(branch) = &tree.shape()[at].branch else { return tree.value_at(at) };
    if let Some(value) = known(branch.feature) {
        return mean_below(tree, branch.child(value), known);
    }
    let [left, right] = shares(tree, branch);
    left * mean_below(tree, branch.left, known) + right * mean_below(tree, branch.left + 1, known)
}

/// The term's mean value, given only the features that `known` has a value for.
pub(crate) fn mean_value(term: &Term, known: impl Fn(usize) -> Option<f64>) -> f64 {
    match term {
        Term::Tree(tree) => mean_below(tree, 0, &known),
        Term::Linear(linear) => linear.value(|feature| known(feature).unwrap_or(f64::NAN)),
    }
}
