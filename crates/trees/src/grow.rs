//! The order in which a tree's nodes are grown, and on which threads.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use lossmith_base::scheduler::threads;
use lossmith_base::{Cluster, Result};
use lossmith_model::route::BinRule;
use lossmith_model::{Branch, MAX_LEAVES, Node, Tree};
use rayon::prelude::*;

use crate::entries::Segment;
use crate::expand::count;
use crate::histogram::{Histograms, Line};
use crate::search::{NodeContext, Search};
use crate::split::{Split, Totals};
use crate::table::BinMatrix;

/// Additions from which a batch of nodes repays gathering the threads for it, over the square of their number: each
/// has less of the work, and leaves one more piece to merge.
const BATCH_WORK: usize = 500_000;
/// Threads share a node whose rows cost this many times what its empty histogram does.
const SHARED_FROM: usize = 20;
/// Small nodes that may wait for each thread, with their histograms.
const MOST_WAITING: usize = 8;
/// Nodes that a leaf-wise tree grows ahead of their turn in one batch.
const MOST_RIVALS: usize = 64;

/// A node with a split, whose children have not been looked at.
pub(crate) struct OpenNode<'a> {
    pub id: usize,
    pub context: NodeContext,
    pub split: Split,
    pub segments: Vec<Segment<'a>>,
    pub histogram: Vec<Vec<Line>>,
}

/// A split that was found, whether or not it ends up in the tree.
pub(crate) struct FoundSplit {
    split: Split,
    pub children: [Option<usize>; 2],
    kept: bool,
}

impl FoundSplit {
    pub fn new(split: Split) -> Self {
        Self { split, children: [None; 2], kept: false }
    }
}

/// A split that waits to be kept in a leaf-wise tree. The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Queued {
    /// Positive floats order as their bits do.
    gain_bits: u64,
    /// Ties go to the split that was queued first.
    turn: Reverse<usize>,
    id: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Grower<'a> {
    pub matrix: &'a BinMatrix<'a>,
    pub histograms: &'a Histograms<'a>,
    pub search: &'a Search<'a>,
    pub cluster: &'a Cluster,
    pub max_depth: usize,
    pub max_leaves: Option<usize>,
    /// What a fixed-point gain is in the loss's own units.
    pub gain_unit: f64,
    /// Whether threads are better spent inside this tree than on other outputs' trees.
    pub parallel: bool,
}

