//! Grows one tree's splits from histograms.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use lossmith_objective::Cluster;
use rayon::prelude::*;

use super::entries::Segment;
use super::histogram::{Histograms, Line};
use super::search::{Search, Site};
use super::split::{Split, Test, Totals};
use super::{Branch, Node, Tree};
use crate::bins::BinMatrix;
use crate::crew::spread;
use crate::error::Result;
use crate::params::MAX_LEAVES;

/// Additions below which handing work to another thread costs more than it saves.
const PARALLEL_WORK: usize = 40_000;
/// Additions from which a batch of nodes repays gathering the threads for it.
const BATCH_WORK: usize = 2_000_000;
/// Threads share a node whose rows cost this many times what its empty histogram does.
const SHARED_FROM: usize = 20;
/// Small nodes that may wait for each thread, with their histograms.
const MOST_WAITING: usize = 8;

/// A node with a split, whose children have not been looked at.
struct Open<'a> {
    id: usize,
    site: Site,
    split: Split,
    segments: Vec<Segment<'a>>,
    histogram: Vec<Vec<Line>>,
}

/// Two siblings whose histograms are being made: the first from its rows, the second by difference.
struct Siblings<'a> {
    parent: usize,
    first_is_left: bool,
    sites: [Site; 2],
    segments: [Vec<Segment<'a>>; 2],
    /// For each part, the two siblings' buffers. The second starts as the parent's.
    parts: Vec<[Vec<Line>; 2]>,
}

/// One part of two siblings' histograms.
struct Task<'a> {
    part: usize,
    sites: &'a [Site; 2],
    /// The first sibling's rows.
    segments: &'a [Segment<'a>],
    buffers: &'a mut [Vec<Line>; 2],
    /// What each thread has built from its own segment, if they have.
    pieces: Vec<Vec<Line>>,
}

/// A split that was found, whether or not it ends up in the tree.
struct Found {
    split: Split,
    children: [Option<usize>; 2],
    kept: bool,
}

