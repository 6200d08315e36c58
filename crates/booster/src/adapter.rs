//! The start and the safe curvature, for libraries that take only a gradient and a Hessian.

use std::str::FromStr;

use lossmith_base::threads::{by_span, spans, thread_count, with_threads};
use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Dataset, Weighted, require_levels};
use lossmith_losses::{Aggregate, Loss};
use lossmith_model::Bounds;
use lossmith_objective::{Constants, Order};

use crate::batch::{BatchEvaluator, Block, copy_of};
use crate::differentiated::{Differentiated, threads_for};
use crate::prepared::Prepared;
use crate::step::profile::{Profile, profiles};
use crate::step::smoothing::Smoothing;
use crate::step::surrogate::Surrogate;
use crate::step::{Origin, State, initialise};

/// Nothing is known of the other library's steps, so they are taken to be this share of the loss's length scale.
/// A larger one makes late rounds jump to and fro across a kink.
const STEP_SHARE: f64 = 0.025;
/// Every row gets at least this share of the mean curvature: no search there stops a leaf from overshooting.
const LEAST_SHARE: f64 = 1.0 / 3.0;
/// Newton's method suits a loss whose safe curvature is at most this many times its Hessian.
const TOLERATED: f64 = 3.0;

/// What an [`ObjectiveAdapter`] gives as the Hessian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HessianRule {
    /// The exact one if, at the start, it is positive on every row and near the safe one; else the safe one.
    Auto,
    /// The second derivative.
    Exact,
    /// A positive curvature. The loss is scaled so that its mean starts at 1, as default penalties assume.
    Safe,
}

impl FromStr for HessianRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "auto" => Ok(Self::Auto),
            "exact" => Ok(Self::Exact),
            "safe" => Ok(Self::Safe),
            _ => Err(Error::parameter("hessian", format!("must be auto, exact or safe, not `{text}`"))),
        }
    }
}

/// What another boosting library needs to train on one loss and one table. Learned constants stay where
/// they were fitted beside the start.
pub struct ObjectiveAdapter {
    loss: Differentiated,
    base_scores: Vec<f64>,
    weighted_rows: usize,
    /// `None` where the Hessian is exact.
    safe: Option<SafeCurvature>,
}

impl std::fmt::Debug for ObjectiveAdapter {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("ObjectiveAdapter")
            .field("base_scores", &self.base_scores)
            .field("weighted_rows", &self.weighted_rows)
            .finish_non_exhaustive()
    }
}

impl ObjectiveAdapter {
    /// Finds the start, and profiles the loss on the labels of `data`. See [`Differentiated::new`] for `outputs`. On a cluster, every worker
    /// calls this and [`ObjectiveAdapter::slopes`] with its own rows.
    pub fn new(
        loss: &Loss,
        data: &Dataset,
        outputs: Option<usize>,
        rule: HessianRule,
        cluster: &Cluster,
    ) -> Result<Self> {
        let mut loss = Differentiated::on_cluster(loss, data, outputs, cluster)?;
        with_threads(thread_count(0), || {
            let (source, objective) = (Weighted::new("training", data)?, loss.objective.clone());
            source.require_rows(cluster)?;
            if !objective.has_slope() {
                return Err(Error::NoSlope);
            }
            let data = Prepared::new(&source, &objective, None, cluster)?;
            require_levels(data.features(), objective.program(), cluster)?;
            let mut evaluator = BatchEvaluator::new(&objective, &data.rows, cluster)?;
            let origin = Origin { offset: None, base_score: None, constants: loss.constants.clone() };
            let start = initialise(&mut evaluator, &data, origin)?;
            loss.constants = start.constants.clone();
            let base_scores = start.base_scores;
            let mut state = State::new(evaluator, &data, start.scores, start.constants);
            let safe = match (rule, start.sections) {
                (HessianRule::Exact, _) | (HessianRule::Auto, None) => None,
                (_, sections) => {
                    let profiles =
                        sections.map(|sections| profiles(&mut state, sections, false, false)).transpose()?;
                    choose(rule, profiles, &mut state)?
                }
            };
            Ok(Self { loss, base_scores, weighted_rows: data.shard.rows, safe })
        })
    }

