//! Prediction of a few rows: many trees are walked in step on the raw values, so that their loads overlap.

use std::hint::select_unpredictable;

use lossmith_base::order_key::{from_key, to_key};

#[cfg(feature = "tables")]
use crate::packs::Packs;
use crate::{Model, Node, Rule, Term};

/// Trees that are walked together.
const GROUP: usize = 32;

/// One node. A row goes on to `left` if its input's key is at most the threshold's, and else to the node after it.
/// In place of a threshold a leaf has the bits of its value, or if it serves several terms, where their values start.
#[derive(Clone, Copy, Debug)]
struct PackedNode {
    threshold: u64,
    input: u32,
    left: u32,
}

/// Neighbouring terms of one round that have the same splits, and so take one walk.
#[derive(Clone, Copy, Debug)]
struct Run {
    term: usize,
    output: usize,
    len: usize,
}

/// As many runs as are walked together.
#[derive(Clone, Copy, Debug)]
struct Group {
    roots: [u32; GROUP],
    /// That of the deepest.
    depth: usize,
}

/// A model's trees in one array. Their inputs are 0, on which leaves lead to themselves, and then each feature's
/// key twice: as it is, where NaN goes right, and with NaN as 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flat {
    packed: Vec<PackedNode>,
    inputs: usize,
    /// For each node that tests a category, the levels that go left. Empty if the model has none.
    sets: Vec<Option<Box<[bool]>>>,
    groups: Vec<Group>,
    runs: Vec<Run>,
    /// For each leaf of each run of several terms, the value of every term.
    values: Vec<f64>,
    /// A term that is not a tree has a single leaf here.
    only_trees: bool,
    /// Whether a row has so many more inputs than a walk reads that each is better worked out when it is read.
    is_wide: bool,
    /// What takes the place of all the above, if it suits the model.
    #[cfg(feature = "tables")]
    packs: Option<Packs>,
}

impl Flat {
    pub fn new(model: &Model) -> Self {
        let (terms, outputs) = (model.terms(), model.outputs());
        #[cfg(feature = "tables")]
        if let packs @ Some(_) = Packs::new(terms, model.schema()) {
            return Self { packs, ..Self::default() };
        }
        let only_trees = terms.iter().all(|term| term.as_tree().is_some());
        let mut flat = Self { inputs: 1, only_trees, ..Self::default() };
        let runs: Vec<_> =
            terms.chunks(outputs).flat_map(|round| round.chunk_by(Term::has_splits_of)).collect();
        for runs in runs.chunks(GROUP) {
            let (mut roots, mut depth) = ([0; GROUP], 0);
            for (root, run) in roots.iter_mut().zip(runs) {
                *root = u32::try_from(flat.packed.len()).expect("a model in memory has fewer nodes");
                depth = depth.max(flat.push(run));
                let term = flat.runs.last().map_or(0, |last| last.term + last.len);
                flat.runs.push(Run { term, output: term % outputs, len: run.len() });
            }
            flat.groups.push(Group { roots, depth });
        }
        if flat.sets.iter().all(Option::is_none) {
            flat.sets = Vec::new();
        }
        let steps: usize = flat.groups.iter().map(|group| GROUP * group.depth).sum();
        flat.is_wide = flat.inputs > 2 * steps.max(GROUP);
        flat
    }

    /// Adds the tree of a run, and returns its depth.
    fn push(&mut self, run: &[Term]) -> usize {
        let stump = [Node { branch: None, value: 0.0, cover: 0.0 }];
        let nodes = run[0]
            .as_tree()
            .map_or(&stump[..], |tree| if run.len() > 1 { tree.shape() } else { tree.nodes() });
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
            } else if run.len() > 1 {
                packed.threshold = self.values.len() as u64;
                self.values.extend(run.iter().filter_map(Term::as_tree).map(|tree| tree.value_at(at)));
            }
            self.packed.push(packed);
            self.sets.push(set);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// Room for the inputs of a row.
    pub fn scratch(&self) -> Vec<u64> {
        vec![0; if self.is_wide { 0 } else { self.inputs | 1 }]
    }

