//! Kinds of feature: missing, infinite, rare, categorical and sparse.

use lossmith_booster::{Column, Dataset, Features};
use ndarray::{Array1, Array2, ShapeBuilder, array};

use crate::support::*;

#[test]
fn missing_values_go_the_learned_way_and_infinities_keep_their_order() {
    for of_missing in [0.0, 5.0, 20.0] {
        let values = [f64::NEG_INFINITY, -1.0, 1.0, f64::INFINITY, f64::NAN];
        let labels = [-3.0, 0.0, 5.0, 9.0, of_missing];
        let x = Array2::from_shape_fn((500, 1), |(row, _)| values[row % 5]);
        let y = Array1::from_shape_fn(500, |row| labels[row % 5]);
        let model = lossmith_booster::Model::from_json(fit("squared", &x, &y).to_json()).unwrap();
        assert_close(&model.predict(&x).unwrap(), &y, 0.01, "prediction");
    }
}

#[test]
fn layout_and_precision_do_not_change_the_model() {
    let (x, y) = regression(700, 1);
    let single = x.mapv(|x| x as f32);
    let mut by_columns = Array2::<f64>::zeros((700, 4).f());
    by_columns.assign(&single.mapv(f64::from));
    let json = |features: Features| fit_with(rounds(5), "squared", &Dataset::new(features, &y)).to_json();
    assert_eq!(json((&single).into()), json((&by_columns).into()));
}

#[test]
fn neighbouring_timestamps_stay_apart() {
    let x = Array2::from_shape_fn((200, 1), |(row, _)| 1.7e15 + row as f64);
    let y = Array1::from_shape_fn(200, |row| f64::from(row >= 77));
    assert_close(&fit("squared", &x, &y).predict(&x).unwrap(), &y, 0.01, "prediction");
}

#[test]
fn a_flag_that_is_set_in_a_few_of_many_rows_is_found() {
    let rows = 300_000;
    let x = Array2::from_shape_fn((rows, 1), |(row, _)| f32::from(row % 37_501 == 17));
    let y = x.column(0).mapv(|flag| 100.0 * flag);
    let model =
        fit_with(rounds(4).reg_lambda(1.0).learning_rate(1.0).max_depth(1), "squared", &Dataset::new(&x, &y));
    assert_close(&model.predict(&array![[0.0], [1.0]]).unwrap(), &[0.0, 100.0], 2.0, "prediction");
}

#[test]
fn a_sparse_matrix_gives_the_model_of_its_dense_copy() {
    let mut random = Random(2);
    let x = Array2::from_shape_fn((3000, 60), |(_, column)| {
        if random.uniform() < 0.05 || column == 0 { random.normal() } else { 0.0 }
    });
    let y = x.rows().into_iter().map(|row| row.iter().take(12).sum::<f64>()).collect::<Array1<f64>>();
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in x.rows() {
        for (column, &value) in row.iter().enumerate().filter(|(_, value)| **value != 0.0) {
            indices.push(column);
            values.push(value);
        }
        starts.push(indices.len());
    }
    let sparse = Features::from_csr(60, &starts, &indices, &values).unwrap();
    for params in [rounds(10), rounds(10).max_bin(1000).min_child_samples(5)] {
        let model = fit_with(params.clone(), "squared", &Dataset::new(&sparse, &y));
        let dense = fit_with(params, "squared", &Dataset::new(&x, &y));
        assert_eq!(
            model.to_json().replace(r#","storage":{"sparse":{"has_missing":false}}"#, ""),
            dense.to_json()
        );
        assert_eq!(model.predict(&sparse).unwrap(), model.predict(&x).unwrap());
        assert_close(
            &[model.mean_loss(&Dataset::new(&x, &y)).unwrap()],
            &training_curve(&model)[9..],
            1e-12,
            "loss",
        );
    }
    assert!(Features::from_csr(3, &[0, 1], &[3], &[1.0]).is_err());
}

fn towns<'a>(names: impl IntoIterator<Item = Option<&'a str>>) -> Features<'static> {
    Features::named([("town", Column::from_text(names))])
}

