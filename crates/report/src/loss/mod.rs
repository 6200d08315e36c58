//! A loss as a formula, with plots of its value, gradient and Hessian.

mod curves;

use lossmith_booster::{Classes, Dataset, Error, Model, Result, Term, Tree, with_threads};
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Constants, Objective};
use maud::{Markup, html};

use crate::page::{self, THIRD};
use crate::summary::{quantile, sorted_finite};
use crate::text::number;
use crate::{Plot, grid_svg};

/// Derivatives that are longer than this, in bytes, are not worth reading.
const LONGEST_DERIVATIVES: usize = 20_000;
/// How far scores are plotted to each side where nothing says how large they are.
const USUAL_REACH: f64 = 4.0;

/// Draws a loss against the raw score, for a few labels.
///
/// ```
/// use lossmith_losses::{Loss, Shape};
/// use lossmith_report::LossView;
///
/// let svg = LossView::new(&Loss::new("huber")?, Shape::default())?.labels([10.0]).range(5.0, 15.0).svg()?;
/// assert!(svg.contains("Hessian"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LossView {
    loss: Loss,
    objective: Objective,
    /// Empty to have some chosen.
    labels: Vec<f64>,
    range: Option<(f64, f64)>,
    /// The value of each column of the loss.
    columns: Vec<f64>,
    trained: Option<Trained>,
}

/// What a model says of the scores and constants at which its loss matters.
#[derive(Clone, Debug)]
struct Trained {
    starts: Vec<f64>,
    reaches: Vec<f64>,
    constants: Constants,
    classes: Vec<String>,
}

impl LossView {
    /// A view of a loss before any training.
    pub fn new(loss: &Loss, shape: Shape) -> Result<Self> {
        let objective = Objective::new(loss, shape)?;
        let columns = vec![1.0; objective.program().columns.len()];
        Ok(Self { loss: loss.clone(), objective, labels: Vec::new(), range: None, columns, trained: None })
    }

    /// A view around a model's scores, with typical labels and columns of `data`.
    pub(crate) fn of_model(model: &Model, data: Option<&Dataset>) -> Result<Self> {
        let mut view = Self::new(model.loss(), model.program().shape)?;
        view.trained = Some(Trained {
            starts: model.base_scores().to_vec(),
            reaches: (0..model.outputs()).map(|output| reach(model, output)).collect(),
            constants: model.constants().clone(),
            classes: model.classes().map_or(Vec::new(), Classes::names),
        });
        // Coupled rows read their columns as groups and events, of which 1 is the telling value.
        for (value, name) in view.columns.iter_mut().zip(&model.program().columns) {
            if let Some(column) =
                data.and_then(|data| data.features().column(name)).filter(|_| !view.objective.is_coupled())
            {
                *value = quantile(&sorted_finite(column.numbers().iter().copied()), 0.5);
            }
        }
        if model.classes().is_none() {
            view.labels = match data.and_then(|data| data.labels().first()) {
                Some(labels) => {
                    let labels = sorted_finite(labels.numbers().iter().copied());
                    let typical = [0.1, 0.5, 0.9].map(|q| quantile(&labels, q));
                    let last = if typical[0] == typical[2] { quantile(&labels, 1.0) } else { typical[2] };
                    vec![typical[0], typical[1], last]
                }
                None if view.objective.is_coupled() => Vec::new(),
                None => {
                    let columns = vec![&[1.0][..]; model.link().columns().len()];
                    model.link().apply(model.base_scores(), &columns, model.constants())[..1].to_vec()
                }
            };
            view.labels.dedup();
        }
        Ok(view)
    }

    /// Draws one curve for each of these labels.
    pub fn labels(self, labels: impl IntoIterator<Item = f64>) -> Self {
        Self { labels: labels.into_iter().collect(), ..self }
    }

    /// Plots the scores from `low` to `high`.
    pub fn range(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// The value, the gradient and the Hessian for each output that is shown. There are none if the loss has no
    /// finite value at the labels and scores that were tried.
    pub fn plots(&self) -> Result<Vec<Plot>> {
        Ok(self.drawing()?.plots)
    }

    /// The plots as an SVG document.
    pub fn svg(&self) -> Result<String> {
        let plots: Vec<Plot> = self.plots()?.into_iter().map(|plot| plot.size(THIRD.0, THIRD.1)).collect();
        if plots.is_empty() {
            return Err(Error::Data(format!("{} Choose other labels or another range.", curves::NOTHING)));
        }
        Ok(grid_svg(&plots, 3))
    }

    /// The formula, its derivatives and the plots, as an HTML document.
    pub fn page(&self) -> Result<String> {
        let title = self.loss.name().map_or("A loss".to_owned(), |name| format!("The {name} loss"));
        Ok(page::document(&title, html! { h1 { (title) } section { (self.markup()?) } }))
    }

    /// The same as a piece of HTML, for a notebook.
    pub fn fragment(&self) -> Result<String> {
        Ok(page::fragment(self.markup()?))
    }

    fn drawing(&self) -> Result<curves::Drawing> {
        with_threads(1, || Ok(curves::draw(self)))
    }

    pub(crate) fn markup(&self) -> Result<Markup> {
        let derivatives = self.objective.derivative_formulas()?.join("\n");
        let drawing = self.drawing()?;
        let learned = self
            .trained
            .iter()
            .flat_map(|trained| self.objective.program().learned.iter().zip(&trained.constants.learned));
        let learned: Vec<String> =
            learned.map(|(constant, &value)| format!("{} = {}", constant.name, number(value))).collect();
        Ok(html! {
            pre {
                @for line in self.loss.formula().trim().lines() {
                    span.comment[line.trim_start().starts_with('#')] { (line) } "\n"
                }
            }
            @if !learned.is_empty() { p { "Learned: " code { (learned.join(", ")) } } }
            @if derivatives.len() <= LONGEST_DERIVATIVES {
                details { summary { "Gradient and Hessian as formulas" } pre { (derivatives) } }
            }
            (page::thirds(drawing.plots))
            @if !drawing.notes.is_empty() { p { (drawing.notes.join(" ")) } }
        })
    }
}

/// How far one score strays from its start, judged by the first trees. Later ones mostly cancel each other.
fn reach(model: &Model, output: usize) -> f64 {
    let deviation = |tree: &Tree| {
        let leaves = || tree.leaves().map(|at| &tree.nodes()[at]);
        (leaves().map(|leaf| leaf.cover * leaf.value.powi(2)).sum::<f64>() / tree.nodes()[0].cover).sqrt()
    };
    let trees = model.terms().iter().skip(output).step_by(model.outputs()).filter_map(Term::as_tree);
    let deviations: Vec<f64> = trees.map(deviation).filter(|deviation| deviation.is_finite()).collect();
    let reach = 2.0 * deviations.iter().take(30).sum::<f64>();
    if model.classes().is_some() || reach == 0.0 { USUAL_REACH } else { reach }
}
