//! The trait that differentiable functions are written against.

use std::fmt::Debug;
use std::ops::Neg;

use num_traits::{NumAssignOps, NumOps, One, Zero};

use crate::primitive::{Binary, Unary};

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {
        $($(#[$doc])* #[inline] fn $name(self) -> Self { self.unary($op) })*
    };
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {
        $($(#[$doc])* #[inline] fn $name(self, other: impl Into<Self>) -> Self {
            self.binary($op, other.into())
        })*
    };
}

/// A real number: `f64`, a [`Dual`](crate::Dual) or an [`Expr`](crate::Expr).
///
/// Comparisons return 1 or 0 as a number, not a `bool`, and [`select`](Real::select) takes the place of
/// `if`. That is what lets a graph record both branches.
///
/// ```
/// use lossmith_autodiff::Real;
///
/// fn late_cost<T: Real>(f: T, y: T) -> T {
///     f.less(y).select((y - f) * 8.0, (f - y).square())
/// }
///
/// assert_eq!(late_cost(1.0, 3.0), 16.0);
/// ```
pub trait Real:
    Copy + Debug + From<f64> + Zero + One + Neg<Output = Self> + NumOps + NumOps<f64> + NumAssignOps
{
    /// A primitive of one number.
    fn unary(self, op: Unary) -> Self;

    /// A primitive of two numbers.
    fn binary(self, op: Binary, other: Self) -> Self;

    /// `then` where `self` is not 0, else `otherwise`. The other branch has no effect on the value or on
    /// any derivative.
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self;

    /// The value, if it is known and does not vary.
    fn as_constant(self) -> Option<f64>;

    unary_methods! {
        /// The magnitude.
        abs => Unary::Abs,
        /// −1, 0 or 1.
        sign => Unary::Sign,
        /// The largest whole number that is no more than this.
        floor => Unary::Floor,
        /// 1 where this is 0, else 0.
        not => Unary::Not,
        /// The same value, with derivative zero.
        fixed => Unary::Fixed,
        /// The square root.
        sqrt => Unary::Sqrt,
        /// `e^x`.
        exp => Unary::Exp,
        /// `e^x - 1`.
        exp_m1 => Unary::Expm1,
        /// The natural logarithm.
        ln => Unary::Log,
        /// `ln(1 + x)`.
        ln_1p => Unary::Log1p,
        /// The sine.
        sin => Unary::Sin,
        /// The cosine.
        cos => Unary::Cos,
        /// The inverse tangent.
        atan => Unary::Atan,
        /// The hyperbolic sine.
        sinh => Unary::Sinh,
        /// The hyperbolic cosine.
        cosh => Unary::Cosh,
        /// The hyperbolic tangent.
        tanh => Unary::Tanh,
        /// `1 / (1 + e^-x)`.
        sigmoid => Unary::Sigmoid,
        /// `ln(1 + e^x)`.
        softplus => Unary::Softplus,
        /// The logarithm of the gamma function's magnitude.
        lgamma => Unary::Lgamma,
        /// The error function.
        erf => Unary::Erf,
        /// `1 - erf(x)`.
        erfc => Unary::Erfc,
        /// The standard normal distribution function.
        normal_cdf => Unary::NormalCdf,
        /// `ln(i0(x))`, which does not overflow.
        log_i0 => Unary::LogI0,
    }

    binary_methods! {
        /// This to the power of `other`.
        powf => Binary::Pow,
        /// The smaller of the two.
        min => Binary::Min,
        /// The larger of the two.
        max => Binary::Max,
        /// `ln(e^self + e^other)`.
        logaddexp => Binary::LogAddExp,
        /// The angle of the point `(other, self)`, from −π to π.
        atan2 => Binary::Atan2,
        /// The product, but 0 where this is 0, even if `other` is infinite or NaN.
        scale => Binary::Scale,
        /// `self < other`, as 1 or 0.
        less => Binary::Less,
        /// `self <= other`, as 1 or 0.
        less_equal => Binary::LessEqual,
        /// `self == other`, as 1 or 0.
        equal => Binary::Equal,
        /// `self != other`, as 1 or 0.
        not_equal => Binary::NotEqual,
        /// 1 where neither is 0.
        and => Binary::And,
        /// 1 where either is not 0.
        or => Binary::Or,
    }

    /// `self > other`, as 1 or 0.
    fn greater(self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }

    /// `self >= other`, as 1 or 0.
    fn greater_equal(self, other: impl Into<Self>) -> Self {
        other.into().less_equal(self)
    }

    /// The square.
    fn square(self) -> Self {
        self.powf(2.0)
    }

    /// This to a whole power.
    fn powi(self, power: i32) -> Self {
        self.powf(f64::from(power))
    }

    /// `1 / self`.
    fn recip(self) -> Self {
        Self::one() / self
    }

    /// The nearest value from `low` to `high`.
    fn clip(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// `self * ln(other)`, and 0 where this is 0.
    fn xlogy(self, other: impl Into<Self>) -> Self {
        self.scale(other.into().ln())
    }

    /// The modified Bessel function of the first kind, of order 0.
    fn i0(self) -> Self {
        self.log_i0().exp()
    }

    /// The modified Bessel function of the first kind, of order 1.
    fn i1(self) -> Self {
        self.unary(Unary::BesselRatio(0)) * self.i0()
    }

    /// `i0(x) * e^-|x|`.
    fn i0e(self) -> Self {
        self.abs().unary(Unary::LogI0Excess).exp()
    }

    /// `i1(x) * e^-|x|`.
    fn i1e(self) -> Self {
        self.unary(Unary::BesselRatio(0)) * self.i0e()
    }

    /// The straight lines through the points `(xs[k], ys[k])`, level beyond the first and the last, as
    /// `numpy.interp`. A repeated `x` is a jump. It is NaN if the table is empty or ragged, or if `xs` falls.
    fn interp<X: Copy + Into<Self>, Y: Copy + Into<Self>>(self, xs: &[X], ys: &[Y]) -> Self {
        let points: Vec<(Self, Self)> = xs.iter().zip(ys).map(|(&x, &y)| (x.into(), y.into())).collect();
        let (Some(first), Some(last), true) = (points.first(), points.last(), xs.len() == ys.len()) else {
            return f64::NAN.into();
        };
        let pieces = points.iter().zip(&points[1..]);
        let rises = pieces.clone().map(|(from, to)| from.0.less_equal(to.0)).reduce(Self::and);
        let lines = pieces.map(|(&(x0, y0), &(x1, y1))| (x0, y0 + (y1 - y0) / (x1 - x0) * (self - x0)));
        // A NaN fails every comparison, and so ends up in a line and not at a level end.
        let inner =
            lines.reduce(|(_, earlier), (start, line)| (start, self.less(start).select(earlier, line)));
        let Some(((_, inner), rises)) = inner.zip(rises) else { return first.1 };
        rises.select(
            self.less(first.0).select(first.1, self.greater_equal(last.0).select(last.1, inner)),
            f64::NAN,
        )
    }
}

impl Real for f64 {
    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        op.apply(self)
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        op.apply(self, other)
    }

    #[inline]
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        if self != 0.0 { then.into() } else { otherwise.into() }
    }

    #[inline]
    fn as_constant(self) -> Option<f64> {
        Some(self)
    }
}

