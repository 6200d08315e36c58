//! Collects like factors and like terms, so that a derivative reads as a person would write it.
//!
//! This reorders sums and cancels factors, so it is for display and never for training.

use std::collections::{BTreeMap, HashSet};

use crate::graph::Node;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::{Term, reachable, rewrite};

/// Longer sums and products are left as they are.
const MAX_PARTS: usize = 24;

/// A constant times powers of terms.
#[derive(Clone, PartialEq)]
struct Product {
    factor: f64,
    powers: BTreeMap<Term, f64>,
}

impl Product {
    fn of(term: Term) -> Self {
        let mut product = Self { factor: 1.0, powers: BTreeMap::new() };
        let (mut pending, mut opened) = (vec![(term, 1.0)], 0);
        while let Some((term, power)) = pending.pop() {
            opened += 1;
            match term.node() {
                Node::Constant(c) if power == -1.0 => product.factor /= c,
                Node::Constant(c) => product.factor *= c.powf(power),
                _ if opened > 4 * MAX_PARTS => product.raise(term, power),
                Node::Unary(Unary::Neg, x) => pending.extend([(x, power), ((-1.0).into(), power)]),
                Node::Binary(Binary::Mul | Binary::Scale, a, b) => pending.extend([(a, power), (b, power)]),
                Node::Binary(Binary::Div, a, b) => pending.extend([(a, power), (b, -power)]),
                Node::Binary(Binary::Pow, x, exponent) => match exponent.as_constant() {
                    Some(c) if c.fract() == 0.0 => pending.push((x, power * c)),
                    _ => product.raise(term, power),
                },
                _ => product.raise(term, power),
            }
        }
        product.absorb_signs();
        product.powers.retain(|_, power| *power != 0.0);
        product
    }

    /// This product with `sign * operand` in place of the factor `sum`.
    fn replacing(&self, sum: Term, sign: f64, operand: Term) -> Self {
        let mut product = Self::of(operand);
        product.factor *= sign * self.factor;
        self.powers
            .iter()
            .filter(|(term, _)| **term != sum)
            .for_each(|(&term, &power)| product.raise(term, power));
        product.absorb_signs();
        product.powers.retain(|_, power| *power != 0.0);
        product
    }

    fn raise(&mut self, term: Term, power: f64) {
        *self.powers.entry(term).or_default() += power;
    }

    /// Away from 0, `sign(x)^2` is 1 and `sign(x) * abs(x)` is `x`.
    fn absorb_signs(&mut self) {
        for (sign, power) in self.powers.clone() {
            let Some(x) = sign.operand_of(Unary::Sign) else { continue };
            let odd = power % 2.0 != 0.0;
            let absorbed = odd && self.powers.get(&x.abs()).is_some_and(|&power| power >= 1.0);
            self.powers.insert(sign, f64::from(odd && !absorbed));
            if absorbed {
                self.raise(x.abs(), -1.0);
                self.raise(x, 1.0);
            }
        }
    }

    fn build(&self) -> Term {
        let side = |sign: f64, first: f64| {
            let factors = self.powers.iter().filter(|(_, power)| *power * sign > 0.0);
            factors.fold(Term::from(first), |product, (term, power)| product * term.powf(power.abs()))
        };
        let (above, below) = (side(1.0, self.factor.abs()), side(-1.0, 1.0));
        let magnitude = if below.is(1.0) { above } else { above / below };
        if self.factor < 0.0 { -magnitude } else { magnitude }
    }
}

/// The terms of `sum`, with like ones added up. Sums in `whole` are not opened, and others that are factors
/// only if `expand` is set.
fn like_terms(sum: Term, whole: &HashSet<Term>, expand: bool) -> Option<Vec<Product>> {
    let (mut found, mut pending): (Vec<Product>, _) = (Vec::new(), vec![Product::of(sum)]);
    for _ in 0..4 * MAX_PARTS {
        let Some(product) = pending.pop() else { return Some(found) };
        let operands = |(&term, &power): (&Term, &f64)| match term.node() {
            Node::Binary(op @ (Binary::Add | Binary::Sub), a, b)
                if power == 1.0 && !whole.contains(&term) =>
            {
                Some((term, [(b, if op == Binary::Add { 1.0 } else { -1.0 }), (a, 1.0)]))
            }
            _ => None,
        };
        let opened = product.powers.iter().find_map(operands).filter(|_| expand || product.powers.len() == 1);
        if let Some((term, operands)) = opened {
            pending.extend(operands.map(|(operand, sign)| product.replacing(term, sign, operand)));
        } else if let Some(known) = found.iter_mut().find(|known| known.powers == product.powers) {
            known.factor += product.factor;
        } else {
            found.push(product);
        }
    }
    None
}

/// Adds up products, with the factors that all share taken outside.
fn build_sum(mut terms: Vec<Product>) -> Term {
    terms.retain(|term| term.factor != 0.0);
    terms.sort_by_key(|term| term.factor < 0.0);
    let [first, _, ..] = &terms[..] else { return terms.iter().map(Product::build).sum() };
    let same_size = terms.iter().all(|term| term.factor.abs() == first.factor.abs());
    let mut common = Product { factor: if same_size { first.factor.abs() } else { 1.0 }, ..first.clone() };
    for (base, power) in &mut common.powers {
        let powers = terms.iter().map(|term| term.powers.get(base).copied().unwrap_or(0.0));
        *power = powers.fold(*power, |a, b| {
            if a * b <= 0.0 {
                0.0
            } else if a.abs() < b.abs() {
                a
            } else {
                b
            }
        });
    }
    let add = |sum: Term, mut term: Product| {
        common.powers.iter().for_each(|(&base, power)| term.raise(base, -power));
        let magnitude = Product { factor: (term.factor / common.factor).abs(), powers: term.powers }.build();
        if term.factor < 0.0 { sum - magnitude } else { sum + magnitude }
    };
    let sum = terms.into_iter().fold(Term::from(0.0), add);
    common.raise(sum, 1.0);
    common.build()
}

/// The shorter of a term's collected forms, with and without multiplying out.
fn shortest(term: Term, whole: &HashSet<Term>) -> Term {
    // As written out: shared parts count each time, and those of the function itself once.
    let length = |&term: &Term| {
        let (mut count, mut pending) = (0, vec![term]);
        while let Some(term) = pending.pop().filter(|_| count < 20 * MAX_PARTS) {
            count += 1;
            pending.extend(term.node().children().filter(|_| !whole.contains(&term)));
        }
        count
    };
    let forms = [false, true].into_iter().filter_map(|expand| like_terms(term, whole, expand)).map(build_sum);
    forms.min_by_key(length).unwrap_or(term)
}

/// Collects all of `roots`. The first is the function itself, whose own sums, such as `f - y`, are kept
/// whole wherever they occur.
pub(crate) fn collect(roots: &[Term]) -> Vec<Term> {
    let own: HashSet<Term> = reachable(&roots[..1]).into_iter().collect();
    rewrite(roots, |old, node| {
        let term = Term::build(node);
        match term.node() {
            _ if own.contains(&old) => old,
            Node::Binary(
                Binary::Add | Binary::Sub | Binary::Mul | Binary::Scale | Binary::Div | Binary::Pow,
                ..,
            ) => shortest(term, &own),
            _ => term,
        }
    })
}
