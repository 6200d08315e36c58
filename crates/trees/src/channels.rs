//! The search for the splits of a tree that several outputs share.
//!
//! A row's gradient is then a short vector of channels, which have one curvature, and a split gains what all channels
//! gain together. The row's own pair holds the vector's length, so that sampling, weights and noise work as they do for one
//! output. Each two channels share a further word, and have a further plane of the histogram.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u64x8};
use lossmith_model::route::BinRule;

use crate::categorical::best_set;
use crate::entries::{Entries, GradientPair, Segment};
use crate::histogram::Line;
use crate::scan::{Cut, Leader, Window, advance};
use crate::search::NodeContext;
use crate::split::{Split, SplitEvaluator, TileSums, Totals};
use crate::table::LANES;

/// The most channels of a gradient.
pub const MOST_CHANNELS: usize = 8;
const MOST_PLANES: usize = MOST_CHANNELS / 2;
const POWER_ITERATIONS: usize = 3;

type Vector = [f64; MOST_CHANNELS];

/// The sums of some rows' channels, two in a word.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ChannelSums(pub [u64; MOST_PLANES]);

impl ChannelSums {
    fn add(&mut self, words: impl Iterator<Item = u64>) {
        self.0.iter_mut().zip(words).for_each(|(sum, word)| *sum = sum.wrapping_add(word));
    }

    pub fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|plane| self.0[plane].wrapping_sub(other.0[plane])))
    }

    fn vector(self) -> Vector {
        let halves = self.0.map(|word| [GradientPair(word).gradient(), GradientPair(word).curvature()]);
        bytemuck::cast(halves)
    }

    /// The squared length.
    pub fn square(self) -> f64 {
        dot(&self.vector(), &self.vector())
    }
}

fn dot(a: &Vector, b: &Vector) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The channels of the rows that were drawn for a tree, as integers. For one output there are none.
#[derive(Clone, Copy, Default)]
pub(crate) struct Channels<'a> {
    pub count: usize,
    /// For each row of the binned table, a word for each plane.
    pub words: &'a [u64],
}

impl Channels<'_> {
    pub fn planes(&self) -> usize {
        self.count.div_ceil(2)
    }

    /// Writes the words of some entries, from the `directions` of a table of so many rows. `place` gives a row's
    /// position among the `words`.
    pub fn fill(
        entries: &Entries,
        directions: &[f32],
        rows: usize,
        place: impl Fn(u32) -> usize,
        words: &mut [u64],
    ) {
        let planes = (directions.len() / rows.max(1)).div_ceil(2);
        for (plane, both) in directions.chunks(2 * rows.max(1)).enumerate() {
            for (&row, &pair) in entries.rows.iter().zip(&*entries.pairs) {
                let length = GradientPair(pair).whole_gradient() as f32;
                let part = |at: usize| {
                    both.get(at).map_or(0, |share| (length * share + 0.5f32.copysign(*share)) as i32)
                };
                words[place(row) * planes + plane] =
                    GradientPair::new(part(row as usize), part(rows + row as usize)).0;
            }
        }
    }

    pub fn sum(&self, segments: &[Segment]) -> ChannelSums {
        let (mut sums, planes) = (ChannelSums::default(), self.planes());
        for &row in segments.iter().flat_map(|segment| &*segment.entries.rows) {
            sums.add(self.words[row as usize * planes..][..planes].iter().copied());
        }
        sums
    }

    /// The share of all channels' noise that stands for one channel's in a test of a split. Chance lifts a sum of many
    /// squares less far above its mean than it does one: this follows the quantile of χ² that is 13 for one.
    pub fn noise_share(&self) -> f64 {
        (10.6 + 2.4 * self.count as f64) / (13.0 * self.count as f64)
    }
}

