//! Takes rows down the part of a tree that is below its top. Rows do not wait for each other, so the processor
//! overlaps their loads.

use super::Tree;
use super::route::SplitAt;
use super::split::Test;
use crate::bins::BinColumn;

/// Rows that walk at a time, and those in one unrolled step.
const WINDOW: usize = 256;
const ABREAST: usize = 8;

/// One node. A leaf leads to itself.
#[derive(Clone, Copy, Debug, Default)]
struct Hop {
    column: u16,
    /// Subtracting 1 wraps the missing bin round to the right.
    shift: u16,
    limit: u16,
    left: u32,
    /// Where the bits of the bins that go right start, or 0 for a threshold.
    set: u32,
}

#[derive(Clone, Debug)]
enum Hops {
    Any {
        hops: Vec<Hop>,
        sets: Vec<u8>,
    },
    /// Thresholds on one-byte bins, each in one word: from the top, 16 bits of the left child, 8 of an input, and 8
    /// of the limit. An input is a column and its shift.
    Packed {
        hops: Vec<u32>,
        inputs: Vec<(u16, u16)>,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Walk {
    /// The node at each exit from the top.
    exits: Vec<u32>,
    depth: usize,
    hops: Hops,
    /// Each node's number among the leaves.
    leaves: Vec<u16>,
}

impl Walk {
    /// `narrow` says that all of the tree's columns have one-byte bins.
    pub fn new(tree: &Tree, splits: Vec<SplitAt>, exits: Vec<u32>, narrow: bool) -> Self {
        let count = tree.nodes().len();
        let mut hops: Vec<Hop> =
            (0..count as u32).map(|left| Hop { left, limit: u16::MAX, ..Hop::default() }).collect();
        let (mut leaves, mut depths, mut sets) = (vec![0; count], vec![0; count], vec![0]);
        tree.leaves().enumerate().for_each(|(leaf, at)| leaves[at] = leaf as u16);
        for (at, left, column, test) in splits {
            let depth = depths[at] + 1;
            depths[left..][..2].fill(depth);
            let hop = &mut hops[at];
            (hop.column, hop.left) = (column as u16, left as u32);
            match test {
                Test::Threshold { bin, missing_left } => {
                    (hop.shift, hop.limit) = (u16::from(!missing_left), bin - u16::from(!missing_left));
                }
                Test::Set(bits) => {
                    hop.set = sets.len() as u32;
                    sets.extend(bits.iter().map(|byte| !byte));
                }
            }
        }
        let hops =
            (narrow && sets.len() == 1).then(|| pack(&hops)).flatten().unwrap_or(Hops::Any { hops, sets });
        Self { exits, depth: depths.into_iter().max().unwrap_or(0), hops, leaves }
    }

    /// Turns the exits from the top of the rows from `first` on into their leaves.
    pub fn finish(&self, columns: &[BinColumn], first: usize, out: &mut [u16]) {
        let mut windows = Vec::new();
        for (out, first) in out.chunks_mut(WINDOW).zip((first..).step_by(WINDOW)) {
            let last = out.len() - 1;
            match &self.hops {
                Hops::Packed { hops, inputs } => {
                    windows.resize(inputs.len() * WINDOW, 0u8);
                    for (window, &(column, shift)) in
                        windows.as_chunks_mut::<WINDOW>().0.iter_mut().zip(inputs)
                    {
                        let bins = &columns[usize::from(column)].bytes[first..][..WINDOW];
                        window
                            .iter_mut()
                            .zip(bins)
                            .for_each(|(out, bin)| *out = bin.wrapping_sub(shift as u8));
                    }
                    self.descend(out, |place, row| {
                        let hop = hops[place as usize];
                        (hop >> 16) + u32::from(windows[(hop & 0xFF00) as usize + row] > hop as u8)
                    });
                }
                Hops::Any { hops, sets } => self.descend(out, |place, row| {
                    let hop = &hops[place as usize];
                    let bin = columns[usize::from(hop.column)].get(first + row.min(last));
                    let byte = sets[hop.set as usize + usize::from(hop.set > 0) * usize::from(bin / 8)];
                    hop.left
                        + u32::from((bin.wrapping_sub(hop.shift) > hop.limit) | (byte >> (bin % 8) & 1 == 1))
                }),
            }
        }
    }

    /// `next` gives the node after a node, for a row of the window.
    #[inline(always)]
    fn descend(&self, out: &mut [u16], next: impl Fn(u32, usize) -> u32) {
        let mut places = [self.exits[0]; WINDOW];
        places.iter_mut().zip(&*out).for_each(|(place, &exit)| *place = self.exits[usize::from(exit)]);
        for _ in 0..self.depth {
            for (group, places) in
                places.as_chunks_mut::<ABREAST>().0.iter_mut().enumerate().take(out.len().div_ceil(ABREAST))
            {
                for (at, place) in places.iter_mut().enumerate() {
                    *place = next(*place, group * ABREAST + at);
                }
            }
        }
        out.iter_mut().zip(places).for_each(|(out, place)| *out = self.leaves[place as usize]);
    }
}

/// `None` if the tree has too many nodes or inputs for the fields.
fn pack(hops: &[Hop]) -> Option<Hops> {
    let mut inputs: Vec<(u16, u16)> = hops.iter().map(|hop| (hop.column, hop.shift)).collect();
    inputs.sort_unstable();
    inputs.dedup();
    let word = |hop: &Hop| {
        let input = inputs.partition_point(|&input| input < (hop.column, hop.shift));
        hop.left << 16 | (input as u32) << 8 | u32::from(hop.limit.min(255))
    };
    (hops.len() <= 1 << 16 && inputs.len() <= 256)
        .then(|| hops.iter().map(word).collect())
        .map(|hops| Hops::Packed { hops, inputs })
}
