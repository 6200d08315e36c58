//! One split for a whole level of a tree, as in CatBoost's symmetric trees.
//!
//! A split that is chosen on the rows of all nodes fits less noise than each node's own best does, and finds an
//! interaction that is too weak to stand out in any one node. A node takes its own split only where it cannot
//! make the shared one, or where a feature that cannot be shared is clearly better.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use crate::categorical::as_set;
use crate::channels::scan_channels;
use crate::entries::GradientPair;
use crate::histogram::Line;
use crate::scan::{Cut, Window};
use crate::search::{NodeContext, Search};
use crate::split::{Split, TileSums};
use crate::table::{LANES, Tile};
use crate::tuning;

/// A node of the level, with the best split that it has by itself.
pub(crate) struct LevelNode<'a> {
    pub context: &'a NodeContext,
    /// By part.
    pub histogram: Vec<&'a [Line]>,
    pub split: &'a mut Option<Split>,
}

/// A threshold, and where its feature lies in a histogram.
#[derive(Clone, Copy)]
struct Shared {
    gain: f32,
    feature: usize,
    bin: u16,
    part: usize,
    tile: usize,
    lane: usize,
}

impl Search<'_> {
    /// Gives the nodes the threshold that gains most in all of them together.
    pub fn share_split(&self, mut nodes: Vec<LevelNode>) {
        nodes.retain(|node| node.context.evaluator.can_split());
        let Some(shared) = self.best_shared(&nodes).filter(|_| nodes.len() > 1) else { return };
        for node in nodes {
            let Some(split) = self.split_at(shared, &node) else { continue };
            let to_beat = split.gain + tuning::OWN_SPLIT_NOISE * node.context.noise;
            if node.split.as_ref().is_none_or(|own| self.is_shareable(own.feature) || own.gain <= to_beat) {
                *node.split = Some(split);
            }
        }
    }

    /// Only a node's own search divides unordered levels, and keeps to a monotone constraint.
    fn is_shareable(&self, feature: usize) -> bool {
        let is_free = self.constraints.directions.as_ref().is_none_or(|all| all[feature] == 0);
        is_free && self.matrix.columns.bins()[feature].is_ordered()
    }

    fn best_shared(&self, nodes: &[LevelNode]) -> Option<Shared> {
        let (bins, is_shareable) = (self.matrix.columns.bins(), |feature| self.is_shareable(feature));
        let (mut best, mut gains) = (None::<Shared>, Vec::new());
        for (part, layout) in self.matrix.layout().parts.iter().enumerate() {
            for (at, tile) in layout.tiles.iter().enumerate() {
                if !tile.features.iter().any(|&feature| is_shareable(feature)) {
                    continue;
                }
                gains.clear();
                gains.resize(tile.lines.len(), [0.0; LANES]);
                for node in nodes {
                    let sums = self.tile_sums(layout, tile, node.histogram[part]);
                    dispatch!(lossmith_base::simd::level(), simd => match self.channels.count {
                        0 => add_gains(node.context, tile, sums.pairs, &mut gains),
                        _ => add_channel_gains(simd, node.context, tile, sums, &mut gains),
                    });
                }
                for (lane, &feature) in
                    tile.features.iter().enumerate().filter(|(_, feature)| is_shareable(**feature))
                {
                    let own = gains.iter().map(|gains| gains[lane]).zip(0..).take(bins[feature].count());
                    let (gain, bin) =
                        own.fold((0.0, 0), |best, next| if next.0 > best.0 { next } else { best });
                    if best.map_or(gain > 0.0, |best| {
                        gain > best.gain || (gain == best.gain && feature < best.feature)
                    }) {
                        best = Some(Shared { gain, feature, bin, part, tile: at, lane });
                    }
                }
            }
        }
        best
    }

    /// A node's split at the shared threshold, if it may make it.
    fn split_at(&self, shared: Shared, node: &LevelNode) -> Option<Split> {
        let (Shared { feature, bin, lane, .. }, evaluator) = (shared, &node.context.evaluator);
        let (part, bins) = (&self.matrix.layout().parts[shared.part], &self.matrix.columns.bins()[feature]);
        let sums = self.tile_sums(part, &part.tiles[shared.tile], node.histogram[shared.part]);
        let split = |missing_left: bool| {
            let cut = Cut { gain: 0.0, bin, missing_left };
            let (rule, left) = cut.resolve(sums, lane, evaluator, bins.count(), self.settings.centres_splits);
            let gain = self.gain(node.context, sums, (feature, lane), &rule, left);
            evaluator.admits(left).then_some(Split { feature, rule, left, gain })
        };
        let split = [false, true].into_iter().filter_map(split).reduce(Split::better)?;
        // The caller's least gain holds, but not the one that guards against a node's own choice among many.
        let is_made = node.context.allows(feature) && split.gain >= self.evaluator.penalty.min_gain;
        is_made.then(|| as_set(split, bins, evaluator.totals))
    }
}

