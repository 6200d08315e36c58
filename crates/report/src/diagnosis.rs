//! A diagnosis of a loss, with plots in the labels' own units.

use lossmith_booster::{Diagnosis, Sweep};
use maud::{Markup, html};

use crate::page::{self, THIRD};
use crate::text::number;
use crate::{Plot, grid_svg};

/// The outputs that are drawn.
const MOST_OUTPUTS: usize = 4;

/// Draws what [`lossmith_booster::diagnose`] found.
#[derive(Clone, Copy, Debug)]
pub struct DiagnosisView<'d>(pub &'d Diagnosis);

impl DiagnosisView<'_> {
    /// For each output the loss of typical rows and the mean loss, and then the labels.
    pub fn plots(self) -> Vec<Plot> {
        let mark = |plot: Plot, sweep: &Sweep| {
            plot.x_label(&sweep.name).vertical(format!("best constant: {}", number(sweep.best)), sweep.best)
        };
        let mut plots = Vec::new();
        for sweep in self.0.scores.iter().take(MOST_OUTPUTS).map(|score| &score.sweep) {
            let points = |losses: &[f64]| sweep.points.iter().copied().zip(losses.to_vec());
            let add_row = |plot: Plot, (label, losses): &(String, Vec<f64>)| plot.line(label, points(losses));
            if !sweep.rows.is_empty() {
                plots
                    .push(sweep.rows.iter().fold(Plot::new("Loss of one row").x_label(&sweep.name), add_row));
            }
            plots.push(mark(Plot::new("Mean loss of a constant").line("", points(&sweep.mean_loss)), sweep));
        }
        if let Some(sweep) =
            self.0.scores.first().map(|score| &score.sweep).filter(|_| !self.0.labels.is_empty())
        {
            let labels = Plot::new("Labels").histogram("", self.0.labels.iter().copied(), 40);
            plots.push(mark(labels, sweep).x_label("y"));
        }
        plots
    }

    /// The plots as an SVG document.
    pub fn svg(self) -> String {
        grid_svg(&self.plots().into_iter().map(|plot| plot.size(THIRD.0, THIRD.1)).collect::<Vec<_>>(), 3)
    }

    /// The findings and the plots, as an HTML document.
    pub fn page(self) -> String {
        const TITLE: &str = "A loss on its labels";
        page::document(TITLE, html! { h1 { (TITLE) } section { (self.markup()) } })
    }

    /// The same as a piece of HTML, for a notebook.
    pub fn fragment(self) -> String {
        page::fragment(self.markup())
    }

    fn markup(self) -> Markup {
        html! { pre { (self.0) } (page::thirds(self.plots())) }
    }
}
