//! The tape's instruction set.

use crate::primitive::{Binary, Unary};

/// A comparison that an instruction makes of its first two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Test {
    Less,
    LessEqual,
    Equal,
}

/// The first step of a fused instruction: `t` from `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum First {
    Add,
    Sub,
    Mul,
    Scale,
}

/// The second step of a fused instruction: the result from `t` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Second {
    Add,
    /// `t - c`.
    Sub,
    /// `c - t`.
    SubFrom,
    Mul,
    /// `Scale(t, c)`.
    Scale,
    /// `Scale(c, t)`.
    ScaleBy,
}

/// What an instruction does with its operands `a`, `b`, `c`, `d`.
///
/// Fused arithmetic rounds after each step, so it gives the bits of the steps taken one by one. What it
/// saves is the store and load between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// Gives up on the block if `a == b` has this outcome in some row. It writes nothing.
    Bail(bool),
    Copy,
    Neg,
    Abs,
    Sign,
    Floor,
    Sqrt,
    Add,
    Sub,
    Mul,
    Div,
    Scale,
    Min,
    Max,
    And,
    Or,
    /// `c` where the test holds, else `d`.
    Choose(Test),
    Fused(First, Second),
    /// `c / (a + b)`.
    DivByAdd,
    /// `max(a, b) + c`.
    MaxAdd,
    Exp,
    /// `exp(a * b)`.
    ExpMul,
    /// `exp(-|a|)`.
    Decay,
    Expm1,
    Log,
    Log1p,
    /// `sigmoid(a)`, with `b = Decay(a)` and `c = 1 / (1 + b)`.
    Sigmoid,

    /// The derivative of `lgamma` of this order, up to 2.
    LogGamma(u8),
    /// That derivative at `a + b` less that at `a`.
    GammaDifference(u8),
    // The functions of these names in `math`, which take shared intermediate results as further operands.
    Pow,
    Tanh,
    LogCosh,
    Sinh,
    Cosh,
    Erf,
    NormalTail,
    NormalCdf,
    LogNormalCdf,
    NormalHazard,
    NormalHazardExcess,
    /// A primitive with no vector version, taken lane by lane.
    ScalarUnary(Unary),
    /// Likewise, of two operands.
    ScalarBinary(Binary),
}

/// The most operands that an instruction has.
pub(super) const OPERANDS: usize = 4;

/// One step of a tape. Operands and target are slot numbers, and unused operands repeat the first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub op: Op,
    pub operands: [u32; OPERANDS],
    pub target: u32,
}
