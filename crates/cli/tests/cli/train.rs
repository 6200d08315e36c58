use lossmith::Params;

use crate::support::{Folder, cells, mean_gap, numbers};

const TRAIN: &str = "train houses.csv --target price";

#[test]
fn a_typed_formula_trains_predicts_and_is_scored() {
    let folder = Folder::new();
    let (scores, messages) =
        folder.run(&format!("{TRAIN} --loss 'abs(f - y)' --valid-fraction 0.2 -o m.json"), 0);
    assert!(scores.lines().last().unwrap().starts_with("valid"), "{scores}");
    assert!(
        messages.contains("city   feature  text, 2 levels") && messages.contains("holding out 60 rows"),
        "{messages}"
    );
    assert!(!messages.contains('\x1b'), "there is no bar without a terminal");

    let predictions = numbers(&folder.ok("predict m.json houses.csv"), "prediction");
    let error = mean_gap(&predictions, &numbers(&folder.read("houses.csv"), "price"));
    let scores = folder.json("evaluate m.json houses.csv --json");
    assert!(error < 6.0, "{error}");
    assert!(
        ["loss", "mae"].iter().all(|name| (scores[name].as_f64().unwrap() - error).abs() < 1e-9),
        "{scores}"
    );
}

#[test]
fn the_demo_shows_that_robust_losses_bear_outliers() {
    let output = Folder::new().ok("demo");
    let error = |title| {
        let row = output.lines().find(|line| line.starts_with(title)).unwrap();
        row.split_whitespace().nth_back(1).unwrap().parse::<f64>().unwrap()
    };
    assert!(error("L1").max(error("typed")) < 0.6 * error("L2"), "{output}");
}

#[test]
fn every_parameter_is_an_option() {
    let folder = Folder::new();
    let help = folder.ok("train --help");
    assert!(Params::ALL.iter().all(|info| help.contains(&format!("--{}", info.name.replace('_', "-")))));
    folder
        .ok(&format!("{TRAIN} --n-estimators 3 --max_depth 2 --learning-rate .5 --base-score -4 -o m.json"));
    let expected = Params::default().n_estimators(3).max_depth(2).learning_rate(0.5).base_score(-4.0);
    let expected = expected.subsample(1.0).colsample_bytree(1.0).colsample_bylevel(1.0).colsample_bynode(1.0);
    assert_eq!(folder.model("m.json").history().params, expected.threshold_share(1.0).symmetric(false));
}

#[test]
fn the_model_file_is_the_same_from_standard_input_and_at_any_thread_count() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} --n-jobs 1 -o m.json"));
    let table = std::fs::File::open(folder.path("houses.csv")).unwrap();
    let piped = folder.command("train - --target price --n-jobs 3 -o -").stdin(table).output().unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), folder.read("m.json"));
}

#[test]
fn options_change_how_columns_are_read() {
    let folder = Folder::new();
    folder.write("valid.csv", "price,age,area\n100,1,50\n");
    folder.ok(&format!("{TRAIN} --kind age=text --drop city --valid valid.csv --n-estimators 1 -o m.json"));
    let model = folder.model("m.json");
    let features: Vec<_> =
        model.schema().features.iter().map(|info| (&*info.name, info.levels.len())).collect();
    assert_eq!(features, [("area", 0), ("age", 37)]);
}

#[test]
fn a_loss_file_takes_settings() {
    let folder = Folder::new();
    folder.write("mine.loss", &folder.ok("losses quantile"));
    folder.ok(&format!("{TRAIN} --loss mine.loss --set alpha=0.9 --max-depth 2 -o m.json"));
    let share = folder.json("evaluate m.json houses.csv --metric 'y<=f' --json")["y<=f"].as_f64().unwrap();
    assert!((0.82..0.97).contains(&share), "{share}");
}

#[test]
fn several_targets_keep_their_names() {
    let folder = Folder::new();
    folder.ok("train houses.csv --target price --target age -o m.json");
    let predictions = folder.ok("predict m.json houses.csv");
    assert!(predictions.starts_with("price,age\n"));
    assert!(mean_gap(&numbers(&predictions, "price"), &numbers(&folder.read("houses.csv"), "price")) < 6.0);
}

#[test]
fn early_stopping_keeps_the_best_round_of_the_last_metric() {
    let folder = Folder::new();
    let options =
        "--valid-fraction 0.3 --metric rmse --metric mae --early-stopping-rounds 5 --n-estimators 900";
    folder.ok(&format!("{TRAIN} {options} -o m.json"));
    let model = folder.model("m.json");
    let errors = &model.history().curves.iter().find(|curve| curve.metric == "mae").unwrap().values;
    assert_eq!(errors.len(), model.rounds() + 5);
    assert!(errors.iter().all(|&error| error >= errors[model.rounds() - 1]));
}

#[test]
fn an_earlier_model_is_extended_from_its_file_alone() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} --loss huber --n-estimators 4 -o first.json"));
    folder.ok("train houses.csv --init-model first.json --n-estimators 6 -o both.json");
    let (first, both) = (folder.model("first.json"), folder.model("both.json"));
    assert_eq!((both.rounds(), both.loss()), (10, first.loss()));
    assert_eq!(
        folder.ok("predict both.json houses.csv --rounds 4"),
        folder.ok("predict first.json houses.csv")
    );
}

#[test]
fn importance_puts_the_noise_last() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} -o m.json"));
    assert_eq!(cells(&folder.ok("importance m.json"), "feature"), ["area", "city", "age"]);
}

#[test]
fn libsvm_files_need_no_roles_and_may_differ_in_width() {
    let folder = Folder::new();
    folder.table("train.svm", "# ranks", 60, |row| {
        format!("{} qid:{} 2:{} {}:1", row % 3, row / 6, row % 3, 40_000_000 + row % 2)
    });
    folder.write("new.svm", "0 2:2\n0 1:5\n0 2:1 9:7\n");
    let (_, messages) = folder.run("train train.svm --loss lambdarank --valid-fraction 0.2 -o m.json", 0);
    assert!(messages.contains("holding out 12 rows (grouped)"), "{messages}");
    let scores = numbers(&folder.ok("predict m.json new.svm"), "prediction");
    assert!(scores[0] > scores[2] && scores[2] > scores[1], "{scores:?}");
    assert_eq!(folder.json("evaluate m.json train.svm --json")["ndcg@10"], 1.0);
}

#[test]
#[cfg(unix)]
fn a_large_table_gives_one_model_whether_or_not_its_numbers_can_leave_memory() {
    let folder = Folder::new();
    let header = (0..40).fold("y,w".to_owned(), |header, at| format!("{header},x{at}"));
    folder.table("large.csv", &header, 60_000, |row| {
        let cells = (0..40).map(|at| format!("{}.{}", row * (at + 3) % 1009, at % 3 * (row % 4)));
        format!("{},{},{}", row * 3 % 1009 + row * 4 % 1009, row % 50, cells.collect::<Vec<_>>().join(","))
    });
    // A temporary file with room, none at all, and one that runs out of room.
    let outcomes = ["true", "TMPDIR=absent", "ulimit -f 16000"].map(|setting| {
        let line = "train large.csv --target y --weight w --valid-fraction 0.1 --n-estimators 2 -o m.json";
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("{setting}; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_lossmith")]);
        let output = shell.current_dir(folder.path("")).env("TMPDIR", folder.path("")).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        (output.stdout, folder.read("m.json"))
    });
    assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]));
}
