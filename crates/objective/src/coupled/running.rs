//! Running sums over each group's rows, in the order of a key.

use std::ops::Range;

use super::Direction;
use super::cells::Cells;

/// Marks the first of the rows that tie. Most keys are distinct, so a list of starts would double the memory.
const FIRST: u32 = 1 << 31;

#[derive(Debug)]
pub(super) struct RunningOrder {
    /// The rows, by group and then by key.
    rows: Vec<u32>,
    /// Each group's part of `rows`.
    groups: Vec<Range<usize>>,
}

impl RunningOrder {
    /// `cells` hold the rows of one group and key.
    pub fn new(cells: &Cells) -> Self {
        let mut rows = cells.rows.clone();
        cells.ranges().for_each(|cell| rows[cell.start] |= FIRST);
        Self { rows, groups: cells.siblings().map(|group| cells.span(group)).collect() }
    }

    /// Replaces each row's value by the sum over its ties and the later (forward) or earlier (backward) rows.
    pub fn sum(&self, values: &mut [f64], direction: Direction) {
        let mut add = |before: f64, tied: &[u32]| {
            let rows = || tied.iter().map(|row| (row & !FIRST) as usize);
            let sum = rows().map(|row| values[row]).sum::<f64>() + before;
            rows().for_each(|row| values[row] = sum);
            sum
        };
        for group in &self.groups {
            let ties = self.rows[group.clone()].chunk_by(|_, next| next & FIRST == 0);
            match direction {
                Direction::Forward => ties.rfold(0.0, &mut add),
                Direction::Backward => ties.fold(0.0, &mut add),
            };
        }
    }
}
