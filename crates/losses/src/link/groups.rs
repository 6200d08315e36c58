//! What a prediction takes from the other rows of its group. Rows have no weights here, so all count alike.

use std::collections::HashMap;

use lossmith_autodiff::{Binary, Graph, NodeId, Unary};

use crate::{Program, Reduction, Source};

/// How the values of a group's rows are combined.
#[derive(Clone, Copy, Debug)]
pub(super) enum Combine {
    Sum,
    Max,
    Rank,
}

/// A pass over the groups of `key`. Later stages and the predictions read its results as an input.
pub(super) struct Stage {
    pub combine: Combine,
    pub operand: NodeId,
    pub key: NodeId,
}

/// A program's predictions, with its aggregates spelled out as stages.
pub(super) struct Spelled {
    pub graph: Graph,
    /// The program's, and then an [`Source::Aggregate`] for each stage, by its place.
    pub sources: Vec<Source>,
    pub stages: Vec<Stage>,
    /// What stands for each aggregate of the program.
    aggregates: HashMap<usize, NodeId>,
}

impl Spelled {
    /// Also returns the predictions, in their stable forms.
    pub fn new(program: &Program) -> (Self, Vec<NodeId>) {
        let (mut graph, sources) = (Graph::default(), program.sources.clone());
        (0..sources.len() as u32).for_each(|number| _ = graph.input(number));
        let mut spelled = Self { graph, sources, stages: Vec::new(), aggregates: HashMap::new() };
        for index in program.predicted_aggregates() {
            let aggregate = program.aggregates[index];
            let by = aggregate.by.expect("`predict` combines rows only within groups");
            let parts = spelled.import(program, &[aggregate.operand, by]);
            let node = spelled.aggregate(aggregate.reduction, parts[0], parts[1]);
            spelled.aggregates.insert(index, node);
        }
        // All at once, since each of a softmax's predictions is as long as all together.
        let written: Vec<NodeId> = program.predictions.iter().map(|prediction| prediction.node).collect();
        let roots = spelled.import(program, &written);
        (spelled, roots)
    }

    fn import(&mut self, program: &Program, roots: &[NodeId]) -> Vec<NodeId> {
        let input = |graph: &mut Graph, number: u32| match program.sources[number as usize] {
            Source::Aggregate(index) => self.aggregates[&index],
            _ => graph.input(number),
        };
        let copies = self.graph.substitute(&program.graph, roots, input);
        self.graph.stabilize(&copies)
    }

    fn aggregate(&mut self, reduction: Reduction, operand: NodeId, key: NodeId) -> NodeId {
        match reduction {
            Reduction::Sum => self.sum(operand, key),
            Reduction::Mean => {
                let one = self.graph.constant(1.0);
                let (total, count) = (self.sum(operand, key), self.sum(one, key));
                self.graph.binary(Binary::Div, total, count)
            }
            Reduction::Count => {
                let zero = self.graph.constant(0.0);
                let holds = self.graph.binary(Binary::NotEqual, operand, zero);
                self.stage(Combine::Sum, holds, key)
            }
            Reduction::Rank => self.stage(Combine::Rank, operand, key),
            Reduction::Pairs => unreachable!("`predict` cannot read pairs"),
        }
    }

    /// A sum of exponentials has its group's largest exponent taken out. The result is again an exponential, so that
    /// the stable forms of a quotient, a power or a logarithm never compute it.
    fn sum(&mut self, operand: NodeId, key: NodeId) -> NodeId {
        let Some((factor, exponent)) = self.graph.as_exponential(operand) else {
            return self.stage(Combine::Sum, operand, key);
        };
        let nothing = self.graph.constant(f64::NEG_INFINITY);
        let counted = self.graph.select(factor, exponent, nothing);
        let shift = self.stage(Combine::Max, counted, key);
        let shifted = self.graph.binary(Binary::Sub, exponent, shift);
        let power = self.graph.unary(Unary::Exp, shifted);
        let term = self.graph.binary(Binary::Scale, factor, power);
        let rest = self.stage(Combine::Sum, term, key);
        if self.graph.as_constant(factor) == Some(1.0) {
            let logarithm = self.graph.unary(Unary::Log, rest);
            let exponent = self.graph.binary(Binary::Add, shift, logarithm);
            return self.graph.unary(Unary::Exp, exponent);
        }
        let largest = self.graph.unary(Unary::Exp, shift);
        self.graph.binary(Binary::Mul, rest, largest)
    }

    fn stage(&mut self, combine: Combine, operand: NodeId, key: NodeId) -> NodeId {
        self.sources.push(Source::Aggregate(self.stages.len()));
        self.stages.push(Stage { combine, operand, key });
        self.graph.input(self.sources.len() as u32 - 1)
    }
}

/// A table's rows, sorted into groups.
pub(super) struct Groups(Vec<(f64, usize)>);

impl Groups {
    pub fn new(keys: Vec<f64>) -> Self {
        // Adding zero makes -0 the same key as 0.
        let mut rows: Vec<(f64, usize)> = keys.into_iter().map(|key| key + 0.0).zip(0..).collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self(rows)
    }

    fn each(&self) -> impl Iterator<Item = &[(f64, usize)]> {
        self.0.chunk_by(|a, b| a.0 == b.0)
    }

    pub fn keys(&self) -> Vec<f64> {
        self.each().map(|group| group[0].0).filter(|key| !key.is_nan()).collect()
    }

    /// Replaces each row's value by its group's result. That is NaN where the key or any of the values is.
    pub fn combine(&self, how: Combine, values: &mut [f64]) {
        for group in self.each() {
            let rows = || group.iter().map(|&(_, row)| row);
            let result = match how {
                _ if group[0].0.is_nan() || rows().any(|row| values[row].is_nan()) => f64::NAN,
                Combine::Sum => rows().map(|row| values[row]).sum(),
                Combine::Max => rows().map(|row| values[row]).fold(f64::MIN, f64::max),
                Combine::Rank => {
                    let mut order: Vec<usize> = rows().collect();
                    order.sort_by(|&a, &b| (values[a] + 0.0).total_cmp(&(values[b] + 0.0)));
                    order.into_iter().zip(1..).for_each(|(row, place)| values[row] = f64::from(place));
                    continue;
                }
            };
            rows().for_each(|row| values[row] = result);
        }
    }
}
