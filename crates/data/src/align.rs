//! A table's values as a model's numbers and levels.

use std::ops::Range;
use std::sync::Arc;

use lossmith_base::{Error, Result};

use crate::levels::{Levels, NumberLevels, spelled_value};
use crate::matching::Source;
use crate::sparse::CompressedRows;
use crate::{Column, FeatureInfo, FeatureKind, Features, Schema};

/// The end of the year 9999, in seconds. A count of milliseconds passed it in 1978.
const LAST_SECOND: f64 = 253_402_300_800.0;
const DAY: f64 = 86_400.0;

/// A table's column as the model sees it: numbers, or positions among the model's levels. NaN is missing.
#[derive(Clone, Debug)]
pub struct Aligned<'a> {
    pub(crate) column: Column<'a>,
    recode: Recode,
    /// The rows of `column` that this one has, if not all.
    rows: Option<Arc<[u32]>>,
}

#[derive(Clone, Debug)]
enum Recode {
    None,
    /// The model's level, or number, for each of the column's levels.
    Levels(Vec<f64>),
    /// The model's level for each number that names one.
    Numbers(NumberLevels),
}

impl Aligned<'_> {
    /// Writes the values of the rows in `range` to `out`, which has that length.
    pub fn read(&self, range: Range<usize>, out: &mut [f64]) {
        match &self.rows {
            Some(_) => return self.gather(|at| range.start + at, out),
            None => self.column.read(range, out),
        }
        self.recode_all(out);
    }

    /// Writes the value of `row(i)` to `out[i]`.
    pub fn gather(&self, row: impl Fn(usize) -> usize, out: &mut [f64]) {
        match &self.rows {
            Some(rows) => self.column.gather(|at| rows[row(at)] as usize, out),
            None => self.column.gather(row, out),
        }
        self.recode_all(out);
    }

    /// One row's value.
    pub fn get(&self, row: usize) -> f64 {
        self.recoded(self.column.get(self.rows.as_ref().map_or(row, |rows| rows[row] as usize)))
    }

    /// These rows of the table's column, without a copy.
    pub fn select(&self, rows: &Arc<[u32]>) -> Aligned<'_> {
        Aligned { column: self.column.view(), recode: self.recode.clone(), rows: Some(rows.clone()) }
    }

    /// The column, if its values need no translation.
    pub fn as_given(&self) -> Option<&Column<'_>> {
        (matches!(self.recode, Recode::None) && self.rows.is_none()).then_some(&self.column)
    }

    /// The listed rows and their values, if all others are zero.
    pub fn sparse(&self) -> Option<(&[u32], &[f64])> {
        match self.as_given()? {
            Column::Sparse(column) => Some(column.listed()),
            _ => None,
        }
    }

    /// The sparse matrix by rows that this is a column of, and its position there.
    pub(crate) fn in_sparse_rows(&self) -> Option<(&CompressedRows<'_>, usize)> {
        if let Column::Sparse(column) = self.as_given()? { column.in_rows() } else { None }
    }

    fn recode_all(&self, values: &mut [f64]) {
        if !matches!(self.recode, Recode::None) {
            values.iter_mut().for_each(|value| *value = self.recoded(*value));
        }
    }

    fn recoded(&self, value: f64) -> f64 {
        match &self.recode {
            Recode::Levels(levels) if !value.is_nan() => levels[value as usize],
            Recode::Numbers(levels) => or_missing(levels.position(value)),
            _ => value,
        }
    }
}

fn or_missing(position: Option<usize>) -> f64 {
    position.map_or(f64::NAN, |at| at as f64)
}

impl FeatureInfo {
    /// Whether an array's number is the feature's value as it stands.
    pub fn takes_as_is(&self, number: f64) -> bool {
        match self.kind {
            FeatureKind::Category => false,
            FeatureKind::Time => !is_past_any_date(number),
            _ => true,
        }
    }

