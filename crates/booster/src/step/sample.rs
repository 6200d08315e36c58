//! A few rows' curves along one output, with their minima. Every worker holds the same ones.

use lossmith_base::{Cluster, Result};
use lossmith_data::Shard;
use lossmith_model::{Bounds, clamp};
use lossmith_objective::{CurveEvaluator, Curves, Rows};

use super::minima::{Minimum, distinct, minima, restrict};
use crate::tuning;

/// Which of this worker's rows stand for the table, and their weights.
#[derive(Clone)]
pub(crate) struct Draw {
    pub rows: Vec<usize>,
    pub weights: Vec<f64>,
}

impl Draw {
    /// About so many rows from all over the table.
    pub fn spread(table: &Rows, shard: &Shard, count: usize) -> Self {
        let rows = shard.sample(count);
        Self { weights: rows.iter().map(|&row| table.weight(row)).collect(), rows }
    }

    /// The rows for a profile. Those with the least and the greatest first label are added without weight, so that a
    /// rare class or a rare zero is seen.
    pub fn with_extremes(table: &Rows, shard: &Shard) -> Result<Self> {
        let Self { mut rows, mut weights } = Self::spread(table, shard, tuning::PROFILE_ROWS);
        let labels = &table.labels[0];
        let [low, high] = range(labels, &shard.cluster)?;
        rows.extend([low, high].into_iter().filter_map(|end| labels.iter().position(|&label| label == end)));
        weights.resize(rows.len(), 0.0);
        Ok(Self { rows, weights })
    }

    /// All workers' weights, once each row has been merged into its place among `count` distinct ones.
    pub fn merged_weights(&self, places: &[usize], count: usize, cluster: &Cluster) -> Result<Vec<f64>> {
        let mut merged = vec![0.0; count];
        for (weight, &place) in cluster.gather(&self.weights)?.concat().iter().zip(places) {
            merged[place] += weight;
        }
        Ok(merged)
    }

    /// These rows' values, from all workers.
    pub fn gather(&self, values: &[f64], cluster: &Cluster) -> Result<Vec<f64>> {
        Ok(cluster.gather(&self.rows.iter().map(|&row| values[row]).collect::<Vec<_>>())?.concat())
    }
}

#[derive(Clone)]
pub(crate) struct Sample {
    pub curves: Curves<'static>,
    pub scores: Vec<f64>,
    pub weights: Vec<f64>,
    pub minima: Vec<Minimum>,
    /// Each row's loss above its least, which is NaN where it has no least, and its slope.
    pub excess: Vec<f64>,
    pub slopes: Vec<f64>,
}

impl Sample {
    /// `curves` and `scores` are those of all of this worker's rows. Equal rows are merged.
    pub fn new(curves: &Curves, scores: &[f64], draw: &Draw, cluster: &Cluster) -> Result<Self> {
        let (curves, scores) = (curves.take(&draw.rows).gather(cluster)?, draw.gather(scores, cluster)?);
        let (firsts, places) = distinct(curves.len(), curves.columns().chain([&scores[..]]));
        let weights = draw.merged_weights(&places, firsts.len(), cluster)?;
        Ok(Self::of(curves.take(&firsts), firsts.iter().map(|&row| scores[row]).collect(), weights))
    }

    pub fn of(curves: Curves<'static>, scores: Vec<f64>, weights: Vec<f64>) -> Self {
        let minima = minima(&curves, &scores);
        Self::with_minima(curves, scores, weights, minima)
    }

    /// The same rows, when their scores must keep within bounds.
    pub fn within(mut self, bounds: Bounds) -> Self {
        if !bounds.is_finite() {
            return self;
        }
        restrict(&mut self.minima, &self.curves, bounds);
        clamp(&[bounds], &mut self.scores);
        Self::with_minima(self.curves, self.scores, self.weights, self.minima)
    }

    fn with_minima(
        curves: Curves<'static>,
        scores: Vec<f64>,
        weights: Vec<f64>,
        minima: Vec<Minimum>,
    ) -> Self {
        let here = std::mem::take(CurveEvaluator::default().slopes(&curves, &scores));
        let excess = here.value.iter().zip(&minima).map(|(loss, minimum)| loss - minimum.loss).collect();
        let mut sample = Self { curves, scores, weights, minima, excess, slopes: here.gradient };
        // Rows that tie at the start miss their minimum by rounding.
        let rounding = 1e-9 * sample.mean_excess();
        sample.excess.iter_mut().filter(|excess| **excess < rounding).for_each(|excess| *excess = 0.0);
        sample
    }

    pub fn len(&self) -> usize {
        self.scores.len()
    }

