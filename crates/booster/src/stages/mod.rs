//! A fit from its problem to its model. `docs/uncertainty.md` has the method.
//!
//! Most losses are fitted in one stage. One that measures noise takes two: the location is fitted with the noise held
//! constant, and then the noise to residuals of rows that the location's trees did not see. Such residuals also
//! calibrate a regression's intervals.

mod calibrate;
mod cross_fit;
mod location;
mod mixing;
mod noise;
mod small_fit;

use std::time::Instant;

use lossmith_base::Result;

pub(crate) use self::location::Plan;
use crate::model::Model;
use crate::train::{Callback, Problem, Trained, plain};

pub(crate) fn fit(problem: &Problem, began: Instant, callback: Option<Callback>) -> Result<Model> {
    let run = |problem: &Problem| match problem.spec.is_automatic() {
        true => crate::automatic::fit(problem, began, callback),
        false => plain(problem, callback),
    };
    let stops = problem.spec.stops_early();
    let mut trained: Trained = Plan::with(problem, |plan| {
        let Some(plan) = plan else { return run(problem) };
        let mut whole =
            plan.with_location(stops, |location| noise::complete(&plan, location, run(location)?))?;
        if whole.model.checkpoint.is_none() {
            plan.mixing.iter().for_each(|mixing| mixing.restore(&mut whole));
            whole.draw_curves(problem)?;
            whole.score_held_out(problem)?;
        }
        Ok(whole)
    })?;
    if trained.model.checkpoint.is_some() {
        return Model::new(trained.model, trained.history);
    }
    if trained.history.curves.is_empty() {
        trained.draw_curves(problem)?;
    }
    // An earlier model may have seen the held-out rows.
    if problem.inherited.is_some() {
        trained.held_out.clear();
    }
    trained.model.calibration = calibrate::calibration(problem, &trained)?;
    let mut out_of_fold = None;
    if let Some(settings) = &mut trained.history.settings {
        settings.variants.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        if problem.spec.cluster.is_local() && problem.inherited.is_none() {
            // Rows that were held out only to measure the noise are not those of the model's own folds.
            if problem.judging_set()?.is_some() {
                trained.held_out.clear();
            }
            out_of_fold = Some(trained.out_of_fold(problem)?);
        }
    }
    let mut model = Model::new(trained.model, trained.history)?;
    model.out_of_fold = out_of_fold;
    Ok(model)
}
