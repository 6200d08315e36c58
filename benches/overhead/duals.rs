//! The catalogue's values on dual numbers, ours and num-dual's, with one pass for each output.
//!
//! Terms that do not depend on the scores are left out, since only derivatives are taken.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::ops::Neg;

use lossmith_autodiff::{Dual, Real};
use lossmith_reference::single::ORDINAL_CUTS;
use lossmith_reference::{RowLoop, STATISTIC, row_loop};
use num_dual::{Dual2_64, DualNum};
use num_traits::NumOps;

/// A number with a first and a second derivative.
pub trait Number: Copy + From<f64> + Neg<Output = Self> + NumOps + NumOps<f64> {
    fn variable(value: f64) -> Self;
    fn parts(self) -> [f64; 3];
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn sqrt(self) -> Self;
    fn normal_cdf(self) -> Self;

    fn value(self) -> f64 {
        self.parts()[0]
    }

    fn square(self) -> Self {
        self * self
    }

    fn abs(self) -> Self {
        self * self.value().signum()
    }

    fn softplus(self) -> Self {
        (self.exp() + 1.0).ln()
    }

    fn sigmoid(self) -> Self {
        Self::from(1.0) / ((-self).exp() + 1.0)
    }
}

pub type Ours = Dual<Dual>;
pub type NumDual = Dual2_64;

impl Number for Ours {
    fn variable(value: f64) -> Self {
        Dual::variable(Dual::variable(value))
    }
    fn parts(self) -> [f64; 3] {
        [self.value.value, self.tangent.value, self.tangent.tangent]
    }
    fn exp(self) -> Self {
        Real::exp(self)
    }
    fn ln(self) -> Self {
        Real::ln(self)
    }
    fn sqrt(self) -> Self {
        Real::sqrt(self)
    }
    fn normal_cdf(self) -> Self {
        Real::normal_cdf(self)
    }
}

impl Number for NumDual {
    fn variable(value: f64) -> Self {
        Self::from(value).derivative()
    }
    fn parts(self) -> [f64; 3] {
        [self.re, self.v1, self.v2]
    }
    fn exp(self) -> Self {
        DualNum::exp(&self)
    }
    fn ln(self) -> Self {
        DualNum::ln(&self)
    }
    fn sqrt(self) -> Self {
        DualNum::sqrt(&self)
    }

    /// num-dual has no error function, so this is the chain rule.
    fn normal_cdf(self) -> Self {
        let density = f64::exp(-0.5 * self.re * self.re) / f64::sqrt(TAU);
        let cdf = 0.5 * Real::erfc(-self.re * FRAC_1_SQRT_2);
        Self::new(cdf, density * self.v1, density * (self.v2 - self.re * self.v1 * self.v1))
    }
}

fn several<T: Number, const K: usize, const D: usize>(
    loss: impl Fn([T; K], [f64; D]) -> T + Send + Sync + 'static,
) -> RowLoop {
    row_loop(move |f: [f64; K], data| {
        std::array::from_fn(|by| {
            let scores = std::array::from_fn(|k| if k == by { T::variable(f[k]) } else { f[k].into() });
            let [_, gradient, hessian] = loss(scores, data).parts();
            (gradient, hessian)
        })
    })
}

fn single<T: Number>(loss: impl Fn(T, f64) -> T + Send + Sync + 'static) -> RowLoop {
    several(move |[f], [y]| loss(f, y))
}

fn pinball<T: Number>(r: T, alpha: f64) -> T {
    r * (f64::from(r.value() > 0.0) - alpha)
}

fn huber<T: Number>(r: T, delta: f64) -> T {
    if r.value().abs() <= delta { r.square() * 0.5 } else { r.abs() * delta }
}

fn normal<T: Number>(mu: T, log_sigma: T, y: f64) -> T {
    (mu - y).square() * (log_sigma * -2.0).exp() * 0.5 + log_sigma
}

