//! The second of two stages: what measures noise is fitted with the location at its held-out scores.

use std::borrow::Cow;

use lossmith_base::Result;
use lossmith_base::threads::Interrupt;
use lossmith_losses::Binding;
use lossmith_model::{Stored, Term, link_of};
use lossmith_objective::Objective;

use super::cross_fit::{cross_fit, steps_on_same_rows};
use super::location::{Plan, select};
use super::small_fit::{Halves, SmallFit, small_fit};
use crate::automatic::UNSCORED;
use crate::batch::{bounded, copy_of};
use crate::params::{MultiStrategy, Params};
use crate::prepared::{Offset, Prepared};
use crate::step::{Units, fit_noise, solve_positive_definite};
use crate::train::{Fit, HeldOut, Problem, Spec, Trained};
use crate::tuning;

const MOST_ROUNDS: usize = 1000;
const SLOPE_STEPS: usize = 12;

/// The model of the whole loss, from what the `first` stage has made of its `location` problem.
pub(super) fn complete(plan: &Plan, location: &Problem, mut first: Trained) -> Result<Trained> {
    if first.model.checkpoint.is_some() {
        return Ok(Trained::new(plan.checkpoint(first.model, &first.history)?, first.history));
    }
    // This stage is short, and to leave it would lose the first.
    let spec = Spec { interrupt: Interrupt::default(), ..location.spec.clone() };
    let location = &Problem { spec: &spec, ..location.clone() };
    let judging_set =
        location.judging_set()?.filter(|_| plan.second.is_empty() && !location.noise.is_empty());
    if judging_set.is_none() {
        let earlier_steps = steps_on_same_rows(plan.problem)?;
        if first.held_out.is_empty() || earlier_steps.is_some() {
            first.held_out = cross_fit(location, &first, earlier_steps)?;
        }
    }
    let mut whole = Trained::new(plan.widen(&first.model), first.history.clone());
    if plan.second.is_empty() {
        fit_constants(plan, location, &mut first, judging_set)?;
        (whole.model.learned, whole.held_out) = (first.model.learned, first.held_out);
    } else {
        fit_outputs(plan, &spec, &first, &mut whole)?;
    }
    Ok(whole)
}

/// Fits the learned constants that measure noise: to a validation set, or else in each fold.
fn fit_constants(
    plan: &Plan,
    problem: &Problem,
    first: &mut Trained,
    validation: Option<usize>,
) -> Result<()> {
    let places = &plan.problem.roles.noise_constants;
    let fit = |table: &Prepared, scores: &[f64], constants: &mut _| {
        fit_noise(
            &mut problem.objective.table(&table.rows, &problem.spec.cluster)?,
            scores,
            constants,
            places,
        )
    };
    if let Some(at) = validation {
        let mut constants = first.model.constants();
        fit(problem.validation[at].0, &problem.scores_of(&first.model, Some(at))?, &mut constants)?;
        first.model.learned = constants.learned;
        return Ok(());
    }
    let mut weights = Vec::new();
    for fold in &mut first.held_out {
        let table = problem.data.select(Some(fold.rows.clone()))?;
        fit(&table, &fold.corrected, &mut fold.constants)?;
        weights.push(table.shard.total_weight);
    }
    for &at in places {
        let sum: f64 = first
            .held_out
            .iter()
            .zip(&weights)
            .map(|(fold, weight)| weight * fold.constants.learned[at])
            .sum();
        first.model.learned[at] = sum / weights.iter().sum::<f64>();
    }
    Ok(())
}

