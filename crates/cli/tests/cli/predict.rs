use lossmith::ndarray::Array2;
use lossmith::{Dataset, Loss, Params};

use crate::support::{Folder, mean_gap, numbers};

fn trained() -> Folder {
    let folder = Folder::new();
    folder.ok("train houses.csv --target price --n-estimators 20 -o m.json");
    folder
}

#[test]
fn columns_match_by_name() {
    let folder = trained();
    folder.write("plain.csv", "area,age,city\n50,3,Bonn\n120,,Ulm\n");
    folder.write("other.csv", "city;note;age;price;area\nBonn;1/2/3;3;oops;50\nUlm;x;NA;;120\n");
    folder.ok("predict m.json other.csv -o out.csv");
    assert_eq!(folder.read("out.csv"), folder.ok("predict m.json plain.csv"));
    folder.write("short.csv", "area,city\n50,Bonn\n");
    folder.refuses("predict m.json short.csv", "\"age\"");
}

#[test]
fn an_interval_is_written_beside_the_prediction() {
    let folder = trained();
    folder.refuses("predict m.json houses.csv --interval 0.8", "no intervals");
    folder.ok("train houses.csv --target price --max-depth 2 -o automatic.json");
    let (found, prices) =
        (folder.ok("predict automatic.json houses.csv --interval 0.5"), folder.read("houses.csv"));
    assert!(found.starts_with("prediction,low,high\n"));
    let (low, high, prices) = (numbers(&found, "low"), numbers(&found, "high"), numbers(&prices, "price"));
    let covered = (0..prices.len()).filter(|&row| (low[row]..=high[row]).contains(&prices[row])).count();
    // These are the training rows, which are a little nearer than new ones.
    assert!((0.45..0.8).contains(&(covered as f64 / prices.len() as f64)), "{covered}");
}

#[test]
fn every_row_gets_one_prediction() {
    let folder = trained();
    folder.write("none.csv", "area,age,city\n");
    assert_eq!(folder.ok("predict m.json none.csv"), "prediction\n");
    folder.write("gaps.csv", "area,age,city\n,,\n50,3,Paris\n");
    let (predictions, notes) = folder.run("predict m.json gaps.csv", 0);
    assert!(predictions.lines().count() == 3 && notes.contains("kept 1 row(s)"), "{predictions}{notes}");
    assert_eq!(folder.ok("predict m.json gaps.csv --skip-empty-rows").lines().count(), 2);
}

#[test]
fn a_column_that_was_empty_in_training_may_hold_anything() {
    let folder = Folder::new();
    folder.table("t.csv", "x,remark,y", 20, |row| format!("{row},,{row}"));
    folder.write("new.csv", "x,remark\n3,late\n3,\n");
    folder.ok("train t.csv --target y -o m.json");
    let predictions = numbers(&folder.ok("predict m.json new.csv"), "prediction");
    assert_eq!(predictions[0], predictions[1]);
}

#[test]
fn a_long_file_gives_the_same_in_every_batch() {
    let folder = trained();
    let padding = "x".repeat(300);
    folder.table("long.csv", "area,age,city,note", 40_000, |row| {
        format!("80,3,{},{padding}", ["Ulm", "Bonn"][row / 30_000])
    });
    folder.write("two.csv", "area,age,city\n80,3,Ulm\n80,3,Bonn\n");
    let [long, two] =
        ["long", "two"].map(|name| numbers(&folder.ok(&format!("predict m.json {name}.csv")), "prediction"));
    assert!(long == [vec![two[0]; 30_000], vec![two[1]; 10_000]].concat());
}

#[test]
fn the_offset_and_the_columns_of_the_loss_are_read_by_name() {
    let folder = Folder::new();
    folder.table("claims.csv", "age,years,shift,w,claims", 90, |row| {
        format!("{},{},0.5,2,{}", row % 9, 1 + row % 2, row % 3)
    });
    let loss = "mu = years*exp(f); predict = mu; mu - y*log(mu)";
    folder
        .ok(&format!("train claims.csv --target claims --loss '{loss}' --offset shift --weight w -o m.json"));
    folder.write("new.csv", "shift,years,age\n0,1,4\n0,2,4\n1,1,4\n");
    let expected = numbers(&folder.ok("predict m.json new.csv"), "prediction");
    let raw = numbers(&folder.ok("predict m.json new.csv --raw"), "prediction");
    assert_eq!(expected[1], 2.0 * expected[0]);
    assert!((raw[2] - raw[0] - 1.0).abs() < 1e-12 && (raw[0].exp() - expected[0]).abs() < 1e-12);
    for (header, absent) in [("shift,age", "`years`"), ("years,age", "`shift`")] {
        folder.write("short.csv", &format!("{header}\n1,4\n"));
        folder.refuses("predict m.json short.csv", absent);
    }
}

