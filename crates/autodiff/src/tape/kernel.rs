//! The interpreter's inner loops: each instruction over one block of rows.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8, mask64x8};

use super::instruction::{First, Instruction, Op, Second, Test};
use super::math::{self, LANES, or_scalar, splat};

/// The numbers of one vector.
pub(super) type Lanes = [f64; LANES];

/// A vector on a cache line of its own.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(super) struct Aligned(pub Lanes);

/// Where a value lies during one block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub start: *mut Lanes,
    /// The bytes from one vector to the next: 0 if the value is the same in all rows, and kept only once.
    pub step: usize,
    /// The numbers that lie from `start` on.
    #[cfg(debug_assertions)]
    len: usize,
}

impl Slot {
    pub fn rows(start: *mut Lanes, len: usize) -> Self {
        Self::new(start, size_of::<Lanes>(), len)
    }

    pub fn uniform(start: *mut Lanes) -> Self {
        Self::new(start, 0, LANES)
    }

    fn new(start: *mut Lanes, step: usize, _len: usize) -> Self {
        Self {
            start,
            step,
            #[cfg(debug_assertions)]
            len: _len,
        }
    }

    /// The same values, from this vector on.
    pub fn skip(mut self, vectors: usize) -> Self {
        let bytes = vectors * self.step;
        self.start = self.start.wrapping_byte_add(bytes);
        #[cfg(debug_assertions)]
        {
            self.len = self.len.saturating_sub(bytes / size_of::<f64>());
        }
        self
    }

    /// In a debug build, panics unless the slot has this many rows. A uniform one needs one vector for any number.
    #[inline(always)]
    pub fn debug_assert_holds(self, _rows: usize) {
        #[cfg(debug_assertions)]
        assert!(self.len >= if self.step == 0 { LANES } else { _rows }, "a slot is too short");
    }

    /// # Safety
    /// The slot must be valid for reading this vector.
    #[inline(always)]
    unsafe fn load<S: Simd>(self, simd: S, vector: usize) -> f64x8<S> {
        // SAFETY: the caller's promise.
        f64x8::load_array(simd, unsafe { self.start.byte_add(vector * self.step).read() })
    }
}

/// Runs the instructions on a block of `vectors` vectors. An instruction whose operands are all uniform
/// computes one vector, and marks its target as uniform. Returns false if it gave up at an [`Op::Bail`].
///
/// # Safety
/// `vectors` must be at least 1. Every target's slot must be valid for reading and writing that many
/// vectors, and every other slot for reading them at its step.
pub(super) unsafe fn execute(
    level: Level,
    instructions: &[Instruction],
    slots: &mut [Slot],
    vectors: usize,
) -> bool {
    // SAFETY: the caller's promise.
    dispatch!(level, simd => unsafe { execute_with(simd, instructions, slots, vectors) })
}

