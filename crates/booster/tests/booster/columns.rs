//! Which columns are features, and how a later table's are matched to them.

use lossmith_booster::{
    Column, Dataset, FeatureKind, Features, LearnerKind, Metric, Model, Monotone, Params, Roles,
};
use ndarray::{Array1, Array2};

use crate::support::*;

fn named<'a>(x: &'a Array2<f64>, names: &[&str]) -> Features<'a> {
    Features::named(names.iter().zip(x.columns()).map(|(&name, column)| (name, column.into())))
}

fn names(model: &Model) -> Vec<&str> {
    model.schema().features.iter().map(|info| info.name.as_str()).collect()
}

fn failure(params: Params, text: &str, data: &Dataset) -> String {
    params.build().unwrap().fit(&loss(text), data).unwrap_err().to_string()
}

#[test]
fn a_name_matches_in_another_case_if_only_one_does() {
    let (x, y) = regression(200, 0);
    let model = fit_with(rounds(5), "squared", &Dataset::new(named(&x, &["a", "b", "x", "X"]), &y));
    let predict = |names| model.predict(named(&x, names));
    assert_eq!(predict(&[" A", "B ", "x", "X"]).unwrap(), predict(&["a", "b", "x", "X"]).unwrap());
    assert_mentions(&predict(&["a", "b", "x", "other"]).unwrap_err().to_string(), &["no column `X`"]);

    let roles = Roles { targets: vec!["price".into()], weight: Some("w".into()), ..Roles::default() };
    let data = Dataset::from_table(named(&x, &["a", "Scale ", "W", "PRICE"]), &roles).unwrap();
    assert_eq!(names(&fit_with(rounds(2), "scale*r^2", &data)), ["a"]);
}

#[test]
fn numbered_columns_are_followed_or_refused() {
    let (x, y) = regression(200, 1);
    let pick = |order: [usize; 4], headers: [usize; 4]| {
        Features::from_columns(200, order.map(|at| x.column(at).into()).to_vec())
            .with_headers(headers.map(|header| header.to_string()).to_vec())
    };
    let model = fit_with(rounds(5), "squared", &Dataset::new(pick([0, 1, 2, 3], [1, 2, 3, 4]), &y));
    let (model, expected) = (Model::from_json(model.to_json()).unwrap(), model.predict(&x).unwrap());
    assert_eq!(model.predict(pick([2, 0, 3, 1], [3, 1, 4, 2])).unwrap(), expected);
    assert_eq!(model.predict(pick([0, 1, 2, 3], [0, 1, 2, 3])).unwrap(), expected);
    assert_mentions(
        &model.predict(pick([0, 1, 2, 3], [3, 2, 1, 0])).unwrap_err().to_string(),
        &["out of order"],
    );

    let of_array = fit_with(rounds(5), "squared", &Dataset::new(&x, &y));
    assert_eq!(of_array.predict(pick([0, 1, 2, 3], [0, 1, 2, 3])).unwrap(), expected);
    assert!(of_array.predict(pick([1, 0, 2, 3], [1, 0, 2, 3])).is_err());
    assert!(of_array.predict(named(&x, &["f1", "f0", "f2", "f3"])).is_err());
}

#[test]
fn dates_match_their_iso_text_but_no_other_count() {
    let table = |column: Column<'static>, kind| Features::named([("day", column)]).with_kinds(vec![kind]);
    // From 2024-01-01, hour by hour.
    let seconds: Vec<f64> = (0..48).map(|hour| 1_704_067_200.0 + 3600.0 * f64::from(hour)).collect();
    let dates = |values: &[f64]| table(values.to_vec().into(), FeatureKind::Time);
    let labels: Vec<f64> = (0..48).map(f64::from).collect();
    let model =
        fit_with(rounds(50).learning_rate(1.0), "squared", &Dataset::new(dates(&seconds), labels.clone()));
    let texts =
        [Some("2024-01-02"), Some("2024-01-01 05:00:00"), Some("2024-01-01T09:00+02:00"), Some(""), None];
    let found = model.predict(table(Column::from_text(texts), FeatureKind::Category)).unwrap();
    assert_eq!(
        found,
        model.predict(dates(&[seconds[24], seconds[5], seconds[7], f64::NAN, f64::NAN])).unwrap()
    );
    assert_close(found.iter().take(3), &[24.0, 5.0, 7.0], 0.4, "hours");

    let message = |features: Features| model.predict(features).unwrap_err().to_string();
    assert_mentions(&message(table(vec![19723.0].into(), FeatureKind::Number)), &["numbers", "dates"]);
    assert_mentions(&message(Features::named([("day", vec![1.7e12].into())])), &["too large for seconds"]);
    assert_mentions(
        &message(table(Column::from_text([Some("1/2/2024")]), FeatureKind::Category)),
        &["1/2/2024"],
    );
    assert_eq!(model.predict(Features::named([("day", vec![seconds[24]].into())])).unwrap()[0], found[0]);

    let nanoseconds: Vec<f64> = seconds.iter().map(|second| second * 1e9).collect();
    let model =
        fit_with(rounds(2), "squared", &Dataset::new(table(nanoseconds.into(), FeatureKind::Number), labels));
    assert_mentions(&model.predict(dates(&seconds)).unwrap_err().to_string(), &["holds dates"]);
}

