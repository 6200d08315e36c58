//! Levels that training never saw. They count as missing, which is a fault worth telling of where there are many.

use std::fmt;

use lossmith_base::Result;
use lossmith_base::random::spread_sample;

use crate::{FeatureKind, Features, Schema};

/// The rows that are looked at, so that a large table is predicted no slower.
const SAMPLE: usize = 2048;
/// Many rows are at least this share, and this number.
const MANY_SHARE: f64 = 0.1;
const MANY_ROWS: usize = 10;

/// A feature in which many rows have a level that training never saw. It prints as a message.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UnseenLevels {
    /// The feature's name.
    pub feature: String,
    /// The share of such rows. In a large table it is that of a sample.
    pub share: f64,
    /// One such level.
    pub example: String,
    /// A level of the model that differs from it only in case, spaces or hyphens.
    pub nearest: Option<String>,
}

impl fmt::Display for UnseenLevels {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { feature, share, example, nearest } = self;
        let percent = 100.0 * share;
        write!(
            out,
            "in column `{feature}`, {percent:.0}% of the rows have a level that training never saw, such as `{example}`"
        )?;
        nearest.iter().try_for_each(|level| write!(out, " (it saw `{level}`)"))?;
        write!(out, ". They are predicted as if the value were missing")
    }
}

impl Schema {
    /// The features in which a tenth of the rows or more, and at least ten, have a level that training never saw.
    pub fn unseen_levels(&self, table: &Features) -> Result<Vec<UnseenLevels>> {
        let mut found = Vec::new();
        if table.rows < MANY_ROWS || self.features.iter().all(|info| info.levels.is_empty()) {
            return Ok(found);
        }
        let sample = spread_sample(0, table.rows, table.rows, SAMPLE);
        for (info, source) in self.features.iter().zip(self.find(table)?) {
            let column = source.column;
            if info.kind != FeatureKind::Category
                || info.levels.is_empty()
                || column.levels() == Some(&info.levels)
            {
                continue;
            }
            let aligned = info.align(column)?;
            let is_unseen = |row: &&usize| aligned.get(**row).is_nan() && !column.get(**row).is_nan();
            let unseen: Vec<usize> = sample.iter().filter(is_unseen).copied().collect();
            let share = unseen.len() as f64 / sample.len() as f64;
            if unseen.len() >= MANY_ROWS && share >= MANY_SHARE {
                let value = column.get(unseen[0]);
                let example = column
                    .levels()
                    .map_or_else(|| value.to_string(), |levels| levels[value as usize].clone());
                let plain = |level: &str| level.to_lowercase().replace([' ', '_', '-'], "");
                let nearest = info
                    .levels
                    .iter()
                    .find(|level| column.levels().is_some() && plain(level) == plain(&example))
                    .cloned();
                found.push(UnseenLevels { feature: info.name.clone(), share, example, nearest });
            }
        }
        Ok(found)
    }
}
