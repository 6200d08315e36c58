//! The estimators in linfa's own workflows.

use linfa::prelude::*;
use linfa_ndarray::{Array1, Array2, Axis, ShapeBuilder, s, stack};
use lossmith::linfa::{Classifier, Regressor};
use lossmith::{Booster, Loss, Params};

const ROWS: usize = 240;

fn booster() -> Booster {
    Params::default().n_estimators(40).learning_rate(0.3).max_depth(3).build().unwrap()
}

fn regressor(loss: &str) -> Regressor {
    Regressor::new(booster(), Loss::new(loss).unwrap())
}

fn classifier(loss: &str) -> Classifier {
    Classifier::new(booster(), Loss::new(loss).unwrap())
}

fn cell((row, column): (usize, usize)) -> f64 {
    (1 + row % (3 + 2 * column)) as f64
}

fn table() -> (Array2<f64>, Array1<f64>) {
    let x = Array2::from_shape_fn((ROWS, 2), cell);
    let y = 3.0 * &x.column(0) - x.column(1);
    (x, y)
}

#[test]
fn a_regressor_is_the_booster_with_the_weights_in_any_layout() {
    let (x, y) = table();
    let weights: Vec<f32> = (0..ROWS).map(|row| (row % 7) as f32).collect();
    let own = lossmith::ndarray::Array2::from_shape_fn((ROWS, 2), cell);
    let data = lossmith::Dataset::new(&own, y.to_vec()).with_weights(&weights);
    let expected =
        booster().fit(&Loss::new("huber").unwrap(), &data).unwrap().predict(&own).unwrap().to_vec();

    let by_column = Array2::from_shape_fn((ROWS, 2).f(), cell);
    let wide = Array2::from_shape_fn((ROWS, 4), |(row, column)| cell((row, column / 2)));
    for records in [x.view(), by_column.view(), wide.slice(s![.., ..;2])] {
        let dataset = DatasetBase::new(records, y.view()).with_weights(weights.clone().into());
        assert_eq!(regressor("huber").fit(&dataset).unwrap().predict(&dataset).to_vec(), expected);
    }
}

#[test]
fn linfa_cross_validates_several_losses() {
    let (x, y) = table();
    let mut dataset = Dataset::new(x.mapv(|x| x as f32), y.mapv(|y| y as f32));
    let models = [regressor("squared"), regressor("(f - y - 5)^2")];
    let errors =
        dataset.cross_validate_single(3, &models, |found, truth| found.mean_absolute_error(truth)).unwrap();
    assert!(errors[0] < 0.05 && (errors[1] - 5.0).abs() < 0.05, "{errors}");
}

#[test]
fn targets_of_two_dimensions_give_predictions_of_two() {
    let (x, y) = table();
    let both = Dataset::new(x.clone(), stack![Axis(1), y, -&y]);
    let found = regressor("multi_squared").fit(&both).unwrap().predict(&x);
    assert!((&found - both.targets()).iter().all(|error| error.abs() < 0.05));

    let flat = Dataset::new(x.clone(), y.clone());
    assert!(regressor("multi_quantile").fit(&flat).unwrap_err().to_string().contains("3 values a row"));
    let upright = Dataset::new(x.clone(), y.insert_axis(Axis(1)));
    assert_eq!(regressor("multi_quantile").fit(&upright).unwrap().predict(&x).dim(), (ROWS, 3));
}

#[test]
fn the_loss_reads_a_named_feature() {
    let (x, _) = table();
    let claims = 2.0 * &x.column(0) * x.column(1);
    let dataset = Dataset::new(x.clone(), claims.clone()).with_feature_names(vec!["age", "exposure"]);
    let fitted = regressor("mu = exposure*exp(f); predict = mu; mu - y*log(mu)").fit(&dataset).unwrap();
    assert_eq!(fitted.model().schema().features.len(), 1);
    assert!(fitted.predict(&x).max_error(&claims).unwrap() < 0.05);
}

#[test]
fn a_classifier_predicts_the_labels_that_it_was_given() {
    let (x, _) = table();
    let names = Dataset::new(x.clone(), x.column(0).mapv(|x| ["wren", "crow", "tit"][x as usize - 1]));
    let (train, test) = names.split_with_ratio(0.75);
    let fitted = classifier("softmax").fit(&train).unwrap();
    assert_eq!(fitted.predict(&test).confusion_matrix(&test).unwrap().accuracy(), 1.0);
    assert_eq!(fitted.classes(), ["crow", "tit", "wren"]);
    assert!(fitted.probabilities(&x).unwrap()[[0, 2]] > 0.9);

    let flags = Dataset::new(x.clone(), x.column(1).mapv(|x| x > 2.0));
    for loss in ["logistic", "hinge", "(sigmoid(f) - y)^2"] {
        assert_eq!(classifier(loss).fit(&flags).unwrap().predict(&x), flags.targets(), "{loss}");
    }
    let same = Dataset::new(x, Array1::from_elem(ROWS, 7_usize));
    let error: lossmith::Error = classifier("logistic").fit(&same).unwrap_err().into();
    assert!(matches!(error, lossmith::Error::OneClass { class } if class == "7"));
}

#[test]
#[should_panic(expected = "cannot predict")]
fn records_of_another_width_are_refused() {
    let (x, y) = table();
    regressor("squared").fit(&Dataset::new(x, y)).unwrap().predict(&Array2::<f64>::zeros((1, 5)));
}
