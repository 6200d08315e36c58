//! Every SIMD level that this processor has, against the scalar evaluator.

use std::sync::Arc;

use fearless_simd::Level;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Input, Runner, Tape};
use crate::graph::{Graph, Node, NodeId};
use crate::primitive::{Binary, Unary};

const EXACT_UNARY: [Unary; 6] = [Unary::Neg, Unary::Abs, Unary::Sign, Unary::Not, Unary::Fixed, Unary::Sqrt];
const EXACT_BINARY: [Binary; 13] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Scale, Min, Max, Less, LessEqual, Equal, NotEqual, And, Or]
};

fn runners(tape: &Tape) -> Vec<Runner> {
    let best = Level::new();
    let mut levels = vec![best, Level::baseline()];
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    levels.extend(best.as_avx2().map(Level::Avx2).into_iter().chain(best.as_sse4_2().map(Level::Sse4_2)));

    levels.into_iter().map(|level| Runner::new(Arc::clone(&tape.0), level)).collect()
}

/// Limits, whole numbers, and magnitudes from subnormal to huge, of both signs.
fn probes(count: u32) -> Vec<f64> {
    let mut probes = vec![0.0, 0.5, 1.0, 2.0, 3.0, 8.0, 20.0, 709.7, 710.2, 745.0, 5e-324, 1e-310];
    probes.extend([f64::MAX, f64::INFINITY, f64::NAN]);
    for share in (0..count).map(|k| (f64::from(k) + 0.37) / f64::from(count)) {
        probes.extend([
            3.0 * share,
            40.0 * share,
            (40.0 * share - 20.0).exp(),
            (1400.0 * share - 700.0).exp(),
        ]);
    }
    probes.iter().flat_map(|&x| [x, -x]).collect()
}

fn same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

/// Checks a node of inputs 0 and 1 against the oracle, and each row against that row run alone.
fn check(graph: &Graph, node: NodeId, inputs: [&[f64]; 2], relative: f64, absolute: f64) {
    let len = inputs[0].len();
    for mut runner in runners(&Tape::new(graph, &[node])) {
        let mut results = vec![0.0; len];
        runner.run(len, |number| Input::Rows(inputs[number as usize]), [&mut results[..]]);
        for (row, &found) in results.iter().enumerate() {
            let at = inputs.map(|input| input[row]);
            let expected = graph.evaluate(&[node], &at)[0];
            let close =
                expected.is_finite() && (found - expected).abs() <= relative * expected.abs() + absolute;
            assert!(
                close || same(found, expected),
                "{:?} at {at:?}: {found:e}, not {expected:e}",
                graph.node(node)
            );
            let mut alone = [0.0];
            runner.run(1, |number| Input::Uniform(at[number as usize]), [&mut alone[..]]);
            assert!(same(alone[0], found), "{:?} at {at:?} depends on its neighbours", graph.node(node));
        }
    }
}

#[test]
fn functions_of_one_number_match_the_oracle() {
    use Unary::*;
    let x = probes(500);
    let groups: [(&[Unary], f64, f64); 6] = [
        (&EXACT_UNARY, 0.0, 0.0),
        (&[LogI0, LogI0Excess, BesselRatio(0), BesselRatio(1), BesselRatioExcess], 0.0, 0.0),
        (&[Exp, Expm1, Log, Log1p, Floor, Sin, Cos, Atan], 7e-16, 1e-323),
        (&[Sinh, Cosh, Tanh, Sigmoid, Softplus, LogCosh, Log1mExp, Erf], 2e-15, 1e-322),
        (&[Lgamma, Polygamma(0), Polygamma(1), Polygamma(2)], 1e-14, 1e-14),
        (&[Erfc, NormalCdf, LogNormalCdf, NormalHazard, NormalHazardExcess], 5e-13, 1e-320),
    ];
    for (functions, relative, absolute) in groups {
        for &function in functions {
            let mut graph = Graph::new();
            let input = graph.input(0);
            let node = graph.unary(function, input);
            check(&graph, node, [&x, &x], relative, absolute);
        }
    }
}

#[test]
fn functions_of_two_numbers_match_the_oracle() {
    use Binary::*;
    let x = probes(9);
    let (a, b): (Vec<f64>, Vec<f64>) = x.iter().flat_map(|&a| x.iter().map(move |&b| (a, b))).unzip();
    let groups: [(&[Binary], f64, f64); 4] = [
        (&EXACT_BINARY, 0.0, 0.0),
        (&[Pow], 3e-13, 1e-320),
        (&[LogAddExp, Atan2], 1e-15, 1e-15),
        (&[LgammaDifference, PolygammaDifference(0), PolygammaDifference(2)], 1e-11, 1e-11),
    ];
    for (functions, relative, absolute) in groups {
        for &function in functions {
            let mut graph = Graph::new();
            let (first, second) = (graph.input(0), graph.input(1));
            let node = graph.binary(function, first, second);
            check(&graph, node, [&a, &b], relative, absolute);
        }
    }
}