/// Adds what each threshold of a tile gains in one node, with missing values on their better side.
#[inline(always)]
fn add_gains(context: &NodeContext, tile: &Tile, lines: &[Line], gains: &mut [[f32; LANES]]) {
    let (penalty, total) = (&context.evaluator.penalty, context.evaluator.totals.pair);
    let (lambda, least) = (penalty.lambda.min(1e18) as f32, penalty.min_child_weight as f32);
    let whole = total.curvature() as f32 + 2.0 * lambda;
    let mean = total.gradient() as f32 / whole;
    let allowed: [f32; LANES] = std::array::from_fn(|lane| {
        f32::from(tile.features.get(lane).is_some_and(|&feature| context.allows(feature))) * whole
    });
    let gain = |pair: u64| {
        let (gradient, left) =
            (GradientPair(pair).whole_gradient() as i32 as f32, pair as i32 as f32 + lambda);
        let (excess, right) = (gradient - left * mean, whole - left);
        let gain = excess * excess / (left * right);
        if (left >= least + lambda) & (right >= least + lambda) { gain } else { 0.0 }
    };
    let (missing, mut left) = (lines[0], Line::default());
    let has_missing = missing != Line::default();
    for (line, gains) in lines.iter().zip(gains).skip(1) {
        left = left.plus(line);
        if !has_missing {
            (0..LANES).for_each(|lane| gains[lane] += allowed[lane] * gain(left.0[lane]));
            continue;
        }
        let with_missing = left.plus(&missing);
        for lane in 0..LANES {
            let (one, other) = (gain(left.0[lane]), gain(with_missing.0[lane]));
            gains[lane] += allowed[lane] * if other > one { other } else { one };
        }
    }
}

/// The same for a tree of several outputs.
#[inline(always)]
fn add_channel_gains<S: Simd>(
    simd: S,
    context: &NodeContext,
    tile: &Tile,
    sums: TileSums,
    gains: &mut [[f32; LANES]],
) {
    let whole =
        (context.evaluator.totals.pair.curvature() + 2.0 * context.evaluator.penalty.lambda.min(1e18)) as f32;
    let is_allowed =
        |lane: usize| tile.features.get(lane % LANES).is_some_and(|&feature| context.allows(feature));
    let allowed = f32x16::from_fn(simd, |lane| f32::from(is_allowed(lane)) * whole);
    let (window, mut missing_left) = (Window::default(), Vec::new());
    if sums.has_missing() {
        scan_channels(
            simd,
            sums,
            context,
            (&window, true),
            #[inline(always)]
            |_, found| missing_left.push(found),
        );
    }
    let gains = gains[1..].as_flattened_mut().as_chunks_mut::<{ 2 * LANES }>().0;
    scan_channels(
        simd,
        sums,
        context,
        (&window, false),
        #[inline(always)]
        |at, mut found| {
            if let Some(&other) = missing_left.get(at) {
                found = found.max(other);
            }
            (f32x16::load_array(simd, gains[at]) + allowed * found.max(0.0)).store_array(&mut gains[at]);
        },
    );
}
