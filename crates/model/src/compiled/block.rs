//! Adds a model's terms to the scores of one block of rows.

use std::ops::Range;

use fearless_simd::Level;
use lossmith_base::memory::Slab;
use lossmith_base::threads::BLOCK;
use lossmith_data::Aligned;
use lossmith_data::bins::ColumnStore;

use super::{Compiled, CompiledTree, Shape};
use crate::Term;
use crate::route::{Route, add_leaf_values};
use crate::sliced::{Cuts, MOST_EXITS, Mask, ROWS};

/// Slices whose values are added while a score stays in a register.
pub(super) const SLOTS: usize = 8;

/// What one thread needs for block after block.
pub(super) struct Workspace<'a> {
    model: &'a Compiled,
    terms: &'a [Term],
    features: &'a [Aligned<'a>],
    level: Level,
    rounds_at_a_time: usize,
    store: ColumnStore,
    /// For each stretch of the block, every condition's mask.
    masks: Slab<Mask>,
    cuts: Box<Cuts>,
    /// By stretch and then by slot, each row's exit.
    exits: Vec<[[u8; ROWS]; SLOTS]>,
    /// The slice whose exits each slot has. The next output may need the same.
    slices: [Option<usize>; SLOTS],
    /// For each of the first slots, the values that have yet to be added.
    waiting: Vec<&'a [f64; MOST_EXITS]>,
    /// The shape that was routed last, and each row's leaf in it.
    routed: Option<usize>,
    leaves: Vec<u16>,
}

impl<'a> Workspace<'a> {
    pub fn new(
        model: &'a Compiled,
        terms: &'a [Term],
        features: &'a [Aligned<'a>],
        block_len: usize,
    ) -> Self {
        let stretches = block_len.div_ceil(ROWS);
        Self {
            model,
            terms,
            features,
            level: lossmith_base::simd::level(),
            rounds_at_a_time: model.rounds_at_a_time(),
            store: ColumnStore::new(stretches * ROWS, &model.bins, model.used.clone()),
            masks: Slab::zeroed(stretches * model.conditions.len()),
            cuts: Box::new([Mask::NONE; _]),
            exits: vec![[[0; _]; _]; stretches],
            slices: [None; _],
            waiting: Vec::with_capacity(SLOTS),
            routed: None,
            leaves: Vec::new(),
        }
    }

    /// Adds the terms in `range` to each output's `scores` of these rows. An output's are added in their order, so
    /// its sums are exactly those of a plain walk.
    pub fn add(&mut self, range: Range<usize>, rows: Range<usize>, scores: &mut [&mut [f64]]) {
        let Compiled { bins, conditions, .. } = self.model;
        self.store.fill(bins, self.features, rows.clone());
        let stretches = self.masks.chunks_exact_mut(conditions.len().max(1));
        for (masks, first) in stretches.zip((0..rows.len()).step_by(ROWS)) {
            conditions.fill(self.level, &self.store, bins, first, masks);
        }
        (self.slices, self.routed) = ([None; _], None);

        let (outputs, rounds) = (scores.len(), self.rounds_at_a_time);
        for group in range.clone().step_by(rounds * outputs) {
            for first in group..range.end.min(group + outputs) {
                let scores = &mut *scores[first % outputs];
                for term in (first..range.end).step_by(outputs).take(rounds) {
                    self.add_term(term, rows.start, scores);
                }
                self.add_waiting(scores);
            }
        }
    }

    /// Adds a term to the rows from `first` on, or leaves its values waiting.
    fn add_term(&mut self, term: usize, first: usize, scores: &mut [f64]) {
        let model = self.model;
        let Some(CompiledTree { shape, values }) = &model.trees[term] else {
            self.add_waiting(scores);
            return self.add_plainly(term, first, scores);
        };
        match &model.shapes[*shape] {
            Shape::Sliced(slices) => {
                let mut start = values.start;
                for slice in slices.clone() {
                    self.find_exits(slice, scores.len());
                    self.waiting
                        .push(model.values[start..].first_chunk().expect("zeros follow the last value"));
                    start += model.slices[slice].len();
                    if self.waiting.len() == SLOTS {
                        self.add_waiting(scores);
                    }
                }
            }
            Shape::Routed(route) => {
                self.add_waiting(scores);
                self.find_leaves(*shape, route, scores.len());
                add_leaf_values(&model.values[values.clone()], &self.leaves, scores);
            }
        }
    }

    /// Has the next slot hold the exits of so many rows from a slice.
    fn find_exits(&mut self, slice: usize, rows: usize) {
        let (Compiled { conditions, slices, .. }, slot) = (self.model, self.waiting.len());
        if self.slices[slot].replace(slice) != Some(slice) {
            for (stretch, exits) in self.exits[..rows.div_ceil(ROWS)].iter_mut().enumerate() {
                let masks = &self.masks[stretch * conditions.len()..];
                slices[slice].exits(self.level, masks, &mut self.cuts, &mut exits[slot]);
            }
        }
    }

    fn find_leaves(&mut self, shape: usize, route: &Route, rows: usize) {
        if self.routed.replace(shape) != Some(shape) {
            let columns: Vec<_> =
                route.features.iter().map(|&at| self.store.column(&self.model.bins, at)).collect();
            self.leaves.resize(rows, 0);
            route.leaves(&columns, 0, &mut self.leaves);
        }
    }

    fn add_waiting(&mut self, scores: &mut [f64]) {
        for (scores, exits) in scores.chunks_mut(ROWS).zip(&self.exits) {
            let mut slot = 0;
            while slot < self.waiting.len() {
                let (values, exits) = (&self.waiting[slot..], &exits[slot..]);
                slot += match values.len() {
                    SLOTS => add_first::<SLOTS>(values, exits, scores),
                    4.. => add_first::<4>(values, exits, scores),
                    2.. => add_first::<2>(values, exits, scores),
                    _ => add_first::<1>(values, exits, scores),
                };
            }
        }
        self.waiting.clear();
    }

    fn add_plainly(&self, term: usize, first: usize, scores: &mut [f64]) {
        for (scores, first) in scores.chunks_mut(BLOCK).zip((first..).step_by(BLOCK)) {
            let values = &mut [0.0; BLOCK][..scores.len()];
            self.terms[term].block_values(self.features, first, values);
            scores.iter_mut().zip(values).for_each(|(score, value)| *score += *value);
        }
    }
}

/// Adds each row's value in each of the first `N` slots, and returns `N`.
#[inline(never)]
fn add_first<const N: usize>(
    values: &[&[f64; MOST_EXITS]],
    exits: &[[u8; ROWS]],
    scores: &mut [f64],
) -> usize {
    let (values, exits): ([_; N], _) = (std::array::from_fn(|slot| values[slot]), &exits[..N]);
    for (row, score) in (0..ROWS).zip(scores) {
        *score = (0..N).fold(*score, |score, slot| score + values[slot][usize::from(exits[slot][row])]);
    }
    N
}
