//! Machine code against the interpreter, bit for bit, at each level that has any.

use std::sync::Arc;

use fearless_simd::Level;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Key, isa};
use crate::graph::{Graph, Node, NodeId};
use crate::primitive::{Binary, Unary};
use crate::tape::compile::Code;
use crate::tape::{Input, Runner, Tape};

const UNARY: [Unary; 15] = {
    use Unary::*;
    [Neg, Abs, Sign, Floor, Not, Sqrt, Exp, Expm1, Log, Log1p, Tanh, Sigmoid, Softplus, LogCosh, Log1mExp]
};
const BINARY: [Binary; 15] = {
    use Binary::*;
    [Add, Sub, Mul, Div, Scale, Pow, Min, Max, Less, LessEqual, Equal, NotEqual, And, Or, LogAddExp]
};
const UNUSUAL: [f64; 14] = {
    let inf = f64::INFINITY;
    [0.0, -0.0, 1.0, -1.0, inf, -inf, f64::NAN, 5e-324, -1e-200, 709.5, -730.0, 800.0, 1e305, 20.0]
};

fn levels() -> impl Iterator<Item = Level> {
    let best = Level::new();
    best.as_avx512().map(Level::Avx512).into_iter().chain(best.as_avx2().map(Level::Avx2))
}

/// Runs the tape that `build` makes with and without machine code, and requires that it had some.
fn compare(build: impl Fn() -> Tape, inputs: &[Input], len: usize) {
    let compiled = build().0;
    let interpreted = Arc::new(Code { source: None, ..Arc::into_inner(build().0).unwrap() });
    for level in levels() {
        let [found, expected] = [&compiled, &interpreted].map(|code| {
            // Each output is followed by a number that must stay as it is.
            let mut results = vec![7.0; code.outputs * (len + 1)];
            let outputs = results.chunks_mut(len + 1).map(|output| &mut output[..len]);
            Runner::new(Arc::clone(code), level).run(len, |number| inputs[number as usize], outputs);
            results
        });
        for (at, (a, b)) in found.iter().zip(&expected).enumerate() {
            let (output, row) = (at / (len + 1), at % (len + 1));
            assert!(
                a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
                "{level:?}, {output}, row {row}: {a:e}, not {b:e}"
            );
        }
        let isa = fearless_simd::dispatch!(level, simd => isa(simd));
        let kernels = compiled.source.as_ref().unwrap().kernels.lock().unwrap();
        assert!(kernels.iter().any(|(Key { isa: made, .. }, kernel)| Some(*made) == isa && kernel.is_some()));
    }
}

#[test]
fn every_operation_has_the_same_bits_on_unusual_numbers() {
    // Each pair fills whole passes, so that a neighbour does not hand it to the interpreter.
    let numbers = || UNUSUAL.into_iter().chain([0.3, -0.7, 2.5, -41.0]);
    let nodes =
        |a, b| UNARY.map(|op| Node::Unary(op, a)).into_iter().chain(BINARY.map(|op| Node::Binary(op, a, b)));
    for constant in [None, Some(0.0), Some(-0.0), Some(2.5), Some(f64::NAN)] {
        let mut graph = Graph::new();
        let (a, b) = (graph.input(0), graph.insert(constant.map_or(Node::Input(1), Node::Constant)));
        for node in nodes(a, b).skip(if constant.is_some() { UNARY.len() } else { 0 }) {
            let root = graph.insert(node);
            let pairs = numbers().flat_map(|a| numbers().map(move |b| (a, b)));
            let (a, b): (Vec<f64>, Vec<f64>) = pairs.flat_map(|pair| [pair; 160]).unzip();
            compare(|| Tape::new(&graph, &[root]), &[Input::Rows(&a), Input::Rows(&b)], a.len());
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Programs that spill registers, have more arrays than address registers, gamble, and meet exceptions.
    #[test]
    fn random_programs_have_the_same_bits(
        steps in prop::collection::vec((0..12usize, any::<[Index; 4]>()), 1..150),
        outputs in prop::collection::vec(any::<[Index; 2]>(), 1..14),
        flag in any::<Option<Index>>(),
        unusual in prop::collection::vec(any::<[Index; 2]>(), 0..6),
        len in 8..900usize,
    ) {
        let mut graph = Graph::new();
        let mut nodes: Vec<NodeId> = (0..5).map(|number| graph.input(number)).collect();
        nodes.extend([0.0, 0.3].map(|number| graph.constant(number)));
        for (kind, [a, b, c, op]) in steps {
            let [a, b, c] = [a, b, c].map(|pick| *pick.get(&nodes));
            let node = match kind {
                0 | 1 => match *op.get(&UNARY[..UNARY.len() - 1]) {
                    // Mostly ordinary arguments, or the interpreter would do all rows.
                    op @ (Unary::Log | Unary::Log1p | Unary::Sqrt) => Node::Unary(op, graph.unary(Unary::Softplus, a)),
                    op => Node::Unary(op, a),
                },
                2 | 3 => Node::Binary(*op.get(&BINARY[6..]), a, b),
                4 => Node::Select(a, b, c),
                5..8 => Node::Binary(Binary::Scale, a, b),
                _ => Node::Binary(*op.get(&BINARY[..3]), a, b),
            };
            nodes.push(graph.insert(node));
        }
        let (usual, rare): (Vec<NodeId>, Vec<NodeId>) = outputs.iter().map(|[a, b]| (*a.get(&nodes), *b.get(&nodes))).unzip();
        let one = graph.constant(1.0);
        let flag = flag.map(|pick| graph.binary(Binary::Equal, *pick.get(&nodes), one));
        let mut rows: Vec<f64> = (0..3 * len).map(|at| if at % 7 == 0 { 0.0 } else { 2.0 * (at as f64).sin() }).collect();
        unusual.iter().for_each(|[at, number]| *at.get_mut(&mut rows) = *number.get(&UNUSUAL));
        let inputs: Vec<Input> = rows.chunks(len).map(Input::Rows).chain([-1.7, 0.4].map(Input::Uniform)).collect();
        let build = || flag.map_or_else(|| Tape::new(&graph, &usual), |flag| Tape::with_exception(&graph, &usual, flag, &rare));
        compare(build, &inputs, len);
    }
}
