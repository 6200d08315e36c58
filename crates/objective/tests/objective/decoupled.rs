//! A loss whose sums are shared out among its rows, against the same loss with coupled rows.

use lossmith_objective::{Cluster, Objective, Order, Rows};

use crate::support::{assert_close, objective, scores, table};

/// The weighted mean loss, the gradient and the Hessian.
fn summary(objective: &Objective, rows: &Rows) -> Vec<f64> {
    let (scores, constants) = (scores(rows.len() * objective.outputs(), 3), objective.initial_constants());
    let mut table = objective.table(rows, &Cluster::default()).unwrap();
    let mean = table.mean_loss(&scores, &constants).unwrap();
    let found = table.evaluate(&scores, &constants, Order::Hessian).unwrap();
    [&[mean], &found.gradient[..], &found.hessian[..]].concat()
}

#[test]
fn sums_that_are_only_added_and_scaled_leave_the_same_loss() {
    for formula in [
        "mean(abs(f - y))",
        "abs(f - y)/mean(y)",
        "1 - sum((f - y)^2)/sum((y - mean(y))^2)",
        "sum(abs(f - y), by=group)/sum(1 + y, by=group)",
        "(f - mean(y, by=group))^2 - y*mean(exp(f), by=region)",
        "mean(y*mean(f^4, by=group)) + where(y > 1, sum(f^2, at_least=y), f^2)",
        "s = learn(1.5); mean((f[0] - y)^2*exp(-f[1])*s + f[1])",
        "rank(y)*(f - y)^2",
    ] {
        for weighted in [false, true] {
            let coupled = objective(formula);
            let mut rows = table(&coupled, 40, 5, weighted);
            rows.weights
                .iter_mut()
                .for_each(|weights| weights.to_mut().iter_mut().for_each(|weight| *weight += 0.1));
            let expected = summary(&coupled, &rows);
            let row_wise = coupled.decouple(&mut rows, &Cluster::default()).unwrap();
            assert!(coupled.is_coupled() && !row_wise.is_coupled(), "{formula}");
            assert_close(&summary(&row_wise, &rows), &expected, 1e-11, formula);
        }
    }
}

#[test]
fn other_sums_stay_coupled() {
    for formula in [
        "sqrt(mean((f - y)^2))",
        "f*mean(f)",
        "(f - y)^2/mean(f^2)",
        "(f - y)^2 + floor(mean(f))",
        "where(f > 0, mean(f^2), 0)",
        "fixed(mean(f^2)) + f^2",
        "rank(f) + (f - y)^2",
        "mean((f - mean(f) - y)^2)",
        "pairwise",
        "cox",
    ] {
        let coupled = objective(formula);
        let mut rows = table(&coupled, 40, 5, false);
        assert!(coupled.decouple(&mut rows, &Cluster::default()).unwrap().is_coupled(), "{formula}");
    }
}
