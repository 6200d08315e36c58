//! The derivatives of coupled rows in the words of the formula language, for rows of weight 1.

use lossmith_autodiff::formula::{Piece, number_text};
use lossmith_autodiff::{Node, NodeId};
use lossmith_losses::{Program, Source};

use super::layout::Nesting;
use super::{Derivation, Direction, Grouping, PairSet, Reduction, Relation, Side};
use crate::objective::Compiled;
use crate::symbols::{Symbols, Variable};

/// A graph with the derivatives, and the text of each of its inputs.
pub(crate) struct Spelled {
    pub symbols: Symbols,
    pub inputs: Vec<Vec<Piece>>,
    pub gradient: Vec<NodeId>,
    /// The diagonal. It is empty where its form depends on how a table's groups nest.
    pub hessian: Vec<NodeId>,
}

impl Spelled {
    pub fn new(compiled: &Compiled, program: &Program) -> Self {
        let (mut symbols, outputs) = (compiled.symbols.clone(), program.outputs());
        let (nesting, diagonal) = (Nesting::none(compiled.keys.len()), (0..outputs).map(|k| (k, k)));
        let hessian = Derivation::new(&mut symbols, compiled.roots[0]).hessian(&nesting, diagonal);
        let roots = [&compiled.roots[1..=outputs], &hessian.unwrap_or_default()].concat();
        let mut gradient = without_weights(&mut symbols, &roots);
        let hessian = gradient.split_off(outputs);
        let variables = symbols.variables.clone().into_iter();
        let inputs =
            variables.map(|variable| pieces(&mut symbols, variable, &compiled.keys, program)).collect();
        Self { symbols, inputs, gradient, hessian }
    }
}

/// Sets each weight to 1, and turns each sum over pairs into one that a formula can say.
fn without_weights(symbols: &mut Symbols, roots: &[NodeId]) -> Vec<NodeId> {
    let mut plain: Vec<NodeId> = Vec::new();
    let copy = |symbols: &mut Symbols, plain: &[NodeId], root| {
        let copy = symbols.substitute(root, |symbols, id| match symbols.graph.node(id) {
            Node::Input(number) => Some(plain[number as usize]),
            _ => None,
        });
        symbols.graph.readable(&[copy])[0]
    };
    for variable in symbols.variables.clone() {
        let node = match variable {
            Variable::Weight => symbols.graph.constant(1.0),
            Variable::Other(number) => symbols.at_other(plain[number as usize]),
            Variable::Reduced(Reduction::Pairs(set, side), operand) => {
                let (guard, operand) = (copy(symbols, &plain, set.guard), copy(symbols, &plain, operand));
                let zero = symbols.graph.constant(0.0);
                let guarded = symbols.graph.select(guard, operand, zero);
                let operand = if side == Side::Own { guarded } else { swapped(symbols, guarded) };
                symbols.node(Variable::Reduced(Reduction::Pairs(set, Side::Own), operand))
            }
            Variable::Reduced(Reduction::Sum(relation, Direction::Backward), operand)
                if relation.entry.is_some() =>
            {
                let operand = copy(symbols, &plain, operand);
                as_pairs(symbols, relation, operand)
            }
            Variable::Reduced(reduction, operand) => {
                let operand = copy(symbols, &plain, operand);
                symbols.node(Variable::Reduced(reduction, operand))
            }
            own => symbols.node(own),
        };
        plain.push(node);
    }
    roots.iter().map(|&root| copy(symbols, &plain, root)).collect()
}

/// The sum over the rows that take this one in, for a relation whose reverse has no keywords.
fn as_pairs(symbols: &mut Symbols, relation: Relation, operand: NodeId) -> NodeId {
    let [zero, one] = [0.0, 1.0].map(|value| symbols.graph.constant(value));
    let takes_in = relation.takes_in_other(symbols).unwrap_or(one);
    let term = symbols.graph.select(takes_in, operand, zero);
    let (own, others) = (symbols.at_own(term), swapped(symbols, term));
    let set = PairSet { grouping: relation.grouping, guard: one };
    let others = symbols.node(Variable::Reduced(Reduction::Pairs(set, Side::Own), others));
    symbols.add(own, others)
}

/// An expression of two rows, with the rows exchanged.
fn swapped(symbols: &mut Symbols, node: NodeId) -> NodeId {
    symbols.substitute(node, |symbols, id| match symbols.as_variable(id)? {
        Variable::Other(_) => Some(symbols.at_own(id)),
        _ => Some(symbols.at_other(id)),
    })
}

fn pieces(symbols: &mut Symbols, variable: Variable, keys: &[NodeId], program: &Program) -> Vec<Piece> {
    let text = |text: &str| Piece::Text(text.into());
    let (reduction, operand) = match variable {
        Variable::Score(k) => return program.pieces(Source::Score(k)),
        Variable::Label(k) => return program.pieces(Source::Label(k)),
        Variable::Column(k) => return program.pieces(Source::Column(k)),
        Variable::Learned(k) => return program.pieces(Source::Learned(k)),
        Variable::Statistic(k) => {
            let statistic = program.statistics[k];
            let operand = program.printer(&program.graph).expression(statistic.operand);
            return vec![text(&format!("quantile({operand}, {})", number_text(statistic.q)))];
        }
        Variable::Weight => return vec![text("1")],
        Variable::Width(_) => return vec![text("0")],
        Variable::Other(number) => {
            return vec![text("other("), Piece::Node(symbols.graph.input(number)), text(")")];
        }
        Variable::Reduced(reduction, operand) => (reduction, operand),
    };
    let call = match reduction {
        Reduction::Sum(..) => "sum(",
        Reduction::Pairs(..) | Reduction::BothSides(_) => "pairs(",
        Reduction::Rank(_) => "rank(",
    };
    let mut pieces = vec![text(call), Piece::Node(operand)];
    pieces.extend(by(reduction.grouping(), keys));
    if let Reduction::Sum(relation, direction) = reduction {
        let keyword = if direction == Direction::Forward { ", at_least=" } else { ", at_least=-" };
        pieces.extend(relation.order.into_iter().flat_map(|order| [text(keyword), Piece::Atom(order)]));
        pieces.extend(relation.entry.into_iter().flat_map(|entry| [text(", entry="), Piece::Node(entry)]));
    }
    pieces.push(text(")"));
    pieces
}

fn by(grouping: Grouping, keys: &[NodeId]) -> impl Iterator<Item = Piece> {
    grouping.keys().flat_map(|key| [Piece::Text(", by=".into()), Piece::Node(keys[key])])
}
