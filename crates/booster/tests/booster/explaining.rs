//! SHAP values, partial dependence, leaf indices and the dump.

use lossmith_booster::{Column, Dataset, Features, LearnerKind, Model, Step};
use ndarray::{Array1, Array2, Axis, array, s};

use crate::support::{assert_close, assert_mentions, fit_with, regression, rounds, table};

/// Numbers with gaps, a category and a constant, and labels 0, 1 and 2.
fn mixed(rows: usize, seed: u64) -> Dataset<'static> {
    let (x, y) =
        table(rows, seed, |signal, random| (signal + 1.0 + 0.3 * random.normal()).clamp(0.0, 2.0).round());
    let gaps = x.rows().into_iter().map(|row| if row[3] < 0.2 { f64::NAN } else { row[0] });
    let kind =
        Column::from_text(x.column(1).iter().map(|&x| (x > 0.1).then(|| format!("k{}", (x * 9.0) as u8))));
    let columns = [
        ("gaps", gaps.collect::<Vec<_>>().into()),
        ("kind", kind),
        ("plain", x.column(2).to_vec().into()),
        ("constant", vec![1.0; rows].into()),
    ];
    Dataset::new(Features::named(columns), y.to_vec())
}

#[track_caller]
fn assert_adds_up(model: &Model, features: &Features, what: &str) {
    for predictor in [model.predictor(), model.predictor().rounds(2), model.predictor().rounds(0)] {
        let totals = predictor.shap_values(features).unwrap().sum_axis(Axis(2));
        assert_close(&totals, &predictor.raw(features).unwrap(), 1e-12, what);
    }
}

#[test]
fn shap_values_add_up_to_the_raw_score() {
    let offset = |data: Dataset<'static>| {
        let values: Vec<f64> = (0..data.rows()).map(|row| (row % 5) as f64 / 10.0).collect();
        data.with_offset(values)
    };
    for has_offset in [false, true] {
        for loss in ["squared", "poisson", "softmax", "normal"] {
            let columns = usize::from(has_offset) * if loss == "softmax" { 3 } else { 1 };
            let [train, new] =
                [mixed(600, 1), mixed(301, 2)].map(|data| (0..columns).fold(data, |data, _| offset(data)));
            let linear = fit_with(rounds(3).learner(LearnerKind::Linear), loss, &train);
            let booster = rounds(4).max_depth(9).build().unwrap();
            let both = booster.training(linear.loss(), &train).init_model(&linear).run().unwrap();
            for model in [fit_with(rounds(8), loss, &train), linear, both] {
                assert_adds_up(&model, new.features(), loss);
            }
        }
    }
}

#[test]
fn an_unused_feature_gets_nothing_and_the_base_is_the_mean_score() {
    let data = mixed(700, 3);
    let model = fit_with(rounds(10), "absolute", &data);
    let values = model.shap_values(data.features()).unwrap();
    assert!(values.column(3).iter().all(|&value| value == 0.0));
    let mean = model.predict_raw(data.features()).unwrap().mean().unwrap();
    assert_close(values.column(4), &vec![mean; 700], 1e-12, "base");
}

#[test]
fn clamped_scores_add_up_and_keep_one_base_value() {
    // No training row has both features low, where their effects add up to less than the loss allows.
    let x = Array2::from_shape_fn((300, 2), |(row, column)| f64::from(row % 3 != column));
    let y: Array1<f64> = x.rows().into_iter().map(|row| if row.sum() == 2.0 { 50.0 } else { 0.0 }).collect();
    let model = fit_with(
        rounds(200).max_depth(1).learning_rate(0.5),
        "(log1p(f) - log1p(y))^2",
        &Dataset::new(&x, &y),
    );
    let new = array![[0.0, 0.0], [1.0, 1.0]];
    assert_eq!(model.predict_raw(&new).unwrap()[0], model.bounds(0).0);
    assert_adds_up(&model, &(&new).into(), "clamped");
    let values = model.shap_values(&new).unwrap();
    assert!(values[[0, 2]] == values[[1, 2]] && values[[0, 0]] < 0.0 && values[[0, 1]] < 0.0);
}

#[test]
fn shap_values_do_not_depend_on_threads_or_other_rows() {
    lossmith_base::threads::allow_more_threads_than_cores();
    let data = mixed(1500, 4);
    let model = fit_with(rounds(10), "softmax", &data);
    let all = model.predictor().n_jobs(1).shap_values(data.features()).unwrap();
    assert_eq!(model.predictor().n_jobs(3).shap_values(data.features()).unwrap(), all);
    let of_rows =
        |rows: &[usize]| model.predictor().shap_values(data.take(rows).unwrap().features()).unwrap();
    assert_eq!(of_rows(&[700]), all.slice(s![700..701, .., ..]));
    assert_eq!(of_rows(&[]).dim(), (0, 3, 5));
    assert_mentions(&model.shap_values(data.features()).unwrap_err().to_string(), &["3 outputs"]);
}

#[test]
fn partial_dependence_of_stumps_is_the_mean_over_the_training_rows() {
    let (mut x, y) = regression(500, 5);
    let model = fit_with(rounds(30).max_depth(1), "squared", &Dataset::new(&x, &y));
    let grid = [0.1, 0.5, 0.9, f64::NAN];
    let by_rows = grid.map(|value| {
        x.column_mut(1).fill(value);
        model.predict_raw(&x).unwrap().mean().unwrap()
    });
    assert_close(&model.partial_dependence(0, 1, &grid), &by_rows, 1e-12, "dependence");
}

#[test]
fn the_leaves_that_rows_reach_add_up_to_their_scores() {
    let data = mixed(400, 6);
    let model = fit_with(rounds(6), "softmax", &data);
    let mut scores = Array2::from_shape_fn((400, 3), |(_, output)| model.base_scores()[output]);
    for ((row, term), &leaf) in model.leaf_indices(data.features()).unwrap().indexed_iter() {
        scores[[row, term % 3]] += model.terms()[term].as_tree().unwrap().nodes()[leaf as usize].value;
    }
    assert_eq!(scores, model.predictor().raw(data.features()).unwrap());
    assert_eq!(model.predictor().rounds(0).leaf_indices(data.features()).unwrap().dim(), (400, 0));

    let linear = fit_with(rounds(1).learner(LearnerKind::Linear), "squared", &data);
    assert_mentions(&linear.leaf_indices(data.features()).unwrap_err().to_string(), &["linear"]);
}

#[test]
fn the_dump_has_one_line_for_each_node() {
    let features = Features::named([("two\nlines", Column::from_text([Some("a"), Some("a"), None, None]))]);
    let params = rounds(1).learning_rate(1.0).reg_lambda(0.0).min_child_weight(0.0).step(Step::Newton);
    let model = fit_with(params, "r^2/2", &Dataset::new(features, vec![1.0, 1.0, 3.0, 3.0]));
    let expected = r#"output "f" starts at 2.0
tree 0 (round 0, output "f")
  0: "two\nlines" in ["a"] yes=1 no=2 missing=2 gain=4.0 cover=4
    1: leaf=-1.0 cover=2
    2: leaf=1.0 cover=2
"#;
    assert_eq!(model.dump().to_string(), expected);
}
