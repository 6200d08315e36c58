//! A graph whose inputs have a meaning: the common ground of every derivation in this crate.

use std::collections::HashMap;

use lossmith_autodiff::{Binary, Graph, Mode, Node, NodeId};

use crate::coupled::{Grouping, Reduction};

/// What a graph input stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variable {
    Score(usize),
    Label(usize),
    Column(usize),
    Weight,
    Learned(usize),
    Statistic(usize),
    /// The width over which a kink that rows share is smoothed.
    Width(usize),
    /// What a row takes from an operand's values in other rows.
    Reduced(Reduction, NodeId),
    /// The input with this number, at the other row of a pair.
    Other(u32),
}

/// The kinds of variable that a node depends on, through reductions too.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reads {
    pub scores: bool,
    /// Whether it reads a score of this row itself, and not only through a reduction.
    pub own_score: bool,
    pub learned: bool,
    /// A round statistic or a rank: it changes, but is constant to differentiation.
    pub refreshed: bool,
    /// How deeply reductions are nested.
    pub depth: usize,
    /// Whether it reads this row of a pair, and the other.
    pub own: bool,
    pub other: bool,
}

impl Reads {
    fn and(self, more: Self) -> Self {
        Self {
            scores: self.scores | more.scores,
            own_score: self.own_score | more.own_score,
            learned: self.learned | more.learned,
            refreshed: self.refreshed | more.refreshed,
            depth: self.depth.max(more.depth),
            own: self.own | more.own,
            other: self.other | more.other,
        }
    }

    /// Whether the value can change during a fit.
    pub fn moves(self) -> bool {
        self.scores || self.learned || self.refreshed
    }

    /// Whether it reads a reduction, and can change during a fit.
    pub fn has_moving_sum(self) -> bool {
        self.depth > 0 && self.moves()
    }

