//! The training parameters, declared once for Rust, Python and the command line.

mod other_names;
mod trees;

use std::collections::BTreeMap;
use std::fmt;

use lossmith_base::{Error, Result};
use lossmith_data::{FeatureRef, MAX_BINS, Splitting};
use lossmith_model::{MAX_DEPTH, MAX_LEAVES};
use lossmith_suggest::did_you_mean;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

const MAX_THREADS: i32 = 1024;
/// A symmetric tree holds the histograms of a whole level.
const MOST_SYMMETRIC_DEPTH: usize = 10;
/// What a fit that is not automatic takes for the settings that are left out.
const PLAIN_ROUNDS: usize = 100;
const PLAIN_RATE: f64 = 0.1;
const PLAIN_DEPTH: usize = 6;

/// How the size of each leaf's step is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    /// Safe for any loss: a safe curvature, and a search on the true loss.
    Auto,
    /// XGBoost's rule, with the exact Hessian.
    Newton,
    /// XGBoost's rule, with a Hessian of 1.
    Gradient,
}

/// What each round adds to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LearnerKind {
    /// A histogram tree.
    Tree,
    /// A regularised linear function.
    Linear,
}

/// How the trees of a loss with several outputs are grown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MultiStrategy {
    /// Each output has a tree of its own in every round.
    OneOutputPerTree,
    /// One tree a round has a value for every output in each leaf.
    MultiOutputTree,
}

/// Which rows the search for splits looks at. Leaf values always come from every row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SplitRows {
    /// Under the `auto` step, a weighted sample of a large table. Under the others, every row.
    Auto,
    /// Every row.
    All,
}

/// The direction in which each feature may move the score: 1 up, -1 down, 0 either way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = r#"expected a list such as [1, 0, -1], a map such as {"age": 1}, or a list of those with one for each output"#
)]
pub enum Monotone {
    /// One direction for each feature, in order.
    ByPosition(Vec<i8>),
    /// Directions for the named features.
    ByName(BTreeMap<String, i8>),
    /// A list or a map for each output. The other two forms bind every output.
    ByOutput(Vec<Monotone>),
}

impl Monotone {
    /// The list or map of each output, or the one of all.
    pub(crate) fn parts(&self) -> &[Self] {
        if let Self::ByOutput(parts) = self { parts } else { std::slice::from_ref(self) }
    }
}

/// The name and meaning of one parameter, for help texts and bindings.
#[derive(Clone, Copy, Debug)]
pub struct ParamInfo {
    /// The name in Rust and Python.
    pub name: &'static str,
    /// One sentence.
    pub help: &'static str,
}

