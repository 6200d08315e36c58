//! A recorded function, which compiles each kind of derivative when it is first asked for.

use std::sync::OnceLock;

use super::schedule::Schedule;
use super::{CompileError, SparseMatrix};
use crate::differentiate::{Sparse, Wanted};
use crate::expr::Expr;
use crate::graph::{Graph, NodeId};
use crate::tape::math::LANES;
use crate::tape::{Input, Tape};

/// The rows that are evaluated and summed at a time.
const BLOCK: usize = 512;

#[derive(Debug)]
pub(super) struct Recorded {
    graph: Graph,
    pub roots: Vec<NodeId>,
    pub inputs: usize,
    /// If the function is a sum over rows, their columns. The graph reads them as further inputs.
    columns: Option<Vec<Vec<f64>>>,
    programs: [OnceLock<Program>; 3],
}

#[derive(Debug)]
struct Program {
    places: Vec<(usize, usize)>,
    evaluator: Evaluator,
}

#[derive(Debug)]
enum Evaluator {
    Smooth(Schedule),
    /// The last value of `usual` is not 0 where it takes `exact` instead.
    Kinked {
        usual: Schedule,
        exact: Schedule,
    },
    Rows(Tape),
}

impl Recorded {
    pub fn new<Results: IntoIterator<Item = Expr>>(
        inputs: usize,
        columns: Option<Vec<Vec<f64>>>,
        function: impl FnOnce(&[Expr]) -> Results,
    ) -> Result<Self, CompileError> {
        let (graph, roots) = Graph::trace_any_size(inputs + columns.as_ref().map_or(0, Vec::len), function)?;
        Ok(Self { graph, roots, inputs, columns, programs: Default::default() })
    }

    /// The numbers that are wanted at `x`, and the places of those that are derivatives.
    pub fn evaluate(&self, wanted: Wanted, x: &[f64]) -> (Vec<f64>, &[(usize, usize)]) {
        assert!(
            x.len() == self.inputs,
            "the function has {} inputs, but the point has {}",
            self.inputs,
            x.len()
        );
        let Program { places, evaluator } =
            self.programs[wanted as usize].get_or_init(|| self.compile(wanted));
        let numbers = match evaluator {
            Evaluator::Smooth(schedule) => schedule.evaluate(x),
            Evaluator::Kinked { usual, exact } => {
                let mut numbers = usual.evaluate(x);
                if numbers.pop() == Some(0.0) { numbers } else { exact.evaluate(x) }
            }
            Evaluator::Rows(tape) => sum_rows(tape, x, self.columns.as_deref().unwrap_or_default()),
        };
        (numbers, places)
    }

    pub fn jacobian(&self, x: &[f64]) -> SparseMatrix {
        let (numbers, places) = self.evaluate(Wanted::Jacobian, x);
        let entries = places
            .iter()
            .zip(&numbers[self.roots.len()..])
            .map(|(&(row, column), &value)| (row, column, value));
        SparseMatrix { shape: (self.roots.len(), self.inputs), entries: entries.collect() }
    }

    fn compile(&self, wanted: Wanted) -> Program {
        let mut graph = self.graph.clone();
        let Sparse { places, nodes, between_kinks } =
            graph.sparse(&self.roots, &Vec::from_iter(0..self.inputs as u32), wanted);
        let evaluator = match (&self.columns, between_kinks) {
            (Some(_), Some((usual, on_kink))) => {
                Evaluator::Rows(Tape::with_exception(&graph, &usual, on_kink, &nodes))
            }
            (Some(_), None) => Evaluator::Rows(Tape::new(&graph, &nodes)),
            (None, Some((usual, on_kink))) => Evaluator::Kinked {
                usual: Schedule::new(&graph, &[usual, vec![on_kink]].concat()),
                exact: Schedule::new(&graph, &nodes),
            },
            (None, None) => Evaluator::Smooth(Schedule::new(&graph, &nodes)),
        };
        Program { places, evaluator }
    }
}

/// The sum of each output over all rows, in an order that depends only on their number.
fn sum_rows(tape: &Tape, parameters: &[f64], columns: &[Vec<f64>]) -> Vec<f64> {
    let len = columns[0].len();
    let (mut runner, mut sums) = (tape.runner(), vec![0.0; tape.outputs()]);
    let mut terms = vec![0.0; sums.len() * BLOCK.min(len)];
    for first in (0..len).step_by(BLOCK) {
        let rows = BLOCK.min(len - first);
        let input = |number: u32| match parameters.get(number as usize) {
            Some(&value) => Input::Uniform(value),
            None => Input::Rows(&columns[number as usize - parameters.len()][first..][..rows]),
        };
        runner.run(rows, input, terms.chunks_mut(rows).take(sums.len()));
        for (sum, terms) in sums.iter_mut().zip(terms.chunks(rows)) {
            let (vectors, rest) = terms.as_chunks::<LANES>();
            let lanes =
                vectors.iter().fold([0.0; LANES], |lanes, next| std::array::from_fn(|k| lanes[k] + next[k]));
            *sum += lanes.iter().chain(rest).sum::<f64>();
        }
    }
    sums
}
