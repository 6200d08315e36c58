//! `explain`, `dump`, `report`, `export` and `derive --plot`.

use crate::support::{Folder, cells, mean_gap, numbers};

fn trained(options: &str) -> Folder {
    let folder = Folder::new();
    folder.ok(&format!("train houses.csv --target price --n-estimators 10 -o model.json {options}"));
    folder
}

#[test]
fn shap_values_add_up_to_the_raw_score() {
    let folder = trained("--loss absolute --offset age");
    let values = folder.ok("explain model.json houses.csv");
    assert_eq!(values.lines().next(), Some("area,city,base_value"));
    let total = |line: &str| line.split(',').map(|cell| cell.parse::<f64>().unwrap()).sum();
    let totals: Vec<f64> = values.lines().skip(1).map(total).collect();
    assert!(
        mean_gap(&totals, &numbers(&folder.ok("predict model.json houses.csv --raw"), "prediction")) < 1e-11
    );

    folder.write("none.csv", "area,age,city\n");
    assert_eq!(folder.ok("explain model.json none.csv"), "area,city,base_value\n");
    folder.write("short.csv", "area,age\n50,3\n");
    folder.refuses("explain model.json short.csv", "city");
}

#[test]
fn leaves_are_numbered_as_in_the_dump() {
    let folder = trained("");
    let dump = folder.ok("dump model.json");
    let last_tree = dump.split_once("tree 9 ").unwrap().1;
    let leaves = folder.ok("explain model.json houses.csv --leaves");
    assert_eq!(cells(&leaves, "tree_9").len(), 300);
    assert!(cells(&leaves, "tree_9").iter().all(|leaf| last_tree.contains(&format!(" {leaf}: leaf="))));
}

#[test]
fn names_stay_text_in_csv_and_html() {
    let (folder, classes) = (Folder::new(), ["=1+1", "<script>", "plain"]);
    folder.table("odd.csv", "=1+1,<script>,base_value,y", 90, |row| {
        format!("{},{row},1,{}", row % 2, classes[row / 30])
    });
    folder.ok("train odd.csv --target y --n-estimators 3 -o classes.json");
    folder.ok("train odd.csv --target <script> --drop y --n-estimators 3 -o number.json");
    assert!(folder.ok("explain number.json odd.csv").starts_with("'=1+1,base_value,base_value_\n"));
    let values = folder.ok("explain classes.json odd.csv");
    assert!(
        values.contains(",'=1+1:<script>,") && !values.split([',', '\n']).any(|cell| cell.starts_with('='))
    );
    for model in ["classes.json", "number.json"] {
        let page = folder.ok(&format!("report {model} odd.csv -o -"));
        assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    }
}

#[test]
fn a_report_takes_no_rows_rows_without_labels_or_rows_with_them() {
    let folder = trained("--valid-fraction 0.2");
    folder.write("new.csv", "area,age,city\n50,3,Ulm\n");
    let parts = |data: &str| {
        folder.ok(&format!("report model.json {data} -o report.html"));
        ["best round", "<h2>SHAP", "Residuals"].map(|part| folder.read("report.html").contains(part))
    };
    assert_eq!(
        ["", "new.csv", "houses.csv"].map(parts),
        [[true, false, false], [true, true, false], [true; 3]]
    );
    folder.refuses("report model.json new.csv --target price -o report.html", "price");
    folder.refuses("report model.json -o model.json", "also uses that file");
}

#[test]
fn an_export_is_whole_or_refused() {
    let folder = trained("--loss normal");
    folder.refuses("export model.json --format xgboost -o xgb.json", "`raw`");
    assert!(!folder.path("xgb.json").exists());
    let raw = folder.json("export model.json --format xgboost --raw -o -");
    assert_eq!(raw["learner"]["learner_model_param"]["num_target"], "2");
    let (_, notes) = folder.run("export model.json --format onnx -o model.onnx", 0);
    assert!(notes.contains("category") && folder.path("model.onnx").exists());
    folder.refuses("export model.json --format pmml -o model.pmml", "`xgboost` and `onnx`");
}

#[test]
fn derive_draws_a_loss() {
    let folder = Folder::new();
    assert!(folder.ok("derive huber --plot").contains("gradient ="));
    assert!(folder.read("loss.svg").starts_with("<svg"));
    folder.ok("derive 'abs(f - y)' --plot loss.html --at -70 --range -100 0");
    assert!(folder.read("loss.html").contains("y = −70"));
    folder.refuses("derive gamma --plot loss.svg --at -1", "no finite value");
    folder.refuses("derive huber --plot loss.svg --range 2 1", "lower first");
}
