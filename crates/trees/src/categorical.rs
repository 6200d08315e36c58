//! The best division of a categorical feature's levels.
//!
//! Sorting levels by their mean gradient and cutting once is optimal on the training rows, but with many levels
//! it finds a large gain in pure noise. So each level's mean is first shrunk towards the node's by the share of
//! it that is expected to be noise (empirical Bayes), and the gain is that of the shrunken means.

use lossmith_base::order_key::to_key;
use lossmith_data::MAX_BINS;
use lossmith_data::bins::FeatureBins;
use lossmith_model::route::BinRule;

use crate::split::{Split, SplitEvaluator, Totals};
use crate::tuning;

const POSITION_MASK: u64 = MAX_BINS.next_power_of_two() as u64 - 1;

pub(crate) struct Level {
    bin: usize,
    totals: Totals,
    curvature: f64,
    /// The level's gradient beyond its share of the node's.
    excess: f64,
    /// The shrunken mean of that excess.
    effect: f64,
}

/// The best division, if its gain exceeds `to_beat`. `cell` gives each bin's sums, and `levels` is working memory.
pub(crate) fn best_set(
    cell: impl Fn(usize) -> Totals,
    feature: usize,
    bins: usize,
    evaluator: &SplitEvaluator,
    to_beat: f64,
    levels: &mut Vec<Level>,
) -> Option<Split> {
    let total = evaluator.totals.pair;
    let mean = total.gradient() / total.curvature();
    let level = |&bin: &u16| {
        let (bin, totals) = (usize::from(bin), cell(bin.into()));
        let curvature = totals.pair.curvature();
        Level { bin, totals, curvature, excess: totals.pair.gradient() - mean * curvature, effect: 0.0 }
    };
    // Which levels a small node has is random, so a branch for each would mostly be mispredicted.
    let (mut present, mut count) = (vec![0; bins], 0);
    for bin in 0..bins {
        present[count] = bin as u16;
        count += usize::from(cell(bin).pair.0 as i32 > 0);
    }
    levels.clear();
    levels.extend(present[..count].iter().map(level));
    // No division gains more than giving every level a leaf of its own would.
    let spread_with = |levels: &[Level], slack: f64| -> f64 {
        levels.iter().map(|level| level.excess * level.excess / (level.curvature + slack)).sum()
    };
    let spread = spread_with(levels, 0.0);
    if levels.len() < 2 || spread <= to_beat {
        return None;
    }
    let degrees_of_freedom = (levels.len() - 1) as f64;

    // One level that stands out among thousands adds little to their spread, so it is also tried alone. Its gain
    // is reduced by about the largest that noise would give among so many.
    let admitted = levels.iter().filter(|level| evaluator.admits(level.totals));
    let gain_alone =
        |level: &Level| level.excess * level.excess / (level.curvature + evaluator.penalty.lambda);
    let mut best = admitted.max_by_key(|level| to_key(gain_alone(level))).map(|level| {
        let gain = evaluator.gain(level.totals.pair.gradient(), level.curvature)
            - 2.0 * degrees_of_freedom.ln() * evaluator.noise;
        (gain, vec![level.bin])
    });

    let concentration =
        levels.iter().map(|level| level.curvature * level.curvature).sum::<f64>() / total.curvature();
    let slack = tuning::UNEVEN_LEVELS * evaluator.unevenness;
    let spread = if slack > 0.0 { spread_with(levels, slack) } else { spread };
    let variance = (spread - degrees_of_freedom * evaluator.noise) / (total.curvature() - concentration);
    if variance > 0.0 && levels.len() > 2 {
        for level in levels.iter_mut() {
            level.effect = level.excess / (level.curvature + evaluator.noise / variance);
        }
        // Integers sort fastest. The last bits of each effect's key give way to the level's position.
        let key = |(at, level): (usize, &Level)| to_key(level.effect) & !POSITION_MASK | at as u64;
        let mut order: Vec<u64> = levels.iter().enumerate().map(key).collect();
        order.sort_unstable();
        let in_order = || order.iter().map(|key| &levels[(key & POSITION_MASK) as usize]);
        let parent_gain = evaluator.parent_gain();
        let centre =
            mean - levels.iter().map(|level| level.effect * level.curvature).sum::<f64>() / total.curvature();
        let (mut left, mut expected, mut cut) = (Totals::default(), 0.0, None);
        let mut to_beat = best.as_ref().map_or(to_beat, |(gain, _)| gain.max(to_beat));
        for (at, level) in in_order().enumerate() {
            left = left.plus(level.totals);
            expected += (centre + level.effect) * level.curvature;
            let gain = evaluator.children_gain(expected, left.pair.curvature()) - parent_gain;
            if gain > to_beat && evaluator.admits(left) {
                (to_beat, cut) = (gain, Some(at));
            }
        }
        if let Some(cut) = cut {
            best = Some((to_beat, in_order().take(cut + 1).map(|level| level.bin).collect()));
        }
    }

    let (gain, side) = best.filter(|(gain, _)| *gain > to_beat)?;
    let members = named_side(side, levels, &cell, evaluator);
    let left = members.iter().fold(Totals::default(), |sum, &bin| sum.plus(cell(bin)));
    evaluator.admits(left).then(|| Split {
        feature,
        rule: BinRule::set(bins, members.into_iter()),
        left,
        gain,
    })
}

/// A threshold among ordered levels as a set, which is the one rule that models have for categories. Missing values
/// are never in a set, so where they go with the lower levels, the upper ones are listed and go left.
pub(crate) fn as_set(split: Split, bins: &FeatureBins, totals: Totals) -> Split {
    let (&BinRule::Threshold { bin, missing_left }, true) = (&split.rule, bins.is_categorical()) else {
        return split;
    };
    let (count, first_upper) = (bins.count(), usize::from(bin) + 1);
    match missing_left {
        true => {
            Split { rule: BinRule::set(count, first_upper..count), left: totals.minus(split.left), ..split }
        }
        false => Split { rule: BinRule::set(count, 1..first_upper), ..split },
    }
}

/// The side of a division that the rule lists. Levels that the node has not seen go the other way, with the
/// missing values if it has any, and else with the larger side.
fn named_side(
    mut side: Vec<usize>,
    levels: &[Level],
    cell: impl Fn(usize) -> Totals,
    evaluator: &SplitEvaluator,
) -> Vec<usize> {
    side.sort_unstable();
    let keep = if levels.iter().any(|level| level.bin == 0) {
        side[0] != 0
    } else {
        2.0 * side.iter().map(|&bin| cell(bin).pair.curvature()).sum::<f64>()
            <= evaluator.totals.pair.curvature()
    };
    if keep {
        side
    } else {
        levels.iter().map(|level| level.bin).filter(|bin| side.binary_search(bin).is_err()).collect()
    }
}
