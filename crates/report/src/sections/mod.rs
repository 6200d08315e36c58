//! The sections of a model's report, one to a file.

pub(crate) mod dependence;
pub(crate) mod effects;
pub(crate) mod experience;
mod fit;
pub(crate) mod importance;
pub(crate) mod intervals;
pub(crate) mod learning;
pub(crate) mod overview;
mod shap;
pub(crate) mod tree;

pub(crate) use fit::Fit;
use lossmith_booster::{FeatureInfo, FeatureKind};
pub(crate) use shap::Explained;

/// The most outputs that get a plot or a line of their own.
const MOST_OUTPUTS: usize = 8;

/// A sentence that says how many of something are shown, if not all are.
fn part_shown(shown: usize, all: usize, what: &str) -> String {
    if shown < all { format!(" Shown are {shown} of {all} {what}.") } else { String::new() }
}

/// A feature's value as it is shown: a time becomes a year with a fraction.
fn readable(info: &FeatureInfo, value: f64) -> f64 {
    const SECONDS_PER_YEAR: f64 = 365.2425 * 86_400.0;
    if info.kind == FeatureKind::Time { 1970.0 + value / SECONDS_PER_YEAR } else { value }
}
