//! What came true against what was expected, as actuaries look at it: in total, by predicted rate and by feature.

use lossmith_booster::{Dataset, FeatureInfo, FeatureKind, Metric, Model, Result};
use maud::{Markup, html};

use super::{Explained, part_shown, readable};
use crate::Plot;
use crate::page::{halves, section, thirds};
use crate::summary::largest;
use crate::text::{number, significant};

const GROUPS: usize = 10;
const LORENZ_POINTS: usize = 100;
const MOST_FEATURES: usize = 12;
const MOST_LEVELS: usize = 12;

/// Weighted sums over one row, or over several.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Totals {
    actual: f64,
    expected: f64,
    exposure: f64,
}

impl Totals {
    fn plus(self, other: Self) -> Self {
        let (actual, expected) = (self.actual + other.actual, self.expected + other.expected);
        Self { actual, expected, exposure: self.exposure + other.exposure }
    }

    fn actual_rate(&self) -> f64 {
        self.actual / self.exposure
    }

    fn expected_rate(&self) -> f64 {
        self.expected / self.exposure
    }
}

/// Both sections, or nothing if the model does not predict one number that stands for the label.
pub(crate) fn sections(model: &Model, data: &Dataset, explained: &Explained) -> Result<Markup> {
    let Some(rows) = rows(model, data)? else { return Ok(html! {}) };
    let features = model.schema().align(data.features())?;
    let shown = largest(&explained.sizes(), MOST_FEATURES);
    let plot = |&feature: &usize| {
        let values = rows.iter().map(|&(row, totals)| (features[feature].get(row), totals)).collect();
        let info = &model.schema().features[feature];
        if info.kind == FeatureKind::Category { by_level(info, values) } else { by_number(info, values) }
    };
    let names = model.link().names();
    let gini = model.evaluate(data, &[Metric::Gini]).ok().map(|values| values[0]);
    Ok(html! {
        (section("Lift and balance", html! {
            @if names.len() > 1 && model.classes().is_none() { p { "What is expected is the prediction " code { (names[0]) } "." } }
            (lift(rows.iter().map(|(_, totals)| *totals).collect(), gini))
        }))
        (section("Actual against expected", html! {
            p {
                "The label and the prediction for each unit of exposure, along each feature. A gap that persists is "
                "a pattern which the model misses." (part_shown(shown.len(), features.len(), "features"))
            }
            (thirds(shown.iter().map(plot)))
        }))
    })
}

/// Each row that has weight, with its position.
fn rows(model: &Model, data: &Dataset) -> Result<Option<Vec<(usize, Totals)>>> {
    let names = model.link().names();
    // Of named predictions, as of a distribution's, the first is like the label. Of numbered ones, such as
    // quantiles, none is.
    let has_one = names.len() == 1 || !names[0].ends_with(|last: char| last == ']' || last.is_ascii_digit());
    if data.labels().len() != 1 || !model.program().aggregates.is_empty() {
        return Ok(None);
    }
    let weights =
        data.weights().map_or_else(|| vec![1.0; data.rows()], |weights| weights.numbers().into_owned());
    // Rows without weight are not checked, and may have any label.
    let counted: Vec<usize> = (0..data.rows()).filter(|&row| weights[row] > 0.0).collect();
    let fewer = (counted.len() < data.rows()).then(|| data.take(&counted)).transpose()?;
    let data = fewer.as_ref().unwrap_or(data);
    let predictions = model.predictor().predict(data.features())?;
    let (labels, predictions) = match model.classes() {
        None if has_one => (data.labels()[0].numbers().into_owned(), predictions.column(0).to_vec()),
        Some(classes) if classes.len() == 2 => {
            match (classes.encode(&data.labels()[0]), model.probabilities(predictions)) {
                (Ok(labels), Ok(all)) if all.iter().all(|p| (0.0..=1.0).contains(p)) => {
                    (labels, all.column(1).to_vec())
                }
                _ => return Ok(None),
            }
        }
        _ => return Ok(None),
    };
    let exposure = model.exposure(data.features())?;
    let totals = |(at, &row): (usize, &usize)| {
        let (weight, exposure) = (weights[row], exposure.as_ref().map_or(1.0, |exposure| exposure[at]));
        (
            row,
            Totals {
                actual: weight * labels[at],
                expected: weight * predictions[at],
                exposure: weight * exposure,
            },
        )
    };
    let is_usable = |(_, it): &(usize, Totals)| it.exposure > 0.0 && (it.actual + it.expected).is_finite();
    Ok(Some(counted.iter().enumerate().map(totals).filter(is_usable).collect::<Vec<_>>())
        .filter(|rows| !rows.is_empty()))
}

/// The rows in about `count` groups of equal exposure, by their keys, each with its mean key. Equal keys stay together.
fn groups(mut rows: Vec<(f64, Totals)>, count: usize) -> Vec<(f64, Totals)> {
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (all, mut before) = (rows.iter().map(|(_, row)| row.exposure).sum::<f64>(), 0.0);
    let mut groups = vec![(0.0, Totals::default()); count];
    for equals in rows.chunk_by(|a, b| a.0 == b.0) {
        let own = equals.iter().fold(Totals::default(), |sum, (_, row)| sum.plus(*row));
        let (keys, totals) =
            &mut groups[(((before + own.exposure / 2.0) / all * count as f64) as usize).min(count - 1)];
        (*keys, *totals) = (*keys + equals[0].0 * own.exposure, totals.plus(own));
        before += own.exposure;
    }
    let filled = groups.into_iter().filter(|(_, totals)| totals.exposure > 0.0);
    filled.map(|(keys, totals)| (keys / totals.exposure, totals)).collect()
}

