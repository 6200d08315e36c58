//! Rules for products, quotients and powers of exponentials.

use super::REACH;
use super::logarithm::Logarithms;
use crate::graph::Node;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::Term;

/// The factor and exponent of `factor * exp(exponent)`.
fn split(x: Term) -> Option<(Term, Term)> {
    let exponent = |x: Term| x.operand_of(Unary::Exp);
    match x.node() {
        Node::Unary(Unary::Exp, exponent) => Some((1.0.into(), exponent)),
        Node::Binary(Binary::Mul, a, b) => {
            exponent(b).map(|z| (a, z)).or_else(|| exponent(a).map(|z| (b, z)))
        }
        Node::Binary(Binary::Div, a, b) => exponent(a).map(|z| (b.recip(), z)),
        _ => None,
    }
}

/// As [`split`], where a `where` may also choose 0.
pub(super) fn split_masked(x: Term) -> Option<(Term, Term)> {
    let Node::Select(condition, a, b) = x.node() else { return split(x) };
    if b.is(0.0) {
        return split(a).map(|(factor, exponent)| (condition.select(factor, 0.0), exponent));
    }
    split(b).filter(|_| a.is(0.0)).map(|(factor, exponent)| (condition.select(0.0, factor), exponent))
}

/// Changes the factor of `factor * exp(exponent)`, so that the exponential stays in view.
fn exponential_last(x: Term, change: impl FnOnce(Term) -> Term) -> Option<Term> {
    split(x).filter(|(factor, _)| !factor.is(1.0)).map(|(factor, exponent)| change(factor) * exponent.exp())
}

pub(super) fn product(a: Term, b: Term) -> Option<Term> {
    let odds_times_chance = |odds: Term, chance: Term| {
        let (factor, exponent) = split(odds)?;
        (chance.operand_of(Unary::Sigmoid)? == -exponent).then(|| factor * exponent.sigmoid())
    };
    match (split(a), split(b)) {
        (Some((u, x)), Some((v, y))) => Some(u * v * (x + y).exp()),
        (Some(_), None) => odds_times_chance(a, b).or_else(|| exponential_last(a, |factor| factor * b)),
        (None, Some(_)) => odds_times_chance(b, a).or_else(|| exponential_last(b, |factor| a * factor)),
        (None, None) => None,
    }
}

fn times(a: Term, b: Term) -> Term {
    product(a, b).unwrap_or_else(|| a * b)
}

pub(super) fn quotient(a: Term, b: Term, logarithms: &mut Logarithms) -> Option<Term> {
    let Some((factor, exponent)) = split(b) else {
        return over_sum(a, b, logarithms).or_else(|| exponential_last(a, |factor| factor / b));
    };
    let over = |a: Term| match split(a) {
        _ if a == b => 1.0.into(),
        Some((other, z)) => other / factor * (z - exponent).exp(),
        None => times(a / factor, (-exponent).exp()),
    };
    Some(match a.node() {
        Node::Binary(op @ (Binary::Add | Binary::Sub), p, q) if p == b || q == b => {
            over(p).binary(op, over(q))
        }
        Node::Select(condition, p, q) if split_masked(a).is_some() => {
            let unless_zero = |x: Term| if x.is(0.0) { x } else { over(x) };
            condition.select(unless_zero(p), unless_zero(q))
        }
        _ => over(a),
    })
}

fn over_sum(a: Term, b: Term, logarithms: &mut Logarithms) -> Option<Term> {
    // Only a sum that can overflow needs more.
    let (p, q) = b.operands_of(Binary::Add).filter(|_| b.range().high == f64::INFINITY)?;
    if (a == p || a == q) && p.range().positive && q.range().positive {
        let rest = if a == p { q } else { p };
        if logarithms.gain(a, REACH).or(logarithms.gain(rest, REACH)).is_some() {
            return Some((logarithms.of(a, REACH) - logarithms.of(rest, REACH)).sigmoid());
        }
    }
    if p.is(1.0) || q.is(1.0) {
        let odds = Some(if p.is(1.0) { q } else { p }).filter(|odds| odds.range().positive)?;
        let log_odds = logarithms.gain(odds, REACH)?;
        return Some(match split(a).filter(|&(_, exponent)| exponent != log_odds) {
            Some((factor, exponent)) => factor * (exponent - log_odds.softplus()).exp(),
            None => times(a, (-log_odds).sigmoid()),
        });
    }
    let (factor, exponent) = split(a)?;
    let (shift, sum) = logarithms.shifted_sum(b, REACH)?;
    Some(factor * (exponent - shift).exp() / sum)
}

pub(super) fn power(base: Term, exponent: Term, logarithms: &mut Logarithms) -> Option<Term> {
    let constant = exponent.as_constant();
    let whole = constant.is_some_and(|c| c > 0.0 && c.fract() == 0.0);
    if let Some((factor, inner)) = split(base).filter(|(factor, _)| factor.is(1.0) || !whole) {
        let factor = if factor.is(1.0) { factor } else { factor.powf(exponent) };
        return Some(factor * (exponent * inner).exp());
    }
    if let Some((x, inner)) = base.operands_of(Binary::Pow)
        && inner.as_constant().is_some_and(|c| c % 2.0 == 0.0)
    {
        return Some(away_from_zero(x.abs(), inner * exponent));
    }
    if whole {
        return None;
    }
    // A fractional or negative power of a number that has underflowed has an infinite slope.
    let extreme = !base.range().nonzero() || constant.is_some_and(|c| c < 0.0);
    if base.range().positive
        && extreme
        && let Some(logarithm) = logarithms.gain(base, REACH)
    {
        return Some((exponent * logarithm).exp());
    }
    Some(away_from_zero(base, exponent))
}

/// `base^exponent`, with slope zero where a base that cannot be negative is at its least value, 0.
///
/// That is the mean of both sides at the tip of a cone such as `sqrt(a^2 + b^2)`, where the chain rule
/// alone gives `0 * inf`.
fn away_from_zero(base: Term, exponent: Term) -> Term {
    let steep_below = if base.operand_of(Unary::Abs).is_some() { 1.0 } else { 2.0 };
    let steep = exponent.as_constant().is_some_and(|c| c > 0.0 && c < steep_below && c != 1.0);
    let power = base.powf(exponent);
    if steep && base.range().low == 0.0 { base.equal(0.0).select(0.0, power) } else { power }
}
