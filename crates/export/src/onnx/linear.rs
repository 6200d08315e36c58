//! All linear terms, merged into one effect for each feature.

use lossmith_model::{Effect, Model, Term};

use super::builder::{Builder, Value};
use super::proto::{Tensor, element};

/// Tensors that add up to the linear terms of every output.
pub(super) fn emit(builder: &mut Builder, model: &Model, features: Value) -> Vec<Value> {
    let (infos, outputs) = (&model.schema().features, model.outputs());
    let mut intercepts = vec![0.0; outputs];
    let mut centres: Vec<Option<f64>> = vec![None; infos.len()];
    // By feature, then output. A term with another centre than the first adds a constant where there is a value.
    let (mut slopes, mut if_present) = (vec![0.0; infos.len() * outputs], vec![0.0; infos.len() * outputs]);
    // By level, then output. The last level stands for missing and unseen ones.
    let mut tables: Vec<Vec<f64>> =
        infos.iter().map(|info| vec![0.0; (info.levels.len() + 1) * outputs]).collect();
    for (at, term) in model.terms().iter().enumerate() {
        let (Term::Linear(linear), output) = (term, at % outputs) else { continue };
        intercepts[output] += linear.intercept;
        for (feature, effect) in linear.effects.iter().enumerate() {
            match effect {
                &Effect::Line { slope, centre } => {
                    slopes[feature * outputs + output] += slope;
                    if_present[feature * outputs + output] +=
                        effect.of(*centres[feature].get_or_insert(centre));
                }
                Effect::Levels(_) => (0..infos[feature].levels.len())
                    .for_each(|level| tables[feature][level * outputs + output] += effect.of(level as f64)),
            }
        }
    }
    if model.terms().iter().all(|term| term.as_tree().is_some()) {
        return Vec::new();
    }

    let (zero, infinity) = (builder.number(0.0), builder.number(f64::INFINITY));
    let size = builder.op("Abs", &[features]);
    let finite = builder.op("Less", &[size, infinity]);
    let centres =
        builder.constant(Tensor::doubles(centres.iter().map(|centre| centre.unwrap_or(0.0)).collect()));
    let centred = builder.op("Sub", &[features, centres]);
    let (centred, present) =
        (builder.op("Where", &[finite, centred, zero]), builder.cast(finite, element::DOUBLE));
    let mut parts = vec![builder.constant(Tensor::doubles(intercepts))];
    for (values, coefficients) in [(centred, slopes), (present, if_present)] {
        let coefficients = builder.constant(Tensor::matrix(coefficients, outputs));
        parts.push(builder.op("MatMul", &[values, coefficients]));
    }
    for (feature, table) in tables.into_iter().enumerate().filter(|(_, table)| table.len() > outputs) {
        let position = level_position(builder, features, feature, infos[feature].levels.len());
        let table = builder.constant(Tensor::matrix(table, outputs));
        parts.push(builder.op("Gather", &[table, position]));
    }
    parts
}

/// Each row's level as an index, or `levels` where it has none.
fn level_position(builder: &mut Builder, features: Value, feature: usize, levels: usize) -> Value {
    let feature = builder.constant(Tensor::integers(vec![feature as i64]).scalar());
    let (value, zero, none) =
        (builder.across("Gather", &[features, feature]), builder.number(0.0), builder.number(levels as f64));
    let limits = [builder.op("GreaterOrEqual", &[value, zero]), builder.op("Less", &[value, none])];
    let known = builder.op("And", &limits);
    let position = builder.op("Where", &[known, value, none]);
    builder.cast(position, element::INT64)
}
