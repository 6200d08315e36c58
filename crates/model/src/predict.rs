//! Prediction: of a table, and of a table after each round.

use std::borrow::Cow;

use lossmith_base::threads::{Interrupt, thread_count, with_threads};
use lossmith_base::{Error, Result};
use lossmith_data::bins::BinColumns;
use lossmith_data::{FeatureKind, Features, UnseenLevels, loss_column, offset_scores};
use ndarray::{Array1, Array2, Axis};

use crate::{Compiled, Model, Term, add_round};

/// Below this many rows, walking the trees on raw values is faster than binning.
const FEW_ROWS: usize = 32;
/// Rows times terms below which starting a thread costs more than it saves.
const WORK_PER_THREAD: usize = 100_000;

impl Model {
    /// One prediction for each row. For a loss that predicts several quantities, use [`Model::predictor`].
    pub fn predict<'f>(&self, features: impl Into<Features<'f>>) -> Result<Array1<f64>> {
        single(self.predictor().predict(&features.into())?)
    }

    /// One raw score for each row, offset included.
    pub fn predict_raw<'f>(&self, features: impl Into<Features<'f>>) -> Result<Array1<f64>> {
        single(self.predictor().raw(&features.into())?)
    }

    /// Prediction with options, and with any number of columns.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { model: self, rounds: self.rounds(), n_jobs: 0 }
    }

    /// The features in which many of a table's rows have a level that training never saw, and so count as missing.
    pub fn unseen_levels(&self, features: &Features) -> Result<Vec<UnseenLevels>> {
        self.schema().unseen_levels(features)
    }

    /// For each way in which `predict` groups rows, a number for each of a table's groups. Equal groups have equal
    /// numbers in any table, which shows whether the parts of a larger one can be predicted apart.
    pub fn group_keys(&self, features: &Features) -> Result<Vec<Vec<f64>>> {
        features.check()?;
        let columns = self.link_columns(features, true)?;
        Ok(self.link.group_keys(features.rows(), &columns.iter().map(|column| &**column).collect::<Vec<_>>()))
    }

    /// Whether a row of an array has one number for each feature, each of which is that feature's value as it stands.
    pub fn takes_as_is(&self, row: &[f64]) -> bool {
        let features = &self.schema().features;
        let is_converted =
            |&at: &usize| matches!(features[at].kind, FeatureKind::Category | FeatureKind::Time);
        let converted = self.converted.get_or_init(|| (0..features.len()).filter(is_converted).collect());
        row.len() == features.len() && converted.iter().all(|&at| features[at].takes_as_is(row[at]))
    }

    /// The first call compiles the trees, on the current thread pool if `parallel`.
    fn compiled(&self, parallel: bool) -> &Compiled {
        // A thread that waits for the pool may take up another prediction, so it must not hold the cell meanwhile.
        self.compiled.get().unwrap_or_else(|| {
            let compiled = Compiled::on_threads(self.terms(), self.schema(), parallel);
            self.compiled.get_or_init(|| compiled)
        })
    }

    /// Flat scores before the first round.
    pub fn starting_scores(&self, features: &Features) -> Result<Vec<f64>> {
        let offset = offset_scores(features, self.outputs(), self.stored.offset_outputs)?;
        self.require_offset(offset.is_some())?;
        let mut scores = offset.unwrap_or_else(|| vec![0.0; features.rows() * self.outputs()]);
        for (scores, base) in scores.chunks_mut(features.rows().max(1)).zip(self.base_scores()) {
            scores.iter_mut().for_each(|score| *score += base);
        }
        Ok(scores)
    }

    fn link_columns<'f>(&self, features: &'f Features, hashed: bool) -> Result<Vec<Cow<'f, [f64]>>> {
        self.link.columns().iter().map(|&at| loss_column(features, &self.program, at, hashed)).collect()
    }

    /// Predictions from flat scores. One that is NaN is an error, not a result.
    fn apply_link(&self, scores: Vec<f64>, columns: &[Cow<[f64]>]) -> Result<Array2<f64>> {
        let rows = scores.len() / self.outputs();
        let columns: Vec<&[f64]> = columns.iter().map(|column| &**column).collect();
        let flat = if self.link.is_identity() {
            scores
        } else {
            self.link.apply(&scores, &columns, &self.constants)
        };
        if let Some(row) = flat.iter().position(|value| value.is_nan()).map(|at| at % rows) {
            let values = self
                .prediction_columns()
                .zip(&columns)
                .map(|(name, column)| format!(", where `{name}` is {}", column[row]));
            return Err(Error::Row {
                table: "data".into(),
                row,
                problem: format!("its prediction is NaN{}", values.collect::<String>()),
            });
        }
        Ok(by_rows(flat, self.link.names().len()))
    }
}

fn single(table: Array2<f64>) -> Result<Array1<f64>> {
    match table.ncols() {
        1 => Ok(table.remove_axis(Axis(1))),
        columns => Err(Error::SeveralOutputs {
            count: columns,
            message: format!("the model gives {columns} values a row; `Model::predictor` returns them all"),
        }),
    }
}

/// Output-major values as a table with one row for each row.
fn by_rows(flat: Vec<f64>, columns: usize) -> Array2<f64> {
    Array2::from_shape_vec((columns, flat.len() / columns), flat)
        .expect("each column has every row")
        .reversed_axes()
}

