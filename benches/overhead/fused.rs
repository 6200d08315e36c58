//! The gradient and Hessian in one hand-written SIMD loop, with the tape's own `exp` and `log`.

use std::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use lossmith_autodiff::tape::math::{LANES, exp, expm1, log, log1p};
use lossmith_objective::Derivatives;

/// A kernel on scores and labels whose number is a multiple of [`LANES`].
pub type Kernel = fn(&[f64], &[f64], &mut Derivatives);

/// The value if it is wanted, and the gradient and Hessian of each output.
type Row<S, const K: usize> = (Option<f64x8<S>>, [[f64x8<S>; 2]; K]);

macro_rules! kernel {
    ($outputs:literal, $row:expr) => {
        |scores, labels, Derivatives { value, gradient, hessian, .. }| {
            let labels = labels.as_chunks::<LANES>().0;
            let len = labels.len();
            let scores: [_; $outputs] = from_fn(|k| &scores.as_chunks::<LANES>().0[k * len..][..len]);
            let value = &mut value.as_chunks_mut::<LANES>().0[..len];
            let [gradient, hessian]: [[_; $outputs]; 2] = [gradient, hessian].map(|all| {
                let mut outputs = all.as_chunks_mut::<LANES>().0.chunks_mut(len);
                from_fn(|_| outputs.next().unwrap())
            });
            dispatch!(Level::new(), simd => {
                // Local copies, which the compiler knows that no store can change.
                let (scores, labels, value, gradient, hessian) = (scores, labels, value, gradient, hessian);
                for (at, &y) in labels.iter().enumerate() {
                    let mut f = [f64x8::splat(simd, 0.0); $outputs];
                    for k in 0..$outputs {
                        f[k] = f64x8::load_array(simd, scores[k][at]);
                    }
                    let (found, derivatives) = $row(f, f64x8::load_array(simd, y));
                    for k in 0..$outputs {
                        (gradient[k][at], hessian[k][at]) = (*derivatives[k][0], *derivatives[k][1]);
                    }
                    if let Some(found) = found {
                        value[at] = *found;
                    }
                }
            })
        }
    };
}

/// The kernel for this loss's gradient and Hessian, if there is one.
pub fn kernel(name: &str) -> Option<Kernel> {
    Some(match name {
        "pseudo_huber" => kernel!(1, pseudo_huber::<_, false>),
        "poisson" => kernel!(1, poisson::<_, false>),
        "logistic" => kernel!(1, logistic::<_, false>),
        "log_cosh" => kernel!(1, log_cosh),
        "squared_log" => kernel!(1, squared_log),
        "gamma" => kernel!(1, gamma),
        "tweedie" => kernel!(1, tweedie),
        "focal" => kernel!(1, focal),
        "exponential" => kernel!(1, exponential),
        "negative_binomial" => kernel!(1, negative_binomial),
        "normal" => kernel!(2, normal),
        "student_t" => kernel!(2, student_t),
        "softmax" => kernel!(5, softmax),
        _ => return None,
    })
}

/// The kernel that writes the value too, if there is one.
pub fn kernel_with_value(name: &str) -> Option<Kernel> {
    Some(match name {
        "pseudo_huber" => kernel!(1, pseudo_huber::<_, true>),
        "poisson" => kernel!(1, poisson::<_, true>),
        "logistic" => kernel!(1, logistic::<_, true>),
        _ => return None,
    })
}

#[inline(always)]
fn pseudo_huber<S: Simd, const VALUE: bool>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let r = f - y;
    let root = r.mul_add(r, 1.0).sqrt();
    let inverse = root.recip();
    (VALUE.then_some(root - 1.0), [[r * inverse, inverse * inverse * inverse]])
}

/// The value leaves out the term of the label alone.
#[inline(always)]
fn poisson<S: Simd, const VALUE: bool>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let mu = exp(f);
    (VALUE.then_some(mu - y * f), [[mu - y, mu]])
}

