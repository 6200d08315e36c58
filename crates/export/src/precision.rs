//! Where single precision is enough to follow the model.

use std::ops::Range;

use lossmith_model::{Effect, Model, Rule, Term, Tree};

/// The sizes that an `f32` holds with all its digits, and with room for sums.
const FLOAT_RANGE: Range<f64> = 1e-30..1e30;
/// The share of a prediction that rounding the features may cost.
const TOLERANCE: f64 = 5e-6;

/// Why `f32` features and results would not do, if they would not.
pub(crate) fn needs_doubles(model: &Model, raw: bool) -> Option<String> {
    if let Some((feature, threshold)) = too_fine_threshold(model) {
        return Some(format!(
            "a tree splits `{feature}` at {threshold:?}, between values that are equal as floats"
        ));
    }
    let sizes = (0..model.outputs()).map(|output| score_size(model, output)).collect::<Vec<_>>();
    let largest = sizes.iter().copied().fold(0.0, f64::max);
    if largest > 0.0 && !FLOAT_RANGE.contains(&largest) {
        return Some(format!("scores are of size {largest:e}"));
    }
    // Through a link such as `exp`, a score's error is a share of the prediction.
    let is_linked = !raw && !model.link().is_identity();
    let too_fine =
        |(output, size): (usize, f64)| too_fine_line(model, output, if is_linked { 1.0 } else { size });
    let feature = sizes.into_iter().enumerate().find_map(too_fine)?;
    Some(format!("the model is linear in `{feature}`, which floats hold too coarsely for its slope"))
}

fn terms_of(model: &Model, output: usize) -> impl Iterator<Item = &Term> {
    model.terms().iter().skip(output).step_by(model.outputs())
}

/// The largest constant that is added to one output.
fn score_size(model: &Model, output: usize) -> f64 {
    let mut size = model.base_scores()[output].abs();
    let mut add = |value: f64| size = size.max(value.abs());
    for term in terms_of(model, output) {
        match term {
            Term::Tree(tree) => tree.nodes().iter().for_each(|node| add(node.value)),
            Term::Linear(linear) => {
                add(linear.intercept);
                for effect in &linear.effects {
                    if let Effect::Levels(values) = effect {
                        values.iter().copied().for_each(&mut add);
                    }
                }
            }
        }
    }
    size
}

/// The first feature whose rounding to `f32`, times its slope, moves a score of this size too far. Seconds since 1970
/// are the usual case: as floats they come in steps of two minutes.
fn too_fine_line(model: &Model, output: usize, size: f64) -> Option<&str> {
    let features = &model.schema().features;
    let mut lines = vec![(0.0, 0.0_f64); features.len()];
    for term in terms_of(model, output) {
        let Term::Linear(linear) = term else { continue };
        for (line, effect) in lines.iter_mut().zip(&linear.effects) {
            if let Effect::Line { slope, centre } = effect {
                *line = (line.0 + slope, line.1.max(centre.abs()));
            }
        }
    }
    let is_too_fine = |&(slope, centre): &(f64, f64)| {
        let error = slope.abs() * centre * f64::from(f32::EPSILON) / 2.0;
        slope != 0.0
            && (error > TOLERANCE * size || !FLOAT_RANGE.contains(&slope.abs()) || centre > FLOAT_RANGE.end)
    };
    Some(&features[lines.iter().position(is_too_fine)?].name)
}

/// The first threshold that rounding to `f32` can carry a number across, with the name of its feature.
///
/// Training puts thresholds just where one `f32` gives way to the next, so there is such a threshold only if the
/// training values on its two sides are the same `f32`.
pub(crate) fn too_fine_threshold(model: &Model) -> Option<(&str, f64)> {
    let mut branches = model.terms().iter().filter_map(Term::as_tree).flat_map(Tree::branches);
    branches.find_map(|branch| match branch.rule {
        Rule::AtMost(threshold)
            if threshold < f64::INFINITY && threshold as f32 == threshold.next_up() as f32 =>
        {
            Some((model.schema().features[branch.feature].name.as_str(), threshold))
        }
        _ => None,
    })
}
