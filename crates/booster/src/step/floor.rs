//! The least loss that each row can have, found by a search along its score, a block of rows at a time.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use fearless_simd::f64x8;
use fearless_simd::prelude::*;
use lossmith_objective::{Constants, Evaluator, Objective, Order, Rows};
use rayon::prelude::*;

use super::reduced::Reduced;
use crate::simd::first_eight;
use crate::threads::{BLOCK, pieces};

const MOST_STRIDES: usize = 24;
const HALVINGS: usize = 10;

/// One row's minimum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Minimum {
    pub at: f64,
    /// NaN where the loss falls without end.
    pub loss: f64,
    /// The mean of the slopes on its two sides, which is not 0 at a lopsided corner such as a quantile's.
    pub tilt: f64,
    /// Whether the loss goes down to its least value at a finite score. In classification it does not.
    pub attained: bool,
    /// How far below the loss at the start it is, where it was walked to.
    fall: f64,
}

/// A number for each row, which is often the same for all.
pub(super) enum PerRow {
    Same(f64),
    Each(Vec<f64>),
}

impl PerRow {
    fn new(values: Vec<f64>) -> Self {
        match values.first() {
            Some(&first) if values.iter().all(|&other| other == first) => Self::Same(first),
            _ => Self::Each(values),
        }
    }

    /// The numbers of the eight rows from `first`.
    #[inline(always)]
    pub fn eight<S: Simd>(&self, simd: S, first: usize) -> f64x8<S> {
        match self {
            Self::Same(value) => f64x8::splat(simd, *value),
            Self::Each(values) => first_eight(simd, &values[first.min(values.len())..]),
        }
    }
}

/// The minima of all of this worker's rows.
pub(super) struct Floor {
    pub loss: PerRow,
    pub tilt: PerRow,
    /// The weighted sum of the least losses.
    pub total: f64,
    pub extremes: Extremes,
}

/// What the rows' minima have in common. Every field is a maximum, so that threads and workers combine alike.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Extremes {
    /// Minus the lowest score of a minimum, and the highest.
    pub furthest: [f64; 2],
    /// 1 if some row's loss falls without end as its score falls, or as it rises.
    pub endless: [f64; 2],
    /// 1 if some row's minimum is attained.
    pub attained: f64,
    /// Minus the smallest fall.
    slightest: f64,
}

impl Extremes {
    const NONE: Self = Self {
        furthest: [f64::NEG_INFINITY; 2],
        endless: [0.0; 2],
        attained: 0.0,
        slightest: f64::NEG_INFINITY,
    };

    fn of(minimum: &Minimum, start: f64) -> Self {
        if minimum.loss.is_nan() {
            return Self { endless: [minimum.at < start, minimum.at > start].map(f64::from), ..Self::NONE };
        }
        Self {
            furthest: [-minimum.at, minimum.at],
            endless: [0.0; 2],
            attained: minimum.attained.into(),
            slightest: -minimum.fall,
        }
    }

    fn and(self, other: Self) -> Self {
        let [mine, others]: [[f64; 6]; 2] = bytemuck::cast([self, other]);
        bytemuck::cast(std::array::from_fn::<f64, 6, _>(|at| mine[at].max(others[at])))
    }
}

impl Minimum {
    pub fn is_at_label(&self) -> bool {
        self.attained && self.fall == 0.0
    }
}

/// The search for the minima of a table's rows.
#[derive(Clone, Copy)]
pub(super) struct Descender<'a> {
    pub objective: &'a Objective,
    pub constants: &'a Constants,
    /// A score at which the loss is finite, and the distance over which it bends.
    pub start: f64,
    pub length: f64,
}