impl Found {
    fn new(split: Split) -> Self {
        Self { split, children: [None; 2], kept: false }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Grower<'a> {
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
        let site = self.search.root(totals);
        let parts = self.matrix.layout().parts.iter().map(|_| Default::default()).collect();
        let absent = self.search.root(Totals::default());
        let root = Siblings {
            parent: usize::MAX,
            first_is_left: true,
            sites: [site, absent],
            segments: [segments, Vec::new()],
            parts,
        };
        let mut open = self.examine(vec![root], &mut found)?;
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

    /// Grows every node to the full depth. Large nodes are shared by all threads, and small ones are left whole.
    /// On several machines a level is one batch, and so one exchange.
    fn grow_all(&self, mut open: Vec<Open>, found: &mut Vec<Found>) -> Result<()> {
        let (local, mut small) = (self.cluster.is_local(), Vec::new());
        while !open.is_empty() {
            let mut work = 0;
            let has_room = |node: &&Open| {
                let room = work < BATCH_WORK;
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
    fn grow_apart(&self, open: Vec<Open>, found: &mut Vec<Found>) -> Result<()> {
        let alone = Grower { parallel: false, ..*self };
        let mut works: Vec<usize> = open.iter().map(|node| self.subtree_work(node)).collect();
        works.sort_unstable();
        works.pop();
        if !self.is_worth_threads(works.iter().sum()) {
            return open
                .into_iter()
                .try_for_each(|node| self.grow_apart(alone.expand(vec![node], found)?, found));
        }
        // Each subtree has a list of its own, so that threads share nothing.
        let grow = |node: Open| {
            let (id, mut own) = (node.id, vec![Found::new(node.split.clone())]);
            self.grow_apart(vec![Open { id: 0, ..node }], &mut own).map(|()| (id, own))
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
    fn keep_best(&self, open: Vec<Open>, found: &mut Vec<Found>) -> Result<()> {
        let mut open: HashMap<usize, Open> = open.into_iter().map(|node| (node.id, node)).collect();
        // Positive floats order as their bits do. Ties go to the split that was queued first.
        let mut queue: BinaryHeap<(u64, Reverse<usize>, usize)> =
            found.first().map(|_| (0, Reverse(0), 0)).into_iter().collect();
        let mut queued = 0;
        for remaining in (1..self.max_leaves.unwrap_or(MAX_LEAVES)).rev() {
            let Some((gain, _, id)) = queue.pop() else { break };
            if remaining > 1 && open.contains_key(&id) {
                // Rivals that will very likely be split too are grown in the same batch.
                let batched = !self.cluster.is_local() || self.parallel;
                let likely = queue.clone().into_sorted_vec().into_iter().rev().take(if batched {
                    remaining / 3
                } else {
                    0
                });
                let rivals = likely.take_while(|rival| f64::from_bits(rival.0) > 0.2 * f64::from_bits(gain));
                let batch = [id]
                    .into_iter()
                    .chain(rivals.map(|rival| rival.2))
                    .filter_map(|id| open.remove(&id))
                    .collect();
                open.extend(self.expand(batch, found)?.into_iter().map(|node| (node.id, node)));
            }
            found[id].kept = true;
            for child in found[id].children.into_iter().flatten() {
                queued += 1;
                queue.push((found[child].split.gain.to_bits(), Reverse(queued), child));
            }
        }
        open.into_values().for_each(|node| self.recycle(node.histogram));
        Ok(())
    }

    /// Divides each node's rows and finds its children's splits. Returns the children that can grow further.
    fn expand<'r>(&self, mut batch: Vec<Open<'r>>, found: &mut Vec<Found>) -> Result<Vec<Open<'r>>> {
        let work = 4 * batch.iter().map(|node| count(&node.segments)).sum::<usize>();
        let stretches = transpose(batch.iter_mut().map(|node| std::mem::take(&mut node.segments)));
        let features: Vec<usize> = batch.iter().map(|node| node.split.feature).collect();
        let divided = self.matrix.columns.with_columns(&features, |columns| {
            self.each(stretches, work, |segments| {
                let nodes = segments.into_iter().zip(columns).zip(&batch);
                nodes.map(|((segment, &column), node)| segment.divide(column, &node.split.test)).collect()
            })
        });
        let siblings =
            batch.into_iter().zip(transpose(divided)).map(|(node, sides)| self.siblings(node, sides));
        self.examine(siblings.collect(), found)
    }

    fn siblings<'r>(&self, node: Open<'r>, sides: Vec<(Segment<'r>, Segment<'r>)>) -> Siblings<'r> {
        let Open { id, site, split, histogram, .. } = node;
        let (left, right): (Vec<_>, Vec<_>) = sides.into_iter().unzip();
        let mut sites = self.search.children(&site, &split);
        // Workers hold different rows, but must agree on which child is built.
        let first_is_left = match self.cluster.is_local() {
            true => count(&left) <= count(&right),
            false => sites[0].judge.totals.pair.curvature() <= sites[1].judge.totals.pair.curvature(),
        };
        let mut segments = [left, right];
        if !first_is_left {
            sites.reverse();
            segments.reverse();
        }
        let parts = histogram.into_iter().map(|parent| [Vec::new(), parent]).collect();
        Siblings { parent: id, first_is_left, sites, segments, parts }
    }

    /// Makes the histograms of a batch of siblings, and searches them.
    fn examine<'r>(&self, mut batch: Vec<Siblings<'r>>, found: &mut Vec<Found>) -> Result<Vec<Open<'r>>> {
        let work = batch.iter().map(|siblings| self.work(&siblings.segments[0])).sum();
        let tasks = batch.iter_mut().map(|Siblings { sites, segments, parts, .. }| {
            let (sites, segments) = (&*sites, &segments[0][..]);
            let task = |(part, buffers)| Task { part, sites, segments, buffers, pieces: Vec::new() };
            parts.iter_mut().enumerate().map(task).collect()
        });
        let tasks = transpose(tasks.collect::<Vec<Vec<_>>>());
        let mut candidates = self.search_parts(tasks.into_iter().flatten().collect(), work)?;
        let count = batch.len();

        let mut open = Vec::new();
        for (at, Siblings { parent, first_is_left, sites, segments, parts }) in batch.into_iter().enumerate()
        {
            let [first, second] = [0, 1].map(|side| {
                candidates[at..]
                    .iter_mut()
                    .step_by(count)
                    .filter_map(|both| both[side].take())
                    .reduce(Split::better)
            });
            let histograms =
                <[Vec<_>; 2]>::from(parts.into_iter().map(<(_, _)>::from).collect::<(Vec<_>, Vec<_>)>());
            let nodes = sites
                .into_iter()
                .zip(segments)
                .zip(histograms)
                .zip([(first, first_is_left), (second, !first_is_left)]);
            for (((site, segments), histogram), (best, is_left)) in nodes {
                let Some(split) = best else {
                    self.recycle(histogram);
                    continue;
                };
                let id = found.len();
                found.push(Found::new(split.clone()));
                if let Some(parent) = found.get_mut(parent) {
                    parent.children[usize::from(!is_left)] = Some(id);
                }
                if site.depth + 1 < self.max_depth {
                    open.push(Open { id, site, split, segments, histogram });
                } else {
                    self.recycle(histogram);
                }
            }
        }
        Ok(open)
    }

