//! Prediction of a few rows: many trees are walked in step on the raw values, so that their loads overlap.

use lossmith_base::order_key::{from_key, to_key};

use crate::{Node, Rule, Term, Tree};

/// Trees that are walked together.
const GROUP: usize = 32;

/// One node. A row goes on to `left` if its input's key is at most the threshold's, and else to the node after it.
/// A leaf has the bits of its value in place of a threshold.
#[derive(Clone, Copy, Debug)]
struct PackedNode {
    threshold: u64,
    input: u32,
    left: u32,
}

/// As many terms as are walked together.
#[derive(Clone, Copy, Debug)]
struct Group {
    roots: [u32; GROUP],
    /// That of the deepest.
    depth: usize,
}

/// A model's trees in one array. Their inputs are 0, on which leaves lead to themselves, and then each feature's
/// key twice: as it is, where NaN goes right, and with NaN as 0.
#[derive(Clone, Debug)]
pub(crate) struct Flat {
    packed: Vec<PackedNode>,
    inputs: usize,
    /// For each node that tests a category, the levels that go left. Empty if the model has none.
    sets: Vec<Option<Box<[bool]>>>,
    groups: Vec<Group>,
    /// A term that is not a tree has a single leaf here.
    only_trees: bool,
}

impl Flat {
    pub fn new(terms: &[Term]) -> Self {
        let only_trees = terms.iter().all(|term| term.as_tree().is_some());
        let mut flat =
            Self { packed: Vec::new(), inputs: 1, sets: Vec::new(), groups: Vec::new(), only_trees };
        let stump = [Node { branch: None, value: 0.0, cover: 0.0 }];
        for terms in terms.chunks(GROUP) {
            let (mut roots, mut depth) = ([0; GROUP], 0);
            for (root, term) in roots.iter_mut().zip(terms) {
                *root = u32::try_from(flat.packed.len()).expect("a model in memory has fewer nodes");
                depth = depth.max(flat.push(term.as_tree().map_or(&stump[..], Tree::nodes)));
            }
            flat.groups.push(Group { roots, depth });
        }
        if flat.sets.iter().all(Option::is_none) {
            flat.sets = Vec::new();
        }
        flat
    }

    /// Adds a tree, and returns its depth.
    fn push(&mut self, nodes: &[Node]) -> usize {
        let (root, mut depths) = (self.packed.len(), vec![0; nodes.len()]);
        for (at, node) in nodes.iter().enumerate() {
            let (mut packed, mut set) =
                (PackedNode { threshold: node.value.to_bits(), input: 0, left: (root + at) as u32 }, None);
            if let Some(branch) = &node.branch {
                let depth = depths[at] + 1;
                depths[branch.left..][..2].fill(depth);
                packed.input = (1 + 2 * branch.feature + usize::from(branch.missing_left)) as u32;
                packed.left = (root + branch.left) as u32;
                self.inputs = self.inputs.max(packed.input as usize + 1);
                match &branch.rule {
                    Rule::AtMost(threshold) => packed.threshold = to_key(*threshold),
                    Rule::OneOf(levels) => {
                        let all = 0..levels.last().map_or(0, |last| last + 1);
                        set = Some(all.map(|level| levels.binary_search(&level).is_ok()).collect());
                    }
                }
            }
            self.packed.push(packed);
            self.sets.push(set);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Room for the inputs of a row.
    pub fn scratch(&self) -> Vec<u64> {
        vec![0; self.inputs | 1]
    }

    /// Adds the first `terms` of the model to one row's scores.
    pub fn add(&self, terms: &[Term], row: &[f64], inputs: &mut [u64], scores: &mut [f64]) {
        inputs[0] = 0;
        fearless_simd::dispatch!(lossmith_base::simd::level(), _simd => {
            for (both, &value) in inputs[1..].as_chunks_mut().0.iter_mut().zip(row) {
                *both = [to_key(value), if value.is_nan() { 0 } else { to_key(value) }];
            }
        });
        let mut output = 0;
        for (&Group { roots, depth }, terms) in self.groups.iter().zip(terms.chunks(GROUP)) {
            let mut positions = roots;
            let walking = &mut positions.as_chunks_mut().0[..terms.len().div_ceil(4)];
            if self.sets.is_empty() {
                self.descend(walking, depth, inputs, |_, node, key| key > node.threshold);
            } else {
                self.descend(walking, depth, inputs, |at, node, key| match &self.sets[at] {
                    Some(set) => !(from_key(key) >= 0.0 && set.get(from_key(key) as usize) == Some(&true)),
                    None => key > node.threshold,
                });
            }
            let leaves =
                positions[..terms.len()].iter().map(|&at| f64::from_bits(self.packed[at as usize].threshold));
            if let ([score], true) = (&mut *scores, self.only_trees) {
                // A single sum stays in a register.
                *score = leaves.fold(*score, |score, value| score + value);
                continue;
            }
            for (term, leaf) in terms.iter().zip(leaves) {
                scores[output] += if self.only_trees { leaf } else { term.value(|feature| row[feature]) };
                output = if output + 1 == scores.len() { 0 } else { output + 1 };
            }
        }
    }

    #[inline(never)]
    fn descend(
        &self,
        positions: &mut [[u32; 4]],
        depth: usize,
        inputs: &[u64],
        goes_right: impl Fn(usize, &PackedNode, u64) -> bool,
    ) {
        assert!(inputs.len() >= self.inputs && inputs[0] == 0);
        for _ in 0..depth {
            for positions in &mut *positions {
                for at in positions {
                    debug_assert!(
                        self.packed
                            .get(*at as usize)
                            .is_some_and(|node| (node.input as usize) < inputs.len())
                    );
                    // SAFETY: a position is a root, a child that `push` has indexed, or a leaf, which no input of 0
                    // leaves. A node's input is below `self.inputs`.
                    let (node, key) = unsafe {
                        let node = self.packed.get_unchecked(*at as usize);
                        (node, *inputs.get_unchecked(node.input as usize))
                    };
                    *at = node.left + u32::from(goes_right(*at as usize, node, key));
                }
            }
        }
    }
}
