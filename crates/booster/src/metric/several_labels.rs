//! The named metrics on a table with several labels. Each label is compared with its own prediction, and missing ones
//! are left out.

use lossmith_base::Result;
use lossmith_model::is_positive;

use super::scorer::unfit;
use super::{Metric, ranking, surprise};
use crate::prepared::Prepared;

/// The metric at flat predictions with so many columns, or `None` if the table has one label or the metric does not
/// go label by label.
pub(super) fn measure(
    metric: &Metric,
    data: &Prepared,
    predictions: &[f64],
    columns: usize,
) -> Result<Option<f64>> {
    let (table, rows) = (&data.rows, data.rows.len());
    if table.labels.len() == 1 {
        return Ok(None);
    }
    let pairs = || table.labels.iter().take(columns).enumerate().map(|(k, y)| (&predictions[k * rows..], y));
    let known = |labels: &[f64]| (0..rows).filter(|&row| !labels[row].is_nan()).collect::<Vec<usize>>();
    let mean = |term: &dyn Fn(f64, f64) -> f64| {
        let mut sums = [0.0; 2];
        for (f, y) in pairs() {
            for row in known(y) {
                sums = [sums[0] + table.weight(row) * term(f[row], y[row]), sums[1] + table.weight(row)];
            }
        }
        data.shard.cluster.sum(&mut sums)?;
        if sums[1] > 0.0 { Ok(sums[0] / sums[1]) } else { Err(unfit(metric, "every label is missing")) }
    };
    let area = |of: fn(&[[f64; 2]]) -> Option<f64>| {
        let areas = pairs().filter_map(|(f, y)| {
            let rows = known(y);
            let f: Vec<f64> = rows.iter().map(|&row| f[row]).collect();
            of(&ranking::ties(&f, |at| y[rows[at]], |at| table.weight(rows[at])))
        });
        match areas.collect::<Vec<f64>>() {
            areas if areas.is_empty() => Err(unfit(metric, "no label has both classes")),
            areas => Ok(areas.iter().sum::<f64>() / areas.len() as f64),
        }
    };
    let is_binary = || {
        let is_share = |y: &f64| y.is_nan() || (0.0..=1.0).contains(y);
        columns <= table.labels.len() && pairs().all(|(_, y)| y.iter().all(is_share))
    };
    let is_right = |p: f64, y: f64| f64::from(is_positive(p)) == y.round();
    Ok(Some(match metric {
        Metric::Rmse => mean(&|f, y| (f - y).powi(2))?.sqrt(),
        Metric::Rmsle => mean(&|f, y| (f.ln_1p() - y.ln_1p()).powi(2))?.sqrt(),
        Metric::Mae => mean(&|f, y| (f - y).abs())?,
        Metric::LogLoss if is_binary() => mean(&|p, y| y * surprise(p) + (1.0 - y) * surprise(1.0 - p))?,
        Metric::Accuracy if is_binary() => mean(&|p, y| is_right(p, y).into())?,
        Metric::ErrorRate if is_binary() => mean(&|p, y| (!is_right(p, y)).into())?,
        Metric::Auc if is_binary() => area(ranking::auc)?,
        Metric::AucPr if is_binary() => area(ranking::average_precision)?,
        _ => return Ok(None),
    }))
}
