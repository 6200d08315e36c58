//! Where each feature's bins lie in a histogram.
//!
//! A histogram is a list of lines of eight cells. A tile is a run of lines that holds eight features side by
//! side, one line for each bin, so that the search for splits handles eight features at once without shuffles.
//! A part is a run of tiles that is filled in one pass over the rows.

use std::ops::Range;

use super::BinPlan;

/// Features in a tile.
pub(crate) const LANES: usize = 8;
/// Tiles in a dense part.
pub(super) const MOST_TILES: usize = 4;
/// What a listed entry costs, and what a row's list costs, in additions to a dense histogram.
const ENTRY_COST: f64 = 2.5;
const LIST_COST: f64 = 20.0;

#[derive(Clone, Debug)]
pub(crate) struct Tile {
    /// The feature in each lane. The last tile of a part may have fewer than eight.
    pub features: Vec<usize>,
    /// The tile's lines within its part: the missing bin, and an even number of others.
    pub lines: Range<usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Part {
    pub tiles: Vec<Tile>,
    /// Whether rows list only the cells other than each feature's commonest, which is then found by difference.
    pub listed: bool,
    /// The unordered categorical features, rising.
    pub categorical: Vec<FeatureSlot>,
}

/// Where one feature lies within its part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FeatureSlot {
    pub feature: usize,
    pub tile: usize,
    pub lane: usize,
}

impl Part {
    fn new(features: &[usize], listed: bool, plans: &[BinPlan]) -> Self {
        let mut end = 0;
        let tile = |features: &[usize]| {
            let start = end;
            end += features.iter().map(|&at| plans[at].bins.count()).max().unwrap_or(0) | 1;
            Tile { features: features.to_vec(), lines: start..end }
        };
        let slots = features.iter().enumerate().map(|(at, &feature)| FeatureSlot {
            feature,
            tile: at / LANES,
            lane: at % LANES,
        });
        let mut categorical: Vec<_> = slots.filter(|slot| !plans[slot.feature].bins.is_ordered()).collect();
        categorical.sort_unstable_by_key(|slot| slot.feature);
        Self { tiles: features.chunks(LANES).map(tile).collect(), listed, categorical }
    }

    pub fn lines(&self) -> usize {
        self.tiles.last().map_or(0, |tile| tile.lines.end)
    }

    pub fn features(&self) -> impl Iterator<Item = usize> {
        self.tiles.iter().flat_map(|tile| tile.features.iter().copied())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub parts: Vec<Part>,
    pub commonest_bins: Vec<u16>,
    /// The work of adding one row to a histogram, in additions.
    pub row_cost: usize,
}

impl Layout {
    pub fn new(plans: &[BinPlan]) -> Self {
        let saving = |at: usize| 1.0 - ENTRY_COST * (1.0 - plans[at].commonest_share);
        let mut features: Vec<usize> = (0..plans.len()).collect();
        // Features with as many bins share a tile, so that few lines are wasted.
        features.sort_by_key(|&at| std::cmp::Reverse(plans[at].bins.count()));
        let lists_pay = plans.iter().any(|plan| plan.bins.is_wide())
            || features.iter().map(|&at| saving(at).max(0.0)).sum::<f64>() > LIST_COST;
        let (listed, dense): (Vec<usize>, Vec<usize>) =
            features.into_iter().partition(|&at| plans[at].bins.is_wide() || (lists_pay && saving(at) > 0.0));

        let tiles = dense.len().div_ceil(LANES).max(1);
        let width = tiles.div_ceil(tiles.div_ceil(MOST_TILES)) * LANES;
        let mut parts: Vec<Part> =
            dense.chunks(width).map(|features| Part::new(features, false, plans)).collect();
        let mut row_cost = dense.len() as f64;
        if !listed.is_empty() {
            parts.push(Part::new(&listed, true, plans));
            row_cost += LIST_COST + listed.iter().map(|&at| 1.0 - saving(at)).sum::<f64>();
        }
        let commonest_bins = plans.iter().map(|plan| plan.commonest_bin).collect();
        Self { parts, commonest_bins, row_cost: row_cost as usize }
    }
}
