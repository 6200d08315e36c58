//! One-sided derivatives.
//!
//! `max(f, 0) + log1p(exp(-abs(f)))` is smooth at 0, but no convention for each operation alone gets its
//! slope right there. So every tie is broken the way it would fall after a small step, in one direction
//! for all of them. That gives a smooth function for each side, and the mean of the two sides' derivatives
//! is right for a smooth function and the middle of a true kink.

use super::cusps;
use super::sweep::{Tangents, moving};
use crate::graph::Node;
use crate::hash::{HashMap, HashSet};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::rules::compare_moving;
use crate::term::{Term, reachable, rewrite};

/// Which way ties fall.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Ahead,
    Behind,
    /// As they are written.
    Neither,
}

pub(super) struct Kinks {
    roots: Vec<Term>,
    variables: Vec<Term>,
    /// The terms with a tie to break, and the two operands that may tie.
    ties: Vec<(Term, Term, Term)>,
    /// The numbers at whose zeros a root has to be expanded.
    cusps: Vec<Term>,
    /// Whether a side's derivative can be infinite or undefined at a tie.
    singular: bool,
    /// For each `where` that stands for an `abs`, `min` or `max`, that operation.
    stand_ins: HashMap<Term, Node<Term>>,
}

impl Kinks {
    pub fn new(roots: &[Term], variables: &[Term]) -> Self {
        let moving = moving(&reachable(roots), variables);
        let order = outside_fixed(roots);
        let tie = |&term: &Term| {
            let (a, b) = match term.node() {
                Node::Unary(Unary::Abs | Unary::Sign, x) => (x, 0.0.into()),
                Node::Binary(Binary::Less | Binary::LessEqual | Binary::Min | Binary::Max, a, b) => (a, b),
                _ => return None,
            };
            (moving.contains(&a) || moving.contains(&b)).then_some((term, a, b))
        };
        Self {
            roots: roots.to_vec(),
            variables: variables.to_vec(),
            ties: order.iter().filter_map(tie).collect(),
            cusps: cusps::expand(roots, |term| moving.contains(&term)).1,
            singular: order.iter().any(|term| moving.contains(term) && has_pole(*term)),
            stand_ins: HashMap::default(),
        }
    }

    /// Whether the point lies on a tie or a cusp, if there can be one.
    pub fn on_kink(&self) -> Option<Term> {
        let mut seen = HashSet::default();
        let pairs = self
            .ties
            .iter()
            .map(|&(_, a, b)| (a, b))
            .chain(self.cusps.iter().map(|&base| (base, 0.0.into())));
        pairs
            .filter(|&(a, b)| seen.insert((Ord::min(a, b), Ord::max(a, b))))
            .map(|(a, b)| a.equal(b))
            .reduce(Real::or)
    }

    /// The mean over both sides of what `derive` makes of the roots.
    pub fn mean_of_sides<E>(
        &mut self,
        derive: impl Fn(&[Term]) -> Result<Vec<Term>, E>,
    ) -> Result<Vec<Term>, E> {
        let sides = self.sides().iter().map(|side| derive(side)).collect::<Result<_, E>>()?;
        Ok(self.mean_of(sides))
    }

    /// The smooth roots of both sides, or of one if there is no tie.
    pub fn sides(&mut self) -> Vec<Vec<Term>> {
        let sides = match self.ties.is_empty() {
            true => vec![self.roots.clone()],
            false => vec![self.decide(Side::Ahead), self.decide(Side::Behind)],
        };
        let expand = |side: Vec<Term>| {
            let moving = moving(&reachable(&side), &self.variables);
            cusps::expand(&side, |term| moving.contains(&term)).0
        };
        if self.cusps.is_empty() { sides } else { sides.into_iter().map(expand).collect() }
    }

    /// The mean of what has been derived from each of the [`sides`](Self::sides).
    pub fn mean_of(&self, sides: Vec<Vec<Term>>) -> Vec<Term> {
        let mean = |a: Vec<Term>, b: Vec<Term>| a.into_iter().zip(b).map(|(a, b)| self.mean(a, b)).collect();
        sides.into_iter().reduce(mean).unwrap_or_default()
    }

    fn mean(&self, a: Term, b: Term) -> Term {
        let mean = 0.5 * (a + b);
        if a == b || !self.singular {
            return if a == b { a } else { mean };
        }
        // A guard such as `where(x > 0, sqrt(x), 0)` has a usable derivative on one side only.
        let finite = |x: Term| x.abs().less(f64::INFINITY).fixed();
        a.equal(-b).select(0.0, finite(b).select(finite(a).select(mean, b), a))
    }

