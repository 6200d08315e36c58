//! The exact diagonal of a Hessian, without the rest of it.
//!
//! This is edge pushing. A sweep from the result to the inputs keeps a symmetric matrix of second
//! derivatives by the terms not yet visited, and replaces each term in it by its operands. Two things keep
//! that matrix sparse. Pairs of terms with no input in common cannot reach the diagonal, and are dropped.
//! And a long sum is not opened into all pairs of its terms: its row is multiplied by its gradient, which
//! one reverse sweep gives.
//!
//! Where the inputs are mixed throughout, the matrix fills up all the same. One input at a time is then cheaper.

use std::collections::BTreeMap;

use num_traits::Zero;

use super::Mode;
use super::sweep::{Edge, adjoints, edges, jacobian, reverse};
use crate::dual::Dual;
use crate::graph::Node;
use crate::hash::HashMap;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::rules::{left_slope, right_slope, unary_slope};
use crate::term::{Term, reachable};

/// From this many terms, a sum is long.
const LONG_SUM: usize = 5;

/// The most operations times inputs that are differentiated one input at a time.
const MAX_SWEPT: usize = 2_000_000;

/// The steps that edge pushing may take before it gives way to those sweeps, and where they are too large.
const STEPS_BEFORE_SWEEPS: usize = 500_000;
const MAX_STEPS: usize = 2_000_000;

/// The further steps for each operation, so that no function is refused for its length alone.
const STEPS_PER_OPERATION: usize = 16;

/// The second derivatives by many inputs would take the square of the function's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "the second derivatives are too large: the outputs are mixed throughout, and their number times the \
     number of operations is more than {MAX_SWEPT}"
)]
pub struct TooLarge;

/// The second derivative by each variable.
pub(super) fn hessian_diagonal(root: Term, variables: &[Term]) -> Result<Vec<Term>, TooLarge> {
    let order = reachable(&[root]);
    let can_sweep = order.len() * variables.len() <= MAX_SWEPT;
    let steps = STEPS_PER_OPERATION * order.len() + if can_sweep { STEPS_BEFORE_SWEEPS } else { MAX_STEPS };
    let swept = || one_by_one(&jacobian(&[root], variables, Mode::Reverse), variables);
    push_edges(root, &order, variables, steps).or_else(|| can_sweep.then(swept)).ok_or(TooLarge)
}

/// The same from the gradient, with one forward sweep for each variable.
pub(super) fn one_by_one(gradient: &[Term], variables: &[Term]) -> Vec<Term> {
    gradient
        .iter()
        .zip(variables)
        .flat_map(|(&slope, &by)| jacobian(&[slope], &[by], Mode::Forward))
        .collect()
}

/// The lower triangle of the matrix of second derivatives.
struct Pairs {
    /// For each term, its entries with itself and with earlier terms. Variables come before all others.
    rows: HashMap<Term, BTreeMap<Term, Term>>,
    /// For each moving term, the first and last variable that it reads.
    spans: HashMap<Term, (usize, usize)>,
    /// The entries added and the terms swept so far.
    steps: usize,
}

impl Pairs {
    /// Adds to the entry of `a` and `b`, and so to its mirror image.
    fn add(&mut self, a: Term, b: Term, weight: impl FnOnce() -> Term) {
        self.steps += 1;
        let (first, second) = (self.spans[&a], self.spans[&b]);
        if first.0 <= second.1 && second.0 <= first.1 {
            let weight = weight();
            if !weight.is_zero() {
                let row = self.rows.entry(Ord::max(a, b)).or_default();
                *row.entry(Ord::min(a, b)).or_insert_with(Term::zero) += weight;
            }
        }
    }

    /// Adds a weight that stands on both sides of the diagonal, and so counts twice if it lands on it.
    fn add_mirrored(&mut self, a: Term, b: Term, weight: impl FnOnce() -> Term) {
        self.add(a, b, || if a == b { 2.0 * weight() } else { weight() });
    }

    /// Replaces `term` by its operands.
    fn push(&mut self, term: Term, row: BTreeMap<Term, Term>, operands: &[(Term, Edge)]) {
        for (other, weight) in row {
            for (i, &(a, edge)) in operands.iter().enumerate() {
                if other != term {
                    self.add_mirrored(a, other, || edge.backward(weight));
                    continue;
                }
                self.add(a, a, || edge.backward(edge.backward(weight)));
                if !matches!(edge, Edge::If(_)) {
                    for &(b, second) in &operands[..i] {
                        self.add_mirrored(a, b, || second.backward(edge.backward(weight)));
                    }
                }
            }
        }
    }

