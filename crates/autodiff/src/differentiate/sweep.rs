//! Forward and reverse mode over terms whose branches are all decided.

use num_traits::Zero;

use super::Mode;
use super::cusps::as_cusp;
use crate::graph::Node;
use crate::hash::{HashMap, HashSet};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::rules::{Slope, left_slope, right_slope, unary_slope};
use crate::term::{Term, reachable};

/// How a change in one operand reaches its node.
#[derive(Clone, Copy)]
pub(super) enum Edge {
    Slope(Slope<Term>),
    /// Whole where the condition holds, and else not at all.
    If(Term),
}

impl Edge {
    pub fn forward(self, tangent: Term) -> Term {
        match self {
            Self::Slope(slope) => slope.times(tangent),
            Self::If(condition) => condition.select(tangent, 0.0),
        }
    }

    /// The `product` of this edge and a `rate` that may be infinite, but 0 where the slope is 0.
    pub fn absorbing(self, rate: Term, product: Term) -> Term {
        match self {
            Self::Slope(slope) if slope.factor().as_constant().is_none() => {
                slope.factor().select(product, slope.factor().scale(rate))
            }
            _ => product,
        }
    }

    /// An adjoint is 0 throughout a branch that is not taken, and stays 0 whatever the slopes are there.
    pub fn backward(self, adjoint: Term) -> Term {
        match self {
            Self::Slope(Slope::Twice(first, second)) => adjoint.scale(first).scale(second),
            Self::Slope(slope) => adjoint.scale(slope.factor()),
            Self::If(condition) => condition.select(adjoint, 0.0),
        }
    }
}

/// The operands of `term` that `moves` accepts, each with its edge.
pub(super) fn edges(term: Term, moves: impl Fn(Term) -> bool) -> Vec<(Term, Edge)> {
    let mut edges = Vec::new();
    let mut add = |operand: Term, edge: &dyn Fn() -> Edge| {
        edges.extend(moves(operand).then(edge).map(|edge| (operand, edge)));
    };
    match term.node() {
        Node::Constant(_) | Node::Input(_) => {}
        Node::Unary(op, x) => add(x, &|| Edge::Slope(unary_slope(op, x, term))),
        Node::Binary(op, a, b) => {
            add(a, &|| Edge::Slope(left_slope(op, a, b, term)));
            add(b, &|| Edge::Slope(right_slope(op, a, b, term)));
        }
        Node::Select(condition, a, b) => {
            add(a, &|| Edge::If(condition));
            add(b, &|| Edge::If(Term::verbatim(Node::Unary(Unary::Not, condition))));
        }
    }
    edges.retain(|(_, edge)| !matches!(edge, Edge::Slope(Slope::Flat)));
    edges
}

/// The tangents of the terms that move.
#[derive(Default)]
pub(super) struct Tangents(HashMap<Term, Term>);

impl Tangents {
    pub fn new(seeds: &[(Term, Term)]) -> Self {
        Self(seeds.iter().copied().collect())
    }

    pub fn of(&self, term: Term) -> Term {
        self.0.get(&term).copied().unwrap_or_else(Term::zero)
    }

    /// Finds the tangent of `term` from those of its operands.
    pub fn extend_to(&mut self, term: Term) {
        let edges = edges(term, |operand| self.0.contains_key(&operand));
        if edges.is_empty() {
            return;
        }
        let tangent = match term.node() {
            Node::Select(condition, a, b) => condition.select(self.of(a), self.of(b)),
            _ => edges.into_iter().map(|(operand, edge)| edge.forward(self.of(operand))).sum(),
        };
        if !tangent.is_zero() {
            self.0.insert(term, tangent);
        }
    }
}

/// The rate of change of each root, when each seed's term changes at its rate.
pub(super) fn forward(roots: &[Term], seeds: &[(Term, Term)]) -> Vec<Term> {
    let mut tangents = Tangents::new(seeds);
    reachable(roots).into_iter().for_each(|term| tangents.extend_to(term));
    roots.iter().map(|&root| tangents.of(root)).collect()
}

/// The terms among `order` whose derivative by `variables` may not be zero.
pub(super) fn moving(order: &[Term], variables: &[Term]) -> HashSet<Term> {
    let mut moving: HashSet<Term> = variables.iter().copied().collect();
    for &term in order {
        if !edges(term, |operand| moving.contains(&operand)).is_empty() {
            moving.insert(term);
        }
    }
    moving
}

/// The derivative of the seeds' weighted sum by every moving term.
pub(super) fn adjoints(seeds: &[(Term, Term)], variables: &[Term]) -> HashMap<Term, Term> {
    let order = reachable(&seeds.iter().map(|&(root, _)| root).collect::<Vec<_>>());
    let moving = moving(&order, variables);
    // In a graph that is itself a derivative, the adjoint of a factor that is 0 may be anything, and the
    // slopes that made it 0 must absorb that.
    let is_guard = |term: &Term| term.operands_of(Binary::Scale).is_some_and(|(a, _)| moving.contains(&a));
    let guarded = order.iter().any(is_guard);
    // Below a cusp the adjoint may be infinite. A slope of 0 absorbs that, as a tangent of 0 does in forward mode.
    let bases: Vec<Term> = order.iter().filter_map(|&term| Some(as_cusp(term)?.0)).collect();
    let steep: HashSet<Term> = reachable(&bases).into_iter().collect();
    let mut adjoints: HashMap<Term, Term> = HashMap::default();
    for &(root, weight) in seeds {
        *adjoints.entry(root).or_insert_with(Term::zero) += weight;
    }
    for &term in order.iter().rev() {
        let Some(&adjoint) = adjoints.get(&term) else { continue };
        for (operand, edge) in edges(term, |operand| moving.contains(&operand)) {
            *adjoints.entry(operand).or_insert_with(Term::zero) += match edge {
                Edge::Slope(Slope::Levelling(factor) | Slope::Twice(_, factor)) if guarded => {
                    factor.select(edge.backward(adjoint), 0.0)
                }
                _ if steep.contains(&term) => edge.absorbing(adjoint, edge.backward(adjoint)),
                _ => edge.backward(adjoint),
            };
        }
    }
    adjoints
}

/// The derivative of the seeds' weighted sum by each variable.
pub(super) fn reverse(seeds: &[(Term, Term)], variables: &[Term]) -> Vec<Term> {
    let adjoints = adjoints(seeds, variables);
    variables.iter().map(|variable| adjoints.get(variable).copied().unwrap_or_else(Term::zero)).collect()
}

/// The derivative of each root by each variable, row by row.
pub(super) fn jacobian(roots: &[Term], variables: &[Term], mode: Mode) -> Vec<Term> {
    let one = Term::from(1.0);
    match mode {
        Mode::Reverse => roots.iter().flat_map(|&root| reverse(&[(root, one)], variables)).collect(),
        Mode::Forward => {
            let columns: Vec<_> = variables.iter().map(|&by| forward(roots, &[(by, one)])).collect();
            (0..roots.len()).flat_map(|row| columns.iter().map(move |column| column[row])).collect()
        }
    }
}
