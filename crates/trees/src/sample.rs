//! Chooses the rows that splits are searched on, and turns their gradients into integers.
//!
//! A row is kept with a probability that follows its share of the gradient, and is weighted by the inverse, so
//! that every histogram is an unbiased estimate of the one over all rows.

use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use lossmith_base::random::Key;
use lossmith_base::threads::{BLOCK, pieces};

use crate::entries::{Entries, EntryBuffer, GradientPair};
use crate::pack::pack;
use crate::{Regularisation, Slopes};

/// Tables up to this size always use every row.
const SMALL_TABLE: f64 = 10_000.0;
/// The rows for each leaf at which a sample from a very large table stops costing accuracy.
const ROWS_PER_LEAF: f64 = 11_000.0;
/// Small trees fit slowly, so that each split counts for more; they get the sample of a tree of this many leaves.
const FEWEST_LEAVES: usize = 48;
/// The largest share of the rows that is drawn. On smaller tables the sample's noise is lost in the table's own.
const LARGEST_SHARE: f64 = 0.6;
/// From this many rows and features the table's own noise hides less, and more splits are nearly tied.
const LARGE_FROM: f64 = 80_000.0;
const WIDE_FROM: usize = 20;
const LARGEST_SHARE_IF_WIDE: f64 = 0.75;
/// With higher odds of drawing a row, a sample saves too little, and all rows are used.
const MOST_ODDS: f64 = 6.0;
/// From this many rows, one row's share of the integers is small enough for plain rounding to be biased.
const DITHER_FROM: usize = 100_000;

/// The number of rows to draw from a table for a tree of so many leaves. The noise that sampling adds to a
/// split goes as `1/sample - 1/rows`, and what it costs as that times the number of leaves.
pub(crate) fn sample_size(
    rows: f64,
    features: usize,
    leaves: usize,
    regularisation: &Regularisation,
) -> Option<f64> {
    let most = if regularisation.is_even {
        // Where gradients are all about as large, there are no small ones to leave out cheaply.
        LARGEST_SHARE.midpoint(1.0)
    } else if rows >= LARGE_FROM && features >= WIDE_FROM {
        LARGEST_SHARE_IF_WIDE
    } else {
        LARGEST_SHARE
    };
    let enough = ROWS_PER_LEAF * leaves.max(FEWEST_LEAVES) as f64;
    let odds = regularisation.sample_odds * (enough / rows).min(most / (1.0 - most));
    (rows > SMALL_TABLE && odds < MOST_ODDS).then(|| rows * odds / (1.0 + odds))
}

/// How one tree's entries are drawn.
pub(crate) struct Sampler<'a> {
    slopes: &'a Slopes<'a>,
    /// The integers for one unit of gradient and of curvature. Powers of two, so that small whole numbers stay exact.
    pub gradient_scale: f64,
    pub curvature_scale: f64,
    /// `None` keeps every row.
    chance: Option<Chance>,
    /// Each row's least probability. It may be empty.
    least_chances: &'a [f32],
    seed: u32,
}

/// A row's probability of being drawn, for each unit of its gradient and of its curvature.
#[derive(Clone, Copy)]
struct Chance {
    by_gradient: f32,
    by_curvature: f32,
}

impl<'a> Sampler<'a> {
    pub fn new(slopes: &'a Slopes<'a>, size: Option<f64>, least_chances: &'a [f32], key: Key) -> Self {
        // Half the range is left for the sample's fluctuation.
        let shard = slopes.shard;
        let (most, mean_weight) = (0.93 * f64::from(1 << 30) * shard.row_weight, shard.mean_weight());
        let (lowest, highest) = (1e-25 / mean_weight.max(1.0), 1e25 / mean_weight.max(1.0));
        let scale =
            |total: f64| (most / total).clamp(lowest, highest).log2().floor().exp2() / shard.row_weight;
        let (gradient, curvature) = (slopes.gradient_magnitude, slopes.curvature_magnitude);
        let single = |chance: f64| (chance * mean_weight).min(1e25) as f32;
        let chance = size.map(|size| Chance {
            by_gradient: single(0.75 * size / gradient),
            by_curvature: single(0.25 * size / curvature),
        });
        let seed = key.0 as u32;
        Self {
            slopes,
            gradient_scale: scale(gradient),
            curvature_scale: scale(curvature),
            chance,
            least_chances,
            seed,
        }
    }

