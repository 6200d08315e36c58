//! What a fit must not keep from its user: a gradient that points uphill, and a poor ending.

use lossmith_base::simd::weighted_sum;
use lossmith_base::{Error, Result};
use lossmith_model::Bounds;
use lossmith_objective::Order;

use crate::batch::{Block, copy_of};
use crate::history::{FitWarning, WarningKind};
use crate::params::{Params, Step};
use crate::step::{Fitter, State, escape};
use crate::text::{number, percent};

/// The last rounds, which show a fit's pace.
const RECENT_ROUNDS: usize = 10;
/// A fit has stalled if one more tree could gain what, at its pace, would take this many rounds at a rate of 1...
const PATIENCE: f64 = 20.0;
/// ...and this share of all that there is to gain, and of the rows' loss above their least. The last rules out chance.
const SHARE_OF_GAIN: f64 = 0.15;
const SHARE_OF_EXCESS: f64 = 0.02;
const LEAST_ROWS: usize = 100;
/// The share of scores on a bound that is worth a warning.
const MANY: f64 = 0.2;

/// Refuses a hand-written gradient that, over all rows, opposes the loss's own in any output.
pub(super) fn require_downhill(state: &mut State) -> Result<()> {
    let objective = state.evaluator.objective;
    if !objective.is_hand_written() {
        return Ok(());
    }
    let (derived, rows, constants) =
        (objective.without_derivatives(), state.evaluator.rows, &state.constants);
    let visit = |block: &mut Block, sums: &mut [f64]| {
        let mut evaluator = derived.evaluator(Order::Gradient);
        let products = &mut evaluator.evaluate(rows, block.rows.clone(), block.scores, constants).gradient;
        products.iter_mut().zip(&block.derivatives.gradient).for_each(|(own, written)| *own *= written);
        for (output, sum) in sums.iter_mut().enumerate() {
            // A cusp has no slope to oppose.
            let known = |product: f64| if product.is_nan() { 0.0 } else { product };
            *sum += weighted_sum(&products[block.part(output)], block.weights, known);
        }
    };
    let fill = copy_of(&state.scores, state.data.shard.rows);
    let agreements = state.evaluator.sum((Order::Gradient, constants), fill, objective.outputs(), visit)?;
    // An output that is at its optimum in every row has only rounding for a slope.
    let rounding =
        f64::EPSILON * agreements.iter().map(|it| it.abs()).filter(|it| it.is_finite()).sum::<f64>();
    match agreements.iter().any(|&agreement| agreement < -rounding) {
        true => Err(Error::Uphill),
        false => Ok(()),
    }
}

/// The warnings of a fit that has ended in `state`, with this training curve. `baseline` is the mean loss to beat.
pub(super) fn review(
    state: &mut State,
    fitter: &Fitter,
    curve: &[f64],
    baseline: f64,
) -> Result<Vec<FitWarning>> {
    let mut warnings = on_bounds(state)?;
    if !escape::suits(state.evaluator.objective) || curve.is_empty() {
        return Ok(warnings);
    }
    if state.loss() > baseline + 1e-9 * baseline.abs() {
        let remedy = match fitter.params.step {
            Step::Auto => "Start without the earlier model or `base_score`, or add rounds",
            _ => "Use the step `auto`, or lower `learning_rate`",
        };
        let (loss, baseline) = (number(state.loss()), number(baseline));
        let message =
            format!("the training loss ended at {loss}, above the {baseline} that it had to beat. {remedy}");
        warnings.push(FitWarning { kind: WarningKind::Worse, message });
    } else {
        warnings.extend(stall(state, fitter, curve, baseline)?);
    }
    Ok(warnings)
}

