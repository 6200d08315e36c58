//! Coupled rows against finite differences of their definition.

use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Cluster, Derivatives, Objective, ObjectiveError, Order, Rows};
use rayon::ThreadPoolBuilder;

use crate::naive;
use crate::support::{assert_close, labelled, objective, scores, table};

fn evaluate(
    objective: &Objective,
    rows: &Rows,
    scores: &[f64],
    order: Order,
) -> Result<Derivatives, ObjectiveError> {
    let mut table = objective.table(rows, &Cluster::default())?;
    // A first call elsewhere would show up if anything that moves were kept.
    let elsewhere: Vec<f64> = scores.iter().rev().copied().collect();
    table.evaluate(&elsewhere, &objective.initial_constants(), order)?;
    table.evaluate(scores, &objective.initial_constants(), order).cloned()
}

fn check_up_to(formula: &str, order: Order) {
    const LEN: usize = 22;
    let objective = objective(formula);
    let (program, constants) = (objective.program(), objective.initial_constants());
    assert!(objective.is_coupled() && objective.has_slope());
    for weighted in [false, true] {
        let rows = table(&objective, LEN, 5, weighted);
        // Scores lie apart, so that a finite difference changes no rank.
        let scores: Vec<f64> =
            (0..LEN * objective.outputs()).map(|at| (at * 29 % 47) as f64 / 16.0 - 1.4).collect();
        let found = evaluate(&objective, &rows, &scores, order).unwrap();
        let values = naive::values(program, &rows, &scores, &constants);
        for at in 0..scores.len() {
            let (row, what) = (at % LEN, format!("{formula}, weighted: {weighted}, score {at}"));
            let mut expected = (0.0, 0.0);
            if rows.weight(row) > 0.0 {
                assert_close(&[found.value[row]], &[values[row]], 1e-11, &what);
                expected = naive::differences(|step| {
                    let mut moved = scores.clone();
                    moved[at] += step;
                    naive::total(program, &rows, &moved, &constants) / rows.weight(row)
                });
            }
            assert_close(&[found.gradient[at]], &[expected.0], 1e-7, &format!("gradient of {what}"));
            if order == Order::Hessian {
                assert_close(&[found.hessian[at]], &[expected.1], 1e-5, &format!("Hessian of {what}"));
            }
        }
    }
}

fn check(formula: &str) {
    check_up_to(formula, Order::Hessian);
}

#[test]
fn correlation_within_groups() {
    check(
        "a = f - mean(f, by=group); b = y - mean(y, by=group)
         -mean(a * b, by=group) / sqrt(mean(a^2, by=group) * (0.1 + mean(b^2, by=group)))",
    );
}

#[test]
fn softmax_and_totals_within_groups() {
    check("y * (log(sum(exp(f), by=group)) - f)");
    check("(sum(exp(f), by=group) - sum(y, by=group))^2 / 50");
}

#[test]
fn soft_f1_and_fairness() {
    check("p = sigmoid(f); t = y > 1; 1 - 2 * sum(p * t) / (sum(p) + sum(t))");
    check(
        "p = sigmoid(f); gap = sum(p * s) / sum(s) - sum(p * (1 - s)) / sum(1 - s); softplus(f) - (y > 1) * f + 5 * gap^2",
    );
}

#[test]
fn groups_that_nest_or_cross() {
    check("(f - y)^2 + mean((mean(tanh(f), by=group) - mean(f))^2)^2");
    check("log(sum(exp(f * mean(f, by=region)), by=group)) * f");
    check("log(sum(exp(f * mean(f, by=group)), by=region)) * f");
    check("sin(f + mean(f^2, by=group) * mean(exp(f), by=s))");
}

#[test]
fn running_sums_with_ties() {
    check("event * (log(sum(exp(f), at_least=y)) - f)");
    check("event * (log(sum(exp(f), at_least=y, by=group)) - f)");
    check("z = f / sqrt(mean(f^2)); event * (log(sum(exp(z), at_least=y)) - z)");
    check("mean(event * log(sum(exp(f), at_least=y)))^2");
    check("sum(sin(f * mean(f, at_least=y)), at_least=y)^2 / 10");
    check("mean(f, at_least=y) * mean(f^2, by=group) + mean(f, at_least=-y)^2");
}