    /// Writes the entries drawn from `rows` to the start of `out`, and returns their number.
    pub fn draw(&self, rows: Range<usize>, out: &mut EntryBuffer) -> usize {
        let (shard, mut len) = (self.slopes.shard, 0);
        let dither = self.chance.is_some() || shard.total_rows >= DITHER_FROM;
        for block in shard.within_runs(rows).flat_map(|rows| pieces(rows, BLOCK)) {
            let room = out.first(len + BLOCK);
            let room = Entries { rows: &mut room.rows[len..], pairs: &mut room.pairs[len..] };
            len += match self.slopes.weights {
                Some(weights) if !dither && shard.total_weight < DITHER_FROM as f64 => {
                    // Only with vector instructions is rounding one instruction and not a call.
                    dispatch!(lossmith_base::simd::level(), _simd => self.draw_exactly(block, weights, room))
                }
                _ => {
                    dispatch!(lossmith_base::simd::level(), simd => self.draw_block(simd, block, dither, room))
                }
            };
        }
        len
    }

    /// Rows of very low curvature must still count, or a node of them could never split.
    fn least_curvature(&self, dither: bool) -> f32 {
        if self.slopes.regularisation.in_rows.is_some() && !dither { 1.0 } else { f32::MIN }
    }

    /// Rounds before weighting, so that a weight of 2 gives exactly what the row twice would.
    #[inline(always)]
    fn draw_exactly(&self, rows: Range<usize>, weights: &[f64], out: Entries) -> usize {
        let unit = self.slopes.shard.row_weight;
        let mut fixed = [[0; BLOCK]; 2];
        let given =
            [(self.slopes.gradient, self.gradient_scale), (self.slopes.curvature, self.curvature_scale)];
        for (fixed, (values, scale)) in fixed.iter_mut().zip(given) {
            let scale = f64::from((scale * unit) as f32);
            for ((fixed, &value), weight) in
                fixed.iter_mut().zip(&values[rows.clone()]).zip(&weights[rows.clone()])
            {
                *fixed = ((f64::from(value) * scale).round_ties_even() * (weight / unit)).round() as i32;
            }
        }
        let [gradients, curvatures] = &fixed;
        let (least, mut kept) = (self.least_curvature(false) as i32, 0);
        for (at, row) in rows.enumerate() {
            (out.rows[kept], out.pairs[kept]) =
                (row as u32, GradientPair::new(gradients[at], curvatures[at].max(least)).0);
            kept += usize::from(weights[row] > 0.0);
        }
        kept
    }

