//! The built-in losses. Each is a few lines of values, and is used exactly as a user's own would be.

mod classification;
mod coupled;
mod distributions;
mod regression;

use lossmith_autodiff::Expr;
use lossmith_suggest::did_you_mean;

use crate::context::Context;
use crate::loss::Loss;

/// A loss as a function of the raw score and the label, and of a context if it needs more.
#[derive(Clone, Copy, Debug)]
enum Definition {
    Plain(fn(Expr, Expr) -> Expr),
    InContext(fn(&Context, Expr, Expr) -> Expr),
}

/// One loss of the catalogue.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The name that selects it.
    pub name: &'static str,
    /// What it is for, in one line.
    pub description: &'static str,
    definition: Definition,
    /// Another form, for a table with a single label.
    for_one_label: Option<Definition>,
}

const fn plain(name: &'static str, function: fn(Expr, Expr) -> Expr, description: &'static str) -> Entry {
    Entry { name, description, definition: Definition::Plain(function), for_one_label: None }
}

const fn entry(
    name: &'static str,
    function: fn(&Context, Expr, Expr) -> Expr,
    description: &'static str,
) -> Entry {
    Entry { name, description, definition: Definition::InContext(function), for_one_label: None }
}

impl Entry {
    /// The loss, with its default parameters.
    pub fn loss(&self) -> Loss {
        self.build(self.definition)
    }

    /// The loss as a formula that can be saved and edited.
    pub fn formula(&self) -> String {
        self.loss().formula().into()
    }

    /// The form for this many labels, if there are several.
    pub(crate) fn for_labels(&self, labels: usize) -> Option<Loss> {
        self.for_one_label.map(|single| self.build(if labels == 1 { single } else { self.definition }))
    }

    /// `loss` under this entry's name, if it is a form of the entry with any parameters.
    pub(crate) fn recognise(&self, loss: &Loss) -> Option<Loss> {
        loss.formula().strip_prefix("# ")?.strip_prefix(self.name)?;
        let forms = [self.definition].into_iter().chain(self.for_one_label);
        forms.map(|form| self.build(form).with_parameters_of(loss)).find(|form| form == loss)
    }

    fn build(&self, definition: Definition) -> Loss {
        let text = Context::record(|c, f, y| match definition {
            Definition::Plain(function) => function(f, y),
            Definition::InContext(function) => function(c, f, y),
        });
        let text = text.expect("catalogue losses can be recorded");
        let loss = Loss::from_formula(&format!("# {}: {}\n{text}", self.name, self.description));
        loss.expect("catalogue losses are valid formulas").named(self.name)
    }
}

/// Every entry.
pub fn entries() -> impl Iterator<Item = &'static Entry> {
    [regression::ENTRIES, classification::ENTRIES, distributions::ENTRIES, coupled::ENTRIES]
        .into_iter()
        .flatten()
}

/// The name of every entry.
pub fn names() -> impl Iterator<Item = &'static str> {
    entries().map(|entry| entry.name)
}

/// The entry of this name.
pub fn find(name: &str) -> Option<&'static Entry> {
    entries().find(|entry| entry.name == name)
}

/// What other libraries call these losses.
#[rustfmt::skip]
const OTHER_NAMES: &[(&str, &[&str])] = &[
    ("squared", &["l2", "mse", "rmse", "regression", "squared_error", "reg:squarederror"]),
    ("absolute", &["l1", "mae", "regression_l1", "absolute_error", "reg:absoluteerror"]),
    ("quantile", &["pinball", "reg:quantileerror"]),
    ("pseudo_huber", &["reg:pseudohubererror"]),
    ("squared_log", &["msle", "rmsle", "reg:squaredlogerror"]),
    ("logistic", &["logloss", "log_loss", "binary", "cross_entropy", "binary:logistic", "reg:logistic"]),
    ("softmax", &["multiclass", "mlogloss", "multi:softprob", "multi:softmax"]),
    ("normal", &["gaussian"]),
    ("lambdarank", &["lambdamart", "ndcg", "rank:ndcg"]),
];

/// The end of a message about a name that is not in the catalogue.
pub(crate) fn suggestion(word: &str) -> String {
    let word = word.to_lowercase();
    match OTHER_NAMES.iter().find(|(_, others)| others.contains(&word.as_str())) {
        Some((name, _)) => did_you_mean(name, names()),
        None => did_you_mean(word.rsplit(':').next().unwrap_or(&word), names()),
    }
}
