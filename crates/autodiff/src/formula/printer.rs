//! Writes a graph as formula text.

use std::collections::{HashMap, HashSet};

use super::functions::named_constant;
use super::lexer::{KEYWORDS, continues_name, starts_name};
use super::parser::{Precedence, operator};
use crate::graph::{Graph, Node, NodeId};
use crate::primitive::{BINARY_NAMES, Binary, UNARY_NAMES, Unary};

/// A part that is used twice gets a name if it is longer than this.
const SHORT: usize = 14;
/// Any part gets a name if it is longer than this. That also keeps nesting within the parser's limit.
const LONG: usize = 120;

/// The shortest text that reads back as exactly this number.
pub fn number_text(value: f64) -> String {
    match format!("{value:?}") {
        _ if value.is_nan() => "nan".into(),
        text => text.strip_suffix(".0").unwrap_or(&text).into(),
    }
}

/// A name as a formula must write it: in backticks, unless it is a plain word.
pub fn quoted(name: &str) -> String {
    let word = name.starts_with(starts_name) && name.chars().all(continues_name);
    let taken = KEYWORDS.contains(&name) || named_constant(name).is_some();
    if word && !taken { name.into() } else { format!("`{}`", name.replace('`', "``")) }
}

/// The comparison of a column with one of its levels, as a formula writes it: `sex == "Female"`.
pub fn level_text(column: &str, level: &str) -> String {
    format!("{} == \"{}\"", quoted(column), level.replace('"', "\"\""))
}

/// A part of the text that an input stands for.
#[derive(Clone, Debug)]
pub enum Piece {
    /// Text as it stands.
    Text(String),
    /// Text that is a comparison, such as a [`level_text`]. It gets brackets where it needs them.
    Comparison(String),
    /// A constant, or a node that comes before the input's own, in a place where it needs no brackets.
    Node(NodeId),
    /// The same, in brackets unless it is a name or a call.
    Atom(NodeId),
}

/// Writes the nodes of one graph.
#[derive(Clone, Debug)]
pub struct Printer<'a> {
    graph: &'a Graph,
    inputs: Vec<Vec<Piece>>,
    names: HashMap<NodeId, String>,
}

type Texts = HashMap<NodeId, (String, Precedence)>;

impl<'a> Printer<'a> {
    /// A printer that writes input `i` as `inputs[i]`.
    pub fn new(graph: &'a Graph, inputs: Vec<Vec<Piece>>) -> Self {
        Self { graph, inputs, names: HashMap::new() }
    }

    /// A printer for inputs that are plain names.
    pub fn with_names(graph: &'a Graph, inputs: &[&str]) -> Self {
        Self::new(graph, inputs.iter().map(|name| vec![Piece::Text(quoted(name))]).collect())
    }

    /// Gives a node a statement of its own, under this name.
    pub fn name(&mut self, node: NodeId, name: &str) {
        self.names.insert(node, quoted(name));
    }

    /// One line for a message. Parts too long to show become their name, or else `...`.
    pub fn expression(&self, root: NodeId) -> String {
        let mut texts = Texts::new();
        for id in self.order(&[root]) {
            let mut text = self.write(id, &texts);
            if id != root && text.0.len() > LONG / 2 {
                text = (self.names.get(&id).map_or("...", String::as_str).into(), Precedence::Atom);
            }
            texts.insert(id, text);
        }
        texts.remove(&root).map(|(text, _)| text).unwrap_or_default()
    }

    /// Definitions of the named, shared and long parts, then a statement for each result, under its name
    /// if it has one.
    pub fn statements(&self, results: &[(Option<&str>, NodeId)]) -> Vec<String> {
        let roots: Vec<NodeId> = results.iter().map(|&(_, root)| root).collect();
        let order = self.order(&roots);
        let mut uses: HashMap<NodeId, usize> = HashMap::new();
        for id in order.iter().flat_map(|&id| self.operands(id)).chain(roots.iter().copied()) {
            *uses.entry(id).or_default() += 1;
        }
        let mut taken: HashSet<&str> = self.names.values().map(String::as_str).collect();
        taken.extend(results.iter().filter_map(|&(name, _)| name));
        taken.extend(self.inputs.iter().flatten().filter_map(|piece| match piece {
            Piece::Text(text) => Some(text.as_str()),
            _ => None,
        }));
        let mut fresh = (1..).map(|n| format!("t{n}")).filter(|name| !taken.contains(name.as_str()));
        let roots: HashSet<NodeId> = roots.into_iter().collect();
        let (mut texts, mut lines) = (Texts::new(), Vec::new());
        for id in order {
            let mut text = self.write(id, &texts);
            let limit = if uses[&id] > 1 {
                SHORT
            } else if roots.contains(&id) {
                usize::MAX
            } else {
                LONG
            };
            let is_leaf = self.operands(id).is_empty();
            let unnamed = || if text.0.len() > limit && !is_leaf { fresh.next() } else { None };
            if let Some(name) = self.names.get(&id).cloned().or_else(unnamed) {
                lines.push(format!("{name} = {}", text.0));
                text = (name, Precedence::Atom);
            }
            texts.insert(id, text);
        }
        lines.extend(results.iter().map(|(name, root)| match name {
            Some(name) => format!("{name} = {}", texts[root].0),
            None => texts[root].0.clone(),
        }));
        lines
    }

