//! Takes a vector of rows down one level of a tree, with no branch. Small tables, held in registers, give each row
//! its node's input and limit.
//!
//! In the upper levels a row's node is one byte, its label. Labels below a level's first are exits that lie higher up,
//! and a third table gives the others their left child's. Once labels run out they stay as they are, and each further
//! level adds a bit to a second byte, the row's path.

use fearless_simd::prelude::*;
use lossmith_data::bins::BinColumn;

use super::{BinRule, KernelRule};

/// Vectors of rows that stay in registers while a level's inputs pass over them.
const VECTORS: usize = 4;
/// The most bytes that a vector has.
const WIDEST: usize = 64;

/// The nodes that a label can tell apart.
pub(super) const LABELS: usize = 256;

/// A byte for each of some rows. One level is done for all of them before the next, which would wait for it.
pub(super) type Window = [u8; BinColumn::PADDING];

/// An expression for each of the vectors. A closure might be compiled without the vector instructions.
macro_rules! each {
    ($at:ident => $vector:expr) => {
        each!($at => $vector, 0 1 2 3)
    };
    ($at:ident => $vector:expr, $($index:literal)*) => {
        [$({
            let $at: usize = $index;
            $vector
        }),*]
    };
}

/// The nodes of one level, in the order of their paths and then their labels.
#[derive(Clone, Debug)]
pub(super) struct TreeLevel {
    first: u8,
    len: usize,
    /// The columns that thresholds read, and those that sets do. An input is a column's bins, or for a set, 0 where
    /// the bin is in it and else 255. The first kind are numbered up from 0, and the second down from 127.
    columns: Vec<usize>,
    sets: Vec<SetInput>,
    tables: Vec<NodeTables>,
}

/// A column, and a bit for each of its bins that goes left.
#[derive(Clone, Debug)]
struct SetInput {
    column: usize,
    set: [u8; 32],
}

/// What 64 nodes of a level need, a byte each.
#[derive(Clone, Debug)]
struct NodeTables {
    /// Twice the input's number, plus its shift.
    reads: [u8; WIDEST],
    limits: [u8; WIDEST],
    /// The left child, which the right one follows.
    lefts: [u8; WIDEST],
}

impl TreeLevel {
    pub fn new(first: usize) -> Self {
        Self { first: first as u8, len: 0, columns: Vec::new(), sets: Vec::new(), tables: Vec::new() }
    }

    /// Adds a node whose rows all take `label`.
    pub fn push_exit(&mut self, label: usize) {
        self.push(0, u8::MAX, label as u8);
    }

    /// Adds a split of one-byte bins. A level that has more than 128 inputs never beats walking.
    pub fn push_split(&mut self, column: usize, rule: &BinRule, left: usize) {
        match rule.kernel_form() {
            KernelRule::AtMost { shift, limit } => {
                let input = self.columns.iter().position(|&known| known == column).unwrap_or_else(|| {
                    self.columns.push(column);
                    self.columns.len() - 1
                });
                self.push((2 * input) as u8 + shift as u8, limit as u8, left as u8);
            }
            KernelRule::Set { of_bytes, .. } => {
                self.push(254u8.wrapping_sub((2 * self.sets.len()) as u8), 0, left as u8);
                self.sets.push(SetInput { column, set: *of_bytes });
            }
        }
    }

    fn push(&mut self, read: u8, limit: u8, left: u8) {
        let empty = NodeTables { reads: [0; WIDEST], limits: [0; WIDEST], lefts: [0; WIDEST] };
        self.tables.resize(self.len / WIDEST + 1, empty);
        let (tables, at) = (&mut self.tables[self.len / WIDEST], self.len % WIDEST);
        (tables.reads[at], tables.limits[at], tables.lefts[at]) = (read, limit, left);
        self.len += 1;
    }

    /// Whether a lower level is quicker to take here, with vectors of so many bytes, than by walking.
    pub fn beats_walking(&self, vector_len: usize) -> bool {
        let (inputs, shuffles) = (self.columns.len() + self.sets.len(), self.len / shuffle_len(vector_len));
        inputs <= 128 && 2 * self.columns.len() + 10 * self.sets.len() + 4 * shuffles < 5 * vector_len
    }

    /// Moves at least so many `rows` down an upper level. `windows` has their bins in each column.
    #[inline(always)]
    pub fn relabel<S: Simd>(&self, simd: S, windows: &[&Window], rows: usize, labels: &mut Window) {
        for skip in (0..rows).step_by(VECTORS * S::u8s::LEN) {
            let before = load(simd, labels, skip);
            let indices = TableIndices::new(each!(at => before[at] - self.first), None);
            let (is_left, lefts) = (
                self.goes_left(simd, windows, skip, &indices),
                self.look_up(simd, |tables| &tables.lefts, &indices),
            );
            let mut after = each!(at => is_left[at].select(lefts[at], lefts[at] + 1));
            if self.first > 0 {
                after = each!(at => before[at].simd_ge(self.first).select(after[at], before[at]));
            }
            store::<S>(after, labels, skip);
        }
    }

