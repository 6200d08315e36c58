//! The constant scores that training starts from, or the reason why there are none.

mod constant;
mod plateau;
mod refine;
mod search;
mod strata;

use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_data::Shard;
use lossmith_objective::{Constants, Objective, Order, Section};

use self::constant::{ConstantFit, constant_scores};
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
    if jitter > 0.0 && gains_by_chance(&mut whole, &mirrored)? {
        whole.set_all(&vec![0.0; objective.outputs()]);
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

/// What a loss needs that is undefined where all scores are equal.
#[derive(Default)]
struct Parting {
    /// The size of the noise that is added to the scores.
    jitter: f64,
    /// The offset with the opposite noise.
    mirrored: Vec<f64>,
    /// The best constants, and their loss, under noise that is as wide as the labels. It is the better start if it has
    /// less loss: beside the jitter, a loss on the scores' spread over their mean is least at a mean of nearly 0.
    spread_start: Option<(Vec<f64>, f64)>,
}

/// A loss such as a correlation exists only once the scores differ. If that is so here, this adds a little noise to
/// the offset.
fn part_scores(evaluator: &mut BatchEvaluator, data: &Prepared, origin: &mut Origin) -> Result<Parting> {
    let (shard, labels) = (&data.shard, &data.rows.labels[0]);
    let mut fit = ConstantFit::new(evaluator, origin.offset.as_deref(), origin.constants.clone());
    for at in [0.0, 1.0, 0.5] {
        if is_defined_at(&mut fit, at, shard)? {
            return Ok(Parting::default());
        }
    }
    let mean = |sum: f64| shard.cluster.sum_one(sum).map(|sum| sum / shard.total_rows as f64);
    let centre = mean(labels.iter().sum())?;
    let spread = mean(labels.iter().map(|label| (label - centre).powi(2)).sum())?.sqrt();
    let amplitude = 0.01 * if spread > 0.0 { spread.min(1.0) } else { 1.0 };
    fit.set_all(&vec![0.0; fit.point.len()]);
    let with_noise = |amplitude: f64| {
        let mut scores = fit.scores.clone();
        for (output, scores) in scores.chunks_mut(shard.rows.max(1)).enumerate() {
            jitter(scores, amplitude, shard, output);
        }
        scores
    };
    // The noise is uniform, so its deviation is its width over the root of 12.
    let (narrow, wide) = (with_noise(amplitude), with_noise(12f64.sqrt() * spread));
    let mirrored = with_noise(-amplitude);
    if ConstantFit::new(evaluator, Some(&narrow), origin.constants.clone()).loss()?.is_nan() {
        return Ok(Parting::default());
    }
    origin.offset = Some(narrow);

    let (sections, draw) = (evaluator.objective.sections()?, Draw::with_extremes(&data.rows, shard)?);
    let mut fit = ConstantFit::new(evaluator, Some(&wide), origin.constants.clone());
    let is_found =
        fit.search(&sections, &draw).and_then(|found| Ok(found && fit.refine(&sections, 1e-4, 3)?));
    let spread_start = match is_found {
        Ok(true) => Some((fit.point.clone(), fit.loss()?)),
        Err(error @ Error::Exchange(_)) => return Err(error),
        // Under a link, scores that are as wide as the labels may overflow.
        _ => None,
    };
    Ok(Parting { jitter: amplitude, mirrored, spread_start })
}

/// Whether the fit's point gains over scores of 0 under the jitter but loses under its opposite, or the reverse. A search
/// that follows the jitter's chance correlation with the labels can end where a link is flat.
fn gains_by_chance(fit: &mut ConstantFit, mirrored: &[f64]) -> Result<bool> {
    let (point, zeros) = (fit.point.clone(), vec![0.0; fit.point.len()]);
    let mut gain = |offset: Option<&[f64]>| -> Result<f64> {
        let mut trial = ConstantFit::new(fit.evaluator, offset, fit.constants.clone());
        trial.set_all(&zeros);
        let before = trial.loss()?;
        trial.set_all(&point);
        Ok(before - trial.loss()?)
    };
    let gains = [gain(fit.offset)?, gain(Some(mirrored))?];
    Ok(gains[0] * gains[1] < 0.0)
}

/// Whether the loss exists where every score is `at`. Rounding can make a number of 0/0 there, but the slopes then grow
/// without limit as unequal scores are drawn together.
fn is_defined_at(fit: &mut ConstantFit, at: f64, shard: &Shard) -> Result<bool> {
    let point = vec![at; fit.point.len()];
    fit.set_all(&point);
    if fit.loss()?.is_nan() {
        return Ok(false);
    }
    let mut steepness = |amplitude: f64| -> Result<f64> {
        fit.set_all(&point);
        for (output, scores) in fit.scores.chunks_mut(shard.rows.max(1)).enumerate() {
            jitter(scores, amplitude, shard, output);
        }
        Ok(fit.sums(Order::Gradient)?.1.iter().map(|[_, magnitude, _]| magnitude).sum())
    };
    let is_singular = steepness(1e-6)? > 30.0 * steepness(1e-4)?;
    Ok(!is_singular)
}

/// Adds fixed noise of this size to one output's scores. Each `stream` has its own.
pub(crate) fn jitter(scores: &mut [f64], amplitude: f64, shard: &Shard, stream: usize) {
    for (row, score) in scores.iter_mut().enumerate() {
        *score += amplitude * (Key(stream as u64).with(shard.number_of(row) as u64).uniform() - 0.5);
    }
}
