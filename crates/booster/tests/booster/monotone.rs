//! Ordered categories, and monotone constraints that hold for the prediction or are refused.

use lossmith_booster::{
    Column, Dataset, Effect, Features, Learner, LearnerKind, LevelOrder, Linear, Model, Monotone, Params,
    Result, Roles, Rule, Slopes, Step, Term,
};
use ndarray::{Array1, Array2, Axis};

use crate::support::*;

/// Not in the alphabet's order. `m` never occurs in training.
const SIZES: [&str; 7] = ["xs", "s", "m", "l", "xl", "xxl", "3xl"];

fn sized(levels: &[Option<usize>], other: Vec<f64>, order: LevelOrder) -> Features<'static> {
    let sizes = Column::from_text(levels.iter().map(|level| level.map(|at| SIZES[at])));
    Features::named([("size", sizes), ("other", other.into())]).with_level_order("size", order).unwrap()
}

/// A table whose labels rise with the level but for a dip, the same with positions for levels, and its labels.
fn size_table(missing_effect: f64, order: LevelOrder) -> (Dataset<'static>, Array2<f64>, Array1<f64>) {
    let mut random = Random(5);
    let levels: Vec<_> = (0..700).map(|row| Some(row % 7).filter(|&level| level != 2)).collect();
    let position = |row: usize| levels[row].map_or(f64::NAN, |level| level as f64);
    let x =
        Array2::from_shape_fn((700, 2), |(row, at)| if at == 0 { position(row) } else { random.uniform() });
    let effect =
        |row: usize| levels[row].map_or(missing_effect, |level| [0.0, 1.0, 0.0, 3.0, 1.5, 4.0, 5.0][level]);
    let y: Array1<f64> =
        (0..700).map(|row| effect(row) * (1.0 + x[[row, 1]]) + 0.3 * random.normal()).collect();
    (Dataset::new(sized(&levels, x.column(1).to_vec(), order), y.to_vec()), x, y)
}

fn first_feature(direction: i8) -> Params {
    rounds(25).monotone_constraints(Monotone::ByName([("0".into(), direction)].into()))
}

fn by_size(direction: i8) -> Params {
    rounds(25).monotone_constraints(Monotone::ByPosition(vec![direction, 0]))
}

fn attempt(params: Params, text: &str, data: &Dataset, earlier: Option<&Model>) -> Result<Model> {
    let (booster, loss) = (params.build().unwrap(), loss(text));
    earlier
        .into_iter()
        .fold(booster.training(&loss, data), |training, model| training.init_model(model))
        .run()
}

#[track_caller]
fn assert_refused(result: Result<Model>, cause: &str) {
    assert_mentions(&result.map(|_| ()).unwrap_err().to_string(), &["monotone_constraints", cause]);
}

#[test]
fn ordered_levels_split_as_their_positions_do() {
    for (missing_effect, direction) in [(-1.0, 0), (9.0, 0), (-1.0, 1), (9.0, 1), (2.0, -1)] {
        let (data, x, y) = size_table(missing_effect, LevelOrder::ranked(SIZES));
        let model = fit_with(by_size(direction), "squared", &data);
        let numeric = fit_with(by_size(direction), "squared", &Dataset::new(&x, &y));
        let model = Model::from_json(model.to_json()).unwrap();
        assert_eq!(model.schema().features[0].levels, SIZES);
        assert_close(
            &model.predict(data.features()).unwrap(),
            &numeric.predict(&x).unwrap(),
            1e-6,
            "predictions",
        );
        let [shap, expected] =
            [model.predictor().shap_values(data.features()), numeric.predictor().shap_values(&(&x).into())];
        assert_close(&shap.unwrap(), &expected.unwrap(), 1e-6, "SHAP");
        for branch in model.terms().iter().filter_map(Term::as_tree).flat_map(|tree| tree.branches()) {
            let Rule::OneOf(levels) = &branch.rule else { continue };
            assert!(
                levels.iter().copied().eq(0..levels.len() as u32)
                    || levels.iter().copied().eq(7 - levels.len() as u32..7)
            );
        }
    }
}

#[test]
fn ordered_levels_can_be_monotone() {
    let every_level: Vec<_> = (0..70).map(|row| Some(row % 7)).collect();
    let swept =
        sized(&every_level, (0..70).map(|row| f64::from(row / 7) / 9.0).collect(), LevelOrder::ranked(SIZES));
    let worst_fall = |model: &Model, direction: f64| {
        let scores = model.predict(&swept).unwrap().into_shape_with_order((10, 7)).unwrap();
        scores.diff(1, Axis(1)).fold(0.0, |worst: f64, rise| worst.max(-direction * rise))
    };
    for missing_effect in [-1.0, 9.0] {
        let (data, ..) = size_table(missing_effect, LevelOrder::listed(SIZES));
        let free = fit_with(rounds(25), "squared", &data);
        assert!(!free.schema().features[0].ordered && worst_fall(&free, 1.0) > 1.0);
        assert_refused(attempt(by_size(1), "squared", &data, Some(&free)), "no order");
        for (text, step, learner) in [
            ("squared", Step::Newton, LearnerKind::Tree),
            ("absolute", Step::Auto, LearnerKind::Tree),
            ("cauchy", Step::Auto, LearnerKind::Tree),
            ("huber", Step::Auto, LearnerKind::Linear),
        ] {
            for direction in [1, -1] {
                let params = by_size(direction).step(step).learner(learner);
                let first = fit_with(params.clone(), text, &data);
                let model = attempt(params, text, &data, Some(&first)).unwrap();
                assert!(worst_fall(&model, direction.into()) <= 1e-12, "{text}");
                assert!(direction < 0 || worst_fall(&model, -1.0) > 0.5, "{text} did not learn");
            }
        }
    }
}

