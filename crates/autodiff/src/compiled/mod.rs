//! Derivatives of a Rust function at a point.

use ndarray::Array2;

use crate::{Curvature, Expr, Graph, Mode};

/// The gradient of `function` at `x`.
pub fn gradient(function: impl FnOnce(&[Expr]) -> Expr, x: &[f64]) -> Vec<f64> {
    jacobian(|x| [function(x)], x).into_iter().collect()
}

/// The derivatives of `function` at `x`, with a row for each result and a column for each input.
pub fn jacobian<Results: IntoIterator<Item = Expr>>(
    function: impl FnOnce(&[Expr]) -> Results,
    x: &[f64],
) -> Array2<f64> {
    let (mut graph, roots) = Graph::trace(x.len() as u32, function).unwrap();
    let nodes = graph.jacobian(&roots, &Vec::from_iter(0..x.len() as u32), Mode::Reverse);
    Array2::from_shape_vec((roots.len(), x.len()), graph.evaluate(&nodes.concat(), x)).unwrap()
}

/// The second derivatives of `function` at `x`.
pub fn hessian(function: impl FnOnce(&[Expr]) -> Expr, x: &[f64]) -> Array2<f64> {
    let (mut graph, roots) = Graph::trace(x.len() as u32, |x| [function(x)]).unwrap();
    let found = graph.derivatives(roots[0], &Vec::from_iter(0..x.len() as u32), Curvature::Full).unwrap();
    Array2::from_shape_vec((x.len(), x.len()), graph.evaluate(&found.hessian, x)).unwrap()
}
