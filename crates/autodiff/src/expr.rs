//! Recording a Rust function as a graph.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};

use num_traits::Zero;

use crate::graph::{Graph, Node, NodeId};
use crate::operators::{arithmetic, incomparable};
use crate::primitive::{Binary, Unary};
use crate::real::Real;

/// The most nodes that a trace or a formula may make.
pub const MAX_NODES: usize = 1_000_000;

/// Why a function could not be recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// An expression was kept from one trace and used in another.
    #[error("the function used an expression from another trace; expressions last for one call only")]
    ForeignExpression,
    /// The function asked for the value of an expression.
    #[error("the function branched on `is_zero`, which would freeze one branch; use `equal` and `select`")]
    ValueDependentBranch,
    /// The function made more than [`MAX_NODES`] nodes.
    #[error("the function has more than {MAX_NODES} operations")]
    TooLarge,
}

struct Trace {
    id: u64,
    graph: Graph,
    most_nodes: usize,
    fault: Option<TraceError>,
}

impl Trace {
    fn place(&mut self, expr: Expr) -> NodeId {
        match expr.0 {
            Handle::Constant(value) => self.graph.constant(value),
            Handle::Node { trace, id } if trace == self.id => id,
            Handle::Node { .. } | Handle::Stray => self.fail(TraceError::ForeignExpression),
        }
    }

    fn fail(&mut self, fault: TraceError) -> NodeId {
        self.fault.get_or_insert(fault);
        self.graph.constant(f64::NAN)
    }
}

thread_local! {
    /// The traces under way on this thread, innermost last.
    static TRACES: RefCell<Vec<Trace>> = const { RefCell::new(Vec::new()) };
}

/// Ends the innermost trace, also when the traced function panics.
struct EndOfTrace;

impl Drop for EndOfTrace {
    fn drop(&mut self) {
        TRACES.with_borrow_mut(Vec::pop);
    }
}

#[derive(Clone, Copy, Debug)]
enum Handle {
    Constant(f64),
    Node {
        trace: u64,
        id: NodeId,
    },
    /// Made while no trace was under way.
    Stray,
}

/// A number that records what is done with it. It lasts for one call of [`Graph::trace`].
///
/// `<` and `==` do not compare it, since an `if` on it would record only one branch.
#[derive(Clone, Copy, Debug)]
pub struct Expr(Handle);

impl Expr {
    /// The input with this number, in the trace under way.
    pub fn input(number: u32) -> Self {
        Self::record(Node::Input(number))
    }

    fn record(node: Node<Self>) -> Self {
        TRACES.with_borrow_mut(|traces| {
            let Some(trace) = traces.last_mut() else { return Self(Handle::Stray) };
            let node = node.map(|operand| trace.place(operand));
            let full = trace.graph.nodes().len() >= trace.most_nodes;
            let id = if full { trace.fail(TraceError::TooLarge) } else { trace.graph.insert(node) };
            Self(Handle::Node { trace: trace.id, id })
        })
    }
}

impl Real for Expr {
    fn unary(self, op: Unary) -> Self {
        self.as_constant().map_or_else(|| Self::record(Node::Unary(op, self)), |x| op.apply(x).into())
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => op.apply(a, b).into(),
            _ => Self::record(Node::Binary(op, self, other)),
        }
    }

    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        match self.as_constant() {
            Some(0.0) => otherwise.into(),
            Some(_) => then.into(),
            None => Self::record(Node::Select(self, then.into(), otherwise.into())),
        }
    }

    fn as_constant(self) -> Option<f64> {
        if let Handle::Constant(value) = self.0 { Some(value) } else { None }
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self(Handle::Constant(value))
    }
}

impl Zero for Expr {
    fn zero() -> Self {
        0.0.into()
    }

    /// Fails the trace unless the expression is a constant.
    fn is_zero(&self) -> bool {
        if self.as_constant().is_none() {
            TRACES.with_borrow_mut(|all| all.last_mut().map(|it| it.fail(TraceError::ValueDependentBranch)));
        }
        self.as_constant() == Some(0.0)
    }
}

arithmetic!([] Expr);
incomparable!([] Expr);

impl Graph {
    /// Records a function of `inputs` numbers. Returns its graph and the node of each result.
    ///
    /// ```
    /// use lossmith_autodiff::{Graph, Real};
    ///
    /// let (graph, roots) = Graph::trace(2, |x| [0.5 * x[0] * x[1].exp()])?;
    /// assert_eq!(graph.evaluate(&roots, &[4.0, 0.0]), [2.0]);
    /// # Ok::<(), lossmith_autodiff::TraceError>(())
    /// ```
    pub fn trace<Results: IntoIterator<Item = Expr>>(
        inputs: u32,
        function: impl FnOnce(&[Expr]) -> Results,
    ) -> Result<(Graph, Vec<NodeId>), TraceError> {
        Self::trace_within(MAX_NODES, inputs, function)
    }

    /// As [`trace`](Self::trace), for a program's own function, whose size only memory should limit.
    #[cfg(feature = "compiled")]
    pub(crate) fn trace_any_size<Results: IntoIterator<Item = Expr>>(
        inputs: usize,
        function: impl FnOnce(&[Expr]) -> Results,
    ) -> Result<(Graph, Vec<NodeId>), TraceError> {
        Self::trace_within(u32::MAX as usize, inputs.try_into().or(Err(TraceError::TooLarge))?, function)
    }

    fn trace_within<Results: IntoIterator<Item = Expr>>(
        most_nodes: usize,
        inputs: u32,
        function: impl FnOnce(&[Expr]) -> Results,
    ) -> Result<(Graph, Vec<NodeId>), TraceError> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        TRACES.with_borrow_mut(|traces| {
            traces.push(Trace { id, graph: Graph::new(), most_nodes, fault: None })
        });
        let _end = EndOfTrace;
        let inputs: Vec<Expr> = (0..inputs).map(Expr::input).collect();
        let results: Vec<Expr> = function(&inputs).into_iter().collect();
        TRACES.with_borrow_mut(|traces| {
            let trace = traces.last_mut().expect("this trace is still under way");
            let roots = results.into_iter().map(|result| trace.place(result)).collect();
            trace.fault.map_or_else(|| Ok((std::mem::take(&mut trace.graph), roots)), Err)
        })
    }
}