/// Fits the second stage's outputs, and puts them into the `whole` model.
fn fit_outputs(plan: &Plan, spec: &Spec, first: &Trained, whole: &mut Trained) -> Result<()> {
    let (problem, second) = (plan.problem, &plan.second);
    let (outputs, rows, known) = (plan.bindings.len(), problem.data.shard.rows, whole.model.learned.len());
    // Each fold's numbers in its own rows of the table. No other row is read.
    let column = |of: &dyn Fn(&HeldOut, usize) -> f64| {
        let mut values = vec![0.0; rows];
        for fold in &first.held_out {
            fold.rows.iter().enumerate().for_each(|(at, &row)| values[row as usize] = of(fold, at));
        }
        values
    };
    let location = |score: usize| column(&|fold, at| fold.corrected[score * fold.rows.len() + at]);
    let kept: Vec<usize> = (0..known).filter(|at| !problem.roles.noise_constants.contains(at)).collect();
    let (mut data, mut bindings) = (problem.data.select(None)?, Vec::new());
    for (output, binding) in plan.bindings.iter().enumerate() {
        bindings.push(second.binary_search(&output).map_or(Binding::Column, Binding::Score));
        if let (Binding::Score(score), false) = (binding, second.contains(&output)) {
            data.rows.columns.push(location(*score).into());
        }
    }
    data.rows
        .columns
        .extend(kept.iter().map(|&place| Cow::Owned(column(&|fold, _| fold.constants.learned[place]))));
    let objective = Objective::of_program(problem.objective.program().bind(&bindings, &kept))?;

    let fixed = match &problem.inherited {
        Some(head) => Some(bounded(&head.bounds, &head.scores).into_owned()),
        None => problem.data.offset(outputs)?,
    };
    let mut offset =
        fixed.as_ref().map_or_else(|| vec![0.0; second.len() * rows], |fixed| select(fixed, outputs, second));
    // Each level starts from a multiple of the first stage's trees, since noise often grows with the location.
    let are_levels = second.len() == outputs;
    let mut sums = location(0);
    for (row, sum) in sums.iter_mut().enumerate() {
        *sum -= first.model.base_scores[0] + fixed.as_ref().map_or(0.0, |fixed| fixed[row]);
    }
    let add_sums = |offset: &mut [f64], slopes: &[f64]| {
        for (offset, slope) in offset.chunks_mut(rows.max(1)).zip(slopes) {
            offset.iter_mut().zip(&sums).for_each(|(offset, sum)| *offset += slope * sum);
        }
    };
    let mut slopes = vec![f64::from(are_levels); second.len()];
    add_sums(&mut offset, &slopes);

    let stage = Problem {
        spec,
        objective: &objective,
        link: link_of(objective.program()),
        validation: Vec::new(),
        constraints: problem.constraints.select(second),
        inherited: None,
        resumed: None,
        ..problem.clone()
    };
    let halves = Halves::of(problem, &first.held_out.iter().map(|fold| &*fold.rows).collect::<Vec<_>>())?;
    let own_rounds = whole.model.terms.len() / outputs - whole.history.first_round;
    let params = settings(&stage, if whole.history.settings.is_some() { MOST_ROUNDS } else { own_rounds });
    // Without an offset, the step can bound the scores by the rows' own minima.
    let with_offset = |offset: &[f64]| match fixed.is_some() || are_levels {
        true => Offset::Scores(offset.into()),
        false => problem.data.offset.clone(),
    };
    // A slope below 0 would turn a monotone constraint round.
    if are_levels && problem.constraints.directions.is_none() {
        data.offset = with_offset(&offset);
        let further = fit_slopes(&Problem { data: &data, ..stage.clone() }, &halves, &sums, &params)?;
        add_sums(&mut offset, &further);
        slopes.iter_mut().zip(further).for_each(|(slope, further)| *slope += further);
    }
    data.offset = with_offset(&offset);
    let mut found = small_fit(&Problem { data: &data, ..stage }, &halves, &params)?;
    if !are_levels && fixed.is_none() {
        // A spread without a link is bounded by its smallest residual, which is nearly 0. No new row is to be that sure.
        for (bounds, range) in found.model.bounds.iter_mut().zip(&found.ranges) {
            let [low, high] = range.map(|score| score.clamp(bounds.low, bounds.high));
            bounds.low = if bounds.low.is_finite() { low } else { bounds.low };
            bounds.high = if bounds.high.is_finite() { high } else { bounds.high };
        }
    }

    whole.held_out = first.held_out.iter().map(|fold| widen_fold(plan, fold, &found, &slopes)).collect();
    merge(plan, whole, found.model, are_levels.then_some(&slopes));
    Ok(())
}

/// Small trees with large leaves, unless the caller has set others.
fn settings(stage: &Problem, rounds: usize) -> Params {
    let given = stage.spec.params;
    let shares = stage.objective.outputs() > 1 && stage.constraints.directions.is_none();
    let depth = tuning::NOISE_DEPTH;
    Params {
        n_estimators: Some(rounds),
        learning_rate: given.learning_rate.or(Some(tuning::NOISE_RATE)),
        max_depth: Some(given.max_depth.filter(|&given| given > 0).map_or(depth, |given| given.min(depth))),
        min_child_samples: given.min_child_samples.max(tuning::NOISE_LEAF_ROWS),
        threshold_share: given.threshold_share.or(Some(1.0)),
        multi_strategy: given.multi_strategy.or(shares.then_some(MultiStrategy::MultiOutputTree)),
        early_stopping_rounds: None,
        base_score: None,
        ..given.clone()
    }
}

