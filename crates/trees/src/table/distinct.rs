//! The distinct values of each feature in a sample of the rows, with their weights.

use bytemuck::{Pod, Zeroable};
use lossmith_base::order_key::{from_key, to_key};
use lossmith_base::{Cluster, Result};
use lossmith_data::Aligned;
use rayon::prelude::*;

/// Rows that are read from one column before the next has its turn.
const RUN: usize = 128;
/// The bits that one pass of the sort looks at, and the length from which three such passes beat comparing.
const DIGIT: u32 = 11;
const LONG_LIST: usize = 1024;

/// One distinct value of a feature.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct WeightedValue {
    /// NaN is the missing value.
    pub value: f64,
    /// The total weight of the rows that have it.
    pub weight: f64,
    /// Their number.
    pub rows: f64,
}

pub(super) struct Sample {
    rows: Vec<usize>,
    ranks: RankIndex,
    weights: Option<Vec<f64>>,
    total_weight: f64,
}

impl Sample {
    /// `rows` rise, and `weights` are those of all rows.
    pub fn new(rows: Vec<usize>, weights: Option<&[f64]>) -> Self {
        let weights: Option<Vec<f64>> = weights.map(|weights| rows.iter().map(|&row| weights[row]).collect());
        let total_weight = weights.as_ref().map_or(rows.len() as f64, |all| all.iter().sum());
        Self { ranks: RankIndex::new(&rows), rows, weights, total_weight }
    }

    /// Passes the distinct values of each column, rising and with NaN last, to `work` with the column's position.
    pub fn tally<T>(&self, columns: &[Aligned], work: impl Fn(usize, &[WeightedValue]) -> T) -> Vec<T> {
        match &self.weights {
            None => self.tally_as(columns, |key, _| key, |&key| key, |run| run.len() as f64, work),
            Some(weights) => {
                let weight = |run: &[(u64, u32)]| run.iter().map(|&(_, at)| weights[at as usize]).sum();
                self.tally_as(columns, |key, at| (key, at as u32), |entry| entry.0, weight, work)
            }
        }
    }

    /// An entry is made from a value's key and its position in the sample.
    fn tally_as<E: Copy + Ord + Default, T>(
        &self,
        columns: &[Aligned],
        entry: impl Fn(u64, usize) -> E,
        key: impl Fn(&E) -> u64,
        weight: impl Fn(&[E]) -> f64,
        work: impl Fn(usize, &[WeightedValue]) -> T,
    ) -> Vec<T> {
        let (mut spare, mut distinct) = (Vec::new(), Vec::new());
        let tally = |(column, mut entries): (usize, Vec<E>)| {
            sort(&mut entries, &mut spare, &key);
            distinct.clear();
            distinct.reserve(entries.len() + 1);
            let runs = entries.chunk_by(|a, b| key(a) == key(b));
            distinct.extend(runs.map(|run| WeightedValue {
                value: from_key(key(&run[0])),
                weight: weight(run),
                rows: run.len() as f64,
            }));
            if entries.len() < self.rows.len() {
                let weight = self.total_weight - distinct.iter().map(|item| item.weight).sum::<f64>();
                let zeros = WeightedValue {
                    value: 0.0,
                    weight: weight.max(0.0),
                    rows: (self.rows.len() - entries.len()) as f64,
                };
                distinct.insert(distinct.partition_point(|item| item.value < 0.0), zeros);
            }
            work(column, &distinct)
        };
        self.nonzero(columns, entry).into_iter().enumerate().map(tally).collect()
    }

    /// Zeros are left out and counted by difference, which makes sparse columns cheap.
    fn nonzero<E>(&self, columns: &[Aligned], entry: impl Fn(u64, usize) -> E) -> Vec<Vec<E>> {
        let listed = |column: &Aligned| match column.sparse() {
            Some((rows, values)) => {
                let nonzero = rows.iter().zip(values).filter(|(_, value)| **value != 0.0);
                let sampled = |(&row, &value)| Some(entry(to_key(value), self.ranks.of(row)?));
                nonzero.filter_map(sampled).collect()
            }
            None => Vec::with_capacity(self.rows.len()),
        };
        let mut lists: Vec<Vec<E>> = columns.iter().map(listed).collect();
        let mut values = [0.0; RUN];
        for (rows, first) in self.rows.chunks(RUN).zip((0..).step_by(RUN)) {
            for (column, list) in
                columns.iter().zip(&mut lists).filter(|(column, _)| column.sparse().is_none())
            {
                column.gather(|at| rows[at], &mut values[..rows.len()]);
                let nonzero = values[..rows.len()].iter().zip(first..).filter(|(value, _)| **value != 0.0);
                list.extend(nonzero.map(|(&value, at)| entry(to_key(value), at)));
            }
        }
        lists
    }
}

/// Finds a row's position in the sample, with one word for every 64 rows of the table.
struct RankIndex(Vec<RankWord>);

