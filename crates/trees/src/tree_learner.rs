//! The tree as a base learner: splits from a sample of the rows, then leaves from all of them.

use std::ops::Range;
use std::sync::OnceLock;

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x4, f64x4};
use lossmith_base::Result;
use lossmith_base::memory::Spares;
use lossmith_base::random::Key;
use lossmith_base::scheduler::{spread, threads};
use lossmith_base::simd::first_or_zero;
use lossmith_base::threads::{BLOCK, add_in_order, pieces, span_len, spans};
use lossmith_model::route::Route;
use lossmith_model::{Bounds, Term, Tree};

use crate::channels::Channels;
use crate::entries::{GradientPair, Needs, SegmentBuffer};
use crate::grow::Grower;
use crate::histogram::Histograms;
use crate::rare_levels::in_rare_levels;
use crate::sample::{Sampler, sample_size};
use crate::search::Search;
use crate::split::{SplitEvaluator, Totals};
use crate::table::BinMatrix;
use crate::temper::Tempered;
use crate::{Constraints, LeafSums, Learner, Leaves, Slopes, TreeSettings, WAYS};

/// Fits trees on one binned table.
pub struct TreeLearner<'a> {
    matrix: &'a BinMatrix<'a>,
    /// The rows of the matrix that slopes are of, rising, if not all.
    rows: Option<&'a [u32]>,
    settings: TreeSettings,
    constraints: &'a Constraints,
    histograms: Histograms<'a>,
    /// Whether any feature is an unordered category.
    has_levels: bool,
    /// What [`in_rare_levels`] gives, once a sample is drawn.
    in_rare_levels: OnceLock<Vec<f32>>,
    /// For each tree that is being grown, by stretch of the table.
    buffers: Spares<Vec<SegmentBuffer>>,
    /// The memory of a tree's channels.
    words: Spares<Vec<u64>>,
}

impl std::fmt::Debug for TreeLearner<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("TreeLearner")
            .field("settings", &self.settings)
            .field("constraints", &self.constraints)
            .finish_non_exhaustive()
    }
}

/// Sums over the rows that were drawn for a tree.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct SampleSums {
    pair: u64,
    rows: u64,
    /// Of the squared gradients, where the noise is measured once a tree.
    squares: u64,
}

impl SampleSums {
    fn plus(self, other: Self) -> Self {
        Self {
            pair: self.pair.wrapping_add(other.pair),
            rows: self.rows + other.rows,
            squares: self.squares.wrapping_add(other.squares),
        }
    }
}

impl<'a> TreeLearner<'a> {
    /// A learner for these `rows` of the matrix, which rise, or for all. Any number can share the matrix.
    pub fn new(
        matrix: &'a BinMatrix<'a>,
        rows: Option<&'a [u32]>,
        settings: TreeSettings,
        constraints: &'a Constraints,
    ) -> Self {
        let histograms = Histograms::new(matrix, settings.min_child_samples > 1);
        Self {
            matrix,
            rows,
            settings,
            constraints,
            histograms,
            has_levels: matrix.columns.bins().iter().any(|bins| !bins.is_ordered()),
            in_rare_levels: OnceLock::new(),
            buffers: Spares::new(),
            words: Spares::new(),
        }
    }

