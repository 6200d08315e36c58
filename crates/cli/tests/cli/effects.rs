//! `effects` and `coefficients`.

use crate::support::{Folder, cells, mean_gap, numbers};

#[test]
fn a_linear_model_has_the_coefficients_that_made_its_labels() {
    let folder = Folder::new();
    folder.ok("train houses.csv --target price --learner linear -o m.json");
    let csv = folder.ok("coefficients m.json houses.csv --covariance dispersion");
    assert_eq!(cells(&csv, "name"), ["(intercept)", "area", "age", "city=Ulm"]);
    let (values, errors) = (numbers(&csv, "coefficient"), numbers(&csv, "standard_error"));
    for (at, truth) in [0.0, 2.0, 0.0, 90.0].into_iter().enumerate() {
        assert!((values[at] - truth).abs() < 3.0 * errors[at], "{csv}");
    }
    // The difference of two means of 150 rows, whose noise is 5.
    assert!((errors[3] / (5.0 * (2.0f64 / 150.0).sqrt()) - 1.0).abs() < 0.1, "{csv}");
    assert_eq!(numbers(&folder.ok("coefficients m.json"), "coefficient"), values);

    folder.refuses("coefficients m.json houses.csv --covariance robust", "`sandwich`, `hessian` or");
    folder.ok("train houses.csv --target price --n-estimators 2 -o trees.json");
    folder.refuses("coefficients trees.json", "the model has trees");
}

#[test]
fn the_banded_tables_give_the_saved_models_predictions() {
    let folder = Folder::new();
    folder.ok(
        "train houses.csv --target price --drop age --loss gamma --max-depth 1 --n-estimators 200 -o m.json",
    );
    let (csv, note) = folder.run("effects m.json houses.csv --max-rows 5 --save banded.json", 0);
    assert!(note.contains("at a cost of"), "{note}");
    // Only the labels have quoted commas, and they are not needed.
    let csv: String = csv
        .split('"')
        .enumerate()
        .map(|(at, part)| part.split(if at % 2 == 1 { ',' } else { '"' }).next().unwrap())
        .collect();
    let (features, bands, ends) = (cells(&csv, "feature"), cells(&csv, "band"), cells(&csv, "up_to"));
    assert_eq!(
        features,
        ["", "area", "area", "area", "area", "area", "city", "city", "city"][..features.len()]
    );

    let (relativities, houses) = (numbers(&csv, "relativity"), folder.read("houses.csv"));
    let price = |(area, city): (f64, &str)| {
        let by_area = (1..).find(|&row| ends[row].parse().map_or(true, |end: f64| area <= end)).unwrap();
        relativities[0]
            * relativities[by_area]
            * relativities[bands.iter().position(|&band| band == city).unwrap()]
    };
    let prices: Vec<f64> =
        numbers(&houses, "area").into_iter().zip(cells(&houses, "city")).map(price).collect();
    assert!(mean_gap(&prices, &numbers(&folder.ok("predict banded.json houses.csv"), "prediction")) < 1e-9);

    assert!(folder.ok("effects m.json").lines().count() > 20);
    folder.refuses("effects m.json --max-rows 5", "<DATA>");
    folder.refuses("effects m.json houses.csv --save m.json", "also uses that file");
    folder.refuses("effects m.json houses.csv --max-cost -1", "must be 0 or more");
}
