//! The gradient and Hessian, with or without the value, in one hand-written SIMD loop: the limit for an interpreter.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use lossmith_autodiff::tape::math::{LANES, exp, log1p};
use lossmith_objective::Derivatives;

/// A kernel on scores and labels whose number is a multiple of [`LANES`].
pub type Kernel = fn(&[f64], &[f64], &mut Derivatives);

macro_rules! kernel {
    ($row:ident) => {
        |scores, labels, Derivatives { value, gradient, hessian }| {
            let inputs = scores.as_chunks::<LANES>().0.iter().zip(labels.as_chunks::<LANES>().0);
            let [value, gradient, hessian] = [value, gradient, hessian].map(|all| all.as_chunks_mut::<LANES>().0);
            let outputs = value.iter_mut().zip(gradient.iter_mut().zip(hessian));
            dispatch!(Level::new(), simd => {
                for ((f, y), (value, (gradient, hessian))) in inputs.zip(outputs) {
                    let [v, g, h] = $row::<_, VALUE>(f64x8::load_array(simd, *f), f64x8::load_array(simd, *y));
                    (*gradient, *hessian) = (*g, *h);
                    if VALUE {
                        *value = *v;
                    }
                }
            })
        }
    };
}

/// The kernel for this loss, if there is one. It writes the value only with `VALUE`.
pub fn kernel<const VALUE: bool>(name: &str) -> Option<Kernel> {
    match name {
        "logistic" => Some(kernel!(logistic)),
        "poisson" => Some(kernel!(poisson)),
        "pseudo_huber" => Some(kernel!(pseudo_huber)),
        _ => None,
    }
}

#[inline(always)]
fn logistic<S: Simd, const VALUE: bool>(f: f64x8<S>, y: f64x8<S>) -> [f64x8<S>; 3] {
    let decay = exp(-f.abs());
    let larger = (decay + 1.0).recip();
    let smaller = decay * larger;
    let value = if VALUE { f.max(0.0) + log1p(decay) - y * f } else { f };
    [value, f.simd_lt(0.0).select(smaller, larger) - y, smaller * larger]
}

/// The value leaves out the term of the label alone.
#[inline(always)]
fn poisson<S: Simd, const VALUE: bool>(f: f64x8<S>, y: f64x8<S>) -> [f64x8<S>; 3] {
    let mu = exp(f);
    [if VALUE { mu - y * f } else { f }, mu - y, mu]
}

#[inline(always)]
fn pseudo_huber<S: Simd, const VALUE: bool>(f: f64x8<S>, y: f64x8<S>) -> [f64x8<S>; 3] {
    let r = f - y;
    let root = r.mul_add(r, 1.0).sqrt();
    let inverse = root.recip();
    [if VALUE { root - 1.0 } else { f }, r * inverse, inverse * inverse * inverse]
}
