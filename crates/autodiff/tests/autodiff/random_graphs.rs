//! Every way to differentiate agrees on random graphs.

use lossmith_autodiff::tape::{Input, Tape};
use lossmith_autodiff::{Binary, Compiled, Curvature, Dual, Dual2, Graph, Mode, NodeId, Real, Unary};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const INPUTS: [u32; 4] = [0, 1, 2, 3];
const NAMES: [&str; 4] = ["a", "b", "c", "d e"];

/// One step of a random function: what to do, and to which earlier values.
type Step = (usize, usize, usize);

/// Operations that keep values modest and inside every domain, so that all ways must agree.
fn apply<T: Real>(operation: usize, a: T, b: T) -> T {
    let (positive, bounded) = (a.square() + 0.5, a.atan() * 2.0);
    match operation {
        0 => a + b,
        1 => a - b,
        2 => bounded * b,
        3 => b / positive,
        4 => positive.powf(b.sin()),
        5 => a.min(b + 0.25),
        6 => a.max(b * 0.5 - 0.125),
        7 => a.less(b + 0.375).select(a.sin(), b.cos()),
        8 => (a - 0.0625).abs(),
        9 => a.logaddexp(b),
        10 => positive.sqrt() + positive.ln(),
        11 => bounded.exp() - b.tanh(),
        12 => bounded.exp_m1() + positive.ln_1p(),
        13 => bounded.sinh() - bounded.cosh(),
        14 => (T::one() - a.sigmoid()) * b.softplus(),
        15 => a.erf() + b.erfc() + a.normal_cdf(),
        16 => bounded.normal_cdf().ln() + bounded.cosh().ln(),
        17 => positive.lgamma() - (positive + b.sigmoid()).lgamma(),
        18 => (bounded.exp() + b.sin().exp() + 1.0).ln(),
        19 => (T::one() - (-positive).exp()).ln(),
        20 => b.xlogy(positive),
        21 => bounded.exp() / (bounded.exp() + b.cos().exp()),
        22 => a.unary(Unary::NormalHazard) + positive.binary(Binary::LgammaDifference, b.sigmoid()),
        23 => bounded.i0() * b.i1e() + a.i0().ln() + (a + 0.1875).i0e() - bounded.i1(),
        24 => b.atan2(positive) + positive.atan2(a),
        25 => a.interp(&[-0.9375, 0.3125, 1.6875], &[b, 1.0.into(), bounded]),
        _ => -a * 3.0 + 1.0,
    }
}

fn run<T: Real>(steps: &[Step], inputs: &[T]) -> T {
    let mut values = inputs.to_vec();
    for &(operation, a, b) in steps {
        values.push(apply(operation, values[a % values.len()], values[b % values.len()]));
    }
    values.into_iter().rev().take(6).fold(T::zero(), |sum, value| sum + value).atan()
}

fn traced(steps: &[Step]) -> (Graph, NodeId) {
    let (graph, roots) = Graph::trace(4, |inputs| [run(steps, inputs)]).unwrap();
    (graph, roots[0])
}

/// The derivatives by input `i`, and by `i` and `j`.
fn by_duals(steps: &[Step], point: &[f64], i: usize, j: usize) -> (f64, f64) {
    let seed = |k: usize| Dual::new(Dual::new(point[k], f64::from(k == j)), f64::from(k == i).into());
    let tangent = run(steps, &[0, 1, 2, 3].map(seed)).tangent;
    (tangent.value, tangent.tangent)
}

fn on_tape(graph: &Graph, nodes: &[NodeId], point: &[f64]) -> Vec<f64> {
    let mut results = vec![0.0; nodes.len()];
    let input = |number: u32| Input::Rows(&point[number as usize..][..1]);
    Tape::new(graph, nodes).runner().run(1, input, results.chunks_mut(1));
    results
}

