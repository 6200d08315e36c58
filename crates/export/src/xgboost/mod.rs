//! XGBoost's JSON model file.

mod categories;
mod tree;

use std::collections::BTreeMap;

use lossmith_booster::{FeatureInfo, FeatureKind, Model, Node, Term, Tree};
use serde::Serialize;
use serde_json::{Value, json};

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

    // Starting scores go into the first trees: as `base_score`, they would be rounded on the scale of predictions,
    // and replaced by a `base_margin`. Where neither applies, the start may be large, and would blur those leaves.
    let is_plain = neutral_score == "0" && outputs == 1 && !model.uses_offset();
    let base = Some(model.base_scores()[0] as f32).filter(|base| is_plain && base.is_normal());
    let start =
        |id: usize| model.base_scores().get(id).map_or(0.0, |start| start - f64::from(base.unwrap_or(0.0)));
    let convert = |(id, tree): (usize, &&Tree)| tree::convert(tree, id, features.len(), start(id));
    let converted = trees.iter().enumerate().map(convert).collect::<Result<Vec<_>, _>>()?;
    let forest = json!({
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": trees.len().to_string(), "size_leaf_vector": "0"},
        "iteration_indptr": (0..=trees.len()).step_by(outputs).collect::<Vec<_>>(),
        "tree_info": (0..trees.len()).map(|id| id % outputs).collect::<Vec<_>>(),
        "cats": categories::encoding(features),
    });

    let has_categories = features.iter().any(|info| info.kind == FeatureKind::Category);
    let forbidden = features.iter().find(|info| info.name.contains(['[', ']', '<']));
    let notes = notes(model, has_categories, forbidden);
    let named = model.schema().named && forbidden.is_none();
    let kind = |kind| if kind == FeatureKind::Category { "c" } else { "float" };
    let learner = json!({
        "attributes": metadata(model, options),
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

/// What a caller has to do. `forbidden` is a feature whose name XGBoost does not allow.
fn notes(model: &Model, has_categories: bool, forbidden: Option<&FeatureInfo>) -> Vec<String> {
    let mut notes = Vec::new();
    if model.uses_offset() {
        notes.push("the model was trained with an offset: pass it to XGBoost as `base_margin`".into());
    }
    if has_categories {
        notes.push(
            "XGBoost 3.1 and later match the categories of a data frame by name. Otherwise pass each level's \
             position, as listed in the attribute `lossmith_features`"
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
