//! The loss along each raw score, with the others at their best constants.

use lossmith_base::Result;
use lossmith_model::any_float;
use lossmith_objective::{Derivatives, Order, Section, TableEvaluator};
use serde::Serialize;

use super::estimand::Estimand;
use super::{BestConstant, Subject};
use crate::prepared::Prepared;
use crate::step::domain::{Edge, edges};
use crate::step::sample::{Draw, Sample, quantiles};
use crate::step::smoothing::Smoothing;

const POINTS: usize = 161;
/// The loss is examined this many lengths beyond the rows' minima, and plotted this many.
const EXAMINED: f64 = 12.0;
const PLOTTED: f64 = 1.0;
/// A slope is none if it is this small beside the rows' mean slope.
const NO_SLOPE: f64 = 1e-9;

/// The loss along one raw score.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ScoreShape {
    /// `f`, or `f[0]` and so on.
    pub name: String,
    /// Its best constant.
    pub best: f64,
    /// Whether each row's loss is convex in it, around these labels. Coupled rows have no loss of their own.
    pub is_convex: Option<bool>,
    /// Whether the loss has jumps.
    pub has_jumps: bool,
    /// The interval around the rows' minima in which the loss is finite.
    #[serde(with = "any_float::list")]
    pub domain: Vec<f64>,
    /// Where the loss of a few typical rows has no slope.
    pub flat: Vec<Flat>,
    /// The share of rows that have no slope at the best constant, though they are not at their least loss.
    pub stranded: f64,
    /// What a plot shows.
    #[serde(skip)]
    pub sweep: Sweep,
}

/// An interval of the score in which one row's loss has no slope.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Flat {
    /// The row's label, in words.
    pub label: String,
    /// The lower end, or minus infinity.
    #[serde(with = "any_float")]
    pub from: f64,
    /// The upper end, or infinity.
    #[serde(with = "any_float")]
    pub to: f64,
}

/// The loss at a range of constant predictions.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Sweep {
    /// The name of what is varied: a prediction in the labels' units if the score has one, or else the score.
    pub name: String,
    /// Its values.
    pub points: Vec<f64>,
    /// Its value at the best constant.
    pub best: f64,
    /// The mean loss at each point.
    pub mean_loss: Vec<f64>,
    /// For a few typical rows, the label in words and the loss at each point.
    pub rows: Vec<(String, Vec<f64>)>,
}

/// Evaluates the sample with one score changed.
struct Probe<'p> {
    table: TableEvaluator<'p>,
    best: &'p BestConstant,
    rows: usize,
    output: usize,
}

impl Probe<'_> {
    /// The rows' losses, and their slopes along this output.
    fn at(&mut self, score: f64) -> Result<Derivatives> {
        let mut scores: Vec<f64> = self.best.scores.iter().flat_map(|&best| vec![best; self.rows]).collect();
        let own = self.output * self.rows..(self.output + 1) * self.rows;
        scores[own.clone()].fill(score);
        let found = self.table.evaluate(&scores, &self.best.constants, Order::Gradient)?;
        Ok(Derivatives {
            cross: Vec::new(),
            value: found.value.clone(),
            gradient: found.gradient[own].to_vec(),
            hessian: Vec::new(),
        })
    }

    fn sample(&mut self, section: &Section, table: &Prepared) -> Result<Sample> {
        let scores: Vec<f64> = self.best.scores.iter().flat_map(|&best| vec![best; self.rows]).collect();
        let curves = self.table.frozen(&scores, &self.best.constants)?.curves(section, 0..self.rows);
        let draw = Draw::with_extremes(&table.rows, &table.shard)?;
        Sample::new(&curves, &scores[self.output * self.rows..], &draw, &table.shard.cluster)
    }
}

