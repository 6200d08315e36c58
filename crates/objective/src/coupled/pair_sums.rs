//! Sums over pairs, through the tape.
//!
//! What reads only one row of a pair is computed once a row. Runs of pairs are cut into tiles of a fixed
//! size, whose values are packed side by side so that the tape sees long arrays however small the groups.

use lossmith_autodiff::tape::{Input, Runner, Tape};
use lossmith_autodiff::{Graph, Node, NodeId};
use rayon::prelude::*;

use super::Side;
use super::pair_index::{PairIndex, Run, Task};
use crate::inputs::{Inputs, split};
use crate::symbols::Symbols;

/// The pairs in a tile. A run's last tile is padded, and its padding is masked out of the sums.
const TILE: usize = 4;
/// The tiles that go through the tape at once.
const BATCH: usize = 64;
/// By the number of pairs in a tile, all bits set in their lanes.
const MASKS: [[u64; TILE]; TILE + 1] =
    [[0; TILE], [!0, 0, 0, 0], [!0, !0, 0, 0], [!0, !0, !0, 0], [!0; TILE]];

type Batch = [[f64; TILE]; BATCH];

/// Several sums over the same pairs.
#[derive(Debug)]
pub(super) struct PairSums {
    /// The expressions of one row that the operands are made of.
    row_tape: Tape,
    /// The operands.
    pair_tape: Tape,
    /// For each input of `pair_tape`: which output of `row_tape`, at which row.
    parts: Vec<(usize, Side)>,
    /// The row that each operand is added to.
    sides: Vec<Side>,
}

/// One thread's working memory. Arrays over a task's span are padded by a tile.
struct Scratch {
    row_runner: Runner,
    pair_runner: Runner,
    gathered: Vec<Vec<f64>>,
    row_values: Vec<f64>,
    packed: Vec<Batch>,
    results: Vec<Batch>,
}

impl PairSums {
    pub fn new(symbols: &mut Symbols, sums: &[(Side, NodeId)]) -> Self {
        let (sides, operands): (Vec<Side>, Vec<NodeId>) = sums.iter().copied().unzip();
        let mut one_sided = symbols.largest(&operands, |reads| !(reads.own && reads.other));
        one_sided.retain(|&node| symbols.graph.as_constant(node).is_none());
        let (mut row_roots, mut parts) = (Vec::new(), Vec::new());
        for &node in &one_sided {
            let own = symbols.at_own(node);
            if !row_roots.contains(&own) {
                row_roots.push(own);
            }
            let output = row_roots.iter().take_while(|&&root| root != own).count();
            parts.push((output, if own == node { Side::Own } else { Side::Other }));
        }
        let pair_tape = cut_at(&symbols.graph, &operands, &one_sided);
        Self { row_tape: Tape::new(&symbols.graph, &row_roots), pair_tape, parts, sides }
    }

    /// Writes each sum for every row of the table.
    pub fn run(&self, index: &PairIndex, inputs: &Inputs, sums: &mut [Vec<f64>]) {
        let scratch = || Scratch {
            row_runner: self.row_tape.runner(),
            pair_runner: self.pair_tape.runner(),
            gathered: vec![Vec::new(); inputs.variables.len()],
            row_values: Vec::new(),
            packed: vec![[[0.0; TILE]; BATCH]; self.parts.len()],
            results: vec![[[0.0; TILE]; BATCH]; self.sides.len()],
        };
        let run_task = |scratch: &mut Scratch, task: &Task| {
            self.evaluate_rows(&index.rows[task.span.clone()], inputs, scratch);
            self.sum_pairs(task, scratch)
        };
        let partial_sums: Vec<Vec<f64>> = index.tasks.par_iter().map_init(scratch, run_task).collect();
        sums.par_iter_mut().enumerate().for_each(|(output, sum)| {
            sum.fill(0.0);
            for (task, partial) in index.tasks.iter().zip(&partial_sums) {
                let partial = &partial[output * (task.span.len() + TILE)..];
                index.rows[task.span.clone()]
                    .iter()
                    .zip(partial)
                    .for_each(|(&row, part)| sum[row as usize] += part);
            }
        });
    }

