//! Sparse matrices as results, and the inverse of a Hessian.

use ndarray::Array2;

/// A pivot below this share of its diagonal entry is taken for rounding error.
const SMALLEST_PIVOT: f64 = 1e-12;

/// The entries of a matrix that may not be zero. Their places are the same at every point.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    /// The number of rows and of columns.
    pub shape: (usize, usize),
    /// The row, column and value of each entry. No place occurs twice.
    pub entries: Vec<(usize, usize, f64)>,
}

impl SparseMatrix {
    /// The whole matrix.
    pub fn to_dense(&self) -> Array2<f64> {
        let mut dense = Array2::zeros(self.shape);
        self.entries.iter().for_each(|&(row, column, value)| dense[[row, column]] = value);
        dense
    }
}

/// The Hessian has no inverse that could be a covariance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the Hessian is not positive definite at input {input}: the point is not a minimum, or the function does not \
     tell that input from those before it"
)]
pub struct NotPositiveDefinite {
    /// The first input at which the Cholesky factorisation fails.
    pub input: usize,
}

/// The inverse of a symmetric matrix, through its Cholesky factor.
pub(super) fn inverse(matrix: &Array2<f64>) -> Result<Array2<f64>, NotPositiveDefinite> {
    let n = matrix.nrows();
    let mut factor = Array2::<f64>::zeros((n, n));
    for (row, column) in (0..n).flat_map(|row| (0..=row).map(move |column| (row, column))) {
        let rest = matrix[[row, column]] - factor.row(row).dot(&factor.row(column));
        factor[[row, column]] = match column < row {
            true => rest / factor[[column, column]],
            false if rest > SMALLEST_PIVOT * matrix[[row, row]].abs() => rest.sqrt(),
            false => return Err(NotPositiveDefinite { input: row }),
        };
    }
    // Each row of this is a column of the factor's inverse.
    let mut solved = Array2::<f64>::zeros((n, n));
    for (unit, k) in (0..n).flat_map(|unit| (unit..n).map(move |k| (unit, k))) {
        solved[[unit, k]] = (f64::from(unit == k) - factor.row(k).dot(&solved.row(unit))) / factor[[k, k]];
    }
    Ok(Array2::from_shape_fn((n, n), |(row, column)| solved.row(row).dot(&solved.row(column))))
}
