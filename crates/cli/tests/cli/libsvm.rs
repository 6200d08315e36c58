//! libsvm files that count from 0 or from 1, and their weights.

use lossmith::ndarray::{Array2, array};
use lossmith::{Booster, Dataset};

use crate::support::*;

fn matrix() -> Array2<f64> {
    Array2::from_shape_fn((60, 3), |(row, column)| (row % [2, 3, 5][column]) as f64)
}

fn labels(x: &Array2<f64>) -> Vec<f64> {
    x.dot(&array![100.0, 10.0, 1.0]).to_vec()
}

fn write(folder: &Folder, name: &str, x: &Array2<f64>, base: usize) {
    folder.table(name, "", x.nrows(), |row| {
        let entries = x.row(row).into_iter().zip(base..).filter(|(value, _)| **value != 0.0);
        entries.fold(labels(x)[row].to_string(), |line, (value, index)| format!("{line} {index}:{value}"))
    });
}

fn predictions(folder: &Folder, arguments: &str) -> Vec<f64> {
    numbers(&folder.ok(&format!("predict m.json {arguments}")), "prediction")
}

#[test]
fn a_model_has_the_same_columns_whichever_way_its_file_counted() {
    let (folder, x) = (Folder::new(), matrix());
    let expected =
        Booster::default().fit(&"squared".parse().unwrap(), &Dataset::new(&x, labels(&x))).unwrap();
    let expected = expected.predict(&x).unwrap().to_vec();
    write(&folder, "0.svm", &x, 0);
    write(&folder, "1.svm", &x, 1);
    for (own, other) in [(0, 1), (1, 0)] {
        folder.ok(&format!("train {own}.svm -o m.json"));
        assert!(mean_gap(&folder.model("m.json").predict(&x).unwrap().to_vec(), &expected) < 1e-9);
        assert!(mean_gap(&predictions(&folder, &format!("{own}.svm")), &expected) < 1e-9);
        folder.refuses(&format!("predict m.json {other}.svm"), "--index-base");
        assert!(
            mean_gap(&predictions(&folder, &format!("{other}.svm --index-base {other}")), &expected) < 1e-9
        );
    }
    folder.refuses("train 0.svm --index-base 1 -o m.json", "has the index 0");
    folder.ok("train 1.svm --index-base 0 -o m.json");
    assert_eq!(folder.model("m.json").schema().features.len(), 4);
}

#[test]
fn a_model_of_an_array_does_not_guess_how_a_file_counts() {
    let (folder, x) = (Folder::new(), matrix());
    let model = Booster::default().fit(&"squared".parse().unwrap(), &Dataset::new(&x, labels(&x))).unwrap();
    model.save(folder.path("m.json")).unwrap();
    folder.write("t.svm", "0 1:1\n0 2:1\n");
    folder.refuses("predict m.json t.svm", "may count its features from 1 or from 0");
    for (base, rows) in
        [(1, array![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]), (0, array![[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])]
    {
        assert_eq!(
            predictions(&folder, &format!("t.svm --index-base {base}")),
            model.predict(&rows).unwrap().to_vec()
        );
    }
    folder.write("wide.svm", "0 4:1\n");
    folder.refuses("predict m.json wide.svm --index-base 1", "has the index 4");
}

#[test]
fn weights_beside_a_file_count_in_training_and_scoring() {
    let folder = Folder::new();
    folder.write("t.svm", "0 1:1\n10 1:1\n");
    folder.ok("train t.svm -o plain.json");
    folder.write("t.svm.weight", "1\n3\n");
    folder.ok("train t.svm -o m.json");
    assert!(mean_gap(&predictions(&folder, "t.svm"), &[7.5; 2]) < 1e-4);
    let score = folder.json("evaluate plain.json t.svm --json --metric y-f")["y-f"].as_f64();
    assert!((score.unwrap() - 2.5).abs() < 1e-4);
    // In other formats a column of that name is nothing special, and is not read.
    folder.write("t.csv", "f1,weight,weight,label\n1,1,heavy,5\n");
    folder.ok("evaluate plain.json t.csv");
}

#[test]
fn further_rounds_take_new_indices() {
    let (folder, x) = (Folder::new(), matrix());
    folder.write("first.svm", "0 1:0\n100 1:1\n");
    write(&folder, "more.svm", &x, 1);
    folder.ok("train first.svm -o first.json");
    folder.ok("train more.svm --init-model first.json -o m.json");
    assert!(mean_gap(&predictions(&folder, "more.svm"), &labels(&x)) < 0.5);
}
