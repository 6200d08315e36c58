//! Scalar automatic differentiation with formulas and a SIMD tape.
//!
//! [`gradient`], [`jacobian`] and [`hessian`] differentiate a function in one call, and a [`Compiled`] one serves
//! an optimiser's loop or a likelihood over rows of data.
//!
//! Write a function against [`Real`], and it runs on `f64`, on [`Dual`] numbers and on [`Expr`], which
//! records it as a [`Graph`]. A graph can also be read from a [`formula`]. Its derivatives are more nodes
//! of the same graph, and a [`tape`] evaluates them over many rows at once.
//!
//! ```
//! use lossmith_autodiff::{Graph, Mode, Real, derivative};
//!
//! fn pseudo_huber<T: Real>(f: T, y: T) -> T {
//!     let r = f - y;
//!     (r * r + 1.0).sqrt() - 1.0
//! }
//!
//! let by_duals = derivative(|f| pseudo_huber(f, 1.0.into()), 3.0);
//!
//! let (mut graph, roots) = Graph::trace(2, |x| [pseudo_huber(x[0], x[1])])?;
//! let gradient = graph.gradient(roots[0], &[0], Mode::Reverse);
//! assert!((graph.evaluate(&gradient, &[3.0, 1.0])[0] - by_duals).abs() < 1e-15);
//! # Ok::<(), lossmith_autodiff::TraceError>(())
//! ```

mod bessel;
mod collect;
#[cfg(feature = "compiled")]
mod compiled;
mod differentiate;
mod dual;
mod expr;
pub mod formula;
mod gamma_difference;
mod graph;
mod hash;
mod operators;
mod primitive;
mod range;
mod real;
mod rules;
mod simplify;
mod special;
mod stabilize;
pub mod tape;
mod term;

#[cfg(feature = "compiled")]
pub use compiled::{
    CompileError, Compiled, CompiledVector, NotPositiveDefinite, SparseMatrix, gradient, hessian, jacobian,
};
pub use differentiate::{BetweenKinks, Curvature, Derivatives, Mode, TooLarge};
pub use dual::{Dual, Dual2, derivative, second_derivative};
pub use expr::{Expr, MAX_NODES, TraceError};
pub use graph::{Graph, Node, NodeId};
#[doc(hidden)]
pub use operators::Operands;
pub use primitive::{Binary, Unary};
pub use real::Real;
