//! Computes the reductions that some expressions need, from the innermost out.

use std::collections::BTreeSet;

use lossmith_autodiff::tape::Tape;
use lossmith_autodiff::{Binary, Node, NodeId};
use rayon::prelude::*;

use super::layout::Layout;
use super::pair_sums::PairSums;
use super::{PairSet, Reduction, Relation, Side};
use crate::inputs::{Inputs, Stored};
use crate::objective::Compiled;
use crate::symbols::{Symbols, Variable};
use crate::{Cluster, Constants, ObjectiveError, Rows};

/// The stages that fill in reductions, and the tape that then gives the expressions.
#[derive(Debug)]
pub(crate) struct Schedule {
    stages: Vec<Stage>,
    /// The reductions that do not move, and are read by more than others of that kind.
    kept: BTreeSet<u32>,
    pub tape: Tape,
}

/// Reductions that do not depend on each other, and share a pass over the table.
#[derive(Debug)]
struct Stage {
    numbers: Vec<u32>,
    /// If not, they are computed only once.
    moves: bool,
    work: Work,
}

#[derive(Debug)]
enum Work {
    Totals(Tape),
    Cells(Tape, Vec<Reduction>),
    Pairs(PairSet, PairSums),
}

/// Which reductions of one level can share a stage.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Totals,
    Cells,
    Pairs(PairSet),
}

#[derive(Clone, Copy)]
struct Needed {
    number: u32,
    reduction: Reduction,
    operand: NodeId,
}

/// A loss on one table: its expressions, the table's indexes, and the last values of the reductions.
#[derive(Debug)]
pub(crate) struct Workspace<'a> {
    pub symbols: Symbols,
    pub layout: Layout<'a>,
    rows: &'a Rows<'a>,
    cluster: Cluster,
    /// By input number.
    reduced: Vec<Stored>,
    /// The reductions that do not move, and are known.
    computed: BTreeSet<u32>,
    /// Memory for sums over pairs.
    partial_sums: Vec<Vec<f64>>,
}

