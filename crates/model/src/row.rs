//! Prediction of one row at a time, which needs neither tables nor threads.

use lossmith_base::{Error, Result};
use lossmith_losses::LinkScratch;

use crate::Model;
use crate::flat::Flat;

impl Model {
    /// Prediction of one row at a time.
    pub fn row_predictor(&self) -> RowPredictor<'_> {
        let (scores, predictions) = (vec![0.0; self.outputs()], vec![0.0; self.link.names().len()]);
        let inputs = self.flat().scratch();
        RowPredictor {
            model: self,
            flat: self.flat(),
            link: (!self.link.is_identity()).then(|| self.link.scratch()),
            inputs,
            scores,
            predictions,
        }
    }

    /// The loss's columns that prediction needs, in the order in which [`RowPredictor`] takes them. A comparison
    /// with a level, such as `sex == "Female"`, counts as a column of 1 or 0.
    pub fn prediction_columns(&self) -> impl Iterator<Item = &str> {
        self.link.columns().iter().map(|&at| self.program.columns[at].as_str())
    }

    pub(crate) fn flat(&self) -> &Flat {
        self.flat.get_or_init(|| Flat::new(self))
    }

    pub(crate) fn require_offset(&self, given: bool) -> Result<()> {
        if given || !self.uses_offset() {
            return Ok(());
        }
        Err(Error::MissingOffset)
    }
}

/// Predicts one row at a time, on the calling thread and without allocating.
///
/// A row has one number for each feature, in the order of [`Model::schema`]. A category is its level's position in
/// [`FeatureInfo::levels`](crate::FeatureInfo::levels), and NaN is missing.
#[derive(Debug)]
pub struct RowPredictor<'m> {
    model: &'m Model,
    flat: &'m Flat,
    /// `None` where predictions are the raw scores.
    link: Option<LinkScratch>,
    inputs: Vec<u64>,
    scores: Vec<f64>,
    predictions: Vec<f64>,
}

impl RowPredictor<'_> {
    /// The predictions of a model that needs neither an offset nor columns.
    pub fn predict(&mut self, row: &[f64]) -> Result<&[f64]> {
        self.predict_with(row, &[], &[])
    }

    /// The predictions, given the offset (empty, a single one, or one for each output) and [`Model::prediction_columns`].
    pub fn predict_with(&mut self, row: &[f64], offset: &[f64], columns: &[f64]) -> Result<&[f64]> {
        let model = self.model;
        if model.link.reads_groups() {
            return Err(Error::Data(
                "the loss's `predict` reads the other rows of a group, so it cannot predict one row at a time. Predict \
                 a table of whole groups, or pass the `raw` scores of a group's rows to the model's link"
                    .into(),
            ));
        }
        if columns.len() != model.link.columns().len() {
            let names = model.prediction_columns().collect::<Vec<_>>().join(", ");
            return Err(Error::Length {
                expected: model.link.columns().len(),
                found: columns.len(),
                message: format!("prediction needs the columns [{names}], but {} were given", columns.len()),
            });
        }
        self.raw(row, offset)?;
        match &mut self.link {
            Some(link) => {
                model.link.apply_one(link, &self.scores, columns, &model.constants, &mut self.predictions)
            }
            None => self.predictions.copy_from_slice(&self.scores),
        }
        if self.predictions.iter().any(|value| value.is_nan()) {
            return Err(Error::NotFinite(format!(
                "the prediction is NaN, with offset {offset:?} and columns {columns:?}"
            )));
        }
        Ok(&self.predictions)
    }

    /// The raw scores, given the offset (empty, a single one, or one for each output).
    pub fn raw(&mut self, row: &[f64], offset: &[f64]) -> Result<&[f64]> {
        let (model, features) = (self.model, self.model.schema().features.len());
        model.require_offset(!offset.is_empty())?;
        if row.len() != features || ![0, 1, model.outputs()].contains(&offset.len()) {
            let (values, offsets, outputs) = (row.len(), offset.len(), model.outputs());
            let message = format!(
                "the row has {values} features and {offsets} offsets, but the model has {features} features and {outputs} outputs"
            );
            let (expected, found) = if values == features { (outputs, offsets) } else { (features, values) };
            return Err(Error::Length { expected, found, message });
        }
        let single = model.stored.offset_outputs;
        if !offset.is_empty() {
            single.check(offset.len(), model.outputs())?;
        }
        for (output, (score, base)) in self.scores.iter_mut().zip(model.base_scores()).enumerate() {
            let own = if offset.len() == 1 {
                offset.first().filter(|_| single.includes(output))
            } else {
                offset.get(output)
            };
            *score = own.unwrap_or(&0.0) + base;
        }
        self.flat.add(model.terms(), row, &mut self.inputs, &mut self.scores);
        model.stored.clamp(&mut self.scores);
        Ok(&self.scores)
    }
}
