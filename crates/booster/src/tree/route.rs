//! Sends binned rows to their leaves.
//!
//! The top of a tree, which is all of a usual one, tests every node on every row, a vector of bytes at a time: each
//! node relabels the rows that have reached it and go right. Below that, and at nodes with two-byte bins, all rows
//! walk down a level at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Tree;
use super::split::Test;
use super::walk::Walk;
use crate::bins::{BinColumn, FeatureBins};

/// Vectors of rows that stay in registers while all nodes pass over them.
const VECTORS: usize = 8;
/// The splits at the top of a tree that has more leaves than a byte can number.
const TOP_OF_LARGE_TREE: usize = 127;

/// One split of the top. A row bears the number of the leftmost exit from the top that it can still reach.
#[derive(Clone, Debug)]
struct Relabel {
    column: usize,
    from: u8,
    to: u8,
    /// Subtracting 1 wraps the missing bin round to the right.
    shift: u8,
    limit: u8,
    set: Option<Box<[u8]>>,
}

/// A tree compiled against one binning.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The features that the tree reads, in the order in which [`Route::leaves`] takes their columns.
    pub features: Vec<usize>,
    first_label: u8,
    top: Vec<Relabel>,
    rest: Option<Walk>,
}

/// A node's position, its left child's, its column and its test.
pub(super) type SplitAt = (usize, usize, usize, Test);

impl Route {
    /// Each threshold of the tree must be an edge of its feature's bins.
    pub fn new(tree: &Tree, bins: &[FeatureBins]) -> Self {
        let mut features: Vec<usize> = tree.branches().map(|branch| branch.feature).collect();
        features.sort_unstable();
        features.dedup();
        let count = tree.nodes().len();
        let most = if count < 512 { 255 } else { TOP_OF_LARGE_TREE };
        let (mut top, mut rest, mut is_exit) = (Vec::new(), Vec::new(), vec![false; count]);
        is_exit[0] = true;
        for (at, node) in tree.nodes().iter().enumerate() {
            let Some(branch) = &node.branch else { continue };
            let bins = &bins[branch.feature];
            let column = features.partition_point(|&other| other < branch.feature);
            let split = (at, branch.left, column, Test::from_rule(&branch.rule, branch.missing_left, bins));
            if is_exit[at] && top.len() < most && !bins.is_wide() {
                (is_exit[at], is_exit[branch.left], is_exit[branch.left + 1]) = (false, true, true);
                top.push(split);
            } else {
                rest.push(split);
            }
        }
        // Where the top is the whole tree, the exits are the leaves, in their order.
        let exits: Vec<u32> = (0..count as u32).filter(|&at| is_exit[at as usize]).collect();
        let mut labels = vec![0; count];
        exits.iter().enumerate().for_each(|(label, &at)| labels[at as usize] = label as u8);
        top.iter().rev().for_each(|&(at, left, ..)| labels[at] = labels[left]);
        let narrow = features.iter().all(|&feature| !bins[feature].is_wide());
        Self {
            features,
            first_label: labels[0],
            top: top.into_iter().map(|split| Relabel::new(split, &labels)).collect(),
            rest: (!rest.is_empty()).then(|| Walk::new(tree, rest, exits, narrow)),
        }
    }

    /// Writes the leaf numbers of the rows from `first` on.
    pub fn leaves(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        self.leaves_at(crate::simd::level(), columns, first, out);
    }

    fn leaves_at(&self, level: Level, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        dispatch!(level, simd => relabel(simd, self.first_label, &self.top, columns, first, out));
        if let Some(walk) = &self.rest {
            walk.finish(columns, first, out);
        }
    }
}

impl Relabel {
    fn new((_, left, column, test): SplitAt, labels: &[u8]) -> Self {
        let (from, to) = (labels[left], labels[left + 1]);
        match test {
            Test::Threshold { bin, missing_left } => {
                let shift = u8::from(!missing_left);
                Self { column, from, to, shift, limit: bin as u8 - shift, set: None }
            }
            Test::Set(bits) => Self { column, from, to, shift: 0, limit: 0, set: Some(bits) },
        }
    }
}