    pub(crate) fn align<'t>(&self, column: &'t Column) -> Result<Aligned<'t>> {
        let recode = match (self.column_kind(), column.levels()) {
            (FeatureKind::Category, Some(levels)) => {
                let known = Levels::new(&self.levels);
                Recode::Levels(levels.iter().map(|level| or_missing(known.position(level))).collect())
            }
            (kind, Some(levels)) => {
                let values: Vec<_> = levels.iter().map(|level| spelled_value(level, kind)).collect();
                if values.contains(&None)
                    && let Some((word, _)) =
                        column.level_counts().find(|(level, _)| spelled_value(level, kind).is_none())
                {
                    let (trained, remedy) = match kind {
                        FeatureKind::Time => {
                            ("dates", ". Convert it to dates, or write them as in 2024-01-31")
                        }
                        _ => ("numbers", ""),
                    };
                    return Err(self.mismatch(&format!("text, such as `{word}`"), trained, remedy));
                }
                let known = self.levels_of.map(|_| NumberLevels::new(&self.levels));
                let recoded =
                    |value: f64| known.as_ref().map_or(value, |known| or_missing(known.position(value)));
                Recode::Levels(values.into_iter().map(|value| recoded(value.unwrap_or(f64::NAN))).collect())
            }
            (_, None) if self.kind == FeatureKind::Category => {
                let known = NumberLevels::new(&self.levels);
                if known.is_empty() && !self.levels.is_empty() && column.has_value() {
                    return Err(self.mismatch("numbers", "text", ""));
                }
                Recode::Numbers(known)
            }
            (_, None) => Recode::None,
        };
        Ok(Aligned { column: column.view(), recode, rows: None })
    }

    fn mismatch(&self, found: &str, trained: &str, remedy: &str) -> Error {
        let name = &self.name;
        Error::ColumnKind {
            column: name.clone(),
            message: format!(
                "column `{name}` holds {found}, but the model was trained with {trained} there{remedy}"
            ),
        }
    }
}

fn is_past_any_date(seconds: f64) -> bool {
    seconds.is_finite() && seconds.abs() > LAST_SECOND
}

impl Schema {
    /// Matches a table to the features. Levels match by name, and an unseen one counts as missing.
    pub fn align<'t>(&self, table: &'t Features) -> Result<Vec<Aligned<'t>>> {
        let align = |(info, source): (&FeatureInfo, Source<'t, '_>)| {
            self.require_same_unit(info, &source, table)?;
            info.align(source.column)
        };
        self.features.iter().zip(self.find(table)?).map(align).collect()
    }

    /// Dates as numbers may count days or nanoseconds. Only an array, which cannot hold dates, is taken to have seconds.
    fn require_same_unit(&self, info: &FeatureInfo, source: &Source, table: &Features) -> Result<()> {
        let (column, holds_dates) = (source.column, source.kind == Some(FeatureKind::Time));
        let any = |test: fn(f64) -> bool| column.numbers().iter().any(|&value| test(value));
        match info.column_kind() {
            FeatureKind::Time if !holds_dates && column.levels().is_none() => {
                let is_frame = table.is_typed && (table.names.is_some() || table.headers.is_some());
                if is_frame && source.kind.is_some() && column.has_value() {
                    return Err(info.mismatch("numbers", "dates", ". Convert it to dates"));
                }
                if any(is_past_any_date) {
                    let remedy = ". An array must hold them as seconds since 1970";
                    return Err(info.mismatch("numbers that are too large for seconds", "dates", remedy));
                }
            }
            // A time of day is seconds under either kind.
            FeatureKind::Number
                if holds_dates
                    && (self.named || !self.headers.is_empty())
                    && any(|time| time.abs() > DAY) =>
            {
                return Err(info.mismatch("dates", "numbers", ". Convert it as for training"));
            }
            _ => {}
        }
        Ok(())
    }
}
