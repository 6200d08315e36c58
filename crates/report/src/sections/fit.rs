//! Predictions against labels: calibration, and residuals or confusion.

use lossmith_booster::{Dataset, Error, Model, Result};
use maud::{Markup, html};
use ndarray::Array2;

use super::{MOST_OUTPUTS, part_shown};
use crate::Plot;
use crate::page::{halves, thirds};
use crate::summary::{quantile, sorted_finite};
use crate::text::{shortened, significant};

const GROUPS: usize = 15;
const MOST_DOTS: usize = 1200;
const MOST_CONFUSED_CLASSES: usize = 12;

/// A model's results on rows with labels.
pub(crate) struct Fit {
    pub loss: f64,
    /// For a classifier, each class's probability if it gives those.
    predictions: Array2<f64>,
    are_probabilities: bool,
    /// By label, then row. Classes are numbered.
    labels: Vec<Vec<f64>>,
    weights: Vec<f64>,
}

/// One row's prediction, what came true, and its weight.
#[derive(Clone, Copy)]
struct Case {
    predicted: f64,
    actual: f64,
    weight: f64,
}

impl Fit {
    pub fn new(model: &Model, data: &Dataset) -> Result<Self> {
        let loss = model.mean_loss(data)?;
        let weights =
            data.weights().map_or_else(|| vec![1.0; data.rows()], |weights| weights.numbers().into_owned());
        // Rows without weight are not checked, and may have any label.
        let counted: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
        let fewer = (counted.len() < weights.len()).then(|| data.take(&counted)).transpose()?;
        let data = fewer.as_ref().unwrap_or(data);

        let numbers = |label: &lossmith_booster::Column| match model.classes() {
            Some(classes) => classes.encode(label).map_err(|(_, problem)| Error::Data(problem)),
            None => Ok(label.numbers().into_owned()),
        };
        let predictions = model.predictor().predict(data.features())?;
        let probabilities = model.classes().and_then(|_| model.probabilities(predictions.clone()).ok());
        let probabilities = probabilities.filter(|all| all.iter().all(|p| (0.0..=1.0).contains(p)));
        Ok(Self {
            loss,
            are_probabilities: probabilities.is_some(),
            predictions: probabilities.unwrap_or(predictions),
            labels: data.labels().iter().map(numbers).collect::<Result<_>>()?,
            weights: counted.iter().map(|&row| weights[row]).collect(),
        })
    }

    pub fn rows(&self) -> usize {
        self.weights.len()
    }

