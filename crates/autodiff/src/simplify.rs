//! Local identities, applied as each term is built.
//!
//! Every rule looks at a few nodes and builds smaller ones, so none recurses far. Sums are never
//! reordered, since that is unsound in floating point. In the resulting form a constant factor comes
//! first in its product, and a negation outside it.

use crate::graph::Node;
use crate::primitive::{Binary, Unary, has_exact_inverse};
use crate::real::Real;
use crate::term::Term;

pub(crate) fn unary(op: Unary, x: Term) -> Option<Term> {
    use Unary::{Abs, Cos, Cosh, Fixed, LogCosh, LogI0, Neg, Not, Sign};
    Some(match (op, x.node()) {
        (_, Node::Constant(value)) => op.apply(value).into(),
        (Neg, Node::Unary(Neg, inner)) => inner,
        (Neg, Node::Binary(Binary::Sub, a, b)) => Term::verbatim(Node::Binary(Binary::Sub, b, a)),
        (Neg, Node::Binary(Binary::Mul, c, rest)) => -c.as_constant()? * rest,
        (Neg, Node::Select(..)) => return scale_branches(-1.0, x),
        (Abs, _) if x.range().nonnegative() => x,
        (Abs | Cos | Cosh | LogCosh | LogI0, Node::Unary(Neg | Abs, inner)) => inner.unary(op),
        (Sign, _) if x.range().low > 0.0 => 1.0.into(),
        (Sign, Node::Unary(Sign, _)) | (Fixed, Node::Unary(Fixed, _)) => x,
        (Not, Node::Binary(Binary::Equal, a, b)) => a.not_equal(b),
        (Not, Node::Binary(Binary::NotEqual, a, b)) => a.equal(b),
        _ => return None,
    })
}

pub(crate) fn binary(op: Binary, a: Term, b: Term) -> Option<Term> {
    if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
        return Some(op.apply(a, b).into());
    }
    match op {
        Binary::Add => add(a, b),
        Binary::Sub => subtract(a, b),
        Binary::Mul => multiply(a, b),
        Binary::Scale => scale(a, b),
        Binary::Div => divide(a, b),
        Binary::Pow => power(a, b),
        Binary::Min | Binary::Max => extreme(op, a, b),
        Binary::Less | Binary::LessEqual | Binary::Equal => compare_opposites(op, a, b),
        Binary::And if a.is(0.0) || b.is(0.0) => Some(0.0.into()),
        Binary::And if b.is(1.0) && is_truth(a) => Some(a),
        Binary::And if a.is(1.0) && is_truth(b) => Some(b),
        Binary::NotEqual if b.is(0.0) && a.range().nonzero() => Some(1.0.into()),
        _ => None,
    }
}

/// Opposite multiples of one term, as in the pinball loss, compare as that term does with 0.
fn compare_opposites(op: Binary, a: Term, b: Term) -> Option<Term> {
    let ((p, x), (q, y)) = (a.factored(), b.factored());
    let (left, right) = if p > 0.0 || op == Binary::Equal { (x, 0.0.into()) } else { (0.0.into(), x) };
    (x == y && p * q < 0.0 && (p * q).is_finite()).then(|| left.binary(op, right))
}

fn is_truth(x: Term) -> bool {
    use Binary::{And, Equal, Less, LessEqual, NotEqual, Or};
    matches!(x.node(), Node::Binary(Less | LessEqual | Equal | NotEqual | And | Or, ..))
}

/// `-x`, if `x` is written with a minus sign.
fn without_minus(x: Term) -> Option<Term> {
    (x.as_constant().unwrap_or_else(|| x.factored().0) < 0.0).then(|| -x)
}

fn add(a: Term, b: Term) -> Option<Term> {
    if a.is(0.0) || b.is(0.0) {
        return Some(if a.is(0.0) { b } else { a });
    }
    like_terms(a, 1.0, b)
        .or_else(|| without_minus(b).map(|b| a - b))
        .or_else(|| without_minus(a).map(|a| b - a))
}

fn subtract(a: Term, b: Term) -> Option<Term> {
    if a.is(0.0) || b.is(0.0) {
        return Some(if a.is(0.0) { -b } else { a });
    }
    like_terms(a, -1.0, b).or_else(|| without_minus(b).map(|b| a + b))
}

/// `a + sign * b`, where they are multiples of one term or the two halves of one `where`.
fn like_terms(a: Term, sign: f64, b: Term) -> Option<Term> {
    let ((p, x), (q, y)) = (a.factored(), b.factored());
    if x == y && (p + sign * q).is_finite() {
        return Some((p + sign * q) * x);
    }
    match (a.node(), b.node()) {
        (Node::Select(c, a, zero), Node::Select(d, nought, b))
            if c == d && zero.is(0.0) && nought.is(0.0) =>
        {
            Some(c.select(a, sign * b))
        }
        (Node::Select(c, zero, a), Node::Select(d, b, nought))
            if c == d && zero.is(0.0) && nought.is(0.0) =>
        {
            Some(c.select(sign * b, a))
        }
        _ => None,
    }
}

