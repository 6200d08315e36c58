//! The probabilities of a regression loss on two classes.

use lossmith_base::Result;
use lossmith_data::Classes;
use lossmith_losses::{Loss, Shape, Source};

/// Without `predict`, a classifier's probability is `sigmoid(f)`. But under a loss that is least at `f = y`, such as
/// the squared one, the score is the probability already, and its sigmoid would put every row in the second class.
pub(crate) fn with_class_link(loss: &Loss, classes: Option<&Classes>) -> Result<Loss> {
    if classes.map(Classes::len) != Some(2) {
        return Ok(loss.clone());
    }
    let program = loss.program(Shape { labels: 1, classes: Some(2) })?;
    let value = |score: f64, label: f64| {
        let input = |source: &Source| match source {
            Source::Score(_) => score,
            Source::Label(_) => label,
            _ => 1.0,
        };
        program.graph.evaluate(&[program.value], &program.sources.iter().map(input).collect::<Vec<_>>())[0]
    };
    // A loss such as `-log(f)` goes on falling past its label, but the other class's loss ends there.
    let is_undefined = |score: f64| value(score, 0.0).is_nan() || value(score, 1.0).is_nan();
    let is_least_at_label = [0.0, 1.0].into_iter().all(|y| {
        [y - 0.25, y + 0.25].into_iter().all(|score| value(score, y) > value(y, y) || is_undefined(score))
    });
    if program.defines_predict
        || program.outputs() > 1
        || !program.aggregates.is_empty()
        || !is_least_at_label
    {
        return Ok(loss.clone());
    }
    Ok(Loss::from_formula(&format!("predict = clip(f, 0, 1)\n{}", loss.formula()))?)
}
