//! Where one worker's rows lie in the whole table.

use std::ops::Range;

use lossmith_base::random::spread_sample;
use lossmith_base::{Cluster, Result};

/// Rows that follow each other in the whole table, as one worker holds them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Partition {
    /// Its position among the partitions of all workers.
    pub index: usize,
    /// The number of its rows.
    pub rows: usize,
}

/// Some of this worker's rows, and the number that the first has in the whole table.
#[derive(Clone, Debug)]
struct Run {
    rows: Range<usize>,
    first_number: usize,
}

/// This worker's rows within the whole table. On one machine they are all of it.
///
/// Every random draw for a row goes by its number in the whole table, so it does not matter who holds the row.
#[derive(Clone, Debug)]
pub struct Shard {
    /// The workers.
    pub cluster: Cluster,
    runs: Vec<Run>,
    /// The number of this worker's rows.
    pub rows: usize,
    /// The number of all workers' rows.
    pub total_rows: usize,
    /// The sum of their weights.
    pub total_weight: f64,
    /// The weight that counts as one row: 1, or the mean where weights are smaller, such as shares of a whole.
    pub row_weight: f64,
}

impl Shard {
    /// Without `partitions`, the workers' rows follow each other in the order of their ranks.
    pub fn new(
        rows: usize,
        weights: Option<&[f64]>,
        partitions: &[Partition],
        cluster: &Cluster,
    ) -> Result<Self> {
        let mut weight = [weights.map_or(rows as f64, |weights| weights.iter().sum())];
        cluster.sum(&mut weight)?;
        let whole = [Partition { index: cluster.rank(), rows }];
        let partitions = if partitions.is_empty() { &whole } else { partitions };
        let mine: Vec<[usize; 2]> = partitions.iter().map(|part| [part.index, part.rows]).collect();
        let mut all = cluster.gather(&mine)?.concat();
        all.sort_unstable();
        let mut total_rows = 0;
        for [_, rows] in &mut all {
            total_rows += std::mem::replace(rows, total_rows);
        }
        let mut end = 0;
        let run = |part: &Partition| {
            end += part.rows;
            let [_, first_number] = all[all.partition_point(|[index, _]| *index < part.index)];
            Run { rows: end - part.rows..end, first_number }
        };
        Ok(Self {
            cluster: cluster.clone(),
            runs: partitions.iter().map(run).collect(),
            rows,
            total_rows,
            total_weight: weight[0],
            row_weight: (weight[0] / total_rows as f64).min(1.0),
        })
    }

    /// A whole table of so many rows, without weights.
    pub fn alone(rows: usize) -> Self {
        Self::new(rows, None, &[], &Cluster::default()).expect("one machine exchanges nothing")
    }

    /// The mean weight of all rows.
    pub fn mean_weight(&self) -> f64 {
        self.total_weight / self.total_rows as f64
    }

    /// The number of one of this worker's rows in the whole table.
    pub fn number_of(&self, row: usize) -> usize {
        let run = &self.runs[self.runs.partition_point(|run| run.rows.end <= row)];
        run.first_number + row - run.rows.start
    }

    /// `rows`, cut where one run ends and the next begins.
    pub fn within_runs(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let common = move |run: &Run| run.rows.start.max(rows.start)..run.rows.end.min(rows.end);
        self.runs.iter().map(common).filter(|rows| !rows.is_empty())
    }

    /// This worker's part, rising, of about `wanted` rows that are spread over the whole table.
    pub fn sample(&self, wanted: usize) -> Vec<usize> {
        let sample = |run: &Run| {
            let (start, chosen) =
                (run.rows.start, spread_sample(run.first_number, run.rows.len(), self.total_rows, wanted));
            chosen.into_iter().map(move |row| start + row)
        };
        self.runs.iter().flat_map(sample).collect()
    }
}

/// The partitions of a table that keeps only these rows, which are in order.
pub(crate) fn keep_rows(partitions: &[Partition], kept: &[usize]) -> Vec<Partition> {
    let (mut end, before) = (0, |bound: usize| kept.partition_point(|&row| row < bound));
    let shrink = |part: &Partition| {
        end += part.rows;
        Partition { rows: before(end) - before(end - part.rows), ..*part }
    };
    partitions.iter().map(shrink).collect()
}

/// The index of the partition that holds one of this worker's rows, and the row's place in it.
pub(crate) fn locate(partitions: &[Partition], mut row: usize) -> Option<(usize, usize)> {
    for part in partitions {
        if row < part.rows {
            return Some((part.index, row));
        }
        row -= part.rows;
    }
    None
}
