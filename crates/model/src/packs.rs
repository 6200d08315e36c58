//! Prediction of one row by many shallow trees. The row is binned, and each lane of a vector then walks one tree.
//!
//! A tree takes two bytes a node, which are read in order. Walking one by one, such a model would not stay in the cache.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16, u8x64};
use lossmith_data::Schema;
use lossmith_data::bins::FeatureBins;

use crate::compiled::{Binning, binning};
use crate::route::{BinRule, KernelRule};
use crate::{Term, Tree};

/// The trees in a pack.
const LANES: usize = 64;
/// Each level has twice the work of the one above.
const MOST_DEPTH: usize = 7;
/// The features that seven bits can number.
const MOST_FEATURES: usize = 128;
/// Binning a feature takes about as long as walking so many trees.
const TREES_PER_FEATURE: usize = 4;

/// A model's trees, in their order.
#[derive(Clone, Debug)]
pub(crate) struct Packs {
    /// The features that some tree reads, with their bins.
    features: Vec<(usize, FeatureBins)>,
    packs: Vec<Pack>,
}

/// Trees that are filled up to one depth, by splits that send every row left.
#[derive(Clone, Debug)]
struct Pack {
    depth: usize,
    /// Node `i` has the children `2i + 1` and `2i + 2`.
    nodes: Vec<PackedNodes>,
    /// For one tree after another, the value at each place below the last level.
    values: Vec<f64>,
}

/// The same node of each tree.
#[derive(Clone, Debug)]
#[repr(align(64))]
struct PackedNodes {
    /// Twice the feature's position, plus the rule's shift.
    reads: [u8; LANES],
    limits: [u8; LANES],
}

impl Packs {
    /// `None` unless the terms are many shallow trees of their own shapes, with thresholds on a few features.
    pub fn new(terms: &[Term], schema: &Schema) -> Option<Self> {
        let shapes = terms.chunk_by(Term::has_splits_of).count();
        if shapes < LANES.max(terms.len() / 2) {
            return None;
        }
        let trees: Vec<&Tree> = terms.iter().map(Term::as_tree).collect::<Option<_>>()?;
        let depths: Vec<usize> = trees.iter().map(|tree| shallow_depth(tree)).collect::<Option<_>>()?;
        let Binning { bins, used, .. } = binning(&trees, schema, false);
        if used.len() > MOST_FEATURES.min(shapes / TREES_PER_FEATURE)
            || used.iter().any(|&feature| bins[feature].is_wide() || bins[feature].is_categorical())
        {
            return None;
        }
        let pack = |(trees, depths): (&[&Tree], &[usize])| {
            let mut pack = Pack::new(trees.len(), depths.iter().copied().fold(0, usize::max));
            trees.iter().enumerate().for_each(|(lane, tree)| pack.set(lane, tree, &bins, &used));
            pack
        };
        let packs = trees.chunks(LANES).zip(depths.chunks(LANES)).map(pack).collect();
        Some(Self {
            features: used.into_iter().map(|feature| (feature, bins[feature].clone())).collect(),
            packs,
        })
    }

    /// Adds the first so many trees to one row's scores.
    pub fn add(&self, level: Level, trees: usize, row: &[f64], scores: &mut [f64]) {
        dispatch!(level, simd => self.add_with(simd, trees, row, scores));
    }

    #[inline(always)]
    fn add_with<S: Simd>(&self, simd: S, trees: usize, row: &[f64], scores: &mut [f64]) {
        let mut bins = [0; MOST_FEATURES];
        for (bin, (feature, own)) in bins.iter_mut().zip(&self.features) {
            *bin = own.narrow_bin(simd, row[*feature]);
        }
        let (bins, mut output) = (&bins.as_chunks().0[..self.features.len().div_ceil(16)], 0);
        for (pack, first) in self.packs.iter().zip((0..trees).step_by(LANES)) {
            let places = pack.places(simd, bins).to_array();
            let lanes = places[..LANES.min(trees - first)].iter().enumerate();
            let values = lanes.map(|(lane, &place)| pack.values[(lane << pack.depth) + usize::from(place)]);
            if let [score] = scores {
                // A single sum stays in a register.
                *score = values.fold(*score, |score, value| score + value);
                continue;
            }
            for value in values {
                scores[output] += value;
                output = if output + 1 == scores.len() { 0 } else { output + 1 };
            }
        }
    }
}

impl Pack {
    fn new(trees: usize, depth: usize) -> Self {
        let all_left = PackedNodes { reads: [0; LANES], limits: [u8::MAX; LANES] };
        Self { depth, nodes: vec![all_left; (1 << depth) - 1], values: vec![0.0; trees << depth] }
    }

    /// Puts a tree in a lane. `used` are the features, in the order of their positions.
    fn set(&mut self, lane: usize, tree: &Tree, bins: &[FeatureBins], used: &[usize]) {
        // Each node's index plus 1, whose bits after the first spell the way to it.
        let mut paths = [1; 2 << MOST_DEPTH];
        for (at, branch) in tree.numbered_branches() {
            (paths[branch.left], paths[branch.left + 1]) = (2 * paths[at], 2 * paths[at] + 1);
            if let KernelRule::AtMost { shift, limit } = BinRule::of(branch, bins).kernel_form() {
                let (nodes, position) =
                    (&mut self.nodes[paths[at] - 1], used.partition_point(|&other| other < branch.feature));
                (nodes.reads[lane], nodes.limits[lane]) = (2 * position as u8 + shift as u8, limit as u8);
            }
        }
        for at in tree.leaves() {
            let place = (paths[at] << (self.depth - paths[at].ilog2() as usize)) - (1 << self.depth);
            self.values[(lane << self.depth) + place] = tree.value_at(at);
        }
    }

    /// The place below the last level that a row comes to in each tree.
    #[inline(always)]
    fn places<S: Simd>(&self, simd: S, bins: &[[u8; 16]]) -> u8x64<S> {
        let zeros = u8x64::splat(simd, 0);
        let mut places = zeros;
        for level in 0..self.depth {
            let (mut reads, mut limits, mut place) = (zeros, zeros, zeros);
            for nodes in &self.nodes[(1 << level) - 1..][..1 << level] {
                let is_here = places.simd_eq(place).to_vector().bitcast::<u8x64<S>>();
                reads |= is_here & u8x64::load_array_ref(simd, &nodes.reads);
                limits |= is_here & u8x64::load_array_ref(simd, &nodes.limits);
                place += 1;
            }
            let (mut values, sixteens, within) = (zeros, reads >> 5, (reads >> 1) & 15);
            for (bins, number) in bins.iter().zip(0u8..) {
                let offered =
                    u8x64::block_splat(u8x16::load_array_ref(simd, bins)).swizzle_dyn_within_blocks(within);
                values = sixteens.simd_eq(number).select(offered, values);
            }
            let goes_left = (values - (reads & 1)).simd_le(limits);
            places = goes_left.select(places + places, places + places + 1);
        }
        places
    }
}

/// A tree's depth, unless it is too deep for a pack.
fn shallow_depth(tree: &Tree) -> Option<usize> {
    let mut depths = [0; 2 << MOST_DEPTH];
    let depths = depths.get_mut(..tree.shape().len())?;
    for (at, branch) in tree.numbered_branches() {
        let depth: u8 = depths[at] + 1;
        depths[branch.left..][..2].fill(depth);
    }
    depths.iter().max().map(|&depth| usize::from(depth)).filter(|&depth| depth <= MOST_DEPTH)
}
