//! The gradient and Hessian of `T = Σ w·value` by one row's scores, as expressions with reductions.
//!
//! The gradient is reverse mode: a reduction hands its adjoint back to its operand by the transposed
//! reduction. The Hessian then adds, for the value and each operand, its own second derivatives, times
//! its multiplier from that sweep, times the [tangents](super::tangent) of the two variables.

use std::collections::BTreeMap;

use lossmith_autodiff::{Binary, NodeId};

use super::layout::Nesting;
use super::tangent::{Algebra, Term};
use super::{PairSet, Reduction, Side};
use crate::ObjectiveError;
use crate::symbols::{Symbols, Variable};

/// Up to this many scores, a sweep for each is as cheap as the diagonal alone.
const FEW_SCORES: usize = 3;

/// The row's value or a reduction's operand, as it enters `T`.
struct Piece {
    /// The reduction and its variable, unless this is the value.
    reduced: Option<(Reduction, u32)>,
    node: NodeId,
    /// The derivative of `T` by the piece.
    multiplier: NodeId,
    /// The derivatives of the piece by the variables that depend on scores.
    partials: Vec<(u32, NodeId)>,
}

/// One second derivative of `T`, with all other variables held still.
struct Curvature {
    variables: [u32; 2],
    /// Where the second variable is read at the other row of a pair: the pairs.
    across: Option<PairSet>,
    value: NodeId,
}

/// How each variable moves with one score of one row.
type Tangents = BTreeMap<u32, Vec<Term>>;

pub(crate) struct Derivation<'a> {
    symbols: &'a mut Symbols,
    /// From the outermost to the innermost.
    pieces: Vec<Piece>,
    /// The derivative of `T` by each score.
    adjoints: BTreeMap<u32, NodeId>,
}

impl<'a> Derivation<'a> {
    /// Makes the reverse sweep.
    pub fn new(symbols: &'a mut Symbols, value: NodeId) -> Self {
        let weight = symbols.node(Variable::Weight);
        let mut sweep = Self { symbols, pieces: Vec::new(), adjoints: BTreeMap::new() };
        sweep.pull_back(None, weight, value);
        for number in (0..sweep.symbols.variables.len() as u32).rev() {
            let Variable::Reduced(reduction, operand) = sweep.symbols.variable(number) else { continue };
            let Some(adjoint) = sweep.adjoints.remove(&number) else { continue };
            let multiplier = match reduction {
                Reduction::Sum(relation, _) => sweep.symbols.reduce(Reduction::backward(relation), adjoint),
                Reduction::Pairs(..) | Reduction::BothSides(_) => adjoint,
                Reduction::Rank(_) => continue,
            };
            sweep.pull_back(Some((reduction, number)), multiplier, operand);
        }
        sweep
    }

    fn pull_back(&mut self, reduced: Option<(Reduction, u32)>, multiplier: NodeId, node: NodeId) {
        let partials = self.partials(node);
        for &(number, partial) in &partials {
            let (side, number) = side_of(self.symbols, number);
            let mut share = self.symbols.mul(multiplier, partial);
            if let Some((Reduction::Pairs(set, _), _)) = reduced {
                share = self.symbols.reduce(Reduction::Pairs(set, side), share);
            }
            add_to(self.symbols, &mut self.adjoints, number, share);
        }
        self.pieces.push(Piece { reduced, node, multiplier, partials });
    }

    fn partials(&mut self, node: NodeId) -> Vec<(u32, NodeId)> {
        self.symbols.partials(node, |reads| reads.scores)
    }

    /// For each sum over rows, the derivative of `T` by a row's term, and that term.
    pub fn sums(&self) -> Vec<(NodeId, NodeId)> {
        let sums = self.pieces.iter().filter(|piece| matches!(piece.reduced, Some((Reduction::Sum(..), _))));
        sums.map(|piece| (piece.multiplier, piece.node)).collect()
    }

    /// For each sweep that the Hessian's diagonal takes: its operations, and the inputs among them.
    pub fn second_sweeps(&self) -> impl Iterator<Item = (usize, usize)> {
        let (graph, pieces) =
            (&self.symbols.graph, self.pieces.iter().filter(|piece| !self.is_of_many_scores(piece)));
        pieces.flat_map(|piece| &piece.partials).map(|&(_, partial)| {
            let order = graph.reachable(&[partial]);
            (order.len(), order.iter().filter(|&&id| self.symbols.as_variable(id).is_some()).count())
        })
    }

    /// Whether a piece moves with many of its row's own scores and with nothing else, as a class's probability does.
    /// Its mixed second derivatives then add nothing to the Hessian's diagonal.
    fn is_of_many_scores(&self, piece: &Piece) -> bool {
        let is_score =
            |&(number, _): &(u32, NodeId)| matches!(self.symbols.variable(number), Variable::Score(_));
        let is_of_pairs = matches!(piece.reduced, Some((Reduction::Pairs(..), _)));
        piece.partials.len() > FEW_SCORES && !is_of_pairs && piece.partials.iter().all(is_score)
    }

    /// The derivative by each score, over the row's weight.
    pub fn gradient(mut self, outputs: usize) -> Vec<NodeId> {
        let slope = |k| {
            let number = self.symbols.number(Variable::Score(k));
            self.per_weight(self.adjoints.get(&number).copied())
        };
        (0..outputs).map(slope).collect()
    }