#[test]
fn risk_sets_with_delayed_entry() {
    check("event * (log(sum(exp(f), at_least=y, entry=entry, by=group)) - f)");
    // Rows whose `s` is no less than their label are in no risk set, not even their own.
    check("sin(f * sum(exp(f), at_least=y, entry=s) / 9)");
    check("z = f / sqrt(mean(f^2)); mean(z, at_least=y, entry=entry)^2 * mean(f, at_least=y)");
    check("sin(sum(f, at_least=y, entry=s) / 9 * pairs(sigmoid(other(f) - f), by=group) / 9)");
    check("mean(f, by=group)^2 * count(s, at_least=y, entry=entry) + f^2 / count(1, by=group)");
}

#[test]
fn a_large_hazard_does_not_blur_the_risk_sets_before_its_entry() {
    let objective = objective("sum(exp(f), at_least=y, entry=entry)^2");
    let rows = Rows { columns: vec![vec![0.0, 0.0, 2.0].into()], ..labelled(vec![1.0, 2.0, 3.0]) };
    let found = evaluate(&objective, &rows, &[0.0, 0.0, 100.0], Order::Gradient).unwrap();
    assert_eq!((&found.value[..2], &found.gradient[..2]), (&[4.0, 1.0][..], &[4.0, 6.0][..]));
}

/// The negative partial log-likelihood, one distinct time after another (Therneau and Grambsch, section 3.3). Tied
/// events count with their mean weight.
fn partial_likelihood(rows: &Rows, column: impl Fn(&str, usize) -> f64, f: &[f64], is_efron: bool) -> f64 {
    let (y, mut total) = (&rows.labels[0], 0.0);
    let hazard = |among: &[usize]| among.iter().map(|&row| rows.weight(row) * f[row].exp()).sum::<f64>();
    for time in [0.0, 1.0, 2.0, 3.0] {
        let is_at_risk =
            |&row: &usize| column("entry", row) < time && time <= y[row] && rows.weight(row) > 0.0;
        let at_risk: Vec<usize> = (0..rows.len()).filter(is_at_risk).collect();
        let mut tied = at_risk.clone();
        tied.retain(|&row| y[row] == time && column("event", row) == 1.0);
        let mean_weight = tied.iter().map(|&row| rows.weight(row)).sum::<f64>() / tied.len() as f64;
        for (place, &row) in tied.iter().enumerate() {
            let gone = if is_efron { place as f64 / tied.len() as f64 } else { 0.0 };
            total += mean_weight * (hazard(&at_risk) - gone * hazard(&tied)).ln() - rows.weight(row) * f[row];
        }
    }
    total
}

#[test]
fn each_cox_loss_is_the_textbook_partial_likelihood() {
    for name in ["cox", "cox_efron", "cox_entry", "cox_efron_entry"] {
        let objective = objective(name);
        for (len, weighted) in [(5, false), (60, false), (60, true)] {
            let (rows, f) = (table(&objective, len, 7, weighted), scores(len, 8));
            let column = |name: &str, row: usize| {
                let at = objective.program().columns.iter().position(|column| column == name);
                at.map_or(f64::NEG_INFINITY, |at| rows.columns[at][row])
            };
            let values = evaluate(&objective, &rows, &f, Order::Value).unwrap().value;
            let counted = (0..len).filter(|&row| rows.weight(row) > 0.0);
            let found = counted.map(|row| rows.weight(row) * values[row]).sum();
            assert_close(
                &[found],
                &[partial_likelihood(&rows, column, &f, name.contains("efron"))],
                1e-12,
                name,
            );
        }
    }
}

#[test]
fn pairs() {
    check("pairs((y > other(y)) * softplus(other(f) - f), by=group)");
    check("pairs(where(y <= other(y), 0, s * (1 + other(f) - f)^2))");
    check("pairs(sin(f * other(f) + y), by=group)");
    check(
        "pairs(where(y > other(y) and f < 5, softplus(other(f) - f) * abs(1 / rank(-f, by=group) - other(1 / rank(-f, by=group))), 0), by=group)",
    );
}

#[test]
fn pairs_inside_and_around_other_sums() {
    check("log1p(pairs((y > other(y)) * exp(other(f) - f), by=group))");
    check("z = f / sqrt(mean(f^2, by=group)); pairs((y > other(y)) * softplus(other(z) - z), by=group)");
    check("z = f * mean(f); log1p(pairs(exp(other(z) - z), by=group)) * mean(f, at_least=y)");
    check("mean(pairs((y > other(y)) * sigmoid(f - other(f)), by=group))^2");
    check("pairs((y > other(y)) * sigmoid(f - other(f))) / (1 + pairs(sigmoid(other(f) * f), by=group))");
}

