//! Turns a caller's dataset into the checked numbers that a loss reads.

use std::borrow::Cow;

use lossmith_losses::{Program, Source};
use lossmith_objective::{Cluster, Objective, ObjectiveError, Rows};

use super::indicator::indicator;
use super::place::locate;
use super::{Classes, Column, Dataset, Features, Place};
use crate::error::{Error, Result};
use crate::random::Key;

/// A dataset whose weights have been checked, without its rows of weight 0.
pub(crate) struct Weighted<'a> {
    pub name: String,
    given: &'a Dataset<'a>,
    /// The rows that have weight, and their places in the given table, if any row has none.
    kept: Option<(Dataset<'static>, Vec<usize>)>,
}

impl<'a> Weighted<'a> {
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

    pub fn data(&self) -> &Dataset<'a> {
        self.kept.as_ref().map_or(self.given, |(data, _)| data)
    }

    /// Refuses a table that has no rows, or none with weight, on any worker.
    pub fn require_rows(&self, cluster: &Cluster) -> Result<()> {
        let mut counts = [self.given.rows() as f64, self.data().rows() as f64];
        cluster.sum(&mut counts)?;
        match counts {
            [0.0, _] => Err(Error::Data(format!("the {} data has no rows", self.name))),
            [_, 0.0] => Err(Error::Data(format!("every weight of the {} data is zero", self.name))),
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

/// A table, ready for one objective.
pub(crate) struct Prepared<'a> {
    pub source: &'a Weighted<'a>,
    pub rows: Rows<'a>,
    pub place: Place,
}

impl<'a> Prepared<'a> {
    pub fn new(
        source: &'a Weighted<'a>,
        objective: &Objective,
        classes: Option<&Classes>,
        cluster: &Cluster,
    ) -> Result<Self> {
        let (data, program) = (source.data(), objective.program());
        if data.labels.len() != program.shape.labels {
            let (name, found, wanted) = (&source.name, data.labels.len(), program.shape.labels);
            return Err(Error::Data(format!(
                "the {name} data has {found} labels a row, but the model has {wanted}"
            )));
        }
        let label = |label: &'a Column| match classes {
            Some(classes) => {
                classes.encode(label).map(Cow::Owned).map_err(|(row, problem)| source.error(row, problem))
            }
            None => numeric(label, "the label"),
        };
        let column = |at| loss_column(&data.features, program, at, !cluster.is_local());
        let rows = Rows {
            labels: data.labels.iter().map(label).collect::<Result<_>>()?,
            columns: (0..program.columns.len()).map(column).collect::<Result<_>>()?,
            weights: data.weights.as_ref().map(Column::numbers),
        };
        objective.validate(&rows).map_err(|error| match error {
            ObjectiveError::BadRow { row, values, problem } => {
                source.error(row, format!("{problem} ({values})"))
            }
            other => other.into(),
        })?;
        Ok(Self { source, place: Place::new(&rows, &data.partitions, cluster)?, rows })
    }

    pub fn features(&self) -> &'a Features<'a> {
        &self.source.data().features
    }

    /// The offset, for every output.
    pub fn offset(&self, outputs: usize) -> Result<Option<Vec<f64>>> {
        offset_scores(self.features(), outputs).map_err(|error| self.source.renumber(error))
    }
}

pub(crate) fn numeric<'c>(column: &'c Column, what: &str) -> Result<Cow<'c, [f64]>> {
    match column.levels() {
        Some([example, ..]) => {
            Err(Error::Data(format!("{what} must be a number, but it is text, such as `{example}`")))
        }
        _ => Ok(column.numbers()),
    }
}

/// One of a loss's columns. Text can only name groups, or be compared with a level;
/// between workers, codes would not match, but hashes do.
pub(crate) fn loss_column<'a>(
    table: &'a Features,
    program: &Program,
    at: usize,
    hashed: bool,
) -> Result<Cow<'a, [f64]>> {
    let name = program.data_column(at);
    let column = table.require(name, "which the loss reads")?;
    if let Some(level) = program.level(at) {
        return indicator(column, level).map(Cow::Owned);
    }
    if computes_with(program, at) {
        return match column.levels() {
            Some([level, ..]) => Err(Error::Data(format!(
                "column `{name}`, which the loss computes with, must be a number, but it is text, such as `{level}`. \
                 To compare it with a level, write `{name} == \"{level}\"`"
            ))),
            _ => Ok(column.numbers()),
        };
    }
    let Some(levels) = column.levels().filter(|_| hashed) else { return group_ids(column, name) };
    let hash =
        |level: &String| (level.bytes().fold(Key(0), |key, byte| key.with(byte.into())).0 >> 11) as f64;
    let hashes: Vec<f64> = levels.iter().map(hash).collect();
    Ok(column
        .numbers()
        .iter()
        .map(|&code| if code.is_nan() { code } else { hashes[code as usize] })
        .collect())
}

/// Whether the loss does more with one of its columns than group rows by it.
fn computes_with(program: &Program, column: usize) -> bool {
    let mut computed = vec![program.value];
    computed.extend(program.predictions.iter().map(|prediction| prediction.node));
    computed.extend(program.statistics.iter().map(|statistic| statistic.operand));
    computed.extend(program.aggregates.iter().flat_map(|sum| [Some(sum.operand), sum.at_least]).flatten());
    let inputs = program.graph.inputs_of(&computed);
    inputs.iter().any(|&input| program.sources[input as usize] == Source::Column(column))
}

/// Refuses numbers so large that neighbours have become equal, and would be one group.
pub(crate) fn group_ids<'c>(column: &'c Column, name: &str) -> Result<Cow<'c, [f64]>> {
    let ids = column.numbers();
    match ids.iter().find(|id| id.is_finite() && id.abs() >= 2f64.powi(53)) {
        Some(id) => Err(Error::Data(format!(
            "column `{name}` names groups by numbers such as {id:e}, which are too large to tell apart; read it as text"
        ))),
        None => Ok(ids),
    }
}

/// A table's offset as flat scores. A single column serves every output.
pub(crate) fn offset_scores(table: &Features, outputs: usize) -> Result<Option<Vec<f64>>> {
    if table.offset.is_empty() {
        return Ok(None);
    }
    if ![1, outputs].contains(&table.offset.len()) {
        return Err(Error::Data(format!(
            "the offset has {} columns, but the loss has {outputs} outputs",
            table.offset.len()
        )));
    }
    let mut scores = Vec::with_capacity(outputs * table.rows);
    for column in table.offset.iter().cycle().take(outputs) {
        let values = numeric(column, "the offset")?;
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::Row {
                table: "data".into(),
                row,
                problem: format!("its offset is {}", values[row]),
            });
        }
        scores.extend_from_slice(&values);
    }
    Ok(Some(scores))
}
