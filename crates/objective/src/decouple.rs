//! Finds the row-wise loss in one that only looks coupled, such as `sum(abs(f - y))/sum(y)`.
//!
//! Where sums of the scores are only added and scaled, each row can keep its own share of them. Sums of labels and
//! columns are then constants, or columns. Training on that is faster, and can treat each row's corners and domain.

use std::borrow::Cow;
use std::collections::HashSet;

use lossmith_autodiff::{Binary, Node, NodeId, Unary};

use crate::coupled::{Direction, Reduction, Workspace};
use crate::objective::Compiled;
use crate::symbols::{Reads, Symbols, Variable};
use crate::{Cluster, Constants, Objective, ObjectiveError, Rows};

impl Objective {
    /// An objective without coupled rows that has the same weighted sum and derivatives on `rows`, if there is one,
    /// and else this one. Its rows' values may differ.
    ///
    /// It may append columns to `rows`, and then fits only those rows.
    pub fn decouple(&self, rows: &mut Rows, cluster: &Cluster) -> Result<Objective, ObjectiveError> {
        if !self.is_coupled() {
            return Ok(self.clone());
        }
        let mut compiled = Compiled::clone(&self.compiled);
        let Some(value) = share_out(&mut compiled.symbols, compiled.roots[0]) else {
            return Ok(self.clone());
        };
        let mut parts = compiled.symbols.largest(&[value], |reads| !reads.moves());
        parts.retain(|&part| compiled.symbols.reads(part).depth > 0);

        let mut workspace = Workspace::new(&compiled, value, rows, cluster)?;
        let mut found = Vec::new();
        for &part in &parts {
            let (schedule, none) = (workspace.schedule(&[part]), Constants::default());
            let is_uniform = !workspace.symbols.reads(part).own;
            let inputs = workspace.reduce(&schedule, &[], &none)?;
            found.push(if is_uniform {
                Part::Same(inputs.uniform(&schedule.tape)[0])
            } else {
                Part::Each(inputs.collect(&schedule.tape))
            });
        }
        let symbols = &mut compiled.symbols;
        let node = |part| match part {
            Part::Same(value) => symbols.graph.constant(value),
            Part::Each(values) => {
                rows.columns.push(Cow::Owned(values));
                symbols.node(Variable::Column(rows.columns.len() - 1))
            }
        };
        let nodes: Vec<NodeId> = found.into_iter().map(node).collect();
        let value = symbols.substitute(value, |_, id| parts.binary_search(&id).ok().map(|at| nodes[at]));
        let Compiled { symbols, keys, statistics, domain, .. } = compiled;
        let mut compiled = Compiled::new(symbols, keys, value, self.outputs(), rows.columns.len())?;
        (compiled.statistics, compiled.domain) = (statistics, domain);
        Ok(self.with_compiled(compiled))
    }
}

/// The values of an expression of labels and columns.
enum Part {
    Same(f64),
    Each(Vec<f64>),
}

/// A value with the same weighted sum as `value`, in which no reduction changes during a fit.
fn share_out(symbols: &mut Symbols, mut value: NodeId) -> Option<NodeId> {
    let (weight, zero, one) =
        (symbols.node(Variable::Weight), symbols.graph.constant(0.0), symbols.graph.constant(1.0));
    // Each turn takes off the outermost sums.
    loop {
        let mut sums = symbols
            .graph
            .inputs_of(&[value])
            .into_iter()
            .map(|number| symbols.graph.input(number))
            .collect::<Vec<_>>();
        sums.retain(|&input| symbols.reads(input).has_moving_sum());
        if sums.is_empty() {
            return Some(value);
        }
        if !is_linear_in(symbols, value, &sums) {
            return None;
        }
        let factors = symbols.partials(value, Reads::has_moving_sum);
        value = symbols.substitute(value, |_, id| sums.contains(&id).then_some(zero));
        for (number, factor) in factors {
            let Variable::Reduced(Reduction::Sum(relation, Direction::Forward), operand) =
                symbols.variable(number)
            else {
                return None;
            };
            // A row's term counts once for each row whose sum takes it in. The term's weight becomes the row's own.
            let weighted = symbols.mul(weight, factor);
            let count = symbols.reduce(Reduction::backward(relation), weighted);
            let term = symbols.substitute(operand, |_, id| (id == weight).then_some(one));
            let share = symbols.graph.binary(Binary::Scale, count, term);
            value = symbols.add(value, share);
        }
    }
}

/// Whether `root` only adds `sums` up, with factors that do not change during a fit.
pub(crate) fn is_linear_in(symbols: &mut Symbols, root: NodeId, sums: &[NodeId]) -> bool {
    let mut reads_sum: HashSet<NodeId> = sums.iter().copied().collect();
    symbols.graph.reachable(&[root]).into_iter().all(|id| {
        let node = symbols.graph.node(id);
        if !node.children().any(|child| reads_sum.contains(&child)) {
            return true;
        }
        reads_sum.insert(id);
        match node {
            Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => true,
            Node::Binary(Binary::Mul | Binary::Scale, a, b) => {
                !(symbols.reads(a).moves() && symbols.reads(b).moves())
            }
            Node::Binary(Binary::Div, _, steady) | Node::Select(steady, ..) => !symbols.reads(steady).moves(),
            _ => false,
        }
    })
}
