//! Instruction selection: from a tape's values to steps of one or two machine instructions each.

use std::cell::RefCell;
use std::collections::HashMap;
use std::f64::consts::LN_2;
use std::ops::{Add, Div, Mul, Sub};

use super::x86::{Isa, Opcode, Predicate};
use crate::tape::instruction::{Op, Test};
use crate::tape::math::lanewise::Lanewise;
use crate::tape::math::ordinary::{self, EXP_LIMIT, EXP_SATURATES, EXPM1_SATURATES};
use crate::tape::math::ordinary::{LOG1P_LIMIT, ROUNDER, TANH_SATURATES};

/// The table for [`Opcode::FIX_UP`] that gives the sign. From the right, its digits are for two kinds of NaN, zero,
/// one, the two infinities, and negative and positive numbers; 1 keeps the number, 8 is 0, 9 is -1 and `a` is 1.
const SIGNS: u64 = 0xa9a9_a811;

/// What a step does with its operands `a`, `b`, `c` and `d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A number, by its bits.
    Constant(u64),
    /// The uniform input in this slot.
    Uniform(usize),
    /// The array in this slot.
    Load(usize),
    /// Writes `a` to the array in this slot.
    Store(usize),
    Sqrt,
    Floor,
    /// Shifts by the length of the mantissa.
    Shift {
        left: bool,
    },
    Binary(Opcode),
    /// `b`, but 0 where `a` equals `c`.
    Guard,
    /// `a * b + c`, or `a * b - c`.
    Fused {
        subtracts: bool,
    },
    /// `c` where `a` compares so with `b`, else `d`.
    Choose(Predicate),
    /// Leaves the kernel if `a` compares so with `b` in any lane.
    Exit(Predicate),
}

/// An operation on the results of earlier steps.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub kind: Kind,
    pub operands: Vec<usize>,
}

/// The steps so far. None occurs twice.
#[derive(Default)]
pub struct Steps(RefCell<(Vec<Step>, HashMap<Step, usize>)>);

impl Steps {
    pub fn add<'a>(&'a self, kind: Kind, operands: &[Vector<'a>]) -> Vector<'a> {
        let (steps, known) = &mut *self.0.borrow_mut();
        let step = Step { kind, operands: operands.iter().map(|operand| operand.step).collect() };
        let step = *known.entry(step).or_insert_with_key(|step| {
            steps.push(step.clone());
            steps.len() - 1
        });
        Vector { steps: self, step }
    }

    pub fn finish(self) -> Vec<Step> {
        self.0.into_inner().0
    }
}

/// The result of a step.
#[derive(Clone, Copy)]
pub struct Vector<'a> {
    steps: &'a Steps,
    step: usize,
}

/// The steps of an instruction, with the interpreter's bits, unless it has no machine code. Where the
/// interpreter takes a slower path for unusual arguments, they leave the kernel.
pub fn select<'a>(isa: Isa, op: Op, operands: &[Vector<'a>]) -> Option<Vector<'a>> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|k| operands[k.min(operands.len() - 1)]);
    let (zero, one) = (a.constant(0.0), a.constant(1.0));
    Some(match op {
        Op::Bail(true) => a.exit(Predicate::Equal, b),
        Op::Bail(false) => a.exit(Predicate::NotEqual, b),
        Op::Neg => a.with(Opcode::XOR, a.constant(-0.0)),
        Op::Abs => a.abs(),
        Op::Sign if isa == Isa::Avx512 => a.with(Opcode::FIX_UP, a.constant(f64::from_bits(SIGNS))),
        Op::Sign => a.abs().choose(Predicate::Greater, zero, one.with_sign_of(a), a.abs()),
        Op::Floor => a.steps.add(Kind::Floor, &[a]),
        Op::Sqrt => a.steps.add(Kind::Sqrt, &[a]),
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Scale => a.steps.add(Kind::Guard, &[a, a.unguarded_scale(b), zero]),
        Op::Min => a.extreme(Opcode::MIN, b),
        Op::Max => a.extreme(Opcode::MAX, b),
        Op::And => a.choose(Predicate::Equal, zero, zero, b.choose(Predicate::Equal, zero, zero, one)),
        Op::Or => a.choose(Predicate::Equal, zero, b.choose(Predicate::Equal, zero, zero, one), one),
        Op::Choose(Test::Less) => a.choose(Predicate::Less, b, c, d),
        Op::Choose(Test::LessEqual) => a.choose(Predicate::LessEqual, b, c, d),
        Op::Choose(Test::Equal) => a.choose(Predicate::Equal, b, c, d),
        Op::Exp => a.exp(isa),
        Op::ExpMul => (a * b).exp(isa),
        Op::Decay => a.with(Opcode::OR, a.constant(-0.0)).exp(isa),
        Op::Sigmoid => a.choose(Predicate::Less, zero, b * c, c),
        Op::Expm1 => {
            a.exit(Predicate::NotLess, a.constant(EXP_LIMIT));
            ordinary::expm1(a.with(Opcode::MAX, a.constant(EXPM1_SATURATES)))
        }
        Op::Log => {
            a.exit(Predicate::NotGreaterEqual, a.constant(f64::MIN_POSITIVE));
            a.exit(Predicate::NotLessEqual, a.constant(f64::MAX));
            ordinary::log(a)
        }
        Op::Log1p => a.log1p(),
        // The logarithm has seen to it that `a` is positive.
        Op::Pow => {
            (b * c).exit_if_either_is_nan(b * c);
            (b * c).exp(isa)
        }
        Op::Tanh => ordinary::tanh(b).with_sign_of(a),
        Op::LogCosh => {
            let near = ordinary::cosh_minus_one(b).log1p();
            a.abs().choose(Predicate::Less, a.constant(TANH_SATURATES), near, a.abs() - LN_2)
        }
        _ => return None,
    })
}

