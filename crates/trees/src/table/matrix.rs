//! Bins stored by row, which is how histograms are filled.

use std::ops::Range;

use lossmith_base::Result;
use lossmith_base::threads::{Interrupt, pieces, spans};
use lossmith_data::bins::BinColumns;
use lossmith_data::{Aligned, Column, Schema, Shard};
use rayon::prelude::*;

use super::{DenseRows, LANES, Layout, Part, plan_bins};
use crate::BinSettings;

/// One part's features in every row.
pub(crate) enum PartRows {
    Dense(DenseRows),
    /// Row `i` adds to the cells `cells[starts[i]..starts[i + 1]]`.
    Listed {
        starts: Vec<usize>,
        cells: Vec<u32>,
    },
}

/// A training table, binned.
pub struct BinMatrix<'a> {
    /// The bins by column.
    pub columns: BinColumns<'a>,
    layout: Layout,
    parts: Vec<PartRows>,
}

impl<'a> BinMatrix<'a> {
    /// Chooses the edges of each of the schema's `features`, from the rows of all workers, and bins this worker's.
    pub fn new(
        schema: &Schema,
        features: Vec<Aligned<'a>>,
        weights: Option<&[f64]>,
        shard: &Shard,
        settings: BinSettings,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let plans = plan_bins(schema, &features, weights, settings, shard, interrupt)?;
        let layout = Layout::new(&plans);
        let bins = plans.into_iter().map(|plan| plan.bins).collect();
        let columns = BinColumns::new(shard.rows, bins, features, interrupt);
        interrupt.check()?;
        let rows = |part: &Part| {
            interrupt.check()?;
            Ok(if part.listed { list(&columns, part, &layout) } else { transpose(&columns, part) })
        };
        let parts = layout.parts.iter().map(rows).collect::<Result<_>>()?;
        Ok(Self { columns, layout, parts })
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn part(&self, index: usize) -> (&Part, &PartRows) {
        (&self.layout.parts[index], &self.parts[index])
    }
}

fn transpose(columns: &BinColumns, part: &Part) -> PartRows {
    let features: Vec<usize> = part.features().collect();
    let tiles = part.tiles.iter().map(|tile| tile.lines.clone()).collect();
    columns.with_columns(&features, |found| {
        let bytes: Vec<&[u8]> = found.iter().map(|column| column.bytes).collect();
        PartRows::Dense(DenseRows::new(columns.rows(), &bytes, tiles))
    })
}

fn list(columns: &BinColumns, part: &Part, layout: &Layout) -> PartRows {
    let lists: Vec<(Vec<usize>, Vec<u32>)> = spans(columns.rows())
        .into_par_iter()
        .map(|span| {
            let mut entries: Vec<(u32, u32)> = Vec::new();
            for tile in &part.tiles {
                for (lane, &feature) in tile.features.iter().enumerate() {
                    uncommon_bins(columns, feature, layout.commonest_bins[feature], &span, |row, bin| {
                        let cell = (tile.lines.start + usize::from(bin)) * LANES + lane;
                        entries.push(((row - span.start) as u32, cell as u32));
                    });
                }
            }
            sort_by_row(span.len(), &entries)
        })
        .collect();
    let mut starts = Vec::with_capacity(columns.rows() + 1);
    let mut cells = Vec::with_capacity(lists.iter().map(|(_, cells)| cells.len()).sum());
    starts.push(0);
    for (ends, more) in lists {
        starts.extend(ends.iter().map(|end| end + cells.len()));
        cells.extend(more);
    }
    PartRows::Listed { starts, cells }
}

/// Visits the rows of `span` in which the feature is not in its commonest bin.
fn uncommon_bins(
    columns: &BinColumns,
    feature: usize,
    commonest: u16,
    span: &Range<usize>,
    mut visit: impl FnMut(usize, u16),
) {
    let bins = &columns.bins()[feature];
    if let Some((rows, values)) = columns.sources()[feature].sparse().filter(|_| bins.bin(0.0) == commonest) {
        let listed = Column::listed_within(rows, span).map(|at| (rows[at] as usize, bins.bin(values[at])));
        return listed.filter(|&(_, bin)| bin != commonest).for_each(|(row, bin)| visit(row, bin));
    }
    columns.with_columns(&[feature], |found| {
        let column = found[0];
        for range in pieces(span.clone(), 64) {
            let mut uncommon = column.differences(range.start, commonest);
            while range.start + (uncommon.trailing_zeros() as usize) < range.end {
                let row = range.start + uncommon.trailing_zeros() as usize;
                visit(row, column.get(row));
                uncommon &= uncommon - 1;
            }
        }
    });
}

/// A counting sort: the end of each row's cells, and the cells.
fn sort_by_row(rows: usize, entries: &[(u32, u32)]) -> (Vec<usize>, Vec<u32>) {
    let mut next = vec![0; rows];
    entries.iter().for_each(|&(row, _)| next[row as usize] += 1);
    let mut start = 0;
    for next in &mut next {
        start += std::mem::replace(next, start);
    }
    let mut cells = vec![0; entries.len()];
    for &(row, cell) in entries {
        cells[next[row as usize]] = cell;
        next[row as usize] += 1;
    }
    (next, cells)
}
