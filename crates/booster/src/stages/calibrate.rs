//! Calibrates a regression's intervals on held-out rows: normalised conformal prediction, with errors of their own for
//! low and for high predictions.

use lossmith_base::random::Key;
use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_losses::{Loss, Reduction, Shape};
use lossmith_model::{Calibration, Knot, Stored, Term, Ties, Tree, link_of};
use lossmith_objective::Objective;
use lossmith_trees::{BinMatrix, Constraints};

use super::small_fit::{Halves, small_fit};
use crate::metric::centre;
use crate::params::Params;
use crate::prepared::{Offset, Prepared};
use crate::step::minima::{Minimum, minima};
use crate::step::sample::{quantiles, range};
use crate::train::{Problem, Spec, Trained};
use crate::tuning;

const MOST_KNOTS: usize = 10;
const KNOT_ROWS: usize = 150;
const FEWEST_ROWS: usize = 10;
const GROWTH_STEPS: usize = 6;
/// Labels count as censored if the predictions of more than this share of the rows are free to pass them.
const CENSORED_SHARE: f64 = 0.01;
/// A knot's quantile gives way to the whole table's where fewer than this many of its rows lie beyond it.
const TAIL_ROWS: f64 = 5.0;
/// A label is tied if this share of the rows have it. An end of an interval moves out to it from within this share
/// of the labels' mean absolute deviation.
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

/// `None` for a loss that is no regression, for censored labels, and where too few rows were held out.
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
    if all.len() < FEWEST_ROWS || is_censored(problem, model, data, &folds.concat(), residual)? {
        return Ok(None);
    }
    let mut knots: Vec<Knot> = bins(&all).into_iter().map(knot).collect();
    // One bin has too few rows to show a power, so each end has it from a third of them.
    let (last, third) = (knots.len() - 1, all.len().div_ceil(knots.len().min(3)));
    for (at, rows) in [(0, &all[..third]), (last, &all[all.len() - third..])] {
        knots[at].power = growth(rows, knots[at].at, &knots);
    }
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

/// Whether a column says that some labels are only bounds, so that their errors are not those of what is predicted.
///
/// Such a row's loss has no minimum, but falls ever further to one side. So does that of a count of 0, but no
/// prediction passes that label, and the errors of all such rows have one sign.
fn is_censored(
    problem: &Problem,
    model: &Stored,
    data: &Prepared,
    rows: &[u32],
    residual: impl Fn(u32) -> Residual,
) -> Result<bool> {
    let (objective, shard) = (problem.objective, &data.shard);
    if objective.program().columns.is_empty() || objective.is_quadratic() {
        return Ok(false);
    }
    let rows: Vec<usize> =
        rows.iter().step_by(rows.len() / tuning::PROFILE_ROWS + 1).map(|&row| row as usize).collect();
    let (scores, constants) = (data.starting_scores(&model.base_scores)?, model.constants());
    let mut evaluator = objective.table(&data.rows, &shard.cluster)?;
    let (frozen, sections) = (evaluator.frozen(&scores, &constants)?, objective.sections()?);
    let search = |(output, section)| {
        let from: Vec<f64> = rows.iter().map(|row| scores[output * shard.rows + row]).collect();
        minima(&frozen.curves(section, 0..shard.rows).take(&rows), &from)
    };
    let found: Vec<Vec<Minimum>> = sections.iter().enumerate().map(search).collect();
    // For each output and open side, the weight of the errors of either sign. The whole weight comes last.
    let mut weights = vec![0.0; 4 * found.len() + 1];
    for (at, &row) in rows.iter().enumerate() {
        let Residual { error, weight, .. } = residual(row as u32);
        weights[4 * found.len()] += weight;
        if found.iter().all(|minima| !minima[at].is_attained()) {
            for (output, minima) in
                found.iter().enumerate().filter(|(_, minima)| minima[at].open != [true; 2])
            {
                weights[4 * output + 2 * usize::from(minima[at].open[1]) + usize::from(error > 0.0)] +=
                    weight;
            }
        }
    }
    shard.cluster.sum(&mut weights)?;
    let (signs, whole) = weights.as_chunks::<2>();
    Ok(signs.iter().any(|[below, above]| below.min(*above) > CENSORED_SHARE * whole[0]))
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
        power: 0.0,
        quantiles: Vec::new(),
    }
}

/// The power of the centre that these rows' errors grow with: 1/2 for counts and 1 for amounts, but 0 where the rows do
/// not show one clearly. It is a log-linear regression of the errors' roots, on the rows that have the sign of `at`.
fn growth(rows: &[Residual], at: f64, knots: &[Knot]) -> f64 {
    let point = |row: &Residual| {
        let shift = Calibration::interpolate(knots, row.centre, |knot| knot.shift);
        [row.weight, libm::log(row.centre / at) / 2.0, (row.error - shift).abs().sqrt()]
    };
    let points: Vec<[f64; 3]> = rows.iter().map(point).filter(|[_, x, _]| x.is_finite()).collect();
    let total: f64 = points.iter().map(|[weight, ..]| weight).sum();
    let mean = |term: &dyn Fn(f64, f64, f64) -> f64| {
        points.iter().map(|&[weight, x, root]| weight / total * term(weight / total, x, root)).sum::<f64>()
    };
    let middle = mean(&|_, x, _| x);
    let variance = mean(&|_, x, _| (x - middle).powi(2));
    let (mut power, mut noise) = (0.0, 0.0);
    for _ in 0..GROWTH_STEPS {
        let rest = |x: f64, root: f64| root * libm::exp(-power * x);
        let level = mean(&|_, x, root| rest(x, root));
        let pull = |x: f64, root: f64| (rest(x, root) / level - 1.0) * (x - middle) / variance;
        noise = mean(&|share, x, root| share * pull(x, root).powi(2));
        power = (power + mean(&|_, x, root| pull(x, root))).clamp(0.0, 1.0);
    }
    // It counts from two standard errors on.
    (power - 4.0 * noise / power).max(0.0)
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
    let median = quantiles(rows.iter().map(|row| (row.label, row.weight)), [0.5])[0];
    let deviation = rows.iter().map(|row| row.weight / whole * (row.label - median).abs()).sum::<f64>();
    Ties { labels: tied.map(|run| run[0].label).collect(), reach: TIE_REACH * deviation }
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
