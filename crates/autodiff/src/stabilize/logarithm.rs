//! Pushes `log` down to the exponentials that it undoes.

use std::f64::consts::{LN_2, SQRT_2};

use super::sums::{complement, terms};
use crate::graph::Node;
use crate::hash::HashMap;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::Term;

/// The most terms of a sum that are looked through.
const MAX_TERMS: usize = 1 << 13;

/// Below this, `softplus(x)` equals `exp(x)` to the last digit.
const SOFTPLUS_TAIL: f64 = -37.0;

/// The logarithms found so far. Terms are shared, so without this the search would be exponential.
pub(super) struct Logarithms {
    gains: HashMap<Term, Option<Term>>,
    sums: HashMap<Term, Option<(Term, Term)>>,
    /// How many more terms of sums may be looked through. Sums that go on from each other, as in
    /// `log(cumsum(exp(x)))`, would otherwise take the square of their length.
    allowance: usize,
}

impl Logarithms {
    /// For a function of so many operations.
    pub fn new(operations: usize) -> Self {
        Self { gains: HashMap::default(), sums: HashMap::default(), allowance: 2 * (MAX_TERMS + operations) }
    }

    /// `log(x)`, in the best form known.
    pub fn of(&mut self, x: Term, reach: u32) -> Term {
        self.gain(x, reach).unwrap_or_else(|| match x.node() {
            Node::Binary(Binary::Add, one, rest) | Node::Binary(Binary::Add, rest, one) if one.is(1.0) => {
                rest.ln_1p()
            }
            Node::Binary(Binary::Sub, one, rest) if one.is(1.0) => (-rest).ln_1p(),
            _ => x.ln(),
        })
    }

    /// `log(1 + x)`, in the best form known.
    pub fn of_one_plus(&mut self, x: Term, reach: u32) -> Term {
        self.gain_of_one_plus(x, reach).unwrap_or_else(|| x.ln_1p())
    }

    fn gain_of_one_plus(&mut self, x: Term, reach: u32) -> Option<Term> {
        if x.range().nonnegative() {
            return Some(self.gain(x, reach).filter(|_| x.range().positive)?.softplus());
        }
        if let Some(z) = x.operand_of(Unary::Expm1) {
            return Some(z);
        }
        match complement(-x, reach) {
            Some(sum) => self.gain(sum, reach),
            None => Some(self.gain_if_positive(-x, reach)?.unary(Unary::Log1mExp)),
        }
    }

    fn gain_if_positive(&mut self, x: Term, reach: u32) -> Option<Term> {
        if x.range().positive { self.gain(x, reach) } else { None }
    }

    /// `log(x)`, if it can be had without computing an `x` that may overflow, underflow or cancel.
    pub fn gain(&mut self, x: Term, reach: u32) -> Option<Term> {
        if let Some(&known) = self.gains.get(&x) {
            return known;
        }
        let found = self.search(x, reach.checked_sub(1)?);
        self.gains.insert(x, found);
        found
    }

