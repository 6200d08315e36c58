//! Whether an earlier model's scores mean to a new loss what they meant to the old one.

use lossmith_base::{Error, Result};
use lossmith_model::Bounds;
use lossmith_objective::Constants;

use crate::batch::{BatchEvaluator, copy_of};
use crate::model::Model;
use crate::prepared::Prepared;
use crate::step::{Origin, initialise};
use crate::text::number;

/// How near 0 or 1 a prediction is taken to be, where a logarithm would not have it.
const MARGIN: f64 = 1e-3;

/// Refuses `scores` that are under another link than the loss's. A sum of trees cannot be converted.
///
/// A formula need not declare its link, so this goes by the evidence: some conversion of the earlier model's
/// predictions does far better than its scores. Returns the mean loss of the best constant.
pub(super) fn require_same_link(
    earlier: &Model,
    scores: &[f64],
    evaluator: &mut BatchEvaluator,
    data: &Prepared,
) -> Result<f64> {
    let objective = evaluator.objective;
    let origin = Origin {
        offset: data.offset(objective.outputs())?,
        base_score: None,
        constants: objective.initial_constants(),
    };
    let start = initialise(evaluator, data, origin)?;
    let mut mean_loss = |scores: &[f64]| -> Result<f64> {
        let mut constants: Constants = start.constants.clone();
        objective.refresh_statistics(&data.rows, scores, &mut constants, &data.shard.cluster)?;
        let total = evaluator.total_loss(&constants, copy_of(scores, data.shard.rows))?;
        Ok(if total.is_nan() { f64::INFINITY } else { total / data.shard.total_weight })
    };
    let (constant, as_they_are) = (mean_loss(&start.scores)?, mean_loss(scores)?);

    let link = earlier.link();
    let predictions = match link.columns().is_empty() && link.names().len() >= earlier.outputs() {
        true => link.apply(scores, &[], earlier.constants()),
        false => scores.to_vec(),
    };
    let [_, largest] = crate::step::sample::range(&predictions, &data.shard.cluster)?;
    let logit = |share: f64| (share / (1.0 - share)).ln();
    let conversions: [(&str, &dyn Fn(f64) -> f64); 3] = [
        ("its predictions", &|value| value),
        ("the logarithm of its predictions", &|value| {
            if value > 0.0 { value } else { MARGIN * largest }.ln()
        }),
        ("the log-odds of its predictions", &|value| logit(value.clamp(MARGIN, 1.0 - MARGIN))),
    ];
    for (name, convert) in conversions {
        let converted =
            mean_loss(&predictions[..scores.len()].iter().map(|&value| convert(value)).collect::<Vec<_>>())?;
        if converted < constant && as_they_are > converted.midpoint(constant) {
            return Err(Error::InitModel(format!(
                "the earlier model has another link than this loss: the mean loss is {} at its scores, but {} at \
                 {name}. Its trees cannot be converted. To start from it, pass {name} as the offset (base margin)",
                number(as_they_are),
                number(converted)
            )));
        }
    }
    evaluator.bounds.fill(Bounds::NONE);
    Ok(constant)
}
