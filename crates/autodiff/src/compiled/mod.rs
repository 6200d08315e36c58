//! Derivatives of a Rust function at a point: in one call, or compiled once for an optimiser's loop.

mod matrix;
mod program;
mod schedule;

use std::sync::Arc;

use ndarray::Array2;

use crate::differentiate::Wanted;
use crate::expr::{Expr, TraceError};
pub use matrix::{NotPositiveDefinite, SparseMatrix};
use program::Recorded;

/// Why a function could not be compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// It could not be recorded.
    #[error(transparent)]
    Trace(#[from] TraceError),
    /// A sum over rows was given no columns.
    #[error("a sum over rows needs at least one column")]
    NoColumns,
    /// The columns of a sum over rows differ in length.
    #[error("column {column} has {rows} rows, but column 0 has {expected}")]
    UnequalColumns {
        /// The first that differs.
        column: usize,
        /// Its length.
        rows: usize,
        /// The length of column 0.
        expected: usize,
    },
}

/// The gradient of `function` at `x`; at a kink, the mean of both sides. For many points, keep a [`Compiled`].
///
/// ```
/// use lossmith_autodiff::{Real, gradient, hessian};
///
/// fn bowl<T: Real>(x: &[T]) -> T {
///     x.iter().map(|&v| v * v).sum::<T>() + x[0] * x[1]
/// }
///
/// assert_eq!(gradient(bowl, &[1.0, 2.0]), [4.0, 5.0]);
/// assert_eq!(hessian(bowl, &[1.0, 2.0])[[0, 1]], 1.0);
/// ```
///
/// # Panics
/// If the function cannot be recorded, which is a fault of its code and never of `x`: see [`TraceError`].
/// [`Compiled::new`] returns that error instead.
#[track_caller]
pub fn gradient(function: impl FnOnce(&[Expr]) -> Expr, x: &[f64]) -> Vec<f64> {
    recorded(Compiled::new(x.len(), function)).gradient(x)
}

/// The second derivatives of `function` at `x`. It panics as [`gradient`] does.
#[track_caller]
pub fn hessian(function: impl FnOnce(&[Expr]) -> Expr, x: &[f64]) -> Array2<f64> {
    recorded(Compiled::new(x.len(), function)).hessian(x)
}

/// The derivatives of `function` at `x`, with a row for each result. It panics as [`gradient`] does.
#[track_caller]
pub fn jacobian<Results: IntoIterator<Item = Expr>>(
    function: impl FnOnce(&[Expr]) -> Results,
    x: &[f64],
) -> Array2<f64> {
    recorded(CompiledVector::new(x.len(), function)).jacobian(x)
}

#[track_caller]
fn recorded<T>(result: Result<T, CompileError>) -> T {
    match result {
        Ok(compiled) => compiled,
        Err(error) => panic!("cannot differentiate the function: {error}"),
    }
}

/// A function of many inputs and one result, recorded once and then evaluated at any point.
///
/// Each derivative is compiled when it is first asked for. Clones share that work, and so do threads. Every
/// method panics if its point has the wrong length.
///
/// ```
/// use lossmith_autodiff::{Compiled, Real};
///
/// let bowl = Compiled::new(2, |x| (x[0] - 3.0).square() + x[1].cosh())?;
/// let mut x = vec![0.0, 1.0];
/// for _ in 0..100 {
///     x = x.iter().zip(bowl.gradient(&x)).map(|(x, slope)| x - 0.4 * slope).collect();
/// }
/// assert!((bowl.value(&x) - 1.0).abs() < 1e-12);
/// # Ok::<(), lossmith_autodiff::CompileError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Compiled(Arc<Recorded>);

impl Compiled {
    /// Records a function of `inputs` numbers.
    pub fn new(inputs: usize, function: impl FnOnce(&[Expr]) -> Expr) -> Result<Self, CompileError> {
        Ok(Self(Arc::new(Recorded::new(inputs, None, |x| [function(x)])?)))
    }