#[test]
fn listed_numbers_are_categories_in_any_width() {
    let codes: Vec<f64> = (0..600).map(|row| f64::from(row % 12) / 10.0).collect();
    let singles: Vec<f32> = codes.iter().map(|&code| code as f32).collect();
    let y: Array1<f64> = (0..600).map(|row| f64::from(row % 2)).collect();
    let widened = Column::from_text(singles.iter().map(|&code| Some(f64::from(code).to_string())));
    let columns: [Column; 4] = [
        codes.clone().into(),
        singles.clone().into(),
        widened,
        Column::from_text(codes.iter().map(|code| Some(code.to_string()))),
    ];
    let table = |column: &Column<'static>| Features::named([("code", column.clone())]);
    let params = rounds(1).max_depth(1).learning_rate(1.0).categorical_features(vec![0.into()]);
    for trained in &columns {
        let model = fit_with(params.clone(), "squared", &Dataset::new(table(trained), &y));
        for given in &columns {
            // No threshold parts odd codes from even ones.
            assert_close(&model.predict(table(given)).unwrap(), &y, 0.01, "one split");
            assert_eq!(model.unseen_levels(&table(given)).unwrap(), []);
        }
    }
    let data = Dataset::new(table(&columns[0]), &y);
    assert_mentions(
        &failure(rounds(1).categorical_features(vec!["cod".into()]), "squared", &data),
        &["`code`?"],
    );
    let (earlier, booster) = (fit_with(rounds(1), "squared", &data), params.build().unwrap());
    let error = booster.training(&loss("squared"), &data).init_model(&earlier).run().unwrap_err();
    assert_mentions(&error.to_string(), &["has `code` as a number"]);
}

#[test]
fn many_unseen_levels_are_told_of() {
    let towns = |name: fn(usize) -> Option<&'static str>, rows| {
        Features::named([("town", Column::from_text((0..rows).map(name)))])
    };
    let trained = towns(|row| Some(["16777216", "New York", "1.1"][row % 3]), 30);
    let model = fit_with(rounds(1), "squared", &Dataset::new(trained, vec![1.0; 30]));
    let shares = |name, rows| -> Vec<f64> {
        model.unseen_levels(&towns(name, rows)).unwrap().iter().map(|unseen| unseen.share).collect()
    };
    // Codes that only look like the same number are other levels.
    assert_eq!(shares(|row| [Some("16777217"), Some("1.10"), Some("1.1"), None][row % 4], 400), [0.5]);
    assert_eq!(shares(|row| Some(if row % 20 == 0 { "Rome" } else { "1.1" }), 400), [0.0; 0]);
    assert_eq!(shares(|_| Some("Rome"), 3), [0.0; 0]);
    assert_close(
        &shares(|row| Some(if row < 70_000 { "1.1" } else { "Rome" }), 100_000),
        &[0.3],
        0.01,
        "sampled",
    );
    let message = model.unseen_levels(&towns(|_| Some("new_york"), 10)).unwrap()[0].to_string();
    assert_mentions(&message, &["`town`, 100%", "`new_york` (it saw `New York`)"]);
}

