//! What goes into an evaluation and what comes out.

use std::borrow::Cow;

use crate::inputs::split;

/// The columns of a table that a loss reads. All have the same length.
#[derive(Clone, Debug, Default)]
pub struct Rows<'a> {
    /// One array for each label.
    pub labels: Vec<Cow<'a, [f64]>>,
    /// The loss's named columns, in its order. A text column, such as a group, is given as codes.
    pub columns: Vec<Cow<'a, [f64]>>,
    /// Sample weights. `None` weighs every row 1.
    pub weights: Option<Cow<'a, [f64]>>,
}

impl Rows<'_> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.labels.iter().chain(&self.columns).chain(&self.weights).next().map_or(0, |array| array.len())
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The weight of one row.
    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }
}

/// How far to differentiate. Each order includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Order {
    /// The value alone.
    Value,
    /// The value and the gradient.
    Gradient,
    /// The value, the gradient and the diagonal of the Hessian.
    Hessian,
    /// Those and the rest of the Hessian. Only an [`Evaluator`](crate::Evaluator) has it, and only for an objective
    /// that [has one](crate::Objective::has_whole_hessian).
    WholeHessian,
}

/// The loss of some rows and its derivatives by their scores, not multiplied by the rows' weights.
///
/// With several outputs, entry `k * len + i` belongs to output `k` of row `i`. What the [`Order`] does not
/// ask for is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Derivatives {
    /// The loss of each row.
    pub value: Vec<f64>,
    /// The first derivative by each score.
    pub gradient: Vec<f64>,
    /// The second derivative by each score.
    pub hessian: Vec<f64>,
    /// The second derivative by each pair of scores: (1, 0), (2, 0), (2, 1), (3, 0) and so on.
    pub cross: Vec<f64>,
}

/// The weighted mean loss and its derivatives by the learned constants.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedDerivatives {
    /// The weighted mean loss.
    pub value: f64,
    /// Its derivative by each learned constant.
    pub gradient: Vec<f64>,
    /// Its full Hessian, row-major, if the [`Order`] asks for it.
    pub hessian: Vec<f64>,
}

impl Derivatives {
    /// Sizes the arrays for an evaluation.
    pub(crate) fn resize(&mut self, len: usize, outputs: usize, order: Order) {
        let size = |needed_from| if order >= needed_from { outputs * len } else { 0 };
        self.value.resize(len, 0.0);
        self.gradient.resize(size(Order::Gradient), 0.0);
        self.hessian.resize(size(Order::Hessian), 0.0);
        self.cross.resize(size(Order::WholeHessian) * (outputs - 1) / 2, 0.0);
    }

    /// One array for each output of a tape: the value, each gradient, each Hessian.
    pub(crate) fn arrays(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let len = self.value.len();
        [&mut self.value, &mut self.gradient, &mut self.hessian, &mut self.cross]
            .into_iter()
            .flat_map(move |all| split(all, len))
    }
}
