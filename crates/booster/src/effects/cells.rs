//! Where the rows of a table lie in a model's tables.

use lossmith_base::Result;
use lossmith_data::{Aligned, Weighted};
use ndarray::Array2;

use super::additive::{Additive, Grid};
use super::band::positions;
use crate::model::Model;

/// The rows that have weight.
pub(super) struct Sample<'a> {
    features: Vec<Aligned<'a>>,
    /// Each row's weight, times its exposure if the model has one.
    pub weights: Vec<f64>,
}

impl<'a> Sample<'a> {
    pub fn new(model: &Model, source: &'a Weighted<'a>) -> Result<Self> {
        let data = source.data();
        let exposure = model.exposure(data.features()).map_err(|error| source.renumber(error))?;
        let mut weights = exposure.unwrap_or_else(|| vec![1.0; data.rows()]);
        if let Some(given) = data.weights() {
            weights.iter_mut().zip(given.numbers().iter()).for_each(|(weight, given)| *weight *= given);
        }
        Ok(Self { features: model.schema().align(data.features())?, weights })
    }

    pub fn values(&self, feature: usize) -> Vec<f64> {
        let mut values = vec![0.0; self.weights.len()];
        self.features[feature].read(0..values.len(), &mut values);
        values
    }

    pub fn cells(&self, additive: &Additive) -> Cells {
        let of_feature = |(feature, bands): (usize, &Vec<_>)| {
            if bands.is_empty() { Vec::new() } else { positions(bands, &self.values(feature)) }
        };
        Cells(additive.bands.iter().enumerate().map(of_feature).collect())
    }
}

/// For each feature that has bands, each row's band.
pub(super) struct Cells(pub Vec<Vec<u32>>);

impl Cells {
    /// Each row's cell of a grid.
    fn of(&self, grid: &Grid) -> impl Iterator<Item = [usize; 2]> {
        let columns = grid.features.get(1).map(|&feature| &self.0[feature]);
        let rows = self.0[grid.features[0]].iter().enumerate();
        rows.map(move |(row, &band)| [band as usize, columns.map_or(0, |columns| columns[row] as usize)])
    }

    /// The sum in each cell of a number for each row.
    pub fn sums(&self, grid: &Grid, of_rows: impl IntoIterator<Item = f64>) -> Array2<f64> {
        let mut sums = Array2::zeros(grid.effects.dim());
        self.of(grid).zip(of_rows).for_each(|(cell, value)| sums[cell] += value);
        sums
    }

    /// The same for each band of each feature.
    pub fn band_sums(&self, additive: &Additive, of_rows: &[f64]) -> Vec<Vec<f64>> {
        let of_feature = |(bands, positions): (&Vec<_>, &Vec<u32>)| {
            let mut sums = vec![0.0; bands.len()];
            positions.iter().zip(of_rows).for_each(|(&band, value)| sums[band as usize] += value);
            sums
        };
        additive.bands.iter().zip(&self.0).map(of_feature).collect()
    }

    /// Adds `factor` times each row's effect in a grid to its score.
    pub fn add(&self, grid: &Grid, factor: f64, scores: &mut [f64]) {
        self.of(grid).zip(scores).for_each(|(cell, score)| *score += factor * grid.effects[cell]);
    }
}
