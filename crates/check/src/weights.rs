//! Whether a callback applies sample weights.

use crate::batch::Table;
use crate::comparison::{Comparison, HESSIAN, Precision};
use crate::error::CheckError;
use crate::probe::complexity;
use crate::report::{Finding, Verdict};
use crate::trial::{Compared, Trials, append};
use crate::verdict::judge;

const WEIGHTS: [f64; 4] = [2.0, 0.5, 3.0, 1.5];

/// Repeats the trials of the given parameters with weights. Trial `i` is repeated as the `i`th of these.
pub(crate) fn run_weighted(trials: &mut Trials) -> Result<Compared, CheckError> {
    // Whether a quantile is weighted is a matter of convention, which equal weights avoid.
    let cycle = if trials.settings[0].objective.has_statistics() { 1 } else { WEIGHTS.len() };
    let tables: Vec<Table> =
        trials.done.iter().filter(|it| it.setting == 0).map(|it| it.table.clone()).collect();
    let mut compared = Compared::default();
    for table in tables {
        let weights = (0..table.points.len()).map(|row| WEIGHTS[row % cycle]).collect();
        append(&mut compared, trials.run(0, Table { weights, ..table })?);
    }
    Ok(compared)
}

/// What is wrong with the way that claims, which are sound without weights, take weights into account.
pub(crate) fn weight_fault(
    trials: &Trials,
    plain: &[Comparison],
    weighted: &[Comparison],
    order: usize,
) -> Option<Finding> {
    let first = weighted.first()?.trial;
    let weight = |it: &Comparison| trials.done[it.trial].table.weights[it.row];
    let unweighted = |it: &Comparison| {
        let trial = &trials.done[plain[0].trial + it.trial - first];
        trial.claimed(order, (it.row, it.output), trials.candidate.layout())
    };
    let same = |a: f64, b: f64| (a - b).abs() <= 1e-5 * b.abs() || !b.is_finite() || b.abs() > 1e30;
    let coupled = trials.settings[0].objective.is_coupled();
    if !coupled && weighted.iter().all(|it| same(it.claimed, unweighted(it))) {
        return None;
    }
    let ignored = weighted.iter().all(|it| same(it.claimed * weight(it), unweighted(it)));
    let diagnosis = match judge(weighted, order == HESSIAN).verdict {
        _ if ignored && weighted.iter().any(|it| it.claimed != 0.0) => {
            "the weights are ignored: a custom objective must multiply by them itself"
        }
        Verdict::Wrong => "it is right without weights, but does not apply them as the loss does",
        _ => return None,
    };
    // A surrogate is compared with its own unweighted value.
    let shown = trials.simplest(weighted, Precision::SINGLE).or_else(|| {
        weighted
            .iter()
            .min_by(|a, b| complexity(trials.point(a)).total_cmp(&complexity(trials.point(b))))
            .copied()
    });
    let counterexample = shown.map(|it| trials.counterexample(&it, order));
    Some(Finding { verdict: Verdict::Wrong, diagnosis: diagnosis.into(), counterexample })
}
