//! A drawing of the first tree, or the coefficients of a first linear term.

use lossmith_booster::{Branch, Effect, FeatureKind, Linear, Model, Rule, Term, Tree};
use maud::{Markup, html};

use super::{part_shown, readable};
use crate::page::{name, section};
use crate::text::{count, number, shortened, significant};

/// Tests below this depth would not fit across the page.
const DEPTH: usize = 4;
const MOST_LEVELS: usize = 3;
const MOST_EFFECTS: usize = 30;

pub(crate) fn first_term(model: &Model) -> Markup {
    let output = if model.outputs() > 1 { format!(" of {}", model.output_names()[0]) } else { String::new() };
    match model.terms().first() {
        Some(Term::Tree(tree)) => {
            let largest = tree.nodes().iter().map(|node| node.value.abs()).fold(f64::MIN_POSITIVE, f64::max);
            let content = html! {
                p {
                    "Each test shows the share of the training weight that reaches it, and where a missing value goes. "
                    "A leaf's value is added to the raw score" (output) "."
                }
                div.tree.scroll { (Drawing { model, tree, largest }.node(0, 0)) }
            };
            section("The first tree", content)
        }
        Some(Term::Linear(linear)) => section("The first linear term", effects(model, linear, &output)),
        None => html! {},
    }
}

struct Drawing<'a> {
    model: &'a Model,
    tree: &'a Tree,
    /// The size of the largest leaf.
    largest: f64,
}

impl Drawing<'_> {
    fn node(&self, at: usize, depth: usize) -> Markup {
        let nodes = self.tree.nodes();
        let share =
            format!("{}%", significant(100.0 * nodes[at].cover / nodes[0].cover.max(f64::MIN_POSITIVE), 2));
        let Some(branch) = nodes[at].branch.as_ref().filter(|_| depth < DEPTH) else {
            let (leaves, sum, cover) = self.below(at);
            let mean = if leaves == 1 { nodes[at].value } else { sum / cover.max(f64::MIN_POSITIVE) };
            let tint = if mean < 0.0 { "37,99,201" } else { "232,62,72" };
            return html! {
                div.node.tip style=(format!("background:rgba({tint},{:.2})", 0.07 + 0.35 * mean.abs() / self.largest)) {
                    b { @if mean > 0.0 { "+" } (significant(mean, 3)) } " "
                    small { @if leaves > 1 { "mean of " (count(leaves)) " · " } (share) }
                }
            };
        };
        html! {
            div.fork {
                div.node.test { (self.test(branch)) small { (share) " · missing: " (if branch.missing_left { "yes" } else { "no" }) } }
                div.ways {
                    div.way data-answer="yes" { (self.node(branch.left, depth + 1)) }
                    div.way data-answer="no" { (self.node(branch.left + 1, depth + 1)) }
                }
            }
        }
    }

    /// The number of leaves below a node, their sum of value times cover, and their cover.
    fn below(&self, at: usize) -> (usize, f64, f64) {
        let node = &self.tree.nodes()[at];
        let Some(branch) = &node.branch else { return (1, node.value * node.cover, node.cover) };
        let (left, right) = (self.below(branch.left), self.below(branch.left + 1));
        (left.0 + right.0, left.1 + right.1, left.2 + right.2)
    }

    fn test(&self, branch: &Branch) -> Markup {
        let info = &self.model.schema().features[branch.feature];
        let condition = match &branch.rule {
            &Rule::AtMost(f64::INFINITY) => "has a value".to_owned(),
            &Rule::AtMost(threshold)
                if info.kind == FeatureKind::Boolean && (0.0..1.0).contains(&threshold) =>
            {
                "is false".to_owned()
            }
            // A threshold between a negative and a positive value is the last number that is 0 in single precision.
            &Rule::AtMost(threshold) if threshold as f32 == 0.0 => "≤\u{a0}0".to_owned(),
            &Rule::AtMost(threshold) => format!("≤\u{a0}{}", significant(readable(info, threshold), 6)),
            Rule::OneOf(levels) => {
                let names: Vec<String> = levels
                    .iter()
                    .take(MOST_LEVELS)
                    .map(|&level| shortened(&info.levels[level as usize], 20))
                    .collect();
                let more = if levels.len() > names.len() {
                    format!(" or {} more", levels.len() - names.len())
                } else {
                    String::new()
                };
                format!("is {}{more}", names.join(", "))
            }
        };
        html! { b { (name(&info.name)) } " " (condition) }
    }
}

fn effects(model: &Model, linear: &Linear, output: &str) -> Markup {
    let describe = |effect: &Effect| match effect {
        Effect::Line { slope, centre } => format!("{} × (value − {})", number(*slope), number(*centre)),
        Effect::Levels(effects) => {
            let [least, most] =
                [f64::min, f64::max].map(|pick| number(effects.iter().copied().reduce(pick).unwrap_or(0.0)));
            format!("from {least} to {most}, by level")
        }
    };
    html! {
        p {
            "It adds " (number(linear.intercept)) " and one effect for each feature to the raw score" (output) "."
            (part_shown(MOST_EFFECTS, linear.effects.len(), "features"))
        }
        div.scroll {
            table {
                @for (info, effect) in model.schema().features.iter().zip(&linear.effects).take(MOST_EFFECTS) {
                    tr { th { (shortened(&info.name, 32)) } td { (describe(effect)) } }
                }
            }
        }
    }
}
