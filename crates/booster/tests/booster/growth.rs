//! Symmetric trees, and splits among a random run of thresholds.

use lossmith_booster::{Dataset, Model, Step};
use ndarray::{Array1, Array2};

use crate::support::{Random, fit_with, regression, rounds, signal};

#[test]
fn a_level_of_a_symmetric_tree_has_the_split_that_gains_most_over_all_its_nodes() {
    let mut random = Random(1);
    let x = Array2::from_shape_simple_fn((2000, 11), || (6.0 * random.uniform()).floor());
    // Below the root's split, each half has a strong feature of its own, and both have a third.
    let y: Array1<f64> = x
        .rows()
        .into_iter()
        .map(|row| {
            let own = if row[0] < 3.0 { row[1] < 2.0 } else { row[2] < 4.0 };
            9.0 * f64::from(row[0] < 3.0)
                + 1.25 * f64::from(own)
                + f64::from(row[10] < 3.0)
                + 0.1 * random.normal()
        })
        .collect();
    let second_level = |symmetric: bool| {
        let params = rounds(1).max_depth(2).step(Step::Newton).symmetric(symmetric);
        let model = fit_with(params, "squared", &Dataset::new(&x, &y));
        let branches = model.terms()[0].as_tree().unwrap().branches().skip(1);
        branches
            .map(|branch| {
                (branch.feature, branch.child(2.0) == branch.left, branch.child(3.0) == branch.left)
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(second_level(false), [(1, false, false), (2, true, true)]);
    assert_eq!(second_level(true), [(10, true, false); 2]);
}

#[test]
fn random_thresholds_follow_a_smooth_function_better() {
    let ((x, y), (x_new, _)) = (regression(600, 2), regression(3000, 3));
    let [exact, random] = [1.0, 0.05]
        .map(|share| fit_with(rounds(100).threshold_share(share), "squared", &Dataset::new(&x, &y)));
    let error = |model: &Model| {
        let predictions = model.predict(&x_new).unwrap();
        x_new
            .rows()
            .into_iter()
            .zip(predictions)
            .map(|(row, found)| (found - signal(row)).powi(2))
            .sum::<f64>()
    };
    assert!(error(&random) < 0.9 * error(&exact), "{} against {}", error(&random), error(&exact));
}
