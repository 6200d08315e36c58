//! Losses on classes.

use lossmith_autodiff::{Expr, Real};

use super::{Entry, entry};
use crate::context::Context;

pub(super) const ENTRIES: &[Entry] = &[
    entry("logistic", logistic, "log-loss for two classes, or for fractions"),
    entry("focal", focal, "log-loss that pays less heed to easy rows"),
    entry("hinge", hinge, "the margin loss of a support vector machine"),
    entry("exponential", exponential, "the loss of AdaBoost"),
    entry("softmax", softmax, "log-loss for any number of classes"),
    entry("ordinal", ordinal, "ordered classes, by one score and learned thresholds"),
    entry(
        "multi_logistic",
        multi_logistic,
        "log-loss for each of several labels, some of which may be missing",
    ),
];

/// Declares two classes, and returns the score with its sign turned for class 0.
fn margin(c: &Context, f: Expr, y: Expr) -> Expr {
    c.labels_are_classes();
    c.domain(y.equal(0.0).or(y.equal(1.0)));
    c.name("margin", (2.0 * y - 1.0) * f)
}

fn logistic(c: &Context, f: Expr, y: Expr) -> Expr {
    c.labels_are_classes_or_fractions();
    c.domain(y.greater_equal(0.0).and(y.less_equal(1.0)));
    c.predict(f.sigmoid());
    f.softplus() - y * f
}

fn focal(c: &Context, f: Expr, y: Expr) -> Expr {
    let gamma = c.parameter("gamma", 2.0);
    c.domain(gamma.greater_equal(0.0));
    let pt = c.name("pt", margin(c, f, y).sigmoid());
    c.predict(f.sigmoid());
    -(1.0 - pt).powf(gamma) * pt.ln()
}

fn hinge(c: &Context, f: Expr, y: Expr) -> Expr {
    (1.0 - margin(c, f, y)).max(0.0)
}

fn exponential(c: &Context, f: Expr, y: Expr) -> Expr {
    let margin = margin(c, f, y);
    c.predict((2.0 * f).sigmoid());
    (-margin).exp()
}

fn softmax(c: &Context, f: Expr, y: Expr) -> Expr {
    c.labels_are_classes();
    c.predict(c.softmax(f));
    c.logsumexp(f) - c.at(f, y)
}

fn ordinal(c: &Context, f: Expr, y: Expr) -> Expr {
    c.labels_are_classes();
    let cuts = c.name("cuts", c.ordered(c.learn("steps", 0.0 * c.range(c.classes() - 1.0))));
    let upper = c.name("upper", c.concat([cuts, f64::INFINITY.into()]));
    let lower = c.name("lower", c.concat([f64::NEG_INFINITY.into(), cuts]));
    c.predict((upper - f).sigmoid() - (lower - f).sigmoid());
    -((c.at(upper, y) - f).sigmoid() - (c.at(lower, y) - f).sigmoid()).ln()
}

fn multi_logistic(c: &Context, f: Expr, y: Expr) -> Expr {
    c.labels_are_classes_or_fractions();
    c.domain(y.not_equal(y).or(y.greater_equal(0.0).and(y.less_equal(1.0))));
    c.predict(f.sigmoid());
    c.total(y.equal(y).select(f.softplus() - y * f, 0.0))
}