    fn find_splits<'b>(
        &self,
        slopes: &Slopes,
        buffers: &'b mut Vec<SegmentBuffer>,
        words: &mut Vec<u64>,
    ) -> Result<Tree> {
        let (settings, cluster) = (self.settings, &slopes.shard.cluster);
        let (max_depth, max_leaves) = (settings.max_depth, settings.max_leaves);
        let leaves = max_leaves.unwrap_or(usize::MAX).min(1 << max_depth.min(20));
        let rows = slopes.shard.total_rows as f64 * settings.subsample;
        let features = self.matrix.columns.bins().len();
        let size =
            sample_size(rows, features, leaves, &slopes.regularisation).filter(|_| settings.samples_rows);
        let key = Key(settings.seed).with(slopes.round as u64).with(slopes.output as u64);
        if size.is_some() && self.in_rare_levels.get().is_none() {
            _ = self.in_rare_levels.set(in_rare_levels(self.matrix, self.rows, slopes.shard)?);
        }
        let kept = self.in_rare_levels.get().map_or(&[][..], Vec::as_slice);
        let sampler = Sampler::new(slopes, size.map(|size| size / settings.subsample), kept, key.with(5));

        // Each thread keeps to one segment of the table while nodes are large.
        let rows = slopes.shard.rows;
        let threads = if slopes.parallel { threads() } else { 1 };
        let len = rows.div_ceil(threads).max(2 * BLOCK).next_multiple_of(64);
        // A worker without rows still has a segment.
        let stretches: Vec<_> =
            (0..rows.max(1)).step_by(len).map(|start| start..rows.min(start + len)).collect();
        buffers.resize_with(stretches.len(), SegmentBuffer::default);
        let needs = match slopes.regularisation.pruning {
            _ if settings.measures_noise_by_node && self.has_levels => Needs::Ratios,
            Some(_) => Needs::Squares,
            None if settings.is_symmetric => Needs::Squares,
            None => Needs::Rows,
        };
        let measures_noise_once = self.has_levels && !settings.measures_noise_by_node;
        let channels = Channels { count: slopes.channel_count, words: &[] };
        let table_row = |row: usize| match self.rows {
            Some(rows) if row > 0 => rows.get(row).map_or(self.matrix.columns.rows(), |&row| row as usize),
            _ => row,
        };
        words.resize(self.matrix.columns.rows() * channels.planes(), 0);
        let mut rest = &mut words[..];
        let with_words = |stretch: Range<usize>| {
            let len = (table_row(stretch.end) - table_row(stretch.start)) * channels.planes();
            (stretch, rest.split_off_mut(..len).expect("stretches do not overlap"))
        };
        let stretches: Vec<_> = stretches.into_iter().map(with_words).collect();
        let draw = |((stretch, words), buffer): ((Range<usize>, &mut [u64]), &'b mut SegmentBuffer)| {
            let (first, len) = (table_row(stretch.start), sampler.draw(stretch, &mut buffer.entries));
            let segment = buffer.segment(len, needs);
            let place = |row: u32| self.rows.map_or(row, |rows| rows[row as usize]) as usize - first;
            Channels::fill(&segment.entries, slopes.channels, rows, place, words);
            let sums = SampleSums {
                pair: segment.entries.pairs.iter().fold(0, |sum, pair| pair.wrapping_add(sum)),
                rows: len as u64,
                squares: if measures_noise_once { sampler.sum_of_squares(&segment.entries) } else { 0 },
            };
            if let Some(rows) = self.rows {
                segment.entries.rows.iter_mut().for_each(|row| *row = rows[*row as usize]);
            }
            (sums, segment)
        };
        let (sums, segments): (Vec<_>, Vec<_>) =
            spread(stretches.into_iter().zip(buffers).collect(), draw).into_iter().unzip();
        let mut sums = sums.into_iter().fold(SampleSums::default(), SampleSums::plus);
        cluster.sum_integers(bytemuck::cast_slice_mut(std::slice::from_mut(&mut sums)))?;

        let totals = Totals { pair: GradientPair(sums.pair), count: sums.rows };
        let regularisation = slopes.regularisation.scaled(sampler.gradient_scale, sampler.curvature_scale);
        let drawn_share = if size.is_some() {
            totals.count as f64 / (slopes.shard.total_rows as f64 * settings.subsample)
        } else {
            1.0
        };
        let evaluator = SplitEvaluator {
            penalty: regularisation.penalty,
            min_count: if settings.min_child_samples > 1 {
                settings.min_child_samples.min(i32::MAX as usize) as u64
            } else {
                0
            },
            // Under XGBoost's rule a weight is a repeat, so the noise is taken once, with that in mind.
            noise: sums.squares as f64 / totals.pair.curvature().max(1.0),
            unevenness: 0.0,
            totals,
            bounds: Bounds::NONE,
        };
        let step_unit = slopes.step_unit * sampler.curvature_scale / sampler.gradient_scale;
        let grower = Grower {
            matrix: self.matrix,
            histograms: &self.histograms,
            search: &Search {
                matrix: self.matrix,
                settings,
                constraints: self.constraints.of_output((channels.count == 0).then_some(slopes.output)),
                channels: Channels { words, ..channels },
                evaluator,
                regularisation,
                drawn_share,
                needs,
                key,
            },
            cluster,
            max_depth,
            max_leaves,
            gain_unit: step_unit * slopes.gradient_unit / sampler.gradient_scale,
            parallel: threads > 1,
        };
        grower.grow(segments, totals)
    }

    /// Finds each row's leaf, and returns each leaf's sums.
    fn sum_leaves(&self, tree: &Tree, slopes: &Slopes, leaves: &mut Leaves) -> Result<Vec<LeafSums>> {
        let (columns, Leaves { of_rows, of_matrix, .. }) = (&self.matrix.columns, leaves);
        let (route, count) = (Route::new(tree, columns.bins()), tree.leaves().count());
        of_rows.resize(slopes.shard.rows, 0);
        let parts: Vec<Vec<LeafSums>> = columns.with_columns(&route.features, |bins| {
            if self.rows.is_some() {
                // Whole vectors of rows are routed faster than chosen ones, and those left out are mostly scored.
                of_matrix.resize(columns.rows(), 0);
                map_spans(of_matrix, slopes.parallel, |span, leaves| route.leaves(bins, span.start, leaves));
            }
            map_spans(of_rows, slopes.parallel, |span, leaves| {
                let mut sums = vec![[LeafSums::default(); WAYS]; count];
                for (block, leaves) in pieces(span, 4 * BLOCK).zip(leaves.chunks_mut(4 * BLOCK)) {
                    match self.rows {
                        Some(rows) => leaves.iter_mut().zip(&rows[block.clone()]).for_each(|(leaf, &row)| *leaf = of_matrix[row as usize]),
                        None => route.leaves(bins, block.start, leaves),
                    }
                    dispatch!(lossmith_base::simd::level(), simd => add_rows(simd, slopes, block, leaves, &mut sums));
                }
                merge_ways(&sums).collect()
            })
        });
        let mut sums = add_in_order(4 * count, parts.iter().map(|part| bytemuck::cast_slice(part)));
        slopes.shard.cluster.sum(&mut sums)?;
        Ok(bytemuck::pod_collect_to_vec(&sums))
    }
}

