//! One tree for all outputs. Its splits are searched on gradients that are whitened, so that no output counts for more
//! by its units, and sketched if there are many (SketchBoost: Iosipoi and Vakhrushev, 2022).

use std::sync::Arc;

use fearless_simd::dispatch;
use lossmith_base::Result;
use lossmith_base::random::Key;
use lossmith_base::scheduler::spread;
use lossmith_base::simd::{dot, weighted_sum};
use lossmith_base::threads::{BLOCK, add_in_order, by_span, pieces, spans};
use lossmith_model::{Term, Tree};
use lossmith_trees::{LeafSums, Leaves, MOST_CHANNELS, Regularisation, sum_by_leaf};

use super::direction::{Cell, Direction};
use super::fitter::{Fitter, Target};
use super::penalties::{DefaultPenalty, row_curvatures};
use super::state::{State, Units};
use crate::tuning;

/// The rows whose gradients give a sketch its directions.
const SKETCH_ROWS: f64 = 128.0;
/// The outputs whose own trees a shared one is compared with.
const TRIAL_OUTPUTS: usize = 4;

/// Flat gradients and curvatures. Each array's factor brings it to where an average row's curvature is 1.
pub(super) struct Whitened<'w> {
    pub gradient: &'w [f32],
    pub gradient_factors: &'w [f64],
    pub curvature: &'w [f32],
    /// The arrays add up to a row's one curvature.
    pub curvature_factors: &'w [f64],
    /// What a curvature of 1 is in the loss's own units, for the penalties that the caller gives.
    pub unit: f64,
}

pub(super) struct SharedTree {
    /// Its gains are one output's share.
    pub tree: Tree,
    /// Their sums are of the gradients' lengths and of the one curvature.
    pub leaves: Arc<Leaves>,
}

/// Grows the tree. Its leaves have no values yet.
pub(super) fn grow(
    fitter: &Fitter,
    whitened: &Whitened,
    penalty: &DefaultPenalty,
    outputs: usize,
) -> Result<SharedTree> {
    let (shard, mixtures) = (fitter.shard(), channel_mixtures(fitter, whitened)?);
    let (rows, weights) = (shard.rows, fitter.data.rows.weights.as_deref());
    let [mut lengths, mut curvature] = [vec![0.0f32; rows], vec![0.0; rows]];
    let mut channels = vec![0.0f32; mixtures.len() * rows];
    let pairs = by_span(&mut lengths, rows).into_iter().zip(by_span(&mut curvature, rows));
    let all = spans(rows).into_iter().zip(pairs).zip(by_span(&mut channels, rows));
    let parts = spread(all.collect(), |((span, (mut lengths, mut curvature)), mut channels)| {
        let mut sums = [0.0; 2];
        for block in pieces(span.clone(), BLOCK) {
            let within = block.start - span.start..block.end - span.start;
            let (lengths, curvature) = (&mut lengths[0][within.clone()], &mut curvature[0][within.clone()]);
            let combine = |flat: &[f32], factors: &[f64], out: &mut [f32]| {
                dispatch!(lossmith_base::simd::level(), _simd => {
                    for (at, &factor) in factors.iter().enumerate().filter(|(_, factor)| **factor != 0.0) {
                        let values = &flat[at * rows..][block.clone()];
                        out.iter_mut().zip(values).for_each(|(out, value)| *out += factor as f32 * value);
                    }
                });
            };
            combine(whitened.curvature, whitened.curvature_factors, curvature);
            for (channel, mixture) in channels.iter_mut().zip(&mixtures) {
                combine(whitened.gradient, mixture, &mut channel[within.clone()]);
            }
            dispatch!(lossmith_base::simd::level(), _simd => {
                normalise(channels.iter_mut().map(|channel| &mut channel[within.clone()]).collect(), lengths);
                for (sum, values) in sums.iter_mut().zip([&*lengths, &*curvature]) {
                    let wide = &mut [0.0; BLOCK][..values.len()];
                    wide.iter_mut().zip(values).for_each(|(wide, &value)| *wide = value.into());
                    *sum += weighted_sum(wide, weights.map(|all| &all[block.clone()]), |value| value);
                }
            });
        }
        sums
    });
    let mut sums = add_in_order(2, parts.iter().map(|sums| &sums[..]));
    shard.cluster.sum(&mut sums)?;

    let units = Units { gradient: whitened.unit.sqrt(), curvature: whitened.unit };
    let magnitudes = Units { gradient: sums[0] * units.gradient, curvature: sums[1] * units.curvature };
    let typical = row_curvatures(fitter.data, [&lengths, &curvature], &[(units, magnitudes)])?[0];
    let target = Target {
        output: 0,
        gradient: &lengths,
        curvature: &curvature,
        weights: fitter.weights(),
        units,
        magnitudes,
        regularisation: penalty
            .of_shared_tree(units.curvature * shard.total_weight / shard.total_rows as f64)
            .at(fitter.params, typical),
    };
    let slopes = lossmith_trees::Slopes {
        channels: &channels,
        channel_count: mixtures.len(),
        ..fitter.slopes(&target, true)
    };
    let mut leaves = Leaves::default();
    let Term::Tree(mut tree) = fitter.learner.fit_with_leaves(&slopes, &mut leaves)? else {
        unreachable!("only the learner of trees is asked to share one")
    };
    tree.scale_gains((outputs as f64).recip());
    Ok(SharedTree { tree, leaves: leaves.into() })
}

