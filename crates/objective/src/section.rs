//! A row's loss along one output, with everything else frozen: the other outputs, learned constants, statistics and
//! sums over rows. Every loss has such a section for each output, so one method can study them all.

use std::collections::HashSet;
use std::sync::Arc;

use lossmith_autodiff::tape::Tape;
use lossmith_autodiff::{Binary, Curvature, Graph, Node, NodeId, Unary};

use crate::coupled::Derivation;
use crate::decouple::is_linear_in;
use crate::objective::compile_some;
use crate::symbols::{Symbols, Variable};
use crate::{Objective, ObjectiveError};

/// Where more outputs than this meet in one smooth term, as in a softmax, there are no sections. Each would cost as
/// much as the whole loss, and the Hessian already tells what they would.
const MOST_SMOOTH_OUTPUTS: usize = 8;

/// The terms of a loss that read one output, compiled as a function of that output.
///
/// Its slope is the loss's gradient. With coupled rows it may lack a part that is constant while the sums are frozen:
/// that of a sum over pairs, or of a sum that is linear in the score.
#[derive(Clone, Debug)]
pub struct Section {
    /// The value, and the value with its slope. Input 0 is the output.
    pub(crate) tapes: [Tape; 2],
    /// The further inputs, with their numbers in the loss. The first is the output's label, even if it is not read.
    pub(crate) frozen: Arc<[(u32, Variable)]>,
    is_whole: bool,
    is_empty: bool,
}

impl Section {
    /// Whether its value is the loss's own.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Whether it has no terms, as when the output is read only in sums over pairs.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// Whether it reads another output.
    pub fn interacts(&self) -> bool {
        self.frozen.iter().any(|(_, variable)| matches!(variable, Variable::Score(_)))
    }

    fn new(symbols: &mut Symbols, root: NodeId, output: usize, label: usize) -> Result<Self, ObjectiveError> {
        let mut numbers =
            vec![symbols.number(Variable::Score(output)), symbols.number(Variable::Label(label))];
        let mut own = Symbols::default();
        let renumber = |graph: &mut Graph, number| {
            let at = numbers.iter().position(|&known| known == number).unwrap_or_else(|| {
                numbers.push(number);
                numbers.len() - 1
            });
            graph.input(at as u32)
        };
        let copy = own.graph.substitute(&symbols.graph, &[root], renumber)[0];
        let found = own.graph.derivatives(copy, &[0], Curvature::None)?;
        let roots = [found.value, found.gradient[0]];
        let between_kinks = found
            .between_kinks
            .map_or_else(Vec::new, |cheap| vec![found.value, cheap.gradient[0], cheap.on_kink]);
        Ok(Self {
            tapes: [1, 2].map(|count| compile_some(&own, &roots, &between_kinks, 0..count)),
            frozen: numbers[1..].iter().map(|&number| (number, symbols.variable(number))).collect(),
            is_whole: false,
            is_empty: symbols.is_zero(root),
        })
    }
}

impl Objective {
    /// The section of each output, or none at all where many outputs meet in one smooth term.
    pub fn sections(&self) -> Result<Vec<Section>, ObjectiveError> {
        let (mut symbols, value) = (self.compiled.symbols.clone(), self.compiled.roots[0]);
        let mut terms = split_into_terms(&mut symbols, value);
        if self.is_coupled() {
            terms.extend(terms_of_sums(&mut symbols, value));
        }
        let mut sums = vec![symbols.graph.constant(0.0); self.outputs()];
        for term in terms {
            let inputs = symbols.graph.inputs_of(&[term]).into_iter().map(|number| symbols.variable(number));
            let outputs: Vec<usize> = inputs
                .filter_map(|input| if let Variable::Score(k) = input { Some(k) } else { None })
                .collect();
            if outputs.len() > MOST_SMOOTH_OUTPUTS && self.compiled.between_kinks.is_empty() {
                return Ok(Vec::new());
            }
            outputs.into_iter().for_each(|output| sums[output] = symbols.add(sums[output], term));
        }
        let labels = self.program().shape.labels;
        let section = |(output, root): (usize, NodeId)| {
            let section = Section::new(&mut symbols, root, output, output % labels)?;
            Ok(Section { is_whole: root == value, ..section })
        };
        sums.into_iter().enumerate().map(section).collect()
    }
}

