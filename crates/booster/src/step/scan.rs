//! The rough search for a start: which constant scores are tried, and which is taken.

use std::collections::HashSet;

use lossmith_objective::{Cluster, Constants, Order};

use super::line::{ConstantScores, Probe};
use crate::error::{Error, Result};

/// Quantiles of the labels that are tried as starts.
const QUANTILES: usize = 24;

/// Scores to try, each list with the likeliest first. An offset is taken off.
pub(super) struct Candidates {
    /// The labels' quantiles and the points between them, if the loss is least where the score is the label.
    among_labels: Vec<f64>,
    /// The quantiles, their logarithms, and a ladder of raw scores.
    pub usual: Vec<f64>,
    /// Scores so far out that they drown the labels. They show whether the loss falls without end.
    far: Vec<f64>,
}

/// The chosen candidate.
pub(super) struct Choice {
    pub at: f64,
    /// The distance to its downhill neighbour, or `None` if it is to stay where it is.
    pub step: Option<f64>,
    pub has_slope: bool,
}

impl Candidates {
    pub fn new(table: &mut ConstantScores, constants: &Constants) -> Result<Self> {
        let (rows, cluster) = (table.sweeper.rows, table.sweeper.cluster);
        let sample = (0..rows.len()).step_by(rows.len().div_ceil(1 << 14).max(1));
        let offset = |row: usize| table.offset.map_or(0.0, |offset| offset[row]);
        let outwards = (0..=QUANTILES / 2)
            .map(|away| away as f64 / QUANTILES as f64)
            .flat_map(|away| [0.5 - away, 0.5 + away]);
        let quantiles_of = |transform: fn(f64) -> f64| {
            let pairs = rows.labels.iter().flat_map(|labels| {
                sample.clone().map(move |row| [transform(labels[row]) - offset(row), rows.weight(row)])
            });
            weighted_quantiles(
                pairs.filter(|[value, _]| value.is_finite()).collect(),
                outwards.clone(),
                cluster,
            )
        };
        let (quantiles, logarithms) =
            (distinct(quantiles_of(|label| label)?), quantiles_of(|label| label.abs().ln())?);
        let size = quantiles.iter().fold(0.0, |size, quantile| quantile.abs().max(size));
        let ladder = [
            0.25,
            0.5,
            1.0,
            2.0,
            4.0,
            8.0,
            16.0,
            32.0,
            64.0,
            256.0,
            1e4,
            1e8,
            1e-3,
            1e-6,
            2.0 * size,
            16.0 * size,
        ];
        let usual = quantiles.iter().copied().chain([0.0]).chain(logarithms.into_iter().step_by(3));
        let usual = distinct(usual.chain(ladder.into_iter().flat_map(|rung| [rung, -rung])).collect());
        let far = [40.0, 1e4, 1e12, 1e40]
            .into_iter()
            .map(|factor| factor * size.max(1e8))
            .flat_map(|rung| [rung, -rung])
            .collect();

        let mut sorted = quantiles.clone();
        sorted.sort_by(f64::total_cmp);
        let spread = sorted
            .get(sorted.len() * 3 / 4)
            .zip(sorted.get(sorted.len() / 4))
            .map_or(0.0, |(high, low)| high - low);
        let mut among_labels = Vec::new();
        if is_least_at_labels(
            table,
            if spread > 0.0 { spread / 2.0 } else { size.max(1.0) / 2.0 },
            constants,
        )? {
            among_labels = distinct(
                quantiles
                    .into_iter()
                    .chain(sorted.windows(2).map(|pair| pair[0].midpoint(pair[1])))
                    .collect(),
            );
        }
        Ok(Self { among_labels, usual, far })
    }

    /// Keeps every fourth of the usual scores, for a loss with many outputs.
    pub fn thin(&mut self) {
        self.usual = self.usual.iter().copied().step_by(4).chain([1.0, -1.0, 64.0, -64.0]).collect();
    }

    /// The best candidate for the score `name`, trying `first` before all others. `None` if the loss is finite at none.
    pub fn choose(
        &self,
        first: Option<f64>,
        name: &str,
        mut probe: impl FnMut(f64) -> Result<Probe>,
    ) -> Result<Option<Choice>> {
        // A minimum among the labels is the one that is meant, even if the loss is lower beyond a pole.
        let probes = self.among_labels.iter().map(|&at| probe(at)).collect::<Result<Vec<_>>>()?;
        if let Some(best) = lowest(&probes) {
            let downhill = neighbours(&probes, &best)[usize::from(best.slope < 0.0)];
            if best.magnitude == 0.0
                && let Some(steep) = steepest(&probes)
            {
                return Ok(Some(steep));
            }
            if downhill.is_some() || best.slope == 0.0 {
                return Ok(Some(Choice { has_slope: true, ..Choice::towards(&best, downhill) }));
            }
        }

        let usual = distinct(first.into_iter().chain(self.usual.iter().copied()).collect());
        let mut probes = usual.into_iter().map(&mut probe).collect::<Result<Vec<_>>>()?;
        let Some(mut best) = lowest(&probes) else { return Ok(None) };
        let ends = [f64::min, f64::max].map(|outer| probes.iter().map(|probe| probe.at).fold(best.at, outer));
        if ends.contains(&best.at) {
            probes.extend(self.far.iter().map(|&at| probe(at)).collect::<Result<Vec<_>>>()?);
            best = lowest(&probes).unwrap_or(best);
        }
        let beside = neighbours(&probes, &best);
        for (neighbour, direction) in beside.iter().zip(["falls", "rises"]) {
            if neighbour.is_none_or(|neighbour| neighbour.loss == f64::NEG_INFINITY) {
                return Err(Error::NoMinimum { score: format!("`{name}`"), direction });
            }
        }
        // The best constant of a bounded loss, such as an expected cost, can be on a plateau where no row has a slope.
        let peak = probes.iter().map(|probe| probe.magnitude).fold(0.0, f64::max);
        let is_flat = |probe: &Probe| probe.is_finite() && probe.magnitude <= 1e-4 * peak;
        let levels_off = probes.iter().filter(|probe| ends.contains(&probe.at)).all(is_flat);
        let outermost = |end: &f64| {
            probes.iter().any(|probe| probe.at == *end && probe.loss <= best.loss + 1e-9 * best.loss.abs())
        };
        if levels_off
            && is_flat(&best)
            && ends.iter().any(outermost)
            && let Some(steep) = steepest(&probes)
        {
            return Ok(Some(steep));
        }
        Ok(Some(Choice {
            has_slope: peak > 0.0,
            ..Choice::towards(&best, beside[usize::from(best.slope < 0.0)])
        }))
    }
}

