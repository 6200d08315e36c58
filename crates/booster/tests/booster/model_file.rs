//! Damaged model files, and failed writes.

use lossmith_booster::{Dataset, Model, write_atomically};
use serde_json::{Value, json};

use crate::support::*;

fn small_model() -> Model {
    let (x, y) = regression(200, 1);
    fit_with(rounds(2).max_depth(2), "squared", &Dataset::new(&x, &y))
}

#[test]
fn a_damaged_file_is_refused_with_the_cause() {
    let json = small_model().to_json();
    assert_mentions(&Model::from_json(&json[..json.len() / 2]).unwrap_err().to_string(), &["cut short"]);
    for (pointer, value, cause) in [
        ("/version", json!(99), "newer"),
        ("/model/terms/0/tree/1/branch/left", json!(0), "cycle"),
        ("/model/terms/0/tree/1/branch/left", json!(usize::MAX), "out of range"),
        ("/model/terms/0/tree/2/branch/left", json!(3), "shares a child"),
        ("/model/terms/1/tree/0/branch/feature", json!(4), "feature 4"),
        ("/model/terms/1/tree/0/branch/rule", json!({"one_of": [1]}), ""),
        ("/model/base_scores", json!([]), "starting scores"),
        ("/model/labels", json!(1_000_000_000), "number of labels"),
        ("/model/loss", json!("abs(f - y"), "in the loss"),
        ("/model/learned", json!([1.0]), "constants"),
    ] {
        let mut file: Value = serde_json::from_str(&json).unwrap();
        *file.pointer_mut(pointer).unwrap() = value;
        assert_mentions(
            &Model::from_json(file.to_string()).unwrap_err().to_string(),
            &["not a usable", cause],
        );
    }
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (path, model) = (folder.path().join("model.json"), small_model());
    model.save(&path).unwrap();
    let half_written = write_atomically(&path, |file| {
        std::io::Write::write_all(file, b"{")?;
        Err(std::io::Error::other("the disk is full"))
    });
    assert!(half_written.is_err());
    assert_eq!(Model::load(&path).unwrap().to_json(), model.to_json());
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
