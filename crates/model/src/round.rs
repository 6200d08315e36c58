//! Adds one term, or one round, to the scores of a table.

use lossmith_base::threads::{BLOCK, by_span, pieces, spans};
use lossmith_data::Aligned;
use lossmith_data::bins::BinColumns;
use rayon::prelude::*;

use crate::route::{Route, add_leaf_values};
use crate::{Term, Tree};

impl Term {
    /// The term's value in every row.
    pub fn values(&self, features: &[Aligned], rows: usize) -> Vec<f64> {
        let mut values = vec![0.0; rows];
        let blocks = values.par_chunks_mut(BLOCK).enumerate();
        blocks.for_each(|(block, out)| self.block_values(features, block * BLOCK, out));
        values
    }

    /// Writes the term's values in at most a [`BLOCK`] of rows from `first` on.
    pub(crate) fn block_values(&self, features: &[Aligned], first: usize, out: &mut [f64]) {
        let Self::Linear(linear) = self else {
            let rows = out.iter_mut().zip(first..);
            return rows.for_each(|(out, row)| *out = self.value(|feature| features[feature].get(row)));
        };
        out.fill(linear.intercept);
        let values = &mut [0.0; BLOCK][..out.len()];
        for (effect, feature) in linear.effects.iter().zip(features) {
            feature.read(first..first + out.len(), values);
            out.iter_mut().zip(&*values).for_each(|(out, &value)| *out += effect.of(value));
        }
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
