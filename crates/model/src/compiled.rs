//! Batch prediction. Rows are binned by the model's own thresholds, then routed as they are in training.

use std::ops::Range;

use lossmith_base::threads::{BLOCK, by_piece, by_span, pieces, spans};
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
    /// One for each run of trees with the same splits.
    routes: Vec<Route>,
    /// For each term that is a tree, its position among `routes` and its leaf values.
    trees: Vec<Option<(usize, Vec<f64>)>>,
}

impl Compiled {
    /// Compiles those of the terms that are trees.
    pub fn new(terms: &[Term], schema: &Schema) -> Self {
        let mut thresholds: Vec<Vec<f64>> = vec![Vec::new(); schema.features.len()];
        let distinct = terms.chunk_by(Term::has_splits_of).filter_map(|run| run[0].as_tree());
        for branch in distinct.flat_map(Tree::branches) {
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
        let (mut routes, mut trees) = (Vec::new(), Vec::with_capacity(terms.len()));
        for run in terms.chunk_by(Term::has_splits_of) {
            let route = run[0].as_tree().filter(|_| fits).map(|tree| {
                routes.push(Route::new(tree, &bins));
                routes.len() - 1
            });
            trees.extend(run.iter().map(|term| Some((route?, term.as_tree()?.leaf_values()))));
        }
        let mut used: Vec<usize> = routes.iter().flat_map(|route| route.features.iter().copied()).collect();
        used.sort_unstable();
        used.dedup();
        Self { bins, used, routes, trees }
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
            let (mut leaves, mut columns, mut routed) = (vec![0; block.len()], Vec::new(), None);
            for at in range.clone() {
                let scores = &mut *scores[at % outputs];
                if let Some((route, values)) = &self.trees[at] {
                    if routed.replace(route) != Some(route) {
                        let route = &self.routes[*route];
                        columns.clear();
                        columns
                            .extend(route.features.iter().map(|&feature| store.column(&self.bins, feature)));
                        route.leaves(&columns, 0, &mut leaves);
                    }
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

impl Term {
    /// The term's value in every row.
    pub fn values(&self, features: &[Aligned], rows: usize) -> Vec<f64> {
        (0..rows)
            .into_par_iter()
            .with_min_len(BLOCK)
            .map(|row| self.value(|feature| features[feature].get(row)))
            .collect()
    }
}

/// Adds one term to one output's scores, for a table that is binned already. With `on_bins`, the term is a tree
/// whose thresholds are edges of those bins.
pub fn add_term(columns: &BinColumns, term: &Term, on_bins: bool, scores: &mut [f64]) {
    add_round(columns, std::slice::from_ref(term), on_bins, scores);
}

/// The same for one term of each output, and flat `scores`. Trees with the same splits are routed once.
pub fn add_round(columns: &BinColumns, terms: &[Term], on_bins: bool, mut scores: &mut [f64]) {
    let rows = columns.rows();
    for run in terms.chunk_by(|a, b| on_bins && a.has_splits_of(b)) {
        let scores = scores.split_off_mut(..run.len() * rows).expect("each term has its scores");
        let Some(tree) = run[0].as_tree().filter(|_| on_bins) else {
            let values = run[0].values(columns.sources(), rows);
            scores.iter_mut().zip(values).for_each(|(score, value)| *score += value);
            continue;
        };
        let route = Route::new(tree, columns.bins());
        let values: Vec<_> = run.iter().filter_map(Term::as_tree).map(Tree::leaf_values).collect();
        columns.with_columns(&route.features, |bins| {
            spans(rows).into_par_iter().zip(by_span(scores, rows)).for_each(|(span, mut scores)| {
                let mut leaves = [0; 2048];
                for block in pieces(span.clone(), leaves.len()) {
                    route.leaves(bins, block.start, &mut leaves[..block.len()]);
                    for (values, scores) in values.iter().zip(&mut scores) {
                        add_leaf_values(
                            values,
                            &leaves,
                            &mut scores[block.start - span.start..][..block.len()],
                        );
                    }
                }
            });
        });
    }
}
