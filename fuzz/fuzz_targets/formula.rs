//! Any text is refused, or is a loss that can be printed back, differentiated and evaluated.

#![no_main]

use libfuzzer_sys::fuzz_target;
use lossmith_autodiff::Graph;
use lossmith_losses::Link;
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Cluster, Objective, ObjectiveError, Order, Rows};

/// Larger graphs are within the limits, but would leave time for few inputs.
const MOST_NODES: usize = 2000;
/// One more than a SIMD vector holds.
const ROWS: usize = 9;

fuzz_target!(|text: &str| {
    prints_back(text);
    let Ok(loss) = Loss::from_formula(text) else { return };
    for parameter in loss.parameters() {
        let _ = loss.with_parameter(&parameter.name, parameter.value.clone());
    }
    for shape in [loss.example_shape(None, None), Shape { labels: 2, classes: None }] {
        if loss.program(shape).is_ok_and(|program| program.graph.nodes().len() <= MOST_NODES) {
            let _ = evaluate(&loss, shape).map_err(|error| error.to_string());
        }
    }
});

fn prints_back(text: &str) {
    let Ok((graph, root)) = Graph::parse(text, &["f", "y"]) else { return };
    let printed = graph.print(root, &["f", "y"]);
    let (again, again_root) = Graph::parse(&printed, &["f", "y"]).expect("printed text is a formula");
    for point in [[0.3, 1.0], [-2.0, 0.5]] {
        let (before, after) = (graph.evaluate(&[root], &point)[0], again.evaluate(&[again_root], &point)[0]);
        assert!(before == after || before.is_nan() && after.is_nan(), "{before} became {after} in {printed}");
    }
}

fn evaluate(loss: &Loss, shape: Shape) -> Result<(), ObjectiveError> {
    let objective = Objective::new(loss, shape)?;
    _ = objective.derivative_formulas();

    let column = |start: usize| (start..start + ROWS).map(|row| (row % 2) as f64).collect();
    let rows = Rows {
        labels: (0..shape.labels).map(column).collect(),
        columns: (0..objective.program().columns.len()).map(column).collect(),
        weights: Some((0..ROWS).map(|row| row as f64).collect()),
    };
    let scores: Vec<f64> = (0..ROWS * objective.outputs()).map(|at| (at % 7) as f64 / 2.0 - 1.0).collect();
    let constants = objective.initial_constants();

    let link = Link::new(objective.program(), false);
    let columns: Vec<&[f64]> = link.columns().iter().map(|&at| &*rows.columns[at]).collect();
    link.apply(&scores, &columns, &constants);

    let mut table = objective.table(&rows, &Cluster::default())?;
    table.evaluate(&scores, &constants, Order::Hessian)?;
    table.shared_derivatives(&scores, &constants).map(drop)
}
