//! Calibrates a regression's intervals on held-out rows: normalised conformal prediction, with errors of their own for
//! low and for high predictions.

use lossmith_base::random::Key;
use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_losses::{Loss, Reduction, Shape};
use lossmith_model::{Calibration, Knot, Term, Ties, Tree, link_of};
use lossmith_objective::Objective;
use lossmith_trees::{BinMatrix, Constraints};

use super::small_fit::{Halves, small_fit};
use crate::metric::centre;
use crate::params::Params;
use crate::prepared::Offset;
use crate::step::sample::{quantiles, range};
use crate::train::{Problem, Spec, Trained};
use crate::tuning;

const MOST_KNOTS: usize = 10;
const KNOT_ROWS: usize = 150;
const FEWEST_ROWS: usize = 10;
/// A knot's quantile gives way to the whole table's where fewer than this many of its rows lie beyond it.
const TAIL_ROWS: f64 = 5.0;
/// A label is tied if this share of the rows have it. It draws in the ends that lie within this share of the mean error.
const TIED_SHARE: f64 = 0.02;
const TIE_REACH: f64 = 0.02;
/// Its least is at the logarithm of the square of the labels' mean. They are roots of errors, so that outliers count little.
const SCALE_LOSS: &str = "y*exp(-f/2) + f/2";

/// One held-out row.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Residual {
    label: f64,
    centre: f64,
    error: f64,
    weight: f64,
    /// What the trees multiply its scale by.
    factor: f64,
}

/// `None` for a loss that is no regression, and where too few rows were held out.
pub(super) fn calibration(problem: &Problem, trained: &Trained) -> Result<Option<Calibration>> {
    let (program, model, link) = (problem.objective.program(), &trained.model, &problem.link);
    let orders_rows =
        program.aggregates.iter().any(|sum| sum.at_least.is_some() || sum.reduction == Reduction::Pairs);
    if program.shape != Shape::default() || orders_rows || link.reads_groups() {
        return Ok(None);
    }
    let (shares, validation) = (centre(program, link, &model.constants()), problem.judging_set()?);
    let data = validation.map_or(problem.data, |at| problem.validation[at].0);
    let (mut centres, mut folds) = (vec![0.0; data.shard.rows], Vec::new());
    if validation.is_some() {
        let predictions =
            link.apply(&problem.scores_of(model, validation)?, &data.link_columns(link), &model.constants());
        centres = Calibration::centres(&shares, &predictions, data.shard.rows);
        folds.push((0..data.shard.rows as u32).collect::<Vec<u32>>());
    }
    for fold in trained.held_out.iter().filter(|_| validation.is_none()) {
        let predictions =
            data.select(Some(fold.rows.clone()))?.predict_part(data, link, &fold.corrected, &fold.constants);
        let found = Calibration::centres(&shares, &predictions, fold.rows.len());
        fold.rows.iter().zip(found).for_each(|(&row, centre)| centres[row as usize] = centre);
        folds.push(fold.rows.to_vec());
    }
    let residual = |row: u32| {
        let (centre, row) = (centres[row as usize], row as usize);
        let label = data.rows.labels[0][row];
        Residual { label, centre, error: label - centre, weight: data.rows.weight(row), factor: 1.0 }
    };
    let cluster = &data.shard.cluster;
    let share =
        tuning::INTERVAL_ROWS as f64 / cluster.sum_one(folds.iter().map(Vec::len).sum::<usize>() as f64)?;
    let is_kept = |&row: &u32| {
        residual(row).error.abs() < 1e150
            && Key(2).with(data.shard.number_of(row as usize) as u64).uniform() < share
    };
    folds.iter_mut().for_each(|fold| fold.retain(is_kept));
    let gather = |residuals: Vec<Residual>| -> Result<Vec<Residual>> {
        let mut all = cluster.gather(&residuals)?.concat();
        all.sort_unstable_by(|a, b| a.centre.total_cmp(&b.centre).then(a.error.total_cmp(&b.error)));
        Ok(all)
    };
    let all = gather(folds.iter().flatten().map(|&row| residual(row)).collect())?;
    if all.len() < FEWEST_ROWS {
        return Ok(None);
    }
    let mut knots: Vec<Knot> = bins(&all).into_iter().map(knot).collect();
    let mut roots = vec![0.0; data.shard.rows];
    folds
        .iter()
        .flatten()
        .for_each(|&row| roots[row as usize] = standardise(&residual(row), &knots).abs().sqrt());
    let (trees, logarithms) = match scale_trees(problem, validation, &folds, roots) {
        Err(error @ Error::Exchange(_)) => return Err(error),
        // As when every error is 0.
        found => found.unwrap_or_default(),
    };
    let scaled = |&row: &u32| Residual {
        factor: logarithms.get(row as usize).map_or(1.0, |score| libm::exp(*score)),
        ..residual(row)
    };
    let all = gather(folds.iter().flatten().map(scaled).collect())?;
    let (pooled, bins) = (conformal_quantiles(&all, &knots), bins(&all));
    let own: Vec<Vec<f64>> = bins.iter().map(|bin| conformal_quantiles(bin, &knots)).collect();
    for ((knot, bin), own) in knots.iter_mut().zip(bins).zip(own) {
        let blend = |((level, own), pooled): ((f64, f64), &f64)| {
            let beyond = level.min(1.0 - level) * bin.len() as f64;
            pooled + (beyond / TAIL_ROWS).min(1.0) * (own - pooled)
        };
        knot.quantiles = Calibration::levels().zip(own).zip(&pooled).map(blend).collect();
        knot.quantiles.sort_by(f64::total_cmp);
    }
    let never_negative = range(&problem.data.rows.labels[0], cluster)?[0] >= 0.0
        && range(&data.rows.labels[0], cluster)?[0] >= 0.0;
    Ok(Some(Calibration { centre: shares, knots, trees, rows: all.len(), never_negative, ties: ties(&all) }))
}

