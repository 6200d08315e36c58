use crate::support::{Folder, numbers};

#[test]
fn a_diagnosis_names_the_estimand_and_draws_the_loss() {
    let folder = Folder::new();
    let line = "diagnose quantile houses.csv --target price --set alpha=0.8";
    assert!(folder.ok(&format!("{line} --plot loss.svg")).contains("the 80% quantile"));
    assert!(folder.read("loss.svg").contains("<svg"));

    let prices = numbers(&folder.read("houses.csv"), "price");
    let found = folder.json("diagnose poisson houses.csv --target price --json");
    let best = found["predictions"][0]["best_constant"].as_f64().unwrap();
    assert!((best - prices.iter().sum::<f64>() / 300.0).abs() < 1e-6, "{found}");
    folder.refuses("diagnose 'f - y' houses.csv --target price", "no minimum");
}

#[test]
fn a_stalled_fit_warns_and_keeps_its_model() {
    let folder = Folder::new();
    let line = "train houses.csv --target price --loss absolute --n-estimators 20 -o m.json";
    assert!(!folder.run(line, 0).1.contains("warning"));
    assert!(folder.run(&format!("{line} --step newton"), 0).1.contains("warning: the fit has stalled"));
    assert_eq!(folder.model("m.json").warnings().len(), 1);
}
