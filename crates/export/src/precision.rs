//! Where single precision is enough to follow the trees.

use lossmith_booster::{Model, Rule, Term, Tree};

/// The first threshold that rounding to `f32` can carry a number across, with the name of its feature.
///
/// Training puts thresholds just where one `f32` gives way to the next, so there is such a threshold only if the
/// training values on its two sides are the same `f32`.
pub(crate) fn too_fine_threshold(model: &Model) -> Option<(&str, f64)> {
    let mut branches = model.terms().iter().filter_map(Term::as_tree).flat_map(Tree::branches);
    branches.find_map(|branch| match branch.rule {
        Rule::AtMost(threshold)
            if threshold < f64::INFINITY && threshold as f32 == threshold.next_up() as f32 =>
        {
            Some((model.schema().features[branch.feature].name.as_str(), threshold))
        }
        _ => None,
    })
}