    /// The roots, with each tie broken for one side by a condition that does not move.
    pub fn decide(&mut self, side: Side) -> Vec<Term> {
        // Unequal rates, so that ties between two variables are broken too.
        let rate =
            |k: usize| if side == Side::Behind { -1.0 } else { 1.0 } / (1.0 + 0.618_033_988 * k as f64);
        let seeds: Vec<_> = self.variables.iter().enumerate().map(|(k, &x)| (x, rate(k).into())).collect();
        let mut tangents = Tangents::new(if side == Side::Neither { &[] } else { &seeds });
        let tied: HashSet<Term> = self.ties.iter().map(|&(term, ..)| term).collect();
        let mut visited = HashSet::default();
        rewrite(&self.roots.clone(), |old, node| {
            if old.operand_of(Unary::Fixed).is_some() {
                return old;
            }
            let compare = |op, a, b| compare(op, (a, tangents.of(a)), (b, tangents.of(b))).fixed();
            let mut stand_in = |condition: Term, then, otherwise| {
                let branch = Term::verbatim(Node::Select(condition, then, otherwise));
                self.stand_ins.insert(branch, node);
                branch
            };
            let new = match node {
                _ if !tied.contains(&old) => Term::build(node),
                Node::Unary(..) if side == Side::Neither => Term::build(node),
                Node::Unary(Unary::Abs, x) => stand_in(compare(Binary::Less, x, 0.0.into()), -x, x),
                Node::Unary(_, x) => x.equal(0.0).select(tangents.of(x), x).sign().fixed(),
                Node::Binary(Binary::Min, a, b) => stand_in(compare(Binary::Less, a, b), a, b),
                Node::Binary(Binary::Max, a, b) => stand_in(compare(Binary::Less, b, a), a, b),
                Node::Binary(op, a, b) => compare(op, a, b),
                _ => Term::build(node),
            };
            extend_tangents(&mut tangents, &mut visited, new);
            new
        })
    }

    /// Puts `abs`, `min` and `max` back once derivatives are taken. Their values are the same on both
    /// sides, so all that is computed from them is shared again.
    pub fn restore(&self, roots: &[Term]) -> Vec<Term> {
        let mut restored: HashMap<Term, Term> = HashMap::default();
        rewrite(roots, |old, node| {
            let original =
                self.stand_ins.get(&old).map(|op| op.map(|x| restored.get(&x).copied().unwrap_or(x)));
            let new = match original.unwrap_or(node) {
                Node::Unary(Unary::Fixed, x) => x,
                node => Term::build(node),
            };
            restored.insert(old, new);
            new
        })
    }
}

/// [`compare_moving`], as a single comparison where the rates are constants.
fn compare(op: Binary, a: (Term, Term), b: (Term, Term)) -> Term {
    match (a.1.as_constant(), b.1.as_constant()) {
        (Some(p), Some(q)) if p < q => a.0.less_equal(b.0),
        (Some(p), Some(q)) if p > q => a.0.less(b.0),
        _ => compare_moving(op, a, b),
    }
}

/// Finds the tangents of `term` and of whatever new terms it was built from.
fn extend_tangents(tangents: &mut Tangents, visited: &mut HashSet<Term>, term: Term) {
    let (mut fresh, mut pending) = (Vec::new(), vec![term]);
    while let Some(term) = pending.pop() {
        if term.operand_of(Unary::Fixed).is_none() && visited.insert(term) {
            fresh.push(term);
            pending.extend(term.node().children());
        }
    }
    fresh.sort_unstable();
    fresh.into_iter().for_each(|term| tangents.extend_to(term));
}

/// The terms that `roots` reach without passing through `fixed`.
fn outside_fixed(roots: &[Term]) -> Vec<Term> {
    let mut needed: HashSet<Term> = roots.iter().copied().collect();
    let mut order = reachable(roots);
    for term in order.iter().rev() {
        if needed.contains(term) && term.operand_of(Unary::Fixed).is_none() {
            needed.extend(term.node().children());
        }
    }
    order.retain(|term| needed.contains(term));
    order
}

/// Whether the term or its derivatives can be infinite at a finite point.
fn has_pole(term: Term) -> bool {
    match term.node() {
        Node::Unary(Unary::Sqrt | Unary::Log, x) | Node::Binary(Binary::Div, _, x) => !x.range().nonzero(),
        Node::Unary(Unary::Log1p, x) => x.range().low <= -1.0,
        Node::Unary(Unary::Log1mExp | Unary::Lgamma, _) => true,
        Node::Binary(Binary::Pow, x, power) => {
            !x.range().nonzero() && !power.as_constant().is_some_and(|c| c > 0.0 && c.fract() == 0.0)
        }
        _ => false,
    }
}
