//! XGBoost's JSON model file.

mod categories;
mod sparse;
mod tree;

use std::collections::BTreeMap;

use lossmith_model::{FeatureInfo, FeatureKind, Model, Node, Term, Tree};
use serde::Serialize;
use serde_json::{Value, json};

use self::categories::Coding;
use self::tree::{Leaves, Reading};
use crate::classes::Probabilities;
use crate::precision::too_fine_threshold;
use crate::transform::{Standard, Transform};
use crate::{ExportOptions, Exported, describe_bounds, metadata};

/// The first release that stores the names of categories. Earlier ones read the rest of the file.
const VERSION: [u32; 3] = [3, 1, 0];

/// The trees are typed, and not [`Value`]s, so that they stay small and print as `f32`.
#[derive(Serialize)]
struct With<T> {
    #[serde(flatten)]
    fields: Value,
    #[serde(flatten)]
    nested: BTreeMap<&'static str, T>,
}

fn with<T>(fields: Value, name: &'static str, nested: T) -> With<T> {
    With { fields, nested: [(name, nested)].into() }
}

pub(crate) fn export(model: &Model, options: ExportOptions) -> Result<Exported, String> {
    let trees: Option<Vec<&Tree>> = model.terms().iter().map(Term::as_tree).collect();
    let mut trees = trees.ok_or("the model has linear terms, which XGBoost's trees cannot hold. ONNX can")?;
    let (objective, neutral_score, classes) = objective(model, options.raw)?;
    check_thresholds(model)?;
    if !options.unbounded {
        check_bounds(model, &trees)?;
    }
    let (features, outputs) = (&model.schema().features, model.outputs());
    let stump = Tree::try_from(vec![Node { branch: None, value: 0.0, cover: 1.0 }])?;
    trees.resize(trees.len().max(outputs), &stump);

    let probabilities = Probabilities::of(model, options);
    let (order, sign) = sorted_scores(model, probabilities.as_ref())?;
    let codings: Vec<Coding> = features.iter().map(Coding::of).collect();
    let reading = Reading {
        codings: &codings,
        missing_is_zero: &sparse::missing_is_zero(model, &trees, options.sparse)?,
    };

    // Starting scores go into the first trees: as `base_score`, they would be rounded on the scale of predictions,
    // and replaced by a `base_margin`. Where neither applies, the start may be large, and would blur those leaves.
    let is_plain = neutral_score == "0" && outputs == 1 && !model.uses_offset();
    let base = Some(model.base_scores()[0] as f32).filter(|base| is_plain && base.is_normal());
    let convert = |id: usize| {
        let term = id - id % outputs + order[id % outputs];
        let start = model.base_scores().get(term).map_or(0.0, |start| start - f64::from(base.unwrap_or(0.0)));
        tree::convert(trees[term], id, &reading, Leaves { start, sign })
    };
    let converted = (0..trees.len()).map(convert).collect::<Result<Vec<_>, _>>()?;
    let forest = json!({
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": trees.len().to_string(), "size_leaf_vector": "0"},
        "iteration_indptr": (0..=trees.len()).step_by(outputs).collect::<Vec<_>>(),
        "tree_info": (0..trees.len()).map(|id| id % outputs).collect::<Vec<_>>(),
        "cats": categories::encoding(if options.codes { &[] } else { &codings }),
    });

    let has_categories = features.iter().any(|info| info.kind == FeatureKind::Category);
    let forbidden = features.iter().find(|info| info.name.contains(['[', ']', '<']));
    let mut notes = input_notes(&reading, options, forbidden);
    notes.extend(score_notes(model, probabilities.as_ref()));
    let coded = |(info, coding): (&FeatureInfo, &Coding)| FeatureInfo {
        levels: coding.levels.clone(),
        ..info.clone()
    };
    let coded: Vec<FeatureInfo> = features.iter().zip(&codings).map(coded).collect();
    let named = model.schema().named && forbidden.is_none();
    let kind = |kind| if kind == FeatureKind::Category { "c" } else { "float" };
    let learner = json!({
        "attributes": metadata(model, &coded, options),
        "feature_names": features.iter().filter(|_| named).map(|info| &info.name).collect::<Vec<_>>(),
        "feature_types": features.iter().filter(|_| named || has_categories).map(|info| kind(info.kind)).collect::<Vec<_>>(),
        "learner_model_param": {
            "base_score": base.map_or(neutral_score.into(), |base| format!("{base:E}")),
            "boost_from_average": "0",
            "num_class": classes.to_string(),
            "num_feature": features.len().to_string(),
            "num_target": (outputs / classes.max(1)).to_string(),
        },
        "objective": objective,
    });
    let booster = with(json!({"name": "gbtree"}), "model", with(forest, "trees", converted));
    let file = with(json!({"version": VERSION}), "learner", with(learner, "gradient_booster", booster));
    Ok(Exported { bytes: serde_json::to_vec(&file).expect("the file has only string keys"), notes })
}

