//! [`num_traits::Float`] for dual numbers. Comparisons and tests look at the value alone.

use std::cmp::Ordering;
use std::f64::consts::{LN_2, LN_10};
use std::num::FpCategory;

use num_traits::{Float, Num, NumCast, ToPrimitive};

use super::Dual;
use crate::real::Real;

impl<T: PartialEq<U>, U> PartialEq<Dual<U>> for Dual<T> {
    fn eq(&self, other: &Dual<U>) -> bool {
        self.value == other.value
    }
}

impl<T: PartialOrd<U>, U> PartialOrd<Dual<U>> for Dual<T> {
    fn partial_cmp(&self, other: &Dual<U>) -> Option<Ordering> {
        self.value.partial_cmp(&other.value)
    }
}

impl<T: Real + Float> Num for Dual<T> {
    type FromStrRadixErr = T::FromStrRadixErr;

    fn from_str_radix(text: &str, radix: u32) -> Result<Self, Self::FromStrRadixErr> {
        T::from_str_radix(text, radix).map(Self::constant)
    }
}

impl<T: ToPrimitive> ToPrimitive for Dual<T> {
    fn to_i64(&self) -> Option<i64> {
        self.value.to_i64()
    }

    fn to_u64(&self) -> Option<u64> {
        self.value.to_u64()
    }

    fn to_f64(&self) -> Option<f64> {
        self.value.to_f64()
    }
}

impl<T: Real + Float> NumCast for Dual<T> {
    fn from<N: ToPrimitive>(number: N) -> Option<Self> {
        number.to_f64().map(Into::into)
    }
}

macro_rules! forward {
    (constants: $($name:ident)*) => { $(fn $name() -> Self { Self::constant(<T as Float>::$name()) })* };
    (tests: $($name:ident)*) => { $(fn $name(self) -> bool { Float::$name(self.value) })* };
    (steps: $($name:ident)*) => { $(fn $name(self) -> Self { Self::constant(Float::$name(self.value)) })* };
    (real: $($name:ident)*) => { $(fn $name(self) -> Self { Real::$name(self) })* };
}

impl<T: Real + Float> Float for Dual<T> {
    forward!(constants: nan infinity neg_infinity neg_zero min_value min_positive_value max_value epsilon);
    forward!(tests: is_nan is_infinite is_finite is_normal is_sign_positive is_sign_negative);
    forward!(steps: floor ceil round trunc signum);
    forward!(real: abs recip sqrt exp ln exp_m1 ln_1p sin cos atan sinh cosh tanh);

    fn classify(self) -> FpCategory {
        self.value.classify()
    }

    fn integer_decode(self) -> (u64, i16, i8) {
        self.value.integer_decode()
    }

    fn fract(self) -> Self {
        self - self.trunc()
    }

    fn mul_add(self, a: Self, b: Self) -> Self {
        self * a + b
    }

    fn powi(self, power: i32) -> Self {
        Real::powi(self, power)
    }

    fn powf(self, power: Self) -> Self {
        Real::powf(self, power)
    }

    fn exp2(self) -> Self {
        Real::powf(2.0.into(), self)
    }

    fn log(self, base: Self) -> Self {
        Real::ln(self) / Real::ln(base)
    }

    fn log2(self) -> Self {
        Real::ln(self) / LN_2
    }

    fn log10(self) -> Self {
        Real::ln(self) / LN_10
    }

    // Unlike those of `Real`, the extremes of `Float` pass over a NaN.
    fn max(self, other: Self) -> Self {
        if self.is_nan() { other } else { Real::max(self, if other.is_nan() { self } else { other }) }
    }

    fn min(self, other: Self) -> Self {
        -Float::max(-self, -other)
    }

    fn abs_sub(self, other: Self) -> Self {
        Real::max(self - other, 0.0)
    }

    fn cbrt(self) -> Self {
        let root = self.value.cbrt();
        self.with_slope(root, Real::recip(root * root * 3.0))
    }

    fn hypot(self, other: Self) -> Self {
        let length = Float::hypot(self.value, other.value);
        Self::new(length, self.tangent.scale(self.value / length) + other.tangent.scale(other.value / length))
    }

    fn tan(self) -> Self {
        let tangent = Float::tan(self.value);
        self.with_slope(tangent, tangent.square() + 1.0)
    }

    fn asin(self) -> Self {
        self.with_slope(self.value.asin(), Real::powf(-self.value.square() + 1.0, -0.5))
    }

    fn acos(self) -> Self {
        Self::new(self.value.acos(), -self.asin().tangent)
    }

    fn atan2(self, other: Self) -> Self {
        Real::atan2(self, other)
    }

    fn sin_cos(self) -> (Self, Self) {
        (Real::sin(self), Real::cos(self))
    }

    fn asinh(self) -> Self {
        self.with_slope(Float::asinh(self.value), Real::recip(Float::hypot(self.value, T::one())))
    }

    fn acosh(self) -> Self {
        self.with_slope(self.value.acosh(), Real::powf(self.value.square() - 1.0, -0.5))
    }

    fn atanh(self) -> Self {
        self.with_slope(self.value.atanh(), Real::recip(-self.value.square() + 1.0))
    }
}

macro_rules! inherent {
    ($source:ident: $($name:ident)*) => {
        $(#[doc = concat!("As [`", stringify!($source), "::", stringify!($name), "`].")]
        #[inline(always)]
        pub fn $name(self) -> Self { $source::$name(self) })*
    };
    ($source:ident of two: $($name:ident)*) => {
        $(#[doc = concat!("As [`", stringify!($source), "::", stringify!($name), "`].")]
        #[inline(always)]
        pub fn $name(self, other: impl Into<Self>) -> Self { $source::$name(self, Into::<Self>::into(other)) })*
    };
}

/// The methods that both [`Real`] and [`Float`] have. A type's own methods come before those of traits, so no call
/// is ambiguous where both are imported.
impl<T: Real + Float> Dual<T> {
    inherent!(Real: abs floor ceil recip sqrt exp exp_m1 ln ln_1p log2 log10 sin cos atan sinh cosh tanh);
    inherent!(Real of two: powf min max atan2);
    inherent!(Float: tan asinh);
    inherent!(Float of two: hypot);

    /// As [`Real::powi`].
    #[inline(always)]
    pub fn powi(self, power: i32) -> Self {
        Real::powi(self, power)
    }
}

impl<T: Real> Dual<T> {
    /// A function of `self` that is no primitive, given its value and slope.
    fn with_slope(self, value: T, slope: T) -> Self {
        Self::new(value, self.tangent.scale(slope))
    }
}