/// About equally many rows each, by their centres. Equal centres stay together.
fn bins(mut sorted: &[Residual]) -> Vec<&[Residual]> {
    let (mut bins, wanted) = (Vec::new(), (sorted.len() / KNOT_ROWS).clamp(1, MOST_KNOTS));
    let len = sorted.len() / wanted;
    while !sorted.is_empty() {
        let last = sorted[len.min(sorted.len()) - 1].centre;
        let end =
            Some(sorted.partition_point(|row| row.centre <= last)).filter(|end| sorted.len() - end > len / 2);
        bins.extend(sorted.split_off(..end.unwrap_or(sorted.len())));
    }
    bins
}

/// The knot of a bin, as yet without quantiles.
fn knot(bin: &[Residual]) -> Knot {
    let median = |of: fn(&Residual) -> f64| quantiles(bin.iter().map(|row| (of(row), row.weight)), [0.5])[0];
    let (shift, weight) = (median(|row| row.error), bin.iter().map(|row| row.weight).sum::<f64>());
    let root = bin.iter().map(|row| row.weight / weight * (row.error - shift).abs().sqrt()).sum::<f64>();
    Knot {
        at: median(|row| row.centre),
        up_to: bin[bin.len() - 1].centre,
        shift,
        scale: root * root,
        quantiles: Vec::new(),
    }
}

fn standardise(row: &Residual, knots: &[Knot]) -> f64 {
    let shift = Calibration::interpolate(knots, row.centre, |knot| knot.shift);
    let scale = Calibration::interpolate(knots, row.centre, |knot| knot.scale) * row.factor;
    if scale > 0.0 { ((row.error - shift) / scale).clamp(-1e30, 1e30) } else { 0.0 }
}

/// The labels that many rows have.
fn ties(rows: &[Residual]) -> Ties {
    let mut rows = rows.to_vec();
    rows.sort_by(|a, b| a.label.total_cmp(&b.label));
    let weight = |rows: &[Residual]| rows.iter().map(|row| row.weight).sum::<f64>();
    let (whole, runs) = (weight(&rows), rows.chunk_by(|a, b| a.label == b.label));
    let tied = runs.filter(|run| run.len() > 1 && weight(run) >= TIED_SHARE * whole);
    let mean_error = rows.iter().map(|row| row.weight / whole * row.error.abs()).sum::<f64>();
    Ties { labels: tied.map(|run| run[0].label).collect(), reach: TIE_REACH * mean_error }
}

/// The standardised errors that a new row falls below with each of the levels' probabilities.
fn conformal_quantiles(rows: &[Residual], knots: &[Knot]) -> Vec<f64> {
    // Of n rows, the k-th has a new one below it with a chance of k in n + 1.
    let count = rows.len() as f64;
    let share = |level: f64| ((level * (count + 1.0) - 0.5) / count).clamp(0.0, 1.0);
    quantiles(rows.iter().map(|row| (standardise(row, knots), row.weight)), Calibration::levels().map(share))
}

/// Trees for the logarithm of the size of errors whose `roots` these are, and each row's score by trees that did not see
/// it. The rows are those of a validation set, or else the training table's.
fn scale_trees(
    problem: &Problem,
    validation: Option<usize>,
    folds: &[Vec<u32>],
    roots: Vec<f64>,
) -> Result<(Vec<Term>, Vec<f64>)> {
    let (table, features) = validation.map_or((problem.data, problem.features), |at| {
        (problem.validation[at].0, problem.validation[at].1.sources())
    });
    let params = Params::default()
        .n_estimators(tuning::INTERVAL_ROUNDS)
        .learning_rate(tuning::INTERVAL_RATE)
        .max_depth(3)
        .min_child_samples(tuning::NOISE_LEAF_ROWS)
        .random_state(problem.spec.params.random_state);
    let params = Params { split: problem.spec.params.split.clone(), ..params };
    let spec = Spec { cluster: problem.spec.cluster.clone(), ..Spec::new(&params, problem.spec.data) };
    let own_matrix;
    let matrix = match problem.matrix.filter(|_| validation.is_none()) {
        Some(matrix) => matrix,
        None => {
            let weights = table.rows.weights.as_deref();
            own_matrix = BinMatrix::new(
                &problem.blank.schema,
                features.to_vec(),
                weights,
                &table.shard,
                params.bin_settings(),
                Interrupt::default(),
            )?;
            &own_matrix
        }
    };
    let (objective, mut data) =
        (Objective::new(&Loss::from_formula(SCALE_LOSS)?, Shape::default())?, table.select(None)?);
    data.offset = Offset::Scores(vec![0.0; roots.len()].into());
    (data.rows.labels, data.rows.columns) = (vec![roots.into()], Vec::new());
    let stage = Problem {
        spec: &spec,
        objective: &objective,
        link: link_of(objective.program()),
        data: &data,
        features,
        matrix: Some(matrix),
        validation: Vec::new(),
        constraints: Constraints::default(),
        inherited: None,
        resumed: None,
        ..problem.clone()
    };
    let halves = Halves::of(&stage, &folds.iter().map(|fold| &fold[..]).collect::<Vec<_>>())?;
    let found = small_fit(&stage, &halves, &params)?;
    let start = Term::Tree(Tree::stump(found.model.base_scores[0], 0.0));
    Ok(([start].into_iter().chain(found.model.terms).collect(), found.scores))
}
