//! One column of a table.

use std::fmt;

use crate::cell;
use crate::dictionary::Dictionary;
use crate::error::{Cause, Error, Result};
use crate::{Kind, Spilled};

/// The code of a missing value in [`Text`].
pub const MISSING: u32 = u32::MAX;

/// The most distinct values that [`Column::classes`] accepts.
pub const MAX_CLASSES: usize = 1 << 16;

/// Text as one code a row into a list of distinct levels.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    /// Each row's index into `levels`, or [`MISSING`].
    pub codes: Vec<u32>,
    /// The distinct values that occur, sorted.
    pub levels: Vec<String>,
}

impl Text {
    /// The text of a row, unless it is missing.
    pub fn get(&self, row: usize) -> Option<&str> {
        self.levels.get(self.codes[row] as usize).map(String::as_str)
    }
}

/// The order that a file gives to the levels of a text column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LevelOrder {
    /// Every level from the lowest, with those that no row has.
    pub levels: Vec<String>,
    /// True for an ordered categorical. False for a polars `Enum`, which must list its levels in some order.
    pub is_ranked: bool,
}

/// The values of a column.
#[derive(Clone, Debug)]
pub enum Values {
    /// Numbers, booleans or dates. NaN is missing.
    Numbers(Vec<f64>),
    /// Categories.
    Text(Text),
}

/// A named column. It displays as a summary, such as `text, 5 levels, 2 missing`.
#[derive(Clone, Debug)]
pub struct Column {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) values: Values,
    /// The numbers, if they are not in `values`.
    pub(crate) spilled: Option<Spilled>,
    /// How the file spells the values of a target that is not text.
    pub(crate) written: Option<Text>,
    pub(crate) order: Option<LevelOrder>,
}

impl Column {
    /// The column's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the column was read as.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The column's values.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// The column's values, without a copy.
    pub fn into_values(self) -> Values {
        self.values
    }

    /// The numbers, if [`spill`](crate::ReadOptions::spill) has moved them to a file.
    /// The column then has none of its own.
    pub fn spilled(&self) -> Option<&Spilled> {
        self.spilled.as_ref()
    }

    /// The values, unless they are text.
    pub fn numbers(&self) -> Option<&[f64]> {
        match &self.values {
            Values::Numbers(numbers) => Some(numbers),
            Values::Text(_) => None,
        }
    }

    /// The values, if they are text.
    pub fn text(&self) -> Option<&Text> {
        match &self.values {
            Values::Numbers(_) => None,
            Values::Text(text) => Some(text),
        }
    }

    /// The order of the levels, if the file gives one.
    pub fn order(&self) -> Option<&LevelOrder> {
        self.order.as_ref()
    }

    /// The number of missing values.
    pub fn n_missing(&self) -> usize {
        if let Some(spilled) = &self.spilled {
            return spilled.n_missing();
        }
        match &self.values {
            Values::Numbers(numbers) => numbers.iter().filter(|x| x.is_nan()).count(),
            Values::Text(text) => text.codes.iter().filter(|&&code| code == MISSING).count(),
        }
    }

    /// The column as classes in order of value, so `2` precedes `10` and `no` precedes `yes`.
    ///
    /// The classes of a [target](crate::ReadOptions::targets) are named as the file first spells them.
    /// `1` and `1.0` are one class, as are `true` and `True`. The codes `007` and `7` are two.
    pub fn classes(&self) -> Result<Text> {
        let too_many = || Error::from(Cause::TooManyClasses).in_column(&self.name);
        let numbers = match &self.values {
            Values::Text(text) if text.levels.len() > MAX_CLASSES => return Err(too_many()),
            Values::Text(text) => return Ok(text.clone()),
            Values::Numbers(numbers) => numbers,
        };
        let mut distinct = Dictionary::<(u64, &str)>::default();
        let mut first_rows = Vec::new();
        for (row, &value) in numbers.iter().enumerate() {
            let code = self.spelling(row).filter(|spelling| is_code(spelling)).unwrap_or_default();
            // Adding zero turns -0 into 0.
            distinct.push((!value.is_nan()).then_some(&((value + 0.0).to_bits(), code)));
            if distinct.n_levels() > MAX_CLASSES {
                return Err(too_many());
            }
            first_rows.resize(distinct.n_levels(), row);
        }
        let order = |a: &(u64, &str), b: &(u64, &str)| {
            f64::from_bits(a.0).total_cmp(&f64::from_bits(b.0)).then(a.1.cmp(b.1))
        };
        let (codes, sorted) = distinct.sorted(|_| true, order);
        let name = |row: usize| match self.spelling(row) {
            Some(spelling) => spelling.to_owned(),
            None => cell::spell(numbers[row], self.kind),
        };
        Ok(Text { codes, levels: sorted.into_iter().map(|(old, _)| name(first_rows[old])).collect() })
    }

    fn spelling(&self, row: usize) -> Option<&str> {
        self.written.as_ref()?.get(row)
    }
}

/// Whether these digits say more than their value as `f64`: by leading zeros, or by their length.
fn is_code(spelling: &str) -> bool {
    let is_padded = spelling.len() > 1 && spelling.starts_with('0');
    (is_padded || spelling.len() > f64::DIGITS as usize) && spelling.bytes().all(|b| b.is_ascii_digit())
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        match self.text().map(|text| text.levels.len()) {
            Some(1) => write!(f, ", 1 level")?,
            Some(n_levels) => write!(f, ", {n_levels} levels")?,
            None => {}
        }
        if self.order.as_ref().is_some_and(|order| order.is_ranked) {
            write!(f, ", ordered")?;
        }
        match self.n_missing() {
            0 => Ok(()),
            n_missing => write!(f, ", {n_missing} missing"),
        }
    }
}
