//! An additive model's tables.

use lossmith_booster::{Banding, Dataset, EffectTable, Effects, Model};
use maud::{Markup, html};

use super::{part_shown, readable};
use crate::Plot;
use crate::page::{THIRD, figure, section};
use crate::text::{count, number, shortened};

const MOST_TABLES: usize = 30;
const MOST_ROWS: usize = 30;
const MOST_COLUMNS: usize = 16;

/// The section, or nothing if the model is not a sum of tables.
pub(crate) fn of_model(model: &Model, data: Option<&Dataset>) -> Markup {
    let effects = data.map_or_else(|| model.effects(), |data| model.effects_on(data, Banding::default()));
    html! { @if let Ok(effects) = effects { (section("Effects", tables(&effects))) } }
}

pub(crate) fn tables(effects: &Effects) -> Markup {
    let shown = &effects.tables[..effects.tables.len().min(MOST_TABLES)];
    let model = &effects.model;
    html! {
        @for (output, name) in model.output_names().iter().enumerate().take(MOST_TABLES) {
            p {
                @let base = number(shown_value(effects, output, effects.bases[output]));
                @if model.outputs() > 1 { strong { (name) ": " } }
                @match effects.multiplied(output) {
                    Some(_) => { "The base of " (base) " is multiplied by a row's relativity in each table" }
                    None => { "The raw score is the base of " (base) " plus a row's effect in each table" }
                }
                @if model.uses_offset() { ", and the offset is applied" } "."
                @if model.stored().bounds[output].is_finite() {
                    @let (low, high) = model.bounds(output);
                    " The raw score is then kept between " (number(low)) " and " (number(high)) "."
                }
            }
        }
        p { "Numbers are rounded here; " code { "effects" } " writes them in full." (part_shown(shown.len(), effects.tables.len(), "tables")) }
        div.thirds { @for table in shown.iter().filter(|table| table.features.len() == 1) { div { (single(effects, table)) } } }
        @for table in shown.iter().filter(|table| table.features.len() == 2) { div.scroll { (pair(effects, table)) } }
    }
}

/// The relativity if there is one, and else the effect.
fn shown_value(effects: &Effects, output: usize, effect: f64) -> f64 {
    effects.relativity(output, effect).unwrap_or(effect)
}

fn quantity(effects: &Effects, table: &EffectTable) -> &'static str {
    if effects.multiplied(table.output).is_some() { "relativity" } else { "effect" }
}

fn labels(effects: &Effects, table: &EffectTable, axis: usize) -> Vec<Markup> {
    let info = &effects.model.schema().features[table.features[axis]];
    let labels = table.bands[axis].iter().map(|band| band.label(info));
    labels.map(|label| html! { th title=(label) { (shortened(&label, 600)) } }).collect()
}

fn single(effects: &Effects, table: &EffectTable) -> Markup {
    let rows = table.effects.nrows();
    if rows > MOST_ROWS && table.bands[0][0].range.is_some() {
        return figure(&steps(effects, table).size(THIRD.0, THIRD.1));
    }
    html! {
        h3 { (shortened(&effects.name(table), 60)) }
        table {
            tr { td {} th { (quantity(effects, table)) } @if table.weights.is_some() { th { "weight" } } }
            @for (row, label) in labels(effects, table, 0).iter().enumerate().take(MOST_ROWS) {
                tr {
                    (label)
                    td { (number(shown_value(effects, table.output, table.effects[[row, 0]]))) }
                    @if let Some(weights) = &table.weights { td { (number(weights[[row, 0]])) } }
                }
            }
        }
        p { (part_shown(MOST_ROWS, rows, "rows")) }
    }
}

/// A number's table as a staircase, from its first cut to its last.
fn steps(effects: &Effects, table: &EffectTable) -> Plot {
    let info = &effects.model.schema().features[table.features[0]];
    let corners = table.bands[0].iter().zip(&table.effects).flat_map(|(band, &effect)| {
        let ends = band.range.into_iter().flat_map(<[f64; 2]>::from).filter(|end| end.is_finite());
        ends.map(move |end| (readable(info, end), shown_value(effects, table.output, effect)))
    });
    let rows = format!("{} rows", count(table.effects.nrows()));
    Plot::new(effects.name(table)).x_label(rows).y_label(quantity(effects, table)).line("", corners)
}

fn pair(effects: &Effects, table: &EffectTable) -> Markup {
    let (rows, columns) = table.effects.dim();
    html! {
        h3 { (shortened(&effects.name(table), 80)) }
        @if rows > MOST_ROWS || columns > MOST_COLUMNS {
            p { (count(rows)) " rows by " (count(columns)) " columns are too many to show. " code { "max_rows" } " merges them." }
        } @else {
            table {
                tr { td { (quantity(effects, table)) } @for label in labels(effects, table, 1) { (label) } }
                @for (label, row) in labels(effects, table, 0).iter().zip(table.effects.rows()) {
                    tr { (label) @for &effect in row { td { (number(shown_value(effects, table.output, effect))) } } }
                }
            }
        }
    }
}