impl TileSums<'_> {
    fn channel_cell(&self, bin: usize, lane: usize) -> ChannelSums {
        let mut sums = ChannelSums::default();
        sums.add(self.channels[bin..].iter().step_by(self.plane_len).map(|line| line.0[lane]));
        sums
    }
}

/// Visits what each threshold of a tile gains, two bins at a time and up to constants of the node. A threshold that may
/// not be used gains minus infinity.
#[inline(always)]
pub(crate) fn scan_channels<S: Simd>(
    simd: S,
    tile: TileSums,
    context: &NodeContext,
    (window, missing_left): (&Window, bool),
    visit: impl FnMut(usize, f32x16<S>),
) {
    match tile.channels.len().div_ceil(tile.plane_len) {
        1 => scan_planes::<S, 1>(simd, tile, context, (window, missing_left), visit),
        2 => scan_planes::<S, 2>(simd, tile, context, (window, missing_left), visit),
        3 => scan_planes::<S, 3>(simd, tile, context, (window, missing_left), visit),
        _ => scan_planes::<S, MOST_PLANES>(simd, tile, context, (window, missing_left), visit),
    }
}

#[inline(always)]
fn scan_planes<S: Simd, const PLANES: usize>(
    simd: S,
    tile: TileSums,
    context: &NodeContext,
    (window, missing_left): (&Window, bool),
    mut visit: impl FnMut(usize, f32x16<S>),
) {
    let (evaluator, total) = (&context.evaluator, context.evaluator.totals.pair.curvature());
    let lambda = evaluator.penalty.lambda.min(1e18) as f32;
    let (least_left, least_right) = window.least(simd, evaluator);
    let means = context.channels.vector().map(|sum| (sum / (total + 2.0 * f64::from(lambda))) as f32);
    let first = |lines: &[Line]| lines.first().filter(|_| missing_left).map_or([0; LANES], |line| line.0);
    let (mut pair_sum, mut count_sum) =
        (u64x8::load_array(simd, first(tile.pairs)), u64x8::load_array(simd, first(tile.counts)));
    let counts = tile.counts.get(1..).unwrap_or_default().as_chunks::<2>().0;
    let (mut planes, mut sums) = ([counts; PLANES], [pair_sum; PLANES]);
    for plane in 0..PLANES {
        let lines = &tile.channels[plane * tile.plane_len..][..tile.pairs.len()];
        (planes[plane], sums[plane]) = (lines[1..].as_chunks().0, u64x8::load_array(simd, first(lines)));
    }
    let (all, nothing) = (i32x16::splat(simd, total as i32), f32x16::splat(simd, f32::NEG_INFINITY));
    for (at, lines) in tile.pairs[1..].as_chunks::<2>().0.iter().enumerate() {
        let curvature = advance(simd, &mut pair_sum, lines).0;
        let mut valid = curvature.simd_ge(least_left) & (all - curvature).simd_ge(least_right);
        if let Some(lines) = counts.get(at) {
            let count = advance(simd, &mut count_sum, lines).0;
            let fewer = count.min(i32x16::splat(simd, evaluator.totals.count as i32) - count);
            valid &= fewer.simd_ge(evaluator.min_count as i32);
        }
        let left = curvature.to_float::<f32x16<S>>() + lambda;
        let right = (all - curvature).to_float::<f32x16<S>>() + lambda;
        let mut squares = f32x16::splat(simd, 0.0);
        for plane in 0..PLANES {
            let (second, first) = advance(simd, &mut sums[plane], &planes[plane][at]);
            let first = first.to_float::<f32x16<S>>() - left * means[2 * plane];
            let second = second.to_float::<f32x16<S>>() - left * means[2 * plane + 1];
            squares += first * first + second * second;
        }
        visit(at, valid.select(squares / (left * right), nothing));
    }
}

