//! A plain function is enough: to train, to differentiate and to check.

use lossmith::autodiff::{Real, gradient, hessian, jacobian};
use lossmith::check::assert_exact;
use lossmith::synthetic::Random;
use lossmith::{Dataset, Features, Loss, LossError, Params};

fn brier<T: Real>(f: T, y: T) -> T {
    let p = 1.0 / (1.0 + (-f).exp());
    (p - y).square()
}

fn laplace<T: Real>([mu, log_b]: [T; 2], y: T) -> T {
    (y - mu).abs() * (-log_b).exp() + log_b
}

fn bowl<T: Real>(x: &[T]) -> T {
    x.iter().map(|&v| v * v).sum::<T>() + x[0] * x[1]
}

/// A feature that is 0 and 1 by turns, and a label for each row.
fn two_groups(label: impl Fn(&mut Random, usize) -> f64) -> Dataset<'static> {
    let rows = 4000;
    let group: Vec<f64> = (0..rows).map(|row| (row % 2) as f64).collect();
    let labels = Random::new(0).column(rows, |random, row| label(random, row % 2));
    Dataset::new(Features::named([("group_number", group.into())]), labels)
}

/// The labels of one of the two groups, sorted.
fn labels_of(data: &Dataset, group: usize) -> Vec<f64> {
    let mut labels: Vec<f64> = data.labels()[0].numbers().iter().skip(group).step_by(2).copied().collect();
    labels.sort_by(f64::total_cmp);
    labels
}

#[test]
fn a_function_of_one_score_reaches_its_optimum() -> anyhow::Result<()> {
    let data = two_groups(|random, group| f64::from(random.chance([0.2, 0.7][group])));
    let model = Params::default().n_estimators(200).build()?.fit(&Loss::from_fn(brier)?, &data)?;
    let scores = model.predict_raw(data.features())?;
    for group in 0..2 {
        let share = labels_of(&data, group).iter().sum::<f64>() / 2000.0;
        assert!((scores[group].sigmoid() - share).abs() < 1e-3, "{} for {share}", scores[group].sigmoid());
    }
    Ok(())
}

#[test]
fn a_function_of_two_scores_reaches_its_optimum() -> anyhow::Result<()> {
    let data = two_groups(|random, group| random.normal([3.0, -1.0][group], [0.5, 2.0][group]));
    let model = Params::default().n_estimators(200).build()?.fit(&Loss::from_outputs(laplace)?, &data)?;
    let scores = model.predictor().raw(data.features())?;
    for group in 0..2 {
        let labels = labels_of(&data, group);
        let median = labels[1000];
        let deviation = labels.iter().map(|y| (y - median).abs()).sum::<f64>() / 2000.0;
        assert!((scores[[group, 0]] - median).abs() < 0.02 * deviation, "{} for {median}", scores.row(group));
        assert!((scores[[group, 1]] - deviation.ln()).abs() < 0.01, "{} for {deviation}", scores.row(group));
    }
    Ok(())
}

#[test]
fn a_function_of_a_slice_is_differentiated_in_one_call() {
    assert_eq!(gradient(bowl, &[1.0, 2.0])[0], 4.0);
    assert_eq!(hessian(bowl, &[1.0, 2.0])[[0, 1]], 1.0);
    assert_eq!(
        jacobian(|x| [bowl(x), 3.0 * x[1]], &[1.0, 2.0]),
        lossmith::ndarray::array![[4.0, 5.0], [0.0, 3.0]]
    );
}

#[test]
fn hand_written_derivatives_are_checked_in_one_call() -> Result<(), LossError> {
    assert_exact(&Loss::new("poisson")?, |f, y| (f.exp() - y, f.exp()));
    Ok(())
}