/// Predicts tables. Results have one row for each row, and one column for each output or predicted quantity.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'m> {
    pub(crate) model: &'m Model,
    pub(crate) rounds: usize,
    pub(crate) n_jobs: i32,
}

impl<'m> Predictor<'m> {
    /// Uses only the first `rounds` rounds, or all if there are fewer.
    #[must_use]
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds: rounds.min(self.model.rounds()), ..self }
    }

    /// Uses at most this many threads, counted as in training: -1 is one for each core.
    #[must_use]
    pub fn n_jobs(self, n_jobs: i32) -> Self {
        Self { n_jobs, ..self }
    }

    /// The model.
    pub fn model(&self) -> &'m Model {
        self.model
    }

    /// The terms of the rounds in use.
    pub fn terms(&self) -> &'m [Term] {
        &self.model.terms()[..self.rounds * self.model.outputs()]
    }

    /// The raw scores, offset included.
    pub fn raw(&self, features: &Features) -> Result<Array2<f64>> {
        Ok(by_rows(self.flat_scores(features)?, self.model.outputs()))
    }

    /// What the loss's `predict` names.
    pub fn predict(&self, features: &Features) -> Result<Array2<f64>> {
        features.check()?;
        let columns = self.model.link_columns(features, false)?;
        self.model.apply_link(self.flat_scores(features)?, &columns)
    }

    /// The raw scores or the predictions after each round in turn.
    pub fn stages<'f>(&self, features: &'f Features, raw: bool) -> Result<Stages<'m, 'f>> {
        let model = self.model;
        let sources = model.schema().align(features)?;
        let link_columns = if raw { None } else { Some(model.link_columns(features, false)?) };
        let threads = self.threads(features.rows() * 16);
        let columns = with_threads(threads, || {
            Ok(BinColumns::new(
                features.rows(),
                model.compiled(true).bins.clone(),
                sources,
                Interrupt::default(),
            ))
        })?;
        Ok(Stages {
            model,
            rounds: 0..self.rounds,
            scores: model.starting_scores(features)?,
            columns,
            link_columns,
            threads,
        })
    }

    /// The raw scores, one output after another.
    pub fn flat_scores(&self, features: &Features) -> Result<Vec<f64>> {
        let mut scores = self.unbounded_scores(features)?;
        self.model.stored.clamp(&mut scores);
        Ok(scores)
    }

    /// Flat scores as training had them.
    pub fn unbounded_scores(&self, features: &Features) -> Result<Vec<f64>> {
        let model = self.model;
        let columns = model.schema().align(features)?;
        let mut scores = model.starting_scores(features)?;
        let terms = self.rounds * model.outputs();
        if features.rows() < FEW_ROWS {
            let mut inputs = model.flat().scratch();
            for row in 0..features.rows() {
                let mut own: Vec<f64> = scores[row..].iter().step_by(features.rows()).copied().collect();
                let values: Vec<f64> = columns.iter().map(|column| column.get(row)).collect();
                model.flat().add(&model.terms()[..terms], &values, &mut inputs, &mut own);
                scores[row..]
                    .iter_mut()
                    .step_by(features.rows())
                    .zip(own)
                    .for_each(|(score, own)| *score = own);
            }
            return Ok(scores);
        }
        let threads = self.threads(features.rows() * (terms + 4 * columns.len()));
        let mut add = || {
            model.compiled(threads > 1).add(
                model.terms(),
                0..terms,
                &columns,
                &mut scores,
                model.outputs(),
                threads > 1,
            )
        };
        if threads > 1 && !self.is_in_pool_for(threads) {
            with_threads(threads, || {
                add();
                Ok(())
            })?;
        } else {
            add();
        }
        Ok(scores)
    }

    /// Whether the caller is in a pool of so many threads, or of as many as it allows, and so needs no second one.
    fn is_in_pool_for(&self, threads: usize) -> bool {
        let size = rayon::current_thread_index().map(|_| rayon::current_num_threads());
        size.is_some_and(|size| size == threads || size == thread_count(self.n_jobs))
    }

    /// The threads for so much work, counted in rows times trees.
    pub fn threads(&self, work: usize) -> usize {
        if work < 2 * WORK_PER_THREAD { 1 } else { thread_count(self.n_jobs).min(work / WORK_PER_THREAD) }
    }
}

/// An iterator over a table's results after each round; see [`Predictor::stages`].
#[derive(Debug)]
pub struct Stages<'m, 'f> {
    model: &'m Model,
    rounds: std::ops::Range<usize>,
    scores: Vec<f64>,
    columns: BinColumns<'f>,
    link_columns: Option<Vec<Cow<'f, [f64]>>>,
    threads: usize,
}

impl Iterator for Stages<'_, '_> {
    type Item = Result<Array2<f64>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (model, first) = (self.model, self.rounds.next()? * self.model.outputs());
        let added = with_threads(self.threads, || {
            let mut round = first..first + model.outputs();
            let (terms, on_bins) =
                (&model.terms()[round.clone()], round.any(|at| model.compiled(true).routes(at)));
            add_round(&self.columns, terms, on_bins, &mut self.scores);
            Ok(())
        });
        let mut scores = self.scores.clone();
        model.stored.clamp(&mut scores);
        Some(added.and_then(|()| match &self.link_columns {
            Some(columns) => model.apply_link(scores, columns),
            None => Ok(by_rows(scores, model.outputs())),
        }))
    }
}
