//! Which smoothing an output's loss needs. It is continuation: the smoothing narrows as the fit improves, and the true
//! loss judges every step.

use lossmith_base::Result;
use lossmith_objective::CurveEvaluator;
use serde::{Deserialize, Serialize};

use super::profile::Profile;
use super::sample::{Sample, quantiles};
use super::{State, jitter};
use crate::tuning;

/// The most rows that are searched for jumps, and the intervals that each one's curve is cut into.
const JUMP_ROWS: usize = 128;
const INTERVALS: usize = 16;
/// A change is a jump if it stays whole while its interval is halved this often.
const HALVINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Smoothing {
    None,
    /// Seen from a typical residual, the loss has a corner at each row's minimum, as `abs(r)` has, or `log(1 + r^2)` in
    /// dollars. Rows in their corners would hold a leaf still however its other rows pull. So the lowest `depth` of
    /// the loss becomes a parabola, as in Huber's loss: the slope is multiplied by `(excess/depth)^exponent`. A width
    /// in units of loss suits relative errors too, and to first order it does not move a quantile.
    Corner {
        depth: f64,
        exponent: f64,
    },
    /// The loss jumps. The slope is its central difference over about `width` on each side.
    Jumps {
        width: f64,
    },
}

impl Smoothing {
    pub fn corner(sample: &Sample) -> Option<Self> {
        // Near its minimum a row's excess goes as a power `p` of the distance, and `2/p - 1` is the exponent that makes
        // it a parabola. Two points on the way down give that.
        let (mut at, mut evaluator) = (sample.scores.clone(), CurveEvaluator::default());
        let (mut excess, mut slopes) = (sample.excess.clone(), sample.slopes.clone());
        // Rows on a plateau do not count.
        let weight = |row: usize| {
            sample.weights[row]
                * ((sample.slopes[row] * sample.distance(row)).abs() / sample.excess[row]).min(1.0)
        };
        let away: Vec<usize> =
            (0..sample.len()).filter(|&row| excess[row] > 0.0 && slopes[row] != 0.0).collect();
        let (mut depth, mut exponents) = (None, Vec::new());
        for _ in 0..tuning::CORNER_HOPS {
            for &row in &away {
                let distance = sample.minima[row].at - at[row];
                at[row] += distance.abs().min(excess[row] / slopes[row].abs()).copysign(distance) / 2.0;
            }
            let there = evaluator.slopes(&sample.curves, &at);
            let lower: Vec<f64> =
                there.value.iter().zip(&sample.minima).map(|(loss, least)| loss - least.loss).collect();
            let exponent = |row: usize| {
                1.0 - 2.0 * (there.gradient[row] / slopes[row]).ln() / (lower[row] / excess[row]).ln()
            };
            // The upper quartile, since the corner may be on one side only.
            exponents.push(quantiles(away.iter().map(|&row| (exponent(row), weight(row))), [0.75]).pop()?);
            depth = depth.or(quantiles(away.iter().map(|&row| (lower[row], weight(row))), [0.5]).pop());
            (excess, slopes) = (lower, there.gradient.clone());
        }
        let exponent = exponents.pop().filter(|&exponent| exponent > tuning::CORNER_LEAST)?;
        let mut corner = Self::Corner { depth: depth?, exponent: exponent.min(32.0).log2().round().exp2() };
        corner.narrow_corner(2.0 * tuning::CORNER_WIDTH);
        Some(corner)
    }

    pub fn jumps(sample: &Sample) -> Option<Self> {
        let share = jump_sizes(sample).iter().map(|&(row, size)| sample.weights[row] * size).sum::<f64>();
        let rows = jump_rows(sample).into_iter().map(|row| sample.weights[row]).sum::<f64>();
        (share > tuning::JUMP_SHARE * rows * sample.mean_excess())
            .then(|| Self::Jumps { width: tuning::JUMP_WIDTH * sample.length() })
    }

    /// Multiplies a corner's width, in units of the score, by `factor`. Jumps do best when left as wide as they are.
    pub fn narrow_corner(&mut self, factor: f64) {
        if let Self::Corner { depth, exponent } = self {
            *depth *= factor.powf(2.0 / (1.0 + *exponent));
        }
    }

    /// Whether it differs from `other` only in its width.
    pub fn is_like(self, other: Self) -> bool {
        match (self, other) {
            (Self::Corner { exponent, .. }, Self::Corner { exponent: other, .. }) => exponent == other,
            _ => std::mem::discriminant(&self) == std::mem::discriminant(&other),
        }
    }

    /// Keeps in step with an excess loss that has fallen by `ratio`.
    pub fn follow(&mut self, ratio: f64) {
        if let Self::Corner { depth: size, .. } | Self::Jumps { width: size } = self {
            *size *= ratio;
        }
    }
}

