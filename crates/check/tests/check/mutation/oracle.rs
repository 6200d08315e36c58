//! Whether two formulas are the same function, by their values on random tables.
//!
//! It shares nothing with the checker: it takes no derivative, reads no branch, and is told what the labels are.

use fastrand::Rng;
use lossmith_losses::{Loss, ParameterValue, Shape};
use lossmith_objective::{Cluster, Constants, Objective, Order, Rows};

use super::cases::{Case, Labels};

const ROWS: usize = 400;
/// Values tried for each parameter, wherever the loss takes them.
const PARAMETERS: [f64; 7] = [0.3, 0.8, 1.0, 1.3, 2.0, 2.7, 6.0];

/// Labels, columns, and scores by output.
pub struct Sample {
    pub rows: Rows<'static>,
    pub scores: Vec<f64>,
}

/// A formula in the names of a loss, as an objective for each output. `None` if it is not valid.
pub fn compile(loss: &Loss, formula: &str) -> Option<Vec<Objective>> {
    let shape = loss.example_shape(None, None);
    let (whole, program) = (loss.with_value(formula).ok()?, loss.program(shape).ok()?);
    let outputs = program.outputs();
    let element = |k: usize| {
        let loss = whole.with_value(&format!("where(1, {}, f)[{k}]", Loss::PREVIOUS_VALUE)).ok()?;
        Objective::new(&loss, shape)
            .ok()
            .filter(|it| it.outputs() == outputs && it.program().columns == program.columns)
    };
    (0..outputs).map(element).collect()
}

/// The values of a compiled formula, by output, with `shift` added to each learned constant.
pub fn values(formula: &[Objective], Sample { rows, scores }: &Sample, shift: f64) -> Vec<f64> {
    let output = |objective: &Objective| {
        let (cluster, start) = (Cluster::default(), objective.initial_constants());
        let mut constants =
            Constants { learned: start.learned.iter().map(|it| it + shift).collect(), ..start };
        objective.refresh_statistics(rows, scores, &mut constants, &cluster).unwrap();
        objective
            .table(rows, &cluster)
            .unwrap()
            .evaluate(scores, &constants, Order::Value)
            .unwrap()
            .value
            .clone()
    };
    formula.iter().flat_map(output).collect()
}

/// One loss with several choices of parameters, and a table.
pub struct Oracle {
    losses: Vec<Loss>,
    sample: Sample,
}

impl Oracle {
    pub fn new(case: &Case) -> Self {
        let loss = Loss::new(case.loss).unwrap();
        let shape = loss.example_shape(None, None);
        let mut losses = vec![loss.clone()];
        for parameter in loss.parameters() {
            // Only a loss that makes cases of a parameter is meant for more than positive values.
            let signed =
                if case.loss.contains(&format!("{} == 0", parameter.name)) { &[0.0, -2.0][..] } else { &[] };
            for &number in PARAMETERS.iter().chain(signed) {
                let value: ParameterValue = match &parameter.value {
                    ParameterValue::Number(_) => number.into(),
                    ParameterValue::List(list) => {
                        list.iter().map(|it| it * number).collect::<Vec<_>>().into()
                    }
                };
                losses.extend(
                    loss.with_parameter(&parameter.name, value).ok().filter(|it| it.program(shape).is_ok()),
                );
            }
        }
        Self { sample: sample(&loss, shape, case.labels), losses }
    }

    /// Whether `mutant` is another function than `original`. `None` if it is not valid.
    pub fn differ(&self, original: &str, mutant: &str) -> Option<bool> {
        for loss in &self.losses {
            let (original, mutant) = (compile(loss, original).unwrap(), compile(loss, mutant)?);
            for shift in [0.0, 0.6] {
                let [expected, found] = [&original, &mutant].map(|it| values(it, &self.sample, shift));
                let is_same =
                    |(a, b): (&f64, &f64)| !a.is_finite() || (a - b).abs() <= 1e-7 * a.abs() + 1e-10;
                if !expected.iter().zip(&found).all(is_same) {
                    return Some(true);
                }
            }
        }
        Some(false)
    }
}

fn sample(loss: &Loss, shape: Shape, kind: Labels) -> Sample {
    let (program, rng) = (loss.program(shape).unwrap(), &mut Rng::with_seed(1));
    let mut labels = vec![(0..ROWS).map(|_| draw(kind, rng)).collect::<Vec<f64>>()];
    if shape.labels == 2 {
        let upper = |&lower: &f64| [lower, lower + 3.0 * rng.f64(), f64::INFINITY][rng.usize(..3)];
        labels.push(labels[0].iter().map(upper).collect());
    }
    let column = |(at, name): (usize, &String)| -> Vec<f64> {
        let cell = |row: usize| match name.as_str() {
            "group" => (row / 5) as f64,
            "w" => draw(Labels::Fraction, rng),
            "age" => rng.u8(18..90).into(),
            _ if name == "event" || program.level(at).is_some() => draw(Labels::Binary, rng),
            _ => draw(Labels::Positive, rng),
        };
        (0..ROWS).map(cell).collect()
    };
    let columns = program.columns.iter().enumerate().map(column).map(Into::into).collect();
    let scores =
        (0..ROWS * program.outputs()).map(|at| [1.0, 3.0, 8.0][at % 3] * (2.0 * rng.f64() - 1.0)).collect();
    Sample {
        rows: Rows { labels: labels.into_iter().map(Into::into).collect(), columns, weights: None },
        scores,
    }
}

fn draw(kind: Labels, rng: &mut Rng) -> f64 {
    let (uniform, die) = (rng.f64(), rng.usize(..4));
    match kind {
        Labels::Real => 10.0 * uniform - 5.0,
        Labels::Amount if die == 0 => 0.0,
        Labels::Positive | Labels::Amount | Labels::Interval => (6.0 * uniform - 3.0).exp(),
        Labels::Binary => uniform.round(),
        Labels::Sign => (uniform - 0.5).signum(),
        Labels::Fraction => [0.0, 1.0, uniform, uniform][die],
        Labels::Proportion => uniform,
        Labels::Class => (3.0 * uniform).floor(),
    }
}
