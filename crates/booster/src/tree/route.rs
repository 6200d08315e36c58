//! Sends binned rows to their leaves.
//!
//! The top of a tree, which is all of a usual one, has as many exits as a byte can number, and is taken a vector of
//! rows at a time. Below that, and at nodes with two-byte bins, rows walk down one by one.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::Tree;
use super::split::Test;
use super::tier::{Tier, Window};
use super::walk::Walk;
use crate::bins::{BinColumn, FeatureBins};

const MOST_EXITS: usize = 256;

/// A tree compiled against one binning.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// The features that the tree reads, in the order in which [`Route::leaves`] takes their columns.
    pub features: Vec<usize>,
    top: Vec<Tier>,
    rest: Option<Walk>,
}

/// A node that splits, by its position and its left child's.
pub(super) struct SplitAt {
    pub at: usize,
    pub left: usize,
    pub column: usize,
    pub test: Test,
}

impl Route {
    /// Each threshold of the tree must be an edge of its feature's bins.
    pub fn new(tree: &Tree, bins: &[FeatureBins]) -> Self {
        let mut features: Vec<usize> = tree.branches().map(|branch| branch.feature).collect();
        features.sort_unstable();
        features.dedup();
        let split_at = |at: usize| -> Option<SplitAt> {
            let branch = tree.nodes()[at].branch.as_ref()?;
            let column = features.partition_point(|&other| other < branch.feature);
            let test = Test::from_rule(&branch.rule, branch.missing_left, &bins[branch.feature]);
            Some(SplitAt { at, left: branch.left, column, test })
        };
        let is_narrow = |split: &SplitAt| !bins[features[split.column]].is_wide();

        let (mut top, mut exits, mut level) = (Vec::new(), Vec::new(), vec![0]);
        let mut in_top = vec![false; tree.nodes().len()];
        loop {
            let mut splits: Vec<_> = level.iter().map(|&at| split_at(at).filter(is_narrow)).collect();
            let mut count = splits.iter().flatten().count();
            if exits.len() + level.len() + count > MOST_EXITS {
                // Part of a level would not make the walk below it any shorter.
                (splits, count) = (Vec::new(), 0);
            }
            if count == 0 {
                exits.append(&mut level);
                break;
            }
            let (mut tier, first_child) = (Tier::new(exits.len()), exits.len() + level.len() - count);
            for (at, split) in std::mem::take(&mut level).into_iter().zip(splits) {
                if let Some(SplitAt { left, column, test, .. }) = split {
                    tier.push_split(column, &test, first_child + level.len());
                    level.extend([left, left + 1]);
                    in_top[at] = true;
                } else {
                    tier.push_exit(exits.len());
                    exits.push(at);
                }
            }
            top.push(tier);
        }
        let rest = (!exits.iter().copied().eq(tree.leaves())).then(|| {
            let splits: Vec<_> = (0..in_top.len()).filter(|&at| !in_top[at]).filter_map(split_at).collect();
            let narrow = splits.iter().all(is_narrow);
            Walk::new(tree, splits, &exits, narrow)
        });
        Self { features, top, rest }
    }

    /// Writes the leaf numbers of the rows from `first` on.
    pub fn leaves(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        self.leaves_at(crate::simd::level(), columns, first, out);
    }

    fn leaves_at(&self, level: Level, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        dispatch!(level, simd => self.exits(simd, columns, first, out));
        if let Some(walk) = &self.rest {
            walk.finish(columns, first, out);
        }
    }

    #[inline(always)]
    fn exits<S: Simd>(&self, simd: S, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        let (len, mut windows) = (size_of::<Window>(), Vec::with_capacity(columns.len()));
        for (out, first) in out.chunks_mut(len).zip((first..).step_by(len)) {
            windows.clear();
            windows.extend(
                columns.iter().map(|column| column.bytes[first..].first_chunk().expect("a column is padded")),
            );
            let mut labels: Window = [0; _];
            for tier in &self.top {
                tier.descend(simd, &windows, out.len(), &mut labels);
            }
            for (out, &label) in out.iter_mut().zip(&labels) {
                *out = label.into();
            }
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