impl Grower<'_> {
    pub fn grow(&self, segments: Vec<Segment>, totals: Totals) -> Result<Tree> {
        let mut found = Vec::new();
        let mut open = self.open_root(segments, totals, &mut found)?;
        while self.search.settings.is_symmetric && !open.is_empty() {
            open = self.expand(open, &mut found)?;
        }
        if self.max_leaves.is_none() {
            self.grow_all(std::mem::take(&mut open), &mut found)?;
        }
        if self.max_leaves.is_none() && found.len() < MAX_LEAVES {
            found.iter_mut().for_each(|found| found.kept = true);
        } else {
            self.keep_best(open, &mut found)?;
        }
        Ok(self.assemble(&found))
    }

    /// Grows every node to the full depth. Large nodes are shared by all threads, and each small one goes to one.
    /// On several machines a level is one batch, and so one exchange.
    fn grow_all(&self, mut open: Vec<OpenNode>, found: &mut Vec<FoundSplit>) -> Result<()> {
        let (local, mut small) = (self.cluster.is_local(), Vec::new());
        let enough = BATCH_WORK.saturating_mul(threads().max(2).pow(2));
        while !open.is_empty() {
            let mut work = 0;
            let has_room = |node: &&OpenNode| {
                let room = work < enough;
                work += self.work(&node.segments);
                room || !local
            };
            let batch = open.split_off(open.len() - open.iter().rev().take_while(has_room).count());
            for child in self.expand(batch, found)? {
                if local && !self.is_shared(&child) { small.push(child) } else { open.push(child) }
            }
            if open.is_empty() || small.len() > MOST_WAITING * rayon::current_num_threads() {
                self.grow_apart(std::mem::take(&mut small), found)?;
            }
        }
        Ok(())
    }

    /// Grows whole subtrees, each node on one thread.
    fn grow_apart(&self, open: Vec<OpenNode>, found: &mut Vec<FoundSplit>) -> Result<()> {
        let alone = Grower { parallel: false, ..*self };
        let mut works: Vec<usize> = open.iter().map(|node| self.subtree_work(node)).collect();
        works.sort_unstable();
        works.pop();
        if !self.repays_threads(works.iter().sum()) {
            return open
                .into_iter()
                .try_for_each(|node| self.grow_apart(alone.expand(vec![node], found)?, found));
        }
        // Each subtree has a list of its own, so that threads share nothing.
        let grow = |node: OpenNode| {
            let (id, mut own) = (node.id, vec![FoundSplit::new(node.split.clone())]);
            self.grow_apart(vec![OpenNode { id: 0, ..node }], &mut own).map(|()| (id, own))
        };
        for (id, mut own) in open.into_par_iter().with_max_len(1).map(grow).collect::<Result<Vec<_>>>()? {
            own.iter_mut()
                .flat_map(|own| &mut own.children)
                .flatten()
                .for_each(|child| *child += found.len() - 1);
            found[id].children = own[0].children;
            found.extend(own.drain(1..));
        }
        Ok(())
    }

    /// Keeps splits best first, up to the limit on leaves, and grows nodes as their children are needed.
    fn keep_best(&self, open: Vec<OpenNode>, found: &mut Vec<FoundSplit>) -> Result<()> {
        let mut open: HashMap<usize, OpenNode> = open.into_iter().map(|node| (node.id, node)).collect();
        let root = Queued { gain_bits: 0, turn: Reverse(0), id: 0 };
        let mut queue: BinaryHeap<Queued> = found.first().map(|_| root).into_iter().collect();
        let mut queued = 0;
        for remaining in (1..self.max_leaves.unwrap_or(MAX_LEAVES)).rev() {
            let Some(Queued { gain_bits, id, .. }) = queue.pop() else { break };
            if remaining > 1 && open.contains_key(&id) {
                // Rivals that will very likely be split too are grown in the same batch.
                let most = if self.cluster.is_local() && !self.parallel {
                    0
                } else {
                    MOST_RIVALS.min(remaining / 3)
                };
                let is_close =
                    |rival: &Queued| f64::from_bits(rival.gain_bits) > 0.2 * f64::from_bits(gain_bits);
                let mut rivals = Vec::new();
                while rivals.len() < most && queue.peek().is_some_and(is_close) {
                    rivals.extend(queue.pop());
                }
                let ids = [id].into_iter().chain(rivals.iter().map(|rival| rival.id));
                let batch = ids.filter_map(|id| open.remove(&id)).collect();
                queue.extend(rivals);
                open.extend(self.expand(batch, found)?.into_iter().map(|node| (node.id, node)));
            }
            found[id].kept = true;
            for child in found[id].children.into_iter().flatten() {
                queued += 1;
                queue.push(Queued {
                    gain_bits: found[child].split.gain.to_bits(),
                    turn: Reverse(queued),
                    id: child,
                });
            }
        }
        open.into_values().for_each(|node| self.recycle(node.histogram));
        Ok(())
    }

    /// Lays the kept splits out level by level.
    fn assemble(&self, found: &[FoundSplit]) -> Tree {
        let mut queue = vec![found.first()];
        let mut nodes = Vec::new();
        while let Some(next) = queue.get(nodes.len()).copied() {
            let branch = next.filter(|found| found.kept).map(|FoundSplit { split, children, .. }| {
                queue.extend(children.map(|child| child.map(|id| &found[id])));
                Branch {
                    feature: split.feature,
                    rule: split.rule.to_rule(&self.matrix.columns.bins()[split.feature]),
                    missing_left: matches!(split.rule, BinRule::Threshold { missing_left: true, .. }),
                    left: queue.len() - 2,
                    gain: split.gain * self.gain_unit,
                }
            });
            nodes.push(Node { branch, value: 0.0, cover: 0.0 });
        }
        Tree::try_from(nodes).expect("growth keeps to the limits of a tree")
    }

    /// About what growing everything below a node costs.
    fn subtree_work(&self, node: &OpenNode) -> usize {
        let (levels, rows) = (self.max_depth - 1 - node.context.depth, count(&node.segments));
        let nodes = (2usize << levels.min(20)).min(rows);
        levels * rows * (self.matrix.layout().row_cost / 2 + 6) + nodes * self.work(&[])
    }

    /// Whether all threads should work on this node.
    fn is_shared(&self, node: &OpenNode) -> bool {
        // Near the root there are too few subtrees to go round, and parts cost nothing to share.
        let by_parts = self.is_wide()
            || (self.matrix.layout().parts.len() > 1
                && 1 << node.context.depth < 2 * rayon::current_num_threads());
        self.parallel && (by_parts || self.work(&node.segments) > SHARED_FROM * self.work(&[]))
    }
}