impl Choice {
    fn towards(best: &Probe, downhill: Option<Probe>) -> Self {
        Self {
            at: best.at,
            step: Some(downhill.map_or(1.0, |neighbour| (neighbour.at - best.at).abs())),
            has_slope: true,
        }
    }
}

/// The first probe whose loss is the least, up to rounding: a loss that levels off stops at a moderate score.
fn lowest(probes: &[Probe]) -> Option<Probe> {
    let mut finite = probes.iter().copied().filter(Probe::is_finite);
    let (first, least) =
        (finite.clone().next()?, finite.clone().map(|probe| probe.loss).fold(f64::INFINITY, f64::min));
    finite.find(|probe| probe.loss - least <= 1e-13 * (least.abs() + first.loss.abs().min(1.0 + least.abs())))
}

/// The best of the probes where rows have nearly their greatest slopes.
fn steepest(probes: &[Probe]) -> Option<Choice> {
    let peak =
        probes.iter().filter(|probe| probe.is_finite()).map(|probe| probe.magnitude).fold(0.0, f64::max);
    let steep: Vec<Probe> = probes.iter().copied().filter(|probe| probe.magnitude > 0.7 * peak).collect();
    lowest(&steep).map(|best| Choice { at: best.at, step: None, has_slope: true })
}

/// The nearest probes below and above.
fn neighbours(probes: &[Probe], of: &Probe) -> [Option<Probe>; 2] {
    [-1.0, 1.0].map(|sign| {
        let on_side = probes.iter().copied().filter(|probe| sign * probe.at > sign * of.at);
        on_side.min_by(|a, b| (sign * a.at).total_cmp(&(sign * b.at)))
    })
}

fn distinct(mut scores: Vec<f64>) -> Vec<f64> {
    let mut seen = HashSet::new();
    scores.retain(|score| seen.insert((score + 0.0).to_bits()));
    scores
}

/// Whether most rows' loss does not fall just beside the label, and is higher at `distance` on both sides.
fn is_least_at_labels(table: &mut ConstantScores, distance: f64, constants: &Constants) -> Result<bool> {
    let sweeper = &mut *table.sweeper;
    if sweeper.objective.outputs() > 1 || sweeper.objective.is_coupled() {
        return Ok(false);
    }
    let (rows, cluster) = (sweeper.rows, sweeper.cluster);
    let mut loss_at = |shift: f64| {
        let scores: Vec<f64> = rows.labels[0].iter().map(|label| label + shift).collect();
        sweeper.all_rows(&scores, constants, Order::Value).map(|found| found.value)
    };
    let at_label = loss_at(0.0)?;
    let mut is_least: Vec<bool> = at_label.iter().map(|loss| loss.is_finite()).collect();
    for (share, may_tie) in [(-1e-3, true), (1e-3, true), (-1.0, false), (1.0, false)] {
        for ((is_least, loss), at_label) in is_least.iter_mut().zip(loss_at(share * distance)?).zip(&at_label)
        {
            *is_least &= loss.is_nan() || loss > *at_label || (may_tie && loss == *at_label);
        }
    }
    let mut votes = [0.0; 2];
    is_least.iter().enumerate().for_each(|(row, &is_least)| votes[usize::from(is_least)] += rows.weight(row));
    cluster.sum(&mut votes)?;
    Ok(votes[1] > 1.01 * votes[0])
}

/// Quantiles of `[value, weight]` pairs from all workers. There are none if there are no pairs.
pub(super) fn weighted_quantiles(
    mine: Vec<[f64; 2]>,
    shares: impl IntoIterator<Item = f64>,
    cluster: &Cluster,
) -> Result<Vec<f64>> {
    let mut all = cluster.gather(&mine)?.concat();
    all.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]));
    let mut total = 0.0;
    for pair in &mut all {
        total += pair[1];
        pair[1] = total;
    }
    // Just short of the exact share, so that rounding in the weights cannot decide.
    let quantile = |share: f64| all.get(all.partition_point(|pair| pair[1] < total * share * (1.0 - 1e-9)));
    Ok(shares.into_iter().filter_map(quantile).map(|pair| pair[0]).collect())
}
