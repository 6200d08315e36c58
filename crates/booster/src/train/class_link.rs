//! The probabilities of a classifier whose loss has no `predict`.

use lossmith_base::{Error, Result};
use lossmith_data::Classes;
use lossmith_losses::{Loss, Program, Shape, Source};

/// Without `predict`, a classifier's probability is `sigmoid(f)`. But under a loss that is least at `f = y`, such as
/// the squared one, the score is the probability already, and its sigmoid would put every row in the second class.
pub(crate) fn with_class_link(loss: &Loss, classes: Option<&Classes>) -> Result<Loss> {
    if classes.map(Classes::len) != Some(2) {
        return Ok(loss.clone());
    }
    let program = loss.program(Shape { labels: 1, classes: Some(2) })?;
    if program.defines_predict || program.outputs() > 1 || !is_least_at_label(&program) {
        return Ok(loss.clone());
    }
    Ok(Loss::from_formula(&format!("predict = clip(f, 0, 1)\n{}", loss.formula()))?)
}

/// The form of a loss for a table with so many labels. If there are several to classify, it declares them to be
/// classes and predicts each one's probability, by the rule of [`with_class_link`].
pub(crate) fn for_labels(loss: &Loss, labels: usize, classify: bool) -> Result<Loss> {
    let loss = loss.for_labels(labels);
    if labels <= 1 || !(classify || loss.is_classification()) || loss.needs_classes() {
        return Ok(loss);
    }
    let program = loss.program(Shape { labels, classes: None })?;
    if program.predictions.len() != labels {
        return Err(Error::Length {
            expected: labels,
            found: program.predictions.len(),
            message: format!(
                "a classifier of {labels} labels needs a prediction for each, but the loss makes {}. Use \
                 `multi_logistic`, or a loss such as `total(softplus(f) - y*f)`",
                program.predictions.len()
            ),
        });
    }
    let declaration = if loss.is_classification() { "" } else { "labels = classes\n" };
    let link = match program.defines_predict {
        true if declaration.is_empty() => return Ok(loss),
        true => "",
        false if is_least_at_label(&program) => "predict = clip(f, 0, 1)\n",
        false => "predict = sigmoid(f)\n",
    };
    Ok(Loss::from_formula(&format!("{declaration}{link}{}", loss.formula()))?)
}

/// Whether a row's own loss is least where its scores equal its labels, be they 0 or 1.
fn is_least_at_label(program: &Program) -> bool {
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
    let is_least = |y: f64| {
        [y - 0.25, y + 0.25].into_iter().all(|score| value(score, y) > value(y, y) || is_undefined(score))
    };
    program.aggregates.is_empty() && [0.0, 1.0].into_iter().all(is_least)
}
