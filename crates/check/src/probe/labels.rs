//! The labels and columns that a loss is meant for.
//!
//! A gradient for two classes need not hold at `y = 3`, so the kind of each label and column is read off the
//! way that the loss uses it. A guess that would leave a part of the loss unprobed is dropped.

use lossmith_losses::{Loss, Program};

use super::{Kind, Landscape, Levels, Scatter, with, without_repeats};
use crate::batch::Point;

const LABELS: [f64; 14] =
    [1.0, 0.0, 2.0, 3.0, -1.0, 0.5, -2.5, 10.0, 0.125, 0.75, 1e3, 1e6, 1.0 / 1024.0, f64::INFINITY];
const COLUMNS: [f64; 8] = [1.0, 2.0, 0.5, 0.0, 3.0, 0.25, 100.0, f64::INFINITY];
/// How many combinations of labels and columns are drawn, and how many of those that fit are kept.
const DRAWN: usize = 600;
const KEPT: usize = 48;
/// An input with fewer values that fit is searched for the ends of its range.
const ENOUGH_VALUES: usize = 3;

/// Labels and columns to probe with, as points whose scores are 0.
pub(crate) struct DataRows {
    /// The kind of each label, then of each column.
    pub kinds: Vec<Kind>,
    pub rows: Vec<Point>,
    /// The rows from here on were found by the search for branches.
    pub drawn: usize,
    pub levels: Levels,
}

impl DataRows {
    /// `landscapes` are the loss's, then those of formulas to check. `flags` are inputs to keep to 0 and 1.
    pub fn new(loss: &Loss, program: &Program, landscapes: &[&Landscape], flags: &[usize]) -> Self {
        let (outputs, count) = (program.outputs(), program.shape.labels + program.columns.len());
        let kind = |index| {
            if flags.contains(&(outputs + index)) { Kind::flag() } else { Kind::of(loss, program, index) }
        };
        let mut data = Self {
            kinds: (0..count).map(kind).collect(),
            rows: Vec::new(),
            drawn: 0,
            levels: Levels::new(program),
        };
        data.draw(landscapes[0]);
        let kinds: Vec<Kind> =
            (0..count).map(|index| data.confirmed(outputs + index, landscapes[0])).collect();
        if kinds != data.kinds {
            data.kinds = kinds;
            data.draw(landscapes[0]);
        }
        for input in outputs..outputs + count {
            if data.kinds[input - outputs].values().is_none() {
                data.search(input, landscapes);
            }
        }
        data
    }

    fn pools(&self, loss: &Landscape) -> Vec<&[f64]> {
        let any = |index: usize| if index < loss.labels { &LABELS[..] } else { &COLUMNS[..] };
        self.kinds.iter().enumerate().map(|(index, kind)| kind.values().unwrap_or(any(index))).collect()
    }

    fn draw(&mut self, loss: &Landscape) {
        let mut rows = combinations(loss.outputs, &self.pools(loss));
        rows.iter_mut().for_each(|row| self.levels.reconcile(row));
        self.rows = fitting(rows, loss);
        self.rows.truncate(KEPT);
        self.drawn = self.rows.len();
    }

    /// The kind of an input, or `Any` if the loss speaks against what was guessed.
    fn confirmed(&self, input: usize, loss: &Landscape) -> Kind {
        let kind = &self.kinds[input - loss.outputs];
        let values = match kind {
            Kind::Guessed(values) => &values[..],
            Kind::Share => &[1.0, 0.0],
            Kind::Any | Kind::Declared(_) => return kind.clone(),
        };
        let Some(first) = self.rows.first() else { return Kind::Any };
        let admits =
            |value: f64| self.rows.iter().any(|row| loss.admits(&loss.evaluate(&with(row, input, value))));
        let is_declared_fraction = (admits(0.25) || admits(0.75)) && !admits(2.0);
        let fits = |&value: &f64| self.rows.iter().any(|row| is_defined(&with(row, input, value), loss));
        let holds =
            !is_declared_fraction && values.iter().all(fits) && loss.is_covered_by(first, input, values);
        if holds { kind.clone() } else { Kind::Any }
    }