    fn search(&mut self, x: Term, reach: u32) -> Option<Term> {
        let nonnegative = |x: Term| x.range().nonnegative();
        Some(match x.node() {
            Node::Unary(Unary::Exp, z) => z,
            Node::Unary(Unary::Sigmoid, z) => -(-z).softplus(),
            Node::Unary(Unary::Cosh, z) => z.unary(Unary::LogCosh),
            Node::Unary(Unary::NormalCdf, z) => z.unary(Unary::LogNormalCdf),
            Node::Unary(Unary::Erfc, z) => (-SQRT_2 * z).unary(Unary::LogNormalCdf) + LN_2,
            Node::Unary(Unary::Expm1, z) => z + self.of_one_minus_exp(-z, reach),
            Node::Unary(Unary::Sinh, z) => z + (-2.0 * z).unary(Unary::Log1mExp) - LN_2,
            Node::Unary(Unary::Softplus, z) => z.less(SOFTPLUS_TAIL).fixed().select(z, x.ln()),
            Node::Unary(Unary::Sqrt, z) => 0.5 * self.gain(z, reach)?,
            Node::Unary(Unary::Neg, z) => self.of_one_minus_exp(z.operand_of(Unary::Expm1)?, reach),
            Node::Binary(Binary::Pow, z, power) if nonnegative(z) => power * self.gain(z, reach)?,
            Node::Binary(Binary::Div, a, b) if rest_of_sum(b, a).is_some() => {
                -self.of_ratio_plus_one(rest_of_sum(b, a)?, a, reach)
            }
            Node::Binary(Binary::Mul, a, b) if nonnegative(a) || nonnegative(b) => {
                self.either(a, b, reach).map(|(a, b)| a + b)?
            }
            Node::Binary(Binary::Div, a, b) if a.range().positive || nonnegative(b) => {
                self.either(a, b, reach).map(|(a, b)| a - b)?
            }
            Node::Binary(op @ (Binary::Min | Binary::Max), a, b) if nonnegative(a) && nonnegative(b) => {
                self.either(a, b, reach).map(|(a, b)| a.binary(op, b))?
            }
            Node::Select(condition, a, b) => self.either(a, b, reach).map(|(a, b)| condition.select(a, b))?,
            Node::Binary(Binary::Add, one, rest) | Node::Binary(Binary::Add, rest, one) if one.is(1.0) => {
                self.gain_of_one_plus(rest, reach)?
            }
            Node::Binary(Binary::Sub, one, rest) if one.is(1.0) => self.gain_of_one_plus(-rest, reach)?,
            Node::Binary(Binary::Add, a, b) => self.of_sum(x, a, b, reach)?,
            Node::Binary(Binary::Sub, a, b) => self.of_difference(a, b, reach)?,
            _ => return None,
        })
    }

    /// Both logarithms, if either is a gain.
    fn either(&mut self, a: Term, b: Term, reach: u32) -> Option<(Term, Term)> {
        self.gain(a, reach).or_else(|| self.gain(b, reach))?;
        Some((self.of(a, reach), self.of(b, reach)))
    }

    /// `log(1 + a/b)`.
    fn of_ratio_plus_one(&mut self, a: Term, b: Term, reach: u32) -> Term {
        let logarithms = (a.range().positive && b.range().positive).then(|| self.either(a, b, reach));
        logarithms.flatten().map_or_else(|| (a / b).ln_1p(), |(a, b)| (a - b).softplus())
    }

    /// `log(1 - exp(z))`. Where `z` is `-exp(t)` and underflows, as in a Weibull or a complementary
    /// log-log likelihood, it is `t`.
    fn of_one_minus_exp(&mut self, z: Term, reach: u32) -> Term {
        let plain = z.unary(Unary::Log1mExp);
        self.gain_if_positive(-z, reach).map_or(plain, |t| t.less(SOFTPLUS_TAIL).fixed().select(t, plain))
    }

    fn of_sum(&mut self, sum: Term, a: Term, b: Term, reach: u32) -> Option<Term> {
        if sum.range().nonzero() && sum.range().high < f64::INFINITY {
            return None;
        }
        let kept_whole =
            |x: Term| x.range().positive && (self.allowance == 0 || x.operands_of(Binary::Add).is_none());
        if kept_whole(a) && kept_whole(b) {
            return self.either(a, b, reach).map(|(a, b)| a.logaddexp(b));
        }
        self.shifted_sum(sum, reach).map(|(shift, rest)| shift + rest.ln())
    }

    /// A sum of weighted exponentials as `exp(shift) * rest`, where the largest exponent in `rest` is 0.
    pub fn shifted_sum(&mut self, sum: Term, reach: u32) -> Option<(Term, Term)> {
        if let Some(&known) = self.sums.get(&sum) {
            return known;
        }
        if self.allowance == 0 {
            return None;
        }
        let terms = terms(sum, MAX_TERMS);
        self.allowance = self.allowance.saturating_sub(terms.as_ref().map_or(MAX_TERMS, Vec::len));
        let found = terms.and_then(|terms| self.shift(&terms, reach));
        self.sums.insert(sum, found);
        found
    }

