//! Quantiles by counting, against sorting.

use lossmith_objective::{Cluster, Rows};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{labelled, objective, scores};

fn quantile(values: &[f64], weights: Option<Vec<f64>>, percent: usize) -> f64 {
    let objective = objective(&format!("f * quantile(y, {})", percent as f64 / 100.0));
    let rows = Rows { weights: weights.map(Into::into), ..labelled(values.to_vec()) };
    let mut constants = objective.initial_constants();
    objective.refresh_statistics(&rows, values, &mut constants, &Cluster::default()).unwrap();
    constants.statistics[0]
}

fn by_sorting(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    let share = percent * values.len();
    values[share.div_ceil(100).max(1) - 1].midpoint(values[(share / 100).min(values.len() - 1)])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn weights_equal_repeats(
        rows in prop::collection::vec((prop_oneof![-1e3..1e3, (-2..3).prop_map(f64::from), 1.0..1.0 + 1e-13], 0..4usize), 1..40),
        percent in prop::sample::select(&[0, 10, 25, 50, 70, 90, 100][..]),
    ) {
        let repeated: Vec<f64> = rows.iter().flat_map(|&(value, count)| vec![value; count]).collect();
        prop_assume!(!repeated.is_empty());
        let (values, weights): (Vec<f64>, Vec<f64>) = rows.iter().map(|&(value, count)| (value, count as f64)).unzip();
        let expected = by_sorting(repeated.clone(), percent);
        prop_assert_eq!(quantile(&values, Some(weights), percent), expected);
        prop_assert_eq!(quantile(&repeated, None, percent), expected);
        prop_assert_eq!(quantile(&repeated, Some(vec![1.0 / repeated.len() as f64; repeated.len()]), percent), expected);
    }
}

#[test]
fn many_chunks_give_the_exact_quantile() {
    let values = scores(100_000, 3);
    assert_eq!(quantile(&values, None, 90), by_sorting(values, 90));
}

#[test]
fn nan_is_not_hidden() {
    assert!(quantile(&[1.0, f64::NAN, 2.0], None, 10).is_nan());
    assert_eq!(quantile(&[1.0, f64::NAN, 2.0], Some(vec![1.0, 0.0, 1.0]), 50), 1.5);
}
