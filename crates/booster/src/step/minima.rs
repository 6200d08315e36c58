//! Where each row's loss is least along one output.

use lossmith_base::random::Key;
use lossmith_model::Bounds;
use lossmith_objective::{CurveEvaluator, Curves};
use rustc_hash::FxHashMap;

use super::minimise::{Bracket, Tolerance};

const MOST_PASSES: usize = 48;

/// One row's minimum.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Minimum {
    pub at: f64,
    /// NaN where the loss falls without end.
    pub loss: f64,
    /// Whether the loss does not rise again below `at`, and above it. A class's loss is open on one side.
    pub open: [bool; 2],
}

impl Minimum {
    /// Whether the loss rises on both sides.
    pub fn is_attained(&self) -> bool {
        self.open == [false; 2]
    }

    /// Whether the loss falls without end on the lower side (0) or the upper (1).
    pub fn is_endless(&self, side: usize) -> bool {
        self.loss.is_nan() && self.open[side]
    }
}

/// The first row of each distinct combination of values, and each row's place among those.
pub(super) fn distinct<'c>(
    rows: usize,
    columns: impl Iterator<Item = &'c [f64]>,
) -> (Vec<usize>, Vec<usize>) {
    let mut keys = vec![Key(0); rows];
    for column in columns {
        keys.iter_mut().zip(column).for_each(|(key, value)| *key = Key(key.0 ^ value.to_bits()).with(0));
    }
    let (mut firsts, mut known) = (Vec::new(), FxHashMap::with_capacity_and_hasher(rows, Default::default()));
    let place = |(row, key): (usize, &Key)| {
        *known.entry(key.0).or_insert_with(|| {
            firsts.push(row);
            firsts.len() - 1
        })
    };
    let places = keys.iter().enumerate().map(place).collect();
    (firsts, places)
}

/// Each row's minimum, looked for from its score in `from`. Equal curves are searched once.
pub(crate) fn minima(curves: &Curves, from: &[f64]) -> Vec<Minimum> {
    let (firsts, places) = distinct(curves.len(), curves.columns());
    let from: Vec<f64> = firsts.iter().map(|&row| from[row]).collect();
    let found = Search::new(curves.take(&firsts), from).run();
    places.into_iter().map(|place| found[place]).collect()
}

/// Moves the minima that lie beyond the bounds onto them.
pub(super) fn restrict(minima: &mut [Minimum], curves: &Curves, bounds: Bounds) {
    let at: Vec<f64> = minima.iter().map(|minimum| minimum.at.clamp(bounds.low, bounds.high)).collect();
    if minima.iter().zip(&at).any(|(minimum, at)| minimum.at != *at) {
        let mut evaluator = CurveEvaluator::default();
        for ((minimum, &at), &loss) in minima.iter_mut().zip(&at).zip(&*evaluator.values(curves, &at)) {
            if minimum.at != at {
                (minimum.at, minimum.loss) = (at, loss);
            }
        }
    }
}

struct Search {
    curves: Curves<'static>,
    evaluator: CurveEvaluator,
    from: Vec<f64>,
    first_loss: Vec<f64>,
    /// The lowest point of each row so far.
    best: Vec<Minimum>,
    /// The rows that are not settled yet.
    pending: Vec<usize>,
}

impl Search {
    fn new(curves: Curves<'static>, from: Vec<f64>) -> Self {
        let mut evaluator = CurveEvaluator::default();
        let first_loss = evaluator.values(&curves, &from).clone();
        let best =
            from.iter().zip(&first_loss).map(|(&at, &loss)| Minimum { at, loss, open: [false; 2] }).collect();
        Self { pending: (0..curves.len()).collect(), curves, evaluator, from, first_loss, best }
    }

    fn run(mut self) -> Vec<Minimum> {
        // Most losses are least at the label, under one of the usual links. A minimum there is the one that is meant,
        // even if the loss is lower beyond a pole. No slope need lead to it.
        let columns: Vec<Vec<f64>> = self.curves.columns().take(3).map(<[f64]>::to_vec).collect();
        let links: [fn(f64) -> f64; 4] = [|y| y, f64::ln, f64::sqrt, |y| (y / (1.0 - y)).ln()];
        links.into_iter().for_each(|link| self.guess(|row| link(columns[0][row])));
        columns[1..].iter().for_each(|column| self.guess(|row| column[row]));

        let gap = mean(columns[0].iter().zip(&self.from).map(|(label, from)| (label - from).abs()));
        self.descend(if gap > 0.0 { gap.min(1.0) / 4.0 } else { 0.25 });
        self.find_open_sides();
        self.best
    }

