//! Losses in which a row's value depends on other rows.

use std::f64::consts::LN_2;

use lossmith_autodiff::{Expr, Real};

use super::{Entry, entry};
use crate::context::{Context, Rows};

pub(super) const ENTRIES: &[Entry] = &[
    entry("cox", cox, "proportional hazards from a time and `event`, with Breslow's rule for ties"),
    entry("cox_efron", cox_efron, "proportional hazards from a time and `event`, with Efron's rule for ties"),
    entry("cox_entry", cox_entry, "`cox` for rows that are at risk only after their time in `entry`"),
    entry(
        "cox_efron_entry",
        cox_efron_entry,
        "`cox_efron` for rows that are at risk only after their time in `entry`",
    ),
    entry("pairwise", pairwise, "ranking: log-loss on each pair of unequal labels in a group"),
    entry("lambdarank", lambdarank, "ranking: the pairwise loss, weighted by each pair's effect on NDCG"),
];

fn cox(c: &Context, f: Expr, y: Expr) -> Expr {
    breslow(c, f, Rows::all().at_least(y))
}

fn cox_efron(c: &Context, f: Expr, y: Expr) -> Expr {
    efron(c, f, y, Rows::all().at_least(y))
}

fn cox_entry(c: &Context, f: Expr, y: Expr) -> Expr {
    breslow(c, f, after_entry(c, y))
}

fn cox_efron_entry(c: &Context, f: Expr, y: Expr) -> Expr {
    efron(c, f, y, after_entry(c, y))
}

fn after_entry(c: &Context, y: Expr) -> Rows {
    let entry = c.column("entry");
    c.domain(entry.less(y));
    Rows::all().at_least(y).entry(entry)
}

/// A row's event and its hazard, which is the prediction, and the hazard of its whole risk set.
fn hazards(c: &Context, f: Expr, risk_set: Rows) -> [Expr; 3] {
    let event = c.column("event");
    c.domain(event.equal(0.0).or(event.equal(1.0)));
    let hazard = c.name("hazard", f.exp());
    c.predict(hazard);
    [event, hazard, c.name("at_risk", c.sum(hazard, risk_set))]
}

fn breslow(c: &Context, f: Expr, risk_set: Rows) -> Expr {
    let [event, _, at_risk] = hazards(c, f, risk_set);
    event.select(at_risk.ln() - f, 0.0)
}

/// Tied events leave the risk set one by one, each with their mean hazard. Every one of them takes the mean of
/// `log(at_risk - k*step)` over `k` from 0 to `ties - 1`, so that the order of the rows does not matter.
fn efron(c: &Context, f: Expr, y: Expr, risk_set: Rows) -> Expr {
    let [event, hazard, at_risk] = hazards(c, f, risk_set);
    // A censored row may tie with no event, and so gets numbers that keep every part finite.
    let ties = c.name("ties", event.select(c.count(event, Rows::by(y)), 1.0));
    let step = c.name("step", event.select(c.sum(event * hazard, Rows::by(y)), at_risk) / ties);
    let last = c.name("last", at_risk / step - (ties - 1.0));
    event.select(step.ln() + ((last + ties).lgamma() - last.lgamma()) / ties - f, 0.0)
}

fn pairwise(c: &Context, f: Expr, y: Expr) -> Expr {
    let misorder = y.greater(c.other(y)).select((c.other(f) - f).softplus(), 0.0);
    c.pairs(misorder, Rows::by(c.column("group")))
}

fn lambdarank(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater_equal(0.0));
    let group = Rows::by(c.column("group"));
    let discount_by = |score: Expr| LN_2 / c.rank(-score, group).ln_1p();
    let gain = c.name("gain", Expr::from(2.0).powf(y) - 1.0);
    let discount = c.name("discount", discount_by(f));
    let ideal = c.name("ideal", c.sum(gain * discount_by(y), group));
    let change = c.name("change", (gain - c.other(gain)) * (discount - c.other(discount)).abs() / ideal);
    c.pairs(y.greater(c.other(y)).select(change * (c.other(f) - f).softplus(), 0.0), group)
}
