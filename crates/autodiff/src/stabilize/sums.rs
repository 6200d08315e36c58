//! Rules for sums and differences whose terms cancel.

use super::{REACH, gammas};
use crate::graph::Node;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::Term;

/// The terms of a sum, each with its sign, if there are at most `limit`.
pub(super) fn terms(sum: Term, limit: usize) -> Option<Vec<(f64, Term)>> {
    let (mut found, mut pending) = (Vec::new(), vec![(1.0, sum)]);
    while let Some((sign, term)) = pending.pop() {
        match term.node() {
            Node::Binary(Binary::Add, a, b) => pending.extend([(sign, b), (sign, a)]),
            Node::Binary(Binary::Sub, a, b) => pending.extend([(-sign, b), (sign, a)]),
            Node::Unary(Unary::Neg, a) => pending.push((-sign, a)),
            _ => found.push((sign, term)),
        }
        if found.len() + pending.len() > limit {
            return None;
        }
    }
    Some(found)
}

pub(super) fn improve(sum: Term) -> Option<Term> {
    let terms = terms(sum, 16)?;
    let Node::Binary(op, a, b) = sum.node() else { return None };
    let b = if op == Binary::Sub { -b } else { b };
    let with_constant = |constant: Term, other: Term| {
        let c = constant.as_constant().filter(|c| c.is_finite())?;
        Some(c * complement(factor_out(-c, other)?, REACH)?)
    };
    with_constant(a, b).or_else(|| with_constant(b, a)).or_else(|| {
        let joined = gammas::join(&terms);
        let terms = cancel_pair(joined.clone().unwrap_or(terms)).or(joined)?;
        Some(terms.into_iter().map(|(sign, term)| sign * term).sum())
    })
}

/// `x / c`, if `x` is written as plus or minus `c` times something.
fn factor_out(c: f64, x: Term) -> Option<Term> {
    let (factor, rest) = x.factored();
    if c.abs() == 1.0 { Some(c * x) } else { (factor.abs() == c.abs()).then(|| factor / c * rest) }
}

/// `1 - x` without a subtraction, where `x` has such a form.
pub(super) fn complement(x: Term, reach: u32) -> Option<Term> {
    // Most rules below branch in two.
    let reach = reach.checked_sub(8)?;
    let both = |a: Term, b: Term| match (complement(a, reach), complement(b, reach)) {
        (None, None) => None,
        (first, second) => Some((first.unwrap_or_else(|| 1.0 - a), second.unwrap_or_else(|| 1.0 - b))),
    };
    Some(match x.node() {
        Node::Unary(op @ (Unary::Sigmoid | Unary::NormalCdf), z) => (-z).unary(op),
        Node::Unary(Unary::Exp, z) => -z.exp_m1(),
        Node::Unary(Unary::Erf, z) => z.erfc(),
        Node::Unary(Unary::Tanh, z) => 2.0 * (-2.0 * z).sigmoid(),
        Node::Unary(Unary::Neg, inner) => match inner.node() {
            Node::Unary(Unary::Expm1, z) => z.exp(),
            Node::Unary(Unary::Erf, z) => (-z).erfc(),
            Node::Unary(Unary::Tanh, z) => 2.0 * (2.0 * z).sigmoid(),
            _ => return None,
        },
        Node::Binary(Binary::Mul, half, rest) if half.is(0.5) => {
            half * (-rest.operand_of(Unary::Erfc)?).erfc()
        }
        Node::Binary(Binary::Sub, one, rest) if one.is(1.0) => rest,
        Node::Binary(Binary::Min, a, b) => both(a, b).map(|(a, b)| Real::max(a, b))?,
        Node::Binary(Binary::Max, a, b) => both(a, b).map(|(a, b)| Real::min(a, b))?,
        Node::Select(condition, a, b) => both(a, b).map(|(a, b)| condition.select(a, b))?,
        Node::Binary(Binary::Add, first, second) => {
            let [(u, a), (v, b)] = blend(first, second)?;
            both(a, b).map(|(a, b)| u * a + v * b)?
        }
        _ => return None,
    })
}

/// The weights and values of `w*a + (1 - w)*b`, in whatever order it is written.
fn blend(first: Term, second: Term) -> Option<[(Term, Term); 2]> {
    let orders = |product: Term| product.operands_of(Binary::Mul).map(|(a, b)| [(a, b), (b, a)]);
    let (first, second) = (orders(first)?, orders(second)?);
    let add_to_one = |u: Term, v: Term| 1.0 - u == v || 1.0 - v == u;
    first.into_iter().flat_map(|a| second.map(|b| [a, b])).find(|[(u, _), (v, _)]| add_to_one(*u, *v))
}

/// Joins two terms that nearly cancel, such as `log(a + b) - log(a)`, wherever they stand in a sum.
fn cancel_pair(mut terms: Vec<(f64, Term)>) -> Option<Vec<(f64, Term)>> {
    let (i, j, joined) = terms.iter().enumerate().find_map(|(i, &(sign, term))| {
        [false, true].into_iter().filter_map(|swap| difference(term, swap)).find_map(|(partner, joined)| {
            let j = terms.iter().position(|&(other_sign, other)| other_sign * other == -sign * partner)?;
            Some((i, j, joined))
        })
    })?;
    terms[i].1 = joined;
    terms.remove(j);
    Some(terms)
}

/// For `g(a + b)`: `g(a)`, and a stable form of `g(a + b) - g(a)`.
fn difference(term: Term, swap: bool) -> Option<(Term, Term)> {
    let order = |(a, b): (Term, Term)| if swap { (b, a) } else { (a, b) };
    match term.node() {
        Node::Unary(Unary::Log, sum) => {
            let (a, b) = order(sum.operands_of(Binary::Add)?);
            Some((a.ln(), (b / a).ln_1p()))
        }
        Node::Binary(Binary::LogAddExp, a, b) => {
            let (a, b) = order((a, b));
            Some((a, (b - a).softplus()))
        }
        _ => None,
    }
}