/// The remainder with the sign of `a`, as `%` gives on `f64`.
pub(crate) fn remainder<T: Real>(a: T, b: T) -> T {
    let quotient = (a / b).fixed();
    a - b * (quotient.sign() * quotient.abs().floor())
}

/// Implements the arithmetic operators for a [`Real`] through its primitives.
macro_rules! arithmetic {
    ([$($generics:tt)*] $type:ty) => {
        $crate::real::arithmetic!([$($generics)*] $type, Add add AddAssign add_assign,
            |a: $type, b| $crate::Real::binary(a, $crate::Binary::Add, b));
        $crate::real::arithmetic!([$($generics)*] $type, Sub sub SubAssign sub_assign,
            |a: $type, b| $crate::Real::binary(a, $crate::Binary::Sub, b));
        $crate::real::arithmetic!([$($generics)*] $type, Mul mul MulAssign mul_assign,
            |a: $type, b| $crate::Real::binary(a, $crate::Binary::Mul, b));
        $crate::real::arithmetic!([$($generics)*] $type, Div div DivAssign div_assign,
            |a: $type, b| $crate::Real::binary(a, $crate::Binary::Div, b));
        $crate::real::arithmetic!([$($generics)*] $type, Rem rem RemAssign rem_assign,
            $crate::real::remainder::<$type>);

        impl<$($generics)*> std::ops::Neg for $type {
            type Output = Self;
            #[inline]
            fn neg(self) -> Self {
                $crate::Real::unary(self, $crate::Unary::Neg)
            }
        }

        impl<$($generics)*> num_traits::One for $type {
            fn one() -> Self {
                1.0.into()
            }
        }

        impl<$($generics)*> std::iter::Sum for $type {
            fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.reduce(|a, b| a + b).unwrap_or_else(|| 0.0.into())
            }
        }
    };
    ([$($generics:tt)*] $type:ty, $op:ident $method:ident $assign:ident $assign_method:ident, $apply:expr) => {
        impl<$($generics)*> std::ops::$op for $type {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                $apply(self, other)
            }
        }

        impl<$($generics)*> std::ops::$op<f64> for $type {
            type Output = Self;
            #[inline]
            fn $method(self, other: f64) -> Self {
                $apply(self, other.into())
            }
        }

        impl<$($generics)*> std::ops::$op<$type> for f64 {
            type Output = $type;
            #[inline]
            fn $method(self, other: $type) -> $type {
                $apply(self.into(), other)
            }
        }

        impl<$($generics)*> std::ops::$assign for $type {
            #[inline]
            fn $assign_method(&mut self, other: Self) {
                *self = $apply(*self, other);
            }
        }
    };
}

pub(crate) use arithmetic;
