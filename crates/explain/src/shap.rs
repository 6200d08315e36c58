//! SHAP values of a whole model.

use lossmith_base::Result;
use lossmith_data::Features;
use lossmith_model::{Predictor, Term};
use ndarray::Array3;

use crate::mean::mean_value;
use crate::tree_shap::{Plan, Walker};
use crate::{Block, fill_blocks};

/// About how many times the work of predicting a tree it is to explain it.
const COST: usize = 50;

/// Exact SHAP values by row, output and feature. The base value, which includes the offset, follows the last
/// feature, so that the last axis adds up to the raw score.
///
/// Where a score is held at a bound, its features' values shrink in proportion.
pub fn shap_values(predictor: &Predictor, features: &Features) -> Result<Array3<f64>> {
    let (model, rows) = (predictor.model(), features.rows());
    let columns = model.schema().align(features)?;
    let starts = model.starting_scores(features)?;
    let (outputs, width) = (model.outputs(), columns.len() + 1);
    let terms = predictor.terms();
    let plans: Vec<Option<Plan>> = terms.iter().map(|term| term.as_tree().map(Plan::new)).collect();
    let of_output = |output: usize| terms.iter().zip(&plans).skip(output).step_by(outputs);
    let mean = |output| of_output(output).map(|(term, _)| mean_value(term, |_| None)).sum();
    let means: Vec<f64> = (0..outputs).map(mean).collect();

    let level = lossmith_base::simd::level();
    let explain = |(walker, credits): &mut (Walker, Vec<Vec<f64>>), block: &Block, out: &mut [f64]| {
        credits.resize(columns.len(), Vec::new());
        for output in 0..outputs {
            for (credit, column) in credits.iter_mut().zip(&block.columns) {
                credit.clear();
                credit.resize(column.len(), 0.0);
            }
            for (term, plan) in of_output(output) {
                match plan {
                    Some(plan) => walker.add(level, plan, block, credits),
                    None => add_effects(term, block, credits),
                }
            }
            for (at, values) in out.chunks_mut(width).skip(output).step_by(outputs).enumerate() {
                let (base, values) = values.split_last_mut().expect("a row has a base value");
                values
                    .iter_mut()
                    .zip(&*credits)
                    .for_each(|(value, credit)| *value = *credit.get(at).unwrap_or(&0.0));
                *base = starts[output * rows + block.rows.start + at] + means[output];
                keep_within(model.bounds(output), base, values);
            }
        }
    };
    let threads = predictor.threads(rows * (COST * terms.len() + width));
    let values = fill_blocks(terms, &columns, (rows, outputs * width), threads, explain)?;
    Ok(Array3::from_shape_vec((rows, outputs, width), values).expect("every row is filled"))
}

/// A linear term has no interactions, so each feature's effect is its SHAP value.
fn add_effects(term: &Term, block: &Block, credits: &mut [Vec<f64>]) {
    let Term::Linear(linear) = term else { return };
    for ((effect, column), credit) in linear.effects.iter().zip(&block.columns).zip(credits) {
        credit.iter_mut().zip(column).for_each(|(credit, &value)| *credit += effect.of(value));
    }
}

/// Makes the values explain the clamped score. The base is clamped too, and the features share the rest.
fn keep_within((low, high): (f64, f64), base: &mut f64, values: &mut [f64]) {
    let change: f64 = values.iter().sum();
    let score = *base + change;
    if (low..=high).contains(base) && (low..=high).contains(&score) {
        return;
    }
    *base = base.clamp(low, high);
    let factor = if change == 0.0 { 0.0 } else { (score.clamp(low, high) - *base) / change };
    values.iter_mut().for_each(|value| *value *= factor);
}
