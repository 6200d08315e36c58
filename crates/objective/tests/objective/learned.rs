//! Derivatives by many learned constants, against finite differences of the loss's definition.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Cluster, Objective, Order, Rows};

use crate::naive;
use crate::support::{assert_close, levels, scores, table};

#[test]
fn constants_that_rows_look_up() {
    const LEN: usize = 40;
    const CLASSES: usize = 7;
    for formula in [
        "ordinal",
        "cuts = ordered(learn(0*range(6))); total(softplus(cuts - f) - (y <= range(6))*(cuts - f))",
        "s = softmax(learn(0*range(7))); (f - y)^2*s[y] - log(s[y])*s[6 - y]",
        "t = learn(0*range(7)); exp(t[y]*t[3*s]) + where(f > 0, t[y], f)^2*sin(total(t))",
        "t = learn(0*range(7)); sin(total(t*cos(f[0]*range(7))))",
    ] {
        let shape = Shape { labels: 1, classes: Some(CLASSES) };
        let objective = Objective::new(&Loss::new(formula).unwrap(), shape).unwrap();
        let rows = Rows { labels: vec![levels(LEN, CLASSES, 1).into()], ..table(&objective, LEN, 2, true) };
        let (scores, mut constants) = (scores(LEN, 3), objective.initial_constants());
        let count = constants.learned.len();
        constants.learned = crate::support::scores(count, 4);
        let mut evaluator = objective.table(&rows, &Cluster::default()).unwrap();
        let found = evaluator.shared_derivatives(&scores, &constants, Order::Hessian).unwrap();

        let weight: f64 = (0..LEN).map(|row| rows.weight(row)).sum();
        let mean_along = |moving: [usize; 2], step: f64| {
            let mut moved = constants.clone();
            moving.into_iter().for_each(|at| moved.learned[at] += step / 2.0);
            naive::total(objective.program(), &rows, &scores, &moved) / weight
        };
        assert_close(&[found.value], &[mean_along([0, 0], 0.0)], 1e-12, formula);
        for (j, k) in (0..count).flat_map(|j| (0..count).map(move |k| (j, k))) {
            let (slope, curvature) = naive::differences(|step| mean_along([j, k], step));
            let entry = |j: usize, k: usize| found.hessian[j * count + k];
            let along = [
                (found.gradient[j] + found.gradient[k]) / 2.0,
                (entry(j, j) + 2.0 * entry(j, k) + entry(k, k)) / 4.0,
            ];
            assert_close(&along, &[slope, curvature], 1e-6, &format!("{formula}, constants {j} and {k}"));
        }
    }
}
