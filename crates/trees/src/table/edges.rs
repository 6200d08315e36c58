//! Where each feature is cut into bins.

use std::ops::Range;

use lossmith_base::Result;
use lossmith_base::threads::Interrupt;
use lossmith_data::bins::{FeatureBins, last_alike};
use lossmith_data::{Aligned, FeatureInfo, FeatureKind, Schema, Shard};
use rayon::prelude::*;

use super::distinct::{Sample, WeightedValue, merge_workers};
use crate::BinSettings;

/// Rows that the edges are taken from, for each bin and at the least.
const SAMPLE_PER_BIN: usize = 64;
const LEAST_SAMPLE: usize = 50_000;
/// The rows that each bin of a sparse column's other values gets, unless that leaves it too few bins.
const ROWS_PER_BIN: f64 = 16.0;
const FEWEST_BINS: usize = 32;
/// The relative difference that a few operations on equal doubles can leave.
const ROUNDING: f64 = 8.0 * f64::EPSILON;
/// Features that are sampled together: in a row-major table they share cache lines.
const NEIGHBOURS: usize = 8;
/// Features whose samples are held, and exchanged, at one time.
const BATCH: usize = 128;

/// One feature's bins, and how much of it is a single value.
#[derive(Clone, Debug)]
pub(crate) struct BinPlan {
    pub bins: FeatureBins,
    pub commonest_bin: u16,
    pub commonest_share: f64,
}

pub(crate) fn plan_bins(
    schema: &Schema,
    columns: &[Aligned],
    weights: Option<&[f64]>,
    settings: BinSettings,
    shard: &Shard,
    interrupt: Interrupt,
) -> Result<Vec<BinPlan>> {
    let max_bin = settings.max_bin;
    let wanted = LEAST_SAMPLE.max(max_bin * SAMPLE_PER_BIN);
    let sample = Sample::new(shard.sample(wanted), weights);
    let mut plans = Vec::with_capacity(columns.len());
    for (columns, infos) in columns.chunks(BATCH).zip(schema.features.chunks(BATCH)) {
        interrupt.check()?;
        let group = (columns.len() / rayon::current_num_threads()).clamp(1, NEIGHBOURS);
        let plan = |distinct: &[WeightedValue], info: &FeatureInfo| {
            let (mut commonest, mut sampled) = (WeightedValue { value: f64::NAN, weight: 0.0, rows: 0.0 }, 0);
            for &item in distinct {
                sampled += item.rows as u32;
                if item.rows >= commonest.rows {
                    commonest = item;
                }
            }
            let commonest_share = if sampled == 0 { 1.0 } else { commonest.rows / f64::from(sampled) };
            let bins = match info.kind {
                FeatureKind::Category if info.ordered => FeatureBins::ordered_levels(info.levels.len()),
                FeatureKind::Category => FeatureBins::levels(info.levels.len()),
                _ => {
                    let useful = useful_bins(distinct, shard).filter(|_| settings.thins_sparse_columns);
                    let most = useful.unwrap_or(usize::MAX).min(max_bin - 1);
                    FeatureBins::from_edges(edges(distinct, most, shard.total_rows > wanted))
                }
            };
            BinPlan { commonest_bin: bins.bin(commonest.value), commonest_share, bins }
        };
        if shard.cluster.is_local() {
            let groups = columns.par_chunks(group).zip(infos.par_chunks(group));
            plans.par_extend(groups.flat_map_iter(|(columns, infos)| {
                sample.tally(columns, |at, distinct| plan(distinct, &infos[at]))
            }));
        } else {
            let mine = columns
                .par_chunks(group)
                .flat_map_iter(|columns| sample.tally(columns, |_, distinct| distinct.to_vec()))
                .collect();
            let merged = merge_workers(mine, &shard.cluster)?;
            plans.par_extend(merged.par_iter().zip(infos).map(|(distinct, info)| plan(distinct, info)));
        }
    }
    Ok(plans)
}

/// The bins that a column can use if it is nearly all one value, and the others hardly repeat. Every node searches
/// every bin, and a wide sparse table would otherwise have more of those than values.
fn useful_bins(distinct: &[WeightedValue], shard: &Shard) -> Option<usize> {
    let (sampled, commonest) =
        distinct.iter().fold((0.0, 0.0), |(total, most), item| (total + item.rows, item.rows.max(most)));
    let others = sampled - commonest;
    let in_table = others * shard.total_rows as f64 / sampled;
    (commonest > 0.9 * sampled && 2.0 * distinct.len() as f64 > others)
        .then(|| FEWEST_BINS.max((in_table / ROWS_PER_BIN) as usize))
}

fn total_and_heaviest(distinct: &[WeightedValue]) -> (f64, f64) {
    distinct.iter().fold((0.0, 0.0), |(total, most), item| {
        (total + item.weight, if item.weight > most { item.weight } else { most })
    })
}