/// Which of the model's scores each of XGBoost's is, and their sign, for the classes to come out sorted.
fn sorted_scores(model: &Model, probabilities: Option<&Probabilities>) -> Result<(Vec<usize>, f64), String> {
    match probabilities.filter(|probabilities| probabilities.is_reordered()) {
        None => Ok(((0..model.outputs()).collect(), 1.0)),
        Some(Probabilities { is_single: false, order, .. }) => Ok((order.clone(), 1.0)),
        Some(Probabilities { needs_scaling: false, .. }) => Ok((vec![0], -1.0)),
        Some(_) => {
            Err("the classes are not in sorted order, and XGBoost cannot take this `predict` from 1. Export \
                        to ONNX, or ask for `raw` scores and transform them yourself"
                .into())
        }
    }
}

/// What a caller has to do about the offset and the results.
fn score_notes(model: &Model, probabilities: Option<&Probabilities>) -> Vec<String> {
    let mut notes = Vec::new();
    if model.uses_offset() {
        let offset = match probabilities.filter(|probabilities| probabilities.is_reordered()) {
            None => "it",
            Some(Probabilities { is_single: true, .. }) => "its negative, since the classes are sorted here,",
            Some(_) => "its columns, in the sorted order of the classes,",
        };
        notes
            .push(format!("the model was trained with an offset: pass {offset} to XGBoost as `base_margin`"));
    }
    if let Some(Probabilities { needs_scaling: true, is_single, .. }) = probabilities {
        let remedy =
            if *is_single { "clip it to 0 to 1" } else { "clip it at 0, and divide each row by its sum" };
        notes.push(format!("XGBoost gives the loss's `predict`. For probabilities, {remedy}"));
    }
    notes
}

/// What a caller has to do about the features. `forbidden` is one whose name XGBoost does not allow.
fn input_notes(reading: &Reading, options: ExportOptions, forbidden: Option<&FeatureInfo>) -> Vec<String> {
    let mut notes = Vec::new();
    if reading.codings.iter().any(|coding| !coding.levels.is_empty()) {
        let by_position = "pass each level's position, as listed in the attribute `lossmith_features`";
        notes.push(match options.codes {
            true => format!("categories are not matched by name: {by_position}"),
            false => format!(
                "XGBoost 3.1 and later match the categories of a data frame by name. Otherwise {by_position}. \
                 For treelite, export with `codes`"
            ),
        });
    }
    if options.sparse.is_none() && reading.missing_is_zero.contains(&true) {
        notes.push(
            "the model was trained on a sparse matrix, so in XGBoost an entry that is left out counts as 0, and so \
             does NaN. For dense rows with NaN, set `sparse` to false"
                .into(),
        );
    }
    notes.extend(forbidden.map(|info| {
        format!(
            "XGBoost does not allow the name `{}`, so it takes the features by position. Their names are in the \
             attribute `lossmith_features`",
            info.name
        )
    }));
    notes
}

/// The objective that has the model's transform, the `base_score` that adds nothing under it, and `num_class`.
fn objective(model: &Model, raw: bool) -> Result<(Value, &'static str, usize), String> {
    let Transform::Standard(transform) = Transform::of(model, raw) else {
        return Err("the loss's `predict` is none of XGBoost's transforms, which are `f`, `exp(f)`, `sigmoid(f)` and \
                    `softmax(f)`. Export to ONNX, or ask for `raw` scores and transform them yourself"
            .into());
    };
    let regression = |name| json!({"name": name, "reg_loss_param": {"scale_pos_weight": "1"}});
    Ok(match transform {
        Standard::Identity => (regression("reg:squarederror"), "0", 0),
        Standard::Sigmoid if model.classes().is_some() => (regression("binary:logistic"), "0.5", 0),
        Standard::Sigmoid => (regression("reg:logistic"), "0.5", 0),
        Standard::Exp => {
            (json!({"name": "count:poisson", "poisson_regression_param": {"max_delta_step": "0.7"}}), "1", 0)
        }
        Standard::Softmax => {
            let parameters = json!({"num_class": model.outputs().to_string()});
            (json!({"name": "multi:softprob", "softmax_multiclass_param": parameters}), "0", model.outputs())
        }
    })
}

fn check_thresholds(model: &Model) -> Result<(), String> {
    let Some((feature, threshold)) = too_fine_threshold(model) else { return Ok(()) };
    Err(format!(
        "a tree splits `{feature}` at {threshold:?}, between values that are equal in XGBoost's single precision. \
         Export to ONNX, or centre or round that feature and train again"
    ))
}

/// Bounds may be left out only if no choice of leaves reaches them.
fn check_bounds(model: &Model, trees: &[&Tree]) -> Result<(), String> {
    for output in 0..model.outputs() {
        let Some(bounds) = describe_bounds(model, output) else { continue };
        let extreme = |pick: fn(f64, f64) -> f64| {
            let of_tree = |tree: &&Tree| tree.leaves().map(|at| tree.nodes()[at].value).reduce(pick);
            let total: f64 = trees.iter().skip(output).step_by(model.outputs()).filter_map(of_tree).sum();
            model.base_scores()[output] + total
        };
        let (low, high) = model.bounds(output);
        if model.uses_offset() || extreme(f64::min) < low || extreme(f64::max) > high {
            return Err(format!(
                "the model keeps {bounds}, where its loss is defined, and XGBoost has no such bounds. Export to \
                 ONNX, or ask for `unbounded` scores and clip them yourself"
            ));
        }
    }
    Ok(())
}
