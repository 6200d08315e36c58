//! A loss evaluated straight from its definition, row against row, and its finite differences.

use lossmith_autodiff::NodeId;
use lossmith_losses::{Aggregate, Program, Reduction, Source};
use lossmith_objective::{Constants, Rows};

/// The loss of each row.
pub fn values(program: &Program, rows: &Rows, scores: &[f64], constants: &Constants) -> Vec<f64> {
    let len = rows.len();
    let mut inputs = vec![vec![f64::NAN; program.sources.len()]; len];
    for (number, &source) in program.sources.iter().enumerate() {
        let column: Vec<f64> = match source {
            Source::Score(k) => scores[k * len..][..len].to_vec(),
            Source::Label(k) => rows.labels[k].to_vec(),
            Source::Column(k) => rows.columns[k].to_vec(),
            Source::Learned(k) => vec![constants.learned[k]; len],
            Source::Statistic(k) => vec![constants.statistics[k]; len],
            Source::Aggregate(k) => aggregate(program, program.aggregates[k], rows, &inputs),
            Source::Other(_) => continue,
        };
        inputs.iter_mut().zip(column).for_each(|(row, value)| row[number] = value);
    }
    at_each_row(program, program.value, &inputs)
}

fn at_each_row(program: &Program, node: NodeId, inputs: &[Vec<f64>]) -> Vec<f64> {
    inputs.iter().map(|row| program.graph.evaluate(&[node], row)[0]).collect()
}

fn aggregate(program: &Program, aggregate: Aggregate, rows: &Rows, inputs: &[Vec<f64>]) -> Vec<f64> {
    let [group, order, x] = [aggregate.by, aggregate.at_least, Some(aggregate.operand)]
        .map(|node| node.map_or(vec![0.0; rows.len()], |node| at_each_row(program, node, inputs)));
    let entry = aggregate.entry.map(|entry| at_each_row(program, entry, inputs));
    let at_pair = |i: usize, j: usize| {
        let read = |(source, &own): (&Source, &f64)| match *source {
            Source::Other(number) => inputs[j][number as usize],
            _ => own,
        };
        let pair: Vec<f64> = program.sources.iter().zip(&inputs[i]).map(read).collect();
        program.graph.evaluate(&[aggregate.operand], &pair)[0]
    };
    let at_row = |i: usize| {
        let taken =
            (0..rows.len()).filter(|&j| group[j] == group[i] && order[j] >= order[i] && rows.weight(j) > 0.0);
        let taken = taken.filter(|&j| entry.as_ref().is_none_or(|entry| entry[j] < order[i]));
        let sum = |term: &dyn Fn(usize) -> f64| taken.clone().map(|j| rows.weight(j) * term(j)).sum::<f64>();
        match aggregate.reduction {
            Reduction::Sum => sum(&|j| x[j]),
            Reduction::Mean => sum(&|j| x[j]) / sum(&|_| 1.0),
            Reduction::Count => taken.clone().filter(|&j| x[j] != 0.0).count() as f64,
            Reduction::Pairs => sum(&|j| if j == i { 0.0 } else { at_pair(i, j) }),
            Reduction::Rank => 1.0 + taken.clone().filter(|&j| (x[j], j) < (x[i], i)).count() as f64,
        }
    };
    (0..rows.len()).map(at_row).collect()
}

/// The weighted sum of the rows' losses.
pub fn total(program: &Program, rows: &Rows, scores: &[f64], constants: &Constants) -> f64 {
    let values = values(program, rows, scores, constants);
    (0..rows.len()).filter(|&row| rows.weight(row) > 0.0).map(|row| rows.weight(row) * values[row]).sum()
}

/// The first and second derivative at 0, from five points.
pub fn differences(function: impl Fn(f64) -> f64) -> (f64, f64) {
    const STEP: f64 = 1e-3;
    let [a, b, c, d, e] = [-2.0, -1.0, 0.0, 1.0, 2.0].map(|steps| function(steps * STEP));
    ((a - e + 8.0 * (d - b)) / (12.0 * STEP), (16.0 * (b + d) - a - e - 30.0 * c) / (12.0 * STEP * STEP))
}