/// Edges for at most `most` bins. A value belongs below an edge that it does not exceed.
fn edges(distinct: &[WeightedValue], most: usize, sampled: bool) -> Vec<f64> {
    let distinct = &distinct[..distinct.partition_point(|item| !item.value.is_nan())];
    if distinct.len() > most {
        return quantile_edges(distinct, most);
    }
    let mut edges: Vec<f64> = distinct.windows(2).map(|pair| between(pair[0].value, pair[1].value)).collect();
    if let (true, Some(first), Some(last)) =
        (sampled && distinct.len() + 2 <= most, distinct.first(), distinct.last())
    {
        // A value too rare to be in the sample, as in a flag that is set once in a million, can still be split off.
        let (first, last) = (first.value, last.value);
        let outer = [between((first as f32).next_down().into(), first), last_alike(last).max(last)];
        edges.extend(outer.into_iter().filter(|edge| edge.is_finite()));
        edges.sort_by(f64::total_cmp);
        edges.dedup();
    }
    edges
}

/// Bins of about equal weight. No value counts for more than two bins: that is enough to give it one to
/// itself, and leaves the others to the rest of the column.
fn quantile_edges(distinct: &[WeightedValue], most: usize) -> Vec<f64> {
    let mut best = Vec::new();
    let mut cells = most as f64;
    // Values that single precision takes for one stay together, unless that would cost resolution: here in the
    // whole column, and in `cut_into_cells` in a part of it.
    let enough = (4 * most).min(distinct.len() * 3 / 4);
    let keep_alike =
        distinct.chunk_by(|a, b| a.value as f32 == b.value as f32).take(enough).count() == enough;
    // Cells that frequent values leave empty are handed back, by asking for more than there are.
    for _ in 0..4 {
        let edges = cut_into_cells(distinct, cells, keep_alike);
        let bins = edges.len() + 1;
        if bins > most {
            break;
        }
        best = edges;
        if bins * 32 >= most * 31 {
            break;
        }
        cells += (most - bins) as f64;
    }
    best
}

fn cut_into_cells(distinct: &[WeightedValue], cells: f64, keep_alike: bool) -> Vec<f64> {
    let (total, heaviest) = total_and_heaviest(distinct);
    let mut cell = total / cells;
    for _ in 0..64 {
        if heaviest <= 2.0 * cell {
            break;
        }
        let (heavy, light) = distinct.iter().fold((0.0, 0.0), |(heavy, light), item| {
            if item.weight > 2.0 * cell { (heavy + 2.0, light) } else { (heavy, light + item.weight) }
        });
        let smaller = light / (cells - heavy);
        if !(smaller > 0.0 && smaller < cell * (1.0 - 1e-9)) {
            break;
        }
        cell = smaller;
    }
    let (mut edges, mut filled, mut boundary, per_cell) = (Vec::new(), 0.0, 1.0, 1.0 / cell);
    let (mut alike_end, mut is_together) = (0, false);
    let mut middles = distinct.iter().enumerate().map(move |(at, item)| {
        let width = if item.weight * per_cell < 2.0 { item.weight * per_cell } else { 2.0 };
        // The nudge keeps a value whose middle is exactly on a boundary from falling by rounding.
        let middle = filled + width / 2.0 + 1e-7;
        filled += width;
        (at, middle)
    });
    while boundary < cells {
        let Some((at, middle)) = first_from(&mut middles, boundary) else { break };
        if let Some(before) = at.checked_sub(1).map(|before| distinct[before].value) {
            let value = distinct[at].value;
            if keep_alike && at >= alike_end && before as f32 == value as f32 {
                let alike = alike_around(distinct, at);
                (alike_end, is_together) = (alike.end, may_share_a_bin(&distinct[alike], cell));
            }
            if at < alike_end && is_together {
                continue;
            }
            edges.push(between(before, value));
        }
        boundary = middle.floor() + 1.0;
    }
    edges
}

/// Inlined beside calls, the running sum behind `middles` is kept in memory, which makes the search three times slower.
#[inline(never)]
fn first_from(middles: &mut impl Iterator<Item = (usize, f64)>, boundary: f64) -> Option<(usize, f64)> {
    middles.find(|&(_, middle)| middle >= boundary)
}

/// The values that single precision takes for the one at this position.
fn alike_around(distinct: &[WeightedValue], at: usize) -> Range<usize> {
    let single = distinct[at].value as f32;
    distinct.partition_point(|item| (item.value as f32) < single)
        ..distinct.partition_point(|item| item.value as f32 <= single)
}

/// Whether values fill no more than one cell, or differ only by rounding, as `0.1 + 0.2` and `0.3` do.
fn may_share_a_bin(alike: &[WeightedValue], cell: f64) -> bool {
    let (low, high) = (alike[0].value, alike[alike.len() - 1].value);
    high - low <= ROUNDING * low.abs() || total_and_heaviest(alike).0 <= cell
}

