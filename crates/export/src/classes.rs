//! A classifier's export gives what `predict_proba` does: probabilities, in the sorted order of the classes.

use lossmith_model::{Classes, Model};

use crate::ExportOptions;
use crate::transform::{Standard, Transform};

/// From a classifier's predictions to the exported ones.
pub(crate) struct Probabilities {
    /// The model's number of each class, in sorted order.
    pub order: Vec<usize>,
    /// Whether there is one column: the probability of the second of two classes.
    pub is_single: bool,
    /// Whether predictions can lie outside 0 to 1, or have another sum than 1.
    pub needs_scaling: bool,
}

impl Probabilities {
    /// `None` if the export gives other things than probabilities.
    pub fn of(model: &Model, options: ExportOptions) -> Option<Self> {
        let (classes, columns) = (model.classes().filter(|_| !options.raw)?, model.link().names().len());
        let is_single = (classes.len(), columns) == (2, 1);
        if !is_single && columns != classes.len() {
            return None;
        }
        let mut order: Vec<usize> = (0..classes.len()).collect();
        match classes {
            Classes::Numbers(values) => order.sort_by(|&a, &b| values[a].total_cmp(&values[b])),
            Classes::Text(names) => order.sort_by_key(|&at| &names[at]),
        }
        let needs_scaling = match Transform::of(model, false) {
            Transform::Standard(Standard::Softmax) => false,
            Transform::Standard(Standard::Sigmoid) if is_single => false,
            _ => is_single || model.loss().needs_classes(),
        };
        Some(Self { order, is_single, needs_scaling })
    }

    /// Whether the model numbers its classes in another order than the sorted one.
    pub fn is_reordered(&self) -> bool {
        !self.order.is_sorted()
    }

    /// One thing for each of the model's classes, in the sorted order of those.
    pub fn sorted<T: Clone>(&self, by_class: &[T]) -> Vec<T> {
        self.order.iter().map(|&at| by_class[at].clone()).collect()
    }
}