    pub fn heading(&self) -> &'static str {
        if self.are_probabilities { "Calibration" } else { "Calibration and residuals" }
    }

    pub fn markup(&self, model: &Model) -> Markup {
        match model.classes().filter(|_| self.are_probabilities) {
            Some(classes) => self.of_classes(model, &classes.names()),
            None => self.of_quantities(model),
        }
    }

    fn cases(&self, pair: impl Fn(usize) -> (f64, f64)) -> Vec<Case> {
        let case = |row| Case { predicted: pair(row).0, actual: pair(row).1, weight: self.weights[row] };
        (0..self.rows())
            .map(case)
            .filter(|case| case.predicted.is_finite() && case.actual.is_finite())
            .collect()
    }

    fn of_classes(&self, model: &Model, names: &[String]) -> Markup {
        let (labels, likeliest) = (&self.labels[0], model.likeliest_classes(&self.predictions));
        let class_of = |row: usize| if names.len() == 2 { 1 } else { likeliest[row] };
        let cases = self.cases(|row| {
            (self.predictions[[row, class_of(row)]], f64::from(labels[row] == class_of(row) as f64))
        });
        let (quantity, outcomes) = match names {
            [no, yes] => (format!("probability of {}", shortened(yes, 24)), [no.as_str(), yes]),
            _ => ("probability of the likeliest class".into(), ["wrong", "right"]),
        };
        let calibration =
            calibration(Plot::new("Calibration").x_label(&quantity).y_label("observed share"), &cases, true);
        let empty = Plot::new("Probabilities").x_label(quantity).y_label("rows").x_range(0.0, 1.0);
        let spread = [1, 0].into_iter().fold(empty, |plot, outcome| {
            let of_outcome = cases.iter().filter(|case| case.actual == outcome as f64);
            plot.histogram(outcomes[outcome], of_outcome.map(|case| case.predicted), 25)
        });
        html! {
            p { "Rows are sorted by probability into groups of equal weight. A well calibrated model follows the dashed line." }
            (halves([calibration, spread]))
            @if names.len() <= MOST_CONFUSED_CLASSES { (self.confusion(names, &likeliest)) }
        }
    }

    fn confusion(&self, names: &[String], likeliest: &[usize]) -> Markup {
        let mut weights = Array2::<f64>::zeros((names.len(), names.len()));
        for ((&label, &class), weight) in self.labels[0].iter().zip(likeliest).zip(&self.weights) {
            weights[[label as usize, class]] += weight;
        }
        html! {
            div.scroll {
                h3 { "Each true class, by likeliest class" }
                table {
                    tr { td {} @for name in names { th title=(name) { (shortened(name, 12)) } } }
                    @for (name, row) in names.iter().zip(weights.rows()).filter(|(_, row)| row.sum() > 0.0) {
                        tr {
                            th title=(name) { (shortened(name, 16)) }
                            @for share in row.iter().map(|weight| weight / row.sum()) {
                                td style=(format!("background:rgba(37,99,201,{:.2})", 0.45 * share)) { (format!("{:.1}%", 100.0 * share)) }
                            }
                        }
                    }
                }
            }
        }
    }

    /// Each prediction is set against its own label where there is one each, and else against the first label.
    fn of_quantities(&self, model: &Model) -> Markup {
        let names = model.link().names();
        let paired = names.len() == self.labels.len();
        // A loss of coupled rows, such as one for ranking, need not predict in the labels' units.
        let same_units = model.program().aggregates.is_empty();
        // Where the predictions have names, as a distribution's parameters do, only the first is like a label.
        let comparable = if paired || names.iter().all(|name| name.ends_with(']')) { names.len() } else { 1 };
        let mut plots = Vec::new();
        for (at, name) in names.iter().enumerate().take(comparable.min(MOST_OUTPUTS)) {
            let labels = &self.labels[if paired { at } else { 0 }];
            let cases = self.cases(|row| (self.predictions[[row, at]], labels[row]));
            let name = if names.len() == 1 { "prediction" } else { name };
            let empty =
                Plot::new("Label against prediction").x_label(format!("mean {name}")).y_label("mean label");
            plots.push(calibration(empty, &cases, same_units));
            plots.extend(same_units.then(|| residuals(&cases, name)).into_iter().flatten());
        }
        html! {
            p {
                "Rows are sorted by prediction into groups of equal weight."
                @if same_units { " A model of the mean follows the dashed line; one of a quantile or an uneven cost is meant to lie off it." }
                (part_shown(comparable.min(MOST_OUTPUTS), names.len(), "predicted quantities"))
            }
            (thirds(plots))
        }
    }
}

/// The mean outcome against the mean prediction, in groups of equal weight. Equal predictions stay together.
fn calibration(empty: Plot, cases: &[Case], diagonal: bool) -> Plot {
    let mut cases = cases.to_vec();
    cases.sort_by(|a, b| a.predicted.total_cmp(&b.predicted));
    let (total, mut before) = (cases.iter().map(|case| case.weight).sum::<f64>(), 0.0);
    let mut sums = vec![[0.0; 3]; (cases.len() / 20).clamp(2, GROUPS)];
    for equals in cases.chunk_by(|a, b| a.predicted == b.predicted) {
        let group = ((before / total * sums.len() as f64) as usize).min(sums.len() - 1);
        for case in equals {
            let terms = [case.predicted, case.actual, 1.0];
            sums[group].iter_mut().zip(terms).for_each(|(sum, term)| *sum += case.weight * term);
            before += case.weight;
        }
    }
    let means: Vec<(f64, f64)> =
        sums.iter().filter(|sum| sum[2] > 0.0).map(|sum| (sum[0] / sum[2], sum[1] / sum[2])).collect();
    match (means.first(), means.last()) {
        (Some(&(low, _)), Some(&(high, _))) if diagonal => {
            empty.guide((low, low), (high, high)).dots("", means)
        }
        _ => empty.dots("", means),
    }
}

/// The scales leave out the farthest residuals, which are drawn at the edge.
fn residuals(cases: &[Case], name: &str) -> [Plot; 2] {
    let residual = |case: &Case| case.actual - case.predicted;
    let sorted = sorted_finite(cases.iter().map(residual));
    let (low, high) = (quantile(&sorted, 0.002), quantile(&sorted, 0.998));
    let sample = cases.iter().step_by(cases.len().div_ceil(MOST_DOTS).max(1));
    let median = format!("median: {}", significant(quantile(&sorted, 0.5), 3));
    let meaning = format!("label − {name}");
    [
        Plot::new("Residuals")
            .x_label(name)
            .y_label(&meaning)
            .y_range(low, high)
            .dots("", sample.map(|case| (case.predicted, residual(case)))),
        Plot::new("Distribution of residuals")
            .x_label(meaning)
            .y_label("rows")
            .x_range(low, high)
            .histogram("", sorted.iter().copied(), 40)
            .vertical(median, quantile(&sorted, 0.5)),
    ]
}
