use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::Folder;

const TRAIN: &str = "train houses.csv --target price --loss absolute --subsample 0.8 --valid-fraction 0.2";

#[test]
fn ctrl_c_keeps_the_trees_and_resuming_gives_the_unbroken_model() {
    let folder = Folder::new();
    folder.write("m.json", "finished");
    let line = format!("{TRAIN} --n-estimators 100000000 --checkpoint c.json --checkpoint-every 7 -o m.json");
    let mut child = folder.command(&line).stderr(Stdio::null()).spawn().unwrap();
    while !folder.path("c.json").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    // Twice, as `timeout` sends it.
    Command::new("sh").args(["-c", &format!("kill -INT {0}; kill -INT {0}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(folder.read("m.json"), "finished");

    let rounds = folder.model("c.json").rounds() + 5;
    folder.ok(&format!("{TRAIN} --n-estimators {rounds} --resume c.json -o resumed.json"));
    folder.ok(&format!("{TRAIN} --n-estimators {rounds} -o unbroken.json"));
    assert!(folder.read("resumed.json") == folder.read("unbroken.json"));
    folder.refuses(&format!("{TRAIN} --max-depth 2 --resume c.json -o other.json"), "cannot resume");
}

#[test]
fn each_file_has_the_form_that_its_name_asks_for() {
    let folder = Folder::new();
    let line = format!("{TRAIN} --n-estimators 9");
    folder.ok(&format!("{line} --checkpoint c.lossmith --checkpoint-every 4 -o m.json"));
    folder.ok(&format!("{line} --resume c.lossmith -o m.lossmith"));
    let bytes = |name| std::fs::read(folder.path(name)).unwrap();
    assert!(bytes("c.lossmith") == folder.model("c.lossmith").to_bytes());
    assert!(bytes("m.lossmith") == folder.model("m.json").to_bytes());
    assert!(folder.ok(&format!("{line} -o -")) == folder.read("m.json"));

    folder.ok(&format!("{line} --init-model m.json -o a.json"));
    folder.ok(&format!("{line} --init-model m.lossmith -o b.json"));
    assert!(folder.model("b.json").rounds() == 18 && bytes("a.json") == bytes("b.json"));
}

#[test]
fn a_closed_pipe_is_no_error_and_loses_no_model() {
    let folder = Folder::new();
    for line in [
        &format!("{TRAIN} --n-estimators 100 -o m.json"),
        "predict m.json houses.csv",
        "evaluate m.json houses.csv",
        "losses",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status =
            folder.command(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert_eq!(status.code(), Some(0), "{line}");
    }
    assert_eq!(folder.model("m.json").rounds(), 100);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_the_model_is_rescued() {
    let folder = Folder::new();
    let (_, messages) = folder.run(&format!("{TRAIN} --n-estimators 100 -o /dev/full"), 2);
    let rescued = messages.split_once("the model is in ").unwrap().1.trim().trim_end_matches(" instead");
    assert_eq!(folder.model(rescued).rounds(), 100);
    folder.refuses(&format!("predict '{rescued}' houses.csv -o /dev/full"), "No space left");
}

#[test]
#[cfg(unix)]
fn a_write_that_stops_halfway_leaves_the_earlier_file_and_no_other() {
    let folder = Folder::new();
    folder.write("m.json", "finished");
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        &format!("ulimit -f 2; exec \"$0\" {TRAIN} --n-estimators 100 -o m.json"),
        env!("CARGO_BIN_EXE_lossmith"),
    ]);
    let output = limited.current_dir(folder.path("")).env("TMPDIR", folder.path("")).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write m.json: File too large"));
    assert_eq!(folder.read("m.json"), "finished");
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);
}
