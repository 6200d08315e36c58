//! Tests of the crate as its users see it.

mod compile_errors;
mod compiled;
mod duals;
mod formulas;
mod functions;
mod kinks;
mod random_graphs;
mod real;
mod reference;
mod size;

use lossmith_autodiff::{Curvature, Graph};

/// The value, gradient and Hessian of a formula in `f` and `y`.
fn derivatives(formula: &str, f: f64, y: f64) -> [f64; 3] {
    let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
    let found = graph.derivatives(root, &[0], Curvature::Diagonal).unwrap();
    graph.evaluate(&[found.value, found.gradient[0], found.hessian[0]], &[f, y]).try_into().unwrap()
}

/// Whether `found` is within 1e-9 relative plus 1e-12 absolute.
fn close(found: f64, expected: f64) -> bool {
    found == expected || (found - expected).abs() <= 1e-9 * expected.abs() + 1e-12
}