    /// Builds and searches parts of histograms. In a narrow table each thread builds a piece of every one from its
    /// own rows, which then never have to move to another core's cache. In a wide table, each keeps to its parts.
    fn search_parts(&self, mut tasks: Vec<Task>, work: usize) -> Result<Vec<[Option<Split>; 2]>> {
        let stretches = tasks[0].segments.len();
        if stretches > 1 && !self.is_wide() && self.is_worth_threads(work) {
            let build = |stretch: usize| {
                tasks
                    .iter()
                    .map(|task| self.histograms.build(task.part, &task.segments[stretch..=stretch]))
                    .collect()
            };
            let pieces = transpose(spread((0..stretches).collect(), build));
            tasks.iter_mut().zip(pieces).for_each(|(task, pieces)| task.pieces = pieces);
        }
        let complete = |task: &mut Task| {
            task.buffers[0] = match std::mem::take(&mut task.pieces) {
                pieces if pieces.is_empty() => self.histograms.build(task.part, task.segments),
                pieces => self.histograms.merge(task.part, pieces),
            };
        };
        let local = self.cluster.is_local();
        if !local {
            self.each(tasks.iter_mut().collect(), work, complete);
            exchange(self.cluster, tasks.iter_mut().map(|task| &mut task.buffers[0][..]).collect())?;
        }
        Ok(self.each(tasks, work, |mut task| {
            if local {
                // Searching a part straight after building it finds it still in the cache.
                complete(&mut task);
            }
            self.search.part(self.histograms, task.part, task.sites, task.buffers)
        }))
    }

    /// Lays the kept splits out level by level.
    fn assemble(&self, found: &[Found]) -> Tree {
        let mut queue = vec![found.first()];
        let mut nodes = Vec::new();
        while let Some(next) = queue.get(nodes.len()).copied() {
            let branch = next.filter(|found| found.kept).map(|Found { split, children, .. }| {
                queue.extend(children.map(|child| child.map(|id| &found[id])));
                Branch {
                    feature: split.feature,
                    rule: split.test.to_rule(&self.matrix.columns.bins[split.feature]),
                    missing_left: matches!(split.test, Test::Threshold { missing_left: true, .. }),
                    left: queue.len() - 2,
                    gain: split.gain * self.gain_unit,
                }
            });
            nodes.push(Node { branch, value: 0.0, cover: 0.0 });
        }
        Tree { nodes }
    }

    /// The cost of a node's histogram and its search, in additions.
    fn work(&self, segments: &[Segment]) -> usize {
        let layout = self.matrix.layout();
        count(segments) * layout.row_cost + 8 * layout.parts.iter().map(|part| part.lines()).sum::<usize>()
    }

    /// About what growing everything below a node costs.
    fn subtree_work(&self, node: &Open) -> usize {
        let (levels, rows) = (self.max_depth - 1 - node.site.depth, count(&node.segments));
        let nodes = (2usize << levels.min(20)).min(rows);
        levels * rows * (self.matrix.layout().row_cost / 2 + 6) + nodes * self.work(&[])
    }

    fn is_wide(&self) -> bool {
        self.matrix.layout().parts.len() >= 4 * rayon::current_num_threads()
    }

    /// Whether all threads should work on this node.
    fn is_shared(&self, node: &Open) -> bool {
        self.parallel && (self.is_wide() || self.work(&node.segments) > SHARED_FROM * self.work(&[]))
    }

    fn is_worth_threads(&self, work: usize) -> bool {
        self.parallel && work > PARALLEL_WORK
    }

    /// Maps `items`, on several threads if there is enough `work` in them.
    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: usize,
        task: impl Fn(T) -> U + Send + Sync,
    ) -> Vec<U> {
        if items.len() > 1 && self.is_worth_threads(work) {
            spread(items, task)
        } else {
            items.into_iter().map(task).collect()
        }
    }

    fn recycle(&self, histogram: Vec<Vec<Line>>) {
        let buffers = histogram.into_iter().enumerate().filter(|(_, buffer)| !buffer.is_empty());
        buffers.for_each(|(part, buffer)| self.histograms.recycle(part, buffer));
    }
}

/// Turns lists of equal length round, so that the first holds the first item of each.
fn transpose<T>(lists: impl IntoIterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    let mut turned: Vec<Vec<T>> = Vec::new();
    for list in lists {
        turned.resize_with(list.len(), Vec::new);
        turned.iter_mut().zip(list).for_each(|(turned, item)| turned.push(item));
    }
    turned
}

fn count(segments: &[Segment]) -> usize {
    segments.iter().map(Segment::len).sum()
}

/// Adds up all workers' buffers, in one exchange.
fn exchange(cluster: &Cluster, buffers: Vec<&mut [Line]>) -> Result<()> {
    let mut all: Vec<Line> = buffers.iter().flat_map(|buffer| buffer.iter().copied()).collect();
    cluster.sum_integers(bytemuck::cast_slice_mut(&mut all))?;
    buffers.into_iter().flatten().zip(all).for_each(|(line, sum)| *line = sum);
    Ok(())
}
