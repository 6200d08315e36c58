//! Finds the best split of a node in its histogram.

use fearless_simd::{Simd, dispatch};
use lossmith_base::random::Key;
use lossmith_model::route::BinRule;

use crate::categorical::{as_set, best_set};
use crate::channels::{ChannelSums, Channels, best_channel_cuts, best_channel_set, channels_gain};
use crate::constraints::{Constraints, sample_features};
use crate::entries::{Moments, Needs};
use crate::histogram::{Histograms, Line};
use crate::scan::{Cut, Window, best_cuts};
use crate::split::{Split, SplitEvaluator, TileSums, Totals};
use crate::table::{BinMatrix, FeatureSlot, Part, Tile};
use crate::{Regularisation, TreeSettings, tuning};

/// A node's position in its tree, and what follows from that.
pub(crate) struct NodeContext {
    pub evaluator: SplitEvaluator,
    /// For several outputs, the sums of its rows' channels.
    pub channels: ChannelSums,
    pub depth: usize,
    /// The number of its rows that splits are searched on.
    rows: f64,
    /// What a split at random is expected to gain here, where splits are pruned or shared.
    pub noise: f64,
    /// The gain of the root's split, and that as a multiple of the root's noise. Both are 0 at the root.
    root_gain: f64,
    root_strength: f64,
    key: Key,
    /// The features split on above, where interactions are constrained.
    path: Vec<usize>,
    /// For each feature, whether the node may split on it. `None` allows all.
    allowed: Option<Vec<bool>>,
}

impl NodeContext {
    pub fn allows(&self, feature: usize) -> bool {
        self.allowed.as_ref().is_none_or(|allowed| allowed[feature])
    }
}

/// The best threshold in one part of a histogram. Its exact sums are worked out only if it wins.
#[derive(Clone, Copy)]
struct Threshold {
    cut: Cut,
    feature: usize,
    tile: usize,
    lane: usize,
}

impl Threshold {
    /// Ties go to the first feature, whatever the layout.
    fn beats(&self, other: Option<&Self>) -> bool {
        let (gain, feature) = other.map_or((f32::NEG_INFINITY, 0), |other| (other.cut.gain, other.feature));
        self.cut.gain > gain || (self.cut.gain == gain && self.feature < feature)
    }
}

/// The search for one tree.
pub(crate) struct Search<'a> {
    pub matrix: &'a BinMatrix<'a>,
    pub settings: TreeSettings,
    pub constraints: &'a Constraints,
    /// The evaluator of every node, but for its totals, its bounds and what [`Search::regularise`] sets.
    pub evaluator: SplitEvaluator,
    pub regularisation: Regularisation,
    pub needs: Needs,
    pub channels: Channels<'a>,
    /// The share of the table's rows that splits are searched on.
    pub drawn_share: f64,
    pub key: Key,
}

