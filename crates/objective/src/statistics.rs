//! Round statistics: exact weighted quantiles, found by counting.
//!
//! Values become integer keys in the same order, and weights become integers. Each pass counts one digit
//! of the keys that are left and keeps the digit that holds the quantile. Integer sums do not depend on
//! how rows are divided among threads or workers.

use lossmith_autodiff::tape::Tape;
use lossmith_base::order_key::{from_key, to_key};
use rayon::prelude::*;

use crate::coupled::Workspace;
use crate::inputs::Inputs;
use crate::{Cluster, Constants, Objective, ObjectiveError, Rows};

/// The bits of each digit. The first holds the sign, the exponent and a little more.
const DIGITS: [u32; 6] = [14, 10, 10, 10, 10, 10];
/// How near, relatively, a running weight must be to the quantile's share to count as equal to it.
const TIE: f64 = 1e-14;

/// The key and the weight of each row that is still in question, by chunk.
type Candidates = Vec<Vec<(u64, u64)>>;

impl Objective {
    /// Takes each round statistic anew, over the rows of all workers.
    ///
    /// A quantile is the least value at which the running weight reaches its share of the whole. Where it
    /// meets that share exactly, it is midway to the next value, like the median of an even count.
    pub fn refresh_statistics(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &mut Constants,
        cluster: &Cluster,
    ) -> Result<(), ObjectiveError> {
        if !self.has_statistics() {
            return Ok(());
        }
        self.check_rows(rows)?;
        constants.statistics.resize(self.compiled.statistics.len(), f64::NAN);
        self.check_state(rows, scores, constants)?;
        let unit = weight_unit(rows, cluster)?;
        for (index, (operand, tape)) in self.compiled.statistics.iter().enumerate() {
            let candidates = if self.program().aggregates.is_empty() {
                candidates(Inputs::new(&self.compiled.symbols.variables, rows, scores, constants), tape, unit)
            } else {
                let mut workspace = Workspace::new(&self.compiled, *operand, rows, cluster)?;
                let schedule = workspace.schedule(&[*operand]);
                candidates(workspace.reduce(&schedule, scores, constants)?, tape, unit)
            };
            constants.statistics[index] = quantile(candidates, self.program().statistics[index].q, cluster)?;
        }
        Ok(())
    }
}

/// The integer that a weight of 1 becomes: a power of two, so that whole weights stay in proportion.
fn weight_unit(rows: &Rows, cluster: &Cluster) -> Result<f64, ObjectiveError> {
    let mut largest =
        [rows.weights.as_ref().map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max))];
    let mut count = [rows.len() as u64];
    cluster.max(&mut largest)?;
    cluster.sum_integers(&mut count)?;
    Ok((61.0 - (largest[0].log2() + (count[0] as f64).log2()).ceil()).min(1023.0).exp2())
}

fn candidates(inputs: Inputs, operand: &Tape, unit: f64) -> Candidates {
    inputs.summarise(operand, |range, values| match &inputs.rows.weights {
        None => values.iter().map(|&value| (to_key(value), unit as u64)).collect(),
        Some(weights) => {
            let weighted =
                values.iter().zip(&weights[range]).map(|(&value, w)| (to_key(value), (w * unit) as u64));
            weighted.filter(|&(_, weight)| weight > 0).collect()
        }
    })
}

/// NaN if any value is, or if there is none.
fn quantile(mut candidates: Candidates, q: f64, cluster: &Cluster) -> Result<f64, ObjectiveError> {
    let (mut key, mut shift, mut below, mut share) = (0, u64::BITS, 0, None);
    // The least key above those still in question. It is tracked only once the share falls on a boundary.
    let mut next = None;
    for bits in DIGITS {
        shift -= bits;
        let digit_of = |key: u64| (key >> shift) as usize & ((1 << bits) - 1);
        let mut counts = count(&candidates, 1 << bits, digit_of);
        cluster.sum_integers(&mut counts)?;
        if share.is_none() && counts[digit_of(to_key(f64::NAN))] > 0 {
            return Ok(f64::NAN);
        }
        let share = *share.get_or_insert_with(|| q * counts.iter().sum::<u64>() as f64);
        let reaches = |&weight: &u64| {
            let reached = weight > 0 && (below + weight) as f64 >= share * (1.0 - TIE);
            below += if reached { 0 } else { weight };
            reached
        };
        let Some(digit) = counts.iter().position(reaches) else { return Ok(f64::NAN) };
        let on_boundary = (below + counts[digit]) as f64 <= share * (1.0 + TIE);
        if on_boundary && counts[digit + 1..].iter().any(|&weight| weight > 0) {
            let above = candidates.par_iter().flatten_iter().filter(|&&(key, _)| digit_of(key) > digit);
            let mut negated =
                [above.map(|&(key, _)| key).min().map_or(f64::NEG_INFINITY, |key| -from_key(key))];
            cluster.max(&mut negated)?;
            next = Some(-negated[0]);
        }
        key |= (digit as u64) << shift;
        candidates
            .par_iter_mut()
            .with_min_len(8)
            .for_each(|chunk| chunk.retain(|&(key, _)| digit_of(key) == digit));
    }
    Ok(next.map_or(from_key(key), |next| from_key(key).midpoint(next)))
}

fn count(candidates: &Candidates, digits: usize, digit_of: impl Fn(u64) -> usize + Sync) -> Vec<u64> {
    let chunks_per_task = candidates.len().div_ceil(rayon::current_num_threads()).max(8);
    let count_part = |part: &[Vec<(u64, u64)>]| {
        let mut counts = vec![0; digits];
        part.iter().flatten().for_each(|&(key, weight)| counts[digit_of(key)] += weight);
        counts
    };
    let merge = |a: Vec<u64>, b: Vec<u64>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
    candidates
        .par_chunks(chunks_per_task)
        .map(count_part)
        .reduce_with(merge)
        .unwrap_or_else(|| vec![0; digits])
}
