//! Values and derivatives against tables computed in high precision.

use lossmith_autodiff::{Graph, Mode};

use crate::{close, derivatives};

/// Checks every row, in the form that training uses and in both modes.
fn check(table: &str) {
    let mut failures = Vec::new();
    for line in table.lines().skip(1) {
        let mut cells: Vec<&str> = line.rsplitn(6, ',').collect();
        let formula = cells.pop().unwrap().trim_matches('"');
        let numbers: Vec<f64> = cells.iter().rev().map(|cell| cell.parse().unwrap()).collect();
        let (point, expected) = numbers.split_at(2);
        let mut results = vec![derivatives(formula, point[0], point[1])];
        let (mut graph, root) = Graph::parse(formula, &["f", "y"]).unwrap();
        for mode in [Mode::Forward, Mode::Reverse] {
            let (gradient, hessian) = (graph.gradient(root, &[0], mode), graph.hessian(root, &[0], mode));
            let found = graph.evaluate(&[gradient[0], hessian[0][0]], point);
            results.push([expected[0], found[0], found[1]]);
        }
        let pushed = graph.hessian_diagonal(root, &[0]).unwrap();
        results.push([expected[0], expected[1], graph.evaluate(&pushed, point)[0]]);
        if let Some(way) =
            results.iter().position(|found| !found.iter().zip(expected).all(|(&a, &b)| close(a, b)))
        {
            failures.push(format!("{line}: way {way} gives {:?}", results[way]));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn common_losses_in_their_tails_and_at_their_kinks() {
    check(include_str!("derivatives.csv"));
}

#[test]
fn other_spellings_of_the_same_mathematics() {
    check(include_str!("spellings.csv"));
}