    /// Adds the `terms` of the model's first rounds to one row's scores.
    pub fn add(&self, terms: &[Term], row: &[f64], inputs: &mut [u64], scores: &mut [f64]) {
        #[cfg(feature = "tables")]
        if let Some(packs) = &self.packs {
            return packs.add(lossmith_base::simd::level(), terms.len(), row, scores);
        }
        if self.is_wide {
            return self.walk(terms, row, scores, |input| {
                let value = row[input.saturating_sub(1) / 2];
                select_unpredictable(
                    (input == 0) | (value.is_nan() & input.is_multiple_of(2)),
                    0,
                    to_key(value),
                )
            });
        }
        assert!(inputs.len() >= self.inputs);
        inputs[0] = 0;
        fearless_simd::dispatch!(lossmith_base::simd::level(), _simd => {
            for (both, &value) in inputs[1..].as_chunks_mut().0.iter_mut().zip(row) {
                *both = [to_key(value), if value.is_nan() { 0 } else { to_key(value) }];
            }
        });
        // SAFETY: `walk` asks only for a node's input, which is below `self.inputs`.
        self.walk(terms, row, scores, |input| unsafe { *inputs.get_unchecked(input) });
    }

    /// `key` gives the key of an input, which for input 0 must be 0.
    fn walk(&self, terms: &[Term], row: &[f64], scores: &mut [f64], key: impl Fn(usize) -> u64 + Copy) {
        assert_eq!(key(0), 0);
        let is_used = |run: &Run| run.term < terms.len();
        let runs = match self.runs.last().is_some_and(is_used) {
            true => &self.runs[..],
            false => &self.runs[..self.runs.partition_point(is_used)],
        };
        for (&Group { roots, depth }, runs) in self.groups.iter().zip(runs.chunks(GROUP)) {
            let mut positions = roots;
            let walking = &mut positions.as_chunks_mut().0[..runs.len().div_ceil(4)];
            if self.sets.is_empty() {
                self.descend(walking, depth, key, |_, node, key| key > node.threshold);
            } else {
                self.descend(walking, depth, key, |at, node, key| match &self.sets[at] {
                    Some(set) => !(from_key(key) >= 0.0 && set.get(from_key(key) as usize) == Some(&true)),
                    None => key > node.threshold,
                });
            }
            let leaves = positions[..runs.len()].iter().map(|&at| self.packed[at as usize].threshold);
            if let ([score], true) = (&mut *scores, self.only_trees) {
                // A single sum stays in a register.
                *score = leaves.fold(*score, |score, leaf| score + f64::from_bits(leaf));
                continue;
            }
            for (&Run { term, output, len }, leaf) in runs.iter().zip(leaves) {
                if len > 1 {
                    let values = &self.values[leaf as usize..][..len];
                    scores[output..].iter_mut().zip(values).for_each(|(score, value)| *score += value);
                } else if self.only_trees {
                    scores[output] += f64::from_bits(leaf);
                } else {
                    scores[output] += terms[term].value(|feature| row[feature]);
                }
            }
        }
    }

    #[inline(never)]
    fn descend(
        &self,
        positions: &mut [[u32; 4]],
        depth: usize,
        key: impl Fn(usize) -> u64,
        goes_right: impl Fn(usize, &PackedNode, u64) -> bool,
    ) {
        for _ in 0..depth {
            for positions in &mut *positions {
                for at in positions {
                    debug_assert!(
                        self.packed.get(*at as usize).is_some_and(|node| (node.input as usize) < self.inputs)
                    );
                    // SAFETY: a position is a root, a child that `push` has indexed, or a leaf, which no input of 0
                    // leaves.
                    let node = unsafe { self.packed.get_unchecked(*at as usize) };
                    *at = node.left + u32::from(goes_right(*at as usize, node, key(node.input as usize)));
                }
            }
        }
    }
}
