//! The start of a loss that is undefined where all scores are equal, as a correlation is.

use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_data::Shard;
use lossmith_objective::Order;

use super::Origin;
use super::constant::ConstantFit;
use crate::batch::BatchEvaluator;
use crate::prepared::Prepared;
use crate::step::sample::Draw;

/// What a loss needs that is undefined where all scores are equal.
#[derive(Default)]
pub(super) struct Parting {
    /// The size of the noise that is added to the scores.
    pub jitter: f64,
    /// The offset with the opposite noise.
    pub mirrored: Vec<f64>,
    /// The best constants, and their loss, under noise that is as wide as the labels. It is the better start if it has
    /// less loss: beside the jitter, a loss on the scores' spread over their mean is least at a mean of nearly 0.
    pub spread_start: Option<(Vec<f64>, f64)>,
}

/// A loss such as a correlation exists only once the scores differ. If that is so here, this adds a little noise to
/// the offset.
pub(super) fn part_scores(
    evaluator: &mut BatchEvaluator,
    data: &Prepared,
    origin: &mut Origin,
) -> Result<Parting> {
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

/// Moves the fit off a point that only the jitter speaks for.
pub(super) fn leave_chance(fit: &mut ConstantFit, mirrored: &[f64]) -> Result<()> {
    let [zeros, ones] = [0.0, 1.0].map(|at| vec![at; fit.point.len()]);
    if gains_by_chance(fit, mirrored)? {
        fit.set_all(&zeros);
    }
    let point = fit.point.clone();
    if !slopes_agree(fit, &point, mirrored)? && slopes_agree(fit, &ones, mirrored)? {
        fit.set_all(&ones);
    }
    Ok(())
}

/// Whether the rows' slopes at this point are much the same under the jitter and its opposite. They are not where a
/// link turns, as `f^2` does at 0, and trees would have only the jitter to fit.
fn slopes_agree(fit: &mut ConstantFit, point: &[f64], mirrored: &[f64]) -> Result<bool> {
    let mut slopes = |offset: Option<&[f64]>| -> Result<Vec<f64>> {
        let mut trial = ConstantFit::new(fit.evaluator, offset, fit.constants.clone());
        trial.set_all(point);
        Ok(trial
            .evaluator
            .whole
            .evaluate(&trial.scores, &trial.constants, Order::Gradient)?
            .gradient
            .to_vec())
    };
    let (own, opposite) = (slopes(fit.offset)?, slopes(Some(mirrored))?);
    let mut sums = [&opposite, &own].map(|other| own.iter().zip(other).map(|(a, b)| a * b).sum::<f64>());
    fit.evaluator.cluster.sum(&mut sums)?;
    Ok(sums[0] > 0.5 * sums[1])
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