#[test]
fn a_column_of_the_loss_can_be_a_feature_too() {
    let (x, y) = regression(400, 2);
    let also = |name: &str| rounds(10).also_features(vec![name.into()]);
    let data = Dataset::new(named(&x, &["a", "amount", "c", "d"]), &y);
    let copied = Dataset::new(named(&x, &["a", "copy", "c", "d"]), &y).with_column("amount", x.column(1));
    let expected = fit_with(rounds(10), "(1 + amount)*r^2", &copied).predict(&x).unwrap();
    let model = fit_with(also("amount"), "(1 + amount)*r^2", &data);
    assert_eq!(
        (names(&model), &model.predict(data.features()).unwrap()),
        (vec!["a", "amount", "c", "d"], &expected)
    );

    // Cross-validation and roles set the column aside. It comes back to its place.
    let scores = |params: Params, data| {
        let params = params.monotone_constraints(Monotone::ByPosition(vec![0, 1, 0, 0]));
        let (booster, losses) = (params.build().unwrap(), [loss("(1 + amount)*r^2")]);
        booster.cross_validation(&losses, data).metric(Metric::Rmse).run().unwrap()[0].scores[0].folds()
    };
    assert_eq!(scores(also("amount"), &data), scores(rounds(10), &copied));
    let roles = Roles { targets: vec!["a".into()], weight: Some("amount".into()), ..Roles::default() };
    let weighted = Dataset::from_table(named(&x, &["a", "amount", "c", "d"]), &roles).unwrap();
    assert_eq!(names(&fit_with(also("amount"), "squared", &weighted)), ["amount", "c", "d"]);
    assert_mentions(&failure(also("a"), "squared", &weighted), &["`a` is the target"]);
    assert_mentions(&failure(also("amont"), "squared", &data), &["also_features", "`amount`?"]);

    let apart = Features::from(x.slice(ndarray::s![.., ..3])).with_column("amount", x.column(3));
    let model = fit_with(also("amount"), "(1 + amount)*r^2", &Dataset::new(&apart, &y));
    assert_eq!(names(&model), ["f0", "f1", "f2", "amount"]);
    assert_eq!(model.predict(&apart).unwrap(), model.predict(&x).unwrap());
}

#[test]
fn further_rounds_learn_from_new_columns() {
    let (x, y) = regression(2000, 3);
    let all = Dataset::new(named(&x, &["a", "b", "c", "scale"]), &y);
    let few = Dataset::new(Features::named([("c", x.column(2).into()), ("scale", x.column(3).into())]), &y);
    for learner in [LearnerKind::Tree, LearnerKind::Linear] {
        let first = fit_with(rounds(3).learner(learner), "(1 + scale)*r^2", &few);
        let model =
            rounds(60).build().unwrap().training(&loss("squared"), &all).init_model(&first).run().unwrap();
        let model = Model::from_json(model.to_json()).unwrap();
        assert_eq!(names(&model), ["c", "a", "b"]);
        let by_position = rounds(1).categorical_features(vec![1.into()]).build().unwrap();
        let error = by_position.training(&loss("squared"), &all).init_model(&first).run().unwrap_err();
        assert_mentions(&error.to_string(), &["categorical_features", "Give names"]);
        assert!(mean_absolute_error(&model.predict(all.features()).unwrap(), &y) < 0.25);
        let [before, same] =
            [&first, &model].map(|model| model.predictor().rounds(3).raw(all.features()).unwrap());
        assert_eq!(before, same);
        let shap = model.predictor().shap_values(all.features()).unwrap().sum_axis(ndarray::Axis(2));
        assert_close(&shap, &model.predict(all.features()).unwrap(), 1e-9, "SHAP");
    }
}

#[test]
fn an_unknown_parameter_is_refused_except_in_a_model_file() {
    let read = serde_json::from_str::<Params>;
    assert_eq!(read(r#"{"max_depth": 3, "reg_lambda": null}"#).unwrap(), Params::default().max_depth(3));
    assert_mentions(&read(r#"{"max_dept": 3}"#).unwrap_err().to_string(), &["`max_dept`", "`max_depth`?"]);
    let (x, y) = regression(20, 4);
    let json = fit_with(rounds(1), "squared", &Dataset::new(&x, &y)).to_json();
    let later = json.replace(r#""max_depth""#, r#""from_a_later_release":1,"max_depth""#);
    assert_ne!(later, json);
    assert_eq!(Model::from_json(later).unwrap().history(), Model::from_json(json).unwrap().history());
}

#[test]
fn a_prediction_that_reads_a_group_is_not_made_row_by_row() {
    let (x, y) = regression(60, 1);
    let races: Vec<f64> = (0..60).map(|row| f64::from(row % 6)).collect();
    let data = Dataset::new(&x, &y).with_column("race", races);
    let model = fit_with(rounds(3), "predict = f - mean(f, by=race); (f - y)^2", &data);
    let (raw, found) = (model.predict_raw(&x).unwrap(), model.predict(data.features().view()).unwrap());
    assert!((found[0] - (raw[0] - raw.iter().step_by(6).sum::<f64>() / 10.0)).abs() < 1e-12);
    let (mut predictor, row) = (model.row_predictor(), x.row(0).to_vec());
    assert_eq!(predictor.raw(&row, &[]).unwrap(), [raw[0]]);
    let refusal = predictor.predict_with(&row, &[], &[0.0]).unwrap_err().to_string();
    assert!(refusal.contains("one row at a time"), "{refusal}");
}
