//! The values of a formula while it is lowered: scalars, vectors and matrices of nodes.

use std::rc::Rc;

use lossmith_autodiff::NodeId;

#[derive(Clone, Debug)]
pub(super) struct Array {
    /// Empty for a scalar.
    pub dims: Vec<usize>,
    /// Row by row; never empty. Shared, so that `f[k]` does not copy `f`.
    pub nodes: Rc<[NodeId]>,
    /// Whether its length is that of `f`, and so may yet grow.
    pub follows_scores: bool,
}

impl Array {
    pub fn scalar(node: NodeId) -> Self {
        Self { dims: Vec::new(), nodes: Rc::new([node]), follows_scores: false }
    }

    pub fn vector(nodes: Vec<NodeId>) -> Self {
        Self { dims: vec![nodes.len()], nodes: nodes.into(), follows_scores: false }
    }

    /// The same shape with other nodes.
    pub fn with_nodes(&self, nodes: Vec<NodeId>) -> Self {
        Self { dims: self.dims.clone(), nodes: nodes.into(), follows_scores: self.follows_scores }
    }

    /// The length of the last axis.
    pub fn width(&self) -> usize {
        self.dims.last().copied().unwrap_or(1)
    }

    /// The length of the first axis.
    pub fn len(&self) -> usize {
        self.dims.first().copied().unwrap_or(1)
    }

    /// The node, if there is only one.
    pub fn single(&self) -> Option<NodeId> {
        if let [node] = self.nodes[..] { Some(node) } else { None }
    }

    /// The element that stands at `index` of a larger array that this one is repeated to fill.
    pub fn repeated(&self, index: usize) -> NodeId {
        self.nodes[index % self.nodes.len()]
    }

    /// Whether it can be repeated to fill `other`.
    pub fn fits(&self, other: &Self) -> bool {
        self.nodes.len() == 1 || other.dims.ends_with(&self.dims)
    }

    pub fn describe(&self) -> String {
        match self.dims[..] {
            [rows, columns] => format!("a {rows} by {columns} matrix"),
            [length] if length > 1 => format!("a vector of {length}"),
            _ => "one number".into(),
        }
    }
}
