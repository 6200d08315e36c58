//! Rewrites textbook forms into ones that neither overflow nor cancel.
//!
//! One pass from the bottom up tries a few general rules at each node, in order. No rule knows a whole
//! loss, and each keeps the value that the formula has in exact arithmetic.

mod exponential;
mod gammas;
mod logarithm;
mod sums;

use crate::graph::{Graph, Node, NodeId};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::{Term, reachable, rewrite};
use logarithm::Logarithms;

/// How far below a node any rule looks. It bounds the recursion.
const REACH: u32 = 48;

impl Graph {
    /// Rewrites `roots` into numerically stable forms with the same mathematical value.
    ///
    /// ```
    /// use lossmith_autodiff::Graph;
    ///
    /// let (mut graph, root) = Graph::parse("log(1 + exp(x))", &["x"])?;
    /// let stable = graph.stabilize(&[root]);
    /// assert_eq!(graph.evaluate(&[root, stable[0]], &[800.0]), [f64::INFINITY, 800.0]);
    /// # Ok::<(), lossmith_autodiff::formula::FormulaError>(())
    /// ```
    pub fn stabilize(&mut self, roots: &[NodeId]) -> Vec<NodeId> {
        self.transform(roots, &[], stabilize)
    }

    /// The factor and the exponent, if the stable form of `root` is `factor * exp(exponent)`.
    pub fn as_exponential(&mut self, root: NodeId) -> Option<(NodeId, NodeId)> {
        let split = |roots: &[Term]| {
            let (factor, exponent) = exponential::split_masked(stabilize(roots)[0]).ok_or(())?;
            Ok::<_, ()>(vec![factor, exponent])
        };
        self.try_transform(&[root], &[], split).ok().map(|parts| (parts[0], parts[1]))
    }
}

pub(crate) fn stabilize(roots: &[Term]) -> Vec<Term> {
    let mut logarithms = Logarithms::new(reachable(roots).len());
    rewrite(roots, |_, node| {
        let term = Term::build(node);
        improve(term, &mut logarithms).unwrap_or(term)
    })
}

fn improve(term: Term, logarithms: &mut Logarithms) -> Option<Term> {
    match term.node() {
        Node::Unary(Unary::Log, x) => Some(logarithms.of(x, REACH)),
        Node::Unary(Unary::Log1p, x) => Some(logarithms.of_one_plus(x, REACH)),
        Node::Unary(Unary::Exp, x) => x.operand_of(Unary::Log).filter(|x| x.range().nonnegative()),
        Node::Unary(Unary::Sqrt, x) => exponential::power(x, 0.5.into(), logarithms),
        Node::Binary(Binary::Pow, x, exponent) => exponential::power(x, exponent, logarithms),
        Node::Binary(Binary::Mul, a, b) => exponential::product(a, b),
        Node::Binary(Binary::Div, a, b) => exponential::quotient(a, b, logarithms),
        Node::Binary(Binary::Add | Binary::Sub, ..) => sums::improve(term),
        Node::Select(condition, a, b) => hoist(condition, a, b, REACH),
        _ => None,
    }
}

/// Moves an operation that both branches end in out of a `where`. It is then done once, and the rules
/// above can see it: `softmax(f)[y]` becomes one exponential over one sum.
fn hoist(condition: Term, a: Term, b: Term, reach: u32) -> Option<Term> {
    let reach = reach.checked_sub(1)?;
    let choose = |a: Term, b: Term| hoist(condition, a, b, reach).unwrap_or_else(|| condition.select(a, b));
    let arithmetic = |op| matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div);
    Some(match (a.node(), last_option(b).unwrap_or_else(|| b.node())) {
        (Node::Unary(Unary::Fixed | Unary::Not, _), _) => return None,
        (Node::Unary(op, x), Node::Unary(other, y)) if op == other => choose(x, y).unary(op),
        (Node::Binary(op, x, shared), Node::Binary(other, y, same)) if op == other && shared == same => {
            arithmetic(op).then(|| choose(x, y).binary(op, shared))?
        }
        _ => return None,
    })
}

/// Sees `where(c, op(x), nan)`, in which an index by class ends, as `op(where(c, x, nan))`.
fn last_option(x: Term) -> Option<Node<Term>> {
    let Node::Select(condition, then, missing) = x.node() else { return None };
    missing.as_constant().filter(|value| value.is_nan())?;
    match then.node() {
        Node::Unary(op, x) => Some(Node::Unary(op, condition.select(x, missing))),
        Node::Binary(op, x, shared) => Some(Node::Binary(op, condition.select(x, missing), shared)),
        _ => None,
    }
}
