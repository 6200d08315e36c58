//! Blocks of pairs, laid side by side in the lanes of a vector.
//!
//! One vector holds the pair at the same position in each of eight blocks. So groups of any size fill whole
//! vectors, and sums to either row of a pair stay within their lanes.

use lossmith_autodiff::tape::math::LANES;

use super::Side;

/// The most rows on one side of a block.
pub(super) const EDGE: usize = u32::BITS as usize;

/// Consecutive rows paired with consecutive other rows. Rows are given by their places in a task's span.
#[derive(Clone, Debug)]
pub(super) struct Block {
    /// The first row and the number of rows, by [`Side`].
    pub firsts: [u32; 2],
    pub lens: [usize; 2],
    /// For each own row, a bit for each other row that it is paired with.
    pub partners: [u32; EDGE],
}

/// A position in a bundle's blocks, and a bit for each block that has a pair there.
#[derive(Clone, Copy, Debug)]
#[repr(align(4))]
pub(super) struct Tile {
    positions: [u8; 2],
    pub lanes: u8,
}

impl Tile {
    #[inline(always)]
    pub fn position(self, side: Side) -> usize {
        usize::from(self.positions[side as usize]) % EDGE
    }
}

/// Up to one block for each lane.
#[derive(Debug)]
pub(super) struct Bundle {
    /// By [`Side`]: each block's first row, and the rows of the longest block.
    firsts: [[u32; LANES]; 2],
    lens: [usize; 2],
    /// For each diagonal, a bit for each own row that has a tile on it. Along a diagonal both rows change
    /// from tile to tile, so no addition waits for the one before.
    diagonals: [u32; EDGE],
    /// The lanes of those tiles.
    lanes: Box<[u8]>,
}

impl Bundle {
    /// Bundles blocks of like shape together, so that few lanes are idle.
    pub fn all(mut blocks: Vec<Block>) -> Vec<Self> {
        blocks.sort_by_cached_key(|Block { lens, partners, .. }| {
            let paired = partners.iter().filter(|&&others| others != 0).count();
            (*lens, paired, partners.iter().map(|others| others.count_ones()).sum::<u32>())
        });
        blocks.chunks(LANES).map(Self::new).collect()
    }

    fn new(blocks: &[Block]) -> Self {
        let firsts = [0, 1].map(|side| std::array::from_fn(|lane| blocks[lane % blocks.len()].firsts[side]));
        let lens = [0, 1].map(|side| blocks.iter().fold(0, |len, block| block.lens[side].max(len)));
        let mut lanes = Vec::new();
        let diagonals = std::array::from_fn(|diagonal| {
            let mut owns = 0;
            for own in 0..lens[0] {
                let paired = |block: &Block| (block.partners[own] >> other(own, diagonal) & 1) as u8;
                let found = blocks.iter().rfold(0, |found, block| found << 1 | paired(block));
                if found != 0 {
                    owns |= 1 << own;
                    lanes.push(found);
                }
            }
            owns
        });
        Self { firsts, lens, diagonals, lanes: lanes.into() }
    }

    /// Each lane's first row on one side, and how many rows to take from there. In a shorter block the
    /// last of them belong to no pair, and may lie up to [`EDGE`] rows past the span.
    pub fn rows(&self, side: Side) -> ([u32; LANES], usize) {
        (self.firsts[side as usize], self.lens[side as usize])
    }

    pub fn list_tiles(&self, tiles: &mut Vec<Tile>) {
        tiles.clear();
        let mut lanes = &self.lanes[..];
        for (diagonal, mut owns) in self.diagonals.into_iter().enumerate() {
            let along;
            (along, lanes) = lanes.split_at(owns.count_ones() as usize);
            tiles.extend(along.iter().map(|&lanes| {
                let own = owns.trailing_zeros() as usize;
                owns &= owns - 1;
                Tile { positions: [own as u8, other(own, diagonal) as u8], lanes }
            }));
        }
    }
}

fn other(own: usize, diagonal: usize) -> usize {
    (own + diagonal) % EDGE
}
