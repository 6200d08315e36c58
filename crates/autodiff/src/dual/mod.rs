//! Dual numbers: forward mode without a graph.

mod float;
mod second;

use num_traits::Zero;

use crate::operators::{Arithmetic, Operands, arithmetic};
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::rules::{Slope, compare_moving, left_slope, right_slope, unary_slope};
pub use second::Dual2;

/// A value and its rate of change. Nest it, as in `Dual<Dual<f64>>`, for higher orders.
///
/// At a kink the tangent is the one-sided derivative in the direction of travel; [`derivative`] and
/// [`second_derivative`] take the mean of both sides. Duals also implement [`num_traits::Float`], so
/// existing generic code with ordinary `if` differentiates.
///
/// ```
/// use lossmith_autodiff::{Dual, Real};
///
/// let cube = Dual::variable(2.0).powi(3);
/// assert_eq!((cube.value, cube.tangent), (8.0, 12.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Dual<T = f64> {
    /// The value.
    pub value: T,
    /// Its rate of change.
    pub tangent: T,
}

impl<T: Real> Dual<T> {
    /// A value that changes at the given rate.
    #[inline(always)]
    pub fn new(value: T, tangent: T) -> Self {
        Self { value, tangent }
    }

    /// The variable to differentiate by.
    #[inline(always)]
    pub fn variable(value: T) -> Self {
        Self::new(value, T::one())
    }

    /// A value that does not change.
    #[inline(always)]
    pub fn constant(value: T) -> Self {
        Self::new(value, T::zero())
    }

    /// The chain rule, given the function's value.
    #[inline(always)]
    fn chain(self, op: Unary, value: T) -> Self {
        Self::new(value, unary_slope(op, self.value, value).times(self.tangent))
    }

    #[inline(always)]
    fn is_still(self) -> bool {
        self.tangent.as_constant() == Some(0.0)
    }
}

impl<T: Real> Real for Dual<T> {
    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        match op {
            Unary::Sign => {
                let moving = self.value.equal(0.0).and(self.tangent.not_equal(0.0));
                Self::constant(moving.select(self.tangent, self.value).sign())
            }
            Unary::Abs => {
                let tangent =
                    compare_moving(Binary::Less, (self.value, self.tangent), (T::zero(), T::zero()))
                        .select(-self.tangent, self.tangent);
                Self::new(self.value.abs(), tangent)
            }
            Unary::Neg => -self,
            _ if self.is_still() => Self::constant(self.value.unary(op)),
            _ => self.chain(op, self.value.unary(op)),
        }
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        let compare = |op| compare_moving(op, (a, self.tangent), (b, other.tangent));
        let value = a.binary(op, b);
        match op {
            Binary::Add | Binary::Sub | Binary::Mul | Binary::Div => self.with(op, other),
            Binary::Less | Binary::LessEqual => Self::constant(compare(op)),
            Binary::Min => Self::new(value, compare(Binary::Less).select(self.tangent, other.tangent)),
            Binary::Max => Self::new(value, compare(Binary::Less).select(other.tangent, self.tangent)),
            _ => {
                let left = if self.is_still() { Slope::Flat } else { left_slope(op, a, b, value) };
                let right = if other.is_still() { Slope::Flat } else { right_slope(op, a, b, value) };
                Self::new(value, left.times(self.tangent) + right.times(other.tangent))
            }
        }
    }

    #[inline(always)]
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        let (a, b) = (then.into(), otherwise.into());
        Self::new(self.value.select(a.value, b.value), self.value.select(a.tangent, b.tangent))
    }

    #[inline(always)]
    fn as_constant(self) -> Option<f64> {
        self.value.as_constant().filter(|_| self.tangent.as_constant() == Some(0.0))
    }

    // These are used so often, and their slopes are so cheap, that they do not ask whether they move.

    #[inline(always)]
    fn exp(self) -> Self {
        let value = self.value.exp();
        // Only a tangent that is not finite needs the guard, and the compiler often knows the tangent.
        if self.tangent.as_constant().is_some_and(f64::is_finite) {
            return Self::new(value, value * self.tangent);
        }
        rarely();
        self.chain(Unary::Exp, value)
    }

    #[inline(always)]
    fn ln(self) -> Self {
        Self::new(self.value.ln(), self.tangent * self.value.recip())
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        self.chain(Unary::Sqrt, self.value.sqrt())
    }

    #[inline(always)]
    fn square(self) -> Self {
        Self::new(self.value.square(), self.value * self.tangent * 2.0)
    }

    #[inline(always)]
    fn recip(self) -> Self {
        1.0 / self
    }

    #[inline(always)]
    fn scale(self, other: impl Into<Self>) -> Self {
        let (a, b) = (self, other.into());
        Self::new(a.value.scale(b.value), a.tangent.scale(b.value) + a.value.scale(b.tangent))
    }
}

