//! Derivatives where a root such as `sqrt(x)` is 0.
//!
//! Its slope is infinite there, so the chain rule gives `0 * inf` for `cos(sqrt(x))`, whose slope is -1/2. At that
//! point alone the function is replaced by its Taylor series in the root, `1 - x/2 + x^2/24`, which is a Puiseux
//! series in `x`. Both modes then find the same derivatives, and the right ones.

use num_traits::Zero;

use super::sweep::forward;
use crate::graph::Node;
use crate::hash::HashSet;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::{Term, reachable, rewrite};

/// The series ends in this power of the root. For a square root, that is enough for second derivatives.
const DEGREE: u8 = 4;
/// A part of a sum is expanded while its operations times its cusps are no more than this.
const MOST_EXPANDED: usize = 256;

/// The base and the exponent, if the term is a root of a number that may pass through 0. A base that cannot be
/// negative is the tip of a cone, which `stabilize` has seen to.
pub(super) fn as_cusp(term: Term) -> Option<(Term, f64)> {
    let (base, exponent) = match term.node() {
        Node::Unary(Unary::Sqrt, base) => (base, 0.5),
        Node::Binary(Binary::Pow, base, exponent) => (base, exponent.as_constant()?),
        _ => return None,
    };
    (0.0 < exponent && exponent < 1.0 && base.range().low < 0.0).then_some((base, exponent))
}

/// The roots with each part of their outermost sums expanded at its cusps, and the bases of those cusps.
pub(super) fn expand(roots: &[Term], moves: impl Fn(Term) -> bool) -> (Vec<Term>, Vec<Term>) {
    let order = reachable(roots);
    let is_cusp = |term: &Term| as_cusp(*term).is_some() && moves(*term);
    if !order.iter().any(is_cusp) {
        return (roots.to_vec(), Vec::new());
    }
    let is_sum = |term: Term| {
        matches!(term.node(), Node::Binary(Binary::Add | Binary::Sub, ..)) || term.factored().1 != term
    };
    let mut outermost: HashSet<Term> = roots.iter().copied().collect();
    for &term in order.iter().rev() {
        if outermost.contains(&term) && is_sum(term) {
            outermost.extend(term.node().children());
        }
    }
    let mut bases = Vec::new();
    let expanded = rewrite(roots, |old, node| match outermost.contains(&old) {
        false => old,
        true if is_sum(old) => Term::build(node),
        true => {
            let below = few_below(old);
            let cusps = below.iter().copied().filter(is_cusp).take(MOST_EXPANDED / below.len().max(1));
            let at_cusps = cusps.filter_map(|cusp| Some((as_cusp(cusp)?.0, series(old, cusp)?)));
            at_cusps.fold(old, |elsewhere, (base, series)| {
                bases.push(base);
                base.equal(0.0).select(series, elsewhere)
            })
        }
    });
    (expanded, bases)
}

/// What the term needs, or nothing if that is too much to expand.
fn few_below(term: Term) -> Vec<Term> {
    let (mut seen, mut pending) = (HashSet::default(), vec![term]);
    while let Some(term) = pending.pop() {
        if seen.insert(term) {
            pending.extend(term.node().children());
        }
        if seen.len() > MOST_EXPANDED {
            return Vec::new();
        }
    }
    reachable(&[term])
}

/// The series of `term` in `cusp`, unless it is the cusp itself or has a pole there.
fn series(term: Term, cusp: Term) -> Option<Term> {
    let (base, exponent) = as_cusp(cusp).filter(|_| term != cusp)?;
    let (mut derivative, mut factorial, mut sum) = (term, 1.0, at_zero(term, cusp)?);
    for power in (1..=DEGREE).map(f64::from) {
        (derivative, factorial) = (forward(&[derivative], &[(cusp, 1.0.into())])[0], factorial * power);
        sum += (at_zero(derivative, cusp)? / factorial).scale(base.powf(exponent * power));
    }
    Some(sum)
}

/// The term with 0 in the place of `cusp`, unless that makes a part of it infinite.
fn at_zero(term: Term, cusp: Term) -> Option<Term> {
    let mut finite = true;
    let result = rewrite(&[term], |old, node| {
        let new = if old == cusp { Term::zero() } else { Term::build(node) };
        let divides_by_zero = matches!(node, Node::Binary(Binary::Div, _, divisor) if divisor.is_zero());
        finite &=
            new == old || !(divides_by_zero || new.as_constant().is_some_and(|value| !value.is_finite()));
        new
    });
    finite.then(|| result[0])
}
