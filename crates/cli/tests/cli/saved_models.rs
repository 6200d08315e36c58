//! Models that earlier versions saved open whole, and predict what they did then.

use std::fs;
use std::path::{Path, PathBuf};

use lossmith::{FORMAT_VERSION, Model};
use serde_json::Value;

use crate::support::Folder;

/// The models of every version, in both forms. The binary form of version 1 came later, and has a folder of its own.
fn saved_models() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved_models");
    let folders = (1..=FORMAT_VERSION).map(|version| format!("v{version}")).chain(["v1-binary".into()]);
    let in_folder = |folder: String| {
        let files = fs::read_dir(root.join(folder)).unwrap().map(|entry| entry.unwrap().path());
        let models: Vec<_> = files.filter(|path| path.extension().is_some_and(|end| end != "csv")).collect();
        assert!(!models.is_empty());
        models
    };
    folders.flat_map(in_folder).collect()
}

/// The place of the first value of `old` that `new` lacks or has changed.
fn lost(old: &Value, new: &Value) -> Option<String> {
    match old {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, old)| Some(format!("/{name}{}", lost(old, &new[name])?)))
        }
        Value::Array(items) if new.as_array().map(Vec::len) == Some(items.len()) => {
            items.iter().enumerate().find_map(|(at, old)| Some(format!("/{at}{}", lost(old, &new[at])?)))
        }
        _ => (old != new).then(String::new),
    }
}

#[test]
fn saving_again_loses_nothing() {
    for path in saved_models() {
        // A binary model has its twin in JSON beside it.
        let old: Value = serde_json::from_slice(&fs::read(path.with_extension("json")).unwrap()).unwrap();
        let model = Model::load(&path).unwrap();
        for model in [Model::from_bytes(model.to_bytes()).unwrap(), model] {
            let new: Value = serde_json::from_str(&model.to_json()).unwrap();
            assert_eq!(lost(&old["model"], &new["model"]), None, "{}", path.display());
        }
    }
}

#[test]
fn predictions_stay_the_same() {
    let folder = Folder::new();
    for path in saved_models() {
        let rows = path.with_file_name("rows.csv");
        let expected = fs::read_to_string(path.with_extension("csv")).unwrap();
        let interval = if expected.starts_with("prediction,low,high") { "--interval 0.8" } else { "" };
        let found = folder.ok(&format!("predict '{}' '{}' {interval}", path.display(), rows.display()));
        let [found, expected] = [&found, &expected].map(|csv| csv.split([',', '\n']).collect::<Vec<_>>());
        assert_eq!(found.len(), expected.len(), "{}", path.display());
        for (found, expected) in found.into_iter().zip(expected) {
            // The last digit of `exp` in a link depends on the processor.
            let close = match (found.parse::<f64>(), expected.parse::<f64>()) {
                (Ok(found), Ok(expected)) => (found - expected).abs() <= 1e-14 * expected.abs(),
                _ => found == expected,
            };
            assert!(close, "{}: {found}, not {expected}", path.display());
        }
    }
}

#[test]
fn an_old_checkpoint_resumes_without_losing_a_round() {
    let folder = Folder::new();
    // The columns that the script `make` trained it on.
    folder.table("table.csv", "x,city,price", 900, |row| {
        let (x, flag) = ((row * 389 % 900) as f64 / 900.0, |holds: bool| f64::from(holds));
        let extras = 2.0 * flag(row % 4 == 1) + 3.0 * flag(row % 9 == 0) + 2.0 * flag(row % 9 == 1);
        let price =
            8.0 * x * x + extras + 4.0 * flag(row % 3 == 0) + flag(row % 7 < 3) + (row % 28) as f64 / 14.0;
        format!("{x:.4},{},{price:.3}", ["Bonn", "Köln", "Ulm", ""][row % 4])
    });
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/saved_models/v1/checkpoint.json");
    folder.ok(&format!(
        "train table.csv --target price --loss adaptive_huber --valid-fraction 0.2 --early-stopping-rounds 5 \
         --n-estimators 5 --max-depth 2 --learning-rate 0.5 --resume '{}' -o resumed.json",
        path.display()
    ));
    let (old, resumed) = (Model::load(&path).unwrap(), folder.model("resumed.json"));
    assert_eq!((old.rounds(), resumed.history().curves[0].values.len()), (2, 5));
    assert_eq!(old.terms(), &resumed.terms()[..2]);
    assert!(resumed.history().curves[0].values.is_sorted_by(|before, after| after < before));
}