    #[inline(always)]
    fn draw_block<S: Simd>(&self, simd: S, rows: Range<usize>, dither: bool, out: Entries) -> usize {
        let mut weights = [1.0f32; BLOCK];
        // Weights of any size must fit single precision.
        let mean_weight = self.slopes.shard.mean_weight();
        let [gradient_scale, curvature_scale] =
            [self.gradient_scale, self.curvature_scale].map(|scale| (scale * mean_weight) as f32);
        if let Some(given) = self.slopes.weights {
            let per_mean = 1.0 / mean_weight;
            weights
                .iter_mut()
                .zip(&given[rows.clone()])
                .for_each(|(weight, given)| *weight = (given * per_mean) as f32);
        }
        weights[rows.len()..].fill(0.0);
        let least = self.least_curvature(dither);
        let lanes = S::u32s::from_fn(simd, |lane| lane as u32);
        let shift = self.slopes.shard.number_of(rows.start).wrapping_sub(rows.start);
        let (seed, mut kept) = (self.seed.wrapping_add(shift as u32), 0);
        let len = S::f32s::LEN;
        for (first, weights) in rows.clone().step_by(len).zip(weights.chunks_exact(len)) {
            let weight = S::f32s::from_slice(simd, weights);
            let mut gradient = leading(simd, &self.slopes.gradient[first..]) * weight;
            let mut curvature = leading(simd, &self.slopes.curvature[first..]) * weight;
            let numbers = lanes + first as u32;
            let random = hash::<S>(numbers + seed);
            let mut keep = weight.simd_gt(0.0);
            if let Some(Chance { by_gradient, by_curvature }) = self.chance {
                let mut chance = (gradient.abs() * by_gradient + curvature.abs() * by_curvature).min(1.0);
                if !self.least_chances.is_empty() {
                    chance = chance.max(leading(simd, &self.least_chances[first..]));
                }
                keep = unit_interval::<S>(random >> 8, 24).simd_lt(chance);
                let inverse = S::f32s::splat(simd, 1.0) / chance.max(1e-9);
                (gradient, curvature) = (gradient * inverse, curvature * inverse);
            }
            let noise =
                if dither { unit_interval::<S>(random & 0xFF, 8) - 0.5 } else { S::f32s::splat(simd, 0.0) };
            let gradient: S::i32s = (gradient * gradient_scale + noise).round_ties_even().to_int();
            let curvature: S::i32s =
                (curvature * curvature_scale + noise).round_ties_even().max(least).to_int();
            // As in `GradientPair::new`, a negative curvature borrows from the gradient.
            let keep = keep.to_bitmask();
            let (low, high) = (pack(simd, curvature, keep), pack(simd, gradient + (curvature >> 31), keep));
            let pairs =
                if cfg!(target_endian = "little") { low.interleave(high) } else { high.interleave(low) };
            pack(simd, numbers, keep).store_slice(&mut out.rows[kept..][..len]);
            pairs.0.bitcast::<S::u64s>().store_slice(&mut out.pairs[kept..][..len / 2]);
            pairs.1.bitcast::<S::u64s>().store_slice(&mut out.pairs[kept + len / 2..][..len / 2]);
            kept += keep.count_ones() as usize;
        }
        kept
    }

    /// The sum of squared gradients of `entries`, where a weight counts as that many rows.
    pub fn sum_of_squares(&self, entries: &Entries) -> u64 {
        let squares = entries.pairs.iter().map(|&pair| GradientPair(pair).whole_gradient().pow(2) as u64);
        let Some(weights) = self.slopes.weights else { return squares.fold(0, u64::wrapping_add) };
        let each_row = |(square, &row): (u64, &u32)| {
            (square as f64 * self.slopes.shard.row_weight / weights[row as usize]) as u64
        };
        squares.zip(entries.rows.iter()).map(each_row).fold(0, u64::wrapping_add)
    }
}

/// A vector of the first values, with zeros past the end.
#[inline(always)]
fn leading<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    match values.get(..S::f32s::LEN) {
        Some(values) => S::f32s::from_slice(simd, values),
        None => S::f32s::from_fn(simd, |lane| values.get(lane).copied().unwrap_or(0.0)),
    }
}

#[inline(always)]
fn hash<S: Simd>(mut bits: S::u32s) -> S::u32s {
    bits *= 0x9E37_79B1;
    bits = (bits ^ (bits >> 16)) * 0x21F0_AAAD;
    bits = (bits ^ (bits >> 15)) * 0x735A_2D97;
    bits ^ (bits >> 15)
}

/// Random integers of so many bits as numbers strictly between 0 and 1.
#[inline(always)]
fn unit_interval<S: Simd>(random: S::u32s, bits: u32) -> S::f32s {
    let width = 1.0 / (1u32 << bits) as f32;
    (random.bitcast::<S::i32s>().to_float::<S::f32s>() * width + width / 2.0).min(1.0f32.next_down())
}