    /// The constant scores that minimise the loss.
    pub fn base_scores(&self) -> &[f64] {
        &self.base_scores
    }

    /// Whether a row's slopes depend on the table beyond its group, so that workers cannot each make an adapter from their own rows.
    pub fn needs_all_rows(&self) -> bool {
        let program = self.loss.objective.program();
        let is_of_table = |aggregate: &Aggregate| aggregate.by.is_none();
        self.safe.is_some()
            || !program.learned.is_empty()
            || !program.statistics.is_empty()
            || program.aggregates.iter().any(is_of_table)
    }

    /// Writes the gradient and the curvature, times each row's weight. `data` is the adapter's own table.
    pub fn slopes(
        &self,
        data: &Dataset,
        scores: &[f64],
        gradient: &mut [f64],
        curvature: &mut [f64],
        cluster: &Cluster,
    ) -> Result<()> {
        self.loss.check_lengths(data, &[scores.len(), gradient.len(), curvature.len()])?;
        let (source, objective) = (Weighted::new("training", data)?, &self.loss.objective);
        let (rows, weights) = (data.rows(), data.weights().map(|weights| weights.numbers()));
        let weight = |row: usize| weights.as_ref().map_or(1.0, |weights| weights[row]);
        let kept: Vec<usize> = (0..rows).filter(|&row| weight(row) > 0.0).collect();
        if kept.len() != self.weighted_rows {
            return Err(Error::Data("this is not the table that the loss was surveyed on".into()));
        }
        let scores: Vec<f64> =
            scores.chunks(rows.max(1)).flat_map(|output| kept.iter().map(|&row| output[row])).collect();
        let found = with_threads(threads_for(&scores), || {
            let data = Prepared::new(&source, objective, None, cluster)?;
            let mut evaluator = BatchEvaluator::new(objective, &data.rows, cluster)?;
            let constants = self.loss.constants_at(&data.rows, &scores, cluster)?;
            let found = slopes_at(&mut evaluator, &scores, &constants, self.safe.as_ref())?;
            let fails = found.gradient.iter().chain(&found.curvature).any(|value| !value.is_finite());
            if cluster.sum_one(fails.into())? == 0.0 {
                return Ok(found);
            }
            Err(match evaluator.first_failure(&scores, &constants)? {
                Some((row, problem)) => source.error(row, problem),
                None => Error::NotFinite("the loss's derivatives overflow at these scores".into()),
            })
        })?;
        for (out, found) in [(gradient, found.gradient), (curvature, found.curvature)] {
            out.fill(0.0);
            for (out, found) in out.chunks_mut(rows.max(1)).zip(found.chunks(kept.len().max(1))) {
                kept.iter().zip(found).for_each(|(&row, value)| out[row] = weight(row) * value);
            }
        }
        Ok(())
    }
}

/// How the safe curvature is made.
struct SafeCurvature {
    /// `None` for a quadratic loss, whose Hessian is only scaled.
    profiles: Option<Vec<Profile>>,
    /// Each output's mean curvature at the start, by which its gradient and curvature are divided.
    units: Vec<f64>,
}

