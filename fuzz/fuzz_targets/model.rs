//! Any file, in either form, is refused, or is a model that predicts, explains, saves and exports.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use lossmith_booster::{Column, Dataset, FeatureInfo, FeatureKind, Features, Model};
use lossmith_export::{ExportOptions, Format};
use serde_json::{Value, json};
use twox_hash::XxHash64;

/// Enough rows that they are binned and routed in vectors, with some left over.
const ROWS: usize = 70;
const NUMBERS: [f64; 7] = [0.0, 0.4, -1.5, 2.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];

fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes).or_else(|_| Model::from_bytes(resealed(bytes))) else { return };
    let (binary, json) = (model.to_bytes(), model.to_json());
    let from_binary = Model::from_bytes(&binary).expect("the binary form opens");
    assert!(from_binary.to_bytes() == binary && from_binary.to_json() == json);
    let from_json = Model::from_json(&json).expect("the JSON opens");
    // JSON takes a checkpoint's state of `null` for no checkpoint.
    assert!(from_json.to_json() == json || json.ends_with("\"checkpoint\":null}}\n"));
    model.dump().to_string();
    for format in [Format::Xgboost, Format::Onnx] {
        let _ = format.export(&model, ExportOptions { unbounded: true, ..ExportOptions::default() });
    }

    let (table, predictor) = (table_for(&model), model.predictor().n_jobs(1));
    let Ok(batch) = predictor.raw(&table) else { return };
    let columns = model.schema().align(&table).expect("the table was predicted");
    let (mut single, offset) = (model.row_predictor(), vec![0.5; model.outputs()]);
    for (row, expected) in batch.rows().into_iter().enumerate() {
        let values: Vec<f64> = columns.iter().map(|column| column.get(row)).collect();
        let found = single.raw(&values, &offset).expect("the row fits the model");
        let same = |(a, b): (&f64, &f64)| a == b || a.is_nan() && b.is_nan();
        assert!(found.iter().zip(expected).all(same), "row {row}: {found:?} alone, {expected} in a batch");
        let _ = single.predict_with(&values, &offset, &vec![1.0; model.prediction_columns().count()]);
    }
    let _ = predictor.predict(&table).map(|predictions| model.likeliest_classes(&predictions));
    let _ = predictor.shap_values(&table);
    let _ = predictor.leaf_indices(&table);
    let _ = model.mean_loss(&Dataset::new(table, vec![1.0; ROWS]));
});

/// A binary file with the length and checksum that its changed body needs, as a forger would give it.
fn resealed(bytes: &[u8]) -> Vec<u8> {
    let Some((header, body)) = bytes.split_at_checked(32) else { return Vec::new() };
    [&header[..16], &(body.len() as u64).to_le_bytes(), &XxHash64::oneshot(0, body).to_le_bytes(), body]
        .concat()
}

fn table_for(model: &Model) -> Features<'static> {
    let column = |(at, info): (usize, &FeatureInfo)| match info.kind {
        FeatureKind::Category => Column::from_text((0..ROWS).map(|row| info.levels.get(row % 11))),
        _ => (0..ROWS).map(|row| NUMBERS[row / (at + 1) % NUMBERS.len()]).collect::<Vec<_>>().into(),
    };
    let table =
        Features::from_columns(ROWS, model.schema().features.iter().enumerate().map(column).collect());
    let table =
        model.loss().columns().iter().fold(table, |table, name| table.with_column(name, vec![1.0; ROWS]));
    (0..model.outputs()).fold(table, |table, _| table.with_offset(vec![0.5; ROWS]))
}

// Most changes of bytes only break the JSON, so two mutations in three change one value instead.
// A binary file has its bytes changed.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut state = u64::from(seed);
    let mut below = |count: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % count
    };
    let changed =
        serde_json::from_slice(&data[..size]).ok().filter(|_| below(3) > 0).map(|mut file: Value| {
            change(&mut file, &mut below);
            file.to_string()
        });
    match changed.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn change(value: &mut Value, below: &mut impl FnMut(usize) -> usize) {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            // The longer of two fields, so that trees get their share.
            let (a, b) = (below(fields.len()), below(fields.len()));
            let picked = fields.values_mut().enumerate().filter(|(at, _)| [a, b].contains(at));
            change(
                picked.map(|(_, field)| field).max_by_key(|field| field.to_string().len()).unwrap(),
                below,
            );
        }
        Value::Array(items) if !items.is_empty() => match (below(items.len()), below(12)) {
            (at, 0) => items.truncate(at),
            (at, 1) => items.push(items[at].clone()),
            (at, _) => change(&mut items[at], below),
        },
        Value::Bool(flag) => *flag = !*flag,
        _ => {
            let edges = json!([
                255,
                256,
                65535,
                u32::MAX,
                u64::MAX,
                -0.0,
                5e-324,
                1e308,
                -1e308,
                "inf",
                "-inf",
                "NaN"
            ]);
            *value = if below(2) == 0 { json!(below(9)) } else { edges[below(12)].clone() };
        }
    }
}
