//! Partial dependence, from the training weights that the trees remember.

use crate::model::{Model, Term};

impl Model {
    /// The mean of one raw score, before offset and bounds, with `feature` set to each of `values` in turn. Splits
    /// on other features are averaged over by their training weight (Friedman's method), so no data is needed.
    /// A category's value is its level's position, and NaN is missing.
    ///
    /// # Panics
    /// If the model has no such output.
    pub fn partial_dependence(&self, output: usize, feature: usize, values: &[f64]) -> Vec<f64> {
        let reads = |term: &&Term| {
            term.as_tree().is_none_or(|tree| tree.branches().any(|branch| branch.feature == feature))
        };
        let (varying, fixed): (Vec<&Term>, Vec<&Term>) =
            self.terms().iter().skip(output).step_by(self.outputs()).partition(reads);
        let rest = self.base_scores()[output] + fixed.iter().map(|term| term.expected(|_| None)).sum::<f64>();
        let mut means = vec![rest; values.len()];
        for term in varying {
            for (mean, &value) in means.iter_mut().zip(values) {
                *mean += term.expected(|at| (at == feature).then_some(value));
            }
        }
        means
    }
}
