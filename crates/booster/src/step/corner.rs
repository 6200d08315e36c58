//! Rounds off a loss that has a corner at each row's minimum.
//!
//! Seen from a typical residual, `|r|` has such a corner, and so has `log(1 + r²)` with labels in dollars. Rows
//! that sit in their corners hold a leaf still however much its other rows pull, so that the same useless splits
//! are found again and again, and the loss along a step is full of small local minima. Splits and step lengths
//! therefore follow a gradient that passes through each corner gradually. The true loss still judges every step,
//! and the rounding narrows as the fit improves or stalls.

use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use lossmith_objective::{Constants, Order};
use serde::{Deserialize, Serialize};

use super::floor::{Floor, Minimum};
use super::scan::weighted_quantiles;
use super::sweep::Sweeper;
use crate::cluster::sum_one;
use crate::error::Result;

/// The first width, as a share of the typical row's distance from its minimum.
const WIDTH: f64 = 0.5;
/// A round that lowers the excess loss by less than this share, times the learning rate, has stalled.
const STALLED: f64 = 1e-3;

/// The rounding of one loss's corners.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Corner {
    /// How near its minimum a row is rounded, as its excess loss over its slope. 0 for a loss without corners.
    pub width: f64,
    /// The table's loss above its floor, in the last round.
    excess: f64,
}

impl Corner {
    /// The corner and the typical row's distance from it, if most rows are about as steep a tenth of that distance
    /// from their minima as at all of it.
    pub fn find(
        sweeper: &mut Sweeper,
        scores: &[f64],
        minima: &[Minimum],
        constants: &Constants,
    ) -> Result<Option<(Self, f64)>> {
        let (table, cluster) = (sweeper.rows, sweeper.cluster);
        let here = sweeper.all_rows(scores, constants, Order::Gradient)?;
        let excess = |row: usize| here.value[row] - minima[row].loss;
        let away = (0..table.len())
            .filter(|&row| minima[row].attained && excess(row) > 0.0 && here.gradient[row].abs() > 0.0);
        let median = |value: &dyn Fn(usize) -> f64| {
            let pairs = away.clone().map(|row| [value(row), table.weight(row)]).collect();
            weighted_quantiles(pairs, [0.5], cluster).map(|found| found.first().copied())
        };
        let distance = median(&|row| (scores[row] - minima[row].at).abs())?;
        let Some((distance, typical)) = distance.zip(median(&|row| excess(row) / here.gradient[row].abs())?)
        else {
            return Ok(None);
        };

        let mut slopes_at = |distance: f64| {
            let towards =
                |(score, minimum): (&f64, &Minimum)| minimum.at + distance.copysign(score - minimum.at);
            let scores: Vec<f64> = scores.iter().zip(minima).map(towards).collect();
            sweeper.all_rows(&scores, constants, Order::Gradient).map(|found| found.gradient)
        };
        let (near, far) = (slopes_at(0.1 * distance)?, slopes_at(distance)?);
        let mut votes = [0.0; 2];
        away.clone()
            .for_each(|row| votes[usize::from(near[row].abs() > 0.6 * far[row].abs())] += table.weight(row));
        cluster.sum(&mut votes)?;
        // Rounding a lopsided corner moves its minimum, the more so where many rows sit in theirs.
        let lopsided =
            median(&|row| (minima[row].tilt / (here.gradient[row] - minima[row].tilt)).abs().min(1.0))?
                .unwrap_or(0.0);
        let share_away =
            (votes[0] + votes[1]) / sum_one(cluster, (0..table.len()).map(|row| table.weight(row)).sum())?;
        let corner = Self {
            width: WIDTH * typical * (1.0 - 0.7 * lopsided) * share_away.powf(2.0 * lopsided),
            excess: 0.0,
        };
        Ok((votes[1] > 1.01 * votes[0] && typical.is_finite()).then_some((corner, distance)))
    }

    /// Narrows the rounding in step with the table's `excess` loss, and faster when that hardly falls.
    pub fn follow(&mut self, excess: f64, rate: f64) {
        if excess > 0.0 && self.excess > 0.0 {
            let ratio = (excess / self.excess).min(1.0);
            self.width *= if 1.0 - ratio < STALLED * rate { 0.9 } else { ratio };
        }
        self.excess = if excess > 0.0 && excess.is_finite() { excess } else { 0.0 };
    }

    /// The rounding led to a step that raised the true loss.
    pub fn narrow(&mut self) {
        self.width *= 0.7;
    }
}

/// The rows' minima, and the width over which the loss is rounded there.
#[derive(Clone, Copy)]
pub(super) struct Rounding<'a> {
    floor: &'a Floor,
    width: f64,
}

impl<'a> Rounding<'a> {
    /// `None` where there is nothing to round.
    pub fn new(floor: Option<&'a Floor>, width: f64) -> Option<Self> {
        floor.filter(|_| width > 0.0).map(|floor| Self { floor, width })
    }

    /// The rounded gradients of the eight rows from `first`, given their losses and gradients.
    #[inline(always)]
    pub fn apply<S: Simd>(self, simd: S, first: usize, value: f64x8<S>, gradient: f64x8<S>) -> f64x8<S> {
        let (least, tilt) = (self.floor.loss.eight(simd, first), self.floor.tilt.eight(simd, first));
        let share = (value - least).abs() / (gradient.abs() * self.width);
        share.simd_lt(1.0).select(tilt + (gradient - tilt) * share, gradient)
    }
}