#[test]
fn a_model_from_an_array_matches_by_position() {
    let folder = Folder::new();
    let x = Array2::from_shape_fn((50, 2), |(row, column)| (row * column) as f64);
    let model = Params::default()
        .build()
        .unwrap()
        .fit(&Loss::new("squared").unwrap(), &Dataset::new(&x, x.column(1)))
        .unwrap();
    model.save(folder.path("m.json")).unwrap();
    let expected = model.predict(&x).unwrap()[30];
    for table in ["a,b\n0,30\n", "f1,id,f0\n30,7,0\n", "5 1:30\n"] {
        folder.write("new", table);
        assert_eq!(numbers(&folder.ok("predict m.json new"), "prediction"), [expected], "{table}");
    }
    folder.write("wide.csv", "a,y,b\n0,30,30\n");
    folder.refuses("predict m.json wide.csv", "--drop");
    folder.refuses("evaluate m.json wide.csv --drop y", "--target");
    assert_eq!(folder.json("evaluate m.json wide.csv --target y --json")["mae"], (expected - 30.0).abs());
}

#[test]
fn the_model_remembers_what_was_missing_in_training() {
    let folder = Folder::new();
    folder.table("t.csv", "x,region,y", 600, |row| {
        let ((x, of_x), (region, of_region)) =
            ([(-999, 9), (0, 0), (1, 4)][row % 3], [("NA", 20), ("EU", 0), ("", 50), ("", 50)][row % 4]);
        format!("{x},{region},{}", of_x + of_region)
    });
    folder.ok("train t.csv --target y --missing -999 --not-missing NA -o m.json");
    let predictions = numbers(&folder.ok("predict m.json t.csv"), "prediction");
    assert!(mean_gap(&predictions, &numbers(&folder.read("t.csv"), "y")) < 0.01);
}

#[test]
fn an_offset_may_be_the_logarithm_of_a_column() {
    let folder = Folder::new();
    folder
        .ok("train houses.csv --target price --loss poisson --offset log(area) --valid houses.csv -o m.json");
    folder.write("new.csv", "area,age,city\n50,3,Ulm\n150,3,Ulm\n");
    let predictions = numbers(&folder.ok("predict m.json new.csv"), "prediction");
    assert!((predictions[1] / predictions[0] - 3.0).abs() < 1e-12);
    folder.write("new.csv", "area,age,city\n0,3,Ulm\n");
    folder.refuses("predict m.json new.csv", "line 2: its offset is -inf");
    folder.refuses("predict m.json houses.csv -o out.parquet", "plain CSV");
}

#[test]
fn a_libsvm_file_that_counts_from_one_does_not_fit_a_model_of_an_array() {
    let folder = Folder::new();
    let x = lossmith::ndarray::array![[1.0, 2.0], [2.0, 1.0]];
    let model = lossmith::Booster::default()
        .fit(&"squared".parse().unwrap(), &lossmith::Dataset::new(&x, vec![0.0, 1.0]));
    model.unwrap().save(folder.path("m.json")).unwrap();
    folder.write("t.svm", "0 1:1 2:2\n1 1:2 2:1\n");
    folder.refuses("predict m.json t.svm", "has the index 2");
}

#[test]
fn a_group_is_predicted_whole_wherever_its_rows_are_in_a_long_file() {
    let folder = Folder::new();
    let loss = "predict = f/sum(f, by=group); (f - y)^2";
    folder.ok(&format!(
        "train houses.csv --target price --group city --loss '{loss}' --n-estimators 2 -o m.json"
    ));
    let rows = 200_000;
    let row = |row: usize| format!("{},5,{}\n", 50 + row % 90, ["Bonn", "Ulm"][row % 2]);
    folder.write("long.csv", &format!("area,age,city\n{}", (0..rows).map(row).collect::<String>()));
    let shares = numbers(&folder.ok("predict m.json long.csv"), "prediction");
    assert_eq!(shares.len(), rows);
    assert!((shares.iter().step_by(2).sum::<f64>() - 1.0).abs() < 1e-6);
}