impl Descender<'_> {
    pub fn floor(&self, table: &Rows) -> Floor {
        let (mut loss, mut tilt) = (vec![0.0; table.len()], vec![0.0; table.len()]);
        let merged = Reduced::merged(table).map(|(merged, places)| (self.minima(&merged.rows), places));
        let search = |evaluator: &mut Evaluator,
                      (block, (loss, tilt)): (Range<usize>, (&mut [f64], &mut [f64]))| {
            let minima = match &merged {
                Some((minima, places)) => {
                    table.labels[0][block].iter().map(|&label| minima[places[label as usize]]).collect()
                }
                None => self.search(evaluator, table, block),
            };
            for (at, minimum) in minima.iter().enumerate() {
                (loss[at], tilt[at]) = (minimum.loss, minimum.tilt);
            }
            minima.iter().map(|minimum| Extremes::of(minimum, self.start)).fold(Extremes::NONE, Extremes::and)
        };
        let blocks: Vec<_> = pieces(0..table.len(), BLOCK).collect();
        let blocks = blocks.into_par_iter().zip(loss.par_chunks_mut(BLOCK).zip(tilt.par_chunks_mut(BLOCK)));
        let extremes = blocks
            .map_init(|| self.objective.evaluator(Order::Gradient), search)
            .reduce(|| Extremes::NONE, Extremes::and);
        if extremes.attained == 0.0 {
            // Losses that only approach their floors were followed to different depths, but often share one.
            let (low, high) = loss.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &loss| {
                (low.min(loss), high.max(loss))
            });
            if high - low < -1e-3 * extremes.slightest && !loss.iter().any(|loss| loss.is_nan()) {
                loss.fill(low);
            }
        }
        let total = loss.iter().enumerate().map(|(row, loss)| table.weight(row) * loss).sum();
        Floor { loss: PerRow::new(loss), tilt: PerRow::new(tilt), total, extremes }
    }

    /// Every row's minimum, for a small table.
    pub fn minima(&self, table: &Rows) -> Vec<Minimum> {
        let mut evaluator = self.objective.evaluator(Order::Gradient);
        pieces(0..table.len(), BLOCK).flat_map(|block| self.search(&mut evaluator, table, block)).collect()
    }

    fn search(&self, evaluator: &mut Evaluator, table: &Rows, block: Range<usize>) -> Vec<Minimum> {
        let labels = &table.labels[0][block.clone()];
        // Most losses are least at the label, which three evaluations show.
        let [below, above] = [-1e-4, 1e-4].map(|share| {
            let scores: Vec<f64> = labels.iter().map(|label| label + share * self.length).collect();
            evaluator.evaluate(table, block.clone(), &scores, self.constants).gradient.clone()
        });
        let losses = evaluator.evaluate(table, block.clone(), labels, self.constants).value.clone();
        let at_label = |row: usize| {
            let minimum = Minimum {
                at: labels[row],
                loss: losses[row],
                tilt: tilt(below[row], above[row]),
                attained: true,
                fall: 0.0,
            };
            (below[row] < 0.0 && above[row] > 0.0 && losses[row].is_finite()).then_some(minimum)
        };
        (0..labels.len()).map(at_label).collect::<Option<_>>().unwrap_or_else(|| {
            let walks = self.walk_downhill(evaluator, table, block).into_iter().enumerate();
            walks
                .map(|(row, walk)| {
                    at_label(row).filter(|minimum| minimum.loss <= walk.loss).unwrap_or(walk.minimum())
                })
                .collect()
        })
    }

    fn walk_downhill(&self, evaluator: &mut Evaluator, table: &Rows, block: Range<usize>) -> Vec<Walk> {
        let mut scores = vec![self.start; block.len()];
        let here = evaluator.evaluate(table, block.clone(), &scores, self.constants);
        let begin = |(&loss, &slope): (&f64, &f64)| {
            let far = (slope == 0.0).then_some((self.start, 0.0));
            Walk { near: (self.start, slope), far, loss, first_loss: loss, levelled: false }
        };
        let mut walks: Vec<Walk> = here.value.iter().zip(&here.gradient).map(begin).collect();
        let (mut stride, mut halvings) = (self.length, 0);
        for _ in 0..MOST_STRIDES + HALVINGS {
            halvings += usize::from(walks.iter().all(|walk| walk.far.is_some() || walk.levelled));
            if halvings > HALVINGS || walks.iter().all(|walk| walk.levelled) {
                break;
            }
            for (score, Walk { near, far, .. }) in scores.iter_mut().zip(&walks) {
                *score = far.map_or(near.0 - near.1.signum() * stride, |far| near.0.midpoint(far.0));
            }
            let there = evaluator.evaluate(table, block.clone(), &scores, self.constants);
            for (row, walk) in walks.iter_mut().enumerate().filter(|(_, walk)| !walk.levelled) {
                walk.see(scores[row], there.value[row], there.gradient[row], stride);
            }
            stride *= 3.0;
        }
        walks
    }
}

/// The mean of two slopes of opposite sign, or 0 where they nearly cancel or one side is flat.
fn tilt(one: f64, other: f64) -> f64 {
    if one * other < 0.0 && (one + other).abs() > 0.01 * (one - other).abs() {
        one.midpoint(other)
    } else {
        0.0
    }
}

/// One row's search.
#[derive(Clone, Copy)]
struct Walk {
    /// The last score that was still going down, and one past the minimum, each with its slope.
    near: (f64, f64),
    far: Option<(f64, f64)>,
    loss: f64,
    first_loss: f64,
    levelled: bool,
}

impl Walk {
    fn see(&mut self, score: f64, loss: f64, slope: f64, stride: f64) {
        if loss.is_finite() && loss <= self.loss && slope * self.near.1.signum() > 0.0 {
            let fall = self.first_loss - loss;
            self.levelled =
                self.far.is_none() && slope.abs() * stride < 1e-4 * fall && self.loss - loss < 0.05 * fall;
            (self.near, self.loss) = ((score, slope), loss);
        } else {
            self.far = Some((score, slope));
            if loss.is_finite() && slope == 0.0 {
                self.loss = self.loss.min(loss);
            }
        }
    }

    fn minimum(&self) -> Minimum {
        Minimum {
            at: self.near.0,
            loss: if self.far.is_some() || self.levelled { self.loss } else { f64::NAN },
            tilt: self.far.filter(|far| far.1.is_finite()).map_or(0.0, |far| tilt(self.near.1, far.1)),
            attained: self.far.is_some() && self.near.1 != 0.0,
            fall: self.first_loss - self.loss,
        }
    }
}