/// Divides each row's channels by their length, and writes that.
#[inline(always)]
fn normalise(mut channels: Vec<&mut [f32]>, lengths: &mut [f32]) {
    for channel in &mut channels {
        for (square, value) in lengths.iter_mut().zip(&mut **channel) {
            *value = value.clamp(-1e18, 1e18);
            *square += *value * *value;
        }
    }
    lengths.iter_mut().for_each(|length| *length = length.sqrt());
    for channel in channels {
        channel
            .iter_mut()
            .zip(&*lengths)
            .for_each(|(value, &length)| *value = if length > 0.0 { *value / length } else { 0.0 });
    }
}

/// For each channel, the factor of each array of gradients.
///
/// A sketch's directions are random sums of some rows' gradients, made orthogonal. They so lie where there is most left
/// to fit, and do not depend on the basis that the outputs are written in.
fn channel_mixtures(fitter: &Fitter, whitened: &Whitened) -> Result<Vec<Vec<f64>>> {
    let (shard, factors) = (fitter.shard(), whitened.gradient_factors);
    if factors.len() <= MOST_CHANNELS {
        let alone = |own: usize| (0..factors.len()).map(|at| f64::from(at == own) * factors[at]).collect();
        return Ok((0..factors.len()).map(alone).collect());
    }
    let key = Key(fitter.params.random_state).with(fitter.round as u64).with(u64::MAX);
    let mut sums = vec![0.0; tuning::SKETCH_CHANNELS * factors.len()];
    // Other rows in every round, since those of a rare class may be all that is left to fit.
    let drawn = (0..shard.rows).map(|row| (row, key.with(shard.number_of(row) as u64)));
    for (row, draws) in drawn.filter(|(_, draws)| draws.uniform() * (shard.total_rows as f64) < SKETCH_ROWS) {
        for (channel, sums) in sums.chunks_mut(factors.len()).enumerate() {
            let share = (draws.with(channel as u64).uniform() - 0.5) * fitter.data.rows.weight(row);
            for (at, (sum, factor)) in sums.iter_mut().zip(factors).enumerate() {
                *sum += share * factor * f64::from(whitened.gradient[at * shard.rows + row]);
            }
        }
    }
    shard.cluster.sum(&mut sums)?;
    let mut directions: Vec<Vec<f64>> = Vec::new();
    for (channel, sum) in sums.chunks(factors.len()).enumerate() {
        // Where the drawn rows have no gradient, others may.
        let trifle = 1e-6 * Some(dot(sum, sum).sqrt()).filter(|length| length.is_normal()).unwrap_or(1.0);
        let noise = |at: usize| key.with(channel as u64).with(at as u64).uniform() - 0.5;
        let mut direction: Vec<f64> =
            sum.iter().enumerate().map(|(at, part)| part + trifle * noise(at)).collect();
        for earlier in &directions {
            let along = dot(&direction, earlier);
            direction.iter_mut().zip(earlier).for_each(|(part, earlier)| *part -= along * earlier);
        }
        let length = dot(&direction, &direction).sqrt();
        directions.push(direction.iter().map(|part| part / length).collect());
    }
    directions
        .iter_mut()
        .for_each(|direction| direction.iter_mut().zip(factors).for_each(|(part, factor)| *part *= factor));
    Ok(directions)
}

