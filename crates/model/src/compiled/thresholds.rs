//! Bins whose edges are the thresholds of a model's trees.

use lossmith_base::order_key::{from_key, to_key};
use lossmith_data::bins::FeatureBins;
use lossmith_data::{FeatureInfo, FeatureKind, MAX_BINS, Schema};
use rustc_hash::FxHashSet;

use super::map;
use crate::{Rule, Tree};

pub(crate) struct Binning {
    pub bins: Vec<FeatureBins>,
    /// The features that some tree reads.
    pub used: Vec<usize>,
    /// Whether every threshold is an edge. A feature may have more than bins can tell apart.
    pub fits: bool,
}

/// Uses the current thread pool if `parallel`.
pub(crate) fn binning(trees: &[&Tree], schema: &Schema, parallel: bool) -> Binning {
    let threads = if parallel { rayon::current_num_threads() } else { 1 };
    let shares: Vec<_> = trees.chunks(trees.len().div_ceil(threads).max(1)).collect();
    let mut keys = vec![Vec::new(); schema.features.len()];
    for (feature, key) in map(&shares, parallel, |trees| distinct_thresholds(trees)).into_iter().flatten() {
        keys[feature].push(key);
    }
    let used = (0..keys.len()).filter(|&feature| !keys[feature].is_empty()).collect();
    let features: Vec<_> = schema.features.iter().zip(keys).collect();
    let (bins, fit): (_, Vec<bool>) =
        map(&features, parallel, |(info, keys)| bins_of(info, keys)).into_iter().unzip();
    Binning { bins, used, fits: !fit.contains(&false) }
}

/// Each as its feature and its key. A set of levels counts as a threshold of infinity, which needs no edge.
fn distinct_thresholds(trees: &[&Tree]) -> FxHashSet<(usize, u64)> {
    let branches: usize = trees.iter().map(|tree| tree.shape().len() / 2).sum();
    let mut found = FxHashSet::with_capacity_and_hasher(branches.min(7000), Default::default());
    for branch in trees.iter().flat_map(|tree| tree.branches()) {
        let threshold = if let Rule::AtMost(threshold) = branch.rule { threshold } else { f64::INFINITY };
        found.insert((branch.feature, to_key(threshold)));
    }
    found
}

/// A feature's bins, and whether all of its thresholds are edges.
fn bins_of(info: &FeatureInfo, keys: &[u64]) -> (FeatureBins, bool) {
    if info.kind == FeatureKind::Category {
        return (FeatureBins::levels(info.levels.len()), true);
    }
    let mut keys = keys.to_vec();
    keys.sort_unstable();
    keys.dedup();
    let mut edges: Vec<f64> = keys.into_iter().map(from_key).filter(|&edge| edge < f64::INFINITY).collect();
    let fits = edges.len() + 2 <= MAX_BINS;
    edges.truncate(MAX_BINS - 2);
    (FeatureBins::from_edges(edges), fits)
}