fn on_bounds(state: &State) -> Result<Vec<FitWarning>> {
    let (shard, bounds, mut warnings) = (&state.data.shard, &state.evaluator.bounds, Vec::new());
    for (output, &Bounds { low, high }) in bounds.iter().enumerate().filter(|(_, bounds)| bounds.is_finite())
    {
        let (scores, weights) = (state.own_scores(output), state.data.rows.weights.as_deref());
        let mut held = [
            weighted_sum(scores, weights, |score| f64::from(score <= low)),
            weighted_sum(scores, weights, |score| f64::from(score >= high)),
        ];
        shard.cluster.sum(&mut held)?;
        let share = (held[0] + held[1]) / shard.total_weight;
        if share > MANY && warnings.is_empty() {
            let score = if bounds.len() == 1 { "f".to_owned() } else { format!("f[{output}]") };
            let message = format!(
                "{} of the training rows sit on a bound of `{score}`, chiefly at {}, and the model cannot tell them \
                 apart. Beyond it the loss is undefined or flat, or has no minimum. If they should differ, write the \
                 loss with a link, such as `exp({score})` for a rate or `sigmoid({score})` for a probability",
                percent(share),
                number(if held[0] >= held[1] { low } else { high }),
            );
            warnings.push(FitWarning { kind: WarningKind::OnBound, message });
        }
    }
    Ok(warnings)
}

/// Tries one tree that needs no slope and pays no penalty. A fit near its optimum leaves it nothing to gain.
fn stall(state: &mut State, fitter: &Fitter, curve: &[f64], baseline: f64) -> Result<Option<FitWarning>> {
    let (objective, params) = (state.evaluator.objective, fitter.params);
    // On a tiny table, even the default penalties are meant to hold a fit back.
    let is_judged = fitter.grows_trees && state.data.shard.total_rows >= LEAST_ROWS;
    let is_exact =
        objective.is_quadratic() && params.step == Step::Auto && given_penalties(params).is_empty();
    let Some(before) = curve.len().checked_sub(RECENT_ROUNDS).filter(|_| is_judged && !is_exact) else {
        return Ok(None);
    };
    let pace = (curve[before] - state.loss()) / (RECENT_ROUNDS - 1) as f64;
    let gained = baseline - state.loss();
    let least = (PATIENCE * pace / params.rate()).max(gained * SHARE_OF_GAIN / (1.0 - SHARE_OF_GAIN));
    let Some(gain) = escape::attainable_gain(state, fitter, |excess| least.max(SHARE_OF_EXCESS * excess))?
    else {
        return Ok(None);
    };
    let penalties = given_penalties(params);
    let cause = if params.step != Step::Auto {
        "This step follows the Hessian or the gradient alone, which does not suit the loss: use the step `auto`".into()
    } else if !penalties.is_empty() {
        format!(
            "Leave out or lower {}: a penalty that is given is in the loss's own units",
            penalties.join(", ")
        )
    } else if objective.is_hand_written() {
        "The hand-written gradient may be at fault: `check` tells".into()
    } else {
        "The loss's slope does not lead many rows to their minima: `diagnose` shows where it is flat. Smooth its caps \
         and jumps, or start from a model of a convex loss"
            .to_owned()
    };
    let message = format!(
        "the fit has stalled at a training loss of {}, though one more tree could reach {}. {cause}",
        number(state.loss()),
        number(state.loss() - gain)
    );
    Ok(Some(FitWarning { kind: WarningKind::Stalled, message }))
}

/// The names of the penalties that the caller has set.
fn given_penalties(params: &Params) -> Vec<&'static str> {
    let given = [
        ("`reg_lambda`", params.reg_lambda.unwrap_or(0.0)),
        ("`min_child_weight`", params.min_child_weight.unwrap_or(0.0)),
        ("`reg_alpha`", params.reg_alpha),
        ("`min_split_loss`", params.min_split_loss),
    ];
    let limit = (params.max_delta_step > 0.0).then_some("`max_delta_step`");
    given.into_iter().filter(|(_, value)| *value > 0.0).map(|(name, _)| name).chain(limit).collect()
}