    /// Whether it reads only labels, columns and weights.
    pub fn only_data(self) -> bool {
        !self.moves() && self.depth == 0
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Symbols {
    pub graph: Graph,
    /// The meaning of each input. A variable comes after all that it depends on.
    pub variables: Vec<Variable>,
    numbers: HashMap<Variable, u32>,
    /// A cache, by node index.
    reads: Vec<Reads>,
}

impl Symbols {
    pub fn number(&mut self, variable: Variable) -> u32 {
        *self.numbers.entry(variable).or_insert_with(|| {
            self.variables.push(variable);
            self.variables.len() as u32 - 1
        })
    }

    pub fn node(&mut self, variable: Variable) -> NodeId {
        let number = self.number(variable);
        self.graph.input(number)
    }

    pub fn variable(&self, number: u32) -> Variable {
        self.variables[number as usize]
    }

    pub fn reads(&mut self, node: NodeId) -> Reads {
        while self.reads.len() <= node.index() {
            let reads = match self.graph.nodes()[self.reads.len()] {
                Node::Input(number) => self.variable_reads(self.variable(number)),
                node => {
                    node.children().fold(Reads::default(), |all, child| all.and(self.reads[child.index()]))
                }
            };
            self.reads.push(reads);
        }
        self.reads[node.index()]
    }

    fn variable_reads(&self, variable: Variable) -> Reads {
        let none = Reads::default();
        match variable {
            Variable::Score(_) => Reads { scores: true, own_score: true, own: true, ..none },
            Variable::Label(_) | Variable::Column(_) | Variable::Weight => Reads { own: true, ..none },
            Variable::Learned(_) => Reads { learned: true, ..none },
            Variable::Statistic(_) | Variable::Width(_) => Reads { refreshed: true, ..none },
            Variable::Other(number) => Reads {
                own_score: false,
                own: false,
                other: true,
                ..self.variable_reads(self.variable(number))
            },
            Variable::Reduced(reduction, operand) => {
                let mut inner = self.reads[operand.index()];
                if matches!(reduction, Reduction::Rank(_)) {
                    inner = Reads { scores: false, learned: false, refreshed: inner.moves(), ..inner };
                }
                Reads {
                    depth: inner.depth + 1,
                    own_score: false,
                    own: !reduction.is_total(),
                    other: false,
                    ..inner
                }
            }
        }
    }

    /// Copies `root`, with the nodes for which `replace` has an answer replaced.
    pub fn substitute(
        &mut self,
        root: NodeId,
        replace: impl FnMut(&mut Self, NodeId) -> Option<NodeId>,
    ) -> NodeId {
        self.substitute_all(&[root], replace)[0]
    }

    pub fn substitute_all(
        &mut self,
        roots: &[NodeId],
        mut replace: impl FnMut(&mut Self, NodeId) -> Option<NodeId>,
    ) -> Vec<NodeId> {
        let mut copies = HashMap::new();
        for id in self.graph.reachable(roots) {
            let copy = replace(self, id).unwrap_or_else(|| {
                let node = self.graph.node(id).map(|child| copies[&child]);
                self.graph.fold(node)
            });
            copies.insert(id, copy);
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// The variable that a node is, if it is an input.
    pub fn as_variable(&self, node: NodeId) -> Option<Variable> {
        if let Node::Input(number) = self.graph.node(node) { Some(self.variable(number)) } else { None }
    }

    /// The largest subexpressions of `roots` that are `wanted`.
    pub fn largest(&mut self, roots: &[NodeId], wanted: impl Fn(Reads) -> bool) -> Vec<NodeId> {
        let mut found = roots.to_vec();
        for id in self.graph.reachable(roots) {
            if !wanted(self.reads(id)) {
                found.extend(self.graph.node(id).children());
            }
        }
        found.retain(|&id| wanted(self.reads(id)));
        found.sort_unstable();
        found.dedup();
        found
    }

    /// The same expression at the other row of a pair.
    pub fn at_other(&mut self, node: NodeId) -> NodeId {
        self.substitute(node, |symbols, id| match symbols.graph.node(id) {
            Node::Input(number) if symbols.reads(id).own => Some(symbols.node(Variable::Other(number))),
            _ => None,
        })
    }

    /// The inverse of [`Symbols::at_other`].
    pub fn at_own(&mut self, node: NodeId) -> NodeId {
        self.substitute(node, |symbols, id| match symbols.as_variable(id)? {
            Variable::Other(number) => Some(symbols.graph.input(number)),
            _ => None,
        })
    }

    /// A reduction of `operand`. Rows of weight 0 take no part, even where their operand is NaN.
    pub fn reduce(&mut self, reduction: Reduction, operand: NodeId) -> NodeId {
        let operand = match reduction {
            Reduction::Rank(_) => operand,
            _ if self.is_zero(operand) => return operand,
            Reduction::Sum(..) => self.unless_weightless(operand),
            Reduction::Pairs(..) | Reduction::BothSides(_) => operand,
        };
        self.node(Variable::Reduced(reduction, operand))
    }

    /// `node`, or 0 in a row of weight 0.
    pub fn unless_weightless(&mut self, node: NodeId) -> NodeId {
        let (weight, zero) = (self.node(Variable::Weight), self.graph.constant(0.0));
        self.graph.select(weight, node, zero)
    }

    /// The weighted mean of `node` over the rows that `sum` adds up.
    pub fn mean(&mut self, sum: Reduction, node: NodeId) -> NodeId {
        let weight = self.node(Variable::Weight);
        let weighted = self.mul(weight, node);
        let (total, mass) = (self.reduce(sum, weighted), self.reduce(sum, weight));
        self.graph.binary(Binary::Div, total, mass)
    }

    /// The weighted mean of `node` over the whole table.
    pub fn table_mean(&mut self, node: NodeId) -> NodeId {
        self.mean(Reduction::sum(Grouping::TABLE), node)
    }

    pub fn is_zero(&self, node: NodeId) -> bool {
        self.graph.as_constant(node) == Some(0.0)
    }

    pub fn add(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.is_zero(a), self.is_zero(b)) {
            (true, _) => b,
            (_, true) => a,
            _ => self.graph.fold(Node::Binary(Binary::Add, a, b)),
        }
    }

    /// `a * b`, where a constant 0 wins over anything.
    pub fn mul(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match (self.graph.as_constant(a), self.graph.as_constant(b)) {
            (Some(0.0), _) | (_, Some(1.0)) => a,
            (_, Some(0.0)) | (Some(1.0), _) => b,
            _ => self.graph.fold(Node::Binary(Binary::Mul, a, b)),
        }
    }

    /// The derivatives of `node` by those of its inputs that are `wanted`, where they are not zero.
    pub fn partials(&mut self, node: NodeId, wanted: impl Fn(Reads) -> bool) -> Vec<(u32, NodeId)> {
        let mut inputs = self.graph.inputs_of(&[node]);
        inputs.retain(|&number| {
            let input = self.graph.input(number);
            wanted(self.reads(input))
        });
        let gradient = self.graph.gradient(node, &inputs, Mode::Reverse);
        inputs.into_iter().zip(gradient).filter(|&(_, partial)| !self.is_zero(partial)).collect()
    }
}
