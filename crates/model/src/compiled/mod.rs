//! Batch prediction. Rows are binned by the model's own thresholds, and then routed [as bits](crate::sliced).

mod block;
mod thresholds;

use std::ops::Range;

use block::{SLOTS, Workspace};
use lossmith_base::scheduler::{spread_with, threads};
use lossmith_base::threads::{by_piece, pieces};
use lossmith_data::bins::FeatureBins;
use lossmith_data::{Aligned, Schema};
use rayon::prelude::*;
pub(crate) use thresholds::{Binning, binning};

use crate::route::{BinRule, Route};
use crate::sliced::{Conditions, MOST_EXITS, ROWS, Slice};
use crate::{Branch, Rule, Term, Tree};

/// Slicing costs the same for every split, however few rows come to it. A tree with more than this many is faster to
/// route a level at a time. A set of levels counts as several, since no other split shares its mask.
const MOST_SLICED_SPLITS: usize = 1500;
const SPLITS_PER_SET: usize = 10;
/// The most stretches in a block. Only routed trees need several, to repay fetching their nodes.
const MOST_STRETCHES: usize = 4;

/// A model's trees, compiled against their own thresholds.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(crate) bins: Vec<FeatureBins>,
    /// The features that some tree reads.
    used: Vec<usize>,
    conditions: Conditions,
    /// The slices of all shapes.
    slices: Vec<Slice>,
    /// One for each run of trees with the same splits.
    shapes: Vec<Shape>,
    /// For each term, `None` if it is not a tree whose thresholds are edges of `bins`.
    trees: Vec<Option<CompiledTree>>,
    /// The values of every tree, and then as many zeros as a slice may have exits.
    values: Vec<f64>,
}

/// The splits of a tree.
#[derive(Clone, Debug)]
enum Shape {
    /// Positions among the slices. A row's value in the tree is the sum of its values in each.
    Sliced(Range<usize>),
    Routed(Box<Route>),
}

#[derive(Clone, Debug)]
struct CompiledTree {
    /// Its position among the shapes.
    shape: usize,
    /// Its part of the values: one for each exit of each slice, or else for each leaf.
    values: Range<usize>,
}

/// A run of trees, compiled as far as it can be without the others.
#[derive(Default)]
struct Draft {
    route: Option<Box<Route>>,
    /// Without a route, the slices, and the feature and the rule of each branch.
    slices: Vec<Slice>,
    rules: Vec<(usize, BinRule)>,
    /// One tree's values after another's.
    values: Vec<f64>,
}

impl Compiled {
    /// Compiles those of the terms that are trees, on the calling thread.
    pub fn new(terms: &[Term], schema: &Schema) -> Self {
        Self::on_threads(terms, schema, false)
    }

    /// The same, on the current thread pool if `parallel`.
    pub(crate) fn on_threads(terms: &[Term], schema: &Schema, parallel: bool) -> Self {
        let runs: Vec<&[Term]> = terms.chunk_by(Term::has_splits_of).collect();
        let trees: Vec<&Tree> = runs.iter().filter_map(|run| run[0].as_tree()).collect();
        let Binning { bins, used, fits } = binning(&trees, schema, parallel);
        let drafts = map(&runs, parallel, |run| Draft::new(run, &bins).filter(|_| fits));

        let count: usize = drafts.iter().flatten().map(|draft| draft.values.len()).sum();
        let (conditions, values) = (Conditions::new(bins.len()), Vec::with_capacity(count + MOST_EXITS));
        let (slices, shapes, trees) = Default::default();
        let mut compiled = Self { bins, used, conditions, slices, shapes, trees, values };
        for (run, draft) in runs.iter().zip(drafts) {
            match draft {
                Some(draft) => compiled.push(draft, run.len()),
                None => compiled.trees.extend(run.iter().map(|_| None)),
            }
        }
        compiled.values.extend([0.0; MOST_EXITS]);
        compiled
    }

    /// Adds a run of so many trees.
    fn push(&mut self, Draft { route, mut slices, rules, values }: Draft, trees: usize) {
        let parts = pieces(self.values.len()..self.values.len() + values.len(), values.len() / trees);
        self.trees.extend(parts.map(|values| Some(CompiledTree { shape: self.shapes.len(), values })));
        self.values.extend(values);
        let number = |(feature, rule)| self.conditions.add(feature, rule, &self.bins);
        let numbers: Vec<u32> = rules.into_iter().map(number).collect();
        slices.iter_mut().for_each(|slice| slice.renumber(&numbers));
        let positions = self.slices.len()..self.slices.len() + slices.len();
        self.slices.extend(slices);
        self.shapes.push(route.map_or(Shape::Sliced(positions), Shape::Routed));
    }

