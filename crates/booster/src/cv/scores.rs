//! The results of a cross-validation.

use lossmith_data::Splitting;

use crate::history::FitWarning;
use crate::metric::Metric;

/// How one loss did.
#[derive(Clone, Debug)]
pub struct Validated {
    /// How the rows were divided.
    pub splitting: Splitting,
    /// The number of rounds: with early stopping, the best. Of automatic fits, their mean.
    pub rounds: usize,
    /// The scores of each metric.
    pub scores: Vec<FoldScores>,
    /// The first warning of each kind that a fold gave.
    pub warnings: Vec<FitWarning>,
}

impl Validated {
    pub(super) fn new(splitting: &Splitting, metrics: &[Metric]) -> Self {
        let scores = metrics.iter().map(|metric| FoldScores { metric: metric.clone(), curves: Vec::new() });
        Self { splitting: splitting.clone(), rounds: 0, scores: scores.collect(), warnings: Vec::new() }
    }

    /// Takes in one fold's curve of each metric, and its warnings.
    pub(super) fn add_fold(
        &mut self,
        curves: impl IntoIterator<Item = Vec<f64>>,
        mut warnings: Vec<FitWarning>,
    ) {
        self.scores.iter_mut().zip(curves).for_each(|(scores, curve)| scores.curves.push(curve));
        warnings.retain(|new| self.warnings.iter().all(|known| known.kind != new.kind));
        self.warnings.extend(warnings);
    }
}

/// One metric on the held-out rows.
#[derive(Clone, Debug)]
pub struct FoldScores {
    /// The metric.
    pub metric: Metric,
    /// For each fold, the value after each round up to [`Validated::rounds`]. An automatic fit has only its last.
    pub curves: Vec<Vec<f64>>,
}

impl FoldScores {
    /// Each fold's final score.
    pub fn folds(&self) -> Vec<f64> {
        self.curves.iter().filter_map(|curve| curve.last().copied()).collect()
    }

    /// The mean of the final scores. Folds count alike.
    pub fn mean(&self) -> f64 {
        self.folds().iter().sum::<f64>() / self.curves.len() as f64
    }

    /// The sample standard deviation of the final scores.
    pub fn deviation(&self) -> f64 {
        let mean = self.mean();
        (self.folds().iter().map(|score| (score - mean).powi(2)).sum::<f64>()
            / (self.curves.len() - 1) as f64)
            .sqrt()
    }
}