fn multiply(a: Term, b: Term) -> Option<Term> {
    if b.as_constant().is_some() {
        return Some(b * a);
    }
    let Some(c) = a.as_constant() else {
        return match (a.operand_of(Unary::Neg), b.operand_of(Unary::Neg)) {
            (Some(a), _) => Some(-(a * b)),
            (_, Some(b)) => Some(-(a * b)),
            _ if a == b => Some(a.square()),
            _ => None,
        };
    };
    let (inner, rest) = b.factored();
    match c {
        0.0 => Some(a),
        1.0 => Some(b),
        -1.0 => Some(-b),
        _ if rest != b && (c * inner).is_normal() => Some(c * inner * rest),
        _ => scale_branches(c, b).filter(|_| c.is_finite()),
    }
}

/// `factor * x`, where `x` chooses between two constants.
fn scale_branches(factor: f64, x: Term) -> Option<Term> {
    let Node::Select(condition, a, b) = x.node() else { return None };
    Some(condition.select(factor * a.as_constant()?, factor * b.as_constant()?))
}

/// Derivatives are chains of these products, so constant factors are moved out, where they can meet.
fn scale(a: Term, b: Term) -> Option<Term> {
    if a.as_constant().is_some() || b.as_constant().is_some_and(f64::is_finite) {
        return Some(if a.is(0.0) { a } else { a * b });
    }
    let ((p, x), (q, y)) = (a.factored(), b.factored());
    let (factor, a, b) = if (p * q).is_normal() { (p * q, x, y) } else { (1.0, a, b) };
    let plain = a == b || a.range().nonzero();
    Some(factor * if plain { a * b } else { Term::verbatim(Node::Binary(Binary::Scale, a, b)) })
}

fn divide(a: Term, b: Term) -> Option<Term> {
    if let Some(c) = b.as_constant().filter(|&c| has_exact_inverse(c)) {
        return Some(c.recip() * a);
    }
    match (a.operand_of(Unary::Neg), b.operand_of(Unary::Neg)) {
        (Some(a), _) => Some(-(a / b)),
        (_, Some(b)) => Some(-(a / b)),
        _ => None,
    }
}

fn power(base: Term, exponent: Term) -> Option<Term> {
    match (exponent.as_constant()?, base.node()) {
        (0.0, _) => Some(1.0.into()),
        (1.0, _) => Some(base),
        (-1.0, _) => Some(base.recip()),
        (0.5, _) => Some(base.sqrt()),
        (c, Node::Unary(Unary::Neg | Unary::Abs, x)) if c % 2.0 == 0.0 => Some(x.powf(c)),
        (2.0, Node::Select(condition, a, b)) => {
            Some(condition.select(a.as_constant()?.powi(2), b.as_constant()?.powi(2)))
        }
        _ => None,
    }
}

fn extreme(op: Binary, a: Term, b: Term) -> Option<Term> {
    // Dropping an operand must not hide its NaN, so only a constant is dropped.
    let (x, bound) = if a.as_constant().is_some() { (b, a) } else { (a, b) };
    let idle = |c: f64| if op == Binary::Min { x.range().high <= c } else { x.range().low >= c };
    (a == b || bound.as_constant().is_some_and(idle)).then_some(x)
}

pub(crate) fn select(condition: Term, then: Term, otherwise: Term) -> Term {
    let (condition, mut then, mut otherwise) = match condition.node() {
        Node::Constant(0.0) => return otherwise,
        Node::Constant(_) => return then,
        Node::Unary(Unary::Not, inner) => (inner, otherwise, then),
        _ => (condition, then, otherwise),
    };
    while let Node::Select(inner, a, b) = then.node() {
        match inner {
            _ if inner == condition => then = a,
            _ if excludes(condition, inner) => then = b,
            _ => break,
        }
    }
    if let Node::Select(inner, _, b) = otherwise.node()
        && inner == condition
    {
        otherwise = b;
    }
    if then == otherwise { then } else { Term::verbatim(Node::Select(condition, then, otherwise)) }
}

/// Whether the conditions compare one term with two different constants, as indexing by class does.
fn excludes(first: Term, second: Term) -> bool {
    match (first.operands_of(Binary::Equal), second.operands_of(Binary::Equal)) {
        (Some((x, a)), Some((y, b))) => x == y && a != b && a.as_constant().and(b.as_constant()).is_some(),
        _ => false,
    }
}
