//! Grows a batch of nodes by one level: divides their rows, then builds and searches their children's histograms.

use lossmith_base::scheduler::spread;
use lossmith_base::{Cluster, Result};

use crate::channels::ChannelSums;
use crate::entries::{Moments, Segment};
use crate::grow::{FoundSplit, Grower, OpenNode};
use crate::histogram::Line;
use crate::search::NodeContext;
use crate::split::{Split, Totals};
use crate::symmetric::LevelNode;

/// Additions below which handing work to another thread costs more than it saves.
const PARALLEL_WORK: usize = 40_000;

/// Two siblings whose histograms are being made: the first from its rows, the second by difference.
struct Siblings<'a> {
    parent: usize,
    first_is_left: bool,
    contexts: [NodeContext; 2],
    segments: [Vec<Segment<'a>>; 2],
    /// For each part, the two siblings' buffers. The second starts as the parent's.
    parts: Vec<[Vec<Line>; 2]>,
}

/// One part of two siblings' histograms.
struct Task<'a> {
    part: usize,
    /// The siblings' position in their batch.
    siblings: usize,
    /// The first sibling's rows.
    segments: &'a [Segment<'a>],
    buffers: &'a mut [Vec<Line>; 2],
    /// What each thread has built from its own segment, if they have.
    pieces: Vec<Vec<Line>>,
}