#[test]
fn gamma_differences_keep_their_digits_at_large_arguments() {
    let (a, b) = ([0.3, 7.5, 9.0, 40.0, 1e6, 1e12, 1e20], [3.0; 7]);
    for function in [Binary::LgammaDifference, Binary::PolygammaDifference(0), Binary::PolygammaDifference(1)]
    {
        let mut graph = Graph::new();
        let (first, second) = (graph.input(0), graph.input(1));
        let node = graph.binary(function, first, second);
        check(&graph, node, [&a, &b], 1e-13, 0.0);
    }
}

#[test]
fn constant_powers_match_the_oracle() {
    let mut x = probes(50);
    x.retain(|&x| x != f64::NEG_INFINITY);
    for power in [-3.0, -1.5, -1.0, -0.5, 0.0, 0.5, 1.0, 1.3, 2.0, 2.5, 7.0, 16.0, 17.0] {
        let mut graph = Graph::new();
        let (base, exponent) = (graph.input(0), graph.constant(power));
        let node = graph.insert(Node::Binary(Binary::Pow, base, exponent));
        check(&graph, node, [&x, &x], 3e-13, 1e-307);
    }
}

#[test]
fn only_flagged_rows_take_the_exception() {
    let mut graph = Graph::new();
    let (x, zero) = (graph.input(0), graph.constant(0.0));
    let (three, negated) = (graph.constant(-3.0), graph.unary(Unary::Neg, x));
    let (negative, tie) = (graph.binary(Binary::Less, x, zero), graph.binary(Binary::Equal, negated, three));
    let flag = graph.binary(Binary::Or, negative, tie);
    let x_values: Vec<f64> = (0..2003)
        .map(|row| match row {
            0 | 2002 => -2.0,
            1001 => 3.0,
            _ => 5.0,
        })
        .collect();
    for mut runner in runners(&Tape::with_exception(&graph, &[x, negated], flag, &[negated, flag])) {
        let (mut first, mut second) = (vec![0.0; 2003], vec![0.0; 2003]);
        runner.run(2003, |_| Input::Rows(&x_values), [&mut first[..], &mut second[..]]);
        for (row, &x) in x_values.iter().enumerate() {
            assert_eq!([first[row], second[row]], if x == 5.0 { [5.0, -5.0] } else { [-x, 1.0] });
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Fusing, register reuse, uniform inputs and blocks change no bit of plain arithmetic.
    #[test]
    fn random_arithmetic_is_exact(
        steps in prop::collection::vec((0..24usize, any::<[prop::sample::Index; 3]>()), 1..60),
        outputs in prop::collection::vec(any::<prop::sample::Index>(), 1..6),
        len in 1..700usize,
    ) {
        let mut graph = Graph::new();
        let mut nodes = vec![graph.input(0), graph.input(1), graph.input(2), graph.constant(0.3)];
        for (kind, picks) in steps {
            let [a, b, c] = picks.map(|pick| *pick.get(&nodes));
            nodes.push(graph.insert(match kind {
                0..6 => Node::Unary(EXACT_UNARY[kind], a),
                6..18 => Node::Binary([Binary::Add, Binary::Sub, Binary::Mul, Binary::Scale][kind % 4], a, b),
                18..22 => Node::Binary(*picks[2].get(&EXACT_BINARY[5..]), a, b),
                _ => Node::Select(a, b, c),
            }));
        }
        let outputs: Vec<NodeId> = outputs.iter().map(|pick| *pick.get(&nodes)).collect();
        let x: Vec<f64> = (0..len).map(|row| (row as f64).sin()).collect();
        let y: Vec<f64> = (0..len).map(|row| (row % 3) as f64).collect();
        let inputs = [Input::Rows(&x), Input::Rows(&y), Input::Uniform(-1.7)];
        for mut runner in runners(&Tape::new(&graph, &outputs)) {
            let mut results = vec![0.0; outputs.len() * len];
            runner.run(len, |number| inputs[number as usize], results.chunks_mut(len));
            for row in 0..len {
                for (k, expected) in graph.evaluate(&outputs, &[x[row], y[row], -1.7]).into_iter().enumerate() {
                    prop_assert!(same(results[k * len + row], expected), "output {k} of row {row}");
                }
            }
        }
    }
}