/// What a row adds to the loss through the sums that it is part of, to first order in those sums.
fn terms_of_sums(symbols: &mut Symbols, value: NodeId) -> Vec<NodeId> {
    let (weight, one) = (symbols.node(Variable::Weight), symbols.graph.constant(1.0));
    let mut found = Vec::new();
    for (multiplier, operand) in Derivation::new(symbols, value).sums() {
        let operand = symbols.substitute(operand, |_, id| (id == weight).then_some(one));
        for term in split_into_terms(symbols, operand) {
            let mut scores = symbols.graph.reachable(&[term]);
            scores.retain(|&id| matches!(symbols.as_variable(id), Some(Variable::Score(_))));
            // A straight line would only take the section's minimum away.
            if !is_linear_in(symbols, term, &scores) {
                found.push(symbols.graph.binary(Binary::Scale, multiplier, term));
            }
        }
    }
    found
}

/// What a node reads that can change during a fit.
#[derive(Clone, Copy, PartialEq)]
enum Movers {
    None,
    Output(usize),
    Several,
}

/// Terms that add up to `root`, but for those without a score. A term that depends on one output and on nothing else
/// that moves is left whole, so that it keeps its stable form.
fn split_into_terms(symbols: &mut Symbols, root: NodeId) -> Vec<NodeId> {
    let mut movers = vec![Movers::None; root.index() + 1];
    for id in symbols.graph.reachable(&[root]) {
        movers[id.index()] = match symbols.as_variable(id) {
            Some(Variable::Score(output)) => Movers::Output(output),
            Some(_) if symbols.reads(id).moves() => Movers::Several,
            _ => symbols.graph.node(id).children().map(|child| movers[child.index()]).fold(
                Movers::None,
                |all, next| match (all, next) {
                    (Movers::None, only) | (only, Movers::None) => only,
                    _ if all == next => all,
                    _ => Movers::Several,
                },
            ),
        };
    }
    let (zero, one) = (symbols.graph.constant(0.0), symbols.graph.constant(1.0));
    let (mut terms, mut pending, mut split) = (Vec::new(), vec![(root, one)], HashSet::new());
    while let Some((id, factor)) = pending.pop() {
        if !symbols.reads(id).own_score {
            continue;
        }
        // A shared node is split only once, or the terms could double at every level.
        let splits = movers[id.index()] == Movers::Several && split.insert(id);
        let node = symbols.graph.node(id);
        let is_factor: Vec<bool> = node.children().map(|child| !symbols.reads(child).own_score).collect();
        let mut times = |node| symbols.graph.fold(node);
        match node {
            Node::Binary(Binary::Add, a, b) if splits => pending.extend([(b, factor), (a, factor)]),
            Node::Binary(Binary::Sub, a, b) if splits => {
                pending.extend([(b, times(Node::Unary(Unary::Neg, factor))), (a, factor)]);
            }
            Node::Unary(Unary::Neg, a) if splits => pending.push((a, times(Node::Unary(Unary::Neg, factor)))),
            Node::Binary(Binary::Mul | Binary::Scale, a, b) if splits && is_factor.contains(&true) => {
                let (by, rest) = if is_factor[0] { (a, b) } else { (b, a) };
                pending.push((rest, times(Node::Binary(Binary::Scale, factor, by))));
            }
            Node::Binary(Binary::Div, a, b) if splits && is_factor[1] => {
                let inverse = times(Node::Binary(Binary::Div, one, b));
                pending.push((a, times(Node::Binary(Binary::Scale, factor, inverse))));
            }
            Node::Select(condition, a, b) if splits && is_factor[0] => {
                pending.push((b, times(Node::Select(condition, zero, factor))));
                pending.push((a, times(Node::Select(condition, factor, zero))));
            }
            _ if factor == one => terms.push(id),
            _ => terms.push(times(Node::Binary(Binary::Scale, factor, id))),
        }
    }
    terms
}
