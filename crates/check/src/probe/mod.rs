//! Chooses the points where mistakes hide: each kind of label, both sides of every branch, and the tails.

mod branches;
mod kinds;
mod labels;
mod levels;
mod roots;
mod tables;

pub(crate) use branches::{Branch, Landscape};
pub(crate) use kinds::{Kind, guess};
pub(crate) use labels::DataRows;
use levels::Levels;
pub(crate) use tables::tables;

use crate::batch::Point;

/// Scores that are tried with every label, with both signs.
const SCORES: [f64; 13] = [1.0, 2.0, 0.5, 4.0, 7.0, 12.0, 20.0, 50.0, 300.0, 1e4, 1e6, 1e9, 1.0 / 1024.0];
/// Distances from the label and from its logarithm, on both sides.
const RESIDUALS: [f64; 5] = [0.25, 1.0, 3.0, 10.0, 100.0];
/// Of many outputs or classes, the first so many and the last are probed.
const MOST_AXES: usize = 6;

/// The first few of `0..count`, and the last.
pub(crate) fn some_of(count: usize) -> impl Iterator<Item = usize> {
    (0..count).filter(move |&k| k < MOST_AXES || k == count - 1)
}

/// A fixed sequence of numbers without a pattern, so that every check probes the same points.
struct Scatter(u64);

impl Scatter {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    /// A multiple of 1/8 from −2 to 2.
    fn score(&mut self) -> f64 {
        self.below(33) as f64 / 8.0 - 2.0
    }
}

/// The nearest number that is exact as an `f32`, which is what XGBoost hands to a callback.
fn single(value: f64) -> f64 {
    f64::from(value as f32) + 0.0
}

/// `value` with this many significant digits.
pub(crate) fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value) + 0.0
}

/// The same, and exact as an `f32`.
fn rounded(value: f64, digits: usize) -> f64 {
    single(significant(value, digits))
}

/// How hard a point is to take in. Counterexamples are the simplest points that fail.
pub(crate) fn complexity(point: &[f64]) -> f64 {
    let cost = |&value: &f64| {
        let digits = (1..7).find(|&digits| rounded(value, digits) == value).unwrap_or(9);
        let size = value.abs().log10().abs().min(40.0);
        if value == 0.0 { 0.0 } else { digits as f64 + 2.0 * size + 0.25 * f64::from(value < 0.0) }
    };
    point.iter().map(cost).sum()
}

/// Points that differ from `point` in one simpler number.
pub(crate) fn simpler(point: &Point) -> Vec<Point> {
    let inputs = (0..point.len()).rev().take(64);
    let options = |input: usize| {
        let value = point[input];
        let values = [0.0, 1.0, -1.0, single(value / 10.0), rounded(value / 2.0, 1)];
        values
            .into_iter()
            .chain((1..6).map(move |digits| rounded(value, digits)))
            .map(move |it| with(point, input, it))
    };
    inputs.flat_map(options).filter(|other| complexity(other) < complexity(point)).collect()
}

fn with(point: &[f64], input: usize, value: f64) -> Point {
    let mut point = point.to_vec();
    point[input] = value;
    point
}

fn without_repeats(mut points: Vec<Point>) -> Vec<Point> {
    let mut seen = std::collections::HashSet::new();
    points.retain(|point| seen.insert(point.iter().map(|value| value.to_bits()).collect::<Vec<_>>()));
    points
}

/// Points for a loss whose rows stand alone. `landscapes` are the loss's, then those of formulas to check.
pub(crate) fn points(data: &[Point], landscapes: &[&Landscape]) -> Vec<Point> {
    let (loss, mut scatter) = (landscapes[0], Scatter(1));
    let outputs = loss.outputs;
    let mut points: Vec<Point> = Vec::new();
    for row in data {
        let mut at = |score: &mut dyn FnMut(usize) -> f64| -> Point {
            points.push((0..outputs).map(score).chain(row[outputs..].iter().copied()).collect());
            points[points.len() - 1].clone()
        };
        at(&mut |_| 0.0);
        at(&mut |k| (outputs - 1 - k).min(3) as f64);
        let base = (0..8).map(|_| at(&mut |_| scatter.score())).last().unwrap_or_default();
        for k in some_of(outputs) {
            let label = row[outputs + k.min(loss.labels - 1)];
            let around =
                |centre: f64| RESIDUALS.iter().flat_map(move |r| [centre - r, centre + r]).chain([centre]);
            let mut scores: Vec<f64> = SCORES.iter().flat_map(|&score| [score, -score]).collect();
            scores.extend(around(label).chain(around(label.ln().round())).chain([label / 2.0, 2.0 * label]));
            scores.extend(landscapes.iter().flat_map(|it| it.around(&base, k, &it.branches)));
            let scores = scores.into_iter().map(single).filter(|score| score.is_finite());
            points.extend(scores.map(|score| with(&base, k, score)));
        }
    }
    without_repeats(points).into_iter().filter(|point| loss.is_finite(point)).collect()
}

/// The caller's rows, with scattered scores if they came without any.
pub(crate) fn untied(own: &[Point], outputs: usize) -> Vec<Point> {
    let (mut points, mut scatter) = (own.to_vec(), Scatter(4));
    if own.iter().all(|point| point[..outputs].iter().all(|&score| score == 0.0)) {
        for (row, point) in points.iter_mut().enumerate() {
            point[..outputs].fill_with(|| single(scatter.score() + row as f64 / (8 * own.len()) as f64));
        }
    }
    points
}

/// Repeats each point, so that the quantiles at `levels` fall within a run of equal values and are the same
/// under every rule of interpolation.
pub(crate) fn for_quantiles(mut points: Vec<Point>, levels: &[f64]) -> Vec<Point> {
    const REPEATS: usize = 5;
    let within_run =
        |count: usize, q: f64| q == 0.0 || q == 1.0 || (0.25..0.75).contains(&(q * count as f64).fract());
    let count =
        (1..=points.len()).rev().take(200).find(|&count| levels.iter().all(|&q| within_run(count, q)));
    points.truncate(count.unwrap_or(points.len()));
    points.into_iter().flat_map(|point| std::iter::repeat_n(point, REPEATS)).collect()
}
