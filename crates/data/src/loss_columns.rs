//! A table's columns as the numbers that a loss reads.

use std::borrow::Cow;

use lossmith_autodiff::{Node, NodeId};
use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_losses::{Program, Source};

use crate::OffsetOutputs;
use crate::cell::EXACT_INTEGERS;
use crate::indicator::indicator;
use crate::{Column, Features};

/// A column's numbers. Text is refused, in a message that calls the column `what`.
pub fn numeric<'c>(column: &'c Column, what: &str) -> Result<Cow<'c, [f64]>> {
    match column.levels() {
        Some([example, ..]) => Err(Error::ColumnKind {
            column: what.to_owned(),
            message: format!("{what} must be a number, but it is text, such as `{example}`"),
        }),
        _ => Ok(column.numbers()),
    }
}

/// One of a loss's columns. Text can only name groups, or be compared with a level;
/// between workers, codes would not match, but hashes do.
pub fn loss_column<'a>(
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
            Some([level, ..]) => Err(Error::ColumnKind {
                column: name.to_owned(),
                message: format!(
                    "column `{name}`, which the loss computes with, must be a number, but it is text, such as `{level}`. \
                 To compare it with a level, write `{name} == \"{level}\"`"
                ),
            }),
            _ => Ok(column.numbers()),
        };
    }
    match column.levels() {
        None if computes_groups_with(program, at) => exact_ids(column, name),
        _ if hashed => shared_group_ids(column, name),
        _ => group_ids(column, name),
    }
}

/// As [`group_ids`], but the same on every worker.
pub fn shared_group_ids<'c>(column: &'c Column, name: &str) -> Result<Cow<'c, [f64]>> {
    let Some(levels) = column.levels() else { return group_ids(column, name) };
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
    computed.extend(
        program.aggregates.iter().flat_map(|sum| [Some(sum.operand), sum.at_least, sum.entry]).flatten(),
    );
    reads(program, &computed, column)
}

/// Whether the loss groups rows by something that it computes from one of its columns.
fn computes_groups_with(program: &Program, column: usize) -> bool {
    let mut keys: Vec<_> = program.aggregates.iter().filter_map(|sum| sum.by).collect();
    keys.retain(|&key| !matches!(program.graph.node(key), Node::Input(_)));
    reads(program, &keys, column)
}

fn reads(program: &Program, nodes: &[NodeId], column: usize) -> bool {
    let inputs = program.graph.inputs_of(nodes);
    inputs.iter().any(|&input| program.sources[input as usize] == Source::Column(column))
}

/// Numbers that are equal in the rows of one group.
pub fn group_ids<'c>(column: &'c Column, name: &str) -> Result<Cow<'c, [f64]>> {
    if let Column::LargeIntegers { .. } = column { Ok(column.identities()) } else { exact_ids(column, name) }
}

/// Refuses numbers so large that neighbours have become equal, and would be one group.
fn exact_ids<'c>(column: &'c Column, name: &str) -> Result<Cow<'c, [f64]>> {
    let ids = column.numbers();
    match ids.iter().find(|id| id.is_finite() && id.abs() >= EXACT_INTEGERS) {
        Some(id) => Err(Error::ColumnKind {
            column: name.to_owned(),
            message: format!(
                "column `{name}` names groups by numbers such as {id:e}, which are too large to tell apart; read it as text"
            ),
        }),
        None => Ok(ids),
    }
}

/// A table's offset as flat scores. A single column goes to the outputs that `single` names.
pub fn offset_scores(table: &Features, outputs: usize, single: OffsetOutputs) -> Result<Option<Vec<f64>>> {
    if table.offset.is_empty() {
        return Ok(None);
    }
    single.check(table.offset.len(), outputs)?;
    let mut scores = Vec::with_capacity(outputs * table.rows);
    for (output, column) in table.offset.iter().cycle().take(outputs).enumerate() {
        if table.offset.len() == 1 && !single.includes(output) {
            scores.resize(scores.len() + table.rows, 0.0);
            continue;
        }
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
