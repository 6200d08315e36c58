//! Learning curves.

use lossmith_booster::{Curve, Model, Stop};
use maud::{Markup, html};

use crate::Plot;
use crate::page::{HALF, halves};
use crate::plot::{Marks, PALETTE};
use crate::summary::{quantile, sorted_finite};
use crate::text::count;

const MOST_POINTS: usize = 600;

/// One plot for each metric, with a line for each table. A lone one is followed by a closer view of its end.
pub(crate) fn plots(model: &Model) -> Vec<Plot> {
    let mut metrics: Vec<(&str, Vec<&Curve>)> = Vec::new();
    for curve in model.history().curves.iter().filter(|curve| !curve.values.is_empty()) {
        match metrics.iter_mut().find(|(metric, _)| *metric == curve.metric) {
            Some((_, curves)) => curves.push(curve),
            None => metrics.push((&curve.metric, vec![curve])),
        }
    }
    let mut plots: Vec<Plot> =
        metrics.iter().map(|(metric, curves)| plot(model, metric, curves, 0)).collect();
    if let [(metric, curves)] = &metrics[..] {
        let closer = &curves[usize::from(curves.len() > 1)..];
        let skipped = closer[0].values.len() / 3;
        plots.extend((skipped > 2).then(|| plot(model, &format!("{metric}, later rounds"), closer, skipped)));
    }
    plots
}

fn plot(model: &Model, title: &str, curves: &[&Curve], skipped: usize) -> Plot {
    let history = model.history();
    let mut plot = Plot::new(title).x_label("round").size(HALF.0, HALF.1);
    for curve in curves {
        let (len, stride) = (curve.values.len(), curve.values.len().div_ceil(MOST_POINTS));
        let kept = (skipped..len).filter(|at| at % stride == 0 || at + 1 == len);
        let points = kept.map(|at| ((history.first_round + at + 1) as f64, curve.values[at])).collect();
        // A table keeps its colour from plot to plot.
        let tables = history.curves.chunk_by(|a, b| a.table == b.table);
        let table = tables.take_while(|table| table[0].table != curve.table).count();
        plot = plot.layer(&curve.table, PALETTE[table % PALETTE.len()], Marks::Line(points));
    }
    if let Some((_, best)) = best_round(model).filter(|(_, best)| *best > skipped) {
        plot = plot.vertical(format!("best round: {}", count(best)), best as f64);
    }
    let values = sorted_finite(curves.iter().flat_map(|curve| curve.values.iter().skip(skipped).copied()));
    let (least, most) = (quantile(&values, 0.0), quantile(&values, 1.0));
    if least > 0.0 && most > 20.0 * least { plot.log_y() } else { plot }
}

/// Whether early stopping chose it, and the best round counted from 1: else that of the least validation loss.
fn best_round(model: &Model) -> Option<(bool, usize)> {
    let history = model.history();
    history.best_iteration.map(|best| (true, best.saturating_add(1))).or_else(|| {
        let curve = history.curves.iter().skip(1).rfind(|curve| curve.metric == "loss")?;
        let (at, _) = curve.values.iter().enumerate().min_by(|a, b| a.1.total_cmp(b.1))?;
        Some((false, history.first_round + at + 1))
    })
}

pub(crate) fn curves(model: &Model) -> Markup {
    let ending = match model.history().stop {
        Stop::Finished if model.settings().is_some() => "Held-out rows chose the number of rounds.",
        Stop::Finished => "Training made all its rounds.",
        Stop::NoImprovement => "Training stopped when the validation score no longer improved.",
        Stop::Callback => "A callback stopped training.",
        Stop::TimeLimit => "Training reached its time limit.",
        Stop::Interrupted => "Training was interrupted.",
    };
    html! {
        p {
            (ending) " "
            @match best_round(model) {
                Some((true, best)) => { "The model ends at the best round, " (count(best)) "." }
                Some((false, best)) => { "The validation loss was least in round " (count(best)) "; the model keeps every round." }
                None => { "There is no validation loss, so these curves cannot show overfitting." }
            }
        }
        (halves(plots(model)))
    }
}