/// A number from `low` up to, but not including, `high`, near the middle. Where single precision tells the two
/// apart, rounding to it moves no number across the edge, so exported models decide exactly as this one does.
fn between(low: f64, high: f64) -> f64 {
    let middle = low.max(f64::MIN).midpoint(high.min(f64::MAX));
    let candidates = [last_alike(middle), last_alike(low), middle];
    candidates.into_iter().find(|edge| (low..high).contains(edge)).unwrap_or(low)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weighted(values: impl IntoIterator<Item = (f64, f64)>) -> Vec<WeightedValue> {
        values.into_iter().map(|(value, weight)| WeightedValue { value, weight, rows: weight }).collect()
    }

    #[test]
    fn few_values_get_a_bin_each() {
        let values = weighted([
            (f64::NEG_INFINITY, 1.0),
            (1.0, 900.0),
            (2.0, 1.0),
            (f64::INFINITY, 1.0),
            (f64::NAN, 5.0),
        ]);
        let bins = FeatureBins::from_edges(edges(&values, 255, false));
        let found: Vec<u16> = values.iter().map(|item| bins.bin(item.value)).collect();
        assert_eq!(found, [1, 2, 3, 4, 0]);
    }

    #[test]
    fn a_frequent_value_has_one_bin_to_itself_and_leaves_the_rest() {
        let values = weighted((-1000..=1000).map(|at| (f64::from(at), if at == 0 { 1e6 } else { 1.0 })));
        let edges = edges(&values, 255, false);
        assert!(edges.contains(&last_alike(-0.5)) && edges.contains(&last_alike(0.5)));
        assert!((245..255).contains(&edges.len()), "{} edges", edges.len());
    }

    #[test]
    fn only_rare_values_that_hardly_repeat_get_fewer_bins() {
        let column = |zeros: f64, repeats: f64| {
            weighted((0..=3200).map(|at| (f64::from(at), if at == 0 { zeros } else { repeats })))
        };
        let useful = |zeros, repeats| {
            useful_bins(&column(zeros, repeats), &Shard::alone((zeros + 3200.0 * repeats) as usize))
        };
        assert_eq!([useful(1e5, 1.0), useful(1e6, 3.0), useful(1e4, 1.0)], [Some(200), None, None]);
    }

    #[test]
    fn values_outside_a_sample_can_be_split_off() {
        let bins = FeatureBins::from_edges(edges(&weighted([(0.0, 5e4)]), 255, true));
        assert_eq!([-1.0, 0.0, 1.0].map(|value| bins.bin(value)), [1, 2, 3]);
    }

    #[test]
    fn rounding_to_single_precision_crosses_no_edge() {
        let twins = (1..3000).flat_map(|at| [0.1, 0.1 + 1e-13].map(|step| (f64::from(at) * step, 1.0)));
        let neighbours = [1f32, 1f32.next_up(), 1f32.next_up().next_up()].map(|value| (value.into(), 1.0));
        for edge in [weighted(twins), weighted(neighbours)].iter().flat_map(|values| edges(values, 255, true))
        {
            assert!((edge as f32) < edge.next_up() as f32, "{edge}");
        }
    }

    #[test]
    fn values_that_only_double_precision_tells_apart_keep_their_bins() {
        let count = |origin: f64| {
            edges(&weighted((0..1000).map(|at| (origin + f64::from(at), 1.0))), 255, false).len()
        };
        assert_eq!(count(1e12), count(0.0));
    }

    #[test]
    fn close_doubles_keep_their_bins_beside_small_values() {
        for (origin, step) in [(1.7e9, 0.01), (-1e18, 1024.0), (1e300, 1e290), (1e-60, 1e-63)] {
            let mut values: Vec<f64> = (0..3000).map(|at| 1.0 + f64::from(at)).collect();
            values.extend((0..1000).map(|at| origin + step * f64::from(at)));
            values.sort_by(f64::total_cmp);
            let edges = edges(&weighted(values.into_iter().map(|value| (value, 1.0))), 255, false);
            let within =
                edges.iter().filter(|&&edge| (origin..origin + 999.0 * step).contains(&edge)).count();
            assert!((62..=64).contains(&within), "{within} edges from {origin}");
        }
    }

    #[test]
    fn frequent_values_that_differ_by_rounding_share_a_bin() {
        let twins = [(0.3, 500.0), (0.1 + 0.2, 500.0)];
        let values = weighted(twins.into_iter().chain((1..3000).map(|at| (f64::from(at), 1.0))));
        let bins = FeatureBins::from_edges(edges(&values, 255, false));
        assert_eq!(bins.bin(0.3), bins.bin(0.1 + 0.2));
    }
}
