//! SHAP values of a sample of rows, and their summary.

use lossmith_booster::{Error, FeatureKind, Features, Model, Result};
use maud::{Markup, html};
use ndarray::{Array3, ArrayView1, Axis, Slice};
use plotters::style::RGBColor;

use super::{MOST_OUTPUTS, part_shown};
use crate::Plot;
use crate::page::{HALF, figure};
use crate::plot::{GREY, Marks, PALETTE};
use crate::summary::{largest, quantile, sorted_finite};
use crate::text::count;

const MOST_ROWS: usize = 2000;
/// With many features and outputs, the sample shrinks to keep about this many values.
const MOST_VALUES: usize = 20_000_000;
/// The colours of a feature's low, middle and high values.
const RAMP: [RGBColor; 3] = [PALETTE[0], RGBColor(168, 96, 190), RGBColor(232, 62, 72)];

/// A sample of rows with their SHAP values.
pub(crate) struct Explained {
    /// By row, output and feature.
    shap: Array3<f64>,
    /// By feature, then row. A category's value is its level's position.
    pub values: Vec<Vec<f64>>,
    all_rows: usize,
}

impl Explained {
    pub fn new(model: &Model, features: &Features) -> Result<Self> {
        if features.rows() == 0 {
            return Err(Error::NoRows { table: None });
        }
        let width = model.outputs() * (model.schema().features.len() + 1);
        let sample = features.sample((MOST_VALUES / width).clamp(10, MOST_ROWS))?;
        let columns = model.schema().align(&sample)?;
        let values =
            columns.iter().map(|column| (0..sample.rows()).map(|row| column.get(row)).collect()).collect();
        let shap = model.predictor().shap_values(&sample)?.slice_axis_move(Axis(2), Slice::from(..-1));
        Ok(Self { shap, values, all_rows: features.rows() })
    }

    /// Each feature's mean absolute value, over all outputs.
    pub fn sizes(&self) -> Vec<f64> {
        let size = |feature| self.shap.index_axis(Axis(2), feature).abs().mean().unwrap_or(0.0);
        (0..self.values.len()).map(size).collect()
    }

    pub fn summary(&self, model: &Model) -> Markup {
        let (names, rows) = (model.output_names(), self.shap.dim().0);
        let ramp: Vec<String> = RAMP.iter().map(|RGBColor(r, g, b)| format!("rgb({r},{g},{b})")).collect();
        let plot = |output: usize, ranks| {
            self.swarm(model, if names.len() == 1 { "" } else { &names[output] }, output, ranks)
        };
        let plots: Vec<Plot> = match (names.len(), self.values.len().min(16)) {
            (1, shown) if shown > 5 => vec![plot(0, 0..shown.div_ceil(2)), plot(0, shown.div_ceil(2)..shown)],
            (outputs, shown) => {
                (0..outputs.min(MOST_OUTPUTS)).map(|output| plot(output, 0..shown.min(7))).collect()
            }
        };
        html! {
            p {
                "Each dot is a row, placed by how much the feature adds to its raw score. Its colour is the feature's value, from low"
                span.ramp style=(format!("background:linear-gradient(90deg,{})", ramp.join(","))) {}
                "to high; categories and missing values are grey."
                @if rows < self.all_rows { " Sizes are from a sample of " (count(rows)) " of the " (count(self.all_rows)) " rows." }
                (part_shown(MOST_OUTPUTS, names.len(), "outputs"))
            }
            div.halves { @for plot in &plots { (figure(plot)) } }
        }
    }

    /// One row of dots for each of the features that have these ranks in importance. The scale is that of all.
    fn swarm(&self, model: &Model, title: &str, output: usize, ranks: std::ops::Range<usize>) -> Plot {
        let stride = self.shap.dim().0.div_ceil(if model.outputs() > 2 { 250 } else { 400 });
        let of_feature = |feature| self.shap.index_axis(Axis(2), feature).index_axis_move(Axis(1), output);
        let sizes: Vec<f64> = (0..self.values.len()).map(|feature| of_feature(feature).abs().sum()).collect();
        let features = largest(&sizes, ranks.end).split_off(ranks.start);
        let drawn =
            |feature| of_feature(feature).slice_axis_move(Axis(0), Slice::new(0, None, stride as isize));
        let all = sorted_finite((0..self.values.len()).flat_map(|feature| drawn(feature).to_vec()));
        let (low, high) = (quantile(&all, 0.0), quantile(&all, 1.0));

        let mut dots = Vec::new();
        for (line, &feature) in features.iter().enumerate() {
            let is_category = model.schema().features[feature].kind == FeatureKind::Category;
            let sorted = sorted_finite(self.values[feature].iter().copied());
            let values = self.values[feature].iter().step_by(stride);
            for ((&shap, height), &value) in
                drawn(feature).iter().zip(heights(drawn(feature), low, high)).zip(values)
            {
                let colour = if is_category || value.is_nan() { GREY } else { colour(&sorted, value) };
                dots.push(((shap, height - line as f64), colour));
            }
        }
        let margin = 0.03 * (high - low);
        Plot::new(title)
            .size(HALF.0, 60 + 34 * features.len() as u32)
            .rows(features.iter().map(|&feature| &model.schema().features[feature].name))
            .x_range(low - margin, high + margin)
            .x_label("SHAP value")
            .vertical("", 0.0)
            .layer("", GREY, Marks::Dots(dots))
    }
}

/// Dots that are near each other are piled up to both sides of their line, so that its width shows their density.
fn heights(values: ArrayView1<f64>, low: f64, high: f64) -> Vec<f64> {
    let mut piles = [0u32; 80];
    let place = |&value: &f64| {
        let pile = &mut piles[(((value - low) / (high - low) * 80.0) as usize).min(79)];
        *pile += 1;
        f64::from(*pile / 2) * if pile.is_multiple_of(2) { 1.0 } else { -1.0 }
    };
    let places: Vec<f64> = values.iter().map(place).collect();
    let highest = places.iter().fold(6.0, |highest: f64, place| highest.max(place.abs()));
    places.into_iter().map(|place| 0.38 * place / highest).collect()
}

/// By the value's rank, so that skewed features use the whole ramp.
fn colour(sorted: &[f64], value: f64) -> RGBColor {
    let rank = |value: f64| {
        (sorted.partition_point(|&other| other < value) + sorted.partition_point(|&other| other <= value))
            as f64
    };
    let (least, most) = (rank(quantile(sorted, 0.0)), rank(quantile(sorted, 1.0)));
    let place =
        if most > least { (2.0 * (rank(value) - least) / (most - least)).clamp(0.0, 2.0) } else { 1.0 };
    let (from, to, share) =
        if place < 1.0 { (RAMP[0], RAMP[1], place) } else { (RAMP[1], RAMP[2], place - 1.0) };
    let mix = |from: u8, to: u8| (f64::from(from) * (1.0 - share) + f64::from(to) * share) as u8;
    RGBColor(mix(from.0, to.0), mix(from.1, to.1), mix(from.2, to.2))
}
