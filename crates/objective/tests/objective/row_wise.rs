//! Losses of one row: evaluators, links and messages.

use lossmith_losses::{Link, Loss, Shape};
use lossmith_objective::{Cluster, Constants, HandWritten, Objective, Order, Rows};

use crate::support::{assert_close, labelled, objective, scores, table};

#[test]
fn a_range_has_the_bits_of_the_whole_table() {
    let objective = objective("(f[0] - y)^2 * exp(-f[1]) + s * f[1]");
    let (rows, scores, constants) =
        (table(&objective, 9001, 1, true), scores(18_002, 2), Constants::default());
    let mut table = objective.table(&rows, &Cluster::default()).unwrap();
    let whole = table.evaluate(&scores, &constants, Order::Hessian).unwrap();
    let part =
        |all: &[f64]| all.chunks(9001).flat_map(|output| output[4090..4103].to_vec()).collect::<Vec<f64>>();
    for order in [Order::Value, Order::Gradient, Order::Hessian] {
        let mut evaluator = objective.evaluator(order);
        let found = evaluator.evaluate(&rows, 4090..4103, &part(&scores), &constants);
        assert_eq!(found.value, part(&whole.value));
        assert_eq!(found.gradient, if order >= Order::Gradient { part(&whole.gradient) } else { Vec::new() });
        assert_eq!(found.hessian, if order >= Order::Hessian { part(&whole.hessian) } else { Vec::new() });
    }
}

#[test]
fn hand_written_derivatives_replace_only_the_derivatives() {
    let objective = objective("abs(f - y)").with_derivatives(HandWritten::new(|f, y| (f + y, 7.0))).unwrap();
    let (rows, constants) = (labelled(vec![1.0, 4.0]), Constants::default());
    let found = objective.evaluator(Order::Hessian).evaluate(&rows, 0..2, &[2.0, 2.0], &constants).clone();
    assert_eq!([&found.value, &found.gradient, &found.hessian], [&[1.0, 2.0], &[3.0, 6.0], &[7.0, 7.0]]);
    let mut table = objective.table(&rows, &Cluster::default()).unwrap();
    assert_eq!(*table.evaluate(&[2.0, 2.0], &constants, Order::Hessian).unwrap(), found);
}

#[test]
fn hand_written_derivatives_take_several_scores_and_labels() {
    let by_hand = HandWritten::from_arrays(|[a, b]: [f64; 2], [p, q, r]: [f64; 3]| {
        ([2.0 * (a - p) + b * r, 3.0 * q * b * b + a * r], [2.0, 6.0 * q * b])
    });
    let loss = Loss::new("(f[0] - y[0])^2 + y[1]*f[1]^3 + y[2]*f[0]*f[1]").unwrap();
    let derived = Objective::new(&loss, Shape { labels: 3, classes: None }).unwrap();
    let written = derived.clone().with_derivatives(by_hand.clone()).unwrap();
    // Small whole numbers are exact, and the longest table takes several parallel tasks.
    let numbers = |count: usize, period: usize| (0..count).map(|at| (at % period) as f64).collect::<Vec<_>>();
    let constants = Constants::default();
    for (len, order) in [(0, Order::Hessian), (7, Order::Gradient), (9001, Order::Hessian)] {
        let rows =
            Rows { labels: [3, 5, 7].map(|period| numbers(len, period).into()).into(), ..Rows::default() };
        let (scores, range) = (numbers(2 * len, 11), len / 3..len);
        let [whole, part] = [0, 1].map(|way| {
            [&derived, &written].map(|objective| match way {
                0 => (objective
                    .table(&rows, &Cluster::default())
                    .unwrap()
                    .evaluate(&scores, &constants, order))
                .unwrap()
                .clone(),
                _ => objective
                    .evaluator(order)
                    .evaluate(&rows, range.clone(), &scores[..2 * range.len()], &constants)
                    .clone(),
            })
        });
        assert!(whole[0] == whole[1] && part[0] == part[1], "{len} rows");
        if len == 7 {
            assert_eq!(derived.overhead_of(&by_hand, &rows, &scores, &constants).unwrap().difference, 0.0);
        }
    }
    let refusal = objective("(f - y)^2").with_derivatives(by_hand).unwrap_err().to_string();
    assert!(refusal.contains("take 2 scores and 3 labels, but a row has 1 score and 1 label"), "{refusal}");
}

#[test]
fn measuring_overhead_shows_a_wrong_derivative() {
    let own = |gradient: &mut [f64], hessian: &mut [f64]| (gradient[0], hessian[0]) = (4.0, 1.0);
    let overhead = objective("(f - y)^2").overhead(&labelled(vec![1.0]), &[3.0], &Constants::default(), own);
    assert_eq!(overhead.unwrap().difference, 0.5);
}

#[test]
fn the_mean_loss_is_weighted_and_skips_weightless_rows() {
    let objective = objective("f * sqrt(y)");
    let rows = Rows { weights: Some(vec![1.0, 0.0, 3.0].into()), ..labelled(vec![4.0, -1.0, 1.0]) };
    let mean =
        objective.table(&rows, &Cluster::default()).unwrap().mean_loss(&[1.0; 3], &Constants::default());
    assert_eq!(mean.unwrap(), 1.25);
}