impl Vector<'_> {
    /// The bits of [`Op::Scale`], or NaN where 0 meets a number that is not finite.
    pub fn unguarded_scale(self, other: Self) -> Self {
        self.fma(other, self.constant(0.0))
    }

    pub fn exit_if_either_is_nan(self, other: Self) {
        self.exit(Predicate::Unordered, other);
    }

    fn with(self, opcode: Opcode, other: Self) -> Self {
        self.steps.add(Kind::Binary(opcode), &[self, other])
    }

    fn choose(self, predicate: Predicate, other: Self, then: Self, otherwise: Self) -> Self {
        self.steps.add(Kind::Choose(predicate), &[self, other, then, otherwise])
    }

    fn exit(self, predicate: Predicate, other: Self) -> Self {
        self.steps.add(Kind::Exit(predicate), &[self, other])
    }

    fn abs(self) -> Self {
        self.with(Opcode::AND, self.constant(f64::from_bits(u64::MAX >> 1)))
    }

    /// For a number whose own sign is positive.
    fn with_sign_of(self, other: Self) -> Self {
        self.with(Opcode::OR, other.with(Opcode::AND, self.constant(-0.0)))
    }

    /// The processor's own minimum and maximum give their second operand for a NaN, and between two zeros.
    fn extreme(self, opcode: Opcode, other: Self) -> Self {
        let kind = self.steps.0.borrow().0[other.step].kind;
        match kind {
            Kind::Constant(bits) if f64::from_bits(bits).is_normal() => other.with(opcode, self),
            _ => self.choose(Predicate::Unordered, self, self, self.with(opcode, other)),
        }
    }

    fn exp(self, isa: Isa) -> Self {
        if isa == Isa::Avx2 {
            self.abs().exit(Predicate::NotLess, self.constant(EXP_LIMIT));
            return ordinary::exp(self);
        }
        let [low, high] = [-EXP_SATURATES, EXP_SATURATES].map(|limit| self.constant(limit));
        let (rounded, m) =
            ordinary::split_exponential(self.extreme(Opcode::MAX, low).extreme(Opcode::MIN, high));
        (m + 1.0).with(Opcode::SCALEF, rounded - ROUNDER)
    }

    fn log1p(self) -> Self {
        self.exit(Predicate::NotGreater, self.constant(-1.0));
        self.exit(Predicate::NotLess, self.constant(LOG1P_LIMIT));
        ordinary::log1p(self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $opcode:ident,)*) => {$(
        impl $name for Vector<'_> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                self.with(Opcode::$opcode, other)
            }
        }

        impl $name<f64> for Vector<'_> {
            type Output = Self;
            fn $method(self, other: f64) -> Self {
                self.with(Opcode::$opcode, self.constant(other))
            }
        }
    )*};
}

operators!(Add add ADD, Sub sub SUB, Mul mul MUL, Div div DIV,);

impl Lanewise for Vector<'_> {
    fn constant(self, value: f64) -> Self {
        self.steps.add(Kind::Constant(value.to_bits()), &[])
    }

    fn fma(self, factor: Self, term: Self) -> Self {
        self.steps.add(Kind::Fused { subtracts: false }, &[self, factor, term])
    }

    fn fms(self, factor: Self, term: Self) -> Self {
        self.steps.add(Kind::Fused { subtracts: true }, &[self, factor, term])
    }

    fn add_bits(self, bits: u64) -> Self {
        self.with(Opcode::ADD_BITS, self.steps.add(Kind::Constant(bits), &[]))
    }

    fn sub_bits(self, other: Self) -> Self {
        self.with(Opcode::SUB_BITS, other)
    }

    fn to_exponent(self) -> Self {
        self.steps.add(Kind::Shift { left: true }, &[self])
    }

    fn exponent(self) -> Self {
        self.steps.add(Kind::Shift { left: false }, &[self])
    }
}
