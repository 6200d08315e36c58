//! The scores at which a formula is taken as a metric.

use std::borrow::Cow;

use lossmith_objective::{Link, Objective, Rows};

/// Why [`scores`] found none.
pub(crate) const NO_SCORE: &str = "its `predict` does not give this model's predictions at any known score";

/// The `f` at which `formula` predicts what a model does. Without a `predict`, those are the predictions themselves.
/// With one, such as Poisson's `exp(f)`, it is whichever of the model's own `scores` and the usual inverse links
/// gives them back.
pub(crate) fn scores<'a>(
    formula: &Objective,
    table: &Rows,
    scores: &'a [f64],
    predictions: &'a [f64],
) -> Option<Cow<'a, [f64]>> {
    let (link, len) = (Link::new(formula.program(), false), table.len() * formula.outputs());
    let first = predictions.get(..len)?;
    if link.is_identity() {
        return Some(first.into());
    }
    let columns: Vec<&[f64]> = link.columns().iter().map(|&at| &*table.columns[at]).collect();
    let gives_predictions = |candidate: &Cow<[f64]>| {
        let found = link.apply(candidate, &columns, &formula.initial_constants());
        found.iter().zip(predictions).all(|(found, wanted)| (found - wanted).abs() <= 1e-9 * wanted.abs())
    };
    let inverses: [fn(f64) -> f64; 3] = [|p| p, f64::ln, |p| (p / (1.0 - p)).ln()];
    let inverted = inverses.into_iter().map(|inverse| first.iter().map(|&p| inverse(p)).collect());
    scores.get(..len).map(Cow::Borrowed).into_iter().chain(inverted).find(gives_predictions)
}