/// # Safety
/// As for [`execute`].
#[inline(always)]
unsafe fn execute_with<S: Simd>(
    simd: S,
    instructions: &[Instruction],
    slots: &mut [Slot],
    vectors: usize,
) -> bool {
    let (zero, one) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0));
    for &Instruction { op, operands: [a, b, c, d], target } in instructions {
        let operands = [slots[a as usize], slots[b as usize], slots[c as usize], slots[d as usize]];
        operands.iter().for_each(|operand| operand.debug_assert_holds(vectors * LANES));
        if let Op::Bail(outcome) = op {
            let mut raised = mask64x8::splat(simd, false);
            for vector in 0..vectors {
                // SAFETY: `vector < vectors`.
                let (a, b) = unsafe { (operands[0].load(simd, vector), operands[1].load(simd, vector)) };
                raised |= a.simd_eq(b) ^ mask64x8::splat(simd, !outcome);
            }
            if raised.any_true() {
                return false;
            }
            continue;
        }
        let target = &mut slots[target as usize];
        target.step = operands[0].step | operands[1].step | operands[2].step | operands[3].step;
        target.debug_assert_holds(vectors * LANES);
        let (target, count) = (target.start, if target.step == 0 { 1 } else { vectors });

        // A closure keeps the processor features of the dispatch only if it is always inlined.
        macro_rules! each {
            (|$($name:ident),+| $result:expr) => {{
                let [$($name,)+ ..] = operands;
                run_loop(
                    #[inline(always)]
                    || {
                        for vector in 0..count {
                            // SAFETY: `vector < vectors`.
                            let ($($name,)+) = unsafe { ($($name.load(simd, vector),)+) };
                            let result: f64x8<S> = $result;
                            // SAFETY: `vector < vectors`.
                            unsafe { target.add(vector).write(result.to_array()) };
                        }
                    },
                )
            }};
        }

        macro_rules! fused {
            ($second:expr, |$a:ident, $b:ident| $first:expr) => {
                match $second {
                    Second::Add => each!(|$a, $b, c| $first + c),
                    Second::Sub => each!(|$a, $b, c| $first - c),
                    Second::SubFrom => each!(|$a, $b, c| c - $first),
                    Second::Mul => each!(|$a, $b, c| $first * c),
                    Second::Scale => each!(|$a, $b, c| scale($first, c)),
                    Second::ScaleBy => each!(|$a, $b, c| scale(c, $first)),
                }
            };
        }

        match op {
            Op::Bail(_) => {}
            Op::Copy => each!(|a| a),
            Op::Neg => each!(|a| -a),
            Op::Abs => each!(|a| a.abs()),
            Op::Sign => each!(|a| a.abs().simd_gt(zero).select(one.copysign(a), a.abs())),
            Op::Floor => each!(|a| a.floor()),
            Op::Sqrt => each!(|a| a.sqrt()),
            Op::Add => each!(|a, b| a + b),
            Op::Sub => each!(|a, b| a - b),
            Op::Mul => each!(|a, b| a * b),
            Op::Div => each!(|a, b| a / b),
            Op::Scale => each!(|a, b| scale(a, b)),
            Op::Min => each!(|a, b| (a.simd_lt(b) | a.is_nan()).select(a, b)),
            Op::Max => each!(|a, b| max(a, b)),
            Op::And => each!(|a, b| (a.simd_eq(zero) | b.simd_eq(zero)).select(zero, one)),
            Op::Or => each!(|a, b| (a.simd_eq(zero) & b.simd_eq(zero)).select(zero, one)),
            Op::Choose(Test::Less) => each!(|a, b, c, d| a.simd_lt(b).select(c, d)),
            Op::Choose(Test::LessEqual) => each!(|a, b, c, d| a.simd_le(b).select(c, d)),
            Op::Choose(Test::Equal) => each!(|a, b, c, d| a.simd_eq(b).select(c, d)),
            Op::Fused(First::Add, second) => fused!(second, |a, b| a + b),
            Op::Fused(First::Sub, second) => fused!(second, |a, b| a - b),
            Op::Fused(First::Mul, second) => fused!(second, |a, b| a * b),
            Op::Fused(First::Scale, second) => fused!(second, |a, b| scale(a, b)),
            Op::DivByAdd => each!(|a, b, c| c / (a + b)),
            Op::MaxAdd => each!(|a, b, c| max(a, b) + c),
            Op::ExpMul => each!(|a, b| math::exp(a * b)),
            Op::Exp => each!(|a| math::exp(a)),
            Op::Decay => each!(|a| math::exp(-a.abs())),
            Op::Expm1 => each!(|a| math::expm1(a)),
            Op::Log => each!(|a| math::log(a)),
            Op::Log1p => each!(|a| math::log1p(a)),
            Op::Sigmoid => each!(|a, decay, larger| a.simd_lt(zero).select(decay * larger, larger)),

            Op::LogGamma(0) => each!(|a| math::log_gamma::<S, 0>(a)),
            Op::LogGamma(1) => each!(|a| math::log_gamma::<S, 1>(a)),
            Op::LogGamma(_) => each!(|a| math::log_gamma::<S, 2>(a)),
            Op::GammaDifference(0) => each!(|a, b| math::gamma_difference::<S, 0>(a, b)),
            Op::GammaDifference(1) => each!(|a, b| math::gamma_difference::<S, 1>(a, b)),
            Op::GammaDifference(_) => each!(|a, b| math::gamma_difference::<S, 2>(a, b)),
            Op::Pow => each!(|a, b, logarithm| math::pow(a, b, logarithm)),
            Op::Tanh => each!(|a, growth| math::tanh(a, growth)),
            Op::LogCosh => each!(|a, growth| math::log_cosh(a, growth)),
            Op::Sinh => each!(|a, growth| math::sinh(a, growth)),
            Op::Cosh => each!(|a, growth| math::cosh(a, growth)),
            Op::Erf => each!(|a, cdf| math::erf(a, cdf)),
            Op::NormalTail => each!(|a| math::normal_tail(a)),
            Op::NormalCdf => each!(|a, tail| math::normal_cdf(a, tail)),
            Op::LogNormalCdf => each!(|a, tail| math::log_normal_cdf(a, tail)),
            Op::NormalHazard => each!(|a, tail| math::normal_hazard(a, tail)),
            Op::NormalHazardExcess => each!(|a, tail, hazard| math::normal_hazard_excess(a, tail, hazard)),
            Op::ScalarUnary(op) => each!(|a| by_lane(a, a, &|a, _| op.apply(a))),
            Op::ScalarBinary(op) => each!(|a, b| by_lane(a, b, &|a, b| op.apply(a, b))),
        }
    }
    true
}

/// Runs the loop of one instruction. In WebAssembly each loop is a function of its own: with all of them in one,
/// generating the code takes minutes and gigabytes.
#[cfg_attr(target_family = "wasm", inline(never))]
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn run_loop(body: impl FnOnce()) {
    body();
}

/// Adding 0 gives every zero the same sign, so that machine code can often do without the comparison.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn scale<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
    a.simd_eq(0.0).select(splat(a, 0.0), a.mul_add(b, 0.0))
}

/// NaN if either is, on every platform.
#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn max<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
    (a.simd_gt(b) | a.is_nan()).select(a, b)
}

#[cfg_attr(not(target_family = "wasm"), inline(always))]
fn by_lane<S: Simd>(a: f64x8<S>, b: f64x8<S>, scalar: &dyn Fn(f64, f64) -> f64) -> f64x8<S> {
    or_scalar(mask64x8::splat(a.simd, false), splat(a, 0.0), [a, b], scalar)
}