    fn evaluate_rows(&self, rows: &[u32], inputs: &Inputs, scratch: &mut Scratch) {
        let Scratch { row_runner, gathered, row_values, .. } = scratch;
        for &number in self.row_tape.inputs() {
            if let Input::Rows(values) = inputs.get(number, 0..inputs.len) {
                gathered[number as usize].clear();
                gathered[number as usize].extend(rows.iter().map(|&row| values[row as usize]));
            }
        }
        let input = |number| match inputs.get(number, 0..0) {
            Input::Rows(_) => Input::Rows(&gathered[number as usize]),
            uniform => uniform,
        };
        let stride = rows.len() + TILE;
        row_values.resize(self.row_tape.outputs() * stride, 0.0);
        row_runner.run(rows.len(), input, split(row_values, stride).map(|values| &mut values[..rows.len()]));
    }

    fn sum_pairs(&self, task: &Task, scratch: &mut Scratch) -> Vec<f64> {
        let stride = task.span.len() + TILE;
        let mut sums = vec![0.0; self.sides.len() * stride];
        let mut tiles = Vec::with_capacity(BATCH);
        for &Run { own, first, len } in &task.runs {
            for done in (0..len).step_by(TILE) {
                tiles.push(Run { own, first: first + done, len: (len - done).min(TILE as u32) });
                if tiles.len() == BATCH {
                    self.sum_batch(&tiles, stride, scratch, &mut sums);
                    tiles.clear();
                }
            }
        }
        self.sum_batch(&tiles, stride, scratch, &mut sums);
        sums
    }

    fn sum_batch(&self, tiles: &[Run], stride: usize, scratch: &mut Scratch, sums: &mut [f64]) {
        let Scratch { pair_runner, row_values, packed, results, .. } = scratch;
        for (&(output, side), packed) in self.parts.iter().zip(packed.iter_mut()) {
            let values = &row_values[output * stride..][..stride];
            let lanes = packed.iter_mut().zip(tiles);
            match side {
                Side::Own => lanes.for_each(|(lanes, tile)| *lanes = [values[tile.own as usize]; TILE]),
                Side::Other => lanes
                    .for_each(|(lanes, tile)| lanes.copy_from_slice(&values[tile.first as usize..][..TILE])),
            }
        }
        let input = |number: u32| Input::Rows(packed[number as usize][..tiles.len()].as_flattened());
        let outputs = results.iter_mut().map(|batch| batch[..tiles.len()].as_flattened_mut());
        pair_runner.run(tiles.len() * TILE, input, outputs);
        for ((side, results), sums) in self.sides.iter().zip(results.iter()).zip(split(sums, stride)) {
            let terms = tiles.iter().zip(results).map(|(tile, lanes)| (tile, masked(lanes, tile.len)));
            match side {
                Side::Own => {
                    terms.for_each(|(tile, [a, b, c, d])| sums[tile.own as usize] += (a + c) + (b + d))
                }
                Side::Other => terms.for_each(|(tile, lanes)| {
                    sums[tile.first as usize..][..TILE]
                        .iter_mut()
                        .zip(lanes)
                        .for_each(|(sum, lane)| *sum += lane);
                }),
            }
        }
    }
}

#[inline]
fn masked(lanes: &[f64; TILE], len: u32) -> [f64; TILE] {
    let mask = &MASKS[len as usize];
    std::array::from_fn(|lane| f64::from_bits(lanes[lane].to_bits() & mask[lane]))
}

/// A tape for `roots` whose inputs are the sorted nodes of `cut`, by their places there.
fn cut_at(graph: &Graph, roots: &[NodeId], cut: &[NodeId]) -> Tape {
    let mut upper = Graph::new();
    let mut copies = std::collections::HashMap::new();
    for id in graph.reachable(roots) {
        let node = match cut.binary_search(&id) {
            Ok(place) => Node::Input(place as u32),
            Err(_) => graph.node(id).map(|child| copies[&child]),
        };
        copies.insert(id, upper.insert(node));
    }
    Tape::new(&upper, &roots.iter().map(|root| copies[root]).collect::<Vec<_>>())
}
