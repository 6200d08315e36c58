//! What a fit hands on: a model, its history, and its scores of rows that it did not see.

use std::sync::Arc;

use lossmith_base::Result;
use lossmith_model::Stored;
use lossmith_objective::Constants;
use ndarray::Array2;

use super::{Monitor, Problem, Validation, add_terms};
use crate::batch::bounded;
use crate::history::History;
use crate::metric::{Metric, Scorer};
use crate::prepared::Prepared;

pub(crate) struct Trained {
    pub model: Stored,
    /// It has no curves yet, unless the model is that of a single run.
    pub history: History,
    /// One for each fold. No row is in two.
    pub held_out: Vec<HeldOut>,
}

/// Some training rows, as scored by trees that did not see them.
#[derive(Clone)]
pub(crate) struct HeldOut {
    pub rows: Arc<[u32]>,
    /// Flat, and within the bounds.
    pub scores: Vec<f64>,
    /// The same, but as near the labels as the final model's are on new rows. That model has learned from more.
    pub corrected: Vec<f64>,
    pub constants: Constants,
}

impl HeldOut {
    pub fn new(rows: Arc<[u32]>, scores: Vec<f64>, constants: Constants) -> Self {
        Self { rows, corrected: scores.clone(), scores, constants }
    }

    /// Moves a `share` of the way to the `fitted` flat scores of a table of so many `rows`, which are those of a model
    /// that has learned from all of them.
    pub fn correct(&mut self, fitted: &[f64], rows: usize, share: f64) {
        let fitted =
            fitted.chunks(rows.max(1)).flat_map(|own| self.rows.iter().map(|&row| own[row as usize]));
        self.corrected.iter_mut().zip(fitted).for_each(|(score, fitted)| *score += share * (fitted - *score));
    }
}

impl Trained {
    pub fn new(model: Stored, history: History) -> Self {
        Self { model, history, held_out: Vec::new() }
    }

    /// Scores the training table and the validation sets after each of the model's rounds.
    pub fn draw_curves(&mut self, problem: &Problem) -> Result<()> {
        let (model, head, outputs) = (&self.model, problem.inherited.as_ref(), problem.objective.outputs());
        let columns = &problem.matrix.expect("only a fit of trees is put together from several runs").columns;
        let mut training = Validation::binned(problem, problem.data, columns, &model.base_scores, head)?;
        let mut scorer = Scorer::new(problem.objective, &problem.link, problem.data, &[Metric::Loss])?;
        let tables =
            (0..problem.validation.len()).map(|at| Validation::given(problem, at, &model.base_scores, head));
        let mut monitor = Monitor::new(
            problem,
            tables.collect::<Result<_>>()?,
            &problem.spec.metrics,
            self.history.clone(),
        )?;
        for trees in model.terms.chunks(outputs).skip(self.history.first_round) {
            monitor.tables.iter_mut().chain([&mut training]).for_each(|table| table.add_trees(trees));
            let (loss, _) = scorer.score(model, &bounded(&model.bounds, &training.scores))?;
            monitor.record(model, loss[0])?;
        }
        self.history = monitor.history;
        let (history, judge) = (&mut self.history, problem.spec.judge()[0].to_string());
        let is_judged = history.settings.is_some() || history.best_iteration.is_some();
        if let Some(watched) =
            history.curves[1..].iter().rfind(|curve| curve.metric == judge).filter(|_| is_judged)
        {
            (history.best_iteration, history.best_score) =
                ((model.terms.len() / outputs).checked_sub(1), watched.values.last().copied());
        }
        Ok(())
    }

    /// Gives an automatic fit the held-out score of the model as it now is.
    pub fn score_held_out(&mut self, problem: &Problem) -> Result<()> {
        let Some(settings) = &mut self.history.settings else { return Ok(()) };
        let score = |table: &Prepared, model: &Stored, scores: &[f64]| -> Result<f64> {
            let mut scorer = Scorer::new(problem.objective, &problem.link, table, problem.spec.judge())?;
            Ok(scorer.score(model, scores)?.0[0])
        };
        if let Some(at) = problem.judging_set()? {
            let scores = problem.scores_of(&self.model, Some(at))?;
            settings.held_out_score = score(problem.validation[at].0, &self.model, &scores)?;
            return Ok(());
        }
        let (mut model, mut sum, mut weight) = (Stored { terms: Vec::new(), ..self.model.clone() }, 0.0, 0.0);
        for fold in &self.held_out {
            let table = problem.data.select(Some(fold.rows.clone()))?;
            model.learned.clone_from(&fold.constants.learned);
            sum += table.shard.total_weight * score(&table, &model, &fold.scores)?;
            weight += table.shard.total_weight;
        }
        settings.held_out_score = sum / weight;
        Ok(())
    }

    /// Each row's held-out predictions, as the caller numbers rows.
    pub fn out_of_fold(&self, problem: &Problem) -> Result<Array2<f64>> {
        let mut all = Array2::from_elem((problem.spec.data.rows(), problem.link.names().len()), f64::NAN);
        for HeldOut { rows, scores, constants, .. } in &self.held_out {
            let table = problem.data.select(Some(rows.clone()))?;
            let predictions = table.predict_part(problem.data, &problem.link, scores, constants);
            for (mut column, predictions) in all.columns_mut().into_iter().zip(predictions.chunks(rows.len()))
            {
                rows.iter()
                    .zip(predictions)
                    .for_each(|(&row, &value)| column[table.source.given_row(row as usize)] = value);
            }
        }
        Ok(all)
    }
}

impl Problem<'_> {
    /// A model's flat scores within its bounds: in one of the validation sets, or else in the training table.
    pub fn scores_of(&self, model: &Stored, validation: Option<usize>) -> Result<Vec<f64>> {
        let (data, features): (&Prepared, _) = validation.map_or((self.data, self.features), |at| {
            (self.validation[at].0, self.validation[at].1.sources())
        });
        let mut scores = data.starting_scores(&model.base_scores)?;
        add_terms(model, &model.terms, features, &mut scores, data.shard.rows);
        model.clamp(&mut scores);
        Ok(scores)
    }
}
