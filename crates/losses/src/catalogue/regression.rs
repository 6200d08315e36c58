//! Losses on the distance between one score and one number.

use lossmith_autodiff::{Expr, Real};

use super::{Entry, entry, plain};
use crate::context::Context;

pub(super) const ENTRIES: &[Entry] = &[
    plain("squared", squared, "the mean; half the squared error"),
    plain("absolute", absolute, "the median; unmoved by outliers"),
    entry("quantile", quantile, "the quantile alpha, by the pinball loss"),
    entry("expectile", expectile, "the expectile alpha, a smooth relative of the quantile"),
    entry("huber", huber, "squared within delta of the label, absolute beyond"),
    entry("adaptive_huber", adaptive_huber, "Huber, with delta the quantile alpha of each round's errors"),
    entry("pseudo_huber", pseudo_huber, "a smooth Huber loss"),
    plain("log_cosh", log_cosh, "squared near the label, absolute far from it"),
    entry("fair", fair, "a smooth robust loss with scale c"),
    entry("cauchy", cauchy, "grows only as a logarithm, for heavy tails"),
    entry("tukey", tukey, "the biweight, which ignores errors beyond c"),
    entry(
        "asymmetric_squared",
        asymmetric_squared,
        "squared error, with one cost below the label and one above",
    ),
    entry("mape", mape, "absolute error as a share of the label"),
    entry("smape", smape, "absolute error as a share of the mean size of label and prediction"),
    entry("squared_log", squared_log, "squared error of log(1 + value)"),
    entry("poisson", poisson, "counts and rates; half the Poisson deviance"),
    entry("gamma", gamma, "positive amounts; half the gamma deviance"),
    entry(
        "tweedie",
        tweedie,
        "amounts that are often zero, or their rates weighted by exposure; half the deviance",
    ),
    entry("multi_squared", multi_squared, "the mean of each of several labels"),
    entry("multi_quantile", multi_quantile, "several quantiles at once, which never cross"),
];

/// A parameter above zero.
pub(super) fn positive(c: &Context, name: &str, default: f64) -> Expr {
    let parameter = c.parameter(name, default);
    c.domain(parameter.greater(0.0));
    parameter
}

/// The parameter `alpha`, between 0 and 1.
fn level(c: &Context, default: impl Into<crate::ParameterValue>) -> Expr {
    let alpha = c.parameter("alpha", default);
    c.domain(alpha.greater(0.0).and(alpha.less(1.0)));
    alpha
}

/// The mean under a log link, which is also the prediction.
pub(super) fn log_link(c: &Context, f: Expr) -> Expr {
    let mu = c.name("mu", f.exp());
    c.predict(mu);
    mu
}

fn pinball<T: Real>(r: T, alpha: T) -> T {
    (-alpha * r).max((1.0 - alpha) * r)
}

fn huber_of<T: Real>(r: T, delta: T) -> T {
    r.less_equal(delta).select(r.square() / 2.0, delta * (r - delta / 2.0))
}

fn squared<T: Real>(f: T, y: T) -> T {
    (f - y).square() / 2.0
}

fn absolute<T: Real>(f: T, y: T) -> T {
    (f - y).abs()
}

fn quantile(c: &Context, f: Expr, y: Expr) -> Expr {
    let alpha = level(c, 0.5);
    pinball(c.name("r", f - y), alpha)
}

fn expectile(c: &Context, f: Expr, y: Expr) -> Expr {
    let alpha = level(c, 0.5);
    let r = c.name("r", f - y);
    r.less(0.0).select(alpha, 1.0 - alpha) * r.square()
}

fn huber(c: &Context, f: Expr, y: Expr) -> Expr {
    let delta = positive(c, "delta", 1.0);
    huber_of(c.name("r", (f - y).abs()), delta)
}

fn adaptive_huber(c: &Context, f: Expr, y: Expr) -> Expr {
    let alpha = c.parameter("alpha", 0.9);
    c.domain(alpha.greater(0.0).and(alpha.less_equal(1.0)));
    let r = c.name("r", (f - y).abs());
    huber_of(r, c.name("delta", c.quantile(r, alpha)))
}

fn pseudo_huber(c: &Context, f: Expr, y: Expr) -> Expr {
    let delta = positive(c, "delta", 1.0);
    delta.square() * ((1.0 + ((f - y) / delta).square()).sqrt() - 1.0)
}

fn log_cosh<T: Real>(f: T, y: T) -> T {
    (f - y).cosh().ln()
}

fn fair(c: &Context, f: Expr, y: Expr) -> Expr {
    let scale = positive(c, "c", 1.0);
    let z = c.name("z", (f - y).abs() / scale);
    scale.square() * (z - z.ln_1p())
}

fn cauchy(c: &Context, f: Expr, y: Expr) -> Expr {
    let scale = positive(c, "c", 1.0);
    scale.square() / 2.0 * ((f - y) / scale).square().ln_1p()
}

fn tukey(c: &Context, f: Expr, y: Expr) -> Expr {
    let scale = positive(c, "c", 4.685);
    let z = c.name("z", ((f - y) / scale).square());
    // This is 1 - (1 - z)^3, multiplied out to keep the digits of small errors.
    scale.square() / 6.0 * z.less(1.0).select(z * (3.0 - z * (3.0 - z)), 1.0)
}

fn asymmetric_squared(c: &Context, f: Expr, y: Expr) -> Expr {
    let (under, over) = (positive(c, "under", 2.0), positive(c, "over", 1.0));
    f.less(y).select(under, over) * (f - y).square() / 2.0
}

fn mape(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.not_equal(0.0));
    (f - y).abs() / y.abs()
}

fn smape(c: &Context, f: Expr, y: Expr) -> Expr {
    let size = c.name("size", (f.abs() + y.abs()) / 2.0);
    size.equal(0.0).select(0.0, (f - y).abs() / size)
}

fn squared_log(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater(-1.0));
    (f.ln_1p() - y.ln_1p()).square() / 2.0
}

fn poisson(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater_equal(0.0));
    let mu = log_link(c, f);
    mu - y + y.xlogy(y / mu)
}

fn gamma(c: &Context, f: Expr, y: Expr) -> Expr {
    c.domain(y.greater(0.0));
    let mu = log_link(c, f);
    y / mu - (y / mu).ln() - 1.0
}

fn tweedie(c: &Context, f: Expr, y: Expr) -> Expr {
    let power = c.parameter("power", 1.5);
    c.domain(power.greater(1.0).and(power.less(2.0)));
    c.domain(y.greater_equal(0.0));
    let (mu, a, b) = (log_link(c, f), c.name("a", 1.0 - power), c.name("b", 2.0 - power));
    mu.powf(b) / b - y * mu.powf(a) / a + y.powf(b) / (a * b)
}

fn multi_squared(c: &Context, f: Expr, y: Expr) -> Expr {
    c.total((f - y).square()) / 2.0
}

fn multi_quantile(c: &Context, f: Expr, y: Expr) -> Expr {
    let alpha = level(c, [0.1, 0.5, 0.9]);
    c.domain(alpha.equal(c.sort(alpha)));
    // Sorting never raises the total pinball loss, so the outputs can be fitted apart.
    c.predict(c.sort(f));
    c.total(pinball(c.name("r", f - y), alpha))
}
