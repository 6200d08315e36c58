//! A dataset without its rows of no weight.

use lossmith_base::{Cluster, Error, Result};

use crate::shard::locate;
use crate::{Dataset, numeric};

/// A dataset whose weights have been checked, without its rows of weight 0.
pub struct Weighted<'a> {
    /// What messages call the table.
    pub name: String,
    given: &'a Dataset<'a>,
    /// The rows that have weight, and their places in the given table, if any row has none.
    kept: Option<(Dataset<'static>, Vec<usize>)>,
}

impl<'a> Weighted<'a> {
    /// Refuses weights that are negative or not finite.
    pub fn new(name: &str, given: &'a Dataset<'a>) -> Result<Self> {
        given.check()?;
        let mut table = Self { name: name.to_owned(), given, kept: None };
        if let Some(weights) = &given.weights {
            let weights = numeric(weights, "the weight")?;
            if let Some(row) = weights.iter().position(|weight| !(*weight >= 0.0 && weight.is_finite())) {
                return Err(table.error(
                    row,
                    format!("its weight is {}; weights must be finite and not negative", weights[row]),
                ));
            }
            if weights.contains(&0.0) {
                let rows: Vec<usize> = (0..weights.len()).filter(|&row| weights[row] > 0.0).collect();
                table.kept = Some((given.take(&rows)?, rows));
            }
        }
        Ok(table)
    }

    /// The rows that have weight.
    pub fn data(&self) -> &Dataset<'a> {
        self.kept.as_ref().map_or(self.given, |(data, _)| data)
    }

    /// The positions in [`Weighted::data`] of those of these rows of the given table that have weight.
    pub fn positions(&self, rows: &[usize]) -> Vec<u32> {
        let position =
            |row: &usize| self.kept.as_ref().map_or(Some(*row), |(_, kept)| kept.binary_search(row).ok());
        rows.iter().filter_map(position).map(|position| position as u32).collect()
    }

    /// Refuses a table that has no rows, or none with weight, on any worker.
    pub fn require_rows(&self, cluster: &Cluster) -> Result<()> {
        let mut counts = [self.given.rows() as f64, self.data().rows() as f64];
        cluster.sum(&mut counts)?;
        match counts {
            [0.0, _] => Err(Error::NoRows { table: Some(self.name.clone()) }),
            [_, 0.0] => Err(Error::NoWeight { table: self.name.clone() }),
            _ => Ok(()),
        }
    }

    /// Numbers an error's row, which is one of those with weight, as the caller gave it.
    pub fn renumber(&self, error: Error) -> Error {
        match error {
            Error::Row { row, problem, .. } => self.error(row, problem),
            other => other,
        }
    }

    /// An error about a row, numbered as the caller gave it.
    pub fn error(&self, row: usize, problem: String) -> Error {
        let row = self.kept.as_ref().map_or(row, |(_, rows)| rows[row]);
        match locate(&self.given.partitions, row) {
            Some((index, row)) => {
                Error::Row { table: format!("{} partition {index},", self.name), row, problem }
            }
            None => Error::Row { table: self.name.clone(), row, problem },
        }
    }
}
