use crate::support::Folder;

#[test]
fn bad_usage_names_its_cause() {
    let folder = Folder::new();
    for (options, cause) in [
        ("", "--target"),
        ("--target prise", "did you mean \"price\""),
        ("--target price --loss 'abs(f - y'", "^"),
        ("--target price --loss 'abs(f - y)/aera'", "`area`"),
        ("--target price --loss '-(f - y)^2'", "no minimum"),
        ("--target price --loss huber --set detla=2", "`delta`"),
        ("--target price --learning-rate -1", "above 0"),
        ("--target price --eta 0.3", "use `learning_rate`"),
        ("--target price --num-boost-round=9", "use `n_estimators`"),
        ("--target price --class-order a,b --loss ordinal", "numeric classes"),
        ("--target city --class-order Ulm,Köln", "`Bonn` is not in the given order"),
        ("--target price --max-depth deep", "whole number"),
        ("--target price --valid-fraction 20", "between 0 and 1"),
        ("--target price --n-estimators 9 --early-stopping-rounds 5", "validation_fraction"),
        ("--target price --weight city", "text"),
        ("--target price --valid houses.csv --metric auc", "classes"),
    ] {
        folder.refuses(&format!("train houses.csv {options} -o m.json"), cause);
    }
    assert!(!folder.path("m.json").exists());
    folder.refuses("train absent.csv --target price -o m.json", "absent.csv");
    folder.refuses("predict houses.csv houses.csv", "not a usable lossmith model");
}

#[test]
fn a_bad_row_is_named_by_its_line() {
    let folder = Folder::new();
    folder.table("bad.csv", "Claims by age\n\nx,z,y", 40, |row| {
        format!("{row},0,{}", if row == 30 { -1 } else { 1 })
    });
    folder.table("good.csv", "x,z,y", 40, |row| format!("{row},0,1"));
    for line in [
        "train bad.csv -o m.json",
        "train bad.csv -o m.json --valid-fraction 0.1 --split time",
        "train bad.csv -o m.json --valid-fraction 0.5 --split time",
        "train good.csv -o m.json --valid bad.csv",
        "cv bad.csv",
    ] {
        folder.refuses(&format!("{line} --target y --loss poisson"), "bad.csv, line 34: ");
    }
    for line in ["train bad.csv -o m.json", "cv bad.csv"] {
        folder.refuses(&format!("{line} --target x --weight y"), "bad.csv, line 34: its weight is -1");
    }
}

#[test]
fn a_name_stays_text_in_a_suggested_command() {
    let folder = Folder::new();
    folder.write("t.csv", "x,$(date)\n1,2\n");
    folder.refuses("train t.csv -o m.json", "--target '$(date)'");
}

#[test]
fn an_output_that_cannot_be_written_is_found_before_the_table_is_read() {
    let folder = Folder::new();
    for output in [
        "-o nowhere/m.json",
        "-o .",
        "-o new/",
        "-o houses.csv/m.json",
        "-o m.json --checkpoint nowhere/c.json",
    ] {
        folder.refuses(&format!("train absent.csv --target price {output}"), "cannot write");
    }
}

#[test]
fn inputs_and_earlier_results_are_not_lost() {
    let folder = Folder::new();
    folder.ok("train houses.csv --target price --n-estimators 2 -o m.json");
    folder.write("out.csv", "earlier");
    folder.write("bad.csv", "area,age,city\nlarge,1,Ulm\n");
    let files = || ["houses.csv", "m.json", "out.csv"].map(|name| folder.read(name));
    let before = files();
    folder.refuses("train houses.csv --target price -o ./houses.csv", "cannot write");
    folder.refuses("train houses.csv --target price -o new.json --checkpoint m.json", "no checkpoint");
    folder.refuses("predict m.json houses.csv -o houses.csv", "cannot write");
    folder.refuses("predict m.json bad.csv -o out.csv", "line 2");
    assert_eq!(files(), before);
}
