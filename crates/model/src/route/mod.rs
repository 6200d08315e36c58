//! Sends binned rows to their leaves.
//!
//! The top of a tree, which is all of a usual one, is taken a level and a vector of rows at a time. Below that, and
//! at nodes with two-byte bins, rows walk down one by one.

mod bin_rule;
mod level;
mod lookup;
mod walk;

pub use bin_rule::{BinRule, KernelRule};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
pub use level::outside;
use level::{LABELS, TreeLevel, Window};
pub(crate) use lookup::add_leaf_values;
pub use lookup::plus_leaf_values;
use lossmith_base::simd::{CACHED_ROWS, prefetch_all};
use lossmith_data::bins::{BinColumn, FeatureBins};
use walk::Walk;

use crate::{Node, Tree};

/// Each lower level's tables are twice as long as the last one's.
const MOST_LOWER_LEVELS: usize = 4;

/// A tree compiled against one binning.
#[derive(Clone, Debug)]
pub struct Route {
    /// The features that the tree reads, in the order in which [`Route::leaves`] takes their columns.
    pub features: Vec<usize>,
    upper: Vec<TreeLevel>,
    lower: Vec<TreeLevel>,
    rest: Option<Walk>,
}

/// A node that splits, by its position and its left child's.
struct SplitAt {
    pub at: usize,
    pub left: usize,
    pub column: usize,
    pub rule: BinRule,
    pub is_narrow: bool,
}

impl Route {
    /// Each threshold of the tree must be an edge of its feature's bins.
    pub fn new(tree: &Tree, bins: &[FeatureBins]) -> Self {
        let mut features: Vec<usize> = tree.branches().map(|branch| branch.feature).collect();
        features.sort_unstable();
        features.dedup();
        let split_at = |(at, node): (usize, &Node)| {
            let branch = node.branch.as_ref()?;
            let column = features.partition_point(|&other| other < branch.feature);
            let is_narrow = !bins[branch.feature].is_wide();
            Some(SplitAt { at, left: branch.left, column, rule: BinRule::of(branch, bins), is_narrow })
        };
        let splits = tree.shape().iter().enumerate().map(split_at).collect();
        let mut top = Top { splits, exits: Vec::new() };
        let upper = top.upper_levels();
        let lower = std::iter::from_fn(|| top.lower_level()).take(MOST_LOWER_LEVELS).collect();
        let is_whole = top.exits.iter().copied().eq(tree.leaves());
        let rest =
            (!is_whole).then(|| Walk::new(tree, top.splits.into_iter().flatten().collect(), &top.exits));
        Self { features, upper, lower, rest }
    }

    /// Writes the leaf numbers of the rows from `first` on.
    pub fn leaves(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        self.leaves_at(lossmith_base::simd::level(), columns, first, out);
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
            // A tree reads more columns at once than the processor follows by itself.
            for column in columns.iter().filter(|column| column.bytes.len() > CACHED_ROWS) {
                let ahead = &column.bytes[first + len..];
                prefetch_all(&ahead[..len.min(ahead.len())]);
            }
            let [mut labels, mut paths]: [Window; 2] = [[0; _]; 2];
            for level in &self.upper {
                level.relabel(simd, &windows, out.len(), &mut labels);
            }
            for level in &self.lower {
                level.extend_paths(simd, &windows, out.len(), &labels, &mut paths);
            }
            for ((out, &label), &path) in out.iter_mut().zip(&labels).zip(&paths) {
                *out = u16::from(path) << 8 | u16::from(label);
            }
        }
    }
}

/// The top of a tree, as levels are added to it.
struct Top {
    /// By node, the splits that are not in the top.
    splits: Vec<Option<SplitAt>>,
    /// The node at which each path and label leaves the top.
    exits: Vec<usize>,
}

impl Top {
    fn narrow_split(&self, at: usize) -> Option<&SplitAt> {
        self.splits[at].as_ref().filter(|split| split.is_narrow)
    }

