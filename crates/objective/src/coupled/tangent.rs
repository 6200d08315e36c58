//! How a variable in row `j` moves with the score of row `i`.
//!
//! That is a matrix of `n²` numbers, but it is a sum of a few [`Term`]s, each of which is described by
//! expressions of one row or one pair. Terms are closed under what the Hessian needs: scaling, products
//! and passing through reductions.

use lossmith_autodiff::{Binary, NodeId, Unary};

use super::layout::Nesting;
use super::{Direction, PairSet, Reduction, Relation, Side};
use crate::ObjectiveError;
use crate::symbols::Symbols;

#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    /// This expression where `j` is `i`, else 0.
    Diagonal(NodeId),
    /// `source(i) · target(j)` where `j` takes in `i`, else 0.
    Spread { relation: Relation, source: NodeId, target: NodeId },
    /// This expression of a pair with `j` on its own side and `i` on the other, else 0.
    Pair(PairSet, NodeId),
    /// None of these. It is an error only if the loss is curved in it.
    Dense,
}

pub(super) struct Algebra<'a> {
    pub symbols: &'a mut Symbols,
    pub nesting: &'a Nesting,
}

impl Algebra<'_> {
    /// The term times `factor(j)`.
    pub fn scale(&mut self, term: Term, factor: NodeId) -> Term {
        match term {
            Term::Diagonal(value) => Term::Diagonal(self.symbols.mul(value, factor)),
            Term::Spread { relation, source, target } => {
                Term::Spread { relation, source, target: self.symbols.mul(target, factor) }
            }
            Term::Pair(set, value) => Term::Pair(set, self.symbols.mul(value, factor)),
            Term::Dense => Term::Dense,
        }
    }

    /// The product of two terms, entry by entry.
    pub fn product(&mut self, a: Term, b: Term) -> Term {
        let symbols = &mut *self.symbols;
        match (a, b) {
            (Term::Dense, _) | (_, Term::Dense) => Term::Dense,
            (Term::Diagonal(_), Term::Pair(..)) => Term::Diagonal(symbols.graph.constant(0.0)),
            (Term::Diagonal(a), Term::Diagonal(b)) => Term::Diagonal(symbols.mul(a, b)),
            (Term::Diagonal(value), Term::Spread { relation, source, target }) => {
                let diagonal = symbols.mul(source, target);
                let mut product = symbols.mul(value, diagonal);
                if let Some((entry, order)) = relation.entry.zip(relation.order) {
                    let (takes_in, zero) =
                        (symbols.graph.binary(Binary::Less, entry, order), symbols.graph.constant(0.0));
                    product = symbols.graph.select(takes_in, product, zero);
                }
                Term::Diagonal(product)
            }
            (
                Term::Spread { relation: r, source, target },
                Term::Spread { relation: s, source: x, target: y },
            ) => {
                if [r.order.zip(s.order), r.entry.zip(s.entry)].into_iter().flatten().any(|(a, b)| a != b) {
                    return Term::Dense;
                }
                let relation = Relation {
                    grouping: r.grouping.and(s.grouping),
                    order: r.order.or(s.order),
                    entry: r.entry.or(s.entry),
                };
                Term::Spread { relation, source: symbols.mul(source, x), target: symbols.mul(target, y) }
            }
            (Term::Spread { relation, source, target }, Term::Pair(set, value)) => {
                let source = symbols.at_other(source);
                let factor = symbols.mul(source, target);
                let mut set = PairSet { grouping: set.grouping.and(relation.grouping), ..set };
                if let Some(takes_in) = relation.takes_in_other(symbols) {
                    set.guard = symbols.graph.binary(Binary::And, set.guard, takes_in);
                }
                Term::Pair(set, symbols.mul(value, factor))
            }
            (Term::Pair(r, a), Term::Pair(s, b)) => {
                let guard = if r.guard == s.guard {
                    r.guard
                } else {
                    symbols.graph.binary(Binary::And, r.guard, s.guard)
                };
                Term::Pair(PairSet { grouping: r.grouping.and(s.grouping), guard }, symbols.mul(a, b))
            }
            (Term::Spread { .. } | Term::Pair(..), _) => self.product(b, a),
        }
    }

    /// The sum over `j`, as an expression of row `i`.
    pub fn total(&mut self, term: Term) -> Result<NodeId, ObjectiveError> {
        match term {
            Term::Diagonal(value) => Ok(value),
            Term::Spread { relation, source, target } => {
                let sum = self.symbols.reduce(Reduction::backward(relation), target);
                Ok(self.symbols.mul(source, sum))
            }
            Term::Pair(set, value) => Ok(self.symbols.reduce(Reduction::Pairs(set, Side::Other), value)),
            Term::Dense => Err(ObjectiveError::Unsupported(
                "the Hessian of this loss would need a pass over the table for every row. Where one sum is \
                 inside another, the groups of one must lie within those of the other, both must use the same \
                 `at_least` and no `entry`, and `pairs` must not hold another `pairs` or `at_least`. Wrap the inner \
                 sum in fixed(…) to hold it constant"
                    .into(),
            )),
        }
    }

    /// The terms of a reduction whose operand moves by `partial` times a variable with this `term`, read on
    /// this `side`.
    pub fn through(&mut self, reduction: Reduction, side: Side, term: Term, partial: NodeId) -> Vec<Term> {
        match (reduction, side) {
            (Reduction::Rank(_), _) => Vec::new(),
            (Reduction::BothSides(_), _) => vec![Term::Dense],
            (Reduction::Pairs(set, _), Side::Other) => vec![self.through_other_side(set, term, partial)],
            (Reduction::Pairs(..), Side::Own) => {
                let factor = self.symbols.reduce(reduction, partial);
                vec![self.scale(term, factor)]
            }
            (Reduction::Sum(relation, _), _) => {
                let term = self.scale(term, partial);
                self.through_sum(relation, term)
            }
        }
    }

    /// `Σ_k factor(j, k) · term(i, k)` over the pairs of row `j`.
    pub fn through_other_side(&mut self, set: PairSet, term: Term, factor: NodeId) -> Term {
        match term {
            Term::Diagonal(value) => {
                let value = self.symbols.at_other(value);
                Term::Pair(set, self.symbols.mul(factor, value))
            }
            Term::Spread { relation, source, target } if self.nesting.covers(relation, set.grouping) => {
                let target = self.symbols.at_other(target);
                let operand = self.symbols.mul(factor, target);
                Term::Spread {
                    relation,
                    source,
                    target: self.symbols.reduce(Reduction::Pairs(set, Side::Own), operand),
                }
            }
            _ => Term::Dense,
        }
    }

    /// `Σ_k term(i, k)` over the rows `k` that row `j` takes in.
    fn through_sum(&mut self, outer: Relation, term: Term) -> Vec<Term> {
        let one = self.symbols.graph.constant(1.0);
        let forward = Reduction::Sum(outer, Direction::Forward);
        let spread = |relation, source, target| Term::Spread { relation, source, target };
        match term {
            Term::Diagonal(value) => vec![spread(outer, value, one)],
            Term::Spread { relation: Relation { grouping, .. }, .. }
            | Term::Pair(PairSet { grouping, .. }, _)
                if self.nesting.covers(outer, grouping) =>
            {
                vec![self.total(term).map_or(Term::Dense, |source| spread(outer, source, one))]
            }
            Term::Spread { relation, source, target } if self.nesting.covers(relation, outer.grouping) => {
                vec![spread(relation, source, self.symbols.reduce(forward, target))]
            }
            // The rows between `j` and `i` are those from `j` up, less those above `i`.
            Term::Spread { relation, source, target } if relation == outer && outer.entry.is_none() => {
                let from_j = self.symbols.reduce(forward, target);
                let up_to_i = self.symbols.reduce(Reduction::backward(outer), target);
                let all = self.symbols.reduce(Reduction::sum(outer.grouping), target);
                let minus_all = self.symbols.graph.unary(Unary::Neg, all);
                let minus_above_i = self.symbols.add(up_to_i, minus_all);
                vec![
                    spread(outer, source, from_j),
                    spread(outer, self.symbols.mul(source, minus_above_i), one),
                ]
            }
            _ => vec![Term::Dense],
        }
    }

    /// Adds a term to a list, merged with one of the same shape if there is one.
    pub fn accumulate(&mut self, terms: &mut Vec<Term>, term: Term) {
        for known in terms.iter_mut() {
            let (sum, more) = match (known, term) {
                (Term::Dense, Term::Dense) => return,
                (Term::Diagonal(sum), Term::Diagonal(more)) => (sum, more),
                (Term::Pair(set, sum), Term::Pair(same, more)) if *set == same => (sum, more),
                (
                    Term::Spread { relation, source, target },
                    Term::Spread { relation: r, source: s, target: t },
                ) => match (*relation == r, *source == s, *target == t) {
                    (true, _, true) => (source, s),
                    (true, true, _) => (target, t),
                    _ => continue,
                },
                _ => continue,
            };
            *sum = self.symbols.add(*sum, more);
            return;
        }
        terms.push(term);
    }
}