impl<'a> Workspace<'a> {
    /// A workspace for `root` and its derivatives, if the table allows its reductions.
    pub fn new(
        compiled: &'a Compiled,
        root: NodeId,
        rows: &'a Rows<'a>,
        cluster: &Cluster,
    ) -> Result<Self, ObjectiveError> {
        let symbols = compiled.symbols.clone();
        let reductions: Vec<Reduction> =
            needed(&symbols, &[root]).iter().map(|needed| needed.reduction).collect();
        let layout = Layout::new(&symbols, &compiled.keys, &reductions, rows, cluster)?;
        Ok(Self {
            symbols,
            layout,
            rows,
            cluster: cluster.clone(),
            reduced: Vec::new(),
            computed: BTreeSet::new(),
            partial_sums: Vec::new(),
        })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn schedule(&mut self, roots: &[NodeId]) -> Schedule {
        self.schedule_with(roots, &[])
    }

    /// A schedule that also computes the reductions of `others`, though its tape does not give them.
    pub fn schedule_with(&mut self, roots: &[NodeId], others: &[NodeId]) -> Schedule {
        let roots = self.symbols.graph.simplify(roots);
        let roots = &self.symbols.substitute_all(&roots, both_sides);
        let mut readers = [roots, others].concat();
        let mut batches: Vec<((usize, bool, Kind), Vec<Needed>)> = Vec::new();
        for needed in needed(&self.symbols, &readers) {
            self.layout.index(&mut self.symbols, needed.reduction);
            let reads = self.symbols.reads(needed.operand);
            readers.extend(reads.moves().then_some(needed.operand));
            let kind = match needed.reduction {
                Reduction::Pairs(set, _) | Reduction::BothSides(set) => Kind::Pairs(set),
                reduction if reduction.is_total() => Kind::Totals,
                _ => Kind::Cells,
            };
            let key = (reads.depth, reads.moves(), kind);
            match batches.iter_mut().find(|(known, _)| *known == key) {
                Some((_, batch)) => batch.push(needed),
                None => batches.push((key, vec![needed])),
            }
        }
        batches.sort_by_key(|&((depth, ..), _)| depth);
        let stages: Vec<Stage> =
            batches.iter().map(|&((_, moves, kind), ref batch)| self.stage(moves, kind, batch)).collect();
        let own =
            |number| if let Variable::Other(own) = self.symbols.variable(number) { own } else { number };
        let read: BTreeSet<u32> = self.symbols.graph.inputs_of(&readers).into_iter().map(own).collect();
        let kept = steady(&stages).filter(|number| read.contains(number)).collect();
        let roots = self.specialise(roots);
        Schedule { stages, kept, tape: Tape::new(&self.symbols.graph, &roots) }
    }

    /// The expressions in their simplest form for this table, which may have no weights.
    fn specialise(&mut self, roots: &[NodeId]) -> Vec<NodeId> {
        let unweighted = self.rows.weights.is_none();
        let roots = self.symbols.substitute_all(roots, |symbols, id| {
            let variable = match symbols.as_variable(id)? {
                Variable::Other(number) => symbols.variable(number),
                own => own,
            };
            (unweighted && variable == Variable::Weight).then(|| symbols.graph.constant(1.0))
        });
        self.symbols.graph.simplify(&roots)
    }

    fn stage(&mut self, moves: bool, kind: Kind, batch: &[Needed]) -> Stage {
        let mut tape = || {
            let operands = self.specialise(&batch.iter().map(|needed| needed.operand).collect::<Vec<_>>());
            Tape::new(&self.symbols.graph, &operands)
        };
        let work = match kind {
            Kind::Totals => Work::Totals(tape()),
            Kind::Cells => Work::Cells(tape(), batch.iter().map(|needed| needed.reduction).collect()),
            Kind::Pairs(set) => Work::Pairs(set, self.pair_sums(batch)),
        };
        Stage { numbers: batch.iter().map(|needed| needed.number).collect(), moves, work }
    }

    fn pair_sums(&mut self, batch: &[Needed]) -> PairSums {
        let (mut operands, mut places) = (Vec::new(), Vec::new());
        for (sum, &Needed { reduction, operand, .. }) in batch.iter().enumerate() {
            if let Reduction::Pairs(_, side) = reduction {
                operands.push(operand);
                places.push((sum, side));
            } else {
                operands.extend(self.symbols.graph.node(operand).children());
                places.extend([(sum, Side::Own), (sum, Side::Other)]);
            }
        }
        let operands = self.specialise(&operands);
        PairSums::new(&mut self.symbols, &operands, &places)
    }

    /// Runs a schedule's stages, and returns the inputs for its tape.
    pub fn reduce<'s>(
        &'s mut self,
        schedule: &Schedule,
        scores: &'s [f64],
        constants: &'s Constants,
    ) -> Result<Inputs<'s>, ObjectiveError> {
        self.reduced.resize(self.symbols.variables.len(), Stored::Uniform(f64::NAN));
        let is_known = schedule.kept.is_subset(&self.computed);
        for stage in schedule.stages.iter().filter(|stage| stage.moves || !is_known) {
            let results = match &stage.work {
                Work::Totals(tape) => {
                    let mut totals = totals(&self.inputs(scores, constants), tape);
                    self.cluster.sum(&mut totals)?;
                    totals.into_iter().map(Stored::Uniform).collect()
                }
                Work::Cells(tape, reductions) => self.with_arrays(stage, |this, arrays| {
                    this.inputs(scores, constants).fill(tape, arrays.iter_mut().map(Vec::as_mut_slice));
                    arrays
                        .par_iter_mut()
                        .zip(reductions)
                        .for_each(|(values, &how)| this.reduce_cells(how, values));
                }),
                Work::Pairs(set, sums) => {
                    let mut partial_sums = std::mem::take(&mut self.partial_sums);
                    let results = self.with_arrays(stage, |this, arrays| {
                        let inputs = this.inputs(scores, constants);
                        sums.run(&this.layout.pairs[set], &inputs, &mut partial_sums, arrays);
                    });
                    self.partial_sums = partial_sums;
                    results
                }
            };
            for (&number, result) in stage.numbers.iter().zip::<Vec<Stored>>(results) {
                self.reduced[number as usize] = result;
            }
        }
        if !is_known {
            self.computed.extend(&schedule.kept);
            for number in steady(&schedule.stages).filter(|number| !self.computed.contains(number)) {
                self.reduced[number as usize] = Stored::Uniform(f64::NAN);
            }
        }
        Ok(self.inputs(scores, constants))
    }

    fn inputs<'s>(&'s self, scores: &'s [f64], constants: &'s Constants) -> Inputs<'s> {
        Inputs {
            reduced: &self.reduced,
            ..Inputs::new(&self.symbols.variables, self.rows, scores, constants)
        }
    }

    /// Lets `fill` write a stage's results into the arrays of its last results.
    fn with_arrays(&mut self, stage: &Stage, fill: impl FnOnce(&Self, &mut [Vec<f64>])) -> Vec<Stored> {
        let take = |&number: &u32| match &mut self.reduced[number as usize] {
            Stored::Rows(values) => std::mem::take(values),
            Stored::Uniform(_) => vec![0.0; self.rows.len()],
        };
        let mut arrays: Vec<Vec<f64>> = stage.numbers.iter().map(take).collect();
        fill(self, &mut arrays);
        arrays.into_iter().map(Stored::Rows).collect()
    }

    fn reduce_cells(&self, reduction: Reduction, values: &mut [f64]) {
        let Layout { cells, orders, risk_sets, .. } = &self.layout;
        match reduction {
            Reduction::Sum(Relation { grouping, order: None, .. }, _) => cells[&grouping].sum(values),
            Reduction::Sum(relation @ Relation { entry: None, .. }, direction) => {
                orders[&relation].sum(values, direction)
            }
            Reduction::Sum(relation, direction) => risk_sets[&relation].sum(values, direction),
            _ => cells[&reduction.grouping()].rank(values, self.rows.weights.as_deref()),
        }
    }
}