    /// The second derivative by each given pair of a row's scores, over the row's weight.
    pub fn hessian(
        mut self,
        nesting: &Nesting,
        entries: impl Iterator<Item = (usize, usize)>,
    ) -> Result<Vec<NodeId>, ObjectiveError> {
        let entries: Vec<(usize, usize)> = entries.collect();
        let curvatures = self.curvatures(entries.iter().all(|(j, k)| j == k))?;
        let mut results = Vec::new();
        for (j, k) in entries {
            let (left, right) = (self.tangents(nesting, j), self.tangents(nesting, k));
            let mut algebra = Algebra { symbols: self.symbols, nesting };
            let mut shares = Vec::new();
            for &Curvature { variables: [u, v], across, value } in &curvatures {
                shares.extend(contract(&mut algebra, left.get(&u), right.get(&v), value, across)?);
                if across.is_some() {
                    shares.extend(contract(&mut algebra, right.get(&u), left.get(&v), value, across)?);
                }
            }
            let total = shares.into_iter().reduce(|sum, share| self.symbols.add(sum, share));
            results.push(self.per_weight(total));
        }
        Ok(results)
    }

    fn per_weight(&mut self, node: Option<NodeId>) -> NodeId {
        let Some(node) = node else { return self.symbols.graph.constant(0.0) };
        let weight = self.symbols.node(Variable::Weight);
        let ratio = self.symbols.graph.binary(Binary::Div, node, weight);
        self.symbols.unless_weightless(ratio)
    }

    fn curvatures(&mut self, only_diagonal: bool) -> Result<Vec<Curvature>, ObjectiveError> {
        let mut within_row: BTreeMap<[u32; 2], NodeId> = BTreeMap::new();
        let mut curvatures = Vec::new();
        for index in 0..self.pieces.len() {
            let Piece { reduced, multiplier, node, .. } = self.pieces[index];
            if only_diagonal && self.is_of_many_scores(&self.pieces[index]) {
                let scores: Vec<u32> = self.pieces[index].partials.iter().map(|&(score, _)| score).collect();
                for (&score, second) in scores.iter().zip(self.symbols.graph.hessian_diagonal(node, &scores)?)
                {
                    let value = self.symbols.mul(multiplier, second);
                    add_to(self.symbols, &mut within_row, [score; 2], value);
                }
                continue;
            }
            for (first, partial) in self.pieces[index].partials.clone() {
                for (second, second_partial) in self.partials(partial) {
                    let ((side, u), (second_side, v)) =
                        (side_of(self.symbols, first), side_of(self.symbols, second));
                    let mut value = self.symbols.mul(multiplier, second_partial);
                    if let Some((Reduction::Pairs(set, _), _)) = reduced {
                        if side != second_side {
                            // The mirrored entry is the same number, and `hessian` counts this one twice.
                            curvatures.extend((side == Side::Own).then_some(Curvature {
                                variables: [u, v],
                                across: Some(set),
                                value,
                            }));
                            continue;
                        }
                        value = self.symbols.reduce(Reduction::Pairs(set, side), value);
                    }
                    add_to(self.symbols, &mut within_row, [u, v], value);
                }
            }
        }
        curvatures.extend(within_row.into_iter().map(|(variables, value)| Curvature {
            variables,
            across: None,
            value,
        }));
        Ok(curvatures)
    }

    /// Forward mode from one output's score, through the reductions from the innermost out.
    fn tangents(&mut self, nesting: &Nesting, output: usize) -> Tangents {
        let one = self.symbols.graph.constant(1.0);
        let mut tangents =
            Tangents::from([(self.symbols.number(Variable::Score(output)), vec![Term::Diagonal(one)])]);
        let mut algebra = Algebra { symbols: self.symbols, nesting };
        for piece in self.pieces.iter().rev() {
            let Some((reduction, reduced)) = piece.reduced else { continue };
            let mut terms = Vec::new();
            for &(number, partial) in &piece.partials {
                let (side, number) = side_of(algebra.symbols, number);
                for &term in tangents.get(&number).into_iter().flatten() {
                    for term in algebra.through(reduction, side, term, partial) {
                        algebra.accumulate(&mut terms, term);
                    }
                }
            }
            tangents.insert(reduced, terms);
        }
        tangents
    }
}

/// `Σ_j left(i, j) · curvature(j) · right(i, j)` for every row `i`, in shares. With `across`, `right` is
/// taken at the other row of each pair.
fn contract(
    algebra: &mut Algebra,
    left: Option<&Vec<Term>>,
    right: Option<&Vec<Term>>,
    curvature: NodeId,
    across: Option<PairSet>,
) -> Result<Vec<NodeId>, ObjectiveError> {
    let (Some(left), Some(right)) = (left, right) else { return Ok(Vec::new()) };
    let mut shares = Vec::new();
    for &term in right {
        let scaled = match across {
            None => algebra.scale(term, curvature),
            Some(set) => algebra.through_other_side(set, term, curvature),
        };
        for &term in left {
            let product = algebra.product(term, scaled);
            shares.push(algebra.total(product)?);
        }
    }
    Ok(shares)
}

fn add_to<Key: Ord>(symbols: &mut Symbols, sums: &mut BTreeMap<Key, NodeId>, key: Key, term: NodeId) {
    sums.entry(key).and_modify(|sum| *sum = symbols.add(*sum, term)).or_insert(term);
}

/// The side of a pair that an input reads, and the input that it is there.
fn side_of(symbols: &Symbols, number: u32) -> (Side, u32) {
    match symbols.variable(number) {
        Variable::Other(number) => (Side::Other, number),
        _ => (Side::Own, number),
    }
}