#[test]
fn precomputed_columns_change_no_bit() {
    let plain = objective("exp(f) - y * f + lgamma(y + 1) + (f - log1p(y))^2");
    let (mut rows, scores) = (table(&plain, 50, 1, false), scores(50, 2));
    let fast = plain.precompute(&mut rows);
    assert_eq!(rows.columns.len(), 2);
    let [plain, fast] = [plain, fast].map(|objective| {
        objective.evaluator(Order::Hessian).evaluate(&rows, 0..50, &scores, &Constants::default()).clone()
    });
    assert_eq!(plain, fast);
}

#[test]
fn only_parabolas_are_quadratic() {
    for formula in ["(f - y)^2 / 2", "log1p(y) * (f - y) * (f - y)", "where(y > 1, 3, 1) * (f / y - 1)^2"] {
        assert!(objective(formula).is_quadratic(), "{formula}");
    }
    for formula in
        ["abs(f - y) + f^2", "max(f, y)^2", "f^3", "f * fixed(f)", "(f - mean(f))^2", "f^2 + (f > 0)"]
    {
        assert!(!objective(formula).is_quadratic(), "{formula}");
    }
}

#[test]
fn steps_and_ranks_have_no_slope() {
    for formula in ["-y * (f > 0.5)", "y * rank(f)", "mean(f > y)"] {
        assert!(!objective(formula).has_slope(), "{formula}");
    }
}

#[test]
fn bad_rows_are_named() {
    let objective = objective("domain = y >= 0; exp(f) * exposure - y * f");
    let message = |y: f64, exposure: f64, weight: f64| {
        let rows = Rows {
            columns: vec![vec![1.0, exposure].into()],
            weights: Some(vec![1.0, weight].into()),
            ..labelled(vec![0.0, y])
        };
        objective.validate(&rows).err().map(|error| error.to_string())
    };
    assert_eq!(message(-1.0, 2.0, 0.0), None);
    let outside = message(-1.0, 2.0, 1.0).unwrap();
    assert!(
        outside.starts_with(
            "row 1 (counting from 0) has y = -1, exposure = 2, weight = 1: the loss is defined only where"
        ),
        "{outside}"
    );
    assert!(message(1.0, f64::NAN, 1.0).unwrap().ends_with("`exposure` is missing or not a number"));
    assert!(message(1.0, 1.0, -1.0).unwrap().ends_with("a weight must be finite and not negative"));
    assert!(objective.validate(&labelled(vec![1.0])).is_err());
}

#[test]
fn class_numbers_are_checked() {
    let shape = Shape { labels: 1, classes: Some(3) };
    let objective = Objective::new(&Loss::new("logsumexp(f) - f[y]").unwrap(), shape).unwrap();
    assert!(objective.validate(&labelled(vec![0.0, 2.0])).is_ok());
    assert!([3.0, 0.5, -1.0].into_iter().all(|y| objective.validate(&labelled(vec![y])).is_err()));
}

#[test]
fn an_explanation_passes_over_untaken_branches() {
    let objective = objective("where(f > 5, sqrt(f - 5), 0) + (f - log(y))^2");
    let text = objective.explain(&labelled(vec![1.0, 0.0]), 1, &[0.5], &Constants::default());
    assert_eq!(
        text,
        "`log(y)` is -inf at f = 0.5, y = 0. If a zero multiplies it, write `xlogy(a, b)` for `a*log(b)`"
    );
}

#[test]
fn a_link_reads_only_its_own_columns() {
    let objective = objective("c = cost * 2; mu = exposure * exp(f); predict = mu; c * (mu - y * log(mu))");
    let (link, constants) = (Link::new(objective.program(), true), Constants::default());
    let names: Vec<&str> = link.columns().iter().map(|&k| objective.program().columns[k].as_str()).collect();
    assert_eq!(names, ["exposure"]);
    let all = link.apply(&[0.0, 0.3], &[&[2.0, 5.0]], &constants);
    assert_close(&all, &[2.0, 5.0 * 0.3f64.exp()], 1e-15, "predictions");
    let mut one = [0.0];
    link.apply_one(&mut link.scratch(), &[0.3], &[5.0], &constants, &mut one);
    assert_eq!(one[0], all[1]);
}

#[test]
fn the_default_probabilities_are_sigmoid_and_softmax() {
    let (one, two, constants) =
        (objective("(f - y)^2"), objective("(f[0] - y)^2 + f[1]^2"), Constants::default());
    assert!(Link::new(one.program(), false).is_identity() && !Link::new(one.program(), true).is_identity());
    assert_eq!(Link::new(one.program(), true).apply(&[0.0, 900.0], &[], &constants), [0.5, 1.0]);
    assert_eq!(
        Link::new(two.program(), true).apply(&[900.0, 900.0, 900.0, 0.0], &[], &constants),
        [0.5, 1.0, 0.5, 0.0]
    );
}
