//! The parameters that shape trees, and the learners.

use lossmith_booster::{
    Dataset, FeatureRef, Importance, LearnerKind, Model, Monotone, Params, SplitRows, Step, Term, Tree,
};
use ndarray::{Array1, Array2, array};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

fn trees(model: &Model) -> impl Iterator<Item = &Tree> {
    model.terms().iter().filter_map(Term::as_tree)
}

/// The largest move against `direction` as `feature` sweeps its range in each of the first rows.
fn worst_violation(model: &Model, x: &Array2<f64>, feature: usize, direction: f64) -> f64 {
    let swept = Array2::from_shape_fn((30 * 100, 4), |(row, at)| {
        if at == feature { (row % 100) as f64 / 99.0 } else { x[[row / 100, at]] }
    });
    let scores = model.predict_raw(&swept).unwrap();
    (1..scores.len())
        .filter(|row| row % 100 > 0)
        .map(|row| direction * (scores[row - 1] - scores[row]))
        .fold(0.0, f64::max)
}

#[test]
fn a_newton_leaf_is_minus_g_over_h_plus_lambda_with_a_soft_threshold() {
    let (x, y) = (array![[0.0], [0.0], [1.0], [1.0], [1.0]], array![1.0, 3.0, -4.0, -5.0, -9.0]);
    let params =
        rounds(1).step(Step::Newton).base_score(0.0).learning_rate(0.5).reg_lambda(2.0).reg_alpha(1.0);
    let model = fit_with(params.clone(), "r^2/2", &Dataset::new(&x, &y));
    assert_close(
        &model.predict(&array![[0.0], [1.0]]).unwrap(),
        &[0.5 * 3.0 / 4.0, -0.5 * 17.0 / 5.0],
        1e-6,
        "leaves",
    );
    let gain = 9.0 / 4.0 + 289.0 / 5.0 - 169.0 / 7.0;
    assert_close(&model.importance(Importance::Gain), &[gain], 1e-5, "gain");
    assert_eq!(
        (model.importance(Importance::Count), model.importance(Importance::Cover)),
        (vec![1.0], vec![5.0])
    );
    for (params, splits) in [
        (params.clone().min_split_loss(gain - 0.01), 1.0),
        (params.clone().min_split_loss(gain + 0.01), 0.0),
        (params.clone().min_child_weight(2.0), 1.0),
        (params.min_child_weight(2.01), 0.0),
    ] {
        assert_eq!(fit_with(params, "r^2/2", &Dataset::new(&x, &y)).importance(Importance::Count), [splits]);
    }
}

#[test]
fn a_monotone_quantile_keeps_its_order_and_its_coverage() {
    let (x, y) = regression(3000, 1);
    let params = rounds(150).monotone_constraints(Monotone::ByPosition(vec![1, 0, 0, -1]));
    let model = fit_with(params, "max(0.9*(y - f), 0.1*(f - y))", &Dataset::new(&x, &y));
    assert_eq!([worst_violation(&model, &x, 0, 1.0), worst_violation(&model, &x, 3, -1.0)], [0.0; 2]);
    let below = (model.predict(&x).unwrap() - &y).mapv(|gap| f64::from(gap >= 0.0)).mean().unwrap();
    assert!((0.87..0.92).contains(&below), "{below}");
    assert!(worst_violation(&fit("max(0.9*(y - f), 0.1*(f - y))", &x, &y), &x, 0, 1.0) > 0.01);
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn monotone_constraints_hold_for_any_loss_and_settings(
        seed in 0..1000u64,
        directions in prop::collection::vec(-1..=1i8, 4),
        text in prop::sample::select(vec!["squared", "absolute", "cauchy", "adaptive_huber", "exp(f) - exp(y)*f"]),
        leaves in prop::sample::select(vec![0, 9]),
        subsample in prop::sample::select(vec![1.0, 0.6]),
        step in prop::sample::select(vec![Step::Auto, Step::Auto, Step::Gradient]),
    ) {
        let (mut x, y) = regression(400, seed);
        x.iter_mut().step_by(13).for_each(|value| *value = f64::NAN);
        let params = rounds(15).max_leaves(leaves).subsample(subsample).step(step).monotone_constraints(Monotone::ByPosition(directions.clone()));
        let model = fit_with(params, text, &Dataset::new(&x, &y));
        for (feature, &direction) in directions.iter().enumerate() {
            prop_assert!(worst_violation(&model, &x, feature, direction.into()) <= 1e-14);
        }
    }
}

#[test]
fn a_path_uses_the_features_of_one_list() {
    let (x, y) = regression(1000, 2);
    let lists = vec![
        vec![FeatureRef::Index(0), FeatureRef::Name("f2".into())],
        vec![FeatureRef::Index(2), FeatureRef::Index(3)],
    ];
    let model = fit_with(rounds(30).interaction_constraints(lists), "absolute", &Dataset::new(&x, &y));
    let mut seen = std::collections::BTreeSet::new();
    for tree in trees(&model) {
        let mut paths = vec![0u8; tree.nodes().len()];
        for (at, branch) in
            tree.nodes().iter().enumerate().filter_map(|(at, node)| Some((at, node.branch.as_ref()?)))
        {
            let path = paths[at] | 1 << branch.feature;
            paths[branch.left..][..2].fill(path);
            seen.insert(path);
        }
    }
    assert!(seen.contains(&0b101) && seen.contains(&0b10));
    assert!(seen.iter().all(|path| [0b101u8, 0b1100, 0b10].iter().any(|list| path & !list == 0)), "{seen:?}");
}