/// Each output's best multiple of `sums`, which has a number for each row of the table, by Newton's steps on the step
/// rule's curvature.
fn fit_slopes(stage: &Problem, halves: &Halves, sums: &[f64], params: &Params) -> Result<Vec<f64>> {
    let part = stage.part(Some(halves.all()), None)?;
    let (mut fit, sums) = (Fit::new(&part, None, params, &UNSCORED, 0..0)?, part.data.pick(sums.into()));
    let (state, rows) = (&mut fit.state, sums.len());
    let (mut slopes, mut length) = (vec![0.0; state.units.len()], 1.0);
    for _ in 0..SLOPE_STEPS {
        let mut moments = vec![[0.0; 5]; slopes.len()];
        for (output, moments) in moments.iter_mut().enumerate() {
            for (row, &x) in sums.iter().enumerate() {
                let [g, h] = [&state.gradient, &state.curvature]
                    .map(|all| part.data.rows.weight(row) * f64::from(all[output * rows + row]));
                moments.iter_mut().zip([g, g * x, h, h * x, h * x * x]).for_each(|(sum, term)| *sum += term);
            }
        }
        stage.spec.cluster.sum(moments.as_flattened_mut())?;
        let line = |([g, gx, h, hx, hxx], units): (&[f64; 5], &Units)| {
            let unit = -length * units.gradient / units.curvature;
            solve_positive_definite(vec![*h, *hx, *hx, hxx * (1.0 + 1e-6)], &[unit * g, unit * gx])
                .unwrap_or(vec![0.0; 2])
        };
        let (lines, mut scores): (Vec<_>, _) =
            (moments.iter().zip(&state.units).map(line).collect(), state.scores.to_vec());
        for (scores, line) in scores.chunks_mut(rows.max(1)).zip(&lines) {
            scores.iter_mut().zip(&*sums).for_each(|(score, x)| *score += line[0] + line[1] * x);
        }
        let gain =
            state.totals.loss - state.evaluator.total_loss(&state.constants, copy_of(&scores, rows))?;
        if gain > 0.0 {
            state.scores.copy_from_slice(&scores);
            state.refresh(&*fit.rule)?;
            slopes.iter_mut().zip(&lines).for_each(|(slope, line)| *slope += line[1]);
        } else if length < 0.2 {
            break;
        } else {
            length /= 2.0;
        }
    }
    Ok(slopes)
}

/// A fold of the first stage, with every output of the whole loss.
fn widen_fold(plan: &Plan, fold: &HeldOut, found: &SmallFit, slopes: &[f64]) -> HeldOut {
    let (len, rows) = (fold.rows.len(), plan.problem.data.shard.rows);
    let widen = |location: &[f64]| {
        let mut scores = Vec::new();
        for (output, binding) in plan.bindings.iter().enumerate() {
            match (plan.second.binary_search(&output), binding) {
                (Ok(own), _) => scores.extend(fold.rows.iter().enumerate().map(|(at, &row)| {
                    let bounds = found.model.bounds[own];
                    (found.scores[own * rows + row as usize]
                        + slopes[own] * (location[at] - fold.corrected[at]))
                        .clamp(bounds.low, bounds.high)
                })),
                (_, Binding::Score(score)) => scores.extend(&location[score * len..][..len]),
                _ => unreachable!("an output is fitted in one of the stages"),
            }
        }
        scores
    };
    let mut constants = fold.constants.clone();
    constants.learned.truncate(found.model.learned.len());
    plan.problem.roles.noise_constants.iter().for_each(|&at| constants.learned[at] = found.model.learned[at]);
    HeldOut {
        rows: fold.rows.clone(),
        scores: widen(&fold.scores),
        corrected: widen(&fold.corrected),
        constants,
    }
}

/// Puts the second stage's `model` into the whole one. With `slopes`, the outputs are levels, and get those multiples of
/// the first stage's trees.
fn merge(plan: &Plan, whole: &mut Trained, model: Stored, slopes: Option<&[f64]>) {
    let (outputs, second, all) = (plan.bindings.len(), &plan.second, &mut whole.model);
    let first_term = whole.history.first_round * outputs;
    if let Some(slopes) = slopes {
        for round in all.terms.chunks_mut(outputs) {
            let mut tree = round[0].as_tree().expect("stages grow trees").clone();
            tree.scale_gains((outputs as f64).recip());
            let times = |slope: f64| tree.leaf_values().iter().map(|value| value * slope).collect::<Vec<_>>();
            round
                .iter_mut()
                .zip(slopes)
                .for_each(|(term, &slope)| *term = Term::Tree(tree.with_leaf_values(&times(slope))));
        }
    }
    // Rounds of the first stage have room for these outputs' trees, unless its own are there.
    let from = if slopes.is_some() { all.terms.len() } else { first_term };
    let needed = (from + model.terms.len() / second.len() * outputs).max(all.terms.len());
    all.terms.resize(needed, plan.stump(0.0));
    for (at, term) in model.terms.into_iter().enumerate() {
        all.terms[from + at / second.len() * outputs + second[at % second.len()]] = term;
    }
    for (own, &output) in second.iter().enumerate() {
        all.bounds[output] = model.bounds[own];
        if plan.problem.inherited.is_none() {
            all.base_scores[output] = model.base_scores[own];
        } else if let Some(Term::Tree(tree)) = all.terms.get_mut(first_term + output) {
            // The earlier model's rounds must still give its own predictions.
            tree.set_leaf_values(
                &tree.leaf_values().iter().map(|value| value + model.base_scores[own]).collect::<Vec<_>>(),
            );
        }
    }
    plan.problem.roles.noise_constants.iter().for_each(|&at| all.learned[at] = model.learned[at]);
    all.statistics = model.statistics;
}
