//! Folds, holdouts and `cv`.

use lossmith_base::Error;
use lossmith_base::random::Key;
use lossmith_data::{Column, Dataset, Features, Fold, Splitting};
use lossmith_losses::Loss;
use proptest::prelude::*;

use lossmith_booster::{Metric, Params};

fn column(rows: usize, value: impl Fn(usize) -> f64) -> Column<'static> {
    (0..rows).map(value).collect::<Vec<_>>().into()
}

/// A step in `x`, with noise.
fn noisy(rows: usize) -> Dataset<'static> {
    let uniform = |seed, row: usize| Key(seed).with(row as u64).uniform();
    let labels = column(rows, |row| f64::from(uniform(1, row) > 0.5) + uniform(2, row));
    Dataset::new(Features::named([("x", column(rows, |row| uniform(1, row)))]), labels)
}

fn losses(names: &[&str]) -> Vec<Loss> {
    names.iter().map(|name| Loss::new(name).unwrap()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn splits_keep_their_promises(values in prop::collection::vec(0..9u8, 0..80), count in 2..6usize, seed: u64) {
        // Six distinct values at least, so that every kind of split is possible.
        let values: Vec<u8> = values.into_iter().chain(0..6).collect();
        let (rows, numbers) = (values.len(), column(values.len(), |row| values[row].into()));
        let data = Dataset::new(Features::named([("group", numbers.clone())]), numbers);
        let held = |rows: &[usize], value: u8| rows.iter().filter(|&&row| values[row] == value).count();

        for splitting in [Splitting::Shuffled, Splitting::Stratified, Splitting::Grouped] {
            let folds = splitting.folds(&data, count, seed).unwrap();
            let mut tested: Vec<usize> = folds.iter().flat_map(|fold| fold.test.clone()).collect();
            tested.sort_unstable();
            prop_assert_eq!(tested, (0..rows).collect::<Vec<_>>());
            for (Fold { train, test }, value) in folds.iter().flat_map(|fold| (0..9).map(move |value| (fold, value))) {
                prop_assert!(!test.is_empty() && train.len() + test.len() == rows && train.iter().all(|row| !test.contains(row)));
                let (trained, tested) = (held(train, value), held(test, value));
                match splitting {
                    Splitting::Grouped => prop_assert!(trained == 0 || tested == 0),
                    Splitting::Stratified => prop_assert!((tested * count).abs_diff(trained + tested) < 2 * count),
                    _ => prop_assert!((test.len() * count).abs_diff(rows) < count),
                }
            }
        }
        for Fold { train, test } in Splitting::Time(Some("group".into())).folds(&data, count, seed).unwrap() {
            let (latest, earliest) = (train.iter().map(|&row| values[row]).max(), test.iter().map(|&row| values[row]).min());
            prop_assert!(latest.unwrap() < earliest.unwrap());
        }
    }
}

#[test]
fn a_holdout_has_its_share_and_at_least_one_row() {
    let data = noisy(100);
    assert_eq!(Splitting::Shuffled.holdout(&data, 0.2, 0).unwrap().test.len(), 20);
    assert_eq!(Splitting::Shuffled.holdout(&data, 1e-9, 0).unwrap().test.len(), 1);
    assert_eq!(Splitting::Time(None).holdout(&data, 0.2, 0).unwrap().test, (80..100).collect::<Vec<_>>());
    assert!(Splitting::Shuffled.holdout(&noisy(1), 0.5, 0).is_err());
}

#[test]
fn scores_equal_those_of_separate_fits() {
    // Every fold has each value of `x`, so its own bins are those of the whole table.
    let x = column(200, |row| (row % 5) as f64);
    let data = Dataset::new(
        Features::named([("x", x)]),
        column(200, |row| (row % 5) as f64 + Key(0).with(row as u64).uniform()),
    );
    let data = data
        .with_weights(column(200, |row| (row % 7) as f64))
        .with_offset(column(200, |row| (row % 3) as f64));
    let losses = losses(&["squared", "absolute"]);
    let booster = Params::default().n_estimators(8).build().unwrap();
    let results = booster.cross_validation(&losses, &data).folds(3).run().unwrap();
    for (loss, result) in losses.iter().zip(results) {
        for (fold, score) in
            Splitting::Shuffled.folds(&data, 3, 0).unwrap().iter().zip(result.scores[0].folds())
        {
            let model = booster.fit(loss, &data.take(&fold.train).unwrap()).unwrap();
            let expected = model.evaluate(&data.take(&fold.test).unwrap(), &[Metric::Rmse]).unwrap()[0];
            assert!((score - expected).abs() < 1e-12, "{score} is not {expected}");
        }
    }
}

#[test]
fn stopping_together_finds_the_best_round_of_an_unbroken_run() {
    let (data, losses) = (noisy(200), losses(&["squared"]));
    let params = Params::default().n_estimators(300).learning_rate(0.03);
    let run =
        |params: Params| params.build().unwrap().cross_validation(&losses, &data).run().unwrap().remove(0);
    let (whole, stopped) = (run(params.clone()), run(params.early_stopping_rounds(15)));
    let total = |round: &usize| whole.scores[0].curves.iter().map(|curve| curve[*round]).sum::<f64>();
    let best = (0..300).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap();
    assert!(best < 280, "the best round, {best}, does not test stopping");
    assert_eq!(stopped.rounds, best + 1);
    assert_eq!(stopped.scores[0].curves[0], whole.scores[0].curves[0][..=best]);
}

#[test]
fn a_class_of_one_row_does_not_break_a_fold() {
    let labels =
        Column::from_text((0..30).map(|row| Some(if row == 7 { "rare" } else { ["a", "b"][row % 2] })));
    let data = Dataset::new(Features::named([("x", column(30, |row| (row % 2) as f64))]), labels);
    let (booster, losses) = (Params::default().n_estimators(5).build().unwrap(), losses(&["softmax"]));
    let result = booster.cross_validation(&losses, &data).metric(Metric::Accuracy).run().unwrap().remove(0);
    assert_eq!(result.splitting, Splitting::Stratified);
    assert!((result.scores[0].mean() - 29.0 / 30.0).abs() < 1e-9);
}

#[test]
fn a_bad_row_is_numbered_as_in_the_whole_table() {
    let labels = column(50, |row| if row == 41 { -1.0 } else { 1.0 });
    let data = Dataset::new(Features::named([("x", column(50, |row| row as f64))]), labels);
    let error =
        Params::default().build().unwrap().cross_validation(&losses(&["poisson"]), &data).run().unwrap_err();
    assert!(matches!(error, Error::Row { row: 41, .. }), "{error}");
}