#[test]
fn the_catalogue() {
    ["cox", "cox_efron", "cox_entry", "cox_efron_entry", "pairwise", "lambdarank"]
        .into_iter()
        .for_each(check);
}

const TWO_OUTPUTS: &str = "(f[0] - y)^2 * exp(f[1]) + sin(mean(f[0] * f[1], by=group)) + pairs(tanh(f[0] * other(f[1])), by=group)^2";

#[test]
fn several_outputs() {
    check(TWO_OUTPUTS);
    check(&format!("outputs = 4; {}", soft_f1(4)));
}

fn soft_f1(classes: usize) -> String {
    let term = |k| format!("sum(p[{k}]*(y == {k}))/(sum(p[{k}]) + sum(y == {k}))");
    format!("p = softmax(f); -({})", (0..classes).map(term).collect::<Vec<_>>().join(" + "))
}

#[test]
fn derivatives_with_the_square_of_a_formulas_length_are_refused() {
    let means =
        |power: &str| (0..3000).map(|k| format!("mean(f + {k}){power}")).collect::<Vec<_>>().join(" + ");
    let chain = format!("x = f - y; s = 0; {} s + x^2", "x = tanh(x); s = s + mean(x);".repeat(3000));
    let new =
        |formula: &str, classes| Objective::new(&Loss::new(formula).unwrap(), Shape { labels: 1, classes });
    for formula in [format!("({})^2", means("")), chain] {
        assert!(new(&formula, None).unwrap_err().to_string().contains("5000000 steps"), "{}", &formula[..40]);
    }
    assert!(new(&means("^2"), None).unwrap().is_coupled());
    assert_eq!(new(&soft_f1(100), Some(100)).unwrap().outputs(), 100);
}

#[test]
fn full_hessian_has_the_mixed_derivative() {
    for formula in [TWO_OUTPUTS, "(f[0] - y)^2 * exp(f[1])"] {
        let objective = objective(formula);
        let (rows, scores, constants) =
            (table(&objective, 9, 1, false), scores(18, 2), objective.initial_constants());
        let full = objective.full_hessian(&rows, &scores, &constants).unwrap();
        for row in 0..9 {
            let (_, along_both) = naive::differences(|step| {
                let mut moved = scores.clone();
                moved[row] += step;
                moved[9 + row] += step;
                naive::total(objective.program(), &rows, &moved, &constants)
            });
            assert_close(&[full.iter().skip(row).step_by(9).sum()], &[along_both], 1e-5, formula);
        }
    }
}

#[test]
fn a_dense_hessian_is_refused_and_the_gradient_stays_exact() {
    let formula = "log(sum(exp(f * mean(f, by=s)), by=group))";
    check_up_to(formula, Order::Gradient);
    let objective = objective(formula);
    let error =
        evaluate(&objective, &table(&objective, 30, 1, false), &scores(30, 1), Order::Hessian).unwrap_err();
    assert!(error.to_string().contains("fixed(…)"), "{error}");
}

#[test]
fn learned_constants_are_differentiated_through_sums() {
    for formula in [
        "a = learn(0.7); b = learn(-0.4); (a * f - y)^2 * exp(a * b) - b",
        "a = learn(0.7); b = learn(-0.4); log(sum(exp(a * f), by=group)) * b + pairs(sin(b * other(f * mean(a * f)) - a), by=group)",
    ] {
        let objective = objective(formula);
        let (rows, scores, constants) =
            (table(&objective, 20, 1, true), scores(20, 2), objective.initial_constants());
        let shared = objective
            .table(&rows, &Cluster::default())
            .unwrap()
            .shared_derivatives(&scores, &constants, Order::Hessian)
            .unwrap();
        let mass: f64 = (0..20).map(|row| rows.weight(row)).sum();
        for [a, b] in [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]] {
            let mean = |step: f64| {
                let mut moved = constants.clone();
                moved.learned[0] += a * step;
                moved.learned[1] += b * step;
                naive::total(objective.program(), &rows, &scores, &moved) / mass
            };
            let ((slope, curvature), g, h) = (naive::differences(mean), &shared.gradient, &shared.hessian);
            let found =
                [shared.value, a * g[0] + b * g[1], a * a * h[0] + a * b * (h[1] + h[2]) + b * b * h[3]];
            assert_close(&found, &[mean(0.0), slope, curvature], 1e-6, formula);
        }
    }
}

