//! The workspace in which graphs are rewritten and differentiated.
//!
//! A [`Term`] is a node of a thread-local scratch graph. It is a [`Real`] that simplifies as it is built,
//! so that rules read as mathematics. Only the finished terms are copied back to the caller's graph.

use std::cell::RefCell;
use std::convert::Infallible;

use num_traits::Zero;

use crate::graph::{Graph, Node, NodeId};
use crate::hash::{HashMap, HashSet};
use crate::operators::{Operands, arithmetic};
use crate::primitive::{Binary, Unary};
use crate::range::Range;
use crate::real::Real;
use crate::simplify;

#[derive(Default)]
struct Workspace {
    graph: Graph,
    ranges: Vec<Range>,
    /// The inputs that are differentiated by, and so are finite.
    variables: HashSet<u32>,
}

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::default();
}

/// A node of the workspace. Terms are ordered with variables first, and children before parents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Term(NodeId);

impl Term {
    /// Adds a node without simplifying it.
    pub(crate) fn verbatim(node: Node<Term>) -> Self {
        WORKSPACE.with_borrow_mut(|Workspace { graph, ranges, variables }| {
            let node = node.map(|term| term.0);
            let swapped = match node {
                Node::Binary(op @ (Binary::Add | Binary::Mul), a, b) => graph.find(Node::Binary(op, b, a)),
                _ => None,
            };
            let id = swapped.unwrap_or_else(|| graph.insert(node));
            if id.index() == ranges.len() {
                let is_variable = matches!(node, Node::Input(number) if variables.contains(&number));
                ranges.push(if is_variable {
                    Range::FINITE
                } else {
                    Range::of(node.map(|id| ranges[id.index()]))
                });
            }
            Self(id)
        })
    }

    pub(crate) fn input(number: u32) -> Self {
        Self::verbatim(Node::Input(number))
    }

    /// Builds a node, simplified.
    pub(crate) fn build(node: Node<Term>) -> Self {
        node.apply(Self::input)
    }

    pub(crate) fn node(self) -> Node<Term> {
        WORKSPACE.with_borrow(|workspace| workspace.graph.node(self.0)).map(Self)
    }

    pub(crate) fn range(self) -> Range {
        WORKSPACE.with_borrow(|workspace| workspace.ranges[self.0.index()])
    }

    /// Whether the term is this constant.
    pub(crate) fn is(self, value: f64) -> bool {
        self.as_constant() == Some(value)
    }

    /// The operand, if the term is `op` of it.
    pub(crate) fn operand_of(self, op: Unary) -> Option<Term> {
        match self.node() {
            Node::Unary(found, x) if found == op => Some(x),
            _ => None,
        }
    }

    /// The operands, if the term is `op` of them.
    pub(crate) fn operands_of(self, op: Binary) -> Option<(Term, Term)> {
        match self.node() {
            Node::Binary(found, a, b) if found == op => Some((a, b)),
            _ => None,
        }
    }

    /// The term as a constant factor and the rest.
    pub(crate) fn factored(self) -> (f64, Term) {
        match self.node() {
            Node::Unary(Unary::Neg, x) => (-1.0, x),
            Node::Binary(Binary::Mul, factor, x) => factor.as_constant().map_or((1.0, self), |c| (c, x)),
            _ => (1.0, self),
        }
    }
}

impl Real for Term {
    fn unary(self, op: Unary) -> Self {
        simplify::unary(op, self).unwrap_or_else(|| Self::verbatim(Node::Unary(op, self)))
    }

    fn binary(self, op: Binary, other: Self) -> Self {
        simplify::binary(op, self, other).unwrap_or_else(|| Self::verbatim(Node::Binary(op, self, other)))
    }

    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        simplify::select(self, then.into(), otherwise.into())
    }

    fn as_constant(self) -> Option<f64> {
        WORKSPACE.with_borrow(|workspace| workspace.graph.as_constant(self.0))
    }
}

impl From<f64> for Term {
    fn from(value: f64) -> Self {
        // One zero, so that terms that differ only in its sign are shared.
        Self::verbatim(Node::Constant(value + 0.0))
    }
}

impl Zero for Term {
    fn zero() -> Self {
        0.0.into()
    }

    fn is_zero(&self) -> bool {
        self.is(0.0)
    }
}

arithmetic!([] Term);

impl Operands for Term {
    type Constant = f64;
    type compare_with_less_and_choose_with_select = Self;
}

/// The terms that `roots` need, children before parents.
pub(crate) fn reachable(roots: &[Term]) -> Vec<Term> {
    let roots: Vec<NodeId> = roots.iter().map(|term| term.0).collect();
    WORKSPACE.with_borrow(|workspace| workspace.graph.reachable(&roots)).into_iter().map(Term).collect()
}

/// Rebuilds `roots` from the bottom up. `rule` gets each old term and its node over the new operands.
pub(crate) fn rewrite(roots: &[Term], mut rule: impl FnMut(Term, Node<Term>) -> Term) -> Vec<Term> {
    let mut rewritten: HashMap<Term, Term> = HashMap::default();
    for term in reachable(roots) {
        let new = rule(term, term.node().map(|child| rewritten[&child]));
        rewritten.insert(term, new);
    }
    roots.iter().map(|root| rewritten[root]).collect()
}

impl Graph {
    /// Runs `work` on simplified copies of `roots`, and adds its results to this graph.
    pub(crate) fn transform(
        &mut self,
        roots: &[NodeId],
        variables: &[u32],
        work: impl FnOnce(&[Term]) -> Vec<Term>,
    ) -> Vec<NodeId> {
        let Ok(results) = self.try_transform(roots, variables, |terms| Ok::<_, Infallible>(work(terms)));
        results
    }

    /// As [`transform`](Self::transform), for work that can fail.
    pub(crate) fn try_transform<E>(
        &mut self,
        roots: &[NodeId],
        variables: &[u32],
        work: impl FnOnce(&[Term]) -> Result<Vec<Term>, E>,
    ) -> Result<Vec<NodeId>, E> {
        WORKSPACE.set(Workspace { variables: variables.iter().copied().collect(), ..Workspace::default() });
        for &number in variables {
            Term::input(number);
        }
        let results = work(&self.evaluate_with(roots, Term::input)).map(|results| self.copy_terms(&results));
        WORKSPACE.take();
        results
    }

    fn copy_terms(&mut self, results: &[Term]) -> Vec<NodeId> {
        let mut copies: HashMap<Term, NodeId> = HashMap::default();
        for term in reachable(results) {
            let copy = self.insert(term.node().map(|child| copies[&child]));
            copies.insert(term, copy);
        }
        results.iter().map(|result| copies[result]).collect()
    }

    /// Folds constants and removes needless operations. Values change by rounding at most, except that
    /// `0 * x` and `x - x` become 0 whatever `x` is.
    pub fn simplify(&mut self, roots: &[NodeId]) -> Vec<NodeId> {
        self.transform(roots, &[], <[Term]>::to_vec)
    }
}
