//! The operators of a [`Real`].

use crate::primitive::{Binary, Unary};
use crate::real::Real;

/// What may stand beside a [`Real`] in an operator. It is a detail of that trait.
pub trait Operands {
    /// Always `f64`. `T: Real` implies its bounds on this type, but would not imply a `where` clause on `f64`. That
    /// is what lets generic code write `1.0 - p`. The bounds include the operators of `f64` with itself, or the
    /// compiler would expect a `T` to the right of every constant.
    type Constant;

    /// The right side of `<` and `==`. Generic code cannot make one, so `if f < y` does not compile, and the
    /// compiler's message gives this name.
    #[allow(non_camel_case_types)]
    type compare_with_less_and_choose_with_select;
}

impl Operands for f64 {
    type Constant = f64;
    type compare_with_less_and_choose_with_select = f64;
}

/// The right side of `<` and `==` for a number that has no single value to compare. There is none of this type.
#[allow(non_camel_case_types)]
#[derive(Clone, Copy, Debug)]
pub enum compare_with_less_and_choose_with_select {}

/// Implements [`Operands`] for a [`Real`] that `<` and `==` cannot compare.
macro_rules! incomparable {
    ([$($generics:tt)*] $type:ty) => {
        const _: () = {
            use $crate::operators::compare_with_less_and_choose_with_select as Nothing;

            impl<$($generics)*> $crate::Operands for $type {
                type Constant = f64;
                type compare_with_less_and_choose_with_select = Nothing;
            }

            impl<$($generics)*> PartialEq<Nothing> for $type {
                fn eq(&self, other: &Nothing) -> bool {
                    match *other {}
                }
            }

            impl<$($generics)*> PartialOrd<Nothing> for $type {
                fn partial_cmp(&self, other: &Nothing) -> Option<std::cmp::Ordering> {
                    match *other {}
                }
            }
        };
    };
}

/// The remainder with the sign of `a`, as `%` gives on `f64`.
pub(crate) fn remainder<T: Real>(a: T, b: T) -> T {
    let quotient = (a / b).fixed();
    a - b * (quotient.sign() * quotient.abs().floor())
}

/// `+`, `-`, `*` and `/`, which a [`Real`] may carry out faster than through its primitives.
pub(crate) trait Arithmetic: Real {
    #[inline(always)]
    fn with(self, op: Binary, other: Self) -> Self {
        self.binary(op, other)
    }

    #[inline(always)]
    fn with_constant(self, op: Binary, constant: f64) -> Self {
        self.with(op, constant.into())
    }

    #[inline(always)]
    fn negated(self) -> Self {
        self.unary(Unary::Neg)
    }

    /// `constant op self`.
    #[inline(always)]
    fn after_constant(self, op: Binary, constant: f64) -> Self {
        Self::from(constant).with(op, self)
    }
}

/// Implements the arithmetic operators for a [`Real`]: through its primitives, or with `own` through its
/// [`Arithmetic`].
macro_rules! arithmetic {
    ([$($generics:tt)*] $type:ty) => {
        impl<$($generics)*> $crate::operators::Arithmetic for $type {}
        $crate::operators::arithmetic!(own [$($generics)*] $type);
    };
    (own [$($generics:tt)*] $type:ty) => {
        $crate::operators::arithmetic!([$($generics)*] $type, Add add AddAssign add_assign);
        $crate::operators::arithmetic!([$($generics)*] $type, Sub sub SubAssign sub_assign);
        $crate::operators::arithmetic!([$($generics)*] $type, Mul mul MulAssign mul_assign);
        $crate::operators::arithmetic!([$($generics)*] $type, Div div DivAssign div_assign);
        $crate::operators::arithmetic!([$($generics)*] $type, Rem rem RemAssign rem_assign, |a, b|
            $crate::operators::remainder(a, b),
            $crate::operators::remainder(a, b.into()),
            $crate::operators::remainder(a.into(), b));

        impl<$($generics)*> std::ops::Neg for $type {
            type Output = Self;
            #[inline(always)]
            fn neg(self) -> Self {
                $crate::operators::Arithmetic::negated(self)
            }
        }

        impl<$($generics)*> num_traits::One for $type {
            #[inline(always)]
            fn one() -> Self {
                1.0.into()
            }
        }

        $crate::operators::arithmetic!([$($generics)*] $type, Sum sum, Add add, 0.0);
        $crate::operators::arithmetic!([$($generics)*] $type, Product product, Mul mul, 1.0);
    };
    ([$($generics:tt)*] $type:ty, $fold:ident $fold_method:ident, $op:ident $method:ident, $empty:literal) => {
        impl<$($generics)*> std::iter::$fold for $type {
            #[inline(always)]
            fn $fold_method<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.reduce(std::ops::$op::$method).unwrap_or_else(|| $empty.into())
            }
        }

        impl<'term, $($generics)*> std::iter::$fold<&'term Self> for $type {
            #[inline(always)]
            fn $fold_method<I: Iterator<Item = &'term Self>>(terms: I) -> Self {
                terms.copied().$fold_method()
            }
        }
    };
    ([$($generics:tt)*] $type:ty, $op:ident $method:ident $assign:ident $assign_method:ident) => {
        $crate::operators::arithmetic!([$($generics)*] $type, $op $method $assign $assign_method, |a, b|
            $crate::operators::Arithmetic::with(a, $crate::Binary::$op, b),
            $crate::operators::Arithmetic::with_constant(a, $crate::Binary::$op, b),
            $crate::operators::Arithmetic::after_constant(b, $crate::Binary::$op, a));
    };
    ([$($generics:tt)*] $type:ty, $op:ident $method:ident $assign:ident $assign_method:ident,
        |$a:ident, $b:ident| $both:expr, $constant_right:expr, $constant_left:expr) => {
        impl<$($generics)*> std::ops::$op for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $both
            }
        }

        impl<$($generics)*> std::ops::$op<f64> for $type {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                let ($a, $b) = (self, other);
                $constant_right
            }
        }

        impl<$($generics)*> std::ops::$op<$type> for f64 {
            type Output = $type;
            #[inline(always)]
            fn $method(self, other: $type) -> $type {
                let ($a, $b) = (self, other);
                $constant_left
            }
        }

        impl<$($generics)*> std::ops::$assign for $type {
            #[inline(always)]
            fn $assign_method(&mut self, other: Self) {
                *self = std::ops::$op::$method(*self, other);
            }
        }

        impl<$($generics)*> std::ops::$assign<f64> for $type {
            #[inline(always)]
            fn $assign_method(&mut self, other: f64) {
                *self = std::ops::$op::$method(*self, other);
            }
        }
    };
}

pub(crate) use {arithmetic, incomparable};
