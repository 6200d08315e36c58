//! The codes of the levels, and their names, with which XGBoost recodes a data frame's categories.

use std::collections::HashMap;

use lossmith_model::{FeatureInfo, LevelType, Storage};
use serde_json::{Value, json};

/// One feature's levels as XGBoost is to know them.
pub(super) struct Coding {
    /// By code. XGBoost before 3.1 takes a data frame's codes as they are, so this is the training frame's order,
    /// or else the one that pandas would give.
    pub levels: Vec<String>,
    /// The code of each of the model's levels.
    pub codes: Vec<u32>,
    /// XGBoost's tag for the levels' type of integer, and their values. It refuses a frame that has another type.
    integers: Option<(u32, Vec<i64>)>,
}

impl Coding {
    pub fn of(info: &FeatureInfo) -> Self {
        let (level_type, mut levels) = match &info.storage {
            Some(Storage::Dictionary { level_type, levels }) => (*level_type, levels.clone()),
            _ => (LevelType::Int64, sorted(&info.levels)),
        };
        let mut known: HashMap<String, u32> = levels.iter().cloned().zip(0..).collect();
        let code = |level: &String| {
            *known.entry(level.clone()).or_insert_with(|| {
                levels.push(level.clone());
                levels.len() as u32 - 1
            })
        };
        let codes = info.levels.iter().map(code).collect();
        let integers = integer_tag(level_type).zip(levels.iter().map(|level| whole(level)).collect());
        Self { levels, codes, integers }
    }

    /// The levels, and their codes in sorted order.
    fn column(&self) -> (Value, Vec<usize>) {
        let mut order: Vec<usize> = (0..self.levels.len()).collect();
        if self.levels.is_empty() {
            return (json!({"offsets": [], "values": []}), order);
        }
        if let Some((tag, numbers)) = &self.integers {
            order.sort_by_key(|&at| numbers[at]);
            return (json!({"type": tag, "values": numbers}), order);
        }
        // XGBoost compares text as signed bytes.
        let signed = |level: &str| level.bytes().map(u8::cast_signed).collect::<Vec<i8>>();
        order.sort_by_cached_key(|&at| signed(&self.levels[at]));
        let offsets = running_totals(self.levels.iter().map(String::len));
        (json!({"offsets": offsets, "values": signed(&self.levels.concat())}), order)
    }
}

/// The file's `cats`.
pub(super) fn encoding(codings: &[Coding]) -> Value {
    if codings.iter().all(|coding| coding.levels.is_empty()) {
        return json!({"enc": [], "feature_segments": [], "sorted_idx": []});
    }
    let (columns, orders): (Vec<Value>, Vec<Vec<usize>>) = codings.iter().map(Coding::column).unzip();
    let segments = running_totals(orders.iter().map(Vec::len));
    json!({"enc": columns, "feature_segments": segments, "sorted_idx": orders.concat()})
}

/// By value if all are numbers, and else as text.
fn sorted(levels: &[String]) -> Vec<String> {
    let mut levels = levels.to_vec();
    levels.sort();
    let number = |level: &String| level.parse::<f64>().ok();
    if levels.iter().all(|level| number(level).is_some()) {
        levels.sort_by(|a, b| number(a).unwrap_or(0.0).total_cmp(&number(b).unwrap_or(0.0)));
    }
    levels
}

fn whole(level: &str) -> Option<i64> {
    level.parse::<i64>().ok().filter(|number| number.to_string() == level)
}

/// XGBoost's numbers for its typed arrays.
fn integer_tag(level_type: LevelType) -> Option<u32> {
    match level_type {
        LevelType::Text => None,
        LevelType::Int8 => Some(9),
        LevelType::Uint8 => Some(10),
        LevelType::Int16 => Some(11),
        LevelType::Uint16 => Some(12),
        LevelType::Int32 => Some(13),
        LevelType::Uint32 => Some(14),
        LevelType::Int64 => Some(15),
        LevelType::Uint64 => Some(16),
    }
}

/// Zero, then the total after each length.
fn running_totals(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut totals = vec![0];
    lengths.for_each(|length| totals.push(totals[totals.len() - 1] + length));
    totals
}