    fn shift(&mut self, terms: &[(f64, Term)], reach: u32) -> Option<(Term, Term)> {
        let parts: Vec<_> = terms.iter().map(|&(_, term)| self.weighted_exponential(term, reach)).collect();
        let overflows = |(part, (_, term)): (&Option<_>, &(f64, Term))| {
            part.is_some_and(|(_, exponent): (Term, Term)| exponent.range().high > 700.0) && !term.is(0.0)
        };
        let underflows = parts.iter().all(Option::is_some);
        let shifted = |part: &Option<(Term, Term)>| part.is_some_and(|(_, exponent)| is_shifted(exponent));
        if parts.iter().all(shifted) || !(underflows || parts.iter().zip(terms).any(overflows)) {
            return None;
        }
        let parts: Vec<(Term, Term)> = (parts.into_iter().zip(terms))
            .map(|(part, &(sign, term))| part.map_or((sign * term, 0.0.into()), |(w, z)| (sign * w, z)))
            .collect();
        let counted = parts.iter().map(|&(weight, z)| weight.not_equal(0.0).select(z, f64::NEG_INFINITY));
        let largest = counted.reduce(Real::max)?;
        let shift = Real::max(largest, f64::MIN).fixed();
        Some((shift, parts.iter().map(|&(weight, z)| weight.scale((z - shift).exp())).sum()))
    }

    /// The weight and exponent of `weight * exp(exponent)`.
    fn weighted_exponential(&mut self, x: Term, reach: u32) -> Option<(Term, Term)> {
        if let Some(exponent) = self.gain_if_positive(x, reach) {
            return Some((1.0.into(), exponent));
        }
        let (a, b) = x.operands_of(Binary::Mul)?;
        let exponent = self.gain_if_positive(b, reach).map(|z| (a, z));
        exponent.or_else(|| self.gain_if_positive(a, reach).map(|z| (b, z)))
    }

    /// `log(a - b)`, as for the probability of an interval.
    fn of_difference(&mut self, a: Term, b: Term, reach: u32) -> Option<Term> {
        let subtract = |a: Term, b: Term| a + (b - a).unary(Unary::Log1mExp);
        let bounds = |cdf| Some((argument_of(cdf, a, reach)?, argument_of(cdf, b, reach)?));
        if let Some((high, low)) = bounds(Unary::Sigmoid) {
            return Some((low - high).unary(Unary::Log1mExp) - (-high).softplus() - low.softplus());
        }
        if let Some((high, low)) = bounds(Unary::NormalCdf) {
            // By symmetry, work in the left tail, where the logarithms keep their digits.
            let mirror = (-high).less(low).fixed();
            let [high, low] = [mirror.select(-low, high), mirror.select(-high, low)];
            return Some(subtract(high.unary(Unary::LogNormalCdf), low.unary(Unary::LogNormalCdf)));
        }
        Some(subtract(self.gain_if_positive(a, reach)?, self.gain_if_positive(b, reach)?))
    }
}

/// Whether a constant is already taken off an exponent, as `logsumexp` does.
fn is_shifted(exponent: Term) -> bool {
    exponent.operands_of(Binary::Sub).is_some_and(|(_, shift)| shift.operand_of(Unary::Fixed).is_some())
}

/// The other term of `sum`, if one is `term`.
fn rest_of_sum(sum: Term, term: Term) -> Option<Term> {
    let (a, b) = sum.operands_of(Binary::Add)?;
    (a == term || b == term).then_some(if a == term { b } else { a })
}

/// The `z` for which `x` is `cdf(z)`. The constants 0 and 1 are the ends of every distribution.
fn argument_of(cdf: Unary, x: Term, reach: u32) -> Option<Term> {
    match x.node() {
        Node::Unary(op, z) if op == cdf => Some(z),
        Node::Constant(0.0) => Some(f64::NEG_INFINITY.into()),
        Node::Constant(1.0) => Some(f64::INFINITY.into()),
        Node::Constant(value) if value.is_nan() => Some(x),
        Node::Select(condition, a, b) => {
            let reach = reach.checked_sub(8)?;
            Some(condition.select(argument_of(cdf, a, reach)?, argument_of(cdf, b, reach)?))
        }
        _ => None,
    }
}
