//! Smaller tables that stand in for the training rows while the start is looked for.

use std::borrow::Cow;

use lossmith_objective::Rows;

use crate::data::Place;

/// The most distinct labels that are worth merging.
const FEW_LABELS: usize = 1024;

/// Rows, and the fixed part of their scores.
pub(super) struct Reduced {
    pub rows: Rows<'static>,
    pub offset: Option<Vec<f64>>,
}

impl Reduced {
    /// A sample of about `size` rows of the whole table.
    pub fn sample(table: &Rows, offset: Option<&[f64]>, place: &Place, size: usize) -> Self {
        let chosen = place.sample(size);
        let take = |values: &[f64]| chosen.iter().map(|&row| values[row]).collect::<Vec<f64>>();
        let take_all = |columns: &[Cow<[f64]>]| columns.iter().map(|column| take(column).into()).collect();
        let weights = table.weights.as_ref().map(|weights| take(weights).into());
        Self {
            rows: Rows { labels: take_all(&table.labels), columns: take_all(&table.columns), weights },
            offset: offset.map(|offset| offset.chunks(place.rows.max(1)).flat_map(take).collect()),
        }
    }

    /// One row for each distinct label, with their total weight, and each row's place among them. That is the same
    /// table to a loss that reads nothing else; it is made where labels are small whole numbers, as classes are.
    pub fn merged(table: &Rows) -> Option<(Self, Vec<usize>)> {
        let ([labels], []) = (&table.labels[..], &table.columns[..]) else { return None };
        let mut weights = vec![0.0; FEW_LABELS];
        for (row, &label) in labels.iter().enumerate() {
            *weights.get_mut(label as usize).filter(|_| (label as usize) as f64 == label)? +=
                table.weight(row);
        }
        let present: Vec<usize> = (0..FEW_LABELS).filter(|&label| weights[label] > 0.0).collect();
        let rows = Rows {
            labels: vec![present.iter().map(|&label| label as f64).collect()],
            columns: Vec::new(),
            weights: Some(present.iter().map(|&label| weights[label]).collect()),
        };
        let places = (0..FEW_LABELS).map(|label| present.partition_point(|&other| other < label)).collect();
        Some((Self { rows, offset: None }, places))
    }
}