#[test]
fn levels_match_by_name_and_an_unseen_one_is_missing() {
    let (names, labels) = ([Some("b"), Some("d"), Some("a"), Some("c"), None], [1.0, 7.0, 4.0, -2.0, 30.0]);
    let y = Array1::from_shape_fn(500, |row| labels[row % 5]);
    let model =
        fit_with(rounds(100), "squared", &Dataset::new(towns((0..500).map(|row| names[row % 5])), &y));
    let found =
        model.predict(towns([Some("c"), Some("new"), Some("a"), None, Some("d"), Some("b")])).unwrap();
    assert_close(&found, &[-2.0, 30.0, 4.0, 30.0, 7.0, 1.0], 0.01, "prediction");
}

#[test]
fn a_level_is_known_as_another_program_spells_it() {
    let (names, labels) = ([" Private", "30", "True", "a", "a ", "007"], [1.0, 7.0, 4.0, -2.0, 30.0, 9.0]);
    let y = Array1::from_shape_fn(700, |row| labels.get(row % 7).copied().unwrap_or(-9.0));
    let model = fit_with(
        rounds(100),
        "squared",
        &Dataset::new(towns((0..700).map(|row| names.get(row % 7).copied())), &y),
    );
    let others = towns(["Private", "30.0", "TRUE", "a", "a ", "7", "private"].map(Some));
    let found = model.predict(&others).unwrap();
    assert_close(&found, &[1.0, 7.0, 4.0, -2.0, 30.0, -9.0, -9.0], 0.01, "prediction");

    let (booster, data) = (rounds(1).build().unwrap(), Dataset::new(&others, &found));
    let continued = booster.training(&loss("squared"), &data).init_model(&model).run().unwrap();
    assert_close(&continued.predict(&others).unwrap(), &found, 1e-9, "continued");
}

/// The test error with a column of `levels` levels whose effects have this spread, and without that column.
fn errors_with_and_without_levels(levels: usize, spread: f64) -> [f64; 2] {
    let make = |seed| {
        let (x, y) = regression(6000, seed);
        let mut random = Random(seed + 100);
        let codes: Vec<usize> = (0..6000).map(|_| (random.uniform() * levels as f64) as usize).collect();
        let y = y + codes
            .iter()
            .map(|&code| spread * Random(code as u64 * 7919).normal())
            .collect::<Array1<f64>>();
        let mut columns: Vec<Column> = x.columns().into_iter().map(|column| column.to_vec().into()).collect();
        columns.push(Column::from_text(codes.iter().map(|code| Some(code.to_string()))));
        (columns, y)
    };
    let ((train, y), (test, y_test)) = (make(3), make(4));
    [5, 4].map(|width| {
        let model = fit_with(
            rounds(100),
            "squared",
            &Dataset::new(Features::from_columns(6000, train[..width].to_vec()), &y),
        );
        mean_absolute_error(
            &model.predict(Features::from_columns(6000, test[..width].to_vec())).unwrap(),
            &y_test,
        )
    })
}

#[test]
fn thousands_of_levels_help_where_they_matter_and_do_no_harm_where_they_do_not() {
    let [with, without] = errors_with_and_without_levels(2000, 0.0);
    assert!(with < 1.02 * without, "noise: {with}, against {without}");
    let [with, without] = errors_with_and_without_levels(1000, 1.0);
    assert!(with < 0.6 * without, "signal: {with}, against {without}");
}

#[test]
fn columns_match_by_name() {
    let (x, y) = regression(200, 5);
    let frame = |order: &[usize]| {
        Features::named(order.iter().map(|&at| (["age", "price", "size", "id"][at], x.column(at).into())))
    };
    let model = fit_with(rounds(10), "squared", &Dataset::new(frame(&[0, 1, 2]), &y));
    assert_eq!(model.predict(frame(&[3, 2, 0, 1])).unwrap(), model.predict(frame(&[0, 1, 2])).unwrap());
    assert_mentions(&model.predict(frame(&[0, 2])).unwrap_err().to_string(), &["`price`"]);
    let model = fit_with(rounds(1), "size*r^2", &Dataset::new(frame(&[0, 1, 2]), &y));
    assert!(model.schema().features.iter().map(|info| &info.name).eq(["age", "price"]));
}
