//! Derivatives of Rust functions at a point, against analytic ones.

use lossmith_autodiff::{CompileError, Compiled, CompiledVector, Dual, Expr, NotPositiveDefinite, Real};
use lossmith_autodiff::{gradient, hessian, jacobian};
use ndarray::array;

use crate::close;

fn rosenbrock<T: Real>(x: &[T]) -> T {
    x.windows(2).map(|x| 100.0 * (x[1] - x[0].square()).square() + (1.0 - x[0]).square()).sum()
}

fn point(inputs: usize) -> Vec<f64> {
    (0..inputs).map(|k| (k as f64 + 0.5).sin()).collect()
}

#[test]
fn one_call_gives_each_derivative() {
    assert_eq!(gradient(rosenbrock, &[1.0, 2.0]), [-400.0, 200.0]);
    assert_eq!(hessian(rosenbrock, &[1.0, 2.0]), array![[402.0, -400.0], [-400.0, 200.0]]);
    let tall = jacobian(|x| [x[0] * x[1], x[1], 3.0.into()], &[2.0, 5.0]);
    assert_eq!(tall, array![[5.0, 2.0], [0.0, 1.0], [0.0, 0.0]]);
    assert_eq!(
        jacobian(|x| vec![x[0] * x[2], x[0] * x[0]], &[2.0, 5.0, 7.0]),
        array![[7.0, 0.0, 2.0], [4.0, 0.0, 0.0]]
    );
    assert_eq!(gradient(|x| x[1].exp(), &[9.0, 0.0, 9.0]), [0.0, 1.0, 0.0]);
    assert_eq!(hessian(|_| 1.0.into(), &[]).dim(), (0, 0));
}

#[test]
fn a_compiled_function_is_stable_and_right_on_and_off_its_kinks() {
    let function =
        Compiled::new(2, |x| (1.0 + x[0].exp()).ln() + x[1].max(0.0).square() + x[1].abs()).unwrap();
    assert_eq!(function.value_and_gradient(&[800.0, 2.0]), (806.0, vec![1.0, 5.0]));
    assert_eq!(function.gradient(&[0.0, 0.0]), [0.5, 0.0]);
    assert_eq!(function.hessian(&[0.0, 0.0]), array![[0.25, 0.0], [0.0, 1.0]]);
}

#[test]
fn a_banded_hessian_lists_only_its_band() {
    let x = point(3000);
    let found = Compiled::new(x.len(), rosenbrock).unwrap().sparse_hessian(&x);
    assert_eq!(found.entries.len(), 3 * x.len() - 2);
    for (row, column, value) in found.entries {
        let own = x.get(row + 1).map_or(0.0, |next| 1200.0 * x[row] * x[row] - 400.0 * next + 2.0);
        let expected =
            if row == column { own + if row > 0 { 200.0 } else { 0.0 } } else { -400.0 * x[row.min(column)] };
        assert!(close(value, expected), "{row}, {column}");
    }
}

#[test]
fn an_input_that_all_terms_share_adds_one_row_and_column() {
    let x = point(3000);
    let random_effects = Compiled::new(x.len(), |x| x[1..].iter().map(|&u| x[0].exp() * u.square()).sum());
    let found = random_effects.unwrap().sparse_hessian(&x);
    assert_eq!(found.entries.len(), 3 * x.len() - 2);
    let expected = |row: usize, column: usize| match (row.min(column), row.max(column)) {
        (0, 0) => x[1..].iter().map(|u| u * u).sum(),
        (0, other) => 2.0 * x[other],
        _ => 2.0,
    };
    assert!(
        found.entries.iter().all(|&(row, column, value)| close(value, x[0].exp() * expected(row, column)))
    );
}

/// Long batches of costly functions, and long chains of each kind that turn both ways.
fn batches_and_chains<T: Real>(x: &[T]) -> T {
    let alternating = x.iter().fold(T::zero(), |sum, &x| x.sin().powi(3) - sum - x.softplus());
    let product: T = x.iter().map(|&x| 1.0 + 0.01 * x.tanh()).product();
    let largest = x.iter().fold(T::from(-9.0), |most, &x| most.max(x));
    let powers: T =
        x.windows(2).map(|x| (2.0 + x[0]).powf(x[1]) + x[0].logaddexp(x[1]) / (3.0 + x[1]).powi(5)).sum();
    alternating * product + largest * powers
}