pub(super) fn examine(
    subject: &Subject,
    table: &Prepared,
    best: &BestConstant,
    estimands: &[Estimand],
    most: usize,
) -> Result<Vec<ScoreShape>> {
    let (objective, sections) = (&subject.objective, subject.objective.sections()?);
    let evaluator = objective.table(&table.rows, &table.shard.cluster)?;
    let (mut probe, mut shapes) =
        (Probe { table: evaluator, best, rows: table.shard.rows, output: 0 }, Vec::new());
    for output in 0..objective.outputs().min(most) {
        probe.output = output;
        let section = sections.get(output).filter(|section| !section.is_empty());
        let sample = section.map(|section| probe.sample(section, table)).transpose()?;
        let wall = |edge: Option<Edge>| if let Some(Edge::Wall(at)) = edge { Some(at) } else { None };
        let [low, high] = sample.as_ref().map_or([None; 2], edges).map(wall);
        let length = sample.as_ref().map_or(1.0, Sample::length);
        // A wall is found to rounding, and is most often at 0.
        let tidy = |at: f64| if at.abs() < 1e-5 * length { 0.0 } else { at };
        let domain = [low.map_or(f64::NEG_INFINITY, tidy), high.map_or(f64::INFINITY, tidy)];
        let grid = |margin: f64| grid(sample.as_ref(), best.scores[output], margin * length, domain);
        let typical = if objective.is_coupled() { Vec::new() } else { typical_rows(subject, table, output) };

        let points = grid(EXAMINED);
        let found = points.iter().map(|&score| probe.at(score)).collect::<Result<Vec<_>>>()?;
        let here = probe.at(best.scores[output])?.gradient;
        let least = NO_SLOPE * here.iter().map(|slope| slope.abs()).sum::<f64>() / here.len() as f64;
        let mut flat = Vec::new();
        for (row, label) in &typical {
            let runs = flat_runs(&points, &found, *row, least, &mut probe)?;
            flat.extend(runs.into_iter().map(|[from, to]| Flat {
                label: label.clone(),
                from: tidy(from),
                to: tidy(to),
            }));
        }
        let is_stranded =
            |sample: &Sample, row: usize| sample.excess[row] > 0.0 && sample.slopes[row].abs() <= least;
        let has_jumps = sample.as_ref().is_some_and(|sample| Smoothing::jumps(sample).is_some());
        let name = if objective.outputs() == 1 { "f".to_owned() } else { format!("f[{output}]") };
        shapes.push(ScoreShape {
            sweep: sweep(subject, table, &mut probe, (&name, estimands), &grid(PLOTTED), &typical)?,
            name,
            best: best.scores[output],
            is_convex: (!objective.is_coupled())
                .then(|| !has_jumps && (0..probe.rows).all(|row| is_convex(&points, &found, row))),
            has_jumps,
            domain: domain.to_vec(),
            flat,
            stranded: sample
                .as_ref()
                .map_or(0.0, |sample| sample.mean(|row| f64::from(is_stranded(sample, row)))),
        });
    }
    Ok(shapes)
}

/// Scores across most rows' minima and a `margin` beyond, within the domain.
fn grid(sample: Option<&Sample>, best: f64, margin: f64, [least, most]: [f64; 2]) -> Vec<f64> {
    let attained = sample
        .iter()
        .flat_map(|sample| sample.minima.iter().zip(&sample.weights))
        .filter(|(minimum, _)| minimum.is_attained());
    let ends = quantiles(attained.map(|(minimum, &weight)| (minimum.at, weight)), [0.02, 0.98]);
    // A class's loss has no minimum, and bends over a few lengths.
    let margin = if ends.is_empty() || ends[0] == ends[1] {
        4.0 * margin.min(4.0) + margin.max(4.0) - 4.0
    } else {
        margin
    };
    let (low, high) = ends.iter().fold((best, best), |(low, high), &end| (low.min(end), high.max(end)));
    let (low, high) = ((low - margin).max(least), (high + margin).min(most));
    (0..POINTS).map(|at| low + (high - low) * (at as f64 + 0.5) / POINTS as f64).collect()
}

/// A row with a low, a middling and a high label, and their labels in words.
fn typical_rows(subject: &Subject, table: &Prepared, output: usize) -> Vec<(usize, String)> {
    let labels = &table.rows.labels[output % table.rows.labels.len()];
    let mut wanted = quantiles(labels.iter().map(|&label| (label, 1.0)), [0.1, 0.5, 0.9, 1.0]);
    wanted.dedup();
    wanted.truncate(if wanted.len() > 2 { wanted.len() - 1 } else { 2 });
    let row =
        |&wanted: &f64| Some((labels.iter().position(|&label| label == wanted)?, subject.label_name(wanted)));
    wanted.iter().filter_map(row).collect()
}

