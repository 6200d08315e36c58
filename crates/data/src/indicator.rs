//! A loss's comparisons of a column with a level, such as `sex == "Female"`.

use lossmith_base::{Cluster, Error, Result};
use lossmith_losses::{Level, Program};
use lossmith_suggest::did_you_mean;

use crate::levels::{Levels, spelled_value};
use crate::{Column, FeatureKind, Features};

/// 1 in the rows that have the level, and 0 in the others. As in pandas, a missing cell has no level.
pub(crate) fn indicator(column: &Column, Level { column: name, level }: &Level) -> Result<Vec<f64>> {
    let values = column.numbers();
    if let Some(names) = column.levels() {
        let wanted = Levels::new(std::slice::from_ref(level));
        let is_wanted: Vec<bool> = names.iter().map(|name| wanted.position(name).is_some()).collect();
        let respelled = names.iter().find(|other| other.trim().to_lowercase() == level.to_lowercase());
        if let Some(other) = respelled.filter(|_| !is_wanted.contains(&true)) {
            return Err(Error::UnknownLevel {
                column: name.to_string(),
                message: format!(
                    "the loss compares column `{name}` with `{level}`, which this table spells `{other}`"
                ),
            });
        }
        return Ok(values
            .iter()
            .map(|&code| f64::from(!code.is_nan() && is_wanted[code as usize]))
            .collect());
    }
    // A file's codes and its `yes` and `no` are read as numbers.
    match spelled_value(level, FeatureKind::Boolean) {
        None if column.has_value() => Err(Error::ColumnKind {
            column: name.to_string(),
            message: format!("the loss compares column `{name}` with `{level}`, but it holds numbers"),
        }),
        wanted => Ok(values.iter().map(|&value| f64::from(Some(value) == wanted)).collect()),
    }
}

/// Refuses a level that no worker's text column has, since a misspelt one would train another loss.
pub fn require_levels(table: &Features, program: &Program, cluster: &Cluster) -> Result<()> {
    for Level { column, level } in (0..program.columns.len()).filter_map(|at| program.level(at)) {
        let names = table.require(column, "which the loss reads")?.levels();
        let mut found =
            [names.is_some(), names.is_some_and(|names| Levels::new(names).position(level).is_some())]
                .map(f64::from);
        cluster.sum(&mut found)?;
        if found[0] > 0.0 && found[1] == 0.0 {
            let nearest = did_you_mean(level, names.into_iter().flatten().map(String::as_str));
            return Err(Error::UnknownLevel {
                column: column.to_string(),
                message: format!(
                    "the loss compares column `{column}` with `{level}`, which no training row has{nearest}"
                ),
            });
        }
    }
    Ok(())
}
