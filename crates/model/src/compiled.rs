//! Batch prediction. Rows are binned by the model's own thresholds, then routed as they are in training.

use std::ops::Range;

use lossmith_base::threads::{by_piece, pieces, span_len, spans};
use lossmith_data::bins::{BinColumns, ColumnStore, FeatureBins};
use lossmith_data::{Aligned, FeatureKind, MAX_BINS, Schema};
use rayon::prelude::*;

use crate::route::{Route, add_leaf_values};
use crate::{Rule, Term, Tree};

/// The bytes of bins in one block, which every tree reads in turn.
const BLOCK_BYTES: usize = 2 << 20;

/// A model's trees, compiled against their own thresholds.
#[derive(Clone, Debug)]
pub struct Compiled {
    pub(crate) bins: Vec<FeatureBins>,
    /// The features that some tree reads.
    used: Vec<usize>,
    /// For each term that is a tree, its route and its leaf values.
    trees: Vec<Option<(Route, Vec<f64>)>>,
}

impl Compiled {
    /// Compiles those of the terms that are trees.
    pub fn new(terms: &[Term], schema: &Schema) -> Self {
        let mut thresholds: Vec<Vec<f64>> = vec![Vec::new(); schema.features.len()];
        for branch in terms.iter().filter_map(Term::as_tree).flat_map(Tree::branches) {
            if let Rule::AtMost(threshold) = branch.rule {
                thresholds[branch.feature].extend((threshold < f64::INFINITY).then_some(threshold));
            }
        }
        let mut fits = true;
        let feature_bins = |(info, mut edges): (&lossmith_data::FeatureInfo, Vec<f64>)| {
            edges.sort_unstable_by(f64::total_cmp);
            edges.dedup();
            fits &= edges.len() + 2 <= MAX_BINS;
            edges.truncate(MAX_BINS - 2);
            if info.kind == FeatureKind::Category {
                FeatureBins::levels(info.levels.len())
            } else {
                FeatureBins::from_edges(edges)
            }
        };
        let bins: Vec<FeatureBins> = schema.features.iter().zip(thresholds).map(feature_bins).collect();
        let compile = |term: &Term| {
            term.as_tree().filter(|_| fits).map(|tree| (Route::new(tree, &bins), tree.leaf_values()))
        };
        let trees: Vec<_> = terms.iter().map(compile).collect();
        let mut used: Vec<usize> =
            trees.iter().flatten().flat_map(|(route, _)| route.features.iter().copied()).collect();
        used.sort_unstable();
        used.dedup();
        Self { bins, used, trees }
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
        let block_len =
            (BLOCK_BYTES / self.used.len().max(1)).clamp(512, 2048).min(rows / 4 + 512) / 512 * 512;
        let blocks: Vec<_> = pieces(0..rows, block_len).collect();
        let scores = by_piece(scores.chunks_mut(rows.max(1)).map(|output| (output, block_len)), blocks.len());
        let add = |store: &mut ColumnStore, (block, mut scores): (Range<usize>, Vec<&mut [f64]>)| {
            store.fill(&self.bins, features, block.clone());
            let (mut leaves, mut columns) = (vec![0; block.len()], Vec::new());
            for at in range.clone() {
                let scores = &mut *scores[at % outputs];
                if let Some((route, values)) = &self.trees[at] {
                    columns.clear();
                    columns.extend(route.features.iter().map(|&feature| store.column(&self.bins, feature)));
                    route.leaves(&columns, 0, &mut leaves);
                    add_leaf_values(values, &leaves, scores);
                } else {
                    block.clone().zip(scores).for_each(|(row, score)| {
                        *score += terms[at].value(|feature| features[feature].get(row))
                    });
                }
            }
        };
        let store = || ColumnStore::new(block_len.min(rows), &self.bins, self.used.clone());
        if parallel {
            blocks.into_par_iter().zip(scores).for_each_init(store, add);
        } else {
            let mut store = store();
            blocks.into_iter().zip(scores).for_each(|block| add(&mut store, block));
        }
    }

    /// Whether this term can be routed on [`Compiled::bins`].
    pub fn routes(&self, term: usize) -> bool {
        self.trees[term].is_some()
    }
}

/// Adds one term to one output's scores, for a table that is binned already. With `on_bins`, the term is a tree
/// whose thresholds are edges of those bins.
pub fn add_term(columns: &BinColumns, term: &Term, on_bins: bool, scores: &mut [f64]) {
    let Some(tree) = term.as_tree().filter(|_| on_bins) else {
        return scores
            .iter_mut()
            .zip(term.values(columns.sources(), columns.rows()))
            .for_each(|(score, value)| *score += value);
    };
    let (route, values) = (Route::new(tree, columns.bins()), tree.leaf_values());
    columns.with_columns(&route.features, |bins| {
        spans(columns.rows()).into_par_iter().zip(scores.par_chunks_mut(span_len(columns.rows()))).for_each(
            |(span, scores)| {
                let mut leaves = [0; 2048];
                for (block, scores) in pieces(span, leaves.len()).zip(scores.chunks_mut(leaves.len())) {
                    route.leaves(bins, block.start, &mut leaves[..block.len()]);
                    add_leaf_values(&values, &leaves, scores);
                }
            },
        );
    });
}