#[test]
fn large_groups_match_the_definition() {
    let objective = objective("pairs((y > other(y)) * softplus(other(f) - f), by=region)");
    let (rows, scores) = (table(&objective, 700, 1, true), scores(700, 2));
    let found = evaluate(&objective, &rows, &scores, Order::Gradient).unwrap();
    let (y, region) = (&rows.labels[0], &rows.columns[0]);
    let pull = |i: usize, j: usize| f64::from(y[i] > y[j]) / (1.0 + (scores[i] - scores[j]).exp());
    let slope = |i: usize| {
        let others = (0..700).filter(|&j| region[j] == region[i] && rows.weight(i) > 0.0);
        others.map(|j| rows.weight(j) * (pull(j, i) - pull(i, j))).sum()
    };
    assert_close(&found.gradient, &(0..700).map(slope).collect::<Vec<f64>>(), 1e-11, "gradient");
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    let objective = objective(
        "log(sum(exp(f), at_least=y)) + mean(f)^2 + (y > 2) * pairs((y > 2) * other(y < 1) * (f - other(f))^2, by=group)",
    );
    let (rows, scores) = (table(&objective, 9000, 1, true), scores(9000, 2));
    let [one, three] = [1, 3].map(|threads| {
        let pool = ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| evaluate(&objective, &rows, &scores, Order::Hessian).unwrap())
    });
    assert!(one == three);
}

#[test]
fn too_many_pairs_are_refused() {
    let error = objective("pairs(f * other(f))").validate(&labelled(vec![0.0; 50_000])).unwrap_err();
    assert!(matches!(error, ObjectiveError::TooManyPairs { pairs: 2_500_000_000, .. }), "{error}");
}

#[test]
fn an_empty_table_has_no_derivatives() {
    let objective = objective("pairs(f * other(f), by=group) + sum(f, at_least=y) * rank(f) + mean(f)");
    let found = evaluate(&objective, &table(&objective, 0, 1, true), &[], Order::Hessian).unwrap();
    assert_eq!(found, Derivatives::default());
}

/// Groups of every size from 1 to 80, with their rows scattered, so that blocks of unlike shape share vectors.
fn groups_of_every_size(objective: &Objective, weighted: bool) -> Rows<'static> {
    let groups: Vec<f64> = (0..80).flat_map(|first| (first..80).map(f64::from)).collect();
    Rows { columns: vec![groups.clone().into()], ..table(objective, groups.len(), 1, weighted) }
}

#[test]
fn pairs_match_the_definition_in_groups_of_every_size() {
    // Most pairs that are left out would be NaN.
    let objective =
        objective("pairs(where(y > other(y), log(y - other(y) + 1)*exp(other(f) - f), 0), by=group)");
    for weighted in [false, true] {
        let rows = groups_of_every_size(&objective, weighted);
        let (f, y, group) = (scores(rows.len(), 2), &rows.labels[0], &rows.columns[0]);
        let found = evaluate(&objective, &rows, &f, Order::Hessian).unwrap();
        let term = |i: usize, j: usize| (y[i] - y[j]).max(0.0).ln_1p() * (f[j] - f[i]).exp();
        for i in (0..rows.len()).filter(|&i| rows.weight(i) > 0.0) {
            let others = || (0..rows.len()).filter(|&j| group[j] == group[i]);
            let above: f64 = others().map(|j| rows.weight(j) * term(i, j)).sum();
            let below: f64 = others().map(|j| rows.weight(j) * term(j, i)).sum();
            let found = [found.value[i], found.gradient[i], found.hessian[i]];
            assert_close(&found, &[above, below - above, below + above], 1e-11, &format!("row {i}"));
        }
    }
}

#[test]
fn ranks_break_ties_by_row_in_groups_of_every_size() {
    let objective = objective("rank(f, by=group) + f");
    for weighted in [false, true] {
        let rows = groups_of_every_size(&objective, weighted);
        let f: Vec<f64> = scores(rows.len(), 2).iter().map(|score| (3.0 * score).round()).collect();
        let (found, group) = (evaluate(&objective, &rows, &f, Order::Value).unwrap(), &rows.columns[0]);
        for i in 0..rows.len() {
            let is_before =
                |&j: &usize| group[j] == group[i] && rows.weight(j) > 0.0 && (f[j], j) < (f[i], i);
            assert_eq!(
                found.value[i],
                (1 + (0..rows.len()).filter(is_before).count()) as f64 + f[i],
                "row {i}"
            );
        }
    }
}