    /// Adds rows on both sides of each branch in one input, and within its range if that is narrow.
    fn search(&mut self, input: usize, landscapes: &[&Landscape]) {
        let loss = landscapes[0];
        let values = without_repeats(self.rows.iter().map(|row| vec![row[input]]).collect());
        let is_scarce = values.len() < ENOUGH_VALUES;
        let beside = |row: &Point| -> Vec<Point> {
            let ends = if is_scarce {
                loss.around(row, input, loss.bounds.iter().chain(&loss.poles))
            } else {
                Vec::new()
            };
            let values = landscapes.iter().flat_map(|it| it.around(row, input, &it.branches));
            values.chain(ends).map(|value| with(row, input, value)).collect()
        };
        // The last rows are those found for earlier inputs, so that branches within branches are reached.
        let mut starts: Vec<Point> = self
            .rows
            .iter()
            .take(1)
            .chain(self.rows.iter().skip(1).rev().step_by(5).take(3))
            .cloned()
            .collect();
        if starts.is_empty() {
            starts.extend(combinations(loss.outputs, &self.pools(loss)).into_iter().take(ENOUGH_VALUES));
        }
        let mut more = without_repeats(starts.iter().flat_map(beside).collect());
        more.truncate(4 * KEPT);
        more.iter_mut().for_each(|row| self.levels.reconcile(row));
        self.rows = fitting([std::mem::take(&mut self.rows), more].concat(), loss);
    }

    /// Whether the loss has a minimum for these rows.
    pub fn is_bounded(&self, landscape: &Landscape) -> bool {
        self.rows.iter().any(|row| !falls_forever(row, landscape))
    }

    /// Whether a point's labels and columns are of the kinds found.
    pub fn admits(&self, point: &[f64], landscape: &Landscape) -> bool {
        let fits = |(kind, value): (&Kind, &f64)| kind.values().is_none_or(|values| values.contains(value));
        let mut reconciled = point.to_vec();
        self.levels.reconcile(&mut reconciled);
        self.kinds.iter().zip(&point[landscape.outputs..]).all(fits)
            && reconciled == point
            && landscape.is_finite(point)
            && !(falls_forever(point, landscape) && self.is_bounded(landscape))
    }
}

/// Every combination if there are few, and else a sample that starts with the plainest.
fn combinations(outputs: usize, pools: &[&[f64]]) -> Vec<Point> {
    let count = pools.iter().fold(1_usize, |count, pool| count.saturating_mul(pool.len()));
    let mut scatter = Scatter(3);
    let combination = |draw: usize| {
        let mut rest = draw;
        let mut index = |length: usize| match draw {
            _ if count <= KEPT => (rest % length, rest /= length).0,
            _ if draw < LABELS.len() => draw % length,
            // Half the draws leave out the last value, so that not every wide row has an infinity.
            _ => scatter.below(if draw.is_multiple_of(2) && length > 4 { length - 1 } else { length }),
        };
        std::iter::repeat_n(0.0, outputs).chain(pools.iter().map(|pool| pool[index(pool.len())])).collect()
    };
    (0..if count <= KEPT { count } else { DRAWN }).map(combination).collect()
}

/// The rows for which the loss is defined, and of those the ones for which it has a minimum, if any.
fn fitting(rows: Vec<Point>, loss: &Landscape) -> Vec<Point> {
    let rows: Vec<Point> = without_repeats(rows).into_iter().filter(|row| is_defined(row, loss)).collect();
    let bounded: Vec<Point> = rows.iter().filter(|row| !falls_forever(row, loss)).cloned().collect();
    if bounded.is_empty() { rows } else { bounded }
}

/// Whether the loss is finite for these labels and columns at some score.
fn is_defined(row: &[f64], loss: &Landscape) -> bool {
    let near = row[loss.outputs];
    [0.0, 0.5, -0.5, 2.0, -2.0, near, near + 1.0, 1e6]
        .iter()
        .any(|&f| loss.is_finite(&with_scores(row, loss, f)))
}

fn with_scores(row: &[f64], loss: &Landscape, score: f64) -> Point {
    let mut point = row.to_vec();
    point[..loss.outputs].fill(score);
    point
}

/// Whether the loss has no lower bound for these labels, as Poisson's has none for a negative count.
fn falls_forever(row: &[f64], loss: &Landscape) -> bool {
    let at = |score: f64| loss.value_at(&with_scores(row, loss, score));
    let falls = |sign: f64| at(sign * 1e40) == f64::NEG_INFINITY || at(sign * 1e40) < -1e20;
    loss.outputs == 1 && (falls(1.0) || falls(-1.0))
}
