//! Evaluates a loss along one score. The row that is plotted stands first in a small table, so that statistics and
//! coupled rows have other rows to work on.

use lossmith_objective::{Cluster, Constants, ObjectiveError, Order, Rows};

use super::{LossView, USUAL_REACH};
use crate::Plot;
use crate::summary::{quantile, sorted_finite, steps};
use crate::text::{number, shortened};

pub(super) const NOTHING: &str = "The loss has no finite value at the labels and scores that were tried.";

const TABLE_ROWS: usize = 8;
const POINTS: usize = 201;
const MOST_OUTPUTS: usize = 3;
/// So many columns are tried below the labels.
const MOST_LOWERED: usize = 8;
/// Labels to try, in order, where none are given. The first two that the loss takes are drawn.
const USUAL_LABELS: [f64; 5] = [0.0, 1.0, 2.0, 0.5, -1.0];

#[derive(Default)]
pub(super) struct Drawing {
    pub plots: Vec<Plot>,
    pub notes: Vec<String>,
}

/// What is assumed where nothing is known.
#[derive(Clone, Copy)]
struct Setting {
    /// The scores that are not plotted.
    score: f64,
    /// Whether half of the other rows have 0 in every column, as a loss that compares two groups needs.
    two_groups: bool,
}

/// Score, value, gradient and Hessian, at each point.
type Curve = Vec<[f64; 4]>;

pub(super) fn draw(view: &LossView) -> Drawing {
    let settings =
        [(0.0, false), (1.0, false), (0.0, true)].map(|(score, two_groups)| Setting { score, two_groups });
    let nothing = || Drawing { plots: Vec::new(), notes: vec![NOTHING.into()] };
    // The loss may need a column to lie below every label, as a time of entry does.
    let lowered = |column: usize| {
        let mut view = view.clone();
        view.columns[column] = view.labels.iter().chain(&USUAL_LABELS).fold(0.0, |a, &b| b.min(a)) - 1.0;
        draw_with(&view, settings[0])
    };
    let drawn = settings.into_iter().find_map(|setting| draw_with(view, setting));
    drawn.or_else(|| (0..view.columns.len().min(MOST_LOWERED)).find_map(lowered)).unwrap_or_else(nothing)
}

fn draw_with(view: &LossView, setting: Setting) -> Option<Drawing> {
    let (program, outputs) = (view.objective.program(), view.objective.outputs());
    // With a score for each class, the plots of one stand for all.
    let shown = if program.shape.classes == Some(outputs) { 1 } else { outputs.min(MOST_OUTPUTS) };
    let mut plots = Vec::new();
    for output in 0..shown {
        let curve = |label: f64| Some((label, curve(view, setting, output, label).ok().filter(has_values)?));
        let curves: Vec<(f64, Curve)> = match &view.labels[..] {
            [] => USUAL_LABELS.into_iter().filter_map(curve).take(2).collect(),
            labels => labels.iter().copied().filter_map(curve).collect(),
        };
        curves.first()?;
        let score = if outputs == 1 { "raw score f".to_owned() } else { format!("raw score f[{output}]") };
        for (title, part) in ["Value", "Gradient", "Hessian"].into_iter().zip(1..) {
            plots.push(plot(view, Plot::new(title).x_label(&score), &curves, part));
        }
    }

    let mut notes = Vec::new();
    if view.objective.is_coupled() {
        notes.push(format!("Rows are coupled, so these are of the total loss of {TABLE_ROWS} made-up rows, as one row's score moves."));
    } else if view.objective.has_statistics() && view.trained.is_none() {
        notes.push(format!("Round statistics are taken over {TABLE_ROWS} made-up rows."));
    }
    if outputs > 1 {
        let held =
            if view.trained.is_some() { "their starting values".into() } else { number(setting.score) };
        notes.push(format!("The other scores are held at {held}."));
    }
    if program.shape.labels > 1 {
        notes.push("Each further label is 1 more than the last.".into());
    }
    let columns = program.columns.iter().zip(&view.columns);
    notes.extend(columns.map(|(name, &value)| format!("The column {name} is {}.", number(value))));
    Some(Drawing { plots, notes })
}

fn has_values(curve: &Curve) -> bool {
    curve.iter().any(|point| point[1].is_finite())
}

