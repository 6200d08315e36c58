//! The constant scores that training starts from, or the reason why there are none.

mod constant;
mod parting;
mod plateau;
mod refine;
mod search;
mod strata;
mod valleys;

use lossmith_base::{Error, Result};
use lossmith_objective::{Constants, Objective, Section};

use self::constant::{ConstantFit, constant_scores};
pub(crate) use self::parting::jitter;
use self::parting::{Parting, leave_chance, part_scores};
use super::sample::Draw;
use crate::batch::BatchEvaluator;
use crate::prepared::Prepared;

const MOST_SWEEPS: usize = 30;
const MOST_PASSES: usize = 60;
/// From this many rows, a start need not be exact to rounding.
const LARGE_TABLE: usize = 100_000;

/// Where training begins.
pub(crate) struct Origin {
    /// The fixed part of every score: the offset, and any earlier model.
    pub offset: Option<Vec<f64>>,
    /// The constant to add to it, or `None` to fit one.
    pub base_score: Option<f64>,
    pub constants: Constants,
}

pub(crate) struct Start {
    /// The constant scores with the least loss. Training starts elsewhere if they lie on a plateau.
    pub best_constant: Vec<f64>,
    pub base_scores: Vec<f64>,
    pub scores: Vec<f64>,
    pub constants: Constants,
    /// The size of the fixed noise that a loss needs if it is undefined where all scores are equal, or 0.
    pub jitter: f64,
    /// Each output's section, or `None` for a quadratic loss, which needs none.
    pub sections: Option<Vec<Section>>,
}

/// Finds the start. It leaves the evaluator with bounds that keep the loss finite.
pub(crate) fn initialise(
    evaluator: &mut BatchEvaluator,
    data: &Prepared,
    mut origin: Origin,
) -> Result<Start> {
    let (objective, shard) = (evaluator.objective, &data.shard);
    let Parting { jitter, mirrored, spread_start } =
        if objective.is_coupled() { part_scores(evaluator, data, &mut origin)? } else { Parting::default() };
    let mut whole = ConstantFit::new(evaluator, origin.offset.as_deref(), origin.constants.clone());
    whole.has_jitter = jitter > 0.0;
    let is_quadratic =
        origin.constants == Constants::default() && objective.is_quadratic() && whole.solve_quadratic()?;
    let sections = (!is_quadratic).then(|| objective.sections()).transpose()?;
    if let Some(sections) = &sections {
        let mut draw = Draw::with_extremes(&data.rows, shard)?;
        if let Some(classes) = many_classes(objective) {
            draw = draw.stratified(&data.rows, shard, classes)?;
        }
        let (precision, sweeps) =
            if shard.total_rows < LARGE_TABLE { (1e-13, MOST_SWEEPS) } else { (1e-4, 3) };
        // A sample can lack the rows that give the loss its minimum, or those that make it undefined.
        let mut is_found = !objective.is_coupled()
            && whole.search_sample(sections, &draw, precision).unwrap_or(false)
            && whole.refine(sections, precision, sweeps)?;
        if !is_found {
            whole.constants.learned.clone_from(&origin.constants.learned);
            is_found = whole.search(sections, &draw)? && whole.refine(sections, precision, MOST_SWEEPS)?;
        }
        if !is_found {
            let scores = whole.scores;
            return Err(match whole.evaluator.first_failure(&scores, &whole.constants)? {
                Some((row, problem)) => data.error(row, problem),
                None => Error::NotFinite(
                    "the loss is not finite on the training data at any constant score".into(),
                ),
            });
        }
    }
    for (output, section) in sections.iter().flatten().enumerate().filter(|_| shard.total_rows < LARGE_TABLE)
    {
        whole.centre(section, output)?;
    }
    if let Some((point, loss)) = spread_start {
        let (own_point, own_loss) = (whole.point.clone(), whole.loss()?);
        whole.set_all(&point);
        if !(loss < own_loss - 1e-6 * own_loss.abs() && whole.loss()?.is_finite()) {
            whole.set_all(&own_point);
        }
    }
    if jitter > 0.0 {
        leave_chance(&mut whole, &mirrored)?;
    }
    let best_constant = whole.point.clone();
    for (output, section) in sections.iter().flatten().enumerate() {
        whole.leave_plateau(section, output, shard)?;
    }
    if let Some(score) = origin.base_score {
        (0..objective.outputs()).for_each(|output| whole.set(output, score));
        whole.constants.learned = origin.constants.learned;
    }
    whole.refresh_statistics()?;
    let ConstantFit { point, constants, mut scores, .. } = whole;
    let fill = constant_scores(origin.offset.as_deref(), shard.rows, &point);
    scores
        .chunks_mut(shard.rows.max(1))
        .enumerate()
        .for_each(|(output, scores)| fill(output, 0..shard.rows, scores));
    Ok(Start { best_constant, base_scores: point.clone(), scores, constants, jitter, sections })
}

/// The number of classes, if a draw's extremes do not have them all.
fn many_classes(objective: &Objective) -> Option<usize> {
    objective.program().shape.classes.filter(|&classes| classes > 2)
}