#[inline(always)]
fn relabel<S: Simd>(
    simd: S,
    label: u8,
    nodes: &[Relabel],
    columns: &[BinColumn],
    first: usize,
    out: &mut [u16],
) {
    let width = S::u8s::LEN;
    let bit_values = S::u8s::from_fn(simd, |lane| 1 << (lane % 8));
    for (out, first) in out.chunks_mut(VECTORS * width).zip((first..).step_by(VECTORS * width)) {
        let mut labels = [S::u8s::splat(simd, label); VECTORS];
        for node in nodes {
            let bytes = &columns[node.column].bytes[first..][..VECTORS * width];
            let (from, to) = (S::u8s::splat(simd, node.from), S::u8s::splat(simd, node.to));
            if let Some(bits) = &node.set {
                let low = S::u8s::block_splat(SimdBase::from_slice(simd, &bits[..16]));
                let high = S::u8s::block_splat(SimdBase::from_slice(simd, &bits[16..32]));
                for (labels, bytes) in labels.iter_mut().zip(bytes.chunks_exact(width)) {
                    let bins = S::u8s::from_slice(simd, bytes);
                    let at = ((bins >> 3) & 15).to_bytes();
                    let byte = bins
                        .simd_ge(128)
                        .select(high.swizzle_dyn_within_blocks(at), low.swizzle_dyn_within_blocks(at));
                    let right =
                        (byte & bit_values.swizzle_dyn_within_blocks((bins & 7).to_bytes())).simd_eq(0);
                    *labels = (right & labels.simd_eq(from)).select(to, *labels);
                }
            } else {
                for (labels, bytes) in labels.iter_mut().zip(bytes.chunks_exact(width)) {
                    let right = (S::u8s::from_slice(simd, bytes) - node.shift).simd_gt(node.limit);
                    *labels = (right & labels.simd_eq(from)).select(to, *labels);
                }
            }
        }
        let mut bytes = [0; BinColumn::PADDING];
        for (labels, bytes) in labels.iter().zip(bytes.chunks_exact_mut(width)) {
            labels.store_slice(bytes);
        }
        for (out, &label) in out.iter_mut().zip(&bytes) {
            *out = label.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bins::ColumnStore;
    use crate::data::{Features, Schema};
    use crate::random::Key;
    use crate::simd::all_levels;
    use crate::tree::{Branch, Node, Rule};

    /// Features 0 and 1 are numbers and 2 is a category, each with `values` values.
    fn random_tree(key: Key, splits: usize, values: u64) -> Tree {
        let leaf = Node { branch: None, value: 0.0, cover: 0.0 };
        let mut tree = Tree { nodes: vec![leaf.clone()] };
        for key in (0..splits as u64).map(|at| key.with(at)) {
            let at = tree.leaves().nth(key.with(0).0 as usize % tree.leaves().count()).unwrap();
            // One size of tree has no categories.
            let feature = key.with(1).0 as usize % if values == 254 { 2 } else { 3 };
            let rule = match feature {
                2 => Rule::OneOf(
                    (0..values as u32).filter(|&level| key.with(level.into()).uniform() < 0.5).collect(),
                ),
                _ if key.with(2).uniform() < 0.05 => Rule::AtMost(f64::INFINITY),
                _ => Rule::AtMost((key.with(3).0 % (values - 1)) as f64),
            };
            let missing_left = feature < 2 && key.with(4).uniform() < 0.5;
            tree.nodes[at].branch =
                Some(Branch { feature, rule, missing_left, left: tree.nodes.len(), gain: 0.0 });
            tree.nodes.extend([leaf.clone(), leaf.clone()]);
        }
        tree
    }

    #[test]
    fn every_method_and_instruction_set_agrees_with_a_plain_walk() {
        let rows = 777;
        for (splits, values) in [(0, 5), (1, 5), (63, 255), (255, 40), (256, 255), (400, 254), (30, 1000)] {
            let table = ndarray::Array2::from_shape_fn((rows, 3), |(row, feature)| {
                let key = Key(row as u64).with(feature as u64);
                if key.uniform() < 0.1 { f64::NAN } else { (key.with(0).0 % values) as f64 }
            });
            let features = Features::from(&table);
            let sources = Schema::of(&features, &[]).align(&features).unwrap();
            let numeric = FeatureBins::from_edges((0..values - 1).map(|edge| edge as f64).collect());
            let bins = [numeric.clone(), numeric, FeatureBins::levels(values as usize)];
            let mut store = ColumnStore::new(rows, &bins, vec![0, 1, 2]);
            store.fill(&bins, &sources, 0..rows);
            let tree = random_tree(Key(values), splits, values);
            let route = Route::new(&tree, &bins);
            let columns: Vec<_> = route.features.iter().map(|&at| store.column(&bins, at)).collect();
            let leaves: Vec<usize> = tree.leaves().collect();
            for level in all_levels() {
                let mut out = vec![0; rows - 5];
                route.leaves_at(level, &columns, 5, &mut out);
                for (row, leaf) in (5..).zip(out) {
                    assert_eq!(
                        leaves[usize::from(leaf)],
                        tree.leaf(|feature| table[[row, feature]]),
                        "{splits} splits"
                    );
                }
            }
        }
    }
}