fn range(view: &LossView, output: usize) -> (f64, f64) {
    let around = |trained: &super::Trained| (trained.starts[output], trained.reaches[output]);
    let labels = sorted_finite(view.labels.iter().copied());
    // An untrained loss with labels of its own is most likely in their units, unless it has a link.
    let by_labels = match labels[..] {
        [first, ..] if !view.objective.program().defines_predict => {
            let last = quantile(&labels, 1.0);
            (first.midpoint(last), USUAL_REACH.max(last - first))
        }
        _ => (0.0, USUAL_REACH),
    };
    let (middle, reach) = view.trained.as_ref().map_or(by_labels, around);
    view.range.unwrap_or((middle - reach, middle + reach))
}

fn curve(view: &LossView, setting: Setting, output: usize, label: f64) -> Result<Curve, ObjectiveError> {
    let (objective, cluster) = (&view.objective, Cluster::default());
    let rows = table(view, setting, label);
    objective.validate(&rows)?;
    let (low, high) = range(view, output);
    // The other rows' scores differ, since a loss such as a correlation has no value where all are equal.
    let score = |at: usize| {
        let (of_output, row) = (at / TABLE_ROWS, at % TABLE_ROWS);
        let held = view.trained.as_ref().map_or(setting.score, |trained| trained.starts[of_output]);
        if of_output == output { held + (high - low) * (row as f64 - 4.0) / 32.0 } else { held }
    };
    let mut scores: Vec<f64> = (0..objective.outputs() * TABLE_ROWS).map(score).collect();
    let constants: Constants = match &view.trained {
        Some(trained) => trained.constants.clone(),
        None => {
            let mut constants = objective.initial_constants();
            objective.refresh_statistics(&rows, &scores, &mut constants, &cluster)?;
            constants
        }
    };
    let (mut evaluator, at) = (objective.table(&rows, &cluster)?, output * TABLE_ROWS);
    let point = |score: f64| {
        scores[at] = score;
        let found = evaluator.evaluate(&scores, &constants, Order::Hessian)?;
        let value = if objective.is_coupled() { found.value.iter().sum() } else { found.value[0] };
        // Outside the loss's domain, the formula of a derivative may still give a number.
        Ok(if value.is_finite() {
            [score, value, found.gradient[at], found.hessian[at]]
        } else {
            [f64::NAN; 4]
        })
    };
    steps(low, high, POINTS).map(point).collect()
}

fn table(view: &LossView, setting: Setting, label: f64) -> Rows<'static> {
    let coupled = view.objective.is_coupled();
    let others = if view.labels.len() > 1 { &view.labels[..] } else { &USUAL_LABELS[..2] };
    let label_of = |row: usize| if coupled && row > 0 { others[row % others.len()] } else { label };
    let labels = |k: usize| (0..TABLE_ROWS).map(|row| label_of(row) + k as f64).collect();
    let is_zero = |row: usize| setting.two_groups && row >= TABLE_ROWS / 2;
    let column = |&value: &f64| (0..TABLE_ROWS).map(|row| if is_zero(row) { 0.0 } else { value }).collect();
    Rows {
        labels: (0..view.objective.program().shape.labels).map(labels).collect(),
        columns: view.columns.iter().map(column).collect(),
        weights: None,
    }
}

fn plot(view: &LossView, empty: Plot, curves: &[(f64, Curve)], part: usize) -> Plot {
    // At the edge of a domain there is often a pole, beside which a few points would flatten all the others.
    let has_edge = curves.iter().flat_map(|(_, curve)| curve).any(|point| !point[part].is_finite());
    let values = sorted_finite(curves.iter().flat_map(|(_, curve)| curve.iter().map(|point| point[part])));
    let (low, high) = (quantile(&values, 0.1), quantile(&values, 0.9));
    let room = if has_edge && high - low > 1e-3 * high.abs().max(low.abs()) {
        6.0 * (high - low)
    } else {
        f64::INFINITY
    };
    let shown = |value: f64| if (low - room..=high + room).contains(&value) { value } else { f64::NAN };
    let classes = view.trained.as_ref().map_or(&[][..], |trained| &trained.classes);
    curves.iter().fold(empty, |plot, (label, curve)| {
        let name = classes.get(*label as usize).map_or_else(|| number(*label), |class| shortened(class, 16));
        plot.line(format!("y = {name}"), curve.iter().map(|point| (point[0], shown(point[part]))))
    })
}