    /// The sum of `term(parameters, row)` over the rows of `columns`, as a function of that many parameters.
    /// `term` is recorded once, whatever the number of rows, and runs on a SIMD tape. The columns are copied.
    ///
    /// ```
    /// use lossmith_autodiff::{Compiled, Real};
    ///
    /// // The negative log-likelihood of Poisson counts, by the logarithm of their mean.
    /// let counts = [1.0, 7.0, 2.0, 6.0];
    /// let fit = Compiled::sum_over_rows(1, &[counts], |p, row| p[0].exp() - row[0] * p[0])?;
    /// assert!((fit.standard_errors(&[4.0.ln()])?[0] - 0.25).abs() < 1e-12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn sum_over_rows(
        parameters: usize,
        columns: &[impl AsRef<[f64]>],
        term: impl FnOnce(&[Expr], &[Expr]) -> Expr,
    ) -> Result<Self, CompileError> {
        let columns: Vec<Vec<f64>> = columns.iter().map(|column| column.as_ref().to_vec()).collect();
        let expected = columns.first().ok_or(CompileError::NoColumns)?.len();
        if let Some(column) = columns.iter().position(|column| column.len() != expected) {
            return Err(CompileError::UnequalColumns { column, rows: columns[column].len(), expected });
        }
        let function = |all: &[Expr]| [term(&all[..parameters], &all[parameters..])];
        Ok(Self(Arc::new(Recorded::new(parameters, Some(columns), function)?)))
    }

    /// How many numbers a point has.
    pub fn inputs(&self) -> usize {
        self.0.inputs
    }

    /// The value at `x`, in a numerically stable form.
    pub fn value(&self, x: &[f64]) -> f64 {
        self.0.evaluate(Wanted::Values, x).0[0]
    }

    /// The derivative by each input; at a kink, the mean of both sides.
    pub fn gradient(&self, x: &[f64]) -> Vec<f64> {
        self.value_and_gradient(x).1
    }

    /// Both, for the cost of the gradient.
    pub fn value_and_gradient(&self, x: &[f64]) -> (f64, Vec<f64>) {
        let (mut numbers, places) = self.0.evaluate(Wanted::Jacobian, x);
        let value = numbers.remove(0);
        if places.len() == x.len() {
            return (value, numbers);
        }
        let mut gradient = vec![0.0; x.len()];
        places.iter().zip(numbers).for_each(|(&(_, input), slope)| gradient[input] = slope);
        (value, gradient)
    }

    /// The second derivatives.
    pub fn hessian(&self, x: &[f64]) -> Array2<f64> {
        self.sparse_hessian(x).to_dense()
    }

    /// The second derivatives that may not be zero, from both triangles. Time and memory grow with their number.
    pub fn sparse_hessian(&self, x: &[f64]) -> SparseMatrix {
        let (numbers, places) = self.0.evaluate(Wanted::Hessian, x);
        let mut entries = Vec::with_capacity(2 * numbers.len());
        for (&(row, column), value) in places.iter().zip(numbers) {
            entries.push((row, column, value));
            entries.extend((row != column).then_some((column, row, value)));
        }
        SparseMatrix { shape: (x.len(), x.len()), entries }
    }

    /// The inverse of the Hessian. At the minimum of a negative log-likelihood, it estimates the covariance of
    /// the fitted parameters.
    pub fn covariance(&self, x: &[f64]) -> Result<Array2<f64>, NotPositiveDefinite> {
        matrix::inverse(&self.hessian(x))
    }

    /// The square roots of the diagonal of the [`covariance`](Self::covariance).
    pub fn standard_errors(&self, x: &[f64]) -> Result<Vec<f64>, NotPositiveDefinite> {
        Ok(self.covariance(x)?.diag().iter().map(|variance| variance.sqrt()).collect())
    }
}

/// As [`Compiled`], for a function with several results, such as the residuals of a least-squares problem.
#[derive(Clone, Debug)]
pub struct CompiledVector(Arc<Recorded>);

impl CompiledVector {
    /// Records a function of `inputs` numbers.
    pub fn new<Results: IntoIterator<Item = Expr>>(
        inputs: usize,
        function: impl FnOnce(&[Expr]) -> Results,
    ) -> Result<Self, CompileError> {
        Ok(Self(Arc::new(Recorded::new(inputs, None, function)?)))
    }

    /// The results at `x`.
    pub fn values(&self, x: &[f64]) -> Vec<f64> {
        self.0.evaluate(Wanted::Values, x).0
    }

    /// The derivatives, with a row for each result and a column for each input.
    pub fn jacobian(&self, x: &[f64]) -> Array2<f64> {
        self.0.jacobian(x).to_dense()
    }

    /// Those that may not be zero, row by row.
    pub fn sparse_jacobian(&self, x: &[f64]) -> SparseMatrix {
        self.0.jacobian(x)
    }
}