/// Makes the state's directions those of one tree, in whose leaves each output takes its own Newton step. `scales` are
/// the outputs' usual curvatures in one row.
pub(super) fn fit_diagonal(
    state: &mut State,
    fitter: &Fitter,
    regularisation: &[Regularisation],
    penalty: &DefaultPenalty,
    scales: &[f64],
) -> Result<()> {
    let outputs = scales.len();
    let factors = |of: &dyn Fn(&Units, f64) -> f64| -> Vec<f64> {
        let factor = |(units, &scale): (&Units, &f64)| if scale.is_normal() { of(units, scale) } else { 0.0 };
        state.units.iter().zip(scales).map(factor).collect()
    };
    let whitened = Whitened {
        gradient: &state.gradient,
        gradient_factors: &factors(&|units, scale| units.gradient / scale.sqrt()),
        curvature: &state.curvature,
        curvature_factors: &factors(&|units, scale| units.curvature / scale / outputs as f64),
        unit: Some(scales.iter().sum::<f64>() / outputs as f64)
            .filter(|unit| unit.is_normal())
            .unwrap_or(1.0),
    };
    let SharedTree { tree, leaves } = grow(fitter, &whitened, penalty, outputs)?;
    let mut directions = std::mem::take(&mut state.directions);
    let slopes = |output: usize| fitter.slopes(&fitter.target(state, output, regularisation[output]), false);
    let mut sums: Vec<LeafSums> =
        spread((0..outputs).collect(), |output| sum_by_leaf(&slopes(output), &leaves)).concat();
    let exchanged = fitter.shard().cluster.sum(bytemuck::cast_slice_mut(&mut sums));
    for (output, (direction, sums)) in directions.iter_mut().zip(sums.chunks(leaves.sums.len())).enumerate() {
        let slopes = slopes(output);
        let cells = sums.iter().map(|leaf| Cell::of_leaf(leaf, slopes.step(leaf), &slopes));
        direction.share(&tree, &leaves, cells.collect());
    }
    state.directions = directions;
    Ok(exchanged?)
}

/// Whether the tree that the state's directions share does nearly as much for some outputs as their own trees would.
pub(super) fn is_worth_sharing(
    state: &State,
    fitter: &Fitter,
    regularisation: &[Regularisation],
) -> Result<bool> {
    let gain = |direction: &Direction| -direction.cells.iter().map(|cell| cell.slope).sum::<f64>();
    let mut shares = 0.0;
    for output in (0..TRIAL_OUTPUTS).map(|at| at * regularisation.len() / TRIAL_OUTPUTS) {
        let mut own = Direction::default();
        fitter.fit(&mut own, &fitter.target(state, output, regularisation[output]), true)?;
        shares += (gain(&state.directions[output]) / gain(&own)).min(1.0);
    }
    Ok(shares >= tuning::SHARED_GAIN * TRIAL_OUTPUTS as f64)
}
