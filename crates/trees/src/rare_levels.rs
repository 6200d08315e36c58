//! The rows that a sample must keep, because a category's levels are estimated one by one.

use lossmith_base::Result;
use lossmith_data::Shard;

use crate::table::BinMatrix;

/// A level with fewer rows than this needs all of them.
const ROWS_PER_LEVEL: f64 = 100.0;

/// For each of these `rows` of the matrix, or of all, 1 if it has a rare level and else 0. It is empty if no row has.
pub(crate) fn in_rare_levels(matrix: &BinMatrix, rows: Option<&[u32]>, shard: &Shard) -> Result<Vec<f32>> {
    let mut is_rare = Vec::new();
    for (feature, bins) in matrix.columns.bins().iter().enumerate().filter(|(_, bins)| !bins.is_ordered()) {
        matrix.columns.with_columns(&[feature], |columns| -> Result<()> {
            let level = |row: usize| usize::from(columns[0].get(rows.map_or(row, |rows| rows[row] as usize)));
            let mut counts = vec![0.0; bins.count()];
            (0..shard.rows).for_each(|row| counts[level(row)] += 1.0);
            shard.cluster.sum(&mut counts)?;
            if counts.iter().any(|count| (1.0..ROWS_PER_LEVEL).contains(count)) {
                is_rare.resize(shard.rows, 0.0);
                (0..shard.rows)
                    .filter(|&row| counts[level(row)] < ROWS_PER_LEVEL)
                    .for_each(|row| is_rare[row] = 1.0);
            }
            Ok(())
        })?;
    }
    Ok(is_rare)
}