    fn pieces(&self, number: u32) -> &[Piece] {
        self.inputs.get(number as usize).map_or(&[], Vec::as_slice)
    }

    fn operands(&self, id: NodeId) -> Vec<NodeId> {
        let operand = |piece: &Piece| match *piece {
            Piece::Node(node) | Piece::Atom(node) => Some(node),
            Piece::Text(_) | Piece::Comparison(_) => None,
        };
        match self.graph.node(id) {
            Node::Input(number) => self.pieces(number).iter().filter_map(operand).collect(),
            node => match self.as_xlogy(node) {
                Some(operands) => operands.to_vec(),
                None => node.children().collect(),
            },
        }
    }

    fn as_xlogy(&self, node: Node) -> Option<[NodeId; 2]> {
        let Node::Binary(Binary::Scale, x, logarithm) = node else { return None };
        if let Node::Unary(Unary::Log, y) = self.graph.node(logarithm) { Some([x, y]) } else { None }
    }

    /// The nodes that `roots` need, operands first.
    fn order(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let (mut seen, mut pending) = (HashSet::new(), roots.to_vec());
        while let Some(id) = pending.pop() {
            if seen.insert(id) {
                pending.extend(self.operands(id));
            }
        }
        let mut order: Vec<NodeId> = seen.into_iter().collect();
        order.sort_unstable_by_key(|&id| (self.graph.as_constant(id).is_none(), id));
        order
    }

    fn write(&self, id: NodeId, texts: &Texts) -> (String, Precedence) {
        let at_least = |id: NodeId, least: Precedence| match texts.get(&id) {
            Some((text, precedence)) if *precedence < least => format!("({text})"),
            Some((text, _)) => text.clone(),
            None => "...".into(),
        };
        let call = |name: &str, order: Option<u8>| {
            let operands = self.operands(id).into_iter().map(|operand| at_least(operand, Precedence::Or));
            let arguments: Vec<String> = order.map(|n| n.to_string()).into_iter().chain(operands).collect();
            (format!("{name}({})", arguments.join(", ")), Precedence::Atom)
        };
        match self.graph.node(id) {
            Node::Constant(value) => (
                number_text(value),
                if value.is_sign_negative() { Precedence::Sign } else { Precedence::Atom },
            ),
            Node::Input(number) => match self.pieces(number) {
                [] => (format!("x{number}"), Precedence::Atom),
                [Piece::Node(only)] if texts.contains_key(only) => texts[only].clone(),
                [Piece::Comparison(text)] => (text.clone(), Precedence::Comparison),
                pieces => {
                    let text = pieces.iter().map(|piece| match *piece {
                        Piece::Text(ref text) => text.clone(),
                        Piece::Comparison(ref text) => format!("({text})"),
                        Piece::Node(node) => at_least(node, Precedence::Or),
                        Piece::Atom(node) => at_least(node, Precedence::Atom),
                    });
                    (text.collect(), Precedence::Atom)
                }
            },
            // Negating a product or its first factor gives the same number.
            Node::Unary(Unary::Neg, x) => {
                let precedence = texts.get(&x).map_or(Precedence::Atom, |text| text.1);
                let text = at_least(x, Precedence::Product);
                let text = if text.starts_with('-') { format!("-({text})") } else { format!("-{text}") };
                (text, if precedence == Precedence::Product { precedence } else { Precedence::Sign })
            }
            Node::Unary(Unary::Not, x) => (format!("not {}", at_least(x, Precedence::Not)), Precedence::Not),
            Node::Unary(Unary::Polygamma(n @ 2..), _) => call("polygamma", Some(n)),
            Node::Unary(Unary::BesselRatio(n @ 1..), _) => call("bessel_ratio_derivative", Some(n)),
            Node::Unary(op, _) => call(name_in(UNARY_NAMES, op), None),
            Node::Select(..) => call("where", None),
            node if self.as_xlogy(node).is_some() => call("xlogy", None),
            Node::Binary(Binary::PolygammaDifference(n), ..) => call("polygamma_difference", Some(n)),
            Node::Binary(op, a, b) => {
                let Some((symbol, precedence, right)) = operator(op) else {
                    return call(name_in(BINARY_NAMES, op), None);
                };
                let left = match precedence {
                    Precedence::Power => Precedence::Atom,
                    Precedence::Comparison => Precedence::Sum,
                    _ => precedence,
                };
                let (first, second) = (at_least(a, left), at_least(b, right));
                let text = if precedence > Precedence::Sum {
                    format!("{first}{symbol}{second}")
                } else if symbol.starts_with('<') && self.graph.as_constant(a).is_some() {
                    format!("{second} {} {first}", symbol.replace('<', ">"))
                } else {
                    format!("{first} {symbol} {second}")
                };
                (text, precedence)
            }
        }
    }
}

fn name_in<Op: PartialEq>(table: &[(&'static str, Op)], op: Op) -> &'static str {
    table.iter().find(|(_, known)| *known == op).map_or("unknown", |&(name, _)| name)
}