impl<T: Real> From<f64> for Dual<T> {
    #[inline]
    fn from(value: f64) -> Self {
        Self::constant(value.into())
    }
}

impl<T: Real> Zero for Dual<T> {
    #[inline]
    fn zero() -> Self {
        0.0.into()
    }

    fn is_zero(&self) -> bool {
        self.value.is_zero()
    }
}

/// The rules of these are those of the primitives, with only the guards that a finite value needs.
impl<T: Real> Arithmetic for Dual<T> {
    #[inline(always)]
    fn with(self, op: Binary, other: Self) -> Self {
        let (a, b) = (self.value, other.value);
        match op {
            Binary::Add => Self::new(a + b, self.tangent + other.tangent),
            Binary::Sub => Self::new(a - b, self.tangent - other.tangent),
            Binary::Mul => Self::new(a * b, self.tangent * b + a * other.tangent),
            _ => {
                let inverse = b.recip();
                Self::new(a / b, (self.tangent - a * inverse.scale(other.tangent)) * inverse)
            }
        }
    }

    #[inline(always)]
    fn with_constant(self, op: Binary, constant: f64) -> Self {
        match op {
            Binary::Add => Self::new(self.value + constant, self.tangent),
            Binary::Sub => Self::new(self.value - constant, self.tangent),
            Binary::Mul => Self::new(self.value * constant, self.tangent * constant),
            _ => Self::new(self.value / constant, self.tangent / constant),
        }
    }

    #[inline(always)]
    fn negated(self) -> Self {
        Self::new(-self.value, -self.tangent)
    }

    #[inline(always)]
    fn after_constant(self, op: Binary, constant: f64) -> Self {
        match op {
            Binary::Add | Binary::Mul => self.with_constant(op, constant),
            Binary::Sub => Self::new(constant - self.value, -self.tangent),
            _ => {
                let quotient = constant / self.value;
                Self::new(quotient, -(quotient * self.value.recip().scale(self.tangent)))
            }
        }
    }
}

arithmetic!(own [T: Real] Dual<T>);

impl<T: Real> Operands for Dual<T> {
    type Constant = f64;
    type compare_with_less_and_choose_with_select = Dual<T::compare_with_less_and_choose_with_select>;
}

/// Marks a branch as seldom taken. The compiler then keeps it a branch, which costs less than a guard on each product.
#[cold]
#[inline(always)]
fn rarely() {}

/// The derivative of `function` at `x`; at a kink, the mean of both sides.
///
/// ```
/// use lossmith_autodiff::{Real, derivative};
///
/// assert_eq!(derivative(|x| x.max(0.0), 0.0), 0.5);
/// ```
pub fn derivative(function: impl Fn(Dual) -> Dual, x: f64) -> f64 {
    let side = |direction: f64| direction * function(Dual::new(x, direction)).tangent;
    0.5 * side(1.0) + 0.5 * side(-1.0)
}

/// The second derivative of `function` at `x`; at a kink, the mean of both sides.
pub fn second_derivative(function: impl Fn(Dual<Dual>) -> Dual<Dual>, x: f64) -> f64 {
    let side =
        |direction: f64| function(Dual::new(Dual::new(x, direction), direction.into())).tangent.tangent;
    0.5 * side(1.0) + 0.5 * side(-1.0)
}
