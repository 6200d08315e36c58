//! The expression graph: a flat vector in which children come before parents and no node occurs twice.

use std::hash::{Hash, Hasher};

use crate::hash::HashMap;
use crate::primitive::{Binary, Unary};
use crate::real::Real;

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
pub enum Node<Id = NodeId> {
    /// A number.
    Constant(f64),
    /// The input with this number.
    Input(u32),
    /// A function of one node.
    Unary(Unary, Id),
    /// A function of two nodes.
    Binary(Binary, Id, Id),
    /// `where(condition, then, otherwise)`.
    Select(Id, Id, Id),
}

impl<Id: Copy> Node<Id> {
    /// The operands, in order.
    pub fn children(self) -> impl Iterator<Item = Id> {
        let children = match self {
            Self::Constant(_) | Self::Input(_) => [None; 3],
            Self::Unary(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) => [Some(a), Some(b), None],
            Self::Select(c, a, b) => [Some(c), Some(a), Some(b)],
        };
        children.into_iter().flatten()
    }

    /// The same operation on other operands.
    pub fn map<To>(self, mut replace: impl FnMut(Id) -> To) -> Node<To> {
        match self {
            Self::Constant(value) => Node::Constant(value),
            Self::Input(number) => Node::Input(number),
            Self::Unary(op, a) => Node::Unary(op, replace(a)),
            Self::Binary(op, a, b) => Node::Binary(op, replace(a), replace(b)),
            Self::Select(c, a, b) => Node::Select(replace(c), replace(a), replace(b)),
        }
    }
}

impl<T: Real> Node<T> {
    /// Carries out the operation. `input` gives the value of an input by its number.
    pub fn apply(self, input: impl FnOnce(u32) -> T) -> T {
        match self {
            Self::Constant(value) => T::from(value),
            Self::Input(number) => input(number),
            Self::Unary(op, a) => a.unary(op),
            Self::Binary(op, a, b) => a.binary(op, b),
            Self::Select(c, a, b) => c.select(a, b),
        }
    }
}

impl Node {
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

    /// The place of a node, if the graph has it.
    pub fn find(&self, node: Node) -> Option<NodeId> {
        self.ids.get(&node).copied()
    }

    /// Adds a node, or its value where its operands are constants that decide it.
    pub fn fold(&mut self, node: Node) -> NodeId {
        let constant = |id| self.as_constant(id);
        match node {
            Node::Select(condition, then, otherwise) => match constant(condition) {
                Some(value) if value != 0.0 => then,
                Some(_) => otherwise,
                None => self.insert(node),
            },
            Node::Unary(..) | Node::Binary(..) if node.children().all(|id| constant(id).is_some()) => {
                let value = node.map(|id| constant(id).unwrap_or_default()).apply(|_| f64::NAN);
                self.constant(value)
            }
            _ => self.insert(node),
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

    /// Makes an input a constant wherever it is read. Every node keeps its place.
    pub fn fix_input(&mut self, number: u32, value: f64) {
        if let Some(id) = self.ids.remove(&Node::Input(number)) {
            self.nodes[id.index()] = Node::Constant(value);
        }
    }

    /// Copies `roots` of another graph into this one. `input` gives the node that stands for each input.
    pub fn substitute(
        &mut self,
        from: &Graph,
        roots: &[NodeId],
        mut input: impl FnMut(&mut Graph, u32) -> NodeId,
    ) -> Vec<NodeId> {
        let mut copies = HashMap::default();
        for id in from.reachable(roots) {
            let copy = match from.node(id) {
                Node::Input(number) => input(self, number),
                node => self.fold(node.map(|child| copies[&child])),
            };
            copies.insert(id, copy);
        }
        roots.iter().map(|root| copies[root]).collect()
    }

    /// The nodes that `roots` need, themselves included, children before parents.
    pub fn reachable(&self, roots: &[NodeId]) -> Vec<NodeId> {
        // A bit for each node, so that a small part of a large graph is quickly found and listed in order.
        let mut needed = vec![0_u64; roots.iter().map(|root| root.index() / 64 + 1).max().unwrap_or(0)];
        let mark = |needed: &mut [u64], id: NodeId| needed[id.index() / 64] |= 1 << (id.index() % 64);
        roots.iter().for_each(|&root| mark(&mut needed, root));
        let mut found = Vec::new();
        for word in (0..needed.len()).rev() {
            while let Some(bit) = needed[word].checked_ilog2() {
                let id = NodeId(64 * word as u32 + bit);
                needed[word] ^= 1 << bit;
                found.push(id);
                self.node(id).children().for_each(|child| mark(&mut needed, child));
            }
        }
        found.reverse();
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
            let input = |number: u32| inputs.get(number as usize).copied().unwrap_or(f64::NAN);
            values.push(node.map(|id| values[id.index()]).apply(input));
        }
        values
    }

    /// The values of `roots`, one number at a time. Only what they need is computed, and an input past the end
    /// of `inputs` is NaN.
    pub fn evaluate(&self, roots: &[NodeId], inputs: &[f64]) -> Vec<f64> {
        self.evaluate_with(roots, |number| inputs.get(number as usize).copied().unwrap_or(f64::NAN))
    }

    /// The values of `roots` on any kind of number, such as duals. `input` gives each input by its number.
    pub fn evaluate_with<T: Real>(&self, roots: &[NodeId], mut input: impl FnMut(u32) -> T) -> Vec<T> {
        // The roots may need only a small part of a large graph.
        let order = self.reachable(roots);
        // Where the nodes before it are all needed, a node keeps its place.
        let place = |id: NodeId| match order.get(id.index()) {
            Some(&same) if same == id => id.index(),
            _ => order.partition_point(|&earlier| earlier < id),
        };
        let mut values: Vec<T> = Vec::with_capacity(order.len());
        for &id in &order {
            values.push(self.node(id).map(|child| values[place(child)]).apply(&mut input));
        }
        roots.iter().map(|&root| values[place(root)]).collect()
    }
}