    /// The same for a lower level.
    #[inline(always)]
    pub fn extend_paths<S: Simd>(
        &self,
        simd: S,
        windows: &[&Window],
        rows: usize,
        labels: &Window,
        paths: &mut Window,
    ) {
        let bit = (self.len / LABELS) as u8;
        for skip in (0..rows).step_by(VECTORS * S::u8s::LEN) {
            let before = load(simd, paths, skip);
            let is_left = self.goes_left(
                simd,
                windows,
                skip,
                &TableIndices::new(load(simd, labels, skip), Some(before)),
            );
            store::<S>(each!(at => is_left[at].select(before[at], before[at] | bit)), paths, skip);
        }
    }

    #[inline(always)]
    fn goes_left<S: Simd>(
        &self,
        simd: S,
        windows: &[&Window],
        skip: usize,
        indices: &TableIndices<S>,
    ) -> [S::mask8s; VECTORS] {
        assert!(skip <= size_of::<Window>() - VECTORS * S::u8s::LEN);
        let reads = self.look_up(simd, |tables| &tables.reads, indices);
        let inputs = each!(at => reads[at] & !1);
        let (mut values, mut number) = (inputs, S::u8s::splat(simd, 0));
        for &column in &self.columns {
            let offered = load(simd, windows[column], skip);
            values = each!(at => inputs[at].simd_eq(number).select(offered[at], values[at]));
            number += 2;
        }
        for (SetInput { column, set }, number) in self.sets.iter().zip((0..=254).rev().step_by(2)) {
            let bins = load(simd, windows[*column], skip);
            values = each!(at => inputs[at].simd_eq(number).select(outside(simd, set, bins[at]), values[at]));
        }
        let values = each!(at => values[at] - (reads[at] & 1));
        let limits = self.look_up(simd, |tables| &tables.limits, indices);
        each!(at => values[at].simd_le(limits[at]))
    }

    /// Each row's entry in one of the tables. An index past the level's last gets any.
    #[inline(always)]
    fn look_up<S: Simd>(
        &self,
        simd: S,
        table: impl Fn(&NodeTables) -> &[u8; WIDEST],
        indices: &TableIndices<S>,
    ) -> [S::u8s; VECTORS] {
        let (len, mut number) = (shuffle_len(S::u8s::LEN), S::u8s::splat(simd, 0));
        let mut found = shuffle(simd, &table(&self.tables[0])[..len], &indices.within);
        for start in (len..self.len).step_by(len) {
            let offered =
                shuffle(simd, &table(&self.tables[start / WIDEST])[start % WIDEST..][..len], &indices.within);
            number += 1;
            found = each!(at => indices.shuffles[at].simd_eq(number).select(offered[at], found[at]));
        }
        found
    }
}

/// The entries that one shuffle picks from. Vectors other than the widest are quick only within 16 bytes.
const fn shuffle_len(vector_len: usize) -> usize {
    if vector_len == WIDEST { WIDEST } else { 16 }
}

/// Where rows' entries lie in a level's tables: in which shuffle's reach, and where within it.
struct TableIndices<S: Simd> {
    shuffles: [S::u8s; VECTORS],
    within: [<S::u8s as Bytes>::Bytes; VECTORS],
}

impl<S: Simd> TableIndices<S> {
    #[inline(always)]
    fn new(labels: [S::u8s; VECTORS], paths: Option<[S::u8s; VECTORS]>) -> Self {
        let bits = shuffle_len(S::u8s::LEN).ilog2();
        let mut shuffles = each!(at => labels[at] >> bits);
        if let Some(paths) = paths {
            shuffles = each!(at => shuffles[at] | paths[at] << (LABELS.ilog2() - bits));
        }
        Self { shuffles, within: each!(at => (labels[at] & ((1 << bits) - 1)).to_bytes()) }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, window: &Window, skip: usize) -> [S::u8s; VECTORS] {
    each!(at => S::u8s::from_slice(simd, &window[skip + at * S::u8s::LEN..][..S::u8s::LEN]))
}

#[inline(always)]
fn store<S: Simd>(vectors: [S::u8s; VECTORS], window: &mut Window, skip: usize) {
    for (vector, bytes) in vectors.iter().zip(window[skip..].chunks_exact_mut(S::u8s::LEN)) {
        vector.store_slice(bytes);
    }
}

#[inline(always)]
fn shuffle<S: Simd>(
    simd: S,
    entries: &[u8],
    indices: &[<S::u8s as Bytes>::Bytes; VECTORS],
) -> [S::u8s; VECTORS] {
    match entries.len() {
        WIDEST => each!(at => S::u8s::from_slice(simd, entries).swizzle_dyn(indices[at])),
        _ => {
            each!(at => S::u8s::block_splat(SimdBase::from_slice(simd, entries)).swizzle_dyn_within_blocks(indices[at]))
        }
    }
}

/// 255 for each bin whose bit in `set` is clear, and else 0.
#[inline(always)]
pub fn outside<S: Simd>(simd: S, set: &[u8; 32], bins: S::u8s) -> S::u8s {
    let low = S::u8s::block_splat(SimdBase::from_slice(simd, &set[..16]));
    let high = S::u8s::block_splat(SimdBase::from_slice(simd, &set[16..]));
    let at = ((bins >> 3) & 15).to_bytes();
    let byte =
        bins.simd_ge(128).select(high.swizzle_dyn_within_blocks(at), low.swizzle_dyn_within_blocks(at));
    let bit = S::u8s::from_fn(simd, |lane| 1 << (lane % 8)).swizzle_dyn_within_blocks((bins & 7).to_bytes());
    (byte & bit).simd_eq(0).select(S::u8s::splat(simd, 255), S::u8s::splat(simd, 0))
}
