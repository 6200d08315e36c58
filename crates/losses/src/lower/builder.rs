//! The program under construction, and the limits on its size.

use std::collections::HashMap;
use std::ops::{BitOr, Not};

use lossmith_autodiff::formula::level_text;
use lossmith_autodiff::{Binary, Graph, MAX_NODES, Node, NodeId};

use super::Lowered;
use super::array::Array;
use crate::outline::Outline;
use crate::parameter::Parameter;
use crate::program::{Aggregate, Level, Prediction, Program, Reduction, Shape, Source};

/// The most values that lowering handles, counting those that turn out to be known already.
const MAX_WORK: usize = 16 * MAX_NODES;

/// The most statistics, learned constants and aggregates in one loss, taken together.
const MAX_SOURCES: usize = 8192;

/// The most learned constants. Each round solves a linear system in all of them.
const MAX_LEARNED: usize = 256;

/// The kinds of input that a node depends on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Reads(u8);

impl Reads {
    pub const LABEL: Self = Self(1);
    pub const COLUMN: Self = Self(2);
    pub const DATA: Self = Self(Self::LABEL.0 | Self::COLUMN.0);
    pub const LEARNED: Self = Self(4);
    pub const OTHER_ROW: Self = Self(8);
    /// Scores and statistics.
    const TRAINING: Self = Self(16);
    /// A value that a row takes from other rows.
    const AGGREGATE: Self = Self(32);
    /// A label, within such a value.
    pub const AGGREGATED_LABEL: Self = Self(64);
    /// Such a value that is more than a sum, a mean, a count or a rank within a group.
    pub const BEYOND_GROUP: Self = Self(128);

    pub fn any(self, kinds: Self) -> bool {
        self.0 & kinds.0 != 0
    }
}

impl BitOr for Reads {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Reads {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

pub(super) struct Builder {
    pub program: Program,
    inputs: HashMap<Source, NodeId>,
    reads: Vec<Reads>,
    work: usize,
    /// The value of each input that stands for an element of a parameter.
    free: HashMap<u32, f64>,
}

impl Builder {
    pub fn new(shape: Shape, outputs: usize, outline: &Outline) -> Self {
        let describe = |(column, level): &(String, Option<String>)| match level {
            Some(level) => {
                (level_text(column, level), Some(Level { column: column.clone(), level: level.clone() }))
            }
            None => (column.clone(), None),
        };
        let (columns, levels) = outline.inputs.iter().map(describe).unzip();
        let mut graph = Graph::new();
        let program = Program {
            value: graph.constant(0.0),
            graph,
            sources: Vec::new(),
            predictions: Vec::new(),
            defines_predict: false,
            domain: None,
            statistics: Vec::new(),
            learned: Vec::new(),
            fitted: Vec::new(),
            aggregates: Vec::new(),
            columns,
            levels,
            shape,
            outputs,
            labels: outline.labels,
            names: Vec::new(),
        };
        Self { program, inputs: HashMap::new(), reads: Vec::new(), work: 0, free: HashMap::new() }
    }

    /// Counts work done or about to be done, and refuses too much.
    pub fn charge(&mut self, work: usize) -> Lowered<()> {
        self.work = self.work.saturating_add(work);
        let Program { graph, statistics, learned, aggregates, .. } = &self.program;
        if self.work > MAX_WORK || graph.nodes().len() > MAX_NODES {
            return Err(format!(
                "the loss has more than {MAX_NODES} operations once its vectors are unrolled"
            )
            .into());
        }
        if learned.len() > MAX_LEARNED {
            return Err(format!("the loss has more than {MAX_LEARNED} learned constants").into());
        }
        if statistics.len() + learned.len() + aggregates.len() > MAX_SOURCES {
            return Err(format!(
                "the loss has more than {MAX_SOURCES} statistics, learned constants and sums"
            )
            .into());
        }
        Ok(())
    }

    pub fn input(&mut self, source: Source) -> NodeId {
        let Program { graph, sources, .. } = &mut self.program;
        *self.inputs.entry(source).or_insert_with(|| {
            sources.push(source);
            graph.input(sources.len() as u32 - 1)
        })
    }

