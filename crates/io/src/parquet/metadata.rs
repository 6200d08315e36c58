//! What Arrow, pandas and polars note in a file's footer, because Parquet's own types cannot say it.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use base64::Engine;
use indexmap::IndexSet;
use parquet::column::page::Page;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::FileReader;
use serde_json::Value;

use super::period::Period;
use super::values::{Meaning, fault};
use crate::LevelOrder;
use crate::error::Cause;

/// The keys under which polars lists the levels of an `Enum`.
const ENUM_KEYS: [&str; 2] = ["_PL_ENUM_VALUES2", "_PL_ENUM_VALUES"];

/// What is noted of one column.
#[derive(Default)]
pub(super) struct Hints {
    /// It is a pandas frame's index, and none of its columns.
    pub is_index: bool,
    /// It holds categories, even if they look like dates.
    pub is_categorical: bool,
    pub is_ordered: bool,
    enum_levels: Option<Vec<String>>,
    /// What its values stand for, if Parquet knows them only as integers.
    pub integers: Option<Meaning>,
    /// The frequency of periods that cannot be read as dates.
    pub unknown_period: Option<String>,
}

/// The hints by the columns' names. What cannot be read is a note: the values themselves are sound without it.
pub(super) fn hints(file: &FileMetaData, notes: &mut Vec<String>) -> HashMap<String, Hints> {
    let mut hints = HashMap::<String, Hints>::new();
    for entry in file.key_value_metadata().into_iter().flatten() {
        let text = entry.value.as_deref().unwrap_or_default();
        let read = match entry.key.as_str() {
            "ARROW:schema" => arrow_schema(text).map(|schema| {
                schema
                    .fields
                    .iter()
                    .for_each(|field| hints.entry(field.name().clone()).or_default().add(field));
            }),
            "pandas" => serde_json::from_str(text).ok().map(|frame| add_pandas(&frame, &mut hints)),
            _ => Some(()),
        };
        if read.is_none() {
            notes.push(format!(
                "its `{}` metadata cannot be read, so any index, durations and order of categories are unknown",
                entry.key
            ));
        }
    }
    hints
}

fn arrow_schema(text: &str) -> Option<Schema> {
    let bytes = base64::prelude::BASE64_STANDARD.decode(text).ok()?;
    super::guard(|| arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).map_err(fault)).ok()
}

fn add_pandas(frame: &Value, hints: &mut HashMap<String, Hints>) {
    let list = |key: &str| frame[key].as_array().into_iter().flatten();
    // A plain range of row numbers is described in place, and has no column.
    let index: HashSet<&str> = list("index_columns").filter_map(Value::as_str).collect();
    for column in list("columns") {
        let Some(name) = column["field_name"].as_str().or(column["name"].as_str()) else { continue };
        let hints = hints.entry(name.to_owned()).or_default();
        hints.is_index = index.contains(name);
        hints.is_categorical |= column["pandas_type"] == "categorical";
        hints.is_ordered |= column["metadata"]["ordered"] == true;
        let dtype = column["numpy_type"].as_str().unwrap_or_default();
        if let Some(frequency) = dtype.strip_prefix("period[").and_then(|rest| rest.strip_suffix(']')) {
            hints.integers = Period::named(frequency).map(Meaning::Period);
            hints.unknown_period = hints.integers.is_none().then(|| frequency.to_owned());
        }
    }
}

impl Hints {
    fn add(&mut self, field: &Field) {
        let per_second = |unit: &TimeUnit| match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        match field.data_type() {
            DataType::Duration(unit) => {
                self.integers = Some(Meaning::Duration { per_second: per_second(unit) })
            }
            DataType::Timestamp(unit, _) | DataType::Time32(unit) => {
                self.integers = Some(Meaning::Ticks { per_second: per_second(unit) });
            }
            DataType::Date64 => self.integers = Some(Meaning::Ticks { per_second: 1_000 }),
            DataType::Dictionary(..) => {
                self.is_categorical = true;
                self.is_ordered |= field.dict_is_ordered() == Some(true);
                self.enum_levels = ENUM_KEYS.iter().find_map(|key| enum_levels(field.metadata().get(key)?));
            }
            _ => {}
        }
    }

    /// The order of a text column's levels, if it has one.
    pub fn order(&self, file: &impl FileReader, leaf: usize) -> Result<Option<LevelOrder>, Cause> {
        Ok(match &self.enum_levels {
            Some(levels) => Some(LevelOrder { levels: levels.clone(), is_ranked: false }),
            None if self.is_ordered => Some(LevelOrder { levels: dictionary(file, leaf)?, is_ranked: true }),
            None => None,
        })
    }
}

/// Each level follows its length in bytes and a semicolon.
fn enum_levels(mut text: &str) -> Option<Vec<String>> {
    let mut levels = Vec::new();
    while !text.is_empty() {
        let (length, rest) = text.split_once(';')?;
        let (level, rest) = rest.split_at_checked(length.parse().ok()?)?;
        levels.push(level.to_owned());
        text = rest;
    }
    Some(levels)
}

/// The levels on a column's dictionary pages, which are the only place where a file keeps their order.
fn dictionary(file: &impl FileReader, leaf: usize) -> Result<Vec<String>, Cause> {
    let mut levels = IndexSet::new();
    for group in 0..file.num_row_groups() {
        let mut pages =
            file.get_row_group(group).and_then(|group| group.get_column_page_reader(leaf)).map_err(fault)?;
        let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page().map_err(fault)? else { continue };
        let mut bytes = &buf[..];
        while let Some((length, rest)) = bytes.split_first_chunk() {
            let cut = rest.split_at_checked(u32::from_le_bytes(*length) as usize);
            let (level, rest) = cut.ok_or_else(|| fault("a dictionary is cut short"))?;
            levels.insert(String::from_utf8_lossy(level).into_owned());
            bytes = rest;
        }
    }
    Ok(levels.into_iter().collect())
}
