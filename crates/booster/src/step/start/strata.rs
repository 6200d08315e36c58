//! A draw of rows in which every class has its true weight.

use lossmith_base::Result;
use lossmith_data::Shard;
use lossmith_objective::Rows;

use crate::step::sample::Draw;

impl Draw {
    /// This draw, with the first row of each class that it lacks, and weighted to the classes' totals
    /// (post-stratification). It does not depend on which worker holds which rows.
    ///
    /// The start of a sample gives no probability to a class that is not in it, and the whole table would need many
    /// passes to undo that, if its loss is finite there at all.
    pub(super) fn stratified(&self, table: &Rows, shard: &Shard, classes: usize) -> Result<Self> {
        // A label that is no class is refused later, where the loss is not finite.
        let class = |row: usize| (table.labels[0][row] as usize).min(classes - 1);
        let (mut totals, mut drawn, mut firsts) =
            (vec![0.0; classes], vec![0.0; classes], vec![None; classes]);
        for row in 0..table.len() {
            totals[class(row)] += table.weight(row);
            firsts[class(row)].get_or_insert(row);
        }
        self.rows.iter().zip(&self.weights).for_each(|(&row, weight)| drawn[class(row)] += weight);
        let earliness = |row: usize| -(shard.number_of(row) as f64);
        let mut earliest: Vec<f64> =
            firsts.iter().map(|row| row.map_or(f64::NEG_INFINITY, earliness)).collect();
        shard.cluster.sum(&mut totals)?;
        shard.cluster.sum(&mut drawn)?;
        shard.cluster.max(&mut earliest)?;

        let weighted = self.rows.iter().zip(&self.weights).filter(|&(&row, _)| drawn[class(row)] > 0.0);
        let weighted = weighted.map(|(&row, weight)| (row, weight * totals[class(row)] / drawn[class(row)]));
        let is_added = |&row: &usize| drawn[class(row)] == 0.0 && earliness(row) == earliest[class(row)];
        let added = firsts.into_iter().flatten().filter(is_added).map(|row| (row, totals[class(row)]));
        let (rows, weights) = weighted.chain(added).unzip();
        Ok(Self { rows, weights })
    }
}
