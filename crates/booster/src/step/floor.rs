//! The least loss that each row can have, found by a search along its score, a block of rows at a time.

use std::ops::Range;

use lossmith_objective::{Constants, Evaluator, Objective, Order, Rows};
use rayon::prelude::*;

use super::reduced::Reduced;
use crate::threads::{BLOCK, pieces};

const MOST_STRIDES: usize = 24;
const HALVINGS: usize = 10;

/// Each row's least loss, which is NaN where it falls without end.
pub(super) enum Floor {
    Same(f64),
    EachRow(Vec<f64>),
}

/// What the rows' minima have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Minima {
    pub lowest: f64,
    pub highest: f64,
    /// Whether some row's loss reaches its least value at a finite score. In classification none does.
    pub any_attained: bool,
}

impl Minima {
    const NONE: Self = Self { lowest: f64::INFINITY, highest: f64::NEG_INFINITY, any_attained: false };

    fn and(self, other: Self) -> Self {
        Self {
            lowest: self.lowest.min(other.lowest),
            highest: self.highest.max(other.highest),
            any_attained: self.any_attained | other.any_attained,
        }
    }
}

/// `start` is a score at which the loss is finite, and `length` the distance over which it bends.
pub(super) fn find_floor(
    objective: &Objective,
    table: &Rows,
    constants: &Constants,
    start: f64,
    length: f64,
) -> (Floor, Minima) {
    let merged = Reduced::merged(table);
    let rows = merged.as_ref().map_or(table, |(merged, _)| &merged.rows);
    let mut floor = vec![0.0; rows.len()];
    let blocks: Vec<_> = pieces(0..rows.len(), BLOCK).collect();
    let searcher =
        || Searcher { evaluator: objective.evaluator(Order::Gradient), rows, constants, start, length };
    let search = |searcher: &mut Searcher, (block, floor)| searcher.search(block, floor);
    let minima = blocks
        .into_par_iter()
        .zip(floor.par_chunks_mut(BLOCK))
        .map_init(searcher, search)
        .reduce(|| Minima::NONE, Minima::and);
    let floor = match (floor.first(), &merged) {
        (Some(&first), _) if floor.iter().all(|&other| other == first) => Floor::Same(first),
        (_, Some((_, places))) => {
            Floor::EachRow(table.labels[0].iter().map(|&label| floor[places[label as usize]]).collect())
        }
        _ => Floor::EachRow(floor),
    };
    (floor, minima)
}

struct Searcher<'a> {
    evaluator: Evaluator,
    rows: &'a Rows<'a>,
    constants: &'a Constants,
    start: f64,
    length: f64,
}

/// One row's search.
#[derive(Clone, Copy)]
struct Walk {
    /// The downhill direction.
    sign: f64,
    /// The last score that was still going down, and its loss.
    near: f64,
    loss: f64,
    /// A score past the minimum, once there is one.
    far: Option<f64>,
    first_loss: f64,
    levelled: bool,
}

impl Searcher<'_> {
    fn search(&mut self, block: Range<usize>, floor: &mut [f64]) -> Minima {
        let labels = &self.rows.labels[0][block.clone()];
        // Most losses are least at the label, which three evaluations show.
        let mut at_label = true;
        for sign in [-1.0, 1.0] {
            let scores: Vec<f64> = labels.iter().map(|label| label + sign * 1e-4 * self.length).collect();
            let slopes = &self.evaluator.evaluate(self.rows, block.clone(), &scores, self.constants).gradient;
            at_label &= slopes.iter().all(|slope| slope * sign > 0.0);
        }
        floor.copy_from_slice(
            &self.evaluator.evaluate(self.rows, block.clone(), labels, self.constants).value,
        );
        if at_label && floor.iter().all(|loss| loss.is_finite()) {
            return labels.iter().fold(Minima::NONE, |minima, &at| {
                minima.and(Minima { lowest: at, highest: at, any_attained: true })
            });
        }

        let mut minima = Minima::NONE;
        for (walk, floor) in self.walk_downhill(block).iter().zip(floor) {
            let least = if floor.is_finite() { floor.min(walk.loss) } else { walk.loss };
            *floor = if walk.far.is_some() || walk.levelled { least } else { f64::NAN };
            minima =
                minima.and(Minima { lowest: walk.near, highest: walk.near, any_attained: !walk.levelled });
        }
        minima
    }

    fn walk_downhill(&mut self, block: Range<usize>) -> Vec<Walk> {
        let mut scores = vec![self.start; block.len()];
        let here = self.evaluator.evaluate(self.rows, block.clone(), &scores, self.constants);
        let begin = |(&loss, &slope): (&f64, &f64)| {
            let far = (slope == 0.0).then_some(self.start);
            Walk { sign: -slope.signum(), near: self.start, loss, far, first_loss: loss, levelled: false }
        };
        let mut walks: Vec<Walk> = here.value.iter().zip(&here.gradient).map(begin).collect();
        let (mut stride, mut halvings) = (self.length, 0);
        for _ in 0..MOST_STRIDES + HALVINGS {
            let walking = walks.iter().any(|walk| walk.far.is_none() && !walk.levelled);
            halvings += usize::from(!walking);
            if halvings > HALVINGS || walks.iter().all(|walk| walk.levelled) {
                break;
            }
            for (score, walk) in scores.iter_mut().zip(&walks) {
                *score = walk.far.map_or(walk.near + walk.sign * stride, |far| walk.near.midpoint(far));
            }
            let there = self.evaluator.evaluate(self.rows, block.clone(), &scores, self.constants);
            for (walk, ((&score, &loss), &slope)) in
                walks.iter_mut().zip(scores.iter().zip(&there.value).zip(&there.gradient))
            {
                walk.see(score, loss, slope, stride);
            }
            stride *= 3.0;
        }
        walks
    }
}

impl Walk {
    fn see(&mut self, score: f64, loss: f64, slope: f64, stride: f64) {
        if self.levelled {
            return;
        }
        if loss.is_finite() && loss <= self.loss && slope * self.sign < 0.0 {
            self.levelled = self.far.is_none()
                && slope.abs() * stride < 1e-4 * (self.first_loss - loss)
                && self.loss - loss < 0.05 * (self.first_loss - loss);
            (self.near, self.loss) = (score, loss);
        } else {
            self.far = Some(score);
            if loss.is_finite() && slope == 0.0 {
                self.loss = self.loss.min(loss);
            }
        }
    }
}
