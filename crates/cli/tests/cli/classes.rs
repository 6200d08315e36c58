use crate::support::{Folder, cells, numbers};

fn with_labels(labels: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.table("t.csv", "x,label", 60, |row| {
        format!("{},{}", row % labels.len(), labels[row % labels.len()])
    });
    folder
}

#[test]
fn labels_come_back_as_they_were_given() {
    let sets: [&[&str]; 6] = [
        &["cat", "dog"],
        &["no", "Yes"],
        &["-1", "+1"],
        &["007", "08", "9"],
        &["2", "10", "30"],
        &["ant", "bee", "cow"],
    ];
    for labels in sets {
        let folder = with_labels(labels);
        let loss = if labels.len() == 2 { "logistic" } else { "softmax" };
        folder.ok(&format!("train t.csv --target label --loss {loss} --valid-fraction 0.2 -o m.json"));
        let predictions = folder.ok("predict m.json t.csv --classes");
        assert_eq!(cells(&predictions, "prediction"), cells(&folder.read("t.csv"), "label"));
        let header: Vec<String> = labels.iter().map(|label| format!("probability_{label}")).collect();
        assert!(predictions.starts_with(&format!("prediction,{}\n", header.join(","))), "{predictions:.99}");
        assert!(numbers(&predictions, &header[0])[0] > 0.8);
        assert_eq!(folder.json("evaluate m.json t.csv --json")["accuracy"], 1.0);
    }
}

#[test]
fn two_numeric_classes_predict_the_probability_of_the_larger() {
    for labels in [["0", "1"], ["1", "2"], ["-1", "+1"]] {
        let folder = with_labels(&labels);
        folder.ok("train t.csv --target label --loss logistic -o m.json");
        let probabilities = numbers(&folder.ok("predict m.json t.csv"), "prediction");
        assert!(
            (0.0..0.2).contains(&probabilities[0]) && (0.8..1.0).contains(&probabilities[1]),
            "{labels:?}"
        );
    }
}

#[test]
fn another_spelling_of_a_class_is_that_class() {
    let folder = with_labels(&["False", "True"]);
    folder.write("valid.csv", "x,label\n0,FALSE\n1,true\n1,1\n");
    folder.ok("train t.csv --target label --valid valid.csv -o m.json");
    assert_eq!(folder.json("evaluate m.json valid.csv --json")["accuracy"], 1.0);
    folder.write("odd.csv", "x,label\n0,False\n1,maybe\n");
    folder.refuses("evaluate m.json odd.csv", "odd.csv, line 3: the label `maybe`");
}

#[test]
fn a_class_stays_text_in_a_spreadsheet() {
    let folder = with_labels(&["=1+1", "<script>"]);
    folder.ok("train t.csv --target label -o m.json");
    assert_eq!(cells(&folder.ok("predict m.json t.csv"), "prediction")[..2], ["'=1+1", "<script>"]);
}

#[test]
fn classes_in_a_given_order_train_as_their_ranks_do() {
    let scores = |labels: &[&str], options: &str| {
        let folder = with_labels(labels);
        folder.ok(&format!("train t.csv --target label --loss ordinal {options} -o m.json"));
        assert_eq!(cells(&folder.ok("predict m.json t.csv"), "prediction")[..3], *labels);
        folder.ok("predict m.json t.csv --raw")
    };
    assert_eq!(
        scores(&["low", "mid", "high"], "--class-order none,low,mid,high"),
        scores(&["1", "2", "3"], "")
    );
}

#[test]
fn several_targets_are_each_yes_or_no_and_may_be_empty() {
    let folder = Folder::new();
    let row = |x: usize| {
        let large = if x.is_multiple_of(5) { String::new() } else { u8::from(x >= 30).to_string() };
        format!("{x},{large},{}\n", if x.is_multiple_of(7) { String::new() } else { (x < 10).to_string() })
    };
    folder.write("tags.csv", &format!("x,large,small\n{}", (0..60).map(row).collect::<String>()));
    let train = "train tags.csv --target large --target small --n-estimators 30 -o m.json";
    folder.refuses(train, "`y[1]` is missing");
    folder.ok(&format!("{train} --classify"));
    folder.write("new.csv", "x\n3\n20\n50\n");
    let found = folder.ok("predict m.json new.csv --classes");
    assert_eq!(crate::support::numbers(&found, "prediction_large"), [0.0, 0.0, 1.0]);
    assert_eq!(crate::support::numbers(&found, "prediction_small"), [1.0, 0.0, 0.0]);
    assert!(folder.ok("predict m.json new.csv").starts_with("probability_large,probability_small\n"));
    assert_eq!(folder.json("evaluate m.json tags.csv --json")["accuracy"], 1.0);
}