/// The safe curvature, if the rule calls for it.
fn choose(
    rule: HessianRule,
    mut profiles: Option<Vec<Profile>>,
    state: &mut State,
) -> Result<Option<SafeCurvature>> {
    let State { evaluator, scores, constants, .. } = state;
    // The other library knows nothing of bounds.
    evaluator.bounds.fill(Bounds::NONE);
    profiles.iter_mut().flatten().for_each(|profile| profile.bounds = Bounds::NONE);
    let saturates = profiles.iter().flatten().any(|profile| profile.saturates);
    let Derivatives { gradient, curvature: hessian } = slopes_at(evaluator, scores, constants, None)?;
    let mut safe = SafeCurvature { profiles, units: vec![1.0; evaluator.objective.outputs()] };
    let curvature = slopes_at(evaluator, scores, constants, Some(&safe))?.curvature;
    let (exact_means, safe_means) = (mean_sizes(evaluator, &hessian)?, mean_sizes(evaluator, &curvature)?);
    let is_near = |(exact, safe): (f64, &f64)| *safe <= TOLERATED * exact;
    let is_positive = hessian.iter().zip(&gradient).all(|(&h, &g)| h > 0.0 || (h == 0.0 && g == 0.0));
    let is_positive = evaluator.cluster.sum_one(f64::from(!is_positive))? == 0.0;
    if rule == HessianRule::Auto
        && is_positive
        && (saturates || exact_means.into_iter().zip(&safe_means).all(is_near))
    {
        return Ok(None);
    }
    safe.units = safe_means.into_iter().map(|mean| if mean > 0.0 { mean } else { 1.0 }).collect();
    Ok(Some(safe))
}

/// A value for every row, output by output.
struct Derivatives {
    gradient: Vec<f64>,
    /// The Hessian, or the safe curvature.
    curvature: Vec<f64>,
}

/// The derivatives at `scores`. Without `safe`, the curvature is the Hessian.
fn slopes_at(
    evaluator: &mut BatchEvaluator,
    scores: &[f64],
    constants: &Constants,
    safe: Option<&SafeCurvature>,
) -> Result<Derivatives> {
    let (rows, is_coupled) = (evaluator.rows.len(), evaluator.objective.is_coupled());
    let mut found = Derivatives { gradient: vec![0.0; scores.len()], curvature: vec![0.0; scores.len()] };
    let (gradients, curvatures) = (by_span(&mut found.gradient, rows), by_span(&mut found.curvature, rows));
    let states: Vec<_> = spans(rows).into_iter().zip(gradients.into_iter().zip(curvatures)).collect();
    evaluator.pass(
        (Order::Hessian, constants),
        states,
        copy_of(scores, rows),
        0,
        |(span, (gradients, curvatures)), block: &mut Block, _| {
            let within = block.rows.start - span.start..block.rows.end - span.start;
            for (output, (gradient, curvature)) in gradients.iter_mut().zip(curvatures).enumerate() {
                let out = [&mut gradient[within.clone()], &mut curvature[within.clone()]];
                if let Some(profile) = safe.and_then(|safe| safe.profiles.as_ref()).map(|all| &all[output]) {
                    let least_distance = STEP_SHARE * profile.length;
                    Surrogate {
                        convexity: 0.0,
                        profile,
                        smoothing: Smoothing::None,
                        least_distance,
                        is_coupled,
                    }
                    .apply(block, output);
                }
                let unit = safe.map_or(1.0, |safe| safe.units[output]);
                for (out, found) in out.into_iter().zip([block.gradient(output), block.hessian(output)]) {
                    out.iter_mut().zip(found).for_each(|(out, found)| *out = found / unit);
                }
            }
        },
    )?;
    if safe.is_some_and(|safe| safe.profiles.is_some()) {
        let means = mean_sizes(evaluator, &found.curvature)?;
        for (curvatures, mean) in found.curvature.chunks_mut(rows.max(1)).zip(means) {
            let least = LEAST_SHARE * mean;
            curvatures.iter_mut().filter(|value| **value < least).for_each(|value| *value = least);
        }
    }
    Ok(found)
}

/// The weighted mean size of each output's flat values, over all workers.
fn mean_sizes(evaluator: &BatchEvaluator, flat: &[f64]) -> Result<Vec<f64>> {
    let (rows, outputs) = (evaluator.rows, evaluator.objective.outputs());
    let total =
        |size: &dyn Fn(usize) -> f64| (0..rows.len()).map(|row| rows.weight(row) * size(row)).sum::<f64>();
    let mut sums: Vec<f64> =
        (0..outputs).map(|output| total(&|row| flat[output * rows.len() + row].abs())).collect();
    sums.push(total(&|_| 1.0));
    evaluator.cluster.sum(&mut sums)?;
    Ok(sums[..outputs].iter().map(|sum| sum / sums[outputs]).collect())
}
