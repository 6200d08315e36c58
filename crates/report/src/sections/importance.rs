//! Which features matter.

use lossmith_booster::{Importance, Model};
use maud::{Markup, html};

use super::{Explained, part_shown};
use crate::page;
use crate::summary::largest;
use crate::text::significant;

const MOST_FEATURES: usize = 15;

pub(crate) fn bars(model: &Model, explained: Option<&Explained>) -> Markup {
    let features = model.schema().features.len();
    html! {
        p {
            "Gain is how much a feature's splits lowered the training loss."
            @if explained.is_some() { " The mean size of its SHAP values is how far it moves a row's raw score." }
            (part_shown(MOST_FEATURES, features, "features"))
        }
        div.halves {
            (by_gain(model))
            @match explained {
                Some(explained) => (chart(model, "Mean size of SHAP value", &explained.sizes(), |size| significant(size, 3))),
                None => (chart(model, "Number of splits", &model.importance(Importance::Count), |splits| splits.to_string())),
            }
        }
    }
}

pub(crate) fn by_gain(model: &Model) -> Markup {
    let gains = model.importance(Importance::Gain);
    let total: f64 = gains.iter().sum();
    chart(model, "Share of gain", &gains, |gain| format!("{:.1}%", 100.0 * gain / total))
}

fn chart(model: &Model, title: &str, values: &[f64], text: impl Fn(f64) -> String) -> Markup {
    let top: Vec<usize> = largest(values, MOST_FEATURES).into_iter().filter(|&at| values[at] > 0.0).collect();
    html! {
        div {
            h3 { (title) }
            @if top.is_empty() { p { "The model has no splits." } }
            div.bars {
                @for &at in &top {
                    (page::name(&model.schema().features[at].name))
                    i style=(format!("width:{:.1}%", 100.0 * values[at] / values[top[0]])) {}
                    output { (text(values[at])) }
                }
            }
        }
    }
}