/// The first width of each kink that rows share. It is about how far noise of one length in the scores moves them from
/// it, as if that were at right angles to where they are.
pub(super) fn shared_widths(state: &mut State, profiles: &[Profile]) -> Result<Vec<f64>> {
    // A sum over the whole table is one draw of its noise, so several are averaged.
    const DRAWS: usize = 4;
    let (shard, mut widths) = (&state.data.shard, vec![0.0; state.evaluator.objective.shared_kinks()]);
    if widths.is_empty() {
        return Ok(widths);
    }
    let mut distances = |scores: &[f64]| {
        let scores = state.evaluator.bounded(scores);
        state.evaluator.whole.shared_kinks(&scores, &state.constants)
    };
    let before = distances(&state.scores)?;
    for draw in 0..DRAWS {
        let mut noisy = state.scores.to_vec();
        for (output, scores) in noisy.chunks_mut(shard.rows.max(1)).enumerate() {
            jitter(scores, 2.0 * profiles[output].length, shard, draw * profiles.len() + output);
        }
        let moves = before
            .iter()
            .zip(distances(&noisy)?)
            .map(|(before, after)| (after * after - before * before).abs().sqrt());
        for (at, moved) in moves.enumerate().filter(|(_, moved)| moved.is_finite()) {
            widths[at / shard.rows] += tuning::KINK_WIDTH * moved / (DRAWS * shard.total_rows) as f64;
        }
    }
    shard.cluster.sum(&mut widths)?;
    Ok(widths)
}

fn jump_rows(sample: &Sample) -> Vec<usize> {
    let rows: Vec<usize> = (0..sample.len()).filter(|&row| sample.excess[row].is_finite()).collect();
    rows.iter().copied().step_by(rows.len().div_ceil(JUMP_ROWS).max(1)).collect()
}

/// One end of an interval of a row's curve.
#[derive(Clone, Copy)]
struct End {
    at: f64,
    loss: f64,
    slope: f64,
}

/// For each row that has one, the size of the largest jump up on the way out from its minimum.
fn jump_sizes(sample: &Sample) -> Vec<(usize, f64)> {
    let (rows, length) = (jump_rows(sample), sample.length());
    let (curves, mut evaluator) = (sample.curves.take(&rows), CurveEvaluator::default());
    let mut ends = |at: Vec<f64>| -> Vec<End> {
        let there = evaluator.slopes(&curves, &at);
        (0..at.len())
            .map(|place| End { at: at[place], loss: there.value[place], slope: there.gradient[place] })
            .collect()
    };
    // The rise from the inner end to the outer that neither end's slope explains.
    let unexplained = |[inner, outer]: &[End; 2]| {
        let rise =
            outer.loss - inner.loss - inner.slope.abs().max(outer.slope.abs()) * (outer.at - inner.at).abs();
        if rise.is_finite() { rise } else { 0.0 }
    };
    let centres = ends(
        rows.iter()
            .map(|&row| sample.scores[row] + sample.reach(row).copysign(sample.distance(row)))
            .collect(),
    );
    let mut largest: Vec<[End; 2]> = centres.iter().map(|&centre| [centre; 2]).collect();
    for side in [-2.0, 2.0] {
        let mut inner = centres.clone();
        for interval in 1..=INTERVALS / 2 {
            let stride = |row: usize| side * sample.reach(row).max(length) / (INTERVALS / 2) as f64;
            let outer = ends(
                rows.iter()
                    .zip(&centres)
                    .map(|(&row, centre)| centre.at + interval as f64 * stride(row))
                    .collect(),
            );
            for (largest, pair) in largest.iter_mut().zip(inner.iter().zip(&outer).map(|(&a, &b)| [a, b])) {
                *largest = if unexplained(&pair) > unexplained(largest) { pair } else { *largest };
            }
            inner = outer;
        }
    }
    let sizes: Vec<f64> = largest.iter().map(unexplained).collect();
    let least = 1e-6 * sample.mean_excess();
    let is_whole = |pair: &[End; 2], size: f64| size > least && unexplained(pair) > 0.6 * size;
    for _ in 0..HALVINGS {
        if !largest.iter().zip(&sizes).any(|(pair, &size)| is_whole(pair, size)) {
            break;
        }
        let middles = ends(largest.iter().map(|[inner, outer]| inner.at.midpoint(outer.at)).collect());
        for (pair, middle) in largest.iter_mut().zip(middles) {
            let halves = [[pair[0], middle], [middle, pair[1]]];
            *pair = halves[usize::from(unexplained(&halves[1]) > unexplained(&halves[0]))];
        }
    }
    let remaining = rows.into_iter().zip(&largest).zip(sizes);
    remaining
        .filter(|&((_, pair), size)| is_whole(pair, size))
        .map(|((row, pair), _)| (row, unexplained(pair)))
        .collect()
}
