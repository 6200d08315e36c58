//! The ways of getting a gradient and a Hessian, each set up on the same rows.

use lossmith_autodiff::tape::{Input, Tape};
use lossmith_autodiff::{Mode, NodeId};
use lossmith_losses::Source;
use lossmith_objective::{Derivatives, Order, Rows};
use lossmith_reference::{Reference, RowLoop};

use crate::{duals, fused};

/// The methods, in the order of [`methods`]. Those named `+value` compute the loss's value too, as training does.
pub const NAMES: [&str; 9] = [
    "derived",
    "by hand",
    "duals",
    "num-dual",
    "forward",
    "reverse",
    "derived+value",
    "fused",
    "fused+value",
];

/// Evaluates all rows, and hands the result to its argument.
pub type Method<'a> = Box<dyn FnMut(&mut dyn FnMut(&Derivatives)) + 'a>;

/// Every method that the loss has. Each has been checked against the analytic derivatives.
pub fn methods<'a>(reference: &'a Reference, rows: &'a Rows<'a>, scores: &'a [f64]) -> Vec<Method<'a>> {
    let by_row = |derive: RowLoop| {
        into_arrays(rows, scores, move |out| derive(rows, scores, &mut out.gradient, &mut out.hessian))
    };
    let mut methods = vec![
        derived(reference, rows, scores),
        into_arrays(rows, scores, |out| {
            (reference.derivatives)(rows, scores, &mut out.gradient, &mut out.hessian)
        }),
        by_row(duals::derivatives::<duals::Ours>(reference.name)),
        by_row(duals::derivatives::<duals::NumDual>(reference.name)),
        one_mode(reference, rows, scores, Mode::Forward),
        one_mode(reference, rows, scores, Mode::Reverse),
        with_value(reference, rows, scores),
    ];
    let kernels = [fused::kernel::<false>(reference.name), fused::kernel::<true>(reference.name)];
    methods.extend(
        kernels
            .into_iter()
            .flatten()
            .map(|kernel| into_arrays(rows, scores, move |out| kernel(scores, &rows.labels[0], out))),
    );

    let mut analytic = Vec::new();
    methods[1](&mut |found| analytic = [&found.gradient[..], &found.hessian].concat());
    for (method, name) in methods.iter_mut().zip(NAMES) {
        method(&mut |found| {
            let mut pairs = found.gradient.iter().chain(&found.hessian).zip(&analytic);
            assert!(
                pairs.all(|(a, b)| (a - b).abs() <= 1e-6 * (1.0 + b.abs())),
                "{name} is wrong for {}",
                reference.name
            );
        });
    }
    methods
}

fn into_arrays<'a>(rows: &Rows, scores: &[f64], mut fill: impl FnMut(&mut Derivatives) + 'a) -> Method<'a> {
    let mut out =
        Derivatives { value: vec![0.0; rows.len()], gradient: scores.to_vec(), hessian: scores.to_vec() };
    Box::new(move |receive| {
        fill(&mut out);
        receive(&out);
    })
}

fn derived<'a>(reference: &Reference, rows: &Rows<'a>, scores: &'a [f64]) -> Method<'a> {
    let ((objective, constants), mut extended) = (reference.objective(), rows.clone());
    let mut evaluator = objective.precompute(&mut extended).slope_evaluator();
    into_arrays(rows, scores, move |out| {
        evaluator.evaluate(&extended, scores, &constants, [&mut out.gradient, &mut out.hessian]);
    })
}

fn with_value<'a>(reference: &Reference, rows: &Rows<'a>, scores: &'a [f64]) -> Method<'a> {
    let ((objective, constants), mut rows) = (reference.objective(), rows.clone());
    let mut evaluator = objective.precompute(&mut rows).evaluator(Order::Hessian);
    Box::new(move |receive| receive(evaluator.evaluate(&rows, 0..rows.len(), scores, &constants)))
}

/// A plain tape of the gradient and Hessian, with both sweeps in one mode.
fn one_mode<'a>(reference: &Reference, rows: &'a Rows<'a>, scores: &'a [f64], mode: Mode) -> Method<'a> {
    let (objective, constants) = reference.objective();
    let (mut program, len) = (objective.program().clone(), rows.len());
    let inputs: Vec<u32> = (0..program.outputs()).filter_map(|k| program.input(Source::Score(k))).collect();
    let mut roots: Vec<NodeId> = program.graph.gradient(program.value, &inputs, mode);
    roots.extend(
        program.graph.hessian(program.value, &inputs, mode).iter().enumerate().map(|(k, row)| row[k]),
    );
    let mut runner = Tape::new(&program.graph, &roots).runner();
    into_arrays(rows, scores, move |out| {
        let input = |number: u32| match program.sources[number as usize] {
            Source::Score(k) => Input::Rows(&scores[k * len..][..len]),
            Source::Label(k) => Input::Rows(&rows.labels[k]),
            Source::Column(k) => Input::Rows(&rows.columns[k]),
            Source::Learned(k) => Input::Uniform(constants.learned[k]),
            Source::Statistic(k) => Input::Uniform(constants.statistics[k]),
            Source::Aggregate(_) | Source::Other(_) => unreachable!("references are row-wise"),
        };
        runner.run(len, input, out.gradient.chunks_mut(len).chain(out.hessian.chunks_mut(len)));
    })
}
