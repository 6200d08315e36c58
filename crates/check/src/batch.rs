//! What a callback is given, and what it returns.

use lossmith_losses::{Level, Parameter};

/// Rows at which a callback is asked for derivatives. Every number is also exact as an `f32`, unless it
/// comes from the caller's own rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// How many scores a row has.
    pub outputs: usize,
    /// The raw scores, row by row.
    pub scores: Vec<f64>,
    /// One array for each label.
    pub labels: Vec<Vec<f64>>,
    /// One array for each of the loss's columns. The rows of a group are adjacent.
    pub columns: Vec<Vec<f64>>,
    /// The name of each of [`columns`](Self::columns).
    pub column_names: Vec<String>,
    /// For each of them, the level that it indicates by 1 and 0, if the loss compares a column with one.
    pub levels: Vec<Option<Level>>,
    /// One weight for each row. All are 1, unless the callback [reads weights](Reads::weights).
    pub weights: Vec<f64>,
    /// The loss's parameters, with the values that hold for this batch.
    pub parameters: Vec<Parameter>,
}

/// A callback's derivatives, row by row, each multiplied by its row's weight.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// The derivative by each score.
    pub gradient: Vec<f64>,
    /// The second derivative by each score, if the callback has one.
    pub hessian: Option<Vec<f64>>,
}

/// What a callback takes into account beside scores, labels and columns. The checker varies only these.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// Whether it should multiply by the weights, as a custom objective of XGBoost or LightGBM must.
    pub weights: bool,
    /// The names of the parameters that it reads from the batch.
    pub parameters: Vec<String>,
}

/// One row's scores, labels and columns, in the order of a program's inputs.
pub(crate) type Point = Vec<f64>;

/// Rows that are evaluated together.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub points: Vec<Point>,
    pub weights: Vec<f64>,
}

impl Table {
    pub fn new(points: Vec<Point>) -> Self {
        Self { weights: vec![1.0; points.len()], points }
    }

    /// One input's value in every row.
    pub fn column(&self, input: usize) -> Vec<f64> {
        self.points.iter().map(|point| point[input]).collect()
    }
}