macro_rules! parameters {
    ($(#[doc = $help:literal] $name:ident: $stored:ty = $default:expr, set from $given:ty;)*) => {
        /// Training parameters. Set those that you need, then call [`Params::build`].
        ///
        /// When they are deserialised, one that is left out has its default, and an unknown one is an error.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[non_exhaustive]
        pub struct Params {
            $(#[doc = $help] pub $name: $stored,)*
        }

        impl Default for Params {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Params {
            /// Every parameter.
            pub const ALL: &[ParamInfo] = &[$(ParamInfo { name: stringify!($name), help: $help.trim_ascii() },)*];

            $(
                #[doc = $help]
                #[must_use]
                pub fn $name(mut self, value: $given) -> Self {
                    self.$name = value.into();
                    self
                }
            )*

            /// Sets a parameter by name. `null` restores its default.
            pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
                let refuse = |cause: serde_json::Error| Error::parameter(name, plain_words(&cause));
                match name {
                    $(stringify!($name) if value.is_null() => self.$name = $default,)*
                    $(stringify!($name) => self.$name = serde_json::from_value(value).map_err(refuse)?,)*
                    _ => {
                        let nearest = match Self::in_place_of(name) {
                            Some(advice) => format!("; {advice}"),
                            None => did_you_mean(name, Self::ALL.iter().map(|info| info.name)),
                        };
                        return Err(Error::parameter(name, format!("there is no such parameter{nearest}")));
                    }
                }
                Ok(())
            }
        }
    };
}

parameters! {
    /// The number of boosting rounds; left out, the fit is automatic, and chooses its own settings on held-out rows.
    n_estimators: Option<usize> = None, set from usize;
    /// The share of each round's step that is taken; left out, it is automatic, or with `n_estimators` 0.1.
    learning_rate: Option<f64> = None, set from f64;
    /// The greatest depth of a tree, where 0 sets no limit; left out, it is automatic, or with `n_estimators` 6.
    max_depth: Option<usize> = None, set from usize;
    /// Grow leaf-wise, best split first, up to this many leaves; `max_depth` still holds.
    max_leaves: Option<usize> = None, set from usize;
    /// Whether the nodes of a level share one split; left out, it is automatic, or with `n_estimators` false.
    symmetric: Option<bool> = None, set from bool;
    /// For several outputs, `one_output_per_tree` or `multi_output_tree`; left out, the one that suits the loss and the table.
    multi_strategy: Option<MultiStrategy> = None, set from MultiStrategy;
    /// The most bins of a numeric feature, the missing bin included.
    max_bin: usize = 256, set from usize;
    /// The L2 penalty on leaf values; left out, it follows the loss's own scale.
    reg_lambda: Option<f64> = None, set from f64;
    /// The L1 penalty on leaf values.
    reg_alpha: f64 = 0.0, set from f64;
    /// The least gain for which a split is made.
    min_split_loss: f64 = 0.0, set from f64;
    /// The least sum of curvature in a leaf; left out, it follows the loss's own scale.
    min_child_weight: Option<f64> = None, set from f64;
    /// The fewest rows in a leaf.
    min_child_samples: usize = 1, set from usize;
    /// The largest leaf value before the learning rate; 0 sets no limit.
    max_delta_step: f64 = 0.0, set from f64;
    /// The share of rows that each round is fitted to; left out, all.
    subsample: Option<f64> = None, set from f64;
    /// The share of features that each tree may use; left out, all.
    colsample_bytree: Option<f64> = None, set from f64;
    /// The share of the tree's features that each level may use; left out, all.
    colsample_bylevel: Option<f64> = None, set from f64;
    /// The share of the level's features that each split may use; left out, it is automatic, or with `n_estimators` 1.
    colsample_bynode: Option<f64> = None, set from f64;
    /// The share of each feature's thresholds that each split may use; left out, it is automatic, or with `n_estimators` 1.
    threshold_share: Option<f64> = None, set from f64;
    /// Features that may only raise (1) or only lower (-1) the score, as a list or by name, or one of those for each output.
    monotone_constraints: Option<Monotone> = None, set from Monotone;
    /// Lists of features; a path from root to leaf uses features of one list only.
    interaction_constraints: Option<Vec<Vec<FeatureRef>>> = None, set from Vec<Vec<FeatureRef>>;
    /// Names or positions of numeric features that are categories.
    categorical_features: Option<Vec<FeatureRef>> = None, set from Vec<FeatureRef>;
    /// Columns that are features too, though the loss reads them or they are the weight, offset or group.
    also_features: Option<Vec<String>> = None, set from Vec<String>;
    /// Stop after this many rounds without a better validation score, and keep the best model.
    early_stopping_rounds: Option<usize> = None, set from usize;
    /// The share of rows to hold out, and to score after every round.
    validation_fraction: Option<f64> = None, set from f64;
    /// How rows are held out: `shuffled`, `stratified`, `grouped[=COLUMN]` or `time[=COLUMN]`; left out, by groups or classes.
    split: Option<Splitting> = None, set from Splitting;
    /// The seconds after which an automatic fit returns its best model so far.
    time_limit: Option<f64> = None, set from f64;
    /// The raw score to start from; left out, the constant that minimises the loss.
    base_score: Option<f64> = None, set from f64;
    /// What each round adds: `tree` or `linear`.
    learner: LearnerKind = LearnerKind::Tree, set from LearnerKind;
    /// How leaf values are chosen: `auto`, `newton` or `gradient`.
    step: Step = Step::Auto, set from Step;
    /// Which rows the search for splits looks at: `auto` or `all`.
    split_rows: SplitRows = SplitRows::Auto, set from SplitRows;
    /// The seed of all sampling.
    random_state: u64 = 0, set from u64;
    /// The number of threads; -1 is one for each core, -2 all but one, and 0 as -1 but at most `OMP_NUM_THREADS`.
    n_jobs: i32 = 0, set from i32;
}

impl<'de> Deserialize<'de> for Params {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_entries(Map::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

fn plain_words(cause: &serde_json::Error) -> String {
    let whole = "a whole number, 0 or more";
    let replacements = [("usize", whole), ("u64", whole), ("i32", "a whole number"), ("f64", "a number")];
    replacements
        .iter()
        .fold(cause.to_string().replace("unknown variant", "unknown value"), |text, (from, to)| {
            text.replace(&format!("expected {from}"), &format!("expected {to}"))
        })
}

impl Params {
    /// The parameters that list columns.
    pub const COLUMN_LISTS: [&str; 2] = ["categorical_features", "also_features"];

    fn from_entries(entries: Map<String, Value>) -> Result<Self> {
        let mut params = Self::default();
        entries.into_iter().try_for_each(|(name, value)| params.set(&name, value))?;
        Ok(params)
    }

    /// Reads a model file's parameters, among which a later release may have written more.
    pub(crate) fn deserialize_known<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut entries = Map::deserialize(deserializer)?;
        entries.retain(|name, _| Self::ALL.iter().any(|info| info.name == name));
        Self::from_entries(entries).map_err(serde::de::Error::custom)
    }

    /// Sets one of the [`COLUMN_LISTS`](Self::COLUMN_LISTS). Each text is a name, a position or a JSON list.
    pub fn set_columns(&mut self, name: &str, texts: &[impl AsRef<str>]) -> Result<()> {
        let items = |text: &str| match serde_json::from_str(text) {
            Ok(Value::Array(items)) => items,
            Ok(position @ Value::Number(_)) if name == "categorical_features" => vec![position],
            _ => vec![text.into()],
        };
        self.set(name, texts.iter().flat_map(|text| items(text.as_ref())).collect())
    }

    /// Sets a parameter from text: JSON, a bare word, or XGBoost's `(1,0,-1)`.
    pub fn set_text(&mut self, name: &str, text: &str) -> Result<()> {
        if Self::COLUMN_LISTS.contains(&name) {
            return self.set_columns(name, &[text]);
        }
        let json = match text.trim().strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            Some(items) => format!("[{}]", items.trim_end_matches([',', ' '])),
            None => text.to_owned(),
        };
        let value = serde_json::from_str(&json).unwrap_or_else(|_| {
            // JSON has no `.5`.
            text.parse()
                .ok()
                .and_then(serde_json::Number::from_f64)
                .map_or_else(|| text.into(), Value::Number)
        });
        self.set(name, value)
    }

    /// The rounds of a plain fit.
    pub(crate) fn rounds(&self) -> usize {
        self.n_estimators.unwrap_or(if self.runs_to_optimum() {
            crate::linear::MOST_ROUNDS
        } else {
            PLAIN_ROUNDS
        })
    }

    /// Its learning rate.
    pub(crate) fn rate(&self) -> f64 {
        self.learning_rate.unwrap_or(if self.runs_to_optimum() { 1.0 } else { PLAIN_RATE })
    }

    /// The same, with a plain fit's value for each setting that an automatic fit would choose.
    pub(crate) fn plain(&self) -> Self {
        let all = |share: Option<f64>| share.or(Some(1.0));
        Self {
            n_estimators: Some(self.rounds()).filter(|_| !self.runs_to_optimum()),
            learning_rate: Some(self.rate()),
            max_depth: self.max_depth.or(Some(PLAIN_DEPTH)),
            subsample: all(self.subsample),
            colsample_bytree: all(self.colsample_bytree),
            colsample_bylevel: all(self.colsample_bylevel),
            colsample_bynode: all(self.colsample_bynode),
            symmetric: self.symmetric.or(Some(false)),
            threshold_share: all(self.threshold_share),
            ..self.clone()
        }
    }

    /// Whether trees grow a level at a time, and so few that they can be symmetric.
    pub(crate) fn has_levels(&self) -> bool {
        self.max_leaves.unwrap_or(0) == 0 && (1..=MOST_SYMMETRIC_DEPTH).contains(&self.max_depth.unwrap_or(1))
    }

    pub(crate) fn check(&self) -> Result<()> {
        fn require<T: fmt::Display>(name: &str, value: T, holds: bool, rule: &str) -> Result<()> {
            if holds { Ok(()) } else { Err(Error::parameter(name, format!("must be {rule}, not {value}"))) }
        }
        let within = |name, value: usize, least: usize, most: usize| {
            require(name, value, (least..=most).contains(&value), &format!("from {least} to {most}"))
        };
        let rate = self.rate();
        require("learning_rate", rate, rate > 0.0 && rate.is_finite(), "above 0 and finite")?;
        within("max_depth", self.max_depth.unwrap_or(0), 0, MAX_DEPTH)?;
        within("max_leaves", self.max_leaves.unwrap_or(0), 0, MAX_LEAVES)?;
        within("max_bin", self.max_bin, 3, MAX_BINS)?;
        let patience = self.early_stopping_rounds.unwrap_or(1);
        require("early_stopping_rounds", patience, patience > 0, "at least 1")?;
        require("n_jobs", self.n_jobs, self.n_jobs <= MAX_THREADS, &format!("at most {MAX_THREADS}"))?;
        if self.symmetric == Some(true) && !self.has_levels() {
            let problem =
                format!("needs a `max_depth` from 1 to {MOST_SYMMETRIC_DEPTH}, and no `max_leaves`");
            return Err(Error::parameter("symmetric", problem));
        }
        let seconds = self.time_limit.unwrap_or(1.0);
        require("time_limit", seconds, seconds > 0.0 && seconds.is_finite(), "above 0 and finite")?;
        let share = self.validation_fraction.unwrap_or(0.5);
        require("validation_fraction", share, share > 0.0 && share < 1.0, "between 0 and 1")?;
        if let Some(Splitting::Given(_)) = self.split {
            return Err(Error::parameter("split", "given folds go to `CrossValidation::splitting`"));
        }
        let start = self.base_score.unwrap_or(0.0);
        require("base_score", start, start.is_finite(), "finite")?;
        for (name, value) in [
            ("reg_lambda", self.reg_lambda.unwrap_or(0.0)),
            ("reg_alpha", self.reg_alpha),
            ("min_split_loss", self.min_split_loss),
            ("min_child_weight", self.min_child_weight.unwrap_or(0.0)),
            ("max_delta_step", self.max_delta_step),
        ] {
            require(name, value, value >= 0.0 && value.is_finite(), "0 or more, and finite")?;
        }
        for (name, value) in [
            ("subsample", self.subsample),
            ("colsample_bytree", self.colsample_bytree),
            ("colsample_bylevel", self.colsample_bylevel),
            ("colsample_bynode", self.colsample_bynode),
            ("threshold_share", self.threshold_share),
        ] {
            let value = value.unwrap_or(1.0);
            require(name, value, value > 0.0 && value <= 1.0, "above 0 and at most 1")?;
        }
        let mut directions = Vec::new();
        for part in self.monotone_constraints.iter().flat_map(Monotone::parts) {
            match part {
                Monotone::ByPosition(list) => directions.extend(list.iter().copied()),
                Monotone::ByName(map) => directions.extend(map.values().copied()),
                Monotone::ByOutput(_) => {
                    return Err(Error::parameter(
                        "monotone_constraints",
                        "an output's entry must be one list or map",
                    ));
                }
            }
        }
        directions
            .iter()
            .try_for_each(|d| require("monotone_constraints", d, (-1..=1).contains(d), "-1, 0 or 1"))
    }
}
