//! Sums over rows that are at risk only from their entry to their own time.
//!
//! The difference of two running sums would give them too, but a row with a large value would then spoil the digits
//! of every risk set before its entry. A segment tree over the distinct times only ever adds.

use std::ops::Range;

use super::Direction;
use super::cells::Cells;

#[derive(Debug)]
pub(super) struct RiskSets {
    /// The number of distinct times, of all groups together.
    times: usize,
    /// For each row, the times at which it is at risk. The last is its own, even if it is never at risk.
    spells: Vec<Range<u32>>,
}

impl RiskSets {
    /// `cells` hold the rows of one group and time.
    pub fn new(cells: &Cells, times: &[f64], entries: &[f64]) -> Self {
        let members: Vec<&[u32]> = cells.ranges().map(|cell| &cells.rows[cell]).collect();
        let distinct: Vec<f64> = members.iter().map(|rows| times[rows[0] as usize]).collect();
        let mut spells = vec![0..0; times.len()];
        for group in cells.siblings() {
            for own in group.clone() {
                for &row in members[own] {
                    let before =
                        distinct[group.start..=own].partition_point(|&time| time <= entries[row as usize]);
                    spells[row as usize] = (group.start + before) as u32..own as u32 + 1;
                }
            }
        }
        Self { times: distinct.len(), spells }
    }

    /// Replaces each row's value by the sum over those at risk at its time (forward), or over those at whose time it
    /// is at risk (backward).
    pub fn sum(&self, values: &mut [f64], direction: Direction) {
        // Node `i` has the children `2i` and `2i + 1`, and the second half are the times.
        let mut tree = vec![0.0; 2 * self.times];
        let leaf = |spell: &Range<u32>| self.times + spell.end as usize - 1;
        match direction {
            Direction::Forward => {
                for (spell, value) in self.spells.iter().zip(values.iter()) {
                    self.cover(spell, |node| tree[node] += value);
                }
                (2..tree.len()).for_each(|node| tree[node] += tree[node / 2]);
                self.spells.iter().zip(values).for_each(|(spell, value)| *value = tree[leaf(spell)]);
            }
            Direction::Backward => {
                self.spells.iter().zip(values.iter()).for_each(|(spell, value)| tree[leaf(spell)] += value);
                (1..self.times).rev().for_each(|node| tree[node] = tree[2 * node] + tree[2 * node + 1]);
                for (spell, value) in self.spells.iter().zip(values) {
                    *value = 0.0;
                    self.cover(spell, |node| *value += tree[node]);
                }
            }
        }
    }

    /// Visits the fewest nodes that together hold exactly these times.
    fn cover(&self, spell: &Range<u32>, mut visit: impl FnMut(usize)) {
        let (mut low, mut high) = (self.times + spell.start as usize, self.times + spell.end as usize);
        while low < high {
            if low % 2 == 1 {
                visit(low);
            }
            if high % 2 == 1 {
                visit(high - 1);
            }
            (low, high) = (low.div_ceil(2), high / 2);
        }
    }
}
