//! What `derive` and `losses` print can be read back, and means what training uses.

use lossmith::Loss;
use lossmith::losses::{Shape, catalogue};
use lossmith::objective::{Cluster, Objective, Order, Rows};

use crate::support::Folder;

const SCORES: [f64; 6] = [0.3, -1.2, 0.8, 2.1, -0.4, 1.5];

/// Each row's value, gradient and Hessian on a small table.
fn evaluate(formula: &str) -> [Vec<f64>; 3] {
    let loss = Loss::new(formula).unwrap();
    let objective = Objective::new(&loss, Shape::default()).unwrap();
    let column = |name: &String| match name.as_str() {
        "event" => vec![1.0, 0.0, 1.0, 1.0, 1.0, 0.0].into(),
        _ => vec![0.0, 1.0, 0.0, 1.0, 0.0, 0.0].into(),
    };
    let labels = vec![vec![1.0, 0.0, 2.0, 1.0, 3.0, 2.0].into()];
    let rows = Rows { labels, columns: loss.columns().iter().map(column).collect(), weights: None };
    let mut table = objective.table(&rows, &Cluster::default()).unwrap();
    let found = table.evaluate(&SCORES, &objective.initial_constants(), Order::Hessian).unwrap();
    [&found.value, &found.gradient, &found.hessian].map(|values| values.to_vec())
}

#[test]
fn printed_derivatives_have_the_values_that_training_uses() {
    let folder = Folder::new();
    let fair = "softplus(f) - y*f + (mean(sigmoid(f), by=group) - mean(sigmoid(f)))^2";
    for loss in ["sqrt(1 + (f - y)^2)", "tweedie", "huber", "cox", "pairwise", "lambdarank", fair] {
        let (printed, [_, gradient, hessian]) = (folder.ok(&format!("derive '{loss}'")), evaluate(loss));
        for (name, expected) in [("gradient", gradient), ("hessian", hessian)] {
            let [found, ..] = evaluate(&format!("{printed}fixed({name})"));
            let agree = found.iter().zip(&expected).all(|(found, expected)| (found - expected).abs() < 1e-10);
            assert!(agree, "{name} of {loss}: {found:?} is not {expected:?}\n{printed}");
        }
    }
}

#[test]
fn every_catalogue_loss_is_listed_printed_and_derived() {
    let folder = Folder::new();
    let list = folder.ok("losses");
    for name in catalogue::names() {
        assert!(list.lines().any(|line| line.starts_with(name)));
        let printed = Loss::from_formula(&folder.ok(&format!("losses {name}"))).unwrap();
        assert_eq!(printed.formula().trim(), Loss::new(name).unwrap().formula().trim());
        assert!(folder.ok(&format!("derive {name}")).contains("hessian"), "{name}");
    }
}

#[test]
fn bench_finds_rows_in_the_domain_and_compares_derivatives() {
    let folder = Folder::new();
    assert!(folder.ok("bench cox --rows 64").contains("value, gradient and Hessian"));
    let report = folder.ok("bench squared --rows 64 --gradient f-y --hessian 2");
    assert!(report.trim_end().ends_with("5.0e-1"), "{report}");
    folder.refuses("bench squared --gradient z --hessian 1", "`z`");
}

#[test]
fn a_loss_compares_a_text_column_with_a_level() {
    let folder = Folder::new();
    let loss = r#"p = f + 90*(city == "Ulm"); predict = p; (p - y)^2"#;
    folder.ok(&format!("train houses.csv --target price --loss '{loss}' -o m.json"));
    folder.write("new.csv", "area,age,city\n100,5,Bonn\n100,5,Ulm\n");
    let prices = crate::support::numbers(&folder.ok("predict m.json new.csv"), "prediction");
    assert!((prices[0] - 200.0).abs() < 10.0 && (prices[1] - prices[0] - 90.0).abs() < 1e-9, "{prices:?}");
    assert!(folder.json("evaluate m.json houses.csv --json")["loss"].as_f64().unwrap() < 25.0);
}