/// The best threshold of each of a tile's features.
#[inline(always)]
pub(crate) fn best_channel_cuts<S: Simd>(
    simd: S,
    tile: TileSums,
    context: &NodeContext,
    window: &Window,
) -> [Cut; LANES] {
    let mut best = [Cut::NONE; LANES];
    for missing_left in [false, true].into_iter().take(1 + usize::from(tile.has_missing())) {
        let mut leader = Leader::new(simd, missing_left);
        scan_channels(
            simd,
            tile,
            context,
            (window, missing_left),
            #[inline(always)]
            |_, gains| leader.see(gains),
        );
        Cut::keep_better(&mut best, leader.cuts());
    }
    best
}

/// What all channels gain by a rule on one feature of a tile, whose left side has this curvature.
pub(crate) fn channels_gain(
    tile: TileSums,
    lane: usize,
    rule: &BinRule,
    bins: usize,
    context: &NodeContext,
    curvature: f64,
) -> f64 {
    let mut left = ChannelSums::default();
    for bin in (0..bins).filter(|&bin| rule.goes_left(bin as u16)) {
        left.add(tile.channel_cell(bin, lane).0.into_iter());
    }
    let (all, total) = (context.channels, context.evaluator.totals.pair.curvature());
    let gain =
        |sums: ChannelSums, curvature: f64| sums.square() / (curvature + context.evaluator.penalty.lambda);
    gain(left, curvature) + gain(all.minus(left), total - curvature) - gain(all, total)
}

/// The best division of a category's levels, along the direction in which they differ most.
pub(crate) fn best_channel_set(
    tile: TileSums,
    lane: usize,
    (feature, bins): (usize, usize),
    context: &NodeContext,
    to_beat: f64,
) -> Option<Split> {
    let (evaluator, all) = (&context.evaluator, context.channels.vector());
    let total = evaluator.totals.pair.curvature();
    // Each level's gradient beyond its share of the node's, scaled so that its square is its gain.
    let excess = |bin: usize| {
        let curvature = Some(tile.cell(bin, lane).pair.curvature()).filter(|&curvature| curvature > 0.0)?;
        let (own, share, scale) =
            (tile.channel_cell(bin, lane).vector(), curvature / total, curvature.sqrt().recip());
        Some(std::array::from_fn(|channel| (own[channel] - share * all[channel]) * scale))
    };
    let levels: Vec<Vector> = (0..bins).filter_map(excess).collect();
    let spread: f64 = levels.iter().map(|level| dot(level, level)).sum();
    let mut direction =
        *levels.iter().max_by(|a, b| dot(a, a).total_cmp(&dot(b, b))).filter(|_| spread > to_beat)?;
    for _ in 0..POWER_ITERATIONS {
        let mut next = [0.0; MOST_CHANNELS];
        for level in &levels {
            let along = dot(level, &direction);
            next.iter_mut().zip(level).for_each(|(next, level)| *next += along * level);
        }
        let length = dot(&next, &next).sqrt();
        direction = next.map(|part| part / length);
    }
    let project = |totals: Totals, sums: ChannelSums| Totals {
        pair: GradientPair::new(dot(&sums.vector(), &direction) as i32, totals.pair.curvature() as i32),
        ..totals
    };
    // The direction was chosen for its share of the spread, so it is charged as large a share of the noise.
    let share = levels.iter().map(|level| dot(level, &direction).powi(2)).sum::<f64>() / spread;
    let along = SplitEvaluator {
        totals: project(evaluator.totals, context.channels),
        noise: share * evaluator.noise,
        ..*evaluator
    };
    let cell = |bin: usize| match tile.cell(bin, lane) {
        empty if empty.pair.0 == 0 => empty,
        own => project(own, tile.channel_cell(bin, lane)),
    };
    let split = best_set(cell, feature, bins, &along, to_beat, &mut Vec::new())?;
    let members = (0..bins).filter(|&bin| split.rule.goes_left(bin as u16));
    Some(Split { left: members.fold(Totals::default(), |sum, bin| sum.plus(tile.cell(bin, lane))), ..split })
}
