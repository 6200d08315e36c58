//! A linear fit that runs to the optimum: when it is there, and what to say if there is none.

use lossmith_base::Result;
use lossmith_model::{Effect, Term};

use super::design::Design;
use super::joint::joint_round;
use crate::history::{FitWarning, WarningKind};
use crate::step::improve_learned;
use crate::train::Fit;

pub(crate) const MOST_ROUNDS: usize = 200;
/// A round can be lost to backtracking, so the loss must stand still for several.
const STILL_ROUNDS: usize = 3;
/// The loss stands still if it moves by less than this share of its size and of its whole fall.
const TOLERANCE: f64 = 1e-13;
/// After the last round, a loss that still moves by this share is worth a warning.
const UNSETTLED: f64 = 1e-6;
/// A coefficient is running off if, once the loss stands still, its step is this share of the first rounds' longest.
const RUNNING: f64 = 0.01;
/// Rounds are crawling if one gains more than this share of what the last did. Newton's steps gain far less each time.
const CRAWLING: f64 = 0.3;

pub(crate) fn has_converged(fit: &Fit) -> bool {
    runs_to_optimum(fit) && is_still(fit, TOLERANCE)
}

fn runs_to_optimum(fit: &Fit) -> bool {
    fit.monitor.history.params.runs_to_optimum()
}

fn is_still(fit: &Fit, tolerance: f64) -> bool {
    let curve = &fit.monitor.history.curves[0].values;
    curve.last_chunk().is_some_and(|&[before, .., last]: &[f64; STILL_ROUNDS + 1]| {
        (before - last).abs() <= rounding(fit, last, tolerance)
    })
}

/// The change of this loss that does not count.
fn rounding(fit: &Fit, loss: f64, tolerance: f64) -> f64 {
    tolerance * (loss.abs() + (fit.baseline - loss).abs())
}

/// Boosting leaves a learned constant alone once it has little to gain, which is short of its optimum.
pub(crate) fn refine_constants(fit: &mut Fit) -> Result<()> {
    if !runs_to_optimum(fit) || fit.state.constants.learned.is_empty() {
        return Ok(());
    }
    let state = &mut fit.state;
    let (scores, scale) = (state.evaluator.bounded(&state.scores), 1e-7 * state.loss().abs());
    improve_learned(&mut state.evaluator.whole, &scores, &mut state.constants, scale)?;
    state.refresh(&*fit.rule)
}

/// The terms of a joint step, if ordinary rounds are crawling and it lowers the loss.
pub(crate) fn rescue_round(fit: &mut Fit) -> Result<Option<Vec<Term>>> {
    let is_crawling =
        fit.monitor.history.curves[0].values.last_chunk().is_some_and(|&[first, second, last]| {
            second - last
                > (CRAWLING * (first - second)).max(rounding(fit, last, TOLERANCE) / STILL_ROUNDS as f64)
        });
    let may_step = runs_to_optimum(fit) && fit.part.problem.spec.learner.is_none();
    if is_crawling && may_step && fit.part.objective.is_conservative() { joint_round(fit) } else { Ok(None) }
}

/// What to say of a fit that has not found an optimum.
pub(crate) fn warning(fit: &Fit) -> Result<Option<FitWarning>> {
    let message = if has_converged(fit) {
        let data = &fit.part.data;
        let design =
            Design::new(&fit.model.schema, &fit.part.features, data.rows.weights.as_deref(), &data.shard)?;
        let Some(name) = running_off(fit, &design) else { return Ok(None) };
        format!(
            "the coefficient of `{name}` has no finite optimum, and the fit has left it at an extreme value. That happens \
             when a level has only zeros or one class, or a feature separates the classes. Merge the level, or give \
             `n_estimators`, which shrinks every coefficient"
        )
    } else if runs_to_optimum(fit) && fit.rounds() >= MOST_ROUNDS && !is_still(fit, UNSETTLED) {
        format!(
            "the linear fit has not converged in {MOST_ROUNDS} rounds. Give `learning_rate` 1 and a larger \
             `n_estimators` to go on, or only `n_estimators` for shrunken coefficients"
        )
    } else {
        return Ok(None);
    };
    Ok(Some(FitWarning { kind: WarningKind::Stalled, message }))
}

/// The coefficient that moved the scores most while the loss stood still, if that was far.
fn running_off(fit: &Fit, design: &Design) -> Option<String> {
    let (terms, features) = (&fit.model.terms, &fit.model.schema.features);
    let steps = |term: &Term| -> Vec<(f64, Option<usize>, Option<usize>)> {
        let Term::Linear(linear) = term else { return Vec::new() };
        // Once the classes are far apart, the rows that are left may all be of one, and move only the intercept.
        let mut steps = vec![(linear.intercept.abs(), None, None)];
        for (feature, (effect, regressor)) in linear.effects.iter().zip(&design.regressors).enumerate() {
            match (effect, regressor.standard) {
                (Effect::Line { slope, .. }, Some(standard)) if standard.unit > 0.0 => {
                    steps.push(((slope / standard.unit).abs(), Some(feature), None));
                }
                (Effect::Levels(all), _) => {
                    steps.extend(
                        all.iter().enumerate().map(|(level, step)| (step.abs(), Some(feature), Some(level))),
                    );
                }
                _ => {}
            }
        }
        steps
    };
    let longest = |terms: &[Term]| terms.iter().flat_map(steps).max_by(|a, b| a.0.total_cmp(&b.0));
    let span = terms.len().min(STILL_ROUNDS * fit.model.base_scores.len());
    let (step, feature, level) = longest(&terms[terms.len() - span..])?;
    let name = match (feature.map(|feature| &features[feature]), level) {
        (Some(info), Some(level)) => format!("{}={}", info.name, info.levels[level]),
        (Some(info), None) => info.name.clone(),
        (None, _) => "intercept".to_owned(),
    };
    (step > RUNNING * longest(&terms[..span])?.0).then_some(name)
}