/// Whether each chord of a row's loss is as steep as the tangent before it, and no steeper than the one after.
fn is_convex(points: &[f64], found: &[Derivatives], row: usize) -> bool {
    points.windows(2).zip(found.windows(2)).all(|(at, found)| {
        let ([before, after], width) =
            ([&found[0], &found[1]].map(|found| (found.value[row], found.gradient[row])), at[1] - at[0]);
        let (rise, rounding) = (after.0 - before.0, 1e-9 * (before.0.abs() + after.0.abs()) + 1e-13);
        let is_bent = rise < before.1 * width - rounding || rise > after.1 * width + rounding;
        !is_bent
    })
}

/// The intervals in which a row's slope is at most `least`.
fn flat_runs(
    points: &[f64],
    found: &[Derivatives],
    row: usize,
    least: f64,
    probe: &mut Probe,
) -> Result<Vec<[f64; 2]>> {
    let is_flat = |found: &Derivatives| found.gradient[row].abs() <= least;
    let mut edge = |mut inside: f64, outside: Option<&f64>, otherwise: f64| -> Result<f64> {
        let Some(&(mut outside)) = outside else { return Ok(otherwise) };
        for _ in 0..24 {
            let middle = inside.midpoint(outside);
            *(if is_flat(&probe.at(middle)?) { &mut inside } else { &mut outside }) = middle;
        }
        Ok(inside)
    };
    let (mut runs, places) = (Vec::new(), (0..points.len()).collect::<Vec<usize>>());
    for run in places
        .chunk_by(|&a, &b| is_flat(&found[a]) == is_flat(&found[b]))
        .filter(|run| is_flat(&found[run[0]]))
    {
        let (first, last) = (run[0], run[run.len() - 1]);
        let loss = |at: usize| found[at].value[row];
        let is_gentle = |at: usize| found.get(at).is_none_or(|found| found.gradient[row].abs() < 1e4 * least);
        let is_tail = is_gentle(first.wrapping_sub(1)) && is_gentle(last + 1) && run.len() < points.len();
        // A class's loss only ever approaches its least.
        if is_tail && (0..points.len()).all(|at| run.contains(&at) || loss(at) >= loss(first)) {
            continue;
        }
        let from = edge(points[first], points.get(first.wrapping_sub(1)), f64::NEG_INFINITY)?;
        let to = edge(points[last], points.get(last + 1), f64::INFINITY)?;
        // A point of the grid can fall on a minimum.
        runs.extend((to - from > 1e-3 * (points[1] - points[0])).then_some([from, to]));
    }
    Ok(runs)
}

fn sweep(
    subject: &Subject,
    table: &Prepared,
    probe: &mut Probe,
    (score_name, estimands): (&str, &[Estimand]),
    scores: &[f64],
    typical: &[(usize, String)],
) -> Result<Sweep> {
    let (best, output) = (probe.best, probe.output);
    let predicted = |score: f64| {
        let mut point = best.scores.clone();
        point[output] = score;
        let estimand = estimands.get(output).filter(|_| estimands.len() == point.len());
        estimand.map_or(f64::NAN, |estimand| (estimand.to_labels)(subject.predict(best, &point)[output]))
    };
    let points: Vec<f64> = scores.iter().map(|&score| predicted(score)).collect();
    let mut sweep = match points.is_sorted() && points[0] < points[POINTS - 1] {
        true => {
            let name =
                if estimands.len() == 1 { "prediction".into() } else { subject.link.names()[output].clone() };
            Sweep { name, points, best: predicted(best.scores[output]), ..Sweep::default() }
        }
        false => Sweep {
            name: score_name.into(),
            points: scores.to_vec(),
            best: best.scores[output],
            ..Sweep::default()
        },
    };
    sweep.rows = typical.iter().map(|(_, label)| (label.clone(), Vec::new())).collect();
    for &score in scores {
        let losses = probe.at(score)?.value;
        let total: f64 = losses.iter().enumerate().map(|(row, loss)| table.rows.weight(row) * loss).sum();
        sweep.mean_loss.push(total / table.shard.total_weight);
        sweep.rows.iter_mut().zip(typical).for_each(|((_, curve), (row, _))| curve.push(losses[*row]));
    }
    Ok(sweep)
}
