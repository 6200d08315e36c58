//! Vector versions of the primitives, for use inside a SIMD dispatch.
//!
//! A lane's result never depends on the other lanes. Where a function branches on the whole vector, both
//! paths give an ordinary lane the same bits.
//!
//! A function gets the processor features of the dispatch only if it is always inlined. WebAssembly has no such
//! features to pass on, and there each vector operation expands to so much scalar code that a copy for every call
//! would take minutes to compile. So there the compiler decides.

mod elementary;
mod gamma;
pub(super) mod lanewise;
mod normal;
pub(super) mod ordinary;

pub(super) use elementary::{cosh, log_cosh, pow, sinh, tanh};
pub use elementary::{exp, expm1, log, log1p};
pub(super) use gamma::{gamma_difference, log_gamma};
pub(super) use normal::{erf, log_normal_cdf, normal_cdf, normal_hazard, normal_hazard_excess, normal_tail};

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

/// How many rows one vector holds.
pub const LANES: usize = 8;

/// `value` in every lane of a vector like `like`.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub(super) fn splat<S: Simd>(like: f64x8<S>, value: f64) -> f64x8<S> {
    f64x8::splat(like.simd, value)
}

/// The polynomial with these coefficients, lowest first. Even and odd powers form two chains that the
/// processor can overlap.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn polynomial<V: lanewise::Lanewise, const N: usize>(x: V, coefficients: &[f64; N]) -> V {
    let square = x * x;
    let mut chains = [x.constant(coefficients[N - 1]), x.constant(coefficients[N - 2])];
    let mut power = N - 2;
    while power > 0 {
        power -= 1;
        chains = [chains[1], chains[0].fma(square, x.constant(coefficients[power]))];
    }
    chains[0].fma(x, chains[1])
}

/// `result` in the `covered` lanes, and `scalar` of the two arguments in the others.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
pub(super) fn or_scalar<S: Simd>(
    covered: mask64x8<S>,
    result: f64x8<S>,
    [a, b]: [f64x8<S>; 2],
    scalar: &dyn Fn(f64, f64) -> f64,
) -> f64x8<S> {
    if covered.all_true() {
        return result;
    }
    f64x8::load_array(a.simd, replace_lanes(covered.to_bitmask(), *result, [*a, *b], scalar))
}

#[cold]
#[inline(never)]
fn replace_lanes(
    keep: u64,
    result: [f64; LANES],
    [a, b]: [[f64; LANES]; 2],
    scalar: &dyn Fn(f64, f64) -> f64,
) -> [f64; LANES] {
    std::array::from_fn(|lane| if keep >> lane & 1 == 1 { result[lane] } else { scalar(a[lane], b[lane]) })
}
