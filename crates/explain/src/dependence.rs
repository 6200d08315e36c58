//! Partial dependence, from the training weights that the trees remember.

use lossmith_model::{Model, Term};

use crate::mean::mean_value;

/// The mean of one raw score, before offset and bounds, with `feature` set to each of `values` in turn. Splits
/// on other features are averaged over by their training weight (Friedman's method), so no data is needed.
/// A category's value is its level's position, and NaN is missing.
///
/// # Panics
/// If the model has no such output.
pub fn partial_dependence(model: &Model, output: usize, feature: usize, values: &[f64]) -> Vec<f64> {
    let reads = |term: &&Term| {
        term.as_tree().is_none_or(|tree| tree.branches().any(|branch| branch.feature == feature))
    };
    let (varying, fixed): (Vec<&Term>, Vec<&Term>) =
        model.terms().iter().skip(output).step_by(model.outputs()).partition(reads);
    let rest = model.base_scores()[output] + fixed.iter().map(|term| mean_value(term, |_| None)).sum::<f64>();
    let mut means = vec![rest; values.len()];
    for term in varying {
        for (mean, &value) in means.iter_mut().zip(values) {
            *mean += mean_value(term, |at| (at == feature).then_some(value));
        }
    }
    means
}
