//! Grows one tree's splits from histograms.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lossmith_objective::Cluster;
use rayon::prelude::*;

use super::entries::Segment;
use super::histogram::{Histograms, Line, PARALLEL_WORK};
use super::search::{Search, Site};
use super::split::{Split, Test, Totals};
use super::{Branch, Node, Tree};
use crate::bins::BinMatrix;
use crate::error::Result;
use crate::params::MAX_LEAVES;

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

/// A split that was found, whether or not it ends up in the tree.
struct Found {
    split: Split,
    children: [Option<usize>; 2],
    kept: bool,
}

pub(super) struct Grower<'a> {
    pub matrix: &'a BinMatrix<'a>,
    pub histograms: &'a Histograms<'a>,
    pub search: Search<'a>,
    pub cluster: &'a Cluster,
    pub max_depth: usize,
    pub max_leaves: Option<usize>,
    /// What a fixed-point gain is in the loss's own units.
    pub gain_unit: f64,
    /// Whether threads are better spent inside this tree than on other outputs' trees.
    pub parallel: bool,
}

/// The splits found so far. Their order depends on the threads, so nothing else may depend on it.
#[derive(Default)]
struct Findings(Mutex<Vec<Found>>);

impl Findings {
    fn lock(&self) -> MutexGuard<'_, Vec<Found>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Grower<'_> {
    pub fn grow(&self, segments: Vec<Segment>, totals: Totals) -> Result<Tree> {
        let findings = Findings::default();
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
        let mut open = self.examine(vec![root], &findings)?;
        if self.max_leaves.is_none() {
            self.grow_all(std::mem::take(&mut open), &findings)?;
        }
        self.keep_best(open, &findings)?;
        Ok(self.assemble(&findings.lock()))
    }

    /// Grows every node to the full depth. On one machine each subtree goes its own way; on several, a level
    /// is one batch, and so one exchange.
    fn grow_all(&self, mut open: Vec<Open>, findings: &Findings) -> Result<()> {
        while !open.is_empty() {
            if open.len() > 1 && self.cluster.is_local() {
                let work = open.iter().map(|node| self.subtree_work(node)).min().unwrap_or(0);
                return self
                    .each(open, work, |node| self.grow_all(vec![node], findings))
                    .into_iter()
                    .collect();
            }
            open = self.expand(open, findings)?;
        }
        Ok(())
    }

    /// Keeps splits best first, up to the limit on leaves, and grows nodes as their children are needed.
    fn keep_best(&self, open: Vec<Open>, findings: &Findings) -> Result<()> {
        let mut open: HashMap<usize, Open> = open.into_iter().map(|node| (node.id, node)).collect();
        // Positive floats order as their bits do. Ties go to the split that was queued first.
        let mut queue: BinaryHeap<(u64, Reverse<usize>, usize)> =
            findings.lock().first().map(|_| (0, Reverse(0), 0)).into_iter().collect();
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
                open.extend(self.expand(batch, findings)?.into_iter().map(|node| (node.id, node)));
            }
            let mut found = findings.lock();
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
    fn expand<'r>(&self, batch: Vec<Open<'r>>, findings: &Findings) -> Result<Vec<Open<'r>>> {
        let work = batch.iter().map(|node| self.work(&node.segments)).sum::<usize>() / 4;
        self.examine(self.each(batch, work, |node| self.divide(node)), findings)
    }

    fn divide<'r>(&self, node: Open<'r>) -> Siblings<'r> {
        let Open { id, site, split, segments, histogram } = node;
        let work = 4 * count(&segments);
        let (left, right): (Vec<_>, Vec<_>) = self.matrix.columns.with_columns(&[split.feature], |column| {
            self.each(segments, work, |segment| segment.divide(column[0], &split.test)).into_iter().unzip()
        });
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
    fn examine<'r>(&self, mut batch: Vec<Siblings<'r>>, findings: &Findings) -> Result<Vec<Open<'r>>> {
        let local = self.cluster.is_local();
        let divide = self.parallel && self.matrix.layout().parts.len() < 4 * rayon::current_num_threads();
        let work = batch.iter().map(|siblings| self.work(&siblings.segments[0])).sum();
        let mut tasks: Vec<_> = Vec::new();
        for Siblings { sites, segments, parts, .. } in &mut batch {
            tasks.extend(
                parts
                    .iter_mut()
                    .enumerate()
                    .map(|(index, buffers)| (index, &*sites, &segments[0][..], buffers)),
            );
        }
        if !local {
            tasks.par_iter_mut().for_each(|(index, _, rows, buffers)| {
                buffers[0] = self.histograms.build(*index, rows, divide)
            });
            exchange(self.cluster, tasks.iter_mut().map(|task| &mut task.3[0][..]).collect())?;
        }
        let mut candidates = self
            .each(tasks, work, |(index, sites, rows, buffers)| {
                if local {
                    // Searching a part straight after building it finds it still in the cache.
                    buffers[0] = self.histograms.build(index, rows, divide);
                }
                self.search.part(self.histograms, index, sites, buffers)
            })
            .into_iter();

        let mut open = Vec::new();
        for Siblings { parent, first_is_left, sites, segments, parts } in batch {
            let (first, second): (Vec<_>, Vec<_>) =
                candidates.by_ref().take(parts.len()).map(<(_, _)>::from).unzip();
            let histograms =
                <[Vec<_>; 2]>::from(parts.into_iter().map(<(_, _)>::from).collect::<(Vec<_>, Vec<_>)>());
            let nodes = sites
                .into_iter()
                .zip(segments)
                .zip(histograms)
                .zip([(first, first_is_left), (second, !first_is_left)]);
            for (((site, segments), histogram), (candidates, is_left)) in nodes {
                let Some(split) = self.search.choose(&site, candidates, &histogram) else {
                    self.recycle(histogram);
                    continue;
                };
                let mut found = findings.lock();
                let id = found.len();
                found.push(Found { split: split.clone(), children: [None; 2], kept: false });
                if let Some(parent) = found.get_mut(parent) {
                    parent.children[usize::from(!is_left)] = Some(id);
                }
                drop(found);
                if site.depth + 1 < self.max_depth {
                    open.push(Open { id, site, split, segments, histogram });
                } else {
                    self.recycle(histogram);
                }
            }
        }
        Ok(open)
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

    /// Maps `items`, on several threads if there is enough `work` in them.
    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: usize,
        task: impl Fn(T) -> U + Send + Sync,
    ) -> Vec<U> {
        if self.parallel && items.len() > 1 && work > PARALLEL_WORK {
            items.into_par_iter().with_max_len(1).map(task).collect()
        } else {
            items.into_iter().map(task).collect()
        }
    }

    fn recycle(&self, histogram: Vec<Vec<Line>>) {
        let buffers = histogram.into_iter().enumerate().filter(|(_, buffer)| !buffer.is_empty());
        buffers.for_each(|(part, buffer)| self.histograms.recycle(part, buffer));
    }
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
