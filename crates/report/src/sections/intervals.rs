//! Whether a model's intervals hold as many labels as they promise.

use lossmith_booster::{Dataset, Metric, Model, Result};
use maud::{Markup, html};

use crate::Plot;
use crate::page::{halves, section};

const LEVELS: [f64; 9] = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9];
const GROUPS: usize = 5;

/// Nothing for a model that has no intervals.
pub(crate) fn coverage(model: &Model, data: &Dataset) -> Result<Markup> {
    let Ok(covered) = model.evaluate(data, &LEVELS.map(Metric::Coverage)) else { return Ok(html! {}) };
    let widest =
        format!("The 90% interval holds {:.1}% of these labels. ", 100.0 * covered[LEVELS.len() - 1]);
    let by_level = Plot::new("Coverage by level")
        .x_label("level")
        .y_label("share of labels within the interval")
        .guide((0.0, 0.0), (1.0, 1.0))
        .line("", LEVELS.into_iter().zip(covered));
    let mut plots = vec![by_level];
    if model.stored().calibration.is_some() {
        plots.push(by_prediction(model, data)?);
    }
    let content = html! {
        p { (widest) "Points on the grey line are well calibrated. Rows that the model was trained on lie above it." }
        (halves(plots))
    };
    Ok(section("Intervals", content))
}

/// The coverage of the last level's intervals, from the lowest predictions to the highest.
fn by_prediction(model: &Model, data: &Dataset) -> Result<Plot> {
    let (level, weights) = (LEVELS[LEVELS.len() - 1], data.weights().map(|weights| weights.numbers()));
    let counted: Vec<usize> =
        (0..data.rows()).filter(|&row| weights.as_ref().is_none_or(|weights| weights[row] > 0.0)).collect();
    let data = data.take(&counted)?;
    let found = model.predictor().distributions(data.features())?;
    let (medians, labels): (Vec<f64>, _) = (found.quantiles(0.5).collect(), data.labels()[0].numbers());
    let is_within: Vec<bool> = found
        .intervals(level)?
        .zip(&*labels)
        .map(|([low, high], label)| (low..=high).contains(label))
        .collect();
    let mut order: Vec<usize> = (0..counted.len()).collect();
    order.sort_by(|&a, &b| medians[a].total_cmp(&medians[b]));
    let weight = |row: &usize| weights.as_ref().map_or(1.0, |weights| weights[counted[*row]]);
    let share = |rows: &[usize]| {
        rows.iter().filter(|&&row| is_within[row]).map(weight).sum::<f64>()
            / rows.iter().map(weight).sum::<f64>()
    };
    let points = (1..).map(f64::from).zip(order.chunks(order.len().div_ceil(GROUPS).max(1)).map(share));
    Ok(Plot::new("Coverage of the 90% interval")
        .x_label("fifth of the rows, by prediction")
        .y_label("share of labels within the interval")
        .guide((1.0, level), (GROUPS as f64, level))
        .line("", points))
}
