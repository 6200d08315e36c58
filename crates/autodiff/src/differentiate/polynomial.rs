//! Collects the like terms that the product rule scatters through the derivative of a polynomial.
//!
//! Only a power is multiplied into a sum, never another sum, and `x + c` is not opened at all. So no digits are
//! lost that the scattered form would have kept, as they would be by multiplying out `(x - 1000)^4`.

use crate::graph::Node;
use crate::hash::{HashMap, HashSet};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::{Term, reachable, rewrite};

const MOST_COEFFICIENTS: usize = 9;

#[derive(Clone, Copy)]
struct Polynomial {
    /// A constant has none.
    variable: Option<Term>,
    /// Lowest first.
    coefficients: [f64; MOST_COEFFICIENTS],
    /// Whether like terms have met in it.
    collected: bool,
}

impl Polynomial {
    fn monomial(variable: Option<Term>, factor: f64) -> Self {
        let mut coefficients = [0.0; MOST_COEFFICIENTS];
        coefficients[usize::from(variable.is_some())] = factor;
        Self { variable, coefficients, collected: false }
    }

    fn powers(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..MOST_COEFFICIENTS).filter(|&power| self.coefficients[power] != 0.0)
    }

    /// Zero, in the variable that the two share.
    fn common(self, other: Self) -> Option<Self> {
        let shared = self.variable.zip(other.variable).is_none_or(|(a, b)| a == b);
        let zero = Self::monomial(self.variable.or(other.variable), 0.0);
        shared.then_some(Self { collected: self.collected || other.collected, ..zero })
    }

    fn plus(self, sign: f64, other: Self) -> Option<Self> {
        let mut sum = self.common(other)?;
        sum.coefficients =
            std::array::from_fn(|power| self.coefficients[power] + sign * other.coefficients[power]);
        sum.collected |= self.powers().any(|power| other.coefficients[power] != 0.0);
        (sum.powers().next_back()? > 1).then_some(sum)
    }

    fn times(self, other: Self) -> Option<Self> {
        let mut product =
            self.common(other).filter(|_| self.powers().count().min(other.powers().count()) == 1)?;
        for (a, b) in self.powers().flat_map(|a| other.powers().map(move |b| (a, b))) {
            let coefficient = Some(self.coefficients[a] * other.coefficients[b]).filter(|c| c.is_normal())?;
            *product.coefficients.get_mut(a + b)? = coefficient;
        }
        Some(product)
    }

    fn of(node: Node<Self>) -> Option<Self> {
        match node {
            Node::Constant(value) if value.is_finite() => Some(Self::monomial(None, value)),
            Node::Unary(Unary::Neg, x) => x.times(Self::monomial(None, -1.0)),
            Node::Binary(Binary::Add, a, b) => a.plus(1.0, b),
            Node::Binary(Binary::Sub, a, b) => a.plus(-1.0, b),
            Node::Binary(Binary::Mul | Binary::Scale, a, b) => a.times(b),
            Node::Binary(Binary::Pow, x, Self { variable: None, coefficients: [power, ..], .. }) => {
                let power = (2..MOST_COEFFICIENTS).find(|&whole| whole as f64 == power)?;
                (1..power).try_fold(x, |product, _| product.times(x))
            }
            _ => None,
        }
    }

    /// Horner's form, in the square of the variable where it skips a power.
    fn build(self, variable: Term) -> Term {
        let (mut sum, mut above) = (Term::from(0.0), 0_usize);
        for power in self.powers().rev() {
            sum = sum * variable.powi(above.saturating_sub(power) as i32) + self.coefficients[power];
            above = power;
        }
        sum * variable.powi(above as i32)
    }
}

/// Collects `roots`, but for the terms of `function`, which stay as they were written.
pub(super) fn collect(roots: &[Term], function: &[Term]) -> Vec<Term> {
    let own: HashSet<Term> = reachable(function).into_iter().collect();
    let mut known: HashMap<Term, Polynomial> = HashMap::default();
    rewrite(roots, |old, node| {
        let polynomial = |term| known.get(&term).copied().unwrap_or(Polynomial::monomial(Some(term), 1.0));
        let found = Polynomial::of(old.node().map(polynomial));
        known.extend(found.map(|found| (old, found)));
        match found {
            _ if own.contains(&old) => old,
            Some(found @ Polynomial { variable: Some(variable), collected: true, .. }) => {
                found.build(variable)
            }
            _ => Term::build(node),
        }
    })
}