/// The derivatives of the catalogue's loss of this name.
pub fn derivatives<T: Number>(name: &str) -> RowLoop {
    let margin = |f: T, y: f64| f * (2.0 * y - 1.0);
    match name {
        "squared" | "expectile" => single(|f: T, y| (f - y).square() * 0.5),
        "absolute" => single(|f: T, y| (f - y).abs()),
        "quantile" => single(|f: T, y| pinball(f - y, 0.5)),
        "huber" => single(|f: T, y| huber(f - y, 1.0)),
        "adaptive_huber" => single(|f: T, y| huber(f - y, STATISTIC)),
        "pseudo_huber" => single(|f: T, y| ((f - y).square() + 1.0).sqrt()),
        "log_cosh" => single(|f: T, y| ((f - y) * 2.0).softplus() - f),
        "fair" => single(|f: T, y| (f - y).abs() - ((f - y).abs() + 1.0).ln()),
        "cauchy" => single(|f: T, y| ((f - y).square() + 1.0).ln() * 0.5),
        "tukey" => single(|f: T, y| {
            let rest = ((f - y) / 4.685).square() - 1.0;
            if rest.value() < 0.0 { rest.square() * rest * (4.685 * 4.685 / 6.0) } else { 0.0.into() }
        }),
        "asymmetric_squared" => single(|f: T, y| (f - y).square() * if f.value() < y { 1.0 } else { 0.5 }),
        "mape" => single(|f: T, y| (f - y).abs() / y.abs()),
        "smape" => single(|f: T, y| (f - y).abs() * 2.0 / (f.abs() + y.abs())),
        "squared_log" => single(|f: T, y| ((f + 1.0) / (y + 1.0)).ln().square() * 0.5),
        "poisson" => single(|f: T, y| f.exp() - f * y),
        "gamma" => single(|f: T, y| (-f).exp() * y + f),
        "tweedie" => single(|f: T, y| ((f * 0.5).exp() + (f * -0.5).exp() * y) * 2.0),
        "logistic" => single(|f: T, y| f.softplus() - f * y),
        "focal" => single(move |f: T, y| {
            let p = margin(f, y).sigmoid();
            -(p - 1.0).square() * p.ln()
        }),
        "hinge" => single(move |f: T, y| pinball(margin(f, y) - 1.0, 1.0)),
        "exponential" => single(move |f: T, y| (-margin(f, y)).exp()),
        "negative_binomial" => single(|f: T, y| f.softplus() * (1.0 + y) - f * y),
        "ordinal" => single(|f: T, y| {
            let below =
                |cut: f64| if cut.is_finite() { (-f + cut).sigmoid() } else { f64::from(cut > 0.0).into() };
            -(below(ORDINAL_CUTS[y as usize + 1]) - below(ORDINAL_CUTS[y as usize])).ln()
        }),
        "softmax" => several(|f: [T; 5], [y]| {
            f[1..].iter().fold(f[0].exp(), |sum, score| sum + score.exp()).ln() - f[y as usize]
        }),
        "multi_squared" => several(|[f, g]: [T; 2], [y, z]| ((f - y).square() + (g - z).square()) * 0.5),
        "multi_quantile" => {
            several(|f: [T; 3], [y]| pinball(f[0] - y, 0.1) + pinball(f[1] - y, 0.5) + pinball(f[2] - y, 0.9))
        }
        "normal" => several(|[mu, log_sigma]: [T; 2], [y]| normal(mu, log_sigma, y)),
        "student_t" => several(|[mu, log_sigma]: [T; 2], [y]| {
            ((mu - y).square() * (log_sigma * -2.0).exp() * 0.25 + 1.0).ln() * 2.5 + log_sigma
        }),
        "zero_inflated_poisson" => several(|[log_rate, odds]: [T; 2], [y]| {
            let rate = log_rate.exp();
            rate + odds.softplus() - if y == 0.0 { (odds + rate).softplus() } else { log_rate * y }
        }),
        "zero_inflated_lognormal" => several(|[mu, log_sigma, odds]: [T; 3], [y]| {
            odds.softplus() + if y == 0.0 { -odds } else { normal(mu, log_sigma, f64::ln(y)) }
        }),
        "aft" => several(|[f]: [T; 1], [time, event]| {
            let z = f - f64::ln(time);
            if event == 0.0 { -z.normal_cdf().ln() } else { z.square() * 0.5 }
        }),
        _ => panic!("`{name}` has not been written for dual numbers"),
    }
}
