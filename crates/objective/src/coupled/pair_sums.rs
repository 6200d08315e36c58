//! Sums over pairs, through the tape.
//!
//! What reads only one row of a pair is computed once a row. The values of a bundle's tiles are then packed
//! side by side, so that the tape sees long arrays however small the groups.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, mask64x8};
use lossmith_autodiff::tape::math::LANES;
use lossmith_autodiff::tape::{Input, Runner, Tape};
use lossmith_autodiff::{Graph, Node, NodeId};
use lossmith_base::simd::transpose;
use rayon::prelude::*;

use super::Side;
use super::bundle::{Bundle, EDGE, Tile};
use super::pair_index::{PairIndex, Task};
use crate::inputs::{Inputs, split};
use crate::symbols::Symbols;

/// The most tiles that go through the tape at once. More would not fit the first-level cache.
const BATCH: usize = 19;
/// Tasks for each thread whose sums are held at one time.
const TASKS_PER_THREAD: usize = 32;

/// Vectors, each on a cache line of its own.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Vectors<const N: usize>([[f64; LANES]; N]);

impl<const N: usize> Vectors<N> {
    const ZERO: Self = Self([[0.0; LANES]; N]);
}

/// Several sums over the same pairs.
#[derive(Debug)]
pub(super) struct PairSums {
    /// The expressions of one row that the operands are made of.
    row_tape: Tape,
    /// The operands.
    pair_tape: Tape,
    /// For each input of `pair_tape`: which output of `row_tape`, at which row.
    parts: Vec<(usize, Side)>,
    /// For each term: which output of `pair_tape`, added to which row.
    terms: Vec<(usize, Side)>,
    /// The sum that each term goes to.
    targets: Vec<usize>,
}

/// One thread's working memory. Arrays over a task's span are padded by [`EDGE`] rows.
struct Scratch {
    row_runner: Runner,
    pair_runner: Runner,
    gathered: Vec<Vec<f64>>,
    row_values: Vec<f64>,
    tiles: Vec<Tile>,
    /// Each part and each term, by position in a bundle's blocks.
    parts: Vec<Vectors<EDGE>>,
    sums: Vec<Vectors<EDGE>>,
    /// The inputs and outputs of the pair tape, by tile.
    packed: Vec<Vectors<BATCH>>,
    results: Vec<Vectors<BATCH>>,
}

impl PairSums {
    /// `places` says for each term which sum it goes to, at which row of the pair.
    pub fn new(symbols: &mut Symbols, terms: &[NodeId], places: &[(usize, Side)]) -> Self {
        let (mut operands, targets) = (Vec::new(), places.iter().map(|&(sum, _)| sum).collect());
        let terms = terms
            .iter()
            .zip(places)
            .map(|(&term, &(_, side))| (place_in(&mut operands, term), side))
            .collect();
        let mut one_sided = symbols.largest(&operands, |reads| !(reads.own && reads.other));
        one_sided.retain(|&node| symbols.graph.as_constant(node).is_none());
        let (mut row_roots, mut parts) = (Vec::new(), Vec::new());
        for &node in &one_sided {
            let own = symbols.at_own(node);
            let output = place_in(&mut row_roots, own);
            parts.push((output, if own == node { Side::Own } else { Side::Other }));
        }
        let pair_tape = cut_at(&symbols.graph, &operands, &one_sided);
        Self { row_tape: Tape::new(&symbols.graph, &row_roots), pair_tape, parts, terms, targets }
    }

