//! Losses in which a row's value depends on other rows.

use std::f64::consts::LN_2;

use lossmith_autodiff::{Expr, Real};

use super::{Entry, entry};
use crate::context::{Context, Rows};

pub(super) const ENTRIES: &[Entry] = &[
    entry("cox", cox, "proportional hazards from a time and `event`, with Breslow's rule for ties"),
    entry("pairwise", pairwise, "ranking: log-loss on each pair of unequal labels in a group"),
    entry("lambdarank", lambdarank, "ranking: the pairwise loss, weighted by each pair's effect on NDCG"),
];

fn cox(c: &Context, f: Expr, y: Expr) -> Expr {
    let event = c.column("event");
    c.domain(event.equal(0.0).or(event.equal(1.0)));
    let hazard = c.name("hazard", f.exp());
    c.predict(hazard);
    let at_risk = c.name("at_risk", c.sum(hazard, Rows::all().at_least(y)));
    event.select(at_risk.ln() - f, 0.0)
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
