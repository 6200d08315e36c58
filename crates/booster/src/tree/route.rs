//! Sends binned rows to their leaves.
//!
//! A small tree tests every node on every row, a vector of bytes at a time: each node relabels the rows that have
//! reached it and go right. A large tree, or one with two-byte bins, walks all rows down a level at a time.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Tree;
use super::split::Test;
use crate::bins::{BinColumn, FeatureBins};

/// Vectors of rows that stay in registers while all nodes pass over them.
const VECTORS: usize = 8;

/// One split. Until it reaches a leaf, a row bears the number of the leftmost leaf below its node.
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

/// One node of a walk. A leaf leads to itself.
#[derive(Clone, Copy, Debug, Default)]
struct Hop {
    column: u32,
    left: u32,
    shift: u16,
    limit: u16,
    /// Where the node's set starts, and the mask that makes a threshold read only the empty set at 0.
    set: u32,
    set_mask: u16,
    leaf: u16,
}

#[derive(Clone, Debug)]
enum Method {
    Relabel { first: u8, nodes: Vec<Relabel> },
    Walk { depth: usize, nodes: Vec<Hop>, sets: Vec<u8> },
}

/// A tree compiled against one binning.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The features that the tree reads, in the order in which [`Route::leaves`] takes their columns.
    pub features: Vec<usize>,
    method: Method,
}

impl Route {
    /// Each threshold of the tree must be an edge of its feature's bins.
    pub fn new(tree: &Tree, bins: &[FeatureBins]) -> Self {
        let mut features: Vec<usize> = tree.branches().map(|branch| branch.feature).collect();
        features.sort_unstable();
        features.dedup();
        let mut labels = vec![0; tree.nodes().len()];
        tree.leaves().enumerate().for_each(|(leaf, at)| labels[at] = leaf);
        let mut splits = Vec::new();
        for (at, node) in tree.nodes().iter().enumerate().rev() {
            if let Some(branch) = &node.branch {
                labels[at] = labels[branch.left];
                let test = Test::from_rule(&branch.rule, branch.missing_left, &bins[branch.feature]);
                splits.push((
                    at,
                    branch.left,
                    features.partition_point(|&other| other < branch.feature),
                    test,
                ));
            }
        }
        splits.reverse();
        let small = splits.len() < 256 && features.iter().all(|&feature| !bins[feature].is_wide());
        let method = if small { relabelling(splits, &labels) } else { walk(splits, &labels) };
        Self { features, method }
    }

    /// Writes the leaf numbers of the rows from `first` on.
    pub fn leaves(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        self.leaves_at(crate::simd::level(), columns, first, out);
    }

    fn leaves_at(&self, level: Level, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        match &self.method {
            Method::Relabel { first: label, nodes } => {
                dispatch!(level, simd => relabel(simd, *label, nodes, columns, first, out))
            }
            Method::Walk { depth, nodes, sets } => {
                for (out, first) in out.chunks_mut(256).zip((first..).step_by(256)) {
                    walk_rows(*depth, nodes, sets, columns, first, out);
                }
            }
        }
    }
}

/// A node's position, its left child's, its column and its test.
type SplitAt = (usize, usize, usize, Test);

fn relabelling(splits: Vec<SplitAt>, labels: &[usize]) -> Method {
    let node = |(_, left, column, test): SplitAt| {
        let (from, to) = (labels[left] as u8, labels[left + 1] as u8);
        match test {
            Test::Threshold { bin, missing_left } => {
                let shift = u8::from(!missing_left);
                Relabel { column, from, to, shift, limit: bin as u8 - shift, set: None }
            }
            Test::Set(bits) => Relabel { column, from, to, shift: 0, limit: 0, set: Some(bits) },
        }
    };
    Method::Relabel { first: labels[0] as u8, nodes: splits.into_iter().map(node).collect() }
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

fn walk(splits: Vec<SplitAt>, labels: &[usize]) -> Method {
    let leaf = |(at, &label): (usize, &usize)| Hop {
        left: at as u32,
        limit: u16::MAX,
        leaf: label as u16,
        ..Hop::default()
    };
    let mut nodes: Vec<Hop> = labels.iter().enumerate().map(leaf).collect();
    let mut depths = vec![0; nodes.len()];
    let mut sets = vec![0];
    for (at, left, column, test) in splits {
        let depth = depths[at] + 1;
        depths[left..][..2].fill(depth);
        let hop = &mut nodes[at];
        (hop.column, hop.left) = (column as u32, left as u32);
        match test {
            Test::Threshold { bin, missing_left } => {
                (hop.shift, hop.limit) = (u16::from(!missing_left), bin - u16::from(!missing_left))
            }
            Test::Set(bits) => {
                (hop.set, hop.set_mask) = (sets.len() as u32, u16::MAX);
                sets.extend(bits.iter().map(|byte| !byte));
            }
        }
    }
    Method::Walk { depth: depths.into_iter().max().unwrap_or(0), nodes, sets }
}

/// Rows do not wait for each other, so the processor overlaps their loads.
fn walk_rows(depth: usize, nodes: &[Hop], sets: &[u8], columns: &[BinColumn], first: usize, out: &mut [u16]) {
    let mut places = [0u32; 256];
    let places = &mut places[..out.len()];
    for _ in 0..depth {
        for (place, row) in places.iter_mut().zip(first..) {
            let hop = &nodes[*place as usize];
            let bin = columns[hop.column as usize].get(row);
            let mut right = bin.wrapping_sub(hop.shift) > hop.limit;
            if sets.len() > 1 {
                right |= sets[hop.set as usize + usize::from(bin & hop.set_mask) / 8] >> (bin % 8) & 1 == 1;
            }
            *place = hop.left + u32::from(right);
        }
    }
    out.iter_mut().zip(places).for_each(|(out, place)| *out = nodes[*place as usize].leaf);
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
            let feature = key.with(1).0 as usize % 3;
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
        for (splits, values) in [(0, 5), (1, 5), (63, 255), (255, 40), (256, 255), (30, 1000)] {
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
