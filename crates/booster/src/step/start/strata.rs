//! A draw of rows in which every class has its true weight.

use lossmith_objective::Rows;

use crate::step::sample::Draw;

impl Draw {
    /// This draw, with a row of each class that it lacks, and weighted to the classes' totals (post-stratification).
    ///
    /// The start of a sample gives no probability to a class that is not in it, and the whole table would need many
    /// passes to undo that, if its loss is finite there at all.
    pub(super) fn stratified(&self, table: &Rows, classes: usize) -> Self {
        // A label that is no class is refused later, where the loss is not finite.
        let class = |row: usize| (table.labels[0][row] as usize).min(classes - 1);
        let mut rows = self.rows.clone();
        let (mut drawn, mut totals) = (vec![0.0; classes], vec![0.0; classes]);
        rows.iter().for_each(|&row| drawn[class(row)] += table.weight(row));
        for row in 0..table.len() {
            totals[class(row)] += table.weight(row);
            if drawn[class(row)] == 0.0 {
                drawn[class(row)] = table.weight(row);
                rows.push(row);
            }
        }
        let weight = |&row: &usize| table.weight(row) * totals[class(row)] / drawn[class(row)];
        Self { weights: rows.iter().map(weight).collect(), rows }
    }
}
