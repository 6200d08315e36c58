//! Partial dependence of the main features.

use lossmith_booster::{FeatureKind, Importance, Model, Rule, Term, Tree};
use maud::{Markup, html};

use super::{Explained, MOST_OUTPUTS, part_shown, readable};
use crate::Plot;
use crate::page::thirds;
use crate::summary::{largest, quantile, sorted_finite, steps};

const MOST_FEATURES: usize = 6;
const MOST_LEVELS: usize = 10;
const POINTS: usize = 100;

pub(crate) fn plots(model: &Model, explained: Option<&Explained>) -> Markup {
    let sizes = explained.map_or_else(|| model.importance(Importance::Gain), Explained::sizes);
    let plot = |feature: usize| {
        let seen = explained.map(|explained| sorted_finite(explained.values[feature].iter().copied()));
        let is_category = model.schema().features[feature].kind == FeatureKind::Category;
        if is_category { of_category(model, feature, seen) } else { of_number(model, feature, seen) }
    };
    let plots: Vec<Plot> =
        largest(&sizes, MOST_FEATURES).into_iter().filter(|&at| sizes[at] > 0.0).map(plot).collect();
    html! {
        p {
            @if plots.is_empty() { "The model has no splits to draw." } @else {
                "The mean raw score as one feature changes, with the others averaged over the training rows."
                @if model.uses_offset() { " The offset is left out." }
                (part_shown(MOST_OUTPUTS, model.outputs(), "outputs"))
            }
        }
        (thirds(plots))
    }
}

/// Each output that is shown, with its name for the legend.
fn outputs(model: &Model) -> impl Iterator<Item = (usize, String)> {
    let names = if model.outputs() == 1 { vec![String::new()] } else { model.output_names() };
    names.into_iter().take(MOST_OUTPUTS).enumerate()
}

fn rules(model: &Model, feature: usize) -> impl Iterator<Item = &Rule> {
    let branches = model.terms().iter().filter_map(Term::as_tree).flat_map(Tree::branches);
    branches.filter(move |branch| branch.feature == feature).map(|branch| &branch.rule)
}

/// The plot spans all but the extremes of the values `seen`, or without any, of the thresholds.
fn of_number(model: &Model, feature: usize, seen: Option<Vec<f64>>) -> Plot {
    let info = &model.schema().features[feature];
    let threshold = |rule: &Rule| if let Rule::AtMost(threshold) = rule { Some(*threshold) } else { None };
    let inner = |sorted: &[f64]| {
        Some((quantile(sorted, 0.01), quantile(sorted, 0.99))).filter(|(low, high)| low < high)
    };
    let (low, high) = seen.as_deref().and_then(inner).unwrap_or_else(|| {
        let thresholds = sorted_finite(rules(model, feature).filter_map(threshold));
        let only = quantile(&thresholds, 0.5);
        let around = |(low, high): (f64, f64)| (low - 0.05 * (high - low), high + 0.05 * (high - low));
        inner(&thresholds).map_or((only - 0.5, only + 0.5), around)
    });
    let grid: Vec<f64> = steps(low, high, POINTS).collect();
    let label = if info.kind == FeatureKind::Time { "year" } else { "" };
    outputs(model).fold(Plot::new(&info.name).x_label(label), |plot, (output, name)| {
        let means = model.partial_dependence(output, feature, &grid);
        plot.line(name, grid.iter().map(|&value| readable(info, value)).zip(means))
    })
}

/// The levels that are commonest among those `seen`, or without any, in the trees.
fn of_category(model: &Model, feature: usize, seen: Option<Vec<f64>>) -> Plot {
    let info = &model.schema().features[feature];
    let named = |rule: &Rule| if let Rule::OneOf(levels) = rule { levels.clone() } else { Vec::new() };
    let seen = seen.unwrap_or_else(|| rules(model, feature).flat_map(named).map(f64::from).collect());
    let mut counts = vec![0.0; info.levels.len()];
    seen.iter().for_each(|&level| counts[level as usize] += 1.0);
    let common: Vec<f64> = largest(&counts, MOST_LEVELS).into_iter().map(|level| level as f64).collect();
    let order = largest(&model.partial_dependence(0, feature, &common), MOST_LEVELS);
    let levels: Vec<f64> = order.into_iter().map(|at| common[at]).collect();

    let cut = if levels.len() < counts.len() {
        format!("{} of {} levels", levels.len(), counts.len())
    } else {
        String::new()
    };
    let empty =
        Plot::new(&info.name).x_label(cut).rows(levels.iter().map(|&level| &info.levels[level as usize]));
    outputs(model).fold(empty, |plot, (output, name)| {
        plot.dots(
            name,
            model
                .partial_dependence(output, feature, &levels)
                .into_iter()
                .zip((0..).map(|at| -f64::from(at))),
        )
    })
}
