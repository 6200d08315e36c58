//! A number with its first and second derivative in one direction.

use std::cmp::Ordering;

use num_traits::Zero;

use super::{Dual, rarely};
use crate::operators::{Arithmetic, Operands, arithmetic};
use crate::primitive::{Binary, Unary};
use crate::real::Real;

/// A value with its first and second derivative by one variable. It gives what a `Dual<Dual>` gives, faster.
///
/// ```
/// use lossmith_autodiff::{Dual2, Real};
///
/// let cube = Dual2::variable(2.0).powi(3);
/// assert_eq!((cube.value, cube.first, cube.second), (8.0, 12.0, 12.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual2 {
    /// The value.
    pub value: f64,
    /// Its first derivative.
    pub first: f64,
    /// Its second derivative.
    pub second: f64,
}

impl Dual2 {
    /// A value with these derivatives.
    #[inline(always)]
    pub fn new(value: f64, first: f64, second: f64) -> Self {
        Self { value, first, second }
    }

    /// The variable to differentiate by.
    #[inline(always)]
    pub fn variable(value: f64) -> Self {
        // Adding -0 changes no number, so the compiler drops such sums. It may not drop those with 0.
        Self::new(value, 1.0, -0.0)
    }

    #[inline(always)]
    fn nested(self) -> Dual<Dual> {
        Dual::new(Dual::new(self.value, self.first), Dual::new(self.first, self.second))
    }

    #[inline(always)]
    fn from_nested(number: Dual<Dual>) -> Self {
        Self::new(number.value.value, number.tangent.value, number.tangent.tangent)
    }

    /// The derivatives over the value, given its inverse. They are 0 for an infinite number, however fast it moves.
    #[inline(always)]
    fn relative(self, inverse: f64) -> (f64, f64) {
        (inverse.scale(self.first), inverse.scale(self.second))
    }
}

impl Real for Dual2 {
    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        Self::from_nested(self.nested().unary(op))
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        Self::from_nested(self.nested().binary(op, other.nested()))
    }

    #[inline(always)]
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        if self.value != 0.0 { then.into() } else { otherwise.into() }
    }

    #[inline(always)]
    fn as_constant(self) -> Option<f64> {
        (self.first == 0.0 && self.second == 0.0).then_some(self.value)
    }

    #[inline(always)]
    fn exp(self) -> Self {
        let value = self.value.exp();
        if value == 0.0 {
            rarely();
            return Self::zero();
        }
        Self::new(value, value * self.first, value * (self.second + self.first * self.first))
    }

    #[inline(always)]
    fn ln(self) -> Self {
        let inverse = self.value.recip();
        let first = self.first * inverse;
        Self::new(self.value.ln(), first, self.second * inverse - first * first)
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        let value = self.value.sqrt();
        let slope = 0.5 / value;
        let first = self.first.scale(slope);
        Self::new(value, first, (self.second - 2.0 * first * first).scale(slope))
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        1.0 / self
    }
}

impl Arithmetic for Dual2 {
    #[inline(always)]
    fn with(self, op: Binary, b: Self) -> Self {
        let a = self;
        match op {
            Binary::Add => Self::new(a.value + b.value, a.first + b.first, a.second + b.second),
            Binary::Sub => Self::new(a.value - b.value, a.first - b.first, a.second - b.second),
            Binary::Mul => {
                let second = a.second * b.value + a.value * b.second + 2.0 * (a.first * b.first);
                Self::new(a.value * b.value, a.first * b.value + a.value * b.first, second)
            }
            _ => {
                let inverse = b.value.recip();
                let (rate, bend) = b.relative(inverse);
                let moved = a.first - a.value * rate;
                let second = a.second - a.value * bend - 2.0 * rate * moved;
                Self::new(a.value / b.value, moved * inverse, second * inverse)
            }
        }
    }

    #[inline(always)]
    fn with_constant(self, op: Binary, constant: f64) -> Self {
        match op {
            Binary::Add | Binary::Sub => Self { value: op.apply(self.value, constant), ..self },
            _ => Self::new(
                op.apply(self.value, constant),
                op.apply(self.first, constant),
                op.apply(self.second, constant),
            ),
        }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::new(-self.value, -self.first, -self.second)
    }

    #[inline(always)]
    fn after_constant(self, op: Binary, constant: f64) -> Self {
        match op {
            Binary::Add | Binary::Mul => self.with_constant(op, constant),
            Binary::Sub => -self + constant,
            _ => {
                let (quotient, (rate, bend)) = (constant / self.value, self.relative(self.value.recip()));
                Self::new(quotient, -quotient * rate, quotient * (2.0 * rate * rate - bend))
            }
        }
    }
}

arithmetic!(own [] Dual2);

impl From<f64> for Dual2 {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self::new(value, 0.0, 0.0)
    }
}

impl Zero for Dual2 {
    #[inline(always)]
    fn zero() -> Self {
        0.0.into()
    }

    fn is_zero(&self) -> bool {
        self.value == 0.0
    }
}

impl Operands for Dual2 {
    type Constant = f64;
    type compare_with_less_and_choose_with_select = Self;
}

/// Comparisons look at the value alone.
impl PartialEq for Dual2 {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl PartialOrd for Dual2 {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.value.partial_cmp(&other.value)
    }
}
