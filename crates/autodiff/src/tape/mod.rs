//! Fast evaluation of graph nodes over many rows.
//!
//! A [`Tape`] is a register program. It runs one instruction at a time over a block of rows small enough
//! for the first-level cache, with the widest vectors that the processor has. A row's result has the same
//! bits wherever the row lies, and whatever its neighbours are.
//!
//! On x86-64 Linux, a tape that runs often is compiled to machine code, which gives the same bits. That takes the
//! default feature `jit`, and the environment variable `LOSSMITH_NO_JIT` turns it off.
//!
//! ```
//! use lossmith_autodiff::tape::{Input, Tape};
//! use lossmith_autodiff::{Binary, Graph};
//!
//! let mut graph = Graph::new();
//! let (x, scale) = (graph.input(0), graph.input(1));
//! let product = graph.binary(Binary::Mul, x, scale);
//!
//! let inputs = [Input::Rows(&[1.0, 2.0, 3.0]), Input::Uniform(10.0)];
//! let mut result = [0.0; 3];
//! Tape::new(&graph, &[product]).runner().run(3, |number| inputs[number as usize], [&mut result[..]]);
//! assert_eq!(result, [10.0, 20.0, 30.0]);
//! ```

mod compile;
mod instruction;
mod kernel;
#[doc(hidden)]
pub mod level;
mod lower;
pub mod math;
#[cfg_attr(
    not(all(
        feature = "jit",
        target_arch = "x86_64",
        target_os = "linux",
        target_pointer_width = "64",
        not(miri)
    )),
    path = "native/absent.rs"
)]
mod native;
mod runner;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use runner::{Input, Runner};

use crate::graph::{Graph, NodeId};

/// Some nodes of a graph, compiled. Clones share the code.
#[derive(Clone, Debug)]
pub struct Tape(Arc<compile::Code>);

impl Tape {
    /// Compiles what `outputs` need.
    pub fn new(graph: &Graph, outputs: &[NodeId]) -> Self {
        let (values, roots) = lower::lower(graph, outputs);
        Self(Arc::new(compile::compile(values, &roots, None)))
    }

    /// Compiles `usual`, but for the rows where `flag` is not 0, which take `rare` instead. Only a block that
    /// holds such a row pays for `rare`.
    ///
    /// # Panics
    /// If `usual` and `rare` differ in length.
    pub fn with_exception(graph: &Graph, usual: &[NodeId], flag: NodeId, rare: &[NodeId]) -> Self {
        assert_eq!(usual.len(), rare.len(), "each output needs a usual and a rare form");
        if usual == rare {
            return Self::new(graph, usual);
        }
        let mut graph = graph.clone();
        let either: Vec<NodeId> =
            rare.iter().zip(usual).map(|(&rare, &usual)| graph.select(flag, rare, usual)).collect();
        let (values, roots) = lower::lower(&graph, &[&[flag], usual, &either].concat());
        let (usual, either) = roots[1..].split_at(usual.len());
        Self(Arc::new(compile::compile(values, usual, Some((roots[0], either)))))
    }

    /// The numbers of the graph inputs that the tape reads.
    pub fn inputs(&self) -> &[u32] {
        &self.0.inputs
    }

    /// How many outputs it has.
    pub fn outputs(&self) -> usize {
        self.0.outputs
    }

    /// How many instructions it has.
    pub fn instructions(&self) -> usize {
        self.0.instructions.len()
    }

    /// The working memory for one thread to run the tape.
    pub fn runner(&self) -> Runner {
        Runner::new(Arc::clone(&self.0), level::level())
    }
}