    /// Writes each sum for every row of the table. `partial_sums` is memory to reuse from call to call.
    pub fn run(
        &self,
        index: &PairIndex,
        inputs: &Inputs,
        partial_sums: &mut Vec<Vec<f64>>,
        sums: &mut [Vec<f64>],
    ) {
        let scratch = || Scratch {
            row_runner: self.row_tape.runner(),
            pair_runner: self.pair_tape.runner(),
            gathered: vec![Vec::new(); inputs.variables.len()],
            row_values: Vec::new(),
            tiles: Vec::new(),
            parts: vec![Vectors::ZERO; self.parts.len()],
            sums: vec![Vectors::ZERO; self.terms.len()],
            packed: vec![Vectors::ZERO; self.parts.len()],
            results: vec![Vectors::ZERO; self.pair_tape.outputs()],
        };
        let count = sums.len();
        let run_task = |scratch: &mut Scratch, (task, sums): (&Task, &mut Vec<f64>)| {
            self.evaluate_rows(&index.rows[task.span.clone()], inputs, scratch);
            let stride = task.span.len() + EDGE;
            sums.clear();
            sums.resize(count * stride, 0.0);
            for bundle in &task.bundles {
                dispatch!(lossmith_base::simd::level(), simd => self.sum_bundle(simd, bundle, stride, scratch, sums));
            }
        };
        partial_sums
            .resize(index.tasks.len().min(TASKS_PER_THREAD * rayon::current_num_threads()), Vec::new());
        sums.par_iter_mut().for_each(|sum| sum.fill(0.0));
        // Tasks' sums are added in their order, however many wait at one time.
        for tasks in index.tasks.chunks(partial_sums.len().max(1)) {
            tasks.par_iter().zip(&mut *partial_sums).for_each_init(scratch, run_task);
            sums.par_iter_mut().enumerate().for_each(|(output, sum)| {
                let sum = sum.as_mut_slice();
                for (task, partial) in tasks.iter().zip(&*partial_sums) {
                    let partial = &partial[output * (task.span.len() + EDGE)..];
                    index.rows[task.span.clone()]
                        .iter()
                        .zip(partial)
                        .for_each(|(&row, part)| sum[row as usize] += part);
                }
            });
        }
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
        let stride = rows.len() + EDGE;
        row_values.resize(self.row_tape.outputs() * stride, 0.0);
        row_runner.run(rows.len(), input, split(row_values, stride).map(|values| &mut values[..rows.len()]));
    }

    #[inline(always)]
    fn sum_bundle<S: Simd>(
        &self,
        simd: S,
        bundle: &Bundle,
        stride: usize,
        scratch: &mut Scratch,
        totals: &mut [f64],
    ) {
        let Scratch { pair_runner, row_values, tiles, parts, sums, packed, results, .. } = scratch;
        for (&(output, side), part) in self.parts.iter().zip(parts.iter_mut()) {
            let (firsts, len) = bundle.rows(side);
            for (square, at) in part.0.as_chunks_mut::<LANES>().0.iter_mut().zip((0..len).step_by(LANES)) {
                let mut blocks = [f64x8::splat(simd, 0.0); LANES];
                for (block, first) in blocks.iter_mut().zip(firsts) {
                    *block = f64x8::from_slice(
                        simd,
                        &row_values[output * stride + first as usize + at..][..LANES],
                    );
                }
                for (vector, out) in transpose(blocks).into_iter().zip(square) {
                    vector.store_array(out);
                }
            }
        }
        bundle.list_tiles(tiles);
        let zero = f64x8::splat(simd, 0.0);
        for tiles in tiles.chunks(BATCH) {
            for ((&(_, side), part), packed) in self.parts.iter().zip(&*parts).zip(packed.iter_mut()) {
                for (vector, tile) in packed.0.iter_mut().zip(tiles) {
                    *vector = part.0[tile.position(side)];
                }
            }
            let input = |number: u32| Input::Rows(packed[number as usize].0[..tiles.len()].as_flattened());
            let outputs = results.iter_mut().map(|batch| batch.0[..tiles.len()].as_flattened_mut());
            pair_runner.run(tiles.len() * LANES, input, outputs);
            for (&(output, side), sums) in self.terms.iter().zip(sums.iter_mut()) {
                for (&term, tile) in results[output].0.iter().zip(tiles) {
                    let sum = &mut sums.0[tile.position(side)];
                    let (before, term) = (f64x8::load_array(simd, *sum), f64x8::load_array(simd, term));
                    *sum = *(before + mask64x8::from_bitmask(simd, tile.lanes.into()).select(term, zero));
                }
            }
        }
        for ((&(_, side), sums), target) in self.terms.iter().zip(sums).zip(&self.targets) {
            let totals = &mut totals[target * stride..][..stride];
            let (firsts, len) = bundle.rows(side);
            for (square, at) in sums.0.as_chunks_mut::<LANES>().0.iter_mut().zip((0..len).step_by(LANES)) {
                let mut positions = [f64x8::splat(simd, 0.0); LANES];
                for (position, sum) in positions.iter_mut().zip(square) {
                    *position = f64x8::load_array(simd, std::mem::take(sum));
                }
                for (sums, first) in transpose(positions).into_iter().zip(firsts) {
                    let totals = &mut totals[first as usize + at..][..LANES];
                    (f64x8::from_slice(simd, totals) + sums).store_slice(totals);
                }
            }
        }
    }
}

/// Where `node` is in `nodes`, to which it is added if it is new.
fn place_in(nodes: &mut Vec<NodeId>, node: NodeId) -> usize {
    nodes.iter().position(|&known| known == node).unwrap_or_else(|| {
        nodes.push(node);
        nodes.len() - 1
    })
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
