//! Tests of the crate as its users see it.

mod catalogue;
mod functions;
mod hygiene;
mod language;
mod refusals;

use lossmith_losses::{Loss, Program, Shape, Source};

fn program(spec: &str, labels: usize, classes: Option<usize>) -> Program {
    Loss::new(spec).unwrap().program(Shape { labels, classes }).unwrap()
}

/// The stabilised value, then the predictions. `row` is the scores, the labels and the columns.
fn evaluate(program: &Program, row: &[f64]) -> Vec<f64> {
    let learned = program.sources[row.len()..].iter().map(|source| match source {
        Source::Learned(index) => program.learned[*index].start,
        _ => f64::NAN,
    });
    let mut graph = program.graph.clone();
    let roots: Vec<_> =
        [program.value].into_iter().chain(program.predictions.iter().map(|it| it.node)).collect();
    let roots = graph.stabilize(&roots);
    graph.evaluate(&roots, &row.iter().copied().chain(learned).collect::<Vec<_>>())
}

#[track_caller]
fn assert_close(found: &[f64], expected: &[f64]) {
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-9 * b.abs() + 1e-12;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(close),
        "{found:?} is not {expected:?}"
    );
}
