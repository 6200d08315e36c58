//! Prediction intervals, from a model's calibration.

use lossmith_base::{Error, Result};
use lossmith_data::{Aligned, Features};
use ndarray::Array2;

use crate::calibration::{LEVELS_A_SIDE, LOG_ODDS_STEP};
use crate::{Calibration, Compiled, Model, Predictor};

/// The calibrated distribution of each of some rows' labels.
#[derive(Debug)]
pub struct Distributions<'c> {
    calibration: &'c Calibration,
    centres: Vec<f64>,
    scales: Vec<f64>,
}

impl Calibration {
    /// Each row's centre, from the flat predictions of so many rows.
    pub fn centres(shares: &[(usize, f64)], predictions: &[f64], rows: usize) -> Vec<f64> {
        (0..rows)
            .map(|row| shares.iter().map(|&(at, share)| share * predictions[at * rows + row]).sum())
            .collect()
    }

    /// The distributions of so many rows, which have these flat predictions. `trees` are this calibration's.
    pub fn distributions(
        &self,
        trees: &Compiled,
        features: &[Aligned],
        predictions: &[f64],
        rows: usize,
    ) -> Distributions<'_> {
        let (centres, mut scales) = (Self::centres(&self.centre, predictions, rows), vec![0.0; rows]);
        trees.add(&self.trees, 0..self.trees.len(), features, &mut scales, 1, false);
        for (scale, &centre) in scales.iter_mut().zip(&centres) {
            *scale = libm::exp(*scale) * Self::interpolate(&self.knots, centre, |knot| knot.scale);
        }
        Distributions { calibration: self, centres, scales }
    }
}

impl Distributions<'_> {
    /// Each row's quantile at this probability.
    pub fn quantiles(&self, probability: f64) -> impl Iterator<Item = f64> {
        let Calibration { knots, never_negative, ties, .. } = self.calibration;
        let last = (2 * LEVELS_A_SIDE) as f64;
        let place =
            (libm::log(probability / (1.0 - probability)) / LOG_ODDS_STEP + last / 2.0).clamp(0.0, last);
        let below = place.floor().min(last - 1.0);
        let (at, share) = (below as usize, place - below);
        self.centres.iter().zip(&self.scales).map(move |(&centre, scale)| {
            let quantiles =
                &knots[knots.partition_point(|knot| knot.up_to < centre).min(knots.len() - 1)].quantiles;
            let error = quantiles[at] + share * (quantiles[at + 1] - quantiles[at]);
            let quantile =
                centre + Calibration::interpolate(knots, centre, |knot| knot.shift) + scale * error;
            ties.snap(if *never_negative { quantile.max(0.0) } else { quantile }, probability)
        })
    }

    /// Each row's interval that holds its label with this probability, and misses as often on either side.
    pub fn intervals(&self, level: f64) -> Result<impl Iterator<Item = [f64; 2]>> {
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::parameter("level", format!("must be between 0 and 1, not {level}")));
        }
        let (rows, tail) = (self.calibration.rows, (1.0 - level) / 2.0);
        let least = (1.0 / (rows as f64 + 1.0)).max(Calibration::levels().next().unwrap_or_default());
        if tail < least * (1.0 - 1e-9) {
            let most = ((1.0 - 2.0 * least) * 1e4).floor() / 1e4;
            let problem =
                format!("can be at most {most}, since the intervals are calibrated on {rows} held-out rows");
            return Err(Error::parameter("level", problem));
        }
        Ok(self.quantiles(tail).zip(self.quantiles(1.0 - tail)).map(<[f64; 2]>::from))
    }
}

impl Model {
    /// For each row, the low and the high end of an interval that holds its label with the probability `level`.
    pub fn predict_interval<'f>(&self, features: impl Into<Features<'f>>, level: f64) -> Result<Array2<f64>> {
        self.predictor().interval(&features.into(), level)
    }
}

impl<'m> Predictor<'m> {
    /// As [`Model::predict_interval`].
    pub fn interval(&self, features: &Features, level: f64) -> Result<Array2<f64>> {
        Ok(self.distributions(features)?.intervals(level)?.collect::<Vec<_>>().into())
    }

    /// The calibrated distribution of each row's label.
    pub fn distributions(&self, features: &Features) -> Result<Distributions<'m>> {
        let (model, stored) = (self.model, self.model.stored());
        let calibration = stored.calibration.as_ref().ok_or_else(|| {
            Error::Data(match stored.classes.is_some() || stored.labels > 1 {
                true => "intervals are for a regression on one label".into(),
                false => {
                    "the model has no intervals. They come from held-out rows of a regression: fit with \
                          `n_estimators` left out, or with `validation_fraction` or a validation set. After \
                          `init_model` only a validation set will do. Censored labels give none, \
                          and nor does a loss that ranks rows or a model whose steps were merged into bands"
                        .into()
                }
            })
        })?;
        if self.rounds < model.rounds() {
            return Err(Error::parameter("rounds", "intervals are calibrated for the whole model"));
        }
        let predictions: Vec<f64> = self.predict(features)?.t().iter().copied().collect();
        let trees = model.compiled_scale.get_or_init(|| Compiled::new(&calibration.trees, model.schema()));
        Ok(calibration.distributions(trees, &model.schema().align(features)?, &predictions, features.rows()))
    }
}
