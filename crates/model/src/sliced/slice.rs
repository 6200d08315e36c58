//! Finds the leaves of a stretch of rows in one tree, or in a part of a large one.
//!
//! Leaves are numbered from left to right, and cut `i` is the mask of the rows whose leaf is `i` or later. Each split
//! gives the cut between its children, from its condition and the two cuts that enclose it. From one number to the next
//! a Gray code changes one bit, so each bit of a row's code is the parity of some of the cuts.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};
use lossmith_base::threads::pieces;

use super::mask::{Mask, ROWS, from_planes};
use crate::{Branch, Tree};

/// The exits that a byte can number.
pub const MOST_EXITS: usize = 256;

/// Room for the cuts of any slice, and for empty ones up to a whole group of eight.
pub type Cuts = [Mask; MOST_EXITS + 8];

/// Some neighbouring leaves of a tree, each of which is an exit. Where they are not all of the tree's, the rows that end
/// to their left take an exit before them, and those that end to their right take one after them.
#[derive(Clone, Debug)]
pub struct Slice {
    /// All that are above one of the leaves. Parents come before their children.
    splits: Vec<Split>,
    /// The exit after the last leaf's.
    end: usize,
    len: usize,
}

/// The exits from `first` to `last` are below a split, and those from `cut` on are on its right. A split that reaches
/// past the slice's leaves has these moved to their ends, and so narrows a cut that its parent has left there.
#[derive(Clone, Copy, Debug)]
struct Split {
    condition: u32,
    first: u8,
    cut: u8,
    last: u8,
}

impl Slice {
    /// The slices of a tree, and for one after another, the leaf at each exit. A split's condition is its position
    /// among the `branches`, which are all of the tree's, until [`Slice::renumber`].
    pub fn all(tree: &Tree, branches: &[(usize, &Branch)]) -> (Vec<Self>, Vec<Option<usize>>) {
        let (below, leaves) = number_leaves(tree, branches);
        let margin = usize::from(leaves.len() > MOST_EXITS);
        let (mut slices, mut exits) = (Vec::new(), Vec::new());
        for own in pieces(0..leaves.len(), MOST_EXITS - 2 * margin) {
            let exit = |leaf: u32| (leaf as usize).clamp(own.start, own.end) - own.start + margin;
            let mut splits = Vec::with_capacity(own.len());
            for (&(at, branch), condition) in branches.iter().zip(0..) {
                let Range { start, end } = below[at];
                if (start as usize) < own.end && end as usize > own.start {
                    let (first, cut, last) = (exit(start), exit(below[branch.left].end), exit(end) - 1);
                    splits.push(Split { condition, first: first as u8, cut: cut as u8, last: last as u8 });
                }
            }
            slices.push(Self { splits, end: own.len() + margin, len: own.len() + 2 * margin });
            let outside = std::iter::repeat_n(None, margin);
            exits.extend(outside.clone().chain(leaves[own].iter().copied().map(Some)).chain(outside));
        }
        (slices, exits)
    }

    /// The number of its exits.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Replaces each condition `i` by `numbers[i]`.
    pub fn renumber(&mut self, numbers: &[u32]) {
        self.splits.iter_mut().for_each(|split| split.condition = numbers[split.condition as usize]);
    }

    /// Writes each row's exit, given the mask of each condition.
    pub fn exits(&self, level: Level, masks: &[Mask], cuts: &mut Cuts, out: &mut [u8; ROWS]) {
        dispatch!(level, simd => self.exits_with(simd, masks, cuts, out));
    }

    #[inline(always)]
    fn exits_with<S: Simd>(&self, simd: S, masks: &[Mask], cuts: &mut Cuts, out: &mut [u8; ROWS]) {
        let none = Mask::NONE.load(simd);
        cuts[..2].fill(Mask::ALL);
        for cut in &mut cuts[self.end..][..8] {
            cut.store(none);
        }
        for &Split { condition, first, cut, last } in &self.splits {
            let (from_first, past_last) =
                (cuts[usize::from(first)].load(simd), cuts[usize::from(last) + 1].load(simd));
            cuts[usize::from(cut)].store(past_last | from_first & masks[condition as usize].load(simd));
        }

        // The bit that changes at `i` is the number of its trailing zeros. The ninth is for the empty cut 256.
        let (mut lowest, mut bits) = ([none; 3], [none; 9]);
        for (group, last) in cuts[1..].as_chunks::<8>().0.iter().zip((8..self.end + 8).step_by(8)) {
            lowest[0] ^=
                group[0].load(simd) ^ group[2].load(simd) ^ group[4].load(simd) ^ group[6].load(simd);
            lowest[1] ^= group[1].load(simd) ^ group[5].load(simd);
            lowest[2] ^= group[3].load(simd);
            bits[last.trailing_zeros() as usize] ^= group[7].load(simd);
        }
        bits[..3].copy_from_slice(&lowest);

        // Each bit of a number is the parity of its Gray code's bits from there up.
        let (mut planes, mut parity) = ([Mask::NONE; 8], none);
        for bit in (0..8).rev() {
            parity ^= bits[bit];
            planes[bit].store(parity);
        }
        from_planes(simd, &planes, out);
    }
}

/// Numbers the leaves from left to right. Returns the numbers below each node, and the node that has each number.
fn number_leaves(tree: &Tree, branches: &[(usize, &Branch)]) -> (Vec<Range<u32>>, Vec<usize>) {
    let (mut below, mut leaves) = (vec![0..1; tree.shape().len()], vec![0; branches.len() + 1]);
    for &(at, &Branch { left, .. }) in branches.iter().rev() {
        below[at].end = below[left].end + below[left + 1].end;
    }
    for &(at, &Branch { left, .. }) in branches {
        let Range { start, end } = below[at];
        let cut = start + below[left].end;
        (below[left], below[left + 1]) = (start..cut, cut..end);
        // A child that splits passes its place on to its own left child.
        (leaves[start as usize], leaves[cut as usize]) = (left, left + 1);
    }
    (below, leaves)
}
