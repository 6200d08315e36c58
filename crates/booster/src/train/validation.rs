//! A table that a fit does not learn from, with its scores so far.

use lossmith_base::{Error, Result};
use lossmith_data::Aligned;
use lossmith_data::bins::BinColumns;
use lossmith_model::{Compiled, Stored, Term, add_round, add_term};

use super::Problem;
use super::problem::Head;
use crate::prepared::Prepared;
use crate::step::Direction;

#[derive(Clone)]
pub(crate) struct Validation<'a> {
    pub name: &'a str,
    pub data: &'a Prepared<'a>,
    /// Flat sums of the terms, before the bounds are applied.
    pub scores: Vec<f64>,
    features: Vec<Aligned<'a>>,
    /// `None` for rows of the training table, which the learner routes along with its own.
    columns: Option<&'a BinColumns<'a>>,
}

impl<'a> Validation<'a> {
    /// One of the problem's validation sets, for a fit that starts with these `base_scores` and after `head`.
    pub fn given(
        problem: &'a Problem<'a>,
        at: usize,
        base_scores: &[f64],
        head: Option<&Head>,
    ) -> Result<Self> {
        let (data, columns) = &problem.validation[at];
        Self::binned(problem, data, columns, base_scores, head)
    }

    /// The same for any table that has the training table's bins.
    pub fn binned(
        problem: &'a Problem<'a>,
        data: &'a Prepared<'a>,
        columns: &'a BinColumns<'a>,
        base_scores: &[f64],
        head: Option<&Head>,
    ) -> Result<Self> {
        let name = &data.source.name;
        if data.features().has_offset() != problem.blank.uses_offset {
            return Err(Error::UnmatchedOffset { table: name.clone() });
        }
        let scores = data.starting_scores(base_scores)?;
        let mut table =
            Self { name, data, scores, features: columns.sources().to_vec(), columns: Some(columns) };
        table.add_terms(&problem.blank, head.map_or(&[], |head| &head.terms));
        Ok(table)
    }

    /// The same for some rows of the training table.
    pub fn held_out(
        problem: &'a Problem<'a>,
        data: &'a Prepared<'a>,
        base_scores: &[f64],
        head: Option<&Head>,
    ) -> Result<Self> {
        let scores = match head {
            Some(head) => data.pick(head.scores[..].into()).into_owned(),
            None => data.starting_scores(base_scores)?,
        };
        Ok(Self {
            name: super::HOLDOUT,
            data,
            scores,
            features: data.pick_features(problem.features),
            columns: None,
        })
    }

    /// Starts from other base scores, unless the fit follows a `head`, which has its own.
    pub fn restart(&mut self, base_scores: &[f64], head: Option<&Head>) -> Result<()> {
        if head.is_none() {
            self.scores = self.data.starting_scores(base_scores)?;
        }
        Ok(())
    }

    /// Adds any whole rounds of a `model`.
    pub fn add_terms(&mut self, model: &Stored, terms: &[Term]) {
        add_terms(model, terms, &self.features, &mut self.scores, self.data.shard.rows);
    }

    /// Adds a round of trees that split on the training table's bins. The table must be binned.
    pub fn add_trees(&mut self, trees: &[Term]) {
        let columns = self.columns.expect("the table has bins of its own");
        add_round(columns, trees, true, &mut self.scores);
    }

    /// Adds the round that the fit has just made.
    pub fn add_round(&mut self, terms: &[Term], directions: &[Direction]) {
        if self.columns.is_some() && directions.iter().all(Direction::has_leaves) {
            return self.add_trees(terms);
        }
        let rows = self.data.shard.rows;
        for ((scores, term), direction) in self.scores.chunks_mut(rows.max(1)).zip(terms).zip(directions) {
            match (self.columns, &self.data.chosen) {
                (Some(columns), _) => add_term(columns, term, direction.has_leaves(), scores),
                (None, Some(rows)) if direction.has_leaves() => direction.add_to_held_out(rows, scores),
                _ => scores
                    .iter_mut()
                    .zip(term.values(&self.features, rows))
                    .for_each(|(score, value)| *score += value),
            }
        }
    }
}

/// Adds whole rounds of terms on the features of a `model` to the flat scores of so many rows.
pub(crate) fn add_terms(
    model: &Stored,
    terms: &[Term],
    features: &[Aligned],
    scores: &mut [f64],
    rows: usize,
) {
    if !terms.is_empty() && rows > 0 {
        Compiled::new(terms, &model.schema).add(
            terms,
            0..terms.len(),
            features,
            scores,
            scores.len() / rows,
            true,
        );
    }
}