impl Grower<'_> {
    /// Searches the root. It is returned if it splits and its children can too.
    pub fn open_root<'r>(
        &self,
        segments: Vec<Segment<'r>>,
        totals: Totals,
        found: &mut Vec<FoundSplit>,
    ) -> Result<Vec<OpenNode<'r>>> {
        let context = self.search.root(totals);
        let parts = self.matrix.layout().parts.iter().map(|_| Default::default()).collect();
        let absent = self.search.root(Totals::default());
        let root = Siblings {
            parent: usize::MAX,
            first_is_left: true,
            contexts: [context, absent],
            segments: [segments, Vec::new()],
            parts,
        };
        self.examine(vec![root], found)
    }

    /// Divides each node's rows and finds its children's splits. Returns the children that can grow further.
    pub fn expand<'r>(
        &self,
        mut batch: Vec<OpenNode<'r>>,
        found: &mut Vec<FoundSplit>,
    ) -> Result<Vec<OpenNode<'r>>> {
        let work = 4 * batch.iter().map(|node| count(&node.segments)).sum::<usize>();
        let stretches = transpose(batch.iter_mut().map(|node| std::mem::take(&mut node.segments)));
        let features: Vec<usize> = batch.iter().map(|node| node.split.feature).collect();
        let divided = self.matrix.columns.with_columns(&features, |columns| {
            self.each(stretches, work, |segments| {
                let nodes = segments.into_iter().zip(columns).zip(&batch);
                nodes
                    .map(|((segment, &column), node)| {
                        segment.divide(column, &node.split.rule, self.search.needs)
                    })
                    .collect()
            })
        });
        let siblings =
            batch.into_iter().zip(transpose(divided)).map(|(node, sides)| self.siblings(node, sides));
        self.examine(siblings.collect(), found)
    }

    fn siblings<'r>(&self, node: OpenNode<'r>, sides: Vec<(Segment<'r>, Segment<'r>)>) -> Siblings<'r> {
        let OpenNode { id, context, split, histogram, .. } = node;
        let (left, right): (Vec<_>, Vec<_>) = sides.into_iter().unzip();
        let mut contexts = self.search.children(&context, &split);
        // Workers hold different rows, but must agree on which child is built.
        let first_is_left = match self.cluster.is_local() {
            true => count(&left) <= count(&right),
            false => {
                contexts[0].evaluator.totals.pair.curvature() <= contexts[1].evaluator.totals.pair.curvature()
            }
        };
        let mut segments = [left, right];
        if !first_is_left {
            contexts.reverse();
            segments.reverse();
        }
        let parts = histogram.into_iter().map(|parent| [Vec::new(), parent]).collect();
        Siblings { parent: id, first_is_left, contexts, segments, parts }
    }

    /// Makes the histograms of a batch of siblings, and searches them.
    fn examine<'r>(
        &self,
        mut batch: Vec<Siblings<'r>>,
        found: &mut Vec<FoundSplit>,
    ) -> Result<Vec<OpenNode<'r>>> {
        let work = batch.iter().map(|siblings| self.work(&siblings.segments[0])).sum();
        let add = |segments: &Vec<Segment>| {
            segments.iter().fold(Moments::default(), |sum, segment| sum.plus(segment.moments))
        };
        let moments = batch.iter().flat_map(|siblings| siblings.segments.iter().map(add)).collect();
        self.sum_channels(&mut batch)?;
        let (mut tasks, mut contexts) = (Vec::new(), Vec::new());
        for (siblings, Siblings { contexts: both, segments, parts, .. }) in batch.iter_mut().enumerate() {
            let task = |(part, buffers)| Task {
                part,
                siblings,
                segments: &segments[0],
                buffers,
                pieces: Vec::new(),
            };
            tasks.push(parts.iter_mut().enumerate().map(task).collect());
            contexts.push(both);
        }
        let mut candidates =
            self.search_parts(transpose(tasks).into_iter().flatten().collect(), contexts, moments, work)?;
        let count = batch.len();
        let mut best_of = |at: usize, side: usize| {
            candidates[at..]
                .iter_mut()
                .step_by(count)
                .filter_map(|both| both[side].take())
                .reduce(Split::better)
        };
        let mut splits: Vec<[Option<Split>; 2]> =
            (0..count).map(|at| [0, 1].map(|side| best_of(at, side))).collect();
        if self.search.settings.is_symmetric {
            let both = batch.iter().zip(&mut splits).flat_map(|(siblings, splits)| {
                splits.iter_mut().enumerate().map(|(side, split)| LevelNode {
                    context: &siblings.contexts[side],
                    histogram: siblings.parts.iter().map(|both| &both[side][..]).collect(),
                    split,
                })
            });
            self.search.share_split(both.collect());
        }

        let mut open = Vec::new();
        for (Siblings { parent, first_is_left, contexts, segments, parts }, [first, second]) in
            batch.into_iter().zip(splits)
        {
            let histograms =
                <[Vec<_>; 2]>::from(parts.into_iter().map(<(_, _)>::from).collect::<(Vec<_>, Vec<_>)>());
            let nodes = contexts
                .into_iter()
                .zip(segments)
                .zip(histograms)
                .zip([(first, first_is_left), (second, !first_is_left)]);
            for (((context, segments), histogram), (best, is_left)) in nodes {
                let Some(split) = best else {
                    self.recycle(histogram);
                    continue;
                };
                let id = found.len();
                found.push(FoundSplit::new(split.clone()));
                if let Some(parent) = found.get_mut(parent) {
                    parent.children[usize::from(!is_left)] = Some(id);
                }
                if context.depth + 1 < self.max_depth {
                    open.push(OpenNode { id, context, split, segments, histogram });
                } else {
                    self.recycle(histogram);
                }
            }
        }
        Ok(open)
    }

    /// Gives siblings their own sums of the channels, in place of their parent's.
    fn sum_channels(&self, batch: &mut [Siblings]) -> Result<()> {
        let channels = self.search.channels;
        if channels.count == 0 {
            return Ok(());
        }
        let mut sums: Vec<ChannelSums> =
            batch.iter().map(|siblings| channels.sum(&siblings.segments[0])).collect();
        self.cluster.sum_integers(bytemuck::cast_slice_mut(&mut sums))?;
        for (Siblings { contexts: [first, second], .. }, sums) in batch.iter_mut().zip(sums) {
            (first.channels, second.channels) = (sums, second.channels.minus(sums));
        }
        Ok(())
    }

    /// Builds and searches parts of histograms. In a narrow table each thread builds a piece of every one from its
    /// own rows, which then never have to move to another core's cache. In a wide table, each keeps to its parts.
    fn search_parts(
        &self,
        mut tasks: Vec<Task>,
        mut contexts: Vec<&mut [NodeContext; 2]>,
        mut moments: Vec<Moments>,
        work: usize,
    ) -> Result<Vec<[Option<Split>; 2]>> {
        let stretches = tasks[0].segments.len();
        // Each piece must have more to add than clearing and merging it costs, and two for each thread will do.
        let empty_work = tasks.len() / self.matrix.layout().parts.len() * self.work(&[]);
        let cuts =
            stretches.min(work / (2 * empty_work).max(1)).min((2 * stretches).div_ceil(tasks.len()).max(2));
        if cuts > 1 && !self.is_wide() && self.repays_threads(work) {
            let build = |(cut, task): (usize, &Task)| {
                let segments = &task.segments[cut * stretches / cuts..(cut + 1) * stretches / cuts];
                self.histograms.build(task.part, segments, self.search.channels)
            };
            let pieces = (0..cuts).flat_map(|cut| tasks.iter().map(move |task| (cut, task)));
            let count = tasks.len();
            for (at, piece) in spread(pieces.collect(), build).into_iter().enumerate() {
                tasks[at % count].pieces.push(piece);
            }
        }
        let complete = |task: &mut Task| {
            task.buffers[0] = match std::mem::take(&mut task.pieces) {
                pieces if pieces.is_empty() => {
                    self.histograms.build(task.part, task.segments, self.search.channels)
                }
                pieces => self.histograms.merge(task.part, pieces),
            };
        };
        let local = self.cluster.is_local();
        if !local {
            self.each(tasks.iter_mut().collect(), work, complete);
            let buffers = tasks.iter_mut().map(|task| bytemuck::cast_slice_mut(&mut task.buffers[0][..]));
            exchange(self.cluster, buffers.chain([bytemuck::cast_slice_mut(&mut moments)]).collect())?;
        }
        for (context, moments) in contexts.iter_mut().flat_map(|both| both.iter_mut()).zip(moments) {
            self.search.regularise(context, moments);
        }
        Ok(self.each(tasks, work, |mut task| {
            if local {
                // Searching a part straight after building it finds it still in the cache.
                complete(&mut task);
            }
            self.search.part(self.histograms, task.part, contexts[task.siblings], task.buffers)
        }))
    }

    /// The cost of a node's histogram and its search, in additions.
    pub fn work(&self, segments: &[Segment]) -> usize {
        let layout = self.matrix.layout();
        let plane = count(segments) * layout.row_cost
            + 8 * layout.parts.iter().map(|part| part.lines()).sum::<usize>();
        plane * (1 + self.search.channels.planes())
    }

    pub fn is_wide(&self) -> bool {
        self.matrix.layout().parts.len() >= 4 * rayon::current_num_threads()
    }

    pub fn repays_threads(&self, work: usize) -> bool {
        self.parallel && work > PARALLEL_WORK
    }

    /// Maps `items`, on several threads if there is enough `work` in them.
    fn each<T: Send, U: Send>(
        &self,
        items: Vec<T>,
        work: usize,
        task: impl Fn(T) -> U + Send + Sync,
    ) -> Vec<U> {
        if items.len() > 1 && self.repays_threads(work) {
            spread(items, task)
        } else {
            items.into_iter().map(task).collect()
        }
    }

    pub fn recycle(&self, histogram: Vec<Vec<Line>>) {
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

pub(crate) fn count(segments: &[Segment]) -> usize {
    segments.iter().map(Segment::len).sum()
}

/// Adds up all workers' buffers, in one exchange.
fn exchange(cluster: &Cluster, buffers: Vec<&mut [u64]>) -> Result<()> {
    let mut all: Vec<u64> = buffers.iter().flat_map(|buffer| buffer.iter().copied()).collect();
    cluster.sum_integers(&mut all)?;
    buffers.into_iter().flatten().zip(all).for_each(|(mine, sum)| *mine = sum);
    Ok(())
}