    /// Settles the rows for which `guess` is a local minimum.
    fn guess(&mut self, guess: impl Fn(usize) -> f64) {
        let at: Vec<f64> = self.pending.iter().map(|&row| guess(row)).collect();
        let curves = self.curves.take(&self.pending);
        let losses = self.evaluator.values(&curves, &at).clone();
        let gains = |(place, &row): (usize, &usize)| {
            let best = &self.best[row];
            at[place].is_finite()
                && losses[place].is_finite()
                && (at[place] == best.at || losses[place] < best.loss || best.loss.is_nan())
        };
        let mut is_minimum: Vec<bool> = self.pending.iter().enumerate().map(gains).collect();
        if !is_minimum.contains(&true) {
            return;
        }
        for (place, &row) in self.pending.iter().enumerate().filter(|(place, _)| is_minimum[*place]) {
            (self.best[row].at, self.best[row].loss) = (at[place], losses[place]);
        }
        for side in [-1e-4, 1e-4] {
            let beside = |(&at, &row): (&f64, &usize)| {
                let sizes = [at - self.from[row], at].map(f64::abs);
                at + side * sizes.into_iter().filter(|&size| size > 0.0).reduce(f64::min).unwrap_or(1e-9)
            };
            let beside: Vec<f64> = at.iter().zip(&self.pending).map(beside).collect();
            for (place, loss) in self.evaluator.values(&curves, &beside).iter().enumerate() {
                let rounding = 1e-9 * (self.first_loss[self.pending[place]] - losses[place]).max(0.0);
                // On a plateau, a guess that gains nothing says nothing.
                is_minimum[place] &= loss.is_nan()
                    || *loss > losses[place]
                    || (rounding > 0.0 && *loss >= losses[place] - rounding);
            }
        }
        let mut is_minimum = is_minimum.into_iter();
        self.pending.retain(|_| is_minimum.next() == Some(false));
    }

    /// Walks downhill from each pending row's lowest point. A row with no slope there first looks about.
    fn descend(&mut self, stride: f64) {
        let curves = self.curves.take(&self.pending);
        let lowest =
            |search: &Self| search.pending.iter().map(|&row| search.best[row].at).collect::<Vec<f64>>();
        let from = lowest(self);
        let slopes = self.evaluator.slopes(&curves, &from).gradient.clone();
        for shift in (0..7)
            .filter(|_| slopes.contains(&0.0))
            .flat_map(|rung| [-1.0, 1.0].map(|side| side * stride * 3f64.powi(rung)))
        {
            let at: Vec<f64> = from.iter().map(|from| from + shift).collect();
            for (place, &loss) in self.evaluator.values(&curves, &at).iter().enumerate() {
                let best = &mut self.best[self.pending[place]];
                if slopes[place] == 0.0 && loss < best.loss && loss.is_finite() {
                    (best.at, best.loss) = (at[place], loss);
                }
            }
        }

        let from = lowest(self);
        let here = self.evaluator.slopes(&curves, &from);
        let begin = |((&loss, &slope), &from): ((&f64, &f64), &f64)| {
            // A score may be far smaller than the labels, as their precision is.
            let size = if from == 0.0 { stride } else { stride.min(1e6 * from.abs()) };
            let tolerance = Tolerance { gain: 1e-9, width: 1e-12 * size, ..Tolerance::default() };
            (-slope.signum(), Bracket::new(loss, -slope.abs(), stride, f64::INFINITY, tolerance))
        };
        let mut walks: Vec<(f64, Bracket)> =
            here.value.iter().zip(&here.gradient).zip(&from).map(begin).collect();
        for _ in 0..MOST_PASSES {
            if walks.iter().all(|(_, walk)| walk.is_done) {
                break;
            }
            let at: Vec<f64> =
                walks.iter().zip(&from).map(|((side, walk), from)| from + side * walk.trial).collect();
            let there = self.evaluator.slopes(&curves, &at);
            for (place, (side, walk)) in walks.iter_mut().enumerate() {
                walk.see(there.value[place], *side * there.gradient[place]);
            }
        }
        for ((&row, from), (side, walk)) in self.pending.iter().zip(from).zip(walks) {
            let (best, endless) = (walk.best(), walk.is_endless());
            self.best[row] = Minimum {
                at: if best.at > 0.0 { from + side * best.at } else { from },
                loss: if endless { f64::NAN } else { best.value },
                open: [endless && side < 0.0, endless && side > 0.0],
            };
        }
    }

    /// A side is open if the loss is still at its least well beyond the minimum.
    fn find_open_sides(&mut self) {
        let found = || self.best.iter().enumerate().filter(|(_, minimum)| minimum.loss.is_finite());
        let fall = mean(found().map(|(row, minimum)| self.first_loss[row] - minimum.loss));
        let distance = mean(found().map(|(row, minimum)| (minimum.at - self.from[row]).abs()));
        for (side, sign) in [-4.0, 4.0].into_iter().enumerate() {
            let beyond = |(minimum, from): (&Minimum, &f64)| {
                minimum.at
                    + sign
                        * if distance > 0.0 {
                            distance + (minimum.at - from).abs()
                        } else {
                            minimum.at.abs().max(1.0)
                        }
            };
            let at: Vec<f64> = self.best.iter().zip(&self.from).map(beyond).collect();
            for (row, loss) in self.evaluator.values(&self.curves, &at).iter().enumerate() {
                let (minimum, own_fall) = (&mut self.best[row], self.first_loss[row]);
                let scale = if own_fall > minimum.loss { fall.min(own_fall - minimum.loss) } else { fall };
                minimum.open[side] |= (loss - minimum.loss).abs() <= 1e-4 * scale;
            }
        }
    }
}

/// The mean of the finite values, or 0.
fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values
        .filter(|value| value.is_finite())
        .fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}