/// `exp(-|x|)`, `sigmoid(x)` and `sigmoid(-x)`.
#[inline(always)]
fn sigmoids<S: Simd>(x: f64x8<S>) -> [f64x8<S>; 3] {
    let decay = exp(-x.abs());
    let larger = (decay + 1.0).recip();
    let (smaller, negative) = (decay * larger, x.simd_lt(0.0));
    [decay, negative.select(smaller, larger), negative.select(larger, smaller)]
}

#[inline(always)]
fn logistic<S: Simd, const VALUE: bool>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let decay = exp(-f.abs());
    let larger = (decay + 1.0).recip();
    let smaller = decay * larger;
    let value = if VALUE { Some(f.max(0.0) + log1p(decay) - y * f) } else { None };
    (value, [[f.simd_lt(0.0).select(smaller, larger) - y, smaller * larger]])
}

#[inline(always)]
fn log_cosh<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let growth = expm1((f - y).abs().min(20.0) * 2.0);
    let slope = (growth / (growth + 2.0)).copysign(f - y);
    (None, [[slope, slope.mul_add(-slope, 1.0)]])
}

#[inline(always)]
fn squared_log<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let inverse = (f + 1.0).recip();
    let minus_r = log((y + 1.0) * inverse);
    (None, [[-minus_r * inverse, (minus_r + 1.0) * inverse * inverse]])
}

#[inline(always)]
fn gamma<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let ratio = y * exp(-f);
    (None, [[-ratio + 1.0, ratio]])
}

#[inline(always)]
fn tweedie<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let (up, down) = (exp(f * 0.5), y * exp(f * -0.5));
    (None, [[up - down, (up + down) * 0.5]])
}

#[inline(always)]
fn focal<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let side = y.mul_add(2.0, -1.0);
    let [decay, p, q] = sigmoids(side * f);
    let twice_log = ((side * f).min(0.0) - log1p(decay)) * 2.0;
    (
        None,
        [[
            side * q * q * p.mul_sub(twice_log, q),
            p * q * q * p.mul_add(-2.0, q).mul_add(twice_log, q * 5.0),
        ]],
    )
}

#[inline(always)]
fn exponential<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let against = y.mul_add(-2.0, 1.0);
    let loss = exp(against * f);
    (None, [[against * loss, loss]])
}

#[inline(always)]
fn negative_binomial<S: Simd>([f]: [f64x8<S>; 1], y: f64x8<S>) -> Row<S, 1> {
    let [_, p, q] = sigmoids(f);
    (None, [[p - y * q, (y + 1.0) * p * q]])
}

#[inline(always)]
fn normal<S: Simd>([mu, log_sigma]: [f64x8<S>; 2], y: f64x8<S>) -> Row<S, 2> {
    let (r, precision) = (mu - y, exp(log_sigma * -2.0));
    let z_squared = r * precision * r;
    (None, [[r * precision, precision], [-z_squared + 1.0, z_squared * 2.0]])
}

#[inline(always)]
fn student_t<S: Simd>([mu, log_sigma]: [f64x8<S>; 2], y: f64x8<S>) -> Row<S, 2> {
    let (r, spread) = (mu - y, exp(log_sigma * 2.0) * 4.0);
    let inverse = (spread + r * r).recip();
    let (pull, bend) = (inverse * 5.0 * r, inverse * 5.0 * inverse);
    (None, [[pull, (spread - r * r) * bend], [pull.mul_add(-r, 1.0), r * r * spread * bend * 2.0]])
}

#[inline(always)]
fn softmax<S: Simd>(f: [f64x8<S>; 5], y: f64x8<S>) -> Row<S, 5> {
    let largest = f[0].max(f[1]).max(f[2]).max(f[3]).max(f[4]);
    let terms = [
        exp(f[0] - largest),
        exp(f[1] - largest),
        exp(f[2] - largest),
        exp(f[3] - largest),
        exp(f[4] - largest),
    ];
    let inverse = (terms[0] + terms[1] + terms[2] + terms[3] + terms[4]).recip();
    let mut derivatives = [[y; 2]; 5];
    for k in 0..5 {
        let p = terms[k] * inverse;
        derivatives[k] = [y.simd_eq(k as f64).select(p - 1.0, p), p.mul_add(-p, p)];
    }
    (None, derivatives)
}