    /// The weighted mean of `term` over the rows where it is finite, or 0.
    pub fn mean(&self, term: impl Fn(usize) -> f64) -> f64 {
        let terms = self.weights.iter().enumerate().map(|(row, weight)| (weight * term(row), weight));
        let (sum, weight) =
            terms.filter(|term| term.0.is_finite()).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        if weight > 0.0 { sum / weight } else { 0.0 }
    }

    pub fn mean_excess(&self) -> f64 {
        self.mean(|row| self.excess[row])
    }

    pub fn is_at_minimum(&self, row: usize) -> bool {
        self.excess[row] == 0.0
    }

    /// How far a row is from its minimum, with the sign of the way there.
    pub fn distance(&self, row: usize) -> f64 {
        self.minima[row].at - self.scores[row]
    }

    /// How far a row has to go for most of its excess. A class's minimum is at infinity, but its slope tells.
    pub fn reach(&self, row: usize) -> f64 {
        if self.is_at_minimum(row) {
            0.0
        } else {
            self.distance(row).abs().min(2.0 * self.excess[row] / self.slopes[row].abs())
        }
    }

    /// The length scale of the score: the typical row's reach, or 1 if no row has anywhere to go.
    pub fn length(&self) -> f64 {
        let away = (0..self.len()).filter(|&row| self.excess[row] > 0.0 && self.reach(row) > 0.0);
        quantiles(away.map(|row| (self.reach(row), self.weights[row])), [0.5]).pop().unwrap_or(1.0)
    }

    pub fn mean_label(&self) -> f64 {
        self.mean(|row| self.labels()[row])
    }

    /// The labels' mean distance from their mean, or 1 if they are all equal.
    pub fn label_spread(&self) -> f64 {
        let centre = self.mean_label();
        Some(self.mean(|row| (self.labels()[row] - centre).abs()))
            .filter(|&spread| spread > 0.0)
            .unwrap_or(1.0)
    }

    pub fn labels(&self) -> &[f64] {
        self.curves.columns().next().expect("curves have a label")
    }

    /// The median size of the slopes that are not 0.
    pub fn typical_slope(&self) -> f64 {
        let sloping = (0..self.len()).filter(|&row| self.excess[row] > 0.0 && self.slopes[row] != 0.0);
        quantiles(sloping.map(|row| (self.slopes[row].abs(), self.weights[row])), [0.5]).pop().unwrap_or(0.0)
    }

    /// For each row, whether it is all but on a minimum from which the loss rises at once, on one side at least.
    pub fn ties(&self) -> Vec<bool> {
        let (near, step, mut evaluator) =
            (0.01 * self.mean_excess(), 0.02 * self.length(), CurveEvaluator::default());
        let [below, above] = [-step, step].map(|step| {
            let moved: Vec<f64> = self.scores.iter().map(|score| score + step).collect();
            evaluator.values(&self.curves, &moved).to_vec()
        });
        let is_cornered = |row: usize| {
            self.minima[row].is_attained() || below[row].max(above[row]) > self.minima[row].loss + near
        };
        (0..self.len()).map(|row| self.excess[row] < near && is_cornered(row)).collect()
    }

    pub fn tied_share(&self) -> f64 {
        let ties = self.ties();
        self.mean(|row| f64::from(ties[row]))
    }

    /// The mean excess that the rows' slopes do not lead them to: none for a convex loss, all of it on a plateau.
    pub fn stranded_excess(&self) -> f64 {
        self.mean(|row| (self.excess[row] - (self.slopes[row] * self.distance(row)).abs()).max(0.0))
    }
}

/// Quantiles of finite values with weights. There are none if there are no values.
pub(crate) fn quantiles(
    values: impl Iterator<Item = (f64, f64)>,
    shares: impl IntoIterator<Item = f64>,
) -> Vec<f64> {
    let mut all: Vec<(f64, f64)> =
        values.filter(|(value, weight)| value.is_finite() && weight.is_finite()).collect();
    all.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut total = 0.0;
    for (_, weight) in &mut all {
        total += *weight;
        *weight = total;
    }
    // Just short of the exact share, so that rounding in the weights cannot decide.
    let quantile = |share: f64| all.get(all.partition_point(|pair| pair.1 < total * share * (1.0 - 1e-9)));
    shares.into_iter().filter_map(quantile).map(|pair| pair.0).collect()
}

/// The least and the greatest value of all workers.
pub(crate) fn range(values: &[f64], cluster: &Cluster) -> Result<[f64; 2]> {
    let (least, greatest) = lossmith_base::simd::min_max(values);
    let mut ends = [-least, greatest];
    cluster.max(&mut ends)?;
    Ok([-ends[0], ends[1]])
}