fn merge_ways(sums: &[[LeafSums; WAYS]]) -> impl Iterator<Item = LeafSums> {
    sums.iter().map(|ways| ways.iter().fold(LeafSums::default(), |sum, way| sum.plus(way)))
}

/// This worker's sums in each leaf of a tree that was grown on other slopes, on the calling thread.
pub fn sum_by_leaf(slopes: &Slopes, leaves: &Leaves) -> Vec<LeafSums> {
    let (mut sums, rows) = (vec![[LeafSums::default(); WAYS]; leaves.sums.len()], 0..slopes.shard.rows);
    dispatch!(lossmith_base::simd::level(), simd => add_rows(simd, slopes, rows, &leaves.of_rows, &mut sums));
    merge_ways(&sums).collect()
}

/// Maps each span of rows with its part of `leaves`.
fn map_spans<T: Send>(
    leaves: &mut [u16],
    parallel: bool,
    task: impl Fn(Range<usize>, &mut [u16]) -> T + Sync,
) -> Vec<T> {
    let (rows, task) = (leaves.len(), |(span, leaves)| task(span, leaves));
    let spans = spans(rows).into_iter().zip(leaves.chunks_mut(span_len(rows)));
    if parallel { spread(spans.collect(), task) } else { spans.map(task).collect() }
}

#[inline(always)]
fn add_rows<S: Simd>(
    simd: S,
    slopes: &Slopes,
    rows: Range<usize>,
    leaves: &[u16],
    sums: &mut [[LeafSums; WAYS]],
) {
    let sums: &mut [[[f64; 4]; WAYS]] = bytemuck::cast_slice_mut(sums);
    let [gradients, curvatures] = [slopes.gradient, slopes.curvature].map(|values| &values[rows.clone()]);
    let weights = slopes.weights.map(|weights| &weights[rows]);
    let last = sums.len().checked_sub(1).expect("a tree has a leaf");
    let (ones, zeros) = (f64x4::splat(simd, 1.0), f64x4::splat(simd, 0.0));
    for at in (0..leaves.len()).step_by(WAYS) {
        // Rows past the end add zeros.
        let [gradient, curvature] = [first_or_zero(&gradients[at..]), first_or_zero(&curvatures[at..])];
        let (gradient, curvature) =
            f32x4::load_array(simd, gradient).combine(f32x4::load_array(simd, curvature)).widen();
        let terms = match weights {
            Some(weights) => {
                let weight = f64x4::load_array(simd, first_or_zero(&weights[at..]));
                [gradient * weight, curvature * weight, weight, weight.simd_gt(0.0).select(ones, zeros)]
            }
            None if at + WAYS <= leaves.len() => [gradient, curvature, ones, ones],
            None => {
                let present = f64x4::load_array(simd, first_or_zero(&ones.as_slice()[..leaves.len() - at]));
                [gradient, curvature, present, present]
            }
        };
        let (outer, inner) = (terms[0].interleave(terms[2]), terms[1].interleave(terms[3]));
        let (first, second) = (outer.0.interleave(inner.0), outer.1.interleave(inner.1));
        let leaves: [u16; WAYS] = first_or_zero(&leaves[at..]);
        for (way, term) in [first.0, first.1, second.0, second.1].into_iter().enumerate() {
            let sum = &mut sums[usize::from(leaves[way]).min(last)][way];
            (f64x4::load_array(simd, *sum) + term).store_array(sum);
        }
    }
}

impl Learner for TreeLearner<'_> {
    fn fit(&self, slopes: &Slopes) -> Result<Term> {
        self.fit_with_leaves(slopes, &mut Leaves::default())
    }

    fn fit_with_leaves(&self, slopes: &Slopes, leaves: &mut Leaves) -> Result<Term> {
        let (mut buffers, mut words) = (self.buffers.take(), self.words.take());
        let mut tree = match Tempered::new(slopes)? {
            Some(tempered) => self.find_splits(&tempered.slopes(slopes), &mut buffers, &mut words)?,
            None => self.find_splits(slopes, &mut buffers, &mut words)?,
        };
        self.buffers.put(buffers);
        self.words.put(words);
        let sums = self.sum_leaves(&tree, slopes, leaves)?;

        tree.set_leaf_values(&sums.iter().map(|leaf| slopes.step(leaf)).collect::<Vec<_>>());
        tree.set_leaf_covers(sums.iter().map(|leaf| leaf.weight));
        leaves.sums = sums;
        Ok(Term::Tree(tree))
    }
}
