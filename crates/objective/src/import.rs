//! Carries a [`Program`] into [`Symbols`], with its aggregates spelled out as unweighted reductions.

use lossmith_autodiff::{Binary, NodeId};
use lossmith_losses::{self as losses, Aggregate, Program, Source};

use crate::coupled::{Direction, Grouping, Reduction, Relation, Side, pair_set};
use crate::symbols::{Symbols, Variable};

pub(crate) struct Importer<'a> {
    program: &'a Program,
    pub symbols: Symbols,
    /// The expressions that rows are grouped by. A [`Grouping`] is a set of them.
    pub keys: Vec<NodeId>,
    /// What stands for each input of the program.
    inputs: Vec<NodeId>,
}

impl<'a> Importer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let mut importer =
            Self { program, symbols: Symbols::default(), keys: Vec::new(), inputs: Vec::new() };
        for &source in &program.sources {
            let node = match source {
                Source::Score(k) => importer.symbols.node(Variable::Score(k)),
                Source::Label(k) => importer.symbols.node(Variable::Label(k)),
                Source::Column(k) => importer.symbols.node(Variable::Column(k)),
                Source::Learned(k) => importer.symbols.node(Variable::Learned(k)),
                Source::Statistic(k) => importer.symbols.node(Variable::Statistic(k)),
                Source::Other(number) => importer.symbols.at_other(importer.inputs[number as usize]),
                Source::Aggregate(k) => importer.aggregate(program.aggregates[k]),
            };
            importer.inputs.push(node);
        }
        importer
    }

    /// A node of the program, in its numerically stable form.
    pub fn import(&mut self, root: NodeId) -> NodeId {
        let graph = &mut self.symbols.graph;
        let copy = graph.substitute(&self.program.graph, &[root], |_, number| self.inputs[number as usize]);
        graph.stabilize(&copy)[0]
    }

    fn aggregate(&mut self, aggregate: Aggregate) -> NodeId {
        let operand = self.import(aggregate.operand);
        let grouping = aggregate.by.map_or(Grouping::TABLE, |key| self.grouping(key));
        let [order, entry] = [aggregate.at_least, aggregate.entry].map(|key| key.map(|key| self.import(key)));
        let sum = Reduction::Sum(Relation { grouping, order, entry }, Direction::Forward);
        let symbols = &mut self.symbols;
        let weight = symbols.node(Variable::Weight);
        match aggregate.reduction {
            losses::Reduction::Mean => symbols.mean(sum, operand),
            losses::Reduction::Rank => symbols.reduce(Reduction::Rank(grouping), operand),
            losses::Reduction::Count => {
                let zero = symbols.graph.constant(0.0);
                let holds = symbols.graph.binary(Binary::NotEqual, operand, zero);
                symbols.reduce(sum, holds)
            }
            losses::Reduction::Sum => {
                let weighted = symbols.mul(weight, operand);
                symbols.reduce(sum, weighted)
            }
            losses::Reduction::Pairs => {
                let (set, operand) = pair_set(symbols, grouping, operand);
                let other_weight = symbols.at_other(weight);
                let weighted = symbols.mul(other_weight, operand);
                symbols.reduce(Reduction::Pairs(set, Side::Own), weighted)
            }
        }
    }

    fn grouping(&mut self, key: NodeId) -> Grouping {
        let key = self.import(key);
        let index = self.keys.iter().position(|&known| known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.keys.len() - 1
        });
        Grouping::of_key(index)
    }
}
