//! A loss lowered to scalar operations, for one number of labels and classes.

use std::collections::BTreeSet;

use lossmith_autodiff::formula::{Piece, Printer, level_text, number_text, quoted};
use lossmith_autodiff::{Graph, Node, NodeId};

use crate::outline::Labels;

/// What a loss must know of the data before its vectors can be unrolled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    /// How many label columns there are.
    pub labels: usize,
    /// How many classes there are, where the labels are class numbers.
    pub classes: Option<usize>,
}

impl Default for Shape {
    /// One numeric label.
    fn default() -> Self {
        Self { labels: 1, classes: None }
    }
}

/// Where an input of a program's graph takes its values from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The raw score of this output.
    Score(usize),
    /// This label.
    Label(usize),
    /// This one of [`Program::columns`].
    Column(usize),
    /// This one of [`Program::learned`].
    Learned(usize),
    /// This one of [`Program::statistics`].
    Statistic(usize),
    /// This one of [`Program::aggregates`].
    Aggregate(usize),
    /// The graph input with this number, read at the other row of a pair. That input is a score, a label,
    /// a column or an aggregate. Only the operand of [`Reduction::Pairs`] reads such a source.
    Other(u32),
}

/// One level of a column. A loss that says `sex == "Female"` reads its indicator: 1 in the rows that have the
/// level, and 0 in the others.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Level {
    /// The column of the data, such as `sex`.
    pub column: String,
    /// The level, such as `Female`.
    pub level: String,
}

/// A weighted quantile over the training rows, taken anew each round and constant to differentiation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistic {
    /// The value of each row. It may read earlier statistics.
    pub operand: NodeId,
    /// Which quantile, from 0 to 1.
    pub q: f64,
}

/// One number for all rows, fitted beside the trees.
#[derive(Clone, Debug, PartialEq)]
pub struct Learned {
    /// Its name in the formula, such as `theta` or `cuts[2]`.
    pub name: String,
    /// Its value before training.
    pub start: f64,
}

/// How an aggregate combines the rows of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The weighted sum.
    Sum,
    /// The weighted mean.
    Mean,
    /// The number of rows in which an operand of labels and columns is not 0, whatever they weigh.
    Count,
    /// The weighted sum over the group's other rows of an operand that reads both rows.
    Pairs,
    /// The row's place in increasing order, from 1, with ties in row order. Constant to differentiation.
    Rank,
}

/// A value that a row takes from other rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Aggregate {
    /// How rows are combined.
    pub reduction: Reduction,
    /// The value of each row. It may read earlier aggregates.
    pub operand: NodeId,
    /// Rows with equal values of this node form a group; without it, all rows do. It reads only labels
    /// and columns, and is usually one column.
    pub by: Option<NodeId>,
    /// For a sum, a mean or a count: take only the rows where this node is no less than at this row. It reads only
    /// labels and columns.
    pub at_least: Option<NodeId>,
    /// With `at_least`: take only the rows where this node is less than this row's `at_least`, as a risk set takes
    /// those that have entered a study. It reads only labels and columns.
    pub entry: Option<NodeId>,
}

impl Aggregate {
    /// The nodes that say which rows are combined.
    pub fn keys(&self) -> impl Iterator<Item = NodeId> + use<> {
        [self.by, self.at_least, self.entry].into_iter().flatten()
    }
}

/// A named value: a column of a model's predictions, or a fitted constant.
#[derive(Clone, Debug, PartialEq)]
pub struct Prediction {
    /// Its name.
    pub name: String,
    /// Its value.
    pub node: NodeId,
}

/// A loss as a scalar graph, as it was written: not yet stabilised or differentiated.
///
/// Inputs are numbered in dependency order: the operands of a statistic or an aggregate read only inputs
/// with lower numbers than its own.
#[derive(Clone, Debug)]
pub struct Program {
    /// Every node that the other fields name.
    pub graph: Graph,
    /// The source of each graph input, by input number.
    pub sources: Vec<Source>,
    /// The loss of one row.
    pub value: NodeId,
    /// What prediction returns: the raw scores, unless the loss defines `predict`.
    pub predictions: Vec<Prediction>,
    /// Whether the loss defines `predict`.
    pub defines_predict: bool,
    /// A condition on labels and columns that every row must meet.
    pub domain: Option<NodeId>,
    /// The round statistics, in dependency order.
    pub statistics: Vec<Statistic>,
    /// The learned constants.
    pub learned: Vec<Learned>,
    /// The definitions that depend on learned constants alone, such as `theta` in `theta = exp(learn(0))`.
    pub fitted: Vec<Prediction>,
    /// The aggregates, in dependency order.
    pub aggregates: Vec<Aggregate>,
    /// The names of the columns, by [`Source::Column`]. The indicator of a [`level`](Self::level) is named by
    /// its comparison: `sex == "Female"`.
    pub columns: Vec<String>,
    /// The shape that the program was made for.
    pub shape: Shape,
    pub(crate) outputs: usize,
    pub(crate) labels: Labels,
    pub(crate) levels: Vec<Option<Level>>,
    pub(crate) names: Vec<(String, NodeId)>,
}

