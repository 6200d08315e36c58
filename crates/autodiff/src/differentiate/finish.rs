//! The last rewrites before evaluation, which would get in the way of differentiating.

use crate::graph::Node;
use crate::hash::{HashMap, HashSet};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::{Term, reachable, rewrite};

/// `roots` are the derivatives of `function`, and may include it.
pub(super) fn for_evaluation(roots: &[Term], function: &[Term]) -> Vec<Term> {
    let roots = &super::polynomial::collect(roots, function);
    let present: HashSet<Term> = reachable(roots).into_iter().collect();
    // Of `x` and `-x`, the one that both sigmoids are computed from, if both occur.
    let shared = |x: Term| {
        let both = [x, -x].iter().all(|z| present.contains(&z.sigmoid()));
        both.then(|| Ord::min(x, -x))
    };
    let mut lowered = HashMap::default();
    rewrite(roots, |old, node| {
        let logistic = |x: Term| shared(x).map(|base| (base == x, lowered.get(&base).copied()));
        let new = match (old.node(), node) {
            (Node::Unary(op @ (Unary::Sigmoid | Unary::Softplus), x), Node::Unary(_, new_x)) => logistic(x)
                .map(|(same, base)| {
                    Logistic::new(base.unwrap_or(if same { new_x } else { -new_x })).function(op, same)
                }),
            (Node::Binary(Binary::Mul | Binary::Scale, a, b), _) => {
                match (a.operand_of(Unary::Sigmoid), b.operand_of(Unary::Sigmoid)) {
                    (Some(x), Some(minus_x)) if -x == minus_x => {
                        Some(Logistic::new(lowered[&Ord::min(x, minus_x)]).density())
                    }
                    _ => None,
                }
            }
            (_, Node::Binary(Binary::Sub, root, one)) if one.is(1.0) => root_minus_one(root),
            _ => None,
        };
        let new = new.unwrap_or_else(|| match node {
            Node::Binary(Binary::Scale, a, b) if b.range().finite => a * b,
            _ => Term::build(node),
        });
        lowered.insert(old, new);
        new
    })
}

/// `sqrt(1 + x) - 1`, with its digits kept for small `x`.
fn root_minus_one(root: Term) -> Option<Term> {
    let (a, b) = root.operand_of(Unary::Sqrt)?.operands_of(Binary::Add)?;
    let x = if a.is(1.0) { b } else { b.is(1.0).then_some(a)? };
    Some(x.less(1.0).select(x / (root + 1.0), root - 1.0))
}

/// `sigmoid` and `softplus` of `x` and `-x`, all from one exponential and one division.
struct Logistic {
    x: Term,
    /// `exp(-|x|)`.
    odds: Term,
    /// `sigmoid(|x|)`.
    larger: Term,
}

impl Logistic {
    fn new(x: Term) -> Self {
        let odds = (-x.abs()).exp();
        Self { x, odds, larger: (1.0 + odds).recip() }
    }

    /// `op(x)` if `same`, else `op(-x)`.
    fn function(&self, op: Unary, same: bool) -> Term {
        if op == Unary::Softplus {
            return Real::max(if same { self.x } else { -self.x }, 0.0) + self.odds.ln_1p();
        }
        let (smaller, negative) = (self.odds * self.larger, self.x.less(0.0));
        if same { negative.select(smaller, self.larger) } else { negative.select(self.larger, smaller) }
    }

    /// `sigmoid(x) * sigmoid(-x)`.
    fn density(&self) -> Term {
        self.odds * self.larger * self.larger
    }
}
