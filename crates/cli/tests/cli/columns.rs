//! Which columns are features, how they are read, and how a later file's match.

use crate::support::*;

const GRADES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../io/tests/io/data/grades.parquet");

fn features(folder: &Folder, model: &str) -> Vec<String> {
    folder.model(model).schema().features.iter().map(|info| info.name.clone()).collect()
}

#[test]
fn a_parquet_file_is_read_as_the_frame_that_it_was() {
    let folder = Folder::new();
    let (_, notes) =
        folder.run(&format!("train '{GRADES}' --target grade --loss ordinal --drop cost -o m.json"), 0);
    assert!(notes.contains("left out \"id\", which is the frame's index"), "{notes}");
    let model = folder.model("m.json");
    assert_eq!(features(&folder, "m.json"), ["wait", "size"]);
    assert_eq!(model.classes().unwrap().names(), ["low", "medium", "high"]);
    assert!(model.schema().features[1].ordered);

    folder.ok(&format!("train '{GRADES}' --target cost --weight id --drop grade --drop size -o m.json"));
    folder.write("seconds.csv", "wait\n0\n3600\n7200\n");
    assert!(
        mean_gap(&numbers(&folder.ok("predict m.json seconds.csv"), "prediction"), &[0.0, 10.0, 20.0]) < 0.01
    );
}

#[test]
fn a_model_that_learned_durations_as_ticks_still_gets_them() {
    let folder = Folder::new();
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved_models/duration_ticks.json");
    let found = numbers(&folder.ok(&format!("predict '{model}' '{GRADES}'")), "prediction");
    assert!(mean_gap(&found[..3], &[0.0, 10.0, 20.0]) < 0.01, "{found:?}");
}

#[test]
fn names_match_in_another_case_and_trailing_separators_get_no_prediction() {
    let folder = Folder::new();
    folder.ok("train houses.csv --target Price -o m.json");
    folder.write("plain.csv", "area,age,city\n50,3,Ulm\n,,\n90,3,Bonn\n");
    folder.write("sheet.csv", "City;AREA; Age\r\nUlm;50;3\r\n;;\r\nBonn;90;3\r\n;;\r\n;;\r\n");
    let expected = folder.ok("predict m.json plain.csv");
    assert_eq!((folder.ok("predict m.json sheet.csv"), expected.lines().count()), (expected, 4));
    folder.write("twice.csv", "Area,AREA,age,city\n50,60,3,Ulm\n");
    folder.refuses("predict m.json twice.csv", "no column \"area\"");
}

#[test]
fn codes_can_be_categories_and_levels_can_have_an_order() {
    let folder = Folder::new();
    let sizes = ["<=S", "M", "L", "XL"];
    folder.table("t.csv", "zip,size,y", 240, |row| {
        format!("{:03},{},{}", row % 6, sizes[row / 6 % 4], 10 * (row % 2) + [0, 3, 1, 5][row / 6 % 4])
    });
    folder.refuses(r#"train t.csv --target y --monotone-constraints {"size":1} -o m.json"#, "no order");
    for option in [
        "--categorical-feature zip",
        "--categorical-features [0]",
        "--categorical-feature 0 --categorical-feature size",
    ] {
        let order = r#"--level-order size=<=S,M,L,XL --monotone-constraints {"size":1}"#;
        let (_, notes) =
            folder.run(&format!("train t.csv --target y {option} {order} --valid t.csv -o m.json"), 0);
        assert!(notes.contains("number, as categories") && !notes.contains("warning"), "{notes}");
        assert_eq!(folder.model("m.json").schema().features[0].levels, ["0", "1", "2", "3", "4", "5"]);
        folder.write("new.csv", "zip,size\n001,<=S\n1,M\n1.0,L\n002,XL\n");
        let found = numbers(&folder.ok("predict m.json new.csv"), "prediction");
        assert!(mean_gap(&found, &[10.0, 12.0, 12.0, 5.0]) < 0.1, "{found:?}");
    }
    folder.refuses("train t.csv --target y --level-order size=M,L,XL -o m.json", "lacks the level `<=S`");
}

#[test]
fn a_column_with_another_use_can_be_a_feature_too() {
    let folder = Folder::new();
    let train =
        "train houses.csv --target price --loss (f-y)^2/area --offset age --valid houses.csv -o m.json";
    folder.ok(train);
    assert_eq!(features(&folder, "m.json"), ["city"]);
    let (_, notes) = folder.run(&format!("{train} --also-feature area --also-feature age"), 0);
    assert!(notes.contains("feature, in the loss") && notes.contains("feature, offset"), "{notes}");
    assert_eq!(features(&folder, "m.json"), ["area", "age", "city"]);
    let found = numbers(&folder.ok("predict m.json houses.csv"), "prediction");
    assert!(mean_gap(&found, &numbers(&folder.read("houses.csv"), "price")) < 5.0);
}

#[test]
fn further_rounds_take_new_columns_but_not_dropped_ones() {
    let folder = Folder::new();
    folder.table("first.csv", "id,a,w,y", 100, |row| format!("{row},{},1,{}", row % 5, row % 5));
    folder.table("more.csv", "id,b,a,w,v,empty,y", 100, |row| {
        format!("{row},{},{},1,2,,{}", ["u", "v"][row % 2], row % 5, row % 5 + 9 * (row % 2))
    });
    folder.ok("train first.csv --target y --weight w --drop id -o first.json");
    let (_, notes) =
        folder.run("train more.csv --init-model first.json --weight v --valid more.csv -o m.json", 0);
    assert!(notes.contains("new features: b;"), "{notes}");
    assert_eq!(features(&folder, "m.json"), ["a", "b"]);
    assert!(folder.json("evaluate m.json more.csv --json --n-jobs 1")["rmse"].as_f64().unwrap() < 0.01);
    folder.ok("train more.csv --init-model m.json --also-feature id -o last.json");
    assert_eq!(features(&folder, "last.json"), ["a", "b", "id"]);
}

#[test]
fn many_unseen_levels_get_one_warning() {
    let folder = Folder::new();
    folder
        .table("new.csv", "area,age,city,price", 40, |row| format!("50,3,{},100", ["ULM", "Bonn"][row % 2]));
    for command in [
        "train houses.csv --target price --valid new.csv -o m.json",
        "predict m.json new.csv",
        "explain m.json new.csv",
        "evaluate m.json new.csv",
        "report m.json new.csv -o r.html",
    ] {
        let (_, notes) = folder.run(command, 0);
        assert_eq!(
            notes.matches("new.csv: in column `city`, 50% of the rows").count(),
            1,
            "{command}: {notes}"
        );
    }
    assert_eq!(folder.run("predict m.json houses.csv", 0).1, "");
}
