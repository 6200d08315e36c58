//! The heading, the main figures and the parameters.

use lossmith_booster::{Model, Settings, Term};
use maud::{Markup, html};

use super::Fit;
use crate::text::{count, number};

pub(crate) fn title(model: &Model) -> String {
    match &model.roles().targets[..] {
        [] => "Boosted model".into(),
        targets => format!("Model of {}", targets.join(", ")),
    }
}

pub(crate) fn facts(model: &Model, fit: Option<&Fit>) -> Markup {
    let task = match (model.classes(), model.outputs()) {
        (Some(classes), _) => format!("A classifier of {} classes", classes.len()),
        (None, 1) => "A model with one output".into(),
        (None, outputs) => format!("A model with {outputs} outputs"),
    };
    let loss = model.loss_name().map_or("a custom loss".into(), |name| format!("the {name} loss"));
    let leaves: usize =
        model.terms().iter().filter_map(Term::as_tree).map(|tree| tree.leaves().count()).sum();
    let mut tiles = vec![
        ("Features".to_owned(), count(model.schema().features.len())),
        ("Rounds".into(), count(model.rounds())),
    ];
    tiles.extend((leaves > 0).then(|| ("Leaves".into(), count(leaves))));
    let history = model.history();
    let last = (model.rounds() - history.first_round).checked_sub(1);
    for curve in history.curves.iter().filter(|curve| curve.metric == "loss") {
        let value = last.and_then(|last| curve.values.get(last));
        tiles.extend(value.map(|&value| (format!("Loss, {}", curve.table), number(value))));
    }
    tiles.extend(fit.map(|fit| (format!("Loss, {} rows", count(fit.rows())), number(fit.loss))));
    html! {
        p { (task) ", trained on " (loss) @if model.uses_offset() { " with an offset" } "." }
        @for warning in model.warnings() { p { strong { "Warning: " } (warning) "." } }
        dl.tiles { @for (name, value) in tiles { div { dt { (name) } dd { (value) } } } }
    }
}

pub(crate) fn parameters(model: &Model) -> Markup {
    let all = serde_json::json!(model.history().params);
    let given =
        all.as_object().into_iter().flatten().filter(|(name, value)| !value.is_null() && *name != "n_jobs");
    html! {
        @if let Some(settings) = model.settings() { (chosen(settings)) }
        dl.settings {
            @for (name, value) in given {
                div { dt { (name) } dd { (value.as_str().map_or_else(|| value.to_string(), str::to_owned)) } }
            }
        }
    }
}

/// What an automatic fit tried and chose.
fn chosen(settings: &Settings) -> Markup {
    let headings =
        ["Variant", "Share", "Held-out score", "Rounds", "Learning rate", "Depth", "Features", "Thresholds"];
    html! {
        p {
            "The settings were chosen automatically, on " (settings.judged_on) ". There the chosen blend has a "
            (settings.metric) " of " (number(settings.held_out_score)) "."
            @if settings.refitted { " It was then trained again on all rows." }
        }
        table {
            tr { @for heading in headings { th { (heading) } } }
            @for variant in &settings.variants {
                tr {
                    td { (variant.name) }
                    td { (number(variant.weight)) }
                    td { (number(variant.held_out_score)) }
                    td { (count(variant.n_estimators)) }
                    td { (number(variant.learning_rate)) }
                    td { (variant.max_depth) }
                    td { (number(variant.colsample_bynode)) }
                    td { (number(variant.threshold_share)) }
                }
            }
        }
    }
}
