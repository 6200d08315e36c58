//! Takes rows down the part of a tree that is below its top. Rows do not wait for each other, so the processor
//! overlaps their loads.

use lossmith_data::bins::BinColumn;

use super::{KernelRule, SplitAt};
use crate::Tree;

/// Rows that walk at a time, and those in one unrolled step.
const WINDOW: usize = 256;
const ABREAST: usize = 8;

/// One node. A leaf leads to itself.
#[derive(Clone, Copy, Debug)]
struct Hop<Bin> {
    left: u32,
    column: u16,
    shift: Bin,
    limit: Bin,
}

#[derive(Clone, Debug)]
enum Hops {
    /// Thresholds on one-byte bins.
    Narrow(Vec<Hop<u8>>),
    /// Beside each node, where in `sets` the bits of the bins that go right start, or 0 for a threshold.
    Any { hops: Vec<(Hop<u16>, u32)>, sets: Vec<u8> },
}

#[derive(Clone, Debug)]
pub(super) struct Walk {
    /// The node at each exit from the top.
    exits: Vec<u32>,
    depth: usize,
    hops: Hops,
    /// The number of columns that the hops read.
    width: usize,
    /// Each node's number among the leaves.
    leaves: Vec<u16>,
}

impl Walk {
    pub fn new(tree: &Tree, splits: Vec<SplitAt>, exits: &[usize]) -> Self {
        let narrow = splits.iter().all(|split| split.is_narrow);
        let count = tree.nodes().len();
        let mut hops: Vec<_> =
            (0..count as u32).map(|left| (Hop { left, column: 0, shift: 0, limit: u16::MAX }, 0)).collect();
        let (mut leaves, mut depths, mut sets) = (vec![0; count], vec![0; count], vec![0]);
        tree.leaves().enumerate().for_each(|(leaf, at)| leaves[at] = leaf as u16);
        for SplitAt { at, left, column, test, .. } in splits {
            let depth = depths[at] + 1;
            depths[left..][..2].fill(depth);
            let (hop, set) = &mut hops[at];
            (hop.column, hop.left) = (column as u16, left as u32);
            match test.kernel_form() {
                KernelRule::AtMost { shift, limit } => (hop.shift, hop.limit) = (shift, limit),
                KernelRule::Set { bits, .. } => {
                    *set = sets.len() as u32;
                    sets.extend(bits.iter().map(|byte| !byte));
                }
            }
        }
        assert!(exits.iter().all(|&exit| exit < count));
        let width = hops.iter().map(|(hop, _)| usize::from(hop.column) + 1).max().unwrap_or(0);
        let shrink = |&(Hop { left, column, shift, limit }, _): &(Hop<u16>, u32)| Hop {
            left,
            column,
            shift: shift as u8,
            limit: limit.min(255) as u8,
        };
        Self {
            exits: exits.iter().map(|&exit| exit as u32).collect(),
            depth: depths.into_iter().max().unwrap_or(0),
            hops: match narrow && sets.len() == 1 {
                true => Hops::Narrow(hops.iter().map(shrink).collect()),
                false => Hops::Any { hops, sets },
            },
            width,
            leaves,
        }
    }

    /// Turns the exits from the top of the rows from `first` on into their leaves.
    pub fn finish(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        if self.depth == 0 {
            return out
                .iter_mut()
                .for_each(|exit| *exit = self.leaves[self.exits[usize::from(*exit)] as usize]);
        }
        match &self.hops {
            Hops::Narrow(hops) => {
                let len = out.len().next_multiple_of(ABREAST);
                let starts: Vec<*const u8> = columns[..self.width]
                    .iter()
                    .map(|column| column.bytes[first..][..len].as_ptr())
                    .collect();
                self.descend(out, |place, row| {
                    // SAFETY: a place is a node: `new` has indexed every exit and child, and no byte exceeds a leaf's
                    // limit. Its column is below `width`, and the row below `len`.
                    let (hop, bin) = unsafe {
                        let hop = hops.get_unchecked(place);
                        (hop, *starts.get_unchecked(usize::from(hop.column)).add(row))
                    };
                    hop.left as usize + usize::from(bin.wrapping_sub(hop.shift) > hop.limit)
                });
            }
            Hops::Any { hops, sets } => self.descend(out, |place, row| {
                let (hop, set) = hops[place];
                let bin = columns[usize::from(hop.column)].get(first + row);
                // Rows past the last may hold any bytes.
                let byte =
                    sets[(set as usize + usize::from(set > 0) * usize::from(bin / 8)).min(sets.len() - 1)];
                hop.left as usize
                    + usize::from((bin.wrapping_sub(hop.shift) > hop.limit) | (byte >> (bin % 8) & 1 == 1))
            }),
        }
    }

    /// `next` gives the node after a node, for a row of `out` or one of the few after its last.
    #[inline(never)]
    fn descend(&self, out: &mut [u16], next: impl Fn(usize, usize) -> usize) {
        let mut places = [0; WINDOW];
        for (out, first) in out.chunks_mut(WINDOW).zip((0..).step_by(WINDOW)) {
            places.iter_mut().zip(&*out).for_each(|(place, &exit)| *place = self.exits[usize::from(exit)]);
            let groups = &mut places.as_chunks_mut::<ABREAST>().0[..out.len().div_ceil(ABREAST)];
            for _ in 0..self.depth {
                for (places, first) in groups.iter_mut().zip((first..).step_by(ABREAST)) {
                    for (at, place) in places.iter_mut().enumerate() {
                        *place = next(*place as usize, first + at) as u32;
                    }
                }
            }
            out.iter_mut().zip(&places).for_each(|(out, &place)| *out = self.leaves[place as usize]);
        }
    }
}
