//! Keeps a few rows of huge curvature from using up the range of a histogram's integers.
//!
//! A relative error on a label near 0, or a huge weight, can outweigh all other rows by more than 32 bits resolve. For
//! the search of splits such a row's curvature is capped, and its gradient scaled so that its own gain stays the same.

use lossmith_base::Result;

use crate::{Slopes, tuning};

pub(crate) struct Tempered {
    gradient: Vec<f32>,
    curvature: Vec<f32>,
    gradient_magnitude: f64,
    curvature_magnitude: f64,
}

impl Tempered {
    /// `None` where there is no need.
    pub fn new(slopes: &Slopes) -> Result<Option<Self>> {
        let cap =
            slopes.regularisation.in_rows.map_or(f64::INFINITY, |rows| tuning::HEAVIEST_ROW * rows.heavy_row);
        if slopes.curvature_magnitude <= cap * slopes.shard.total_rows as f64 {
            return Ok(None);
        }
        let (mut gradient, mut curvature) = (slopes.gradient.to_vec(), slopes.curvature.to_vec());
        let (mut gradient_magnitude, mut curvature_magnitude) = (0.0, 0.0);
        for (row, (gradient, curvature)) in gradient.iter_mut().zip(&mut curvature).enumerate() {
            let weight = slopes.table_weights.map_or(1.0, |weights| weights[row]);
            let share = (cap / (weight * f64::from(*curvature))).min(1.0);
            (*gradient, *curvature) =
                (*gradient * share.sqrt() as f32, (f64::from(*curvature) * share) as f32);
            gradient_magnitude += weight * f64::from(gradient.abs());
            curvature_magnitude += weight * f64::from(*curvature);
        }
        let mut both = [gradient_magnitude, curvature_magnitude];
        slopes.shard.cluster.sum(&mut both)?;
        let [gradient_magnitude, curvature_magnitude] = both;
        Ok(Some(Self { gradient, curvature, gradient_magnitude, curvature_magnitude }))
    }

    pub fn slopes<'a>(&'a self, of: &Slopes<'a>) -> Slopes<'a> {
        Slopes {
            gradient: &self.gradient,
            curvature: &self.curvature,
            gradient_magnitude: self.gradient_magnitude,
            curvature_magnitude: self.curvature_magnitude,
            ..*of
        }
    }
}
