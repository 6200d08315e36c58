//! From comparisons to what the report says.

use lossmith_autodiff::formula::number_text;

use crate::comparison::{Comparison, HESSIAN, Precision, Truth};
use crate::diagnose::diagnose;
use crate::error::CheckError;
use crate::newton::{self, Fault};
use crate::probe::{DataRows, Kind, complexity};
use crate::report::{Finding, Verdict};
use crate::trial::{Compared, Trials};
use crate::verdict::judge;

/// The finding on one derivative. `data` has the rows of each setting.
pub(crate) fn finding(
    trials: &mut Trials,
    compared: &Compared,
    order: usize,
    data: &[DataRows],
) -> Result<Finding, CheckError> {
    let all = &compared[order];
    let judgement = judge(all, order == HESSIAN);
    if let Some(Fault { diagnosis, shown }) =
        judgement.surrogate.and_then(|kind| newton::fault(trials, compared, kind))
    {
        let counterexample = Some(trials.counterexample(&shown, order));
        return Ok(Finding { verdict: Verdict::Wrong, diagnosis, counterexample });
    }
    let diagnosis = if judgement.verdict == Verdict::Wrong {
        diagnose(trials, all, order, &data[0])
    } else {
        judgement.reason
    };
    let mut counterexample = None;
    if let Some(failure) = trials.simplest(all, judgement.precision) {
        let shrunk =
            trials.shrink(failure, order, &data[trials.done[failure.trial].setting], judgement.precision)?;
        counterexample = Some(trials.counterexample(&shrunk, order));
    }
    Ok(Finding { verdict: judgement.verdict, diagnosis, counterexample })
}

/// What was assumed, and what was let pass. `flags` are the inputs that only the candidate reads as flags.
pub(crate) fn notes(trials: &Trials, compared: &Compared, data: &DataRows, flags: &[usize]) -> Vec<String> {
    let (setting, mut notes) = (&trials.settings[0], Vec::new());
    for (kind, input) in data.kinds.iter().zip(setting.outputs()..) {
        let Kind::Guessed(mut values) = kind.clone() else { continue };
        values.sort_by(f64::total_cmp);
        let name = setting.program().describe_input(input as u32);
        let values: Vec<String> = values.into_iter().map(number_text).collect();
        let reason = if flags.contains(&input) { "from the derivatives" } else { "from the loss" };
        notes.push(format!("{reason}, `{name}` was taken to be one of {}", values.join(", ")));
    }
    for (order, (all, name)) in compared.iter().zip(["gradient", "Hessian"]).enumerate() {
        let broken = all.iter().filter(|it| !it.claimed.is_finite() && it.holds(Precision::SINGLE));
        let cost = |it: &Comparison| complexity(trials.point(it));
        if let Some(it) = broken.min_by(|a, b| cost(a).total_cmp(&cost(b))) {
            let place = match it.truth {
                Truth { kink: Some(_), .. } => "on a kink",
                Truth { is_open: true, .. } => "at an infinite bound",
                _ => "far out, by rounding or overflow",
            };
            notes.push(format!("the {name} is not finite {place}, as {}", trials.counterexample(it, order)));
        }
    }
    notes
}
