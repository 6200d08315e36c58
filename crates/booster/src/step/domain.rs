//! Where the interval of scores that is connected to the rows' minima ends.

use lossmith_objective::CurveEvaluator;

use super::minima::Minimum;
use super::minimise::{Bracket, Tolerance};
use super::sample::{Sample, quantiles};
use crate::tuning;

/// The rows that look for an end, besides the two with the furthest minima.
const SCOUTS: usize = 32;
const MOST_PASSES: usize = 64;

/// One end of an output's interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge {
    /// The loss is undefined beyond this score, or has a pole here.
    Wall(f64),
    /// The loss of many rows is flat from this same score on.
    Plateau(f64),
}

impl Edge {
    pub fn at(self) -> f64 {
        let (Self::Wall(at) | Self::Plateau(at)) = self;
        at
    }
}

/// The lower and the upper end.
pub(crate) fn edges(sample: &Sample) -> [Option<Edge>; 2] {
    let mut rows: Vec<usize> = (0..sample.len()).filter(|&row| sample.slopes[row].is_finite()).collect();
    rows.sort_by(|&a, &b| sample.minima[a].at.total_cmp(&sample.minima[b].at));
    let mut scouts: Vec<usize> = rows.iter().copied().step_by(rows.len().div_ceil(SCOUTS).max(1)).collect();
    scouts.extend(rows.last().filter(|&last| scouts.last() != Some(last)));
    [0, 1].map(|side| {
        let rising: Vec<usize> =
            scouts.iter().copied().filter(|&row| !sample.minima[row].open[side]).collect();
        let (sign, found) = ([-1.0, 1.0][side], row_edges(sample, &rising, side));
        // A wall that differs between rows, as a likelihood's support does, holds for all only at the furthest.
        let walls = found.iter().filter(|edge| matches!(edge, Edge::Wall(_)));
        let wall = walls.copied().max_by(|a, b| (sign * a.at()).total_cmp(&(sign * b.at())));
        let middle = quantiles(found.iter().map(|edge| (edge.at(), 1.0)), [0.5]).pop()?;
        let tolerance = 1e-6 * sample.length();
        let agreeing = found.iter().filter(|edge| (edge.at() - middle).abs() <= tolerance).count();
        let edge = wall.or((4 * agreeing > 3 * rising.len()).then_some(Edge::Plateau(middle)))?;
        let is_beyond = |minimum: &Minimum| {
            let counts = if wall.is_some() { minimum.is_attained() } else { minimum.loss.is_finite() };
            counts && sign * (minimum.at - edge.at()) > tolerance
        };
        (!sample.minima.iter().any(is_beyond)).then_some(edge)
    })
}

/// Climbs outwards from each row's minimum for as long as its loss rises, and says what stopped it.
fn row_edges(sample: &Sample, rows: &[usize], side: usize) -> Vec<Edge> {
    let (sign, length, curves) = ([-1.0, 1.0][side], sample.length(), sample.curves.take(rows));
    let start = |&row: &usize| {
        if sample.minima[row].open[1 - side] { sample.scores[row] } else { sample.minima[row].at }
    };
    let from: Vec<f64> = rows.iter().map(start).collect();
    let mut evaluator = CurveEvaluator::default();
    let mut at = |distance: &dyn Fn(usize) -> f64| {
        let scores: Vec<f64> =
            from.iter().enumerate().map(|(place, from)| from + sign * distance(place)).collect();
        evaluator.slopes(&curves, &scores).clone()
    };
    let (least, limit) = (at(&|_| 0.0).value, tuning::EDGE_RANGE * length);
    let tolerance = Tolerance { width: 1e-12 * length, ..Tolerance::default() };
    let mut climbs: Vec<Bracket> =
        least.iter().map(|loss| Bracket::new(-loss, -1.0, length, limit, tolerance)).collect();
    for _ in 0..MOST_PASSES {
        if climbs.iter().all(|climb| climb.is_done) {
            break;
        }
        let there = at(&|place| climbs[place].trial);
        for (place, climb) in climbs.iter_mut().enumerate() {
            let (height, slope) = (there.value[place] - least[place], sign * there.gradient[place]);
            let rises = height <= 0.0 || slope * climb.trial.max(length) > 1e-6 * height;
            climb.see(-there.value[place] + 0.0 * there.value[place], if rises { -1.0 } else { f64::NAN });
        }
    }

    let (inside, far) = (at(&|place| (climbs[place].low.at - 1e-9 * length).max(0.0)), at(&|_| limit));
    let outside = at(&|place| climbs[place].low.at + 1e-6 * length);
    let typical = sample.mean_excess();
    let edge = |(place, climb): (usize, &Bracket)| {
        let (at, height) = (from[place] + sign * climb.low.at, -climb.low.value - least[place]);
        let steepness = |slope: f64| slope.abs() * length / height;
        // An overflow is no wall, unless it is near, or the loss is not a number beyond it.
        let is_wall = match -climb.high?.value {
            _ if height > 1e300 => climb.low.at < limit / 8.0 || far.value[place].is_nan(),
            beyond => !beyond.is_finite() || (typical > 0.0 && height > 1e6 * typical),
        };
        let is_plateau =
            steepness(inside.gradient[place]) > 1e-3 && steepness(outside.gradient[place]) < 1e-6;
        if is_wall { Some(Edge::Wall(at)) } else { is_plateau.then_some(Edge::Plateau(at)) }
    };
    climbs.iter().enumerate().filter_map(edge).collect()
}