#[test]
fn an_order_must_place_every_level_once() {
    let table = || {
        Features::named([("size", Column::from_text([Some("s"), Some("m")])), ("n", vec![1.0, 2.0].into())])
    };
    let message = |name: &str, levels: &[&str]| {
        table().with_level_order(name, LevelOrder::ranked(levels.iter().copied())).unwrap_err().to_string()
    };
    assert_mentions(&message("size", &["s", "l"]), &["lacks the level `m`"]);
    assert_mentions(&message("size", &["s", "m", "s"]), &["`s` twice"]);
    assert_mentions(&message("n", &["1", "2"]), &["numbers"]);
    assert_mentions(&message("sise", &["s", "m"]), &["`size`?"]);
}

#[test]
fn an_earlier_model_must_keep_the_constraint_itself() {
    let (x, y) = regression(500, 1);
    let data = Dataset::new(&x, &y);
    let (free, rising) =
        (fit_with(rounds(40), "squared", &data), fit_with(first_feature(1), "squared", &data));
    let line = fit_with(rounds(40).learner(LearnerKind::Linear).learning_rate(1.5), "squared", &data);
    assert_refused(
        attempt(first_feature(1), "squared", &data, Some(&free)),
        "earlier model is not monotone in `f0`",
    );
    for earlier in [&rising, &line] {
        attempt(first_feature(1), "squared", &data, Some(earlier)).unwrap();
        assert_refused(attempt(first_feature(-1), "squared", &data, Some(earlier)), "earlier model");
    }

    let (data, ..) = size_table(0.0, LevelOrder::ranked(SIZES));
    assert_refused(
        attempt(by_size(1), "squared", &data, Some(&fit_with(by_size(0), "squared", &data))),
        "`size`",
    );
}

#[test]
fn a_link_must_carry_the_constraint_to_every_prediction() {
    let (x, y) = table(300, 2, |signal, random| (0.5 * signal + 0.2 * random.normal()).exp());
    let (amounts, classes) =
        (Dataset::new(&x, &y), Dataset::new(&x, y.mapv(|y| y.floor().min(2.0)).to_vec()));
    let swept = Array2::from_shape_fn((50, 4), |(row, at)| if at == 0 { row as f64 / 49.0 } else { 0.5 });
    for (text, sign) in [
        ("normal", 1.0),
        ("multi_quantile", 1.0),
        ("poisson", 1.0),
        ("predict = exp(f)/(1 + exp(f)); (predict - y/9)^2", 1.0),
        ("predict = (sqrt(f^2 + 4) + f)/2; (predict - y)^2", 1.0),
        ("predict = f[0] + exp(f[1]); (predict - y)^2", 1.0),
        ("predict = 1/f; y*f - log(f)", -1.0),
    ] {
        let predictions =
            fit_with(first_feature(1), text, &amounts).predictor().predict(&(&swept).into()).unwrap();
        assert!(predictions.diff(1, Axis(0)).iter().all(|rise| sign * rise >= -1e-12), "{text}");
    }
    attempt(first_feature(1), "ordinal", &classes, None).unwrap();

    assert_refused(attempt(first_feature(1), "softmax", &classes, None), "`ordinal`");
    for text in
        ["predict = f[0] - f[1]; (predict - y)^2", "predict = exp(f[0])*sigmoid(-f[1]); (predict - y)^2"]
    {
        assert_refused(attempt(first_feature(-1), text, &amounts, None), "falls as one of them rises");
    }
    assert_refused(attempt(first_feature(1), "predict = sin(f); (f - y)^2", &amounts, None), "rise and fall");
}

#[test]
fn a_feature_that_prediction_also_reads_must_move_it_the_same_way() {
    let (x, y) = table(300, 3, |signal, random| random.poisson(signal.exp()));
    let table = || {
        Features::named([
            ("years", x.column(0).into()),
            ("price", (&x.column(1) - 0.02).to_vec().into()),
            ("c", x.column(2).into()),
        ])
    };
    let years = |direction| {
        rounds(3)
            .also_features(vec!["years".into()])
            .monotone_constraints(Monotone::ByName([("years".into(), direction)].into()))
    };
    let (data, text) = (Dataset::new(table(), &y), "predict = years*exp(f); predict - y*f");
    let offset =
        data.clone().with_roles(&Roles { offsets: vec!["log(years)".into()], ..Roles::default() }).unwrap();
    for (text, data, cause) in [(text, &data, "rise and fall"), ("poisson", &offset, "offset")] {
        attempt(years(1), text, data, None).unwrap();
        assert_refused(attempt(years(-1), text, data, None), cause);
    }
    // A few prices are negative.
    assert_refused(attempt(years(1), "predict = f[0] + f[1]*price; (predict - y)^2", &data, None), "falls");
    attempt(years(1), "predict = f[0] + f[1]*c; (predict - y)^2", &data, None).unwrap();
}

#[test]
fn a_learner_that_breaks_the_constraint_is_refused() {
    struct Rising;
    impl Learner for Rising {
        fn fit(&self, _: &Slopes) -> Result<Term> {
            Ok(Term::Linear(Linear {
                intercept: 0.0,
                effects: vec![Effect::Line { slope: 1.0, centre: 0.5 }],
            }))
        }
    }
    let (x, y) = regression(200, 4);
    let (data, loss) = (Dataset::new(&x, &y), loss("squared"));
    let run =
        |direction| first_feature(direction).build().unwrap().training(&loss, &data).learner(&Rising).run();
    run(1).unwrap();
    assert_refused(run(-1), "the learner's terms");
}