fn agree(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    found.len() == expected.len()
        && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * (1.0 + b.abs()))
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..27_usize, 0..64_usize, 0..64_usize), 1..12)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn forward_reverse_duals_and_tape_agree(steps in steps(), point in prop::array::uniform4(-2.0..2.0_f64)) {
        let (mut graph, root) = traced(&steps);
        let gradient: Vec<f64> = (0..4).map(|i| by_duals(&steps, &point, i, i).0).collect();
        let hessian: Vec<f64> = (0..16).map(|at| by_duals(&steps, &point, at / 4, at % 4).1).collect();
        let diagonal: Vec<f64> = hessian.iter().step_by(5).copied().collect();
        let product: Vec<f64> = hessian.chunks(4).map(|row| row.iter().zip(point).map(|(h, x)| h * x).sum()).collect();
        let vector = INPUTS.map(|number| graph.input(number));
        let mut claims = vec![(graph.hessian_diagonal(root, &INPUTS).unwrap(), &diagonal)];
        for mode in [Mode::Forward, Mode::Reverse] {
            claims.push((graph.gradient(root, &INPUTS, mode), &gradient));
            claims.push((graph.jacobian(&[vector[0], root], &INPUTS, mode).remove(1), &gradient));
            claims.push((graph.hessian(root, &INPUTS, mode).concat(), &hessian));
            claims.push((graph.hessian_vector_product(root, &INPUTS, &vector, mode), &product));
        }
        let value = vec![run(&steps, &point)];
        for found in [graph.derivatives(root, &INPUTS, Curvature::Full).unwrap(), graph.readable_derivatives(root, &INPUTS, Curvature::Full).unwrap()] {
            claims.extend(found.between_kinks.map(|cheap| (cheap.hessian, &hessian)));
            claims.extend([(vec![found.value], &value), (found.gradient, &gradient), (found.hessian, &hessian)]);
        }
        let compiled = Compiled::new(4, |inputs| run(&steps, inputs)).unwrap();
        prop_assert!(agree(&compiled.gradient(&point), &gradient, 1e-9));
        prop_assert!(agree(compiled.hessian(&point).as_slice().unwrap(), &hessian, 1e-9));
        let second = run(&steps, &[0, 1, 2, 3].map(|k| Dual2::new(point[k], f64::from(k == 1), 0.0)));
        prop_assert!(agree(&[second.value, second.first, second.second], &[value[0], gradient[1], diagonal[1]], 1e-9));
        for (index, (nodes, expected)) in claims.into_iter().enumerate() {
            let found = graph.evaluate(&nodes, &point);
            prop_assert!(agree(&found, expected, 1e-9), "claim {index}: {found:?} for {expected:?}");
            prop_assert!(agree(&on_tape(&graph, &nodes, &point), expected, 1e-9), "claim {index} on the tape");
        }
    }

    #[test]
    fn duals_match_finite_differences(steps in steps(), point in prop::array::uniform4(-2.0..2.0_f64), i in 0..4_usize) {
        let moved = |by: f64| std::array::from_fn::<f64, 4, _>(|k| point[k] + if k == i { by } else { 0.0 });
        let (ahead, behind) = (moved(1e-6), moved(-1e-6));
        let slope = (run(&steps, &ahead) - run(&steps, &behind)) / 2e-6;
        let curvature = (by_duals(&steps, &ahead, i, i).0 - by_duals(&steps, &behind, i, i).0) / 2e-6;
        let (first, second) = by_duals(&steps, &point, i, i);
        prop_assert!(agree(&[first, second], &[slope, curvature], 1e-6));
    }

    #[test]
    fn printing_and_parsing_keeps_every_bit(steps in steps(), point in prop::array::uniform4(-2.0..2.0_f64)) {
        let (mut graph, root) = traced(&steps);
        for node in [root, graph.derivatives(root, &[0], Curvature::Diagonal).unwrap().hessian[0]] {
            let (parsed, parsed_root) = Graph::parse(&graph.print(node, &NAMES), &NAMES).unwrap();
            prop_assert_eq!(parsed.evaluate(&[parsed_root], &point), graph.evaluate(&[node], &point));
        }
    }
}
