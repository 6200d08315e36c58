//! The frame around the sections, and the pieces that they share. maud escapes all text that goes in.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::Plot;
use crate::text::shortened;

const STYLE: &str = include_str!("style.css");
/// The browser itself then holds the page to no scripts and no requests.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// The size of a plot that stands three to a row.
pub(crate) const THIRD: (u32, u32) = (340, 260);
/// The size of one that stands two to a row.
pub(crate) const HALF: (u32, u32) = (440, 290);

/// A whole document.
pub(crate) fn document(title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body.lossmith.page {
                main { (content) }
                footer { "Made by lossmith " (env!("CARGO_PKG_VERSION")) }
            }
        }
    };
    page.into_string()
}

/// A piece for another page, such as a notebook. Its styles reach nothing outside it.
pub(crate) fn fragment(content: Markup) -> String {
    html! { div.lossmith { style { (PreEscaped(STYLE)) } (content) } }.into_string()
}

pub(crate) fn section(title: &str, content: Markup) -> Markup {
    html! { section { h2 { (title) } (content) } }
}

/// A name that may break after its underscores. In full it is the tooltip.
pub(crate) fn name(name: &str) -> Markup {
    html! { span title=(name) { @for part in shortened(name, 40).split_inclusive('_') { (part) wbr; } } }
}

/// plotters has escaped the text in the plot.
pub(crate) fn figure(plot: &Plot) -> Markup {
    html! { figure { (PreEscaped(plot.to_svg())) } }
}

pub(crate) fn thirds(plots: impl IntoIterator<Item = Plot>) -> Markup {
    html! { div.thirds { @for plot in plots { (figure(&plot.size(THIRD.0, THIRD.1))) } } }
}

pub(crate) fn halves(plots: impl IntoIterator<Item = Plot>) -> Markup {
    html! { div.halves { @for plot in plots { (figure(&plot.size(HALF.0, HALF.1))) } } }
}