    /// As many whole levels as there are labels for.
    fn upper_levels(&mut self) -> Vec<TreeLevel> {
        let (mut levels, mut nodes) = (Vec::new(), vec![0]);
        loop {
            let count = nodes.iter().filter_map(|&at| self.narrow_split(at)).count();
            if count == 0 || self.exits.len() + nodes.len() + count > LABELS {
                self.exits.append(&mut nodes);
                return levels;
            }
            let (mut level, first_child) =
                (TreeLevel::new(self.exits.len()), self.exits.len() + nodes.len() - count);
            for at in std::mem::take(&mut nodes) {
                if let Some(SplitAt { left, column, rule, .. }) =
                    self.splits[at].take_if(|split| split.is_narrow)
                {
                    level.push_split(column, &rule, first_child + nodes.len());
                    nodes.extend([left, left + 1]);
                } else {
                    level.push_exit(self.exits.len());
                    self.exits.push(at);
                }
            }
            levels.push(level);
        }
    }

    /// One further level, if that is quicker than walking it.
    fn lower_level(&mut self) -> Option<TreeLevel> {
        self.exits.iter().find_map(|&at| self.narrow_split(at))?;
        let (mut level, mut lefts, mut rights) = (TreeLevel::new(0), Vec::new(), Vec::new());
        // Labels and paths that no row can have lead to the last node, which is a leaf.
        let unreached = self.splits.len() - 1;
        for exit in 0..self.exits.len().max(LABELS) {
            let at = self.exits.get(exit).copied().unwrap_or(unreached);
            let split = self.narrow_split(at);
            match split {
                Some(split) => level.push_split(split.column, &split.rule, 0),
                None => level.push_exit(0),
            }
            lefts.push(split.map_or(at, |split| split.left));
            rights.push(split.map_or(unreached, |split| split.left + 1));
        }
        if !level.beats_walking(dispatch!(lossmith_base::simd::level(), simd => vector_len(simd))) {
            return None;
        }
        for at in std::mem::replace(&mut self.exits, [lefts, rights].concat()) {
            self.splits[at].take_if(|split| split.is_narrow);
        }
        Some(level)
    }
}

fn vector_len<S: Simd>(_: S) -> usize {
    S::u8s::LEN
}

#[cfg(test)]
mod tests {
    use lossmith_base::random::Key;
    use lossmith_base::simd::all_levels;
    use lossmith_data::bins::ColumnStore;
    use lossmith_data::{Features, Schema};

    use super::*;
    use crate::{Branch, Rule};

    /// Features 0 and 1 are numbers and 2 is a category, each with `values` values.
    fn random_tree(key: Key, splits: usize, values: u64) -> Tree {
        let leaf = Node { branch: None, value: 0.0, cover: 0.0 };
        let mut nodes = vec![leaf.clone()];
        for key in (0..splits as u64).map(|at| key.with(at)) {
            let mut leaves = (0..nodes.len()).filter(|&at| nodes[at].branch.is_none());
            let at = leaves.nth(key.with(0).0 as usize % nodes.len().div_ceil(2)).unwrap();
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
            nodes[at].branch = Some(Branch { feature, rule, missing_left, left: nodes.len(), gain: 0.0 });
            nodes.extend([leaf.clone(), leaf.clone()]);
        }
        Tree::try_from(nodes).unwrap()
    }

    #[test]
    fn every_method_and_instruction_set_agrees_with_a_plain_walk() {
        let rows = 777;
        for (splits, values) in [
            (0, 5),
            (1, 5),
            (63, 255),
            (255, 40),
            (256, 255),
            (400, 254),
            (900, 255),
            (3000, 254),
            (30, 1000),
        ] {
            let table = ndarray::Array2::from_shape_fn((rows, 3), |(row, feature)| {
                let key = Key(row as u64).with(feature as u64);
                if key.uniform() < 0.1 { f64::NAN } else { (key.with(0).0 % values) as f64 }
            });
            let features = Features::from(&table);
            let sources = Schema::select(&features, &[], &[]).align(&features).unwrap();
            let numeric = FeatureBins::from_edges((0..values - 1).map(|edge| edge as f64).collect());
            let bins = [numeric.clone(), numeric, FeatureBins::levels(values as usize)];
            let mut store = ColumnStore::new(rows, &bins, vec![0, 1, 2]);
            store.fill(&bins, &sources, 0..rows);
            let tree = random_tree(Key(values), splits, values);
            let route = Route::new(&tree, &bins);
            let columns: Vec<_> = route.features.iter().map(|&at| store.column(&bins, at)).collect();
            let leaves: Vec<usize> = tree.leaves().collect();
            for &level in all_levels() {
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