    /// Adds the second derivatives of the operation of `term` itself.
    fn create(&mut self, term: Term, adjoint: Term) {
        let weight = |slope: Dual<Term>| adjoint.scale(slope.tangent);
        let moves = |x: Term| self.spans.contains_key(&x);
        match term.node() {
            // These are linear between their kinks.
            Node::Unary(Unary::Abs, _) | Node::Binary(Binary::Min | Binary::Max, ..) => {}
            Node::Unary(op, x) => {
                let at = Dual::variable(x);
                self.add(x, x, || weight(unary_slope(op, at, at.unary(op)).factor()));
            }
            Node::Binary(op, a, b) => {
                let (left_moves, right_moves) = (moves(a), moves(b));
                let left = |a: Dual<Term>, b| weight(left_slope(op, a, b, a.binary(op, b)).factor());
                let right = |a: Dual<Term>, b| weight(right_slope(op, a, b, a.binary(op, b)).factor());
                if left_moves {
                    self.add(a, a, || left(Dual::variable(a), Dual::constant(b)));
                }
                if right_moves {
                    self.add(b, b, || right(Dual::constant(a), Dual::variable(b)));
                }
                if left_moves && right_moves {
                    self.add_mirrored(a, b, || left(Dual::constant(a), Dual::variable(b)));
                }
            }
            _ => {}
        }
    }
}

/// The diagonal, unless it takes more than `most_steps`. `order` is what `root` needs.
fn push_edges(root: Term, order: &[Term], variables: &[Term], most_steps: usize) -> Option<Vec<Term>> {
    let spans = variables.iter().enumerate().map(|(k, &variable)| (variable, (k, k))).collect();
    let mut pairs = Pairs { rows: HashMap::default(), spans, steps: 0 };
    let mut operands: HashMap<Term, Vec<(Term, Edge)>> = HashMap::default();
    for &term in order {
        let found = edges(term, |operand| pairs.spans.contains_key(&operand));
        let spans = found.iter().map(|(operand, _)| pairs.spans[operand]);
        if let Some(span) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
            pairs.spans.insert(term, span);
            operands.insert(term, found);
        }
    }
    let lengths = sum_lengths(order, &operands);
    let adjoints = adjoints(&[(root, 1.0.into())], variables);
    let mut diagonal = vec![Term::zero(); variables.len()];
    for &term in order.iter().rev().filter(|term| operands.contains_key(term)) {
        let row = pairs.rows.remove(&term).unwrap_or_default();
        if lengths[&term] >= LONG_SUM && !row.is_empty() {
            pairs.steps += reachable(&row.keys().copied().chain([term]).collect::<Vec<_>>()).len();
            let seeds: Vec<_> =
                row.iter().map(|(&other, &w)| (other, if other == term { w } else { 2.0 * w })).collect();
            let products =
                reverse(&seeds, variables).into_iter().zip(reverse(&[(term, 1.0.into())], variables));
            diagonal.iter_mut().zip(products).for_each(|(entry, (row, slope))| *entry += row.scale(slope));
        } else {
            pairs.push(term, row, &operands[&term]);
        }
        if let Some(&adjoint) = adjoints.get(&term) {
            pairs.create(term, adjoint);
        }
        if pairs.steps > most_steps {
            return None;
        }
    }
    let own = |variable| pairs.rows.get(variable).and_then(|row| row.get(variable)).copied();
    let with_own = |(sum, variable): (Term, _)| sum + own(variable).unwrap_or_else(Term::zero);
    Some(diagonal.into_iter().zip(variables).map(with_own).collect())
}

/// How many terms each moving term adds up or chooses from. A shared part counts as one.
fn sum_lengths(order: &[Term], operands: &HashMap<Term, Vec<(Term, Edge)>>) -> HashMap<Term, usize> {
    let mut uses: HashMap<Term, usize> = HashMap::default();
    for (operand, _) in operands.values().flatten() {
        *uses.entry(*operand).or_default() += 1;
    }
    let mut lengths: HashMap<Term, usize> = HashMap::default();
    for (&term, found) in order.iter().filter_map(|term| Some((term, operands.get(term)?))) {
        let length = |(operand, _): &(Term, Edge)| {
            lengths.get(operand).filter(|_| uses[operand] == 1).copied().unwrap_or(1)
        };
        let linear = matches!(term.node(), Node::Binary(Binary::Add | Binary::Sub, ..) | Node::Select(..));
        lengths.insert(term, if linear { found.iter().map(length).sum() } else { 1 });
    }
    lengths
}
