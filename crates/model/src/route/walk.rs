//! Takes rows down the part of a tree that is below its top. Rows do not wait for each other, so the processor
//! overlaps their loads.

use lossmith_data::bins::BinColumn;

use super::{KernelRule, SplitAt};
use crate::Tree;

/// Rows that walk at a time, and those in one unrolled step.
const WINDOW: usize = 256;
const UNROLLED: usize = 8;

/// One node. A leaf leads to itself.
#[derive(Clone, Copy, Debug)]
struct PackedNode<Bin> {
    left: u32,
    column: u16,
    shift: Bin,
    limit: Bin,
}

#[derive(Clone, Debug)]
enum Nodes {
    /// Thresholds on one-byte bins.
    Narrow(Vec<PackedNode<u8>>),
    /// Beside each node, where in `sets` the bits of the bins that go right start, or 0 for a threshold.
    Any { nodes: Vec<(PackedNode<u16>, u32)>, sets: Vec<u8> },
}

#[derive(Clone, Debug)]
pub(super) struct Walk {
    /// The node at each exit from the top.
    exits: Vec<u32>,
    depth: usize,
    nodes: Nodes,
    /// The number of columns that the nodes read.
    width: usize,
    /// Each node's number among the leaves.
    leaves: Vec<u16>,
}

impl Walk {
    pub fn new(tree: &Tree, splits: Vec<SplitAt>, exits: &[usize]) -> Self {
        let narrow = splits.iter().all(|split| split.is_narrow);
        let count = tree.shape().len();
        let mut nodes: Vec<_> = (0..count as u32)
            .map(|left| (PackedNode { left, column: 0, shift: 0, limit: u16::MAX }, 0))
            .collect();
        let (mut leaves, mut depths, mut sets) = (vec![0; count], vec![0; count], vec![0]);
        tree.leaves().enumerate().for_each(|(leaf, at)| leaves[at] = leaf as u16);
        for SplitAt { at, left, column, rule, .. } in splits {
            let depth = depths[at] + 1;
            depths[left..][..2].fill(depth);
            let (node, set) = &mut nodes[at];
            (node.column, node.left) = (column as u16, left as u32);
            match rule.kernel_form() {
                KernelRule::AtMost { shift, limit } => (node.shift, node.limit) = (shift, limit),
                KernelRule::Set { bits, .. } => {
                    *set = sets.len() as u32;
                    sets.extend(bits.iter().map(|byte| !byte));
                }
            }
        }
        assert!(exits.iter().all(|&exit| exit < count));
        let width = nodes.iter().map(|(node, _)| usize::from(node.column) + 1).max().unwrap_or(0);
        let shrink = |&(PackedNode { left, column, shift, limit }, _): &(PackedNode<u16>, u32)| PackedNode {
            left,
            column,
            shift: shift as u8,
            limit: limit.min(255) as u8,
        };
        Self {
            exits: exits.iter().map(|&exit| exit as u32).collect(),
            depth: depths.into_iter().max().unwrap_or(0),
            nodes: match narrow && sets.len() == 1 {
                true => Nodes::Narrow(nodes.iter().map(shrink).collect()),
                false => Nodes::Any { nodes, sets },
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
        match &self.nodes {
            Nodes::Narrow(nodes) => {
                let len = out.len().next_multiple_of(UNROLLED);
                let starts: Vec<*const u8> = columns[..self.width]
                    .iter()
                    .map(|column| column.bytes[first..][..len].as_ptr())
                    .collect();
                self.descend(out, |at, row| {
                    debug_assert!(
                        row < len
                            && nodes.get(at).is_some_and(|node| usize::from(node.column) < starts.len())
                    );
                    // SAFETY: `at` is a node: `new` has indexed every exit and child, and no byte exceeds a leaf's
                    // limit. Its column is below `width`, and the row below `len`.
                    let (node, bin) = unsafe {
                        let node = nodes.get_unchecked(at);
                        (node, *starts.get_unchecked(usize::from(node.column)).add(row))
                    };
                    node.left as usize + usize::from(bin.wrapping_sub(node.shift) > node.limit)
                });
            }
            Nodes::Any { nodes, sets } => self.descend(out, |at, row| {
                let (node, set) = nodes[at];
                let bin = columns[usize::from(node.column)].get(first + row);
                // Rows past the last may hold any bytes.
                let byte =
                    sets[(set as usize + usize::from(set > 0) * usize::from(bin / 8)).min(sets.len() - 1)];
                node.left as usize
                    + usize::from((bin.wrapping_sub(node.shift) > node.limit) | (byte >> (bin % 8) & 1 == 1))
            }),
        }
    }

    /// `next` gives the node after a node, for a row of `out` or one of the few after its last.
    #[inline(never)]
    fn descend(&self, out: &mut [u16], next: impl Fn(usize, usize) -> usize) {
        let mut positions = [0; WINDOW];
        for (out, first) in out.chunks_mut(WINDOW).zip((0..).step_by(WINDOW)) {
            positions.iter_mut().zip(&*out).for_each(|(at, &exit)| *at = self.exits[usize::from(exit)]);
            let groups = &mut positions.as_chunks_mut::<UNROLLED>().0[..out.len().div_ceil(UNROLLED)];
            for _ in 0..self.depth {
                for (positions, first) in groups.iter_mut().zip((first..).step_by(UNROLLED)) {
                    for (row, at) in positions.iter_mut().enumerate() {
                        *at = next(*at as usize, first + row) as u32;
                    }
                }
            }
            out.iter_mut().zip(&positions).for_each(|(out, &at)| *out = self.leaves[at as usize]);
        }
    }
}