impl Search<'_> {
    pub fn root(&self, totals: Totals) -> NodeContext {
        self.context(SplitEvaluator { totals, ..self.evaluator }, 0, self.key, Vec::new())
    }

    /// Gives a node the penalty and the noise that follow from its own rows.
    pub fn regularise(&self, context: &mut NodeContext, moments: Moments) {
        let (evaluator, rows) = (&mut context.evaluator, moments.rows.max(1) as f64);
        context.rows = rows;
        let (gradient, curvature) =
            (evaluator.totals.pair.gradient(), evaluator.totals.pair.curvature().max(1.0));
        evaluator.penalty = self.regularisation.of_node(curvature / rows * self.drawn_share);
        // A leaf that has exactly the least weight must not fail by rounding, and an empty one must.
        evaluator.penalty.min_child_weight = (evaluator.penalty.min_child_weight * (1.0 - 1e-6)).max(1.0);
        if self.needs == Needs::Ratios {
            evaluator.noise = moments.squares as f64 / curvature;
            evaluator.unevenness =
                (1.0 - evaluator.noise * rows / moments.ratios as f64).max(0.0) * curvature / rows;
        }
        let (square, share) = match self.channels.count {
            0 => (gradient * gradient, 1.0),
            _ => (context.channels.square(), self.channels.noise_share()),
        };
        context.noise = share * (moments.squares as f64 - square / rows).max(0.0) / curvature;
        if let Some(pruning) = self.regularisation.pruning {
            let most = pruning.share_of_root.map_or(f64::INFINITY, |share| {
                context.root_gain.min(share * context.root_strength * context.noise)
            });
            evaluator.penalty.min_gain =
                evaluator.penalty.min_gain.max(most.min(pruning.times_noise * context.noise));
        }
    }

    pub fn children(&self, parent: &NodeContext, split: &Split) -> [NodeContext; 2] {
        let evaluator = &parent.evaluator;
        let mut evaluators = [split.left, evaluator.totals.minus(split.left)]
            .map(|totals| SplitEvaluator { totals, ..*evaluator });
        let direction =
            self.constraints.directions.as_ref().map_or(0, |directions| directions[split.feature]);
        if direction != 0 {
            let steps = evaluators
                .map(|child| evaluator.step(child.totals.pair.gradient(), child.totals.pair.curvature()));
            // An ordered category's set may be of its upper levels.
            let lower = usize::from((direction < 0) == split.rule.goes_left(1));
            evaluators[lower].bounds.high = steps[0].midpoint(steps[1]);
            evaluators[1 - lower].bounds.low = steps[0].midpoint(steps[1]);
        }
        let mut path = parent.path.clone();
        if self.constraints.limits_interactions() {
            path.push(split.feature);
        }
        let (root_gain, root_strength) = match parent.depth {
            0 => (split.gain, split.gain / parent.noise),
            _ => (parent.root_gain, parent.root_strength),
        };
        let child = |side: usize| {
            self.context(evaluators[side], parent.depth + 1, parent.key.with(side as u64), path.clone())
        };
        [0, 1].map(|side| NodeContext { root_gain, root_strength, channels: parent.channels, ..child(side) })
    }

    fn context(&self, evaluator: SplitEvaluator, depth: usize, key: Key, path: Vec<usize>) -> NodeContext {
        let settings = self.settings;
        let sampled =
            settings.colsample_bytree * settings.colsample_bylevel * settings.colsample_bynode < 1.0;
        let allowed = (sampled || !path.is_empty()).then(|| {
            let count = self.matrix.columns.bins().len();
            let features = sample_features((0..count).collect(), settings.colsample_bytree, self.key.with(2));
            let features =
                sample_features(features, settings.colsample_bylevel, self.key.with(3).with(depth as u64));
            let features = sample_features(features, settings.colsample_bynode, key.with(4));
            let mut allowed = vec![false; count];
            self.constraints
                .may_follow(&path, features)
                .into_iter()
                .for_each(|feature| allowed[feature] = true);
            allowed
        });
        NodeContext {
            evaluator,
            channels: ChannelSums::default(),
            depth,
            rows: 1.0,
            noise: 0.0,
            root_gain: 0.0,
            root_strength: 0.0,
            key,
            path,
            allowed,
        }
    }

    /// Takes the first sibling's buffer from the second's, and searches both, a tile at a time.
    pub fn part(
        &self,
        histograms: &Histograms,
        index: usize,
        contexts: &[NodeContext; 2],
        buffers: &mut [Vec<Line>; 2],
    ) -> [Option<Split>; 2] {
        let found = dispatch!(lossmith_base::simd::level(), simd => self.search_part(simd, histograms, index, contexts, buffers));
        let part = &self.matrix.layout().parts[index];
        [0, 1].map(|side| self.choose(part, &contexts[side], found[side], &buffers[side]))
    }

    #[inline(always)]
    fn search_part<S: Simd>(
        &self,
        simd: S,
        histograms: &Histograms,
        index: usize,
        contexts: &[NodeContext; 2],
        buffers: &mut [Vec<Line>; 2],
    ) -> [Option<Threshold>; 2] {
        let part = &self.matrix.layout().parts[index];
        let (totals, counted) = (contexts[0].evaluator.totals, usize::from(self.counts_rows()));
        let total = |plane: usize| match plane {
            0 => totals.pair.0,
            _ if plane == counted => totals.count,
            _ => contexts[0].channels.0[plane - 1 - counted],
        };
        let mut found = [None; 2];
        for (at, tile) in part.tiles.iter().enumerate() {
            let [first, second] = buffers;
            for (plane, skip) in (0..first.len()).step_by(part.lines()).enumerate() {
                let lines = skip + tile.lines.start..skip + tile.lines.end;
                if part.listed {
                    histograms.complete(tile, &mut first[lines.clone()], total(plane));
                }
                if let Some(second) = second.get_mut(lines.clone()) {
                    for (second, first) in second.iter_mut().zip(&first[lines]) {
                        *second = second.minus(first);
                    }
                }
            }
            for side in 0..2 {
                if contexts[side].evaluator.can_split() {
                    self.search_tile(
                        simd,
                        at,
                        tile,
                        self.tile_sums(part, tile, &buffers[side]),
                        &contexts[side],
                        &mut found[side],
                    );
                }
            }
        }
        found
    }

    #[inline(always)]
    fn search_tile<S: Simd>(
        &self,
        simd: S,
        at: usize,
        tile: &Tile,
        sums: TileSums,
        context: &NodeContext,
        found: &mut Option<Threshold>,
    ) {
        let bins = self.matrix.columns.bins();
        let lanes = tile.features.iter().copied().enumerate();
        let mut lanes =
            lanes.filter(|&(_, feature)| context.allows(feature) && bins[feature].is_ordered()).peekable();
        if lanes.peek().is_some() {
            let window = self.window(tile, context);
            let cuts = match self.channels.count {
                0 => best_cuts(simd, sums, &context.evaluator, self.directions(tile), &window),
                _ => best_channel_cuts(simd, sums, context, &window),
            };
            for (lane, feature) in lanes {
                let threshold = Threshold { cut: cuts[lane], feature, tile: at, lane };
                if threshold.beats(found.as_ref()) {
                    *found = Some(threshold);
                }
            }
        }
    }

    /// For each feature, a random run of its thresholds that covers `threshold_share` of the node's curvature. Rounds
    /// then cut a slope in many places, and their sum is smoother than the same best cut again and again.
    fn window(&self, tile: &Tile, context: &NodeContext) -> Window {
        let (mut window, share) = (Window::default(), self.settings.threshold_share);
        let total = context.evaluator.totals.pair.curvature();
        for (lane, &feature) in tile.features.iter().enumerate().filter(|_| share < 1.0) {
            let bins = self.matrix.columns.bins()[feature].count() as f64;
            let width = share.max(tuning::FEWEST_THRESHOLDS / bins.min(context.rows));
            if width < 1.0 {
                // The run may hang over either end, so that every threshold is as likely to be in it.
                let start = (1.0 + width) * context.key.with(5).with(feature as u64).uniform() - width;
                window.left[lane] = (start * total) as i32;
                window.right[lane] = ((1.0 - start - width) * total) as i32;
            }
        }
        window
    }

    fn directions(&self, tile: &Tile) -> Option<[f32; crate::table::LANES]> {
        let directions = self.constraints.directions.as_ref()?;
        Some(std::array::from_fn(|lane| {
            tile.features.get(lane).map_or(0.0, |&feature| directions[feature].into())
        }))
    }

    /// The best of a part's threshold and its categories, if it gains enough.
    fn choose(
        &self,
        part: &Part,
        context: &NodeContext,
        threshold: Option<Threshold>,
        buffer: &[Line],
    ) -> Option<Split> {
        let bins = self.matrix.columns.bins();
        let sums = |tile: usize| self.tile_sums(part, &part.tiles[tile], buffer);
        let mut best = threshold.map(|Threshold { cut, feature, tile, lane }| {
            let centre = self.settings.centres_splits;
            let (rule, left) =
                cut.resolve(sums(tile), lane, &context.evaluator, bins[feature].count(), centre);
            let gain = self.gain(context, sums(tile), (feature, lane), &rule, left);
            as_set(Split { feature, rule, left, gain }, &bins[feature], context.evaluator.totals)
        });
        // Categories come last, since most can be ruled out cheaply once there is a gain to beat.
        let mut levels = Vec::new();
        for &FeatureSlot { feature, tile, lane } in &part.categorical {
            if context.evaluator.can_split() && context.allows(feature) {
                let (count, to_beat) =
                    (bins[feature].count(), best.as_ref().map_or(0.0, |best| best.gain.max(0.0)));
                let (tile, evaluator) = (sums(tile), &context.evaluator);
                let found = match self.channels.count {
                    0 => {
                        best_set(|bin| tile.cell(bin, lane), feature, count, evaluator, to_beat, &mut levels)
                    }
                    _ => best_channel_set(tile, lane, (feature, count), context, to_beat),
                };
                best = found.or(best);
            }
        }
        best.filter(|split| context.evaluator.gains_enough(split.gain))
    }

    /// The exact gain of a rule on one feature of a tile, whose left side has these sums.
    pub fn gain(
        &self,
        context: &NodeContext,
        tile: TileSums,
        (feature, lane): (usize, usize),
        rule: &BinRule,
        left: Totals,
    ) -> f64 {
        let bins = self.matrix.columns.bins()[feature].count();
        match self.channels.count {
            0 => context.evaluator.gain(left.pair.gradient(), left.pair.curvature()),
            _ => channels_gain(tile, lane, rule, bins, context, left.pair.curvature()),
        }
    }

    fn counts_rows(&self) -> bool {
        self.evaluator.min_count > 0
    }

    #[inline(always)]
    pub fn tile_sums<'b>(&self, part: &Part, tile: &Tile, buffer: &'b [Line]) -> TileSums<'b> {
        let (own, channels) = buffer.split_at(part.lines() << u8::from(self.counts_rows()));
        let (pairs, counts) = own.split_at(part.lines());
        TileSums {
            pairs: &pairs[tile.lines.clone()],
            counts: counts.get(tile.lines.clone()).unwrap_or_default(),
            channels: channels.get(tile.lines.start..).unwrap_or_default(),
            plane_len: part.lines(),
        }
    }
}
