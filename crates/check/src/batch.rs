//! What a callback is given, and what it returns.

use lossmith_losses::{Level, Parameter};
use lossmith_objective::Rows;

use crate::error::CheckError;

/// Rows at which a callback is asked for derivatives. Every number is also exact as an `f32`, unless it
/// comes from the caller's own rows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Batch {
    /// How many scores a row has.
    pub outputs: usize,
    /// The raw scores, one output after another as an [`Objective`](lossmith_objective::Objective) takes them.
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

impl Batch {
    /// The labels, columns and weights, as an [`Objective`](lossmith_objective::Objective) takes them.
    pub fn rows(&self) -> Rows<'_> {
        let [labels, columns] = [&self.labels, &self.columns].map(|all| all.iter().map(Into::into).collect());
        Rows { labels, columns, weights: Some(self.weights.as_slice().into()) }
    }

    /// Refuses a loss that reads anything but so many scores and labels.
    pub(crate) fn require_shape(&self, outputs: usize, labels: usize) -> Result<(), CheckError> {
        let problem = if let Some(column) = self.column_names.first() {
            format!("this loss also reads the column `{column}`; check it with a callback")
        } else if self.outputs != outputs {
            format!("the number of scores is {} in this loss, but {outputs} in the function", self.outputs)
        } else if self.labels.len() != labels {
            format!(
                "the number of labels is {} in this loss, but {labels} in the function",
                self.labels.len()
            )
        } else {
            return Ok(());
        };
        Err(CheckError::Shape(problem))
    }
}

/// A callback's derivatives, laid out as the scores are, each multiplied by its row's weight.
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

/// The order of a flat array that has a number for each row and output.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layout {
    OutputMajor,
    RowMajor,
}

impl Layout {
    pub fn index(self, (row, output): (usize, usize), (rows, outputs): (usize, usize)) -> usize {
        match self {
            Self::OutputMajor => output * rows + row,
            Self::RowMajor => row * outputs + output,
        }
    }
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
