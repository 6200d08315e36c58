//! `check` reports by its exit status, as text and as JSON.

use crate::support::Folder;

#[test]
fn the_exit_status_tells_wrong_from_sound_and_from_bad_input() {
    let folder = Folder::new();
    assert!(folder.ok("check poisson --gradient 'mu - y' --hessian 'exp(f + 0.7)'").contains("surrogate"));
    assert!(folder.run("check '(f - y)^2/2' --gradient '-f + y'", 1).0.contains("its sign is reversed"));
    folder.refuses("check huber --gradient 'clip(f - y, -delto, delta)'", "did you mean `delta`?");
}

#[test]
fn json_has_a_verdict_a_diagnosis_and_a_counterexample() {
    let line = "check softmax --classes 4 --gradient 'predict - one_hot(y)' --hessian 'predict^2' --json";
    let report: serde_json::Value = serde_json::from_str(&Folder::new().run(line, 1).0).unwrap();
    assert_eq!(report["gradient"]["verdict"], "exact");
    assert!(report["gradient"]["counterexample"].is_null());
    assert_eq!(report["hessian"]["verdict"], "wrong");
    assert!(report["hessian"]["diagnosis"].is_string());
    assert_eq!(report["hessian"]["counterexample"]["f"], serde_json::json!([0.0, 0.0, 0.0, 0.0]));
    assert_eq!(report["hessian"]["counterexample"]["expected"], 0.1875);
}

#[test]
fn a_table_adds_its_own_rows() {
    let folder = Folder::new();
    folder.write("rows.csv", "x,price\n1,2\n2,-7\n");
    let line = "check poisson --gradient 'mu - y' --data rows.csv --target";
    folder.ok(&format!("{line} x"));
    folder.refuses(&format!("{line} price"), "y >= 0");
}
#[test]
fn exact_lets_no_surrogate_pass() {
    let (folder, line) = (Folder::new(), "check poisson --gradient 'mu - y' --hessian");
    folder.ok(&format!("{line} mu --exact"));
    assert!(folder.run(&format!("{line} '2*mu' --exact"), 1).0.contains("a surrogate does not pass"));
    assert!(folder.run(&format!("{line} '13.8*mu'"), 1).0.contains("would crawl"));
}
