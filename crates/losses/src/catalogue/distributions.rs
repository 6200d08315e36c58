//! Negative log-likelihoods of distributions with more than a mean.

use std::f64::consts::PI;

use lossmith_autodiff::{Expr, Real};

use super::regression::{log_link, positive};
use super::{Definition, Entry, entry};
use crate::context::Context;

pub(super) const ENTRIES: &[Entry] = &[
    entry("normal", normal, "a mean and a standard deviation for each row"),
    entry("student_t", student_t, "a centre and a scale for each row, with heavy tails"),
    entry(
        "negative_binomial",
        negative_binomial,
        "counts that vary more than Poisson's, with a learned dispersion",
    ),
    entry("zero_inflated_poisson", zero_inflated_poisson, "counts with extra zeros"),
    entry("zero_inflated_lognormal", zero_inflated_lognormal, "amounts that are zero or log-normal"),
    Entry {
        for_one_label: Some(Definition::InContext(aft_with_event)),
        ..entry("aft", aft, "log-normal survival times: a lower and an upper bound, or a time and `event`")
    },
];

/// Minus the logarithm of the normal density, `z` deviations from the mean.
fn normal_density<T: Real>(z: T, sigma: T) -> T {
    z.square() / 2.0 + sigma.ln() + (2.0 * PI).ln() / 2.0
}

fn normal(c: &Context, f: Expr, y: Expr) -> Expr {
    let (mu, sigma) = centre_and_scale(c, f);
    normal_density((y - mu) / sigma, sigma)
}

/// The first output and the exponential of the second, which are also the prediction.
fn centre_and_scale(c: &Context, f: Expr) -> (Expr, Expr) {
    let [centre, log_scale] = c.split(f);
    let (mu, sigma) = (c.name("mu", centre), c.name("sigma", log_scale.exp()));
    c.predict(c.list([mu, sigma]));
    (mu, sigma)
}

fn student_t(c: &Context, f: Expr, y: Expr) -> Expr {
    let nu = positive(c, "nu", 4.0);
    let (mu, sigma) = centre_and_scale(c, f);
    let constant =
        c.name("constant", (nu / 2.0).lgamma() - ((nu + 1.0) / 2.0).lgamma() + (PI * nu).ln() / 2.0);
    (nu + 1.0) / 2.0 * (((y - mu) / sigma).square() / nu).ln_1p() + sigma.ln() + constant
}

fn negative_binomial(c: &Context, f: Expr, y: Expr) -> Expr {
    let start = positive(c, "dispersion", 1.0);
    c.domain(y.greater_equal(0.0));
    let theta = c.name("theta", c.learn("log_theta", start.ln()).exp());
    let mu = log_link(c, f);
    let ways = c.name("ways", (y + theta).lgamma() - theta.lgamma() - (y + 1.0).lgamma());
    theta * (mu / theta).ln_1p() + y * (theta / mu).ln_1p() - ways
}

fn zero_inflated_poisson(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater_equal(0.0));
    let [log_rate, odds] = c.split(f);
    let (rate, zero) = (c.name("rate", log_rate.exp()), c.name("zero", odds.sigmoid()));
    c.predict(c.list([c.name("mean", (1.0 - zero) * rate), rate, zero]));
    let count = c.name("count", rate - y * rate.ln() + (y + 1.0).lgamma() - (1.0 - zero).ln());
    y.equal(0.0).select(-(zero + (1.0 - zero) * (-rate).exp()).ln(), count)
}

fn zero_inflated_lognormal(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater_equal(0.0));
    let [centre, log_scale, odds] = c.split(f);
    let (mu, sigma, zero) =
        (c.name("mu", centre), c.name("sigma", log_scale.exp()), c.name("zero", odds.sigmoid()));
    let mean = c.name("mean", (1.0 - zero) * (mu + sigma.square() / 2.0).exp());
    c.predict(c.list([mean, mu, sigma, zero]));
    let amount = c.name("amount", normal_density((y.ln() - mu) / sigma, sigma) + y.ln());
    y.equal(0.0).select(-zero.ln(), amount - (1.0 - zero).ln())
}

/// The learned deviation of the logarithm of time. The prediction is the median time.
fn survival_spread(c: &Context, f: Expr) -> Expr {
    let start = positive(c, "scale", 1.0);
    c.predict(f.exp());
    c.name("sigma", c.learn("log_sigma", start.ln()).exp())
}

fn aft(c: &Context, f: Expr, y: Expr) -> Expr {
    let sigma = survival_spread(c, f);
    let [lower, upper] = c.split(y);
    c.domain(lower.greater_equal(0.0).and(lower.less_equal(upper)).and(upper.greater(0.0)));
    let (a, b) = (c.name("a", (lower.ln() - f) / sigma), c.name("b", (upper.ln() - f) / sigma));
    let exact = c.name("exact", normal_density(a, sigma) + lower.ln());
    lower.equal(upper).select(exact, -(b.normal_cdf() - a.normal_cdf()).ln())
}

fn aft_with_event(c: &Context, f: Expr, y: Expr) -> Expr {
    let (sigma, event) = (survival_spread(c, f), c.column("event"));
    c.domain(y.greater(0.0).and(event.equal(0.0).or(event.equal(1.0))));
    let z = c.name("z", (y.ln() - f) / sigma);
    event.select(normal_density(z, sigma) + y.ln(), -(1.0 - z.normal_cdf()).ln())
}
