//! Finite differences of the loss's value, as a second witness that shares no rule with autodiff.

use lossmith_objective::Order;

use crate::batch::Table;
use crate::comparison::{Comparison, GRADIENT, Precision};
use crate::report::Witness;
use crate::setting::Setting;
use crate::trial::{Compared, Trial, Trials};

/// How many true values of each order are put to the witness.
const SAMPLE: usize = 24;

pub(crate) struct Estimate {
    pub value: f64,
    error: f64,
}

/// The first or second derivative at a comparison's point, if differences with two steps agree on it.
pub(crate) fn finite_differences(
    setting: &Setting,
    trial: &Trial,
    it: &Comparison,
    order: usize,
) -> Option<Estimate> {
    if it.truth.kink.is_some() || !setting.objective.is_conservative() {
        return None;
    }
    let point = &trial.table.points[it.row];
    let (table, row) = match setting.objective.is_coupled() {
        true => (trial.table.clone(), it.row),
        false => (Table::new(vec![point.clone()]), 0),
    };
    let at = |step: f64| {
        let mut moved = table.clone();
        moved.points[row][it.output] += step;
        let values = setting.evaluate(&setting.objective, &moved, &trial.constants, Order::Value).ok()?.value;
        Some(
            values.iter().zip(&table.weights).map(|(value, weight)| value * weight).sum::<f64>()
                / table.weights[row],
        )
    };
    let centre = at(0.0)?;
    let difference = |h: f64| {
        let (ahead, behind) = (at(h)?, at(-h)?);
        Some(if order == GRADIENT {
            (ahead - behind) / (2.0 * h)
        } else {
            (ahead - 2.0 * centre + behind) / (h * h)
        })
    };
    let size = point[it.output].abs();
    let step = if size == 0.0 { 1.0 } else { size.clamp(0.01, 1.0).max(size / 64.0) } / 512.0;
    let (coarse, fine) = (difference(step)?, difference(step / 2.0)?);
    // Richardson's step removes the leading error, and what it removed bounds what is left.
    let value = fine + (fine - coarse) / 3.0;
    let error = (fine - coarse).abs() + 1e-14 * (1.0 + centre.abs()) / step.powi(order as i32 + 1);
    (error <= 1e-4 * value.abs() || value == 0.0 && error < 1e-8).then_some(Estimate { value, error })
}

/// Compares a spread of the true values with finite differences.
pub(crate) fn testify(trials: &Trials, compared: &Compared) -> Witness {
    let mut witness = Witness::default();
    for (order, all) in compared.iter().enumerate() {
        let clear: Vec<&Comparison> = all.iter().filter(|it| it.is_clear(Precision::SINGLE)).collect();
        for it in clear.iter().step_by(clear.len() / SAMPLE + 1) {
            let Some(found) = finite_differences(trials.setting(it), &trials.done[it.trial], it, order)
            else {
                continue;
            };
            witness.compared += 1;
            witness.disagreements += usize::from(
                (found.value - it.truth.value).abs() > 10.0 * found.error + 1e-6 * found.value.abs(),
            );
        }
    }
    witness
}
