//! The catalogue's values on dual numbers, ours and num-dual's, with one pass for each output.
//!
//! Terms that do not depend on the scores are left out, since only derivatives are taken.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::ops::Neg;

use lossmith_autodiff::{Dual, Dual2, Real};
use lossmith_reference::single::ORDINAL_CUTS;
use lossmith_reference::{RowLoop, STATISTIC, references, row_loop};
use num_dual::{Dual2_64, Dual64, DualNum};
use num_traits::NumOps;

use crate::methods::Problem;
use crate::table::print_mean;

/// A number with a first and perhaps a second derivative.
trait Number: Copy + From<f64> + Neg<Output = Self> + NumOps + NumOps<f64> {
    fn variable(value: f64) -> Self;
    fn parts(self) -> [f64; 3];
    fn exp(self) -> Self;
    fn ln(self) -> Self;
    fn sqrt(self) -> Self;
    fn normal_cdf(self) -> Self;

    #[inline(always)]
    fn value(self) -> f64 {
        self.parts()[0]
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn abs(self) -> Self {
        self * self.value().signum()
    }

    #[inline(always)]
    fn softplus(self) -> Self {
        (self.exp() + 1.0).ln()
    }

    #[inline(always)]
    fn sigmoid(self) -> Self {
        Self::from(1.0) / ((-self).exp() + 1.0)
    }
}

type Nested = Dual<Dual>;

macro_rules! ours {
    ($type:ty, |$value:ident| $variable:expr, |$number:ident| $parts:expr) => {
        impl Number for $type {
            #[inline(always)]
            fn variable($value: f64) -> Self {
                $variable
            }
            #[inline(always)]
            fn parts(self) -> [f64; 3] {
                let $number = self;
                $parts
            }
            #[inline(always)]
            fn exp(self) -> Self {
                Real::exp(self)
            }
            #[inline(always)]
            fn ln(self) -> Self {
                Real::ln(self)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                Real::sqrt(self)
            }
            #[inline(always)]
            fn normal_cdf(self) -> Self {
                Real::normal_cdf(self)
            }
        }
    };
}

ours!(Dual, |x| Dual::variable(x), |x| [x.value, x.tangent, 0.0]);
ours!(Dual2, |x| Dual2::variable(x), |x| [x.value, x.first, x.second]);
ours!(Nested, |x| Dual::variable(Dual::variable(x)), |x| [x.value.value, x.value.tangent, x.tangent.tangent]);

/// num-dual has no error function, so `$chain` is the chain rule.
macro_rules! theirs {
    ($type:ty, |$number:ident| $parts:expr, |$cdf:ident, $density:ident| $chain:expr) => {
        impl Number for $type {
            #[inline(always)]
            fn variable(value: f64) -> Self {
                Self::from(value).derivative()
            }
            #[inline(always)]
            fn parts(self) -> [f64; 3] {
                let $number = self;
                $parts
            }
            #[inline(always)]
            fn exp(self) -> Self {
                DualNum::exp(&self)
            }
            #[inline(always)]
            fn ln(self) -> Self {
                DualNum::ln(&self)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                DualNum::sqrt(&self)
            }
            #[inline(always)]
            fn normal_cdf(self) -> Self {
                let $number = self;
                let $density = f64::exp(-0.5 * self.re * self.re) / f64::sqrt(TAU);
                let $cdf = 0.5 * Real::erfc(-self.re * FRAC_1_SQRT_2);
                $chain
            }
        }
    };
}

theirs!(Dual64, |x| [x.re, x.eps, 0.0], |cdf, density| Self::new(cdf, density * x.eps));
theirs!(Dual2_64, |x| [x.re, x.v1, x.v2], |cdf, density| {
    Self::new(cdf, density * x.v1, density * (x.v2 - x.re * x.v1 * x.v1))
});

/// Prints the time of each kind of number on each loss.
pub fn print(len: usize, wanted: impl Fn(&str) -> bool) {
    println!("\nNanoseconds a row, {len} rows, one thread\n");
    println!(
        "| loss | `Dual` | `Dual64` | ratio | `Dual2` | `Dual2_64` | ratio | `Dual<Dual>` |\n|---|{}",
        "---:|".repeat(7)
    );
    let mut ratios = [Vec::new(), Vec::new()];
    for reference in references().iter().filter(|reference| wanted(reference.name)) {
        let kinds = [
            derivatives::<Dual>,
            derivatives::<Dual64>,
            derivatives::<Dual2>,
            derivatives::<Dual2_64>,
            derivatives::<Nested>,
        ];
        let (problem, loops) = (Problem::new(reference, len), kinds.map(|kind| kind(reference.name)));
        let mut methods = loops.each_ref().map(|derive| problem.by_row(derive));
        methods.iter_mut().enumerate().for_each(|(kind, method)| problem.check("a dual", method, kind >= 2));
        print!("| {:26}|", format!("`{}`", reference.name));
        let times = problem.time(&mut methods);
        for (times, ratios) in times.chunks(2).zip(&mut ratios) {
            print!("{:7.2} |{:7.2} |{:5.2} |", times[0], times[1], times[0] / times[1]);
            ratios.push(times[0] / times[1]);
        }
        println!("{:7.2} |", times[4]);
    }
    println!();
    print_mean("ours / num-dual, first order", &ratios[0]);
    print_mean("ours / num-dual, second order", &ratios[1]);
}

fn several<T: Number, const K: usize, const D: usize>(
    loss: impl Fn([T; K], [f64; D]) -> T + Send + Sync + 'static,
) -> RowLoop {
    row_loop::<false, K, D>(
        #[inline(always)]
        move |f: [f64; K], data| {
            let mut found = [(0.0, 0.0); K];
            // Written out and inlined, or the time would depend on whether the compiler happens to unroll a loop.
            macro_rules! passes {
                ($($by:literal)*) => {$(
                    if let Some(found) = found.get_mut($by) {
                        let scores = std::array::from_fn(|k| if k == $by { T::variable(f[k]) } else { f[k].into() });
                        let [_, gradient, hessian] = loss(scores, data).parts();
                        *found = (gradient, hessian);
                    }
                )*};
            }
            passes!(0 1 2 3 4);
            found
        },
    )
}

fn single<T: Number>(loss: impl Fn(T, f64) -> T + Send + Sync + 'static) -> RowLoop {
    several(move |[f], [y]| loss(f, y))
}

#[inline(always)]
fn pinball<T: Number>(r: T, alpha: f64) -> T {
    r * (f64::from(r.value() > 0.0) - alpha)
}

#[inline(always)]
fn huber<T: Number>(r: T, delta: f64) -> T {
    if r.value().abs() <= delta { r.square() * 0.5 } else { r.abs() * delta }
}

#[inline(always)]
fn normal<T: Number>(mu: T, log_sigma: T, y: f64) -> T {
    (mu - y).square() * (log_sigma * -2.0).exp() * 0.5 + log_sigma
}

/// The derivatives of the catalogue's loss of this name.
fn derivatives<T: Number>(name: &str) -> RowLoop {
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
        "softmax" => several(
            #[inline(always)]
            |f: [T; 5], [y]| {
                (f[0].exp() + f[1].exp() + f[2].exp() + f[3].exp() + f[4].exp()).ln() - f[y as usize]
            },
        ),
        "multi_squared" => several(
            #[inline(always)]
            |[f, g]: [T; 2], [y, z]| ((f - y).square() + (g - z).square()) * 0.5,
        ),
        "multi_quantile" => several(
            #[inline(always)]
            |f: [T; 3], [y]| pinball(f[0] - y, 0.1) + pinball(f[1] - y, 0.5) + pinball(f[2] - y, 0.9),
        ),
        "normal" => several(
            #[inline(always)]
            |[mu, log_sigma]: [T; 2], [y]| normal(mu, log_sigma, y),
        ),
        "student_t" => several(
            #[inline(always)]
            |[mu, log_sigma]: [T; 2], [y]| {
                ((mu - y).square() * (log_sigma * -2.0).exp() * 0.25 + 1.0).ln() * 2.5 + log_sigma
            },
        ),
        "zero_inflated_poisson" => several(
            #[inline(always)]
            |[log_rate, odds]: [T; 2], [y]| {
                let rate = log_rate.exp();
                rate + odds.softplus() - if y == 0.0 { (odds + rate).softplus() } else { log_rate * y }
            },
        ),
        "zero_inflated_lognormal" => several(
            #[inline(always)]
            |[mu, log_sigma, odds]: [T; 3], [y]| {
                odds.softplus() + if y == 0.0 { -odds } else { normal(mu, log_sigma, f64::ln(y)) }
            },
        ),
        "aft" => several(|[f]: [T; 1], [time, event]| {
            let z = f - f64::ln(time);
            if event == 0.0 { -z.normal_cdf().ln() } else { z.square() * 0.5 }
        }),
        _ => panic!("`{name}` has not been written for dual numbers"),
    }
}
