//! What held-out rows showed of a model's errors: their size in each row, and their distribution.

use lossmith_data::Schema;
use serde::{Deserialize, Serialize};

use crate::check::require;
use crate::{Term, file};

/// A label is its row's centre, plus a shift, plus a scale times a standardised error. The last three follow the centre,
/// and the scale also follows the features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The predictions that add up to the centre, each with its share.
    pub centre: Vec<(usize, f64)>,
    /// By rising centre. A row between two has a shift and a scale between theirs.
    pub knots: Vec<Knot>,
    /// They add up to the logarithm of a further factor of the scale.
    #[serde(with = "file::terms")]
    pub trees: Vec<Term>,
    /// The number of rows that the errors are from.
    pub rows: usize,
    /// Whether no training label was below 0, so that no interval is either.
    pub never_negative: bool,
    /// The labels that many rows have.
    #[serde(default)]
    pub ties: Ties,
}

/// Where nearly all rows of a kind have one label, their interval is nearly a point, and must not miss it by a hair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ties {
    /// Rising.
    pub labels: Vec<f64>,
    /// A low quantile moves down to one that is within this distance, and a high quantile up.
    pub reach: f64,
}

impl Ties {
    #[cfg(feature = "tables")]
    pub(crate) fn snap(&self, quantile: f64, probability: f64) -> f64 {
        let outwards = match probability < 0.5 {
            true => self.labels.iter().rfind(|&&label| label <= quantile),
            false => self.labels.iter().find(|&&label| label >= quantile),
        };
        outwards.copied().filter(|label| (label - quantile).abs() <= self.reach).unwrap_or(quantile)
    }
}

/// The errors of the rows around one centre.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Knot {
    /// That centre.
    pub at: f64,
    /// The greatest centre of those rows. A row has the quantiles of the first knot that reaches it, or of the last.
    pub up_to: f64,
    /// The errors' median.
    pub shift: f64,
    /// Their typical distance from it.
    pub scale: f64,
    /// The power of the centre that they grow with, from 0 to 1. It holds beyond the outermost knot, away from 0.
    #[serde(default)]
    pub power: f64,
    /// The standardised errors' quantiles at the [`Calibration::levels`].
    pub quantiles: Vec<f64>,
}

/// The levels are evenly spaced in their log-odds, in which most distributions' tails are nearly straight.
pub(crate) const LOG_ODDS_STEP: f64 = 0.5;
pub(crate) const LEVELS_A_SIDE: usize = 18;

impl Calibration {
    /// The probabilities at which knots have quantiles.
    pub fn levels() -> impl Iterator<Item = f64> {
        (0..=2 * LEVELS_A_SIDE)
            .map(|at| 1.0 / (1.0 + libm::exp(LOG_ODDS_STEP * (LEVELS_A_SIDE as f64 - at as f64))))
    }

    /// The knots' shift or scale, at this centre.
    pub fn interpolate(knots: &[Knot], centre: f64, of: impl Fn(&Knot) -> f64) -> f64 {
        let next = knots.partition_point(|knot| knot.at < centre);
        match (next.checked_sub(1).map(|at| &knots[at]), knots.get(next)) {
            (Some(low), Some(high)) => {
                of(low) + (centre - low.at) / (high.at - low.at) * (of(high) - of(low))
            }
            (low, high) => low
                .or(high)
                .map_or(f64::NAN, |knot| of(knot) * libm::pow((centre / knot.at).max(1.0), knot.power)),
        }
    }

    pub(crate) fn check(&self, schema: &Schema, predictions: usize) -> Result<(), String> {
        let is_share = |&(at, share): &(usize, f64)| at < predictions && share.is_finite();
        require(self.centre.iter().all(is_share), "the centre does not match the loss")?;
        let is_sound = |Knot { at, up_to, shift, scale, power, quantiles }: &Knot| {
            quantiles.len() == Self::levels().count()
                && quantiles.is_sorted()
                && *scale >= 0.0
                && (0.0..=1.0).contains(power)
                && quantiles.iter().chain([at, up_to, shift, scale]).all(|number| number.is_finite())
        };
        let rise = self.knots.is_sorted_by(|a, b| a.at < b.at && a.up_to < b.up_to);
        require(
            !self.knots.is_empty() && rise && self.knots.iter().all(is_sound),
            "the knots are out of order or out of range",
        )?;
        let Ties { labels, reach } = &self.ties;
        let are_finite = labels.iter().chain([reach]).all(|number| number.is_finite());
        require(are_finite && labels.is_sorted(), "the tied labels are out of order or out of range")?;
        self.trees.iter().try_for_each(|tree| tree.check(schema))
    }
}
