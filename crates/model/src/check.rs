//! What must hold of any model, whether it was trained or read from either form of the file.

use lossmith_data::{Classes, MAX_BINS, MAX_CLASSES, OffsetOutputs};
use lossmith_losses::{MAX_OUTPUTS, Program};

use crate::{Bounds, Stored, Term};

pub(crate) fn require(holds: bool, problem: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

/// The limits that must hold before the loss is lowered for this model.
pub(crate) fn check_sizes(stored: &Stored) -> Result<(), String> {
    require((1..=MAX_OUTPUTS).contains(&stored.labels), "its number of labels is out of range")?;
    let classes = stored.classes.as_ref().map_or(2, |classes| classes.len());
    require((2..=MAX_CLASSES).contains(&classes), "its number of classes is out of range")?;
    require(
        stored.schema.features.iter().all(|info| info.levels.len() < MAX_BINS),
        "a feature has too many levels",
    )
}

pub(crate) fn check_against(stored: &Stored, program: &Program) -> Result<(), String> {
    let outputs = program.outputs();
    require(
        [stored.base_scores.len(), stored.bounds.len()] == [outputs; 2],
        "its starting scores do not match its loss",
    )?;
    require(stored.bounds.iter().all(|Bounds { low, high }| low <= high), "its bounds are out of order")?;
    require(stored.terms.len().is_multiple_of(outputs), "its last round is not whole")?;
    let statistics =
        [stored.statistics.len(), stored.scoring_statistics.len()] == [program.statistics.len(); 2];
    require(
        statistics && stored.learned.len() == program.learned.len(),
        "its constants do not match its loss",
    )?;
    // JSON would write any of these as `null`, and the file would not open again.
    let numbers = [&stored.base_scores, &stored.learned, &stored.statistics, &stored.scoring_statistics];
    require(
        numbers.into_iter().flatten().chain([&stored.jitter]).all(|number| number.is_finite()),
        "one of its constants is not finite",
    )?;
    if let Some(Classes::Numbers(classes)) = &stored.classes {
        require(classes.iter().all(|class| class.is_finite()), "one of its classes is not finite")?;
    }
    let fits = match stored.offset_outputs {
        OffsetOutputs::All => true,
        OffsetOutputs::Only(output) => outputs > 1 && output < outputs,
        OffsetOutputs::Unclear => outputs > 1,
    };
    require(fits, "its offset goes to an output that it lacks")?;
    if let Some(calibration) = &stored.calibration {
        calibration
            .check(&stored.schema, program.predictions.len())
            .map_err(|problem| format!("its calibration: {problem}"))?;
    }
    let check = |(at, term): (usize, &Term)| match stored.terms[..at]
        .last()
        .is_some_and(|before| before.has_splits_of(term))
    {
        true => Ok(()),
        false => term.check(&stored.schema).map_err(|problem| format!("term {at}: {problem}")),
    };
    stored.terms.iter().enumerate().try_for_each(check)
}