/// The reductions of these stages that do not move.
fn steady(stages: &[Stage]) -> impl Iterator<Item = u32> {
    stages.iter().filter(|stage| !stage.moves).flat_map(|stage| stage.numbers.iter().copied())
}

/// One reduction in place of the addition of two, for the two sides of the same pairs. Every derivative of a sum over
/// pairs has that form, and so takes half the memory.
fn both_sides(symbols: &mut Symbols, node: NodeId) -> Option<NodeId> {
    let Node::Binary(Binary::Add, a, b) = symbols.graph.node(node) else { return None };
    let for_side = |wanted: Side| {
        [a, b].into_iter().find_map(|node| match symbols.as_variable(node)? {
            Variable::Reduced(Reduction::Pairs(set, side), operand) if side == wanted => Some((set, operand)),
            _ => None,
        })
    };
    let ((set, own), (other_set, other)) = (for_side(Side::Own)?, for_side(Side::Other)?);
    (set == other_set).then(|| {
        let operands = symbols.graph.binary(Binary::Add, own, other);
        symbols.node(Variable::Reduced(Reduction::BothSides(set), operands))
    })
}

/// The reductions that `roots` read, directly or through others.
fn needed(symbols: &Symbols, roots: &[NodeId]) -> Vec<Needed> {
    let mut pending: BTreeSet<u32> = symbols.graph.inputs_of(roots).into_iter().collect();
    let mut found = Vec::new();
    while let Some(number) = pending.pop_last() {
        match symbols.variable(number) {
            Variable::Other(number) => _ = pending.insert(number),
            Variable::Reduced(reduction, operand) => {
                pending.extend(symbols.graph.inputs_of(&[operand]));
                found.push(Needed { number, reduction, operand });
            }
            _ => {}
        }
    }
    found
}

/// The sum of each of a tape's outputs over this worker's rows.
fn totals(inputs: &Inputs, tape: &Tape) -> Vec<f64> {
    let chunks: Vec<Vec<f64>> =
        inputs.summarise(tape, |range, values| values.chunks(range.len()).map(sum).collect());
    (0..tape.outputs()).map(|output| chunks.iter().map(|chunk| chunk[output]).sum()).collect()
}

/// Separate running sums let the additions overlap.
fn sum(values: &[f64]) -> f64 {
    let (blocks, rest) = values.as_chunks::<16>();
    let lanes =
        blocks.iter().fold([0.0; 16], |sums, block| std::array::from_fn(|lane| sums[lane] + block[lane]));
    lanes.iter().chain(rest).sum()
}