    /// Adds the terms in `range` to flat `scores`, on the current thread pool if `parallel`.
    pub fn add(
        &self,
        terms: &[Term],
        range: Range<usize>,
        features: &[Aligned],
        scores: &mut [f64],
        outputs: usize,
        parallel: bool,
    ) {
        let rows = scores.len() / outputs;
        let block_len = self.block_len(rows, if parallel { threads() } else { 1 });
        let outputs = scores.chunks_mut(rows.max(1)).map(|output| (output, block_len));
        let blocks = pieces(0..rows, block_len).zip(by_piece(outputs, rows.div_ceil(block_len)));
        let workspace = || Workspace::new(self, terms, features, block_len);
        let add = |workspace: &mut Workspace, (rows, mut scores): (Range<usize>, Vec<&mut [f64]>)| {
            workspace.add(range.clone(), rows, &mut scores);
        };
        if parallel {
            spread_with(blocks.collect(), workspace, add);
        } else {
            let mut workspace = workspace();
            blocks.for_each(|block| add(&mut workspace, block));
        }
    }

    /// Blocks are alike, and as many for each thread, so that none waits long for another in a small table.
    fn block_len(&self, rows: usize, threads: usize) -> usize {
        let has_routes = self.shapes.iter().any(|shape| matches!(shape, Shape::Routed(_)));
        let longest = ROWS * if has_routes { MOST_STRETCHES } else { 1 };
        rows.max(1).div_ceil(rows.max(1).div_ceil(longest).next_multiple_of(threads)).next_multiple_of(64)
    }

    /// The rounds to add to one output before the next has its turn. Where outputs share their shapes, those of so many
    /// rounds must fit the slots, to be routed only once.
    fn rounds_at_a_time(&self) -> usize {
        let slots = |shape: &Shape| if let Shape::Sliced(slices) = shape { slices.len() } else { SLOTS };
        let is_shared = self.trees.iter().flatten().count() > self.shapes.len();
        (SLOTS / self.shapes.iter().filter(|_| is_shared).map(slots).fold(1, usize::max)).max(1)
    }

    /// Whether this term can be routed on [`Compiled::bins`].
    pub fn routes(&self, term: usize) -> bool {
        self.trees[term].is_some()
    }
}

impl Draft {
    /// `None` if the run is not of trees.
    fn new(run: &[Term], bins: &[FeatureBins]) -> Option<Self> {
        let (tree, trees) = (run[0].as_tree()?, run.iter().filter_map(Term::as_tree));
        let mut branches = Vec::with_capacity(tree.shape().len() / 2);
        branches.extend(tree.numbered_branches());
        if !is_worth_slicing(&branches, bins) {
            let (route, values) =
                (Some(Box::new(Route::new(tree, bins))), trees.flat_map(Tree::leaf_values).collect());
            return Some(Self { route, values, ..Self::default() });
        }
        let (slices, exits) = Slice::all(tree, &branches);
        let mut values = Vec::with_capacity(run.len() * exits.len());
        for tree in trees {
            // Adding -0 changes no score, not even the sign of a zero.
            values.extend(exits.iter().map(|leaf| leaf.map_or(-0.0, |at| tree.value_at(at))));
        }
        let rules = branches.iter().map(|(_, branch)| (branch.feature, BinRule::of(branch, bins))).collect();
        Some(Self { route: None, slices, rules, values })
    }
}

/// A set of two-byte bins never is: its mask would be made a row at a time.
fn is_worth_slicing(branches: &[(usize, &Branch)], bins: &[FeatureBins]) -> bool {
    let sets =
        branches.iter().map(|(_, branch)| branch).filter(|branch| matches!(branch.rule, Rule::OneOf(_)));
    branches.len() + (SPLITS_PER_SET - 1) * sets.clone().count() <= MOST_SLICED_SPLITS
        && !sets.into_iter().any(|branch| bins[branch.feature].is_wide())
}

fn map<T: Sync, U: Send>(items: &[T], parallel: bool, task: impl Fn(&T) -> U + Send + Sync) -> Vec<U> {
    if parallel { items.par_iter().map(task).collect() } else { items.iter().map(task).collect() }
}
