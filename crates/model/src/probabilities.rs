//! A classifier's predictions of a table, as probabilities and classes.

use lossmith_base::{Error, Result};
use ndarray::{Array2, Axis};

use crate::{Model, is_positive, likeliest};

/// How far from 1 the sum of a row's probabilities may be.
const SUM_TOLERANCE: f64 = 1e-9;

impl Model {
    /// Each class's probability, from a classifier's predictions.
    ///
    /// One prediction for two classes is the second's probability, kept within 0 to 1. Predictions for each class
    /// that are no probabilities as they are, such as each against the rest, are cut off at 0 and scaled to sum to 1.
    /// With several labels, each column is one label's probability of being 1.
    pub fn probabilities(&self, mut predictions: Array2<f64>) -> Result<Array2<f64>> {
        if self.is_multilabel() {
            return Ok(predictions.mapv_into(|p| p.clamp(0.0, 1.0)));
        }
        let classes = self.classes().ok_or(Error::NotAClassifier)?.len();
        if (classes, predictions.ncols()) == (2, 1) {
            predictions.mapv_inplace(|p| p.clamp(0.0, 1.0));
            return Ok(ndarray::concatenate![Axis(1), 1.0 - &predictions, predictions]);
        }
        let is_distribution = |row: ndarray::ArrayView1<f64>| {
            row.iter().all(|p| (0.0..=1.0).contains(p)) && (row.sum() - 1.0).abs() <= SUM_TOLERANCE
        };
        if classes == predictions.ncols() && predictions.rows().into_iter().all(is_distribution) {
            return Ok(predictions);
        }
        if classes != predictions.ncols() || !self.loss.needs_classes() {
            return Err(Error::Data(format!(
                "the loss predicts {} values, which are not probabilities of {classes} classes",
                predictions.ncols()
            )));
        }
        for mut row in predictions.rows_mut().into_iter().filter(|row| !is_distribution(row.view())) {
            row.mapv_inplace(|p| p.clamp(f64::MIN_POSITIVE, f64::MAX / classes as f64));
            row /= row.sum();
        }
        Ok(predictions)
    }

    /// The position among [`Model::classes`] of each row's most likely class, from its predictions.
    pub fn likeliest_classes(&self, predictions: &Array2<f64>) -> Vec<usize> {
        let classes = self.classes().map_or(2, |classes| classes.len());
        predictions.rows().into_iter().map(|row| likeliest(row.iter().copied(), classes)).collect()
    }

    /// Which of its labels each row more likely has than not, from the predictions of a
    /// [multi-label](Model::is_multilabel) classifier.
    pub fn likeliest_labels(&self, predictions: &Array2<f64>) -> Array2<bool> {
        predictions.mapv(is_positive)
    }
}
