//! Takes a vector of rows down one level of a tree, with one byte for each row and no branch.
//!
//! A row's label says where it is. Labels below the level's first are exits that lie higher up. Small tables, held in
//! registers, give each other label its input, its limit and the label of its left child.

use fearless_simd::prelude::*;

use super::split::{KernelTest, Test};
use crate::bins::BinColumn;

/// Vectors of rows that stay in registers while a level's inputs pass over them.
const VECTORS: usize = 4;
/// The most bytes that a vector has.
const WIDEST: usize = 64;

/// A byte for each of some rows. One level is done for all of them before the next, which would wait for it.
pub(super) type Window = [u8; BinColumn::PADDING];

/// An expression for each of the vectors. A closure might be compiled without the vector instructions.
macro_rules! each {
    ($at:ident => $vector:expr) => {
        each!($at => $vector, 0 1 2 3)
    };
    ($at:ident => $vector:expr, $($place:literal)*) => {
        [$({
            let $at: usize = $place;
            $vector
        }),*]
    };
}

/// The nodes of one level, in the order of their labels.
#[derive(Clone, Debug)]
pub(super) struct Tier {
    first: u8,
    len: usize,
    /// The columns that thresholds read, and those that sets do. An input is a column's bins, or for a set, 0 where
    /// the bin is in it and else 255. The first kind are numbered up from 0, and the second down from 127.
    columns: Vec<usize>,
    sets: Vec<(usize, [u8; 32])>,
    /// For 64 nodes each: twice the input's number, plus its shift; the limit; and the left child, which the right
    /// one follows.
    tables: Vec<[[u8; WIDEST]; 3]>,
}

impl Tier {
    pub fn new(first: usize) -> Self {
        Self { first: first as u8, len: 0, columns: Vec::new(), sets: Vec::new(), tables: Vec::new() }
    }

    /// Adds a node whose rows all take `label`.
    pub fn push_exit(&mut self, label: usize) {
        self.push([0, u8::MAX, label as u8]);
    }

    /// Adds a split of one-byte bins. A level has at most 128.
    pub fn push_split(&mut self, column: usize, test: &Test, left: usize) {
        match test.kernel_form() {
            KernelTest::AtMost { shift, limit } => {
                let input = self.columns.iter().position(|&known| known == column).unwrap_or_else(|| {
                    self.columns.push(column);
                    self.columns.len() - 1
                });
                self.push([2 * input as u8 + shift as u8, limit as u8, left as u8]);
            }
            KernelTest::Set { of_bytes, .. } => {
                self.push([2 * (127 - self.sets.len() as u8), 0, left as u8]);
                self.sets.push((column, *of_bytes));
            }
        }
    }

    fn push(&mut self, entries: [u8; 3]) {
        self.tables.resize(self.len / WIDEST + 1, [[0; WIDEST]; 3]);
        for (table, entry) in self.tables[self.len / WIDEST].iter_mut().zip(entries) {
            table[self.len % WIDEST] = entry;
        }
        self.len += 1;
    }

    /// Moves on the labels of at least so many `rows`. `windows` has their bins in each column.
    #[inline(always)]
    pub fn descend<S: Simd>(&self, simd: S, windows: &[&Window], rows: usize, labels: &mut Window) {
        let len = S::u8s::LEN;
        for (labels, skip) in labels.chunks_exact_mut(VECTORS * len).zip((0..rows).step_by(VECTORS * len)) {
            let before = each!(at => S::u8s::from_slice(simd, &labels[at * len..][..len]));
            for (after, labels) in
                self.next_labels(simd, windows, skip, before).iter().zip(labels.chunks_exact_mut(len))
            {
                after.store_slice(labels);
            }
        }
    }

    #[inline(always)]
    fn next_labels<S: Simd>(
        &self,
        simd: S,
        windows: &[&Window],
        skip: usize,
        labels: [S::u8s; VECTORS],
    ) -> [S::u8s; VECTORS] {
        let len = S::u8s::LEN;
        assert!(skip <= size_of::<Window>() - VECTORS * len);
        let places = each!(at => labels[at] - self.first);
        let reads = self.look_up(simd, 0, &places);
        let inputs = each!(at => reads[at] & !1);
        let (mut values, mut number) = (inputs, S::u8s::splat(simd, 0));
        for &column in &self.columns {
            let offered = each!(at => S::u8s::from_slice(simd, &windows[column][skip + at * len..][..len]));
            values = each!(at => inputs[at].simd_eq(number).select(offered[at], values[at]));
            number += 2;
        }
        for ((column, set), number) in self.sets.iter().zip((0..=254).rev().step_by(2)) {
            let bins = each!(at => S::u8s::from_slice(simd, &windows[*column][skip + at * len..][..len]));
            values = each!(at => inputs[at].simd_eq(number).select(outside(simd, set, bins[at]), values[at]));
        }
        let values = each!(at => values[at] - (reads[at] & 1));
        let limits = self.look_up(simd, 1, &places);
        let is_left = each!(at => values[at].simd_le(limits[at]));
        let lefts = self.look_up(simd, 2, &places);
        let children = each!(at => is_left[at].select(lefts[at], lefts[at] + 1));
        match self.first {
            0 => children,
            first => each!(at => labels[at].simd_ge(first).select(children[at], labels[at])),
        }
    }

    /// Each place's entry in one of the tables. A place past the level's last gets any.
    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, table: usize, places: &[S::u8s; VECTORS]) -> [S::u8s; VECTORS] {
        // Narrower vectors can shuffle quickly only within 16 bytes.
        let len = if S::u8s::LEN == WIDEST { WIDEST } else { 16 };
        let within = each!(at => if len == WIDEST { places[at] } else { places[at] & 15 }.to_bytes());
        let mut found = shuffle(simd, &self.tables[0][table][..len], &within);
        for start in (len..self.len).step_by(len) {
            let offered =
                shuffle(simd, &self.tables[start / WIDEST][table][start % WIDEST..][..len], &within);
            found = each!(at => places[at].simd_ge(start as u8).select(offered[at], found[at]));
        }
        found
    }
}

#[inline(always)]
fn shuffle<S: Simd>(
    simd: S,
    entries: &[u8],
    places: &[<S::u8s as Bytes>::Bytes; VECTORS],
) -> [S::u8s; VECTORS] {
    match entries.len() {
        WIDEST => each!(at => S::u8s::from_slice(simd, entries).swizzle_dyn(places[at])),
        _ => {
            each!(at => S::u8s::block_splat(SimdBase::from_slice(simd, entries)).swizzle_dyn_within_blocks(places[at]))
        }
    }
}

/// 255 for each bin whose bit in `set` is clear, and else 0.
#[inline(always)]
pub(super) fn outside<S: Simd>(simd: S, set: &[u8; 32], bins: S::u8s) -> S::u8s {
    let low = S::u8s::block_splat(SimdBase::from_slice(simd, &set[..16]));
    let high = S::u8s::block_splat(SimdBase::from_slice(simd, &set[16..]));
    let at = ((bins >> 3) & 15).to_bytes();
    let byte =
        bins.simd_ge(128).select(high.swizzle_dyn_within_blocks(at), low.swizzle_dyn_within_blocks(at));
    let bit = S::u8s::from_fn(simd, |lane| 1 << (lane % 8)).swizzle_dyn_within_blocks((bins & 7).to_bytes());
    (byte & bit).simd_eq(0).select(S::u8s::splat(simd, 255), S::u8s::splat(simd, 0))
}
