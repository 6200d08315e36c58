//! The report of a model.

use lossmith_booster::{Dataset, Effects, Features, Model, Result};
use maud::html;

use crate::LossView;
use crate::page::{self, section};
use crate::sections::{
    Explained, Fit, dependence, effects, experience, importance, intervals, learning, overview, tree,
};

/// One page that shows a model's loss, how it learned, what it relies on and how well it fits.
#[derive(Clone, Debug)]
#[must_use]
pub struct Report<'a> {
    model: &'a Model,
    features: Option<&'a Features<'a>>,
    data: Option<&'a Dataset<'a>>,
    title: Option<String>,
}

impl<'a> Report<'a> {
    /// A report from the model alone.
    pub fn new(model: &'a Model) -> Self {
        Self { model, features: None, data: None, title: None }
    }

    /// Adds a summary of SHAP values, on a sample of these rows.
    pub fn features(self, features: &'a Features<'a>) -> Self {
        Self { features: Some(features), data: None, ..self }
    }

    /// Adds SHAP values, residuals or calibration, lift, and actual against expected.
    pub fn data(self, data: &'a Dataset<'a>) -> Self {
        Self { features: Some(data.features()), data: Some(data), ..self }
    }

    /// Sets the heading.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// The report as a self-contained HTML document.
    pub fn page(&self) -> Result<String> {
        let model = self.model;
        let fit = self.data.map(|data| Fit::new(model, data)).transpose()?;
        let explained = self.features.map(|features| Explained::new(model, features)).transpose()?;
        let explained = explained.as_ref();
        let title = self.title.clone().unwrap_or_else(|| overview::title(model));
        let content = html! {
            h1 { (title) }
            (overview::facts(model, fit.as_ref()))
            (section("Loss", LossView::of_model(model, self.data)?.markup()?))
            (section("Learning curves", learning::curves(model)))
            (section("Importance", importance::bars(model, explained)))
            @if let Some(explained) = explained { (section("SHAP values", explained.summary(model))) }
            (section("Partial dependence", dependence::plots(model, explained)))
            (effects::of_model(model, self.data))
            @if let Some(fit) = &fit { (section(fit.heading(), fit.markup(model))) }
            @if let Some(data) = self.data { (intervals::coverage(model, data)?) }
            @if let Some((data, explained)) = self.data.zip(explained) { (experience::sections(model, data, explained)?) }
            (tree::first_term(model))
            (section("Training parameters", overview::parameters(model)))
        };
        Ok(page::document(&title, content))
    }

    /// A short piece of HTML for a notebook: the facts, the formula, the learning curve and the main features.
    #[must_use]
    pub fn fragment(&self) -> String {
        let model = self.model;
        page::fragment(html! {
            h2 { (self.title.clone().unwrap_or_else(|| overview::title(model))) }
            (overview::facts(model, None))
            pre { (model.loss().formula().trim()) }
            div.halves {
                @if let Some(plot) = learning::plots(model).first() { (page::figure(plot)) }
                (importance::by_gain(model))
            }
        })
    }
}

/// A model's tables as a piece of HTML for a notebook.
#[must_use]
pub fn effects_fragment(effects: &Effects) -> String {
    page::fragment(effects::tables(effects))
}
