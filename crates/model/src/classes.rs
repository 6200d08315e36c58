//! The class that a classifier's predictions or raw scores stand for.

use crate::{Model, unlinked};

/// A difference of scores that must be enough to decide a class.
const NUDGE: f64 = 1e-6;

impl Model {
    /// Where raw scores alone decide the class: the one score above which the second of two classes is the more
    /// likely, or 0 if there is a score for each class and the greatest wins. It is `None` for other links.
    pub fn decision_threshold(&self) -> Option<f64> {
        let classes = self.classes().filter(|_| self.link.columns().is_empty())?.len();
        let link = |scores: &[f64]| self.link.apply(scores, &[], &self.constants);
        match (classes, self.outputs(), self.link.names().len()) {
            (2, 1, columns @ (1 | 2)) => threshold(|scores| {
                let found = link(scores);
                let (first, second) = found.split_at(found.len() - scores.len());
                let lead = |row: usize| second[row] - if columns == 1 { 0.5 } else { first[row] };
                (0..scores.len()).map(lead).collect()
            }),
            (_, outputs, columns) if outputs == classes && columns == classes => {
                // In row `k`, class `k` leads by a little.
                let greatest_wins = |level: f64| {
                    let score = |at: usize| level + NUDGE * f64::from(at / classes == at % classes);
                    let found = link(&(0..classes * classes).map(score).collect::<Vec<_>>());
                    (0..classes)
                        .all(|row| likeliest(found[row..].iter().step_by(classes).copied(), classes) == row)
                };
                [-2.0, 1.5].into_iter().all(greatest_wins).then_some(0.0)
            }
            _ => None,
        }
    }
}

/// The score at which the second class's `lead` turns positive, if that rises with the score.
fn threshold(lead: impl Fn(&[f64]) -> Vec<f64>) -> Option<f64> {
    let turns_at = |score: f64| {
        let offsets = (-40..=40).map(|step: i32| f64::from(step.signum()) * NUDGE * 1.6f64.powi(step.abs()));
        let leads = lead(&offsets.map(|offset| score + offset).collect::<Vec<_>>());
        leads.is_sorted_by(|a, b| *a <= b + 1e-12)
            && leads[39] < 0.0
            && leads[40].abs() < 1e-12
            && leads[41] > 0.0
    };
    let searched = std::iter::once_with(|| unlinked::invert(&lead, &[0.0])[0]);
    [0.0, 0.5].into_iter().chain(searched).find(|&score| turns_at(score))
}

/// Whether one of a classifier's several labels is 1, by its probability.
pub fn is_positive(probability: f64) -> bool {
    probability > 0.5
}

/// The class that one row's predictions stand for: the largest of several, or the nearest to a single one.
pub fn likeliest(mut predictions: impl ExactSizeIterator<Item = f64>, classes: usize) -> usize {
    if predictions.len() == 1 {
        return predictions.next().map_or(0, |value| ((value - 0.5).ceil() as usize).min(classes - 1));
    }
    let first_largest = |best: (usize, f64), next: (usize, f64)| if next.1 > best.1 { next } else { best };
    predictions.enumerate().fold((0, f64::NEG_INFINITY), first_largest).0.min(classes - 1)
}