#[derive(Clone, Copy, Default)]
struct RankWord {
    /// A bit for each row that is in the sample.
    bits: u64,
    /// The number of sampled rows in earlier words.
    before: u32,
}

impl RankIndex {
    fn new(rows: &[usize]) -> Self {
        let mut words = vec![RankWord::default(); rows.last().map_or(0, |last| last / 64 + 1)];
        for (at, row) in rows.iter().enumerate().rev() {
            words[row / 64] = RankWord { bits: words[row / 64].bits | 1 << (row % 64), before: at as u32 };
        }
        Self(words)
    }

    fn of(&self, row: u32) -> Option<usize> {
        let (&RankWord { bits, before }, bit) = (self.0.get(row as usize / 64)?, 1 << (row % 64));
        (bits & bit != 0).then(|| (before + (bits & (bit - 1)).count_ones()) as usize)
    }
}

/// Sorts entries that order as their keys do: by counting on the keys' leading digits, which tell nearly all values
/// apart, and then by comparing where they do not.
fn sort<E: Copy + Ord + Default>(entries: &mut Vec<E>, spare: &mut Vec<E>, key: impl Fn(&E) -> u64) {
    if entries.len() < LONG_LIST {
        return entries.sort_unstable();
    }
    let leading = |entry: &E| key(entry) >> (u64::BITS - 3 * DIGIT);
    let digit = |entry: &E, place: usize| (leading(entry) >> (place as u32 * DIGIT)) as usize % (1 << DIGIT);
    let mut counts = [[0u32; 1 << DIGIT]; 3];
    for entry in entries.iter() {
        counts.iter_mut().enumerate().for_each(|(place, counts)| counts[digit(entry, place)] += 1);
    }
    spare.resize(entries.len(), E::default());
    for (place, next) in counts.iter_mut().enumerate() {
        if next[digit(&entries[0], place)] as usize == entries.len() {
            continue;
        }
        next.iter_mut().fold(0, |start, next| start + std::mem::replace(next, start));
        for entry in entries.iter() {
            let next = &mut next[digit(entry, place)];
            spare[*next as usize] = *entry;
            *next += 1;
        }
        std::mem::swap(entries, spare);
    }
    let mut at = 0;
    while let Some(skip) = entries[at..].windows(2).position(|pair| pair[0] > pair[1]) {
        let tie = leading(&entries[at + skip]);
        let first = entries[..at + skip]
            .iter()
            .rposition(|entry| leading(entry) != tie)
            .map_or(0, |before| before + 1);
        at = first + entries[first..].iter().take_while(|entry| leading(entry) == tie).count();
        entries[first..at].sort_unstable();
    }
}

/// Each column's distinct values over all workers.
pub(super) fn merge_workers(
    mine: Vec<Vec<WeightedValue>>,
    cluster: &Cluster,
) -> Result<Vec<Vec<WeightedValue>>> {
    let lengths = cluster.gather(&mine.iter().map(|distinct| distinct.len() as u64).collect::<Vec<_>>())?;
    let mut merged: Vec<Vec<WeightedValue>> = vec![Vec::new(); mine.len()];
    for (lengths, distinct) in lengths.iter().zip(cluster.gather(&mine.concat())?) {
        let mut distinct = distinct.into_iter();
        for (all, &len) in merged.iter_mut().zip(lengths) {
            all.extend(distinct.by_ref().take(len as usize));
        }
    }
    merged.par_iter_mut().for_each(|all| {
        all.sort_by_key(|item| to_key(item.value));
        let add = |run: &[WeightedValue]| {
            run[1..].iter().fold(run[0], |a, b| WeightedValue {
                weight: a.weight + b.weight,
                rows: a.rows + b.rows,
                ..a
            })
        };
        *all = all.chunk_by(|a, b| to_key(a.value) == to_key(b.value)).map(add).collect();
    });
    Ok(merged)
}

#[cfg(test)]
mod tests {
    use lossmith_base::random::Key;

    use super::*;

    #[test]
    fn sorts_as_the_standard_library_does() {
        let spreads: [fn(f64) -> f64; 4] = [
            |draw| (draw - 0.5).powi(9),
            |draw| 1e12 + draw,
            |draw| (draw * 7.0).floor(),
            |draw| (draw - 0.1).sqrt(),
        ];
        for spread in spreads {
            let mut entries: Vec<_> =
                (0..5000).map(|at| (to_key(spread(Key(1).with(at).uniform())), at)).collect();
            let mut expected = entries.clone();
            expected.sort_unstable();
            sort(&mut entries, &mut Vec::new(), |entry| entry.0);
            assert_eq!(entries, expected);
        }
    }

    #[test]
    fn finds_every_sampled_row_however_they_are_spread() {
        for rows in [
            (0..300).map(|at| 3 * at + at % 2).collect::<Vec<_>>(),
            (0..30).map(|at| at * at).collect(),
            vec![],
        ] {
            let ranks = RankIndex::new(&rows);
            (0..1000).for_each(|row| assert_eq!(ranks.of(row), rows.binary_search(&(row as usize)).ok()));
        }
    }
}
