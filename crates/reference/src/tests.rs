//! Derived against analytic derivatives, for the whole catalogue.

use lossmith_losses::{Loss, Shape, catalogue};
use lossmith_objective::{Objective, Order};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::references;

#[test]
fn every_row_wise_loss_has_a_reference() {
    let known: Vec<&str> = references().iter().map(|reference| reference.name).collect();
    for name in catalogue::names().filter(|name| !known.contains(name)) {
        assert!(Objective::new(&Loss::new(name).unwrap(), Shape::default()).unwrap().is_coupled(), "{name}");
    }
}

#[test]
fn derived_equals_analytic() {
    for reference in references() {
        let (objective, constants) = reference.objective();
        let config = ProptestConfig {
            cases: 24,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let outcome = TestRunner::new(config).run(&(any::<u64>(), 1..600usize), |(seed, len)| {
            let (mut rows, scores) = reference.sample(len, seed);
            let (mut gradient, mut hessian) = (scores.clone(), scores.clone());
            (reference.derivatives)(&rows, &scores, &mut gradient, &mut hessian);
            objective.validate(&rows).unwrap();
            for objective in [objective.precompute(&mut rows), objective.clone()] {
                let mut evaluator = objective.evaluator(Order::Hessian);
                let derived = evaluator.evaluate(&rows, 0..len, &scores, &constants);
                let analytic = gradient.iter().chain(&hessian);
                for (derived, analytic) in derived.gradient.iter().chain(&derived.hessian).zip(analytic) {
                    prop_assert!(
                        (derived - analytic).abs() <= 1e-9 * analytic.abs() + 1e-11,
                        "{derived} is not {analytic}"
                    );
                }
            }
            Ok(())
        });
        assert!(outcome.is_ok(), "{}: {outcome:?}", reference.name);
    }
}
