//! The expression graph: a flat vector in which children come before parents and no node occurs twice.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use crate::primitive::{Binary, Unary, select};

/// The place of a node in its [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The node's index in [`Graph::nodes`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One operation and its operands.
#[derive(Clone, Copy, Debug)]
pub enum Node {
    /// A number.
    Constant(f64),
    /// The input with this number.
    Input(u32),
    /// A function of one node.
    Unary(Unary, NodeId),
    /// A function of two nodes.
    Binary(Binary, NodeId, NodeId),
    /// `where(condition, then, otherwise)`.
    Select(NodeId, NodeId, NodeId),
}

impl Node {
    /// The operands, in order.
    pub fn children(self) -> impl Iterator<Item = NodeId> {
        let children = match self {
            Self::Constant(_) | Self::Input(_) => [None; 3],
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(c, a, b) => [Some(c), Some(a), Some(b)],
        };
        children.into_iter().flatten()
    }

    /// The same operation on other operands.
    pub fn map(self, mut replace: impl FnMut(NodeId) -> NodeId) -> Self {
        match self {
            Self::Constant(_) | Self::Input(_) => self,
            Self::Unary(op, a) => Self::Unary(op, replace(a)),
            Self::Binary(op, a, b) => Self::Binary(op, replace(a), replace(b)),
            Self::Select(c, a, b) => Self::Select(replace(c), replace(a), replace(b)),
        }
    }

    /// What identifies the node. Constants compare by their bits, so that NaN equals itself.
    fn key(self) -> (Option<Unary>, Option<Binary>, u8, u64, u32) {
        let pair = |a: NodeId, b: NodeId| u64::from(a.0) << 32 | u64::from(b.0);
        match self {
            Self::Constant(value) => (None, None, 0, value.to_bits(), 0),
            Self::Input(number) => (None, None, 1, 0, number),
            Self::Unary(op, a) => (Some(op), None, 2, 0, a.0),
            Self::Binary(op, a, b) => (None, Some(op), 3, pair(a, b), 0),
            Self::Select(c, a, b) => (None, None, 4, pair(a, b), c.0),
        }
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Node {}

impl Hash for Node {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

/// Scalar expressions over numbered inputs, with common subexpressions shared.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: Vec<Node>,
    ids: HashMap<Node, NodeId>,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Every node, children before parents.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// One node.
    pub fn node(&self, id: NodeId) -> Node {
        self.nodes[id.index()]
    }

    /// The node's value, if it is a constant.
    pub fn as_constant(&self, id: NodeId) -> Option<f64> {
        match self.node(id) {
            Node::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// Adds a node as it stands, or finds it if it is there already.
    pub fn insert(&mut self, node: Node) -> NodeId {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            NodeId(self.nodes.len() as u32 - 1)
        })
    }

    /// A number.
    pub fn constant(&mut self, value: f64) -> NodeId {
        self.insert(Node::Constant(value))
    }

    /// The input with this number.
    pub fn input(&mut self, number: u32) -> NodeId {
        self.insert(Node::Input(number))
    }

    /// A function of one node.
    pub fn unary(&mut self, op: Unary, a: NodeId) -> NodeId {
        self.insert(Node::Unary(op, a))
    }

    /// A function of two nodes.
    pub fn binary(&mut self, op: Binary, a: NodeId, b: NodeId) -> NodeId {
        self.insert(Node::Binary(op, a, b))
    }

    /// `where(condition, then, otherwise)`.
    pub fn select(&mut self, condition: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        self.insert(Node::Select(condition, then, otherwise))
    }

    /// The nodes that `roots` need, themselves included, children before parents.
    pub fn reachable(&self, roots: &[NodeId]) -> Vec<NodeId> {
        let mut needed = vec![false; roots.iter().map(|root| root.index() + 1).max().unwrap_or(0)];
        let mut found = Vec::new();
        let mut pending = roots.to_vec();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut needed[id.index()], true) {
                found.push(id);
                pending.extend(self.node(id).children());
            }
        }
        found.sort_unstable();
        found
    }

    /// The numbers of the inputs that `roots` read, in increasing order.
    pub fn inputs_of(&self, roots: &[NodeId]) -> Vec<u32> {
        let number = |id| if let Node::Input(number) = self.node(id) { Some(number) } else { None };
        let mut inputs: Vec<u32> = self.reachable(roots).into_iter().filter_map(number).collect();
        inputs.sort_unstable();
        inputs
    }

    /// The value of every node, by [`NodeId::index`]. An input past the end of `inputs` is NaN.
    pub fn evaluate_all(&self, inputs: &[f64]) -> Vec<f64> {
        let mut values: Vec<f64> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let at = |id: NodeId| values[id.index()];
            values.push(match *node {
                Node::Constant(value) => value,
                Node::Input(number) => inputs.get(number as usize).copied().unwrap_or(f64::NAN),
                Node::Unary(op, a) => op.apply(at(a)),
                Node::Binary(op, a, b) => op.apply(at(a), at(b)),
                Node::Select(c, a, b) => select(at(c), at(a), at(b)),
            });
        }
        values
    }

    /// The values of `roots`, one number at a time.
    pub fn evaluate(&self, roots: &[NodeId], inputs: &[f64]) -> Vec<f64> {
        let values = self.evaluate_all(inputs);
        roots.iter().map(|root| values[root.index()]).collect()
    }
}