#[test]
fn leaves_obey_their_limits() {
    let (x, y) = regression(15_000, 3);
    let data = Dataset::new(&x, &y);
    let leaves = |model: &Model| {
        trees(model).flat_map(|tree| tree.leaves().map(|at| tree.nodes()[at].clone())).collect::<Vec<_>>()
    };
    for split_rows in [SplitRows::Auto, SplitRows::All] {
        let model = fit_with(
            rounds(5).min_child_samples(300).max_depth(12).split_rows(split_rows),
            "absolute",
            &data,
        );
        let smallest = leaves(&model).iter().map(|leaf| leaf.cover).fold(f64::INFINITY, f64::min);
        assert!((300.0..600.0).contains(&smallest), "{smallest}");
    }
    assert!(
        trees(&fit_with(rounds(5).max_leaves(100).max_depth(0), "squared", &data))
            .all(|tree| tree.leaves().count() == 100)
    );
    assert!(
        trees(&fit_with(rounds(5).max_leaves(100).max_depth(3), "squared", &data))
            .all(|tree| tree.leaves().count() == 8)
    );
    for name in ["squared", "absolute"] {
        let largest = leaves(&fit_with(rounds(5).max_delta_step(0.2), name, &data))
            .iter()
            .map(|leaf| leaf.value.abs())
            .fold(0.0, f64::max);
        assert_close(&[largest], &[0.02], 1e-12, name);
    }
    let coarse = fit_with(rounds(30).max_bin(5).min_child_weight(1.0), "squared", &data);
    let rules: std::collections::BTreeSet<_> = trees(&coarse)
        .flat_map(Tree::branches)
        .map(|branch| format!("{} {:?}", branch.feature, branch.rule))
        .collect();
    assert_eq!(rules.len(), 4 * 3);
}

#[test]
fn leaf_wise_growth_without_a_binding_limit_is_depth_wise_growth() {
    let (x, y) = regression(2000, 4);
    let terms = |params| fit_with(params, "squared", &Dataset::new(&x, &y)).terms().to_vec();
    assert_eq!(terms(rounds(5).max_leaves(64)), terms(rounds(5)));
}

#[test]
fn sampling_follows_its_seed_and_its_share() {
    let (x, y) = regression(4000, 5);
    let model = |seed| {
        fit_with(
            rounds(20).subsample(0.25).colsample_bytree(0.5).random_state(seed),
            "squared",
            &Dataset::new(&x, &y),
        )
    };
    assert!(model(1).terms() == model(1).terms() && model(1).terms() != model(2).terms());
    for tree in trees(&model(1)) {
        let features: std::collections::BTreeSet<_> = tree.branches().map(|branch| branch.feature).collect();
        assert!(features.len() <= 2 && (880.0..1120.0).contains(&tree.nodes()[0].cover));
    }
}

#[test]
fn the_linear_learner_finds_the_coefficients_and_trees_go_on_from_it() {
    let (mut x, noise) = table(2000, 6, |_, random| 0.01 * random.normal());
    x.column_mut(1).mapv_inplace(|x| 1e6 * x + 1e9);
    let y: Array1<f64> = x.dot(&array![3.0, -2e-6, 0.0, 0.0]) + noise;
    let linear = Params::default().learner(LearnerKind::Linear).learning_rate(0.5);
    for name in ["squared", "absolute"] {
        let far = fit_with(linear.clone(), name, &Dataset::new(&x, &y))
            .predict(&array![[10.0, 1e9, 0.5, 0.5]])
            .unwrap();
        assert_close(&far, &[30.0 - 2000.0], 0.05, name);
    }
    let sparse = fit_with(linear.clone().reg_alpha(20.0), "squared", &Dataset::new(&x, &y));
    let moved = sparse.predict(&array![[0.5, 1e9, 0.0, 0.0], [0.5, 1e9, 100.0, 100.0]]).unwrap();
    assert_close(&[moved[0]], &[moved[1]], 1.0, "irrelevant features");

    let (x, y) = regression(1000, 7);
    let data = Dataset::new(&x, &y);
    let first = fit_with(linear.n_estimators(10), "squared", &data);
    let both = rounds(50).build().unwrap().training(&loss("huber"), &data).init_model(&first).run().unwrap();
    assert_eq!(both.predictor().rounds(10).raw(&(&x).into()).unwrap(), raw(&first, &x));
    assert_close(&[both.mean_loss(&data).unwrap()], &training_curve(&both)[49..], 1e-14, "loss");
    assert!(
        mean_absolute_error(&both.predict(&x).unwrap(), &y)
            < 0.5 * mean_absolute_error(&first.predict(&x).unwrap(), &y)
    );
}
