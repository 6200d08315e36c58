use crate::support::Folder;

#[test]
fn losses_compare_on_one_metric() {
    let folder = Folder::new();
    let line = "cv houses.csv --target price --loss absolute --loss quantile --set alpha=0.98 --metric mae --folds 3";
    let results = folder.json(&format!("{line} --n-estimators 40 --json"));
    let [median, high] = [0, 1].map(|at| results[at]["metrics"]["mae"]["mean"].as_f64().unwrap());
    assert!(median < high, "{results}");
    assert_eq!(results[1]["metrics"]["mae"]["folds"].as_array().unwrap().len(), 3);
    folder.refuses(&format!("{line} --set beta=1"), "beta");
}

#[test]
fn groups_and_time_do_not_leak() {
    let folder = Folder::new();
    folder.table("t.csv", "day,shop,y", 400, |row| format!("{0},s{0},{1}", row / 10, row / 10 * 37 % 11));
    let error = |options: &str| {
        let results = folder.json(&format!("cv t.csv --target y --metric rmse --json {options}"));
        results[0]["metrics"]["rmse"]["mean"].as_f64().unwrap()
    };
    assert!(error("--drop shop") < 1.0);
    assert!(error("--group shop") > 3.0);
    assert!(error("--drop shop --split time=day") > 3.0);
}