fn both_rates(plot: Plot, groups: &[(f64, Totals)]) -> Plot {
    plot.dots("actual", groups.iter().map(|(at, totals)| (*at, totals.actual_rate())))
        .line("expected", groups.iter().map(|(at, totals)| (*at, totals.expected_rate())))
}

fn lift(rows: Vec<Totals>, gini: Option<f64>) -> Markup {
    let all = rows.iter().copied().fold(Totals::default(), Totals::plus);
    let is_amount = all.actual > 0.0 && rows.iter().all(|row| row.actual >= 0.0);
    // Single precision keeps the rounding of a division from telling equal rates apart.
    let by_rate: Vec<(f64, Totals)> =
        rows.into_iter().map(|row| (f64::from(row.expected_rate() as f32), row)).collect();
    let numbered: Vec<(f64, Totals)> = (1..)
        .map(f64::from)
        .zip(groups(by_rate.clone(), GROUPS).into_iter().map(|(_, totals)| totals))
        .collect();
    let empty = Plot::new("Lift").x_label("group, by predicted rate").y_label("for each unit of exposure");
    let mut plots = vec![both_rates(empty, &numbered)];
    let mut tiles = vec![("Actual", significant(all.actual, 6)), ("Expected", significant(all.expected, 6))];
    if is_amount {
        let lift = numbered[numbered.len() - 1].1.actual_rate() / numbered[0].1.actual_rate();
        let ratios = [("Actual ÷ expected", all.actual / all.expected), ("Highest ÷ lowest group", lift)];
        let known =
            ratios.into_iter().chain(gini.map(|gini| ("Gini", gini))).filter(|(_, value)| value.is_finite());
        tiles.extend(known.map(|(name, value)| (name, number(value))));
        let shares = groups(by_rate, LORENZ_POINTS).into_iter().scan(Totals::default(), |sum, (_, group)| {
            *sum = sum.plus(group);
            Some((sum.exposure / all.exposure, sum.actual / all.actual))
        });
        let empty = Plot::new("Lorenz curve")
            .x_label("share of exposure, by predicted rate")
            .y_label("share of labels");
        plots.push(empty.guide((0.0, 0.0), (1.0, 1.0)).line("", [(0.0, 0.0)].into_iter().chain(shares)));
    }
    html! {
        p {
            "A model of the mean is in balance if the weighted totals agree; one of a quantile or an uneven cost is meant "
            "not to be. Rows are sorted by predicted rate into groups of equal exposure. The exposure is the weight, "
            "times any offset or column that multiplies the prediction."
        }
        dl.tiles { @for (name, value) in tiles { div { dt { (name) } dd { (value) } } } }
        (halves(plots))
    }
}

fn by_number(info: &FeatureInfo, rows: Vec<(f64, Totals)>) -> Plot {
    let (known, missing): (Vec<_>, Vec<_>) = rows.into_iter().partition(|(value, _)| value.is_finite());
    let note = missing.into_iter().map(|(_, row)| row).reduce(Totals::plus).map_or_else(String::new, |sum| {
        let [actual, expected] = [sum.actual_rate(), sum.expected_rate()].map(|rate| significant(rate, 3));
        format!("missing: {actual} against {expected}")
    });
    let known = known.into_iter().map(|(value, row)| (readable(info, value), row)).collect();
    both_rates(Plot::new(&info.name).x_label(note), &groups(known, GROUPS))
}

/// The levels with the most exposure.
fn by_level(info: &FeatureInfo, rows: Vec<(f64, Totals)>) -> Plot {
    let mut sums = vec![Totals::default(); info.levels.len() + 1];
    for (level, row) in rows {
        let at = if level.is_nan() { info.levels.len() } else { level as usize };
        sums[at] = sums[at].plus(row);
    }
    let exposures: Vec<f64> = sums.iter().map(|sum| sum.exposure).collect();
    let filled = exposures.iter().filter(|exposure| **exposure > 0.0).count();
    let mut shown = largest(&exposures, MOST_LEVELS.min(filled));
    shown.sort_by(|&a, &b| sums[b].expected_rate().total_cmp(&sums[a].expected_rate()));
    let note =
        if shown.len() < filled { format!("{} of {filled} levels", shown.len()) } else { String::new() };
    let dots = |rate: fn(&Totals) -> f64| -> Vec<(f64, f64)> {
        shown.iter().zip(0..).map(|(&at, place)| (rate(&sums[at]), -f64::from(place))).collect()
    };
    Plot::new(&info.name)
        .x_label(note)
        .rows(shown.iter().map(|&at| info.levels.get(at).map_or("(missing)", |level| level)))
        .dots("actual", dots(Totals::actual_rate))
        .dots("expected", dots(Totals::expected_rate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_have_equal_exposure_and_keep_ties_together() {
        let row = |key: f64, exposure: f64| (key, Totals { actual: 1.0, expected: key, exposure });
        let found = groups(vec![row(9.0, 4.0), row(1.0, 1.0), row(3.0, 1.0), row(3.0, 2.0)], 2);
        assert_eq!(found, [(2.5, Totals { actual: 3.0, expected: 7.0, exposure: 4.0 }), row(9.0, 4.0)]);
    }
}