    /// Adds a column for each element of a parameter.
    pub fn free(&mut self, parameter: &Parameter) -> Vec<NodeId> {
        let column = |(k, &value): (usize, &f64)| {
            self.free.insert(self.program.sources.len() as u32, value);
            self.program.columns.push(format!("{}[{k}]", parameter.name));
            self.input(Source::Column(self.program.columns.len() - 1))
        };
        parameter.value.as_slice().iter().enumerate().map(column).collect()
    }

    pub fn add(&mut self, node: Node) -> NodeId {
        self.program.graph.fold(node)
    }

    pub fn constant(&mut self, value: f64) -> NodeId {
        self.add(Node::Constant(value))
    }

    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        self.add(Node::Binary(op, a, b))
    }

    /// Combines nodes, of which there is at least one, from left to right.
    pub fn reduce(&mut self, op: Binary, nodes: &[NodeId]) -> NodeId {
        nodes[1..].iter().fold(nodes[0], |a, &b| self.binary(op, a, b))
    }

    pub fn reads(&mut self, node: NodeId) -> Reads {
        for node in &self.program.graph.nodes()[self.reads.len()..] {
            self.reads.push(match *node {
                Node::Input(number) => match self.program.sources[number as usize] {
                    Source::Label(_) => Reads::LABEL,
                    Source::Column(_) => Reads::COLUMN,
                    Source::Learned(_) => Reads::LEARNED,
                    Source::Other(_) => Reads::OTHER_ROW,
                    Source::Score(_) | Source::Statistic(_) => Reads::TRAINING,
                    Source::Aggregate(index) => self.reads_of(self.program.aggregates[index]),
                },
                _ => node.children().fold(Reads::default(), |reads, child| reads | self.reads[child.index()]),
            });
        }
        self.reads[node.index()]
    }

    fn reads_of(&self, aggregate: Aggregate) -> Reads {
        let inner = aggregate
            .keys()
            .fold(self.reads[aggregate.operand.index()], |all, key| all | self.reads[key.index()]);
        let is_within_group =
            aggregate.by.is_some() && aggregate.at_least.is_none() && aggregate.reduction != Reduction::Pairs;
        let mut reads = Reads::AGGREGATE;
        if inner.any(Reads::LABEL | Reads::AGGREGATED_LABEL) {
            reads = reads | Reads::AGGREGATED_LABEL;
        }
        if !is_within_group || inner.any(Reads::BEYOND_GROUP) {
            reads = reads | Reads::BEYOND_GROUP;
        }
        reads
    }

    pub fn forbid(&mut self, node: NodeId, kinds: Reads, message: &str) -> Lowered<()> {
        if self.reads(node).any(kinds) { Err(message.into()) } else { Ok(()) }
    }

    pub fn number(&self, node: NodeId, what: &str) -> Lowered<f64> {
        let graph = &self.program.graph;
        let of_parameter = || {
            let is_known = graph.inputs_of(&[node]).iter().all(|input| self.free.contains_key(input));
            is_known.then(|| graph.evaluate_with(&[node], |input| self.free[&input])[0])
        };
        graph
            .as_constant(node)
            .or_else(of_parameter)
            .ok_or_else(|| format!("{what} must be a constant").into())
    }

    pub fn whole_number(&self, value: &Array, what: &str) -> Lowered<i64> {
        let node =
            value.single().ok_or_else(|| format!("{what} must be one number, not {}", value.describe()))?;
        match self.number(node, what)? {
            number if number.fract() == 0.0 => Ok(number as i64),
            number => Err(format!("{what} must be a whole number, not {number}").into()),
        }
    }

    /// Keeps a definition's name, for messages and for reporting what was learned.
    pub fn name(&mut self, name: &str, value: &Array) {
        let is_learned = value.nodes.iter().all(|&node| self.reads(node) == Reads::LEARNED);
        for (k, &node) in value.nodes.iter().enumerate() {
            let name = || if value.nodes.len() == 1 { name.into() } else { format!("{name}[{k}]") };
            if is_learned && self.program.fitted.len() < MAX_SOURCES {
                self.program.fitted.push(Prediction { name: name(), node });
            }
        }
        if let Some(node) = value.single().filter(|&node| self.program.graph.as_constant(node).is_none()) {
            self.program.names.push((name.into(), node));
        }
    }
}