#[test]
fn a_large_gradient_is_that_of_dual_numbers() {
    let x = point(70);
    let (value, found) = Compiled::new(x.len(), batches_and_chains).unwrap().value_and_gradient(&x);
    assert!(close(value, batches_and_chains(&x)));
    for (by, &slope) in found.iter().enumerate() {
        let duals: Vec<Dual> = x.iter().enumerate().map(|(k, &x)| Dual::new(x, f64::from(k == by))).collect();
        assert!(close(slope, batches_and_chains(&duals).tangent), "input {by}");
    }
}

#[test]
fn a_sparse_jacobian_has_the_same_places_at_every_point() {
    let steps = CompiledVector::new(3, |x| [x[0] * x[1], x[2].max(x[1]), x[2]]).unwrap();
    assert_eq!(steps.values(&[2.0, 3.0, 4.0]), [6.0, 4.0, 4.0]);
    let entries = [(0, 0, 3.0), (0, 1, 0.0), (1, 1, 0.5), (1, 2, 0.5), (2, 2, 1.0)];
    assert_eq!(steps.sparse_jacobian(&[0.0, 3.0, 3.0]).entries, entries);
}

#[test]
fn a_line_has_the_standard_errors_of_least_squares() {
    let x = point(1203);
    let y: Vec<f64> = x.iter().zip(x.iter().rev()).map(|(x, noise)| 1.0 + 2.0 * x + noise.powi(3)).collect();
    let term = |p: &[Expr], row: &[Expr]| 0.5 * (row[1] - p[0] - p[1] * row[0]).square();
    let (fit, at) = (Compiled::sum_over_rows(2, &[&x, &y], term).unwrap(), [0.3, -0.2]);
    let sum = |term: &dyn Fn(f64, f64) -> f64| {
        x.iter().zip(&y).map(|(&x, &y)| term(x, at[0] + at[1] * x - y)).sum()
    };
    let (value, slopes) = fit.value_and_gradient(&at);
    assert!(close(value, sum(&|_, r| 0.5 * r * r)) && close(fit.value(&at), value));
    assert!(close(slopes[0], sum(&|_, r| r)) && close(slopes[1], sum(&|x, r| x * r)));
    let (n, total, squares) = (x.len() as f64, sum(&|x, _| x), sum(&|x, _| x * x));
    let (errors, determinant) = (fit.standard_errors(&at).unwrap(), n * squares - total * total);
    assert!(close(errors[0], (squares / determinant).sqrt()) && close(errors[1], (n / determinant).sqrt()));
    assert!(close(fit.covariance(&at).unwrap()[[0, 1]], -total / determinant));
}

#[test]
fn a_sum_over_rows_splits_its_kinks_and_may_be_empty() {
    let deviation =
        |rows: &[f64]| Compiled::sum_over_rows(1, &[rows], |p, row| (p[0] - row[0]).abs()).unwrap();
    assert_eq!(deviation(&[1.0, 2.0, 5.0, 7.0]).value_and_gradient(&[2.0]), (9.0, vec![-1.0]));
    assert_eq!(deviation(&[]).value_and_gradient(&[2.0]), (0.0, vec![0.0]));
}

#[test]
fn bad_columns_and_flat_directions_are_errors() {
    let term = |p: &[Expr], row: &[Expr]| (0.1 * p[0] + 0.7 * p[1] - row[0]).square();
    let ragged = Compiled::sum_over_rows(2, &[vec![1.0], vec![1.0, 2.0]], term).unwrap_err();
    assert_eq!(ragged.to_string(), "column 1 has 2 rows, but column 0 has 1");
    assert_eq!(Compiled::sum_over_rows(2, &[] as &[&[f64]], term).unwrap_err(), CompileError::NoColumns);
    let collinear = Compiled::sum_over_rows(2, &[[1.0, 2.0, 4.0]], term).unwrap();
    assert_eq!(collinear.standard_errors(&[0.0, 0.0]), Err(NotPositiveDefinite { input: 1 }));
}
