//! The names of the levels, with which XGBoost recodes a data frame's categories.

use lossmith_booster::FeatureInfo;
use serde_json::{Value, json};

/// XGBoost's tag for a column of 64-bit integers.
const INT64: u32 = 15;

pub(super) fn encoding(features: &[FeatureInfo]) -> Value {
    if features.iter().all(|info| info.levels.is_empty()) {
        return json!({"enc": [], "feature_segments": [], "sorted_idx": []});
    }
    let (columns, orders): (Vec<Value>, Vec<Vec<usize>>) =
        features.iter().map(|info| column(&info.levels)).unzip();
    let segments = running_totals(orders.iter().map(Vec::len));
    json!({"enc": columns, "feature_segments": segments, "sorted_idx": orders.concat()})
}

/// One feature's levels, and their positions in sorted order. Levels that are all whole numbers are stored as such.
fn column(levels: &[String]) -> (Value, Vec<usize>) {
    let mut order: Vec<usize> = (0..levels.len()).collect();
    let whole = |level: &String| level.parse::<i64>().ok().filter(|number| number.to_string() == *level);
    if levels.is_empty() {
        return (json!({"offsets": [], "values": []}), order);
    }
    if let Some(numbers) = levels.iter().map(whole).collect::<Option<Vec<i64>>>() {
        order.sort_by_key(|&at| numbers[at]);
        return (json!({"type": INT64, "values": numbers}), order);
    }
    // XGBoost compares text as signed bytes.
    let signed = |level: &str| level.bytes().map(u8::cast_signed).collect::<Vec<i8>>();
    order.sort_by_cached_key(|&at| signed(&levels[at]));
    let bytes = signed(&levels.concat());
    (json!({"offsets": running_totals(levels.iter().map(String::len)), "values": bytes}), order)
}

/// Zero, then the total after each length.
fn running_totals(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut totals = vec![0];
    lengths.for_each(|length| totals.push(totals[totals.len() - 1] + length));
    totals
}
