//! The results of a cross-validation.

use lossmith_data::Splitting;

use crate::history::FitWarning;
use crate::metric::Metric;

/// How one loss did.
#[derive(Clone, Debug)]
pub struct Validated {
    /// How the rows were divided.
    pub splitting: Splitting,
    /// The number of rounds: with early stopping, the best.
    pub rounds: usize,
    /// The scores of each metric.
    pub scores: Vec<FoldScores>,
    /// The first warning of each kind that a fold gave.
    pub warnings: Vec<FitWarning>,
}

/// One metric on the held-out rows.
#[derive(Clone, Debug)]
pub struct FoldScores {
    /// The metric.
    pub metric: Metric,
    /// For each fold, the value after each round up to [`Validated::rounds`].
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
