//! The pairs of rows that a guard lets through, in blocks.
//!
//! Within a group, rows are sorted by what the guard reads. A condition such as `y > other(y)` then leaves
//! most blocks of a large group full or empty, and gives small groups much the same shape.

use std::ops::Range;

use lossmith_autodiff::NodeId;
use lossmith_autodiff::tape::{Input, Tape};
use rayon::prelude::*;

use super::bundle::{Block, Bundle, EDGE};
use super::cells::Cells;
use super::layout::values_of;
use crate::Rows;
use crate::symbols::{Symbols, Variable};

/// About how many pairs, before the guard, make one parallel task.
const TASK_PAIRS: usize = 1 << 16;
/// The most tasks that one group is cut into. Each has sums for the whole group.
const TASKS_PER_GROUP: usize = 64;

#[derive(Debug)]
pub(super) struct Task {
    /// The whole groups that the pairs lie in, as a range of [`PairIndex::rows`].
    pub span: Range<usize>,
    pub bundles: Vec<Bundle>,
}

#[derive(Debug)]
pub(super) struct PairIndex {
    /// The table's rows, group by group.
    pub rows: Vec<u32>,
    pub tasks: Vec<Task>,
}

/// Some rows of a group, each to be paired with the whole group.
struct Share {
    owns: Range<usize>,
    group: Range<usize>,
}

impl PairIndex {
    pub fn new(symbols: &mut Symbols, table: &Rows, groups: &Cells, guard: NodeId) -> Self {
        let tape = Tape::new(&symbols.graph, &[guard]);
        // By input number: its values, and whether it reads the other row.
        let mut inputs = vec![(Vec::new(), false); symbols.variables.len()];
        let mut sorted = groups.clone();
        for &number in tape.inputs() {
            let input = symbols.graph.input(number);
            let own = symbols.at_own(input);
            let values = values_of(symbols, table, own);
            if own != input && symbols.as_variable(own) != Some(Variable::Weight) {
                sorted = sorted.refine(&values);
            }
            inputs[number as usize] = (values, own != input);
        }
        let rows = sorted.rows;
        for (values, _) in inputs.iter_mut().filter(|(values, _)| !values.is_empty()) {
            *values = rows.iter().map(|&row| values[row as usize]).collect();
        }
        let tasks = divide(groups).par_iter().map(|shares| task(shares, &tape, &inputs)).collect();
        Self { rows, tasks }
    }
}

/// The shares of each task. They depend on the groups alone, and not on the number of threads.
fn divide(groups: &Cells) -> Vec<Vec<Share>> {
    let (mut tasks, mut pairs) = (Vec::<Vec<Share>>::new(), TASK_PAIRS);
    for group in groups.ranges().filter(|group| group.len() > 1) {
        let step = TASK_PAIRS.div_ceil(group.len()).max(group.len().div_ceil(TASKS_PER_GROUP));
        let step = step.next_multiple_of(EDGE);
        for first in group.clone().step_by(step) {
            if pairs >= TASK_PAIRS {
                tasks.push(Vec::new());
                pairs = 0;
            }
            let owns = first..group.end.min(first + step);
            pairs += owns.len() * group.len();
            let last = tasks.len() - 1;
            tasks[last].push(Share { owns, group: group.clone() });
        }
    }
    tasks
}

fn task(shares: &[Share], guard: &Tape, inputs: &[(Vec<f64>, bool)]) -> Task {
    let span = shares[0].group.start..shares[shares.len() - 1].group.end;
    let (mut runner, mut passes, mut blocks) = (guard.runner(), Vec::new(), Vec::new());
    for Share { owns, group } in shares {
        passes.resize(group.len(), 0.0);
        for owns in edges(owns) {
            let mut band: Vec<Block> = edges(group)
                .map(|others| Block {
                    firsts: [owns.start, others.start].map(|first| (first - span.start) as u32),
                    lens: [owns.len(), others.len()],
                    partners: [0; EDGE],
                })
                .collect();
            for (position, own) in owns.enumerate() {
                let input = |number: u32| match &inputs[number as usize] {
                    (values, true) => Input::Rows(&values[group.clone()]),
                    (values, false) => Input::Uniform(values[own]),
                };
                runner.run(group.len(), input, [&mut passes[..]]);
                passes[own - group.start] = 0.0;
                for (block, passes) in band.iter_mut().zip(passes.chunks(EDGE)) {
                    block.partners[position] =
                        passes.iter().rfold(0, |bits, &passes| bits << 1 | u32::from(passes != 0.0));
                }
            }
            blocks.extend(band.into_iter().filter(|block| block.partners != [0; EDGE]));
        }
    }
    Task { span, bundles: Bundle::all(blocks) }
}

/// Cuts rows into the sides of blocks.
fn edges(rows: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(EDGE).map(|first| first..rows.end.min(first + EDGE))
}