impl Program {
    /// How many raw scores a row has.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Whether a row has several labels, and the loss declares each to be one of the two classes 0 and 1.
    pub fn is_multilabel(&self) -> bool {
        self.shape.labels > 1 && self.labels != Labels::Numbers
    }

    /// Whether a label from 0 to 1 may stand for the share of class 1.
    pub fn takes_fractions(&self) -> bool {
        self.labels == Labels::ClassesOrFractions
    }

    /// The level that this one of [`columns`](Self::columns) indicates, unless it is read as it stands.
    pub fn level(&self, column: usize) -> Option<&Level> {
        self.levels.get(column)?.as_ref()
    }

    /// The column of the data that this one of [`columns`](Self::columns) is made from.
    pub fn data_column(&self, column: usize) -> &str {
        self.level(column).map_or(&self.columns[column], |level| &level.column)
    }

    /// The number of the graph input with this source. Every score, label, column, learned constant,
    /// statistic and aggregate has one.
    pub fn input(&self, source: Source) -> Option<u32> {
        self.sources.iter().position(|&known| known == source).map(|number| number as u32)
    }

    /// The places among [`aggregates`](Self::aggregates) of those that the predictions need, rising. Each has a `by`.
    pub fn predicted_aggregates(&self) -> Vec<usize> {
        let roots: Vec<NodeId> = self.predictions.iter().map(|prediction| prediction.node).collect();
        let (mut pending, mut found) = (BTreeSet::from_iter(self.graph.inputs_of(&roots)), Vec::new());
        while let Some(number) = pending.pop_last() {
            if let Source::Aggregate(index) = self.sources[number as usize] {
                pending.extend(self.graph.inputs_of(&[self.aggregates[index].operand]));
                found.push(index);
            }
        }
        found.reverse();
        found
    }

    /// The formula's definitions that are one number a row and not constant, in order.
    pub fn definitions(&self) -> &[(String, NodeId)] {
        &self.names
    }

    /// A node as one line of formula text, for a message.
    pub fn describe(&self, node: NodeId) -> String {
        let mut printer = self.printer(&self.graph);
        self.names.iter().for_each(|(name, node)| printer.name(*node, name));
        printer.expression(node)
    }

    /// The input with this number as a formula writes it, or by its name if it has one.
    pub fn describe_input(&self, number: u32) -> String {
        let node = self.graph.find(Node::Input(number));
        match (self.sources[number as usize], self.names.iter().find(|(_, named)| Some(*named) == node)) {
            (Source::Column(index), _) => self.columns[index].clone(),
            (Source::Learned(index), _) => self.learned[index].name.clone(),
            (Source::Statistic(_) | Source::Aggregate(_), Some((name, _))) => name.clone(),
            _ => node.map_or_else(String::new, |node| self.describe(node)),
        }
    }

    /// A printer that writes each input as a formula does. `graph` is this program's, or a copy with more
    /// nodes.
    pub fn printer<'a>(&self, graph: &'a Graph) -> Printer<'a> {
        Printer::new(graph, self.sources.iter().map(|&source| self.pieces(source)).collect())
    }

    /// How a formula writes one input.
    pub fn pieces(&self, source: Source) -> Vec<Piece> {
        let text = |text: &str| Piece::Text(text.into());
        let element = |name: &str, k: usize, count: usize| {
            vec![Piece::Text(if count == 1 { name.into() } else { format!("{name}[{k}]") })]
        };
        match source {
            Source::Score(k) => element("f", k, self.outputs),
            Source::Label(k) => element("y", k, self.shape.labels),
            Source::Column(index) => vec![match self.level(index) {
                Some(Level { column, level }) => Piece::Comparison(level_text(column, level)),
                None => Piece::Text(quoted(&self.columns[index])),
            }],
            Source::Learned(index) => vec![Piece::Text(quoted(&self.learned[index].name))],
            Source::Statistic(index) => {
                let Statistic { operand, q } = self.statistics[index];
                vec![text("quantile("), Piece::Node(operand), Piece::Text(format!(", {})", number_text(q)))]
            }
            Source::Other(number) => {
                let own = self.graph.find(Node::Input(number)).map(Piece::Node);
                [text("other(")].into_iter().chain(own).chain([text(")")]).collect()
            }
            Source::Aggregate(index) => {
                let Aggregate { reduction, operand, by, at_least, entry } = self.aggregates[index];
                let call = match reduction {
                    Reduction::Sum => "sum(",
                    Reduction::Mean => "mean(",
                    Reduction::Count => "count(",
                    Reduction::Pairs => "pairs(",
                    Reduction::Rank => "rank(",
                };
                let keyword = |name, node: Option<NodeId>| {
                    node.into_iter().flat_map(move |it| [text(name), Piece::Node(it)])
                };
                let keywords = keyword(", by=", by)
                    .chain(keyword(", at_least=", at_least))
                    .chain(keyword(", entry=", entry));
                [text(call), Piece::Node(operand)].into_iter().chain(keywords).chain([text(")")]).collect()
            }
        }
    }
}
